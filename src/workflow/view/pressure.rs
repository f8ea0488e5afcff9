//! How many registers of each bank are needed at each line.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::column_regs::ColumnRegs;
use super::tracks::{Kind, Track};
use crate::mir::print::Label;
use crate::mir::{Function, Operand};
use crate::target::ClassId;
use crate::workflow::lines::{self, DEF, EARLY, Lines, Span};

#[derive(Serialize)]
pub struct Pressure {
    bank: &'static str,
    /// How many of its registers are not reserved.
    capacity: usize,
    /// For each line, how many are needed just before it or just after it, whichever is more.
    demand: Vec<u32>,
    /// By line, how much of the demand is what a call clobbers. That counts only if a value lives across the call.
    clobbered: BTreeMap<usize, u32>,
}

/// The registers that the call on a line preserves.
pub fn mask<'f>(function: &'f Function, label: Label) -> Option<&'f [u32]> {
    let Label::Inst(inst) = label else { return None };
    function
        .ops(inst)
        .iter()
        .find_map(|op| if let Operand::RegMask(mask) = *op { Some(function.mask(mask)) } else { None })
}

pub fn of_banks(function: &Function, column_regs: &ColumnRegs, tracks: &[Track], lines: &Lines) -> Vec<Pressure> {
    let labels = &lines.labels;
    let mut banks: BTreeMap<ClassId, Vec<(&Track, Span)>> = BTreeMap::new();
    for track in tracks {
        for (part, (column_reg, _)) in track.parts.iter().enumerate() {
            let strands = track.strands.iter().filter(|strand| strand.part == part);
            let mut spans: Vec<Span> = strands.flat_map(|strand| strand.spans.iter().copied()).collect();
            // A call's result starts where its argument ends, and those two do not live across it.
            if track.kind != Kind::Physical {
                lines::merge(&mut spans);
            }
            banks.entry(column_reg.bank).or_default().extend(spans.into_iter().map(|span| (track, span)));
        }
    }
    let masks: BTreeSet<&[u32]> = labels.iter().filter_map(|&label| mask(function, label)).collect();
    let pressure = |(bank, spans): (ClassId, Vec<(&Track, Span)>)| {
        let usable = column_regs.of_bank(bank).map(|it| it.reg).filter(|&reg| !function.reserved.contains(reg));
        let (usable, live): (Vec<_>, _) = (usable.collect(), lines.counts(spans.iter().map(|&(_, span)| span)));
        let mut demand: Vec<u32> = live.chunks_exact(4).map(|at| at[EARLY as usize].max(at[DEF as usize])).collect();
        let inside = |&(_, [start, end]): &(&Track, Span)| [start + 1, end];
        let (across, mut clobbered) = (lines.counts(spans.iter().map(inside)), BTreeMap::new());
        for &preserved in &masks {
            // A call may preserve only the low half of a register, which is of no use to a wider value.
            let mut known = BTreeMap::new();
            let is_lost = |class| !function.target.members(class).iter().any(|reg| reg.is_in(preserved));
            let wide = spans
                .iter()
                .filter(|(track, _)| track.class.is_some_and(|it| *known.entry(it).or_insert_with(|| is_lost(it))));
            let wide = lines.counts(wide.map(inside));
            let unpreserved = usable.iter().filter(|reg| !reg.is_in(preserved)).count() as u32;
            for line in (0..labels.len()).filter(|&line| mask(function, labels[line]) == Some(preserved)) {
                let point = 4 * line + DEF as usize;
                let lost = if wide[point] > 0 {
                    unpreserved.max((usable.len() as u32 + wide[point]).saturating_sub(across[point]))
                } else {
                    unpreserved
                };
                if across[point] > 0 && across[point] + lost > demand[line] {
                    demand[line] = across[point] + lost;
                    clobbered.insert(line, lost);
                }
            }
        }
        Pressure { bank: function.target.class_name(bank), capacity: usable.len(), demand, clobbered }
    };
    banks.into_iter().map(pressure).collect()
}
