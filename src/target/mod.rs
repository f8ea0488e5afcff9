//! What rac knows of each target: tables extracted from LLVM, and hooks for what a table cannot say.
//!
//! A [`Target`] is the same for every function. A [`Subtarget`] adds the triple and the features, and
//! dereferences to its target. No pass names an opcode or a register of a target.
//!
//! Each folder here is all of one target. The files beside them serve every target, and name none.

mod accesses;
mod allocation;
pub mod asm;
mod branches;
mod classes;
mod commute;
mod conventions;
mod description;
mod features;
mod fold;
mod hooks;
mod lanes;
mod machine_rules;
mod meaning;
mod opcodes;
mod pieces;
mod registers;
mod reserved;
mod restrictions;
mod resuming;
mod spilling;
mod stack;
mod subtarget;
mod table_file;
mod three_address;
mod triple;
mod views;
mod waves;

mod aarch64;
mod amdgpu;
mod riscv;
mod x86;

use std::sync::OnceLock;

pub use accesses::{StridedTransfer, Unfolded};
pub use branches::Branch;
pub use classes::{BankId, ClassId, VectorWidths};
pub use commute::{Commutation, ImmediateEdit};
pub use conventions::convention_name;
pub use description::Description;
pub use fold::{Fold, Transfer};
pub use lanes::Lanes;
pub use machine_rules::ElementMove;
pub use meaning::{ExtendingLoad, Meaning, Sum};
pub use opcodes::{Desc, Opcode, OperandInfo, Props};
pub use pieces::{Bits, RegisterFile, Whole};
pub use registers::{MaskId, PhysReg, SubIdx, Unit};
pub use reserved::Reserved;
pub use restrictions::{HighBytes, Tiles};
pub use resuming::Stage;
pub use spilling::SpillForm;
pub use stack::FrameShape;
pub use subtarget::{ModuleSettings, Subtarget};
pub use table_file::Names;
pub use three_address::{NewOperand, Rewrite};
pub use triple::{Triple, normalize as normalize_triple};
pub use views::{Arg, FrameFacts, FunctionFacts, InfoField, InstView, Join};
pub use waves::{Formula, IdleBranch, MaskWrite, Reach};

// The back end is written for x86-64 alone, and only it may use these.
pub use x86::{Encoding, Expansion, Form, Inherited, Lowering, Part, Role, StackEffect, Syntax, Template, VarargSaves};

use accesses::ElementForm;
use fold::Unfolding;
use hooks::{CheckerHooks, Hooks, InstructionHooks, RegisterHooks, ResumeHooks, WaveHooks};
use spilling::Spilled;
use three_address::Definition;
use triple::{ObjectFormat, System, TripleWords, starts_with_any};
use waves::LaneLogic;

/// Every target. A triple belongs to the first whose hooks accept it.
const TARGETS: &[&dyn Hooks] = &[&x86::X86, &aarch64::AArch64, &riscv::RiscV, &amdgpu::Amdgpu];

/// A place in the list of targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arch(u8);

impl Arch {
    /// The one whose folder is `name`, which must exist.
    pub fn named(name: &str) -> Arch {
        let place = TARGETS.iter().position(|hooks| hooks.description().name == name);
        Arch(place.expect("the name of a target") as u8)
    }

    fn hooks(self) -> &'static dyn Hooks {
        TARGETS[usize::from(self.0)]
    }
}

/// The tables of one architecture. They are views of bytes in the executable, so loading copies nothing.
pub struct Target {
    hooks: &'static dyn Hooks,
    pub description: &'static Description,
    registers: registers::Tables,
    classes: classes::Tables,
    opcodes: opcodes::Tables,
    features: features::Tables,
    allocation: OnceLock<allocation::Tables>,
    folds: fold::Tables,
    /// By variant.
    layouts: Vec<OnceLock<pieces::Layout>>,
}

impl Target {
    pub fn of(arch: Arch) -> &'static Target {
        static LOADED: [OnceLock<Target>; TARGETS.len()] = [const { OnceLock::new() }; TARGETS.len()];
        LOADED[usize::from(arch.0)].get_or_init(|| Target::load(arch.hooks()))
    }

    fn load(hooks: &'static dyn Hooks) -> Target {
        let file = hooks.description().tables.main;
        let features = features::Tables::load(file);
        Target {
            hooks,
            description: hooks.description(),
            allocation: OnceLock::new(),
            folds: fold::Tables::default(),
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
