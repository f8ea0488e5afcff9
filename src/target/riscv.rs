//! Hooks for RISC-V.

use super::{
    Arg, ExtendingLoad, FunctionFacts, Hooks, InstView, Opcode, Props, RegisterFile, Reserved, Subtarget, Triple,
};

pub struct RiscV;

impl Hooks for RiscV {
    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        (if triple.is_64_bit { "generic-rv64" } else { "generic-rv32" }, "")
    }

    fn variant(&self, subtarget: &Subtarget) -> &'static str {
        if subtarget.triple.is_64_bit { "64" } else { "32" }
    }

    fn tracks_lanes(&self) -> bool {
        true
    }

    fn pointer_class(&self, _: &Subtarget) -> &'static str {
        "gpr"
    }

    fn register_files(&self) -> &'static [RegisterFile] {
        const FLOATS: RegisterFile = RegisterFile { boxes: true, ..RegisterFile::plain("fpr128") };
        const FILES: &[RegisterFile] = &[RegisterFile::plain("gpr"), FLOATS, RegisterFile::plain("vr")];
        FILES
    }

    fn exception_registers(&self) -> &'static [&'static str] {
        &["x10", "x11"]
    }

    fn extending_load(&self, subtarget: &Subtarget, opcode: Opcode) -> Option<ExtendingLoad> {
        let (bits, name, last) = match (subtarget.opcode_name(opcode), subtarget.triple.is_64_bit) {
            ("LW", true) => (32, "ADDIW", Some(Arg::Imm(0))),
            ("LWU", _) => (32, "ADD_UW", Some(Arg::Phys(subtarget.known_reg("x0")))),
            ("LH", _) => (16, "SEXT_H", None),
            ("LHU", true) => (16, "ZEXT_H_RV64", None),
            ("LHU", false) => (16, "ZEXT_H_RV32", None),
            ("LB", _) => (8, "SEXT_B", None),
            ("LBU", _) => (8, "ANDI", Some(Arg::Imm(255))),
            _ => return None,
        };
        Some(ExtendingLoad { bits, opcode: subtarget.opcode(name)?, last })
    }

    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        super::reserved::riscv::reserve(subtarget, function, reserved);
    }

    fn is_cheap(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        match (subtarget.opcode_name(inst.opcode), &inst.args[..]) {
            ("ADDI" | "ORI" | "XORI", [_, source, constant, ..]) => {
                *source == Arg::Phys(subtarget.known_reg("x0")) || *constant == Arg::Imm(0)
            }
            (name, [_, a, b, ..]) if name.starts_with("FSGNJ_") => a == b,
            _ => subtarget.desc(inst.opcode).is(Props::CHEAP_AS_MOVE),
        }
    }

    fn immediate_comment(&self, subtarget: &Subtarget, opcode: Opcode, index: usize, value: i64) -> Option<String> {
        let kind = subtarget.desc(opcode).operands().get(index)?.kind;
        let policy = |tail: i64, mask: i64| {
            let word = |bit: i64| if value & bit != 0 { 'a' } else { 'u' };
            format!("t{}, m{}", word(tail), word(mask))
        };
        match kind {
            _ if VTYPE_OPERANDS.contains(&kind) => {
                let multiplier = ["m1", "m2", "m4", "m8", "m?", "mf8", "mf4", "mf2"][value as usize & 7];
                let alternate = if value & 0x100 != 0 { "alt" } else { "" };
                Some(format!("e{}{alternate}, {multiplier}, {}", 8 << (value >> 3 & 7), policy(0x40, 0x80)))
            }
            _ if SEW_OPERANDS.contains(&kind) => Some(format!("e{}", if value == 0 { 8 } else { 1 << (value & 15) })),
            POLICY_OPERAND => Some(policy(1, 2)),
            _ => None,
        }
    }

    fn default_info(&self) -> &'static [(&'static str, &'static str)] {
        &[("varArgsFrameIndex", "0"), ("varArgsSaveSize", "0")]
    }

    fn stack_ids(&self) -> &'static [&'static str] {
        &["scalable-vector"]
    }
}

/// Operand kinds of the vector instructions, as the tables number them.
const VTYPE_OPERANDS: [u8; 2] = [67, 68];
const SEW_OPERANDS: [u8; 2] = [81, 82];
const POLICY_OPERAND: u8 = 80;
