//! Where two decision logs part, in each function. What follows that point is mostly its consequence.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{NEW, OLD};
use crate::pass::Record;

/// Empty if the logs agree.
pub fn render(logs: [&[Record]; 2], files: [&str; 2]) -> String {
    let mut positions = FxHashMap::default();
    let mut functions: Vec<[Vec<&Record>; 2]> = Vec::new();
    for (side, log) in logs.into_iter().enumerate() {
        for record in log {
            let position = *positions.entry(&record.function).or_insert(functions.len());
            functions.resize_with(functions.len().max(position + 1), Default::default);
            functions[position][side].push(record);
        }
    }
    let parted = functions.iter().filter_map(|decisions| Some(explain(decisions, first_difference(decisions)?, files)));
    parted.collect::<Vec<_>>().join("\n")
}

/// Reasons count only if nothing else differs, since they name registers, and two builds may word them differently.
fn first_difference([old, new]: &[Vec<&Record>; 2]) -> Option<usize> {
    let pairs = || old.iter().zip(new);
    let other_choice = pairs().position(|(old, new)| (&old.name, old.taken) != (&new.name, new.taken));
    other_choice
        .or((old.len() != new.len()).then_some(old.len().min(new.len())))
        .or_else(|| pairs().position(|(old, new)| old.reason != new.reason))
}

fn explain(decisions: &[Vec<&Record>; 2], position: usize, files: [&str; 2]) -> String {
    let function = decisions.iter().flatten().next().map_or("", |record| &record.function);
    let (old, new) = (decisions[OLD].len(), decisions[NEW].len());
    let mut text = format!("{function}: decision {} differs, of {old} and {new}\n", position + 1);
    for (side, sign) in ["-", "+"].into_iter().enumerate() {
        let Some(record) = decisions[side].get(position) else {
            let _ = writeln!(text, "{sign} none");
            continue;
        };
        let is_shared = decisions[1 - side].iter().any(|other| other.name == record.name);
        let only = if is_shared { String::new() } else { format!(" (only in {})", files[side]) };
        let _ = writeln!(text, "{sign} {} {}{only}", if record.taken { "taken" } else { "refused" }, record.name);
        let _ = writeln!(text, "{sign}   {}\n{sign}   {}", record.instruction, record.justification());
    }
    text
}
