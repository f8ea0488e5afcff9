//! Going on past a name that rac does not know, for the commands that only look. [`crate::mir::unknown`] has the rules.

use super::lexer::Kind;
use super::parser::Parser;
use super::yaml::{self, Node};
use super::{Read, fail, split_line};
use crate::mir::side_tables::Info;
use crate::mir::unknown::{Keys, Sort};
use crate::mir::{BlockId, InstId, Operand, Reg, TextKind};
use crate::target::{Opcode, OperandInfo, Props};

impl<'a> Parser<'_, 'a> {
    /// Records that `name`, which stands at `at`, is unknown, or else fails with llc's `message`.
    #[cold]
    pub fn note_unknown(&mut self, sort: Sort, name: &'a str, at: &str, message: &str) -> Read<()> {
        if !self.takes_unknown || name.is_empty() {
            return fail(at, format!("{message}\nnote: {}", sort.advice()));
        }
        let offset = self.offset_of(at);
        self.function.unknown.first.get_or_insert((sort, name, offset));
        Ok(())
    }

    /// The number of an unknown name, among the `numbers` that its table leaves free.
    #[cold]
    pub fn unknown(
        &mut self,
        sort: Sort,
        name: &'a str,
        at: &str,
        numbers: std::ops::Range<usize>,
        message: &str,
    ) -> Read<u16> {
        self.note_unknown(sort, name, at, message)?;
        let (names, room) = (&mut self.function.unknown.names[sort as usize], numbers.len().min(Opcode::STAND_INS));
        let position = names.iter().position(|&known| known == name).unwrap_or(names.len());
        if position == room {
            return fail(at, format!("{message}\nnote: a function may have {room} unknown names of this kind"));
        }
        if position == names.len() {
            names.push(name);
        }
        Ok((numbers.start + position) as u16)
    }

    /// The number, from `first` on, of the unknown name that the current token holds. The token is taken.
    pub fn unknown_token(&mut self, sort: Sort, first: usize, message: &str) -> Read<u16> {
        let number = self.unknown(sort, self.token.value, self.token.text, first..u16::MAX.into(), message)?;
        self.advance().map(|()| number)
    }

    /// Keeps `entry` for [`Parser::take_unknown_keys`].
    #[cold]
    pub fn unknown_key(&mut self, entry: Node<'_, 'a>) -> Read<()> {
        let key = entry.key();
        self.note_unknown(Sort::Key, key, key, &format!("unknown key '{key}'"))?;
        let value = if entry.kind() == yaml::Kind::Block {
            let end = self.offset_of(entry.text()) as usize + entry.text().len();
            let written = &self.module.source[self.offset_of(key) as usize..end];
            Info::Scalar(written[written.find(['|', '>']).unwrap_or(0)..].trim_ascii_end())
        } else {
            self.info_value(entry, None)?
        };
        self.unknown_keys.push((key, value));
        Ok(())
    }

    /// The values of a mapping under each of `keys`. It must have the first `required` of them.
    pub fn fields<'d, const N: usize>(
        &mut self,
        map: Node<'d, 'a>,
        keys: [&str; N],
        required: usize,
    ) -> Read<[Option<Node<'d, 'a>>; N]> {
        self.unknown_keys.clear();
        map.fields(keys, required, |entry| self.unknown_key(entry))
    }

    /// Those of the mapping that has just been read.
    pub fn take_unknown_keys(&mut self) -> Keys<'a> {
        std::mem::take(&mut self.unknown_keys)
    }

    /// Likewise, as the number by which a register or a frame object finds them.
    pub fn store_unknown_keys(&mut self) -> u32 {
        if self.unknown_keys.is_empty() {
            return 0;
        }
        let keys = self.take_unknown_keys();
        self.function.unknown.entry_keys.push(keys);
        self.function.unknown.entry_keys.len() as u32
    }

    /// The text from the current token up to a comma or a closing parenthesis that it has not opened itself.
    pub fn unknown_phrase(&mut self) -> Read<&'a str> {
        let (first, mut depth) = (self.token.text, 0_u32);
        while !(self.at_line_end() || depth == 0 && (self.at(b',') || self.at(b')') || self.at_operands_end())) {
            depth = depth + u32::from(self.at(b'(')) - u32::from(self.at(b')'));
            self.advance()?;
        }
        Ok(self.since(first))
    }

    /// The rest of the line as one operand.
    pub fn unknown_line(&mut self) -> Read<Operand> {
        let line = split_line(self.ahead()).0.trim_ascii_end();
        self.start(&self.ahead()[line.len()..])?;
        Ok(Operand::Text(TextKind::Unknown, self.function.texts.push(line.into())))
    }

    /// Whether the current word, which is neither a known opcode nor a known flag, stands before an opcode.
    pub fn is_at_unknown_flag(&self) -> bool {
        let precedes_word = super::lexer::token(self.rest).is_ok_and(|(next, _)| next.kind == Kind::Word);
        precedes_word && !self.word().contains(|letter: char| letter.is_ascii_uppercase())
    }

    pub fn is_of_other_version(&self) -> bool {
        self.function.written_by.is_some_and(|syntax| syntax.0 != self.module.tables_version())
    }

    /// Whether the explicit operands just read are those that the tables expect. Another version may have changed them.
    pub fn fits_descriptor(&self, opcode: Opcode) -> bool {
        let (function, target) = (&self.function, &self.function.target);
        if target.is_shared(opcode) || opcode.stand_in_number().is_some() {
            return true;
        }
        let fits = |(operand, info): (&Operand, &OperandInfo)| {
            let register = operand.as_reg().filter(|register| function.is_known_operand(register));
            let Some((register, wanted)) = register.zip(target.operand_class(info)) else { return true };
            match register.reg {
                Reg::None => true,
                Reg::Phys(reg) => target.class_contains(wanted, reg),
                Reg::Virt(reg) => function
                    .class_of(reg)
                    .is_none_or(|class| target.matching_superclass(class, wanted, register.sub) == Some(class)),
            }
        };
        let (desc, operands) = (target.desc(opcode), self.operands.iter().map(|(operand, _)| operand));
        let explicit = operands.filter(|operand| !operand.is_implicit() && !matches!(operand, Operand::RegMask(_)));
        let (count, listed) = (explicit.clone().count(), desc.operands().len());
        (count == listed || count > listed && desc.is(Props::VARIADIC)) && explicit.zip(desc.operands()).all(fits)
    }

    /// Says which unknown instructions of `block` call, branch or end it, by their operands and their places.
    /// `has_all_successors` says that the block's list is complete, and not to be worked out from its instructions.
    pub fn guess_roles(&mut self, block: BlockId, has_all_successors: bool) {
        let function = &mut self.function;
        let insts: Vec<InstId> = function.insts(block).filter(|&inst| !function[inst].opcode.is_debug()).collect();
        let is_terminator = |inst: InstId| function.desc(inst).is(Props::TERMINATOR);
        let targets = |inst: InstId| function.ops(inst).iter().filter_map(|operand| function.block_of(operand));
        let tail = insts.iter().rposition(|&inst| !function.is_unknown(inst) && !is_terminator(inst));
        let tail = &insts[tail.map_or(0, |last_other| last_other + 1)..];
        let terminators = tail.iter().position(|&inst| is_terminator(inst) || targets(inst).next().is_some());
        let terminators = insts.len() - terminators.map_or(0, |first| tail.len() - first);
        let is_named = |&successor: &BlockId| tail.iter().any(|&inst| targets(inst).any(|to| to == successor));
        let falls_through = function.blocks[block].succs.iter().any(|next| *next == block + 1 && !is_named(next));

        let mut roles = Vec::new();
        for (position, &inst) in insts.iter().enumerate() {
            let Some(number) = function[inst].opcode.stand_in_number() else { continue };
            let mut props = Props::empty();
            props.set(Props::CALL, function.ops(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_))));
            props.set(Props::TERMINATOR, position >= terminators);
            props.set(Props::BRANCH, position >= terminators && targets(inst).next().is_some());
            props.set(Props::BARRIER, position + 1 == insts.len() && has_all_successors && !falls_through);
            roles.push((inst, Opcode::stand_in(number, props)));
        }
        for (inst, opcode) in roles {
            function[inst].opcode = opcode;
        }
    }
}
