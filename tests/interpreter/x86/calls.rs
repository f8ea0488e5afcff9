//! Calls on x86-64: their frames, stack maps, statepoints and unwinding.

use super::registers::{RSP, X87, physical};
use crate::interpreter::decoder::{Decoder, Operand};
use crate::interpreter::place::{COUNTERS, IN_TRY, Place};
use crate::interpreter::step::{Formula, Input, Step};

/// The bytes that have been pushed for the next call, and how many of them the unwinder has been told of.
const PUSHED: Place = Place::scalar(COUNTERS + 8, 8);
const DESCRIBED: Place = Place::scalar(COUNTERS + 16, 8);
/// A byte for each x87 register that is listed as live into this block and has not been read. llc keeps such a
/// register on the x87 stack, which must be empty at a call.
const UNREAD: Place = Place::scalar(COUNTERS + 24, 7);

fn add(decoder: &mut Decoder, to: Place, amount: Input) {
    decoder.compute(to, Formula::Sum(|it| it[0].wrapping_add(it[1])), &[Input::Place(to), amount]);
}

pub fn track_x87_stack(decoder: &mut Decoder) {
    let is_entry = decoder.opcode == "liveins:";
    if is_entry {
        decoder.put(UNREAD, Input::Number(0));
    }
    let reads = decoder.explicit.iter().filter(|it| !it.word.is_def && it.word.text.starts_with("$fp"));
    let numbers: Vec<_> = reads.map(|operand| (operand.place().start - X87.start) / 16).collect();
    numbers.into_iter().for_each(|number| decoder.put(UNREAD.part(number, 1), Input::Number(is_entry.into())));
}

pub fn push(decoder: &mut Decoder, value: Input) {
    decoder.show("push", &[value]);
    add(decoder, RSP, Input::Number(8_u128.wrapping_neg()));
    add(decoder, PUSHED, Input::Number(8));
}

pub fn describe(decoder: &mut Decoder, bytes: &Operand) {
    add(decoder, DESCRIBED, bytes.input(8));
}

pub fn destroy_frame(decoder: &mut Decoder) {
    add(decoder, RSP, Input::Place(PUSHED));
    decoder.put(PUSHED, Input::Number(0));
    decoder.put(DESCRIBED, Input::Number(0));
}

pub fn unwind(decoder: &mut Decoder) {
    destroy_frame(decoder);
    decoder.put(IN_TRY, Input::Number(0));
    decoder.receive(physical("rax"), 1);
    decoder.receive(physical("rdx"), 2);
}

fn enter_callee(decoder: &mut Decoder, arguments: &[Input]) {
    decoder.show("call", &[&[RSP, DESCRIBED, UNREAD].map(Input::Place), arguments].concat());
    decoder.clobber();
}

pub fn call(decoder: &mut Decoder) {
    let reads = decoder.implicit.iter().filter(|it| !it.word.is_def && !it.register().is_reserved());
    let arguments: Vec<_> = reads.map(|operand| operand.input(8)).collect();
    enter_callee(decoder, &arguments);
    decoder.may_throw(false);
    decoder.receive(physical("rax"), 0);
}

/// What a stack map records.
enum Location<'a> {
    Constant(i64),
    Register(Operand<'a>),
    Slot(Place),
}

impl Location<'_> {
    fn input(&self) -> Input {
        match self {
            Location::Constant(number) => Input::Number(*number as u128),
            Location::Register(operand) => operand.input(8),
            Location::Slot(place) => Input::Place(*place),
        }
    }
}

/// Takes the first location off `operands`.
fn location<'a>(decoder: &mut Decoder, operands: &mut &[Operand<'a>]) -> Location<'a> {
    let (location, rest) = match *operands {
        [register, rest @ ..] if register.register.is_some() => (Location::Register(*register), rest),
        [kind, number, rest @ ..] if kind.number() == 2 => (Location::Constant(number.number()), rest),
        [_, bytes, slot, offset, rest @ ..] => {
            let place = decoder.slot(slot, offset.number() as usize, bytes.number() as usize);
            (Location::Slot(place.expect("a stack map names only spill slots").lane(0)), rest)
        }
        _ => panic!("a stack map ends in the middle of a location"),
    };
    *operands = rest;
    location
}

/// Takes a count off `operands`, and so many locations.
fn locations<'a>(decoder: &mut Decoder, operands: &mut &[Operand<'a>]) -> Vec<Location<'a>> {
    let Location::Constant(count) = location(decoder, operands) else { panic!("a statepoint lacks a count") };
    (0..count).map(|_| location(decoder, operands)).collect()
}

pub fn stack_map(decoder: &mut Decoder, operands: &[Operand]) {
    let (mut recorded, mut rest) = (vec![operands[0].input(8)], &operands[2..]);
    while !rest.is_empty() {
        recorded.push(location(decoder, &mut rest).input());
    }
    decoder.show("stack map", &recorded);
}

/// The collector moves each pointer, in its slot or its register. A later pass saves that register if the callee
/// does not.
pub fn statepoint(decoder: &mut Decoder, operands: &[Operand]) {
    let (results, rest) = operands.split_at(operands.iter().take_while(|operand| operand.word.is_def).count());
    // The id, the bytes to patch, the count of arguments, the callee, and two constants.
    let mut rest = &rest[8..];
    let (recorded, pointers) = (locations(decoder, &mut rest), locations(decoder, &mut rest));
    let (mut results, mut moves) = (results.iter(), Vec::new());
    let mut shown: Vec<_> = recorded.iter().map(Location::input).collect();
    for pointer in pointers {
        let (home, old) = match pointer {
            Location::Slot(place) => (Some(place), pointer.input()),
            Location::Register(operand) => match results.next() {
                Some(result) => (Some(result.place()), operand.tied_to(result).input(8)),
                None => (None, pointer.input()),
            },
            Location::Constant(_) => (None, pointer.input()),
        };
        let new = decoder.scratch(8, false);
        decoder.compute(new, Formula::Hash(0), &[old, Input::Memory]);
        shown.push(old);
        moves.extend(home.map(|home| Step::Move(home, Input::Place(new))).zip(home));
    }
    enter_callee(decoder, &shown);
    moves.into_iter().for_each(|(step, home)| decoder.step_that_writes(home, step));
    decoder.may_throw(false);
}
