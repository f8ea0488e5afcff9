//! A function's body: block labels, their lists, and bundles.

use std::borrow::Cow;

use super::lexer::{self, Kind};
use super::parser::Parser;
use super::yaml::Node;
use super::{Fault, Read, fail, offset_in, split_line};
use crate::ir::names;
use crate::mir::{Block, BlockFlags, BlockId, InstFlags, Origin, Place, Probability, Sort};
use crate::target::Lanes;

/// Each line scales the probabilities of all before it.
const MAX_SUCCESSOR_LINES: usize = 1000;

/// A label that does not start its line. It is the true cause of whatever else went wrong in the body.
pub fn misplaced_label(mut body: &str) -> Option<Fault> {
    let mut previous = Kind::Newline;
    while previous != Kind::End {
        let (token, rest) = lexer::token(body).ok()?;
        if token.kind == Kind::BlockLabel && previous != Kind::Newline {
            return Some(Fault::new(token.text, "basic block definition should be located at the start of the line"));
        }
        (previous, body) = (token.kind, rest);
    }
    None
}

impl<'a> Parser<'_, 'a> {
    /// Creates the blocks, so that instructions can refer forward. Returns the text after each one's label.
    pub fn block_labels(&mut self, body: &'a str) -> Read<Vec<&'a str>> {
        let starts_line = |&start: &usize| {
            body[..start].trim_end_matches([' ', '\t']).bytes().next_back().is_none_or(|byte| byte == b'\n')
        };
        let mut starts: Vec<usize> = memchr::memmem::find_iter(body.as_bytes(), "bb.").filter(starts_line).collect();
        starts.push(body.len());
        self.start(&body[..starts[0]])?;
        while self.token.kind == Kind::Newline {
            self.advance()?;
        }
        if self.token.kind != Kind::End {
            return self.fail("expected a basic block definition before instructions");
        }
        let lines = memchr::memchr_iter(b'\n', body.as_bytes()).count();
        // There is room for spill code, since growing would copy all.
        self.function.insts.reserve(2 * lines);
        self.function.links.reserve(2 * lines);
        self.function.operands.reserve(8 * lines);
        self.function.memory.reserve(lines);
        self.function.blocks.reserve(starts.len());
        starts.windows(2).map(|bounds| self.block_label(&body[bounds[0]..bounds[1]])).collect()
    }

    fn block_label(&mut self, text: &'a str) -> Read<&'a str> {
        let (block, number, rest) = self.plain_label(text).map_or_else(|| self.any_label(text), Ok)?;
        let id = self.function.blocks.push(block);
        self.function.layout.push(id);
        if self.scope.blocks.insert(number, id) {
            Ok(rest)
        } else {
            fail(text, format!("redefinition of machine basic block with id #{number}"))
        }
    }

    /// The block, its number, and the text after the label.
    fn any_label(&mut self, text: &'a str) -> Read<(Block<'a>, u32, &'a str)> {
        self.start(text)?;
        let (number, written) = self.numbered()?;
        let mut block = Block { source_offset: Some(self.offset_of(text)), ..Block::default() };
        if !written.is_empty() {
            block.ir_block = self.block_name(written)?;
        }
        self.advance()?;
        if self.eat(b'(')? {
            while self.block_attribute(&mut block)? && self.eat(b',')? {}
            self.expect(b')')?;
        }
        if self.at(b':') { Ok((block, number, self.rest)) } else { self.fail("expected ':'") }
    }

    /// The IR block that a label names. llc writes such a name without quotes, whatever is in it.
    fn block_name(&mut self, written: &'a str) -> Read<Cow<'a, str>> {
        let source = self.module.source;
        let line = split_line(&source[offset_in(source, written)..]).0.trim_ascii_end();
        let whole = line.split(" (").next().unwrap_or(line).trim_end_matches(':');
        for name in [whole, written] {
            let spelling = if names::is_number(name) { format!("\"{name}\"").into() } else { names::canonical(name) };
            if self.locals().has_block(&spelling) && self.skip_rest_of_name(written, name) {
                return Ok(spelling);
            }
        }
        self.fail(format!("basic block '{written}' is not defined in the function '{}'", self.function.name))
    }

    /// False if there is none.
    fn block_attribute(&mut self, block: &mut Block<'a>) -> Read<bool> {
        let first = self.token.text;
        match self.word() {
            _ if self.token.kind == Kind::IrBlock => block.ir_block = self.ir_block(None)?,
            "align" => block.alignment = self.alignment()?,
            "ir-block-address-taken" => {
                self.advance()?;
                if self.token.kind != Kind::IrBlock {
                    return self.fail("expected basic block after 'ir_block_address_taken'");
                }
                block.ir_address_taken = self.ir_block(None)?;
            }
            "call-frame-size" => {
                self.advance()?;
                block.call_frame_size = self.unsigned("Unknown call frame size")?;
            }
            "bbsections" | "bb_id" => {
                self.advance()?;
                if !self.eat_word("Exception")? && !self.eat_word("Cold")? {
                    self.unsigned(if first == "bb_id" { "Unknown BB ID" } else { "Unknown Section ID" })?;
                }
                if first == "bb_id" && self.token.kind == Kind::Integer {
                    self.unsigned("Unknown Clone ID")?;
                }
                let separator = if block.section.is_empty() { "" } else { ", " };
                block.section = format!("{}{separator}{}", block.section, self.since(first)).into();
            }
            word => {
                let Some(&(flag, _)) = BlockFlags::WORDS.iter().find(|(_, known)| *known == word) else {
                    return self.unknown_block_attribute(block);
                };
                block.flags |= flag;
                self.advance()?;
            }
        }
        Ok(true)
    }

    /// It is kept with the block's section, which is text too.
    fn unknown_block_attribute(&mut self, block: &mut Block<'a>) -> Read<bool> {
        let word = self.word();
        if word.is_empty() {
            return Ok(false);
        }
        self.note_unknown(Sort::Keyword, word, word, "expected ')'")?;
        let separator = if block.section.is_empty() { "" } else { ", " };
        block.section = format!("{}{separator}{}", block.section, self.unknown_phrase()?).into();
        Ok(true)
    }

    /// `%ir-block.name`, which is the current token: a block of the global `function`, or else of this function.
    pub fn ir_block(&mut self, function: Option<usize>) -> Read<Cow<'a, str>> {
        let name = names::canonical(self.token.value);
        let other = function.and_then(|global| self.module.ir.as_ref()?.function(global));
        let is_defined = other.map_or_else(|| self.locals().has_block(&name), |other| other.locals().has_block(&name));
        if is_defined {
            self.advance().map(|()| name)
        } else {
            self.fail(format!("use of undefined IR block '{}'", self.token.text))
        }
    }

    pub fn block_reference(&mut self) -> Read<BlockId> {
        if self.token.kind != Kind::Block {
            return self.fail("expected a machine basic block reference");
        }
        let (number, name) = self.numbered()?;
        let Some(block) = self.scope.blocks.get(number) else {
            return self.fail(format!("use of undefined machine basic block #{number}"));
        };
        if !name.is_empty() && *names::decode(&self.function.blocks[block].ir_block) != *name.as_bytes() {
            return self.fail(format!("the name of machine basic block #{number} isn't '{name}'"));
        }
        self.advance().map(|()| block)
    }

    pub fn block_in(&mut self, node: Node<'_, 'a>) -> Read<BlockId> {
        self.whole(node.raw()?, "machine basic block reference", Self::block_reference)
    }

    pub fn block_bodies(&mut self, bodies: &[&'a str]) -> Read<()> {
        for (index, text) in bodies.iter().enumerate() {
            let block = BlockId::new(index);
            self.function.first_insts.push(self.function.insts.len() as u32);
            let lists_successors = self.block_body(block, text)?;
            if self.function.has_unknown(Sort::Opcode) {
                self.guess_roles(block, lists_successors || self.is_unabridged);
            }
            if lists_successors {
                continue;
            }
            let successors = self.function.evident_successors(block, self.function.layout.get(index + 1).copied());
            for &successor in &successors {
                self.function.add_edge(block, successor, Probability::even(successors.len()));
            }
        }
        Ok(())
    }

    /// Returns whether it lists its successors.
    fn block_body(&mut self, block: BlockId, text: &'a str) -> Read<bool> {
        let mut origin = Origin { block: block.raw(), index: 0, derived: 0 };
        let after_successors = self.plain_successors(block, text);
        let mut successor_lines = usize::from(after_successors.is_some());
        let rest = self.plain_instructions(block, &mut origin, after_successors.unwrap_or(text));
        if !rest.is_empty() {
            self.start(rest)?;
            if origin.index == 0 {
                successor_lines = self.block_lists(block, successor_lines)?;
            }
            self.instructions(block, origin)?;
        }
        Ok(successor_lines > 0)
    }

    /// The `successors:` and `liveins:` lines. It counts on the former.
    fn block_lists(&mut self, block: BlockId, mut successor_lines: usize) -> Read<usize> {
        loop {
            let item = match self.word() {
                "successors" => Self::successor,
                "liveins" => Self::live_in,
                _ if self.token.kind == Kind::Newline => {
                    self.advance()?;
                    continue;
                }
                _ => return Ok(successor_lines),
            };
            let lists_successors = self.word() == "successors";
            successor_lines += usize::from(lists_successors);
            if successor_lines > MAX_SUCCESSOR_LINES {
                return self.fail(format!("a block has at most {MAX_SUCCESSOR_LINES} lines of successors"));
            }
            self.advance()?;
            self.expect(b':')?;
            let is_empty = self.at_line_end();
            let mut more = !is_empty;
            while more {
                item(self, block)?;
                more = self.eat(b',')?;
            }
            // As in llc, so a later line is weighed against earlier ones that already add up to one.
            if lists_successors && !is_empty {
                Probability::normalize(&mut self.function.blocks[block].probabilities);
            }
            if !self.at_line_end() {
                return self.fail("expected line break at the end of a list");
            }
        }
    }

    fn successor(&mut self, block: BlockId) -> Read<()> {
        let successor = self.block_reference()?;
        let mut weight = 0;
        if self.eat(b'(')? {
            weight = self.unsigned("expected an integer literal after '('")?;
            self.expect(b')')?;
        }
        self.function.add_edge(block, successor, Probability(weight));
        Ok(())
    }

    fn live_in(&mut self, block: BlockId) -> Read<()> {
        let reg = self.named_register()?;
        let lanes = if self.eat(b':')? { Lanes(self.unsigned64("expected a lane mask")?) } else { Lanes::ALL };
        self.function.blocks[block].live_ins.push((reg, lanes));
        Ok(())
    }

    fn instructions(&mut self, block: BlockId, mut origin: Origin) -> Read<()> {
        let mut in_bundle = false;
        loop {
            match self.token.kind {
                Kind::End if in_bundle => return self.fail("expected '}'"),
                Kind::End => return Ok(()),
                Kind::Newline if in_bundle => self.advance()?,
                Kind::Newline => {
                    let rest = self.plain_instructions(block, &mut origin, self.rest);
                    self.start(rest)?;
                }
                Kind::Mark(b'}') if !in_bundle => return self.fail("extraneous closing brace ('}')"),
                Kind::Mark(b'}') => {
                    in_bundle = false;
                    self.advance()?;
                }
                _ => {
                    let inst = self.instruction(origin)?;
                    origin.index += 1;
                    if let Some(previous) = self.function.blocks[block].last().filter(|_| in_bundle) {
                        self.function[previous].flags |= InstFlags::BUNDLED_WITH_NEXT;
                        self.function[inst].flags |= InstFlags::BUNDLED_WITH_PREVIOUS;
                    }
                    self.function.insert(inst, Place::End(block));
                    if in_bundle && self.at(b'{') {
                        return self.fail("nested instruction bundles are not allowed");
                    }
                    in_bundle |= self.eat(b'{')?;
                }
            }
        }
    }
}
