//! What the equivalence checker must know of AArch64 beyond the tables.

use super::AArch64;
use crate::target::{Arg, CheckerHooks, FunctionFacts, ListTransfer, Opcode, PhysReg, Subtarget, Whole};

impl CheckerHooks for AArch64 {
    fn list_transfer(&self, target: &Subtarget, opcode: Opcode) -> Option<ListTransfer> {
        match target.opcode_name(opcode) {
            "STPWi" | "LDPWi" => Some(ListTransfer::pair(32)),
            "STPXi" | "LDPXi" => Some(ListTransfer::pair(64)),
            _ => None,
        }
    }

    fn stack_pointer_of(&self, target: &Subtarget, _: &dyn FunctionFacts) -> Option<PhysReg> {
        target.reg("sp")
    }

    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        target.reg_name(reg) == "fpcr"
    }

    fn can_copy(&self, target: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
        target.can_copy_if(from, to, |ends| match ends {
            [("gpr64all", 32), ("zpr", 8..=32)] | [("gpr64all", 64), ("zpr", 64) | ("nzcv", _)] => true,
            _ => matches!(ends, [("p", _), ("pn", _)]),
        })
    }

    fn demanded_alignment(&self, target: &Subtarget, opcode: Opcode, bits: u32) -> u64 {
        if target.scales_offset(opcode) && target.has("strict-align") { target.natural_alignment(bits) } else { 1 }
    }

    fn displacement(&self, target: &Subtarget, opcode: Opcode, bits: u32, rest: &[Arg]) -> Option<i64> {
        match *rest {
            [Arg::Imm(index)] if target.scales_offset(opcode) => index.checked_mul((bits / 8).into()),
            _ => None,
        }
    }

    fn stack_of(&self, target: &Subtarget, opcode: Opcode) -> &'static str {
        if target.is_named(opcode, &["STR_Z", "LDR_Z", "STR_P", "LDR_P"]) { "scalable" } else { "default" }
    }
}
