//! Warnings for names on the command line that mean nothing.

use std::fmt::Write;

use crate::cli::arguments::suggestion;
use crate::mir::{Module, TargetChoice};

/// llc's warnings for a processor or a feature that the target does not have. Code is never emitted for another
/// processor than was asked for, so with `emits` the first is an error.
pub fn unknown_target_names(module: &Module, choice: &TargetChoice, emits: bool) -> Result<String, String> {
    let target = module.triple.arch;
    let features = choice.features.split(',').map(|item| ("-mattr", "feature", item, target.feature_names()));
    let mut warnings = String::new();
    for (flag, what, item, names) in
        [("-mcpu", "processor", choice.cpu.as_str(), target.cpu_names())].into_iter().chain(features)
    {
        let name = item.trim_start_matches(['+', '-']);
        if !name.is_empty() && names.find(name).is_none() {
            let (fault, near) =
                (format!("'{item}' is not a recognized {what} for this target"), suggestion(name, names.iter()));
            if emits {
                return Err(format!("{flag}: {fault}{near}"));
            }
            let _ = writeln!(warnings, "{fault} (ignoring {what}){near}");
        }
    }
    Ok(warnings)
}
