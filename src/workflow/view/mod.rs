//! One self-contained HTML page that shows functions beside their live intervals, at each stage of a pipeline.
//!
//! `stage` describes a function as it stands: its lines, and its `tracks`, which are the live ranges of registers and
//! spill slots. `column_regs` says which registers get a column, `columns` lays the tracks out, `pressure` counts them,
//! and `stories` follows each value through the allocation. The page holds those descriptions as JSON, one element for
//! each function, and the scripts in `page/` draw them. The fields that are serialized here are the types at the top of
//! `page/model.js`. Text from the input reaches the page in no other way.

mod column_regs;
mod columns;
mod pressure;
mod stage;
mod stories;
mod tracks;

use std::borrow::Cow;

use regex::Regex;
use serde::Serialize;

use crate::mir::Function;
use crate::pass::{Outcome, Pipeline, Traits};
use crate::workflow::explain::decisions::allocating_passes;
pub use column_regs::ColumnRegs;
use stage::{Matching, Stage};

/// Each may use the constants of those before it as it loads.
const SCRIPTS: [&str; 8] = [
    include_str!("page/elements.js"),
    include_str!("page/model.js"),
    include_str!("page/chart.js"),
    include_str!("page/drawing.js"),
    include_str!("page/details.js"),
    include_str!("page/moving.js"),
    include_str!("page/search.js"),
    include_str!("page/main.js"),
];

/// What the page shows of one function.
pub struct Shown {
    summary: Summary,
    /// Each of its stages, as JSON.
    stages: Vec<String>,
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
        // As text a stage is much smaller, so only the last is kept whole.
        let (mut earlier, mut last) =
            (Vec::new(), Stage::new("input", function, column_regs, Matching::Origins { splits: 0..0 }));
        let (mut splits, mut inst_count, mut decided) = (0..0, function.inst_count(), 0);
        let allocating = allocating_passes(&pipeline.passes).unwrap_or(usize::MAX..usize::MAX);
        let (mut unallocated, mut done) = ((allocating.start == 0).then(|| function.clone()), 0);
        let outcome = pipeline.run_observed(function, &mut |pass, function, decisions| {
            let earlier_count = std::mem::replace(&mut inst_count, function.inst_count());
            if pass.traits.contains(Traits::ALLOCATES) {
                splits = earlier_count..inst_count;
            }
            let mut stage = Stage::new(pass.name, function, column_regs, Matching::Origins { splits: splits.clone() });
            stage.decisions = decisions[std::mem::replace(&mut decided, decisions.len())..].to_vec();
            if !stage.decisions.is_empty() || !last.has_code_of(&stage) {
                earlier.push(json(&std::mem::replace(&mut last, stage)));
            }
            done += 1;
            if done == allocating.start {
                unallocated = Some(function.clone());
            } else if let Some(before) = unallocated.take_if(|_| done == allocating.end) {
                last.tell_stories([&before, function], decisions, column_regs);
            }
        });
        if let Some(error) = outcome.errors.first() {
            last.note = format!("error: {}", error.message);
        }
        (Shown::new(function, earlier, &last), outcome)
    }

    /// One function as it stands in some files, each with a word for its file. Not empty.
    pub fn of_files(versions: &[(&str, &Function)], column_regs: &ColumnRegs) -> Shown {
        let stage = |&(file, function): &(&str, &Function)| Stage::new(file, function, column_regs, Matching::Opcodes);
        let (latest, earlier) = versions.split_last().expect("some file has the function");
        let (texts, mut last) = (earlier.iter().map(|version| json(&stage(version))).collect(), stage(latest));
        if let [(_, before)] = *earlier {
            last.tell_stories([before, latest.1], &[], column_regs);
        }
        Shown::new(latest.1, texts, &last)
    }

    fn new(function: &Function, mut stages: Vec<String>, last: &Stage) -> Shown {
        stages.push(json(last));
        Shown { summary: Summary { name: function.name.to_string(), score: last.stats.score }, stages }
    }
}

/// With no `<`, it can neither close the element that holds it nor open another.
fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).expect("plain fields are written to memory");
    if text.contains('<') { text.replace('<', "\\u003c") } else { text }
}

/// In pieces, since a page may be large.
pub fn page<'p>(title: &str, functions: &'p [Shown]) -> Vec<Cow<'p, str>> {
    let opening = |id: &str| Cow::from(format!("<script type=\"application/json\" id=\"{id}\">"));
    let summaries: Vec<&Summary> = functions.iter().map(|shown| &shown.summary).collect();
    let style = concat!("<style>\n", include_str!("page/page.css"), "</style>");
    let index = json(&serde_json::json!({ "title": title, "functions": summaries }));
    let head = include_str!("page/page.html").replace("<style></style>", style);
    let mut pieces = vec![head.into(), opening("index"), index.into(), "</script>\n".into()];
    for (number, shown) in functions.iter().enumerate() {
        pieces.push(opening(&format!("function-{number}")));
        for (position, stage) in shown.stages.iter().enumerate() {
            pieces.extend([if position == 0 { "[" } else { "," }, stage].map(Cow::from));
        }
        pieces.push("]</script>\n".into());
    }
    // A page that is one file can import nothing, so the modules share one scope.
    let imports = Regex::new(r"(?m)^import [^;]*;\n").expect("a pattern");
    pieces.push(format!("<script type=\"module\">\n{}</script>\n", imports.replace_all(&SCRIPTS.concat(), "")).into());
    pieces
}
