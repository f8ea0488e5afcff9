//! The passes of a compile, as `-debug-pass=Arguments` lists them, and the points between them.

use std::fmt;

pub(super) const LIST_PASSES: &str = "-debug-pass=Arguments";
const HEADING: &str = "Pass Arguments:";

/// The pass manager runs these wherever another pass needs them, so a compile cannot be stopped at one. They change
/// no code, and neither do the passes here that only report.
const ANALYSES: &[&str] = &[
    "aa",
    "assumption-cache-tracker",
    "basic-aa",
    "collector-metadata",
    "domtree",
    "edge-bundles",
    "gc-analysis",
    "lazy-machine-block-freq",
    "libcall-lowering-info",
    "livedebugvars",
    "liveintervals",
    "liveregmatrix",
    "livestacks",
    "livevars",
    "machine-block-freq",
    "machine-branch-prob",
    "machine-cycles",
    "machine-domfrontier",
    "machine-loops",
    "machine-opt-remark-emitter",
    "machine-trace-metrics",
    "machinedomtree",
    "machinemoduleinfo",
    "machinepostdomtree",
    "machineverifier",
    "mir-printer",
    "profile-summary-info",
    "reaching-defs-analysis",
    "regalloc-evict",
    "regalloc-priority",
    "regallocscoringpass",
    "runtime-library-info",
    "scoped-noalias-aa",
    "slotindexes",
    "spill-code-placement",
    "stack-frame-layout",
    "targetlibinfo",
    "targetpassconfig",
    "tbaa",
    "tti",
    "virtregmap",
];

/// One run of a pass. It prints as llc's `-stop-*` and `-start-*` flags take it: `greedy`, then `greedy,1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PassRun {
    pub name: String,
    /// How many runs of the same pass come before it.
    pub number: usize,
}

impl fmt::Display for PassRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.number == 0 { f.write_str(&self.name) } else { write!(f, "{},{}", self.name, self.number) }
    }
}

/// Where a compile is stopped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stop {
    Before(PassRun),
    /// The passes that the target attaches to this one still run.
    After(PassRun),
}

impl fmt::Display for Stop {
    /// As a flag of llc.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stop::Before(pass) => write!(f, "-stop-before={pass}"),
            Stop::After(pass) => write!(f, "-stop-after={pass}"),
        }
    }
}

/// The passes of one compile in their order, without the analyses. LLVM leaves out a pass that has no name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassList(pub Vec<PassRun>);

impl PassList {
    /// From the stderr of a compile. Passes that start a pass manager of their own add further, shorter lists.
    pub(super) fn in_log(log: &str) -> Option<PassList> {
        let line = log
            .lines()
            .filter_map(|line| line.strip_prefix(HEADING))
            .find(|line| line.contains(" -machinemoduleinfo"))?;
        Some(PassList::of(line.split_whitespace().map(|word| word.trim_start_matches('-'))))
    }

    pub(super) fn of<'n>(names: impl IntoIterator<Item = &'n str>) -> PassList {
        let mut passes: Vec<PassRun> = Vec::new();
        for name in names.into_iter().filter(|name| !ANALYSES.contains(name)) {
            let number = passes.iter().filter(|pass| pass.name == name).count();
            passes.push(PassRun { name: name.to_string(), number });
        }
        PassList(passes)
    }

    /// These passes, with the numbers that they have as the last of `whole`. LLVM also counts the runs that `-start-*` skips.
    pub(super) fn numbered_as_end_of(&self, whole: &PassList) -> PassList {
        let runs = |list: &PassList, name: &str| list.0.iter().filter(|pass| pass.name == name).count();
        let renumber = |PassRun { name, number }: &PassRun| PassRun {
            name: name.clone(),
            number: number + runs(whole, name).saturating_sub(runs(self, name)),
        };
        PassList(self.0.iter().map(renumber).collect())
    }

    /// Where the first run of the pass is.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|pass| pass.name == name)
    }
}

/// What a compiler said, without its lists of passes.
pub(super) fn without_lists(log: &str) -> String {
    log.split_inclusive('\n').filter(|line| !line.starts_with(HEADING)).collect()
}

/// `mir`, unless the run's `log` shows that it went past `stop`. LLVM ignores a stop before an analysis.
pub(super) fn checked_stop(mir: Vec<u8>, log: &str, stop: &Stop) -> Result<Vec<u8>, String> {
    let has_run = |pass: &PassRun| PassList::in_log(log).is_some_and(|passes| passes.0.contains(pass));
    if !mir.starts_with(b"---") || matches!(stop, Stop::Before(pass) if has_run(pass)) {
        return Err(format!("the compiler does not stop and write MIR with {stop}"));
    }
    Ok(mir)
}
