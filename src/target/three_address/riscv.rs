//! A widening vector instruction whose wide source is tied to the result has a form with a separate passthrough.

use super::{Piece, Rewrite};
use crate::target::{Arg, InstView, Subtarget};

pub fn rewrite(subtarget: &Subtarget, inst: &InstView) -> Option<Rewrite> {
    let untied = subtarget.opcode(subtarget.opcode_name(inst.opcode).strip_suffix("_TIED")?)?;
    let count = subtarget.desc(inst.opcode).operands().len();
    // With an undisturbed tail, the result keeps elements of the tied source.
    let is_tail_agnostic = matches!(inst.args[count - 1], Arg::Imm(policy) if policy & 1 != 0);
    let pieces = [Piece::Keep(0), Piece::Undef(0)].into_iter().chain((1..count).map(Piece::Keep));
    is_tail_agnostic.then(|| Rewrite { keeps_implicit: true, ..Rewrite::single(untied, pieces) })
}
