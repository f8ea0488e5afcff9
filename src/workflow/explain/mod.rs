//! Why values were spilled, in any allocation that the checker proves.
//!
//! The checker tells which value each register and slot holds at each point. From that, `occupancy` says which
//! registers are taken, and `stays` cuts the spill code into the stays of values in memory. `causes` looks for a
//! register that is free for all of a stay, or else asks `tightness` for the point that stood in the way. `trials` tests
//! each free register by making the change, which `rewrite` does. `describe` puts the result into the types of `spills`,
//! and `report` prints them.

mod causes;
pub mod decisions;
mod describe;
mod occupancy;
pub mod report;
mod rewrite;
pub mod spills;
mod stays;
mod tightness;
mod trials;

use std::collections::BTreeMap;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::{self, Lines, Span};
use super::overhead::{Overhead, slot_accesses};
use crate::analysis::{Dominators, Frequencies, loop_depths};
use crate::mir::{BlockId, Function, VReg};
use crate::pass::Record;
use crate::verify::equivalence::{self, Holdings, SlotAccess, Storage, Verdict};
use causes::Causes;
use describe::Describer;
use occupancy::Occupancy;
use spills::{Cause, Spill};
use stays::Stay;
use trials::{Outcome, Trials};

/// The file that AFTER was read from, so that messages can point into it.
pub struct MirFile<'a> {
    text: &'a str,
    newlines: Vec<usize>,
}

impl<'a> MirFile<'a> {
    pub fn new(text: &'a str) -> MirFile<'a> {
        MirFile { text, newlines: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    fn line_at(&self, offset: u32) -> usize {
        1 + self.newlines.partition_point(|&newline| newline < offset as usize)
    }

    /// The `bb.7` of a label. Reading numbers the blocks anew.
    fn block_at(&self, offset: u32) -> Option<&'a str> {
        let label = self.text.get(offset as usize..)?;
        Some(&label[..3 + label.strip_prefix("bb.")?.bytes().take_while(u8::is_ascii_digit).count()])
    }
}

#[derive(Default)]
pub struct Request<'r> {
    pub file: Option<&'r MirFile<'r>>,
    /// Those of the passes that made AFTER.
    pub decisions: &'r [Record],
    /// Whether [`Explanation::improved`] is wanted.
    pub improves: bool,
}

pub struct Explanation<'f> {
    /// The costliest first.
    pub spills: Vec<Spill>,
    /// AFTER without the avoidable stays that can go together, if it has any. It is proved.
    pub improved: Option<Function<'f>>,
}

pub fn has_spill_code(function: &Function) -> bool {
    function.all_insts().any(|inst| slot_accesses(function, inst).next().is_some())
}

/// Whether the registers that are spilled and reloaded are physical ones. Other kinds may await a later round.
pub fn is_rewritten(function: &Function) -> bool {
    let mut spill_code = function.all_insts().filter(|&inst| slot_accesses(function, inst).next().is_some());
    spill_code.all(|inst| function.regs(inst).all(|operand| operand.reg.virt().is_none()))
}

/// An allocation that has been proved.
pub struct Allocation<'f> {
    before: &'f Function<'f>,
    after: &'f Function<'f>,
    pub lines: Lines,
    pub holdings: Holdings,
    occupancy: Occupancy<'f>,
    depths: IndexVec<BlockId, u32>,
    frequencies: Frequencies,
}

impl<'f> Allocation<'f> {
    /// The error is the verdict on a function that is not proved. `before` must be well formed.
    pub fn prove(before: &'f Function<'f>, after: &'f Function<'f>) -> Result<Allocation<'f>, Verdict> {
        let (verdict, holdings) = equivalence::locate(before, after);
        if verdict.finding().is_some() {
            return Err(verdict);
        }
        let (lines, dominators) = (Lines::new(after), Dominators::new(after));
        let (occupancy, frequencies) =
            (Occupancy::new(after, &lines, &holdings.ranges), Frequencies::new(after, &dominators));
        let depths = loop_depths(after, &dominators);
        Ok(Allocation { before, after, lines, holdings, occupancy, depths, frequencies })
    }

    /// What kind of spill code an access is, and what it adds to the score.
    fn overhead(&self, &SlotAccess { inst, loads, stores, .. }: &SlotAccess) -> (Overhead, f64) {
        let kind = match Overhead::of(self.after, inst) {
            Some(plain @ (Overhead::Spill | Overhead::Reload)) => plain,
            _ => Overhead::Fold { loads, stores },
        };
        (kind, kind.weight() * f64::from(self.frequencies[self.after.parent(inst)]))
    }

    /// The name of the variable of each value that has one.
    pub fn variables(&self) -> FxHashMap<VReg, String> {
        let (mut describer, mut asked, mut names) =
            (Describer::new(self, None), FxHashSet::default(), FxHashMap::default());
        for holding in &self.holdings.ranges {
            if let (Storage::Register(reg), Some(value)) = (holding.place, holding.value)
                && asked.insert(value.reg)
            {
                // The last line above the one that reads it.
                let [start, end] = self.lines.span(self.after, holding.from, holding.until);
                let point = start.max(end.saturating_sub(4));
                names.extend(describer.variable(value, reg, point).map(|name| (value.reg, name)));
            }
        }
        names
    }

    pub fn explain(&self, request: &Request) -> Explanation<'f> {
        let mut stays = stays::find(self.after, &self.lines, &self.holdings, &self.occupancy);
        let cost = |stay: &Stay| stay.accesses.iter().map(|access| self.overhead(access).1).sum::<f64>();
        // Costs are not negative, so their bits sort as they do.
        stays.sort_by_cached_key(|stay| std::cmp::Reverse(cost(stay).to_bits()));
        let mut causes = Causes::new(self);
        let choices: Vec<_> = stays.iter().map(|stay| causes.choice(stay)).collect();
        let vacancies = stays.iter().zip(&choices).map(|(stay, choice)| causes.vacancies(stay, choice)).collect();
        let trials = Trials::run(self, &stays, vacancies);
        let mut by_value: BTreeMap<VReg, Vec<usize>> = BTreeMap::new();
        for (index, stay) in stays.iter().enumerate() {
            by_value.entry(stay.value.reg).or_default().push(index);
        }
        let in_registers = self.spans_in_registers(|reg| by_value.contains_key(&reg));
        let mut decisions = decisions::by_value(self.before, request.decisions, |reg| by_value.contains_key(&reg));
        let mut describer = Describer::new(self, request.file);
        let mut spills = Vec::new();
        for (reg, indexes) in by_value {
            let mut described = Vec::new();
            for &index in &indexes {
                let (stay, choice) = (&stays[index], &choices[index]);
                described.push(match &trials.outcomes[index] {
                    Outcome::Proved { vacancy } => describer.avoidable(stay, *vacancy),
                    Outcome::Failed { vacancy, reason } => {
                        describer.unproved(stay, vacancy.map(|(_, reg)| reg), reason.as_deref())
                    }
                    Outcome::Untried => {
                        // Where one part of a tuple is in a register, another may still have to be in memory.
                        let own = in_registers.get(&(reg, stay.value.element)).map_or(&[][..], Vec::as_slice);
                        describer.forced(stay, choice, &causes.obstacle(stay, choice, own))
                    }
                });
            }
            described.sort_by_key(|stay| stay.cause == Cause::Avoidable);
            let own: Vec<&Stay> = indexes.iter().map(|&index| &stays[index]).collect();
            spills.push(self.spill(&mut describer, &own, described, decisions.remove(&reg).unwrap_or_default()));
        }
        spills.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        Explanation { spills, improved: request.improves.then(|| trials.improved()).flatten() }
    }

    /// For each element of some values, where it is in a register.
    fn spans_in_registers(&self, is_wanted: impl Fn(VReg) -> bool) -> FxHashMap<(VReg, u32), Vec<Span>> {
        let mut found: FxHashMap<(VReg, u32), Vec<Span>> = FxHashMap::default();
        for holding in &self.holdings.ranges {
            if let (Storage::Register(_), Some(value)) = (holding.place, holding.value)
                && is_wanted(value.reg)
            {
                let span = self.lines.span(self.after, holding.from, holding.until);
                found.entry((value.reg, value.element)).or_default().push(span);
            }
        }
        for spans in found.values_mut() {
            lines::merge(spans);
        }
        found
    }

    fn spill(
        &self,
        describer: &mut Describer,
        own: &[&Stay],
        stays: Vec<spills::Stay>,
        decisions: Vec<Record>,
    ) -> Spill {
        let (reg, (variables, computed)) = (own[0].value.reg, describer.provenance(own));
        let mut lines = std::mem::take(&mut describer.lines);
        lines.extend(variables.iter().filter_map(|variable| variable.declared.clone()).chain(computed.clone()));
        let mut names: Vec<String> = Vec::new();
        for variable in &variables {
            if !names.contains(&variable.name) {
                names.push(variable.name.clone());
            }
        }
        let mut names = names.into_iter();
        Spill {
            function: self.after.name.to_string(),
            value: describe::spelling(self.before, reg),
            reg,
            class: self.before.class_of(reg).map_or("", |class| self.before.target.class_name(class)),
            variable: names.next(),
            other_variables: names.collect(),
            source: variables.first().and_then(|variable| variable.declared.clone()).or(computed),
            cost: stays.iter().map(|stay| stay.cost).sum(),
            cause: stays[0].cause,
            file: stays[0].forced_at.as_ref().map(|line| line.file.clone()),
            line: stays[0].forced_at.as_ref().map(|line| line.line),
            stays,
            decisions,
            lines,
        }
    }
}
