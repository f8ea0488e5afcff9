//! Tracking which registers hold a variable's value, so that nothing is loaded or copied that is there already.
//!
//! A register goes on holding the value after its live range has ended, until something else takes it or the variable
//! is written. At the start of a block, it holds the value if it does at the end of every predecessor.

use super::timeline::{Action, Source, Timeline};
use crate::analysis::points::{Position, Span};
use crate::mir::Function;
use crate::pass::Decisions;
use crate::regalloc::greedy::ranges::Assignment;
use crate::regalloc::greedy::variables::{AccessId, Layout};
use crate::target::{Lanes, PhysReg, Props};

/// The registers that hold the value. The latest to have been filled is the last, and the earliest are forgotten if
/// there are too many.
#[derive(Clone, Copy, PartialEq)]
struct Holders {
    regs: [PhysReg; 7],
    count: u16,
}

impl Holders {
    const NONE: Holders = Holders { regs: [PhysReg(0); 7], count: 0 };

    #[inline]
    fn retain(&mut self, mut keeps: impl FnMut(PhysReg) -> bool) {
        let all = std::mem::replace(self, Holders::NONE);
        for &reg in all.iter().filter(|&&reg| keeps(reg)) {
            self.push(reg);
        }
    }

    #[inline]
    fn push(&mut self, reg: PhysReg) {
        if self.len() == self.regs.len() {
            self.regs.rotate_left(1);
            self.count -= 1;
        }
        self.regs[usize::from(self.count)] = reg;
        self.count += 1;
    }
}

impl std::ops::Deref for Holders {
    type Target = [PhysReg];

    fn deref(&self) -> &[PhysReg] {
        &self.regs[..self.count.into()]
    }
}

/// What is known of a visit.
#[derive(Clone, Copy)]
struct Facts {
    /// At its start and its end, once it has been looked at.
    holders: Option<[Holders; 2]>,
    is_due: bool,
}

pub struct Tracker<'t> {
    pub function: &'t Function<'t>,
    pub layout: &'t Layout,
    pub assignment: &'t Assignment,
}

impl Tracker<'_> {
    /// Gives each event of `timeline` its source.
    pub fn choose_sources(&self, timeline: &mut Timeline, decisions: &mut Decisions) {
        let mut facts = vec![Facts { holders: None, is_due: true }; timeline.visits.len()];
        let mut before_events = vec![Holders::NONE; timeline.events.len()];
        while facts.iter().any(|facts| facts.is_due) {
            for visit in (0..facts.len()).map(|position| timeline.ranked(position)) {
                if !std::mem::take(&mut facts[visit].is_due) {
                    continue;
                }
                let (known, start) = (facts[visit].holders, self.at_start(timeline, visit, &facts));
                if known.is_none_or(|[known, _]| known != start) {
                    let end = self.walk(timeline, visit, start, &mut before_events);
                    if known.is_none_or(|[_, known]| known != end) {
                        for next in timeline.after(visit) {
                            facts[next].is_due = true;
                        }
                    }
                    facts[visit].holders = Some([start, end]);
                }
            }
        }
        for (event, holders) in before_events.iter().enumerate() {
            timeline.events[event].action = self.choose(timeline, event, holders, decisions);
        }
    }

    /// What is known never grows from one look at a block to the next.
    #[inline]
    fn at_start(&self, timeline: &Timeline, visit: usize, facts: &[Facts]) -> Holders {
        let mut holders = facts[visit].holders.map(|[start, _]| start);
        for [_, end] in timeline.before(visit).filter_map(|pred| facts[pred].holders.as_ref()) {
            match &mut holders {
                Some(known) if known.is_empty() => break,
                Some(known) if known == end => {}
                Some(known) if !end.is_empty() => known.retain(|reg| end.contains(&reg)),
                _ => holders = Some(*end),
            }
        }
        let (mut holders, block) = (holders.unwrap_or(Holders::NONE), timeline.visits[visit].block);
        if let Some(&(span, own)) = timeline.held_from(visit).first()
            && span.start <= self.layout.points.blocks[block].start
            && !holders.contains(&own)
        {
            holders.push(own);
        }
        holders
    }

    /// Notes the holders before each event, and returns those for the successors.
    #[inline]
    fn walk(&self, timeline: &Timeline, visit: usize, mut holders: Holders, before_events: &mut [Holders]) -> Holders {
        let (mut held, visit) = (timeline.held_from(visit), &timeline.visits[visit]);
        let bounds = &self.layout.points.blocks[visit.block];
        let (mut now, mut late) = (bounds.start, Vec::new());
        let mut advance = |holders: &mut Holders, from: Position, to: Position| {
            held = &held[held.iter().take_while(|(span, _)| span.end <= from).count()..];
            holders.retain(|reg| {
                let own = held.first().filter(|&&(span, own)| own == reg && span.start <= from);
                let rest = Span::new(own.map_or(from, |(span, _)| span.end), to);
                rest.is_empty() || self.assignment.matrix.is_free(rest, reg, &[])
            });
        };
        for index in visit.events() {
            let event = &timeline.events[index];
            if now < event.at && !matches!(event.action, Action::Write { .. }) {
                if !holders.is_empty() {
                    advance(&mut holders, now, event.at);
                }
                now = event.at;
            }
            before_events[index] = holders;
            match event.action {
                Action::Fill { reg, .. } => {
                    late.extend((event.at > visit.exit).then_some(reg));
                    holders.retain(|other| !self.function.target.overlap(other, reg));
                    if timeline.lanes_filled(event.at) == Lanes::ALL {
                        holders.push(reg);
                    }
                }
                Action::Write { reg, .. } => {
                    (holders, now) = (Holders::NONE, event.at.reg());
                    if let Some(reg) = reg {
                        holders.push(reg);
                    }
                    late.clear();
                }
                _ => {}
            }
        }
        if !visit.is_live_out || holders.is_empty() {
            return Holders::NONE;
        }
        advance(&mut holders, now, bounds.end);
        for late in late {
            holders.retain(|reg| reg != late);
        }
        holders
    }

    #[inline]
    fn choose(&self, timeline: &Timeline, event: usize, holders: &Holders, decisions: &mut Decisions) -> Action {
        let (at, variable) = (timeline.events[event].at, timeline.variable);
        let constant =
            || self.assignment.variables.constant_before(self.layout, variable, at).map(|constant| constant.def);
        // A register that still holds the value may have got it for other lanes.
        let is_confined = self.assignment.variables.all[variable].is_confined;
        let holders = match timeline.events[event].action {
            Action::Fill { .. } | Action::Read { .. } if is_confined => &Holders::NONE,
            _ => holders,
        };
        let mut reuse = |reg: PhysReg| {
            let near = self.layout.points.inst(at).unwrap_or_else(|| self.assignment.variables.of(variable)[0].inst);
            let reason = || format!("${} still holds {variable}", self.function.target.reg_name(reg));
            decisions.allows_because(self.function, "reuse", near, None, reason).then_some(Source::Register(reg))
        };
        match timeline.events[event].action {
            Action::MayStore { is_chosen, .. } => Action::MayStore { from: holders.last().copied(), is_chosen },
            Action::Fill { reg, is_needed, .. } => {
                let previous = timeline.held[..timeline.held.partition_point(|(span, _)| span.start < at)].last();
                let adjacent = previous.filter(|(span, _)| span.end == at).map(|&(_, reg)| Source::Register(reg));
                let is_cheap = |def: &_| {
                    self.function.desc(*def).is(Props::CHEAP_AS_MOVE)
                        && !self.assignment.variables.all[variable].is_narrow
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
        let access = &self.assignment.variables.accesses[access];
        let span = Span::new(access.at, if access.outlasts { access.at.dead() } else { access.at.reg() });
        !access.writes
            && self.function.target.class_contains(access.class, reg)
            && self.assignment.matrix.is_free(span, reg, &[])
    }
}
