//! Operands against their instruction's descriptor: number, kinds, flags, ties and register classes.

use fixedbitset::FixedBitSet;

use super::findings::{Findings, Site};
use crate::mir::{
    Function, InstFlags, InstId, MemFlags, Operand, Properties, Reg, RegFlags, RegOperand, SymbolKind, TextKind, VReg,
    VRegKind, print,
};
use crate::target::{ClassId, Desc, Opcode, OperandInfo, PhysReg, Props, SubIdx};

pub struct Checker<'f> {
    function: &'f Function<'f>,
    /// In SSA form, the virtual registers whose def has been seen.
    defined: FixedBitSet,
}

/// An instruction, with what every check of it needs at hand.
#[derive(Clone, Copy)]
struct Subject<'f> {
    function: &'f Function<'f>,
    inst: InstId,
    opcode: Opcode,
    desc: Desc,
    infos: &'static [OperandInfo],
    ops: &'f [Operand],
}

impl<'f> Checker<'f> {
    pub fn new(function: &'f Function) -> Checker<'f> {
        Checker { function, defined: FixedBitSet::with_capacity(function.vregs.len()) }
    }

    pub fn check(&mut self, inst: InstId, findings: &mut Findings) {
        let (function, desc) = (self.function, self.function.desc(inst));
        let (opcode, infos, ops) = (function[inst].opcode, desc.operands(), function.ops(inst));
        if ops.len() < infos.len() {
            let counts = format!("{} operands expected, but {} given.", infos.len(), ops.len());
            findings.report(Site::Inst(inst), "Too few operands").note(counts);
            return;
        }
        let subject = Subject { function, inst, opcode, desc, infos, ops };
        if let Some(fault) = subject.effect_fault() {
            findings.report(Site::Inst(inst), fault);
        }
        let allows_values = !function.is(Properties::NO_VREGS) && !opcode.is_unindexed();
        for (index, operand) in ops.iter().enumerate() {
            if allows_values && self.is_plainly_right(&subject, index, operand) {
                debug_assert!(subject.kind_fault(index).or_else(|| subject.tie_fault(index)).is_none());
                debug_assert!(operand.as_reg().is_none_or(|register| subject.flag_fault(register).is_none()));
                continue;
            }
            let fault = subject.kind_fault(index).or_else(|| subject.tie_fault(index));
            let register = operand.as_reg();
            if let Some(fault) = fault.or_else(|| subject.flag_fault(register?)).or_else(|| self.ssa_fault(register?)) {
                findings.report(Site::Operand(inst, index), fault);
            } else if let Some(register) = register.filter(|register| function.is_known_operand(register)) {
                subject.check_register(index, register, findings);
            }
        }
    }

    /// A quick test that most operands pass, and none that has a fault.
    #[inline(always)]
    fn is_plainly_right(&self, subject: &Subject, index: usize, operand: &Operand) -> bool {
        let (function, ends) = (self.function, RegFlags::DEAD | RegFlags::KILL);
        let Some(info) = subject.infos.get(index) else {
            return matches!(operand, Operand::Reg(op @ RegOperand { reg: Reg::Phys(_), .. })
                if op.flags - ends - RegFlags::DEF == RegFlags::IMPLICIT && op.sub.is_none() && op.tied_to().is_none());
        };
        let is_def = index < subject.desc.def_count();
        let Operand::Reg(op) = operand else { return !is_def && !info.wants_register() && info.tied_to().is_none() };
        let is_usual = op.flags - ends == if is_def { RegFlags::DEF } else { RegFlags::empty() }
            && op.sub.is_none()
            && op.tied_to().or(info.tied_to()).is_none()
            && !(info.wants_immediate() || info.is_pc_relative());
        is_usual
            && match (op.reg, function.target.operand_class(info)) {
                (Reg::None, _) | (Reg::Phys(_), None) => true,
                (Reg::Phys(_), Some(_)) => false,
                (Reg::Virt(_), _) if is_def && function.is(Properties::IS_SSA) => false,
                (Reg::Virt(reg), wanted) => function.class_of(reg).is_some_and(|class| {
                    wanted.is_none_or(|wanted| wanted == class || function.target.is_subclass(class, wanted))
                }),
            }
    }

    fn ssa_fault(&mut self, operand: &RegOperand) -> Option<&'static str> {
        let reg = operand.reg.virt().filter(|_| operand.is_def() && self.function.is(Properties::IS_SSA))?;
        self.defined.put(reg.index()).then_some("Multiple virtual register defs in SSA form")
    }
}

impl Subject<'_> {
    /// Flags and memory operands that claim what the opcode does not do.
    fn effect_fault(&self) -> Option<&'static str> {
        let Subject { function, inst, .. } = *self;
        let any_in_bundle = |does: &dyn Fn(InstId) -> bool| function.bundle(inst).any(does);
        for memory in function.mem_operands(inst) {
            if memory.flags.contains(MemFlags::LOAD) && !any_in_bundle(&|inst| function.may_load(inst)) {
                return Some("Missing mayLoad flag");
            }
            if memory.flags.contains(MemFlags::STORE) && !any_in_bundle(&|inst| function.may_store(inst)) {
                return Some("Missing mayStore flag");
            }
        }
        (function[inst].flags.contains(InstFlags::NO_CONVERGENT) && !self.desc.is(Props::CONVERGENT))
            .then_some("NoConvergent flag expected only on convergent instructions.")
    }

    fn kind_fault(&self, index: usize) -> Option<&'static str> {
        let operand = &self.ops[index];
        let Some(info) = self.infos.get(index) else {
            return (!self.desc.is(Props::VARIADIC) && !self.may_trail(operand))
                .then_some("Extra explicit operand on non-variadic instruction");
        };
        // A patch point need not have a result.
        if index < self.desc.def_count() && (self.opcode != Opcode::PATCHPOINT || operand.as_reg().is_some()) {
            return match operand.as_reg() {
                None => Some("Explicit definition must be a register"),
                Some(def) if def.is_use() && !info.is_optional_def() => Some("Explicit definition marked as use"),
                Some(def) => def.is_implicit().then_some("Explicit definition marked as implicit"),
            };
        }
        // The last operand of a variadic descriptor only stands for the list.
        if index + 1 == self.infos.len() && self.desc.is(Props::VARIADIC) {
            return None;
        }
        let may_define = || info.is_optional_def() || self.desc.is(Props::VARIADIC_OPERANDS_ARE_DEFS);
        match operand {
            Operand::Reg(op) if op.is_def() && !may_define() => Some("Explicit operand marked as def"),
            Operand::Reg(op) if op.is_implicit() => Some("Explicit operand marked as implicit"),
            Operand::Reg(_) => {
                (info.wants_immediate() || info.is_pc_relative()).then_some("Expected a non-register operand.")
            }
            Operand::Frame(_) => None,
            _ => info.wants_register().then_some("Expected a register operand."),
        }
    }

    /// Whether any instruction may have `operand` after those of its descriptor.
    fn may_trail(&self, operand: &Operand) -> bool {
        match *operand {
            Operand::Reg(op) => op.is_implicit(),
            Operand::RegMask(_) | Operand::Text(TextKind::Metadata | TextKind::Unknown, _) => true,
            Operand::Symbol(symbol) => matches!(self.function.symbols[symbol].kind, SymbolKind::Assembler(_)),
            _ => false,
        }
    }

    fn tie_fault(&self, index: usize) -> Option<&'static str> {
        let demanded = self.infos.get(index).and_then(OperandInfo::tied_to);
        let Some(operand) = self.ops[index].as_reg() else { return demanded.map(|_| "Tied use must be a register") };
        let Some(partner) = operand.tied_to() else { return demanded.map(|_| "Operand should be tied") };
        let Some(other) = self.ops.get(partner).and_then(Operand::as_reg) else {
            return Some("Must be tied to a register");
        };
        let both_physical = operand.reg.phys().and(other.reg.phys()).is_some();
        let must_be_same = operand.is_use() && operand.reg != Reg::None && self.function.is(Properties::TIES_REWRITTEN);
        let is_listed = index < self.infos.len();
        Some(match demanded {
            _ if other.tied_to() != Some(index) || other.is_def() == operand.is_def() => "Inconsistent tie links",
            Some(def) if def != partner => "Tied def doesn't match MCInstrDesc",
            Some(_) if both_physical && operand.reg != other.reg => "Tied physical registers must match.",
            None if is_listed && index >= self.desc.def_count() => "Explicit operand should not be tied",
            None if is_listed && partner >= self.infos.len() && !other.is_implicit() => {
                "Explicit def should be tied to implicit use"
            }
            _ if must_be_same && operand.reg != other.reg => "Two-address instruction operands must be identical",
            _ => return None,
        })
    }

    fn flag_fault(&self, operand: &RegOperand) -> Option<&'static str> {
        let is_debug_use = self.opcode.is_debug() && operand.is_use();
        if operand.is(RegFlags::DEBUG) && !is_debug_use {
            return Some("Register operand must not be marked debug");
        }
        match operand.reg {
            Reg::None => None,
            Reg::Phys(_) if operand.sub.is_some() => Some("Illegal subregister index for physical register"),
            Reg::Phys(reg) => {
                let pinned =
                    if operand.is_def() { Props::EXTRA_DEF_CONSTRAINTS } else { Props::EXTRA_SOURCE_CONSTRAINTS };
                (operand.is(RegFlags::RENAMABLE) && !self.desc.is(pinned) && self.function.reserved.contains(reg))
                    .then_some("isRenamable set on reserved register")
            }
            Reg::Virt(_) if self.function.is(Properties::NO_VREGS) => {
                Some("Function has NoVRegs property but there are VReg operands")
            }
            Reg::Virt(_) if operand.is_use() => None,
            Reg::Virt(_) if self.opcode.is_unindexed() => Some("Debug instruction defines a virtual register"),
            Reg::Virt(_) => (operand.is_undef() && operand.sub.is_none())
                .then_some("Undef virtual register def operands require a subregister"),
        }
    }

    fn check_register(&self, index: usize, operand: &RegOperand, findings: &mut Findings) {
        let site = Site::Operand(self.inst, index);
        let wanted = self.infos.get(index).and_then(|info| self.function.target.operand_class(info));
        match operand.reg {
            Reg::None => {}
            Reg::Phys(reg) => self.check_member(site, reg, wanted, findings),
            Reg::Virt(reg) => match self.function.class_of(reg) {
                Some(class) => self.check_class(site, class, operand.sub, wanted, findings),
                None => {
                    if let Some(fault) = self.generic_fault(reg, operand, wanted) {
                        findings.report(site, fault);
                    }
                }
            },
        }
    }

    fn check_member(&self, site: Site, reg: PhysReg, wanted: Option<ClassId>, findings: &mut Findings) {
        let target = &self.function.target;
        if let Some(class) = wanted.filter(|&class| !target.class_contains(class, reg)) {
            let (name, title) = (print::reg(self.function, reg, SubIdx::NONE), target.class_title(class));
            findings
                .report(site, "Illegal physical register for instruction")
                .note(format_args!("{name} is not a {title} register."));
        }
    }

    fn check_class(&self, site: Site, class: ClassId, sub: SubIdx, wanted: Option<ClassId>, findings: &mut Findings) {
        let target = &self.function.target;
        let narrowed = if sub.is_some() { target.class_with_subreg(class, sub) } else { Some(class) };
        if narrowed != Some(class) {
            let (fault, degree) = match narrowed {
                None => ("Invalid subregister index for virtual register", ""),
                Some(_) => ("Invalid register class for subregister index", "fully "),
            };
            let (title, index) = (target.class_title(class), target.sub_name(sub));
            let line = format!("Register class {title} does not {degree}support subreg index {index}");
            findings.report(site, fault).note(line);
            return;
        }
        let Some(mut wanted) = wanted else { return };
        if sub.is_some() {
            let Some(holder) = target.matching_superclass(target.largest_legal_superclass(class), wanted, sub) else {
                findings.report(site, "No matching super-reg register class.");
                return;
            };
            wanted = holder;
        }
        if !target.is_subclass(class, wanted) {
            let (wanted, found) = (target.class_title(wanted), target.class_title(class));
            findings
                .report(site, "Illegal virtual register for instruction")
                .note(format_args!("Expected a {wanted} register, but got a {found} register"));
        }
    }

    /// For a register without a class. A debug instruction may name one whose def is long gone.
    fn generic_fault(&self, reg: VReg, operand: &RegOperand, wanted: Option<ClassId>) -> Option<&'static str> {
        let (function, info) = (self.function, &self.function.vregs[reg]);
        let has_reached = |stage| function.is(stage) && !function.is(Properties::FAILED_ISEL);
        Some(match info.kind {
            _ if operand.sub.is_some() => "Generic virtual register does not allow subregister index",
            _ if self.opcode.is_debug() => return None,
            _ if has_reached(Properties::SELECTED) => "Generic virtual register invalid in a Selected function",
            _ if info.ty.is_none() => "Generic virtual register must have a valid type",
            VRegKind::Generic if has_reached(Properties::REG_BANK_SELECTED) => {
                "Generic virtual register must have a bank in a RegBankSelected function"
            }
            _ if wanted.is_some() && !self.desc.is(Props::GENERIC) => {
                "Virtual register does not match instruction constraint"
            }
            _ => return None,
        })
    }
}
