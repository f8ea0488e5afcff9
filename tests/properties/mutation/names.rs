//! The names of registers and slots in a line of MIR, and others that could stand for them.

use std::ops::Range;

use fastrand::Rng;

/// The names of 8, 4, 2 and 1 bytes of some x86 registers.
const WIDTHS: [[&str; 4]; 8] = [
    ["$rax", "$eax", "$ax", "$al"],
    ["$rcx", "$ecx", "$cx", "$cl"],
    ["$rdx", "$edx", "$dx", "$dl"],
    ["$rbx", "$ebx", "$bx", "$bl"],
    ["$rsi", "$esi", "$si", "$sil"],
    ["$rdi", "$edi", "$di", "$dil"],
    ["$r8", "$r8d", "$r8w", "$r8b"],
    ["$r14", "$r14d", "$r14w", "$r14b"],
];
const HIGH_BYTES: [&str; 3] = ["$ah", "$ch", "$dh"];

/// Where the line names something that starts with `sigil`, but for its memory operand.
pub fn names(line: &str, sigil: &str) -> Vec<Range<usize>> {
    let line = line.split(" :: ").next().unwrap();
    let is_outside = |c: char| !(c.is_ascii_alphanumeric() || c == '_');
    let name = |(start, _): (usize, _)| {
        let rest = &line[start + sigil.len()..];
        start..start + sigil.len() + rest.find(is_outside).unwrap_or(rest.len())
    };
    line.match_indices(sigil).map(name).collect()
}

/// The registers that an allocator may have chosen. The descriptor fixes most implicit ones.
pub fn registers(line: &str) -> Vec<Range<usize>> {
    let end = line.find("implicit").unwrap_or(line.len());
    let mut all = names(&line[..end], "$");
    // `$0` is in the comment on a tied operand of an asm statement.
    let others = ["$0", "$noreg", "$rsp", "$rip", "$exec", "$exec_lo", "$exec_hi", "$m0", "$sgpr32"];
    all.retain(|range| !others.contains(&&line[range.clone()]));
    all
}

fn width(register: &str) -> Option<(usize, usize)> {
    (0..).zip(&WIDTHS).find_map(|(row, names)| Some((row, names.iter().position(|&name| name == register)?)))
}

/// The bank, the first number and the length of a register or a tuple that is named by numbers.
fn numbered(register: &str) -> Option<(&str, usize, usize)> {
    let first = register[1..].split('_').next()?;
    let bank = ["vgpr", "sgpr", "xmm", "fp"].into_iter().find(|bank| first.starts_with(bank))?;
    Some((bank, first[bank.len()..].parse().ok()?, register.split('_').count()))
}

/// There is none if it is misaligned, reserved or out of range.
fn tuple(bank: &str, first: usize, length: usize) -> Option<String> {
    let numbers = first..first + length;
    let exists = match bank {
        "sgpr" => {
            first >= 4
                && numbers.end <= 96
                && !numbers.contains(&32)
                && first.is_multiple_of(length.next_power_of_two())
        }
        "vgpr" => numbers.end <= 64,
        "xmm" => length == 1 && first < 16,
        _ => length == 1 && first < 7,
    };
    exists.then(|| format!("${}", numbers.map(|number| format!("{bank}{number}")).collect::<Vec<_>>().join("_")))
}

/// A register of the same size, mostly in the same bank. It may be the same one.
pub fn like(dice: &mut Rng, register: &str) -> Option<String> {
    match width(register) {
        Some((_, 3)) if dice.u8(..4) == 0 => dice.choice(HIGH_BYTES).map(String::from),
        Some((_, column)) => dice.choice(WIDTHS).map(|names| names[column].into()),
        None => {
            let (bank, first, length) = numbered(register)?;
            let bank = if bank == "vgpr" && dice.u8(..8) == 0 { "sgpr" } else { bank };
            tuple(bank, (first + dice.usize(..=8)).checked_sub(4)?, length)
        }
    }
}

/// The next narrower or wider register that starts at the same place.
pub fn resized(register: &str, shrinks: bool) -> Option<String> {
    let step = if shrinks { 1 } else { -1 };
    match width(register) {
        Some((row, column)) => WIDTHS[row].get(column.checked_add_signed(step)?).map(|name| name.to_string()),
        None => {
            let (bank, first, length) = numbered(register)?;
            tuple(bank, first, length.checked_add_signed(-step).filter(|length| (1..=4).contains(length))?)
        }
    }
}
