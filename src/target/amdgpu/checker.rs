//! What the equivalence checker must know of AMDGPU beyond the tables.

use super::Amdgpu;
use crate::target::{Arg, CheckerHooks, FunctionFacts, InstView, Meaning, Opcode, PhysReg, Props, Subtarget, Whole};

impl CheckerHooks for Amdgpu {
    fn meaning(&self, target: &Subtarget, inst: &InstView) -> Option<Meaning> {
        match (target.opcode_name(inst.opcode), &inst.args[..]) {
            ("S_MOV_B32_term" | "S_MOV_B64_term", [_, Arg::Virt { .. } | Arg::Phys(_), ..]) => Some(Meaning::Move),
            ("S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32_e32", [_, Arg::Virt { .. } | Arg::Phys(_), ..]) => {
                Some(Meaning::Move)
            }
            ("S_MOV_B32" | "V_MOV_B32_e32" | "AV_MOV_B32_IMM_PSEUDO", [_, Arg::Imm(value), ..])
            | ("S_MOV_B64_IMM_PSEUDO" | "V_MOV_B64_PSEUDO", [_, Arg::Imm(value), ..]) => {
                Some(Meaning::Constant(*value))
            }
            (name, _) => {
                let stems = [("V_MADAK", "MAC"), ("V_MADMK", "MAC"), ("V_FMAAK", "FMAC"), ("V_FMAMK", "FMAC")];
                let (format, stem) = stems.iter().find_map(|(short, stem)| Some((name.strip_prefix(short)?, stem)))?;
                target.opcode(&format!("V_{stem}{format}_e32")).map(Meaning::WithImmediate)
            }
        }
    }

    fn stack_pointer_of(&self, _: &Subtarget, function: &dyn FunctionFacts) -> Option<PhysReg> {
        function.info_registers("stackPtrOffsetReg").first().copied()
    }

    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, function: &dyn FunctionFacts) -> bool {
        target.reg_name(reg) == "mode" && function.attribute("strictfp").is_some()
    }

    fn is_indifferent_to(&self, target: &Subtarget, inst: &InstView, reg: PhysReg) -> bool {
        let desc = target.desc(inst.opcode);
        let class = desc.operands().first().and_then(|def| target.operand_class(def));
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !desc.is(Props::CONVERGENT)
            && class.is_some_and(|class| target.is_per_thread(class))
            && target.reg_name(reg).starts_with("exec")
    }

    fn can_copy(&self, _: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
        !from.0.is_per_lane() || to.0.is_per_lane()
    }

    fn displacement(&self, _: &Subtarget, _: Opcode, _: u32, rest: &[Arg]) -> Option<i64> {
        if let [Arg::Phys(_), Arg::Imm(offset)] = *rest { Some(offset) } else { None }
    }
}
