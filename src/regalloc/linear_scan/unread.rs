//! Dropping the moves of edges whose result nothing reads. The scan looks ahead along the line, not along paths, so it
//! may ask for a value to be in a register that every path takes away again first.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Problem;
use super::line::STEP;
use super::locations::Move;
use super::ranges::Access;
use super::resolve::Plan;
use super::scan::Assignment;
use super::values::Feed;
use super::webs::WebId;
use crate::mir::{BlockId, Function};
use crate::pass::Decisions;

pub fn drop_moves(
    function: &Function,
    decisions: &mut Decisions,
    problem: &Problem,
    assignment: &Assignment,
    plan: &mut Plan,
) {
    let inside = plan.inside.iter().map(|(at, each)| (each, problem.line.block_at(*at)));
    let on_edges = plan.batches.iter().flat_map(|batch| batch.moves.iter().map(|each| (each, batch.edge.from)));
    let stores = inside.chain(on_edges).filter_map(|(each, block)| Some((problem.webs.of(each.saves?), block)));
    let mut search = Search { function, problem, assignment, stores: stores.collect(), known: FxHashMap::default() };
    for batch in &mut plan.batches {
        let (to, unfilled) = (batch.edge.to, &mut batch.unfilled);
        batch.moves.retain(|&Move { fills, origin, to: location, .. }| {
            let is_dropped =
                fills.is_some_and(|web| !search.is_read(web, to)) && decisions.allows(function, "drop", origin);
            unfilled.extend(location.held().filter(|_| is_dropped).map(|(reg, _)| reg));
            !is_dropped
        });
    }
}

struct Search<'s> {
    function: &'s Function<'s>,
    problem: &'s Problem,
    assignment: &'s Assignment,
    /// The blocks in which, or on leaving which, a web is stored.
    stores: FxHashSet<(WebId, BlockId)>,
    known: FxHashMap<(WebId, BlockId), bool>,
}

impl Search<'_> {
    /// Whether some path reads the register that `web` has at the start of `block`.
    fn is_read(&mut self, web: WebId, block: BlockId) -> bool {
        if let Some(answer) = self.answer(web, block) {
            return answer;
        }
        let Problem { line, webs, .. } = self.problem;
        let (mut seen, mut path) = (FxHashSet::from_iter([block]), vec![(block, 0)]);
        while let Some((block, done)) = path.last_mut() {
            let Some(&next) = self.function.blocks[*block].succs.get(*done) else {
                path.pop();
                continue;
            };
            *done += 1;
            let start = line[next].start;
            if webs.covers(web, start) && self.assignment[web].at(start).is_some() && seen.insert(next) {
                match self.answer(web, next) {
                    None => path.push((next, 0)),
                    Some(false) => {}
                    Some(true) => {
                        self.known.extend(path.into_iter().map(|(block, _)| ((web, block), true)));
                        return true;
                    }
                }
            }
        }
        self.known.extend(seen.into_iter().map(|block| ((web, block), false)));
        false
    }

    /// `None` if the register passes through `block` unread.
    fn answer(&self, web: WebId, block: BlockId) -> Option<bool> {
        let Problem { line, live, values, webs, edges, .. } = self.problem;
        let (start, end) = (line[block].start, line[block].end);
        let changes = self.assignment[web].changes();
        let later = changes[changes.partition_point(|&(pos, _)| pos <= start)..].iter().take_while(|it| it.0 < end);
        let leaves = later.into_iter().find(|(_, reg)| reg.is_none()).map_or(end, |&(pos, _)| pos);
        let first_use = webs.uses_around(web, start).1.first().filter(|first| first.pos < leaves);
        if first_use.is_some_and(|first| first.access != Access::Write) || self.stores.contains(&(web, block)) {
            return Some(true);
        }
        let needs_it = |&next: &BlockId| {
            let target = &self.function.target;
            let mut inputs = live.inputs(values, line, block, next).iter();
            edges.has_rigid && edges.rigid_to(next).next().is_some()
                || inputs.any(|input| {
                    matches!(input.feed, Feed::Read(value) if webs.of(value) == web)
                        && !self.problem.is_joined(target, input.phi, &input.operand)
                })
        };
        let is_gone = first_use.is_some() || leaves < end || !webs.covers(web, end - STEP);
        // A landing pad is entered from the middle of the block.
        let leaves_early = line[block].first_exit < line[block].closing();
        if let Some(&answer) = self.known.get(&(web, block)) {
            Some(answer)
        } else if is_gone {
            Some(leaves_early)
        } else {
            self.function.blocks[block].succs.iter().any(needs_it).then_some(true)
        }
    }
}
