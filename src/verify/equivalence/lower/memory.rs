//! Spills, reloads and folded memory operands. Each side is unfolded, so it does not matter which one folded.

use super::Lowering;
use super::moves::CLEARED;
use super::operations::kind_of_load;
use crate::mir::{InstId, Operand, Reg, RegFlags};
use crate::target::{
    Arg, ExtendingLoad, ListTransfer, Opcode, Props, SlotForm, SlotOperand, StridedTransfer, SubIdx, Transfer, Unfolded,
};
use crate::verify::equivalence::cells::{ANY_WIDTH, Span};
use crate::verify::equivalence::literals::{pool_entry, spill_slot, uniform_constant};
use crate::verify::equivalence::program::{Content, Input, Inputs, Load, Moment, Output};
use crate::verify::equivalence::verdict::{Checked, Side};

impl Lowering<'_, '_> {
    /// Lowers an instruction that names a spill slot, or whose load can be split off. False for any other.
    pub(super) fn memory_form(&mut self, inst: InstId) -> Checked<bool> {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let target = &function.target;
        let mut slots =
            (0..function.ops(inst).len()).filter(|&index| spill_slot(function, &function.ops(inst)[index]).is_some());
        let Some(index) = slots.next() else { return Ok(target.has_memory_forms() && self.split_load(inst)?) };
        if matches!(opcode, Opcode::STACKMAP | Opcode::PATCHPOINT | Opcode::STATEPOINT) {
            return self.stack_map(inst).map(|()| true);
        }
        if let Some(&twin) = self.twins.get(&inst).filter(|_| self.side == Side::After) {
            return self.folded_asm(inst, twin).map(|()| true);
        }
        let is_at = |operand: u8| usize::from(operand) == index && slots.clone().next().is_none();
        if let Some(load) = target.extending_load(opcode).filter(|_| is_at(1)) {
            self.extending_reload(inst, &load)?;
        } else if let Some(transfer) =
            target.transfer(target.on_enabled_lanes(opcode)).filter(|transfer| is_at(transfer.slot))
        {
            self.spill_or_reload(inst, transfer)?;
        } else if let Some(list) = target.list_transfer(opcode).filter(|list| is_at(list.slot as u8)) {
            self.list_transfer(inst, &list)?;
        } else if let Some(transfer) = target.strided_transfer(opcode).filter(|transfer| is_at(transfer.slot as u8)) {
            self.strided_transfer(inst, &transfer)?;
        } else if let Some(fold) = target.unfolded(opcode, Some(index)).filter(|_| is_at(index as u8)) {
            let span = self.slot(inst, index, fold.element.unwrap_or(fold.bits), 1)?;
            let source = self.folded_source(span, &fold);
            let middle = fold.stores.then_some(Input::Store(span)).into_iter().chain(fold.loads.then_some(source));
            self.operation(inst, fold.opcode, self.unfolded(inst, &fold, middle));
        } else if let Some(form) = target.slot_form(&function.view(inst), index) {
            self.slot_form(inst, &form, index, slots.next())?;
        } else if let Some(bits) = target.scalar_load_bits(opcode).filter(|_| is_at(1)) {
            let span = self.slot(inst, index, bits, 1)?;
            self.fill_with_scalar(inst, span, self.at);
        } else {
            return self
                .finding(format!("what {} does with a spill slot is not known", target.opcode_name(opcode)))
                .undecided();
        }
        Ok(true)
    }

    fn spill_or_reload(&mut self, inst: InstId, transfer: &Transfer) -> Checked {
        let data = self.input(inst, transfer.data.into());
        let parts = data.as_reg().map(|operand| self.program.cells.parts(operand.reg, operand.sub, ANY_WIDTH));
        let is_scalable = parts.iter().flatten().any(|part| part.whole.file.scalable && part.named == part.whole.bits);
        let span = self.slot(inst, transfer.slot.into(), 8 * u32::from(transfer.bytes), 1 + u32::from(is_scalable))?;
        self.side_defs(inst, None);
        let is_converted = self.has_formats && self.function.target.converts(transfer.opcode());
        let span = if is_converted { self.in_format(span, transfer.stores()) } else { span };
        self.move_through_slot(&data, span);
        Ok(())
    }

    fn list_transfer(&mut self, inst: InstId, list: &ListTransfer) -> Checked {
        let (function, count) = (self.function, self.function.explicit_count(inst));
        let places = list.places(&function.target, count);
        let bits = list.bits * places.len() as u32;
        let address = &function.view(inst).args[..if list.slot == 0 { list.registers.start } else { count }];
        let offset = function.target.offset_in_slot(function[inst].opcode, bits, address, list.slot);
        let all = self.slot_at(inst, list.slot, offset, bits)?;
        self.side_defs(inst, None);
        for (index, start) in places {
            self.move_through_slot(&self.input(inst, index), Span { len: list.bits, ..all.skip(start) });
        }
        Ok(())
    }

    /// `other` is a second slot, which only a move from memory to memory has.
    fn slot_form(&mut self, inst: InstId, form: &SlotForm, slot: usize, other: Option<usize>) -> Checked {
        let span = self.slot(inst, slot, form.bits, 1)?;
        let input = |&operand: &SlotOperand| match operand {
            SlotOperand::Keep(index) => self.input(inst, index),
            SlotOperand::NoReg => Input::Literal(Operand::reg(Reg::None, SubIdx::NONE, RegFlags::empty())),
            SlotOperand::Read => Input::Memory { span, at: self.at, suffices: true },
            SlotOperand::Write => Input::Store(span),
        };
        let inputs: Inputs = form.operands.iter().map(input).collect();
        let is_load = self.function.target.transfer(form.opcode).is_some_and(|transfer| !transfer.stores());
        let source = match other {
            None if is_load => {
                let load = Some(Load { bits: form.bits, alignment: 1 });
                let op = self.push_op(inst, form.opcode, &inputs[1..], load, kind_of_load(self.function, inst));
                let loaded = Span { cell: self.program.cells.loaded(), start: 0, len: form.bits };
                self.write(loaded, Content::Result { op, output: Output::Explicit(0), start: 0 });
                loaded
            }
            None => {
                self.operation(inst, form.opcode, inputs);
                return Ok(());
            }
            Some(other) if is_load => self.slot(inst, other, form.bits, 1)?,
            Some(_) => return self.finding("an instruction names two spill slots").undecided(),
        };
        self.transfer(&Input::Store(span), &Input::Memory { span: source, at: self.now(), suffices: false }, None);
        Ok(())
    }

    fn strided_transfer(&mut self, inst: InstId, transfer: &StridedTransfer) -> Checked {
        let mut rest = self.function.view(inst).args;
        rest[transfer.stride] = Arg::NoReg;
        let rest = &rest[transfer.slot + 1..transfer.slot + self.function.target.address_len()];
        let offset = self.function.target.slot_offset(rest).filter(|_| rest[0] == Arg::Imm(1));
        let span = self.slot_at(inst, transfer.slot, offset, 8 * transfer.bytes)?;
        self.program.strides.push((inst, self.input(inst, transfer.stride), transfer.row_bytes));
        self.side_defs(inst, None);
        self.move_through_slot(&self.input(inst, transfer.data), span);
        Ok(())
    }

    /// Reloads a def, or spills a use.
    fn move_through_slot(&mut self, data: &Input, span: Span) {
        if data.is_def() {
            self.transfer(data, &Input::Memory { span, at: self.at, suffices: false }, Some(CLEARED));
        } else {
            self.transfer(&Input::Store(span), data, None);
        }
    }

    fn extending_reload(&mut self, inst: InstId, load: &ExtendingLoad) -> Checked {
        let source = Input::Memory { span: self.slot(inst, 1, load.bits, 1)?, at: self.at, suffices: true };
        let last = match load.last {
            Some(Arg::Imm(value)) => Some(Input::Literal(Operand::Imm(value))),
            Some(Arg::Phys(reg)) => {
                Operand::reg(reg, SubIdx::NONE, RegFlags::empty()).as_reg().map(|&op| self.register(op, None))
            }
            _ => None,
        };
        self.operation(inst, load.opcode, [self.input(inst, 0), source].into_iter().chain(last).collect());
        Ok(())
    }

    /// What stands for the register of `fold`, given the bits that are read.
    fn folded_source(&mut self, mut span: Span, fold: &Unfolded) -> Input {
        if let Some(bits) = fold.element {
            let element = Input::Memory { span, at: self.now(), suffices: false };
            span = Span { cell: self.program.cells.loaded(), start: 0, len: fold.bits };
            self.repeat(&Input::Store(span), &element, bits);
        }
        Input::Memory { span, at: self.now(), suffices: fold.suffices }
    }

    /// Gives the result of `inst` the bits of `span`, with zeros above them.
    fn fill_with_scalar(&mut self, inst: InstId, Span { cell, start, len }: Span, at: Moment) {
        self.side_defs(inst, None);
        self.fill(&self.input(inst, 0), Some(CLEARED), |done, wanted| match done {
            0 => (Content::Copy { cell, start, at }, len.min(wanted)),
            _ => (Content::Constant(0), wanted),
        });
    }

    /// The operands of `inst`, with `middle` in the place of the address.
    fn unfolded(&self, inst: InstId, fold: &Unfolded, middle: impl IntoIterator<Item = Input>) -> Inputs {
        let mut inputs = self.explicit(inst, 0..fold.operand);
        inputs.extend(middle);
        inputs.extend(
            self.explicit(inst, fold.operand + self.function.target.address_len()..self.function.ops(inst).len()),
        );
        if let (true, Some(Input::Literal(Operand::Imm(value)))) = (fold.suffices, inputs.last_mut()) {
            *value &= self.function.target.used_bits(fold.opcode).unwrap_or(-1);
        }
        inputs
    }

    /// Lowers a load from the program's own memory as the load and, apart, what is done with the bits.
    fn split_load(&mut self, inst: InstId) -> Checked<bool> {
        let (target, opcode) = (&self.function.target, self.function[inst].opcode);
        if !target.desc(opcode).is(Props::MAY_LOAD) {
            return Ok(false);
        }
        if let Some(transfer) = target.transfer(opcode).filter(|transfer| !transfer.stores()) {
            let span = self.load(inst, transfer.slot.into(), 8 * u32::from(transfer.bytes))?;
            let loaded = Input::Memory { span, at: self.now(), suffices: false };
            self.side_defs(inst, None);
            self.transfer(&self.input(inst, transfer.data.into()), &loaded, Some(CLEARED));
        } else if let Some(fold) = target.unfolded(opcode, None) {
            let span = self.load(inst, fold.operand, fold.element.unwrap_or(fold.bits))?;
            let loaded = self.folded_source(span, &fold);
            self.operation(inst, fold.opcode, self.unfolded(inst, &fold, [loaded]));
        } else if let Some(bits) = target.scalar_load_bits(opcode) {
            let span = self.load(inst, 1, bits)?;
            self.fill_with_scalar(inst, span, self.now());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Returns where the bits are that were loaded from the address at operand `first`.
    fn load(&mut self, inst: InstId, first: usize, bits: u32) -> Checked<Span> {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let (address, alignment) = (
            self.explicit(inst, first..first + function.target.address_len()),
            function.target.demanded_alignment(opcode, bits),
        );
        let is_fixed = |input: &Input| {
            input
                .as_reg()
                .is_none_or(|operand| matches!(operand.reg, Reg::Phys(reg) if self.before.reserved.contains(reg)))
        };
        let entries = function.ops(inst)[first..][..function.target.address_len()].iter();
        let uniform = entries.clone().find_map(|operand| uniform_constant(function, operand, bits));
        let uniform = uniform.filter(|_| address.iter().all(is_fixed));
        let entry = entries.clone().find_map(|operand| pool_entry(function, operand));
        let promised =
            entry.and_then(|(index, offset)| Some(function.tables.constants[index].alignment? | offset as u64));
        if self.side == Side::After && promised.is_some_and(|promised| !promised.is_multiple_of(alignment)) {
            return self.finding(format!("the entry of the constant pool is not aligned to {alignment} bytes")).wrong();
        }
        let content = uniform.map(Content::Constant).unwrap_or_else(|| {
            let op = self.push_op(inst, opcode, &address, Some(Load { bits, alignment }), kind_of_load(function, inst));
            Content::Result { op, output: Output::Explicit(0), start: 0 }
        });
        let span = Span { cell: self.program.cells.loaded(), start: 0, len: bits };
        self.write(span, content);
        Ok(span)
    }
}
