//! The flag words of inline asm: numbers, numbers with a comment, or the words of that comment alone.

use super::lexer::Kind as TokenKind;
use super::parser::Parser;
use super::{Read, fail};
use crate::mir::Operand;
use crate::mir::inline_asm::{Extra, FlagWord, Kind, MEMORY_CONSTRAINTS};
use crate::mir::syntax::Syntax;
use crate::target::{ClassId, Opcode};

impl<'a> Parser<'_, 'a> {
    pub fn asm_operand(&mut self) -> Read<Operand> {
        let word = self.word();
        if self.operands.len() == 1 && Extra::WORDS.iter().any(|(_, known)| *known == word) {
            return self.extra_words();
        }
        if let Some(&(kind, _)) = Kind::WORDS.iter().find(|(_, known)| *known == word) {
            return self.symbolic_flag_word(kind).map(|word| Operand::Imm(word.0.into()));
        }
        if self.token.kind != TokenKind::Integer || !self.at_group_start() {
            return self.operand(Opcode::INLINEASM);
        }
        // Class numbers change from one LLVM to the next. The name in the comment does not.
        let comment = self.rest.trim_ascii_start().strip_prefix("/*").and_then(|text| text.split_whitespace().next());
        let title = comment.and_then(|text| Some(text.trim_end_matches("*/").split_once(':')?.1));
        let value = self.immediate()?;
        let word = FlagWord(value as u32);
        // In a test that is kept by hand, the comment may name a class that is long gone.
        let title =
            title.filter(|title| self.is_unabridged || self.function.target.class_titles().find(title).is_some());
        let Some((title, written)) = title.zip(word.class_number()) else { return Ok(Operand::Imm(value)) };
        let class = self.class_titled(title)?;
        if self.module.choice.syntax.is_some() || usize::from(class.0) >= self.function.target.class_titles().count() {
            self.function.tables.asm_class_numbers.insert(class.0, written);
        }
        Ok(Operand::Imm(word.with_class(class).0.into()))
    }

    /// One that the tables lack gets a number past theirs.
    fn class_titled(&mut self, title: &'a str) -> Read<ClassId> {
        let titles = self.function.target.target.class_titles();
        Ok(ClassId(match titles.find(title) {
            Some(class) => class,
            None => {
                titles.count() as u16
                    + self.unknown_class(title, title, &format!("unknown register class '{title}'"))?
            }
        }))
    }

    /// Whether the operands so far end with a whole group.
    fn at_group_start(&self) -> bool {
        let mut start = 2;
        while let Some(word) = self.operands.get(start).and_then(|(operand, _)| operand.as_imm()) {
            start += 1 + FlagWord(word as u32).operand_count();
        }
        start == self.operands.len()
    }

    fn extra_words(&mut self) -> Read<Operand> {
        self.function.written_by = Some(Syntax(23));
        let mut extra = Extra::empty();
        while let Some(&(flag, _)) = Extra::WORDS.iter().find(|(_, known)| *known == self.word()) {
            extra |= flag;
            self.advance()?;
        }
        Ok(Operand::Imm(extra.bits()))
    }

    /// `regdef:GR32`, `reguse tiedto:$0` or `mem:m`.
    fn symbolic_flag_word(&mut self, kind: Kind) -> Read<FlagWord> {
        self.advance()?;
        let mut word = FlagWord(kind as u32);
        if self.eat(b':')? {
            let name = self.take(TokenKind::Word, "expected register class or constraint name after ':'")?;
            word = match (kind, MEMORY_CONSTRAINTS.iter().position(|&known| known == name)) {
                (Kind::Memory, Some(constraint)) => FlagWord(word.0 | (constraint as u32) << 16),
                (Kind::Memory, ..) => return fail(name, format!("unknown memory constraint '{name}'")),
                _ => word.with_class(self.class_titled(name)?),
            };
        }
        if self.eat_word("tiedto")? {
            self.expect(b':')?;
            let group = self
                .token
                .value
                .parse::<u16>()
                .ok()
                .filter(|&group| group < 1 << 14 && self.token.kind == TokenKind::PhysicalRegister);
            let Some(group) = group else { return self.fail("expected '$N' operand number after 'tiedto:'") };
            word = FlagWord(kind as u32 | FlagWord::TIED | u32::from(group) << 16);
            self.advance()?;
        }
        if self.eat_word("foldable")? {
            word.0 |= FlagWord::FOLDABLE;
        }
        Ok(FlagWord(word.0 | self.group_length(kind)? << 3))
    }

    /// How many operands follow the current comma before the next flag word, metadata or implicit operand.
    fn group_length(&self, kind: Kind) -> Read<u32> {
        let (mut token, mut rest, mut count, mut depth) = (self.token, self.rest, 0, 0_u32);
        while !matches!(token.kind, TokenKind::Newline | TokenKind::End | TokenKind::BeforeMemory)
            && count < (1 << 13) - 1
        {
            let after_comma = depth == 0 && token.kind == TokenKind::Mark(b',');
            (token, rest) = super::lexer::token(rest)?;
            depth = (depth + u32::from(token.text == "(")).saturating_sub(u32::from(token.text == ")"));
            if after_comma {
                let is_extra =
                    count > 0 && (token.text == "implicit" || token.text == "implicit-def" && kind != Kind::Def);
                if is_extra
                    || matches!(token.text, "!" | "debug-location" | "debug-instr-number")
                    || Kind::WORDS.iter().any(|(_, known)| *known == token.text)
                {
                    break;
                }
                count += 1;
            }
        }
        Ok(count)
    }
}
