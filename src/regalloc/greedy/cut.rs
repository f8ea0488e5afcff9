//! Minimum cuts. Choosing a region for a register, and the places for stores, are both such problems.
//!
//! Each node is inside or outside. A node's bias is what it gains by being inside, and an arc costs its capacity if
//! it leads from inside to outside. Flow goes from each gaining node to the losing ones that it reaches, so the search
//! stays where the gains are. The result is the smallest of the best insides.

/// How many times over the arcs may be walked, and how many more a graph counts as having, so that a small one is solved
/// exactly. After that, the gains that are left are given up.
const EFFORT: usize = 8;
const SPARE_ARCS: usize = 2000;
const INSIDE: u32 = u32::MAX;
const NONE: u32 = u32::MAX;

/// Arcs `2n` and `2n + 1` are each other's reverse.
#[derive(Clone, Copy)]
struct Arc {
    to: u32,
    /// The next arc out of the same node.
    next: u32,
}

#[derive(Clone, Copy)]
struct Node {
    first_arc: u32,
    /// The last search that reached it, or [`INSIDE`].
    seen: u32,
    /// The first of its arcs that that search has not exhausted.
    next_arc: u32,
    /// It is on the path of that search, or can take no more.
    is_closed: bool,
}

/// A node on the path of the search.
#[derive(Clone, Copy)]
struct Step {
    node: u32,
    /// The arc that is being tried.
    arc: u32,
    /// How much more can reach it, and how much has gone on from it.
    room: f32,
    sent: f32,
}

#[derive(Default)]
pub struct Network {
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    /// By node. Solving uses them up.
    pub bias: Vec<f32>,
    /// By pair of arcs: forward, and backward. Solving uses them up.
    pub capacity: Vec<[f32; 2]>,
    /// What the last search reached.
    reached: Vec<u32>,
    path: Vec<Step>,
}

impl Network {
    /// Starts over, with no arcs and no bias.
    pub fn reset(&mut self, nodes: usize) {
        self.nodes.clear();
        self.nodes.resize(nodes, Node { first_arc: NONE, seen: 0, next_arc: NONE, is_closed: false });
        self.bias.clear();
        self.bias.resize(nodes, 0.0);
        self.arcs.clear();
        self.capacity.clear();
    }

    #[inline]
    pub fn connect(&mut self, from: u32, to: u32, capacity: [f32; 2]) {
        for (from, to) in [(from, to), (to, from)] {
            let next = std::mem::replace(&mut self.nodes[from as usize].first_arc, self.arcs.len() as u32);
            self.arcs.push(Arc { to, next });
        }
        self.capacity.push(capacity);
    }

    pub fn is_inside(&self, node: u32) -> bool {
        self.nodes[node as usize].seen == INSIDE
    }

    /// Finds the best inside, and returns what it gains. It stops with `None` once that cannot be above `floor`.
    pub fn solve(&mut self, floor: f32) -> Option<f32> {
        self.solve_with_effort(floor, EFFORT)
    }

    /// With no effort, only the nodes of infinite bias and what they draw in are inside.
    pub fn solve_with_effort(&mut self, floor: f32, effort: usize) -> Option<f32> {
        for node in self.nodes.iter_mut() {
            node.seen = 0;
        }
        let mut gain: f64 = self.bias.iter().map(|&bias| f64::from(if bias > 0.0 { bias } else { 0.0 })).sum();
        let Network { nodes, arcs, bias, capacity, reached, path } = self;
        let work = effort * (arcs.len() + SPARE_ARCS);
        let mut search = Search { nodes, arcs, bias, capacity: capacity.as_flattened_mut(), reached, number: 0, work };
        for source in 0..search.bias.len() {
            while search.bias[source] > 0.0 && search.nodes[source].seen != INSIDE {
                if gain <= f64::from(floor) {
                    return None;
                }
                if search.work == 0 && search.bias[source].is_finite() {
                    gain -= f64::from(std::mem::take(&mut search.bias[source]));
                    break;
                }
                let flow = search.drain(source as u32, path);
                gain -= f64::from(flow);
                if flow == 0.0 {
                    for &node in search.reached.iter() {
                        search.nodes[node as usize].seen = INSIDE;
                    }
                }
            }
        }
        (gain > f64::from(floor)).then_some(gain as f32)
    }
}

struct Search<'g> {
    nodes: &'g mut [Node],
    arcs: &'g [Arc],
    bias: &'g mut [f32],
    capacity: &'g mut [f32],
    reached: &'g mut Vec<u32>,
    number: u32,
    /// How many more steps the searches may take.
    work: usize,
}

impl Search<'_> {
    /// Sends the gain of `source` to the losing nodes that one depth-first search finds, and returns how much went.
    /// If that is nothing, `reached` holds all that `source` reaches.
    #[inline(always)]
    fn drain(&mut self, source: u32, path: &mut Vec<Step>) -> f32 {
        self.number += 1;
        self.reached.clear();
        let mut step = self.enter(source, self.bias[source as usize], 0.0);
        loop {
            if let Some((to, capacity)) = self.next_arc(&mut step) {
                let (room, bias) = (least(step.room, capacity), &mut self.bias[to as usize]);
                let taken = if *bias < 0.0 { least(room, -*bias) } else { 0.0 };
                *bias += taken;
                if taken == room {
                    self.send(&mut step, taken);
                } else {
                    path.push(step);
                    step = self.enter(to, room - taken, taken);
                }
                continue;
            }
            let node = &mut self.nodes[step.node as usize];
            (node.next_arc, node.is_closed) = (step.arc, step.room > 0.0);
            let Some(mut parent) = path.pop() else { break };
            // A sum of parts may be rounded, and the arc or the room must be used up exactly.
            let offered = least(parent.room, self.capacity[parent.arc as usize]);
            self.send(&mut parent, if step.room > 0.0 { step.sent } else { offered });
            step = parent;
        }
        self.bias[source as usize] = step.room;
        step.sent
    }

    #[inline(always)]
    fn enter(&mut self, node: u32, room: f32, sent: f32) -> Step {
        let state = &mut self.nodes[node as usize];
        if state.seen < self.number {
            (state.seen, state.next_arc) = (self.number, state.first_arc);
            self.reached.push(node);
        }
        (state.is_closed, self.work) = (true, self.work.saturating_sub(1));
        Step { node, arc: state.next_arc, room, sent }
    }

    /// Moves `step` on to an arc by which more may go, and returns its end and its capacity.
    #[inline(always)]
    fn next_arc(&self, step: &mut Step) -> Option<(u32, f32)> {
        (step.room > 0.0).then_some(())?;
        loop {
            let (arc, &capacity) = self.arcs.get(step.arc as usize).zip(self.capacity.get(step.arc as usize))?;
            let Node { seen, is_closed, .. } = self.nodes[arc.to as usize];
            if (capacity > 0.0) & ((seen < self.number) | (seen == self.number) & !is_closed) {
                return Some((arc.to, capacity));
            }
            step.arc = arc.next;
        }
    }

    /// `flow` is all that the arc of `step` takes, unless it uses up the room.
    #[inline(always)]
    fn send(&mut self, step: &mut Step, flow: f32) {
        self.capacity[step.arc as usize] -= flow;
        self.capacity[step.arc as usize ^ 1] += flow;
        (step.room, step.sent) = (step.room - flow, step.sent + flow);
        if step.room > 0.0 {
            step.arc = self.arcs[step.arc as usize].next;
        }
    }
}

/// Quicker than `f32::min`, which looks out for NaN.
#[inline(always)]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::Network;

    #[test]
    fn the_cut_is_the_best_of_all_subsets() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let count = random.u32(2..8);
            let bias: Vec<f32> = (0..count).map(|_| f32::from(random.i8(-9..10))).collect();
            let mut arc = || (random.u32(..count), random.u32(..count), [0, 0].map(|_| f32::from(random.u8(..6))));
            let arcs: Vec<_> = (0..2 * count).map(|_| arc()).collect();
            let value = |inside: &dyn Fn(u32) -> bool| {
                let crossing = |&(a, b, cost): &(u32, u32, [f32; 2])| match (inside(a), inside(b)) {
                    (true, false) => cost[0],
                    (false, true) => cost[1],
                    _ => 0.0,
                };
                (0..count).filter(|&node| inside(node)).map(|node| bias[node as usize]).sum::<f32>()
                    - arcs.iter().map(crossing).sum::<f32>()
            };
            let best = (0..1 << count).map(|set: u32| value(&|node| set >> node & 1 != 0)).fold(0.0, f32::max);
            let mut network = Network::default();
            network.reset(count as usize);
            network.bias.copy_from_slice(&bias);
            for &(a, b, cost) in arcs.iter() {
                network.connect(a, b, cost);
            }
            assert_eq!(network.solve(-1.0), Some(best));
            assert_eq!(value(&|node| network.is_inside(node)), best);
        }
    }
}
