//! Matches a group of consecutive CHECK-DAGs: in any order, but never two on the same text.
//!
//! Each takes its first match, and after one that overlaps an earlier directive's it searches on
//! from the end of that. So that many equal patterns do not each pass over the matches of all
//! those before, a pattern remembers how far its searches are bound to be turned away.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Failed, Matcher};
use crate::directive::Directive;
use crate::regex::Program;

/// The matches of a group as `(end, start)`. Unless overlap is allowed, they are disjoint.
#[derive(Default)]
pub struct Taken(BTreeSet<(usize, usize)>);

impl Taken {
    /// The first match that overlaps `candidate`.
    fn obstacle(&self, candidate: &Range<usize>) -> Option<Range<usize>> {
        let &(end, start) = self.0.range((candidate.start + 1, 0)..).next()?;
        (start < candidate.end).then_some(start..end)
    }

    /// From the earliest start to the latest end.
    pub fn extent(&self) -> Range<usize> {
        let start = self.0.iter().map(|&(_, start)| start).min().unwrap_or_default();
        start..self.0.last().map_or(start, |&(end, _)| end)
    }

    /// The stretches between matches.
    fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let pairs = self.0.iter().zip(self.0.iter().skip(1));
        pairs.map(|(&(end, _), &(_, start))| end..start).filter(|gap| !gap.is_empty())
    }
}

/// For a pattern, a place that every search for it from the group's start gets to.
type Shortcuts = FxHashMap<Program, usize>;

impl<'a> Matcher<'a, '_> {
    pub(super) fn dag_group(&mut self, group: &'a [Directive<'a>], range: Range<usize>) -> Result<Taken, Failed> {
        let (mut taken, mut shortcuts) = (Taken::default(), Shortcuts::default());
        for directive in group {
            let found = self.free_match(directive, range.clone(), &taken, &mut shortcuts)?;
            taken.0.insert((found.end, found.start));
        }
        Ok(taken)
    }

    fn free_match(
        &mut self,
        directive: &'a Directive<'a>,
        mut range: Range<usize>,
        taken: &Taken,
        shortcuts: &mut Shortcuts,
    ) -> Result<Range<usize>, Failed> {
        // With -vv each discarded match is shown, so none may be skipped.
        let shows_discards = self.options.verbosity() > 1;
        let mut shortcut = self.finder.prepare(directive).ok().filter(|_| !shows_discards).cloned();
        if let Some(&start) = shortcut.as_ref().and_then(|program| shortcuts.get(program)) {
            range.start = start;
        }
        loop {
            let found = self.require(directive, 1, range.clone())?;
            let obstacle = taken.obstacle(&found).filter(|_| !self.options.allow_deprecated_dag_overlap);
            if shows_discards || obstacle.is_none() {
                self.reporter.found(directive, 1, found.clone(), &self.finder);
            }
            let Some(obstacle) = obstacle else {
                return Ok(found);
            };
            if shows_discards {
                self.reporter.discarded(directive, obstacle.clone());
            }
            range.start = obstacle.end;
            // A later match could come to lie before an obstacle that starts inside this one, and
            // a discarded match may have changed a variable that the pattern itself uses.
            shortcut = shortcut.filter(|program| {
                obstacle.start <= found.start && self.finder.prepare(directive).ok() == Some(program)
            });
            shortcuts.extend(shortcut.clone().map(|program| (program, range.start)));
        }
    }

    /// Warns of each of the NOTs around a group whose text lies between the group's matches.
    pub(super) fn lint_dag_group(&mut self, taken: &Taken, nots: impl Iterator<Item = &'a Directive<'a>>) {
        for directive in nots {
            if self.finder.prepare(directive).is_ok()
                && let Some(found) = taken.gaps().find_map(|gap| self.finder.search(directive, gap).ok()?)
            {
                self.reporter.hidden_in_dag_group(directive, found);
            }
        }
    }
}
