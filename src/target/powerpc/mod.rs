//! PowerPC, of 32 and 64 bits. Its tables are surveyed, so the hooks add only what depends on more than the frame.

use crate::target::asm::Rules;
use crate::target::table_file::include_tables;
use crate::target::{
    CheckerHooks, Commutation, Description, FunctionFacts, Hooks, ImmediateEdit, InstructionHooks, Opcode, PhysReg,
    RegisterFile, RegisterHooks, Reserved, ResumeHooks, Resuming, Subtarget, Triple, WaveHooks,
};

pub struct PowerPc;

static DESCRIPTION: Description = Description {
    // An accumulator is a tuple of vectors, and a field of the condition register holds its four bits.
    register_files: &[
        RegisterFile::plain("g8rc"),
        RegisterFile::plain("vsrc"),
        RegisterFile { keeps: 1, ..RegisterFile::plain("crrc") },
        RegisterFile::plain("dmrrowrc"),
    ],
    resuming: Resuming { optional_passes: &["ppc-vsx-fma-mutate"], ..Resuming::UNKNOWN },
    ..Description::new("powerpc", include_tables!())
};

impl Hooks for PowerPc {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        (if triple.is_on("aix") { "pwr7" } else { "" }, if triple.is_64_bit { "+64bit" } else { "" })
    }
}

impl RegisterHooks for PowerPc {
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        // 32-bit code keeps the address of the GOT in `r30`, or else its base pointer. llc goes by its flag, whatever
        // the module's "PIC Level" is.
        let is_pic = target.module.is_pic || function.pins(target.known_reg("r30")) && !function.realigns_stack(target);
        let mut as_compiled = *target;
        as_compiled.triple = target.triple.with_options(target.module.abi, if is_pic { "pic" } else { "" });
        reserved.add_surveyed(&as_compiled, function);
        // MIR does not say whether the function uses the TOC, but it does if it names the register.
        if function.has_inline_asm() || function.pins(target.known_reg("r2")) {
            reserved.add_named(["r2"]);
        }
        if function.frame().returns_twice {
            reserved.add_named(["r31"]);
        }
    }
}

impl InstructionHooks for PowerPc {
    /// To insert the bits of one source under a mask is to insert the other's under its complement, if neither is rotated.
    fn other_commutation(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        immediate: &dyn Fn(usize) -> Option<i64>,
    ) -> Option<Commutation> {
        matches!(target.opcode_name(opcode), "RLWIMI" | "RLWIMI_rec").then_some(())?;
        let (first, last) = (immediate(4)?, immediate(5)?);
        let values = [last.wrapping_add(1) & 31, first.wrapping_sub(1) & 31];
        // No pair of positions selects nothing.
        (immediate(3)? == 0 && values[0] != first)
            .then(|| Commutation::of_sources(opcode, ImmediateEdit::SetTwo { index: 4, values }))
    }
}

impl CheckerHooks for PowerPc {
    fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, _: &dyn FunctionFacts) -> bool {
        target.reg_name(reg) == "rm"
    }
}

impl ResumeHooks for PowerPc {}
impl WaveHooks for PowerPc {}
impl Rules for PowerPc {}
