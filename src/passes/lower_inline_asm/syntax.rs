//! The constraint string, in the syntax of LLVM IR.

use super::Fault;
use crate::target::Subtarget;
use crate::target::asm::Integer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `=`.
    Output,
    /// `+`.
    Both,
    Input,
    /// `!`.
    Label,
    /// `~`.
    Clobber,
}

pub struct Constraint<'s> {
    pub text: &'s str,
    /// Where `text` starts in the string.
    pub offset: usize,
    pub role: Role,
    /// `&`.
    pub is_early: bool,
    /// `*`: the operand is the address of the value.
    pub is_indirect: bool,
    /// The codes between each two `|`: letters without `^` or `@3`, numbers, and names with their braces.
    /// Empty if the constraint has a fault, which has been reported.
    pub columns: Vec<Vec<&'s str>>,
}

impl Constraint<'_> {
    pub fn fault(&self, cause: impl std::fmt::Display) -> Fault {
        Fault { offset: self.offset, message: format!("inline asm constraint '{}': {cause}", self.text) }
    }
}

pub fn parse<'s>(target: &Subtarget, string: &'s str, faults: &mut Vec<Fault>) -> Vec<Constraint<'s>> {
    let mut constraints: Vec<Constraint> = Vec::new();
    let mut offset = 0;
    for spaced in string.split(',').filter(|_| !string.trim().is_empty()) {
        let text = spaced.trim();
        let (role, body) = match text.split_at_checked(1).unwrap_or(("", text)) {
            ("=", body) => (Role::Output, body),
            ("+", body) => (Role::Both, body),
            ("!", body) => (Role::Label, body),
            ("~", body) => (Role::Clobber, body),
            _ => (Role::Input, text),
        };
        let (modifiers, codes) = body.split_at(body.len() - body.trim_start_matches(['&', '*', '%']).len());
        let (is_early, is_indirect) = (modifiers.contains('&'), modifiers.contains('*'));
        let start = offset + spaced.len() - spaced.trim_start().len();
        let mut constraint = Constraint { text, offset: start, role, is_early, is_indirect, columns: Vec::new() };
        let columns = codes.split('|').map(|column| split_codes(target, column)).collect::<Result<Vec<_>, _>>();
        match columns.and_then(|columns| check(&constraint, &columns, constraints.last()).map(|()| columns)) {
            Ok(columns) => constraint.columns = columns,
            Err(cause) => faults.push(constraint.fault(cause)),
        }
        constraints.push(constraint);
        offset += spaced.len() + 1;
    }
    constraints
}

fn split_codes<'s>(target: &Subtarget, mut rest: &'s str) -> Result<Vec<&'s str>, String> {
    let is_known = |code: &str| {
        matches!(code, "X" | "g")
            || target.asm_rules().code(code).is_some()
            || target.asm_immediate(code, Integer::default()).is_some()
    };
    let mut codes = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (skipped, length) = match first {
            '{' => (0, rest.find('}').ok_or("the '{' has no '}'")? + 1),
            '0'..='9' => (0, rest.bytes().take_while(u8::is_ascii_digit).count()),
            '^' => (1, 2),
            '@' => (
                2,
                rest[1..].chars().next().and_then(|digit| digit.to_digit(10)).ok_or("a length must follow '@'")?
                    as usize,
            ),
            '=' | '+' | '~' | '&' | '*' | '%' => return Err(format!("'{first}' is out of place")),
            // A code of several letters may do without its mark, where its first letter is no code.
            _ => (0, (1..=3).find(|&length| rest.get(..length).is_some_and(is_known)).unwrap_or(first.len_utf8())),
        };
        let (code, after) = rest[skipped..].split_at_checked(length).ok_or("its last code is cut short")?;
        if !matches!(first, '{' | '0'..='9') && !is_known(code) {
            return Err(format!("unknown constraint letter '{code}' for this target"));
        }
        match code {
            "g" => codes.extend(["i", "m", target.asm_rules().natural_codes()[0]]),
            _ => codes.push(code),
        }
        rest = after;
    }
    if codes.is_empty() { Err("it has no letter, number or register name".to_string()) } else { Ok(codes) }
}

fn check(constraint: &Constraint, columns: &[Vec<&str>], previous: Option<&Constraint>) -> Result<(), String> {
    let is_output = matches!(constraint.role, Role::Output | Role::Both);
    let is_one_name = matches!(columns, [codes] if codes.len() == 1 && codes[0].starts_with('{'));
    Err(match (constraint.role, previous.map(|previous| previous.role)) {
        (Role::Clobber, _) if !is_one_name || constraint.is_indirect => "a clobber is one name in braces",
        _ if constraint.is_early && !is_output => "only an output can be an early clobber",
        (_, Some(Role::Input | Role::Label | Role::Clobber)) if is_output => {
            "output constraint occurs after input, clobber or label constraint"
        }
        (Role::Input | Role::Label, Some(Role::Clobber)) => "input constraint occurs after clobber constraint",
        _ => return Ok(()),
    }
    .to_string())
}
