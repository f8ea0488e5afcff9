//! Inline asm whose `"rm"` operands have become spill slots.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Lowering, operations};
use crate::mir::inline_asm::{self, Extra, FlagWord, Kind};
use crate::mir::{InstId, Operand};
use crate::verify::equivalence::cells::Span;
use crate::verify::equivalence::literals::spill_slot;
use crate::verify::equivalence::program::{Input, Inputs};
use crate::verify::equivalence::verdict::Checked;

impl Lowering<'_, '_> {
    /// Lowers `inst` with the operand groups of `twin`, which it stands for in BEFORE.
    pub(super) fn folded_asm(&mut self, inst: InstId, twin: InstId) -> Checked {
        let (function, before) = (self.function, self.before);
        let old: SmallVec<[(usize, FlagWord); 8]> = inline_asm::groups(before, twin).collect();
        let new: SmallVec<[(usize, FlagWord); 8]> = inline_asm::groups(function, inst).collect();
        let unknown = self.finding("a spill slot takes the place of an operand of inline asm that must be a register");
        if old.len() != new.len() {
            return unknown.undecided();
        }
        let mut inputs: Inputs = [self.input(inst, 0), Input::Literal(before.ops(twin)[1])].into_iter().collect();
        let mut extra = inline_asm::extra(before, twin);
        // By the number of the group.
        let mut slots: FxHashMap<usize, Span> = FxHashMap::default();
        for (group, (&(old_start, old_word), &(start, word))) in old.iter().zip(&new).enumerate() {
            let end = start + 1 + word.operand_count();
            if end == start + 1 || spill_slot(function, &function.ops(inst)[start + 1]).is_none() {
                inputs.extend(self.explicit(inst, start..end));
                continue;
            }
            let leader = old_word.tied_group().and_then(|def| old.get(def)).map_or(old_word, |&(_, word)| word);
            let may_fold = leader.is_foldable() && old_word.operand_count() == 1 && word.kind() == Some(Kind::Memory);
            let Some(class) = leader.class(&before.target).filter(|_| may_fold) else { return unknown.undecided() };
            let offset = function.target.slot_offset(&function.view(inst).args[start + 2..end]);
            let span = self.slot_at(inst, start + 1, offset, before.target.class_bits(class))?;
            slots.insert(group, span);
            inputs.push(Input::Literal(Operand::Imm(old_word.0.into())));
            if before.reg_op(twin, old_start + 1).is_def() {
                inputs.push(Input::Store(span));
                extra |= Extra::MAY_STORE;
            } else {
                inputs.push(Input::Memory { span, at: self.at, suffices: false });
                extra |= Extra::MAY_LOAD;
            }
        }
        if inline_asm::extra(function, inst) != extra {
            return self.finding("the flags of inline asm do not say what it does to memory").wrong();
        }
        if let Some(reason) = misplaced_slot(&old, &slots) {
            return self.finding(reason).wrong();
        }
        let end = new.last().map_or(2, |&(start, word)| start + 1 + word.operand_count());
        inputs.extend(self.explicit(inst, end..function.ops(inst).len()));
        let opcode = function[inst].opcode;
        self.compute(inst, opcode, &inputs, operations::kind(before, twin, opcode), None);
        Ok(())
    }
}

/// Ties and early clobbers hold for slots as they do for registers.
fn misplaced_slot(groups: &[(usize, FlagWord)], slots: &FxHashMap<usize, Span>) -> Option<&'static str> {
    for (group, &(_, word)) in groups.iter().enumerate() {
        if word.tied_group().is_some_and(|def| slots.get(&def) != slots.get(&group)) {
            return Some("two tied operands of inline asm are in different places");
        }
        let Some(&span) = slots.get(&group).filter(|_| word.kind() != Some(Kind::Use)) else { continue };
        let clashes = |(&other, &place): (&usize, &Span)| {
            let theirs = groups[other].1;
            let is_read_first = theirs.kind() == Some(Kind::Use) && word.kind() == Some(Kind::Def);
            other != group && place.overlaps(span) && theirs.tied_group() != Some(group) && !is_read_first
        };
        if slots.iter().any(clashes) {
            return Some("a result of inline asm shares its slot with another operand");
        }
    }
    None
}
