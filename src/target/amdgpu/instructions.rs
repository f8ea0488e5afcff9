//! What the passes may do with AMDGPU's instructions, and how it spills.

use super::gpu::is_wave32;
use super::{Amdgpu, three_address};
use crate::target::{
    Arg, Branch, ClassId, Definition, FunctionFacts, InstView, InstructionHooks, Opcode, PhysReg, Props, Rewrite,
    SpillForm, Spilled, Subtarget,
};

impl InstructionHooks for Amdgpu {
    fn is_rematerializable(&self, target: &Subtarget, inst: &InstView) -> bool {
        let desc = target.desc(inst.opcode);
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !desc.is(Props::MAY_LOAD)
            && inst.args.len() == desc.operands().len() + desc.implicit_uses().len()
    }

    /// The lanes that `$exec` leaves out are not read later, so a vector move may run under another mask.
    fn is_ignorable_use(&self, target: &Subtarget, opcode: Opcode, reg: PhysReg) -> bool {
        const VECTOR_ALU: u64 = 2;
        let desc = target.desc(opcode);
        let is_lanewise = desc.target_flags() & VECTOR_ALU != 0 && !desc.is(Props::COMPARE | Props::CONVERGENT);
        is_lanewise && target.reg_name(reg) == "exec"
    }

    fn immediate_mnemonic(&self, target: &Subtarget, opcode: Opcode, value: i64) -> Option<String> {
        if target.opcode_names().bytes(opcode.0.into()) != b"S_DELAY_ALU" {
            return None;
        }
        delay_mnemonic(value)
    }

    fn parse_immediate_mnemonic(&self, target: &Subtarget, opcode: Opcode, text: &str) -> Option<i64> {
        (0..1 << 11).find(|&value| self.immediate_mnemonic(target, opcode, value).as_deref() == Some(text))
    }

    fn implicit_register(&self, target: &Subtarget, listed: PhysReg) -> PhysReg {
        if target.reg_names().bytes(listed.0.into()) == b"vcc" && is_wave32(target) {
            return target.known_reg("vcc_lo");
        }
        listed
    }

    fn other_branch(&self, target: &Subtarget, inst: &InstView) -> Option<Branch> {
        target.opcode_name(inst.opcode).ends_with("_term").then_some(Branch::Pinned)
    }

    fn three_address_form(&self, target: &Subtarget, inst: &InstView, definition: Definition) -> Option<Rewrite> {
        three_address::rewrite(target, inst, definition)
    }

    fn latency(&self, target: &Subtarget, opcode: Opcode, loads: bool) -> u32 {
        three_address::latency(target, opcode, loads)
    }

    fn spill_level(&self, target: &Subtarget, class: ClassId, _: u64) -> &'static str {
        match target.class_bits(class) {
            16 => "true16",
            _ if target.has("mai-insts") => "mai",
            _ => "base",
        }
    }

    fn finish_spill(
        &self,
        target: &Subtarget,
        mut form: SpillForm,
        function: &dyn FunctionFacts,
        value: Spilled,
    ) -> Option<SpillForm> {
        let name = target.opcode_name(form.opcode);
        let named = function.info_registers("stackPtrOffsetReg").first().copied();
        let pointer = named.unwrap_or_else(|| target.known_reg("sp_reg"));
        form.has_location = true;
        if name.starts_with("SI_SPILL_S") {
            (form.extra_use, form.info_flag) = (Some(pointer), Some("hasSpilledSGPRs"));
            form.class = target.class("sreg_32_xm0_xexec").filter(|_| name.starts_with("SI_SPILL_S32_"));
            return Some(form);
        }
        // The stack pointer follows the register and the slot.
        (form.changed, form.info_flag) = (Some((2, Arg::Phys(pointer))), Some("hasSpilledVGPRs"));
        // The only flag is `WWM_REG`: the lanes that are switched off hold values too.
        if value.flags != 0 {
            let kind = if target.is_within(value.class, "vgpr_32") { "V" } else { "AV" };
            let (_, action) = name.split_once("32_")?;
            form.opcode = target.opcode(&format!("SI_SPILL_WWM_{kind}32_{action}"))?;
        }
        Some(form)
    }
}

/// The operand of `S_DELAY_ALU`: what the next instruction waits for, and what one a little later does.
fn delay_mnemonic(value: i64) -> Option<String> {
    let dependency = |code: i64| match code {
        0 => "NONE".to_string(),
        1..5 => format!("VALU_DEP_{code}"),
        5..8 => format!("TRANS32_DEP_{}", code - 4),
        _ => format!("SALU_CYCLE_{}", code - 8),
    };
    let first = format!(".id0_{}", dependency(value & 15));
    let distance = match (value >> 4 & 7, value >> 7) {
        (_, ..0 | 16..) => return None,
        (0, 0) => return Some(first),
        (0, _) => "SAME".to_string(),
        (1, _) => "NEXT".to_string(),
        (skip, _) => format!("SKIP_{}", skip - 1),
    };
    Some(format!("{first}_skip_{distance}_id1_{}", dependency(value >> 7)))
}
