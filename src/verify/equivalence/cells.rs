//! The storage of one function, as numbered cells of bits.

use smallvec::SmallVec;

use crate::mir::{Function, Reg, VReg, print};
use crate::target::{Bits, PhysReg, SubIdx, Unit, Whole};

/// A whole physical register has the number of its first unit, on both sides. Then come one cell for what was just
/// loaded, the stack objects, and each element of each virtual register. Where there are lanes, a shadow of each
/// element follows, which carries the input of a phi.
pub type Cell = u32;

/// The bits `start..start + len` of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub cell: Cell,
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub fn of(piece: &Bits) -> Span {
        Span { cell: piece.whole.unit.0.into(), start: piece.start, len: piece.len }
    }

    pub fn contains(self, bit: u32) -> bool {
        (self.start..self.end()).contains(&bit)
    }

    pub fn end(self) -> u32 {
        self.start + self.len
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.cell == other.cell && self.start < other.end() && other.start < self.end()
    }

    /// The runs of its bits that none of `others` has.
    pub fn without(self, others: impl Iterator<Item = Span>) -> SmallVec<[Span; 2]> {
        let mut others: SmallVec<[Span; 4]> = others.filter(|other| other.overlaps(self)).collect();
        others.sort_unstable();
        let (mut runs, mut start) = (SmallVec::new(), self.start);
        for other in others.into_iter().chain([self.skip(self.len)]) {
            if other.start > start {
                runs.push(Span { start, len: other.start - start, ..self });
            }
            start = start.max(other.end());
        }
        runs
    }

    /// Without its first `bits`.
    pub fn skip(self, bits: u32) -> Span {
        Span { start: self.start + bits, len: self.len - bits, ..self }
    }
}

/// What a register operand names in one cell.
#[derive(Clone, Copy)]
pub struct Part {
    pub span: Span,
    /// The physical register, or one that the virtual register could get.
    pub whole: Whole,
    /// The width of the register named. It is more than the span's where a class uses only the low bits.
    pub named: u32,
}

pub type Parts = SmallVec<[Part; 2]>;

/// In place of a width: the operand has no class that narrows it.
pub const ANY_WIDTH: u32 = u32::MAX;

pub struct Cells<'f> {
    pub function: &'f Function<'f>,
    /// The first cell of each virtual register, and then the number of cells.
    firsts: Vec<Cell>,
    has_shadows: bool,
}

impl<'f> Cells<'f> {
    pub fn new(function: &'f Function<'f>) -> Cells<'f> {
        let has_phis = || function.layout.iter().any(|&block| function.phis(block).next().is_some());
        let has_shadows = function.target.wave_mask().is_some() && has_phis();
        let mut cells = Cells { function, firsts: Vec::with_capacity(function.vregs.len() + 1), has_shadows };
        let mut next = cells.slot(function.frame.objects.len() as u32);
        for reg in function.vregs.indices() {
            cells.firsts.push(next);
            next += cells.model(reg, SubIdx::NONE).map_or(0, |(model, _)| function.target.pieces(model).len() as u32);
        }
        cells.firsts.push(next);
        cells
    }

    pub fn count(&self) -> usize {
        let end = self.firsts[self.function.vregs.len()];
        (if self.has_shadows { self.shadow(end) } else { end }) as usize
    }

    pub fn shadow(&self, element: Cell) -> Cell {
        element + self.firsts[self.function.vregs.len()] - self.firsts[0]
    }

    /// The element, if `cell` is its shadow.
    fn unshadowed(&self, cell: Cell) -> Cell {
        let end = self.firsts[self.function.vregs.len()];
        if cell >= end { cell - end + self.firsts[0] } else { cell }
    }

    /// The virtual register that `cell` belongs to, and which of its elements it is.
    pub fn element_of(&self, cell: Cell) -> Option<(VReg, u32)> {
        let cell = self.unshadowed(cell);
        let reg = self.firsts.partition_point(|&first| first <= cell).checked_sub(1)?;
        Some((VReg::new(reg), cell - self.firsts[reg]))
    }

    pub fn is_slot(&self, cell: Cell) -> bool {
        (self.slot(0)..self.firsts[0]).contains(&cell)
    }

    /// The register that a physical cell is.
    pub fn whole(&self, cell: Cell) -> Whole {
        let target = &self.function.target;
        target.pieces(target.unit_roots(Unit(cell as u16)).next().expect("a unit has a root"))[0].whole
    }

    /// Whether `cell` has a value for each lane of a wave.
    pub fn is_per_lane(&self, cell: Cell) -> bool {
        let function = self.function;
        if self.is_physical(cell) {
            return self.whole(cell).is_per_lane();
        }
        match self.firsts.partition_point(|&first| first <= self.unshadowed(cell)).checked_sub(1) {
            Some(reg) => self
                .model(VReg::new(reg), SubIdx::NONE)
                .is_some_and(|(model, _)| function.target.pieces(model)[0].whole.is_per_lane()),
            None => self.is_slot(cell) && function.frame.objects[(cell - self.slot(0)) as usize].stack_id == "default",
        }
    }

    pub fn loaded(&self) -> Cell {
        self.function.target.unit_count() as Cell
    }

    pub fn slot(&self, id: u32) -> Cell {
        self.loaded() + 1 + id
    }

    pub fn is_physical(&self, cell: Cell) -> bool {
        cell < self.loaded()
    }

    /// A member of the class of `reg`, whose shape it has, with its subregister.
    fn model(&self, reg: VReg, sub: SubIdx) -> Option<(PhysReg, PhysReg)> {
        let target = &self.function.target;
        let members = target.members(self.function.class_of(reg)?);
        members.iter().find_map(|&member| Some((member, target.subreg(member, sub)?)))
    }

    /// The bits of a register, lowest first, and no more than `width` unless it is a tuple. Empty if it has no class.
    pub fn parts(&self, reg: Reg, sub: SubIdx, width: u32) -> Parts {
        let target = &self.function.target;
        let part = |piece: &Bits, cell: Cell| Part {
            span: Span { cell, start: piece.start, len: piece.len },
            whole: piece.whole,
            named: piece.len,
        };
        let (mut parts, own_width): (Parts, _) = match reg {
            Reg::None => return Parts::new(),
            Reg::Phys(reg) => {
                (target.pieces(reg).iter().map(|piece| part(piece, piece.whole.unit.0.into())).collect(), None)
            }
            Reg::Virt(reg) => {
                let Some((model, named)) = self.model(reg, sub) else { return Parts::new() };
                let (elements, cells) = (target.pieces(model), self.firsts[reg.index()]..self.firsts[reg.index() + 1]);
                let place = |piece: &Bits| {
                    let mut numbered = elements.iter().zip(cells.clone());
                    Some(part(piece, numbered.find(|(element, _)| element.whole.unit == piece.whole.unit)?.1))
                };
                let parts = target.pieces(named).iter().map(place).collect::<Option<_>>().unwrap_or_default();
                (parts, self.function.class_of(reg).map(|class| target.class_bits(class)))
            }
        };
        if let [only] = &mut parts[..]
            && !(only.whole.file.scalable && only.named == only.whole.bits)
        {
            // Classes of flags have a nominal size.
            only.span.len = own_width.into_iter().chain([width]).filter(|&bits| bits >= 8).fold(only.named, u32::min);
        }
        parts
    }

    /// Every element of a virtual register, with the bits above its class that the register it gets will have.
    pub fn elements(&self, reg: VReg) -> impl Iterator<Item = Span> + use<> {
        let parts = self.parts(Reg::Virt(reg), SubIdx::NONE, ANY_WIDTH);
        parts.into_iter().map(|part| Span { cell: part.span.cell, start: 0, len: part.whole.bits })
    }

    /// As a message calls it.
    pub fn name(&self, cell: Cell) -> String {
        let (function, cell) = (self.function, self.unshadowed(cell));
        if self.is_physical(cell) {
            return print::reg(function, self.whole(cell).reg, SubIdx::NONE);
        }
        match self.firsts.partition_point(|&first| first <= cell).checked_sub(1) {
            Some(reg) if self.firsts[reg + 1] - self.firsts[reg] > 1 => {
                format!("element {} of {}", cell - self.firsts[reg], print::reg(function, VReg::new(reg), SubIdx::NONE))
            }
            Some(reg) => print::reg(function, VReg::new(reg), SubIdx::NONE),
            None if cell == self.loaded() => "the memory operand".to_string(),
            None => format!("%stack.{}", cell - self.slot(0)),
        }
    }
}
