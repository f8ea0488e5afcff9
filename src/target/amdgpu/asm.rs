//! Inline asm on AMDGPU, which has no memory operands.

use super::Amdgpu;
use crate::target::asm::{
    Address, Base, Code, Conversion, Fit, Immediate, Integer, Rules, Step, Unfit, Value, numbered, step, words,
};
use crate::target::{Arg, ClassId, PhysReg, Subtarget};

const SCALAR: &str = "sreg_32";
const VECTOR: &str = "vgpr_32";
const ACCUMULATOR: &str = "agpr_32";
const BANKS: [&str; 3] = [SCALAR, VECTOR, ACCUMULATOR];

impl Rules for Amdgpu {
    fn natural_codes(&self) -> &'static [&'static str] {
        &["s", "v", "a"]
    }

    fn code(&self, code: &str) -> Option<Code> {
        match code {
            "r" | "s" | "v" | "a" | "VA" => Some(Code::Class),
            "m" => Some(Code::Memory),
            _ => None,
        }
    }

    fn class(&self, target: &Subtarget, code: &str, value: Value) -> Fit {
        if matches!(code, "a" | "VA") {
            target.needs("mai-insts")?;
        }
        let alignment = if target.has("vgpr-align2") { "_align2" } else { "" };
        Ok(match (code, value.bits) {
            ("v", 16) if value.is_in(target, VECTOR) => "vgpr_16".to_string(),
            (_, ..32) if value.class.is_some() => return Err(Unfit::Kind),
            ("v", ..=32) => VECTOR.to_string(),
            ("a", ..=32) => ACCUMULATOR.to_string(),
            ("v", bits) => format!("vreg_{bits}{alignment}"),
            ("a", bits) => format!("areg_{bits}{alignment}"),
            ("VA", ..=32) => "av_32".to_string(),
            ("VA", bits) => format!("av_{bits}{alignment}"),
            (_, ..=32) => SCALAR.to_string(),
            (_, bits) => format!("sgpr_{bits}"),
        })
    }

    fn immediate(&self, target: &Subtarget, code: &str, number: Integer) -> Option<Immediate> {
        let (value, sized) = (number.value, number.sized());
        let is_word_constant = |word: i64| is_inline(target, Integer { value: (word as i32).into(), bits: Some(32) });
        let (wanted, holds) = match code {
            "I" => ("a number from -16 to 64", INLINE_INTEGERS.contains(&value)),
            "J" => ("a number from -32768 to 32767", i16::try_from(value).is_ok()),
            "A" => ("an inline constant", is_inline(target, sized)),
            "B" => ("a number from -2147483648 to 2147483647", i32::try_from(value).is_ok()),
            "C" => {
                ("a number from -16 to 4294967295", number.unsigned() >> 32 == 0 || INLINE_INTEGERS.contains(&value))
            }
            "DA" => ("two inline constants of 32 bits", is_word_constant(value >> 32) && is_word_constant(value)),
            "DB" => ("a number", true),
            _ => return None,
        };
        let value = if INLINE_INTEGERS.contains(&value) { value } else { number.unsigned() as i64 };
        Some(Immediate::number(wanted, holds, value).loading())
    }

    fn alias(&self, target: &Subtarget, name: &str) -> Option<PhysReg> {
        match name {
            "sp" => return target.reg("sgpr32"),
            "fp" => return target.reg("sgpr33"),
            _ => {}
        }
        let (file, numbers) = name.split_at_checked(1).filter(|(file, _)| matches!(*file, "s" | "v" | "a"))?;
        let range = numbers.strip_prefix('[').and_then(|range| range.strip_suffix(']')).unwrap_or(numbers);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let numbers = first.parse::<u16>().ok()?..=last.parse().ok()?;
        target.reg(&numbers.take(33).map(|number| format!("{file}gpr{number}")).collect::<Vec<_>>().join("_"))
    }

    fn spellings(&self) -> Vec<String> {
        let files =
            [("v", 256), ("s", 106), ("a", 256)].into_iter().flat_map(|(prefix, count)| numbered(prefix, count));
        files.chain(words("vcc vcc_lo vcc_hi exec exec_lo exec_hi m0 scc")).collect()
    }

    fn lacks(&self, _: &Subtarget, _: PhysReg) -> Option<&'static str> {
        None
    }

    fn class_around(&self, target: &Subtarget, reg: PhysReg, value: Value) -> Fit {
        match BANKS.into_iter().find(|bank| target.lies_in(reg, bank)).ok_or(Unfit::Kind)? {
            SCALAR => Ok(self.class(target, "s", value)?.replace("sgpr_64", "sreg_64")),
            VECTOR => self.class(target, "v", value),
            _ => self.class(target, "a", value),
        }
    }

    /// A scalar register cannot take what may differ from lane to lane.
    fn conversion(&self, target: &Subtarget, from: ClassId, to: ClassId) -> Conversion {
        match [from, to].map(|class| target.bank_of(class, &BANKS)) {
            [Some(SCALAR), Some(_)] | [Some(_), Some(VECTOR | ACCUMULATOR)] => Conversion::Copy,
            _ => Conversion::None,
        }
    }

    fn constant(&self, _: &Subtarget, bits: u32, value: i64) -> Vec<Step> {
        match bits {
            ..=32 => vec![step("S_MOV_B32", SCALAR, &[Arg::Imm((value as i32).into())])],
            64 => vec![step("S_MOV_B64_IMM_PSEUDO", "sreg_64", &[Arg::Imm(value)])],
            _ => Vec::new(),
        }
    }

    fn address(&self, _: &Subtarget, _: Base) -> Option<Address> {
        None
    }
}

const INLINE_INTEGERS: std::ops::RangeInclusive<i64> = -16..=64;

/// Whether an instruction can hold `number` without a literal: a small integer, or the bits of one of a few floats.
fn is_inline(target: &Subtarget, number: Integer) -> bool {
    let (float, turn) = match number.bits {
        Some(32) => (f32::from_bits(number.value as u32).into(), 0x3e22_f983),
        Some(64) => (f64::from_bits(number.value as u64), 0x3fc4_5f30_6dc9_c882),
        _ => return INLINE_INTEGERS.contains(&number.value),
    };
    INLINE_INTEGERS.contains(&number.value)
        || [0.5, 1.0, 2.0, 4.0].contains(&f64::abs(float))
        || number.value == turn && target.has("inv-2pi-inline-imm")
}
