//! Finds the longest match of a program at one position, by backtracking with a memo.
//!
//! Ways through the program are tried in order of preference, and all of them. The first to reach
//! the furthest end is the POSIX match.

use std::iter::successors;
use std::ops::Range;

use super::memo::{Binding, Memo, TooCostly};
use super::program::{Inst, Program};
use super::syntax::{Assertion, Run, UNBOUNDED};
use crate::cursor::is_name_byte;

/// A program and the text to run it on. Positions are offsets in `text`.
pub struct Job<'a> {
    pub program: &'a Program,
    /// The searched range, in lower case if case is ignored.
    pub text: &'a [u8],
    /// The same as written, which is what back-references compare.
    pub original: &'a [u8],
}

#[derive(Clone, Copy, Default)]
struct Thread {
    pc: usize,
    at: usize,
    /// The index in [`Machine::saves`] of the thread's latest save.
    save: Option<usize>,
    binding: Binding,
}

struct Save {
    slot: usize,
    at: usize,
    previous: Option<usize>,
}

enum Pending {
    /// Go on with this thread, then at each earlier position down to `lowest`.
    Threads { thread: Thread, lowest: usize },
    /// Go on with the gathered threads.
    Release,
}

#[derive(Default)]
pub struct Machine {
    pub memo: Memo,
    pending: Vec<Pending>,
    /// Threads that wait at the end of a `Gather` stretch. Those stretches do not nest.
    gathered: Vec<Thread>,
    saves: Vec<Save>,
    best: Option<Thread>,
}

impl Machine {
    /// Where the longest match from `start` ends.
    pub fn attempt(&mut self, job: &Job, start: usize) -> Result<Option<usize>, TooCostly> {
        self.memo.begin_attempt(start);
        self.pending.clear();
        self.gathered.clear();
        self.saves.clear();
        self.best = None;
        let mut next = Some(Thread { at: start, ..Thread::default() });
        while let Some(thread) = next {
            self.advance(job, thread)?;
            next = self.next_thread();
        }
        Ok(self.best.map(|thread| thread.at))
    }

    /// Where a group matched in the last attempt, if the program saves it.
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        let save = |index: Option<usize>| index.map(|index| &self.saves[index]);
        let latest = save(self.best?.save);
        let position = |slot| successors(latest, |later| save(later.previous)).find(|save| save.slot == slot);
        Some(position(2 * group)?.at..position(2 * group + 1)?.at)
    }

    fn next_thread(&mut self) -> Option<Thread> {
        loop {
            match self.pending.pop()? {
                Pending::Threads { thread, lowest } => {
                    if thread.at > lowest {
                        self.postpone(Thread { at: thread.at - 1, ..thread }, lowest);
                    }
                    return Some(thread);
                }
                Pending::Release => {
                    self.gathered.sort_unstable_by_key(|thread| thread.at);
                    let threads = self.gathered.drain(..);
                    self.pending.extend(threads.map(|thread| Pending::Threads { thread, lowest: thread.at }));
                }
            }
        }
    }

    fn postpone(&mut self, thread: Thread, lowest: usize) {
        self.pending.push(Pending::Threads { thread, lowest });
    }

    /// Runs a thread until it fails, waits or matches.
    fn advance(&mut self, job: &Job, mut thread: Thread) -> Result<(), TooCostly> {
        while let Some(inst) = job.program.code.get(thread.pc) {
            if thread.pc >= job.program.references_end {
                thread.binding = Binding::default();
            }
            thread.pc += 1;
            if !self.step(job, inst, &mut thread)? {
                return Ok(());
            }
        }
        if self.best.is_none_or(|best| thread.at > best.at) {
            self.best = Some(thread);
        }
        Ok(())
    }

    /// Carries out one instruction, and tells whether the thread goes on.
    #[inline]
    fn step(&mut self, job: &Job, inst: &Inst, thread: &mut Thread) -> Result<bool, TooCostly> {
        match *inst {
            Inst::Text(ref range) => {
                return Ok(thread.pass(job.text, &job.program.literals[range.clone()]));
            }
            Inst::Run { ref run, row } => return self.run(job.text, run, row, thread),
            Inst::Assert(assertion) => return Ok(holds(assertion, job.text, thread.at)),
            Inst::BackReference(group) => {
                let Some(span) = self.memo.span(thread.binding, group) else {
                    return Ok(false);
                };
                self.memo.spend(span.len() / 256)?;
                return Ok(thread.pass(job.original, &job.original[span]));
            }
            Inst::Save(slot) => self.save(job.program, slot, thread)?,
            Inst::Fork { first, second, row } => {
                if !self.memo.visit(row, thread.at, thread.binding)? {
                    return Ok(false);
                }
                self.postpone(Thread { pc: second, ..*thread }, thread.at);
                thread.pc = first;
            }
            Inst::Jump(target) => thread.pc = target,
            Inst::Gather => self.pending.push(Pending::Release),
            Inst::Gathered { row } => {
                if self.memo.visit(row, thread.at, thread.binding)? {
                    self.gathered.push(*thread);
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes as much of a run as leads to a new state, and postpones the shorter lengths.
    fn run(&mut self, text: &[u8], run: &Run, row: usize, thread: &mut Thread) -> Result<bool, TooCostly> {
        let member = |at: usize| text.get(at).is_some_and(|&byte| run.set.contains(byte));
        let lowest = thread.at + usize::from(run.min);
        if !(thread.at..lowest).all(member) || !self.memo.visit(row, lowest, thread.binding)? {
            return Ok(false);
        }
        let mut end = lowest;
        if run.max == UNBOUNDED {
            while member(end) && self.memo.visit(row, end + 1, thread.binding)? {
                end += 1;
            }
        } else {
            end += (lowest..thread.at + usize::from(run.max)).take_while(|&at| member(at)).count();
        }
        if end > lowest {
            self.postpone(Thread { at: end - 1, ..*thread }, lowest);
        }
        thread.at = end;
        Ok(true)
    }

    fn save(&mut self, program: &Program, slot: usize, thread: &mut Thread) -> Result<(), TooCostly> {
        if program.flavor.referenced.contains(slot / 2) {
            thread.binding = self.memo.bind(thread.binding, slot, thread.at)?;
        }
        if program.flavor.captures {
            self.saves.push(Save { slot, at: thread.at, previous: thread.save });
            thread.save = Some(self.saves.len() - 1);
        }
        Ok(())
    }
}

impl Thread {
    fn pass(&mut self, text: &[u8], expected: &[u8]) -> bool {
        let rest = &text[self.at..];
        self.at += expected.len();
        // Most attempts fail on the first byte, which is cheaper to see than to call `memcmp`.
        expected.is_empty() || (rest.first() == expected.first() && rest.starts_with(expected))
    }
}

fn holds(assertion: Assertion, text: &[u8], at: usize) -> bool {
    let (before, after) = (text[..at].last().copied(), text.get(at).copied());
    match assertion {
        Assertion::LineStart => matches!(before, None | Some(b'\n')),
        Assertion::LineEnd => matches!(after, None | Some(b'\n')),
        Assertion::WordStart => !before.is_some_and(is_name_byte) && after.is_some_and(is_name_byte),
        Assertion::WordEnd => before.is_some_and(is_name_byte) && !after.is_some_and(is_name_byte),
    }
}
