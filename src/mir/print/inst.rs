//! One instruction.

use fixedbitset::FixedBitSet;

use super::text::{Separator, Text};
use crate::mir::inline_asm::{self, FlagWord};
use crate::mir::{Function, InstFlags, InstId, Operand, RegOperand, Sort, Type};
use crate::target::{ClassId, Opcode, Props};

pub struct Printer<'p, 'a> {
    pub function: &'p Function<'a>,
    pub out: &'p mut Text,
    /// The form of LLVM's debug output: every register with its class, every tie, masks spelled out.
    pub is_listing: bool,
    /// The virtual registers that have no def to carry their class, so that their uses do.
    pub never_defined: FixedBitSet,
}

impl<'p, 'a> Printer<'p, 'a> {
    pub fn for_message(function: &'p Function<'a>, out: &'p mut Text) -> Self {
        Printer { function, out, is_listing: false, never_defined: FixedBitSet::new() }
    }

    pub fn for_file(function: &'p Function<'a>, out: &'p mut Text) -> Self {
        let mut never_defined = FixedBitSet::with_capacity(function.vregs.len());
        never_defined.insert_range(..);
        let insts = function.all_insts().take_while(|_| !function.vregs.is_empty());
        for def in insts.flat_map(|inst| function.regs(inst)).filter(|operand| operand.is_def()) {
            if let Some(reg) = &def.reg.virt() {
                never_defined.remove(reg.index());
            }
        }
        Printer { never_defined, ..Printer::for_message(function, out) }
    }

    pub fn inst(&mut self, inst: InstId) {
        let function = self.function;
        let (data, ops) = (&function[inst], function.ops(inst));
        let with_ties = self.is_listing || has_unusual_ties(function, inst);
        let mut typed = 0;
        let def_count =
            ops.iter().take_while(|op| op.as_reg().is_some_and(|op| op.is_def() && !op.is_implicit())).count();
        for (index, def) in ops[..def_count].iter().filter_map(Operand::as_reg).enumerate() {
            self.register_operand(def, true, false, type_to_print(function, inst, index, def, &mut typed));
            if index + 1 < def_count {
                self.out.push(", ")
            } else {
                self.out.push(" = ")
            };
        }
        if !data.flags.is_empty() {
            let flags = (data.flags - function.syntax.unreadable_flags()).bits();
            let words = InstFlags::WORDS.iter().chain(function.unknown.of(Sort::InstFlag));
            for (_, word) in words.enumerate().filter(|(bit, _)| flags >> bit & 1 != 0) {
                self.out.push(word).push(" ");
            }
        }
        self.out.name(function.opcode_name(inst));
        let drops_immediate = data.opcode == Opcode::SUBREG_TO_REG && !function.syntax.has_subreg_to_reg_immediate();
        let first = def_count + usize::from(drops_immediate);
        for (index, operand) in ops.iter().enumerate().skip(first) {
            match operand {
                Operand::Imm(value) if data.opcode.is_inline_asm() => {
                    self.asm_immediate(inst, index, *value, if index > first { ", " } else { " " })
                }
                Operand::Imm(value) => {
                    self.out.comma(index > first);
                    self.immediate(inst, index, *value);
                }
                Operand::Reg(reg) => {
                    self.out.comma(index > first);
                    self.register_operand(reg, false, with_ties, type_to_print(function, inst, index, reg, &mut typed));
                }
                _ => {
                    self.out.comma(index > first);
                    self.operand(operand);
                }
            }
        }
        self.annotations(inst, Separator(if ops.len() > def_count { ", " } else { " " }, ", "));
    }

    fn annotations(&mut self, inst: InstId, mut separator: Separator) {
        let (function, data) = (self.function, &self.function[inst]);
        if let Some(text) = data.annotations {
            self.out.push(separator.next()).push(&*function.texts[text]);
        }
        if data.debug_number != 0 {
            self.out.push(separator.next()).push("debug-instr-number ").number(data.debug_number);
        }
        if let Some(location) = data.debug_location {
            self.out.push(separator.next()).push("debug-location ").push(&*function.texts[location]);
        }
        let mut separator = Separator(" :: ", ", ");
        for memory in function.mem_operands(inst) {
            super::memory::print(function, memory, self.out.push(separator.next()));
        }
    }

    fn immediate(&mut self, inst: InstId, index: usize, value: i64) {
        let (opcode, target) = (self.function[inst].opcode, &self.function.target);
        let is_subregister = match opcode {
            Opcode::EXTRACT_SUBREG => index == 2,
            Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => index == 3,
            Opcode::REG_SEQUENCE => index > 1 && index.is_multiple_of(2),
            _ => false,
        };
        if is_subregister && (1..self.function.sub_index_count() as i64).contains(&value) {
            self.out.push("%subreg.").push(self.function.name_in(target.sub_names(), Sort::SubIndex, value as usize));
        } else if let Some(mnemonic) = target.immediate_mnemonic(opcode, value) {
            self.out.push(mnemonic);
        } else {
            self.out.number(value);
        }
        if let Some(comment) = target.immediate_comment(opcode, index, value).filter(|_| !self.is_listing) {
            self.out.push(" /* ").push(comment).push(" */");
        }
    }

    fn asm_immediate(&mut self, inst: InstId, index: usize, value: i64, separator: &str) {
        let function = self.function;
        let extra = || inline_asm::extra(function, inst).words().collect::<Vec<_>>();
        let group = inline_asm::groups(function, inst).position(|(start, _)| start == index);
        let word = FlagWord(value as u32);
        let described = || word.describe(function);
        let written = word
            .class_number()
            .filter(|_| group.is_some())
            .and_then(|class| function.tables.asm_class_numbers.get(&class));
        let value = written.map_or(value, |&class| word.with_class(ClassId(class)).0.into());
        // A group for the address of a function is described as one for memory is.
        let is_symbolic = function.syntax.has_symbolic_asm_flags()
            && inline_asm::groups(function, inst)
                .all(|(_, word)| word.kind().is_some_and(|kind| kind != inline_asm::Kind::Function));
        match (index, group, self.is_listing) {
            (1, _, true) => self.out.show(format_args!(" [{}]", extra().join("] ["))),
            (1, _, false) if is_symbolic => self.out.push(separator).push(extra().join(" ")),
            (_, Some(_), false) if is_symbolic => self.out.push(separator).push(described()),
            (1, _, false) => self.out.show(format_args!("{separator}{value} /* {} */", extra().join(" "))),
            (_, Some(group), true) => self.out.show(format_args!("{separator}${group}:[{}]", described())),
            (_, Some(_), false) => self.out.show(format_args!("{separator}{value} /* {} */", described())),
            (_, None, _) => self.out.push(separator).number(value),
        };
    }
}

/// Whether the ties differ from the descriptor's, so that reading would not find them again.
fn has_unusual_ties(function: &Function, inst: InstId) -> bool {
    let implied = |index: usize| function.desc(inst).operands().get(index).and_then(|info| info.tied_to());
    let ops = function.ops(inst).iter().enumerate();
    let mut uses = ops.filter_map(|(index, op)| Some((index, op.as_reg().filter(|op| op.is_use())?.tied_to()?)));
    uses.any(|(index, def)| Some(def) != implied(index))
}

/// Of the operands that share a type, only the first shows it. `typed` has a bit for each type index shown.
fn type_to_print(
    function: &Function,
    inst: InstId,
    index: usize,
    operand: &RegOperand,
    typed: &mut u8,
) -> Option<Type> {
    let ty = function.vregs[operand.reg.virt()?].ty?;
    let desc = function.desc(inst);
    let Some(shared) =
        desc.operands().get(index).and_then(|info| info.type_index()).filter(|_| !desc.is(Props::VARIADIC))
    else {
        return Some(ty);
    };
    let is_first = *typed >> shared & 1 == 0;
    *typed |= 1 << shared;
    is_first.then_some(ty)
}
