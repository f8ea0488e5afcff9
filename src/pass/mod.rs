//! What a pass is, what it is lent, and the manager that runs a list of passes on one function.

mod analyses;
mod context;
mod decisions;
mod manager;
mod options;
mod steering;

pub use analyses::Analyses;
pub use context::Context;
pub(crate) use decisions::trace;
pub use decisions::{Decisions, KINDS, Record, Refusals};
pub use manager::{Outcome, Pipeline};
pub use options::Tuning;
pub use steering::Forced;

use crate::mir::{Diagnostic, Function};

type Run = &'static (dyn Fn(&mut Function, &mut Context) -> Result<(), Diagnostic> + Sync);

pub struct Pass {
    /// As `llc -run-pass` knows it.
    pub name: &'static str,
    /// As `llc -passes` knows it.
    pub new_names: &'static [&'static str],
    /// As llc calls it in dumps and timings. `-print-after` prints it.
    pub title: &'static str,
    pub run: Run,
    pub traits: Traits,
    /// The kinds of decision that it asks for, beyond [`KINDS`].
    pub kinds: &'static [&'static str],
}

bitflags::bitflags! {
    /// All that the rest of rac knows of a pass.
    #[derive(Clone, Copy)]
    pub struct Traits: u8 {
        /// The cached intervals are still right after it.
        const KEEPS_INTERVALS = 1;
        /// `-verify-regalloc` proves its result equivalent to its input.
        const PROVED = 1 << 1;
        /// It takes an `INLINEASM` that has a constraint string in the place of operand groups.
        const TAKES_CONSTRAINT_STRINGS = 1 << 2;
        /// It gives each virtual register a `preferred-register` that no other has while it is live.
        const ASSIGNS = 1 << 3;
        /// It takes code that has left SSA form, and leaves no virtual register.
        const ENDS_ALLOCATED = 1 << 4;
        /// It is a register allocator, so the copies that it adds split live ranges.
        const ALLOCATES = 1 << 5;
        /// llc runs it once for each kind of register on some targets. rac runs it once for all kinds.
        const ONCE_FOR_ALL_KINDS = 1 << 6;
    }
}

impl Pass {
    pub const fn new(name: &'static str, title: &'static str, run: Run) -> Pass {
        Pass { name, new_names: &[], title, run, traits: Traits::empty(), kinds: &[] }
    }

    pub const fn also_named(self, new_names: &'static [&'static str]) -> Pass {
        Pass { new_names, ..self }
    }

    pub const fn is(self, traits: Traits) -> Pass {
        Pass { traits: self.traits.union(traits), ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.new_names.iter().copied())
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }
}
