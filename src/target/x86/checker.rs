//! What the equivalence checker must know of x86 beyond the tables.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use iced_x86::{Decoder, DecoderOptions};

use super::X86;
use crate::target::{
    Arg, CheckerHooks, ElementForm, Encoding, FunctionFacts, InstView, Meaning, Opcode, PhysReg, Props,
    StridedTransfer, Subtarget, Sum, Target, Unfolded, Whole,
};

impl CheckerHooks for X86 {
    fn meaning(&self, target: &Subtarget, inst: &InstView) -> Option<Meaning> {
        let name = target.opcode_name(inst.opcode);
        Some(match (name, &inst.args[..]) {
            ("MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri", [_, Arg::Imm(value), ..]) => Meaning::Constant(*value),
            ("MOV64ri32", [_, Arg::Imm(value), ..]) => Meaning::Constant(encoded(*value)),
            ("MOV32ri64", [_, Arg::Imm(value), ..]) => Meaning::Constant(value & 0xffff_ffff),
            ("MOV32r1", _) => Meaning::Constant(1),
            ("MOV32r_1" | "V_SETALLONES" | "AVX1_SETALLONES" | "AVX2_SETALLONES" | "AVX512_512_SETALLONES", _) => {
                Meaning::Constant(-1)
            }
            ("MOV32r0" | "V_SET0" | "AVX_SET0" | "AVX512_128_SET0" | "AVX512_256_SET0" | "AVX512_512_SET0", _)
            | ("FsFLD0SH" | "FsFLD0SS" | "FsFLD0SD" | "FsFLD0F128", _)
            | ("AVX512_FsFLD0SH" | "AVX512_FsFLD0SS" | "AVX512_FsFLD0SD" | "AVX512_FsFLD0F128", _) => {
                Meaning::Constant(0)
            }
            ("CMP8ri" | "CMP16ri" | "CMP32ri" | "CMP64ri32", [_, Arg::Imm(0), ..]) => {
                Meaning::SelfTest(target.opcode(&format!("TEST{}rr", name[3..].split('r').next()?))?)
            }
            _ if is_move(target, inst.opcode, name) => Meaning::Move,
            _ => Meaning::Sum(sum(name, &inst.args)?),
        })
    }

    fn stack_pointer_of(&self, target: &Subtarget, _: &dyn FunctionFacts) -> Option<PhysReg> {
        target.reg(if target.triple.is_64_bit { "rsp" } else { "esp" })
    }

    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        matches!(target.reg_name(reg), "mxcsr" | "fpcw")
    }

    fn can_copy(&self, target: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
        target.can_copy_if(from, to, |ends| matches!(ends, [("gr64", 32 | 64), ("k" | "mm", _) | ("vr512", 128)]))
    }

    fn keeps_upper_bits(&self, target: &Subtarget, opcode: Opcode, whole: Whole) -> bool {
        whole.bits >= 256 && !target.desc(opcode).is(Props::PSEUDO) && !target.opcode_name(opcode).starts_with('V')
    }

    fn excludes_awkward_registers(&self, target: &Subtarget, inst: &InstView) -> bool {
        let needs_prefix = |arg: &Arg| {
            let Arg::Phys(reg) = *arg else { return false };
            let name = target.reg_name(reg);
            let number = name.trim_matches(|each: char| each.is_ascii_alphabetic()).parse::<u8>();
            matches!(name, "sil" | "dil" | "bpl" | "spl") || number.is_ok_and(|number| number >= 8)
        };
        let (name, desc) = (target.opcode_name(inst.opcode), target.desc(inst.opcode));
        let result = desc.operands()[..desc.def_count()].first().and_then(|def| target.operand_class(def));
        inst.args.iter().any(needs_prefix)
            || result.is_some_and(|class| target.class_bits(class) == 64)
            || ["_ND", "_NF", "_EVEX"].iter().any(|suffix| name.contains(suffix))
    }

    fn is_on_register_stack(&self, target: &Subtarget, reg: PhysReg) -> bool {
        matches!(target.reg_name(reg).as_bytes(), [b'f', b'p', b'0'..=b'7'])
    }

    fn strided_transfer(&self, target: &Subtarget, opcode: Opcode) -> Option<StridedTransfer> {
        let (data, slot) = match target.opcode_name(opcode).trim_end_matches("_EVEX") {
            "TILESTORED" => (5, 0),
            "TILELOADD" => (0, 1),
            _ => return None,
        };
        Some(StridedTransfer { data, slot, stride: slot + 2, bytes: 1024, row_bytes: 64 })
    }

    fn unlisted_fold(&self, target: &Subtarget, memory: Opcode) -> Option<Unfolded> {
        let name = target.opcode_name(memory);
        if let Some((head, tail)) = name.rsplit_once("mb").filter(|_| name.starts_with('V')) {
            let plain = target.unfolded(target.opcode(&format!("{head}m{tail}"))?, None)?;
            return Some(Unfolded { element: Some(target.encoded_bits(memory)?), ..plain });
        }
        let (stem, renamed) = stem_of(name, "128rm").or_else(|| stem_of(name, "rm"))?;
        let (opcode, bits) = match stem {
            "MOVLPS" | "MOVLPD" => (renamed("MOVSD"), 64),
            "MOVHPD" => (renamed("UNPCKLPD").replace("Zrr", "Z128rr"), 64),
            "UNPCKLPD" => (renamed(stem), 128),
            _ => return None,
        };
        Some(Unfolded {
            opcode: target.opcode(&opcode)?,
            operand: 2,
            loads: true,
            stores: false,
            bits,
            suffices: bits < 128,
            element: None,
        })
    }

    fn is_masked(&self, target: &Subtarget, opcode: Opcode) -> bool {
        target.opcode_name(opcode).trim_end_matches("_Int").trim_end_matches('z').ends_with('k')
    }

    fn broadcast_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> {
        let name = target.opcode_name(opcode);
        let rest = name.strip_prefix("VBROADCAST").or_else(|| name.strip_prefix("VPBROADCAST"))?;
        match rest.strip_suffix("rr")?.split(['Y', 'Z']).next()? {
            "W" => Some(16),
            "SS" | "D" => Some(32),
            "SD" | "Q" => Some(64),
            _ => None,
        }
    }

    fn encoded_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> {
        const UNKNOWN: u8 = u8::MAX;
        // The encodings go by the numbers of the built-in tables.
        let (name, is_built_in) = (target.opcode_name(opcode), target.is_built_in());
        let (target, opcode) = match is_built_in {
            true => (target.target, opcode),
            false => (Target::named(target.description.name), Target::named(target.description.name).opcode(name)?),
        };
        static BYTES: OnceLock<Vec<AtomicU8>> = OnceLock::new();
        let all = BYTES.get_or_init(|| (0..target.opcode_names().count()).map(|_| AtomicU8::new(UNKNOWN)).collect());
        let known = &all[usize::from(opcode.0)];
        if known.load(Ordering::Relaxed) == UNKNOWN {
            let form = Encoding::of(opcode).and_then(|encoding| encoding.form(|_| Some(0)));
            let decoded = form.map(|form| Decoder::new(64, form.probe(), DecoderOptions::NONE).decode());
            known.store(decoded.map_or(0, |inst| inst.memory_size().size().min(64) as u8), Ordering::Relaxed);
        }
        Some(8 * u32::from(known.load(Ordering::Relaxed))).filter(|&bits| bits > 0)
    }

    fn element_form(&self, target: &Subtarget, inst: &InstView) -> Option<ElementForm> {
        let name = target.opcode_name(inst.opcode);
        if let Some(("MOVHLPS", renamed)) = stem_of(name, "rr") {
            let opcode = target.opcode(&renamed("MOVSD"))?;
            return Some(ElementForm { opcode, operand: 2, start: 64, bits: 64, immediate: None });
        }
        let (Some(("INSERTPS", _)), Some(&Arg::Imm(control))) = (stem_of(name, "rri"), inst.args.get(3)) else {
            return None;
        };
        let (start, immediate) =
            (32 * u32::from(control as u8 >> INSERTED_ELEMENT), control & target.used_bits(inst.opcode)?);
        Some(ElementForm { opcode: inst.opcode, operand: 2, start, bits: 32, immediate: Some(immediate) })
    }

    fn used_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<i64> {
        target.opcode_name(opcode).contains("INSERTPS").then_some((1 << INSERTED_ELEMENT) - 1)
    }

    fn scalar_load_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> {
        match stem_of(target.opcode_name(opcode), "rm")?.0 {
            "MOVSS" => Some(32),
            "MOVSD" => Some(64),
            "MOVSH" => Some(16),
            _ => None,
        }
    }

    fn converts(&self, target: &Subtarget, opcode: Opcode) -> bool {
        matches!(target.opcode_name(opcode).get(..5), Some("LD_Fp" | "ST_Fp"))
    }

    fn demanded_alignment(&self, target: &Subtarget, opcode: Opcode, bits: u32) -> u64 {
        // The table has what llc asks before it folds. The machine asks that only of whole vectors.
        if bits < 128 {
            return 1;
        }
        match target.folds_into(opcode).next() {
            Some(fold) => fold.alignment.into(),
            None if target.opcode_name(opcode) == "UNPCKLPDrm" => 16,
            None => 1,
        }
    }
}

/// `INSERTPS` has the source's element in the top two bits of its immediate.
const INSERTED_ELEMENT: u32 = 6;

/// The stem of an x86 name, between the letters that name the encoding, with a way to put another in its place.
fn stem_of<'n>(name: &'n str, form: &str) -> Option<(&'n str, impl Fn(&str) -> String)> {
    let body = name.strip_suffix(form)?;
    let stem = body.trim_start_matches('V').trim_end_matches('Z');
    let (prefix, suffix) = (&body[..usize::from(body.starts_with('V'))], if body.ends_with('Z') { "Z" } else { "" });
    Some((stem, move |other: &str| format!("{prefix}{other}{suffix}rr")))
}

/// `KMOVB` is flagged as a move, but moves less than its class holds.
fn is_move(target: &Subtarget, opcode: Opcode, name: &str) -> bool {
    let crosses =
        |stem: &str| matches!(stem, "MOV64toSD" | "MOVSDto64" | "MOVDI2SS" | "MOVSS2DI" | "MOVPDI2DI" | "MOVPQIto64");
    target.desc(opcode).is(Props::MOVE_REGISTER) && !name.starts_with("KMOVB")
        || name.strip_suffix("rr").is_some_and(|stem| crosses(stem.trim_start_matches('V').trim_end_matches('Z')))
}

/// What the machine makes of an immediate that has room for 32 bits.
fn encoded(value: i64) -> i64 {
    (value as i32).into()
}

/// `LEA`, and the two-address instructions that become one.
fn sum(name: &str, args: &[Arg]) -> Option<Sum> {
    let (operation, rest) = name.split_at_checked(3)?;
    if !matches!(operation, "ADD" | "SUB" | "INC" | "DEC" | "SHL" | "LEA") {
        return None;
    }
    let rest = rest.strip_prefix("64_").unwrap_or(rest);
    let (bits, form) = rest.split_at(rest.find('r')?);
    let mut sum = Sum { bits: bits.parse().ok()?, terms: [(1, 1)].into_iter().collect(), addend: 0 };
    let mut add = |index: usize, factor: i64| match args[index] {
        Arg::Imm(value) => sum.addend = encoded(value) * factor,
        Arg::NoReg => {}
        _ => sum.terms.push((index, factor)),
    };
    match (operation, form.trim_end_matches("_DB").trim_end_matches("_NF"), args) {
        ("ADD", "rr" | "ri" | "ri32", _) => add(2, 1),
        ("SUB", "ri" | "ri32", _) => add(2, -1),
        ("INC", "r", _) => sum.addend = 1,
        ("DEC", "r", _) => sum.addend = -1,
        ("SHL", "ri", &[_, _, Arg::Imm(count), ..]) => {
            sum.terms[0].1 = 1 << (count & if sum.bits == 64 { 63 } else { 31 })
        }
        ("LEA", "r", &[_, _, Arg::Imm(scale), _, _, Arg::NoReg, ..]) => {
            // No encoding has another scale, so such an address is no sum of this index.
            add(3, if matches!(scale, 1 | 2 | 4 | 8) { scale } else { 0 });
            add(4, 1);
            sum.terms.retain(|&mut (index, _)| args[index] != Arg::NoReg);
        }
        _ => return None,
    }
    Some(sum)
}
