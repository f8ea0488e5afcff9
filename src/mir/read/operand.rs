//! Every kind of operand but registers.

use std::borrow::Cow;

use super::lexer::Kind;
use super::parser::Parser;
use super::{Read, fail, literals};
use crate::ir::names;
use crate::mir::{MaskRef, Operand, RegFlags, Sort, Symbol, SymbolKind, TextKind};
use crate::target::{MaskId, Opcode};

const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "sgt", "sge", "slt", "sle", "ugt", "uge", "ult", "ule"];
const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

impl<'a> Parser<'_, 'a> {
    pub fn operand(&mut self, opcode: Opcode) -> Read<Operand> {
        if self.at_register() {
            return self.register_operand(RegFlags::empty());
        }
        let kind = match self.token.kind {
            Kind::Integer => return self.immediate().map(Operand::Imm),
            Kind::Block => return self.block_reference().map(Operand::Block),
            Kind::Stack | Kind::FixedStack => return self.frame_index().map(Operand::Frame),
            Kind::SubRegIndex => return self.subregister_immediate(),
            Kind::Mark(b'!') | Kind::MetadataWord => {
                return self.text_operand(TextKind::Metadata, |parser| parser.metadata("expected a metadata node"));
            }
            Kind::Mark(b'.') => return self.immediate_mnemonic(opcode),
            Kind::Word => return self.keyword_operand(opcode),
            Kind::Global => SymbolKind::Global(self.global()?.0),
            Kind::External => SymbolKind::External(self.symbol_name()?),
            Kind::AssemblerSymbol => SymbolKind::Assembler(self.symbol_name()?),
            Kind::Constant => {
                SymbolKind::Constant(self.table_entry(self.scope.constants.get(self.numbered()?.0), "constant")?)
            }
            Kind::JumpTable => {
                SymbolKind::JumpTable(self.table_entry(self.scope.jump_tables.get(self.numbered()?.0), "jump table")?)
            }
            _ => return self.fail("expected a machine operand"),
        };
        self.symbol(kind)
    }

    fn symbol(&mut self, kind: SymbolKind<'a>) -> Read<Operand> {
        let symbol = Symbol { kind, offset: self.offset()?, direct_flag: 0, bit_flags: 0 };
        Ok(Operand::Symbol(self.function.symbols.push(symbol)))
    }

    fn text_operand(&mut self, kind: TextKind, read: impl FnOnce(&mut Self) -> Read<Cow<'a, str>>) -> Read<Operand> {
        let text = read(self)?;
        Ok(Operand::Text(kind, self.function.texts.push(text)))
    }

    /// Signed or unsigned, as long as it fits in 64 bits.
    pub fn immediate(&mut self) -> Read<i64> {
        let text = self.token.text;
        let Ok(value) = text.parse::<i64>().or_else(|_| text.parse::<u64>().map(|value| value as i64)) else {
            return self.fail("integer literal is too large to be an immediate operand");
        };
        self.advance().map(|()| value)
    }

    fn subregister_immediate(&mut self) -> Read<Operand> {
        let Some(index) = self.function.target.sub_index(self.token.value) else {
            let index = self.unknown_sub_index(&format!("unknown subregister index '{}'", self.token.value))?;
            return Ok(Operand::Imm(index.0.into()));
        };
        self.advance().map(|()| Operand::Imm(index.0.into()))
    }

    fn immediate_mnemonic(&mut self, opcode: Opcode) -> Read<Operand> {
        let (dot, target) = (self.token.text, self.function.target);
        self.advance()?;
        self.take(Kind::Word, "expected a machine operand")?;
        let text = self.since(dot);
        if let Some(value) = target.parse_immediate_mnemonic(opcode, text) {
            return Ok(Operand::Imm(value));
        }
        self.note_unknown(Sort::Keyword, text, dot, &format!("unknown immediate mnemonic '{text}'"))?;
        Ok(Operand::Text(TextKind::Unknown, self.function.texts.push(text.into())))
    }

    fn table_entry(&mut self, entry: Option<u32>, what: &str) -> Read<u32> {
        let Some(entry) = entry else { return self.fail(format!("use of undefined {what} '{}'", self.token.text)) };
        self.advance().map(|()| entry)
    }

    pub fn symbol_name(&mut self) -> Read<Cow<'a, str>> {
        let spelling = self.token.value;
        self.advance()?;
        Ok(if names::is_number(spelling) || spelling.is_empty() {
            format!("\"{spelling}\"").into()
        } else {
            names::canonical(spelling)
        })
    }

    /// A global's name and its position in the IR. Without IR, the file's own functions have no position.
    pub fn global(&mut self) -> Read<(Cow<'a, str>, Option<usize>)> {
        if self.token.kind != Kind::Global {
            return self.fail("expected a global value");
        }
        let name = names::canonical(self.token.value);
        let position = self.module.ir.as_ref().and_then(|ir| ir.global(&name));
        if position.is_none() && (self.module.ir.is_some() || !self.module.has_function(&names::decode(&name))) {
            return self.fail(format!("use of undefined global value '{}'", self.token.text));
        }
        self.advance().map(|()| (name, position))
    }

    fn keyword_operand(&mut self, opcode: Opcode) -> Read<Operand> {
        let word = self.word();
        if let Some(mask) = self.function.target.mask_names().find(word) {
            return self.advance().map(|()| Operand::RegMask(MaskRef::Named(MaskId(mask))));
        }
        match word {
            "target-flags" => self.flagged_operand(opcode),
            "blockaddress" => self.in_parentheses(Self::block_address).and_then(|kind| self.symbol(kind)),
            "target-index" => self.in_parentheses(Self::target_index).and_then(|kind| self.symbol(kind)),
            "CustomRegMask" => self.in_parentheses(Self::register_set).map(Operand::RegMask),
            "liveout" => self.in_parentheses(Self::register_set).map(Operand::LiveOut),
            "intrinsic" => self.text_operand(TextKind::Intrinsic, Self::intrinsic),
            "intpred" | "floatpred" => self.text_operand(TextKind::Predicate, Self::predicate),
            "shufflemask" => self.text_operand(TextKind::ShuffleMask, Self::shuffle_mask),
            "dbg-instr-ref" => self.text_operand(TextKind::InstrRef, Self::instruction_reference),
            "lanemask" => self.text_operand(TextKind::LaneMask, |parser| {
                let lanes = parser.in_parentheses(|parser| parser.unsigned64("expected a valid lane mask value"))?;
                Ok(format!("lanemask(0x{lanes:016X})").into())
            }),
            _ if literals::FLOAT_TYPES.contains(&word) => self.text_operand(TextKind::Float, Self::typed_literal),
            _ if self.is_at_cfi() => self.cfi_operand(),
            _ if !word.starts_with(['i', 's', 'p']) => {
                self.unknown_keyword(opcode, "a typed immediate operand should start with one of 'i', 's', or 'p'")
            }
            _ if !names::is_number(&word[1..]) => {
                self.unknown_keyword(opcode, "expected integers after 'i'/'s'/'p' type character")
            }
            _ => self.text_operand(TextKind::TypedInteger, Self::typed_literal),
        }
    }

    /// A word by itself is the name of a mask.
    fn unknown_keyword(&mut self, opcode: Opcode, message: &str) -> Read<Operand> {
        let word = self.word();
        if !self.takes_unknown && !word.starts_with("csr_") {
            return self.fail(message);
        }
        if opcode == Opcode::CFI_INSTRUCTION {
            self.note_unknown(Sort::Keyword, word, word, message)?;
            return self.unknown_line();
        }
        let phrase = self.unknown_phrase()?;
        if phrase != word {
            self.note_unknown(Sort::Keyword, word, word, message)?;
            return Ok(Operand::Text(TextKind::Unknown, self.function.texts.push(phrase.into())));
        }
        let target = self.function.target;
        self.function.unknown.empty_mask.resize(target.mask_len(), 0);
        let mask = self.unknown(Sort::Mask, word, word, target.mask_names().count()..u16::MAX.into(), message)?;
        Ok(Operand::RegMask(MaskRef::Named(MaskId(mask))))
    }

    /// The current keyword, then what `read` reads, in parentheses.
    fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.advance()?;
        self.expect(b'(')?;
        let value = read(self)?;
        self.expect(b')').map(|()| value)
    }

    fn flagged_operand(&mut self, opcode: Opcode) -> Read<Operand> {
        let (direct_flag, bit_flags) = self.in_parentheses(Self::target_flags)?;
        if self.at_register() {
            return self.fail("register operands can't have target flags");
        }
        if self.word() == "target-flags" {
            return self.fail("expected a machine operand");
        }
        let symbol = match self.operand(opcode)? {
            Operand::Symbol(symbol) => symbol,
            plain => self.function.symbols.push(Symbol {
                kind: SymbolKind::Flagged(plain),
                offset: 0,
                direct_flag,
                bit_flags,
            }),
        };
        self.function.symbols[symbol].direct_flag = direct_flag;
        self.function.symbols[symbol].bit_flags = bit_flags;
        Ok(Operand::Symbol(symbol))
    }

    fn target_flags(&mut self) -> Read<(u16, u32)> {
        let target = self.function.target.target;
        let (first, mut direct, mut bits) = (self.token.text, 0, 0);
        loop {
            let word = if self.at(b'<') { self.nameless_flag()? } else { self.word() };
            match (
                target.direct_flag_names().find(word).filter(|_| (direct, bits) == (0, 0)),
                target.bit_flag_names().find(word),
            ) {
                (Some(flag), _) => direct = flag + 1,
                (_, Some(bit)) => bits |= 1 << bit,
                _ if word.is_empty() => return self.fail("expected the name of the target flag"),
                _ => {
                    while self.token.kind == Kind::Word || self.at(b',') {
                        self.advance()?;
                    }
                    let message = format!("use of undefined target flag '{word}'");
                    let numbers = target.direct_flag_names().count()..u16::MAX.into();
                    return Ok((self.unknown(Sort::OperandFlags, self.since(first), word, numbers, &message)? + 1, 0));
                }
            }
            self.advance()?;
            if !self.eat(b',')? {
                return Ok((direct, bits));
            }
        }
    }

    /// What llc prints for a flag that its target has no name for, such as `<unknown>`. It stops at the last token.
    fn nameless_flag(&mut self) -> Read<&'a str> {
        let first = self.token.text;
        self.advance()?;
        while self.token.kind == Kind::Word {
            self.advance()?;
        }
        let mut names = self.function.target.target.direct_flag_names().iter();
        let known = names.find(|name| name.strip_suffix('>') == Some(self.since(first)));
        Ok(if self.at(b'>') { known.unwrap_or("") } else { "" })
    }

    fn block_address(&mut self) -> Read<SymbolKind<'a>> {
        let at = self.token.text;
        let (function, position) = self.global()?;
        if position.is_some_and(|global| self.module.ir.as_ref().and_then(|ir| ir.function(global)).is_none()) {
            return fail(at, "expected an IR function reference");
        }
        self.expect(b',')?;
        if self.token.kind != Kind::IrBlock {
            return self.fail("expected an IR block reference");
        }
        let is_other = *names::decode(&function) != *self.function.name.as_bytes();
        Ok(SymbolKind::BlockAddress { block: self.ir_block(position.filter(|_| is_other))?, function })
    }

    fn target_index(&mut self) -> Read<SymbolKind<'a>> {
        match self.function.target.target_index_names().find(self.word()) {
            Some(index) => self.advance().map(|()| SymbolKind::TargetIndex(index)),
            None if self.word().is_empty() => self.fail("expected the name of the target index"),
            None => {
                let message = format!("use of undefined target index '{}'", self.word());
                let first = self.function.target.target_index_names().count();
                self.unknown_token(Sort::TargetIndex, first, &message).map(SymbolKind::TargetIndex)
            }
        }
    }

    fn register_set(&mut self) -> Read<MaskRef> {
        let mut words = vec![0; self.function.target.mask_len()];
        while !self.at(b')') {
            let reg = usize::from(self.named_register()?.0);
            words.resize(words.len().max(reg / 32 + 1), 0);
            words[reg / 32] |= 1 << (reg % 32);
            if !self.eat(b',')? {
                break;
            }
        }
        self.function.custom_masks.push(words);
        Ok(MaskRef::Custom(self.function.custom_masks.len() as u32 - 1))
    }

    fn intrinsic(&mut self) -> Read<Cow<'a, str>> {
        const SYNTAX: &str = "expected syntax intrinsic(@llvm.whatever)";
        let first = self.token.text;
        self.advance()?;
        self.expect_or(b'(', SYNTAX)?;
        let name = names::canonical(self.take(Kind::Global, SYNTAX)?);
        self.expect_or(b')', "expected ')' to terminate intrinsic name")?;
        if name.starts_with("llvm.") {
            Ok(self.spelled_since(first, format!("intrinsic(@{name})")))
        } else {
            self.fail("unknown intrinsic name")
        }
    }

    fn predicate(&mut self) -> Read<Cow<'a, str>> {
        let first = self.token.text;
        self.advance()?;
        self.expect_or(b'(', "expected syntax intpred(whatever) or floatpred(whatever")?;
        let (known, kind) = if first == "intpred" {
            (&INTEGER_PREDICATES[..], "integer")
        } else {
            (&FLOAT_PREDICATES[..], "floating-point")
        };
        let name = self.word();
        if !known.contains(&name) {
            return self.fail(format!("invalid {kind} predicate"));
        }
        self.advance()?;
        self.expect_or(b')', "predicate should be terminated by ')'.")?;
        Ok(self.spelled_since(first, format!("{first}({name})")))
    }

    fn shuffle_mask(&mut self) -> Read<Cow<'a, str>> {
        let first = self.token.text;
        self.advance()?;
        self.expect_or(b'(', "expected syntax shufflemask(<integer or undef>, ...)")?;
        let mut elements = Vec::new();
        while elements.is_empty() || self.eat(b',')? {
            let element =
                if self.eat_word("undef")? { "undef" } else { self.take(Kind::Integer, "expected integer constant")? };
            elements.push(if element == "-1" { "undef" } else { element });
        }
        self.expect_or(b')', "shufflemask should be terminated by ')'.")?;
        if elements.len() < 2 {
            return self.fail("shufflemask should have > 1 element");
        }
        Ok(self.spelled_since(first, format!("shufflemask({})", elements.join(", "))))
    }

    fn instruction_reference(&mut self) -> Read<Cow<'a, str>> {
        const SYNTAX: &str = "expected syntax dbg-instr-ref(<unsigned>, <unsigned>)";
        let first = self.token.text;
        self.advance()?;
        self.expect_or(b'(', SYNTAX)?;
        let inst = self.unsigned("expected unsigned integer for instruction index")?;
        self.expect_or(b',', SYNTAX)?;
        let operand = self.unsigned("expected unsigned integer for operand index")?;
        self.expect_or(b')', SYNTAX)?;
        Ok(self.spelled_since(first, format!("dbg-instr-ref({inst}, {operand})")))
    }

    /// `i32 7` or `double 1.5`.
    fn typed_literal(&mut self) -> Read<Cow<'a, str>> {
        let ty = self.token.text;
        self.advance()?;
        let is_float = literals::FLOAT_TYPES.contains(&ty);
        let is_literal = match self.token.kind {
            Kind::Float | Kind::Hex => is_float,
            _ => !is_float && (self.token.kind == Kind::Integer || matches!(self.word(), "true" | "false")),
        };
        if !is_literal {
            return self.fail(if is_float {
                "expected a floating point literal"
            } else {
                "expected an integer literal"
            });
        }
        let Some(value) = literals::scalar(ty, self.token.text) else {
            return self.fail(if is_float {
                "floating point constant invalid for type"
            } else {
                "integer constant must have integer type"
            });
        };
        self.advance()?;
        Ok(self.spelled_since(ty, format!("{ty} {value}")))
    }
}
