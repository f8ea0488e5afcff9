//! Greedy's intervals, weights, hints and matrix, for an allocator that gives each variable one register throughout.

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;

use super::ranges::{Assignment, Plan, RangeId};
use super::variables::Layout;
use super::{recolor, record_registers, survey, undefined};
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstId, VReg};
use crate::pass::Context;
use crate::regalloc::{Orders, in_memory};
use crate::target::PhysReg;

pub struct Unsplit {
    layout: Layout,
    assignment: Assignment,
    orders: Orders,
    /// `None` for a variable that is never live.
    ranges: IndexVec<VReg, Option<RangeId>>,
    unspillable: FixedBitSet,
}

impl Unsplit {
    /// `is_minimal` says which variables a spill has made, so that another would gain nothing.
    pub fn new(
        function: &mut Function,
        context: &mut Context,
        is_minimal: impl Fn(VReg) -> bool,
    ) -> Result<Unsplit, Diagnostic> {
        let (layout, mut assignment) = survey(function, context)?;
        let (mut ranges, mut unspillable) = (IndexVec::new(), FixedBitSet::with_capacity(function.vregs.len()));
        for reg in function.vregs.indices() {
            let is_live = !assignment.variables.all[reg].shape.spans.is_empty();
            ranges.push(is_live.then(|| assignment.add_whole(reg, Plan::WHOLE)));
            let mut defs = assignment.variables.of(reg).iter().filter(|access| access.writes);
            unspillable
                .set(reg.index(), is_minimal(reg) || defs.any(|def| !in_memory::can_store_after(function, def.inst)));
        }
        Ok(Unsplit { layout, assignment, orders: Orders::new(function, context.tuning), ranges, unspillable })
    }

    fn range(&self, reg: VReg) -> RangeId {
        self.ranges.get(reg).copied().flatten().unwrap_or_else(|| panic!("{reg} has no interval in this matrix"))
    }

    pub fn intervals(&self) -> &LiveIntervals {
        &self.layout.live
    }

    pub fn first_access(&self, reg: VReg) -> InstId {
        self.assignment.anchor(self.range(reg))
    }

    pub fn spill_weight(&self, reg: VReg) -> f32 {
        let weight = self.assignment.ranges[self.range(reg)].weight;
        if self.unspillable.contains(reg.index()) { f32::INFINITY } else { weight }
    }

    pub fn order(&self, reg: VReg) -> &[PhysReg] {
        self.orders.of(self.assignment.ranges[self.range(reg)].class)
    }

    pub fn hints(&self, function: &Function, reg: VReg) -> impl Iterator<Item = PhysReg> {
        let hints = self.assignment.hints(function, &self.layout, self.range(reg));
        hints.into_iter().map(|(hint, _)| hint).filter(move |hint| self.order(reg).contains(hint))
    }

    pub fn is_free(&self, reg: VReg, phys: PhysReg) -> bool {
        self.order(reg).contains(&phys)
            && self.assignment.matrix.fits(&self.assignment.ranges[self.range(reg)].shape, phys)
    }

    pub fn interference(&self, reg: VReg, phys: PhysReg) -> Option<Vec<VReg>> {
        let (shape, matrix) = (&self.assignment.ranges[self.range(reg)].shape, &self.assignment.matrix);
        if !self.order(reg).contains(&phys) || matrix.is_barred(shape, phys) {
            return None;
        }
        let others = matrix.occupants(shape, phys, |_| true)?;
        Some(others.into_iter().map(|other| self.assignment.ranges[other].variable).collect())
    }

    pub fn assign(&mut self, reg: VReg, phys: PhysReg) {
        assert!(self.assignment.ranges[self.range(reg)].reg.is_none(), "{reg} has a register already");
        assert!(self.is_free(reg, phys), "the register is not free for {reg}");
        self.assignment.assign(self.range(reg), phys);
    }

    pub fn unassign(&mut self, reg: VReg) -> Option<PhysReg> {
        self.assignment.unassign(self.range(reg))
    }

    pub fn shortage(&self, function: &Function, reg: VReg) -> Diagnostic {
        recolor::shortage_of(function, &self.assignment, &self.orders, self.range(reg))
    }

    /// Gives each variable its `preferred-register`, for the rewriter.
    pub fn record(self, function: &mut Function) -> Result<(), Diagnostic> {
        if let Some((id, range)) = self.assignment.ranges.iter_enumerated().find(|(_, range)| range.reg.is_none()) {
            let message = format!("{} has been neither assigned nor spilled", range.variable);
            return Err(function.error_at(self.assignment.anchor(id), message));
        }
        record_registers(function, None, &self.layout, &self.assignment, &self.orders)?;
        undefined::keep_from_early_clobbers(function, &self.orders);
        Ok(())
    }
}
