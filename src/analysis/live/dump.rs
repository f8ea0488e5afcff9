//! Intervals in the form of LLVM's debug output.

use std::fmt::Write;

use super::LiveIntervals;
use crate::mir::Function;

impl LiveIntervals {
    /// The `INTERVALS` and `MACHINEINSTRS` sections.
    pub fn dump(&mut self, function: &Function) -> String {
        let mut text = String::from("********** INTERVALS **********\n");
        for (unit, range) in self.unit_ranges(function, &self.watched_units.clone()) {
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
