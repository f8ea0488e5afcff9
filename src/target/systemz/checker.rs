//! The instructions that llc makes when it folds a spill slot into another, beyond those in the tables.

use smallvec::{SmallVec, smallvec};

use super::SystemZ;
use crate::target::SlotOperand::{Keep, NoReg, Read, Write};
use crate::target::{Arg, CheckerHooks, FunctionFacts, InstView, Meaning, Opcode, PhysReg, SlotForm, Subtarget, Sum};

/// Bits of a descriptor's target flags: that the address has an index register, and how many bytes are accessed.
const HAS_INDEX: u64 = 1 << 3;
const ACCESS_SIZE_SHIFT: u32 = 5;

impl CheckerHooks for SystemZ {
    /// Each of the opcodes that one memory form stands for gets the name that [`SystemZ::slot_form`] gives.
    fn meaning(&self, target: &Subtarget, inst: &InstView) -> Option<Meaning> {
        let alias = |name: &str, last: Option<i64>| Some(Meaning::Alias(target.opcode(name)?, last));
        let sum = |addend| Some(Meaning::Sum(Sum { bits: 64, terms: smallvec![(1, 1)], addend }));
        let name = match (target.opcode_name(inst.opcode), &inst.args[..]) {
            ("LHI" | "LHIMux" | "LGHI", &[_, Arg::Imm(value), ..]) => return Some(Meaning::Constant(value)),
            ("LGDR" | "LDGR", _) => return Some(Meaning::Move),
            ("AGHI", &[_, _, Arg::Imm(addend), ..]) => return sum(addend),
            ("LA" | "LAY", &[_, Arg::Virt { .. } | Arg::Phys(_), Arg::Imm(addend), Arg::NoReg, ..]) => {
                return sum(addend);
            }
            ("ALFI", &[_, _, Arg::Imm(value), ..]) => return alias("ALFI", Some((value as i32).into())),
            // To subtract zero sets the carry, and to add it does not.
            ("SLFI", &[_, _, Arg::Imm(value), ..]) if value != 0 => {
                return alias("ALFI", Some((value as i32).wrapping_neg().into()));
            }
            ("SLGFI", &[_, _, Arg::Imm(value @ 1..), ..]) => return alias("ALGFI", Some(-value)),
            ("AHIMux", _) => "AHI",
            ("CHIMux", _) => "CHI",
            ("CLFIMux", _) => "CLFI",
            ("LLCRMux", _) => "LLCR",
            ("LLHRMux", _) => "LLHR",
            ("LOCRMux" | "SELRMux" | "SELR", _) => "LOCR",
            ("SELGR", _) => "LOCGR",
            ("STE16", _) => "VST16",
            ("STMux" | "STFH" | "STE" | "VST32", _) => "ST",
            ("STD" | "VST64", _) => "STG",
            ("STX" | "ST128", _) => "VST",
            ("WFCDB", _) => "CDBR",
            ("WFCSB", _) => "CEBR",
            ("WFKDB", _) => "KDBR",
            ("WFKSB", _) => "KEBR",
            ("WFSQDB", _) => "SQDBR",
            ("WFSQSB", _) => "SQEBR",
            ("WLDEB", _) => "LDEBR",
            _ => return None,
        };
        alias(name, None)
    }

    fn slot_form(&self, target: &Subtarget, inst: &InstView, slot: usize) -> Option<SlotForm> {
        let form = |name: &str, bits: u32, operands: &[_]| {
            Some(SlotForm { opcode: target.opcode(name)?, bits, operands: SmallVec::from_slice(operands) })
        };
        let name = target.opcode_name(inst.opcode);
        let accessed = 8 * (target.desc(inst.opcode).target_flags() >> ACCESS_SIZE_SHIFT & 31) as u32;
        let (update, test, select) =
            ([Write, Read, Keep(2)], [Read, Keep(2)], [Keep(0), Keep(1), Read, Keep(4), Keep(5)]);
        match (name, slot) {
            ("MVC", 0 | 3) => {
                let Arg::Imm(bytes @ (2 | 4 | 8 | 16)) = inst.args[2] else { return None };
                let [load, store] =
                    [["VL16", "VST16"], ["L", "ST"], ["LG", "STG"], ["VL", "VST"]][bytes.ilog2() as usize - 1];
                let (name, operands) = if slot == 0 {
                    (load, [Write, Keep(3), Keep(4), NoReg])
                } else {
                    (store, [Read, Keep(0), Keep(1), NoReg])
                };
                form(name, 8 * bytes as u32, &operands)
            }
            ("ASI", 0) => form("AHI", 32, &update),
            ("AGSI", 0) => form("AGHI", 64, &update),
            ("ALSI", 0) => form("ALFI", 32, &update),
            ("ALGSI", 0) => form("ALGFI", 64, &update),
            ("MVHI", 0) => form("LHI", 32, &[Write, Keep(2)]),
            ("MVGHI", 0) => form("LGHI", 64, &[Write, Keep(2)]),
            ("CHSI", 0) => form("CHI", 32, &test),
            ("CGHSI", 0) => form("CGHI", 64, &test),
            ("CLFHSI", 0) => form("CLFI", 32, &test),
            ("CLGHSI", 0) => form("CLGFI", 64, &test),
            ("LOC" | "LOCMux" | "LOCMux_MemFoldPseudo", 2) => form("LOCR", 32, &select),
            ("LOCG" | "LOCG_MemFoldPseudo", 2) => form("LOCGR", 64, &select),
            ("LB" | "LH" | "LGB" | "LGH" | "LLC" | "LLH" | "LLGC" | "LLGH" | "LLCMux" | "LLHMux", 1) => {
                form(&format!("{}R", name.trim_end_matches("Mux")), accessed, &[Keep(0), Read])
            }
            // The fused forms have the addend first, where the vector unit's have it last.
            (_, 3) => form(
                three_address_name(name.strip_suffix("_MemFoldPseudo")?)?.as_str(),
                accessed,
                &[Keep(0), Keep(2), Read, Keep(1)],
            ),
            (_, 2) => form(
                three_address_name(name.trim_end_matches("_MemFoldPseudo"))
                    .filter(|_| name.contains('_') || name.ends_with('C'))?
                    .as_str(),
                accessed,
                &[Keep(0), Keep(1), Read],
            ),
            _ => None,
        }
    }

    fn displacement(&self, target: &Subtarget, opcode: Opcode, _: u32, rest: &[Arg]) -> Option<i64> {
        let has_index = target.desc(opcode).target_flags() & HAS_INDEX != 0;
        match *rest {
            [Arg::Imm(offset), Arg::NoReg, ..] => Some(offset),
            [Arg::Imm(offset), ..] if !has_index => Some(offset),
            _ => None,
        }
    }

    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        target.reg_name(reg) == "fpc"
    }
}

/// The form on three registers of the arithmetic that `memory` does on two and an address.
fn three_address_name(memory: &str) -> Option<String> {
    Some(match memory {
        "MSC" => "MSRKC".into(),
        "MSGC" => "MSGRKC".into(),
        "MEEB" => "WFMSB".into(),
        "A" | "AG" | "AL" | "ALG" | "N" | "NG" | "O" | "OG" | "S" | "SG" | "SL" | "SLG" | "X" | "XG" => {
            format!("{memory}RK")
        }
        _ if memory.ends_with("DB") => format!("WF{memory}"),
        _ => format!("WF{}SB", memory.strip_suffix("EB")?),
    })
}
