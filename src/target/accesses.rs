//! What an access to memory really touches, for the equivalence checker.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Arg, Opcode, Subtarget};

/// An instruction that does the work of another on one element of a source, as a memory form does.
pub struct ElementForm {
    pub opcode: Opcode,
    /// The source, and the bits of it that are read.
    pub operand: usize,
    pub start: u32,
    pub bits: u32,
    /// What the immediate after the source becomes.
    pub immediate: Option<i64>,
}

/// A spill or reload that takes the distance between its rows from a register. All but `bytes` and `row_bytes` are
/// the numbers of operands.
pub struct StridedTransfer {
    pub data: usize,
    pub slot: usize,
    pub stride: usize,
    pub bytes: u32,
    /// The stride with which the rows fill the slot.
    pub row_bytes: i64,
}

/// An instruction that spills or reloads several registers, the first at the lowest address.
pub struct ListTransfer {
    pub slot: usize,
    /// Those of these operands that are explicit.
    pub registers: Range<usize>,
    /// Of each.
    pub bits: u32,
}

impl ListTransfer {
    /// Two registers, and then the slot.
    pub(super) fn pair(bits: u32) -> ListTransfer {
        ListTransfer { slot: 2, registers: 0..2, bits }
    }

    /// Each register among `count` explicit operands, with how many less significant bits the access has.
    pub fn places(&self, target: &Subtarget, count: usize) -> impl ExactSizeIterator<Item = (usize, u32)> + use<> {
        let (Range { start, end }, bits) = (self.registers.start..self.registers.end.min(count), self.bits);
        let is_reversed = target.triple.is_big_endian;
        (start..end).map(move |index| (index, bits * if is_reversed { end - 1 - index } else { index - start } as u32))
    }
}

/// What an instruction does with a spill slot, as another opcode does it with a register.
pub struct SlotForm {
    pub opcode: Opcode,
    /// How many bits of the slot it touches. They are all that the opcode needs.
    pub bits: u32,
    pub operands: SmallVec<[SlotOperand; 6]>,
}

#[derive(Clone, Copy)]
pub enum SlotOperand {
    /// The instruction's own operand with this index.
    Keep(usize),
    NoReg,
    Read,
    Write,
}

/// What a memory form does with its operand, in terms of a register form.
#[derive(Clone, Copy)]
pub struct Unfolded {
    pub opcode: Opcode,
    /// The register operand, and the first operand of the address.
    pub operand: usize,
    pub loads: bool,
    pub stores: bool,
    /// How many bits the machine touches.
    pub bits: u32,
    /// Whether those are all that the register form needs, though its register has more.
    pub suffices: bool,
    /// If it touches only so many bits instead, and repeats them.
    pub element: Option<u32>,
}

impl Subtarget {
    /// The register form of `memory` whose operand `operand` it replaces. `None` takes the first that only loads.
    pub fn unfolded(&self, memory: Opcode, operand: Option<usize>) -> Option<Unfolded> {
        let fits = |at: usize, stores: bool| operand.map_or(!stores, |operand| operand == at);
        let Some(fold) = self.folds_into(memory).find(|fold| fits(fold.operand.into(), fold.stores())) else {
            return self.unlisted_fold(memory).filter(|load| fits(load.operand, false));
        };
        let (opcode, operand) = (fold.register_form(), usize::from(fold.operand));
        let bits_of = |info| self.operand_class(info).map_or(0, |class| self.class_bits(class));
        let operands = self.desc(opcode).operands();
        let whole = bits_of(&operands[operand]);
        // Only an instruction on vectors or half floats touches another number of bytes than its register has.
        let is_half =
            self.operand_class(&operands[operand]).is_some_and(|class| self.class_name(class).starts_with("fr16"));
        let may_differ = is_half || operands.iter().any(|info| bits_of(info) >= 128);
        let bits = may_differ.then(|| self.encoded_bits(memory)).flatten().unwrap_or(whole);
        Some(Unfolded {
            opcode,
            operand,
            loads: fold.loads(),
            stores: fold.stores(),
            bits,
            suffices: bits < whole,
            element: None,
        })
    }

    /// How many bytes into the slot in operand `slot` an access of `bits` by `opcode` points, given its explicit operands.
    pub fn offset_in_slot(&self, opcode: Opcode, bits: u32, args: &[Arg], slot: usize) -> Option<i64> {
        if let Some(transfer) = self.transfer(opcode).filter(|transfer| usize::from(transfer.slot) == slot) {
            match self.first_departure(transfer, args) {
                None => return Some(0),
                // The hooks see only what follows the slot.
                Some(index) if index < slot => return None,
                Some(_) => {}
            }
        }
        let rest = &args[slot + 1..];
        self.displacement(opcode, bits, rest).or_else(|| self.slot_offset(rest))
    }

    /// What a machine that is strict about alignment demands of an access of `bits`.
    pub(super) fn natural_alignment(&self, bits: u32) -> u64 {
        u64::from(bits / 8).next_power_of_two().min(self.stack_alignment())
    }
}
