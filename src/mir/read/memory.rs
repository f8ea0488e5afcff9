//! Memory operands.

use std::borrow::Cow;

use super::Read;
use super::lexer::Kind;
use super::parser::Parser;
use crate::ir::{self, names};
use crate::mir::memory::METADATA_KEYS;
use crate::mir::{MemFlags, MemOperand, Pointer, Sort, Type};

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl<'a> Parser<'_, 'a> {
    /// From `::` to the end of the line.
    pub fn memory_operands(&mut self) -> Read<()> {
        self.advance()?;
        while !self.at_line_end() {
            let operand = self.memory_operand()?;
            self.function.memory.push(operand);
            if self.at(b'{') {
                break;
            }
            if !self.at_line_end() {
                self.expect_or(b',', "expected ',' before the next machine memory operand")?;
            }
        }
        Ok(())
    }

    pub fn memory_operand(&mut self) -> Read<MemOperand<'a>> {
        self.expect(b'(')?;
        let mut memory = MemOperand::default();
        while self.memory_flag(&mut memory)? {}
        memory.flags.set(MemFlags::LOAD, self.eat_word("load")?);
        memory.flags.set(MemFlags::STORE, self.eat_word("store")?);
        let preposition = match (memory.flags.contains(MemFlags::LOAD), memory.flags.contains(MemFlags::STORE)) {
            (true, true) => "on",
            (true, false) => "from",
            (false, true) => "into",
            (false, false) => return self.fail("expected 'load' or 'store' memory operation"),
        };
        memory.atomic = self.atomic()?;
        memory.ty = self.memory_type()?;
        memory.base_alignment = memory.ty.map_or(1, |ty| ty.bytes().next_power_of_two());
        if self.token.kind == Kind::Word {
            if !self.eat_word(preposition)? {
                return self.fail(format!("expected '{preposition}'"));
            }
            (memory.pointer, memory.address_space) = self.pointer()?;
            memory.offset = self.offset()?;
        }
        self.memory_attributes(&mut memory)?;
        self.expect(b')').map(|()| memory)
    }

    /// False if there is none.
    fn memory_flag(&mut self, memory: &mut MemOperand) -> Read<bool> {
        let name = self.token.text.trim_matches('"');
        let before = (memory.flags, memory.target_flags);
        if self.token.kind == Kind::String {
            let known = self.function.target.target.memory_flag_names();
            let bit = match known.find(name) {
                Some(bit) => bit,
                None => {
                    let message = format!("use of undefined target MMO flag '{name}'");
                    self.unknown(Sort::MemoryFlag, name, self.token.text, known.count()..8, &message)?
                }
            };
            memory.target_flags |= 1 << bit;
        } else if let Some(&(flag, _)) = MemFlags::WORDS.iter().find(|(_, known)| *known == name) {
            memory.flags |= flag;
        } else {
            return Ok(false);
        }
        if before == (memory.flags, memory.target_flags) {
            self.fail(format!("duplicate '{name}' memory operand flag"))
        } else {
            self.advance().map(|()| true)
        }
    }

    fn atomic(&mut self) -> Read<Cow<'a, str>> {
        let mut text = String::new();
        if self.eat_word("syncscope")? {
            self.expect_or(b'(', "expected '(' in syncscope")?;
            let scope = self.take(Kind::String, "expected string constant")?;
            self.expect_or(b')', "expected ')' in syncscope")?;
            if scope != "\"\"" {
                text = format!("syncscope({scope}) ");
            }
        }
        for _success_and_failure in 0..2 {
            match self.word() {
                "" | "unknown-size" => break,
                ordering if ORDERINGS.contains(&ordering) => text.extend([ordering, " "]),
                _ => return self.fail("expected an atomic scope, ordering or a size specification"),
            }
            self.advance()?;
        }
        Ok(text.into())
    }

    fn memory_type(&mut self) -> Read<Option<Type>> {
        const EXPECTED: &str = "expected memory LLT, the size integer literal or 'unknown-size' after memory operation";
        if self.eat(b'(')? {
            let ty = self.generic_type()?;
            return self.expect(b')').map(|()| Some(ty));
        }
        if self.eat_word("unknown-size")? {
            return Ok(None);
        }
        let bits = self.unsigned(EXPECTED)?.checked_mul(8);
        bits.map_or_else(|| self.fail("invalid size for scalar type"), |bits| Ok(Some(Type::scalar(bits))))
    }

    /// With the address space that it implies.
    fn pointer(&mut self) -> Read<(Pointer<'a>, u32)> {
        let first = self.token.text;
        let (stack, tables) = self.function.target.address_spaces();
        let found = match (self.token.kind, self.word()) {
            (Kind::IrValue, _) => self.ir_pointer()?,
            (Kind::Stack | Kind::FixedStack, _) => return Ok((Pointer::Frame(self.frame_index()?), stack)),
            (Kind::Global, _) => {
                let (name, position) = self.global()?;
                let space =
                    position.zip(self.module.ir.as_ref()).map_or(0, |(global, ir)| ir.global_address_space(global));
                return Ok((Pointer::Named(self.spelled_since(first, format!("@{name}"))), space));
            }
            (Kind::QuotedIr, _) => {
                let space = first.strip_prefix("`ptr addrspace(").and_then(|_| ir::address_space_in(first));
                (Pointer::Named(first.into()), space.unwrap_or(0))
            }
            (_, "stack") => (Pointer::Stack, stack),
            (_, "got") => (Pointer::Got, tables),
            (_, "jump-table") => (Pointer::JumpTable, tables),
            (_, "constant-pool") => (Pointer::ConstantPool, tables),
            (_, "unknown-address") => (Pointer::Unknown, 0),
            (_, "call-entry" | "custom") => return Ok((self.pseudo_pointer()?, tables)),
            _ => return self.fail("expected an IR value reference"),
        };
        self.advance().map(|()| found)
    }

    fn ir_pointer(&self) -> Read<(Pointer<'a>, u32)> {
        let name = names::canonical(self.token.value);
        let Some(value) = self.locals().value(&name) else {
            return self.fail(format!("use of undefined IR value '{}'", self.token.text));
        };
        if value.is_number() {
            return self.fail("expected a pointer IR value");
        }
        let text = if name == self.token.value { self.token.text.into() } else { format!("%ir.{name}").into() };
        Ok((Pointer::Named(text), value.address_space()))
    }

    fn pseudo_pointer(&mut self) -> Read<Pointer<'a>> {
        let keyword = self.token.text;
        self.advance()?;
        let name = match (keyword, self.token.kind) {
            ("custom", _) => self.take(Kind::String, "unable to parse target custom pseudo source value")?.to_string(),
            (_, Kind::Global) => format!("@{}", self.global()?.0),
            (_, Kind::External) => format!("&{}", self.symbol_name()?),
            _ => return self.fail("expected a global value or an external symbol after 'call-entry'"),
        };
        Ok(Pointer::Named(self.spelled_since(keyword, format!("{keyword} {name}"))))
    }

    fn memory_attributes(&mut self, memory: &mut MemOperand<'a>) -> Read<()> {
        let mut annotations: [Cow<str>; METADATA_KEYS.len()] = Default::default();
        let (mut spelled, mut unknown) = (None, String::new());
        while self.at(b',') {
            let comma = self.token.text;
            self.advance()?;
            match (self.token.text, METADATA_KEYS.iter().position(|&key| key == self.token.text)) {
                (word, Some(key)) => {
                    self.advance()?;
                    if word == "!range" && self.eat(b'<')? {
                        // llc prints a range that it made itself as an address. A range is only a hint, so it can go.
                        self.take(Kind::Hex, "expected a metadata node")?;
                        self.expect(b'>')?;
                        continue;
                    }
                    annotations[key] = self.metadata("expected a metadata node")?;
                    spelled = Some(self.since(spelled.unwrap_or(comma)));
                }
                ("align", _) => {
                    memory.base_alignment = self.alignment()?;
                    if memory.alignment() < memory.base_alignment {
                        return self.fail("specified alignment is more aligned than offset");
                    }
                }
                ("basealign", _) => memory.base_alignment = self.alignment()?,
                ("addrspace", _) => {
                    self.advance()?;
                    memory.address_space = self.unsigned("expected an integer literal after 'addrspace'")?;
                }
                (word, _) if self.token.kind == Kind::MetadataWord => {
                    self.note_unknown(Sort::Keyword, word, word, &format!("use of unknown metadata keyword '{word}'"))?;
                    unknown.extend([", ", self.unknown_phrase()?]);
                }
                _ => return self.fail(
                    "expected 'align' or '!tbaa' or '!alias.scope' or '!noalias' or '!range' or '!noalias.addrspace'",
                ),
            }
        }
        if let Some(spelled) = spelled {
            let present = METADATA_KEYS.iter().zip(&annotations).filter(|(_, node)| !node.is_empty());
            let mut pieces = present.flat_map(|(key, node)| [", ", key, " ", node]);
            let is_canonical = pieces.clone().try_fold(spelled, |rest, piece| rest.strip_prefix(piece)) == Some("");
            memory.metadata = if is_canonical { spelled.into() } else { pieces.by_ref().collect::<String>().into() };
        }
        if !unknown.is_empty() {
            memory.metadata.to_mut().push_str(&unknown);
        }
        Ok(())
    }
}
