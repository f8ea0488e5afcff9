//! ARM's conditions, and its spills of register lists.

use super::{Arm, Mode};
use crate::target::{
    Arg, CheckerHooks, ClassId, Commutation, FunctionFacts, ImmediateEdit, InstructionHooks, ListTransfer, Opcode,
    PhysReg, Subtarget, Whole,
};

const CONDITIONS: [&str; 15] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al"];
const ALWAYS: i64 = 14;

impl InstructionHooks for Arm {
    fn immediate_comment(&self, target: &Subtarget, opcode: Opcode, index: usize, value: i64) -> Option<String> {
        let condition = CONDITIONS.get(usize::try_from(value).ok()?)?;
        (target.desc(opcode).predicate() == Some(index)).then(|| format!("CC::{condition}"))
    }

    /// An address with a condition of zero is no plain one: that is `eq`.
    fn slot_offset(&self, _: &Subtarget, _: &[Arg]) -> Option<i64> {
        None
    }

    /// A conditional move selects the other source under the opposite condition.
    fn other_commutation(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        immediate: &dyn Fn(usize) -> Option<i64>,
    ) -> Option<Commutation> {
        matches!(target.opcode_name(opcode), "MOVCCr" | "t2MOVCCr").then_some(())?;
        let condition = immediate(3).filter(|condition| (0..ALWAYS).contains(condition))?;
        Some(Commutation::of_sources(opcode, ImmediateEdit::Set { index: 3, value: condition ^ 1 }))
    }

    fn spill_level(&self, target: &Subtarget, _: ClassId, _: u64) -> &'static str {
        match (Mode::of(target), target.by_feature(&[("neon", "neon"), ("mve", "mve"), ("v5te", "v5te")])) {
            (Mode::Thumb1, _) => "thumb1",
            (Mode::Thumb2, "neon") => "thumb2-neon",
            (Mode::Thumb2, "mve") => "thumb2-mve",
            (Mode::Thumb2, _) => "thumb2",
            (Mode::Arm, "neon") => "arm-neon",
            (Mode::Arm, "") => "arm",
            (Mode::Arm, _) => "arm-v5te",
        }
    }
}

impl CheckerHooks for Arm {
    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        target.reg_name(reg).starts_with("fpscr")
    }

    fn can_copy(&self, target: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
        target.can_copy_if(from, to, |ends| match ends {
            [("dpr", 32), ("gpr", _)] => true,
            [(other, _), ("gpr", _)] | [("gpr", _), (other, _)] => {
                matches!(other, "cpsr" | "vpr" | "fpscr_nzcv" | "zr")
            }
            _ => false,
        })
    }

    /// A spill is always executed. One with a condition stays unknown.
    fn displacement(&self, target: &Subtarget, opcode: Opcode, _: u32, rest: &[Arg]) -> Option<i64> {
        let address = rest.strip_suffix(&[Arg::Imm(ALWAYS), Arg::NoReg])?;
        match *address {
            [Arg::Imm(offset)] if target.opcode_name(opcode).ends_with("i12") => Some(offset),
            _ => address.iter().all(|arg| matches!(arg, Arg::Imm(0) | Arg::NoReg)).then_some(0),
        }
    }

    fn demanded_alignment(&self, target: &Subtarget, opcode: Opcode, bits: u32) -> u64 {
        // The spills of NEON's vectors state their alignment. No other needs more than a word's.
        if target.is_named(opcode, &["VLD1", "VST1"]) { 16 } else { u64::from(bits / 8).clamp(1, 4) }
    }

    fn list_transfer(&self, target: &Subtarget, opcode: Opcode) -> Option<ListTransfer> {
        match target.opcode_name(opcode) {
            "STRD" | "LDRD" | "t2STRDi8" | "t2LDRDi8" => Some(ListTransfer::pair(32)),
            "STMIA" | "LDMIA" => Some(ListTransfer { slot: 0, registers: 3..usize::MAX, bits: 32 }),
            "VSTMDIA" | "VLDMDIA" => Some(ListTransfer { slot: 0, registers: 3..usize::MAX, bits: 64 }),
            _ => None,
        }
    }
}
