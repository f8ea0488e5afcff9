//! The facts about a target that no table has, and that are the same on every subtarget.

use super::table_file::TableFile;
use super::{RegisterFile, Resuming};

pub struct Description {
    /// The name of its folder, which is LLVM's name for the target in lower case.
    pub name: &'static str,
    pub(super) tables: TableFile,
    /// The values of `-march` that are not the first word of a triple, each with that word.
    pub arch_flags: &'static [(&'static str, &'static str)],
    /// The registers that hold values. Any other is special: nothing is known of its parts. With none, they
    /// are worked out from the classes.
    pub register_files: &'static [RegisterFile],
    /// The registers that only some encodings can name.
    pub awkward_registers: &'static [&'static str],
    /// Whether an early-clobber result may not share a register even with an undefined input.
    pub forbids_any_overlap: bool,
    /// How many of the first bits of a scalable slot are the same element whatever the length of a vector is.
    pub least_vector_bits: u32,
    /// Whether the prologue saves two callee-saved registers of a kind with one instruction.
    pub saves_in_pairs: bool,
    /// Whether an entry of a jump table may be given another block, as with `getJumpTableIndex`.
    pub retargets_jump_tables: bool,
    /// Whether llc may exchange the operands of a comparison to fold one, and then changes the conditions that follow.
    pub swaps_folded_compares: bool,
    /// The values of `target-abi`, if it changes the stack's alignment or the callee-saved registers in a way that
    /// only the hooks know.
    pub abis: &'static [&'static str],
    /// A feature that may be on when the code runs, unless a list turns it off.
    pub runtime_feature: Option<&'static str>,
    /// The fields of `machineFunctionInfo` in llc's order, each with what is printed when the input lacks it. That is
    /// empty for a field that is then left out.
    pub default_info: &'static [(&'static str, &'static str)],
    /// Those of the fields that the rounds of allocation fill in.
    pub allocation_fields: &'static [&'static str],
    /// The field that lists the registers whose inactive lanes the prologue must save.
    pub whole_wave_field: &'static str,
    /// `getVRegFlagValue`: the flags that a virtual register may carry in `registers:`.
    pub register_flags: &'static [&'static str],
    /// Whether llc works out `maxCallFrameSize` as soon as it has read a function that lacks it.
    pub measures_calls_on_reading: bool,
    /// What it takes for llc to carry on from MIR.
    pub resuming: Resuming,
    /// The starts of the names of opcodes that no allocator makes, each with the pass of llc that does.
    pub foreign_opcodes: &'static [(&'static str, &'static str)],
    /// Likewise for opcodes that no allocator removes.
    pub lowered_opcodes: &'static [(&'static str, &'static str)],
}

impl Description {
    /// A target with nothing special about it.
    pub(super) const fn new(name: &'static str, tables: TableFile) -> Description {
        Description {
            name,
            tables,
            arch_flags: &[],
            register_files: &[],
            awkward_registers: &[],
            forbids_any_overlap: false,
            least_vector_bits: 128,
            saves_in_pairs: false,
            retargets_jump_tables: false,
            swaps_folded_compares: false,
            abis: &[],
            runtime_feature: None,
            default_info: &[],
            allocation_fields: &[],
            whole_wave_field: "",
            register_flags: &[],
            measures_calls_on_reading: false,
            resuming: Resuming::UNKNOWN,
            foreign_opcodes: &[],
            lowered_opcodes: &[],
        }
    }
}
