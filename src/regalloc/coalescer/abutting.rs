//! The commonest join: the two ranges meet only in the value that the copy reads and the one that it writes.
//!
//! No value then needs resolving, and the kept range changes in place. The result is the very one that `join.rs` would
//! reach, down to the numbers of the values.

use super::Coalescer;
use super::pair::VirtualPair;
use crate::analysis::live::{LiveRange, Value};
use crate::mir::{InstId, RegFlags};
use crate::target::Opcode;

/// The two values that become one.
#[derive(Clone, Copy)]
pub struct Abutting {
    kept: Value,
    gone: Value,
    /// The copy reads `kept`.
    keeps_source: bool,
}

impl Coalescer<'_, '_, '_> {
    /// `None` if the join is not of this kind.
    #[inline]
    pub(super) fn abutting_values(&self, copy: InstId, pair: &VirtualPair) -> Option<Abutting> {
        let (function, slot) = (&*self.function, self.live.slots.of(copy));
        let has_other_operands = function.ops(copy).len() > if function[copy].opcode == Opcode::COPY { 2 } else { 4 };
        let result = function.reg_op(copy, 0);
        if has_other_operands
            || result.is(RegFlags::DEAD | RegFlags::EARLY_CLOBBER)
            || result.reads()
            || self.has_bundles
            || self.needs_subranges(pair)
        {
            return None;
        }
        let (from, to) = pair.in_copy_order();
        let (source, destination) = (&self.live[from.reg].main, &self.live[to.reg].main);
        let (read, written) = (source.value_at(slot)?, destination.value_at(slot.reg())?);
        let keeps_source = from.reg == pair.kept.reg;
        // The resolver would first number the value whose other lanes a partial def keeps.
        if !keeps_source && source.defs.len() > 1 {
            let def = self.live.slots.inst_at(source.def(read));
            if def.is_some_and(|def| function.mentions(def, from.reg).any(|it| it.is_def() && it.reads())) {
                return None;
            }
        }
        let (kept, gone) = if keeps_source { (read, written) } else { (written, read) };
        meet_only_in((source, read), (destination, written)).then_some(Abutting { kept, gone, keeps_source })
    }

    pub(super) fn merge_abutting(&mut self, copy: InstId, pair: &VirtualPair, values: Abutting) {
        let gone = std::mem::take(&mut self.live[pair.gone.reg].main);
        if self.has_debug_values {
            let kept = std::mem::take(&mut self.live[pair.kept.reg].main);
            self.drop_misleading_debug_values(pair.kept.reg, [&kept, &gone], |_| true);
            self.drop_misleading_debug_values(pair.gone.reg, [&gone, &kept], |_| true);
            self.live[pair.kept.reg].main = kept;
        }
        let kept = &mut self.live[pair.kept.reg].main;
        if !values.keeps_source {
            kept.set_def(values.kept, gone.def(values.gone));
        }
        kept.absorb(gone, values.gone, values.kept);
        self.live.erase(self.function, copy);
        self.unite_operands(pair);
        if self.stale.contains(&pair.gone.reg) {
            self.shrink(pair.kept.reg);
        }
    }
}

/// Whether the only segments that share an instruction or a label are those of the two values, below the def of `read`.
#[inline]
fn meet_only_in((source, read): (&LiveRange, Value), (destination, written): (&LiveRange, Value)) -> bool {
    let (def, is_source_shorter) = (source.def(read), source.segments.len() < destination.segments.len());
    let (few, many) = if is_source_shorter { (source, destination) } else { (destination, source) };
    let mut rest = &many.segments[..];
    for own in &few.segments[..] {
        rest = &rest[rest.partition_point(|other| other.end <= own.start.base())..];
        for other in rest.iter().take_while(|other| other.start.base() < own.end) {
            let (of_source, of_destination) = if is_source_shorter { (own, other) } else { (other, own) };
            let holds_def = of_destination.start < def.dead() && def.base() < of_destination.end;
            if (of_source.value, of_destination.value) != (read, written) || holds_def {
                return false;
            }
        }
    }
    true
}
