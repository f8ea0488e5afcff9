//! SystemZ. Its tables are surveyed, so they say which registers a function has.

mod checker;
mod instructions;

use crate::target::asm::Rules;
use crate::target::table_file::include_tables;
use crate::target::{
    Description, FunctionFacts, Hooks, RegisterHooks, Reserved, ResumeHooks, Resuming, Subtarget, WaveHooks,
};

pub struct SystemZ;

static DESCRIPTION: Description = Description {
    swaps_folded_compares: true,
    resuming: Resuming { notes_spills: false, ..Resuming::UNKNOWN },
    ..Description::new("systemz", include_tables!())
};

impl Hooks for SystemZ {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }
}

impl RegisterHooks for SystemZ {
    fn has_pointers_to_realign(&self, _: &Subtarget, _: &dyn FunctionFacts, _: &Reserved) -> bool {
        false
    }
}

impl ResumeHooks for SystemZ {}
impl WaveHooks for SystemZ {}
impl Rules for SystemZ {}
