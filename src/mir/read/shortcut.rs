//! Reading the commonest instructions, operands and successors as llc spells them, without tokens.
//!
//! A shortcut changes nothing unless it succeeds, and leaves all that is unusual or wrong to the parser.

use super::lexer::is_name_byte;
use super::offset_in;
use super::parser::Parser;
use crate::mir::inst::MAX_OPERANDS;
use crate::mir::{BlockId, MemFlags, MemOperand, Operand, Pointer, Probability, Reg, RegFlags, Type, VRegKind};
use crate::target::{Opcode, SubIdx};

/// A decimal number that surely fits, and what follows it.
#[inline]
fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u32, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (value, rest) = (value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), after);
    }
    (1..=9).contains(&(text.len() - rest.len())).then_some((value, rest))
}

/// The end of `text` that `rest` is.
#[inline]
fn tail<'a>(text: &'a str, rest: &[u8]) -> &'a str {
    &text[text.len() - rest.len()..]
}

#[inline]
fn name(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| is_name_byte(byte)).count())
}

#[inline]
fn flags(mut text: &[u8]) -> (RegFlags, &[u8]) {
    let mut flags = RegFlags::empty();
    let mut take =
        |word: &[u8], flag: RegFlags| text.strip_prefix(word).map(|rest| (text, flags) = (rest, flags | flag));
    let _ =
        take(b"implicit-def ", RegFlags::IMPLICIT | RegFlags::DEF).or_else(|| take(b"implicit ", RegFlags::IMPLICIT));
    let _ = take(b"killed ", RegFlags::KILL).or_else(|| take(b"dead ", RegFlags::DEAD));
    take(b"renamable ", RegFlags::RENAMABLE);
    (flags, text)
}

impl<'a> Parser<'_, 'a> {
    /// The text from the current token on.
    #[inline]
    pub fn ahead(&self) -> &'a str {
        let source = self.module.source;
        &source[offset_in(source, self.token.text)..offset_in(source, self.rest) + self.rest.len()]
    }

    /// Takes a sole def, if there is one, and the opcode. Returns that, the text after the def and that after the
    /// opcode.
    #[inline]
    pub fn plain_head(&mut self) -> Option<(Opcode, &'a str, &'a str)> {
        let (text, mut def) = (self.ahead(), None);
        let (mut after_def, mut rest) = (text.as_bytes(), text.as_bytes());
        if !rest.first()?.is_ascii_uppercase() {
            (def, after_def) = self.plain_register(rest, RegFlags::DEF).map(|(def, rest)| (Some(def), rest))?;
            rest = after_def.strip_prefix(b" = ")?;
        }
        let (name, rest) = name(rest);
        let opcode = Opcode(self.function.target.opcode_names().find_bytes(name)?);
        self.operands.extend(def.map(|def| (def, text)));
        Some((opcode, tail(text, after_def), tail(text, rest)))
    }

    /// Takes as many operands as it can from `text`. Returns the text after the last, if there is one.
    #[inline]
    pub fn plain_uses(&mut self, mut text: &'a str) -> Option<&'a str> {
        let mut after = None;
        while let Some((operand, rest)) = self.plain_operand(text.as_bytes())
            && matches!(rest, [b',', b' ', ..] | [b'\n', ..] | [b' ', b':', b':', ..])
            && self.operands.len() < MAX_OPERANDS
        {
            self.operands.push((operand, text));
            let Some(next) = after.insert(tail(text, rest)).strip_prefix(", ") else { break };
            text = next;
        }
        after
    }

    /// A load or store of a scalar at a value of the IR, and the text after it.
    pub fn plain_memory_operand(&self) -> Option<(MemOperand<'a>, &'a str)> {
        let text = self.ahead();
        let (flags, preposition, rest) = match text.as_bytes().strip_prefix(b"(load (s") {
            Some(rest) => (MemFlags::LOAD, b") from ", rest),
            None => (MemFlags::STORE, b") into ", text.as_bytes().strip_prefix(b"(store (s")?),
        };
        let (bits, rest) = number(rest).filter(|(bits, _)| (1..0x1_0000).contains(bits))?;
        let pointer = tail(text, rest.strip_prefix(preposition)?);
        let (_, rest) = number(pointer.as_bytes().strip_prefix(b"%ir.")?)?;
        let (pointer, metadata) = pointer.split_at(pointer.len() - rest.len());
        let after = match rest.strip_prefix(b", !tbaa !").and_then(number) {
            Some((node, after)) => self.module.ir.as_ref()?.metadata(node)?.starts_with("!{").then_some(after)?,
            None => rest,
        };
        let rest = tail(text, after.strip_prefix(b")")?);
        let value = self.locals().value(&pointer["%ir.".len()..]).filter(|value| !value.is_number())?;
        let ty = Type::scalar(bits);
        let memory = MemOperand {
            flags,
            ty: Some(ty),
            base_alignment: ty.bytes().next_power_of_two(),
            pointer: Pointer::Named(pointer.into()),
            address_space: value.address_space(),
            metadata: metadata[..metadata.len() - after.len()].into(),
            ..MemOperand::default()
        };
        Some((memory, rest))
    }

    /// A successor with its probability, and the text after it.
    pub fn plain_successor(&self) -> Option<(BlockId, Probability, &'a str)> {
        let text = self.ahead();
        let (block, rest) = number(text.as_bytes().strip_prefix(b"%bb.")?)?;
        let (digits, rest) = rest.strip_prefix(b"(0x")?.split_at_checked(8)?;
        let weight = digits.iter().try_fold(0, |weight, &digit| Some(weight << 4 | char::from(digit).to_digit(16)?))?;
        Some((self.scope.blocks.get(block)?, Probability(weight), tail(text, rest.strip_prefix(b")")?)))
    }

    #[inline(always)]
    fn plain_operand<'t>(&self, text: &'t [u8]) -> Option<(Operand, &'t [u8])> {
        match text {
            [b'0'..=b'9', ..] => number(text).map(|(value, rest)| (Operand::Imm(value.into()), rest)),
            [b'-', digits @ ..] => number(digits).map(|(value, rest)| (Operand::Imm(-i64::from(value)), rest)),
            [b'%', b'b', b'b', b'.', digits @ ..] => {
                number(digits).and_then(|(block, rest)| Some((Operand::Block(self.scope.blocks.get(block)?), rest)))
            }
            _ => self.plain_register(text, RegFlags::empty()),
        }
    }

    #[inline(always)]
    fn plain_register<'t>(&self, text: &'t [u8], given: RegFlags) -> Option<(Operand, &'t [u8])> {
        let (spelled, text) = if text.first()?.is_ascii_lowercase() { flags(text) } else { (RegFlags::empty(), text) };
        let (flags, target) = (spelled | given, &self.function.target);
        if spelled.intersects(given | if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD }) {
            return None;
        }
        let (reg, rest) = match text {
            [b'$', b'n', b'o', b'r', b'e', b'g', rest @ ..] => (Reg::None, rest),
            [b'$', rest @ ..] => {
                let (name, rest) = name(rest);
                (target.reg_from_bytes(name)?.into(), rest)
            }
            [b'%', rest @ ..] => {
                let (reg, rest) = number(rest).and_then(|(reg, rest)| Some((self.scope.vregs.get(reg)?, rest)))?;
                let VRegKind::Class(class) = self.function.vregs[reg].kind else { return None };
                match rest {
                    [b':', rest @ ..] => (reg.into(), rest.strip_prefix(target.class_names().bytes(class.0.into()))?),
                    _ => (reg.into(), rest),
                }
            }
            _ => return None,
        };
        Some((Operand::reg(reg, SubIdx::NONE, flags), rest))
    }
}
