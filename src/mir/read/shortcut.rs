//! Reading the commonest lines as llc spells them, without tokens.
//!
//! A shortcut takes a whole line or nothing, and leaves all that is wrong to the parser. So does it with an unusual
//! operand, and then goes on.

use smallvec::SmallVec;

use super::inst::missing_implicit;
use super::lexer::is_name_byte;
use super::parser::Parser;
use crate::ir::names::leading_number;
use crate::mir::inst::MAX_OPERANDS;
use crate::mir::{
    Block, BlockId, Inst, InstFlags, MemFlags, MemOperand, Operand, Origin, Place, Pointer, Probability, Reg, RegFlags,
    Type, VRegKind,
};
use crate::target::{Opcode, SubIdx};

/// The end of `text` that `rest` is.
#[inline(always)]
fn tail<'a>(text: &'a str, rest: &[u8]) -> &'a str {
    &text[text.len() - rest.len()..]
}

/// What lies between two ends of `text`.
#[inline(always)]
fn between<'a>(text: &'a str, from: &[u8], to: &[u8]) -> &'a str {
    &text[text.len() - from.len()..text.len() - to.len()]
}

/// Up to a blank, a comma or a parenthesis. If that is more than one token, no table has it.
#[inline(always)]
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&byte| byte <= b',').unwrap_or(text.len()))
}

/// The number or the name without quotes that `text` starts with, if any. The caller checks what follows.
#[inline(always)]
fn bare_name(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let length = match bytes.first()? {
        b'0'..=b'9' => bytes.iter().position(|byte| !byte.is_ascii_digit())?,
        _ => bytes.iter().position(|&byte| !is_name_byte(byte) || byte == b'$')?,
    };
    Some(&text[..length])
}

#[inline(always)]
fn flags(mut text: &[u8]) -> (RegFlags, &[u8]) {
    let mut flags = RegFlags::empty();
    let mut take =
        |word: &[u8], flag: RegFlags| text.strip_prefix(word).map(|rest| (text, flags) = (rest, flags | flag));
    let _ =
        take(b"implicit-def ", RegFlags::IMPLICIT | RegFlags::DEF).or_else(|| take(b"implicit ", RegFlags::IMPLICIT));
    let _ = take(b"killed ", RegFlags::KILL).or_else(|| take(b"dead ", RegFlags::DEAD));
    take(b"undef ", RegFlags::UNDEF);
    take(b"renamable ", RegFlags::RENAMABLE);
    (flags, text)
}

#[inline(always)]
fn ends_operand(text: &[u8]) -> bool {
    matches!(text, [b',', ..] | [b'\n', ..] | [b' ', b':' | b'=', ..])
}

impl<'a> Parser<'_, 'a> {
    /// A label that names at most its IR block, its number, and the text after it.
    pub fn plain_label(&self, text: &'a str) -> Option<(Block<'a>, u32, &'a str)> {
        let (id, mut rest) = leading_number(text.as_bytes().strip_prefix(b"bb.")?)?;
        let mut block = Block { source_offset: Some(self.offset_of(text)), ..Block::default() };
        if let Some(named) = rest.strip_prefix(b" (%ir-block.") {
            let name = bare_name(tail(text, named)).filter(|name| self.locals().has_block(name))?;
            (block.ir_block, rest) = (name.into(), named[name.len()..].strip_prefix(b")")?);
        } else if let Some(named @ [b'A'..=b'z', ..]) = rest.strip_prefix(b".") {
            let name = bare_name(tail(text, named)).filter(|name| self.locals().has_block(name))?;
            (block.ir_block, rest) = (name.into(), &named[name.len()..]);
        }
        rest.starts_with(b":\n").then(|| (block, id, tail(text, &rest[1..])))
    }

    /// Takes the first line of `block` if it lists successors with their probabilities. Returns the text after it.
    pub fn plain_successors(&mut self, block: BlockId, text: &'a str) -> Option<&'a str> {
        let (mut rest, mut edges) = (text.as_bytes().strip_prefix(b"\n    successors:")?, SmallVec::<[_; 4]>::new());
        loop {
            let (successor, after) = leading_number(rest.strip_prefix(b" %bb.")?)?;
            let (digits, after) = after.strip_prefix(b"(0x")?.split_first_chunk::<8>()?;
            let weight = digits.iter().try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)?))?;
            edges.push((self.scope.blocks.get(successor)?, Probability(weight)));
            rest = after.strip_prefix(b")")?;
            match rest {
                [b',', next @ ..] => rest = next,
                [b'\n', ..] => break,
                _ => return None,
            }
        }
        for &(successor, probability) in &edges {
            self.function.add_edge(block, successor, probability);
        }
        Probability::normalize(&mut self.function.blocks[block].probabilities);
        Some(tail(text, rest))
    }

    /// Adds to `block` the instructions that `text` starts with, for as long as they are plain. Returns the text after
    /// them. The current token is lost.
    #[inline(never)]
    pub fn plain_instructions(&mut self, block: BlockId, origin: &mut Origin, text: &'a str) -> &'a str {
        if self.takes_unknown && self.is_of_other_version() {
            return text;
        }
        let mut rest = text.as_bytes();
        loop {
            rest = rest.strip_prefix(b"\n    ").unwrap_or(rest);
            while let [b' ' | b'\n', next @ ..] = rest {
                rest = next;
            }
            if rest.is_empty() {
                return tail(text, rest);
            }
            let function = &self.function;
            let lengths = [function.operands.len(), function.memory.len(), function.symbols.len()];
            let Some(after) = self.plain_instruction(block, *origin, text, rest) else {
                self.function.operands.truncate(lengths[0]);
                self.function.memory.truncate(lengths[1]);
                self.function.symbols.truncate(lengths[2]);
                return tail(text, rest);
            };
            origin.index += 1;
            rest = after;
        }
    }

    /// `line` is an end of `text`.
    #[inline(always)]
    fn plain_instruction(&mut self, block: BlockId, origin: Origin, text: &'a str, line: &'a [u8]) -> Option<&'a [u8]> {
        let (start, mut rest) = (self.function.operands.len(), line);
        while !rest.first()?.is_ascii_uppercase()
            && let Some((def, after)) = self.plain_register(text, rest, RegFlags::DEF)
        {
            self.function.operands.push(Some(def).filter(|def| !def.is_implicit())?);
            if let Some(after) = after.strip_prefix(b" = ") {
                rest = after;
                break;
            }
            rest = after.strip_prefix(b", ").filter(|next| matches!(next, [b'%' | b'$' | b'd', ..]))?;
        }
        if self.function.operands.len() > start && line[line.len() - rest.len() - 2] != b'=' {
            return None;
        }
        let (flags, opcode, mut rest) = self.plain_opcode(rest)?;
        let source_offset = (line.as_ptr().addr() - self.module.source.as_ptr().addr()) as u32;
        let mut inst = Inst::new(opcode, flags, origin, source_offset);
        let mut implicit_count = 0;
        if let [b' ', next @ ..] = rest
            && !next.starts_with(b":")
        {
            rest = next;
            loop {
                let (operand, after) = match self.plain_operand(text, rest) {
                    Some(found @ (_, after)) if ends_operand(after) => found,
                    _ if rest.starts_with(b"debug-") => {
                        rest = self.with_tokens(tail(text, rest), |parser| parser.annotations(&mut inst))?.1;
                        break;
                    }
                    _ => self.unusual_operand(opcode, tail(text, rest))?,
                };
                if operand.is_implicit() {
                    implicit_count += 1;
                } else if implicit_count > 0 {
                    return None;
                }
                self.function.operands.push(operand);
                rest = after;
                let Some(next) = rest.strip_prefix(b", ") else { break };
                rest = next;
            }
        }
        inst.memory.start = self.function.memory.len() as u32;
        let mut next = rest.strip_prefix(b" :: ");
        while let Some(memory) = next {
            rest = match self.plain_memory_operand(tail(text, memory)) {
                Some(after) => after,
                None => self.unusual_memory_operand(tail(text, memory))?,
            };
            next = rest.strip_prefix(b", ");
        }
        inst.memory.end = self.function.memory.len() as u32;
        let (target, operands) = (&self.function.target, &self.function.operands[start..]);
        let desc = target.desc(opcode);
        let is_sound = rest.starts_with(b"\n")
            && operands.len() <= MAX_OPERANDS
            && (opcode != Opcode::SUBREG_TO_REG || matches!(operands, [_, Operand::Imm(_), ..]))
            && missing_implicit(target, desc, operands[operands.len() - implicit_count..].iter()).is_none();
        is_sound.then_some(())?;
        let inst = self.store(inst, desc, start, implicit_count);
        self.function.insert(inst, Place::End(block));
        Some(rest)
    }

    #[inline(always)]
    fn plain_opcode(&self, mut text: &'a [u8]) -> Option<(InstFlags, Opcode, &'a [u8])> {
        if let Some(rest @ [b' ', ..]) = text.strip_prefix(b"COPY") {
            return Some((InstFlags::empty(), Opcode::COPY, rest));
        }
        let mut flags = InstFlags::empty();
        loop {
            let (word, rest) = word(text);
            if let Some(opcode) = self.function.target.opcode_names().find_bytes(word).map(Opcode) {
                return (!opcode.is_inline_asm()).then_some((flags, opcode, rest));
            }
            let bit = InstFlags::WORDS.iter().position(|known| known.as_bytes() == word)?;
            (flags, text) = (flags | InstFlags::from_bits_retain(1 << bit), rest.strip_prefix(b" ")?);
        }
    }

    /// What the parser reads from the start of `text`, and what follows that.
    #[inline(never)]
    fn with_tokens<T>(
        &mut self,
        text: &'a str,
        read: impl FnOnce(&mut Self) -> super::Read<T>,
    ) -> Option<(T, &'a [u8])> {
        self.start(text).ok()?;
        let value = read(self).ok()?;
        Some((value, self.after_previous.as_bytes()))
    }

    /// A name that rac does not know is left to the parser with all of its line, and so is a tie.
    fn unusual_operand(&mut self, opcode: Opcode, text: &'a str) -> Option<(Operand, &'a [u8])> {
        self.ties.clear();
        let takes_unknown = std::mem::replace(&mut self.takes_unknown, false);
        let found = self.with_tokens(text, |parser| parser.operand(opcode));
        self.takes_unknown = takes_unknown;
        found.filter(|_| self.ties.is_empty())
    }

    fn unusual_memory_operand(&mut self, text: &'a str) -> Option<&'a [u8]> {
        let (memory, rest) = self.with_tokens(text, Self::memory_operand)?;
        self.function.memory.push(memory);
        Some(rest)
    }

    /// Takes a load or store of a scalar at a value of the IR. Returns the text after it.
    #[inline(never)]
    fn plain_memory_operand(&mut self, text: &'a str) -> Option<&'a [u8]> {
        let (flags, preposition, rest) = match text.as_bytes().strip_prefix(b"(load (s") {
            Some(rest) => (MemFlags::LOAD, b") from ", rest),
            None => (MemFlags::STORE, b") into ", text.as_bytes().strip_prefix(b"(store (s")?),
        };
        let (bits, rest) = leading_number(rest).filter(|(bits, _)| (1..0x1_0000).contains(bits))?;
        let pointer = rest.strip_prefix(preposition)?;
        let named = pointer.strip_prefix(b"%ir.")?;
        let name = bare_name(tail(text, named))?;
        let value = self.locals().value(name).filter(|value| !value.is_number())?;
        let (ty, after_pointer) = (Type::scalar(bits), &named[name.len()..]);
        let (base_alignment, metadata) = match after_pointer.strip_prefix(b", align ").and_then(leading_number) {
            Some((alignment, rest)) => (Some(alignment.into()).filter(|_| alignment.is_power_of_two())?, rest),
            None => (ty.bytes().next_power_of_two(), after_pointer),
        };
        let end = match metadata.strip_prefix(b", !tbaa !").and_then(leading_number) {
            Some((node, after)) => self.module.ir.as_ref()?.metadata(node)?.starts_with("!{").then_some(after)?,
            None => metadata,
        };
        let rest = end.strip_prefix(b")")?;
        self.function.memory.push(MemOperand {
            flags,
            ty: Some(ty),
            base_alignment,
            pointer: Pointer::Named(between(text, pointer, after_pointer).into()),
            address_space: value.address_space(),
            metadata: between(text, metadata, end).into(),
            ..MemOperand::default()
        });
        Some(rest)
    }

    #[inline(always)]
    fn plain_operand(&mut self, text: &'a str, operand: &'a [u8]) -> Option<(Operand, &'a [u8])> {
        match operand {
            [b'0'..=b'9', ..] => leading_number(operand).map(|(value, rest)| (Operand::Imm(value.into()), rest)),
            [b'-', digits @ ..] => leading_number(digits).map(|(value, rest)| (Operand::Imm(-i64::from(value)), rest)),
            [b'%', b'b', b'b', b'.', digits @ ..] => leading_number(digits)
                .and_then(|(block, rest)| Some((Operand::Block(self.scope.blocks.get(block)?), rest))),
            _ => self.plain_register(text, operand, RegFlags::empty()),
        }
    }

    #[inline(always)]
    fn plain_register(&mut self, text: &'a str, operand: &'a [u8], given: RegFlags) -> Option<(Operand, &'a [u8])> {
        let (mut flags, mut rest) = (given, operand);
        if rest.first()?.is_ascii_lowercase() {
            let spelled;
            (spelled, rest) = self::flags(rest);
            flags |= spelled;
            let is_wrong = given | if flags.contains(RegFlags::DEF) { RegFlags::KILL } else { RegFlags::DEAD };
            (!spelled.intersects(is_wrong)).then_some(())?;
        }
        let (reg, rest) = match rest {
            [b'%', digits @ ..] => {
                let (number, rest) = leading_number(digits)?;
                let known = self.scope.vregs.get(number).and_then(|reg| Some((reg, self.function.class_of(reg)?)));
                match (known, rest) {
                    (Some((reg, class)), [b':', name @ ..]) => {
                        (reg.into(), self.function.target.class_names().strip(class.0.into(), name)?)
                    }
                    (Some((reg, _)), [b',' | b'\n' | b' ', ..]) => (reg.into(), rest),
                    _ => return self.rarer_register(text, digits, flags),
                }
            }
            [b'$', name @ ..] => match name.strip_prefix(b"noreg") {
                Some(rest) => (Reg::None, rest),
                None => {
                    let (name, rest) = word(name);
                    (self.function.target.reg_from_bytes(name)?.into(), rest)
                }
            },
            _ => return None,
        };
        Some((Operand::reg(reg, SubIdx::NONE, flags), rest))
    }

    /// A virtual register with a subregister index, or one that gets its class here.
    #[inline(never)]
    fn rarer_register(&mut self, text: &'a str, digits: &'a [u8], flags: RegFlags) -> Option<(Operand, &'a [u8])> {
        let name = |text: &'a [u8]| text.split_at(text.iter().take_while(|&&byte| is_name_byte(byte)).count());
        let (target, (id, after_id)) = (self.function.target.target, leading_number(digits)?);
        let (sub, rest) = match after_id.strip_prefix(b".").map(name) {
            Some((_, rest)) => (target.sub_index(between(text, &after_id[1..], rest))?, rest),
            None => (SubIdx::NONE, after_id),
        };
        let known = self.scope.vregs.get(id).map(|reg| self.function.vregs[reg].kind);
        let (kind, rest) = match rest.strip_prefix(b":").map(name) {
            Some((_, after)) => (VRegKind::Class(target.class(between(text, &rest[1..], after))?), after),
            None => (known.filter(|kind| matches!(kind, VRegKind::Class(_)))?, rest),
        };
        (ends_operand(rest) && known.is_none_or(|known| known == kind)).then_some(())?;
        let reg = self.numbered_vreg(id, between(text, digits, after_id));
        self.function.vregs[reg].kind = kind;
        Some((Operand::reg(reg, sub, flags), rest))
    }
}
