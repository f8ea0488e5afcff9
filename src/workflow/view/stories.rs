//! The story of each value in an allocation that is proved: where its parts are, and why it was spilled.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::column_regs::ColumnRegs;
use super::tracks::{Kind, Track};
use crate::mir::{FrameIndex, Function, Operand, VReg, print};
use crate::pass::Record;
use crate::target::SubIdx;
use crate::verify::equivalence::Storage;
use crate::workflow::explain::spills::Spill;
use crate::workflow::explain::{self, Allocation, Request};
use crate::workflow::lines::{self, Span};

#[derive(Serialize)]
pub struct Story {
    /// Its virtual register, as the stage before allocation calls it.
    name: String,
    class: &'static str,
    variable: Option<String>,
    /// In the order in which they start.
    parts: Vec<Part>,
    spill: Option<Spill>,
}

/// All the time that a value spends in one place.
#[derive(Serialize)]
struct Part {
    /// A register or a slot, or the registers of a tuple.
    places: Vec<String>,
    tracks: Vec<usize>,
    spans: Vec<Span>,
}

/// `tracks` are those of `after`. The error says why there are no stories.
pub fn tell(
    [before, after]: [&Function; 2],
    decisions: &[Record],
    column_regs: &ColumnRegs,
    tracks: &[Track],
) -> Result<Vec<Story>, String> {
    let is_allocated = |track: &Track| matches!(track.kind, Kind::Physical | Kind::Slot);
    if !explain::is_rewritten(after) || !explain::has_spill_code(after) && !tracks.iter().all(is_allocated) {
        return Err(
            "The code still has virtual registers. Values have their stories after virtregrewriter.".to_string()
        );
    }
    // The page prints the code anew, so the file's own numbers would mislead.
    let mut before = before.clone();
    for info in &mut before.vregs {
        info.spelling = info.name;
    }
    let allocation = Allocation::prove(&before, after).map_err(|verdict| {
        let reason = verdict.finding().map_or("", |finding| &finding.reason);
        format!("The allocation is {}, so its values have no stories: {reason}.", verdict.word())
    })?;
    let spills = allocation.explain(&Request { decisions, ..Request::default() }).spills;
    let mut spills: FxHashMap<VReg, Spill> = spills.into_iter().map(|spill| (spill.reg, spill)).collect();
    let mut variables = allocation.variables();
    let mut places = places(&allocation, after);
    for &reg in spills.keys() {
        places.entry(reg).or_default();
    }
    let mut numbers = FxHashMap::default();
    for (number, track) in tracks.iter().enumerate().filter(|(_, track)| is_allocated(track)) {
        numbers.extend(track.names.iter().map(|name| (name.as_str(), number)));
    }
    let mut stories = Vec::new();
    for (reg, places) in places {
        let mut parts: Vec<Part> = Vec::new();
        for (place, mut spans) in places {
            lines::merge(&mut spans);
            let name = |reg| print::reg(after, reg, SubIdx::NONE);
            let (place, columns): (String, Vec<String>) = match place {
                Storage::Register(reg) => (name(reg), column_regs.parts(reg).iter().map(|it| name(it.0.reg)).collect()),
                Storage::Slot { slot, .. } => {
                    let name = print::operand(after, &Operand::Frame(FrameIndex::Stack(slot)));
                    (name.clone(), vec![name])
                }
            };
            let tracks = columns.iter().filter_map(|name| numbers.get(name.as_str()).copied()).collect();
            match parts.last_mut().filter(|last| last.spans == spans && !place.starts_with('%')) {
                Some(tuple) => {
                    tuple.places.push(place);
                    tuple.tracks.extend::<Vec<usize>>(tracks);
                }
                None => parts.push(Part { places: vec![place], tracks, spans }),
            }
        }
        parts.sort_by_key(|part| part.spans[0]);
        let spill = spills.remove(&reg);
        stories.push(Story {
            name: print::reg(&before, reg, SubIdx::NONE),
            class: before.class_of(reg).map_or("", |class| before.target.class_name(class)),
            variable: spill.as_ref().and_then(|spill| spill.variable.clone()).or(variables.remove(&reg)),
            parts,
            spill,
        });
    }
    Ok(stories)
}

/// Where each value is. A register goes by the widest of its parts that the value has.
fn places(allocation: &Allocation, after: &Function) -> BTreeMap<VReg, Vec<(Storage, Vec<Span>)>> {
    let (target, mut found) = (&after.target, BTreeMap::<_, (Storage, Vec<Span>)>::new());
    for holding in &allocation.holdings.ranges {
        let Some(value) = holding.value else { continue };
        let key = match holding.place {
            Storage::Register(reg) if after.reserved.contains(reg) => continue,
            Storage::Register(reg) => (value.reg, false, u32::from(target.pieces(reg)[0].whole.unit.0)),
            Storage::Slot { slot, .. } => (value.reg, true, slot),
        };
        let (place, spans) = found.entry(key).or_insert((holding.place, Vec::new()));
        if matches!((holding.place, *place), (Storage::Register(new), Storage::Register(old)) if target.covers(new, old))
        {
            *place = holding.place;
        }
        spans.push(allocation.lines.span(after, holding.from, holding.until));
    }
    let mut by_value: BTreeMap<VReg, Vec<_>> = BTreeMap::new();
    for ((reg, ..), place) in found {
        by_value.entry(reg).or_default().push(place);
    }
    by_value
}
