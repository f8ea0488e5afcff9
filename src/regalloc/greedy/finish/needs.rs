//! Which of the places that hold a variable are read later. A fill or a constant that feeds none is left out.

use smallvec::SmallVec;

use super::timeline::{Action, Source, Timeline};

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

    /// Returns whether it is new.
    #[inline]
    fn add(&mut self, source: Source) -> bool {
        let is_new = !matches!(source, Source::Constant(_)) && !self.contains(source);
        if is_new {
            self.0.push(source);
        }
        is_new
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
            Action::Feed { reg, .. } => _ = self.add(Source::Register(*reg)),
            Action::Read { source, .. } => _ = self.add(*source),
            Action::Write { reg, is_needed, .. } => {
                *is_needed |= reg.is_some_and(|reg| self.contains(Source::Register(reg)));
                self.0.clear();
            }
            _ => {}
        }
    }
}

/// Marks the fills and writes that are needed, and leaves marked those that were. Returns the needs at the end of each
/// visit. Only debug instructions ask whether the slot is among them, so without those it is not followed.
pub fn mark(timeline: &mut Timeline) -> Vec<Needs> {
    let mut ends: Vec<Needs> = timeline.visits.iter().map(|_| Needs::default()).collect();
    let mut is_due: Vec<bool> = timeline
        .visits
        .iter()
        .map(|visit| !timeline.events[visit.events()].iter().all(|event| event.action.is_idle()))
        .collect();
    while is_due.contains(&true) {
        for position in (0..ends.len()).rev() {
            let visit = timeline.ranked(position);
            if !std::mem::take(&mut is_due[visit]) {
                continue;
            }
            let mut needs = Needs(SmallVec::from_slice(&ends[visit].0));
            let events = &mut timeline.events[timeline.visits[visit].events()];
            for event in events.iter_mut().rev() {
                needs.step_back(&mut event.action);
            }
            for &source in needs.0.iter().filter(|&&source| source != Source::Slot || timeline.has_notes) {
                for pred in timeline.before(visit) {
                    is_due[pred] |= ends[pred].add(source);
                }
            }
        }
    }
    ends
}
