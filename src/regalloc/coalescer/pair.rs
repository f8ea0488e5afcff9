//! The two sides of a copy, and how they would lie in one register.

use crate::mir::{Function, InstId, Operand, Reg, VReg};
use crate::target::{ClassId, Opcode, PhysReg, SubIdx};

/// What a `COPY` or a `SUBREG_TO_REG` moves.
#[derive(Clone, Copy)]
pub struct Move {
    pub to: (Reg, SubIdx),
    pub from: (Reg, SubIdx),
}

impl Move {
    #[inline]
    pub fn of(function: &Function, inst: InstId) -> Option<Move> {
        let (to, from, inserted) = match (function[inst].opcode, function.ops(inst)) {
            (Opcode::COPY, [Operand::Reg(to), Operand::Reg(from), ..]) => (to, from, to.sub),
            (Opcode::SUBREG_TO_REG, [Operand::Reg(to), _, Operand::Reg(from), Operand::Imm(index), ..]) => {
                (to, from, function.target.compose(to.sub, SubIdx(*index as u16)))
            }
            _ => return None,
        };
        Some(Move { to: (to.reg, inserted), from: (from.reg, from.sub) })
    }

    pub fn is_partial(self) -> bool {
        self.to.1.is_some() || self.from.1.is_some()
    }
}

#[derive(Clone, Copy)]
pub enum Pair {
    Physical(PhysicalPair),
    Virtual(VirtualPair),
}

/// All of `reg` would become `physical`.
#[derive(Clone, Copy)]
pub struct PhysicalPair {
    pub reg: VReg,
    pub physical: PhysReg,
    /// The copy reads the physical register.
    pub is_source: bool,
}

/// A register, and where it lies in the merged one.
#[derive(Clone, Copy)]
pub struct Part {
    pub reg: VReg,
    pub sub: SubIdx,
}

#[derive(Clone, Copy)]
pub struct VirtualPair {
    /// The merged register takes this one's number. If only one part is a subregister, it is the other.
    pub kept: Part,
    pub gone: Part,
    pub class: ClassId,
    /// The copy reads `kept`.
    flipped: bool,
}

impl Pair {
    #[inline]
    pub fn of(function: &Function, moved: Move) -> Option<Pair> {
        match (moved.to, moved.from) {
            ((Reg::Virt(to), to_sub), (Reg::Virt(from), from_sub)) => {
                VirtualPair::of(function, Part { reg: to, sub: to_sub }, Part { reg: from, sub: from_sub })
                    .map(Pair::Virtual)
            }
            ((Reg::Virt(reg), sub), (Reg::Phys(physical), _)) => {
                Pair::physical(function, Part { reg, sub }, physical, true)
            }
            ((Reg::Phys(physical), inserted), (Reg::Virt(reg), sub)) => {
                Pair::physical(function, Part { reg, sub }, function.target.subreg(physical, inserted)?, false)
            }
            _ => None,
        }
    }

    fn physical(function: &Function, operand: Part, named: PhysReg, is_source: bool) -> Option<Pair> {
        let (target, class) = (&function.target, function.class_of(operand.reg)?);
        let physical = match operand.sub {
            SubIdx::NONE => Some(named).filter(|&named| target.class_contains(class, named)),
            sub => target.matching_superreg(named, sub, class),
        };
        Some(Pair::Physical(PhysicalPair { reg: operand.reg, physical: physical?, is_source }))
    }
}

impl VirtualPair {
    /// `to` and `from` have the subregisters that the copy names.
    fn of(function: &Function, to: Part, from: Part) -> Option<VirtualPair> {
        let (target, to_class, from_class) =
            (&function.target, function.class_of(to.reg)?, function.class_of(from.reg)?);
        let (class, from_at, to_at) = match (from.sub, to.sub) {
            // A whole-wave register and an ordinary one have different contents in the inactive lanes.
            _ if function.vregs[from.reg].flags != function.vregs[to.reg].flags => return None,
            _ if from.reg == to.reg && from.sub != to.sub => return None,
            (SubIdx::NONE, SubIdx::NONE) => (target.common_subclass(to_class, from_class)?, SubIdx::NONE, SubIdx::NONE),
            (SubIdx::NONE, sub) => (target.matching_superclass(to_class, from_class, sub)?, sub, SubIdx::NONE),
            (sub, SubIdx::NONE) => (target.matching_superclass(from_class, to_class, sub)?, SubIdx::NONE, sub),
            _ => target.common_superclass((from_class, from.sub), (to_class, to.sub))?,
        };
        let mut pair =
            VirtualPair { kept: Part { sub: to_at, ..to }, gone: Part { sub: from_at, ..from }, class, flipped: false };
        if to_at.is_some() && from_at.is_none() {
            pair.flip();
        }
        Some(pair)
    }

    pub fn flip(&mut self) {
        *self = VirtualPair { kept: self.gone, gone: self.kept, class: self.class, flipped: !self.flipped };
    }

    /// The part that the copy reads, then the part that it writes.
    pub fn in_copy_order(&self) -> (Part, Part) {
        if self.flipped { (self.kept, self.gone) } else { (self.gone, self.kept) }
    }

    /// Whether `inst` is a copy that the join would turn into one from some lanes to themselves.
    pub fn makes_redundant(&self, function: &Function, inst: InstId) -> bool {
        let Some(Move { to, from }) = Move::of(function, inst) else { return false };
        let (of_kept, of_gone) = if to.0 == Reg::Virt(self.gone.reg) { (from, to) } else { (to, from) };
        (of_kept.0, of_gone.0) == (self.kept.reg.into(), self.gone.reg.into())
            && function.target.compose(self.kept.sub, of_kept.1) == function.target.compose(self.gone.sub, of_gone.1)
    }
}
