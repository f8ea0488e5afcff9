//! The real instructions that pseudo instructions stand for.

use std::ops::Range;

use super::Part::{Def, Imm, ImplicitDef, Old, Renamed, Undef, Use};
use super::{Lowering, Part, Template};
use crate::target::{Arg, InstView, Opcode, PhysReg, Props};

/// Which implicit operands the instruction that takes a pseudo's place has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inherited {
    OfPseudo,
    OfOpcode,
    Both,
}

pub struct Expansion {
    pub before: Option<Template>,
    /// It takes the pseudo's place, with its flags and its memory operands.
    pub main: Template,
    pub implicit: Inherited,
    pub after: Option<Template>,
}

impl From<Template> for Expansion {
    fn from(main: Template) -> Expansion {
        Expansion { before: None, main, implicit: Inherited::OfPseudo, after: None }
    }
}

/// How a variadic function stores the vector registers that its caller may have passed arguments in.
pub struct VarargSaves {
    pub test: Template,
    /// It skips the stores. Its first operand is to be the block after them.
    pub branch: Template,
    pub stores: Vec<Template>,
}

/// The pseudos that stay until the instructions are printed or encoded.
const LEFT_TO_EMISSION: [&str; 6] = ["TAILJMP", "TLS_", "MULX", "UBSAN_UD1", "XABORT_DEF", "EH_SjLj_Setup"];

fn olds(range: Range<usize>) -> impl Iterator<Item = Part> {
    range.map(Old)
}

impl Lowering {
    /// Whether `opcode` is x86's own, has no encoding, and cannot be left to emission.
    pub fn must_expand(&self, opcode: Opcode) -> bool {
        const FORM: u64 = 0x7f;
        let desc = self.0.desc(opcode);
        (desc.is(Props::PSEUDO) || desc.target_flags() & FORM == 0)
            && !self.0.is_shared(opcode)
            && !LEFT_TO_EMISSION.iter().any(|prefix| self.0.opcode_name(opcode).starts_with(prefix))
    }

    /// The expansions that `postrapseudos` makes.
    pub fn expand_early(&self, inst: &InstView) -> Option<Expansion> {
        let name = self.0.opcode_name(inst.opcode);
        if let Some(stem) = name.strip_suffix("_DB") {
            return Some(self.template(&stem.replace("ADD", "OR"), &[Old(0), Old(1), Old(2)]).into());
        }
        if name.ends_with("_NOVLX") || name.starts_with("MOVSHP") {
            return self.vector_transfer(name, inst).map(Expansion::from);
        }
        let &Arg::Phys(reg) = inst.args.first()? else { return None };
        let with_step = |before: Template, main: Template| Some(Expansion { before: Some(before), ..main.into() });
        let zeroed = || self.template("XOR32rr", &[Def(reg), Undef(reg), Undef(reg)]);
        let main = match (name, inst.args.get(1)) {
            ("MOV32r1", _) => return with_step(zeroed(), self.template("INC32r", &[Old(0), Use(reg)])),
            ("MOV32r_1", _) => return with_step(zeroed(), self.template("DEC32r", &[Old(0), Use(reg)])),
            ("RDFLAGS64", _) => {
                let push = Template { ignores_flags: true, ..self.template("PUSHF64", &[]) };
                return with_step(push, self.template("POP64r", &[Old(0)]));
            }
            ("WRFLAGS64", _) => {
                let expansion = with_step(self.push(Use(reg)), self.template("POPF64", &[]))?;
                return Some(Expansion { implicit: Inherited::OfOpcode, ..expansion });
            }
            ("MOV32ri64", _) => self.template("MOV32ri", &[Renamed(0, self.low_half(reg)?), Old(1), ImplicitDef(reg)]),
            // The shorter push and pop would overwrite the red zone, and MIR does not say whether that is in use.
            ("MOV32ImmSExti8", _) => self.template("MOV32ri", &[Old(0), Old(1)]),
            ("MOV64ImmSExti8", _) => self.template("MOV64ri32", &[Old(0), Old(1)]),
            ("SHLDROT32ri" | "SHLDROT64ri" | "SHRDROT32ri" | "SHRDROT64ri", Some(&Arg::Phys(source))) => {
                self.template(&name.replace("ROT", "").replace("ri", "rri8"), &[Old(0), Old(1), Use(source), Old(2)])
            }
            _ => self.idiom(name, reg)?,
        };
        Some(main.into())
    }

    /// Instructions that read a register whose value does not matter, to make all bits zero or one.
    fn idiom(&self, name: &str, reg: PhysReg) -> Option<Template> {
        let twice = |name: &str, source: PhysReg| self.template(name, &[Old(0), Undef(source), Undef(source)]);
        let ternary = |name: &str| self.template(name, &[Old(0), Undef(reg), Undef(reg), Undef(reg), Imm(0xff)]);
        let selected =
            |name: &str| self.template(name, &[Old(0), Undef(reg), Old(1), Undef(reg), Undef(reg), Imm(0xff)]);
        Some(match name {
            "MOV32r0" => twice("XOR32rr", reg),
            "SETB_C32r" => twice("SBB32rr", reg),
            "SETB_C64r" => twice("SBB64rr", reg),
            "MMX_SET0" => twice("MMX_PXORrr", reg),
            "V_SETALLONES" => twice(&self.sse("PCMPEQDrr"), reg),
            "AVX1_SETALLONES" => self.template("VCMPPSYrri", &[Old(0), Undef(reg), Undef(reg), Imm(0xf)]),
            "AVX512_128_SETALLONES" if self.needs_evex(reg) => ternary("VPTERNLOGDZ128rri"),
            "AVX512_256_SETALLONES" if self.needs_evex(reg) => ternary("VPTERNLOGDZ256rri"),
            "AVX512_128_SETALLONES" => twice("VPCMPEQDrr", reg),
            "AVX2_SETALLONES" | "AVX512_256_SETALLONES" => twice("VPCMPEQDYrr", reg),
            "AVX512_512_SETALLONES" => ternary("VPTERNLOGDZrri"),
            "AVX512_512_SEXT_MASK_32" => selected("VPTERNLOGDZrrikz"),
            "AVX512_512_SEXT_MASK_64" => selected("VPTERNLOGQZrrikz"),
            _ if name.starts_with("KSET0") => twice(&format!("KXOR{}kk", &name[5..]), self.0.known_reg("k0")),
            _ if name.starts_with("KSET1") => twice(&format!("KXNOR{}kk", &name[5..]), self.0.known_reg("k0")),
            _ if name.ends_with("_SET0") || name.contains("FsFLD0") => self.zero_vector(name, reg)?,
            _ => return None,
        })
    }

    /// Clearing the narrowest register that can be encoded clears the whole.
    fn zero_vector(&self, pseudo: &str, reg: PhysReg) -> Option<Template> {
        let (name, class) = match pseudo.starts_with("AVX512") {
            true if self.0.has("avx512vl") => ("VPXORDZ128rr".to_string(), "vr128x"),
            true if self.needs_evex(reg) => ("VPXORDZrr".to_string(), "vr512"),
            _ => (self.sse("XORPSrr"), "vr128x"),
        };
        let cleared = self.resized(reg, class)?;
        let mut parts = vec![Renamed(0, cleared), Undef(cleared), Undef(cleared)];
        parts.extend((!self.0.covers(cleared, reg)).then_some(ImplicitDef(reg)));
        Some(self.template(&name, &parts))
    }

    /// Spills and reloads whose opcode depends on the number of the register.
    fn vector_transfer(&self, pseudo: &str, inst: &InstView) -> Option<Template> {
        let stem = pseudo.trim_end_matches("_NOVLX");
        let (form, data) = if stem.ends_with("rm") { ("rm", 0) } else { ("mr", 5) };
        let Arg::Phys(reg) = inst.args[data] else { return None };
        let mut parts: Vec<Part> = olds(0..6).collect();
        let name = match (stem.starts_with("MOVSHP"), self.needs_evex(reg)) {
            (true, true) => format!("VMOVSSZ{form}"),
            (true, false) => self.sse(&format!("MOVSS{form}")),
            (false, false) => stem.replace("Z128", "").replace("Z256", "Y"),
            (false, true) => {
                let shape = if stem.contains("128") { "F32X4Z" } else { "F64X4Z" };
                parts[data] = Renamed(data, self.resized(reg, "vr512")?);
                parts.extend((form == "mr").then_some(Imm(0)));
                if form == "rm" { format!("VBROADCAST{shape}rm") } else { format!("VEXTRACT{shape}mri") }
            }
        };
        Some(self.template(&name, &parts))
    }

    /// The expansions that `x86-expand-pseudo` makes within a block.
    pub fn expand_late(&self, inst: &InstView) -> Option<Expansion> {
        let jump =
            |name: &str, parts: &[Part]| Expansion { implicit: Inherited::Both, ..self.template(name, parts).into() };
        Some(match (self.0.opcode_name(inst.opcode), &inst.args[..]) {
            ("RET", [Arg::Imm(0), ..]) => self.template("RET64", &[]).into(),
            ("RET", [Arg::Imm(1..=0xffff), ..]) => self.template("RETI64", &[Old(0)]).into(),
            ("TCRETURNdi64", [_, Arg::Imm(0), ..]) => jump("TAILJMPd64", &[Old(0)]),
            ("TCRETURNri64", [_, Arg::Imm(0), ..]) => jump("TAILJMPr64", &[Old(0)]),
            ("TCRETURNdi64cc", [_, Arg::Imm(0), ..]) => jump("TAILJMPd64_CC", &[Old(0), Old(2)]),
            ("TCRETURNmi64", [_, _, _, _, _, Arg::Imm(0), ..]) => jump("TAILJMPm64", &olds(0..5).collect::<Vec<_>>()),
            // The exchange needs the base pointer's register, and gives it back at once.
            ("LCMPXCHG16B_SAVE_RBX", &[_, _, _, _, _, _, Arg::Phys(value), Arg::Phys(saved), ..]) => Expansion {
                before: Some(self.copy(self.base_pointer(), value, false)?),
                main: self.template("LCMPXCHG16B", &olds(1..6).collect::<Vec<_>>()),
                implicit: Inherited::OfOpcode,
                after: Some(self.copy(self.base_pointer(), saved, true)?),
            },
            _ => return None,
        })
    }

    /// The caller says in a register whether it has used any vector register.
    pub fn vararg_saves(&self, inst: &InstView) -> Option<VarargSaves> {
        const IF_EQUAL: i64 = 4;
        let [Arg::Phys(count), _, _, _, Arg::Imm(area), _, Arg::Imm(first), ref rest @ ..] = inst.args[..] else {
            return None;
        };
        let vectors = rest.iter().filter_map(|&arg| match arg {
            Arg::Phys(reg) if self.is_in("vr128", reg) => Some(reg),
            _ => None,
        });
        let store = |(reg, position): (PhysReg, i64)| {
            let offset = area.wrapping_add(first).wrapping_add(16 * position);
            self.template(&self.sse("MOVAPSmr"), &[Old(1), Old(2), Old(3), Imm(offset), Old(5), Use(reg)])
        };
        (self.0.opcode_name(inst.opcode) == "VASTART_SAVE_XMM_REGS").then(|| VarargSaves {
            test: self.template("TEST8rr", &[Use(count), Use(count)]),
            branch: self.template("JCC_1", &[Part::NoReg, Imm(IF_EQUAL)]),
            stores: vectors.zip(0..).map(store).collect(),
        })
    }
}
