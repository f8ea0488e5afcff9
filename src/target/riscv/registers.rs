//! RISC-V's ABIs, its frame pointer and base pointer, and the registers that features set aside.

use super::RiscV;
use crate::target::{FunctionFacts, RegisterHooks, Reserved, Subtarget, VectorWidths};

impl RegisterHooks for RiscV {
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let (frame, realigns) = (function.frame(), function.realigns_stack(target));
        let has_frame_pointer = function.has_frame_pointer(realigns);
        if has_frame_pointer {
            reserved.add_named(["x8"]);
        }
        // The frame may get vector slots, whose size is not known. So the room for arguments is made at each call.
        let moves_at_calls = has_frame_pointer && target.has("zve32x") && frame.max_call_frame_size != Some(0);
        if realigns && (frame.has_variable_sized_objects || moves_at_calls) {
            reserved.add_named(["x9"]);
        }
        if function.calling_convention() == "graalcc" {
            reserved.add_named(["x23", "x27"]);
        }
        if target.has("e") {
            reserved.add_run("x0", 16..32);
        }
        for number in (1..32).filter(|number| target.has(&format!("reserve-x{number}"))) {
            reserved.add_run("x0", number..number + 1);
        }
    }

    fn stack_alignment(&self, target: &Subtarget) -> u64 {
        if abi(target) == "e" { 4 << u8::from(target.triple.is_64_bit) } else { 16 }
    }

    fn platform(&self, target: &Subtarget, saves_all: bool) -> String {
        let base = match abi(target) {
            _ if saves_all => {
                [target.by_feature(&[("e", "-e")]), target.by_feature(&[("d", "-d"), ("f", "-f")])].concat()
            }
            "" => String::new(),
            abi => format!("-{abi}"),
        };
        let width = if target.triple.is_64_bit { "64" } else { "32" };
        format!("{width}{base}{}", target.by_feature(&[("zve32x", "-v")]))
    }

    fn unjudged(&self, target: &Subtarget, feature: &str) -> Option<&'static str> {
        let contradicts = matches!(feature, "+64bit" | "-64bit") && target.has("64bit") != target.triple.is_64_bit;
        contradicts.then_some("it contradicts the triple")
    }

    fn vector_widths(&self, target: &Subtarget) -> VectorWidths {
        if !target.has("zve32x") {
            return VectorWidths { fixed: 0, scalable: 0 };
        }
        let least = (5..=16).rev().map(|power| 1 << power).find(|bits| target.has(&format!("zvl{bits}b")));
        VectorWidths { fixed: 8 * least.unwrap_or(32), scalable: 8 * 64 }
    }
}

/// The end of the ABI's name: `e`, `f`, `d` or nothing. As in llc, one that does not fit the processor is ignored.
fn abi(target: &Subtarget) -> &'static str {
    let stem = if target.triple.is_64_bit { "lp64" } else { "ilp32" };
    let asked = target.module.abi.strip_prefix(stem);
    match asked {
        _ if target.has("e") => "e",
        Some(asked @ ("" | "e" | "f" | "d")) => asked,
        _ => ["d", "f"].into_iter().find(|feature| target.has(feature)).unwrap_or(""),
    }
}
