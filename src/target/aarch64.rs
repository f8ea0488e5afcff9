//! Hooks for AArch64.

use super::{Arg, FunctionFacts, Hooks, InstView, Join, Opcode, Props, RegisterFile, Reserved, Subtarget, Triple};

pub struct AArch64;

impl Hooks for AArch64 {
    fn defaults(&self, _: Triple) -> (&'static str, &'static str) {
        ("generic", "")
    }

    fn variant(&self, _: &Subtarget) -> &'static str {
        "base"
    }

    fn pointer_class(&self, _: &Subtarget) -> &'static str {
        "gpr64sp"
    }

    fn register_files(&self) -> &'static [RegisterFile] {
        const FILES: &[RegisterFile] = &[
            RegisterFile { clears: true, ..RegisterFile::plain("gpr64all") },
            RegisterFile { clears: true, scalable: true, ..RegisterFile::plain("zpr") },
        ];
        FILES
    }

    fn pair_transfer(&self, subtarget: &Subtarget, opcode: Opcode) -> Option<u32> {
        match subtarget.opcode_name(opcode) {
            "STPWi" | "LDPWi" => Some(32),
            "STPXi" | "LDPXi" => Some(64),
            _ => None,
        }
    }

    fn exception_registers(&self) -> &'static [&'static str] {
        &["x0", "x1"]
    }

    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        super::reserved::aarch64::reserve(subtarget, function, reserved);
    }

    fn is_cheap(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        match (subtarget.opcode_name(inst.opcode), &inst.args[..]) {
            ("ADDWrs" | "ADDXrs" | "SUBWrs" | "SUBXrs", [_, _, _, Arg::Imm(shift), ..]) => {
                *shift <= 4 && subtarget.has("alu-lsl-fast")
            }
            ("MOVi32imm", _) => true,
            ("MOVi64imm", [_, Arg::Imm(value), ..]) => takes_two_instructions(*value as u64),
            _ => subtarget.desc(inst.opcode).is(Props::CHEAP_AS_MOVE),
        }
    }

    fn should_coalesce(&self, subtarget: &Subtarget, join: &Join) -> bool {
        if join.copy.opcode != Opcode::COPY {
            return true;
        }
        // A copy between the low halves of two registers is how the upper half gets cleared.
        let has_sub = |arg: &Arg| matches!(arg, Arg::Virt { sub, .. } if sub.is_some());
        if matches!(subtarget.class_name(join.destination.0), "gpr64" | "gpr64common")
            && join.copy.args[..2].iter().all(has_sub)
        {
            return false;
        }
        // A value that crosses a change of streaming mode must not grow into a scalable register.
        let is_scalable = |class| subtarget.class("zpr").is_some_and(|zpr| subtarget.is_subclass(class, zpr));
        let grows =
            join.source.1 != join.destination.1 && (is_scalable(join.source.0) || is_scalable(join.destination.0));
        !(grows && (join.touches)(&|opcode| subtarget.opcode_name(opcode).starts_with("COALESCER_BARRIER")))
    }

    fn stack_ids(&self) -> &'static [&'static str] {
        &["scalable-vector", "scalable-predicate-vector", "noalloc"]
    }
}

/// Whether two instructions can build `value`: two moves of 16 bits, or a bit pattern and one such move.
fn takes_two_instructions(value: u64) -> bool {
    let shifts = [0, 16, 32, 48];
    let chunk = |shift: u32| value >> shift & 0xffff;
    let count = |wanted: u64| shifts.iter().filter(|&&shift| chunk(shift) == wanted).count();
    let patched =
        |shift: u32| [0, 0xffff, chunk((shift + 32) % 64)].map(|filler| value & !(0xffff << shift) | filler << shift);
    count(0).max(count(0xffff)) >= 2
        || is_bit_pattern(value)
        || shifts.into_iter().flat_map(patched).any(is_bit_pattern)
}

/// Whether `value` is a logical immediate: one rotated run of ones, repeated.
pub(super) fn is_bit_pattern(value: u64) -> bool {
    let runs = (value & !value.rotate_left(1)).count_ones();
    runs.is_power_of_two() && value.rotate_left(64 / runs) == value
}
