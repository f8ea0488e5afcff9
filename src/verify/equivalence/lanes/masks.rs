//! One lane's bit of each scalar that the execution mask is computed from, as BEFORE computes it.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::target::Formula;
use crate::verify::equivalence::cells::Cell;
use crate::verify::equivalence::program::{Content, Input, Moment, Op, Output, Program};
use crate::verify::equivalence::rules::Rules;

/// How many lanes share a scalar register.
const WORD: u32 = 32;

/// Where a word of a mask may be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Word {
    pub cell: Cell,
    pub start: u32,
    /// The lane of a vector register in which it is parked.
    lane: Option<i64>,
}

#[derive(Clone, PartialEq)]
enum Term {
    Known(bool),
    /// It differs from lane to lane, in ways that are all possible.
    Any,
    /// An instruction that is not understood computes it.
    Unknown,
    Word(Word),
    Not(Box<Term>),
    And(Box<[Term; 2]>),
    Xor(Box<[Term; 2]>),
}

impl Term {
    fn not(self) -> Term {
        if let Term::Known(value) = self { Term::Known(!value) } else { Term::Not(self.into()) }
    }

    fn and(self, other: Term) -> Term {
        if [&self, &other].contains(&&Term::Known(false)) {
            Term::Known(false)
        } else {
            Term::And([self, other].into())
        }
    }

    fn or(self, other: Term) -> Term {
        self.not().and(other.not()).not()
    }

    fn of_constant(value: i64) -> Term {
        match value as i32 {
            0 => Term::Known(false),
            -1 => Term::Known(true),
            _ => Term::Any,
        }
    }

    fn add_words(&self, words: &mut Vec<Word>) {
        match self {
            Term::Word(word) => words.push(*word),
            Term::Not(inner) => inner.add_words(words),
            Term::And(both) | Term::Xor(both) => both.iter().for_each(|term| term.add_words(words)),
            Term::Known(_) | Term::Any | Term::Unknown => {}
        }
    }
}

/// A write of a word.
struct Step {
    at: Moment,
    reads_at: Moment,
    word: Word,
    term: Term,
}

/// All the writes that one half of the execution mask depends on, in order.
pub struct Steps {
    pub mask: Word,
    steps: Vec<Step>,
    /// The words that may hold more than copies of the function's arguments.
    computed: FxHashSet<Word>,
}

/// What a write to the execution mask depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    AllOn,
    /// Beside the old mask, only on what may be anything. So a lane whose fate is not known may really go either way.
    Free,
    /// On other masks, of which too little may be known.
    Computed,
    Unknown,
}

impl Steps {
    pub fn new(rules: &Rules, mask: Cell) -> Steps {
        let (program, mask) = (&rules.programs[0], Word { cell: mask, start: 0, lane: None });
        let mut steps: Vec<Step> = early_steps(rules, mask);
        let (mut pending, mut seen) = (vec![mask], FxHashSet::default());
        for step in steps.iter() {
            step.term.add_words(&mut pending);
        }
        while let Some(word) = pending.pop() {
            if !seen.insert(word) {
                continue;
            }
            for &at in rules.histories[0].writes_of(word.cell) {
                if let Some((reads_at, term)) = written(program, word, at, mask) {
                    term.add_words(&mut pending);
                    steps.push(Step { at, reads_at, word, term });
                }
            }
        }
        steps.sort_by_key(|step| (step.at, step.word));
        let computed = computed_words(&steps, mask);
        Steps { mask, steps, computed }
    }

    fn within(&self, from: Moment, to: Moment) -> &[Step] {
        &self.steps
            [self.steps.partition_point(|step| step.at <= from)..self.steps.partition_point(|step| step.at <= to)]
    }

    /// That of the last write to the mask after `from`, up to `to`.
    pub fn nature(&self, from: Moment, to: Moment) -> Nature {
        match self.within(from, to).iter().rfind(|step| step.word == self.mask).map(|step| &step.term) {
            Some(Term::Known(true)) => Nature::AllOn,
            Some(Term::Unknown) => Nature::Unknown,
            Some(term) if self.is_free(term) => Nature::Free,
            _ => Nature::Computed,
        }
    }

    fn is_free(&self, term: &Term) -> bool {
        let mut words = Vec::new();
        term.add_words(&mut words);
        words.iter().all(|word| *word == self.mask || !self.computed.contains(word))
    }

    /// Runs the writes after `from`, up to `to`.
    pub fn run(&self, from: Moment, to: Moment, bits: &mut Bits) {
        // The results of one instruction, and of the phis of one block, are all computed before any is written.
        let mut results: SmallVec<[(Moment, Word, Bit); 4]> = SmallVec::new();
        for step in self.within(from, to) {
            let due = results.partition_point(|&(at, ..)| at <= step.reads_at);
            for (_, word, bit) in results.drain(..due) {
                bits.set(word, bit);
            }
            // Round a loop, the unknowns of this step are new ones.
            let mut next = Unknown { at: step.at, word: step.word.start, number: 0 };
            bits.0.retain(|(_, bit)| !matches!(bit, Bit::Same(old, _) if (old.at, old.word) == (next.at, next.word)));
            results.push((step.at, step.word, bits.evaluate(&step.term, &mut next)));
        }
        for (_, word, bit) in results {
            bits.set(word, bit);
        }
    }
}

fn computed_words(steps: &[Step], mask: Word) -> FxHashSet<Word> {
    let (mut pending, mut copies) = (vec![mask], FxHashMap::<Word, Vec<Word>>::default());
    for step in steps {
        match step.term {
            Term::Word(source) => copies.entry(source).or_default().push(step.word),
            _ => pending.push(step.word),
        }
    }
    let mut computed = FxHashSet::default();
    while let Some(word) = pending.pop() {
        computed.insert(word);
        pending.extend(copies.remove(&word).into_iter().flatten());
    }
    computed
}

/// The lanes that come back at the top of a block, for a terminator that has yet to be expanded.
fn early_steps(rules: &Rules, mask: Word) -> Vec<Step> {
    let program = &rules.programs[0];
    let early = program.switches.iter().filter(|switch| switch.is_at_top).map(|switch| {
        let op = program.ops_in(program.node_at(switch.at)).map(|op| program.op(op)).find(|op| op.inst == switch.inst);
        let woken = op.and_then(|op| {
            let index = program.function.target.lane_logic(op.opcode).wakes_at_top?;
            let Term::Word(word) = operand(program, op, index, half(program, mask)) else { return None };
            let writes = rules.histories[0].writes_of(word.cell);
            writes.iter().all(|at| !(switch.at..=op.at).contains(at)).then_some(Term::Word(word))
        });
        Step {
            at: switch.at,
            reads_at: switch.at - 1,
            word: mask,
            term: woken.map_or(Term::Unknown, |woken| Term::Word(mask).or(woken)),
        }
    });
    early.collect()
}

/// Which word of the execution mask `word` is, if any.
fn position_in_mask(program: &Program, cell: Cell) -> Option<usize> {
    let target = &program.function.target;
    target.pieces(target.wave_mask()?).iter().position(|piece| Cell::from(piece.whole.unit.0) == cell)
}

fn half(program: &Program, mask: Word) -> usize {
    position_in_mask(program, mask.cell).expect("it is a word of the mask")
}

/// What the write at the moment `at` gives `word`, and when it reads. `None` if it leaves the word alone.
fn written(program: &Program, word: Word, at: Moment, mask: Word) -> Option<(Moment, Term)> {
    let write = program.write(at);
    if write.span.start >= word.start + WORD || write.span.end() <= word.start {
        return None;
    }
    if write.span.start > word.start || write.span.end() < word.start + WORD {
        return Some((at - 1, Term::Unknown));
    }
    let skipped = word.start - write.span.start;
    Some(match write.content {
        Content::Constant(value) => (at - 1, Term::of_constant(value >> skipped.min(63))),
        Content::Copy { cell, start, at } => (at, Term::Word(Word { cell, start: start + skipped, ..word })),
        Content::Result { output: Output::Clobbered, .. } if word == mask => return None,
        Content::Result { op, output, start } => {
            let op = program.op(op);
            (op.at, computed(program, op, output, ((start + skipped) / WORD) as usize, word).unwrap_or(Term::Unknown))
        }
        _ => (at - 1, Term::Unknown),
    })
}

/// Word `position` of a result of `op`, which lands in `word`.
fn computed(program: &Program, op: &Op, output: Output, position: usize, word: Word) -> Option<Term> {
    let target = &program.function.target;
    if let Some(parks) = target.parks_scalar(op.opcode) {
        let lane = program.inputs(op).get(2)?.as_imm()?;
        let (index, lane) = match word.lane {
            None if !parks => (1, Some(lane)),
            Some(wanted) if parks => {
                if wanted == lane {
                    (1, None)
                } else {
                    (3, word.lane)
                }
            }
            _ => return None,
        };
        let Term::Word(source) = operand(program, op, index, 0) else { return None };
        return Some(Term::Word(Word { lane, ..source }));
    }
    let logic = target.lane_logic(op.opcode);
    let (formula, position) = match output {
        _ if word.lane.is_some() => return None,
        Output::Explicit(0) => (logic.result?, position),
        Output::Implicit(_) => (logic.mask?, position_in_mask(program, word.cell)?),
        _ => return None,
    };
    Some(instantiate(program, op, formula, position))
}

fn instantiate(program: &Program, op: &Op, formula: &Formula, position: usize) -> Term {
    let term = |formula| instantiate(program, op, formula, position);
    match *formula {
        Formula::Operand(index) => operand(program, op, index, position),
        Formula::Mask => {
            let target = &program.function.target;
            let piece = target.wave_mask().and_then(|mask| target.pieces(mask).get(position));
            piece.map_or(Term::Unknown, |piece| {
                Term::Word(Word { cell: piece.whole.unit.0.into(), start: 0, lane: None })
            })
        }
        Formula::Any => Term::Any,
        Formula::Not(inner) => term(inner).not(),
        Formula::And(a, b) => term(a).and(term(b)),
        Formula::Or(a, b) => term(a).or(term(b)),
        Formula::Xor(a, b) => Term::Xor([term(a), term(b)].into()),
    }
}

fn operand(program: &Program, op: &Op, index: usize, position: usize) -> Term {
    let Some(input) = program.inputs(op).get(index) else { return Term::Unknown };
    match (input, input.as_imm()) {
        // How a literal is extended depends on the opcode, but these two are never literals.
        (_, Some(value @ (0 | -1))) => Term::of_constant(value),
        (Input::Register { .. }, _) if input.read_at().is_some() => {
            let span = program.spans(input).get(position).copied().filter(|span| span.len == WORD);
            span.map_or(Term::Any, |span| Term::Word(Word { cell: span.cell, start: span.start, lane: None }))
        }
        _ => Term::Any,
    }
}

/// A bit that is not known, named after the step that met it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unknown {
    at: Moment,
    word: u32,
    number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bit {
    Known(bool),
    /// The unknown if true, and its opposite if false.
    Same(Unknown, bool),
}

impl Bit {
    fn flipped(self, flips: bool) -> Bit {
        match self {
            Bit::Known(value) => Bit::Known(value ^ flips),
            Bit::Same(unknown, sense) => Bit::Same(unknown, sense ^ flips),
        }
    }
}

/// What is known of one lane's bits, sorted by word.
#[derive(Clone, Default, PartialEq)]
pub struct Bits(Vec<(Word, Bit)>);

impl Bits {
    pub fn get(&self, word: Word) -> Option<Bit> {
        self.0.binary_search_by_key(&word, |&(word, _)| word).ok().map(|index| self.0[index].1)
    }

    pub fn set(&mut self, word: Word, bit: Bit) {
        match self.0.binary_search_by_key(&word, |&(word, _)| word) {
            Ok(index) => self.0[index].1 = bit,
            Err(index) => self.0.insert(index, (word, bit)),
        }
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(Word) -> bool) {
        self.0.retain(|&(word, _)| keeps(word));
    }

    /// Keeps what `other` says too, and returns whether anything was lost.
    pub fn meet(&mut self, other: &Bits) -> bool {
        let count = self.0.len();
        self.0.retain(|&(word, bit)| other.get(word) == Some(bit));
        self.0.len() < count
    }

    /// What follows if `word` has this value.
    pub fn assuming(&self, word: Word, value: bool) -> Bits {
        let mut bits = self.clone();
        if let Some(Bit::Same(unknown, sense)) = self.get(word) {
            for (_, bit) in &mut bits.0 {
                if let Bit::Same(other, its_sense) = *bit
                    && other == unknown
                {
                    *bit = Bit::Known(value == (sense == its_sense));
                }
            }
        }
        bits.set(word, Bit::Known(value));
        bits
    }

    fn evaluate(&mut self, term: &Term, next: &mut Unknown) -> Bit {
        let known = match term {
            Term::Known(value) => Some(Bit::Known(*value)),
            Term::Any | Term::Unknown => None,
            Term::Word(word) => self.get(*word),
            Term::Not(inner) => Some(self.evaluate(inner, next).flipped(true)),
            Term::And(both) => match both.each_ref().map(|term| self.evaluate(term, next)) {
                [Bit::Known(value), other] | [other, Bit::Known(value)] => {
                    Some(if value { other } else { Bit::Known(false) })
                }
                [a, b] if a == b => Some(a),
                [a, b] => (a == b.flipped(true)).then_some(Bit::Known(false)),
            },
            Term::Xor(both) => match both.each_ref().map(|term| self.evaluate(term, next)) {
                [Bit::Known(value), other] | [other, Bit::Known(value)] => Some(other.flipped(value)),
                [Bit::Same(a, sense), Bit::Same(b, other)] => (a == b).then_some(Bit::Known(sense != other)),
            },
        };
        known.unwrap_or_else(|| {
            next.number += 1;
            let fresh = Bit::Same(*next, true);
            if let Term::Word(word) = term {
                self.set(*word, fresh);
            }
            fresh
        })
    }
}
