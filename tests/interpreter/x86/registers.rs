//! The registers of x86-64.

use crate::interpreter::place::{Place, RESERVED, Register, SCALARS};
use crate::interpreter::syntax::number_after;

/// The names of 8, 4, 2 and 1 bytes of the old registers, and of their high byte. The others have regular names.
const OLD: [[&str; 5]; 7] = [
    ["rax", "eax", "ax", "al", "ah"],
    ["rcx", "ecx", "cx", "cl", "ch"],
    ["rdx", "edx", "dx", "dl", "dh"],
    ["rbx", "ebx", "bx", "bl", "bh"],
    ["rbp", "ebp", "bp", "bpl", ""],
    ["rsi", "esi", "si", "sil", ""],
    ["rdi", "edi", "di", "dil", ""],
];
const INDEXES: [&str; 4] = ["sub_32bit", "sub_16bit", "sub_8bit", "sub_8bit_hi"];

pub const RSP: Place = Place::scalar(RESERVED + 8, 8);
const XMM: Place = SCALARS.part(128, 16 * 16);
pub const X87: Place = SCALARS.part(384, 7 * 16);
pub const EFLAGS: Place = SCALARS.part(496, 8);

pub fn physical(name: &str) -> Register {
    let view = |whole: Place, which: usize| {
        let (offset, bytes, affected) = if which == 0 { (0, 8, 8) } else { part(INDEXES[which - 1]) };
        Register { footprint: whole.part(offset, affected), ..Register::physical(whole.part(offset, bytes)) }
    };
    for (number, names) in OLD.iter().enumerate() {
        if let Some(which) = names.iter().position(|&it| it == name) {
            return view(SCALARS.part(8 * number, 8), which);
        }
    }
    if let Some(which) = ["rsp", "esp", "sp", "spl"].iter().position(|&it| it == name) {
        return view(RSP, which);
    }
    if let Some(number) = name.strip_prefix('r').and_then(|rest| number_after(rest, "")) {
        let which = ['d', 'w', 'b'].iter().position(|&suffix| name.ends_with(suffix)).map_or(0, |it| it + 1);
        return view(SCALARS.part(8 * number, 8), which);
    }
    Register::physical(match (name, number_after(name, "xmm"), number_after(name, "fp")) {
        (_, Some(number), _) => XMM.part(16 * number, 16),
        (_, _, Some(number)) => X87.part(16 * number, 10),
        ("eflags", ..) => EFLAGS,
        // No instruction here changes their meaning.
        ("rip" | "ssp" | "mxcsr" | "fpsw" | "fpcw", ..) => Place::scalar(RESERVED + 16, 8),
        _ => panic!("the interpreter does not know ${name}"),
    })
}

pub fn class(name: &str) -> (usize, bool) {
    let bits = if name.starts_with("rfp") { 80 } else { number_after(name, "r").unwrap() };
    (bits / 8, false)
}

pub fn part(index: &str) -> (usize, usize, usize) {
    [(0, 4, 8), (0, 2, 2), (0, 1, 1), (1, 1, 1)][INDEXES.iter().position(|&it| it == index).unwrap()]
}

pub fn clobbered() -> Vec<Place> {
    SCALARS.without(&["rbx", "rbp", "r12", "r13", "r14", "r15"].map(|name| physical(name).place))
}

/// Whether one instruction can name all of `operands`: the REX prefix that some need gives the code of a high byte
/// another meaning.
pub fn have_encoding(operands: &[&str]) -> bool {
    let is_high = |name: &&str| matches!(*name, "$ah" | "$bh" | "$ch" | "$dh");
    let is_numbered = |name: &str| name.strip_prefix("$r").is_some_and(|rest| number_after(rest, "").is_some());
    let needs_rex = |name: &&str| matches!(*name, "$sil" | "$dil" | "$bpl" | "$spl") || is_numbered(name);
    !(operands.iter().any(is_high) && operands.iter().any(needs_rex))
}
