//! One instruction.

use fixedbitset::FixedBitSet;

use super::text::Text;
use crate::mir::inline_asm::{self, FlagWord};
use crate::mir::{Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand, Sort, Type};
use crate::target::{ClassId, Opcode, Props};

pub struct Printer<'p, 'a> {
    pub function: &'p Function<'a>,
    pub out: &'p mut Text,
    /// The form of LLVM's debug output: every register with its class, every tie, masks spelled out.
    pub is_listing: bool,
    /// The virtual registers whose uses show their class. In a file, they are those that have no def to carry it.
    pub shows_class: FixedBitSet,
    has_types: bool,
}

impl<'p, 'a> Printer<'p, 'a> {
    pub fn for_message(function: &'p Function<'a>, out: &'p mut Text) -> Self {
        Printer { function, out, is_listing: false, shows_class: FixedBitSet::new(), has_types: true }
    }

    pub fn for_listing(function: &'p Function<'a>, out: &'p mut Text) -> Self {
        let mut shows_class = FixedBitSet::with_capacity(function.vregs.len());
        shows_class.insert_range(..);
        Printer { function, out, is_listing: true, shows_class, has_types: true }
    }

    pub fn for_file(function: &'p Function<'a>, out: &'p mut Text) -> Self {
        let has_types = function.vregs.iter().any(|info| info.ty.is_some());
        let mut printer = Printer { is_listing: false, has_types, ..Printer::for_listing(function, out) };
        if !function.vregs.is_empty() {
            for inst in function.all_insts() {
                for operand in function.ops(inst) {
                    if let Operand::Reg(def @ RegOperand { reg: Reg::Virt(reg), .. }) = operand
                        && def.is_def()
                    {
                        printer.shows_class.remove(reg.index());
                    }
                }
            }
        }
        printer
    }

    pub fn inst(&mut self, inst: InstId) {
        let function = self.function;
        let (data, ops) = (&function[inst], function.ops(inst));
        let (mut typed, mut with_ties, mut def_count) = (0, None, 0);
        while let Some(Operand::Reg(def)) = ops.get(def_count)
            && def.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == RegFlags::DEF
        {
            if def_count > 0 {
                self.out.push(", ");
            }
            self.register_operand(def, true);
            if self.has_types {
                self.operand_type(inst, def_count, &mut typed);
            }
            def_count += 1;
        }
        if def_count > 0 {
            self.out.push(" = ");
        }
        if !data.flags.is_empty() {
            self.flags(data.flags);
        }
        self.out.name(function.target.opcode_names(), data.opcode.0.into(), || function.opcode_name(inst));
        let drops_immediate = data.opcode == Opcode::SUBREG_TO_REG && !function.syntax.has_subreg_to_reg_immediate();
        let first = def_count + usize::from(drops_immediate);
        for (index, operand) in (first..).zip(ops.get(first..).unwrap_or_default()) {
            match operand {
                Operand::Reg(reg) => {
                    self.out.comma(index > first);
                    self.register_operand(reg, false);
                    if let Some(def) = reg.tied_to().filter(|_| reg.is_use())
                        && *with_ties.get_or_insert_with(|| self.is_listing || has_unusual_ties(function, inst))
                    {
                        self.out.push("(tied-def ").number(def).push(")");
                    }
                    if self.has_types {
                        self.operand_type(inst, index, &mut typed);
                    }
                }
                Operand::Imm(value) if data.opcode.is_inline_asm() => {
                    self.asm_immediate(inst, index, *value, if index > first { ", " } else { " " })
                }
                Operand::Imm(value) => {
                    self.out.comma(index > first);
                    self.immediate(data.opcode, index, *value);
                }
                _ => {
                    self.out.comma(index > first);
                    self.operand(operand);
                }
            }
        }
        self.annotations(inst, ops.len() > def_count);
    }

    fn flags(&mut self, flags: InstFlags) {
        let function = self.function;
        let mut bits = (flags - function.syntax.unreadable_flags()).bits();
        while bits != 0 {
            let mut words = InstFlags::WORDS.iter().chain(function.unknown.of(Sort::InstFlag));
            if let Some(word) = words.nth(bits.trailing_zeros() as usize) {
                self.out.push(word).push(" ");
            }
            bits &= bits - 1;
        }
    }

    #[cold]
    fn operand_type(&mut self, inst: InstId, index: usize, typed: &mut u8) {
        if let Some(ty) = type_to_print(self.function, inst, index, &self.function.reg_op(inst, index), typed) {
            self.out.push("(").show(ty).push(")");
        }
    }

    #[inline(always)]
    fn annotations(&mut self, inst: InstId, mut follows: bool) {
        let (function, data, out) = (self.function, &self.function[inst], &mut *self.out);
        if let Some(text) = data.annotations {
            out.comma(std::mem::replace(&mut follows, true));
            out.push(&*function.texts[text]);
        }
        if data.debug_number != 0 {
            out.comma(std::mem::replace(&mut follows, true));
            out.push("debug-instr-number ").number(data.debug_number);
        }
        if let Some(location) = data.debug_location {
            out.comma(follows);
            out.push("debug-location ").push(&*function.texts[location]);
        }
        for (position, memory) in function.mem_operands(inst).iter().enumerate() {
            super::memory::print(function, memory, if position == 0 { out.push(" :: ") } else { out.push(", ") });
        }
    }

    #[inline(always)]
    fn immediate(&mut self, opcode: Opcode, index: usize, value: i64) {
        let target = &self.function.target;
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

    #[cold]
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
