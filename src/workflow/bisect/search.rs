//! The search for a set of suspects that fails, and that passes without any one of them.
//!
//! A binary search finds the shortest prefix of the suspects that fails. Its last member is a culprit. If that does not
//! fail alone, the next culprit is sought in the same way before it. So `k` culprits among `n` take about `k log n`
//! runs.

use rustc_hash::FxHashMap;

/// How often the verdicts that the answer rests on must come out the same.
const CONFIRMATIONS: usize = 3;
/// The search gives up after this many skipped runs for each halving that it needs.
const SKIPS_PER_HALVING: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Good,
    Bad,
    Skip,
}

/// Suspects, by number, in order.
pub type Set = Vec<usize>;

#[derive(Debug, PartialEq, Eq)]
pub enum Stop<E> {
    /// The last run, with no suspect, was not good.
    NoGoodEnd,
    /// The last run, with all suspects, was not bad.
    NoBadEnd,
    /// One set got these verdicts.
    Flaky([Verdict; 2]),
    TooManySkips,
    /// The error of the test.
    Aborted(E),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub culprits: Set,
    /// Those of them without which the run is skipped, so that they may only be needed to make it run.
    pub unsure: Set,
}

/// Its runs follow from the verdicts alone, so a search can be resumed by giving it the same ones again.
pub fn search<E>(count: usize, test: impl FnMut(&[usize]) -> Result<Verdict, E>) -> Result<Answer, Stop<E>> {
    let skips_left = SKIPS_PER_HALVING * (count.max(1).ilog2() + 2);
    let mut search = Search { test, known: FxHashMap::default(), skips_left };
    if search.verdict(Set::new())? != Verdict::Good {
        return Err(Stop::NoGoodEnd);
    }
    if search.verdict((0..count).collect())? != Verdict::Bad {
        return Err(Stop::NoBadEnd);
    }
    let culprits = search.gather(count)?;
    let culprits = search.prune(culprits)?;
    search.confirm(culprits)
}

struct Search<T> {
    test: T,
    known: FxHashMap<Set, Verdict>,
    skips_left: u32,
}

impl<E, T: FnMut(&[usize]) -> Result<Verdict, E>> Search<T> {
    fn verdict(&mut self, mut set: Set) -> Result<Verdict, Stop<E>> {
        set.sort_unstable();
        self.known.get(&set).copied().map_or_else(|| self.run(set), Ok)
    }

    fn run(&mut self, set: Set) -> Result<Verdict, Stop<E>> {
        let verdict = (self.test)(&set).map_err(Stop::Aborted)?;
        self.skips_left -= u32::from(verdict == Verdict::Skip);
        match self.known.insert(set, verdict) {
            Some(earlier) if earlier != verdict => Err(Stop::Flaky([earlier, verdict])),
            _ if self.skips_left == 0 => Err(Stop::TooManySkips),
            _ => Ok(verdict),
        }
    }

    /// A set that fails. All along, the culprits so far and the groups that are left fail together.
    fn gather(&mut self, count: usize) -> Result<Set, Stop<E>> {
        let (mut culprits, mut groups) = (Set::new(), (0..count).map(|suspect| vec![suspect]).collect());
        loop {
            match self.verdict(culprits.clone())? {
                Verdict::Bad => return Ok(culprits),
                alone => {
                    let next = self.next_culprits(&culprits, alone, &mut groups)?;
                    culprits.extend(next);
                }
            }
        }
    }

    /// Takes from `groups` the one that ends the shortest failing prefix, and drops those after it. `alone` is the
    /// verdict on the empty prefix.
    fn next_culprits(&mut self, culprits: &[usize], alone: Verdict, groups: &mut Vec<Set>) -> Result<Set, Stop<E>> {
        // Lengths of prefixes. The skipped ones lie between the other two, in order.
        let (mut good, mut bad, mut skipped) = (0, groups.len(), Vec::new());
        while bad - good > 1 {
            let edges = [(good, *skipped.first().unwrap_or(&bad)), (*skipped.last().unwrap_or(&good), bad)];
            let (low, high) = if edges[0].1 - edges[0].0 >= edges[1].1 - edges[1].0 { edges[0] } else { edges[1] };
            if high - low == 1 {
                // One group starts the skipping and another ends it, so from now on they go together.
                let first = groups.remove(good);
                bad -= 1;
                groups[bad - 1].extend(first);
                skipped.clear();
                continue;
            }
            let middle = low.midpoint(high);
            match self.verdict(culprits.iter().chain(groups[..middle].iter().flatten()).copied().collect())? {
                Verdict::Bad => bad = middle,
                Verdict::Skip if alone == Verdict::Good => skipped.push(middle),
                _ => good = middle,
            }
            skipped.retain(|&length| good < length && length < bad);
            skipped.sort_unstable();
        }
        groups.truncate(bad);
        Ok(groups.pop().expect("the culprits do not fail alone, so a group is left"))
    }

    /// Drops what is not needed, as happens after a skip, or if one suspect can cure another.
    fn prune(&mut self, mut culprits: Set) -> Result<Set, Stop<E>> {
        culprits.sort_unstable();
        let mut position = 0;
        while position < culprits.len() {
            let fewer = without(&culprits, position);
            position += 1;
            if self.verdict(fewer.clone())? == Verdict::Bad {
                (culprits, position) = (fewer, 0);
            }
        }
        Ok(culprits)
    }

    /// Repeats the runs that show the answer to fail, and to pass without its last member.
    fn confirm(&mut self, culprits: Set) -> Result<Answer, Stop<E>> {
        for _ in 1..CONFIRMATIONS {
            self.run(without(&culprits, culprits.len() - 1))?;
            self.run(culprits.clone())?;
        }
        let is_unsure = |&position: &usize| self.known[&without(&culprits, position)] == Verdict::Skip;
        let unsure = (0..culprits.len()).filter(is_unsure).map(|position| culprits[position]).collect();
        Ok(Answer { culprits, unsure })
    }
}

fn without(set: &[usize], position: usize) -> Set {
    [&set[..position], &set[position + 1..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result, and how many runs it took.
    fn find(count: usize, mut test: impl FnMut(&[usize]) -> Verdict) -> (Result<Answer, Stop<()>>, u32) {
        let mut runs = 0;
        let result = search(count, |set| {
            runs += 1;
            Ok(test(set))
        });
        (result, runs)
    }

    fn bad_if(fails: bool) -> Verdict {
        if fails { Verdict::Bad } else { Verdict::Good }
    }

    fn has_all(set: &[usize], wanted: &[usize]) -> bool {
        wanted.iter().all(|suspect| set.contains(suspect))
    }

    #[test]
    fn culprits_that_fail_together_take_logarithmic_runs() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (count, size) = (random.usize(1..600), random.usize(1..5));
            let mut culprits = random.choose_multiple(0..count, size);
            culprits.sort_unstable();
            let (result, runs) = find(count, |set| bad_if(has_all(set, &culprits)));
            assert!(runs <= culprits.len() as u32 * (count.ilog2() + 3) + 6, "{runs} runs for {culprits:?} of {count}");
            assert_eq!(result, Ok(Answer { culprits, unsure: vec![] }));
        }
    }

    #[test]
    fn any_answer_fails_and_needs_each_member() {
        for seed in 0..300 {
            let verdict = |set: &[usize]| {
                let mut random = fastrand::Rng::with_seed(set.iter().fold(seed, |bits, suspect| bits ^ 512 << suspect));
                let arbitrary = [Verdict::Good, Verdict::Good, Verdict::Bad, Verdict::Skip][random.usize(..4)];
                if set.len().is_multiple_of(20) { bad_if(!set.is_empty()) } else { arbitrary }
            };
            let Answer { culprits, unsure } = find(20, verdict).0.unwrap();
            assert_eq!(verdict(&culprits), Verdict::Bad);
            for (position, culprit) in culprits.iter().enumerate() {
                let expected = if unsure.contains(culprit) { Verdict::Skip } else { Verdict::Good };
                assert_eq!(verdict(&without(&culprits, position)), expected);
            }
        }
    }

    #[test]
    fn two_suspects_that_cannot_be_parted_do_not_hide_the_culprit() {
        for culprit in [3, 500, 990] {
            let is_torn = |set: &[usize]| set.contains(&10) != set.contains(&900);
            let (result, runs) =
                find(1000, |set| if is_torn(set) { Verdict::Skip } else { bad_if(set.contains(&culprit)) });
            assert_eq!(result, Ok(Answer { culprits: vec![culprit], unsure: vec![] }));
            assert!(runs < 50, "{runs} runs");
        }
    }

    #[test]
    fn it_gives_up_if_only_the_ends_run() {
        let (result, _) =
            find(1000, |set| if set.len().is_multiple_of(1000) { bad_if(!set.is_empty()) } else { Verdict::Skip });
        assert_eq!(result, Err(Stop::TooManySkips));
    }

    #[test]
    fn a_coin_seldom_gets_an_answer() {
        let mut random = fastrand::Rng::with_seed(2);
        let answers = (0..400).filter(|_| find(64, |_| bad_if(random.bool())).0.is_ok()).count();
        assert!(answers < 20, "{answers} answers");
    }
}
