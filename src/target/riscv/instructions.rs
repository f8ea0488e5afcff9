//! What the passes may do with RISC-V's instructions, and how it spills.

use super::RiscV;
use crate::target::{
    Arg, ClassId, Definition, FunctionFacts, InstView, InstructionHooks, NewOperand, Opcode, Props, Rewrite, ShortForm,
    SpillForm, Spilled, Subtarget,
};

impl InstructionHooks for RiscV {
    fn is_cheap(&self, target: &Subtarget, inst: &InstView) -> bool {
        match (target.opcode_name(inst.opcode), &inst.args[..]) {
            ("ADDI" | "ORI" | "XORI", [_, source, constant, ..]) => {
                *source == Arg::Phys(target.known_reg("x0")) || *constant == Arg::Imm(0)
            }
            (name, [_, a, b, ..]) if name.starts_with("FSGNJ_") => a == b,
            _ => target.desc(inst.opcode).is(Props::CHEAP_AS_MOVE),
        }
    }

    fn immediate_comment(&self, target: &Subtarget, opcode: Opcode, index: usize, value: i64) -> Option<String> {
        let kind = target.desc(opcode).operands().get(index)?.kind;
        let policy = |tail: i64, mask: i64| {
            let word = |bit: i64| if value & bit != 0 { 'a' } else { 'u' };
            format!("t{}, m{}", word(tail), word(mask))
        };
        match kind {
            // Other releases number the kinds differently.
            _ if !target.is_built_in() && target.llvm_major() != 22 => None,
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

    /// A widening vector instruction whose wide source is tied to the result has a form with a separate passthrough.
    fn three_address_form(&self, target: &Subtarget, inst: &InstView, _: Definition) -> Option<Rewrite> {
        let untied = target.opcode(target.opcode_name(inst.opcode).strip_suffix("_TIED")?)?;
        let count = target.desc(inst.opcode).operands().len();
        // With an undisturbed tail, the result keeps elements of the tied source.
        let is_tail_agnostic = matches!(inst.args[count - 1], Arg::Imm(policy) if policy & 1 != 0);
        let operands = [NewOperand::Keep(0), NewOperand::Undef(0)].into_iter().chain((1..count).map(NewOperand::Keep));
        is_tail_agnostic.then(|| Rewrite { keeps_implicit: true, ..Rewrite::single(untied, operands) })
    }

    fn has_short_forms(&self, target: &Subtarget) -> bool {
        target.has("zca") || target.has("c")
    }

    /// The integer computations of the C extension. Most have three bits for a register, and six for an immediate.
    fn short_form(&self, target: &Subtarget, inst: &InstView) -> Option<ShortForm> {
        let is_small = matches!(inst.args[..], [_, _, Arg::Imm(-32..32), ..]);
        let (commutes, names_all) = match target.opcode_name(inst.opcode) {
            "ADD" => (true, true),
            "ADDI" | "ADDIW" if is_small => (false, true),
            "SLLI" => (false, true),
            "AND" | "OR" | "XOR" | "ADDW" => (true, false),
            "SUB" | "SUBW" | "SRLI" | "SRAI" => (false, false),
            "ANDI" if is_small => (false, false),
            _ => return None,
        };
        Some(ShortForm { commutes, class: if names_all { None } else { Some(target.class("gprc")?) } })
    }

    fn spill_level(&self, target: &Subtarget, _: ClassId, _: u64) -> &'static str {
        if target.triple.is_64_bit { "64" } else { "32" }
    }

    fn finish_spill(
        &self,
        target: &Subtarget,
        form: SpillForm,
        _: &dyn FunctionFacts,
        value: Spilled,
    ) -> Option<SpillForm> {
        Some(SpillForm { is_scalable: target.spill_stack_id(value.class) != "default", ..form })
    }

    fn load_for_extension(&self, target: &Subtarget, inst: &InstView) -> Option<(Opcode, u32)> {
        ["LW", "LWU", "LH", "LHU", "LB", "LBU"].into_iter().find_map(|name| {
            let opcode = target.opcode(name)?;
            let load = target.extending_load(opcode)?;
            (load.opcode == inst.opcode && load.last == inst.args.get(2).copied()).then_some((opcode, load.bits))
        })
    }
}

/// Operand kinds of the vector instructions, as the tables number them.
const VTYPE_OPERANDS: [u8; 2] = [67, 68];
const SEW_OPERANDS: [u8; 2] = [81, 82];
const POLICY_OPERAND: u8 = 80;
