//! What the passes may do with x86's instructions, and how it spills.

use super::{X86, three_address, unfold};
use crate::target::{
    Arg, ClassId, Definition, FunctionFacts, InstView, InstructionHooks, Opcode, Props, Rewrite, SpillForm, Spilled,
    Subtarget, Unfolding,
};

impl InstructionHooks for X86 {
    fn slot_offset(&self, _: &Subtarget, rest: &[Arg]) -> Option<i64> {
        if let [_, Arg::NoReg, Arg::Imm(offset), Arg::NoReg, ..] = *rest { Some(offset) } else { None }
    }

    fn is_rematerializable(&self, target: &Subtarget, inst: &InstView) -> bool {
        let desc = target.desc(inst.opcode);
        let sources = &inst.args[desc.def_count()..desc.operands().len()];
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !sources.iter().any(|arg| matches!(arg, Arg::Phys(_) | Arg::Virt { .. }))
    }

    fn without_clobber(&self, target: &Subtarget, opcode: Opcode) -> Option<(Opcode, i64)> {
        let value = match target.opcode_name(opcode) {
            "MOV32r0" => 0,
            "MOV32r1" => 1,
            "MOV32r_1" => -1,
            _ => return None,
        };
        Some((target.opcode("MOV32ri")?, value))
    }

    fn three_address_form(&self, target: &Subtarget, inst: &InstView, _: Definition) -> Option<Rewrite> {
        three_address::rewrite(target, inst)
    }

    fn prefers_untied(&self, target: &Subtarget, user: Opcode, def: &InstView) -> bool {
        three_address::is_sum_of_sum(target, user, def)
    }

    fn unfolding(&self, target: &Subtarget, opcode: Opcode, alignment: Option<u64>) -> Option<Unfolding> {
        unfold::unfolding(target, opcode, alignment)
    }

    fn spill_level(&self, target: &Subtarget, class: ClassId, alignment: u64) -> &'static str {
        let (bytes, name) = (target.spill_layout(class).0, target.class_name(class));
        if name.starts_with("vk") && target.has("egpr") || name.starts_with("fr16") && target.has("avx512fp16") {
            return "apx";
        }
        let levels = match bytes >= 16 && alignment < bytes {
            true => ["unaligned-sse", "unaligned-avx", "unaligned-avx512", "unaligned-avx512vl"],
            false => ["sse", "avx", "avx512", "avx512vl"],
        };
        levels[["avx", "avx512f", "avx512vl"].iter().filter(|feature| target.has(feature)).count()]
    }

    fn finish_spill(
        &self,
        target: &Subtarget,
        mut form: SpillForm,
        _: &dyn FunctionFacts,
        value: Spilled,
    ) -> Option<SpillForm> {
        if target.spill_layout(value.class).0 > 1 {
            return Some(form);
        }
        let name = target.opcode_name(form.opcode);
        let is_high = |reg| target.class("gr8_abcd_h").is_some_and(|high| target.class_contains(high, reg));
        if value.reg.is_some_and(is_high) || name.ends_with("_NOREX") {
            let suffix = if target.triple.is_64_bit { "_NOREX" } else { "" };
            form.opcode = target.opcode(&format!("{}{suffix}", name.trim_end_matches("_NOREX")))?;
        }
        Some(form)
    }

    fn spill_converts(&self, target: &Subtarget, class: ClassId) -> bool {
        target.class_name(class).starts_with("rfp")
    }

    fn form_with_zero(&self, target: &Subtarget, inst: &InstView, operands: &[usize]) -> Option<Opcode> {
        target.opcode(match (target.opcode_name(inst.opcode), operands) {
            ("MOV32r0", [0]) => "MOV32ri",
            ("TEST8rr", [0, 1]) => "CMP8ri",
            ("TEST16rr", [0, 1]) => "CMP16ri",
            ("TEST32rr", [0, 1]) => "CMP32ri",
            ("TEST64rr", [0, 1]) => "CMP64ri32",
            _ => return None,
        })
    }

    fn is_slower_folded(&self, target: &Subtarget, opcode: Opcode) -> bool {
        let name = target.opcode_name(opcode).trim_start_matches('V');
        let stems = ["CVTSI", "CVTUSI", "CVTSD2SS", "CVTSS2SD", "SQRTS", "RCPSS", "RSQRTSS", "ROUNDS"];
        !name.contains("_Int") && stems.iter().any(|stem| name.starts_with(stem))
    }
}
