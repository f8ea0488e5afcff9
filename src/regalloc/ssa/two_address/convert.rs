//! Replacing an instruction: by the target's three-address form, or by a load and the form that reads a register.

use smallvec::SmallVec;

use super::index::only;
use super::{Rewriter, Tie};
use crate::mir::{Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, TextKind, VReg};
use crate::pass::trace;
use crate::regalloc::ssa::{Mode, add_kill, kills, reads, remove_kill};
use crate::target::{ClassId, NewOperand, Opcode, Rewrite, SubIdx};

type Operands = SmallVec<[Operand; 12]>;

impl Rewriter<'_, '_, '_> {
    /// Returns the instruction that now defines the result.
    pub(super) fn convert(&mut self, inst: InstId) -> Option<InstId> {
        let function = &*self.function;
        let definition = |index: usize| {
            self.index.only_def(function, function.ops(inst)[index].as_reg()?.reg).map(|def| function.view(def))
        };
        let rewrite = function.target.three_address_form(&function.view(inst), &definition)?;
        let loses_def = function.regs(inst).any(|def| def.is_def() && def.is_implicit() && !def.is(RegFlags::DEAD));
        let classes = self.narrowed_classes(inst, &rewrite)?;
        let reason = || "a three-address form needs no copy of the tied source".to_string();
        if loses_def && !rewrite.keeps_implicit
            || !self.context.decisions.allows_because(function, "convert", inst, None, reason)
        {
            return None;
        }
        for (reg, class) in classes {
            self.function.set_class(reg, class);
        }
        if let Some(index) = rewrite.folded {
            self.retire_constant(self.reg(inst, index));
        }
        let last = self.build(inst, &rewrite)?;
        let name = self.function.target.opcode_name(self.function[last].opcode);
        trace!(self.context.decisions, "converting {} to {name}", self.function[inst].origin);
        self.hand_over_debug_number(inst, last);
        self.function.remove(inst);
        Some(last)
    }

    fn narrowed_classes(&self, inst: InstId, rewrite: &Rewrite) -> Option<SmallVec<[(VReg, ClassId); 2]>> {
        let narrow = |&(index, wanted): &(usize, ClassId)| {
            let operand = self.function.reg_op(inst, index);
            let reg = operand.reg.virt().filter(|_| operand.sub.is_none())?;
            Some((reg, self.function.target.common_subclass(self.function.class_of(reg)?, wanted)?))
        };
        rewrite.constraints.iter().map(narrow).collect()
    }

    /// Puts the steps in front of `inst`, and returns the last, which becomes the current instruction.
    fn build(&mut self, inst: InstId, rewrite: &Rewrite) -> Option<InstId> {
        let temps = rewrite.temps.iter().map(|&class| (self.function.new_vreg(class), false));
        let (mut temps, mut last): (SmallVec<[_; 3]>, _) = (temps.collect(), None);
        for step in &rewrite.steps {
            let operands: Operands =
                step.operands.iter().map(|&new| operand_for(self.function, inst, new, &mut temps)).collect();
            let new = self.function.create_whole(step.opcode, &operands, inst);
            self.insert_passed(new, inst);
            last = Some(new);
        }
        let last = last?;
        if rewrite.keeps_flags {
            self.function[last].flags = self.function[inst].flags;
        }
        if rewrite.keeps_implicit {
            for index in self.function.explicit_count(inst)..self.function.ops(inst).len() {
                self.function.push_op(last, self.function.ops(inst)[index]);
            }
        }
        self.index.step_back();
        Some(last)
    }

    /// The move of a constant that only the current instruction reads is no longer needed.
    fn retire_constant(&mut self, reg: Reg) {
        let uses = reg.virt().into_iter().flat_map(|reg| self.index.mentions.operands(self.function, reg));
        let is_last = only(uses.filter(|(_, _, operand)| operand.is_use())).is_some();
        if let Some(def) = self.index.only_def(self.function, reg).filter(|_| is_last) {
            let result = self.function.reg_op(def, 0);
            self.function[def].opcode = Opcode::IMPLICIT_DEF;
            self.function.set_ops(def, &[Operand::reg(reg, result.sub, result.flags | RegFlags::DEAD)]);
        }
    }

    /// Lets debug instructions that refer to the result of `old` find it in `new`.
    fn hand_over_debug_number(&mut self, old: InstId, new: InstId) {
        if self.function[old].debug_number != 0 {
            let number = self.last_debug_number.unwrap_or_else(|| last_debug_number(self.function)).saturating_add(1);
            (self.last_debug_number, self.function[new].debug_number) = (Some(number), number);
            self.function.tables.substitutions.push([self.function[old].debug_number, 0, number, 0, 0]);
        }
    }

    /// Where the tied source lives on, `load; operate` beats `copy; operate on memory`, provided that the loaded
    /// value can be tied in its place. Returns the new operation.
    pub(super) fn unfold_load(&mut self, inst: InstId, tie: Tie) -> Option<InstId> {
        let function = &mut *self.function;
        let alignment = only(function.mem_operands(inst).iter()).map(|memory| memory.alignment());
        let unfolding =
            function.may_load(inst).then(|| function.target.unfolding(function[inst].opcode, alignment))??;
        // llc uses up a register number even when it leaves the instruction as it is.
        let loaded = function.new_vreg(unfolding.class);
        let mut operands = Operands::from_slice(function.ops(inst));
        let address: Operands =
            [Operand::def(loaded)].into_iter().chain(operands.drain(unfolding.address.clone())).collect();
        operands.insert(unfolding.address.start, Operand::reg(loaded, SubIdx::NONE, RegFlags::KILL));
        let operation = function.create(unfolding.opcode, &operands, inst);
        let is_marked = self.mode != Mode::Intervals && function.reg_op(inst, tie.source).is(RegFlags::KILL);
        let is_tieable = function.can_commute(operation, tie.source, unfolding.address.start);
        let reason = || "a load of its own gives a value that dies here, which spares a copy".to_string();
        if !(is_marked || is_tieable) || !self.context.decisions.allows_because(function, "unfold", inst, None, reason)
        {
            return None;
        }
        trace!(self.context.decisions, "unfolding the load of {}", function[inst].origin);
        let load = function.duplicate(inst);
        function.set_ops(load, &address);
        function[load].opcode = unfolding.load;
        (function[load].flags, function[load].debug_location) = (Default::default(), None);
        for reg in address.iter().filter_map(Operand::as_reg).map(|operand| operand.reg) {
            if kills(function, load, reg) && reads(function, operation, reg) {
                remove_kill(function, load, reg);
                add_kill(function, operation, reg);
            }
        }
        self.insert_passed(load, inst);
        self.insert(operation, Place::Before(inst));
        self.function.remove(inst);
        self.index.step_back();
        self.index.reach(operation);
        self.commute(operation, tie);
        Some(operation)
    }
}

/// `temps` has each temporary with whether it has been written.
fn operand_for(function: &Function, inst: InstId, new: NewOperand, temps: &mut [(VReg, bool)]) -> Operand {
    let kill_if = |dies: bool| if dies { RegFlags::KILL } else { RegFlags::empty() };
    match new {
        NewOperand::Keep(index) => function.ops(inst)[index],
        NewOperand::Last(index) => {
            let RegOperand { reg, sub, .. } = function.reg_op(inst, index);
            Operand::reg(reg, sub, kill_if(kills(function, inst, reg)))
        }
        NewOperand::Undef(index) => Operand::reg(function.reg_op(inst, index).reg, SubIdx::NONE, RegFlags::UNDEF),
        NewOperand::Imm(value) => Operand::Imm(value),
        NewOperand::NoReg => Operand::reg(Reg::None, SubIdx::NONE, RegFlags::empty()),
        NewOperand::Write(temp, sub) => {
            let is_first_part = !std::mem::replace(&mut temps[temp].1, true) && sub.is_some();
            Operand::reg(
                temps[temp].0,
                sub,
                if is_first_part { RegFlags::DEF | RegFlags::UNDEF } else { RegFlags::DEF },
            )
        }
        NewOperand::Read(temp, sub) => Operand::reg(temps[temp].0, sub, RegFlags::empty()),
        NewOperand::Kill(temp, sub) => Operand::reg(temps[temp].0, sub, RegFlags::KILL),
    }
}

/// The highest number that an instruction has or had, or that debug information refers to.
fn last_debug_number(function: &Function) -> u32 {
    let referred = |inst: InstId, operand: &Operand| match *operand {
        Operand::Text(TextKind::InstrRef, text) => function.texts[text].split(['(', ',']).nth(1)?.parse().ok(),
        Operand::Imm(number) if function[inst].opcode == Opcode::DBG_PHI => u32::try_from(number).ok(),
        _ => None,
    };
    let insts = (0..function.inst_count()).map(InstId::new);
    let named = insts.clone().flat_map(|inst| function.ops(inst).iter().filter_map(move |op| referred(inst, op)));
    let substituted = function.tables.substitutions.iter().flat_map(|&[from, _, to, ..]| [from, to]);
    insts.map(|inst| function[inst].debug_number).chain(named).chain(substituted).max().unwrap_or(0)
}
