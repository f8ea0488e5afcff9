//! The greatest fixed point of the goals. Each goal tries its ways in turn, and believes in one until it fails.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::program::OpId;
use super::rules::{Claim, Goal, Rules, Status, Way};
use super::verdict::{Checked, Finding};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Nothing needs it at present.
    Idle,
    Queued,
    /// No goal that its way needs has failed. Once the queue is empty, it is proved.
    Believed,
    /// With how many failed before it.
    Failed(u32),
}

struct Entry {
    goal: Goal,
    state: State,
    way: u8,
    is_root: bool,
    /// The newest of its links.
    needed_by: Option<u32>,
}

/// A way of a goal that needs another. It lapses when the goal moves on from that way.
#[derive(Clone, Copy)]
struct Link {
    entry: u32,
    way: u8,
    next: Option<u32>,
}

/// How many ways and claims may be examined in any function, however small.
const BASE_WORK: usize = 200_000;

pub struct Solver<'p> {
    pub rules: Rules<'p>,
    entries: Vec<Entry>,
    index: FxHashMap<Goal, u32>,
    links: Vec<Link>,
    /// Breadth first, so that a wrong guess fails at its nearest fault.
    queue: VecDeque<u32>,
    failures: u32,
    work_left: usize,
    claims: Vec<Claim>,
    needed: Vec<Goal>,
}

impl<'p> Solver<'p> {
    pub fn new(rules: Rules<'p>, work_per_write: usize) -> Solver<'p> {
        let expected = rules.programs[0].ops.len();
        let mut solver = Solver {
            rules,
            entries: Vec::with_capacity(expected),
            index: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            links: Vec::new(),
            queue: VecDeque::new(),
            failures: 0,
            work_left: 0,
            claims: Vec::new(),
            needed: Vec::new(),
        };
        solver.allow(work_per_write);
        solver
    }

    /// Sets how much more work may be done.
    pub fn allow(&mut self, work_per_write: usize) {
        let writes: usize = self.rules.programs.iter().map(|program| program.writes.len()).sum();
        self.work_left = BASE_WORK + work_per_write * writes;
    }

    pub fn holds(&mut self, mut claim: Claim) -> Checked<bool> {
        while claim.len > 0 {
            let chunk = self.rules.first_chunk(&claim);
            match chunk.status {
                Status::Holds => {}
                Status::Needs(goal) if self.refute(goal)?.is_none() => {}
                _ => return Ok(false),
            }
            claim = claim.skip(chunk.len);
        }
        Ok(true)
    }

    /// The claims from which a proved goal follows.
    pub fn claims_of(&self, goal: Goal) -> Vec<Claim> {
        let mut claims = Vec::new();
        self.rules.derive(goal, self.entries[self.index[&goal] as usize].way.into(), &mut claims);
        claims
    }

    /// `None` if `goal` is proved. Otherwise the rank of its failure: a goal fails after those that made it fail.
    pub fn refute(&mut self, goal: Goal) -> Checked<Option<u32>> {
        let root = self.wake(goal);
        self.entries[root as usize].is_root = true;
        while let Some(entry) = self.queue.pop_front() {
            if self.is_needed(entry) {
                self.expand(entry)?;
            } else {
                self.entries[entry as usize].state = State::Idle;
            }
        }
        Ok(if let State::Failed(rank) = self.entries[root as usize].state { Some(rank) } else { None })
    }

    pub fn is_exhausted(&self) -> bool {
        self.work_left == 0
    }

    /// The pairs of operations that have been proved.
    pub fn proved_pairs(&self) -> impl Iterator<Item = [OpId; 2]> {
        let proved = self.entries.iter().filter(|entry| entry.state == State::Believed);
        proved.filter_map(|entry| if let Goal::Ops(ops) = entry.goal { Some(ops) } else { None })
    }

    fn wake(&mut self, goal: Goal) -> u32 {
        let entry = *self.index.entry(goal).or_insert_with(|| {
            self.entries.push(Entry { goal, state: State::Idle, way: 0, is_root: false, needed_by: None });
            self.entries.len() as u32 - 1
        });
        if self.entries[entry as usize].state == State::Idle {
            self.entries[entry as usize].state = State::Queued;
            self.queue.push_back(entry);
        }
        entry
    }

    fn links_to(&self, entry: u32) -> impl Iterator<Item = Link> {
        let link = |index: Option<u32>| Some(self.links[index? as usize]);
        std::iter::successors(link(self.entries[entry as usize].needed_by), move |previous| link(previous.next))
    }

    fn is_current(&self, link: &Link) -> bool {
        let entry = &self.entries[link.entry as usize];
        entry.state == State::Believed && entry.way == link.way
    }

    fn is_needed(&self, entry: u32) -> bool {
        self.entries[entry as usize].is_root || self.links_to(entry).any(|link| self.is_current(&link))
    }

    /// Moves on to the first way that is not known to fail, and queues what it needs.
    fn expand(&mut self, entry: u32) -> Checked {
        loop {
            spend(&mut self.work_left)?;
            let Entry { goal, way, .. } = self.entries[entry as usize];
            match self.rules.derive(goal, way.into(), &mut self.claims) {
                Way::Exhausted => {
                    self.fail(entry);
                    return Ok(());
                }
                Way::Fits if self.reduce_claims()? => break,
                _ => self.entries[entry as usize].way += 1,
            }
        }
        self.entries[entry as usize].state = State::Believed;
        while let Some(goal) = self.needed.pop() {
            let needed = self.wake(goal) as usize;
            let next = self.entries[needed].needed_by.replace(self.links.len() as u32);
            self.links.push(Link { entry, way: self.entries[entry as usize].way, next });
        }
        Ok(())
    }

    /// Turns `claims` into `needed`. False if one of them is known to fail.
    fn reduce_claims(&mut self) -> Checked<bool> {
        self.needed.clear();
        for mut claim in self.claims.iter().copied() {
            while claim.len > 0 {
                spend(&mut self.work_left)?;
                let chunk = self.rules.first_chunk(&claim);
                let has_failed = |goal| {
                    self.failures > 0
                        && self
                            .index
                            .get(goal)
                            .is_some_and(|&known| matches!(self.entries[known as usize].state, State::Failed(_)))
                };
                match &chunk.status {
                    Status::Holds => {}
                    Status::Needs(goal) if self.needed.last() == Some(goal) => {}
                    Status::Needs(goal) if !has_failed(goal) => self.needed.push(*goal),
                    _ => return Ok(false),
                }
                claim = claim.skip(chunk.len);
            }
        }
        Ok(true)
    }

    /// The goals that relied on `entry` try their next ways.
    fn fail(&mut self, entry: u32) {
        self.entries[entry as usize].state = State::Failed(self.failures);
        self.failures += 1;
        let mut next = self.entries[entry as usize].needed_by;
        while let Some(link) = next.map(|index| self.links[index as usize]) {
            if self.is_current(&link) {
                let dependent = &mut self.entries[link.entry as usize];
                (dependent.way, dependent.state) = (dependent.way + 1, State::Queued);
                self.queue.push_front(link.entry);
            }
            next = link.next;
        }
    }
}

fn spend(work_left: &mut usize) -> Checked {
    let Some(left) = work_left.checked_sub(1) else {
        return Finding::new("the search for a proof grew too large").undecided();
    };
    *work_left = left;
    Ok(())
}
