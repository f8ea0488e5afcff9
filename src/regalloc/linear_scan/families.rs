//! Virtual registers that get one physical register between them: a union-find forest in which each register is its
//! parent, or the low part of it.

use index_vec::IndexVec;

use crate::mir::{Function, RegOperand, VReg};
use crate::regalloc::Orders;
use crate::target::{ClassId, SubIdx, Subtarget, Target};

/// A register, or a subregister of it.
pub type Part = (VReg, SubIdx);

/// No register grows beyond this by a merge: wider ones cost more to keep, to move and to spill.
const WIDEST_BITS: u32 = 64;

/// `None` for a physical register.
pub fn part_of(operand: &RegOperand) -> Option<Part> {
    Some((operand.reg.virt()?, operand.sub))
}

/// Like [`Target::compose`], for any two indexes.
pub fn compose(target: &Target, outer: SubIdx, inner: SubIdx) -> SubIdx {
    if inner.is_none() { outer } else { target.compose(outer, inner) }
}

/// Makes the root `inner` the part `sub` of the root `outer`, which gets `class`.
pub struct Merge {
    pub outer: VReg,
    pub inner: VReg,
    sub: SubIdx,
    class: ClassId,
}

pub struct Families {
    target: Subtarget,
    /// A root is its own parent.
    parents: IndexVec<VReg, Part>,
    /// For a root, the class that suits its whole family. `None` for a generic register.
    classes: IndexVec<VReg, Option<ClassId>>,
}

impl Families {
    pub fn new(function: &Function) -> Families {
        Families {
            target: function.target,
            parents: function.vregs.indices().map(|reg| (reg, SubIdx::NONE)).collect(),
            classes: function.vregs.indices().map(|reg| function.class_of(reg)).collect(),
        }
    }

    pub fn class(&self, root: VReg) -> ClassId {
        self.classes[root].expect("a register with a value has a class")
    }

    /// The same bits, as a part of the root.
    pub fn find(&mut self, (mut reg, mut sub): Part) -> Part {
        loop {
            let (parent, within) = self.parents[reg];
            if parent == reg {
                return (reg, sub);
            }
            let (above, outer) = self.parents[parent];
            let within = compose(&self.target, outer, within);
            self.parents[reg] = (above, within);
            (reg, sub) = (above, compose(&self.target, within, sub));
        }
    }

    /// The merge that makes `a` and `b` the same bits, if there is one that leaves most of the registers to choose
    /// from.
    pub fn plan(&mut self, function: &Function, orders: &Orders, a: Part, b: Part) -> Option<Merge> {
        let ((a, at_a), (b, at_b)) = (self.find(a), self.find(b));
        (a != b && function.vregs[a].flags == function.vregs[b].flags).then_some(())?;
        let (target, class_a, class_b) = (&self.target, self.classes[a]?, self.classes[b]?);
        if class_a == class_b && at_a == at_b {
            return Some(Merge { outer: a, inner: b, sub: SubIdx::NONE, class: class_a });
        }
        // Each value of a family is stored by its own class, and may be loaded by another's.
        if target.spill_converts(class_a) && target.class_bits(class_a) != target.class_bits(class_b) {
            return None;
        }
        let (class, place_a, place_b) = match (at_a == at_b).then(|| target.common_subclass(class_a, class_b)).flatten()
        {
            Some(class) => (class, SubIdx::NONE, SubIdx::NONE),
            None if at_a.is_none() => (target.matching_superclass(class_b, class_a, at_b)?, at_b, SubIdx::NONE),
            None if at_b.is_none() => (target.matching_superclass(class_a, class_b, at_a)?, SubIdx::NONE, at_a),
            None => target.common_superclass((class_a, at_a), (class_b, at_b))?,
        };
        let merge = match (place_a, place_b) {
            (SubIdx::NONE, sub) => Merge { outer: a, inner: b, sub, class },
            (sub, SubIdx::NONE) => Merge { outer: b, inner: a, sub, class },
            _ => return None,
        };
        let order = orders.of(class);
        // The low part of a spilled register must lie at the start of its slot.
        let is_low = target.sub_bits(merge.sub).0 == 0 && !target.triple.is_big_endian;
        let is_scalar = || target.class_bits(class) <= WIDEST_BITS && target.pieces(order[0]).len() == 1;
        let keeps_choice = 4 * order.len() >= 3 * orders.of(class_a).len().max(orders.of(class_b).len()).max(1);
        (keeps_choice && (merge.sub.is_none() || is_low && is_scalar())).then_some(merge)
    }

    /// Narrows the family of `reg` to the registers in which `reg` has the part `sub`. False if there are none.
    pub fn require(&mut self, reg: VReg, sub: SubIdx) -> bool {
        let (root, part) = self.find((reg, sub));
        let narrowed = self.classes[root].and_then(|class| self.target.class_with_subreg(class, part));
        self.classes[root] = narrowed.or(self.classes[root]);
        narrowed.is_some() && part.is_some()
    }

    pub fn commit(&mut self, merge: &Merge) {
        self.parents[merge.inner] = (merge.outer, merge.sub);
        self.classes[merge.outer] = Some(merge.class);
    }
}
