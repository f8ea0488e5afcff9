//! Minimum cuts. Choosing a region for a register, and the places for stores, are both such problems.
//!
//! Each node is inside or outside. A node's bias is what it gains by being inside, and an arc costs its capacity if
//! it leads from inside to outside. Flow goes from each gaining node to the nearest losing ones, so the search stays
//! where the gains are. The result is the smallest of the best insides.

/// How many times over the arcs may be walked. After that, the gains that are left are given up.
const EFFORT: usize = 40;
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
    /// The arc by which it was reached.
    by: u32,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    /// By node. Solving uses them up.
    pub bias: Vec<f32>,
    /// By pair of arcs: forward, and backward. Solving uses them up.
    pub capacity: Vec<[f32; 2]>,
    queue: Vec<u32>,
}

impl Graph {
    /// Starts over, with no arcs and no bias.
    pub fn reset(&mut self, nodes: usize) {
        self.nodes.clear();
        self.nodes.resize(nodes, Node { first_arc: NONE, seen: 0, by: NONE });
        self.bias.clear();
        self.bias.resize(nodes, 0.0);
        self.arcs.clear();
        self.capacity.clear();
    }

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
        self.nodes.iter_mut().for_each(|node| node.seen = 0);
        let mut gain: f64 = self.bias.iter().filter(|&&bias| bias > 0.0).map(|&bias| f64::from(bias)).sum();
        let (mut work, mut search) = (effort * (self.arcs.len() + 64), 0);
        for source in 0..self.nodes.len() {
            while self.bias[source] > 0.0 && !self.is_inside(source as u32) {
                if gain <= f64::from(floor) {
                    return None;
                }
                search += 1;
                if work == 0 && self.bias[source].is_finite() {
                    gain -= f64::from(std::mem::take(&mut self.bias[source]));
                } else if let Some(sink) = self.nearest_sink(source as u32, search) {
                    work = work.saturating_sub(self.queue.len());
                    gain -= f64::from(self.push_flow(source, sink));
                } else {
                    self.queue.iter().for_each(|&node| self.nodes[node as usize].seen = INSIDE);
                }
            }
        }
        (gain > f64::from(floor)).then_some(gain as f32)
    }

    /// If there is none, the queue holds all that `source` reaches.
    fn nearest_sink(&mut self, source: u32, search: u32) -> Option<usize> {
        self.queue.clear();
        self.queue.push(source);
        self.nodes[source as usize].seen = search;
        let mut next = 0;
        while let Some(&node) = self.queue.get(next) {
            next += 1;
            let mut index = self.nodes[node as usize].first_arc;
            while let Some(&arc) = self.arcs.get(index as usize) {
                let reached = &mut self.nodes[arc.to as usize];
                if reached.seen < search && self.capacity.as_flattened()[index as usize] > 0.0 {
                    (reached.seen, reached.by) = (search, index);
                    if self.bias[arc.to as usize] < 0.0 {
                        return Some(arc.to as usize);
                    }
                    self.queue.push(arc.to);
                }
                index = arc.next;
            }
        }
        None
    }

    fn push_flow(&mut self, source: usize, sink: usize) -> f32 {
        let arc_into = |node: usize| (node != source).then(|| self.nodes[node].by as usize);
        let path = std::iter::successors(arc_into(sink), |&arc| arc_into(self.arcs[arc ^ 1].to as usize));
        let capacity = self.capacity.as_flattened_mut();
        let flow = path.clone().map(|arc| capacity[arc]).fold(self.bias[source].min(-self.bias[sink]), f32::min);
        for arc in path {
            capacity[arc] -= flow;
            capacity[arc ^ 1] += flow;
        }
        self.bias[source] -= flow;
        self.bias[sink] += flow;
        flow
    }
}

#[cfg(test)]
mod tests {
    use super::Graph;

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
            let mut graph = Graph::default();
            graph.reset(count as usize);
            graph.bias.copy_from_slice(&bias);
            arcs.iter().for_each(|&(a, b, cost)| graph.connect(a, b, cost));
            assert_eq!(graph.solve(-1.0), Some(best));
            assert_eq!(value(&|node| graph.is_inside(node)), best);
        }
    }
}
