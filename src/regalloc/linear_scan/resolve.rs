//! The moves that join the pieces of the webs: inside blocks, and on edges.
//!
//! No move can be put on a rigid edge. A block with such edges is entered with each value in the register in which all
//! of them have it, or else in a slot that each of them has filled before it leaves. The other edges adapt to that,
//! and moves at the start of the block lead on to what the scan chose.

use super::Problem;
use super::edges::{Edge, MovePlace};
use super::families::part_of;
use super::fixed::share_cell;
use super::line::TIE;
use super::liveness::Input;
use super::locations::{Location, Locations, Move, Storage};
use super::values::{Feed, ValueId};
use crate::analysis::Position;
use crate::mir::{BlockId, Diagnostic, Function, print};
use crate::pass::Decisions;
use crate::regalloc::spill_code;
use crate::target::{ClassId, PhysReg, SubIdx};

/// The parallel moves of an edge, or of the start of its successor.
pub struct Batch {
    pub edge: Edge,
    pub moves: Vec<Move>,
    /// The registers whose values stay where they are.
    pub kept: Vec<(PhysReg, ClassId)>,
    /// Those that count as live though their moves were dropped.
    pub unfilled: Vec<PhysReg>,
}

impl Batch {
    fn new(edge: Edge) -> Batch {
        Batch { edge, moves: Vec::new(), kept: Vec::new(), unfilled: Vec::new() }
    }
}

#[derive(Default)]
pub struct Plan {
    /// Those with the same position are parallel. At [`super::line::DEF`] they follow the step.
    pub inside: Vec<(Position, Move)>,
    pub batches: Vec<Batch>,
}

pub fn plan(function: &mut Function, decisions: &mut Decisions, locations: &mut Locations) -> Result<Plan, Diagnostic> {
    let problem = locations.problem;
    let mut resolver = Resolver { function, decisions, problem, locations, plan: Plan::default() };
    resolver.splits();
    for &block in &problem.line.blocks {
        if problem.edges.has_rigid && problem.edges.rigid_to(block).next().is_some() {
            resolver.rigid_block(block)?;
        } else {
            for edge in problem.edges.to(block).iter() {
                resolver.plain_edge(edge);
            }
        }
    }
    Ok(resolver.plan)
}

/// A value at the start of a block, as one edge sees it: it passes through, or is a phi with this input.
#[derive(Clone, Copy)]
struct Arrival<'p> {
    value: ValueId,
    input: Option<&'p Input>,
}

struct Resolver<'r, 's, 'a, 'p> {
    function: &'r mut Function<'a>,
    decisions: &'r mut Decisions<'p>,
    problem: &'s Problem,
    locations: &'r mut Locations<'s>,
    plan: Plan,
}

impl<'s> Resolver<'_, 's, '_, '_> {
    fn location(&mut self, value: ValueId, pos: Position) -> Location {
        self.locations.of_value(self.function, self.decisions, value, pos)
    }

    fn splits(&mut self) {
        let Problem { line, values, webs, .. } = self.problem;
        for (web, history) in self.locations.assignment.iter_enumerated() {
            for &(pos, _) in history.changes().iter().filter(|&&(pos, _)| pos > webs[web].start()) {
                let value = webs[web].value_at(pos).filter(|&value| webs[web].value_at(pos - 1) == Some(value));
                let Some(value) = value.filter(|_| pos != line[line.block_at(pos)].start) else { continue };
                let (from, to) = (self.location(value, pos - 1), self.location(value, pos));
                let saves = to.held().is_none().then_some(value);
                if !matches!(to.storage, Storage::Recipe(_)) {
                    let at = pos.min(pos.base() + TIE);
                    self.plan.inside.push((at, Move { saves, ..Move::new(from, to, values[value].def) }));
                }
            }
        }
    }

    /// They are in the same order for each edge into a block.
    fn arrivals(&self, edge: &Edge) -> impl Iterator<Item = Arrival<'s>> + Clone + use<'s> {
        let Problem { line, live, values, webs, .. } = self.problem;
        let passed = live.live_in(edge.to).iter().map(|&value| Arrival { value, input: None });
        let inputs = live.inputs(values, line, edge.from, edge.to).iter().filter(|input| webs.is_needed(input.phi));
        passed.chain(inputs.map(|input| Arrival { value: input.phi, input: Some(input) }))
    }

    /// The value that the edge carries for `arrival`, if it is of the same web and in the same bits.
    fn carried(&self, Arrival { value, input }: Arrival) -> Option<ValueId> {
        let Some(input) = input else { return Some(value) };
        let is_joined = self.problem.is_joined(&self.function.target, value, &input.operand);
        self.problem.values.read_by(&input.operand).filter(|_| is_joined)
    }

    fn source(&mut self, arrival: Arrival, pos: Position) -> Location {
        let Some(input) = arrival.input else { return self.location(arrival.value, pos) };
        match (input.feed, part_of(&input.operand)) {
            (Feed::Read(value), Some(part)) => self.locations.of_part(self.function, self.decisions, value, part, pos),
            (Feed::Recomputed(value), Some(part)) => {
                let part = self.problem.within_value(&self.function.target, value, part);
                Location { storage: Storage::Recipe(value), class: self.problem.values[value].class, part }
            }
            _ => Location::whole(Storage::Undefined, self.problem.values[arrival.value].class),
        }
    }

    fn plain_edge(&mut self, edge: &Edge) {
        let (assignment, start) = (self.locations.assignment, self.problem.line[edge.to].start);
        let stays = |arrival: Arrival| {
            let history = &assignment[self.problem.webs.of(arrival.value)];
            history.at(edge.leave) == history.at(start) && self.carried(arrival).is_some()
        };
        if self.arrivals(edge).all(stays) {
            return;
        }
        let mut batch = Batch::new(*edge);
        for arrival in self.arrivals(edge) {
            let (from, to) = (self.source(arrival, edge.leave), self.location(arrival.value, start));
            self.add(&mut batch, arrival, from, to);
        }
        self.plan.batches.push(batch);
    }

    fn add(&mut self, batch: &mut Batch, arrival: Arrival, from: Location, to: Location) {
        let (target, webs) = (&self.function.target, &self.problem.webs);
        let own_slot = self.locations.slots.existing(webs.of(arrival.value)).map(Storage::Slot);
        let carried = self.carried(arrival).filter(|_| Some(to.storage) == own_slot);
        match (from.storage, to.storage) {
            (_, Storage::Recipe(_)) | (Storage::Undefined, Storage::Slot(_)) => {}
            (Storage::Slot(_), _) if carried.is_some() && from.storage == to.storage => {}
            (_, Storage::Register(reg)) if from.reg(target) == Some(reg) => batch.kept.push((reg, to.class)),
            _ => {
                let fills = to.held().map(|_| webs.of(arrival.value));
                let origin = self.problem.values[arrival.value].def;
                batch.moves.push(Move { saves: carried, fills, ..Move::new(from, to, origin) });
            }
        }
    }

    fn rigid_block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        let (edges, start) = (self.problem.edges.to(block), self.problem.line[block].start);
        let meeting = self.meeting(block);
        for edge in edges {
            let mut is_done = vec![false; meeting.len()];
            if edge.place == MovePlace::Rigid && self.fill_slots(edge, &meeting, &mut is_done)? {
                continue;
            }
            let place = if edge.place == MovePlace::Rigid { MovePlace::Split } else { edge.place };
            let mut batch = Batch::new(Edge { place, ..*edge });
            for ((arrival, &to), _) in self.arrivals(edge).zip(&meeting).zip(is_done).filter(|(_, is_done)| !is_done) {
                let from = self.source(arrival, edge.leave);
                self.add(&mut batch, arrival, from, to);
            }
            for each in batch.moves.iter_mut() {
                each.fills = None;
            }
            self.plan.batches.push(batch);
        }
        let edge = Edge { place: MovePlace::Entry, frequency: self.problem.line[block].frequency, ..edges[0] };
        let mut batch = Batch::new(edge);
        for (Arrival { value, .. }, &from) in self.arrivals(&edge).zip(&meeting) {
            let to = self.location(value, start);
            self.add(&mut batch, Arrival { value, input: None }, from, to);
        }
        // A phi that starts in memory is taken to be there, so its store must stay.
        for each in &mut batch.moves {
            each.saves.take_if(|value| self.problem.webs.birth(*value) == start);
        }
        self.plan.batches.push(batch);
        Ok(())
    }

    /// Where each arrival is when `block` is entered.
    fn meeting(&mut self, block: BlockId) -> Vec<Location> {
        let (target, values) = (self.function.target, &self.problem.values);
        // For each arrival: the register that all edges so far agree on, and whether its own slot would do.
        let mut votes: Vec<(ValueId, Storage, bool)> = Vec::new();
        for edge in self.problem.edges.rigid_to(block) {
            for (index, arrival) in self.arrivals(edge).enumerate() {
                if index == votes.len() {
                    votes.push((arrival.value, Storage::Undefined, true));
                }
                let source = self.source(arrival, edge.leave);
                let (_, agreed, is_carried) = &mut votes[index];
                if source.storage != Storage::Undefined {
                    let fits = |reg: PhysReg| target.class_contains(values[arrival.value].class, reg);
                    let reg = source.reg(&target).filter(|&reg| fits(reg)).map(Storage::Register);
                    let reg = reg.filter(|&reg| *agreed == Storage::Undefined || *agreed == reg);
                    *agreed = reg.unwrap_or(Storage::Recipe(arrival.value));
                    *is_carried &= self.carried(arrival).is_some();
                }
            }
        }
        let mut taken: Vec<PhysReg> = Vec::new();
        let decide = |(value, agreed, is_carried): (ValueId, Storage, bool)| match agreed {
            Storage::Register(reg) if !taken.iter().any(|&other| share_cell(&target, reg, other)) => {
                taken.push(reg);
                Location::whole(agreed, values[value].class)
            }
            _ if is_carried => self.locations.in_memory(self.function, self.decisions, value),
            _ => Location::whole(
                Storage::Slot(spill_code::new_slot(self.function, values[value].class)),
                values[value].class,
            ),
        };
        votes.into_iter().map(decide).collect()
    }

    /// Stores what `meeting` has in slots before the rigid `edge` leaves. False if it must be split after all, for
    /// a value that its branch defines. The others are stored here even so, as no lane may be active in the new block.
    fn fill_slots(&mut self, edge: &Edge, meeting: &[Location], is_done: &mut [bool]) -> Result<bool, Diagnostic> {
        let (Problem { values, webs, .. }, before) = (self.problem, edge.leave.base() + TIE);
        let (mut batch, mut is_complete) = (Batch::new(*edge), true);
        for ((arrival, &to), is_done) in self.arrivals(edge).zip(meeting).zip(is_done) {
            let read = match arrival.input.map(|input| input.feed) {
                None => Some(arrival.value),
                Some(Feed::Read(value)) => Some(value),
                Some(_) => None,
            };
            let is_stored = matches!(to.storage, Storage::Slot(_));
            let needed = if is_stored { before } else { edge.leave };
            if let Some(late) = read.filter(|&value| webs[webs.of(value)].value_at(needed) != Some(value)) {
                if edge.can_split {
                    is_complete = false;
                    continue;
                }
                let name = print::reg(self.function, values[late].reg, SubIdx::NONE);
                let message = format!("linear-scan has no place to move {name} on the edge to {}", edge.to);
                return Err(self.function.error_at(values[late].def, message));
            }
            if is_stored {
                let from = self.source(arrival, before);
                self.add(&mut batch, arrival, from, to);
                *is_done = true;
            }
        }
        self.plan.inside.extend(batch.moves.into_iter().map(|each| (before, each)));
        Ok(is_complete)
    }
}
