//! What the generator knows of a target: some register classes, and instructions as templates.
//!
//! A template is MIR, one instruction a line, with holes:
//!
//! | hole | what fills it |
//! | --- | --- |
//! | `{def CLASS}` | a register to write; outside SSA, also a subregister or one that has a value already |
//! | `{new CLASS}` | a new whole register, as an early clobber needs |
//! | `{use CLASS}` | a register or subregister that has a value, or now and then an `undef` one |
//! | `{tied CLASS}` | the same, but outside SSA it is the template's first `def` |
//! | `{first}` | a read of the `new` that opens the template |
//! | `{second}` | a read of the next `new`. LLVM allows no dead result in a bundle after its first instruction |
//! | `{argument}` | a read of the first argument, which lives until the function returns |
//! | `{imm}` | a small number |
//! | `{set NAME CLASS}`, `{get NAME CLASS}` | the register of that name, which no other hole writes or reads |
//!
//! `#` stands for a number that makes a name unique.
//!
//! A bundle is one line, with brackets for its braces and ` ; ` between its instructions.
//! As LLVM demands, what it writes before its last read is an early clobber.

use super::Form;
use super::divergence::Divergence;
use super::early_exits::Destination;

pub type Lanes = u8;

pub struct Machine {
    pub name: &'static str,
    /// The flags that select it.
    pub flags: &'static [&'static str],
    /// The least `-stress-regalloc` that leaves every instruction enough registers, as it is drawn.
    pub fewest_registers: usize,
    /// Keys for each function's document.
    pub header: &'static str,
    pub classes: &'static [Class],
    /// The physical registers that are live on entry, with their classes.
    pub arguments: &'static [(&'static str, &'static str)],
    /// The physical register that returns the first argument.
    pub result: &'static str,
    pub operations: &'static [&'static str],
    /// Templates for SSA form only.
    pub ssa_operations: &'static [&'static str],
    /// Templates that write the lanes of threads that are masked out, and so must not run while any are waiting.
    pub uniform_operations: &'static [&'static str],
    /// Templates that are drawn often in some functions, and not at all in the others.
    pub themes: &'static [&'static [&'static str]],
    /// More themes, for outside SSA form only.
    pub lowered_themes: &'static [&'static [&'static str]],
    pub divergence: &'static [(Form, Divergence)],
    pub early_destinations: &'static [Destination],
    /// Sets the flags that `branch` reads. Copies may come between the two.
    pub compare: &'static str,
    /// With `{}` for the block.
    pub branch: &'static str,
    pub jump: &'static str,
    pub exit: &'static str,
}

pub struct Class {
    /// After a `+` comes the flag that its registers have. No copy or phi has such a register.
    pub name: &'static str,
    /// The other classes that contain it.
    pub within: &'static [&'static str],
    pub lanes: Lanes,
    pub parts: &'static [Part],
    /// What follows `=` in an instruction that gives a value from nothing and leaves the flags alone.
    pub source: &'static str,
    /// A template with a side effect, which keeps a value of the class alive.
    pub sink: &'static str,
}

/// A subregister index, the class of what it selects, and its lanes.
pub struct Part(pub &'static str, pub &'static str, pub Lanes);

impl Class {
    /// The name in MIR, and the flag.
    pub fn name_and_flag(&self) -> (&'static str, Option<&'static str>) {
        self.name.split_once('+').map_or((self.name, None), |(name, flag)| (name, Some(flag)))
    }

    pub fn has_flag(&self) -> bool {
        self.name_and_flag().1.is_some()
    }

    pub fn fits(&self, class: &str) -> bool {
        self.name == class || self.within.contains(&class)
    }
}

impl Machine {
    pub fn class(&self, name: &str) -> &'static Class {
        self.classes.iter().find(|class| class.name == name).unwrap_or_else(|| panic!("no class is named {name}"))
    }
}
