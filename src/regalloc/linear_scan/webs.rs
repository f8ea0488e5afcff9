//! The intervals that the scan allocates, and what it asks about them. Nothing here changes when one is split.

use std::fmt::Write;
use std::ops::Index;

use index_vec::{IndexVec, index_vec};

use super::coalesce::Joined;
use super::families::{Families, Part, compose};
use super::fixed::Fixed;
use super::line::Line;
use super::ranges::{Access, Hint, Lives, Ranges};
use super::values::{Remat, ValueId, Values};
use crate::analysis::points::{Span, spans_after};
use crate::analysis::{Buckets, Position};
use crate::mir::{Function, InstId, VReg, dense_id, print};
use crate::target::{ClassId, SubIdx, Target};

dense_id!(
    /// Webs are numbered by the block in which they start, in the order of the line.
    WebId,
    "{}"
);

#[derive(Clone, Copy)]
pub struct Use {
    pub pos: Position,
    pub access: Access,
    /// The frequencies of the web's reads, and of its writes, summed up to and with this use. A move that could as
    /// well compute the value does not count.
    reads: f32,
    writes: f32,
}

pub struct Web {
    /// Its first value, with the register and the instruction that define that.
    pub first: ValueId,
    pub name: VReg,
    pub origin: InstId,
    pub class: ClassId,
    pub ranges: Ranges,
    /// If it is one value that can be computed again, it needs no slot.
    pub remat: Option<Remat>,
    pub hint: Option<Hint>,
    /// The web that it is most often moved to or from.
    pub partner: Option<WebId>,
    pub crosses_calls: bool,
    spans: std::ops::Range<u32>,
}

impl Web {
    pub fn start(&self) -> Position {
        self.ranges.first().map_or(Position::default(), |range| range.start)
    }

    pub fn end(&self) -> Position {
        self.ranges.last().map_or(Position::default(), |range| range.end)
    }

    pub fn value_at(&self, pos: Position) -> Option<ValueId> {
        let range = self.ranges.get(self.ranges.partition_point(|range| range.end <= pos))?;
        (range.start <= pos).then_some(range.value)
    }
}

pub struct Webs {
    pub all: IndexVec<WebId, Web>,
    /// For each register with a value, its web and the part of the web's register that it is.
    members: IndexVec<VReg, (WebId, SubIdx)>,
    /// For each value, its web and where it is defined.
    origins: IndexVec<ValueId, (WebId, Position)>,
    /// The ranges of each web, with those that touch made one.
    spans: Vec<Span>,
    /// For each span, how often the calls run that the web crosses before it.
    calls_before: Vec<f32>,
    uses: Buckets<Use>,
}

impl Index<WebId> for Webs {
    type Output = Web;

    fn index(&self, web: WebId) -> &Web {
        &self.all[web]
    }
}

impl Webs {
    pub fn new(
        function: &Function,
        mut lives: Lives,
        joined: Joined,
        values: &Values,
        families: &mut Families,
        (line, fixed): (&Line, &Fixed),
    ) -> Webs {
        let mut all = IndexVec::<WebId, Web>::with_capacity(values.all.len());
        let mut by_root: IndexVec<VReg, Option<WebId>> = index_vec![None; function.vregs.len()];
        let mut origins = IndexVec::with_capacity(values.all.len());
        for (id, value) in values.all.iter_enumerated() {
            let root = families.find((value.reg, SubIdx::NONE)).0;
            let web = *by_root[root].get_or_insert_with(|| {
                let ranges = std::mem::take(&mut lives.ranges[joined.holders[root].unwrap_or(id)]);
                let (name, origin, class, remat) = (value.reg, value.def, families.class(root), value.remat);
                let (hint, partner, crosses_calls, spans) = (None, None, false, 0..0);
                all.push(Web { first: id, name, origin, class, ranges, remat, hint, partner, crosses_calls, spans })
            });
            origins.push((web, lives.births[id]));
            let web = &mut all[web];
            web.remat.take_if(|_| web.first != id);
            if let Some(hint) = &lives.hints[id] {
                hint.improve(&mut web.hint);
            }
        }
        let member = |reg: VReg| {
            let (root, part) = families.find((reg, SubIdx::NONE));
            (by_root[root].unwrap_or(WebId::new(0)), part)
        };
        let members: IndexVec<VReg, _> = function.vregs.indices().map(member).collect();
        for affinity in &joined.failed {
            let [a, b] = [affinity.result, affinity.source].map(|(reg, _)| members[reg].0);
            all[a].partner.get_or_insert(b);
            all[b].partner.get_or_insert(a);
        }
        let unweighed = |&(value, pos, access): &(ValueId, Position, Access)| {
            (origins[value].0.index(), Use { pos, access, reads: 0.0, writes: 0.0 })
        };
        let uses = Buckets::new(all.len(), lives.uses.iter().rev().map(unweighed));
        let (spans, calls_before) = (Vec::with_capacity(2 * all.len()), Vec::with_capacity(2 * all.len()));
        let mut webs = Webs { all, members, origins, spans, calls_before, uses };
        for web in webs.all.indices() {
            webs.complete(web, line, fixed);
        }
        webs
    }

    fn complete(&mut self, id: WebId, line: &Line, fixed: &Fixed) {
        let (web, first, mut calls) = (&mut self.all[id], self.spans.len() as u32, 0.0);
        for run in web.ranges.chunk_by(|a, b| a.end == b.start) {
            let (start, end) = (run[0].start, run[run.len() - 1].end);
            self.spans.push(Span { start, end });
            self.calls_before.push(calls);
            if fixed.crosses_call(start, end) {
                (web.crosses_calls, calls) = (true, calls + fixed.call_weight(start, end));
            }
        }
        web.spans = first..self.spans.len() as u32;
        let (mut reads, mut writes) = (0.0, 0.0);
        for each in &mut self.uses[id.index()] {
            match each.access {
                Access::Write => writes += line.frequency(each.pos),
                Access::Move if web.remat.is_some_and(|remat| remat.is_cheap) => {}
                Access::Read | Access::Move => reads += line.frequency(each.pos),
            }
            (each.reads, each.writes) = (reads, writes);
        }
    }

    pub fn of(&self, value: ValueId) -> WebId {
        self.origins[value].0
    }

    pub fn birth(&self, value: ValueId) -> Position {
        self.origins[value].1
    }

    /// The web of a register that has a value, and the part of the web's register that `part` is.
    pub fn member(&self, target: &Target, (reg, sub): Part) -> (WebId, SubIdx) {
        let (web, part) = self.members[reg];
        (web, compose(target, part, sub))
    }

    /// Whether a phi is read at all.
    pub fn is_needed(&self, phi: ValueId) -> bool {
        self[self.of(phi)].value_at(self.birth(phi)) == Some(phi)
    }

    pub fn spans(&self, web: WebId) -> &[Span] {
        &self.spans[self[web].spans.start as usize..self[web].spans.end as usize]
    }

    pub fn covers(&self, web: WebId, pos: Position) -> bool {
        spans_after(self.spans(web), pos).first().is_some_and(|span| span.start <= pos)
    }

    /// The uses before `pos`, and the others.
    pub fn uses_around(&self, web: WebId, pos: Position) -> (&[Use], &[Use]) {
        let uses = &self.uses[web.index()];
        uses.split_at(uses.partition_point(|each| each.pos < pos))
    }

    pub fn uses_in_step(&self, web: WebId, pos: Position) -> impl Iterator<Item = &Use> + Clone {
        self.uses_around(web, pos.base()).1.iter().take_while(move |each| each.pos < pos.next_base())
    }

    /// The first read from `pos` on for which a register is of any use.
    pub fn next_read(&self, web: WebId, pos: Position) -> Option<Position> {
        let is_cheap = self[web].remat.is_some_and(|remat| remat.is_cheap);
        let (before, after) = self.uses_around(web, pos);
        // Cheap moves add no weight, and a constant may have very many.
        let done = before.last().map_or(0.0, |each| each.reads);
        let found = if is_cheap {
            after.get(after.partition_point(|each| each.reads <= done))
        } else {
            after.iter().find(|each| each.access != Access::Write)
        };
        found.map(|each| each.pos)
    }

    /// How often the web is read, and how often written, in `from..to`.
    pub fn weights(&self, web: WebId, from: Position, to: Position) -> (f32, f32) {
        let before = |pos| self.uses_around(web, pos).0.last().map_or((0.0, 0.0), |each| (each.reads, each.writes));
        let (first, last) = (before(from), before(to.max(from)));
        (last.0 - first.0, last.1 - first.1)
    }

    /// How often calls run that the web crosses in `from..to`.
    pub fn call_weight(&self, fixed: &Fixed, web: WebId, from: Position, to: Position) -> f32 {
        let before = |pos: Position| {
            let spans = self.spans(web);
            let Some(index) = spans.partition_point(|span| span.start < pos).checked_sub(1) else { return 0.0 };
            self.calls_before[self[web].spans.start as usize + index]
                + fixed.call_weight(spans[index].start, spans[index].end.min(pos))
        };
        if self[web].crosses_calls && from < to { before(to) - before(from) } else { 0.0 }
    }

    /// The line and the intervals, for the trace.
    pub fn listing(&self, function: &Function, line: &Line) -> String {
        let mut text = format!("********** LINEAR SCAN **********\n********** Function: {}\n", function.name);
        for &block in &line.blocks {
            let _ = writeln!(text, "{}\t{block}: frequency {:.2}", line[block].start, line[block].frequency);
            for (at, inst) in
                line.gaps(block).flat_map(|at| line.insts(function, at).into_iter().map(move |it| (at, it)))
            {
                let _ = writeln!(text, "{at}\t  {}", print::inst(function, inst));
            }
        }
        for (id, web) in self.all.iter_enumerated().filter(|(_, web)| !web.ranges.is_empty()) {
            let (name, class) = (print::reg(function, web.name, SubIdx::NONE), function.target.class_name(web.class));
            let spans: String = self.spans(id).iter().map(|span| format!("[{},{})", span.start, span.end)).collect();
            let letter = |each: &Use| ["r", "m", "w"][each.access as usize];
            let uses: String =
                self.uses[id.index()].iter().map(|each| format!(" {}{}", each.pos, letter(each))).collect();
            let _ = writeln!(text, "{name}:{class} {spans}{uses}{}", if web.remat.is_some() { " remat" } else { "" });
        }
        text
    }
}
