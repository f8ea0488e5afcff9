//! Gives tracks their columns.
//!
//! From the left come the virtual registers of each bank, then the physical registers that are used, then the slots.
//! Virtual registers that are never live together share a column, and so do slots.

use std::cmp::Reverse;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use serde::Serialize;

use super::column_regs::{ColumnReg, ColumnRegs};
use super::tracks::{Kind, Track};
use crate::mir::{Function, print};
use crate::target::{ClassId, SubIdx};

#[derive(Serialize)]
pub struct Column {
    /// What it and its neighbours are: `virtual`, `physical` or `slot`.
    kind: Kind,
    /// That of its register, or of its bank.
    name: String,
    /// For a physical register, a number that is the same in every stage.
    colour: Option<u16>,
    #[serde(skip)]
    pub column_reg: Option<ColumnReg>,
}

/// Sets the columns of `tracks`.
pub fn lay_out(function: &Function, column_regs: &ColumnRegs, tracks: &mut [Track], lines: usize) -> Vec<Column> {
    let mut columns = Vec::new();
    let mut banks: Vec<Option<ClassId>> = tracks.iter().filter(|it| it.kind == Kind::Virtual).map(bank_of).collect();
    banks.sort();
    banks.dedup();
    for bank in banks {
        let name = bank.map_or("generic", |bank| function.target.class_name(bank));
        let members = tracks.iter_mut().filter(|track| track.kind == Kind::Virtual && bank_of(track) == bank);
        pack(members.collect(), lines, name, &mut columns);
    }
    add_registers(function, column_regs, tracks, &mut columns);
    pack(tracks.iter_mut().filter(|track| track.kind == Kind::Slot).collect(), lines, "slots", &mut columns);
    columns
}

fn bank_of(track: &Track) -> Option<ClassId> {
    track.parts.first().map(|(column_reg, _)| column_reg.bank)
}

fn add_registers(function: &Function, column_regs: &ColumnRegs, tracks: &mut [Track], columns: &mut Vec<Column>) {
    let is_placed = |track: &&mut Track| matches!(track.kind, Kind::Assigned | Kind::Physical);
    let mut placed: Vec<&mut Track> = tracks.iter_mut().filter(is_placed).collect();
    let mut used: Vec<ColumnReg> =
        placed.iter().flat_map(|track| &track.parts).map(|&(column_reg, _)| column_reg).collect();
    used.sort();
    used.dedup();
    for track in &mut placed {
        let column =
            |(column_reg, _): &(ColumnReg, _)| columns.len() + used.partition_point(|earlier| earlier < column_reg);
        track.columns = track.parts.iter().map(column).collect();
    }
    columns.extend(used.into_iter().map(|column_reg| {
        let name = print::reg(function, column_regs.title(column_reg), SubIdx::NONE);
        Column { kind: Kind::Physical, name, colour: Some(column_reg.position), column_reg: Some(column_reg) }
    }));
}

/// Puts each track, the longest first, in the first of some new columns where it touches no other.
fn pack(mut tracks: Vec<&mut Track>, lines: usize, name: &str, columns: &mut Vec<Column>) {
    let spans = |track: &Track| -> Vec<Range<usize>> {
        let all = track.strands.iter().flat_map(|strand| &strand.spans);
        all.map(|&[start, end]| start as usize..end as usize + 1).collect()
    };
    tracks.retain(|track| !spans(track).is_empty());
    tracks.sort_by_cached_key(|track| Reverse(spans(track).iter().map(Range::len).sum::<usize>()));
    let mut taken: Vec<FixedBitSet> = Vec::new();
    for track in &mut tracks {
        let (spans, width) = (spans(track), track.parts.len().max(1));
        let is_free = |points: &FixedBitSet| spans.iter().all(|span| !points.contains_any_in_range(span.clone()));
        let fits = |&start: &usize| taken[start..].iter().take(width).all(is_free);
        let start = (0..taken.len()).find(fits).unwrap_or(taken.len());
        taken.resize_with(taken.len().max(start + width), || FixedBitSet::with_capacity(4 * lines + 1));
        for points in &mut taken[start..start + width] {
            for span in spans.iter() {
                points.insert_range(span.clone());
            }
        }
        track.columns = (start..start + width).map(|column| columns.len() + column).collect();
    }
    let Some(kind) = tracks.first().map(|track| track.kind) else { return };
    columns.extend(taken.iter().map(|_| Column { kind, name: name.to_string(), colour: None, column_reg: None }));
}
