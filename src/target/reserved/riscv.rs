//! RISC-V's ABIs, its frame pointer and base pointer, and the registers that features set aside.

use super::Reserved;
use crate::target::{FunctionFacts, Subtarget};

impl Subtarget {
    /// The end of the ABI's name: `e`, `f`, `d` or nothing. As in llc, one that does not fit the processor is ignored.
    pub(in crate::target) fn riscv_abi(&self) -> &'static str {
        let stem = if self.triple.is_64_bit { "lp64" } else { "ilp32" };
        let asked = self.module.abi.strip_prefix(stem);
        match asked {
            _ if self.has("e") => "e",
            Some(asked @ ("" | "e" | "f" | "d")) => asked,
            _ => ["d", "f"].into_iter().find(|feature| self.has(feature)).unwrap_or(""),
        }
    }
}

pub fn reserve(subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
    let (frame, realigns) = (function.frame(), function.realigns_stack(subtarget));
    let has_frame_pointer = function.has_frame_pointer(realigns);
    if has_frame_pointer {
        reserved.add_named(["x8"]);
    }
    // The frame may get vector slots, whose size is not known. So the room for arguments is made at each call.
    let moves_at_calls = has_frame_pointer && subtarget.has("zve32x") && frame.max_call_frame_size != Some(0);
    if realigns && (frame.has_variable_sized_objects || moves_at_calls) {
        reserved.add_named(["x9"]);
    }
    if function.calling_convention() == "graalcc" {
        reserved.add_named(["x23", "x27"]);
    }
    if subtarget.has("e") {
        reserved.add_run("x0", 16..32);
    }
    for number in (1..32).filter(|number| subtarget.has(&format!("reserve-x{number}"))) {
        reserved.add_run("x0", number..number + 1);
    }
}
