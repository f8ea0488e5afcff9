//! What a function names that rac does not know, as files of a fork or of another LLVM do.
//!
//! Each such name gets a number past the end of its table, so the function can be looked at, edited and printed. An
//! unknown register overlaps nothing, an unknown index names all lanes, an unknown mask preserves nothing, and an
//! unknown instruction does what its operands suggest. Those are guesses, so no pass and no proof may take the function.

use super::side_tables::Info;
use super::{Diagnostic, Function, InstId, Reg, RegOperand, Symbol, VReg, VRegKind};
use crate::target::{Names, Opcode, PhysReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Opcode,
    Register,
    Class,
    SubIndex,
    Mask,
    /// All that stands in one `target-flags(...)`.
    OperandFlags,
    TargetIndex,
    InstFlag,
    MemoryFlag,
    RegisterFlag,
    /// Of the header. It and the next are kept as text, and need no number.
    Key,
    Keyword,
}

impl Sort {
    fn noun(self) -> &'static str {
        match self {
            Sort::Opcode => "opcode",
            Sort::Register => "register",
            Sort::Class => "register class",
            Sort::SubIndex => "subregister index",
            Sort::Mask => "register mask",
            Sort::OperandFlags => "target flag",
            Sort::TargetIndex => "target index",
            Sort::InstFlag | Sort::MemoryFlag | Sort::RegisterFlag => "flag",
            Sort::Key => "key",
            Sort::Keyword => "keyword",
        }
    }

    /// What the user can do about it.
    pub(super) fn advice(self) -> &'static str {
        match self {
            Sort::InstFlag | Sort::RegisterFlag | Sort::Key | Sort::Keyword => {
                "`rac target add` brings the opcodes, registers and classes of another LLVM, but not its syntax"
            }
            _ => "if your LLVM has it, `rac target add LLVM_CONFIG` makes tables that do, and --llvm chooses them",
        }
    }
}

/// Keys of the header with their values.
pub type Keys<'a> = Vec<(&'a str, Info<'a>)>;

#[derive(Clone, Default)]
pub struct Unknowns<'a> {
    /// By sort, in the order of their first mention.
    pub(super) names: [Vec<&'a str>; Sort::Key as usize],
    /// The first that reading met, and where it stands in the source.
    pub(super) first: Option<(Sort, &'a str, u32)>,
    pub root_keys: Keys<'a>,
    pub frame_keys: Keys<'a>,
    /// Those of registers and of frame objects, which hold one more than their index here.
    pub(super) entry_keys: Vec<Keys<'a>>,
    /// The bits of every unknown mask.
    pub(super) empty_mask: Vec<u32>,
}

impl<'a> Unknowns<'a> {
    pub(super) fn of(&self, sort: Sort) -> &[&'a str] {
        &self.names[sort as usize]
    }
}

impl Function<'_> {
    /// Why no pass and no proof may take the function, if it names something that rac does not know.
    pub fn first_unknown(&self) -> Option<Diagnostic> {
        let (sort, name, offset) = self.unknown.first?;
        let changed = self.written_by.filter(|_| sort == Sort::Opcode && self.target.opcode(name).is_some());
        let form = changed.map_or(String::new(), |syntax| format!("LLVM {}'s form of ", syntax.0));
        let message = format!("rac does not know {form}the {} '{name}'; {}", sort.noun(), sort.advice());
        Some(Diagnostic::at(Some(offset as usize), message))
    }

    pub fn has_unknown(&self, sort: Sort) -> bool {
        !self.unknown.of(sort).is_empty()
    }

    /// Name `number` of `table`, which the unknown names of `sort` continue.
    #[inline]
    pub fn name_in(&self, table: &Names, sort: Sort, number: usize) -> &[u8] {
        match number.checked_sub(table.count()) {
            None => table.bytes(number),
            Some(past) => self.unknown.of(sort)[past].as_bytes(),
        }
    }

    #[inline]
    pub fn opcode_name(&self, inst: InstId) -> &[u8] {
        let opcode = self[inst].opcode;
        match opcode.stand_in_number() {
            None => self.target.opcode_names().bytes(opcode.0.into()),
            Some(number) => self.unknown.of(Sort::Opcode)[number].as_bytes(),
        }
    }

    #[inline]
    pub fn reg_name(&self, reg: PhysReg) -> &[u8] {
        self.name_in(self.target.reg_names(), Sort::Register, reg.0.into())
    }

    pub fn direct_flag_name(&self, symbol: &Symbol) -> Option<&[u8]> {
        let number = symbol.direct_flag.checked_sub(1)?;
        Some(self.name_in(self.target.direct_flag_names(), Sort::OperandFlags, number.into()))
    }

    /// A class, a bank or `_`.
    pub fn kind_name(&self, reg: VReg) -> &[u8] {
        match self.vregs[reg].kind {
            VRegKind::Class(class) => self.target.class_names().bytes(class.0.into()),
            VRegKind::Bank(bank) => self.target.bank_names().bytes(bank.0.into()),
            VRegKind::Foreign(number) => self.unknown.of(Sort::Class)[usize::from(number)].as_bytes(),
            VRegKind::Generic | VRegKind::Unknown => b"_",
        }
    }

    pub fn is_unknown(&self, inst: InstId) -> bool {
        self[inst].opcode.stand_in_number().is_some()
    }

    pub fn is_unknown_reg(&self, reg: PhysReg) -> bool {
        usize::from(reg.0) >= self.target.reg_names().count()
    }

    /// Whether the tables have the register of `operand`, its class and its subregister index.
    pub fn is_known_operand(&self, operand: &RegOperand) -> bool {
        match operand.reg {
            Reg::None => true,
            Reg::Phys(reg) => !self.is_unknown_reg(reg),
            Reg::Virt(reg) => {
                !matches!(self.vregs[reg].kind, VRegKind::Foreign(_))
                    && usize::from(operand.sub.0) < self.target.sub_names().count()
            }
        }
    }

    /// How many subregister indexes there are, with the unknown ones and that of the whole register.
    pub fn sub_index_count(&self) -> usize {
        self.target.sub_names().count() + self.unknown.of(Sort::SubIndex).len()
    }

    /// Whether `reg` has a type in place of a class.
    pub fn is_generic(&self, reg: VReg) -> bool {
        match self.vregs[reg].kind {
            VRegKind::Class(_) => false,
            VRegKind::Foreign(_) => self.vregs[reg].ty.is_some(),
            _ => true,
        }
    }

    /// The opcode that declares `reg` without a value.
    pub fn declaration_of(&self, reg: Reg) -> Opcode {
        if reg.virt().is_some_and(|reg| self.is_generic(reg)) { Opcode::G_IMPLICIT_DEF } else { Opcode::IMPLICIT_DEF }
    }
}
