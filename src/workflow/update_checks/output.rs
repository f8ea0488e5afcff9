//! Cuts a command's output into the parts that belong to the functions of the test.

use super::{assembly, documents};

const INTERVALS: &str = "Live intervals for machine function: ";
const END_OF_INTERVALS: &str = "# End machine code for function ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Mir,
    Intervals,
    Assembly,
}

/// What one printer wrote about one function.
pub struct Section<'o> {
    /// Of the function among those of the test.
    pub position: usize,
    pub form: Form,
    /// The line that names the function.
    pub label: &'o str,
    /// Whether the label's text also occurs, in a longer line, between the previous section's label and this one.
    pub label_is_ambiguous: bool,
    /// The lines between the label and the body.
    pub preamble: Vec<&'o str>,
    pub body: Vec<&'o str>,
}

/// In the order of the output. A function for which `position_of` has nothing is passed over.
pub fn sections<'o>(output: &'o str, position_of: impl Fn(&str) -> Option<usize>) -> Vec<Section<'o>> {
    let lines: Vec<&str> = output.lines().collect();
    let mir = documents::find(&lines).into_iter().map(|found| (found.name_line, found.name, Form::Mir, found.body));
    let intervals = lines.iter().enumerate().filter_map(|(at, line)| {
        let name = line.strip_prefix(INTERVALS)?.strip_suffix(':')?;
        let rest = lines[at + 1..].iter().take_while(|line| !line.starts_with(INTERVALS));
        let length = rest.clone().position(|line| line.starts_with(END_OF_INTERVALS));
        Some((at, name, Form::Intervals, at + 1..at + 1 + length.map_or_else(|| rest.count(), |last| last + 1)))
    });
    let assembly = assembly::functions(&lines).map(|(at, name, body)| (at, name, Form::Assembly, body));
    let mut found: Vec<_> = mir.chain(intervals).chain(assembly).collect();
    found.sort_by_key(|&(at, ..)| at);
    let mut searched = 0;
    let sections = found.into_iter().filter_map(|(at, name, form, body)| {
        let label = if form == Form::Assembly { assembly::label_of(lines[at]) } else { lines[at] };
        let (position, wanted) = (position_of(name)?, single_spaced(label));
        let before = &lines[std::mem::replace(&mut searched, at + 1)..at];
        Some(Section {
            position,
            form,
            label,
            label_is_ambiguous: before.iter().any(|line| line.contains(name) && single_spaced(line).contains(&wanted)),
            preamble: lines[at.min(body.start)..body.start].to_vec(),
            body: lines[body].to_vec(),
        })
    });
    sections.collect()
}

pub fn single_spaced(line: &str) -> String {
    line.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}
