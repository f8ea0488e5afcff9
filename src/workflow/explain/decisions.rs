//! Which passes of a pipeline allocate, and which of their decisions are about a value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use super::describe::spelling;
use crate::mir::{Function, VReg};
use crate::pass::{Pass, Record, Traits};

/// From the first allocator to the last pass after it that the checker follows.
pub fn allocating_passes(passes: &[&Pass]) -> Option<Range<usize>> {
    let first = passes.iter().position(|pass| pass.traits.contains(Traits::ALLOCATES))?;
    let is_followed = |pass: &&&Pass| pass.traits.intersects(Traits::PROVED | Traits::KEEPS_INTERVALS);
    Some(first..first + 1 + passes[first + 1..].iter().take_while(is_followed).count())
}

/// The kinds that only choose among free registers or slots.
const HARMLESS: [&str; 5] = ["hint", "rehint", "room", "reuse", "share"];

static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%([\w-]+)").expect("a pattern"));

/// A decision is about the virtual registers that its reason names, or else about those of its instruction. The reasons
/// of the result spell them as the file does.
pub fn by_value(
    before: &Function,
    records: &[Record],
    is_wanted: impl Fn(VReg) -> bool,
) -> FxHashMap<VReg, Vec<Record>> {
    let named: FxHashMap<&str, VReg> = before.vregs.iter_enumerated().map(|(reg, info)| (info.name, reg)).collect();
    let register = |name: &str| match name.parse() {
        Ok(number) => (number < before.vregs.len()).then(|| VReg::new(number)),
        Err(_) => named.get(name).copied(),
    };
    let mentioned =
        |text| REGISTER.find_iter(text).filter_map(|found| register(&found.as_str()[1..])).collect::<Vec<_>>();
    let mut found: FxHashMap<VReg, Vec<Record>> = FxHashMap::default();
    for record in records.iter().filter(|record| !HARMLESS.contains(&&*record.kind)) {
        let mut regs = mentioned(&record.reason);
        if regs.is_empty() {
            regs = mentioned(&record.instruction);
        }
        regs.sort_unstable();
        regs.dedup();
        for reg in regs.into_iter().filter(|&reg| is_wanted(reg)) {
            let respelled =
                |found: &Captures| register(&found[1]).map_or(found[0].to_string(), |reg| spelling(before, reg));
            let reason = REGISTER.replace_all(&record.reason, respelled).into_owned();
            found.entry(reg).or_default().push(Record { reason, ..record.clone() });
        }
    }
    found
}
