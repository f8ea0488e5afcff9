//! How wide a vector each target can keep in one register.

use super::{Arch, Subtarget};

/// In bits. Zero where the subtarget has no register for vectors of that kind.
#[derive(Clone, Copy)]
pub struct VectorWidths {
    pub fixed: u32,
    /// The least size of a scalable vector.
    pub scalable: u32,
}

impl Subtarget {
    /// A RISC-V register group and an AMDGPU tuple count as one register, as they do in MIR.
    pub fn vector_widths(&self) -> VectorWidths {
        let first =
            |widths: &[(&str, u32)]| widths.iter().find(|(name, _)| self.has(name)).map_or(0, |&(_, bits)| bits);
        let (fixed, scalable) = match self.triple.arch {
            Arch::X86 => (first(&[("avx512f", 512), ("avx", 256), ("sse", 128)]), 0),
            Arch::AArch64 => (first(&[("neon", 128)]), first(&[("sve", 128), ("sme", 128)])),
            Arch::RiscV if self.has("zve32x") => {
                let least = (5..=16).rev().map(|power| 1 << power).find(|bits| self.has(&format!("zvl{bits}b")));
                (8 * least.unwrap_or(32), 8 * 64)
            }
            Arch::RiscV => (0, 0),
            Arch::Amdgpu => (1024, 0),
        };
        VectorWidths { fixed, scalable }
    }
}
