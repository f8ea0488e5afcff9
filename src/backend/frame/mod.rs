//! `prologepilog`: lays out the stack frame, builds and removes it, and turns frame indexes into addresses.
//!
//! It needs allocated x86-64 System V code. From high addresses to low, a frame holds:
//!
//! ```text
//! stack arguments | return address | frame pointer | saved registers | guard | locals, spills | outgoing arguments
//! ```
//!
//! Offsets of objects count from the first stack argument, as MIR records them.

mod addresses;
mod debug_values;
mod entry_and_exit;
mod layout;
mod probes;
pub(super) mod protector;
pub mod shrink_wrap;
mod survey;

pub(super) use survey::is_plain_call;

use super::require_lowering;
use crate::mir::{Diagnostic, FrameFlags, Function};
use crate::pass::Context;
use crate::target::{FrameShape, Lowering, PhysReg};

/// All that is decided about a frame before any instruction is written.
struct Plan {
    lowering: Lowering,
    shape: FrameShape,
    /// What the stack pointer is a multiple of at each call.
    stack_alignment: u64,
    /// The registers to preserve, without a frame pointer that is set up. The last is pushed first.
    saved: Vec<PhysReg>,
    /// Whether the frame has room for all outgoing arguments, so that calls leave the stack pointer alone.
    holds_arguments: bool,
    /// Whether nothing overwrites the bytes just below the stack pointer.
    has_red_zone: bool,
    /// Whether unwind directives are written.
    describes: bool,
    /// The size of a guard page, if the prologue must touch each page that it claims.
    probe_interval: Option<i64>,
}

impl Plan {
    fn saved_bytes(&self) -> i64 {
        self.saved.len() as i64 * Lowering::WORD
    }

    /// What the prologue pushes.
    fn pushed_bytes(&self) -> i64 {
        self.saved_bytes() + i64::from(self.shape.has_frame_pointer) * Lowering::WORD
    }

    /// Whether each move of the stack pointer needs a directive.
    fn describes_stack_pointer(&self) -> bool {
        self.describes && !self.shape.has_frame_pointer
    }
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    if function.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID) {
        return Err(function.error(format!("the frame of '{}' has been built already", function.name)));
    }
    let plan = survey::plan(function, lowering)?;
    let lowered = layout::assign_offsets(function, &plan, context.tuning.level > 0)?;
    let loops = entry_and_exit::insert(function, &plan, lowered)?;
    addresses::resolve(function, &plan)?;
    for probes in &loops {
        probes.close(function);
        context.analyses.dominators = None;
    }
    function.frame.flags |= FrameFlags::CALLEE_SAVED_INFO_VALID;
    function.frame.save_points.clear();
    function.frame.restore_points.clear();
    Ok(())
}
