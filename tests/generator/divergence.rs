//! Structured control flow in which the threads of a wave part and meet again.
//!
//! The wave runs every block that any of its threads needs, with the others masked out. Each thread by itself follows
//! a path of the graph, so whatever a dominator has written is there for it to read.

use fastrand::Rng;

use super::flow::{Flow, Script};

/// The templates of the constructs. `#` stands for a number that one construct has to itself, and `{target}` for the
/// block that its conditional branch goes to. Each construct leaves the threads that wait for its end in `rest#`.
#[derive(Clone, Copy)]
pub struct Divergence {
    /// Sets `condition#` for some of the active threads.
    pub test: &'static str,
    pub if_closing: &'static str,
    pub if_leaving: &'static str,
    /// `^` is the number of the `if`.
    pub else_opening: &'static str,
    pub else_closing: &'static str,
    pub else_leaving: &'static str,
    pub preheader_closing: &'static str,
    /// With `{preheader}` and `{latch}` for those blocks.
    pub header_phi: &'static str,
    pub latch_closing: &'static str,
    pub latch_leaving: &'static str,
    pub join_opening: &'static str,
}

struct Nest<'a> {
    dice: &'a mut Rng,
    templates: &'a Divergence,
    flow: Flow,
    /// No construct starts once there are so many blocks.
    most: usize,
}

pub fn flow(dice: &mut Rng, templates: &Divergence, blocks: usize) -> Flow {
    let mut nest = Nest { dice, templates, flow: Flow::unconnected(1), most: blocks.max(2) };
    let mut last = 0;
    while nest.flow.successors.len() < nest.most {
        last = nest.construct(last);
    }
    nest.flow
}

fn numbered(template: &str, number: usize) -> String {
    template.replace('#', &number.to_string())
}

impl Nest<'_> {
    fn block(&mut self) -> usize {
        self.flow.successors.push(Vec::new());
        self.flow.scripts.push(Script::default());
        self.flow.successors.len() - 1
    }

    /// Adds any number of constructs in a row, and returns their first block and their last.
    fn region(&mut self) -> (usize, usize) {
        let first = self.block();
        let mut last = first;
        while self.flow.successors.len() < self.most && self.dice.u8(..3) == 0 {
            last = self.construct(last);
        }
        (first, last)
    }

    /// Adds a construct that starts at the end of `head`, and returns the block after it.
    fn construct(&mut self, head: usize) -> usize {
        match self.dice.u8(..8) {
            0 => self.skippable(head),
            1 => self.repeatable(head).1,
            2..6 => self.divergent_if(head),
            _ => self.divergent_loop(head),
        }
    }

    /// Adds a region that `head` may branch over, and returns the block after it.
    fn skippable(&mut self, head: usize) -> usize {
        let ((first, last), join) = (self.region(), self.block());
        self.flow.successors[head] = vec![join, first];
        self.flow.successors[last] = vec![join];
        join
    }

    /// Adds a loop, and returns its latch and the block after it.
    fn repeatable(&mut self, preheader: usize) -> (usize, usize) {
        let ((header, latch), exit) = (self.region(), self.block());
        self.flow.successors[preheader] = vec![header];
        self.flow.successors[latch] = vec![header, exit];
        (latch, exit)
    }

    fn end_with(&mut self, block: usize, closing: &str, leaving: &str, number: usize) {
        self.flow.scripts[block].closing = numbered(closing, number);
        self.flow.scripts[block].leaving = numbered(leaving, number);
    }

    fn divergent_if(&mut self, mut head: usize) -> usize {
        let templates = self.templates;
        let mut join = self.skippable(head);
        self.end_with(head, &[templates.test, templates.if_closing].join("\n"), templates.if_leaving, head);
        if self.dice.bool() {
            self.flow.scripts[join].opening = numbered(templates.else_opening, join).replace('^', &head.to_string());
            self.end_with(join, templates.else_closing, templates.else_leaving, join);
            (head, join) = (join, self.skippable(join));
        }
        self.flow.scripts[join].opening = numbered(templates.join_opening, head);
        join
    }

    fn divergent_loop(&mut self, preheader: usize) -> usize {
        let templates = self.templates;
        let (latch, exit) = self.repeatable(preheader);
        let header = self.flow.successors[preheader][0];
        self.end_with(preheader, templates.preheader_closing, "", preheader);
        self.flow.scripts[header].phi = numbered(templates.header_phi, preheader)
            .replace("{preheader}", &format!("%bb.{preheader}"))
            .replace("{latch}", &format!("%bb.{latch}"));
        self.end_with(latch, &[templates.test, templates.latch_closing].join("\n"), templates.latch_leaving, preheader);
        self.flow.scripts[exit].opening = numbered(templates.join_opening, preheader);
        exit
    }
}
