//! One operand.

use super::inst::Printer;
use super::text::{Separator, Text};
use crate::ir::names;
use crate::mir::{FrameIndex, Function, MaskRef, Operand, Reg, RegFlags, RegOperand, Sort, Symbol, SymbolKind, Type};
use crate::target::{PhysReg, SubIdx};

const FLAG_WORDS: [(RegFlags, &str); 5] = [
    (RegFlags::INTERNAL, "internal "),
    (RegFlags::DEAD, "dead "),
    (RegFlags::KILL, "killed "),
    (RegFlags::UNDEF, "undef "),
    (RegFlags::EARLY_CLOBBER, "early-clobber "),
];

/// How many registers of a mask a listing names.
const LISTED_MASK_REGISTERS: usize = 33;

pub fn frame_index(function: &Function, index: FrameIndex, out: &mut Text) {
    match index {
        FrameIndex::Fixed(id) => out.push("%fixed-stack.").number(id),
        FrameIndex::Stack(id) => out.push("%stack.").number(id),
    };
    let name = function.frame[index].name.as_bytes();
    if !name.is_empty() && names::fits_in_label(name) {
        out.push(".").push(name);
    }
}

impl Printer<'_, '_> {
    pub fn register(&mut self, reg: Reg, sub: SubIdx) {
        let function = self.function;
        match reg {
            Reg::None => self.out.push("$noreg"),
            Reg::Phys(reg) => self.out.push("$").name(function.reg_name(reg)),
            Reg::Virt(reg) if function.vregs[reg].name.is_empty() => self.out.push("%").number(reg.raw()),
            Reg::Virt(reg) => self.out.push("%").push(function.vregs[reg].name),
        };
        if sub.is_some() {
            self.out.push(".").name(function.name_in(function.target.sub_names(), Sort::SubIndex, sub.0.into()));
        }
    }

    /// `leads` is for the defs before the `=`.
    pub fn register_operand(&mut self, operand: &RegOperand, leads: bool, with_tie: bool, ty: Option<Type>) {
        if operand.is_implicit() {
            if operand.is_def() {
                self.out.push("implicit-def ")
            } else {
                self.out.push("implicit ")
            };
        } else if operand.is_def() && !leads {
            self.out.push("def ");
        }
        if operand.is(!(RegFlags::DEF | RegFlags::IMPLICIT)) {
            for (_, word) in FLAG_WORDS.iter().filter(|&&(flag, _)| operand.is(flag)) {
                self.out.push(word);
            }
        }
        if operand.is(RegFlags::RENAMABLE) && operand.reg.phys().is_some() {
            self.out.push("renamable ");
        }
        self.register(operand.reg, operand.sub);
        if let Some(reg) =
            operand.reg.virt().filter(|reg| leads || self.is_listing || self.never_defined.contains(reg.index()))
        {
            self.out.push(":").name(self.function.kind_name(reg));
        }
        if let Some(def) = operand.tied_to().filter(|_| with_tie && operand.is_use()) {
            self.out.push("(tied-def ").number(def).push(")");
        }
        if let Some(ty) = ty {
            self.out.push("(").show(ty).push(")");
        }
    }

    pub fn operand(&mut self, operand: &Operand) {
        let function = self.function;
        match *operand {
            Operand::Reg(ref reg) => self.register_operand(reg, false, false, None),
            Operand::Imm(value) => _ = self.out.number(value),
            Operand::Block(block) => _ = self.out.push("%bb.").number(block.raw()),
            Operand::Frame(index) => frame_index(function, index, self.out),
            Operand::RegMask(mask) if self.is_listing => self.listed_mask(mask),
            Operand::RegMask(MaskRef::Named(mask)) => {
                _ = self.out.push(function.name_in(function.target.mask_names(), Sort::Mask, mask.0.into()))
            }
            Operand::RegMask(mask) => {
                _ = self.out.push("CustomRegMask(").push(mask_registers(function, mask).join(",")).push(")")
            }
            Operand::LiveOut(mask) => {
                _ = self.out.push("liveout(").push(mask_registers(function, mask).join(", ")).push(")")
            }
            Operand::Symbol(symbol) => self.symbol(&function.symbols[symbol]),
            Operand::Cfi(directive) => {
                let _ = function.cfi[directive].spell(&function.target, "$", self.out);
                // llc prints the blank that would precede them.
                if !function.cfi[directive].has_arguments() {
                    self.out.push(" ");
                }
            }
            Operand::Text(_, text) => _ = self.out.push(&*function.texts[text]),
        }
    }

    fn listed_mask(&mut self, mask: MaskRef) {
        let target = &self.function.target;
        let mut preserved = target.regs().filter(|reg| reg.is_in(self.function.mask(mask)));
        self.out.push("<regmask");
        for reg in preserved.by_ref().take(LISTED_MASK_REGISTERS) {
            self.out.push(" $").push(target.reg_name(reg));
        }
        match preserved.count() {
            0 => self.out.push(">"),
            more => self.out.push(" and ").number(more).push(" more...>"),
        };
    }

    fn symbol(&mut self, symbol: &Symbol) {
        let (function, target) = (self.function, &self.function.target);
        if symbol.direct_flag != 0 || symbol.bit_flags != 0 {
            let direct = function.direct_flag_name(symbol);
            let bits = target.bit_flag_names().iter().enumerate().filter(|(bit, _)| symbol.bit_flags >> bit & 1 != 0);
            let mut separator = Separator("target-flags(", ", ");
            for name in direct.into_iter().chain(bits.map(|(_, name)| name.as_bytes())) {
                self.out.push(separator.next()).push(name);
            }
            self.out.push(") ");
        }
        match &symbol.kind {
            SymbolKind::Global(name) => self.out.push("@").push(&**name),
            SymbolKind::External(name) => self.out.push("&").push(&**name),
            SymbolKind::Assembler(name) => self.out.push("<mcsymbol ").push(&**name).push(">"),
            SymbolKind::BlockAddress { function, block } => {
                self.out.show(format_args!("blockaddress(@{function}, %ir-block.{block})"))
            }
            SymbolKind::Constant(index) => self.out.push("%const.").number(*index),
            SymbolKind::JumpTable(index) => self.out.push("%jump-table.").number(*index),
            SymbolKind::TargetIndex(index) => self
                .out
                .push("target-index(")
                .push(function.name_in(target.target_index_names(), Sort::TargetIndex, (*index).into()))
                .push(")"),
            SymbolKind::Flagged(operand) => return self.operand(operand),
        }
        .offset(symbol.offset);
    }
}

fn mask_registers(function: &Function, mask: MaskRef) -> Vec<String> {
    let count = function.target.reg_names().count() + function.unknown.of(Sort::Register).len();
    (1..count as u16)
        .map(PhysReg)
        .filter(|reg| reg.is_in(function.mask(mask)))
        .map(|reg| super::reg(function, reg, SubIdx::NONE))
        .collect()
}
