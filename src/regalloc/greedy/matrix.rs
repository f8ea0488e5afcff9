//! The interference matrix: which register units are taken at which points, by the code itself or by live ranges.

use smallvec::SmallVec;

use super::points::Points;
use super::ranges::RangeId;
use super::row::Row;
use crate::analysis::live::LiveIntervals;
use crate::analysis::points::{Position, Span, Spans, within};
use crate::mir::{BlockFlags, Function, Operand};
use crate::regalloc::placement::{early_exit, preserves_more};
use crate::target::{Lanes, PhysReg, Target, Unit};

/// A stretch after a copy between a variable and a physical register, in which both hold one value. The variable may
/// have that register there, although the code names it.
#[derive(Clone, Copy)]
pub struct Share {
    /// What the variable must have for the copy to move nothing.
    pub whole: PhysReg,
    /// What the copy names.
    pub part: PhysReg,
    /// It ends early where the code writes the physical register again.
    pub span: Span,
}

/// What a live range takes of any register that it gets.
#[derive(Clone, Default)]
pub struct Shape {
    pub spans: Spans,
    /// If there are any, a unit is taken only in the spans of the lanes that it holds.
    pub lanes: Vec<(Lanes, Spans)>,
    /// Sorted by their start.
    pub shares: SmallVec<[Share; 1]>,
}

impl Shape {
    /// Whether `test` holds for a span in which the shape takes a unit with the lanes `unit`.
    #[inline]
    fn any_span(&self, unit: Lanes, mut test: impl FnMut(Span) -> bool) -> bool {
        if self.lanes.is_empty() {
            return self.spans.iter().any(|&span| test(span));
        }
        self.spans_of(unit).any(|spans| spans.iter().any(|&span| test(span)))
    }

    fn spans_of(&self, unit: Lanes) -> impl Iterator<Item = &[Span]> {
        self.lanes.iter().filter(move |(lanes, _)| lanes.overlaps(unit)).map(|(_, spans)| &spans[..])
    }
}

pub struct Matrix {
    target: &'static Target,
    tracks_lanes: bool,
    end: Position,
    units: Vec<Row>,
    /// Each distinct call mask, with the points at which it clobbers.
    masks: Vec<(Vec<u32>, Row)>,
    /// The points of all masks.
    calls: Row,
    /// For each unit, how many live ranges have it, and one more if the code writes it.
    users: Vec<u32>,
}

impl Matrix {
    pub fn new(function: &Function, live: &mut LiveIntervals, points: &Points) -> Matrix {
        let (target, count) = (function.target.target, function.target.unit_count());
        let (units, users) = ((0..count).map(|_| Row::default()).collect(), vec![0; count]);
        let mut matrix = Matrix {
            target,
            tracks_lanes: function.target.tracks_lanes,
            end: points.end(),
            units,
            masks: Vec::new(),
            calls: Row::default(),
            users,
        };
        let is_contested = |unit| {
            !function.reserved.contains_unit(unit) && (function.target.tracks_lanes || !target.is_artificial(unit))
        };
        for (unit, range) in live.unit_ranges(function, is_contested) {
            let row = &mut matrix.units[usize::from(unit.0)];
            for segment in &range.segments {
                let (span, is_written) =
                    (Span::new(points.of(segment.start), points.of(segment.end)), !segment.start.is_base());
                row.fix(span, matrix.end, is_written);
                matrix.users[usize::from(unit.0)] |= u32::from(is_written);
            }
        }
        for &inst in &live.mask_insts {
            for operand in function.ops(inst) {
                if let (Operand::RegMask(mask), Some(slot)) = (operand, live.slots.get(inst)) {
                    matrix.add_clobber(function.mask(*mask), points.of(slot).reg());
                }
            }
        }
        for block in
            function.blocks.indices().filter(|&id| function.blocks[id].flags.contains(BlockFlags::FUNCLET_ENTRY))
        {
            matrix.add_clobber(&[], points.blocks[block].start);
        }
        matrix.add_unwinding(function, points);
        matrix
    }

    /// A landing pad gets only what the unwinder restores. Most calls preserve no more than that anyway.
    fn add_unwinding(&mut self, function: &Function, points: &Points) {
        let mut restored = None;
        for &pad in function.layout.iter().filter(|&&block| function.blocks[block].is_landing_pad()) {
            let mask: &Vec<u32> = restored.get_or_insert_with(|| function.target.unwinder_mask());
            let mut exits = function.blocks[pad].preds.iter().filter_map(|&pred| early_exit(function, pred, pad));
            if exits.any(|exit| preserves_more(function, exit, mask)) {
                self.add_clobber(mask, points.blocks[pad].start);
            }
        }
    }

    fn add_clobber(&mut self, preserved: &[u32], at: Position) {
        let index = self.masks.iter().position(|(mask, _)| mask == preserved).unwrap_or_else(|| {
            self.masks.push((preserved.to_vec(), Row::default()));
            self.masks.len() - 1
        });
        self.masks[index].1.fix(single(at), self.end, false);
        self.calls.fix(single(at), self.end, false);
    }

    fn row(&self, unit: Unit) -> &Row {
        &self.units[usize::from(unit.0)]
    }

    pub fn is_used(&self, reg: PhysReg) -> bool {
        self.target.units(reg).any(|unit| self.users[usize::from(unit.0)] > 0)
    }

    fn clobbering(&self, reg: PhysReg) -> impl Iterator<Item = &Row> + Clone {
        self.masks.iter().filter(move |(mask, _)| !reg.is_in(mask)).map(|(_, row)| row)
    }

    pub fn is_clobbered(&self, reg: PhysReg, spans: &[Span]) -> bool {
        self.clobbering(reg).any(|row| spans.iter().any(|&span| row.find(span, |word| word.fixed).is_some()))
    }

    pub fn calls_in(&self, spans: &[Span]) -> impl Iterator<Item = Position> {
        spans.iter().flat_map(move |span| {
            let next = move |from| self.calls.find(Span::new(from, span.end), |word| word.fixed);
            std::iter::successors(next(span.start), move |call: &Position| next(call.next_base()))
        })
    }

    /// Like [`Matrix::is_clobbered`], for many registers: each mask is looked for only once.
    pub fn clobber_test(&self, spans: &[Span]) -> impl Fn(PhysReg) -> bool {
        let is_met = |row: &Row| spans.iter().any(|&span| row.find(span, |word| word.fixed).is_some());
        let met = self.masks.iter().filter(|(_, row)| is_met(row)).map(|(mask, _)| &mask[..]);
        let met: SmallVec<[&[u32]; 2]> = met.collect();
        move |reg| met.iter().any(|mask| !reg.is_in(mask))
    }

    /// Whether the code itself needs `unit` of `reg` in `span`, for another value than that of `shares`.
    fn is_fixed(&self, unit: Unit, reg: PhysReg, mut span: Span, shares: &[Share]) -> bool {
        let row = self.row(unit);
        while let Some(taken) = row.find(span, |word| word.fixed) {
            let earlier = &shares[..shares.partition_point(|share| share.span.start <= taken)];
            let applies = |share: &&Share| share.whole == reg && self.target.units(share.part).any(|held| held == unit);
            let Some(share) = earlier.iter().rev().take_while(|share| taken < share.span.end).find(applies) else {
                return true;
            };
            let rest = Span::new(share.span.start.dead(), share.span.end);
            span.start = row.find(rest, |word| word.written).unwrap_or(rest.end);
            if span.start <= taken {
                return true;
            }
        }
        false
    }

    #[inline]
    fn is_taken(&self, unit: Unit, reg: PhysReg, span: Span, shares: &[Share]) -> bool {
        let row = self.row(unit);
        let Some(from) = row.find(span, |word| word.fixed | word.held) else { return false };
        let rest = Span::new(from, span.end);
        shares.is_empty() || self.is_fixed(unit, reg, rest, shares) || row.find(rest, |word| word.held).is_some()
    }

    #[inline]
    fn any_part(&self, shape: &Shape, reg: PhysReg, mut test: impl FnMut(Unit, Span) -> bool) -> bool {
        let mut units = self.target.unit_lanes(reg).filter(|&(unit, _)| !self.row(unit).words().is_empty());
        units.any(|(unit, lanes)| shape.any_span(lanes, |span| test(unit, span)))
    }

    pub fn fits(&self, shape: &Shape, reg: PhysReg) -> bool {
        !self.is_clobbered(reg, &shape.spans) && self.fits_but_for_calls(shape, reg)
    }

    pub fn fits_but_for_calls(&self, shape: &Shape, reg: PhysReg) -> bool {
        !self.any_part(shape, reg, |unit, span| self.is_taken(unit, reg, span, &shape.shares))
    }

    /// Whether the part of `shape` in `window` fits. The shape is live throughout the window.
    pub fn fits_within(&self, shape: &Shape, window: Span, reg: PhysReg) -> bool {
        if shape.lanes.is_empty() {
            return self.is_free(window, reg, &shape.shares);
        }
        let is_taken = |unit, spans| within(spans, window).any(|span| self.is_taken(unit, reg, span, &shape.shares));
        !self.is_clobbered(reg, &[window])
            && !self
                .target
                .unit_lanes(reg)
                .any(|(unit, lanes)| shape.spans_of(lanes).any(|spans| is_taken(unit, spans)))
    }

    /// The rows that tell where `reg` is taken.
    pub fn rows_of(&self, reg: PhysReg) -> impl Iterator<Item = &Row> + Clone {
        self.clobbering(reg).chain(self.target.units(reg).map(|unit| self.row(unit)))
    }

    /// Whether all of `reg` is free in `span`.
    pub fn is_free(&self, span: Span, reg: PhysReg, shares: &[Share]) -> bool {
        !self.is_clobbered(reg, &[span]) && !self.target.units(reg).any(|unit| self.is_taken(unit, reg, span, shares))
    }

    /// Whether `shape` could not have `reg` even if no live range were assigned.
    pub fn is_barred(&self, shape: &Shape, reg: PhysReg) -> bool {
        self.is_clobbered(reg, &shape.spans) || self.is_named(shape, reg)
    }

    /// Whether the code itself names `reg` where `shape` would have it.
    pub fn is_named(&self, shape: &Shape, reg: PhysReg) -> bool {
        self.any_part(shape, reg, |unit, span| self.is_fixed(unit, reg, span, &shape.shares))
    }

    /// The live ranges that keep `shape` from `reg`, or `None` as soon as `accepts` rejects one.
    pub fn occupants(
        &self,
        shape: &Shape,
        reg: PhysReg,
        mut accepts: impl FnMut(RangeId) -> bool,
    ) -> Option<SmallVec<[RangeId; 8]>> {
        let mut found = SmallVec::new();
        let is_rejected = self.any_part(shape, reg, |unit, span| {
            self.row(unit).holders(span).any(|owner| {
                !found.contains(&owner) && {
                    found.push(owner);
                    !accepts(owner)
                }
            })
        });
        (!is_rejected).then_some(found)
    }

    /// The units in whose rows a live range is entered.
    fn held_units(&self, reg: PhysReg) -> impl Iterator<Item = (usize, Lanes)> + use<> {
        let (target, holds_all) = (self.target, self.tracks_lanes);
        let held = target.unit_lanes(reg).filter(move |&(unit, _)| holds_all || !target.is_artificial(unit));
        held.map(|(unit, lanes)| (usize::from(unit.0), lanes))
    }

    pub fn add(&mut self, shape: &Shape, reg: PhysReg, owner: RangeId) {
        for (unit, lanes) in self.held_units(reg) {
            self.users[unit] += 1;
            shape.any_span(lanes, |span| {
                self.units[unit].hold(span, self.end, owner);
                false
            });
        }
    }

    pub fn remove(&mut self, shape: &Shape, reg: PhysReg) {
        for (unit, lanes) in self.held_units(reg) {
            self.users[unit] -= 1;
            shape.any_span(lanes, |span| {
                self.units[unit].release(span);
                false
            });
        }
    }

    /// Whether the code itself has a value in any part of `reg` at `point`.
    pub fn is_named_at(&self, reg: PhysReg, point: Position) -> bool {
        self.target.units(reg).any(|unit| self.row(unit).find(single(point), |word| word.fixed).is_some())
    }
}

fn single(point: Position) -> Span {
    Span::new(point, point + 1)
}
