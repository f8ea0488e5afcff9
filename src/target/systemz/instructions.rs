//! SystemZ's conditions, and its masks without a tie.
//!
//! A condition is two immediates, each with a bit for each value of `$cc`: those that can occur, and those that count.

use super::SystemZ;
use crate::target::{
    Arg, Branch, Commutation, Definition, ImmediateEdit, InstView, InstructionHooks, NewOperand, Opcode, Rewrite,
    Subtarget,
};

impl InstructionHooks for SystemZ {
    fn other_branch(&self, target: &Subtarget, inst: &InstView) -> Option<Branch> {
        let ("BRC", &[Arg::Imm(possible), Arg::Imm(taken), ..]) = (target.opcode_name(inst.opcode), &inst.args[..])
        else {
            return None;
        };
        Some(Branch::Conditional { opposite: inst.opcode, condition: Some((1, possible ^ taken)) })
    }

    fn other_commutation(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        immediate: &dyn Fn(usize) -> Option<i64>,
    ) -> Option<Commutation> {
        let selects = ["LOCR", "LOCGR", "LOCFHR", "LOCRMux", "SELR", "SELGR", "SELFHR", "SELRMux"];
        selects.contains(&target.opcode_name(opcode)).then_some(())?;
        Some(Commutation::of_sources(opcode, ImmediateEdit::Set { index: 4, value: immediate(3)? ^ immediate(4)? }))
    }

    /// An AND that leaves one run of bits, which may wrap round, is a rotation by nothing that selects them.
    fn three_address_form(&self, target: &Subtarget, inst: &InstView, _: Definition) -> Option<Rewrite> {
        let (bits, field): (u32, u64) = match target.opcode_name(inst.opcode) {
            "NILMux" => (32, 0xffff),
            "NIHMux" => (32, 0xffff << 16),
            "NIFMux" => (32, 0xffff_ffff),
            "NILL64" => (64, 0xffff),
            "NILH64" => (64, 0xffff << 16),
            "NIHL64" => (64, 0xffff << 32),
            "NIHH64" => (64, 0xffff << 48),
            "NILF64" => (64, 0xffff_ffff),
            "NIHF64" => (64, 0xffff_ffff << 32),
            _ => return None,
        };
        let Arg::Imm(value) = inst.args[2] else { return None };
        let mask = ((value as u64) << field.trailing_zeros() | !field) & u64::MAX >> (64 - bits);
        let [first, last] = run_of_ones(mask, bits)?;
        let name = match bits {
            32 => "RISBMux",
            _ if target.has("miscellaneous-extensions") => "RISBGN",
            _ => "RISBG",
        };
        const CLEARS_THE_REST: i64 = 128;
        let range = [first, last + CLEARS_THE_REST, 0].map(NewOperand::Imm);
        let registers = [NewOperand::Keep(0), NewOperand::Undef(0), NewOperand::Keep(1)];
        Some(Rewrite::single(target.opcode(name)?, registers.into_iter().chain(range)))
    }
}

/// Where the one run of ones in the low `bits` of `mask` starts and ends, counted from the highest of those bits.
fn run_of_ones(mask: u64, bits: u32) -> Option<[i64; 2]> {
    let is_set = |position: u32| mask >> (bits - 1 - position % bits) & 1 != 0;
    if (0..bits).all(is_set) {
        return Some([0, i64::from(bits) - 1]);
    }
    let mut starts = (0..bits).filter(|&position| is_set(position) && !is_set(position + bits - 1));
    let first = starts.next().filter(|_| starts.next().is_none())?;
    Some([first, (first + mask.count_ones() - 1) % bits].map(i64::from))
}
