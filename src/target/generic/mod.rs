//! A target that has no code of its own. Every hook keeps its default, which reads the tables.

use crate::target::asm::Rules;
use crate::target::table_file::TableFile;
use crate::target::{CheckerHooks, Description, Hooks, InstructionHooks, RegisterHooks, ResumeHooks, WaveHooks};

pub struct Generic;

static DESCRIPTION: Description = Description::new("generic", TableFile::EMPTY);

impl Hooks for Generic {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }
}

impl RegisterHooks for Generic {}
impl InstructionHooks for Generic {}
impl CheckerHooks for Generic {}
impl WaveHooks for Generic {}
impl ResumeHooks for Generic {}
impl Rules for Generic {}
