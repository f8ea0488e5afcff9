//! The text of `rac explain`.

use std::fmt::Write;

use super::spills::{Cause, Holder, Spill, Stay};
use crate::workflow::table::{self, counted};

/// How much a short report shows.
const SHOWN_VALUES: usize = 10;
const SHOWN_STAYS: usize = 2;
const SHOWN_ACCESSES: usize = 4;
const SHOWN_DECISIONS: usize = 4;
const WIDTH: usize = 116;

/// Unless it `is_whole`, it has only what costs most. `after` is the file that `mir_line` counts in.
pub fn render(spills: &[Spill], after: &str, is_whole: bool) -> String {
    let mut report = Report { text: String::new(), after, is_whole, is_cut: false };
    for spill in report.limited(spills, SHOWN_VALUES) {
        report.spill(spill);
    }
    if report.is_cut {
        report.text +=
            "These cost most. --function, --variable and --line show all of some values, and --all everything.\n";
    }
    report.text += &counted(spills.len(), "spilled value");
    let mut by_cause = Vec::new();
    for cause in Cause::ALL {
        let costs: Vec<f64> = spills.iter().filter(|spill| spill.cause == cause).map(|spill| spill.cost).collect();
        if !costs.is_empty() {
            by_cause.push(format!("{} {} ({:.1})", costs.len(), cause.word(), costs.iter().sum::<f64>()));
        }
    }
    if !spills.is_empty() {
        let cost: f64 = spills.iter().map(|spill| spill.cost).sum();
        report.text += &format!(", cost {cost:.1}: {}", by_cause.join(", "));
    }
    report.text + "\n"
}

struct Report<'r> {
    text: String,
    after: &'r str,
    is_whole: bool,
    is_cut: bool,
}

impl Report<'_> {
    fn limited<'i, T>(&mut self, items: &'i [T], limit: usize) -> &'i [T] {
        let count = if self.is_whole { items.len() } else { items.len().min(limit) };
        self.is_cut |= count < items.len();
        &items[..count]
    }

    fn left_out(&mut self, indent: &str, count: usize, noun: &str) {
        if count > 0 {
            let _ = writeln!(self.text, "{indent}... and {}", counted(count, &format!("more {noun}")));
        }
    }

    /// Breaks lines between `pieces`.
    fn wrapped<'p>(&mut self, indents: [&str; 2], pieces: impl Iterator<Item = &'p str>) {
        let mut line = indents[0].to_string();
        for piece in pieces {
            if line.len() > indents[1].len() && line.len() + piece.trim_end().len() > WIDTH {
                let _ = writeln!(self.text, "{}", std::mem::replace(&mut line, indents[1].to_string()).trim_end());
            }
            line += piece;
        }
        let _ = writeln!(self.text, "{}", line.trim_end());
    }

    fn spill(&mut self, spill: &Spill) {
        let Spill { function, value, class, cost, .. } = spill;
        let subject = match (&spill.variable, &spill.source) {
            (Some(variable), Some(line)) => format!("{variable} ({value}:{class}, {line})"),
            (Some(variable), None) => format!("{variable} ({value}:{class})"),
            (None, Some(line)) => format!("{value}:{class} (computed at {line})"),
            (None, None) => format!("{value}:{class}"),
        };
        let others = spill.other_variables.join(", ");
        let others = if others.is_empty() { others } else { format!("; also {others}") };
        let _ = writeln!(self.text, "{function}: {subject} costs {cost:.1}{others}");
        let stays = self.limited(&spill.stays, SHOWN_STAYS);
        for stay in stays {
            self.stay(stay);
        }
        self.left_out("  ", spill.stays.len() - stays.len(), "stay");
        // The last ones sent it to memory.
        let earlier = spill.decisions.len() - self.limited(&spill.decisions, SHOWN_DECISIONS).len();
        if !spill.decisions.is_empty() {
            let skipped = if earlier > 0 { format!(", after {earlier} more") } else { String::new() };
            let _ = writeln!(self.text, "  decisions{skipped}:");
        }
        for record in &spill.decisions[earlier..] {
            let words = [&*record.name, if record.taken { "" } else { "(refused)" }, &record.justification()];
            let words: Vec<&str> = words.into_iter().map(str::trim).filter(|word| !word.is_empty()).collect();
            let _ = writeln!(self.text, "    {}", words.join("  "));
        }
        self.text.push('\n');
    }

    fn stay(&mut self, stay: &Stay) {
        self.wrapped([&format!("  {}: ", stay.cause.word()), "    "], stay.reason.split_inclusive(' '));
        if !stay.holders.is_empty() {
            let holders = stay.holders.iter().map(holder).collect::<Vec<_>>().join(", ");
            self.wrapped(["    taken: ", "      "], holders.split_inclusive(", "));
        }
        let mut rows = vec![["cost", "depth", "kind", "where"].map(String::from).to_vec()];
        let accesses = self.limited(&stay.accesses, SHOWN_ACCESSES);
        for access in accesses {
            let site = &access.site;
            let mut place = format!("{} in {}", site.opcode.unwrap_or(""), site.block);
            place.extend(site.source.iter().map(|line| format!(", {line}")));
            place.extend(site.mir_line.iter().map(|line| format!(" ({}:{line})", self.after)));
            rows.push(vec![format!("{:.1}", access.cost), site.loop_depth.to_string(), access.kind.to_string(), place]);
        }
        for line in table::render(&rows).lines() {
            let _ = writeln!(self.text, "    {line}");
        }
        self.left_out("    ", stay.accesses.len() - accesses.len(), "instruction");
    }
}

/// `$rbx count (%7)`.
fn holder(Holder { register, value, variable }: &Holder) -> String {
    match (variable, value) {
        (Some(variable), Some(value)) => format!("{register} {variable} ({value})"),
        (_, Some(value)) => format!("{register} {value}"),
        (_, None) => format!("{register} (fixed)"),
    }
}
