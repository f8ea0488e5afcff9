//! What the equivalence checker must know of RISC-V beyond the tables.

use super::RiscV;
use crate::target::{
    Arg, CheckerHooks, ElementMove, ExtendingLoad, FunctionFacts, InstView, Opcode, PhysReg, Props, Subtarget, Whole,
};

impl CheckerHooks for RiscV {
    fn extending_load(&self, target: &Subtarget, opcode: Opcode) -> Option<ExtendingLoad> {
        let (bits, name, last) = match (target.opcode_name(opcode), target.triple.is_64_bit) {
            ("LW", true) => (32, "ADDIW", Some(Arg::Imm(0))),
            ("LWU", _) => (32, "ADD_UW", Some(Arg::Phys(target.known_reg("x0")))),
            ("LH", _) => (16, "SEXT_H", None),
            ("LHU", true) => (16, "ZEXT_H_RV64", None),
            ("LHU", false) => (16, "ZEXT_H_RV32", None),
            ("LB", _) => (8, "SEXT_B", None),
            ("LBU", _) => (8, "ANDI", Some(Arg::Imm(255))),
            _ => return None,
        };
        Some(ExtendingLoad { bits, opcode: target.opcode(name)?, last })
    }

    fn stack_pointer_of(&self, target: &Subtarget, _: &dyn FunctionFacts) -> Option<PhysReg> {
        target.reg("x2")
    }

    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        target.reg_name(reg) == "frm"
    }

    fn can_copy(&self, target: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
        target.can_copy_if(from, to, |ends| matches!(ends, [("fpr128" | "fpr64", _), ("gpr", _)]))
    }

    fn element_move(&self, target: &Subtarget, inst: &InstView) -> Option<ElementMove> {
        let (name, &[_, _, Arg::Imm(width @ 3..=6)]) = (target.opcode_name(inst.opcode), &inst.args[..]) else {
            return None;
        };
        let extension = match width {
            _ if name.starts_with("PseudoVFMV_FPR") && name.ends_with("_S") => None,
            _ if name != "PseudoVMV_X_S" => return None,
            3 => Some((target.opcode("SEXT_B")?, None)),
            4 => Some((target.opcode("SEXT_H")?, None)),
            5 if target.triple.is_64_bit => Some((target.opcode("ADDIW")?, Some(0))),
            _ => None,
        };
        Some(ElementMove { bits: 1 << width, extension })
    }

    fn demanded_alignment(&self, target: &Subtarget, opcode: Opcode, bits: u32) -> u64 {
        let is_scalar = !target.desc(opcode).is(Props::PSEUDO) && target.stack_of(opcode) == "default";
        if is_scalar && !target.has("unaligned-scalar-mem") { target.natural_alignment(bits) } else { 1 }
    }

    fn displacement(&self, _: &Subtarget, _: Opcode, _: u32, rest: &[Arg]) -> Option<i64> {
        if let [Arg::Imm(offset)] = *rest { Some(offset) } else { None }
    }

    fn stack_of(&self, target: &Subtarget, opcode: Opcode) -> &'static str {
        if target.is_named(opcode, &["VS", "VL", "PseudoVSPILL", "PseudoVRELOAD"]) { "scalable" } else { "default" }
    }
}
