//! Register names in braces.

use crate::target::{PhysReg, Subtarget};

/// The name inside `code`, if it has braces.
pub fn in_braces(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}

/// `others` are the names that would be right here too.
pub fn register(target: &Subtarget, name: &str, others: &[&str]) -> Result<PhysReg, String> {
    target.asm_register(name).ok_or_else(|| {
        if name.starts_with("@cc") {
            return "rac has no flag outputs; clobber the flags, and read them with an implicit-def".to_string();
        }
        let spellings = target.asm_rules().spellings();
        let hint = match nearest(
            &name.to_ascii_lowercase(),
            spellings.iter().map(String::as_str).chain(others.iter().copied()),
        ) {
            Some(near) => format!("did you mean '{{{near}}}'?"),
            None => format!("braces hold a register, such as '{{{}}}', not a variable", spellings[0]),
        };
        format!("unknown register name '{name}'; {hint}")
    })
}

/// Names are short, so one slip is allowed in three letters. Of those as near, one with the same letters wins, then
/// the one that starts most alike.
fn nearest<'n>(wrong: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let scored = names
        .filter(|name| name.len().abs_diff(wrong.len()) <= 3)
        .map(|name| (strsim::osa_distance(wrong, name), name));
    let rank = |&(distance, name): &(usize, &str)| {
        let shared = wrong.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
        let is_anagram = name.len() == wrong.len()
            && name.chars().all(|letter| name.matches(letter).count() == wrong.matches(letter).count());
        (distance, !is_anagram, usize::MAX - shared, name.len().abs_diff(wrong.len()))
    };
    scored.filter(|&(distance, _)| distance <= wrong.len().div_ceil(3)).min_by_key(rank).map(|(_, name)| name)
}
