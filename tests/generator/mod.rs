//! Random valid machine functions, as MIR text. The same machine, form and seed always give the same function.
//!
//! `flow` or `divergence` draws the blocks and edges, and `early_exits` makes some of them leave early. `builder` fills
//! the blocks from the templates of a `machine`, and `code` holds and prints the result. `repair` then meets the rules
//! that need dataflow. Nothing here uses rac, so it shares none of rac's faults.
//!
//! Every function returns its first argument, and has at least one block that returns.

mod amdgpu;
mod builder;
mod code;
mod divergence;
mod early_exits;
mod flow;
mod machine;
mod repair;
mod x86;

pub use amdgpu::AMDGPU;
pub use machine::Machine;
pub use x86::X86;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    /// As after instruction selection: phis, one whole definition of each register, ties not yet joined.
    Ssa,
    /// As before the coalescer: copies in the place of phis, redefinitions, and definitions of subregisters.
    Lowered,
}

/// One YAML document, with a function named `f` and the seed. Any number of them make a file.
pub fn function(machine: &'static Machine, form: Form, seed: u64) -> String {
    let mut code = builder::build(machine, form, fastrand::Rng::with_seed(seed));
    repair::mark_undefined_reads(&mut code);
    repair::separate_values(&mut code);
    let is_ssa = form == Form::Ssa;
    let header = machine.header;
    format!("---\nname: f{seed}\ntracksRegLiveness: true\nisSSA: {is_ssa}\n{header}{code}...\n")
}
