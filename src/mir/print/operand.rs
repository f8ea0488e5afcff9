//! One operand.

use super::inst::Printer;
use super::text::{Separator, Text};
use crate::ir::names;
use crate::mir::{FrameIndex, Function, MaskRef, Operand, Reg, RegFlags, RegOperand, Sort, Symbol, SymbolKind, VReg};
use crate::target::{PhysReg, SubIdx};

/// How many registers of a mask a listing names.
const LISTED_MASK_REGISTERS: usize = 33;

#[inline]
fn register_flags(flags: RegFlags, reg: Reg, out: &mut Text) {
    match (flags.contains(RegFlags::IMPLICIT), flags.contains(RegFlags::DEF)) {
        (true, true) => _ = out.push("implicit-def "),
        (true, false) => _ = out.push("implicit "),
        (false, true) => _ = out.push("def "),
        (false, false) => {}
    }
    if flags.contains(RegFlags::INTERNAL) {
        out.push("internal ");
    }
    if flags.contains(RegFlags::DEAD) {
        out.push("dead ");
    }
    if flags.contains(RegFlags::KILL) {
        out.push("killed ");
    }
    if flags.contains(RegFlags::UNDEF) {
        out.push("undef ");
    }
    if flags.contains(RegFlags::EARLY_CLOBBER) {
        out.push("early-clobber ");
    }
    if flags.contains(RegFlags::RENAMABLE) && reg.phys().is_some() {
        out.push("renamable ");
    }
}

#[inline]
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

impl Function<'_> {
    /// A class, a bank or `_`.
    #[inline(always)]
    pub(super) fn print_kind(&self, reg: VReg, out: &mut Text) {
        let class = self.class_of(reg).map_or(u32::MAX, |class| class.0.into());
        out.name(self.target.class_names(), class as usize, || self.kind_name(reg));
    }
}

impl Printer<'_, '_> {
    #[inline(always)]
    pub fn register(&mut self, reg: Reg, sub: SubIdx) {
        let (function, out) = (self.function, &mut *self.out);
        match reg {
            Reg::None => out.push("$noreg"),
            Reg::Phys(reg) => out.push("$").name(function.target.reg_names(), reg.0.into(), || function.reg_name(reg)),
            Reg::Virt(reg) if function.vregs[reg].name.is_empty() => out.push("%").number(reg.raw()),
            Reg::Virt(reg) => out.push("%").push(function.vregs[reg].name),
        };
        if sub.is_some() {
            out.push(".").push(function.name_in(function.target.sub_names(), Sort::SubIndex, sub.0.into()));
        }
    }

    /// Without its tie and its type. `leads` is for the defs before the `=`.
    #[inline(always)]
    pub fn register_operand(&mut self, operand: &RegOperand, leads: bool) {
        let flags = if leads { operand.flags - RegFlags::DEF } else { operand.flags };
        if !flags.is_empty() {
            register_flags(flags, operand.reg, self.out);
        }
        self.register(operand.reg, operand.sub);
        if let Reg::Virt(reg) = operand.reg
            && (leads || self.shows_class.contains(reg.index()))
        {
            self.function.print_kind(reg, self.out.push(":"));
        }
    }

    pub fn operand(&mut self, operand: &Operand) {
        let function = self.function;
        match *operand {
            Operand::Reg(ref reg) => self.register_operand(reg, false),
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
