//! Operands and instructions as text, in either syntax.

use std::fmt::Write;

use crate::backend::emit::statement::{Address, Expression, Instruction, Label};
use crate::backend::emit::x86;
use crate::target::{PhysReg, Role, Syntax};

/// What Intel syntax takes for an operator, a size or a register, besides the target's register names.
const INTEL_WORDS: &str = "and byte dword eq far flat fword ge gt le length lengthof lt mmword mod ne near not offset \
                           or oword ptr qword shl short shr size sizeof st tbyte type word xmmword xor ymmword zmmword";

pub struct Spelling<'t> {
    pub text: &'t mut String,
    pub syntax: Syntax,
    /// Whether something has been written that this syntax would misread.
    pub is_misread: bool,
}

/// A pair of mask registers goes by the name of its first.
fn register_name(reg: PhysReg) -> &'static str {
    let name = x86().reg_name(reg);
    name.split_once('_').map_or(name, |(first, _)| first)
}

/// The text before each placeholder of a pattern with its kind and number, and the text after the last.
fn pieces(pattern: &str) -> impl Iterator<Item = (Option<(u8, usize)>, &str)> {
    pattern.split('@').enumerate().map(|(position, piece)| match piece.as_bytes() {
        [kind, letter, ..] if position > 0 => (Some((*kind, usize::from(letter - b'A'))), &piece[2..]),
        _ => (None, piece),
    })
}

impl<'t> Spelling<'t> {
    pub fn new(text: &'t mut String, syntax: Syntax) -> Self {
        Spelling { text, syntax, is_misread: false }
    }

    pub fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.push(itoa::Buffer::new().format(number))
    }

    pub fn label(&mut self, label: &Label) -> &mut Self {
        if let (Label::Named(name), Syntax::Intel) = (label, self.syntax) {
            let name = name.to_ascii_lowercase();
            self.is_misread |= x86().reg(&name).is_some() || INTEL_WORDS.split(' ').any(|word| word == name);
        }
        let _ = write!(self.text, "{label}");
        self
    }

    pub fn register(&mut self, reg: PhysReg) -> &mut Self {
        let sigil = if self.syntax == Syntax::Att { "%" } else { "" };
        self.push(sigil).push(register_name(reg))
    }

    pub fn expression(&mut self, value: &Expression) -> &mut Self {
        let Some(label) = &value.label else { return self.number(value.offset) };
        // A dollar sign would start an immediate.
        match label {
            Label::Named(name) if name.starts_with('$') => self.push("(").label(label).push(")"),
            _ => self.label(label),
        };
        self.push(value.modifier.map_or("", |modifier| modifier.suffix()));
        if let Some(minus) = &value.minus {
            self.push("-").label(minus);
        }
        if value.offset == 0 { self } else { self.push(if value.offset > 0 { "+" } else { "" }).number(value.offset) }
    }

    /// Without AT&T's dollar sign.
    pub fn immediate(&mut self, value: &Expression) -> &mut Self {
        let is_address = self.syntax == Syntax::Intel && value.label.is_some() && !self.text.ends_with('[');
        self.is_misread |= is_address && value.minus.is_some();
        self.push(if is_address { "offset " } else { "" }).expression(value)
    }

    pub fn address(&mut self, address: &Address) -> &mut Self {
        if let Some(segment) = address.segment {
            self.register(segment).push(":");
        }
        if self.syntax == Syntax::Att { self.att_address(address) } else { self.intel_address(address) }
    }

    fn att_address(&mut self, &Address { base, scale, index, displacement, .. }: &Address) -> &mut Self {
        if base.or(index).is_none() {
            return self.expression(displacement);
        }
        if displacement.as_number() != Some(0) {
            self.expression(displacement);
        }
        self.push("(");
        if let Some(base) = base {
            self.register(base);
        }
        if let Some(index) = index {
            self.push(",").register(index);
        }
        if scale > 1 {
            self.push(",").number(scale);
        }
        self.push(")")
    }

    fn intel_address(&mut self, &Address { base, scale, index, displacement, .. }: &Address) -> &mut Self {
        self.push("[");
        if let Some(base) = base {
            self.register(base).push(if index.is_some() { " + " } else { "" });
        }
        if index.is_some() && (scale > 1 || base.is_none()) {
            self.number(scale).push("*");
        }
        if let Some(index) = index {
            self.register(index);
        }
        match displacement.as_number() {
            _ if base.or(index).is_none() => self.expression(displacement),
            Some(0) => self,
            Some(number @ ..0) => self.push(" - ").number(number.unsigned_abs()),
            _ => self.push(" + ").expression(displacement),
        };
        self.push("]")
    }

    pub fn instruction(&mut self, instruction: &Instruction) {
        self.is_misread |= self.syntax == Syntax::Intel && instruction.encoding.is_only_att();
        for (placeholder, text) in instruction.form.text(self.syntax).into_iter().flat_map(pieces) {
            match placeholder {
                Some((b'r', index)) => self.push(register_name(instruction.register(index))),
                Some((b'm', index)) => self.address(&instruction.address(index)),
                Some((b't', index)) => self.expression(instruction.value(index)),
                Some((kind, index)) => match instruction.value(index).as_number() {
                    Some(number) if kind == b'u' => self.number(number as u8),
                    _ => self.immediate(instruction.value(index)),
                },
                None => self,
            }
            .push(text);
        }
    }
}

/// The comment that says where a shuffle takes each element from, what a fused operation computes, or what a large
/// immediate is in hexadecimal.
pub fn explanation(instruction: &Instruction, syntax: Syntax) -> Option<String> {
    let last = instruction.arguments.last()?.number();
    let Some([head, body]) = instruction.encoding.comment(last) else {
        let number = last.filter(|number| syntax == Syntax::Att && !(-256..256).contains(number))?;
        let [_, operands] = instruction.form.text(syntax);
        let bits = [16, 32].into_iter().find(|bits| number << (64 - bits) >> (64 - bits) == number).unwrap_or(64);
        return operands.contains("$@i").then(|| format!("imm = 0x{:X}", number as u64 & u64::MAX >> (64 - bits)));
    };
    let sources =
        instruction.encoding.operands().iter().enumerate().rev().filter_map(|(index, operand)| match operand.role() {
            Role::Register => Some(register_name(instruction.register(index))),
            role => (role == Role::Address).then_some("mem"),
        });
    let (mut comment, mut previous) = (String::new(), "");
    for (placeholder, text) in [head, " = ", body].into_iter().flat_map(pieces) {
        let name = placeholder.and_then(|(_, number)| sources.clone().nth(number)).unwrap_or("");
        // Runs of elements from one register are one run, even if it is both sources.
        if name == previous && comment.ends_with("],") && text.starts_with('[') {
            comment.truncate(comment.len() - 2);
            comment.extend([",", &text[1..]]);
        } else {
            comment.extend([name, text]);
        }
        previous = name;
    }
    Some(comment)
}
