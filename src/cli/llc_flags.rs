//! Flags of llc that cannot change what rac writes. Their values are checked, and then they are dropped.
//!
//! A flag that is neither here nor one of rac's own is an error.

use std::ffi::OsString;

use crate::support::flags::{split, truth};

/// Each may be followed by `=` and a truth value.
const SWITCHES: &[&str] = &[
    // These steer the passes on IR and instruction selection, whose work the MIR has already.
    "aarch64-enable-atomic-cfg-tidy",
    "amdgpu-global-isel-new-legality",
    "amdgpu-scalarize-global-loads",
    "disable-gisel-legality-check",
    "enable-new-pm",
    "fast-isel",
    "global-isel",
    "new-reg-bank-select",
    // These steer optimizations that rac lacks.
    "amdgpu-enable-delay-alu",
    "amdgpu-enable-vopd",
    "disable-post-ra",
    "enable-misched",
    "enable-post-misched",
    "enable-tail-merge",
    "no-x86-call-frame-opt",
    // These bear only on debug info.
    "debug-entry-values",
    "debugify-and-strip-all-safe",
    "emit-call-site-info",
    "experimental-debug-variable-locations",
    // These make llc check its own work.
    "disable-verify",
    "verify-cfiinstrs",
    "verify-dom-info",
    "verify-machine-dom-info",
    "verify-misched",
];

/// Each has one of its values, after `=` or as the next argument.
const SETTINGS: &[(&str, &[&str])] = &[
    ("aarch64-neon-syntax", &["generic", "apple"]),
    ("amdgpu-atomic-optimizer-strategy", &["DPP", "Iterative", "None"]),
    ("float-abi", &["default", "soft", "hard"]),
    ("global-isel-abort", &["0", "1", "2"]),
];

/// Switches that matter only to a command that emits code.
const EMITTING: &[&str] =
    &["asm-verbose", "data-sections", "function-sections", "save-temp-labels", "show-mc-encoding"];

/// `args` without those flags, or the error for a bad value. The first may be `run-pass=...`, without a dash.
pub fn relevant(args: &[OsString], can_emit: bool) -> Result<Vec<OsString>, String> {
    let mut kept = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or("");
        let (name, value) = split(text).unwrap_or_default();
        if let Some((_, values)) = SETTINGS.iter().find(|(known, _)| *known == name) {
            let value = value.map(Into::into).or_else(|| Some(args.next()?.to_string_lossy())).unwrap_or_default();
            if !values.contains(&&*value) {
                return Err(invalid(name, &value, values));
            }
        } else if SWITCHES.contains(&name) || !can_emit && EMITTING.contains(&name) {
            if let Some(value) = value.filter(|value| truth(value).is_none()) {
                return Err(invalid(name, value, &["true", "false", "1", "0"]));
            }
        } else if text.starts_with("run-pass=") || text == "run-pass" && kept.is_empty() {
            kept.push(format!("--{text}").into());
        } else {
            kept.push(arg.clone());
        }
    }
    Ok(kept)
}

/// In the words that clap has for rac's own flags.
fn invalid(flag: &str, value: &str, values: &[&str]) -> String {
    format!("error: invalid value '{value}' for '--{flag}'\n  [possible values: {}]\n", values.join(", "))
}
