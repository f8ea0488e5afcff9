//! Reading the commonest operands as llc spells them, without tokens.
//!
//! A shortcut changes nothing unless it succeeds, and leaves all that is unusual or wrong to the parser.

use super::lexer::is_name_byte;
use super::offset_in;
use super::parser::Parser;
use crate::mir::inst::MAX_OPERANDS;
use crate::mir::{Operand, Reg, RegFlags, VRegKind};
use crate::target::SubIdx;

/// A decimal number that surely fits, and what follows it.
#[inline]
fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u32, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (value, rest) = (value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), after);
    }
    (1..=9).contains(&(text.len() - rest.len())).then_some((value, rest))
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
    fn ahead(&self) -> &'a str {
        let source = self.module.source;
        &source[offset_in(source, self.token.text)..offset_in(source, self.rest) + self.rest.len()]
    }

    /// Takes a sole def with its `=`. Returns the text after the def, and the text to go on with.
    #[inline]
    pub fn plain_def(&mut self) -> Option<[&'a str; 2]> {
        let text = self.ahead();
        let (def, rest) = self.plain_register(text.as_bytes(), RegFlags::DEF)?;
        let rests = [rest, rest.strip_prefix(b" = ")?].map(|rest| &text[text.len() - rest.len()..]);
        self.operands.push((def, text));
        Some(rests)
    }

    /// Takes as many operands as it can. Returns the text after the last, if there is one.
    #[inline]
    pub fn plain_uses(&mut self) -> Option<&'a str> {
        let (mut text, mut after) = (self.ahead(), None);
        while let Some((operand, rest)) = self.plain_operand(text.as_bytes())
            && matches!(rest, [b',', b' ', ..] | [b'\n', ..] | [b' ', b':', b':', ..])
            && self.operands.len() < MAX_OPERANDS
        {
            self.operands.push((operand, text));
            let rest = after.insert(&text[text.len() - rest.len()..]);
            let Some(next) = rest.strip_prefix(", ") else { break };
            text = next;
        }
        after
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
