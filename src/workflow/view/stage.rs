//! A function at one moment, as the page shows it. Debug instructions are left out.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::column_regs::ColumnRegs;
use super::columns::{self, Column};
use super::pressure::{self, Pressure};
use super::stories::{self, Story};
use super::tracks::{Mark, Track, Tracks};
use crate::analysis::{Dominators, Frequencies, loop_depths};
use crate::mir::print::{self, Label};
use crate::mir::{BlockId, Function, InstId};
use crate::pass::Record;
use crate::verify::machine;
use crate::workflow::lines::Lines;
use crate::workflow::overhead::{Overhead, Stats};

#[derive(Serialize)]
pub struct Stage {
    /// The pass that made it, or a word for its file.
    name: String,
    /// What is wrong with it, or nothing.
    pub note: String,
    pub stats: Stats,
    /// Those of that pass.
    pub decisions: Vec<Record>,
    lines: Vec<Line>,
    tracks: Vec<Track>,
    columns: Vec<Column>,
    pressures: Vec<Pressure>,
    /// Only the stage that ends allocation has them.
    stories: Option<Vec<Story>>,
    /// Why that stage has none, or nothing.
    untold: String,
}

#[derive(Serialize)]
struct Line {
    text: String,
    /// Lines of two stages that have the same key stand side by side.
    key: String,
    /// `block`, `split`, a word of [`Overhead`], or nothing.
    kind: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    marks: Vec<Mark>,
    /// The columns of the registers that its mask does not preserve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clobbers: Vec<usize>,
}

/// What is known of where the instructions come from.
pub enum Matching {
    /// Passes have made them from the input. The copies among the ids in `splits` are an allocator's.
    Origins { splits: Range<usize> },
    /// Nothing, so the nth of one opcode in a block is taken for the same instruction in each file.
    Opcodes,
}

impl Stage {
    pub fn new(name: &str, function: &Function, column_regs: &ColumnRegs, matching: Matching) -> Stage {
        let numbering = Lines::new(function);
        let labels = &numbering.labels;
        let dominators = Rc::new(Dominators::new(function));
        let mut tracks = Tracks::none(function, labels, column_regs);
        let fault = machine::verify_input(function).into_iter().next();
        let fault = fault.or_else(|| tracks.add_all(dominators.clone()).err());
        let Tracks { mut tracks, marks, .. } = tracks;
        let columns = columns::lay_out(function, column_regs, &mut tracks);
        let mut lines = describe(function, labels, &dominators, &matching);
        for ((line, marks), label) in lines.iter_mut().zip(marks).zip(labels) {
            line.marks = marks;
            line.clobbers = pressure::mask(function, *label).map_or(Vec::new(), |mask| clobbers(mask, &columns));
        }
        Stage {
            name: name.to_string(),
            note: fault.map_or(String::new(), |fault| format!("no intervals: {}", fault.message)),
            stats: Stats::of(function),
            decisions: Vec::new(),
            pressures: pressure::of_banks(function, column_regs, &tracks, &numbering),
            stories: None,
            untold: String::new(),
            lines,
            tracks,
            columns,
        }
    }

    /// For the stage of the second function, which is an allocation of the first.
    pub fn tell_stories(&mut self, functions: [&Function; 2], decisions: &[Record], column_regs: &ColumnRegs) {
        match stories::tell(functions, decisions, column_regs, &self.tracks) {
            Ok(stories) => self.stories = Some(stories),
            Err(reason) => self.untold = reason,
        }
    }

    /// Whether it has the same lines, with the same registers assigned.
    pub fn has_code_of(&self, other: &Stage) -> bool {
        self.lines.iter().map(|line| &line.text).eq(other.lines.iter().map(|line| &line.text))
            && self.tracks.iter().map(|track| &track.home).eq(other.tracks.iter().map(|track| &track.home))
    }
}

fn describe(function: &Function, labels: &[Label], dominators: &Dominators, matching: &Matching) -> Vec<Line> {
    let (frequencies, depths) = (Frequencies::new(function, dominators), loop_depths(function, dominators));
    let mut counts = FxHashMap::default();
    let line = |&label: &Label| {
        let (text, kind) = match label {
            Label::Block(block) => (heading(function, block, frequencies[block], depths[block]), "block"),
            Label::Inst(inst) => {
                let indent = if function[inst].is_inside_bundle() { "  " } else { "" };
                (format!("{indent}{}", print::inst(function, inst)), kind_of(function, inst, matching))
            }
        };
        let key = match (label, matching) {
            (Label::Block(block), Matching::Origins { .. }) => {
                function.blocks[block].source_offset.map_or(format!("new {block}"), |offset| format!("at {offset}"))
            }
            (Label::Inst(inst), Matching::Origins { .. }) => function[inst].origin.to_string(),
            (Label::Block(block), Matching::Opcodes) => block.to_string(),
            (Label::Inst(inst), Matching::Opcodes) => {
                // An instruction that reads or writes a slot stands beside its register form.
                let fold = (kind == "fold" && !function.is_unknown(inst))
                    .then(|| function.target.folds_into(function[inst].opcode).next());
                let (opcode, kind) = match fold.flatten() {
                    Some(fold) => (function.target.opcode_name(fold.register_form()).as_bytes(), ""),
                    None => (function.opcode_name(inst), kind),
                };
                let block = function.parent(inst);
                let count: &mut u32 = counts.entry((block, opcode, kind)).or_default();
                *count += 1;
                format!("{block} {} {kind} {count}", String::from_utf8_lossy(opcode))
            }
        };
        Line { text, key, kind, marks: Vec::new(), clobbers: Vec::new() }
    };
    labels.iter().map(line).collect()
}

/// As in `bb.2: ×31, loop depth 1 → %bb.2, %bb.3`.
fn heading(function: &Function, block: BlockId, frequency: f32, depth: u32) -> String {
    let successors: Vec<String> = function.blocks[block].succs.iter().map(BlockId::to_string).collect();
    let digits = [10.0, 1.0, 0.01].iter().take_while(|&&least| frequency < least).count();
    format!(
        "bb.{}: ×{frequency:.digits$}{}{}{}",
        block.raw(),
        if depth > 0 { format!(", loop depth {depth}") } else { String::new() },
        if successors.is_empty() { "" } else { " → " },
        successors.join(", ")
    )
}

fn kind_of(function: &Function, inst: InstId, matching: &Matching) -> &'static str {
    let is_allocators = matches!(matching, Matching::Origins { splits } if splits.contains(&inst.index()));
    match Overhead::of(function, inst) {
        Some(Overhead::Copy) if is_allocators => "split",
        // The program's own constants are no overhead.
        Some(Overhead::Remat) if function[inst].origin.derived == 0 => "",
        overhead => overhead.map_or("", Overhead::word),
    }
}

fn clobbers(preserved: &[u32], columns: &[Column]) -> Vec<usize> {
    (0..columns.len())
        .filter(|&at| columns[at].column_reg.is_some_and(|column_reg| !column_reg.reg.is_in(preserved)))
        .collect()
}
