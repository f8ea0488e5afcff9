//! How AMDGPU's instructions switch the lanes of a wave on and off, for the equivalence checker.

use super::{Arch, FunctionFacts, Opcode, PhysReg, Subtarget, Whole};
use Formula::{And, Any, Mask, Not, Operand, Or, Xor};

/// One lane's bit of a result, from that lane's bits of the inputs.
pub enum Formula {
    Operand(usize),
    /// The execution mask, before the instruction.
    Mask,
    /// It may be either.
    Any,
    Not(&'static Formula),
    And(&'static Formula, &'static Formula),
    Or(&'static Formula, &'static Formula),
    Xor(&'static Formula, &'static Formula),
}

/// What an instruction does to lane masks.
#[derive(Clone, Copy, Default)]
pub struct LaneLogic {
    /// What its first operand gets.
    pub result: Option<&'static Formula>,
    /// What the execution mask gets, if the instruction writes it without naming it as its result.
    pub mask: Option<&'static Formula>,
    /// Whether it switches on lanes for a while that the program's branches have switched off.
    pub borrows_lanes: bool,
    /// The operand whose lanes are switched on from the top of the instruction's block.
    pub wakes_at_top: Option<usize>,
}

/// Which lanes of its vector operands an instruction touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Enabled,
    /// It writes the enabled ones, and a modifier may let it read the others.
    MayReadAll,
    All,
}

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

impl Subtarget {
    /// Nothing is known of a result or a mask that has no formula.
    pub fn lane_logic(&self, opcode: Opcode) -> LaneLogic {
        let name = self.opcode_name(opcode).trim_end_matches("_term");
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
                logic(Some(NARROWED).filter(|_| self.desc(opcode).def_count() > 0), Some(NARROWED))
            }
            _ => match stem.strip_prefix("S_").map(|rest| rest.split_once('_').unwrap_or((rest, ""))) {
                Some((name, "")) => logic(gate(name).map(|[plain, _]| plain), None),
                Some((name, "SAVEEXEC")) => logic(Some(&Mask), gate(name).map(|[_, saving]| saving)),
                _ => LaneLogic::default(),
            },
        }
    }

    pub fn reach(&self, opcode: Opcode) -> Reach {
        let name = self.opcode_name(opcode);
        let starts = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem));
        if starts(&["V_READLANE", "V_WRITELANE", "SI_SPILL_S32_TO", "SI_RESTORE_S32", "SI_SPILL_WWM", "WWM_COPY"]) {
            Reach::All
        } else if (name.starts_with("V_PERMLANE") || name.contains("_dpp")) && self.has("gfx10-insts") {
            Reach::MayReadAll
        } else {
            Reach::Enabled
        }
    }

    /// The source that `opcode` takes only in the lanes that were on before all were switched on.
    pub fn source_of_own_lanes(&self, opcode: Opcode) -> Option<usize> {
        self.opcode_name(opcode).starts_with("V_SET_INACTIVE").then_some(2)
    }

    /// For an instruction that parks a scalar in one lane of a vector, true; for one that fetches it, false. The lane
    /// is operand 2, and the operand before it is the scalar or the vector.
    pub fn parks_scalar(&self, opcode: Opcode) -> Option<bool> {
        match self.opcode_name(opcode) {
            "SI_SPILL_S32_TO_VGPR" | "V_WRITELANE_B32" => Some(true),
            "SI_RESTORE_S32_FROM_VGPR" | "V_READLANE_B32" => Some(false),
            _ => None,
        }
    }

    /// The spill or reload that does on the enabled lanes what `opcode` does on all, or else `opcode`.
    pub fn on_enabled_lanes(&self, opcode: Opcode) -> Opcode {
        let plain = self.opcode_name(opcode).strip_prefix("SI_SPILL_WWM_");
        plain.and_then(|rest| self.opcode(&format!("SI_SPILL_{rest}"))).unwrap_or(opcode)
    }

    /// The opcode that copies every lane of a vector register.
    pub fn copy_of_all_lanes(&self) -> Option<Opcode> {
        (self.triple.arch == Arch::Amdgpu).then(|| self.opcode("WWM_COPY")).flatten()
    }

    /// The execution mask, no wider than a wave.
    pub fn wave_mask(&self) -> Option<PhysReg> {
        let is_narrow = || self.hooks.variant(self).starts_with("wave32");
        self.execution_mask().map(|mask| if is_narrow() { self.known_reg("exec_lo") } else { mask })
    }

    /// The register that holds the execution mask while a move runs with all lanes on.
    pub fn mask_keeper(&self, function: &dyn FunctionFacts) -> Option<PhysReg> {
        function.info_registers("sgprForEXECCopy").first().copied()
    }
}

impl Whole {
    /// Whether it has a value for each lane of a wave.
    pub fn is_per_lane(self) -> bool {
        matches!(self.file.class, "vgpr_32" | "agpr_32")
    }
}
