//! Which of the places that hold a variable are read later. A fill or a constant that feeds none is left out.

use smallvec::SmallVec;

use super::timeline::{Action, Agenda, Source, Timeline};
use crate::mir::Function;

/// Registers, and the slot.
#[derive(Clone, Default)]
pub struct Needs(SmallVec<[Source; 3]>);

impl Needs {
    pub fn contains(&self, source: Source) -> bool {
        self.0.contains(&source)
    }

    /// A register if there is one, else the slot.
    pub fn best(&self) -> Option<Source> {
        self.0.iter().copied().min_by_key(|&source| source == Source::Slot)
    }

    fn add(&mut self, source: Source) {
        if !matches!(source, Source::Constant(_)) && !self.contains(source) {
            self.0.push(source);
        }
    }

    fn remove(&mut self, source: Source) -> bool {
        self.0.iter().position(|&other| other == source).map(|index| self.0.remove(index)).is_some()
    }

    /// Turns the needs after `action` into those before it, and notes in it whether it is needed.
    pub fn step_back(&mut self, action: &mut Action) {
        match action {
            Action::MayStore { from: Some(from), is_chosen: true } => {
                self.remove(Source::Slot);
                self.add(Source::Register(*from));
            }
            Action::Fill { reg, source, is_needed } if *source != Source::Register(*reg) => {
                *is_needed |= self.remove(Source::Register(*reg));
                if *is_needed {
                    self.add(*source);
                }
            }
            Action::Read { source, .. } => self.add(*source),
            Action::Write { reg, is_needed, .. } => {
                *is_needed |= reg.is_some_and(|reg| self.contains(Source::Register(reg)));
                self.0.clear();
            }
            _ => {}
        }
    }
}

/// Marks the fills and writes that are needed, and leaves marked those that were. Returns the needs at the end of each
/// visit.
pub fn mark(function: &Function, timeline: &mut Timeline) -> Vec<Needs> {
    let mut ends = vec![Needs::default(); timeline.visits.len()];
    Agenda::run(ends.len(), false, |visit, agenda| {
        let mut needs = ends[visit].clone();
        let events = &mut timeline.events[timeline.visits[visit].events.clone()];
        events.iter_mut().rev().for_each(|event| needs.step_back(&mut event.action));
        agenda.add(timeline.before(function, visit).filter(|&pred| {
            let count = ends[pred].0.len();
            needs.0.iter().for_each(|&source| ends[pred].add(source));
            ends[pred].0.len() > count
        }));
    });
    ends
}
