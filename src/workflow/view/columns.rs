//! Gives tracks their columns.
//!
//! From the left come the virtual registers of each bank, then the physical registers that are used, then the slots.
//! Virtual registers that are never live together share a column, and so do slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::column_regs::{ColumnReg, ColumnRegs};
use super::tracks::{Kind, Track};
use crate::mir::{Function, print};
use crate::target::{ClassId, SubIdx};
use crate::workflow::lines::{self, Point, Span};

/// A track tries this many of the first columns and of the last, so that thousands of them take linear time.
const SEARCHED_COLUMNS: usize = 256;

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
pub fn lay_out(function: &Function, column_regs: &ColumnRegs, tracks: &mut [Track]) -> Vec<Column> {
    let mut columns = Vec::new();
    let mut banks: Vec<Option<ClassId>> = tracks.iter().filter(|it| it.kind == Kind::Virtual).map(bank_of).collect();
    banks.sort();
    banks.dedup();
    for bank in banks {
        let name = bank.map_or("generic", |bank| function.target.class_name(bank));
        let members = tracks.iter_mut().filter(|track| track.kind == Kind::Virtual && bank_of(track) == bank);
        pack(members.collect(), name, &mut columns);
    }
    add_registers(function, column_regs, tracks, &mut columns);
    pack(tracks.iter_mut().filter(|track| track.kind == Kind::Slot).collect(), "slots", &mut columns);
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
fn pack(mut tracks: Vec<&mut Track>, name: &str, columns: &mut Vec<Column>) {
    let spans = |track: &Track| {
        let all = track.strands.iter().flat_map(|strand| &strand.spans);
        let mut spans: Vec<Span> = all.map(|&[start, end]| [start, end + 1]).collect();
        lines::merge(&mut spans);
        spans
    };
    tracks.retain(|track| track.strands.iter().any(|strand| !strand.spans.is_empty()));
    tracks.sort_by_cached_key(|track| Reverse(spans(track).iter().map(|[start, end]| end - start).sum::<Point>()));
    // For each column, the end of each of its spans by the start.
    let mut taken: Vec<BTreeMap<Point, Point>> = Vec::new();
    for track in &mut tracks {
        let (spans, width) = (spans(track), track.parts.len().max(1));
        let is_free = |column: &BTreeMap<Point, Point>| {
            spans.iter().all(|&[start, end]| column.range(..end).next_back().is_none_or(|(_, &last)| last <= start))
        };
        let fits = |&start: &usize| taken[start..].iter().take(width).all(is_free);
        let first = taken.len().min(SEARCHED_COLUMNS);
        let mut searched = (0..first).chain(taken.len().saturating_sub(SEARCHED_COLUMNS).max(first)..taken.len());
        let start = searched.find(fits).unwrap_or(taken.len());
        taken.resize_with(taken.len().max(start + width), BTreeMap::new);
        for column in &mut taken[start..start + width] {
            column.extend(spans.iter().map(|&[start, end]| (start, end)));
        }
        track.columns = (start..start + width).map(|column| columns.len() + column).collect();
    }
    let Some(kind) = tracks.first().map(|track| track.kind) else { return };
    columns.extend(taken.iter().map(|_| Column { kind, name: name.to_string(), colour: None, column_reg: None }));
}
