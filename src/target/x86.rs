//! Hooks for x86, in its 64-bit and 32-bit modes.

use super::{
    Arg, FunctionFacts, Hooks, InstView, Meaning, Opcode, Props, RegisterFile, Reserved, SubIdx, Subtarget, Sum, Triple,
};

pub struct X86;

impl Hooks for X86 {
    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        ("generic", if triple.is_64_bit { "+64bit-mode,+sse2" } else { "+32bit-mode" })
    }

    fn variant(&self, subtarget: &Subtarget) -> &'static str {
        let by_width = match (subtarget.triple.is_64_bit, subtarget.triple.ilp32) {
            (true, false) => ["64", "64-avx512", "64-avx512vl"],
            (true, true) => ["x32", "x32-avx512", "x32-avx512vl"],
            (false, _) => ["32", "32-avx512", "32-avx512vl"],
        };
        by_width[usize::from(subtarget.has("avx512f")) + usize::from(subtarget.has("avx512vl"))]
    }

    fn pointer_class(&self, subtarget: &Subtarget) -> &'static str {
        if subtarget.triple.is_64_bit { "gr64" } else { "gr32" }
    }

    fn register_files(&self) -> &'static [RegisterFile] {
        const FILES: &[RegisterFile] = &[
            RegisterFile { keeps: 16, clears: true, ..RegisterFile::plain("gr64") },
            RegisterFile { clears: true, ..RegisterFile::plain("vr512") },
        ];
        FILES
    }

    fn meaning(&self, subtarget: &Subtarget, inst: &InstView) -> Option<Meaning> {
        let name = subtarget.opcode_name(inst.opcode);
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
                Meaning::SelfTest(subtarget.opcode(&format!("TEST{}rr", name[3..].split('r').next()?))?)
            }
            _ if is_move(subtarget, inst.opcode, name) => Meaning::Move,
            _ => Meaning::Sum(sum(name, &inst.args)?),
        })
    }

    fn exception_registers(&self) -> &'static [&'static str] {
        &["rax", "rdx"]
    }

    fn slot_offset(&self, rest: &[Arg]) -> Option<i64> {
        if let [_, Arg::NoReg, Arg::Imm(offset), Arg::NoReg, ..] = *rest { Some(offset) } else { None }
    }

    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        super::reserved::x86::reserve(subtarget, function, reserved);
    }

    fn is_rematerializable(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        let desc = subtarget.desc(inst.opcode);
        let sources = &inst.args[desc.def_count()..desc.operands().len()];
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !sources.iter().any(|arg| matches!(arg, Arg::Phys(_) | Arg::Virt { .. }))
    }

    /// In 32-bit mode only the registers with a high byte have a low one.
    fn required_subregister(&self, subtarget: &Subtarget, index: SubIdx) -> SubIdx {
        let is_low_byte = !subtarget.triple.is_64_bit && subtarget.sub_name(index) == "sub_8bit";
        if is_low_byte { subtarget.sub_index("sub_8bit_hi").unwrap_or(index) } else { index }
    }

    fn without_clobber(&self, subtarget: &Subtarget, opcode: Opcode) -> Option<(Opcode, i64)> {
        let value = match subtarget.opcode_name(opcode) {
            "MOV32r0" => 0,
            "MOV32r1" => 1,
            "MOV32r_1" => -1,
            _ => return None,
        };
        Some((subtarget.opcode("MOV32ri")?, value))
    }

    fn default_info(&self) -> &'static [(&'static str, &'static str)] {
        &[("amxProgModel", "None")]
    }
}

/// `KMOVB` is flagged as a move, but moves less than its class holds.
fn is_move(subtarget: &Subtarget, opcode: Opcode, name: &str) -> bool {
    let crosses =
        |stem: &str| matches!(stem, "MOV64toSD" | "MOVSDto64" | "MOVDI2SS" | "MOVSS2DI" | "MOVPDI2DI" | "MOVPQIto64");
    subtarget.desc(opcode).is(Props::MOVE_REGISTER) && !name.starts_with("KMOVB")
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
