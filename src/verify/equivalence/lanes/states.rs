//! Where one lane of a wave can be on or off: a graph of segments, each once for every way to be in it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Segments;
use super::masks::{Bit, Bits, Nature, Steps};
use crate::verify::equivalence::liveness::Liveness;
use crate::verify::equivalence::rules::Rules;
use crate::verify::equivalence::verdict::{Checked, Finding};

pub type StateId = u32;

/// How many times the states of any function may be visited, and how many more for each segment.
const BASE_VISITS: usize = 100_000;
const VISITS_PER_SEGMENT: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    segment: u32,
    is_on: bool,
    /// For a lane that is off or only borrowed, the segments after which it went off first and last. Lanes that went
    /// off in different places wait for different masks, so they are kept apart.
    left_at: Option<[u32; 2]>,
}

#[derive(PartialEq)]
pub struct State {
    pub segment: usize,
    pub is_on: bool,
    /// Whether it is on only for a section that runs in more lanes than the program does.
    pub is_borrowed: bool,
    /// Each with whether the step from it is a guess, for want of knowing a mask.
    pub preds: SmallVec<[(StateId, bool); 2]>,
    /// Whether a way without a guess leads here.
    pub is_certain: bool,
}

#[derive(PartialEq)]
pub struct States {
    pub all: Vec<State>,
    /// By segment.
    pub of_segment: Vec<SmallVec<[StateId; 2]>>,
}

struct Explorer {
    ids: FxHashMap<Key, StateId>,
    /// By state, what is known on entering it, and where it leads.
    known: Vec<(Key, Bits)>,
    succs: Vec<SmallVec<[(StateId, bool); 2]>>,
    pending: BTreeSet<Key>,
}

impl Explorer {
    fn arrive(&mut self, key: Key, bits: Bits) -> StateId {
        if let Some(&id) = self.ids.get(&key) {
            if self.known[id as usize].1.meet(&bits) {
                self.pending.insert(key);
            }
            return id;
        }
        let id = self.known.len() as StateId;
        self.ids.insert(key, id);
        self.known.push((key, bits));
        self.succs.push(SmallVec::new());
        self.pending.insert(key);
        id
    }
}

pub fn explore(rules: &Rules, segments: &Segments, steps: &Steps, liveness: &mut Liveness) -> Checked<States> {
    let function = rules.programs[0].function;
    let mut explorer =
        Explorer { ids: FxHashMap::default(), known: Vec::new(), succs: Vec::new(), pending: BTreeSet::new() };
    // Any lane may be off from the start.
    let starts = [true, false].map(|is_on| {
        let key = Key { segment: 0, is_on, left_at: (!is_on).then_some([0; 2]) };
        explorer.arrive(key, Bits::default().assuming(steps.mask, is_on))
    });
    let mut visits = BASE_VISITS + VISITS_PER_SEGMENT * segments.0.len();
    while let Some(key) = explorer.pending.pop_first() {
        let Some(left) = visits.checked_sub(1) else {
            return Finding::new("the lanes of the wave can be switched off in too many ways").undecided();
        };
        visits = left;
        let (id, segment) = (explorer.ids[&key] as usize, &segments.0[key.segment as usize]);
        let (from, to) = (segment.from[0], segment.to[0]);
        let mut bits = explorer.known[id].1.clone();
        steps.run(from, to, &mut bits);
        bits.retain(|word| word == steps.mask || liveness.is_live(&rules.histories[0], word.cell, word.start, to));
        let mut succs = SmallVec::new();
        if let Some(switch) = segment.switch {
            let nature = steps.nature(from, to);
            let wakes_neighbours = function.target.lane_logic(function[switch.inst].opcode).borrows_lanes;
            let bit = bits.get(steps.mask);
            let is_open = !matches!(bit, Some(Bit::Known(_)));
            let is_guess =
                nature == Nature::Unknown || nature == Nature::Computed && is_open && !key.is_on && !wakes_neighbours;
            for is_on in [true, false].into_iter().filter(|&is_on| bit != Some(Bit::Known(!is_on))) {
                let left_at = match (key.is_on, is_on) {
                    (_, true) => key.left_at.filter(|_| nature == Nature::AllOn || wakes_neighbours),
                    (true, false) => Some([key.left_at.map_or(key.segment, |[first, _]| first), key.segment]),
                    (false, false) => key.left_at,
                };
                let next = Key { segment: key.segment + 1, is_on, left_at };
                succs.push((explorer.arrive(next, bits.assuming(steps.mask, is_on)), is_guess));
            }
        } else {
            for edge in rules.graph.edges_from(segment.node).filter(|edge| !(edge.is_idle && key.is_on)) {
                let next = Key { segment: segments.first_of(edge.to) as u32, ..key };
                succs.push((explorer.arrive(next, bits.assuming(steps.mask, key.is_on)), false));
            }
        }
        explorer.succs[id] = succs;
    }
    Ok(link(&explorer, starts, segments.0.len()))
}

fn link(explorer: &Explorer, starts: [StateId; 2], segment_count: usize) -> States {
    let state = |(key, _): &(Key, Bits)| State {
        segment: key.segment as usize,
        is_on: key.is_on,
        is_borrowed: key.is_on && key.left_at.is_some(),
        preds: SmallVec::new(),
        is_certain: false,
    };
    let mut states =
        States { all: explorer.known.iter().map(state).collect(), of_segment: vec![SmallVec::new(); segment_count] };
    for (id, succs) in (0..).zip(&explorer.succs) {
        states.of_segment[states.all[id as usize].segment].push(id);
        for &(succ, is_guess) in succs {
            states.all[succ as usize].preds.push((id, is_guess));
        }
    }
    let mut pending = starts.to_vec();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut states.all[id as usize].is_certain, true) {
            pending.extend(explorer.succs[id as usize].iter().filter(|(_, is_guess)| !is_guess).map(|&(succ, _)| succ));
        }
    }
    states
}
