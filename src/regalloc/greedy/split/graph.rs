//! A live range as a graph: the sites at which it must be in one place, and the edges between them, where it may move.
//!
//! The sites are its accesses, the ends of its blocks, and the gaps at which it meets other live ranges. The end of a
//! block and the starts of its successors are one node, so that no move is ever needed between blocks.

use std::ops::Range;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::strip::Stretch;
use crate::analysis::live::Components;
use crate::analysis::points::{Position, Span, Spans, append};
use crate::mir::{BlockId, Function, VReg};
use crate::regalloc::greedy::costs;
use crate::regalloc::greedy::ranges::{Assignment, RangeId};
use crate::regalloc::greedy::variables::{AccessId, Layout};
use crate::target::PhysReg;

#[derive(Clone, Copy)]
pub struct Site {
    /// Empty where the live range meets another.
    pub span: Span,
    pub node: u32,
    /// Indexes into the accesses of the live range.
    accesses: [u32; 2],
    /// What being in a register saves here.
    pub spill_cost: f32,
    /// The register that saves a copy as well, and the cost of that copy.
    pub hint: Option<PhysReg>,
    pub hint_cost: f32,
    pub writes: bool,
    pub is_boundary: bool,
    /// An edge leads from it to the next.
    pub has_edge: bool,
}

impl Site {
    fn new(span: Span, access: u32, is_boundary: bool) -> Site {
        let accesses = [access; 2];
        Site {
            span,
            node: 0,
            accesses,
            spill_cost: 0.0,
            hint: None,
            hint_cost: 0.0,
            writes: false,
            is_boundary,
            has_edge: false,
        }
    }

    pub fn accesses(&self) -> Range<usize> {
        self.accesses[0] as usize..self.accesses[1] as usize
    }
}

/// The way from one site to the next in the same block.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The index of the site before it.
    pub from: u32,
    /// The nodes of its two sites.
    pub ends: [u32; 2],
    pub frequency: f32,
    /// What it costs to leave a register, and to enter one.
    pub leave: f32,
    pub enter: f32,
    /// It goes on from the edge before it, past a site that does not write.
    pub keeps_value: bool,
}

#[derive(Default)]
pub struct SplitGraph {
    /// Both in the order of their points. Together they cover the live range.
    pub sites: Vec<Site>,
    pub edges: Vec<Edge>,
    pub nodes: usize,
    /// The last site of each block that the live range leaves, with the number of the survey that found it.
    exits: IndexVec<BlockId, (u32, u32)>,
    surveys: u32,
    entries: Vec<(BlockId, usize)>,
}

/// A connected part of a live range, all on one side of a cut.
#[derive(Default)]
pub struct Part {
    pub is_inside: bool,
    pub spans: Spans,
    pub accesses: SmallVec<[AccessId; 4]>,
}

struct Survey<'s> {
    function: &'s Function<'s>,
    layout: &'s Layout,
    assignment: &'s Assignment,
    variable: VReg,
    accesses: &'s [AccessId],
    /// How many of those have their site, and the gap of the next.
    done: u32,
    next: Position,
}

impl SplitGraph {
    pub fn survey(&mut self, function: &Function, layout: &Layout, assignment: &Assignment, id: RangeId) {
        self.sites.clear();
        self.edges.clear();
        self.entries.clear();
        self.exits.resize(function.blocks.len(), (0, 0));
        self.surveys += 1;
        let range = &assignment.ranges[id];
        let mut survey = Survey {
            function,
            layout,
            assignment,
            variable: range.variable,
            accesses: &range.accesses,
            done: 0,
            next: Position::of_entry(0),
        };
        survey.look_ahead();
        for &span in &range.shape.spans {
            for (block, span) in layout.points.by_block(span) {
                let first = self.sites.len();
                self.add_sites(&mut survey, block, span);
                self.add_edges(&survey, block, first);
            }
        }
        let mut nodes = Components::new(self.sites.len());
        for &(block, entry) in &self.entries {
            let exits = function.blocks[block].preds.iter().map(|&pred| self.exits[pred]);
            for (exit, _) in exits.filter(|&(_, survey)| survey == self.surveys) {
                nodes.unite(entry, exit as usize);
            }
        }
        let nodes = nodes.finish();
        for (index, site) in self.sites.iter_mut().enumerate() {
            site.node = nodes.group(index) as u32;
        }
        for edge in self.edges.iter_mut() {
            edge.ends = [0, 1].map(|side| self.sites[edge.from as usize + side].node);
        }
        self.nodes = nodes.count;
    }

    #[inline]
    fn add_sites(&mut self, survey: &mut Survey, block: BlockId, span: Span) {
        let Survey { function, layout, assignment, variable, .. } = *survey;
        let (bounds, window) =
            (&layout.points.blocks[block], assignment.variables.window(function, layout, variable, block));
        let first = self.sites.len();
        if span.start == bounds.start {
            self.entries.push((block, first));
            self.sites.push(survey.site(Span::new(span.start, window.first.min(span.end)), true));
        } else if layout.points.is_gap(span.start) {
            self.sites.push(survey.split_point(span.start, false));
        }
        // From here on, the live range cannot be cut. A def after the last gap belongs to what follows it.
        let is_leaving = span.end == bounds.end;
        let last_gap = if is_leaving { window.exit } else { bounds.last_gap };
        while survey.next < span.end.min(last_gap) {
            self.sites.push(survey.site(Span::new(survey.next, survey.next.next_base()).common(span), false));
        }
        let last = last_gap.max(span.start);
        if last < span.end {
            if is_leaving {
                self.exits[block] = (self.sites.len() as u32, self.surveys);
            }
            self.sites.push(survey.site(Span::new(last, span.end), is_leaving));
        } else if layout.points.is_gap(span.end) {
            self.sites.push(survey.split_point(span.end, true));
        }
        if let Some(site) = self.sites[first..].last_mut() {
            site.span.end = span.end;
        }
    }

    /// Links the sites from number `first` on.
    #[inline]
    fn add_edges(&mut self, survey: &Survey, block: BlockId, first: usize) {
        let frequency = survey.layout.frequencies[block];
        for from in first..self.sites.len().saturating_sub(1) {
            let site = &mut self.sites[from];
            site.has_edge = true;
            let [leave, enter] = survey.move_costs(site.span.end, frequency);
            let keeps_value = from > first && !site.writes;
            self.edges.push(Edge { from: from as u32, ends: [0; 2], frequency, leave, enter, keeps_value });
        }
    }

    #[inline]
    pub fn span(&self, stretch: Stretch) -> Span {
        let span = self.sites[stretch / 2].span;
        if stretch.is_multiple_of(2) { span } else { Span::new(span.end, self.sites[stretch / 2 + 1].span.start) }
    }

    /// Whether no instruction stands between `site` and the next.
    pub fn is_next_at_once(&self, site: usize) -> bool {
        self.sites[site].has_edge && self.span(2 * site + 1).is_empty()
    }

    pub fn edge_span(&self, edge: &Edge) -> Span {
        self.span(2 * edge.from as usize + 1)
    }

    /// Divides the live range. An edge is inside if both its nodes are, and it is open, which goes by the site before
    /// it.
    pub fn parts(&self, accesses: &[AccessId], is_inside: &[bool], is_open: &[bool]) -> Vec<Part> {
        let side = |node: u32| is_inside[node as usize];
        // The node whose part an edge belongs to. One that is closed between two nodes inside is a part by itself.
        let home = |edge: &Edge| match edge.ends.map(side) {
            [true, true] if !is_open[edge.from as usize] => None,
            [true, false] => Some(edge.ends[1]),
            _ => Some(edge.ends[0]),
        };
        let mut groups = Components::new(self.nodes);
        for edge in self.edges.iter().filter(|edge| side(edge.ends[0]) == side(edge.ends[1]) && home(edge).is_some()) {
            groups.unite(edge.ends[0] as usize, edge.ends[1] as usize);
        }
        let groups = groups.finish();
        let mut parts = Vec::with_capacity(2 * groups.count);
        parts.resize_with(groups.count, Part::default);
        let mut edges = self.edges.iter();
        for site in &self.sites {
            let part = &mut parts[groups.group(site.node as usize)];
            part.is_inside = side(site.node);
            append(&mut part.spans, site.span);
            for &access in accesses[site.accesses()].iter() {
                part.accesses.push(access);
            }
            let Some(edge) = site.has_edge.then(|| edges.next()).flatten() else { continue };
            let index = home(edge).map_or(parts.len(), |node| groups.group(node as usize));
            parts.extend((index == parts.len()).then(Part::default));
            append(&mut parts[index].spans, self.edge_span(edge));
        }
        parts.retain(|part| !part.spans.is_empty());
        parts
    }
}

impl Survey<'_> {
    fn look_ahead(&mut self) {
        let next = self.accesses.get(self.done as usize);
        self.next = next.map_or(Position::NONE, |&access| self.assignment.variables.accesses[access].at);
    }

    /// A site with the accesses that come before its end.
    #[inline(always)]
    fn site(&mut self, span: Span, is_boundary: bool) -> Site {
        let mut site = Site::new(span, self.done, is_boundary);
        while self.next < span.end {
            self.add_access(&mut site);
        }
        site
    }

    fn add_access(&mut self, site: &mut Site) {
        let access = &self.assignment.variables.accesses[self.accesses[self.done as usize]];
        self.done += 1;
        self.look_ahead();
        site.accesses[1] = self.done;
        site.spill_cost += access.spill_cost;
        site.writes |= access.writes;
        if let Some(reg) = self.assignment.copy_hint(self.function, access) {
            (site.hint, site.hint_cost) = (Some(reg), costs::COPY * access.frequency);
            site.spill_cost -= site.hint_cost;
        }
    }

    /// The site at a gap where the live range starts, or ends.
    fn split_point(&self, gap: Position, is_end: bool) -> Site {
        let frequency = self.layout.frequencies[self.layout.points.block(gap)];
        let neighbour = self.assignment.neighbour(self.variable, gap, is_end).map(|id| &self.assignment.ranges[id]);
        let (saved, hint_cost) = (self.move_costs(gap, frequency)[usize::from(is_end)], costs::COPY * frequency);
        let (spill_cost, hint) = neighbour.map_or((f32::NEG_INFINITY, None), |range| (saved - hint_cost, range.reg));
        let hint_cost = hint.map_or(0.0, |_| hint_cost);
        Site { spill_cost, hint, hint_cost, ..Site::new(Span::new(gap, gap), self.done, false) }
    }

    #[inline]
    fn move_costs(&self, gap: Position, frequency: f32) -> [f32; 2] {
        self.assignment.variables.move_costs(self.layout, self.variable, gap, frequency)
    }
}
