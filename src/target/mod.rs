//! What rac knows of each target: tables extracted from LLVM, and hooks for what a table cannot say.
//!
//! A [`Target`] is the same for every function. A [`Subtarget`] adds the triple and the features, and
//! dereferences to its target. No pass names an opcode or a register of a target.
//!
//! Each folder here is all of one target. The files beside them serve every target, and name none. The default of a hook
//! reads the tables, so `generic`, which serves any target that is not built in, needs next to none.

mod accesses;
mod allocation;
pub mod asm;
mod branches;
mod classes;
mod commute;
mod copies;
mod description;
mod features;
mod fold;
mod generic;
mod hooks;
mod lanes;
mod machine_rules;
mod machines;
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
mod topics;
mod triple;
mod views;
mod waves;

use std::fmt;
use std::sync::OnceLock;

pub use accesses::{ListTransfer, SlotForm, SlotOperand, StridedTransfer, Unfolded};
pub use branches::Branch;
pub use classes::{BankId, ClassId, VectorWidths};
pub use commute::{Commutation, ImmediateEdit};
pub use description::Description;
pub use lanes::Lanes;
pub use machine_rules::ElementMove;
pub use meaning::{ExtendingLoad, Meaning, Sum};
pub use opcodes::{Desc, Opcode, OperandInfo, Props};
pub use pieces::{Bits, RegisterFile, Whole};
pub use registers::{MaskId, PhysReg, SubIdx, Unit};
pub use reserved::Reserved;
pub use restrictions::{HighBytes, Tiles};
pub use resuming::{Resuming, Stage};
pub use spilling::{Piece, SlotRecipe, SpillForm, Transfer};
pub use stack::FrameShape;
pub use subtarget::{ModuleSettings, Subtarget};
pub use table_file::{Label, Names, TableFile};
pub use three_address::{NewOperand, Rewrite, ShortForm};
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

/// Declares the module of each target, and lists its hooks. `cargo fmt` does not see a module that a macro declares, so
/// format those with `rustfmt src/target/*/mod.rs`.
macro_rules! built_in {
    ($($folder:ident::$hooks:ident,)*) => {
        $(mod $folder;)*

        /// A triple belongs to the first whose hooks accept it.
        const TARGETS: &[&dyn Hooks] = &[$(&$folder::$hooks),*];
    };
}

built_in! {
    x86::X86,
    aarch64::AArch64,
    riscv::RiscV,
    amdgpu::Amdgpu,
    arm::Arm,
    powerpc::PowerPc,
    systemz::SystemZ,
}

/// The tables and the hooks of one target of one LLVM.
pub struct Target {
    hooks: &'static dyn Hooks,
    pub description: &'static Description,
    file: TableFile,
    registers: registers::Tables,
    classes: classes::Tables,
    opcodes: opcodes::Tables,
    features: features::Tables,
    machines: machines::Tables,
    topics: topics::Tables,
    conventions: Names,
    branches: &'static [branches::Rule],
    commuting: commute::Tables,
    copies: copies::Tables,
    spills: spilling::Tables,
    folds: fold::Tables,
    /// By the answer that gives the sizes of the classes.
    layouts: Vec<OnceLock<pieces::Layout>>,
}

impl Target {
    /// Each is loaded when the iterator reaches it. Its tables are views of bytes in the executable, so that copies
    /// nothing.
    pub fn built_in() -> impl Iterator<Item = &'static Target> {
        Target::built_in_where(|_| true)
    }

    /// Those whose name passes `test`. The others are not loaded.
    fn built_in_where(test: impl Fn(&str) -> bool) -> impl Iterator<Item = &'static Target> {
        static LOADED: [OnceLock<Target>; TARGETS.len()] = [const { OnceLock::new() }; TARGETS.len()];
        let both = TARGETS.iter().zip(&LOADED).filter(move |(hooks, _)| test(hooks.description().name));
        both.map(|(&hooks, cell)| cell.get_or_init(|| Target::load(hooks, hooks.description().tables)))
    }

    /// The built-in one whose folder is `name`, which must exist.
    pub fn named(name: &str) -> &'static Target {
        Target::built_in_where(|own| own == name).next().expect("the name of a target")
    }

    /// The target whose tables are `file`, with the hooks of the built-in target of the same name, or else the generic
    /// ones. It is never freed.
    pub fn added(file: TableFile) -> &'static Target {
        let own = TARGETS.iter().find(|hooks| hooks.description().name.eq_ignore_ascii_case(file.label().target));
        Box::leak(Box::new(Target::load(own.copied().unwrap_or(&generic::Generic), file)))
    }

    fn load(hooks: &'static dyn Hooks, file: TableFile) -> Target {
        let topics = topics::Tables::load(file);
        Target {
            hooks,
            description: hooks.description(),
            file,
            registers: registers::Tables::load(file),
            classes: classes::Tables::load(file),
            opcodes: opcodes::Tables::load(file),
            features: features::Tables::load(file),
            machines: machines::Tables::load(file),
            conventions: file.names("convention"),
            branches: file.section("branch"),
            commuting: commute::Tables::load(file),
            copies: copies::Tables::load(file),
            spills: spilling::Tables::load(file),
            folds: fold::Tables::load(file),
            layouts: (0..topics.size_count).map(|_| OnceLock::new()).collect(),
            topics,
        }
    }

    pub fn label(&self) -> Label<'static> {
        self.file.label()
    }

    /// The first number of the version of the LLVM that the tables are from.
    pub fn llvm_major(&self) -> u32 {
        self.label().version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// Whether its tables are those in the executable.
    pub fn is_built_in(&self) -> bool {
        std::ptr::eq(self.file.0, self.description.tables.0)
    }
}

/// The same tables, and not only the same architecture.
impl PartialEq for Target {
    fn eq(&self, other: &Target) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Target {}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of LLVM {}", self.label().target, self.label().version)
    }
}

#[cfg(test)]
mod tests;
