//! Tracking which registers hold a variable's value, so that nothing is loaded or copied that is there already.
//!
//! A register goes on holding the value after its piece has ended, until something else takes it or the variable is
//! written. At the start of a block, it holds the value if it does at the end of every predecessor.

use smallvec::SmallVec;

use super::timeline::{Action, Agenda, Source, Timeline};
use crate::mir::Function;
use crate::passes::Context;
use crate::passes::greedy::pieces::Board;
use crate::passes::greedy::points::{Point, Span};
use crate::passes::greedy::variables::{AccessId, Layout};
use crate::target::{PhysReg, Props};

/// The latest to have been filled is the last.
type Holders = SmallVec<[PhysReg; 8]>;

pub struct Tracker<'t> {
    pub function: &'t Function<'t>,
    pub layout: &'t Layout,
    pub board: &'t Board,
}

impl Tracker<'_> {
    /// Gives each event of `timeline` its source.
    pub fn choose_sources(&self, timeline: &mut Timeline, context: &mut Context) {
        let count = timeline.visits.len();
        let (mut starts, mut ends): (Vec<Option<Holders>>, Vec<Option<Holders>>) =
            (vec![None; count], vec![None; count]);
        Agenda::run(count, true, |visit, agenda| {
            let start = self.at_start(timeline, visit, starts[visit].as_ref(), &ends);
            if starts[visit].as_ref() != Some(&start) {
                let end = Some(self.walk(timeline, visit, start.clone(), |_, _| {}));
                if ends[visit] != end {
                    agenda.add(timeline.after(self.function, visit));
                }
                (starts[visit], ends[visit]) = (Some(start), end);
            }
        });
        let mut chosen = Vec::new();
        for (visit, start) in starts.into_iter().enumerate() {
            self.walk(timeline, visit, start.unwrap_or_default(), |event, holders| {
                chosen.push((event, self.choose(timeline, event, holders, context)));
            });
        }
        chosen.into_iter().for_each(|(event, action)| timeline.events[event].action = action);
    }

    /// What is known never grows from one look at a block to the next.
    fn at_start(
        &self,
        timeline: &Timeline,
        visit: usize,
        known: Option<&Holders>,
        ends: &[Option<Holders>],
    ) -> Holders {
        let mut facts =
            known.into_iter().chain(timeline.before(self.function, visit).filter_map(|pred| ends[pred].as_ref()));
        let mut holders = facts.next().cloned().unwrap_or_default();
        facts.for_each(|other| holders.retain(|reg| other.contains(reg)));
        let visit = &timeline.visits[visit];
        let start = self.layout.points.blocks[visit.block].start;
        let own = timeline.held[visit.held.clone()].first().filter(|(span, _)| span.contains(start));
        holders.extend(own.map(|&(_, reg)| reg).filter(|reg| !holders.contains(reg)));
        holders
    }

    /// Shows `see` each event with the holders before it, and returns the holders for the successors.
    fn walk(
        &self,
        timeline: &Timeline,
        visit: usize,
        mut holders: Holders,
        mut see: impl FnMut(usize, &Holders),
    ) -> Holders {
        let visit = &timeline.visits[visit];
        let (bounds, mut held) = (&self.layout.points.blocks[visit.block], &timeline.held[visit.held.clone()]);
        let (mut now, mut late) = (bounds.start, Holders::new());
        let mut advance = |holders: &mut Holders, from: Point, to: Point| {
            held = &held[held.iter().take_while(|(span, _)| span.to <= from).count()..];
            holders.retain(|&mut reg| {
                let own = held.first().filter(|&&(span, own)| own == reg && span.from <= from);
                let rest = Span::new(own.map_or(from, |(span, _)| span.to), to);
                rest.is_empty() || self.board.matrix.is_free(rest, reg, &[])
            });
        };
        for index in visit.events.clone() {
            let event = &timeline.events[index];
            if now < event.at && !matches!(event.action, Action::Write { .. }) {
                advance(&mut holders, now, event.at);
                now = event.at;
            }
            see(index, &holders);
            match event.action {
                Action::Fill { reg, .. } => {
                    late.extend((event.at > visit.exit).then_some(reg));
                    holders.retain(|other| !self.function.target.overlap(*other, reg));
                    holders.push(reg);
                }
                Action::Write { reg, .. } => {
                    (holders, now, late) = (reg.into_iter().collect(), event.at.write(), Holders::new())
                }
                _ => {}
            }
        }
        if !visit.is_live_out {
            return Holders::new();
        }
        advance(&mut holders, now, bounds.end);
        holders.retain(|reg| !late.contains(reg));
        holders
    }

    fn choose(&self, timeline: &Timeline, event: usize, holders: &Holders, context: &mut Context) -> Action {
        let (at, variable) = (timeline.events[event].at, timeline.variable);
        let constant = || self.board.variables.constant_before(self.layout, variable, at).map(|constant| constant.def);
        let mut reuse = |reg: PhysReg| {
            let near = self.layout.points.inst(at).unwrap_or_else(|| self.board.variables.of(variable)[0].inst);
            let reason = || format!("${} still holds {variable}", self.function.target.reg_name(reg));
            context.allows_because(self.function, "reuse", near, None, reason).then_some(Source::Register(reg))
        };
        match timeline.events[event].action {
            Action::MayStore { is_chosen, .. } => Action::MayStore { from: holders.last().copied(), is_chosen },
            Action::Fill { reg, is_needed, .. } => {
                let previous = timeline.held[..timeline.held.partition_point(|(span, _)| span.from < at)].last();
                let adjacent = previous.filter(|(span, _)| span.to == at).map(|&(_, reg)| Source::Register(reg));
                let is_cheap = |def: &_| {
                    self.function.desc(*def).is(Props::CHEAP_AS_MOVE) && !self.board.variables.all[variable].is_narrow
                };
                let source = (adjacent.filter(|&source| source == Source::Register(reg)))
                    .or_else(|| holders.contains(&reg).then(|| reuse(reg)).flatten())
                    .or_else(|| constant().filter(is_cheap).map(Source::Constant))
                    .or(adjacent)
                    .or_else(|| holders.last().filter(|_| !holders.contains(&reg)).and_then(|&other| reuse(other)))
                    .unwrap_or_else(|| constant().map_or(Source::Slot, Source::Constant));
                Action::Fill { reg, source, is_needed }
            }
            Action::Read { access, source: Source::Slot } => {
                let source = holders.iter().rev().find(|&&reg| self.can_read(access, reg)).and_then(|&reg| reuse(reg));
                Action::Read {
                    access,
                    source: source.unwrap_or_else(|| constant().map_or(Source::Slot, Source::Constant)),
                }
            }
            action => action,
        }
    }

    /// Whether an access that was to read the slot can read `reg` instead.
    fn can_read(&self, access: AccessId, reg: PhysReg) -> bool {
        let access = &self.board.variables.accesses[access];
        let span = Span::new(access.at, if access.outlasts { access.at.over() } else { access.at.write() });
        !access.writes
            && self.function.target.class_contains(access.class, reg)
            && self.board.matrix.is_free(span, reg, &[])
    }
}
