//! The checks of an IR test, in the very text that LLVM's `update_llc_test_checks.py` gives them.
//!
//! `arguments` reads what the test says of that script's flags, `printers` finds the functions in each target's
//! assembly, `scrubbing` leaves open what no test is about, and `layout` puts the checks into the file.

mod arguments;
mod layout;
mod printers;
mod scrubbing;

use std::path::Path;

use rac_lit::Script;
use rustc_hash::FxHashMap;

use super::header::Header;
use super::output::{Form, Section};
use super::patterns::{Directive, Style};
use super::runs::{self, Run};
use super::{Selection, Updated, assembly};
use arguments::Arguments;
use layout::TestText;
use printers::Printer;

/// The checks that one RUN line needs for one function.
struct Body {
    exact: Vec<Directive>,
    /// The same, left open where RUN lines may differ and still share a prefix.
    loose: Vec<Directive>,
}

/// What one RUN line printed.
#[derive(Default)]
struct Output {
    /// In the order of the assembly.
    names: Vec<String>,
    bodies: FxHashMap<String, Body>,
}

/// The checks of one function under one prefix.
type Group<'r> = (&'r str, &'r [Directive]);

pub fn update(file: &Path, text: &str, script: &mut Script, header: &Header) -> Result<Updated, String> {
    let at_file = |message: String| format!("{}: {message}", file.display());
    let arguments = Arguments::read(header.arguments).map_err(at_file)?;
    let test = TestText::new(text);
    let runs = runs::collect_from_llc(file, script)?;
    let mut outputs = Vec::new();
    for run in &runs {
        let triple = run.producer_flag("mtriple").or(test.triple()).or(run.producer_flag("march"));
        let triple = triple.or(arguments.default_arch.as_deref());
        let printer = Printer::of(triple.unwrap_or("x86_64")).map_err(|cause| run.fault(file, &cause))?;
        outputs.push(output_of(run, printer, &arguments, &header.selection));
    }
    if outputs.iter().all(|output| output.names.is_empty()) {
        let cause = "no RUN line pipes the assembly of a function from llc to FileCheck, so there is nothing to write";
        return Err(at_file(cause.to_string()));
    }
    let prefixes = Prefixes::new(&runs, &outputs, &test);
    let (mut warnings, mut groups) = (Vec::new(), FxHashMap::default());
    let mut at_end = Vec::new();
    if arguments.checks_at_end {
        for (prefix, readers) in &prefixes.readers {
            at_end.extend(outputs[readers[0]].names.iter().filter_map(|name| prefixes.group(prefix, name)));
        }
    } else {
        for name in test.function_names().filter(|name| arguments.function.as_ref().is_none_or(|only| only == name)) {
            let (chosen, unchecked) = prefixes.choose(name);
            warnings.extend(unchecked.into_iter().map(|(run, cause)| run.fault(file, &cause)));
            groups.insert(name, chosen);
        }
    }
    let is_used = |prefix: &str| groups.values().flatten().chain(&at_end).any(|&(used, _)| used == prefix);
    let owned: Vec<&str> = prefixes.readers.iter().map(|&(prefix, _)| prefix).collect();
    let mut unused: Vec<&str> = owned.iter().copied().filter(|it| arguments.notes_unused && !is_used(it)).collect();
    unused.sort_unstable();
    let text = test.rewrite(header, &layout::Plan { owned, groups, at_end, unused });
    // A test that limits the update to some functions may keep stale checks in the others.
    if arguments.function.is_none() {
        for run in &runs {
            run.try_checks(&text).map_err(|cause| run.fault(file, &cause))?;
        }
    }
    Ok(Updated { text, warnings })
}

fn output_of(run: &Run, printer: Printer, arguments: &Arguments, selection: &Selection) -> Output {
    let text = String::from_utf8_lossy(&run.input);
    let lines: Vec<&str> = text.lines().collect();
    let mut output = Output::default();
    for (name, body) in printer.functions(&lines) {
        let label = format!("{name}:");
        let directives = |is_loose: bool| {
            if selection.is_everything() {
                return scrubbing::directives(&label, body, printer, arguments, is_loose);
            }
            let (preamble, body) = (Vec::new(), body.to_vec());
            let section =
                Section { position: 0, form: Form::Assembly, label: &label, label_is_ambiguous: false, preamble, body };
            assembly::directives(&section, selection, Style { in_block: false, strict: run.is_strict, anchored: false })
        };
        output.names.push(name.to_string());
        output.bodies.insert(name.to_string(), Body { exact: directives(false), loose: directives(true) });
    }
    output
}

struct Prefixes<'r> {
    runs: &'r [Run],
    outputs: &'r [Output],
    /// Those whose checks are generated, each with the indexes of the runs that read it.
    readers: Vec<(&'r str, Vec<usize>)>,
}

impl<'r> Prefixes<'r> {
    fn new(runs: &'r [Run], outputs: &'r [Output], test: &TestText) -> Prefixes<'r> {
        let mut readers = runs::readers(runs);
        // Checks of anything but assembly were written by hand.
        readers.retain(|(prefix, readers)| {
            readers.iter().any(|&run| !outputs[run].names.is_empty()) || !test.has_directive(prefix)
        });
        Prefixes { runs, outputs, readers }
    }

    /// The checks of `function` under `prefix`, if all its readers agree on them.
    fn group(&self, prefix: &str, function: &str) -> Option<Group<'r>> {
        let (prefix, readers) = self.readers.iter().find(|(known, _)| *known == prefix)?;
        let bodies: Vec<&Body> =
            readers.iter().map(|&run| self.outputs[run].bodies.get(function)).collect::<Option<_>>()?;
        let first = bodies[0];
        if bodies.iter().all(|body| body.exact == first.exact) {
            Some((prefix, &first.exact))
        } else {
            bodies.iter().all(|body| body.loose == first.loose).then_some((prefix, &first.loose))
        }
    }

    /// Each RUN line takes the first of its prefixes that has checks. Also returns those left with none, and why.
    fn choose(&self, function: &str) -> (Vec<Group<'r>>, Vec<(&'r Run, String)>) {
        let (mut groups, mut unchecked) = (Vec::<Group>::new(), Vec::new());
        for (run, output) in self.runs.iter().zip(self.outputs).filter(|(_, output)| !output.names.is_empty()) {
            match run.prefixes.iter().find_map(|prefix| self.group(prefix, function)) {
                Some(group) if groups.iter().any(|(prefix, _)| *prefix == group.0) => {}
                Some(group) => groups.push(group),
                None if output.bodies.contains_key(function) => unchecked.push((
                    run,
                    format!("'{function}' gets no checks, since each prefix is shared with a RUN line that differs"),
                )),
                None => unchecked.push((run, format!("'{function}' gets no checks, since its code was not found"))),
            }
        }
        (groups, unchecked)
    }
}
