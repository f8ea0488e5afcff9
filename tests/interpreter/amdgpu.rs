//! The AMDGPU instructions that the generator writes, and those that passes make of them.

use super::Target;
use super::decoder::{Decoder, Operand};
use super::place::{BORROWED, EXEC, Place, RESERVED, Register, SCALARS, VECTORS};
use super::step::{Formula, Input, Step, hash, mix};
use super::syntax::number_after;

pub static AMDGPU: Target = Target { physical, class, part, clobbered, decode, accompany: |_| {}, unwind: |_| {} };

const VCC: Place = SCALARS.part(4 * 106, 8);
const SCC: Place = SCALARS.part(4 * 108, 4);
const M0: Place = Place::scalar(RESERVED + 8, 4);
const MODE: Place = Place::scalar(RESERVED + 12, 4);

fn physical(name: &str) -> Register {
    let tuple = |bank: Place| bank.part(4 * number_after(name, "gpr").unwrap(), 4 * name.split('_').count());
    Register::physical(match name {
        "exec" => EXEC,
        "exec_lo" => EXEC.part(0, 4),
        "exec_hi" => EXEC.part(4, 4),
        "m0" => M0,
        "mode" => MODE,
        "sgpr32" => Place::scalar(RESERVED + 16, 4),
        "vcc" => VCC,
        "vcc_lo" => VCC.part(0, 4),
        "vcc_hi" => VCC.part(4, 4),
        "scc" => SCC,
        _ if name.starts_with("sgpr") => tuple(SCALARS),
        _ if name.starts_with("vgpr") => tuple(VECTORS),
        _ => panic!("the interpreter does not know ${name}"),
    })
}

fn class(name: &str) -> (usize, bool) {
    (number_after(name, "_").unwrap() / 8, name.starts_with('v'))
}

fn part(index: &str) -> (usize, usize, usize) {
    let bytes = 4 * index.split('_').count();
    (4 * number_after(index, "sub").unwrap(), bytes, bytes)
}

/// Above the first few, every other eight registers are preserved.
fn clobbered() -> Vec<Place> {
    let eights =
        |bank: Place, first: usize, end| (first..end).step_by(16).map(move |number| bank.part(4 * number, 4 * 8));
    let first = [SCALARS.first(4 * 30), VCC, SCC, VECTORS.first(4 * 40)];
    first.into_iter().chain(eights(SCALARS, 40, 96)).chain(eights(VECTORS, 48, 256)).collect()
}

fn inputs(operands: &[&Operand], bytes: usize) -> Vec<Input> {
    operands.iter().map(|operand| operand.input(bytes)).collect()
}

fn decode(decoder: &mut Decoder) {
    let (operands, name) = (decoder.explicit.clone(), decoder.opcode.trim_end_matches("_term"));
    let name = name.trim_end_matches("_e32").trim_end_matches("_e64");
    let exact = |decoder: &mut Decoder, to: &Operand, sources: &[&Operand], function| {
        decoder.compute(to.place(), Formula::Exact(function), &inputs(sources, to.place().bytes.min(16)));
    };
    let multiply_add = |inputs: &[u128]| mix(mix(0, inputs[0]) ^ mix(0, inputs[1]), inputs[2]);
    match (name, &operands[..]) {
        ("S_MOV_B32" | "V_MOV_B32", [to, from]) => decoder.put(to.place().first(4), from.input(4)),
        ("S_MOV_B64" | "S_MOV_B64_IMM_PSEUDO" | "V_MOV_B64_PSEUDO", [to, from]) => {
            decoder.put(to.place().first(8), from.input(8));
        }
        ("WWM_COPY", [to, from]) => decoder.put_all_lanes(to.place(), from.source()),
        ("S_AND_B64", [to, a, b]) => exact(decoder, to, &[a, b], |it| it[0] & it[1]),
        ("S_OR_B64", [to, a, b]) => exact(decoder, to, &[a, b], |it| it[0] | it[1]),
        ("S_XOR_B64", [to, a, b]) => exact(decoder, to, &[a, b], |it| it[0] ^ it[1]),
        ("S_ANDN2_B64", [to, a, b]) => exact(decoder, to, &[a, b], |it| it[0] & !it[1]),
        ("EXIT_STRICT_WWM", [to, saved]) => {
            decoder.put(to.place(), saved.input(8));
            decoder.put(BORROWED, Input::Number(0));
        }
        ("S_OR_SAVEEXEC_B64" | "ENTER_STRICT_WWM", [to, mask]) => {
            let old = decoder.scratch(8, false);
            decoder.put(old, Input::Place(EXEC));
            decoder.compute(EXEC, Formula::Exact(|it| it[0] | it[1]), &[Input::Place(EXEC), mask.input(8)]);
            decoder.put(to.place(), Input::Place(old));
            if name == "ENTER_STRICT_WWM" {
                decoder.compute(BORROWED, Formula::Exact(|it| !it[0]), &[Input::Place(old)]);
            }
        }
        ("V_SET_INACTIVE_B32", [to, _, active, _, inactive, mask]) => {
            let select = Step::Select(to.place(), mask.input(8), [inactive.input(4), active.input(4)]);
            decoder.step_that_writes(to.place(), select);
        }
        ("V_CVT_F32_I32", [to, from]) => {
            decoder.compute(to.place(), Formula::Hash(hash(name)), &[from.input(4), Input::Place(MODE)]);
        }
        ("S_SETREG_IMM32_B32", [mode, _]) => decoder.put(MODE, mode.input(4)),
        ("S_ADD_U32" | "V_ADD_U32", [to, a, b]) => exact(decoder, to, &[a, b], |it| it[0] + it[1]),
        ("V_SUB_U32", [to, a, b]) | ("V_SUBREV_U32", [to, b, a]) => {
            exact(decoder, to, &[a, b], |it| it[0].wrapping_sub(it[1]));
        }
        ("S_BITSET1_B32", [to, bit, old]) => exact(decoder, to, &[bit, &old.tied_to(to)], |it| mix(it[0], it[1])),
        ("V_NOT_B32", [to, from]) => exact(decoder, to, &[from], |it| !it[0]),
        ("V_MAC_F32", [to, a, b, c]) => exact(decoder, to, &[a, b, &c.tied_to(to)], multiply_add),
        ("V_MAD_F32", [to, _, a, _, b, _, c, ..]) | ("V_MADAK_F32" | "V_MADMK_F32", [to, a, b, c]) => {
            exact(decoder, to, &[a, b, c], multiply_add);
        }
        ("V_LSHLREV_B64", [to, count, value]) => exact(decoder, to, &[count, value], |it| mix(it[0], it[1])),
        ("V_MQSAD_PK_U16_U8", [to, a, b, c, _]) => {
            // It writes its result before it has read all its inputs.
            decoder.steps.push(Step::Forget(to.place()));
            decoder.compute(to.place(), Formula::Hash(hash(name)), &inputs(&[a, b, c], 8));
        }
        ("V_ADD_CO_U32", [to, carries, a, b, _]) => {
            let sum = decoder.scratch(5, true);
            decoder.compute(sum, Formula::Exact(|it| it[0] + it[1]), &inputs(&[a, b], 4));
            decoder.put(to.place(), Input::Place(sum.first(4)));
            decoder.step_that_writes(carries.place(), Step::Ballot(carries.place(), sum.part(4, 1)));
        }
        ("V_CMP_LT_I32", [to, a, b]) => {
            let (vote, is_less) = (decoder.scratch(1, true), |it: &[u128]| ((it[0] as i32) < it[1] as i32).into());
            decoder.compute(vote, Formula::Exact(is_less), &inputs(&[a, b], 4));
            decoder.step_that_writes(to.place(), Step::Ballot(to.place(), vote));
        }
        ("V_READFIRSTLANE_B32", [to, from]) => {
            decoder.step_that_writes(to.place(), Step::FirstActive(to.place(), from.source()));
        }
        ("V_READLANE_B32" | "SI_RESTORE_S32_FROM_VGPR", [to, from, lane]) => {
            decoder.put(to.place(), Input::Place(from.source().lane(lane.number() as usize)));
        }
        ("V_WRITELANE_B32" | "SI_SPILL_S32_TO_VGPR", [to, from, lane, old]) => {
            // Whatever the flags say, the machine leaves the other lanes of a physical register alone.
            decoder.put_all_lanes(to.place(), if to.register().is_physical() { to.place() } else { old.source() });
            decoder.put(to.place().lane(lane.number() as usize), from.input(4));
        }
        (_, [register, slot, ..]) if name.starts_with("SI_SPILL_") => spill(decoder, register, slot),
        _ => decode_effect(decoder, &operands),
    }
}

fn spill(decoder: &mut Decoder, register: &Operand, slot: &Operand) {
    let kind = decoder.opcode.trim_start_matches("SI_SPILL_");
    let bits = number_after(kind.trim_start_matches(|c: char| !c.is_ascii_digit()), "").unwrap();
    let is_scalar = kind.starts_with('S');
    let Some(place) = decoder.slot(slot, 0, bits / 8) else { return decoder.fault("a spill names no spill slot") };
    if decoder.storage.slots[&number_after(slot.word.text, "%stack.").unwrap()].is_for_scalars != is_scalar {
        decoder.fault("a slot has the stack id of the other bank");
    }
    let place = if is_scalar { place.lane(0) } else { place };
    let (to, from) = if kind.ends_with("SAVE") { (place, register.source()) } else { (register.place(), place) };
    if kind.starts_with("WWM") {
        decoder.put_all_lanes(to, from);
    } else {
        decoder.put(to, Input::Place(from));
    }
}

/// Memory and control flow.
fn decode_effect(decoder: &mut Decoder, operands: &[Operand]) {
    let exec = Input::Place(EXEC);
    // A pass may add implicit operands after it.
    let first_implicit = decoder.implicit.first().map(|operand| operand.input(16));
    match (decoder.opcode, operands) {
        (name, [to, address, offset, _]) if name.starts_with("GLOBAL_LOAD") && decoder.is_volatile => {
            decoder.show("load", &[exec, address.input(8), offset.input(4)]);
            decoder.receive(to.register(), 0);
        }
        (name, [to, address, offset, _]) if name.contains("_LOAD_") => {
            decoder.compute(to.place(), Formula::Hash(0), &[address.input(8), offset.input(4), Input::Memory]);
        }
        (name, [address, value, offset, _]) if name.starts_with("GLOBAL_STORE") => {
            decoder.show(name, &[exec, address.input(8), offset.input(4), value.input(16)]);
            decoder.steps.push(Step::ChangeMemory);
        }
        ("S_NOP", _) => decoder.show("nop", &[]),
        ("S_SENDMSG", _) => decoder.show("message", &[exec, Input::Place(M0)]),
        ("SI_CALL", [_, callee, ..]) => {
            decoder.show("call", &[exec, callee.input(8), first_implicit.unwrap()]);
            decoder.clobber();
            decoder.receive(physical("vgpr0"), 0);
        }
        ("SI_RETURN", _) => {
            decoder.show("return", &[exec, first_implicit.unwrap()]);
            decoder.steps.push(Step::Return);
        }
        ("S_CMP_EQ_U32", [a, b]) => decoder.compute(SCC, Formula::CommutativeHash(0), &inputs(&[a, b], 4)),
        (name @ ("S_CBRANCH_SCC0" | "S_CBRANCH_SCC1"), [to]) => {
            decoder.branch(&[Input::Place(SCC)], name.ends_with('0'), to.block());
        }
        ("S_CBRANCH_EXECNZ", [to]) => decoder.steps.push(Step::Branch(exec, to.block())),
        ("S_CBRANCH_EXECZ", [to]) => {
            let is_zero = decoder.scratch(1, false);
            decoder.compute(is_zero, Formula::Exact(|it| (it[0] == 0).into()), &[exec]);
            decoder.steps.push(Step::Branch(Input::Place(is_zero), to.block()));
        }
        ("S_BRANCH", [to]) => decoder.steps.push(Step::Branch(Input::Number(1), to.block())),
        (name, _) => panic!("the interpreter does not know {name} with {} operands", operands.len()),
    }
}
