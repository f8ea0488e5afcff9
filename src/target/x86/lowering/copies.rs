//! The instruction that copies one physical register to another.

use super::{Lowering, Part, Template};
use crate::target::PhysReg;

#[derive(Clone, Copy, PartialEq, Eq)]
enum File {
    Bits64,
    Bits32,
    Bits16,
    Bits8,
    Xmm,
    Ymm,
    Zmm,
    Mask,
    Mmx,
}

const CLASSES: [(File, &str); 9] = [
    (File::Bits64, "gr64"),
    (File::Bits32, "gr32"),
    (File::Xmm, "vr128x"),
    (File::Bits16, "gr16"),
    (File::Bits8, "gr8"),
    (File::Ymm, "vr256x"),
    (File::Zmm, "vr512"),
    (File::Mask, "vk16"),
    (File::Mmx, "vr64"),
];

impl Lowering {
    /// `None` if no one instruction does it, as for the flags.
    pub fn copy(&self, mut to: PhysReg, mut from: PhysReg, kills: bool) -> Option<Template> {
        let file = |reg: PhysReg| CLASSES.iter().find(|(_, class)| self.is_in(class, reg)).map(|&(file, _)| file);
        let name: &str = match (file(to)?, file(from)?) {
            (File::Bits64, File::Bits64) => "MOV64rr",
            (File::Bits32, File::Bits32) => "MOV32rr",
            (File::Bits16, File::Bits16) => "MOV16rr",
            (File::Bits8, File::Bits8) if self.is_in("gr8_abcd_h", to) || self.is_in("gr8_abcd_h", from) => {
                (self.is_in("gr8_norex", to) && self.is_in("gr8_norex", from)).then_some("MOV8rr_NOREX")?
            }
            (File::Bits8, File::Bits8) => "MOV8rr",
            (File::Xmm, File::Xmm) if self.0.has("avx512vl") => "VMOVAPSZ128rr",
            (File::Ymm, File::Ymm) if self.0.has("avx512vl") => "VMOVAPSZ256rr",
            (File::Xmm, File::Xmm) | (File::Ymm, File::Ymm) if self.needs_evex(to) || self.needs_evex(from) => {
                (to, from) = (self.resized(to, "vr512")?, self.resized(from, "vr512")?);
                "VMOVAPSZrr"
            }
            (File::Xmm, File::Xmm) => &self.sse("MOVAPSrr"),
            (File::Ymm, File::Ymm) => "VMOVAPSYrr",
            (File::Zmm, File::Zmm) => "VMOVAPSZrr",
            (File::Mask, File::Mask) => &self.mask_move('Q', "kk"),
            (File::Mask, File::Bits64) => &self.mask_move(self.0.has("avx512bw").then_some('Q')?, "kr"),
            (File::Bits64, File::Mask) => &self.mask_move(self.0.has("avx512bw").then_some('Q')?, "rk"),
            (File::Mask, File::Bits32) => &self.mask_move('D', "kr"),
            (File::Bits32, File::Mask) => &self.mask_move('D', "rk"),
            (File::Bits64, File::Xmm) => &self.crossing("MOVPQIto64"),
            (File::Xmm, File::Bits64) => &self.crossing("MOV64toPQI"),
            (File::Bits32, File::Xmm) => &self.crossing("MOVPDI2DI"),
            (File::Xmm, File::Bits32) => &self.crossing("MOVDI2PDI"),
            (File::Mmx, File::Mmx) => "MMX_MOVQ64rr",
            (File::Bits64, File::Mmx) => "MMX_MOVD64from64rr",
            (File::Mmx, File::Bits64) => "MMX_MOVD64to64rr",
            _ => return None,
        };
        Some(self.template(name, &[Part::Def(to), if kills { Part::Kill(from) } else { Part::Use(from) }]))
    }

    /// Without AVX512BW a mask has only 16 bits.
    fn mask_move(&self, width: char, form: &str) -> String {
        let width = if self.0.has("avx512bw") { width } else { 'W' };
        format!("KMOV{width}{form}{}", if self.0.has("egpr") { "_EVEX" } else { "" })
    }

    fn crossing(&self, stem: &str) -> String {
        format!("{}{}rr", self.sse(stem), if self.0.has("avx512f") { "Z" } else { "" })
    }
}
