//! Flags of llc that steer only parts of LLVM that rac does not have. They are accepted and dropped.

use std::ffi::OsString;

/// Each may be followed by `=` and a value.
const SWITCHES: &[&str] = &[
    "aarch64-enable-atomic-cfg-tidy",
    "aarch64-neon-syntax",
    "amdgpu-atomic-optimizer-strategy",
    "amdgpu-enable-delay-alu",
    "amdgpu-enable-vopd",
    "amdgpu-global-isel-new-legality",
    "amdgpu-scalarize-global-loads",
    "debug-entry-values",
    "debugify-and-strip-all-safe",
    "disable-gisel-legality-check",
    "disable-post-ra",
    "disable-verify",
    "emit-call-site-info",
    "enable-misched",
    "enable-new-pm",
    "enable-post-misched",
    "enable-tail-merge",
    "experimental-debug-variable-locations",
    "fast-isel",
    "global-isel",
    "new-reg-bank-select",
    "no-x86-call-frame-opt",
    "save-temp-labels",
    "show-mc-encoding",
    "verify-cfiinstrs",
    "verify-dom-info",
    "verify-machine-dom-info",
    "verify-misched",
];

/// Each has a value, after `=` or as the next argument.
const SETTINGS: &[&str] = &["code-model", "float-abi", "global-isel-abort", "relocation-model", "target-abi"];

/// These only matter to a command that emits code. The last is also among the settings.
const EMITTING: &[&str] = &["asm-verbose", "data-sections", "function-sections", "relocation-model"];

/// `args` without those flags. The first may be `run-pass=...`, without a dash.
pub fn relevant(args: &[OsString]) -> Vec<OsString> {
    filter(args, false)
}

/// Likewise, for a command that can emit code.
pub fn relevant_to_emitting(args: &[OsString]) -> Vec<OsString> {
    filter(args, true)
}

fn filter(args: &[OsString], emits: bool) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or("");
        let flag = text.strip_prefix('-').map_or("", |flag| flag.trim_start_matches('-'));
        let name = flag.split('=').next().unwrap_or(flag);
        if emits && EMITTING.contains(&name) {
            kept.push(arg.clone());
        } else if SETTINGS.contains(&flag) {
            args.next();
        } else if text.starts_with("run-pass=") || text == "run-pass" && kept.is_empty() {
            kept.push(format!("--{text}").into());
        } else if ![SWITCHES, SETTINGS, EMITTING].iter().any(|list| list.contains(&name)) {
            kept.push(arg.clone());
        }
    }
    kept
}
