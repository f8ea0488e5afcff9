//! One self-contained HTML page that shows functions beside their live intervals, at each stage of a pipeline.
//!
//! `stage` describes a function as it stands: its lines, and its `tracks`, which are the live ranges of registers and
//! spill slots. `column_regs` says which registers get a column, and `columns` lays the tracks out. The page holds
//! those descriptions as JSON, one element for each function, and `page.js` draws them. The fields that are serialized
//! here are the types at the top of that script. Text from the input reaches the page in no other way.

mod column_regs;
mod columns;
mod stage;
mod tracks;

use serde::Serialize;

use crate::mir::Function;
use crate::pass::{Outcome, Pipeline, Traits};
pub use column_regs::ColumnRegs;
use stage::{Matching, Stage};

/// What the page shows of one function.
pub struct Shown {
    summary: Summary,
    /// Its stages, as JSON.
    stages: String,
}

/// For the list of functions.
#[derive(Serialize)]
struct Summary {
    name: String,
    /// Of its last stage.
    score: f64,
}

impl Shown {
    /// The function as it is, and after each pass that changes it or decides anything. A pass that fails ends the list.
    pub fn through(pipeline: &Pipeline, function: &mut Function, column_regs: &ColumnRegs) -> (Shown, Outcome) {
        let mut stages = vec![Stage::new("input", function, column_regs, Matching::Origins { splits: 0..0 })];
        let (mut splits, mut inst_count, mut decided) = (0..0, function.inst_count(), 0);
        let outcome = pipeline.run_observed(function, &mut |pass, function, decisions| {
            let earlier_count = std::mem::replace(&mut inst_count, function.inst_count());
            if pass.traits.contains(Traits::ALLOCATES) {
                splits = earlier_count..inst_count;
            }
            let mut stage = Stage::new(pass.name, function, column_regs, Matching::Origins { splits: splits.clone() });
            stage.decisions = decisions[std::mem::replace(&mut decided, decisions.len())..].to_vec();
            if !stage.decisions.is_empty() || stages.last().is_none_or(|last| !last.has_code_of(&stage)) {
                stages.push(stage);
            }
        });
        if let Some((last, error)) = stages.last_mut().zip(outcome.errors.first()) {
            last.note = format!("error: {}", error.message);
        }
        (Shown::new(function, &stages), outcome)
    }

    /// One function as it stands in some files, each with a word for its file. Not empty.
    pub fn of_files(versions: &[(&str, &Function)], column_regs: &ColumnRegs) -> Shown {
        let stages: Vec<Stage> = versions
            .iter()
            .map(|&(file, function)| Stage::new(file, function, column_regs, Matching::Opcodes))
            .collect();
        Shown::new(versions[0].1, &stages)
    }

    fn new(function: &Function, stages: &[Stage]) -> Shown {
        let score = stages.last().map_or(0.0, |stage| stage.stats.score);
        Shown { summary: Summary { name: function.name.to_string(), score }, stages: json(&stages) }
    }
}

/// With no `<`, it can neither close the element that holds it nor open another.
fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain fields are written to memory").replace('<', "\\u003c")
}

pub fn page(title: &str, functions: &[Shown]) -> String {
    let element = |id: &str, json: &str| format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n");
    let summaries: Vec<&Summary> = functions.iter().map(|shown| &shown.summary).collect();
    let mut page = include_str!("page.html")
        .replace("<style></style>", concat!("<style>\n", include_str!("page.css"), "</style>"));
    page += &element("index", &json(&serde_json::json!({ "title": title, "functions": summaries })));
    page.extend(
        functions.iter().enumerate().map(|(number, shown)| element(&format!("function-{number}"), &shown.stages)),
    );
    page + concat!("<script type=\"module\">\n", include_str!("page.js"), "</script>\n")
}
