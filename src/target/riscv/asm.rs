//! Inline asm on RISC-V.

use super::RiscV;
use crate::target::asm::{
    Address, Base, Code, Conversion, Fit, Immediate, Integer, Rules, Step, Unfit, Value, numbered, step, words,
};
use crate::target::{Arg, ClassId, PhysReg, Subtarget};

const GENERAL: &str = "gpr";
const FLOAT: &str = "fpr128";
const VECTOR: &str = "vr";
const BANKS: [&str; 3] = [GENERAL, FLOAT, VECTOR];

/// The names that the ABI gives the registers, by number.
const GENERAL_NAMES: &str =
    "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
const FLOAT_NAMES: &str = "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 \
                           fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

impl Rules for RiscV {
    fn natural_codes(&self) -> &'static [&'static str] {
        &["r", "f", "vr"]
    }

    fn code(&self, code: &str) -> Option<Code> {
        Some(match code {
            "r" | "cr" | "R" | "cR" | "f" | "cf" | "vr" | "vd" | "vm" => Code::Class,
            "m" | "o" | "A" => Code::Memory,
            _ => return None,
        })
    }

    fn class(&self, target: &Subtarget, code: &str, value: Value) -> Fit {
        let (word, is_vector) = (if target.triple.is_64_bit { 64 } else { 32 }, value.is_in(target, VECTOR));
        let group = match value.class.map(|class| target.class_name(class).trim_end_matches("nov0")) {
            Some(name) if name.starts_with("vrm") || name.starts_with("vrn") => name,
            _ => VECTOR,
        };
        Ok(match code {
            "vr" if is_vector => group.to_string(),
            "vd" if is_vector => format!("{group}nov0"),
            "vm" if is_vector && group == VECTOR => "vmv0".to_string(),
            _ if is_vector => return Err(Unfit::Kind),
            "r" if value.bits <= word => "gprnox0".to_string(),
            "cr" if value.bits <= word => "gprc".to_string(),
            "R" if value.bits == 2 * word && value.is_in(target, GENERAL) => "gprpairnox0".to_string(),
            "cR" if value.bits == 2 * word && value.is_in(target, GENERAL) => "gprpairc".to_string(),
            "f" | "cf" if !value.is_in(target, GENERAL) => {
                let features = [(16, "zfhmin"), (32, "f"), (64, "d")];
                target.needs(features.iter().find(|&&(bits, _)| bits == value.bits).ok_or(Unfit::Kind)?.1)?;
                format!("fpr{}{}", value.bits, if code == "cf" { "c" } else { "" })
            }
            _ => return Err(Unfit::Kind),
        })
    }

    fn immediate(&self, _: &Subtarget, code: &str, number: Integer) -> Option<Immediate> {
        let value = number.value;
        Some(match code {
            "I" => Immediate::number("a number from -2048 to 2047", (-2048..2048).contains(&value), value),
            "J" => Immediate::number("zero", value == 0, 0),
            "K" => Immediate::number("a number from 0 to 31", number.unsigned() < 32, number.unsigned() as i64),
            "S" => Immediate::symbol(),
            _ => return None,
        })
    }

    fn alias(&self, target: &Subtarget, name: &str) -> Option<PhysReg> {
        let position = |names: &str| names.split(' ').position(|known| known == name);
        if let Some(number) = position(GENERAL_NAMES).or((name == "fp").then_some(8)) {
            return target.reg(&format!("x{number}"));
        }
        let number = position(FLOAT_NAMES).or_else(|| name.strip_prefix('f')?.parse().ok())?;
        target.reg(&format!("f{number}_{}", if target.has("d") { 'd' } else { 'f' }))
    }

    fn spellings(&self) -> Vec<String> {
        let named = [GENERAL_NAMES, FLOAT_NAMES, "fp vl vtype vxrm vxsat frm fflags"].into_iter().flat_map(words);
        ["x", "f", "v"].into_iter().flat_map(|prefix| numbered(prefix, 32)).chain(named).collect()
    }

    fn lacks(&self, target: &Subtarget, reg: PhysReg) -> Option<&'static str> {
        let mut features = [(FLOAT, "f"), (VECTOR, "zve32x")].into_iter();
        features.find(|(bank, feature)| target.lies_in(reg, bank) && !target.has(feature)).map(|(_, feature)| feature)
    }

    fn class_around(&self, target: &Subtarget, reg: PhysReg, value: Value) -> Fit {
        match BANKS.into_iter().find(|bank| target.lies_in(reg, bank)).ok_or(Unfit::Kind)? {
            GENERAL => {
                Ok(self.class(target, "r", value).or_else(|_| self.class(target, "R", value))?.replace("nox0", ""))
            }
            FLOAT => self.class(target, "f", value),
            _ => self.class(target, "vr", value),
        }
    }

    fn conversion(&self, target: &Subtarget, from: ClassId, to: ClassId) -> Conversion {
        match [from, to].map(|class| (target.bank_of(class, &BANKS), target.class_bits(class))) {
            [(Some(a), _), (Some(b), _)] if a == b => Conversion::Copy,
            [(Some(GENERAL), _), (Some(FLOAT), bits)] | [(Some(FLOAT), bits), (Some(GENERAL), _)] => match bits {
                16 => Conversion::Through("fpr32"),
                32 => Conversion::Copy,
                64 if target.triple.is_64_bit => Conversion::Copy,
                _ => Conversion::None,
            },
            _ => Conversion::None,
        }
    }

    /// Twelve bits are added at a time.
    fn constant(&self, target: &Subtarget, bits: u32, value: i64) -> Vec<Step> {
        if bits > 32 && !target.triple.is_64_bit {
            return Vec::new();
        }
        let value = if bits <= 32 { (value as i32).into() } else { value };
        let (low, high) = (value << 52 >> 52, value.wrapping_add(0x800) >> 12);
        if high == 0 {
            return vec![step("ADDI", GENERAL, &[Arg::Phys(target.known_reg("x0")), Arg::Imm(low)])];
        }
        let mut steps = if !target.triple.is_64_bit || (-0x8_0000..0x8_0000).contains(&high) {
            vec![step("LUI", GENERAL, &[Arg::Imm(high & 0xf_ffff)])]
        } else {
            let mut steps = self.constant(target, 64, high);
            steps.push(step("SLLI", GENERAL, &[Arg::Other, Arg::Imm(12)]));
            steps
        };
        steps.extend((low != 0).then(|| step("ADDI", GENERAL, &[Arg::Other, Arg::Imm(low)])));
        steps
    }

    fn address(&self, _: &Subtarget, base: Base) -> Option<Address> {
        (base != Base::Symbol).then(|| Address { steps: Vec::new(), operands: vec![Arg::Other, Arg::Imm(0)] })
    }
}
