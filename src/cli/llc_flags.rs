//! llc's flags on the command line of a command that reads MIR or IR.
//!
//! rac reads some of them itself, and knows that others cannot change what its own passes write. Both sorts also go
//! to llc, should it have to run. Any other flag is for llc alone, and so is an error unless an input is IR.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Command};

use crate::llvm::is_llc_value;
use crate::support::flags::{argument, split, takes_word, truth};

/// Each may be followed by `=` and a truth value.
const SWITCHES: &[&str] = &[
    // These steer the passes on IR and instruction selection, whose work MIR has already.
    "aarch64-enable-atomic-cfg-tidy",
    "amdgpu-global-isel-new-legality",
    "amdgpu-scalarize-global-loads",
    "disable-gisel-legality-check",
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
    "emit-call-site-info",
    "experimental-debug-variable-locations",
    // These make llc check its own work.
    "disable-verify",
    "verify-cfiinstrs",
    "verify-dom-info",
    "verify-machine-dom-info",
    "verify-misched",
    // A command that emits code has these as its own.
    "asm-verbose",
    "data-sections",
    "function-sections",
    "save-temp-labels",
    "show-mc-encoding",
];

/// Switches that change how llc runs its passes, but not what they write. It could not be stopped with them.
const WITHHELD: &[&str] = &["debugify-and-strip-all-safe", "enable-new-pm"];

/// Each has one of its values, after `=` or as the next argument.
const SETTINGS: &[(&str, &[&str])] = &[
    ("aarch64-neon-syntax", &["generic", "apple"]),
    ("amdgpu-atomic-optimizer-strategy", &["DPP", "Iterative", "None"]),
    ("float-abi", &["default", "soft", "hard"]),
    ("global-isel-abort", &["0", "1", "2"]),
];

/// rac's own flags that mean the same to llc, beside `-O` and those of [`SWITCHES`].
const SHARED: &str = "\
    mtriple march mcpu mattr target-abi frame-pointer relocation-model code-model large-data-threshold \
    enable-subreg-liveness aarch64-enable-subreg-liveness-tracking x86-asm-syntax verify-machineinstrs \
    verify-coalescing join-liveintervals join-globalcopies join-splitedges terminal-rule large-interval-size-threshold \
    large-interval-freq-threshold late-remat-update-threshold no-stack-slot-sharing disable-phi-elim-edge-splitting \
    phi-elim-split-all-critical-edges no-phi-elim-live-out-early-exit twoaddr-reschedule dataflow-edge-limit \
    disable-ssc disable-copyprop disable-postra-machine-sink enable-shrink-wrap disable-branch-fold \
    disable-tail-duplicate disable-block-placement x86-use-vzeroupper";

/// [`sort`] fills in the hidden ones.
#[derive(Args, Clone, Default)]
pub struct LlcFlags {
    /// The llc for IR, and for what rac cannot finish [default: $RAC_LLC, else llc or llc-N on the PATH]
    #[arg(long, value_name = "LLC")]
    pub llc: Option<PathBuf>,
    /// All the words for llc, in their order.
    #[arg(long = "for-llc", hide = true, allow_hyphen_values = true)]
    pub words: Vec<OsString>,
    /// If some are unknown to rac, the error to show unless an input is IR.
    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub unknown_flag: Option<String>,
}

/// Whether `command` has [`LlcFlags`].
pub fn are_in(command: &Command) -> bool {
    argument(command, "for-llc").is_some()
}

/// Whether a flag that rac does not know may be meant for llc. A lone word is taken for a typing error, rather than
/// wait for IR on stdin.
pub fn may_be_for_llc(args: &[OsString]) -> bool {
    let is_mir = |(at, word): (usize, &OsString)| has_extension(word, &["mir"]) && (at == 0 || args[at - 1] != "-o");
    let own = args.iter().take_while(|&word| word != "--");
    args.len() > 1 && (own.clone().any(|word| has_extension(word, &["ll", "bc"])) || !own.enumerate().any(is_mir))
}

/// `args` with the words for llc in `--for-llc`, or the error for a bad value. The first may be `run-pass=...`,
/// without a dash. Unknown flags stay for clap to reject, unless its error for them is given as `unknown`.
pub fn sort(command: &Command, args: &[OsString], cwd: &Path, unknown: Option<&str>) -> Result<Vec<OsString>, String> {
    let (args, rest) = args.split_at(args.iter().take_while(|&word| word != "--").count());
    let (mut own, mut for_llc) = (Vec::<OsString>::new(), Vec::<OsString>::new());
    let mut args = args.iter().cloned().peekable();
    while let Some(mut arg) = args.next() {
        if arg.to_str().is_some_and(|text| text.starts_with("run-pass=") || text == "run-pass" && own.is_empty()) {
            arg = ["--".into(), arg].into_iter().collect();
        }
        let text = arg.to_string_lossy().into_owned();
        let Some((name, value)) = split(&text).filter(|(name, _)| !name.is_empty()) else {
            own.push(arg);
            continue;
        };
        let is_level = text.starts_with("-O");
        let known = argument(command, name);
        if known.is_some() || is_level || is_short(command, &text) {
            let word = (value.is_none() && takes_word(command, &text)).then(|| args.next()).flatten();
            if is_level || SWITCHES.contains(&name) || SHARED.split(' ').any(|shared| shared == name) {
                for_llc.push(with_value(&arg, word.as_ref()));
            }
            own.extend([arg].into_iter().chain(word));
        } else if let Some((_, values)) = SETTINGS.iter().find(|(setting, _)| *setting == name) {
            let value = value.map(str::to_string).or_else(|| Some(args.next()?.to_string_lossy().into_owned()));
            let value = value.unwrap_or_default();
            if !values.contains(&&*value) {
                return Err(invalid(name, &value, values));
            }
            for_llc.push(format!("-{name}={value}").into());
        } else if SWITCHES.contains(&name) || WITHHELD.contains(&name) {
            if let Some(value) = value.filter(|value| truth(value).is_none()) {
                return Err(invalid(name, value, &["true", "false", "1", "0"]));
            }
            for_llc.extend(SWITCHES.contains(&name).then_some(arg));
        } else if unknown.is_some() {
            let is_value = |word: &OsString| is_llc_value(&text, word, |path| names_input(cwd, path));
            for_llc.push(with_value(&arg, args.next_if(is_value).as_ref()));
        } else {
            own.push(arg);
        }
    }
    let joined = |flag: &str, word: OsString| [flag.into(), word].into_iter().collect::<OsString>();
    own.extend(for_llc.into_iter().map(|word| joined("--for-llc=", word)));
    own.extend(unknown.map(|error| joined("--unknown-flag=", error.into())));
    own.extend_from_slice(rest);
    Ok(own)
}

fn with_value(flag: &OsString, value: Option<&OsString>) -> OsString {
    value.map_or_else(|| flag.clone(), |value| [flag, &"=".into(), value].into_iter().cloned().collect())
}

/// Whether a word that is no flag is an input, which need not exist, rather than a flag's value.
pub fn names_input(cwd: &Path, word: &Path) -> bool {
    has_extension(word, &["mir", "ll", "bc"]) || cwd.join(word).exists()
}

fn has_extension(word: impl AsRef<Path>, extensions: &[&str]) -> bool {
    word.as_ref().extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

/// A flag of one letter, perhaps with a number, as in `-o` and `-j4`.
fn is_short(command: &Command, word: &str) -> bool {
    let letter = word.split('=').next().unwrap_or(word).trim_end_matches(|each: char| each.is_ascii_digit());
    letter.len() == 2 && argument(command, &letter[1..]).is_some()
}

/// In the words that clap has for rac's own flags.
fn invalid(flag: &str, value: &str, values: &[&str]) -> String {
    format!("error: invalid value '{value}' for '--{flag}'\n  [possible values: {}]\n", values.join(", "))
}
