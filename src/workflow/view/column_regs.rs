//! The registers that a reader thinks of as one, each of which gets a column.
//!
//! `$al` and `$rax` are one, and `$vgpr0_vgpr1` is two. So a column register is an allocatable register of at
//! least 32 bits that holds no other such register, or a narrower one that is part of none.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::target::{ClassId, Lanes, PhysReg, Reserved, Subtarget};

const WIDE_BITS: u32 = 32;

/// They sort by bank, and then as the bank lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnReg {
    /// The largest class of column registers that it is in. Pressure is counted by bank.
    pub bank: ClassId,
    pub position: u16,
    pub reg: PhysReg,
}

/// The column registers of a register, in order, each with the lanes that it holds.
pub type Parts = SmallVec<[(ColumnReg, Lanes); 1]>;

pub struct ColumnRegs {
    target: Subtarget,
    by_unit: Vec<Option<ColumnReg>>,
}

impl ColumnRegs {
    pub fn new(target: Subtarget) -> ColumnRegs {
        let classes: Vec<ClassId> = target.all_classes().filter(|&class| target.is_allocatable_class(class)).collect();
        let members = |class: &ClassId| target.members(*class).iter().copied();
        let wide_classes = classes.iter().filter(|&&class| target.class_bits(class) >= WIDE_BITS);
        let wide: FixedBitSet = wide_classes.clone().flat_map(members).map(|reg| usize::from(reg.0)).collect();
        let is_least = |&reg: &PhysReg| target.subregs(reg).all(|(_, part)| !wide.contains(part.0.into()));
        let mut holders: Vec<Option<PhysReg>> = vec![None; target.unit_count()];
        for reg in wide_classes.flat_map(members).chain(classes.iter().flat_map(members)).filter(is_least) {
            if target.units(reg).all(|unit| holders[usize::from(unit.0)].is_none()) {
                for unit in target.units(reg) {
                    holders[usize::from(unit.0)] = Some(reg);
                }
            }
        }
        let has_column = |reg: PhysReg| target.units(reg).any(|unit| holders[usize::from(unit.0)] == Some(reg));
        let mut banks = classes.clone();
        let reserved = Reserved::always(target.target);
        banks.sort_by_cached_key(|&bank| {
            let usable = members(&bank).filter(|&reg| !reserved.contains(reg)).count();
            (members(&bank).all(has_column), usable, target.class_bits(bank), Reverse(target.class_name(bank).len()))
        });
        let mut by_unit = vec![None; target.unit_count()];
        // A better bank comes later, and overwrites.
        for bank in banks {
            for (reg, position) in members(&bank).zip(0..).filter(|&(reg, _)| has_column(reg)) {
                for unit in target.units(reg) {
                    by_unit[usize::from(unit.0)] = Some(ColumnReg { bank, position, reg });
                }
            }
        }
        ColumnRegs { target, by_unit }
    }

    /// Empty for a register that no allocator hands out.
    pub fn parts(&self, reg: PhysReg) -> Parts {
        let (mut parts, mut others) = (Parts::new(), Lanes::NONE);
        for (unit, lanes) in self.target.unit_lanes(reg) {
            let column_reg = self.by_unit[usize::from(unit.0)];
            match (column_reg, parts.iter_mut().find(|(known, _)| Some(*known) == column_reg)) {
                (_, Some((_, held))) => *held |= lanes,
                (Some(column_reg), None) => parts.push((column_reg, lanes)),
                (None, None) => others |= lanes,
            }
        }
        parts.sort_by_key(|&(column_reg, _)| column_reg);
        // Such as the upper half of an AArch64 `$x0`, whose column register is `$w0`.
        if let Some((_, held)) = parts.last_mut() {
            *held |= others;
        }
        parts
    }

    /// What to call a column register: `$rax` and not `$eax`, but `$xmm0` and not `$zmm0`.
    pub fn title(&self, column_reg: ColumnReg) -> PhysReg {
        let is_word = |&class: &ClassId| self.target.is_allocatable_class(class) && self.target.class_bits(class) == 64;
        let words =
            self.target.all_classes().filter(is_word).flat_map(|class| self.target.members(class).iter().copied());
        let mut holders = words.filter(|&reg| reg != column_reg.reg && self.target.covers(reg, column_reg.reg));
        holders.find(|&reg| self.parts(reg).len() == 1).unwrap_or(column_reg.reg)
    }

    /// Those of `bank`, in its order.
    pub fn of_bank(&self, bank: ClassId) -> impl Iterator<Item = ColumnReg> {
        let first_parts = self.target.members(bank).iter().filter_map(|&reg| self.parts(reg).first().copied());
        first_parts.map(|(column_reg, _)| column_reg).filter(move |column_reg| column_reg.bank == bank)
    }
}
