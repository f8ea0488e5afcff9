//! Spells the body of a function as directives.

use std::sync::LazyLock;

use super::arguments::Arguments;
use super::printers::Printer;
use crate::workflow::update_checks::assembly::{CONSTANT, Loosening, SHUFFLE, SPILL_OFFSET, loosening};
use crate::workflow::update_checks::output::single_spaced;
use crate::workflow::update_checks::patterns::Directive;

static STACK_OFFSET: LazyLock<Loosening> = LazyLock::new(|| loosening(r"\d+\(%([er]sp)\)", "{{[0-9]+}}(%$1)"));
static SYMBOL: LazyLock<Loosening> = LazyLock::new(|| loosening(r"[\w.]+\(%rip\)", "{{.*}}(%rip)"));
static RETURN: LazyLock<Loosening> = LazyLock::new(|| loosening("ret[lq]", "ret{{[l|q]}}"));

pub fn directives(label: &str, body: &[&str], printer: Printer, flags: &Arguments, is_loose: bool) -> Vec<Directive> {
    let mut directives = vec![Directive { suffix: "-LABEL", pattern: label.to_string() }];
    for (index, line) in flags.filter(body).into_iter().enumerate() {
        let line = match printer {
            Printer::X86 => loosened(normalized(line), flags, is_loose),
            Printer::PowerPc => without_loop_comment(&normalized(line)),
            _ => normalized(line),
        };
        // The padding puts the first line where `-NEXT` puts the others.
        let (suffix, padding) = match index {
            _ if line.is_empty() => ("-EMPTY", ""),
            _ if flags.has_filters() => ("", " "),
            0 => ("", "      "),
            _ => ("-NEXT", " "),
        };
        directives.push(Directive { suffix, pattern: format!("{padding}{line}") });
    }
    directives
}

/// A tab that indents becomes two spaces, and any further indentation one.
fn normalized(line: &str) -> String {
    let indent = match line.as_bytes() {
        [b'\t', b' ' | b'\t', ..] => "   ",
        [b'\t', ..] | [b' ', b' ' | b'\t', ..] => "  ",
        [b' ', ..] => " ",
        _ => "",
    };
    format!("{indent}{}", single_spaced(line)).trim_end().to_string()
}

fn loosened(mut line: String, flags: &Arguments, is_loose: bool) -> String {
    let shuffles_memory = line.split_once(" = ").is_some_and(|(_, sources)| sources.contains("mem"));
    for (loosening, applies) in [
        (&SHUFFLE, flags.opens_memory_shuffles || !shuffles_memory),
        (&SPILL_OFFSET, true),
        (&STACK_OFFSET, flags.opens_stack_offsets),
        (&SYMBOL, flags.opens_symbols),
        (&CONSTANT, true),
        (&RETURN, flags.opens_returns || is_loose),
    ] {
        if applies {
            line = loosening.apply(&line);
        }
    }
    line
}

/// A comment that had a line to itself leaves its `#`.
fn without_loop_comment(line: &str) -> String {
    let comment = ["# =>This Inner Loop Header:", "# in Loop:"].iter().filter_map(|start| line.find(start)).min();
    let line = comment.map_or(line, |start| &line[..=start]);
    line.strip_suffix('#').map(str::trim_end).filter(|code| !code.is_empty()).unwrap_or(line).to_string()
}
