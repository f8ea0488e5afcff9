//! Inline asm on x86.

use super::X86;
use crate::target::asm::{
    Address, Base, Code, Conversion, Fit, Immediate, Integer, Reach, Rules, Step, Unfit, Value, numbered, step, words,
};
use crate::target::triple::System;
use crate::target::{Arg, ClassId, PhysReg, Subtarget};

const GENERAL: &str = "gr64";
const VECTOR: &str = "vr512";
const MASK: &str = "vk64";
const MMX: &str = "vr64";
const X87: &str = "rfp80";
const BANKS: [&str; 5] = [GENERAL, VECTOR, MASK, MMX, X87];

impl Rules for X86 {
    fn natural_codes(&self) -> &'static [&'static str] {
        &["r", "x", "k", "f", "y"]
    }

    fn code(&self, code: &str) -> Option<Code> {
        Some(match code {
            "r" | "l" | "q" | "Q" | "R" | "jr" | "jR" | "x" | "v" | "Yi" | "Yt" | "Y2" => Code::Class,
            "k" | "Yk" | "f" | "y" | "Ym" => Code::Class,
            "a" | "A" => Code::Register("ax"),
            "b" => Code::Register("bx"),
            "c" => Code::Register("cx"),
            "d" => Code::Register("dx"),
            "S" => Code::Register("si"),
            "D" => Code::Register("di"),
            "Yz" => Code::Register("xmm0"),
            "t" => Code::Register("st"),
            "u" => Code::Register("st(1)"),
            "m" | "o" => Code::Memory,
            "p" => Code::Address,
            _ => return None,
        })
    }

    fn class(&self, target: &Subtarget, code: &str, value: Value) -> Fit {
        match code {
            "Q" => general(target, value, if value.bits <= 8 { "_abcd_l" } else { "_abcd" }),
            "q" if !target.triple.is_64_bit => self.class(target, "Q", value),
            "R" => general(target, value, "_norex"),
            "r" | "l" | "q" if target.has("egpr") && target.has("inline-asm-use-gpr32") => general(target, value, ""),
            "jR" => general(target, value, ""),
            "r" | "l" | "q" | "jr" => general(target, value, "_norex2"),
            "v" => vector(target, value, target.has(if value.bits == 512 { "avx512f" } else { "avx512vl" })),
            "k" => mask(target, value),
            "Yk" => Ok(mask(target, value)? + "wm"),
            "f" if value.is_in(target, X87) => Ok(format!("rfp{}", value.bits)),
            "y" | "Ym" if value.bits == 64 => target.needs("mmx").map(|()| MMX.to_string()),
            "f" | "y" | "Ym" => Err(Unfit::Kind),
            _ => vector(target, value, false),
        }
    }

    fn immediate(&self, target: &Subtarget, code: &str, number: Integer) -> Option<Immediate> {
        let (signed, unsigned) = (number.value, number.unsigned());
        let takes = |wanted, holds| Immediate::number(wanted, holds, signed);
        Some(match code {
            "I" => takes("a number from 0 to 31", unsigned < 32),
            "J" => takes("a number from 0 to 63", unsigned < 64),
            "K" => takes("a number from -128 to 127", i8::try_from(signed).is_ok()),
            "L" if target.triple.is_64_bit => {
                takes("255, 65535 or 4294967295", matches!(unsigned, 0xff | 0xffff | 0xffff_ffff))
            }
            "L" => takes("255 or 65535", matches!(unsigned, 0xff | 0xffff)),
            "M" => takes("a number from 0 to 3", unsigned < 4),
            "N" => takes("a number from 0 to 255", unsigned < 256),
            "O" => takes("a number from 0 to 127", unsigned < 128).loading(),
            "e" => takes("a number from -2147483648 to 2147483647", i32::try_from(signed).is_ok()).loading(),
            "Z" => takes("a number from 0 to 4294967295", u32::try_from(unsigned).is_ok()).loading(),
            "Ws" => Immediate::symbol(),
            _ => return None,
        })
    }

    fn alias(&self, target: &Subtarget, name: &str) -> Option<PhysReg> {
        match name {
            "flags" | "rflags" => target.reg("eflags"),
            "dirflag" => target.reg("df"),
            "fpsr" => target.reg("fpsw"),
            "fpcr" => target.reg("fpcw"),
            "st" => target.reg("fp0"),
            _ => target.reg(&format!("fp{}", name.strip_prefix("st(")?.strip_suffix(')')?)),
        }
    }

    fn spellings(&self) -> Vec<String> {
        let legacy =
            words("ax bx cx dx si di bp sp").flat_map(|stem| ["r", "e", ""].map(|size| format!("{size}{stem}")));
        let added = (8..32).flat_map(|number| ["", "d", "w", "b"].map(|size| format!("r{number}{size}")));
        let others = words("al bl cl dl ah bh ch dh sil dil bpl spl flags eflags dirflag fpsr fpcr mxcsr st");
        let files = [("xmm", 32), ("ymm", 32), ("zmm", 32), ("k", 8), ("mm", 8)];
        let files = files.into_iter().flat_map(|(prefix, count)| numbered(prefix, count));
        legacy.chain(added).chain(others).chain(files).chain((0..8).map(|depth| format!("st({depth})"))).collect()
    }

    fn idle_clobbers(&self) -> &'static [&'static str] {
        &["cc", "redzone"]
    }

    fn lacks(&self, target: &Subtarget, reg: PhysReg) -> Option<&'static str> {
        let name = target.reg_name(reg);
        let number: u32 = name.trim_matches(|each: char| each.is_ascii_alphabetic()).parse().unwrap_or(0);
        let features: &[_] = match BANKS.into_iter().find(|bank| target.lies_in(reg, bank))? {
            GENERAL if number >= 16 => &["64bit-mode", "egpr"],
            GENERAL if number >= 8 || matches!(name, "sil" | "dil" | "bpl" | "spl") => &["64bit-mode"],
            VECTOR if number >= 16 => &["64bit-mode", "avx512f"],
            VECTOR if number >= 8 => &["64bit-mode", "sse"],
            VECTOR => &["sse"],
            MASK => &["avx512f"],
            MMX => &["mmx"],
            _ => &[],
        };
        features.iter().copied().find(|feature| !target.has(feature))
    }

    fn class_around(&self, target: &Subtarget, reg: PhysReg, value: Value) -> Fit {
        match BANKS.into_iter().find(|bank| target.lies_in(reg, bank)).ok_or(Unfit::Kind)? {
            GENERAL => general(target, value, ""),
            VECTOR => vector(target, value, !target.lies_in(reg, "vr512_0_15")),
            MASK => mask(target, value),
            MMX => self.class(target, "y", value),
            _ => self.class(target, "f", value),
        }
    }

    fn is_popped(&self, target: &Subtarget, reg: PhysReg) -> bool {
        target.lies_in(reg, X87)
    }

    fn conversion(&self, target: &Subtarget, from: ClassId, to: ClassId) -> Conversion {
        let (general, other) = match [from, to].map(|class| target.bank_of(class, &BANKS)) {
            [Some(a), Some(b)] if a == b => return Conversion::Copy,
            [Some(GENERAL), Some(other)] => (from, other),
            [Some(other), Some(GENERAL)] => (to, other),
            _ => return Conversion::None,
        };
        match (target.class_bits(general), other) {
            (32 | 64, VECTOR | MASK) | (64, MMX) => Conversion::Copy,
            (_, MASK) => Conversion::Through("gr32"),
            _ => Conversion::None,
        }
    }

    fn constant(&self, target: &Subtarget, bits: u32, value: i64) -> Vec<Step> {
        let (opcode, class, value) = match bits {
            ..=8 => ("MOV8ri", "gr8", (value as i8).into()),
            9..=16 => ("MOV16ri", "gr16", (value as i16).into()),
            17..=32 => ("MOV32ri", "gr32", (value as i32).into()),
            64 if target.triple.is_64_bit => {
                (if i32::try_from(value).is_ok() { "MOV64ri32" } else { "MOV64ri" }, GENERAL, value)
            }
            _ => return Vec::new(),
        };
        vec![step(opcode, class, &[Arg::Imm(value)])]
    }

    fn address(&self, target: &Subtarget, base: Base) -> Option<Address> {
        let operands = |base, displacement| vec![base, Arg::Imm(1), Arg::NoReg, displacement, Arg::NoReg];
        let (base, displacement) = match base {
            Base::TableEntry { offset, .. } => {
                let load = step("MOV64rm", "gr64", &operands(Arg::Phys(target.known_reg("rip")), Arg::Other));
                return Some(Address { steps: vec![load], operands: operands(Arg::Other, Arg::Imm(offset)) });
            }
            Base::Symbol if target.triple.is_64_bit => (Arg::Phys(target.known_reg("rip")), Arg::Other),
            Base::Symbol => (Arg::NoReg, Arg::Other),
            _ => (Arg::Other, Arg::Imm(0)),
        };
        Some(Address { steps: Vec::new(), operands: operands(base, displacement) })
    }

    fn symbol_base(&self, target: &Subtarget, reach: Reach, offset: i64) -> Result<Base, &'static str> {
        let (triple, needs_table) = (target.triple, reach.is_preemptible || reach.is_far);
        match triple.system {
            _ if reach.is_imported => Err("it is imported from a DLL"),
            System::Windows => Ok(Base::Symbol),
            _ if !triple.is_64_bit && reach.is_pic => Err("32-bit PIC reaches it from the address of the GOT"),
            _ if !triple.is_64_bit || !needs_table => Ok(Base::Symbol),
            _ if triple.ilp32 => Err("it is not dso_local, so it is reached through the GOT"),
            _ => Ok(Base::TableEntry { flag: "x86-gotpcrel", offset }),
        }
    }
}

fn general(target: &Subtarget, value: Value, suffix: &str) -> Fit {
    match value.bits {
        1 | 8 | 16 | 32 => Ok(format!("gr{}{suffix}", value.bits.max(8))),
        64 => target.needs("64bit-mode").map(|()| format!("gr64{suffix}")),
        _ => Err(Unfit::Kind),
    }
}

/// `has_all` adds the registers from 16 on.
fn vector(target: &Subtarget, value: Value, has_all: bool) -> Fit {
    let (feature, [low, all]) = match value.bits {
        16 => ("sse2", ["fr16", "fr16x"]),
        32 => ("sse", ["fr32", "fr32x"]),
        64 => ("sse", ["fr64", "fr64x"]),
        128 => ("sse", ["vr128", "vr128x"]),
        256 => ("avx", ["vr256", "vr256x"]),
        512 => ("avx512f", ["vr512_0_15", VECTOR]),
        _ => return Err(Unfit::Kind),
    };
    target.needs(feature).map(|()| (if has_all { all } else { low }).to_string())
}

/// The classes of masks up to 16 bits have one size, so the name tells their length.
fn mask(target: &Subtarget, value: Value) -> Fit {
    let named = value.class.and_then(|class| target.class_name(class).strip_prefix("vk"));
    let bits = named.and_then(|rest| rest.trim_end_matches("wm").parse().ok()).unwrap_or(value.bits);
    target.needs("avx512f")?;
    target.needs(if bits > 16 { "avx512bw" } else { "avx512f" }).map(|()| format!("vk{bits}"))
}
