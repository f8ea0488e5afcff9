//! Intervals in the form of LLVM's debug output.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::LiveIntervals;
use crate::mir::Function;
use crate::target::Unit;

impl LiveIntervals {
    /// The `INTERVALS` and `MACHINEINSTRS` sections.
    pub fn dump(&mut self, function: &Function) -> String {
        let mut text = String::from("********** INTERVALS **********\n");
        let watched = self.watched_units.clone();
        let mut ranges: FxHashMap<_, _> =
            self.unit_ranges(function, |unit| watched.contains(unit.0.into())).into_iter().collect();
        for unit in watched.ones().map(|unit| Unit(unit as u16)) {
            let range = ranges.remove(&unit).unwrap_or_default();
            let _ = writeln!(text, "{} {range}", function.target.unit_name(unit));
        }
        for (reg, interval) in
            self.intervals.iter_enumerated().filter(|&(reg, _)| self.mentions.operands(function, reg).next().is_some())
        {
            let _ = writeln!(text, "{reg} {interval}");
        }
        text += "RegMasks:";
        for slot in self.mask_insts.iter().filter_map(|&inst| self.slots.get(inst)) {
            let _ = write!(text, " {}", slot.reg());
        }
        text + "\n********** MACHINEINSTRS **********\n" + &self.slots.listing(function)
    }
}
