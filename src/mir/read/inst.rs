//! One instruction: defs, flags, opcode, operands, annotations and memory operands.

use super::lexer::Kind;
use super::parser::Parser;
use super::{Read, fail};
use crate::ir::names;
use crate::mir::inst::{MAX_OPERANDS, apply_descriptor};
use crate::mir::syntax::Syntax;
use crate::mir::{Inst, InstFlags, InstId, Operand, Origin, Reg, RegFlags, Sort};
use crate::target::{Desc, Opcode, PhysReg, Props, Subtarget};

/// What may follow the operands, in the order in which it must.
const ANNOTATIONS: [&str; 9] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
    "debug-instr-number",
    "debug-location",
];

/// An implicit operand of the descriptor that `operands` lack, and whether it is a def. Calls need not spell them out.
#[inline(always)]
pub fn missing_implicit<'o>(
    target: &Subtarget,
    desc: Desc,
    operands: impl Iterator<Item = &'o Operand> + Clone,
) -> Option<(PhysReg, bool)> {
    if !desc.has_implicit_operands() || desc.is(Props::CALL) {
        return None;
    }
    // Where the flags are an optional def, llc's selector drops the implicit one, and then llc cannot read its file.
    let defs = if desc.is(Props::HAS_OPTIONAL_DEF) { &[] } else { desc.implicit_defs() };
    [(defs, true), (desc.implicit_uses(), false)].into_iter().find_map(|(listed, is_def)| {
        let has = |reg| operands.clone().filter_map(Operand::as_reg).any(|op| op.reg == reg && op.is_def() == is_def);
        let missing = listed.iter().find(|&&reg| !has(reg.into()) && !has(target.implicit_register(reg).into()));
        missing.map(|&reg| (reg, is_def))
    })
}

impl<'a> Parser<'_, 'a> {
    /// Reads up to the end of the line, or the brace that opens a bundle. The instruction is in no block yet.
    pub fn instruction(&mut self, origin: Origin) -> Read<InstId> {
        let source_offset = self.offset_of(self.token.text);
        self.operands.clear();
        self.ties.clear();
        let (after_defs, (flags, mut opcode)) = (self.defs()?, self.flags_and_opcode()?);
        self.uses(opcode)?;
        if opcode == Opcode::SUBREG_TO_REG {
            self.lengthen_subreg_to_reg();
        }
        if self.takes_unknown
            && self.is_of_other_version()
            && !(self.fits_descriptor(opcode) && self.check_implicit_operands(opcode, after_defs).is_ok())
        {
            let name = self.function.target.opcode_name(opcode);
            opcode = self.unknown_opcode(name, &self.module.source[source_offset as usize..])?;
        }
        self.check_implicit_operands(opcode, after_defs)?;
        let mut inst = Inst::new(opcode, flags, origin, source_offset);
        if self.token.kind == Kind::Word {
            self.annotations(&mut inst)?;
        }
        inst.memory.start = self.function.memory.len() as u32;
        if self.token.kind == Kind::BeforeMemory {
            self.memory_operands()?;
        }
        inst.memory.end = self.function.memory.len() as u32;

        let inst = self.finish(inst)?;
        if let Some(&(Operand::Symbol(_), text)) = self.operands.get(1).filter(|_| opcode.is_inline_asm()) {
            let start = self.offset_of(text) + 1 + u32::from(text.starts_with("&\""));
            self.function.constraint_strings.push((inst, start));
        }
        Ok(inst)
    }

    /// Returns how many there are, and the text after the last.
    fn defs(&mut self) -> Read<(usize, &'a str)> {
        while self.at_register() {
            let first = self.token.text;
            let def = self.register_operand(RegFlags::DEF)?;
            self.operands.push((def, first));
            if !self.eat(b',')? {
                break;
            }
        }
        let defs = (self.operands.len(), self.after_previous);
        if self.operands.is_empty() { Ok(defs) } else { self.expect(b'=').map(|()| defs) }
    }

    fn flags_and_opcode(&mut self) -> Read<(InstFlags, Opcode)> {
        let mut flags = InstFlags::empty();
        loop {
            let word = self.word();
            if let Some(opcode) = self.function.target.opcode(word) {
                return self.advance().map(|()| (flags, opcode));
            }
            match InstFlags::WORDS.iter().position(|&known| known == word) {
                Some(bit) => flags |= InstFlags::from_bits_retain(1 << bit),
                None if word.is_empty() => return self.fail("expected a machine instruction"),
                None if self.is_at_unknown_flag() => {
                    let message = format!("unknown machine instruction name '{word}'");
                    let bit = self.unknown(Sort::InstFlag, word, word, InstFlags::UNKNOWN_BITS, &message)?;
                    flags |= InstFlags::from_bits_retain(1 << bit);
                }
                None => {
                    let opcode = self.unknown_opcode(word, word)?;
                    return self.advance().map(|()| (flags, opcode));
                }
            }
            self.advance()?;
        }
    }

    fn unknown_opcode(&mut self, name: &'a str, at: &str) -> Read<Opcode> {
        let message = format!("unknown machine instruction name '{name}'");
        let number = self.unknown(Sort::Opcode, name, at, 0..Opcode::STAND_INS, &message)?;
        Ok(Opcode::stand_in(number.into(), Props::empty()))
    }

    /// LLVM 23 writes no immediate before the source. It means what a zero means.
    fn lengthen_subreg_to_reg(&mut self) {
        if let [_, (Operand::Reg(_), text), (Operand::Imm(_), _), rest @ ..] = &self.operands[..]
            && rest.iter().all(|(operand, _)| operand.is_implicit())
        {
            self.operands.insert(1, (Operand::Imm(0), text));
            self.function.written_by = Some(Syntax(23));
        }
    }

    pub fn at_operands_end(&self) -> bool {
        matches!(self.token.kind, Kind::Newline | Kind::End | Kind::BeforeMemory | Kind::Mark(b'{'))
    }

    #[inline]
    fn end_operand(&mut self) -> Read<()> {
        if self.at_operands_end() {
            Ok(())
        } else {
            self.expect_or(b',', "expected ',' before the next machine operand")
        }
    }

    fn uses(&mut self, opcode: Opcode) -> Read<()> {
        while !(self.at_operands_end() || self.token.kind == Kind::Word && ANNOTATIONS.contains(&self.token.text)) {
            let first = self.token.text;
            if self.operands.len() == MAX_OPERANDS {
                return self.fail(format!("an instruction has more operands than the limit of {MAX_OPERANDS}"));
            }
            let operand = if opcode.is_inline_asm() { self.asm_operand()? } else { self.operand(opcode)? };
            self.operands.push((operand, first));
            self.end_operand()?;
        }
        Ok(())
    }

    pub fn annotations(&mut self, inst: &mut Inst) -> Read<()> {
        let mut texts = Vec::new();
        for key in ANNOTATIONS {
            if !self.eat_word(key)? {
                continue;
            }
            let expected = |what: &str| format!("expected {what} after '{key}'");
            match key {
                "debug-location" => {
                    let location = self.metadata("expected a metadata node after 'debug-location'")?;
                    if self.metadata_kind(&location) != "DILocation" {
                        return self.fail("referenced metadata is not a DILocation");
                    }
                    inst.debug_location = Some(self.function.texts.push(location));
                }
                "debug-instr-number" => {
                    inst.debug_number = self.unsigned("expected an integer literal after 'debug-instr-number'")?
                }
                "cfi-type" => texts.push(format!("{key} {}", self.unsigned(&expected("an integer literal"))?)),
                "deactivation-symbol" => texts.push(format!("{key} @{}", self.global()?.0)),
                "pre-instr-symbol" | "post-instr-symbol" => {
                    texts.push(format!(
                        "{key} <mcsymbol {}>",
                        names::canonical(self.take(Kind::AssemblerSymbol, &expected("a symbol"))?)
                    ));
                }
                _ => texts.push(format!("{key} {}", self.metadata(&expected("a MDNode"))?)),
            }
            self.end_operand()?;
        }
        inst.annotations = (!texts.is_empty()).then(|| self.function.texts.push(texts.join(", ").into()));
        if self.at_operands_end() { Ok(()) } else { self.fail("expected the end of the instruction") }
    }

    fn check_implicit_operands(&mut self, opcode: Opcode, (def_count, after_defs): (usize, &'a str)) -> Read<()> {
        let (target, operands) = (&self.function.target, self.operands.iter().map(|(operand, _)| operand));
        let Some((listed, is_def)) = missing_implicit(target, target.desc(opcode), operands) else { return Ok(()) };
        let at = match self.operands.len() {
            0 => self.token.text,
            count if count == def_count => after_defs,
            _ => self.after_previous,
        };
        let flag = if is_def { "implicit-def" } else { "implicit" };
        fail(at, format!("missing implicit register operand '{flag} ${}'", target.reg_name(listed)))
    }

    /// Stores the operands, explicit ones first, and ties them.
    fn finish(&mut self, inst: Inst) -> Read<InstId> {
        let (function, opcode) = (&mut self.function, inst.opcode);
        let start = function.operands.len();
        function.operands.extend(self.operands.iter().map(|&(operand, _)| operand));
        let operands = &mut function.operands[start..];
        if !opcode.is_inline_asm() && !operands.is_sorted_by_key(Operand::is_implicit) {
            operands.sort_by_key(Operand::is_implicit);
        }
        let implicit_count = operands.iter().filter(|op| op.is_implicit() && !opcode.is_inline_asm()).count();
        let desc = function.target.desc(opcode);
        let inst = self.store(inst, desc, start, implicit_count);
        for position in 0..self.ties.len() {
            self.spelled_tie(inst, position)?;
        }
        Ok(inst)
    }

    /// Adds an instruction whose operands lie in the pool from `start` on, and gives them what the descriptor implies.
    #[inline(always)]
    pub fn store(&mut self, mut inst: Inst, desc: Desc, start: usize, implicit_count: usize) -> InstId {
        let (function, opcode) = (&mut self.function, inst.opcode);
        inst.operands = start as u32..function.operands.len() as u32;
        let operands = &mut function.operands[start..];
        if opcode.is_debug() || desc.is(Props::EXTRA_DEF_CONSTRAINTS | Props::EXTRA_SOURCE_CONSTRAINTS) {
            for operand in operands.iter_mut().filter_map(Operand::as_reg_mut) {
                if desc.is(if operand.is_def() {
                    Props::EXTRA_DEF_CONSTRAINTS
                } else {
                    Props::EXTRA_SOURCE_CONSTRAINTS
                }) {
                    operand.flags -= RegFlags::RENAMABLE;
                }
                if opcode.is_debug() && operand.is_use() {
                    operand.flags |= RegFlags::DEBUG;
                }
            }
        }
        for operand in operands.iter_mut().rev().take(implicit_count).filter_map(Operand::as_reg_mut) {
            if let Reg::Phys(reg) = &mut operand.reg {
                *reg = function.target.implicit_register(*reg);
            }
        }
        apply_descriptor(desc, operands);
        function.push_inst(inst)
    }

    fn spelled_tie(&mut self, inst: InstId, position: usize) -> Read<()> {
        let (use_index, def) = (self.ties[position].0, self.ties[position].1 as usize);
        let (at, operands) = (self.operands[use_index].1, self.function.ops(inst));
        let Some(operand) = operands.get(def) else {
            return fail(
                at,
                format!(
                    "use of invalid tied-def operand index '{def}'; instruction has only {} operands",
                    operands.len()
                ),
            );
        };
        let Some(operand) = operand.as_reg().filter(|operand| operand.is_def()) else {
            return fail(
                at,
                format!("use of invalid tied-def operand index '{def}'; the operand #{def} isn't a defined register"),
            );
        };
        if operand.tied_to().is_some_and(|other| other != use_index) {
            return fail(at, format!("the tied-def operand #{def} is already tied with another register operand"));
        }
        if operands[use_index].as_reg().is_none_or(|operand| operand.is_def()) {
            return fail(at, "an explicit operand follows an implicit one that is tied");
        }
        self.function.untie(inst, use_index);
        self.function.tie(inst, def, use_index);
        Ok(())
    }
}
