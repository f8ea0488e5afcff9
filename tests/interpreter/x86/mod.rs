//! The x86-64 instructions that the generator writes, and those that passes make of them.

mod arguments;
mod calls;
mod registers;

use super::Target;
use super::decoder::Decoder;
use super::step::{Formula, Input, Step, hash, mix};
use super::syntax::number_after;
use arguments::Argument;
use registers::{EFLAGS, class, clobbered, part, physical};

pub static X86: Target = Target { physical, class, part, clobbered, decode, accompany, unwind: calls::unwind };

fn accompany(decoder: &mut Decoder) {
    calls::track_x87_stack(decoder);
    let names: Vec<_> = decoder.explicit.iter().map(|operand| operand.word.text).collect();
    let has_no_encoding = ["liveins:", "KILL", "STACKMAP", "STATEPOINT", "INLINEASM", "INLINEASM_BR"];
    if !has_no_encoding.contains(&decoder.opcode) && !registers::have_encoding(&names) {
        decoder.fault("a high byte stands beside a register that needs a REX prefix");
    }
}

/// `ADD32rm` is `ADD` on 4 bytes.
fn stem_and_bytes(opcode: &str) -> (&str, usize) {
    let (stem, rest) = opcode.split_at(opcode.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(opcode.len()));
    let bits = match stem {
        "MOVSS" | "MULSS" => 32,
        "MOVAPS" | "MOVUPS" | "PADDD" => 128,
        _ => number_after(rest, "").unwrap_or(8),
    };
    (stem, bits / 8)
}

/// Each even condition tests a bit of the flags, and the next is its opposite.
fn holds(flags: u128, condition: u128) -> bool {
    (flags >> (condition / 2) ^ condition) & 1 != 0
}

fn decode(decoder: &mut Decoder) {
    let operands = decoder.explicit.clone();
    match (decoder.opcode, &operands[..]) {
        ("ADJCALLSTACKDOWN64", _) => {}
        ("ADJCALLSTACKUP64", _) => calls::destroy_frame(decoder),
        ("CFI_INSTRUCTION", [bytes]) => calls::describe(decoder, bytes),
        ("CALL64pcrel32", _) => calls::call(decoder),
        ("STACKMAP", _) => calls::stack_map(decoder, &operands),
        ("STATEPOINT", _) => calls::statepoint(decoder, &operands),
        ("RET", [_, result]) => {
            decoder.show("return", &[result.input(4)]);
            decoder.steps.push(Step::Return);
        }
        ("JMP_1", [to]) => decoder.steps.push(Step::Branch(Input::Number(1), to.block())),
        ("JCC_1", [to, condition]) => {
            let tested = [Input::Place(EFLAGS), Input::Number(condition.number() as u128 / 2)];
            decoder.branch(&tested, condition.number() % 2 == 1, to.block());
        }
        (opcode, _) if opcode.contains("_Fp") => decode_x87(decoder, &arguments::all(&operands)),
        _ => decode_operation(decoder, &arguments::all(&operands)),
    }
}

fn decode_operation(decoder: &mut Decoder, arguments: &[Argument]) {
    let (opcode, flags) = (decoder.opcode, Input::Place(EFLAGS));
    let (stem, bytes) = stem_and_bytes(opcode);
    match (stem, arguments) {
        ("MOV", [to]) => to.write(decoder, bytes, Input::Number(0)),
        ("V" | "F", [to]) if matches!(opcode, "V_SET0" | "FsFLD0SS") => to.write(decoder, 16, Input::Number(0)),
        ("MOV", [to, Argument::Plain(number)]) if opcode.ends_with("i32") => {
            to.write(decoder, bytes, Input::Number((number.number() as i32 as u64).into()));
        }
        ("MOV" | "MOVSS" | "MOVAPS" | "MOVUPS", [to, from]) => {
            let value = from.read(decoder, bytes);
            to.write(decoder, if opcode == "MOV32ri64" { 8 } else { bytes }, value);
        }
        ("MOVZX", [to, from]) => {
            let byte = from.read(decoder, 1);
            to.compute(decoder, bytes, Formula::Exact(|it| it[0]), &[byte]);
        }
        ("MOVSX", [to, from]) => {
            let half = from.read(decoder, 4);
            to.compute(decoder, bytes, Formula::Exact(|it| (it[0] as i32 as u64).into()), &[half]);
        }
        ("LEA", [to, address]) => {
            let sum = decoder.scratch(to.plain().place().bytes, false);
            address.address(decoder, sum);
            to.write(decoder, sum.bytes, Input::Place(sum));
        }
        ("CMP", [a, b]) => {
            let inputs = [a.read(decoder, bytes), b.read(decoder, bytes)];
            decoder.compute(EFLAGS, Formula::Exact(|it| mix(it[0], it[1])), &inputs);
        }
        ("TEST", [a, b]) => {
            let inputs = [a.read(decoder, bytes), b.read(decoder, bytes)];
            decoder.compute(EFLAGS, Formula::Exact(|it| mix(it[0] & it[1], 0)), &inputs);
        }
        ("SETCC", [to, condition]) => {
            let inputs = [flags, condition.plain().input(1)];
            to.compute(decoder, 1, Formula::Exact(|it| holds(it[0], it[1]).into()), &inputs);
        }
        ("MUL", [factor]) => {
            let (product, [low, high]) = (decoder.scratch(8, false), ["eax", "edx"].map(physical));
            let inputs = [factor.read(decoder, 4), Input::Place(low.place)];
            decoder.compute(product, Formula::CommutativeHash(0), &inputs);
            for (half, offset) in [(low, 0), (high, 4)] {
                decoder.put(half.place, Input::Place(product.part(offset, 4)));
                decoder.finish_write(half);
            }
        }
        ("PUSH", [value]) => {
            let value = value.read(decoder, 8);
            calls::push(decoder, value);
        }
        _ => decode_two_address(decoder, arguments),
    }
}

/// The flags that these leave are never read.
fn decode_two_address(decoder: &mut Decoder, arguments: &[Argument]) {
    let (stem, bytes) = stem_and_bytes(decoder.opcode);
    let (to, first, others) = match arguments {
        [to @ Argument::Memory(_), others @ ..] => (to, *to, others),
        [to, tied, others @ ..] => (to, Argument::Plain(tied.plain().tied_to(to.plain())), others),
        _ => panic!("the interpreter does not know {}", decoder.opcode),
    };
    let mut inputs: Vec<_> = [&first].into_iter().chain(others).map(|it| it.read(decoder, bytes)).collect();
    let formula = match stem {
        "ADD" => Formula::Sum(|it| it[0] + it[1]),
        "SUB" => Formula::Sum(|it| it[0].wrapping_sub(it[1])),
        "INC" => Formula::Sum(|it| it[0] + 1),
        "SHL" => Formula::Sum(|it| it[0] << it[1]),
        "AND" | "IMUL" | "PADDD" | "MULSS" => Formula::CommutativeHash(hash(stem)),
        "SHR" => {
            inputs.push(Input::Place(physical("cl").place));
            Formula::Hash(hash(stem))
        }
        "CMOV" => {
            inputs.push(Input::Place(EFLAGS));
            Formula::Exact(|it| it[usize::from(holds(it[3], it[2]))])
        }
        _ => panic!("the interpreter does not know {}", decoder.opcode),
    };
    to.compute(decoder, bytes, formula, &inputs);
}

/// A double has other bits in memory than in a register, where it takes eight of the ten bytes.
fn decode_x87(decoder: &mut Decoder, arguments: &[Argument]) {
    let opcode = decoder.opcode;
    let convert = Formula::Exact(|it| (!it[0] as u64).into());
    let mut compute = |to: &Argument, bytes, formula, sources: &[&Argument], source_bytes| {
        let inputs: Vec<_> = sources.iter().map(|source| source.read(decoder, source_bytes)).collect();
        to.compute(decoder, bytes, formula, &inputs);
    };
    match (opcode, arguments) {
        ("LD_Fp80m" | "ST_FpP80m", [to, from]) => compute(to, 10, Formula::Exact(|it| it[0]), &[from], 10),
        ("LD_Fp64m", [to, from]) => compute(to, 10, convert, &[from], 8),
        ("ST_Fp64m", [to, from]) => compute(to, 8, convert, &[from], 8),
        ("LD_Fp064" | "LD_Fp080", [to]) => compute(to, 10, Formula::Exact(|_| 0), &[], 0),
        ("LD_Fp180", [to]) => compute(to, 10, Formula::Hash(hash("one")), &[], 0),
        ("ADD_Fp80", [to, a, b]) => compute(to, 10, Formula::CommutativeHash(0), &[a, b], 10),
        ("SUB_Fp80", [to, a, b]) => compute(to, 10, Formula::Hash(0), &[a, b], 10),
        ("MUL_Fp64", [to, a, b]) => {
            compute(
                to,
                10,
                Formula::Exact(|it| ((mix(0, it[0]).wrapping_add(mix(0, it[1]))) as u64).into()),
                &[a, b],
                10,
            );
        }
        _ => panic!("the interpreter does not know {opcode}"),
    }
}
