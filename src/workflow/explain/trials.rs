//! Testing the claim that a spill is avoidable: the value stays in the free register, and the checker proves the result.
//!
//! Each claim is about the allocation as it is, so two may name the same register. Those that do not clash are made
//! together and share one proof, which keeps the number of proofs near the number of values that are in memory at once.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Allocation;
use super::causes::Vacancy;
use super::rewrite::{self, Rewrite};
use super::stays::Stay;
use crate::mir::Function;
use crate::target::{PhysReg, Unit};
use crate::verify::equivalence::{self, Verdict};

/// How many registers are tried for a stay. What fails for one mostly fails for all.
const ATTEMPTS: usize = 3;

pub enum Outcome {
    /// No register is free.
    Untried,
    /// `vacancy` is `None` if the stay was deleted.
    Proved { vacancy: Option<(Vacancy, PhysReg)> },
    /// With the checker's reason, or `None` if an instruction has no form that takes the register.
    Failed { vacancy: Option<(Vacancy, PhysReg)>, reason: Option<String> },
}

struct Trial {
    stay: usize,
    vacancy: Option<(Vacancy, PhysReg)>,
    rewrite: Rewrite,
}

/// Trials whose registers are not needed at the same time.
#[derive(Default)]
struct Batch {
    trials: Vec<Trial>,
    taken: FxHashMap<Unit, FixedBitSet>,
}

impl Batch {
    fn has_room(&self, function: &Function, stay: &Stay, reg: PhysReg) -> bool {
        let mut taken = function.target.units(reg).filter_map(|unit| self.taken.get(&unit));
        !taken.any(|points| {
            stay.spans.iter().any(|&[start, end]| points.contains_any_in_range(start as usize..end as usize))
        })
    }

    fn add(&mut self, allocation: &Allocation, stay: &Stay, trial: Trial) {
        for unit in trial.rewrite.reg.into_iter().flat_map(|reg| allocation.after.target.units(reg)) {
            let points = 4 * allocation.lines.labels.len();
            let taken = self.taken.entry(unit).or_insert_with(|| FixedBitSet::with_capacity(points));
            for &[start, end] in &stay.spans {
                taken.insert_range(start as usize..end as usize);
            }
        }
        self.trials.push(trial);
    }
}

pub struct Trials<'t, 'f> {
    allocation: &'t Allocation<'f>,
    stays: &'t [Stay],
    /// By stay.
    pub outcomes: Vec<Outcome>,
    /// Proved ones that do not clash, the costliest first.
    together: Vec<Trial>,
}

impl<'t, 'f> Trials<'t, 'f> {
    /// `stays` come the costliest first, and `vacancies` has the free registers of each.
    pub fn run(allocation: &'t Allocation<'f>, stays: &'t [Stay], mut vacancies: Vec<Vec<(Vacancy, PhysReg)>>) -> Self {
        let outcomes = stays.iter().map(|_| Outcome::Untried).collect();
        let mut trials = Trials { allocation, stays, outcomes, together: Vec::new() };
        let mut open: Vec<usize> = (0..stays.len()).collect();
        for attempt in 0..ATTEMPTS {
            let batches = trials.plan(&std::mem::take(&mut open), &mut vacancies);
            let failures: Vec<_> = batches.par_iter().map(|batch| trials.failures(&batch.trials)).collect();
            for (number, (batch, failures)) in batches.into_iter().zip(failures).enumerate() {
                for (Trial { stay, vacancy, rewrite }, reason) in batch.trials.into_iter().zip(failures) {
                    if reason.is_some() {
                        trials.note_failure(stay, vacancy, reason);
                        open.extend(vacancy.map(|_| stay));
                        continue;
                    }
                    trials.outcomes[stay] = Outcome::Proved { vacancy };
                    if attempt == 0 && number == 0 {
                        trials.together.push(Trial { stay, vacancy, rewrite });
                    }
                }
            }
        }
        trials
    }

    /// A register that is empty throughout tells more than one that seemed to hold the same value.
    fn note_failure(&mut self, stay: usize, vacancy: Option<(Vacancy, PhysReg)>, reason: Option<String>) {
        if matches!(self.outcomes[stay], Outcome::Untried) && !matches!(vacancy, Some((Vacancy::Own, _))) {
            self.outcomes[stay] = Outcome::Failed { vacancy, reason };
        }
    }

    /// Gives each of the `open` stays one of its best registers, and strikes that from its `vacancies`.
    fn plan(&mut self, open: &[usize], vacancies: &mut [Vec<(Vacancy, PhysReg)>]) -> Vec<Batch> {
        let (allocation, mut batches) = (self.allocation, vec![Batch::default()]);
        for &index in open {
            let (stay, vacancies) = (&self.stays[index], &mut vacancies[index]);
            if stay.spans.is_empty() {
                batches[0].add(
                    allocation,
                    stay,
                    Trial { stay: index, vacancy: None, rewrite: Rewrite::deletion(stay) },
                );
                continue;
            }
            while let Some(&(best, _)) = vacancies.first() {
                let room_in = |batch: &Batch| {
                    let mut equals = vacancies.iter().take_while(|&&(vacancy, _)| vacancy == best);
                    equals.position(|&(_, reg)| batch.has_room(allocation.after, stay, reg))
                };
                let found = batches.iter().enumerate().find_map(|(number, batch)| Some((number, room_in(batch)?)));
                let (number, position) = found.unwrap_or((batches.len(), 0));
                let vacancy = vacancies.remove(position);
                let Some(rewrite) = Rewrite::new(allocation.after, stay, vacancy.1) else {
                    self.note_failure(index, Some(vacancy), None);
                    continue;
                };
                batches.resize_with(batches.len().max(number + 1), Batch::default);
                batches[number].add(allocation, stay, Trial { stay: index, vacancy: Some(vacancy), rewrite });
                break;
            }
        }
        batches
    }

    /// For each of `trials`, why it is not proved.
    fn failures(&self, trials: &[Trial]) -> Vec<Option<String>> {
        if trials.is_empty() {
            return Vec::new();
        }
        match (equivalence::check(self.allocation.before, &self.rewritten(trials)).finding(), trials) {
            (None, _) => vec![None; trials.len()],
            (Some(finding), [_]) => vec![Some(finding.reason.clone())],
            (Some(_), _) => {
                let (first, second) = trials.split_at(trials.len() / 2);
                [self.failures(first), self.failures(second)].concat()
            }
        }
    }

    fn rewritten(&self, trials: &[Trial]) -> Function<'f> {
        let mut function = self.allocation.after.clone();
        for trial in trials {
            trial.rewrite.apply(&mut function, &self.allocation.lines, &self.stays[trial.stay]);
        }
        function
    }

    /// The allocation without as many of its avoidable stays as can go at once, if there are any. It is proved.
    pub fn improved(&self) -> Option<Function<'f>> {
        // Those that were proved in separate halves may yet fail together.
        let counts = std::iter::successors(Some(self.together.len()), |count| Some(count / 2));
        counts.take_while(|&count| count > 0).find_map(|count| {
            let (trials, mut function) = (&self.together[..count], self.rewritten(&self.together[..count]));
            let slots: FixedBitSet = trials.iter().map(|it| self.stays[it.stay].accesses[0].slot as usize).collect();
            rewrite::forget_slots(&mut function, |slot| slots.contains(slot as usize));
            matches!(equivalence::check(self.allocation.before, &function), Verdict::Proved).then_some(function)
        })
    }
}
