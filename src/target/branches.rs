//! What the passes that change edges and place copies must know of a target's control flow.

use super::{Arch, Arg, InstView, Opcode, PhysReg, Subtarget};

/// What a terminator does, where the block that it names may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Jump,
    /// It branches on the opposite condition with opcode `opposite`, once the immediate at `condition`, if any,
    /// has its lowest bit flipped.
    Conditional {
        opposite: Opcode,
        condition: Option<usize>,
    },
    /// It does not branch. It is a terminator only so that nothing is put after it.
    Pinned,
}

/// Parts of names that tell a conditional branch from its opposite.
const AARCH64_OPPOSITES: &[(&str, &str)] = &[("CBZ", "CBNZ"), ("TBZ", "TBNZ")];
const RISCV_OPPOSITES: &[(&str, &str)] = &[("BEQ", "BNE"), ("BLT", "BGE"), ("BBC", "BBS")];
const AMDGPU_OPPOSITES: &[(&str, &str)] =
    &[("CBRANCH_SCC0", "CBRANCH_SCC1"), ("CBRANCH_VCCZ", "CBRANCH_VCCNZ"), ("CBRANCH_EXECZ", "CBRANCH_EXECNZ")];

impl Subtarget {
    /// The unconditional branch. Its one explicit operand is a block.
    pub fn jump_opcode(&self) -> Opcode {
        let name = match self.triple.arch {
            Arch::X86 => "JMP_1",
            Arch::AArch64 => "B",
            Arch::RiscV => "PseudoBR",
            Arch::Amdgpu => "S_BRANCH",
        };
        self.opcode(name).expect("every target can jump")
    }

    /// `None` for a terminator that must stay as it is.
    pub fn branch(&self, inst: &InstView) -> Option<Branch> {
        let name = self.opcode_name(inst.opcode);
        let by_immediate = |index: usize| {
            matches!(inst.args[index], Arg::Imm(_))
                .then_some(Branch::Conditional { opposite: inst.opcode, condition: Some(index) })
        };
        let by_name = |opposites: &[(&str, &str)]| {
            let (from, to) =
                opposites.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|(from, _)| name.contains(from))?;
            Some(Branch::Conditional { opposite: self.opcode(&name.replace(from, to))?, condition: None })
        };
        match (self.triple.arch, name) {
            _ if inst.opcode == self.jump_opcode() => Some(Branch::Jump),
            (Arch::X86, "JCC_1") => by_immediate(1),
            (Arch::X86, _) => None,
            (Arch::AArch64, "Bcc" | "CBWPri" | "CBXPri" | "CBWPrr" | "CBXPrr") => by_immediate(0),
            (Arch::AArch64, _) => by_name(AARCH64_OPPOSITES),
            (Arch::RiscV, _) => by_name(RISCV_OPPOSITES),
            (Arch::Amdgpu, _) if name.ends_with("_term") => Some(Branch::Pinned),
            (Arch::Amdgpu, _) => by_name(AMDGPU_OPPOSITES),
        }
    }

    /// The pseudos that bracket a call and its arguments: the first, and the second.
    pub fn call_frame_opcodes(&self) -> [Opcode; 2] {
        let names = match self.triple.arch {
            Arch::X86 if self.triple.is_64_bit && !self.triple.ilp32 => ["ADJCALLSTACKDOWN64", "ADJCALLSTACKUP64"],
            Arch::X86 => ["ADJCALLSTACKDOWN32", "ADJCALLSTACKUP32"],
            Arch::AArch64 | Arch::RiscV => ["ADJCALLSTACKDOWN", "ADJCALLSTACKUP"],
            Arch::Amdgpu => ["ADJCALLSTACKUP", "ADJCALLSTACKDOWN"],
        };
        names.map(|name| self.opcode(name).expect("every target has its call-frame pseudos"))
    }

    /// Whether an entry of a jump table may be given another block.
    pub fn retargets_jump_tables(&self) -> bool {
        self.triple.arch == Arch::X86
    }

    /// The register that says which lanes of a wave are active. Writes to it that open a block belong before the
    /// block's copies.
    pub fn execution_mask(&self) -> Option<PhysReg> {
        (self.triple.arch == Arch::Amdgpu).then(|| self.known_reg("exec"))
    }

    /// A terminator that copies a register of `bits` bits. It reads the execution mask.
    pub fn terminator_copy(&self, bits: u32) -> Option<Opcode> {
        self.execution_mask().and_then(|_| self.opcode(&format!("S_MOV_B{bits}_term")))
    }
}
