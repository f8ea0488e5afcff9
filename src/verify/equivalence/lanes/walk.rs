//! Following one lane of each vector read back to where it was computed, on both sides at once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Segments;
use super::states::{StateId, States};
use crate::mir::{InstId, RegOperand, print};
use crate::target::{Opcode, Reach};
use crate::verify::equivalence::cells::Cell;
use crate::verify::equivalence::explain;
use crate::verify::equivalence::history::{Place, Source, Value, producer};
use crate::verify::equivalence::liveness::Liveness;
use crate::verify::equivalence::program::{Content, Kind, Moment, Op, OpId};
use crate::verify::equivalence::rules::{Claim, Goal};
use crate::verify::equivalence::solver::Solver;
use crate::verify::equivalence::verdict::{Checked, Finding, Side};

/// How many steps the walks of any function may take, and how many more for each write.
const BASE_STEPS: usize = 1_000_000;
const STEPS_PER_WRITE: usize = 500;

/// How far one side has been followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trail {
    Cell(Cell, u32),
    /// What an operation of another segment read, when it last ran in this lane.
    ReadAt(Cell, u32, Moment),
    Found(Value),
}

impl Trail {
    fn skip(self, bits: u32) -> Trail {
        match self {
            Trail::Cell(cell, start) => Trail::Cell(cell, start + bits),
            Trail::ReadAt(cell, start, at) => Trail::ReadAt(cell, start + bits, at),
            Trail::Found(value) => Trail::Found(value.skip(bits)),
        }
    }
}

/// `len` bits must agree in a lane that is in `state`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Question {
    state: StateId,
    trails: [Trail; 2],
    len: u32,
    /// Its number, if only one lane is read.
    lane: Option<i64>,
}

#[derive(Clone, Copy)]
struct Task {
    question: Question,
    /// The moments at which it is asked.
    at: [Moment; 2],
    /// The rest is for messages.
    reader: [OpId; 2],
    operand: Option<RegOperand>,
    /// The last write of AFTER that passed the lane by, and the switch that turned the lane off.
    missed: Option<InstId>,
    switched_off: Option<InstId>,
}

struct Walk<'w, 'p> {
    solver: &'w mut Solver<'p>,
    segments: &'w Segments,
    states: &'w States,
    liveness: &'w mut [Liveness<'p>; 2],
    /// Whether only what surely can happen counts.
    is_strict: bool,
    per_lane: [Vec<Option<bool>>; 2],
    reaches: FxHashMap<Opcode, Reach>,
    asked: FxHashSet<Question>,
    passed: FxHashSet<([OpId; 2], StateId, Option<i64>)>,
    tasks: Vec<Task>,
    steps_left: usize,
}

pub fn check<'p>(
    solver: &mut Solver<'p>,
    segments: &Segments,
    states: &States,
    liveness: &mut [Liveness<'p>; 2],
) -> Checked {
    let programs = solver.rules.programs;
    let mut first_fault = |is_strict| {
        Walk {
            solver,
            segments,
            states,
            liveness,
            is_strict,
            per_lane: programs.each_ref().map(|program| vec![None; program.cells.count()]),
            reaches: FxHashMap::default(),
            asked: FxHashSet::default(),
            passed: FxHashSet::default(),
            tasks: Vec::new(),
            steps_left: BASE_STEPS + STEPS_PER_WRITE * programs[1].writes.len(),
        }
        .run()
    };
    let Some(possible) = first_fault(false)? else { return Ok(()) };
    match first_fault(true)? {
        Some(certain) => certain.wrong(),
        None => possible.undecided(),
    }
}

impl Walk<'_, '_> {
    fn run(mut self) -> Checked<Option<Finding>> {
        let mut done = FxHashSet::default();
        // Comparing two results may prove more pairs, whose reads then count too.
        loop {
            let fresh: Vec<[OpId; 2]> = self.solver.proved_pairs().filter(|&ops| done.insert(ops)).collect();
            if fresh.is_empty() {
                return Ok(None);
            }
            for ops in fresh {
                self.add_reads(ops, None);
                while let Some(task) = self.tasks.pop() {
                    if let Some(fault) = self.step(task)? {
                        return Ok(Some(fault));
                    }
                }
            }
        }
    }

    fn is_per_lane(&mut self, side: Side, cell: Cell) -> bool {
        let cells = &self.solver.rules.programs[side].cells;
        *self.per_lane[side][cell as usize].get_or_insert_with(|| cells.is_per_lane(cell))
    }

    fn reach(&mut self, side: Side, inst: InstId) -> Reach {
        let program = &self.solver.rules.programs[side];
        let opcode = program.function[inst].opcode;
        if program.wide_moves.contains(&inst) {
            return Reach::All;
        }
        *self.reaches.entry(opcode).or_insert_with(|| program.function.target.reach(opcode))
    }

    /// The side whose operation runs later, if the two lie in different segments.
    fn later(&self, ops: [&Op; 2]) -> Option<Side> {
        let [old, new] = Side::BOTH.map(|side| self.segments.at(side, ops[side].at));
        let is_hoisted = new < old && self.solver.rules.graph.dominance.dominates(ops[1].node, ops[0].node);
        (old != new).then_some(if is_hoisted { Side::Before } else { Side::After })
    }

    /// Asks about what a pair reads. What a write of one lane only passes on is asked about in the lanes that are off
    /// once a question has come to need it, which is then `passed_on`.
    fn add_reads(&mut self, reader: [OpId; 2], passed_on: Option<Question>) {
        let (before, ops) = (&self.solver.rules.programs[0], self.solver.rules.ops(reader));
        let (later, reach) = (self.later(ops), self.reach(Side::Before, ops[0].inst));
        let result = before.inputs(ops[0]).first().filter(|input| input.is_def());
        let result = result.and_then(|def| before.spans(def).first().copied());
        // A vector computed elsewhere has this lane only from the scalars that were there when the lane was on.
        let reads_scalars = later.is_some() && result.is_some_and(|span| self.is_per_lane(Side::Before, span.cell));
        let side = later.unwrap_or(Side::After);
        let segment = self.segments.at(side, ops[side].at);
        let parks = before.function.target.parks_scalar(ops[0].opcode);
        let own_lane = parks.and_then(|_| before.inputs(ops[0]).get(2)?.as_imm());
        let lane = if parks == Some(false) { own_lane } else { passed_on.and_then(|question| question.lane) };
        if passed_on.is_some() && lane.is_some() && lane == own_lane {
            return;
        }
        let selected = before.function.target.source_of_own_lanes(ops[0].opcode);
        let selected =
            selected.and_then(|index| self.solver.rules.programs[1].inputs(ops[1]).get(index)?.as_reg().copied());
        for Claim { sources, len, operand } in self.solver.claims_of(Goal::Ops(reader)) {
            let mut at = ops.map(|op| op.at);
            let mut is_wanted = reads_scalars;
            let trails = Side::BOTH.map(|each| match sources[each] {
                Source::Cell { cell, start, at: moment } | Source::Zeros { cell, start, at: moment } => {
                    is_wanted |= self.is_per_lane(each, cell);
                    at[each] = moment;
                    if later.is_some() && each != side {
                        Trail::ReadAt(cell, start, moment)
                    } else {
                        Trail::Cell(cell, start)
                    }
                }
                Source::Known(value) => Trail::Found(value),
            });
            for &state in self.states.of_segment[segment].iter().filter(|_| is_wanted) {
                let data = &self.states.all[state as usize];
                let is_read = match passed_on {
                    Some(question) => later.is_some() || state == question.state,
                    None if parks == Some(true) => data.is_on,
                    None => data.is_on || reach == Reach::All || reach == Reach::MayReadAll && !self.is_strict,
                };
                let is_passed_over = data.is_borrowed && selected.is_some() && operand == selected;
                if is_read && !is_passed_over && (data.is_certain || !self.is_strict) {
                    let question = Question { state, trails, len, lane };
                    self.tasks.push(Task { question, at, reader, operand, missed: None, switched_off: None });
                }
            }
        }
    }

    /// Follows a task to the start of its segment, and hands on what is left.
    fn step(&mut self, mut task: Task) -> Checked<Option<Finding>> {
        let Some(left) = self.steps_left.checked_sub(1) else {
            return Finding::new("following the lanes of the wave took too long").undecided();
        };
        self.steps_left = left;
        let (whole, Question { state, trails, len, lane }) = (task, task.question);
        let (old, old_len) = self.follow(Side::Before, &mut task);
        let (new, new_len) =
            if old == Trail::Found(Value::Undefined) { (old, len) } else { self.follow(Side::After, &mut task) };
        let done = len.min(old_len).min(new_len);
        if done < len {
            let rest = Question { state, trails: trails.map(|trail| trail.skip(done)), len: len - done, lane };
            self.tasks.push(Task { question: rest, ..whole });
        }
        match [old, new] {
            [Trail::Found(Value::Undefined), _] => {}
            [Trail::Found(old), Trail::Found(new)] => {
                let found_first = Side::BOTH.into_iter().find(|&side| matches!(trails[side], Trail::Found(_)));
                if !self.agree([old, new], done, found_first)? {
                    return Ok(Some(self.fault(&task, [old, new], done)));
                }
                self.pass_on([old, new], task.question);
            }
            trails => self.hand_on(Task { question: Question { state, trails, len: done, lane }, ..task }),
        }
        Ok(None)
    }

    /// If `values` come from a write of one lane, the question goes on to the vector that has the others.
    fn pass_on(&mut self, values: [Value; 2], question: Question) {
        let programs = self.solver.rules.programs;
        let [Some((a, old)), Some((b, _))] = Side::BOTH.map(|side| producer(&programs[side], values[side])) else {
            return;
        };
        if programs[0].function.target.parks_scalar(old.opcode) == Some(true)
            && self.passed.insert(([a, b], question.state, question.lane))
        {
            self.add_reads([a, b], Some(question));
        }
    }

    /// What one side of a task is at the start of its segment, and for how many bits.
    fn follow(&mut self, side: Side, task: &mut Task) -> (Trail, u32) {
        let (program, state) = (&self.solver.rules.programs[side], &self.states.all[task.question.state as usize]);
        let from = self.segments.0[state.segment].from[side];
        let (mut trail, mut at, mut len) = (task.question.trails[side], task.at[side], u32::MAX);
        if let Trail::ReadAt(cell, start, read_at) = trail
            && state.is_on
            && self.segments.at(side, read_at) == state.segment
        {
            (trail, at) = (Trail::Cell(cell, start), read_at);
        }
        while let Trail::Cell(cell, start) = trail {
            let writes = self.solver.rules.histories[side].writes_of(cell);
            let Some(&moment) =
                writes[..writes.partition_point(|&write| write <= at)].last().filter(|&&write| write > from)
            else {
                break;
            };
            let write = program.write(moment);
            at = moment - 1;
            if !write.span.contains(start) {
                len = len.min(write.span.start.checked_sub(start).unwrap_or(u32::MAX));
                continue;
            }
            len = len.min(write.span.end() - start);
            if !state.is_on
                && self.is_per_lane(side, cell)
                && write.inst.is_none_or(|inst| self.reach(side, inst) != Reach::All)
            {
                task.missed = task.missed.or(write.inst.filter(|_| side == Side::After));
                continue;
            }
            let source = match write.content {
                Content::Copy { cell, start, at: read_at } => {
                    at = read_at;
                    Trail::Cell(cell, start)
                }
                Content::Constant(value) => Trail::Found(Value::Constant(value)),
                Content::Result { .. } => Trail::Found(Value::Result { write: moment, skip: 0 }),
                Content::Undefined | Content::ZeroIfZero { .. } | Content::Given => Trail::Found(Value::Undefined),
            };
            trail = source.skip(start - write.span.start);
        }
        if let (0, Trail::Cell(cell, start)) = (state.segment, trail) {
            let is_given = program.cells.is_physical(cell)
                && (side == Side::After || state.is_on || self.is_live(side, cell, start, 0));
            trail =
                Trail::Found(if is_given { Value::Given(Place { node: 0, cell, start }) } else { Value::Undefined });
        }
        (trail, len)
    }

    fn is_live(&mut self, side: Side, cell: Cell, bit: u32, at: Moment) -> bool {
        self.liveness[side].is_live(&self.solver.rules.histories[side], cell, bit, at)
    }

    /// Whether `side` leaves `cell` alone in a segment. A lane that is borrowed for one keeps what it went off with.
    fn is_untouched(&self, side: Side, cell: Cell, segment: usize) -> bool {
        let (segment, writes) = (&self.segments.0[segment], self.solver.rules.histories[side].writes_of(cell));
        let count = |end: Moment| writes.partition_point(|&write| write <= end);
        count(segment.from[side]) == count(segment.to[side])
    }

    fn hand_on(&mut self, task: Task) {
        let states = self.states;
        let state = &states.all[task.question.state as usize];
        for &(id, is_guess) in &state.preds {
            let pred = &states.all[id as usize];
            let segment = &self.segments.0[pred.segment];
            if self.is_strict && (is_guess || !pred.is_certain) {
                continue;
            }
            let mut next = Task { question: Question { state: id, ..task.question }, at: segment.to, ..task };
            if pred.is_on && !state.is_on {
                // A lane takes along only what is live where it goes off: later passes may use the other registers.
                for side in Side::BOTH {
                    if let Trail::Cell(cell, start) = task.question.trails[side]
                        && !self.is_live(side, cell, start, segment.to[side])
                        && !(pred.is_borrowed && self.is_untouched(side, cell, pred.segment))
                    {
                        next.question.trails[side] = Trail::Found(Value::Undefined);
                    }
                }
                next.switched_off = task.switched_off.or(segment.switch.map(|switch| switch.inst));
            }
            if self.asked.insert(next.question) {
                self.tasks.push(next);
            }
        }
    }

    /// `found_first` is the side that met its result in an earlier step, and so later in time.
    fn agree(&mut self, values: [Value; 2], len: u32, found_first: Option<Side>) -> Checked<bool> {
        let programs = self.solver.rules.programs;
        if let (Some(first), [Some((_, old)), Some((_, new))]) =
            (found_first, Side::BOTH.map(|side| producer(&programs[side], values[side])))
        {
            // Round a loop, one side may have the result of an earlier trip.
            let is_constant =
                old.kind == Kind::Mobile && programs[0].inputs(old).iter().all(|input| input.read_at().is_none());
            if !is_constant && self.later([old, new]) != Some(first) {
                return Ok(false);
            }
        }
        self.solver.holds(Claim { sources: values.map(Source::Known), len, operand: None })
    }

    fn fault(&self, task: &Task, values: [Value; 2], len: u32) -> Finding {
        let rules = &self.solver.rules;
        let [before, after] = rules.programs.each_ref().map(|program| program.function);
        let place =
            task.operand.map_or("an operand".to_string(), |operand| print::reg(after, operand.reg, operand.sub));
        let state = match (self.is_strict, values[1]) {
            (false, _) => "may hold the wrong value",
            (true, Value::Undefined) => "is undefined",
            (true, _) => "holds the wrong value",
        };
        let reason = format!("{place} {state} in a lane that was switched off");
        let mut finding = explain::at_both(Finding::new(reason), rules, task.reader);
        for side in Side::BOTH {
            finding = explain::describe(finding, rules, side, values[side], len);
        }
        if let Some(inst) = task.switched_off {
            finding = finding.quote("off since", Side::Before, before, inst);
        }
        task.missed.into_iter().fold(finding, |finding, inst| finding.quote("missed", Side::After, after, inst))
    }
}
