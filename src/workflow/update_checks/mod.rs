//! Writes the CHECK lines of a test from what its RUN lines print.
//!
//! `runs` gets the output that each FileCheck command reads, `output` cuts it into functions, `selection` picks the
//! lines worth checking, `patterns` spells them as directives, `prefixes` shares those among the RUN lines, and
//! `layout` puts them into the file. `assembly` does the work of `output` and `patterns` for assembly text. `header`
//! is the note that marks a file as generated. `ir` does the same for a test in IR. The result is
//! returned only once FileCheck has passed it.

mod assembly;
mod documents;
mod header;
mod ir;
mod layout;
mod output;
mod patterns;
mod prefixes;
mod runs;
mod selection;

use std::path::Path;

use rac_lit::Script;
use rustc_hash::FxHashMap;

pub use header::is_generated;
pub use selection::Selection;

use header::{Header, LLC_SCRIPT, MIR_SCRIPT};
use layout::TestText;
use patterns::Directive;
use runs::Run;

pub struct Updated {
    pub text: String,
    /// Each starts with its place.
    pub warnings: Vec<String>,
}

/// The text of the test `file` with fresh checks. Without a `selection`, the one in its header holds.
/// An error is one message that starts with its place.
pub fn update(file: &Path, text: &str, script: &mut Script, selection: Option<&Selection>) -> Result<Updated, String> {
    let at_file = |message: String| format!("{}: {message}", file.display());
    if file.extension().is_some_and(|extension| extension == "ll") {
        return ir::update(file, text, script, &Header::read(text, selection, &[LLC_SCRIPT]).map_err(at_file)?);
    }
    let header = Header::read(text, selection, &[MIR_SCRIPT, LLC_SCRIPT]).map_err(at_file)?;
    let mut flags = header.arguments.split_whitespace();
    if let Some(flag) = flags.find(|flag| flag.starts_with('-') && !flag.starts_with("--version")) {
        return Err(at_file(format!("'{flag}' in its UTC_ARGS is not supported")));
    }
    let test = TestText::new(text).map_err(at_file)?;
    let runs = runs::collect(file, script)?;
    let checks = runs.iter().map(|run| checks_of(run, &test, &header).map_err(|cause| run.fault(file, &cause)));
    let checks = checks.collect::<Result<Vec<_>, _>>()?;
    let plan = prefixes::share(&runs, &checks, &test.function_names()).map_err(at_file)?;
    let updated = test.rewrite(&header, &plan);
    for (run, _) in runs.iter().zip(&checks).filter(|(_, checks)| !checks.is_empty()) {
        run.try_checks(&updated).map_err(|cause| run.fault(file, &cause))?;
    }
    Ok(Updated { text: updated, warnings: Vec::new() })
}

/// The directives that one RUN line needs, by the position of their function in the test.
type Checks = FxHashMap<usize, Vec<Directive>>;

fn checks_of(run: &Run, test: &TestText, header: &Header) -> Result<Checks, String> {
    let input = String::from_utf8_lossy(&run.input);
    let (mut checks, mut previous) = (Checks::default(), None);
    for section in output::sections(&input, |name| test.position_of(name)) {
        if let Some(later) = previous.replace(section.position).filter(|&later| later > section.position) {
            let names = test.function_names();
            return Err(format!(
                "it prints '{}' after '{}', so the checks cannot stand in their functions; define the functions in \
                 the order of the IR, and print MIR or intervals but not both (-o /dev/null)",
                names[section.position], names[later]
            ));
        }
        let style = patterns::Style {
            in_block: test.checks_in_block(section.position),
            strict: run.is_strict,
            anchored: !header.is_llvms(),
        };
        let directives =
            if section.form == output::Form::Assembly { assembly::directives } else { patterns::directives };
        checks.entry(section.position).or_default().extend(directives(&section, &header.selection, style));
    }
    Ok(checks)
}
