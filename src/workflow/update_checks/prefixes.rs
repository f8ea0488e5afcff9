//! Shares the checks of several RUN lines among their prefixes.
//!
//! For each function, a RUN line must see exactly one group of checks. It takes the most widely shared of its
//! prefixes on which all the RUN lines that read it agree.

use std::cmp::Reverse;

use super::Checks;
use super::patterns::Directive;
use super::runs::{self, Run};

pub struct Plan<'r> {
    /// The prefixes whose old directives go: those that only RUN lines with generated checks read.
    pub owned: Vec<&'r str>,
    /// For each function of the test, its groups in the order of the RUN lines.
    pub groups: Vec<Vec<(&'r str, &'r [Directive])>>,
    /// Those of `owned` that got no group, though FileCheck insists on a directive for them.
    pub unused: Vec<&'r str>,
}

struct Prefix<'r> {
    name: &'r str,
    /// Indexes of runs, rising. Never empty.
    readers: Vec<usize>,
}

/// `checks` has an entry for each of `runs`.
pub fn share<'r>(runs: &'r [Run], checks: &'r [Checks], functions: &[&str]) -> Result<Plan<'r>, String> {
    if checks.iter().all(Checks::is_empty) {
        return Err(
            "no FileCheck reads MIR, intervals or assembly of a function of this test, so there is nothing to write; \
                    MIR needs '-o -', and intervals need '2>&1'"
                .to_string(),
        );
    }
    let mut prefixes: Vec<_> =
        runs::readers(runs).into_iter().map(|(name, readers)| Prefix { name, readers }).collect();
    prefixes.retain(|prefix| prefix.readers.iter().all(|&run| !checks[run].is_empty()));
    prefixes.sort_by_key(|prefix| Reverse(prefix.readers.len()));
    let groups_of = |(position, function): (usize, &&str)| {
        let wanted: Vec<_> = checks.iter().map(|checks| checks.get(&position).map(Vec::as_slice)).collect();
        cover(&prefixes, &wanted).map_err(|run| conflict(runs, &wanted, run, function))
    };
    let groups = functions.iter().enumerate().map(groups_of).collect::<Result<Vec<_>, _>>()?;
    let is_unused = |prefix: &&Prefix| {
        prefix.readers.iter().any(|&run| !runs[run].allows_unused_prefixes)
            && groups.iter().flatten().all(|&(name, _)| name != prefix.name)
    };
    let mut unused: Vec<_> = prefixes.iter().filter(is_unused).map(|prefix| prefix.name).collect();
    unused.sort_unstable();
    Ok(Plan { owned: prefixes.iter().map(|prefix| prefix.name).collect(), groups, unused })
}

/// Takes `prefixes` in their order. The error is a run that is left without its checks.
fn cover<'r>(
    prefixes: &[Prefix<'r>],
    wanted: &[Option<&'r [Directive]>],
) -> Result<Vec<(&'r str, &'r [Directive])>, usize> {
    let (mut left, mut groups) = (wanted.to_vec(), Vec::new());
    for Prefix { name, readers } in prefixes {
        if let Some(directives) = left[readers[0]].filter(|&first| readers.iter().all(|&run| left[run] == Some(first)))
        {
            for &run in readers.iter() {
                left[run] = None;
            }
            groups.push((readers[0], *name, directives));
        }
    }
    groups.sort_by_key(|&(run, ..)| run);
    let groups = groups.into_iter().map(|(_, name, directives)| (name, directives));
    left.iter().position(Option::is_some).map_or_else(|| Ok(groups.collect()), Err)
}

fn conflict(runs: &[Run], wanted: &[Option<&[Directive]>], run: usize, function: &str) -> String {
    let shares = |other: &Run| other.prefixes.iter().any(|prefix| runs[run].prefixes.contains(prefix));
    let rival = runs.iter().zip(wanted).find(|&(other, theirs)| *theirs != wanted[run] && shares(other));
    let line = runs[run].line;
    let cause = match rival {
        Some((other, _)) => {
            format!("the RUN lines at {line} and {} share a prefix but differ in '{function}'", other.line)
        }
        None => format!("every prefix of the RUN line at {line} would check '{function}' twice for another"),
    };
    format!("{cause}; give each a prefix of its own, as in --check-prefixes=CHECK,A")
}
