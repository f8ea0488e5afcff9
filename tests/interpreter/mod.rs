//! Runs a generated function, or an allocation of it, on concrete values. It shares no code with rac.
//!
//! The machine is an array of bytes, each of which holds a number or is undefined. `syntax` parses a line of MIR,
//! `decoder` and a target's module turn it into steps on that array, `program` puts those into blocks, and `run`
//! executes them. What a run shows to the world is its trace: stores, calls, asm statements, branch conditions and the
//! result. An allocation behaves as its original if its trace has every byte that is defined in the original's.
//!
//! The world is made of hashes. They stand for the arguments, for memory, for what a call returns and whether it
//! throws, and for operations that have no other form to agree with. They also steer each branch that the whole wave
//! takes, so that a few runs cover many paths.
//!
//! Whatever a later pass may destroy becomes undefined: a register that is killed, dead or not live into a block.

mod amdgpu;
mod decoder;
mod place;
mod program;
mod run;
mod step;
mod storage;
mod syntax;
mod x86;

pub use amdgpu::AMDGPU;
pub use program::{Program, Reader};
pub use x86::X86;

use decoder::Decoder;
use place::Register;
use run::{Run, Sight};

/// What the interpreter knows of a target.
pub struct Target {
    /// Takes a name without its `$`.
    physical: fn(&str) -> Register,
    /// The bytes of a register of a class, and whether each thread has its own.
    class: fn(&str) -> (usize, bool),
    /// The offset and the bytes of a subregister index, and the bytes that a write of it affects.
    part: fn(&str) -> (usize, usize, usize),
    /// The bytes that a call with the standard mask does not preserve.
    clobbered: fn() -> Vec<place::Place>,
    /// Adds the steps of any line that is not the same on all targets.
    decode: fn(&mut Decoder),
    /// Adds the steps that any line has beside its own. The list of live-ins is a line too.
    accompany: fn(&mut Decoder),
    /// The steps by which the unwinder prepares a landing pad.
    unwind: fn(&mut Decoder),
}

/// A run ends after so many blocks, as a function may loop for ever.
const MOST_BLOCKS: usize = 60;

/// The traces of a function on some inputs.
pub struct Behaviour {
    traces: Vec<Vec<Sight>>,
}

impl Behaviour {
    pub fn of(program: &Program, runs: u64) -> Behaviour {
        let trace = |seed| {
            let mut run = Run::new(program, seed, None);
            run.execute(MOST_BLOCKS).unwrap_or_else(|fault| panic!("a generated function is not right: {fault}"));
            run.trace
        };
        Behaviour { traces: (0..runs).map(trace).collect() }
    }

    /// The first thing that `program` does otherwise.
    pub fn difference(&self, program: &Program) -> Option<String> {
        for (seed, trace) in (0..).zip(&self.traces) {
            let mut run = Run::new(program, seed, Some(trace));
            // An allocator may put blocks on edges.
            if let Err(fault) = run.execute(4 * MOST_BLOCKS) {
                return Some(format!("in run {seed}, {fault}"));
            }
            if run.trace.len() < trace.len() {
                return Some(format!("in run {seed}, it ends after {} of {} effects", run.trace.len(), trace.len()));
            }
        }
        None
    }
}
