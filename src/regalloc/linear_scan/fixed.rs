//! The fixed ranges: where the code itself keeps something in a physical register, and where calls clobber.
//!
//! Registers are handed out by *cell*: a whole register that is no tuple. So `$al` and `$ah` are never given to two
//! values at once, and a test for a register that is no tuple looks at one list.

use super::line::{DEF, Line, STEP, USE};
use crate::analysis::Position;
use crate::analysis::points::{Span, spans_after};
use crate::mir::{BlockId, Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::regalloc::placement;
use crate::target::{PhysReg, Subtarget};

pub type CellId = usize;

pub fn cells(target: &Subtarget, reg: PhysReg) -> impl Iterator<Item = CellId> + Clone + use<> {
    target.pieces(reg).iter().map(|piece| usize::from(piece.whole.unit.0))
}

pub fn first_cell(target: &Subtarget, reg: PhysReg) -> Option<CellId> {
    cells(target, reg).next()
}

pub fn share_cell(target: &Subtarget, a: PhysReg, b: PhysReg) -> bool {
    cells(target, a).any(|cell| cells(target, b).any(|other| other == cell))
}

/// The first position from `from` on that is in both lists. After `patience` misses it gives up, and says
/// [`Position::NONE`].
pub fn first_overlap<'s>(mut a: &'s [Span], mut b: &'s [Span], mut from: Position, patience: usize) -> Position {
    for _ in 0..patience {
        a = spans_after(a, from);
        let Some(first) = a.first() else { break };
        from = from.max(first.start);
        b = spans_after(b, from);
        let Some(second) = b.first() else { break };
        from = from.max(second.start);
        if from < first.end {
            return from;
        }
    }
    Position::NONE
}

/// The calls that have one mask.
struct Calls {
    preserved: Vec<u32>,
    steps: Vec<Position>,
}

impl Calls {
    /// Where the first of them clobbers that lies inside one of `spans`, from `from` on.
    fn first_inside(&self, mut spans: &[Span], mut from: Position) -> Position {
        loop {
            spans = spans_after(spans, from);
            let Some(span) = spans.first() else { return Position::NONE };
            let first_step = (span.start.max(from) + 1).base();
            let Some(&step) = self.steps.get(self.steps.partition_point(|&step| step < first_step)) else {
                return Position::NONE;
            };
            if step + DEF < span.end {
                return step + DEF;
            }
            from = span.end.max(step);
        }
    }
}

pub struct Fixed {
    target: Subtarget,
    /// By cell. Those of reserved registers are empty.
    spans: Vec<Vec<Span>>,
    calls: Vec<Calls>,
    /// For each step and for the end, how many calls come before it.
    call_counts: Vec<u32>,
    /// For each such count, the sum of the frequencies of those calls.
    call_weights: Vec<f64>,
}

impl Fixed {
    pub fn new(function: &Function, line: &Line) -> Fixed {
        let (target, unit_count) = (function.target, function.target.unit_count());
        let (spans, call_counts) = (vec![Vec::new(); unit_count], Vec::with_capacity(line.end().entry() + 1));
        let fixed = Fixed { target, spans, calls: Vec::new(), call_counts, call_weights: vec![0.0] };
        let mut builder = Builder {
            function,
            line,
            fixed,
            written: vec![None; unit_count],
            start: Position::of_entry(0),
            unwinder_mask: None,
        };
        for &block in line.blocks.iter() {
            builder.add_block(block);
        }
        builder.count_calls();
        builder.fixed
    }

    pub fn is_named(&self, cell: CellId) -> bool {
        !self.spans[cell].is_empty()
    }

    /// Whether the code needs any of `reg` somewhere in `start..end`.
    pub fn is_taken(&self, reg: PhysReg, start: Position, end: Position) -> bool {
        cells(&self.target, reg)
            .any(|cell| spans_after(&self.spans[cell], start).first().is_some_and(|it| it.start < end))
    }

    /// Whether every call preserves `reg`.
    pub fn survives_calls(&self, reg: PhysReg) -> bool {
        self.calls.iter().all(|calls| reg.is_in(&calls.preserved))
    }

    /// The first position of `spans`, from `from` on, at which `reg` cannot hold a value.
    pub fn first_conflict(&self, spans: &[Span], from: Position, reg: PhysReg, crosses_calls: bool) -> Position {
        let mut first = Position::NONE;
        for calls in self.calls.iter().filter(|calls| crosses_calls && !reg.is_in(&calls.preserved)) {
            first = first.min(calls.first_inside(spans, from));
        }
        let spans =
            if first == Position::NONE { spans } else { &spans[..spans.partition_point(|span| span.start < first)] };
        cells(&self.target, reg).fold(first, |first, cell| first.min(first_overlap(spans, &self.spans[cell], from, !0)))
    }

    /// The numbers of the first call that `start..end` crosses, and of the first later one that it does not.
    fn crossed(&self, start: Position, end: Position) -> (usize, usize) {
        let [first, last] = [start + 1, end].map(|pos| self.call_counts[pos.entry()] as usize);
        (first, last.max(first))
    }

    pub fn crosses_call(&self, start: Position, end: Position) -> bool {
        let (first, last) = self.crossed(start, end);
        first < last
    }

    /// How often calls run that `start..end` crosses.
    pub fn call_weight(&self, start: Position, end: Position) -> f32 {
        let (first, last) = self.crossed(start, end);
        (self.call_weights[last] - self.call_weights[first]) as f32
    }
}

struct Builder<'b> {
    function: &'b Function<'b>,
    line: &'b Line,
    fixed: Fixed,
    /// By unit: where it last got a value.
    written: Vec<Option<Position>>,
    /// That of the current block.
    start: Position,
    unwinder_mask: Option<Vec<u32>>,
}

impl Builder<'_> {
    fn add_block(&mut self, block: BlockId) {
        let (function, stretch) = (self.function, &self.line[block]);
        self.start = stretch.start;
        for &(reg, _) in function.blocks[block].live_ins.iter() {
            self.write(reg, stretch.start, stretch.start + 1);
        }
        let pad = function.blocks[block].succs.iter().find(|&&next| function.blocks[next].is_landing_pad());
        let invoke = pad.and_then(|&pad| placement::early_exit(function, block, pad));
        for at in self.line.gaps(block) {
            self.count_calls();
            let insts = self.line.insts(function, at);
            self.add_step(at, &insts);
            if let Some(invoke) = invoke.filter(|invoke| insts.contains(invoke)) {
                self.add_unwinding(invoke, at);
            }
        }
        let successors = function.blocks[block].succs.iter().map(|&next| &function.blocks[next]);
        for &(reg, _) in successors.filter(|next| !next.is_landing_pad()).flat_map(|next| &next.live_ins) {
            self.read(reg, stretch.end);
        }
    }

    /// A landing pad gets only what the unwinder restores. Most calls preserve no more than that anyway.
    fn add_unwinding(&mut self, invoke: InstId, at: Position) {
        let restored = self.unwinder_mask.take().unwrap_or_else(|| self.function.target.unwinder_mask());
        if placement::preserves_more(self.function, invoke, &restored) {
            self.add_call(&restored, at);
        }
        self.unwinder_mask = Some(restored);
    }

    fn count_calls(&mut self) {
        self.fixed.call_counts.push(self.fixed.call_weights.len() as u32 - 1);
    }

    fn add_step(&mut self, at: Position, insts: &[InstId]) {
        let function = self.function;
        let mut defs = smallvec::SmallVec::<[(PhysReg, Position); 8]>::new();
        for &inst in insts {
            for operand in function.ops(inst) {
                match *operand {
                    Operand::Reg(op @ RegOperand { reg: Reg::Phys(reg), .. }) if op.is_def() => {
                        let is_early = op.is(RegFlags::EARLY_CLOBBER) || op.tied_to().is_some() || insts.len() > 1;
                        defs.push((reg, at + if is_early { USE } else { DEF }));
                    }
                    Operand::Reg(op @ RegOperand { reg: Reg::Phys(reg), .. }) if op.reads() => self.read(reg, at + DEF),
                    Operand::RegMask(mask) => self.add_call(function.mask(mask), at),
                    _ => {}
                }
            }
        }
        for &(reg, pos) in defs.iter() {
            self.write(reg, pos, at + STEP);
        }
    }

    fn add_call(&mut self, mask: &[u32], at: Position) {
        let Fixed { calls, call_weights, .. } = &mut self.fixed;
        let index = calls.iter().position(|calls| calls.preserved == mask).unwrap_or_else(|| {
            calls.push(Calls { preserved: mask.to_vec(), steps: Vec::new() });
            calls.len() - 1
        });
        calls[index].steps.push(at);
        call_weights.push(call_weights[call_weights.len() - 1] + f64::from(self.line.frequency(at)));
    }

    fn write(&mut self, reg: PhysReg, start: Position, end: Position) {
        for unit in self.function.target.units(reg) {
            self.written[usize::from(unit.0)] = Some(start);
        }
        self.add(reg, Span { start, end });
    }

    fn read(&mut self, reg: PhysReg, end: Position) {
        let writes = self.function.target.units(reg).filter_map(|unit| self.written[usize::from(unit.0)]);
        let start = writes.filter(|&pos| pos >= self.start).min().unwrap_or(self.start);
        self.add(reg, Span { start, end });
    }

    fn add(&mut self, reg: PhysReg, span: Span) {
        let units = self.function.target.pieces(reg).iter().map(|piece| piece.whole.unit);
        for unit in units.filter(|&unit| !self.function.reserved.contains_unit(unit)) {
            let (spans, mut span) = (&mut self.fixed.spans[usize::from(unit.0)], span);
            while let Some(last) = spans.pop_if(|last| last.end >= span.start) {
                span = Span { start: last.start.min(span.start), end: last.end.max(span.end) };
            }
            spans.push(span);
        }
    }
}
