//! Joining values into webs: each phi with its inputs and each tied def with its source, the hottest first.

use index_vec::IndexVec;

use super::edges::{Edges, MovePlace};
use super::families::{Families, Part, part_of};
use super::fixed::Fixed;
use super::line::{DEF, Line, USE};
use super::liveness::Liveness;
use super::ranges::{Lives, Range, Ranges};
use super::values::{Feed, ValueId, Values};
use crate::analysis::Position;
use crate::mir::{Function, InstId, VReg, print};
use crate::pass::Decisions;
use crate::regalloc::{Orders, slot_sharing};
use crate::target::SubIdx;

/// A move on an edge may cost a jump too, and one for a tie may vanish into a three-address form.
const EDGE_FACTOR: f32 = 2.0;
/// On a rigid edge it goes through memory.
const RIGID_FACTOR: f32 = 16.0;

/// A move that is saved if its two ends are joined.
#[derive(Clone, Copy)]
pub struct Affinity {
    pub result: Part,
    pub source: Part,
    pub inst: InstId,
    pub weight: f32,
    /// The gap of `inst`, if untied operands read the source too. After a join they read the result's register.
    pub twins: Option<Position>,
}

pub struct Joined {
    /// For the root of each family, the value under which [`Lives::ranges`] has the ranges of all of it.
    pub holders: IndexVec<VReg, Option<ValueId>>,
    /// The affinities that remain, the hottest first.
    pub failed: Vec<Affinity>,
}

pub fn add_phis(lives: &mut Lives, values: &Values, live: &Liveness, line: &Line, edges: &Edges, fixed: &Fixed) {
    let mut blocks: Vec<_> = values.all.iter().filter(|value| value.is_phi).map(|phi| phi.block).collect();
    blocks.dedup();
    for edge in blocks.into_iter().flat_map(|block| edges.to(block)) {
        let weight = edge.frequency * if edge.place == MovePlace::Rigid { RIGID_FACTOR } else { EDGE_FACTOR };
        for input in live.inputs(values, line, edge.from, edge.to) {
            let (Feed::Read(value), Some(source)) = (input.feed, part_of(&input.operand)) else { continue };
            let crosses_call = || lives.ranges[value].iter().any(|range| fixed.crosses_call(range.start, range.end));
            if !(lives.ranges[input.phi].is_empty() || values[value].remat.is_some() && crosses_call()) {
                let (result, inst) = ((values[input.phi].reg, SubIdx::NONE), values[input.phi].def);
                lives.affinities.push(Affinity { result, source, inst, weight, twins: None });
            }
        }
    }
}

pub fn run(
    function: &Function,
    decisions: &mut Decisions,
    lives: &mut Lives,
    values: &Values,
    families: &mut Families,
    orders: &Orders,
) -> Joined {
    let mut holders: IndexVec<VReg, _> = function.vregs.indices().map(|reg| values.named(reg)).collect();
    let mut failed = std::mem::take(&mut lives.affinities);
    failed.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    // After `longjmp` a value is read again that the flow graph calls dead, so no other may have used its slot.
    if !slot_sharing::is_allowed(function) {
        return Joined { holders, failed };
    }
    failed.retain(|&Affinity { result, source, inst, weight, twins }| {
        let [Some(a), Some(b)] = [result, source].map(|part| holders[families.find(part).0]) else { return false };
        let Some(merge) = families.plan(function, orders, result, source) else { return a != b };
        let last_read = twins.and_then(|at| lives.ranges[b].binary_search_by_key(&(at + DEF), |range| range.end).ok());
        if let Some(index) = last_read {
            lives.ranges[b][index].end = lives.ranges[b][index].end - (DEF - USE);
        }
        let reason = || {
            let [result, source] = [result, source].map(|(reg, sub)| print::reg(function, reg, sub));
            format!("{result} and {source} are never live together")
        };
        let cost = twins.is_none().then_some(weight);
        if overlap(&lives.ranges[a], &lives.ranges[b])
            || !decisions.allows_because(function, "join", inst, cost, reason)
        {
            if let Some(index) = last_read {
                lives.ranges[b][index].end = lives.ranges[b][index].end + (DEF - USE);
            }
            return true;
        }
        let (large, small) = if lives.ranges[a].len() < lives.ranges[b].len() { (b, a) } else { (a, b) };
        let moved = std::mem::take(&mut lives.ranges[small]);
        insert(&mut lives.ranges[large], &moved);
        families.commit(&merge);
        holders[merge.outer] = Some(large);
        false
    });
    Joined { holders, failed }
}

fn overlap(a: &[Range], b: &[Range]) -> bool {
    let (few, mut many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().any(|range| {
        many = &many[many.partition_point(|other| other.end <= range.start)..];
        many.first().is_some_and(|other| other.start < range.end)
    })
}

/// It merges from the back, so each range moves at most once.
fn insert(ranges: &mut Ranges, new: &[Range]) {
    let mut unmoved = ranges.len();
    ranges.extend_from_slice(new);
    for (before, range) in new.iter().enumerate().rev() {
        let place = ranges[..unmoved].partition_point(|other| other.start < range.start);
        ranges.copy_within(place..unmoved, place + before + 1);
        ranges[place + before] = *range;
        unmoved = place;
    }
}
