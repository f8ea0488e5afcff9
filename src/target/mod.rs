//! What rac knows of each target: tables extracted from LLVM, and hooks for what a table cannot say.
//!
//! A [`Target`] is the same for every function. A [`Subtarget`] adds the triple and the features, and
//! dereferences to its target. No pass names an opcode or a register of a target.

mod aarch64;
mod accesses;
mod allocation;
mod amdgpu;
pub mod asm;
mod branches;
mod classes;
mod commute;
mod conventions;
mod encodings;
mod features;
mod fold;
mod hooks;
mod lane_logic;
mod lanes;
mod lowering;
mod machine_rules;
mod meaning;
mod opcodes;
mod pieces;
mod registers;
mod reserved;
mod restrictions;
mod riscv;
mod spilling;
mod subtarget;
mod table_file;
mod three_address;
mod triple;
mod unfold;
mod vectors;
mod waves;
mod x86;

use std::sync::OnceLock;

pub use accesses::Unfolded;
pub use branches::Branch;
pub use classes::{BankId, ClassId};
pub use commute::{Commutation, ImmediateEdit};
pub use conventions::convention_name;
pub use encodings::{Encoding, Form, Role, Syntax};
pub use fold::{Fold, Transfer};
pub use hooks::{Arg, FrameFacts, FunctionFacts, Hooks, InfoField, InstView, Join};
pub use lane_logic::{Formula, Reach};
pub use lanes::Lanes;
pub use lowering::{Expansion, Inherited, Lowering, Part, StackEffect, Stage, Template, VarargSaves};
pub use machine_rules::ElementMove;
pub use meaning::{ExtendingLoad, Meaning, Sum};
pub use opcodes::{Desc, Opcode, OperandInfo, Props};
pub use pieces::{Bits, RegisterFile, Whole};
pub use registers::{MaskId, PhysReg, SubIdx, Unit};
pub use reserved::{FrameShape, Reserved};
pub use restrictions::{HighBytes, Tiles};
pub use spilling::SpillForm;
pub use subtarget::{ModuleSettings, Subtarget};

pub use three_address::{Piece, Rewrite};
pub use triple::{Arch, Triple, normalize as normalize_triple};
pub use vectors::VectorWidths;
pub use waves::{IdleBranch, MaskWrite, WHOLE_WAVE_REGISTERS};

use table_file::{TableFile, include_table};

/// The tables of one architecture. They are views of bytes in the executable, so loading copies nothing.
pub struct Target {
    pub hooks: &'static dyn Hooks,
    registers: registers::Tables,
    classes: classes::Tables,
    opcodes: opcodes::Tables,
    features: features::Tables,
    /// By variant.
    layouts: Vec<OnceLock<pieces::Layout>>,
}

impl Target {
    pub fn of(arch: Arch) -> &'static Target {
        static TARGETS: [OnceLock<Target>; 4] = [const { OnceLock::new() }; 4];
        TARGETS[arch as usize].get_or_init(|| match arch {
            Arch::X86 => Target::load(include_table!("tables/x86.bin"), &x86::X86),
            Arch::AArch64 => Target::load(include_table!("tables/aarch64.bin"), &aarch64::AArch64),
            Arch::RiscV => Target::load(include_table!("tables/riscv.bin"), &riscv::RiscV),
            Arch::Amdgpu => Target::load(include_table!("tables/amdgpu.bin"), &amdgpu::Amdgpu),
        })
    }

    fn load(file: TableFile, hooks: &'static dyn Hooks) -> Target {
        let features = features::Tables::load(file);
        Target {
            hooks,
            registers: registers::Tables::load(file),
            classes: classes::Tables::load(file),
            opcodes: opcodes::Tables::load(file),
            layouts: (0..features.variants.count()).map(|_| OnceLock::new()).collect(),
            features,
        }
    }
}

#[cfg(test)]
mod tests;
