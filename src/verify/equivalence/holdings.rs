//! What a proof shows about an allocation: which value of BEFORE each register and slot of AFTER holds, and where.
//!
//! Each read of the proof is followed back through both functions at once, through moves and into predecessors, until
//! it meets the instruction that computes it. So a place holds a value exactly where something depends on that.

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::cells::Span;
use super::dominance::NodeId;
use super::graph::Step;
use super::history::{Source, Value};
use super::obligations::Partners;
use super::program::{Content, Input, Kind, Moment, Program};
use super::rules::{Claim, Goal, Rules};
use super::solver::Solver;
use super::verdict::Side;
use crate::mir::print::Label;
use crate::mir::{InstId, VReg};
use crate::target::PhysReg;

#[derive(Default)]
pub struct Holdings {
    /// In no order. They may overlap.
    pub ranges: Vec<Holding>,
    /// One for each instruction and each slot that it touches.
    pub accesses: Vec<SlotAccess>,
}

/// A stretch of one block of AFTER in which a place holds bits that are needed.
#[derive(Clone, Copy)]
pub struct Holding {
    pub place: Storage,
    /// `None` for what BEFORE has in no virtual register.
    pub value: Option<Held>,
    /// From just after this.
    pub from: Label,
    /// Until this instruction has read its operands, or else to the end of the block.
    pub until: Option<InstId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Storage {
    /// It may be reserved.
    Register(PhysReg),
    /// The bits of a spill slot from `start` on. Stores, and the loads that they reach, have one `stay`.
    Slot { slot: u32, stay: u32, start: u32 },
}

#[derive(Clone, Copy)]
pub struct Held {
    pub reg: VReg,
    /// Which register of a tuple.
    pub element: u32,
    /// An instruction of BEFORE that reads this value of `reg`.
    pub reader: Option<InstId>,
}

#[derive(Clone, Copy)]
pub struct SlotAccess {
    pub inst: InstId,
    pub slot: u32,
    /// One of its own, if nothing depends on the access.
    pub stay: u32,
    pub start: u32,
    pub bits: u32,
    pub loads: bool,
    pub stores: bool,
    /// For a store on which nothing depends, what it stores, if BEFORE writes that in the same block.
    pub unread: Option<Held>,
}

/// An index into `Tracer::labels`. As a moment, it is just after that label.
type Position = usize;

/// Bits of AFTER that must hold bits of BEFORE at the end of some stretch of a node.
#[derive(Clone, Copy)]
struct Need {
    node: NodeId,
    /// `None` above the place where BEFORE computes the value, as where AFTER keeps a constant that it had before.
    before: Option<(Span, Moment)>,
    after: (Span, Moment),
    until: Position,
    /// What the value is called below.
    name: Option<Held>,
    reader: Option<InstId>,
    /// The stay that it continues.
    stay: Option<u32>,
}

/// A need at the end of a node: the cell and first bit of BEFORE, and the cell, first bit and width of AFTER.
type AtExit = (NodeId, Option<(u32, u32)>, [u32; 3]);

/// One of the registers that a value passes through in a node of BEFORE.
struct Alias {
    name: Option<Held>,
    /// The operations of AFTER between whose partners BEFORE writes it.
    written: [Position; 2],
}

struct Tracer<'t, 'p> {
    rules: &'t Rules<'p>,
    /// The blocks and instructions of AFTER, by node.
    labels: Vec<Label>,
    /// For each label, the first after it that is in another block or node.
    run_ends: Vec<Position>,
    node_starts: Vec<Position>,
    positions: IndexVec<InstId, Position>,
    /// By node, the operations that keep their order on both sides: the moment in BEFORE, and the position in AFTER.
    anchors: Vec<Vec<(Moment, Position)>>,
    pending: Vec<Need>,
    /// The needs at the ends of nodes that have been met, each with its stay.
    seen: FxHashMap<AtExit, Option<u32>>,
    /// The moves that have been followed, so that no chain of them is walked for each read along it. Each is the moment
    /// at which it reads, the bits that it writes, and their name.
    followed: FxHashSet<(Moment, [u32; 3], Option<VReg>)>,
    /// A union-find forest of stays.
    parents: Vec<u32>,
    stays: FxHashMap<(InstId, u32), u32>,
    registers: FxHashMap<[u32; 3], PhysReg>,
    ranges: Vec<Holding>,
}

pub(super) fn find(solver: &mut Solver, partners: &Partners) -> Holdings {
    let (rules, [before, after]) = (&solver.rules, solver.rules.programs);
    let mut tracer = Tracer::new(rules, partners);
    for (new, old) in (0..).zip(&partners[Side::After]) {
        let Some(old) = *old else { continue };
        let until = tracer.positions[after.op(new).inst];
        for claim in solver.claims_of(Goal::Ops([old, new])) {
            tracer.follow(claim, until, Some(before.op(old).inst));
        }
    }
    for node in 0..rules.graph.nodes.len() as NodeId {
        if before.reserved_writes_in(node).next().is_some() {
            for claim in solver.claims_of(Goal::Exit(node)) {
                tracer.follow(claim, tracer.node_starts[node as usize + 1], None);
            }
        }
    }
    let mut holdings = tracer.finish();
    name_unread(solver, &mut holdings);
    holdings
}

/// No read leads to a store on which nothing depends, so its value is sought among those that its node writes.
fn name_unread(solver: &mut Solver, holdings: &mut Holdings) {
    let [before, after] = solver.rules.programs;
    let stay_of = |range: &Holding| if let Storage::Slot { stay, .. } = range.place { Some(stay) } else { None };
    let read: FxHashSet<u32> = holdings.ranges.iter().filter_map(stay_of).collect();
    let unread = holdings.accesses.iter_mut().filter(|access| !read.contains(&access.stay));
    let mut unread: FxHashMap<InstId, &mut SlotAccess> = unread.map(|access| (access.inst, access)).collect();
    let mut named = FxHashSet::default();
    for (at, store) in (0..).zip(&after.writes).filter(|(_, write)| after.cells.is_slot(write.span.cell)) {
        let Some(access) = store.inst.and_then(|inst| unread.remove(&inst)) else { continue };
        for moment in before.entry(store.node)..=before.exits[store.node as usize] {
            let span = before.write(moment).span;
            let Some(value) = held(before, span, None).filter(|_| span.start == 0) else { continue };
            let (sources, len) = ([Source::of(span, moment), Source::of(store.span, at)], span.len.min(store.span.len));
            // Anything would match what is undefined.
            if solver.rules.histories[Side::Before].trace(sources[0]).0 != Value::Undefined
                && solver.holds(Claim { sources, len, operand: None }).unwrap_or(false)
            {
                access.unread = Some(value);
                // Each of several copies has a store of its own.
                if named.insert(moment) {
                    break;
                }
            }
        }
    }
}

impl<'t, 'p> Tracer<'t, 'p> {
    fn new(rules: &'t Rules<'p>, partners: &Partners) -> Tracer<'t, 'p> {
        let [before, after] = rules.programs;
        let function = after.function;
        let (mut labels, mut run_ends, mut node_starts) = (Vec::new(), Vec::new(), Vec::new());
        let mut positions = index_vec![0; function.inst_count()];
        for node in &rules.graph.nodes {
            node_starts.push(labels.len());
            for step in &node.steps[Side::After] {
                match *step {
                    Step::Enter(block) => labels.push(Label::Block(block)),
                    Step::Code { first, last } => {
                        // The rest of a block that control may leave early goes on from the instruction that leaves.
                        if labels.len() == run_ends.len() {
                            let end = function.blocks[node.blocks[Side::After]].last();
                            labels.extend(first.map_or(end, |first| function.previous(first)).map(Label::Inst));
                        }
                        let next = |&inst: &InstId| function.next(inst).filter(|_| Some(inst) != last);
                        for inst in std::iter::successors(first, next) {
                            positions[inst] = labels.len();
                            labels.push(Label::Inst(inst));
                        }
                        run_ends.resize(labels.len(), labels.len());
                    }
                    _ => {}
                }
            }
        }
        node_starts.push(labels.len());
        assert_eq!(labels.len(), run_ends.len(), "code follows the start of each block");
        let mut anchors: Vec<Vec<(Moment, Position)>> = vec![Vec::new(); rules.graph.nodes.len()];
        for (new, old) in after.ops.iter().zip(&partners[Side::After]) {
            let Some(old) = old.map(|old| before.op(old)) else { continue };
            let known = &mut anchors[new.node as usize];
            if old.node == new.node && old.kind != Kind::Mobile && known.last().is_none_or(|last| last.0 <= old.at) {
                known.push((old.at, positions[new.inst]));
            }
        }
        let (pending, seen, followed, parents, stays, registers, ranges) = Default::default();
        Tracer {
            rules,
            labels,
            run_ends,
            node_starts,
            positions,
            anchors,
            pending,
            seen,
            followed,
            parents,
            stays,
            registers,
            ranges,
        }
    }

    /// Follows what `claim` reads at `until` back to where it is computed.
    fn follow(&mut self, claim: Claim, until: Position, reader: Option<InstId>) {
        let [old, new] = claim.sources.map(|source| match source {
            Source::Cell { cell, start, at } => Some((Span { cell, start, len: claim.len }, at)),
            _ => None,
        });
        let (Some(after), [before, program]) = (new, self.rules.programs) else { return };
        let node = program.node_at(after.1);
        let name = old.and_then(|(span, _)| held(before, span, reader));
        // A recomputation may stand far from its partner.
        let before = old.filter(|&(_, at)| before.node_at(at) == node);
        self.pending.push(Need { node, before, after, until, name, reader, stay: None });
        while let Some(need) = self.pending.pop() {
            self.trace(need);
        }
    }

    /// The last write in the node of `at` to the lowest bit of `span`.
    fn last_write(&self, side: Side, span: Span, at: Moment) -> Option<Moment> {
        let (program, writes) = (&self.rules.programs[side], self.rules.histories[side].writes_of(span.cell));
        let entry = program.entry(program.node_at(at));
        let earlier = writes[..writes.partition_point(|&write| write <= at)].iter().rev().copied();
        earlier.take_while(|&write| write >= entry).find(|&write| program.write(write).span.contains(span.start))
    }

    /// Follows `need` to the top of its node, or to the instruction that computes it.
    fn trace(&mut self, need: Need) {
        let after = &self.rules.programs[Side::After];
        let top = self.node_starts[need.node as usize];
        // How many of the bits have one history.
        let mut shared = need.after.0.len;
        let (aliases, entering, floor) = self.aliases(&need, &mut shared);
        let ((mut span, mut at), mut until, mut continued) = (need.after, need.until, need.stay);
        loop {
            let write = self.last_write(Side::After, span, at).map(|write| after.write(write));
            let from = write.and_then(|write| write.inst).map_or(top, |inst| self.positions[inst].max(top));
            let stay = self.slot_of(span).map(|slot| {
                let stay = continued.take().unwrap_or_else(|| self.new_stay());
                let load = self.labels.get(until).filter(|_| until < self.node_starts[need.node as usize + 1]);
                if let Some(&Label::Inst(load)) = load {
                    self.join_access(load, slot, stay);
                }
                if let Some(store) = write.and_then(|write| write.inst).filter(|_| floor.is_none()) {
                    self.join_access(store, slot, stay);
                }
                stay
            });
            self.record(span, stay, [from.max(floor.unwrap_or(0)), until], &aliases);
            let Some(write) = write else {
                if floor.is_none() {
                    let name = aliases.last().and_then(|alias| alias.name);
                    self.enter_predecessors(need.node, entering, Span { len: shared, ..span }, name, stay);
                }
                break;
            };
            shared = shared.min(write.span.end() - span.start);
            let Content::Copy { cell, start, at: earlier } = write.content else { break };
            if !self.followed.insert((earlier, [span.cell, span.start, span.len], aliases[0].name.map(|it| it.reg))) {
                break;
            }
            (span, at, until) = (Span { cell, start: start + span.start - write.span.start, ..span }, earlier, from);
        }
        if shared < need.after.0.len {
            let rest = |(span, at): (Span, Moment)| (span.skip(shared), at);
            self.pending.push(Need { before: need.before.map(rest), after: rest(need.after), ..need });
        }
    }

    /// The names of the value in its node of BEFORE, the latest first; the bits that it is in at the top, if it comes
    /// from above; and the position above which it is undefined, if it is.
    fn aliases(&self, need: &Need, shared: &mut u32) -> (SmallVec<[Alias; 2]>, Option<Span>, Option<Position>) {
        let (before, anchors) = (&self.rules.programs[Side::Before], &self.anchors[need.node as usize]);
        let [top, bottom] = [0, 1].map(|next| self.node_starts[need.node as usize + next]);
        let (mut aliases, mut place, mut reader) = (SmallVec::<[Alias; 2]>::new(), need.before, need.reader);
        let (mut entering, mut floor) = (None, None);
        while let Some((span, at)) = place.take() {
            let name = held(before, span, reader);
            let Some(moment) = self.last_write(Side::Before, span, at) else {
                aliases.push(Alias { name, written: [top; 2] });
                entering = Some(span);
                break;
            };
            let (write, next) = (before.write(moment), anchors.partition_point(|&(at, _)| at < moment));
            let above = next.checked_sub(1).map_or(top, |previous| anchors[previous].1);
            let below = anchors.get(next).map_or(bottom, |anchor| anchor.1);
            aliases.push(Alias { name, written: [above, below] });
            *shared = (*shared).min(write.span.end() - span.start);
            match write.content {
                Content::Copy { cell, start, at } => {
                    place = Some((Span { cell, start: start + span.start - write.span.start, ..span }, at));
                    reader = write.inst;
                }
                Content::Undefined => floor = Some(below),
                _ => {}
            }
        }
        if aliases.is_empty() {
            aliases.push(Alias { name: None, written: [top; 2] });
        }
        // A physical register goes by the virtual one that it was copied from, or else by the one that it is copied to.
        for index in (1..aliases.len()).rev() {
            aliases[index - 1].name = aliases[index - 1].name.or(aliases[index].name);
        }
        let mut later = need.name;
        for alias in &mut aliases {
            later = alias.name.or(later);
            alias.name = later;
        }
        (aliases, entering, floor)
    }

    fn enter_predecessors(
        &mut self,
        node: NodeId,
        old: Option<Span>,
        new: Span,
        name: Option<Held>,
        stay: Option<u32>,
    ) {
        let [before, after] = self.rules.programs;
        for &pred in &self.rules.graph.dominance.preds[node as usize] {
            let key = (pred, old.map(|old| (old.cell, old.start)), [new.cell, new.start, new.len]);
            if let Some(&known) = self.seen.get(&key) {
                if let Some((known, stay)) = known.zip(stay) {
                    self.join(known, stay);
                }
                continue;
            }
            self.seen.insert(key, stay);
            self.pending.push(Need {
                node: pred,
                before: old.map(|old| (Span { len: new.len, ..old }, before.exits[pred as usize])),
                after: (new, after.exits[pred as usize]),
                until: self.node_starts[pred as usize + 1],
                name,
                reader: name.and_then(|name| name.reader),
                stay,
            });
        }
    }

    /// Notes that `span` holds the value from one position to another, under the names that it has there.
    fn record(&mut self, span: Span, stay: Option<u32>, [from, mut until]: [Position; 2], aliases: &[Alias]) {
        let Some(place) = self.storage(span, stay) else { return };
        let function = self.rules.programs[Side::After].function;
        for (index, &Alias { name: value, written: [above, below] }) in aliases.iter().enumerate() {
            let is_oldest = index + 1 == aliases.len();
            // Moves of the two sides between the same operations have no order. What AFTER only moves from there
            // keeps its old name, and what it moves to gets the new one.
            if !is_oldest && from <= above && until < below {
                continue;
            }
            let mut start = if is_oldest { from } else { from.max(above) };
            let end = until;
            until = until.min(start);
            while start < end {
                let stop = self.run_ends[start].min(end);
                let next = match self.labels[stop - 1] {
                    Label::Block(block) => function.blocks[block].first(),
                    Label::Inst(last) => function.next(last),
                };
                self.ranges.push(Holding { place, value, from: self.labels[start], until: next });
                start = stop;
            }
        }
    }

    fn slot_of(&self, span: Span) -> Option<u32> {
        let cells = &self.rules.programs[Side::After].cells;
        cells.is_slot(span.cell).then(|| span.cell - cells.slot(0))
    }

    /// A value that is converted on its way into a slot lies beyond the slot's real bits, and stands for all of them.
    fn real_start(&self, slot: u32, span: Span) -> Option<u32> {
        let size = self.rules.programs[Side::After].function.frame.objects[slot as usize].size;
        // A scalable slot counts as twice its size.
        (u64::from(span.start) < 16 * size).then_some(span.start)
    }

    fn storage(&mut self, span: Span, stay: Option<u32>) -> Option<Storage> {
        let after = &self.rules.programs[Side::After];
        if let Some((slot, stay)) = self.slot_of(span).zip(stay) {
            return Some(Storage::Slot { slot, stay, start: self.real_start(slot, span).unwrap_or(0) });
        }
        let narrowest = || {
            let (target, whole) = (&after.function.target, after.cells.whole(span.cell).reg);
            let bits = |reg: PhysReg| target.pieces(reg)[0];
            let parts = target.subregs(whole).map(|(_, part)| part).filter(|&part| target.in_allocatable_class(part));
            let fitting =
                parts.filter(|&part| bits(part).start <= span.start && span.end() <= Span::of(&bits(part)).end());
            fitting.min_by_key(|&part| bits(part).len).unwrap_or(whole)
        };
        let key = [span.cell, span.start, span.len];
        after
            .cells
            .is_physical(span.cell)
            .then(|| Storage::Register(*self.registers.entry(key).or_insert_with(narrowest)))
    }

    fn new_stay(&mut self) -> u32 {
        self.parents.push(self.parents.len() as u32);
        self.parents.len() as u32 - 1
    }

    fn root(&mut self, mut stay: u32) -> u32 {
        while self.parents[stay as usize] != stay {
            self.parents[stay as usize] = self.parents[self.parents[stay as usize] as usize];
            stay = self.parents[stay as usize];
        }
        stay
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }

    fn join_access(&mut self, inst: InstId, slot: u32, stay: u32) {
        let known = *self.stays.entry((inst, slot)).or_insert(stay);
        self.join(known, stay);
    }

    fn finish(mut self) -> Holdings {
        let after = &self.rules.programs[Side::After];
        // Each instruction, the bits that it touches, and whether it writes them.
        let mut touched: Vec<(InstId, Span, bool)> = Vec::new();
        for write in &after.writes {
            let Some(inst) = write.inst else { continue };
            if let Some(slot) = self.slot_of(write.span)
                && (write.content != Content::Undefined || self.real_start(slot, write.span).is_some())
            {
                touched.push((inst, write.span, true));
            }
            if let Content::Copy { cell, start, .. } = write.content
                && after.cells.is_slot(cell)
            {
                touched.push((inst, Span { cell, start, len: write.span.len }, false));
            }
        }
        for op in &after.ops {
            for input in after.inputs(op) {
                if let Input::Memory { span, .. } = *input
                    && after.cells.is_slot(span.cell)
                {
                    touched.push((op.inst, span, false));
                }
            }
        }
        touched.sort_unstable_by_key(|&(inst, span, _)| (inst, span));
        let mut accesses = Vec::new();
        for parts in touched.chunk_by(|a, b| (a.0, a.1.cell) == (b.0, b.1.cell)) {
            let (inst, slot) = (parts[0].0, parts[0].1.cell - after.cells.slot(0));
            let starts = parts.iter().map(|part| self.real_start(slot, part.1).unwrap_or(0));
            let start = starts.clone().min().unwrap_or(0);
            let end = starts.zip(parts).map(|(start, part)| start + part.1.len).max().unwrap_or(0);
            let stay = self.stays.get(&(inst, slot)).copied().unwrap_or_else(|| self.new_stay());
            let [loads, stores] = [false, true].map(|stores| parts.iter().any(|part| part.2 == stores));
            let (stay, bits) = (self.root(stay), end - start);
            accesses.push(SlotAccess { inst, slot, stay, start, bits, loads, stores, unread: None });
        }
        let mut ranges = std::mem::take(&mut self.ranges);
        for range in &mut ranges {
            if let Storage::Slot { stay, .. } = &mut range.place {
                *stay = self.root(*stay);
            }
        }
        Holdings { ranges, accesses }
    }
}

fn held(before: &Program, span: Span, reader: Option<InstId>) -> Option<Held> {
    before.cells.element_of(span.cell).map(|(reg, element)| Held { reg, element, reader })
}
