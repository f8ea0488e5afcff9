//! A target that has no code of its own. The defaults of the hooks read its tables.

use crate::target::asm::Rules;
use crate::target::table_file::TableFile;
use crate::target::{
    CheckerHooks, Description, FunctionFacts, Hooks, InstructionHooks, RegisterHooks, Reserved, ResumeHooks, Subtarget,
    WaveHooks,
};

pub struct Generic;

static DESCRIPTION: Description = Description::new("generic", TableFile::EMPTY);

impl Hooks for Generic {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }
}

impl RegisterHooks for Generic {
    /// A register that the function's own information names has some duty, as Hexagon's `stackAlignBaseReg` does.
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        reserved.add_surveyed(target, function);
        for reg in function.unexplained_registers() {
            reserved.add(reg);
        }
    }
}

impl InstructionHooks for Generic {}
impl CheckerHooks for Generic {}
impl WaveHooks for Generic {}
impl ResumeHooks for Generic {}
impl Rules for Generic {}
