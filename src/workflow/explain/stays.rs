//! The stays of values in memory. A stay is some stores to a slot with the loads that they reach, so a slot that was
//! shared has several, and so may a value that was split.

use std::collections::BTreeMap;

use super::occupancy::Occupancy;
use crate::mir::Function;
use crate::verify::equivalence::{Held, Holdings, SlotAccess, Storage};
use crate::workflow::lines::{self, Lines, Span};

pub struct Stay {
    /// The register of BEFORE that it holds for the longest time.
    pub value: Held,
    /// All that it holds, each with its first bit in the slot.
    pub contents: Vec<(Held, u32)>,
    /// Sorted and disjoint. Empty if nothing depends on what is stored.
    pub spans: Vec<Span>,
    /// In the order of their lines. There is at least one.
    pub accesses: Vec<SlotAccess>,
}

#[derive(Default)]
struct Parts {
    held: Vec<(Held, u32, Span)>,
    spans: Vec<Span>,
    accesses: Vec<SlotAccess>,
}

/// Those that hold a virtual register of BEFORE. The others were there before this round of allocation.
pub fn find(function: &Function, lines: &Lines, holdings: &Holdings, occupancy: &Occupancy) -> Vec<Stay> {
    let mut all: BTreeMap<(u32, u32), Parts> = BTreeMap::new();
    for access in &holdings.accesses {
        all.entry((access.slot, access.stay)).or_default().accesses.push(*access);
    }
    for holding in &holdings.ranges {
        let Storage::Slot { slot, stay, start } = holding.place else { continue };
        let Some(parts) = all.get_mut(&(slot, stay)) else { continue };
        let span = lines.span(function, holding.from, holding.until);
        parts.spans.push(span);
        parts.held.extend(holding.value.map(|value| (value, start, span)));
    }
    let mut tenants = BTreeMap::new();
    for (&(slot, _), parts) in &all {
        let value = parts.held.first().map(|&(value, ..)| value).or(parts.accesses[0].unread);
        tenants.extend(value.map(|value| (slot, value)));
    }
    let mut stays = Vec::new();
    for ((slot, _), Parts { mut held, mut spans, mut accesses }) in all {
        lines::merge(&mut spans);
        accesses.sort_by_key(|access| lines.point(access.inst));
        held.sort_by_key(|&(value, start, _)| (value.reg, value.element, start));
        let length =
            |group: &[(Held, u32, Span)]| group.iter().map(|&(.., [start, end])| u64::from(end - start)).sum::<u64>();
        let longest = held.chunk_by(|a, b| a.0.reg == b.0.reg).max_by_key(|group| length(group));
        let unread = || {
            let inst = accesses[0].inst;
            let stored = function.regs(inst).find(|operand| operand.is_use() && operand.reg.phys().is_some());
            let source = stored.and_then(|operand| occupancy.above(operand.reg.phys()?, lines.point(inst))?.value);
            source.or(accesses[0].unread).or(tenants.get(&slot).copied()).filter(|_| spans.is_empty())
        };
        let Some(value) = longest.map(|group| group[0].0).or_else(unread) else { continue };
        let mut contents: Vec<(Held, u32)> = held.iter().map(|&(value, start, _)| (value, start)).collect();
        contents.dedup_by_key(|&mut (value, start)| (value.reg, value.element, start, value.reader));
        stays.push(Stay { value, contents, spans, accesses });
    }
    stays
}
