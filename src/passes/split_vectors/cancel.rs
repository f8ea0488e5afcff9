//! Cancelling an unmerge against the merge that it reads, and a merge against the unmerge that it undoes.
//!
//! Instructions are visited after those that define their operands, so one visit is enough. What a visit writes
//! is visited at once, as part of the same decision.

use rustc_hash::FxHashMap;

use super::code::{Code, Grouping, Regs, gcd};
use super::tidy::Input;
use crate::mir::{BlockId, InstId, Place, Reg, VReg};
use crate::pass::Decisions;
use crate::target::Opcode;

/// What a merge or an unmerge comes to.
enum Plan {
    /// Its result is this register.
    Same(VReg),
    /// Its results are these registers, grouped anew.
    Regroup(Regs),
}

struct Canceller<'c, 'f, 'a> {
    /// Its `defs` hold only the instructions that have been visited or written since.
    code: &'c mut Code<'f, 'a>,
    input: &'c Input,
    /// The register that took the place of one whose def is gone. It has no stand-in itself.
    stand_ins: FxHashMap<VReg, VReg>,
}

pub fn run(code: &mut Code, order: &[BlockId], input: &Input, decisions: &mut Decisions) {
    for def in code.defs.iter_mut() {
        *def = None;
    }
    code.written.clear();
    let insts: Vec<_> = order.iter().flat_map(|&block| code.function.insts(block)).collect();
    let mut canceller = Canceller { code, input, stand_ins: FxHashMap::default() };
    for inst in insts {
        canceller.visit(inst, Some(decisions));
    }
    // Phis and debug values may come before the defs of what they read.
    for inst in canceller.code.function.all_insts().collect::<Vec<_>>() {
        canceller.rename(inst);
    }
}

impl Canceller<'_, '_, '_> {
    fn rename(&mut self, inst: InstId) {
        for operand in self.code.function.regs_mut(inst).filter(|operand| operand.is_use()) {
            operand.reg =
                operand.reg.virt().and_then(|reg| self.stand_ins.get(&reg)).map_or(operand.reg, |&to| to.into());
        }
    }

    /// Without a decisions, nothing is asked.
    fn visit(&mut self, inst: InstId, decisions: Option<&mut Decisions>) {
        self.rename(inst);
        if let Some((copy, original)) = self.needless_copy(inst) {
            self.stand_ins.insert(copy, original);
            return self.code.function.remove(inst);
        }
        let planned = self.code.grouping(inst).and_then(|grouping| Some((self.plan(inst, &grouping)?, grouping)));
        let reason = || "it undoes the instruction that it reads".to_string();
        let is_allowed = |_: &_| {
            decisions.is_none_or(|decisions| decisions.allows_because(self.code.function, "cancel", inst, None, reason))
        };
        let Some((plan, grouping)) = planned.filter(is_allowed) else { return self.code.enter_defs(inst) };
        self.code.cursor = Some((inst, Place::Before(inst)));
        match plan {
            Plan::Same(original) => self.code.merge_into(grouping.whole, &[original]),
            Plan::Regroup(sources) => self.regroup(&sources, &grouping.parts),
        }
        self.code.function.remove(inst);
        for new in std::mem::take(&mut self.code.written) {
            self.visit(new, None);
        }
    }

    /// The two registers of a copy that this pass wrote, if they differ in nothing.
    fn needless_copy(&self, inst: InstId) -> Option<(VReg, VReg)> {
        let function = &*self.code.function;
        if function[inst].opcode != Opcode::COPY || self.input.has(inst) {
            return None;
        }
        let [Reg::Virt(copy), Reg::Virt(original)] = [0, 1].map(|index| function.reg_op(inst, index).reg) else {
            return None;
        };
        let is_alike = function.vregs[copy].kind == function.vregs[original].kind;
        (is_alike && self.code.defs[original].is_some()).then_some((copy, original))
    }

    fn plan(&self, inst: InstId, grouping: &Grouping) -> Option<Plan> {
        let code = &*self.code;
        let read = if grouping.is_merge { grouping.parts[0] } else { grouping.whole };
        let def = code.defs[read]?;
        let earlier = code.grouping(def).filter(|earlier| earlier.is_merge != grouping.is_merge)?;
        // In a block that nothing reaches, values may be defined in a circle.
        let are_visited = |regs: &[VReg]| regs.iter().all(|&reg| code.defs[reg].is_some());
        if [inst, def].iter().any(|&each| code.function.bundle(code.function.bundle_head(each)).nth(1).is_some()) {
            return None;
        }
        if grouping.is_merge {
            let undoes = earlier.parts == grouping.parts && code.ty(earlier.whole) == code.ty(grouping.whole);
            return (undoes && are_visited(&[earlier.whole])).then_some(Plan::Same(earlier.whole));
        }
        let (sources, results) = (earlier.parts.len(), grouping.parts.len());
        let is_simpler = gcd(sources, results) == sources.min(results) || code.is_wide(code.ty(grouping.whole));
        (is_simpler && are_visited(&earlier.parts)).then_some(Plan::Regroup(earlier.parts))
    }

    /// Both lists cut the same value into equal parts.
    fn regroup(&mut self, sources: &[VReg], results: &[VReg]) {
        let common = gcd(sources.len(), results.len());
        let parts: Regs =
            sources.iter().flat_map(|&source| self.code.unmerge(source, results.len() / common)).collect();
        for (&result, parts) in results.iter().zip(parts.chunks(sources.len() / common)) {
            self.code.merge_into(result, parts);
        }
    }
}
