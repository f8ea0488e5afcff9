//! The text of a diff of two MIR files: a ranking of the functions, and then their changes.

use std::fmt::Write;

use super::{FunctionDiff, Hunk, NEW, OLD};
use crate::workflow::overhead::Stats;
use crate::workflow::table::{self, counted};

/// How much a short report shows.
const RANKED_FUNCTIONS: usize = 15;
const SHOWN_FUNCTIONS: usize = 3;
const SHOWN_LINES: usize = 20;

/// The sums over all functions, old and new.
pub fn totals(diffs: &[FunctionDiff]) -> [Stats; 2] {
    [OLD, NEW].map(|side| diffs.iter().filter_map(|diff| diff.stats[side]).sum())
}

/// Empty if no function differs. Unless it `is_whole`, it has only what changes the score most.
pub fn render(diffs: &[FunctionDiff], files: [&str; 2], is_whole: bool) -> String {
    let mut ranked: Vec<&FunctionDiff> = diffs.iter().filter(|diff| diff.differs()).collect();
    if ranked.is_empty() {
        return String::new();
    }
    let change = |diff: &FunctionDiff| score_change(diff.stats.map(Option::unwrap_or_default)).abs();
    ranked.sort_by(|a, b| change(b).total_cmp(&change(a)));
    let limit = |short: usize| if is_whole { usize::MAX } else { short };
    let mut rows =
        vec![["change", "old", "new"].iter().chain(&Stats::HEADINGS).map(ToString::to_string).collect::<Vec<_>>()];
    rows[0].push("function".to_string());
    for diff in ranked.iter().take(limit(RANKED_FUNCTIONS)) {
        let lacking = diff.stats.iter().position(Option::is_none);
        let note = lacking.map_or(String::new(), |side| format!(" (only in {})", files[1 - side]));
        rows.push(row(diff.stats.map(Option::unwrap_or_default), format!("{}{note}", diff.name)));
    }
    rows.push(row(totals(diffs), format!("(total; {} of {} changed)", ranked.len(), counted(diffs.len(), "function"))));
    let mut text = table::render(&rows);
    let with_hunks: Vec<_> = ranked.iter().filter(|diff| !diff.hunks.is_empty()).collect();
    let mut is_cut = ranked.len() > limit(RANKED_FUNCTIONS) || with_hunks.len() > limit(SHOWN_FUNCTIONS);
    for diff in with_hunks.iter().take(limit(SHOWN_FUNCTIONS)) {
        let _ = writeln!(text, "\n{}:", diff.name);
        is_cut |= write_hunks(&diff.hunks, limit(SHOWN_LINES), &mut text);
    }
    if is_cut {
        text += "\nThese change the score most. --function=NAME shows all of one function, and --all everything.\n";
    }
    text
}

fn score_change([old, new]: [Stats; 2]) -> f64 {
    new.score - old.score
}

/// With its sign, unless it rounds to nothing.
fn signed(change: f64) -> String {
    if change.abs() < 0.05 { "0.0".to_string() } else { format!("{change:+.1}") }
}

fn row(stats @ [old, new]: [Stats; 2], name: String) -> Vec<String> {
    let scores = [signed(score_change(stats)), format!("{:.1}", old.score), format!("{:.1}", new.score)];
    let counts = old.counts().into_iter().zip(new.counts()).map(|(old, new)| i64::from(new) - i64::from(old));
    let counts = counts.map(|change| if change == 0 { "0".to_string() } else { format!("{change:+}") });
    scores.into_iter().chain(counts).chain([name]).collect()
}

/// Writes at most `limit` changes, from the hunks that change the score most, and returns whether there are more.
fn write_hunks(hunks: &[Hunk], limit: usize, text: &mut String) -> bool {
    let mut by_score: Vec<usize> = (0..hunks.len()).collect();
    by_score.sort_by(|&a, &b| hunks[b].score.abs().total_cmp(&hunks[a].score.abs()));
    let (mut shown, mut room) = (vec![0; hunks.len()], limit);
    for position in by_score {
        shown[position] = hunks[position].changes.len().min(room);
        room -= shown[position];
    }
    for (hunk, &count) in hunks.iter().zip(&shown).filter(|&(_, &count)| count > 0) {
        let [old, new] = hunk.blocks.map(|block| block.raw());
        let formerly = if old == new { String::new() } else { format!(" (was bb.{old})") };
        let _ = writeln!(text, "@@ bb.{new}{formerly}, frequency {:.2}, score {}", hunk.frequency, signed(hunk.score));
        for change in &hunk.changes[..count] {
            let _ = writeln!(text, "{} {:<7}{}", ["-", "+"][change.side], change.tag, change.text);
        }
    }
    let left_out = hunks.iter().map(|hunk| hunk.changes.len()).sum::<usize>() - shown.iter().sum::<usize>();
    if left_out > 0 {
        let _ = writeln!(text, "... and {}", counted(left_out, "more line"));
    }
    left_out > 0
}
