//! How AMDGPU's instructions switch the lanes of a wave on and off.

use super::Amdgpu;
use super::gpu::is_wave32;
use crate::target::{
    Arg, Formula, FunctionFacts, IdleBranch, InstView, LaneLogic, MaskWrite, Opcode, PhysReg, Reach, Subtarget,
    WaveHooks,
};
use Formula::{And, Any, Mask, Not, Operand, Or, Xor};

const FIRST: &Formula = &Operand(1);
const SECOND: &Formula = &Operand(2);
const NARROWED: &Formula = &And(&Mask, &Any);

/// The formulas of one gate: on two operands, and on one and the execution mask.
macro_rules! gate {
    (|$a:ident, $b:ident| $formula:expr) => {
        [
            {
                const $a: &Formula = FIRST;
                const $b: &Formula = SECOND;
                &$formula
            },
            {
                const $a: &Formula = FIRST;
                const $b: &Formula = &Mask;
                &$formula
            },
        ]
    };
}

fn gate(name: &str) -> Option<[&'static Formula; 2]> {
    Some(match name {
        "AND" => gate!(|A, B| And(A, B)),
        "OR" => gate!(|A, B| Or(A, B)),
        "XOR" => gate!(|A, B| Xor(A, B)),
        "ANDN1" => gate!(|A, B| And(&Not(A), B)),
        "ANDN2" => gate!(|A, B| And(A, &Not(B))),
        "ORN1" => gate!(|A, B| Or(&Not(A), B)),
        "ORN2" => gate!(|A, B| Or(A, &Not(B))),
        "NAND" => gate!(|A, B| Not(&And(A, B))),
        "NOR" => gate!(|A, B| Not(&Or(A, B))),
        "XNOR" => gate!(|A, B| Not(&Xor(A, B))),
        _ => return None,
    })
}

impl WaveHooks for Amdgpu {
    fn execution_mask(&self, target: &Subtarget) -> Option<PhysReg> {
        Some(target.known_reg("exec"))
    }

    fn wave_mask(&self, target: &Subtarget) -> Option<PhysReg> {
        Some(target.known_reg(if is_wave32(target) { "exec_lo" } else { "exec" }))
    }

    fn terminator_copy(&self, target: &Subtarget, bits: u32) -> Option<Opcode> {
        target.opcode(&format!("S_MOV_B{bits}_term"))
    }

    fn copy_of_all_lanes(&self, target: &Subtarget) -> Option<Opcode> {
        target.opcode("WWM_COPY")
    }

    fn end_of_wave(&self, target: &Subtarget) -> Option<(Opcode, &'static str)> {
        Some((target.opcode("S_ENDPGM")?, "si-optimize-exec-masking-pre-ra"))
    }

    fn mask_write(&self, target: &Subtarget, inst: &InstView) -> MaskWrite {
        match target.opcode_name(inst.opcode) {
            "ENTER_STRICT_WWM" | "ENTER_STRICT_WQM" => MaskWrite::EntersWholeWave,
            "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64" | "S_XOR_SAVEEXEC_B32" | "S_XOR_SAVEEXEC_B64"
                if inst.args[1] == Arg::Imm(-1) =>
            {
                MaskWrite::EntersWholeWave
            }
            "SI_END_CF" | "S_OR_B32" | "S_OR_B64" | "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64" => MaskWrite::Rejoins,
            "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" | "S_MOV_B32" | "S_MOV_B64" | "COPY" => MaskWrite::Replaces,
            _ => MaskWrite::Other,
        }
    }

    fn idle_branch(&self, target: &Subtarget, opcode: Opcode) -> Option<IdleBranch> {
        match target.opcode_name(opcode) {
            "S_CBRANCH_EXECZ" | "SI_IF" | "SI_ELSE" => Some(IdleBranch::Taken),
            "S_CBRANCH_EXECNZ" | "SI_LOOP" | "SI_WATERFALL_LOOP" => Some(IdleBranch::NotTaken),
            _ => None,
        }
    }

    fn rejoins_at_block_start(&self, target: &Subtarget, opcode: Opcode) -> bool {
        matches!(target.opcode_name(opcode), "SI_ELSE" | "SI_END_CF")
    }

    fn is_vector_register(&self, target: &Subtarget, reg: PhysReg) -> bool {
        let name = target.reg_name(reg);
        name.starts_with("vgpr") || name.starts_with("agpr")
    }

    fn spills_all_lanes(&self, target: &Subtarget, opcode: Opcode) -> bool {
        ["SI_SPILL_S", "SI_SPILL_WWM", "SI_RESTORE_S"].iter().any(|stem| target.opcode_name(opcode).starts_with(stem))
    }

    fn lane_logic(&self, target: &Subtarget, opcode: Opcode) -> LaneLogic {
        let name = target.opcode_name(opcode).trim_end_matches("_term");
        let stem = name.strip_suffix("_B64").or_else(|| name.strip_suffix("_B32")).unwrap_or(name);
        let logic = |result, mask| LaneLogic { result, mask, ..LaneLogic::default() };
        let branch = logic(Some(&And(&Mask, &Not(FIRST))), Some(&And(&Mask, FIRST)));
        match stem {
            "S_MOV" | "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" => logic(Some(FIRST), None),
            "S_NOT" => logic(Some(&Not(FIRST)), None),
            "S_WQM" => LaneLogic { borrows_lanes: true, ..logic(Some(&Or(FIRST, &Any)), None) },
            "ENTER_STRICT_WQM" => LaneLogic { borrows_lanes: true, ..logic(Some(&Mask), Some(&Or(&Mask, &Any))) },
            "ENTER_STRICT_WWM" => logic(Some(&Mask), Some(&Or(&Mask, FIRST))),
            "SI_IF" => branch,
            "SI_ELSE" => LaneLogic { wakes_at_top: Some(1), ..branch },
            "SI_IF_BREAK" => logic(Some(&Or(&And(&Mask, FIRST), SECOND)), None),
            "SI_LOOP" => logic(None, Some(&And(&Mask, &Not(&Operand(0))))),
            "SI_END_CF" => logic(None, Some(&Or(&Mask, &Operand(0)))),
            "SI_INIT_EXEC" | "SI_INIT_EXEC_FROM_INPUT" => logic(None, Some(&Any)),
            // These stand for loops that leave the mask as they found it.
            _ if stem.starts_with("SI_INDIRECT_") => logic(None, Some(&Mask)),
            _ if stem.starts_with("SI_KILL") || stem == "SI_DEMOTE_I1" => logic(None, Some(NARROWED)),
            _ if stem.starts_with("V_CMP") => {
                logic(Some(NARROWED).filter(|_| target.desc(opcode).def_count() > 0), Some(NARROWED))
            }
            _ => match stem.strip_prefix("S_").map(|rest| rest.split_once('_').unwrap_or((rest, ""))) {
                Some((name, "")) => logic(gate(name).map(|[plain, _]| plain), None),
                Some((name, "SAVEEXEC")) => logic(Some(&Mask), gate(name).map(|[_, saving]| saving)),
                _ => LaneLogic::default(),
            },
        }
    }

    fn reach(&self, target: &Subtarget, opcode: Opcode) -> Reach {
        let name = target.opcode_name(opcode);
        let starts = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem));
        if starts(&["V_READLANE", "V_WRITELANE", "SI_SPILL_S32_TO", "SI_RESTORE_S32", "SI_SPILL_WWM", "WWM_COPY"]) {
            Reach::All
        } else if (name.starts_with("V_PERMLANE") || name.contains("_dpp")) && target.has("gfx10-insts") {
            Reach::MayReadAll
        } else {
            Reach::Enabled
        }
    }

    fn source_of_own_lanes(&self, target: &Subtarget, opcode: Opcode) -> Option<usize> {
        target.opcode_name(opcode).starts_with("V_SET_INACTIVE").then_some(2)
    }

    fn parks_scalar(&self, target: &Subtarget, opcode: Opcode) -> Option<bool> {
        match target.opcode_name(opcode) {
            "SI_SPILL_S32_TO_VGPR" | "V_WRITELANE_B32" => Some(true),
            "SI_RESTORE_S32_FROM_VGPR" | "V_READLANE_B32" => Some(false),
            _ => None,
        }
    }

    fn on_enabled_lanes(&self, target: &Subtarget, opcode: Opcode) -> Opcode {
        let plain = target.opcode_name(opcode).strip_prefix("SI_SPILL_WWM_");
        plain.and_then(|rest| target.opcode(&format!("SI_SPILL_{rest}"))).unwrap_or(opcode)
    }

    fn mask_keeper(&self, _: &Subtarget, function: &dyn FunctionFacts) -> Option<PhysReg> {
        function.info_registers("sgprForEXECCopy").first().copied()
    }
}
