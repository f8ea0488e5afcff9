//! The scan at the ends of a block. What comes before a block in the line need not lead to it, so each block starts
//! from the state in which its hottest predecessor left off.

use smallvec::SmallVec;

use super::Scan;
use super::choose::{Hints, Offer, Request};
use super::costs::LIKELY;
use crate::analysis::Position;
use crate::mir::BlockId;
use crate::regalloc::linear_scan::Problem;
use crate::regalloc::linear_scan::edges::{Edge, MovePlace};
use crate::regalloc::linear_scan::families::part_of;
use crate::regalloc::linear_scan::fixed::first_cell;
use crate::regalloc::linear_scan::line::{BlockRange, STEP};
use crate::regalloc::linear_scan::liveness::Input;
use crate::regalloc::linear_scan::values::Feed;
use crate::regalloc::linear_scan::webs::WebId;
use crate::target::PhysReg;

/// A web that is live at the start of a block.
#[derive(Clone, Copy)]
struct Arrival {
    web: WebId,
    /// Its register at the end of the predecessor or, for a phi that needs a move, that of its input.
    reg: Option<PhysReg>,
    needs_move: bool,
}

impl Scan<'_, '_, '_> {
    pub(super) fn enter(&mut self, block: BlockId) {
        let Problem { line, live, values, webs, edges, .. } = self.problem;
        let (stretch, at) = (&line[block], line[block].start);
        let earlier = edges.to(block).iter().filter(|edge| edge.leave < at);
        let rank = |edge: &Edge| (edge.place == MovePlace::Rigid, edge.frequency);
        let Some(edge) = earlier.reduce(|best, edge| if rank(edge) > rank(best) { edge } else { best }) else { return };
        let inputs = live.inputs(values, line, edge.from, block);
        if edge.place == MovePlace::Entry && edge.leave + 1 == at && inputs.is_empty() {
            return;
        }
        let passed = live.live_in(block).iter().map(|&value| webs.of(value));
        let passed = passed.map(|web| Arrival { web, reg: self.assignment[web].at(edge.leave), needs_move: false });
        let phis = inputs.iter().filter(|input| webs.is_needed(input.phi)).map(|input| self.arrival(input, edge));
        let arrivals: SmallVec<[Arrival; 32]> = passed.chain(phis).collect();
        for arrival in &arrivals {
            if arrival.needs_move || self.states[arrival.web].reg != arrival.reg {
                self.release(arrival.web, at);
            }
        }
        let mut open: SmallVec<[Arrival; 8]> = arrivals.iter().copied().filter(|&it| !self.settle(it, at)).collect();
        if stretch.header == Some(block) {
            open.extend(arrivals.iter().copied().filter(|it| !it.needs_move && self.is_misplaced(it.web, stretch)));
            return self.enter_loop(stretch, &mut open);
        }
        for arrival in open {
            let request = Request { web: arrival.web, at, need: at + 1, horizon: self.life_end(arrival.web, at) };
            let offer =
                self.choose(request, &self.hints_for(arrival, at), |scan, it| !scan.is_doomed(request.web, at, it));
            self.accept(request, offer);
        }
        for &Arrival { web, .. } in arrivals.iter().filter(|_| edges.to(block).len() > 1) {
            let offer = self.states[web].reg.map(|reg| Offer {
                reg,
                limit: self.states[web].limit,
                until: self.states[web].limit,
            });
            if offer.is_some_and(|offer| self.is_doomed(web, at, &offer)) && self.arrives_in_memory(web, block) {
                self.send_to_memory(web, at, at + 1);
            }
        }
    }

    fn arrival(&self, input: &Input, edge: &Edge) -> Arrival {
        let webs = &self.problem.webs;
        let source = part_of(&input.operand).filter(|_| matches!(input.feed, Feed::Read(_)));
        let reg = source.and_then(|source| self.assignment[webs.member(self.target, source).0].at(edge.leave));
        let needs_move = !self.problem.is_joined(self.target, input.phi, &input.operand);
        Arrival { web: webs.of(input.phi), reg, needs_move }
    }

    /// Leaves the web where it arrives, if it can stay there.
    fn settle(&mut self, Arrival { web, reg, needs_move }: Arrival, at: Position) -> bool {
        let state = &self.states[web];
        match reg {
            _ if needs_move => return false,
            None if self.assignment[web].at(at).is_none() && state.due > at && state.last.is_some() => {}
            None => self.send_to_memory(web, at, at + 1),
            Some(_) if state.reg.is_some() && state.due > at => {}
            Some(reg) => {
                let limit =
                    if state.reg.is_some() && state.limit > at { state.limit } else { self.limit(web, reg, at) };
                if limit == at || !self.is_free(reg, at) {
                    self.release(web, at);
                    return false;
                }
                self.occupy(web, at, reg, limit);
            }
        }
        true
    }

    fn hints_for(&self, arrival: Arrival, at: Position) -> Hints {
        let mut hints = Hints::new();
        self.add_hint(&mut hints, self.states[arrival.web].last.filter(|_| arrival.needs_move));
        self.add_hint(&mut hints, arrival.reg);
        hints.extend(self.usual_hints(arrival.web, at));
        hints
    }

    fn accept(&mut self, request: Request, offer: Option<Offer>) {
        match offer {
            Some(offer) => self.take(request, offer),
            None => self.send_to_memory(request.web, request.at, request.at + 1),
        }
    }

    /// Whether `web` is likely to lose the register of `offer` before it is read.
    fn is_doomed(&self, web: WebId, at: Position, offer: &Offer) -> bool {
        let Problem { line, webs, .. } = self.problem;
        offer.until != Position::NONE
            && self.losses(web, offer, at, webs.next_read(web, at).unwrap_or(Position::NONE))
                >= LIKELY * line.frequency(at)
    }

    /// Whether `web` is in memory at the end of one of several earlier predecessors of `block`.
    pub(super) fn arrives_in_memory(&self, web: WebId, block: BlockId) -> bool {
        let Problem { line, webs, edges, .. } = self.problem;
        let is_in_memory = |edge: &Edge| {
            edge.leave < line[block].start
                && self.assignment[web].at(edge.leave).is_none()
                && webs.covers(web, edge.leave)
        };
        edges.to(block).len() > 1 && edges.to(block).iter().any(is_in_memory)
    }

    /// Whether a web would lose its register inside the loop, or is used there and has none.
    fn is_misplaced(&self, web: WebId, header: &BlockRange) -> bool {
        match self.states[web].reg {
            Some(_) => self.states[web].limit < header.loop_end,
            None => self.weight_in(web, header) > header.entry,
        }
    }

    fn weight_in(&self, web: WebId, header: &BlockRange) -> f32 {
        let (reads, writes) = self.visits(web, header);
        reads * self.reload_cost(web) + writes
    }

    /// Finds places for `open` in which they can stay all round the loop, the busiest first.
    fn enter_loop(&mut self, header: &BlockRange, open: &mut SmallVec<[Arrival; 8]>) {
        let (webs, at) = (&self.problem.webs, header.start);
        open.sort_by(|a, b| {
            self.weight_in(b.web, header).total_cmp(&self.weight_in(a.web, header)).then(a.web.cmp(&b.web))
        });
        open.dedup_by_key(|arrival| arrival.web);
        for &arrival in open.iter() {
            let (web, weight) = (arrival.web, self.weight_in(arrival.web, header));
            let request = Request { web, at, need: at + 1, horizon: webs[web].end().min(header.loop_end) };
            let is_written = webs.weights(web, at, header.loop_end).1 > 0.0 || arrival.needs_move;
            let worth = |scan: &Self, offer: &Offer| {
                let losses = scan.losses(web, offer, at, header.loop_end);
                losses <= header.entry
                    || losses < weight.min(0.8 * header.frequency)
                    || is_written && !scan.is_doomed(web, at, offer)
            };
            self.release(web, at);
            let offer = self.choose(request, &self.hints_for(arrival, at), worth).or_else(|| {
                let loss = |scan: &Self, occupant: WebId| 2.0 * (scan.weight_in(occupant, header) + header.entry);
                self.evict_if_cheaper(request, weight, |_, _| true, loss, worth)
            });
            self.accept(request, offer);
        }
    }

    /// Before a jump that has no room for moves, puts each web where the other ways into its targets have it.
    pub(super) fn leave(&mut self, block: BlockId) {
        let Problem { line, live, values, webs, edges, .. } = self.problem;
        let at = line[block].closing();
        for next in self.function.blocks[block].succs.clone() {
            let mut rigid = edges.rigid_to(next);
            if !rigid.clone().any(|edge| edge.from == block && edge.leave > at) {
                continue;
            }
            let model = rigid.next().filter(|first| first.leave < at);
            let there = model.map_or(line[next].start, |model| model.leave);
            if there >= at {
                continue;
            }
            let passed = live.live_in(next).iter().map(|&value| (Feed::Read(value), Feed::Read(value)));
            let theirs = model.map(|model| live.inputs(values, line, model.from, next));
            let counterpart = |index: usize, input: &Input| theirs.map_or(Feed::Read(input.phi), |all| all[index].feed);
            let inputs = live.inputs(values, line, block, next).iter().enumerate();
            for pair in passed.chain(inputs.map(|(index, input)| (input.feed, counterpart(index, input)))) {
                let (Feed::Read(own), Feed::Read(other)) = pair else { continue };
                let (web, other) = (webs.of(own), webs.of(other));
                let is_open = self.states[web].pinned != at && webs.covers(other, there) && webs.covers(web, at);
                let cell = self.assignment[other].at(there).and_then(|reg| first_cell(self.target, reg));
                let mut regs = self.candidates(webs[web].class).iter().map(|candidate| candidate.reg);
                if let Some(reg) = regs.find(|&reg| is_open && first_cell(self.target, reg) == cell) {
                    self.pin(web, at, reg);
                }
            }
        }
    }

    fn pin(&mut self, web: WebId, at: Position, reg: PhysReg) {
        if self.states[web].reg != Some(reg) {
            let (limit, occupants) = (self.limit(web, reg, at), self.occupants(reg, at));
            if limit < at + STEP || occupants.iter().any(|&occupant| self.states[occupant].pinned == at) {
                return;
            }
            for occupant in occupants {
                self.send_to_memory(occupant, at, at);
            }
            self.release(web, at);
            self.occupy(web, at, reg, limit);
        }
        self.states[web].pinned = at;
    }
}
