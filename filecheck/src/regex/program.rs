//! The instructions of the matching machine, and how a pattern's parts become them.

use std::ops::Range;

use super::syntax::{Assertion, Node, Run, UNBOUNDED};
use super::{GroupSet, Regex};

/// An instruction. A `row` numbers the instructions that branch, for the machine's memo.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Inst {
    /// A non-empty range of [`Program::literals`].
    Text(Range<usize>),
    Run {
        run: Run,
        row: usize,
    },
    Assert(Assertion),
    BackReference(usize),
    /// Records the position: slot `2 * n` is the start of group `n`, and the next is its end.
    Save(usize),
    /// Goes on at `first`, and later at `second`.
    Fork {
        first: usize,
        second: usize,
        row: usize,
    },
    Jump(usize),
    /// Opens a stretch whose ways through are all found before any goes on, longest first.
    Gather,
    /// Closes that stretch.
    Gathered {
        row: usize,
    },
}

/// What must be known of a whole pattern before its first part is added.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flavor {
    pub ignore_case: bool,
    /// Whether the caller will ask where groups matched.
    pub captures: bool,
    pub referenced: GroupSet,
}

/// A pattern ready to run. It matches when control passes its last instruction.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub(super) code: Vec<Inst>,
    /// In lower case if case is ignored.
    pub(super) literals: Vec<u8>,
    pub(super) flavor: Flavor,
    pub(super) rows: usize,
    /// No back-reference can be reached from this instruction on.
    pub(super) references_end: usize,
    /// How many groups have been opened.
    groups: usize,
    /// The highest target of a jump so far. Text is never merged across it.
    last_target: usize,
}

impl Program {
    /// Empties the program, keeping its storage.
    pub fn restart(&mut self, flavor: Flavor) {
        self.code.clear();
        self.literals.clear();
        (self.flavor, self.rows, self.references_end) = (flavor, 0, 0);
        (self.groups, self.last_target) = (0, 0);
    }

    /// Whether nothing but empty text has been added.
    pub fn is_empty(&self) -> bool {
        self.code.is_empty() && self.groups == 0
    }

    pub fn push_text(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        let start = self.literals.len();
        self.literals.extend_from_slice(text);
        if self.flavor.ignore_case {
            self.literals[start..].make_ascii_lowercase();
        }
        let (end, may_merge) = (self.literals.len(), self.code.len() > self.last_target);
        match self.code.last_mut() {
            Some(Inst::Text(previous)) if may_merge => previous.end = end,
            _ => self.code.push(Inst::Text(start..end)),
        }
    }

    /// Adds a regex, whose groups are numbered after those before it.
    pub fn push_regex(&mut self, regex: &Regex) {
        // The order of lengths matters only to captures. With back-references LLVM takes the
        // first way that plain backtracking finds, so we do too.
        if self.flavor.captures && self.flavor.referenced.is_empty() {
            self.push_longest_first(&regex.root);
        } else {
            self.push_node(&regex.root);
        }
        self.groups += regex.groups;
        if !regex.referenced.is_empty() {
            self.references_end = self.code.len();
        }
    }

    pub fn push_back_reference(&mut self, group: usize) {
        self.code.push(Inst::BackReference(group));
        self.references_end = self.code.len();
    }

    /// Adds the next group around whatever `body` adds.
    pub fn push_group(&mut self, body: impl FnOnce(&mut Self)) {
        self.groups += 1;
        let wanted = self.flavor.captures || self.flavor.referenced.contains(self.groups);
        self.saving(wanted.then_some(self.groups), body);
    }

    fn saving(&mut self, group: Option<usize>, body: impl FnOnce(&mut Self)) {
        self.code.extend(group.map(|group| Inst::Save(2 * group)));
        body(self);
        self.code.extend(group.map(|group| Inst::Save(2 * group + 1)));
    }

    /// Adds a node so that each choice and repeat in turn tries its lengths from the longest down,
    /// as a run does by itself. As in LLVM, `(x){2,4}` counts as `(x)(x)?(x)?(x)`.
    fn push_longest_first(&mut self, node: &Node) {
        match *node {
            Node::Group(_, ref body) => self.push_longest_first(body),
            Node::Sequence(ref parts) => parts.iter().for_each(|part| self.push_longest_first(part)),
            Node::Choice(_) | Node::Repeat { min: 0, .. } => self.gathering(|program| program.push_node(node)),
            Node::Repeat { ref body, min, max } => {
                for _ in 1..min {
                    self.push_longest_first(body);
                }
                if max == UNBOUNDED {
                    return self.gathering(|program| program.push_loop(body));
                }
                for _ in min..max {
                    self.gathering(|program| program.push_repeat(body, 0, 1));
                }
                self.push_longest_first(body);
            }
            _ => self.push_node(node),
        }
    }

    fn gathering(&mut self, body: impl FnOnce(&mut Self)) {
        self.code.push(Inst::Gather);
        body(self);
        let row = self.new_row();
        self.code.push(Inst::Gathered { row });
    }

    fn push_node(&mut self, node: &Node) {
        match node {
            Node::Byte(byte) => self.push_text(&[*byte]),
            Node::Run(run) => {
                let row = self.new_row();
                self.code.push(Inst::Run { run: *run, row });
            }
            Node::Assert(assertion) => self.code.push(Inst::Assert(*assertion)),
            Node::BackReference(group) => self.code.push(Inst::BackReference(*group)),
            Node::Group(number, body) => {
                let group = Some(self.groups + number);
                let group = group.filter(|&group| self.flavor.referenced.contains(group));
                self.saving(group, |program| program.push_node(body));
            }
            Node::Sequence(parts) => parts.iter().for_each(|part| self.push_node(part)),
            Node::Choice(alternatives) => self.push_choice(alternatives),
            Node::Repeat { body, min, max } => self.push_repeat(body, *min, *max),
        }
    }

    fn push_choice(&mut self, alternatives: &[Node]) {
        let Some((last, others)) = alternatives.split_last() else {
            return;
        };
        let mut exits = Vec::with_capacity(others.len());
        for alternative in others {
            let fork = self.placeholder();
            self.push_node(alternative);
            exits.push(self.placeholder());
            self.fork_to_here(fork);
        }
        self.push_node(last);
        for exit in exits {
            self.code[exit] = Inst::Jump(self.target());
        }
    }

    fn push_repeat(&mut self, body: &Node, min: u16, max: u16) {
        let copies = if max == UNBOUNDED { min.max(1) } else { max };
        let mut skips = Vec::new();
        for copy in 1..=copies {
            if copy > min {
                skips.push(self.placeholder());
            }
            if copy == copies && max == UNBOUNDED {
                self.push_loop(body);
            } else {
                self.push_node(body);
            }
        }
        for fork in skips {
            self.fork_to_here(fork);
        }
    }

    fn push_loop(&mut self, body: &Node) {
        let first = self.target();
        self.push_node(body);
        let (second, row) = (self.code.len() + 1, self.new_row());
        self.code.push(Inst::Fork { first, second, row });
    }

    fn placeholder(&mut self) -> usize {
        self.code.push(Inst::Jump(usize::MAX));
        self.code.len() - 1
    }

    fn fork_to_here(&mut self, fork: usize) {
        self.code[fork] = Inst::Fork { first: fork + 1, second: self.target(), row: self.new_row() };
    }

    fn target(&mut self) -> usize {
        self.last_target = self.code.len();
        self.last_target
    }

    fn new_row(&mut self) -> usize {
        self.rows += 1;
        self.rows - 1
    }
}
