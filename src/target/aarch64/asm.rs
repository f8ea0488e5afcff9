//! Inline asm on AArch64.

use super::AArch64;
use super::instructions::is_bit_pattern;
use crate::target::asm::{
    Address, Base, Code, Conversion, Fit, Immediate, Integer, Rules, Step, Unfit, Value, numbered, step, words,
};
use crate::target::{Arg, ClassId, PhysReg, Subtarget};

const GENERAL: &str = "gpr64all";
const VECTOR: &str = "zpr";
const PREDICATE: &str = "pprorpnr";
const BANKS: [&str; 3] = [GENERAL, VECTOR, PREDICATE];

impl Rules for AArch64 {
    fn natural_codes(&self) -> &'static [&'static str] {
        &["r", "w", "Upa"]
    }

    fn code(&self, code: &str) -> Option<Code> {
        Some(match code {
            "r" | "w" | "x" | "y" | "Upa" | "Upl" | "Uph" | "Uci" | "Ucj" => Code::Class,
            "m" | "o" | "Q" => Code::Memory,
            "p" => Code::Address,
            _ => return None,
        })
    }

    fn class(&self, target: &Subtarget, code: &str, value: Value) -> Fit {
        let is_predicate = value.is_in(target, PREDICATE);
        let predicates = if is_named(target, value, "pnr") { "pnr" } else { "ppr" };
        let scalable = is_named(target, value, "zpr");
        if matches!(code, "w" | "x" | "y") {
            target.needs("fp-armv8")?;
        }
        Ok(match (code, value.bits) {
            ("Upa", _) if is_predicate => predicates.to_string(),
            ("Upl", _) if is_predicate => format!("{predicates}_3b"),
            ("Uph", _) if is_predicate => format!("{predicates}_p8to15"),
            ("w", 128) if scalable => VECTOR.to_string(),
            ("x", 128) if scalable => "zpr_4b".to_string(),
            ("y", 128) if scalable => "zpr_3b".to_string(),
            _ if is_predicate || scalable => return Err(Unfit::Kind),
            ("r", ..=32) => "gpr32common".to_string(),
            ("r", 64) => "gpr64common".to_string(),
            ("Uci", ..=32) => "matrixindexgpr32_8_11".to_string(),
            ("Ucj", ..=32) => "matrixindexgpr32_12_15".to_string(),
            ("w", 8 | 16 | 32 | 64 | 128) => format!("fpr{}", value.bits),
            ("x", 128) => "fpr128_lo".to_string(),
            _ => return Err(Unfit::Kind),
        })
    }

    fn immediate(&self, target: &Subtarget, code: &str, number: Integer) -> Option<Immediate> {
        let (unsigned, word) = (number.unsigned(), number.sized().unsigned());
        let is_addend = |value: u64| value & !0xfff == 0 || value & !0xff_f000 == 0;
        let is_one_chunk = |value: u64| [0, 16, 32, 48].iter().any(|shift| value & !(0xffff << shift) == 0);
        let is_word = word >> 32 == 0;
        let is_word_pattern = is_word && is_bit_pattern(word << 32 | word);
        let takes = |wanted, holds, value: u64| Immediate::number(wanted, holds, value as i64);
        Some(match code {
            "I" => takes("a number from 0 to 4095, or 4096 times one", is_addend(unsigned), unsigned),
            "J" => {
                let holds = is_addend(number.value.wrapping_neg() as u64);
                Immediate::number("a number from -4095 to 0, or 4096 times one", holds, number.value)
            }
            "K" => takes("a 32-bit logical immediate", is_word_pattern, word),
            "L" => takes("a 64-bit logical immediate", is_bit_pattern(unsigned), unsigned),
            "M" => {
                let holds = is_word_pattern || is_word && (is_one_chunk(word) || is_one_chunk(word ^ 0xffff_ffff));
                takes("a 32-bit number that one move can make", holds, word)
            }
            "N" => {
                let holds = is_bit_pattern(unsigned) || is_one_chunk(unsigned) || is_one_chunk(!unsigned);
                takes("a 64-bit number that one move can make", holds, unsigned)
            }
            "z" => {
                let zero = Arg::Phys(target.known_reg(if number.bits == Some(64) { "xzr" } else { "wzr" }));
                Immediate { operand: (unsigned == 0).then_some(zero), ..takes("zero", false, 0).loading() }
            }
            // GCC's `rZ` and `wY` are common, and llc always takes their registers.
            "Z" | "Y" => takes("nothing in llc: write 'z' for the zero register", false, 0),
            "S" => Immediate::symbol(),
            _ => return None,
        })
    }

    fn alias(&self, target: &Subtarget, name: &str) -> Option<PhysReg> {
        match (name, name.split_at_checked(1)?) {
            ("cc", _) => target.reg("nzcv"),
            ("x29", _) => target.reg("fp"),
            ("x30", _) => target.reg("lr"),
            (_, ("v", number)) => target.reg(&format!("q{number}")),
            (_, ("z", number)) if !target.has("sve") && !target.has("sme") => target.reg(&format!("q{number}")),
            _ => None,
        }
    }

    fn spellings(&self) -> Vec<String> {
        let general = ["x", "w"].into_iter().flat_map(|prefix| numbered(prefix, 31));
        let vector = ["v", "q", "d", "s", "h", "b", "z"].into_iter().flat_map(|prefix| numbered(prefix, 32));
        general.chain(vector).chain(numbered("p", 16)).chain(words("sp fp lr xzr wzr cc nzcv ffr za")).collect()
    }

    fn lacks(&self, target: &Subtarget, reg: PhysReg) -> Option<&'static str> {
        (target.lies_in(reg, VECTOR) && !target.has("fp-armv8")).then_some("fp-armv8")
    }

    fn class_around(&self, target: &Subtarget, reg: PhysReg, value: Value) -> Fit {
        match BANKS.into_iter().find(|bank| target.lies_in(reg, bank)).ok_or(Unfit::Kind)? {
            GENERAL => Ok(self.class(target, "r", value)?.replace("common", "all")),
            VECTOR => self.class(target, "w", value),
            _ => self.class(target, "Upa", value),
        }
    }

    fn conversion(&self, target: &Subtarget, from: ClassId, to: ClassId) -> Conversion {
        match [from, to].map(|class| (target.bank_of(class, &BANKS), target.class_bits(class))) {
            [(Some(a), _), (Some(b), _)] if a == b => Conversion::Copy,
            [(Some(GENERAL), general), (Some(VECTOR), vector)] | [(Some(VECTOR), vector), (Some(GENERAL), general)] => {
                match (general, vector) {
                    (32, 32) | (64, 64) => Conversion::Copy,
                    (32, 8 | 16) => Conversion::Through("fpr32"),
                    _ => Conversion::None,
                }
            }
            _ => Conversion::None,
        }
    }

    fn constant(&self, _: &Subtarget, bits: u32, value: i64) -> Vec<Step> {
        match bits {
            ..=32 => vec![step("MOVi32imm", "gpr32", &[Arg::Imm((value as i32).into())])],
            64 => vec![step("MOVi64imm", "gpr64", &[Arg::Imm(value)])],
            _ => Vec::new(),
        }
    }

    fn address(&self, _: &Subtarget, base: Base) -> Option<Address> {
        let steps = match base {
            Base::Register => Vec::new(),
            Base::StackObject => vec![step("ADDXri", "gpr64sp", &[Arg::Other, Arg::Imm(0), Arg::Imm(0)])],
            Base::Symbol | Base::TableEntry { .. } => return None,
        };
        Some(Address { steps, operands: vec![Arg::Other] })
    }
}

/// Only the name of its class tells an SVE vector from its lowest 128 bits, and a counter from a predicate.
fn is_named(target: &Subtarget, value: Value, stem: &str) -> bool {
    value.class.is_some_and(|class| target.class_name(class).starts_with(stem))
}
