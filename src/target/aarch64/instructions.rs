//! What the passes may do with AArch64's instructions, and how it spills.

use super::AArch64;
use crate::target::{Arg, ClassId, InstView, InstructionHooks, Join, Opcode, Props, Subtarget};

impl InstructionHooks for AArch64 {
    fn is_cheap(&self, target: &Subtarget, inst: &InstView) -> bool {
        match (target.opcode_name(inst.opcode), &inst.args[..]) {
            ("ADDWrs" | "ADDXrs" | "SUBWrs" | "SUBXrs", [_, _, _, Arg::Imm(shift), ..]) => {
                *shift <= 4 && target.has("alu-lsl-fast")
            }
            ("MOVi32imm", _) => true,
            ("MOVi64imm", [_, Arg::Imm(value), ..]) => takes_two_instructions(*value as u64),
            _ => target.desc(inst.opcode).is(Props::CHEAP_AS_MOVE),
        }
    }

    fn should_coalesce(&self, target: &Subtarget, join: &Join) -> bool {
        if join.opcode != Opcode::COPY {
            return true;
        }
        // A copy between the low halves of two registers is how the upper half gets cleared.
        if join.is_between_parts && matches!(target.class_name(join.destination.0), "gpr64" | "gpr64common") {
            return false;
        }
        // A value that crosses a change of streaming mode must not grow into a scalable register.
        let is_scalable = |class| target.class("zpr").is_some_and(|zpr| target.is_subclass(class, zpr));
        let grows =
            join.source.1 != join.destination.1 && (is_scalable(join.source.0) || is_scalable(join.destination.0));
        !(grows && (join.touches)(&|opcode| target.opcode_name(opcode).starts_with("COALESCER_BARRIER")))
    }

    fn spill_level(&self, _: &Subtarget, _: ClassId, _: u64) -> &'static str {
        "base"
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
