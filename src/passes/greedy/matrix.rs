//! The interference matrix: which register units are taken at which points, by the code itself or by pieces.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pieces::PieceId;
use super::points::{Point, Points, Span, Spans, within};
use super::row::{Overlay, Row};
use crate::analysis::live::LiveIntervals;
use crate::mir::{BlockFlags, Function, Operand};
use crate::passes::physical::named_units;
use crate::target::{Lanes, PhysReg, Target, Unit};

/// A long span has a mark at each multiple of this, so that finding its owner takes a few steps.
const MARK_STRIDE: u32 = 512;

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

/// What a piece takes of any register that it gets.
#[derive(Clone, Default)]
pub struct Shape {
    pub spans: Spans,
    /// If there are any, a unit is taken only in the spans of the lanes that it holds.
    pub lanes: Vec<(Lanes, Spans)>,
    /// Sorted by their start.
    pub shares: Vec<Share>,
}

impl Shape {
    fn spans_of(&self, unit: Lanes) -> impl Iterator<Item = &[Span]> {
        let narrow = self.lanes.iter().filter(move |(lanes, _)| lanes.overlaps(unit)).map(|(_, spans)| &spans[..]);
        self.lanes.is_empty().then_some(&self.spans[..]).into_iter().chain(narrow)
    }
}

pub struct Matrix {
    target: &'static Target,
    end: Point,
    units: Vec<Row>,
    /// Each distinct call mask, with the points at which it clobbers.
    masks: Vec<(Vec<u32>, Row)>,
    /// The piece at each mark. Entries outlive their marks.
    owners: FxHashMap<(Unit, Point), PieceId>,
    /// For each unit, how many pieces have it, and one more if the code writes it.
    users: Vec<u32>,
}

impl Matrix {
    pub fn new(function: &Function, live: &mut LiveIntervals, points: &Points) -> Matrix {
        let (target, count) = (function.target.target, function.target.unit_count());
        let (units, users) = (vec![Row::default(); count], vec![0; count]);
        let mut matrix = Matrix { target, end: points.end(), units, masks: Vec::new(), owners: <_>::default(), users };
        for (unit, range) in live.unit_ranges(function, &named_units(function)) {
            let row = &mut matrix.units[usize::from(unit.0)];
            for span in points.spans(&range) {
                row.update(span, matrix.end, |word, bits| word.fixed |= bits);
            }
            for (_, def) in range.used_values().filter(|(_, def)| !def.is_base()) {
                row.update(single(points.of(def)), matrix.end, |word, bits| word.written |= bits);
                matrix.users[usize::from(unit.0)] = 1;
            }
        }
        for &inst in &live.mask_insts {
            for operand in function.ops(inst) {
                if let (Operand::RegMask(mask), Some(slot)) = (operand, live.slots.get(inst)) {
                    matrix.add_clobber(function.mask(*mask), points.of(slot).write());
                }
            }
        }
        for block in
            function.blocks.indices().filter(|&id| function.blocks[id].flags.contains(BlockFlags::FUNCLET_ENTRY))
        {
            matrix.add_clobber(&[], points.blocks[block].start);
        }
        matrix
    }

    fn add_clobber(&mut self, preserved: &[u32], at: Point) {
        let index = self.masks.iter().position(|(mask, _)| mask == preserved).unwrap_or_else(|| {
            self.masks.push((preserved.to_vec(), Row::default()));
            self.masks.len() - 1
        });
        self.masks[index].1.update(single(at), self.end, |word, bits| word.fixed |= bits);
    }

    fn row(&self, unit: Unit) -> &Row {
        &self.units[usize::from(unit.0)]
    }

    pub fn is_used(&self, reg: PhysReg) -> bool {
        self.target.units(reg).any(|unit| self.users[usize::from(unit.0)] > 0)
    }

    pub fn is_clobbered(&self, reg: PhysReg, spans: &[Span]) -> bool {
        let mut clobbering = self.masks.iter().filter(|(mask, _)| !reg.is_in(mask));
        clobbering.any(|(_, row)| spans.iter().any(|&span| row.find(span, |word| word.fixed).is_some()))
    }

    /// Whether the code itself needs `unit` of `reg` in `span`, for another value than that of `shares`.
    fn is_fixed(&self, unit: Unit, reg: PhysReg, mut span: Span, shares: &[Share]) -> bool {
        let row = self.row(unit);
        while let Some(taken) = row.find(span, |word| word.fixed) {
            let earlier = &shares[..shares.partition_point(|share| share.span.from <= taken)];
            let applies = |share: &&Share| share.whole == reg && self.target.units(share.part).any(|held| held == unit);
            let Some(share) = earlier.iter().rev().take_while(|share| taken < share.span.to).find(applies) else {
                return true;
            };
            let rest = Span::new(share.span.from.over(), share.span.to);
            span.from = row.find(rest, |word| word.written).unwrap_or(rest.to);
            if span.from <= taken {
                return true;
            }
        }
        false
    }

    #[inline]
    fn is_taken(&self, unit: Unit, reg: PhysReg, span: Span, shares: &[Share]) -> bool {
        let row = self.row(unit);
        let Some(from) = row.find(span, |word| word.fixed | word.held) else { return false };
        let rest = Span::new(from, span.to);
        shares.is_empty() || self.is_fixed(unit, reg, rest, shares) || row.find(rest, |word| word.held).is_some()
    }

    fn any_part(&self, shape: &Shape, reg: PhysReg, mut test: impl FnMut(Unit, Span) -> bool) -> bool {
        let mut units = self.target.unit_lanes(reg);
        units.any(|(unit, lanes)| shape.spans_of(lanes).any(|spans| spans.iter().any(|&span| test(unit, span))))
    }

    pub fn fits(&self, shape: &Shape, reg: PhysReg) -> bool {
        !self.is_clobbered(reg, &shape.spans)
            && !self.any_part(shape, reg, |unit, span| self.is_taken(unit, reg, span, &shape.shares))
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

    /// A quicker [`Matrix::fits_within`] for many windows of one shape and one register.
    pub fn window_test<'t>(
        &'t self,
        shape: &'t Shape,
        reg: PhysReg,
        overlay: &'t mut Overlay,
    ) -> impl Fn(Span) -> bool + 't {
        let clobbering = self.masks.iter().filter(|(mask, _)| !reg.is_in(mask)).map(|(_, row)| row);
        let rows: SmallVec<[&Row; 8]> = clobbering.chain(self.target.units(reg).map(|unit| self.row(unit))).collect();
        overlay.draw(&shape.spans, &rows);
        let may_overlap = !shape.lanes.is_empty() || shape.shares.iter().any(|share| share.whole == reg);
        move |window| overlay.is_clear(window) || may_overlap && self.fits_within(shape, window, reg)
    }

    /// Whether all of `reg` is free in `span`.
    pub fn is_free(&self, span: Span, reg: PhysReg, shares: &[Share]) -> bool {
        !self.is_clobbered(reg, &[span]) && !self.target.units(reg).any(|unit| self.is_taken(unit, reg, span, shares))
    }

    /// Whether `shape` could not have `reg` even if no piece were assigned.
    pub fn is_barred(&self, shape: &Shape, reg: PhysReg) -> bool {
        self.is_clobbered(reg, &shape.spans)
            || self.any_part(shape, reg, |unit, span| self.is_fixed(unit, reg, span, &shape.shares))
    }

    /// The pieces that keep `shape` from `reg`, or `None` as soon as `accepts` rejects one.
    pub fn occupants(
        &self,
        shape: &Shape,
        reg: PhysReg,
        mut accepts: impl FnMut(PieceId) -> bool,
    ) -> Option<SmallVec<[PieceId; 8]>> {
        let mut found = SmallVec::new();
        let is_rejected = self.any_part(shape, reg, |unit, span| {
            let row = self.row(unit);
            let next = |from: Point| row.find(Span::new(Point(from.0 + 1), span.to), |word| word.marked);
            let first = row.mark_of(span.from).or_else(|| next(span.from));
            std::iter::successors(first, |&mark| next(mark.max(span.from))).any(|mark| {
                let owner = self.owners[&(unit, mark)];
                !found.contains(&owner) && {
                    found.push(owner);
                    !accepts(owner)
                }
            })
        });
        (!is_rejected).then_some(found)
    }

    pub fn add(&mut self, shape: &Shape, reg: PhysReg, owner: PieceId) {
        for (unit, lanes) in self.target.unit_lanes(reg) {
            self.users[usize::from(unit.0)] += 1;
            let row = &mut self.units[usize::from(unit.0)];
            for &span in shape.spans_of(lanes).flatten() {
                row.update(span, self.end, |word, bits| word.held |= bits);
                let later = ((span.from.0 + 1).next_multiple_of(MARK_STRIDE)..span.to.0).step_by(MARK_STRIDE as usize);
                for mark in std::iter::once(span.from).chain(later.map(Point)) {
                    row.update(single(mark), self.end, |word, bits| word.marked |= bits);
                    self.owners.insert((unit, mark), owner);
                }
            }
        }
    }

    pub fn remove(&mut self, shape: &Shape, reg: PhysReg) {
        for (unit, lanes) in self.target.unit_lanes(reg) {
            self.users[usize::from(unit.0)] -= 1;
            for &span in shape.spans_of(lanes).flatten() {
                self.units[usize::from(unit.0)].update(span, self.end, |word, bits| {
                    word.held &= !bits;
                    word.marked &= !bits;
                });
            }
        }
    }

    /// Whether the code itself has a value in any part of `reg` at `point`.
    pub fn is_named_at(&self, reg: PhysReg, point: Point) -> bool {
        self.target.units(reg).any(|unit| self.row(unit).find(single(point), |word| word.fixed).is_some())
    }
}

fn single(point: Point) -> Span {
    Span::new(point, Point(point.0 + 1))
}
