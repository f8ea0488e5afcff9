//! The search: which items each step is asked to remove, and the running of those candidates.
//!
//! A step's items are cut into chunks of one weight, which is halved until each chunk is one item. Chunks are tried
//! from the last to the first, so that a success leaves the numbers of the untried items as they were. Several run at
//! once, but the first in that order wins and those after it are forgotten, so the number of jobs changes nothing.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use rustc_hash::FxHashSet;

use super::draft::{Candidate, Draft, Size};
use super::property::{Property, without_numbers};
use super::steps::{LAST_STEP, LATE_STEPS, STEPS, Step};
use crate::mir::Source;

/// Why the search ended early.
pub enum Stop {
    /// With the status to exit with.
    Interrupted(u8),
    /// A message without a place.
    Failed(String),
}

pub enum Event<'e> {
    /// A candidate without the step's items of these numbers came to nothing.
    Rejected {
        step: &'static str,
        items: Range<usize>,
        reason: &'e str,
    },
    Improved {
        step: &'static str,
        best: &'e Candidate,
    },
    /// The step has gained all that it can for now, and that was something.
    Finished {
        step: &'static str,
        size: Size,
    },
}

/// It also gets the number of runs so far.
type Observer<'o> = &'o mut dyn FnMut(Event, usize) -> Result<(), Stop>;

pub struct Search<'s> {
    pub best: Candidate,
    /// How often the command has run, not counting runs whose result was forgotten.
    pub runs: usize,
    /// How many candidates were rejected for each reason.
    pub reasons: BTreeMap<String, usize>,
    property: &'s Property<'s>,
    /// Where each job puts its candidate. Not empty.
    files: &'s [PathBuf],
    /// The hashes of the rejected texts.
    rejected: FxHashSet<u64>,
}

/// What became of one chunk.
enum Trial {
    /// The candidate is no smaller, or is known.
    Pointless,
    Rejected {
        hash: u64,
        reason: String,
        has_run: bool,
    },
    Holds(Candidate),
}

impl<'s> Search<'s> {
    /// The property holds for `best`.
    pub fn new(best: Candidate, property: &'s Property, files: &'s [PathBuf]) -> Search<'s> {
        Search { best, runs: 1, reasons: BTreeMap::new(), property, files, rejected: FxHashSet::default() }
    }

    pub fn run(&mut self, observer: Observer) -> Result<(), Stop> {
        while self.round(STEPS, observer)? || self.round(LATE_STEPS, observer)? {}
        self.round(&[LAST_STEP], observer).map(drop)
    }

    /// Whether any of the steps gained.
    fn round(&mut self, steps: &[Step], observer: Observer) -> Result<bool, Stop> {
        let at_start = self.best.size;
        for step in steps {
            let before = self.best.size;
            let mut cursor = Some(Cursor { grain: usize::MAX, end: usize::MAX });
            while let Some(from) = cursor {
                cursor = self.improve(step, from, observer)?;
            }
            if self.best.size != before {
                observer(Event::Finished { step: step.name, size: self.best.size }, self.runs)?;
            }
        }
        Ok(self.best.size != at_start)
    }

    /// Tries the chunks from `cursor` on, until one can go. Returns where to go on from.
    fn improve(&mut self, step: &Step, cursor: Cursor, observer: Observer) -> Result<Option<Cursor>, Stop> {
        let text = self.best.text.clone();
        let source = Source::new("", text.as_bytes()).map_err(Stop::Failed)?;
        let draft = Draft::read(&source, self.property.choice).map_err(Stop::Failed)?;
        let chunks = cursor.chunks(&step.items(&draft));
        let (mut found, known) = (None, self.rejected.clone());
        let trier = Trier { step, draft: &draft, property: self.property, known: &known, limit: self.best.size };
        trier.in_order(&chunks, self.files, |chunk, trial| match trial {
            Trial::Pointless => Ok(()),
            Trial::Rejected { hash, reason, has_run } => {
                self.runs += usize::from(has_run);
                self.rejected.insert(hash);
                observer(Event::Rejected { step: step.name, items: chunk.items.clone(), reason: &reason }, self.runs)?;
                *self.reasons.entry(reason).or_default() += 1;
                Ok(())
            }
            Trial::Holds(candidate) => {
                (self.best, self.runs) = (candidate, self.runs + 1);
                found = Some(Cursor { grain: chunk.grain, end: chunk.items.start });
                observer(Event::Improved { step: step.name, best: &self.best }, self.runs)
            }
        })?;
        Ok(found)
    }
}

/// The chunks that are left: those of weight `grain` among the items before `end`, then all finer ones.
#[derive(Clone, Copy)]
struct Cursor {
    grain: usize,
    end: usize,
}

struct Chunk {
    grain: usize,
    items: Range<usize>,
}

impl Cursor {
    fn chunks(self, weights: &[usize]) -> Vec<Chunk> {
        let (mut chunks, mut seen) = (Vec::new(), FxHashSet::default());
        let total: usize = weights.iter().sum();
        let (mut grain, mut end) = (self.grain.min(total), self.end.min(weights.len()));
        while grain > 0 {
            while end > 0 {
                let (mut start, mut weight) = (end, 0);
                while start > 0 && weight < grain {
                    start -= 1;
                    weight += weights[start];
                }
                chunks.extend(seen.insert(start..end).then_some(Chunk { grain, items: start..end }));
                end = start;
            }
            (grain, end) = (if grain == 1 { 0 } else { grain.div_ceil(2) }, weights.len());
        }
        chunks
    }
}

/// Makes and tries the candidates of one step from one draft.
struct Trier<'t> {
    step: &'t Step,
    draft: &'t Draft<'t>,
    property: &'t Property<'t>,
    known: &'t FxHashSet<u64>,
    limit: Size,
}

impl Trier<'_> {
    /// Hands `record` the trial of each chunk in order, up to the first that holds. There is one job for each file.
    fn in_order(
        &self,
        chunks: &[Chunk],
        files: &[PathBuf],
        mut record: impl FnMut(&Chunk, Trial) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (next, end) = (&AtomicUsize::new(0), &AtomicUsize::new(chunks.len()));
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            for (file, sender) in files.iter().zip(std::iter::repeat_n(sender, files.len())).take(chunks.len()) {
                scope.spawn(move || {
                    let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    for number in numbers.take_while(|&number| number < end.load(Ordering::Relaxed)) {
                        let trial = self.try_without(chunks[number].items.clone(), file);
                        if matches!(trial, Ok(Trial::Holds(_)) | Err(_)) {
                            end.fetch_min(number, Ordering::Relaxed);
                        }
                        // The receiver has left if the outcome is settled.
                        let _ = sender.send((number, trial));
                    }
                });
            }
            let (mut early, mut arrivals) = (BTreeMap::new(), receiver.into_iter());
            for (number, chunk) in chunks.iter().enumerate() {
                while !early.contains_key(&number) {
                    early.extend([arrivals.next().expect("every chunk before the first success is tried")]);
                }
                let trial = early.remove(&number).expect("it has arrived")?;
                let holds = matches!(trial, Trial::Holds(_));
                record(chunk, trial).inspect_err(|_| end.store(0, Ordering::Relaxed))?;
                if holds {
                    break;
                }
            }
            Ok(())
        })
    }

    fn try_without(&self, items: Range<usize>, file: &Path) -> Result<Trial, Stop> {
        if let Some(status) = self.property.command.interrupt.status() {
            return Err(Stop::Interrupted(status));
        }
        let mut draft = self.draft.clone();
        self.step.apply(&mut draft, items);
        if draft.functions.is_empty() {
            return Ok(Trial::Pointless);
        }
        let text = draft.print();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&text);
        if self.known.contains(&hash) {
            return Ok(Trial::Pointless);
        }
        Ok(match Candidate::check(text, self.property.choice) {
            Err(fault) => {
                Trial::Rejected { hash, reason: format!("not valid: {}", without_numbers(&fault)), has_run: false }
            }
            Ok(candidate) if candidate.size >= self.limit => Trial::Pointless,
            Ok(candidate) => match self.property.judge(&candidate.text, file)? {
                Some(rejection) => Trial::Rejected { hash, reason: rejection.reason, has_run: true },
                None => Trial::Holds(candidate),
            },
        })
    }
}
