//! Operands of x86 instructions that may be in a register or in memory.

use crate::interpreter::decoder::{Decoder, Operand};
use crate::interpreter::place::Place;
use crate::interpreter::step::{Formula, Input, Step, hash};
use crate::interpreter::syntax::number_after;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Plain(Operand<'a>),
    /// Base, scale, index and displacement.
    Memory(&'a [Operand<'a>; 4]),
}

/// The explicit operands, with those of an address as one. Its segment is the last `$noreg`.
pub fn all<'a>(operands: &'a [Operand<'a>]) -> Vec<Argument<'a>> {
    let mut arguments: Vec<_> = operands.iter().map(|&operand| Argument::Plain(operand)).collect();
    if let Some(segment) = operands.iter().rposition(|operand| operand.word.text == "$noreg") {
        let address = Argument::Memory(operands[segment - 4..segment].try_into().unwrap());
        arguments.splice(segment - 4..=segment, [address]);
    }
    arguments
}

impl<'a> Argument<'a> {
    pub fn plain(&self) -> &Operand<'a> {
        match self {
            Argument::Plain(operand) => operand,
            Argument::Memory(_) => panic!("an address stands where none can"),
        }
    }

    /// Computes the address into `to`.
    pub fn address(&self, decoder: &mut Decoder, to: Place) {
        let Argument::Memory(terms) = self else { panic!("an address is missing") };
        let inputs = terms.map(|term| match term.word.text {
            "$noreg" => Input::Number(0),
            name if term.register.is_none() && name.starts_with('%') => Input::Number(hash(name)),
            _ => term.input(8),
        });
        decoder.compute(to, Formula::Sum(|it| it[0].wrapping_add(it[1] * it[2]).wrapping_add(it[3])), &inputs);
    }

    fn address_in_scratch(&self, decoder: &mut Decoder) -> Input {
        let address = decoder.scratch(8, false);
        self.address(decoder, address);
        Input::Place(address)
    }

    fn slot(&self, decoder: &mut Decoder, bytes: usize) -> Option<Place> {
        let Argument::Memory([base, _, _, displacement]) = self else { return None };
        let slot = *decoder.storage.slots.get(&number_after(base.word.text, "%stack.")?)?;
        if bytes == 16 && slot.alignment < 16 && !decoder.opcode.starts_with("MOVUPS") {
            decoder.fault("an access needs an aligned slot");
        }
        Some(decoder.slot(base, displacement.number() as usize, bytes)?.lane(0))
    }

    pub fn read(&self, decoder: &mut Decoder, bytes: usize) -> Input {
        let [base, _, _, displacement] = match self {
            Argument::Plain(operand) => return operand.input(bytes),
            Argument::Memory(terms) => terms,
        };
        if let Some(slot) = self.slot(decoder, bytes) {
            return Input::Place(slot);
        }
        let value = decoder.scratch(bytes, false);
        if let Some(constant) = number_after(displacement.word.text, "%const.") {
            decoder.put(value, Input::Number(decoder.storage.constants[constant]));
        } else {
            // The one fixed object is immutable.
            let version = if base.word.text.starts_with("%fixed-stack") { Input::Number(0) } else { Input::Memory };
            let address = self.address_in_scratch(decoder);
            decoder.compute(value, Formula::Hash(0), &[address, version]);
        }
        Input::Place(value)
    }

    pub fn write(&self, decoder: &mut Decoder, bytes: usize, value: Input) {
        if let Argument::Plain(operand) = self {
            decoder.put(operand.place().first(bytes), value);
            decoder.finish_write(operand.register());
        } else if let Some(slot) = self.slot(decoder, bytes) {
            decoder.put(slot, value);
        } else {
            let address = self.address_in_scratch(decoder);
            decoder.show("store", &[Input::Number(bytes as u128), address, value]);
            decoder.steps.push(Step::ChangeMemory);
        }
    }

    pub fn compute(&self, decoder: &mut Decoder, bytes: usize, formula: Formula, inputs: &[Input]) {
        let result = decoder.scratch(bytes, false);
        decoder.compute(result, formula, inputs);
        self.write(decoder, bytes, Input::Place(result));
    }
}
