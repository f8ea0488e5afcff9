//! A compile by llc, and the words of its command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rac_support::flags;

use super::compile::Driver;
use super::passes::{LIST_PASSES, checked_stop, without_lists};
use super::{Llc, PassList, Step, Stop, Version};

/// The value of one of these may be the next word, whatever that looks like.
const TAKE_A_VALUE: &[&str] = &["o", "march", "mattr", "mcpu", "mtriple", "x", "pass-remarks-output"];

/// These choose what llc writes and where. They do not change the code.
const OUTPUTS: &[&str] = &[
    "o",
    "asm-verbose",
    "debug",
    "debug-only",
    "debug-pass",
    "filetype",
    "info-output-file",
    "pass-remarks-output",
    "print-after",
    "print-after-all",
    "print-before",
    "print-before-all",
    "simplify-mir",
    "split-dwarf-output",
    "stats",
    "time-trace",
    "time-trace-file",
];

/// A smaller file, even of bitcode, has too little code to be worth cutting.
const LARGE_BYTES: u64 = 1 << 18;

/// Only llc knows which flags take a value, so the word `next` after `flag` is its value unless it `is_input`.
pub fn is_llc_value(flag: &str, next: &OsString, is_input: impl Fn(&Path) -> bool) -> bool {
    let Some((name, None)) = flags::split(flag) else { return false };
    let is_plain = !next.as_encoded_bytes().starts_with(b"-") && !is_input(Path::new(next));
    TAKE_A_VALUE.contains(&name) || is_plain && !name.starts_with('O')
}

/// llc's flags, each as one word, and its inputs.
pub fn split_llc_words(words: &[OsString], is_input: impl Fn(&Path) -> bool) -> (Vec<OsString>, Vec<PathBuf>) {
    let (mut joined, mut inputs) = (Vec::new(), Vec::new());
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if flags::split(&text).is_none() || word == "-" {
            inputs.push(word.into());
            continue;
        }
        let mut flag = word.clone();
        if let Some(value) = words.next_if(|next| is_llc_value(&text, next, &is_input)) {
            flag.push("=");
            flag.push(value);
        }
        joined.push(flag);
    }
    (joined, inputs)
}

pub struct LlcCompile<'c> {
    llc: &'c Llc<'c>,
    input: PathBuf,
    /// All but the three kinds below.
    flags: Vec<OsString>,
    start: Vec<OsString>,
    stop: Vec<OsString>,
    /// What `-run-pass` names, analyses too.
    run_passes: Vec<String>,
    /// IR to compile in the place of the input.
    ir: Option<String>,
    /// What the run that listed the passes wrote.
    assembly: OnceLock<Vec<u8>>,
}

impl<'c> LlcCompile<'c> {
    pub fn new(llc: &'c Llc<'c>, given: &[OsString], input: &Path) -> LlcCompile<'c> {
        let (mut kept, mut start, mut stop, mut run_passes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for flag in given {
            match flags::split(&flag.to_string_lossy()).unwrap_or_default() {
                ("start-before" | "start-after", _) => start.push(flag.clone()),
                ("stop-before" | "stop-after", _) => stop.push(flag.clone()),
                ("run-pass", Some(names)) => run_passes.extend(names.split(',').map(str::to_string)),
                (name, _) if OUTPUTS.contains(&name) => {}
                _ => kept.push(flag.clone()),
            }
        }
        // Left to itself, llc would select instructions again for functions that have them.
        if is_mir(input) && start.is_empty() && run_passes.is_empty() {
            start.push("-start-before=phi-node-elimination".into());
        }
        LlcCompile {
            llc,
            input: input.into(),
            flags: kept,
            start,
            stop,
            run_passes,
            ir: None,
            assembly: OnceLock::new(),
        }
    }

    /// Its output and its log.
    fn run(&self, range: &[OsString], stdin: Option<&str>) -> Result<(Vec<u8>, String), String> {
        let stdin = stdin.or(self.ir.as_deref());
        let input = stdin.map_or(self.input.as_os_str(), |_| "-".as_ref());
        let own = [LIST_PASSES, "-asm-verbose=false", "-o", "-"].map(OsString::from);
        let args = [&self.flags, range, &own, &[input.into()]].concat();
        let run = self.llc.run(&args, stdin.map(str::as_bytes)).map_err(|error| without_lists(&error))?;
        Ok((run.stdout, run.stderr))
    }

    fn list(&self, range: &[OsString], stdin: Option<&str>) -> Result<PassList, String> {
        let (output, log) = self.run(range, stdin)?;
        if self.is_large_and_whole() {
            self.assembly.get_or_init(|| output);
        }
        PassList::in_log(&log).ok_or_else(|| format!("'{}' does not list its passes", self.llc.path.display()))
    }

    fn is_large_and_whole(&self) -> bool {
        let is_large = self.llc.host.cwd.join(&self.input).metadata().is_ok_and(|file| file.len() > LARGE_BYTES);
        is_large && self.start.is_empty() && self.stop.is_empty() && self.run_passes.is_empty()
    }

    /// An empty module for the input's target, on which llc can run the passes that a MIR file has had already.
    fn stand_in(&self) -> Result<Option<String>, String> {
        if !is_mir(&self.input) {
            return Ok(None);
        }
        let text = rac_support::read(&self.llc.host.cwd.join(&self.input)).map_err(|error| error.to_string())?;
        let text = String::from_utf8_lossy(&text);
        Ok(Some(text.lines().find(|line| line.trim_start().starts_with("target triple")).unwrap_or("").to_string()))
    }

    /// How many of the names of `-run-pass` come before `stop`.
    fn run_passes_before(&self, stop: &Stop) -> usize {
        let (Stop::Before(pass) | Stop::After(pass)) = stop;
        let mut runs = (0..self.run_passes.len()).filter(|&at| self.run_passes[at] == pass.name);
        runs.nth(pass.number).expect("a stop is at one of the passes") + usize::from(matches!(stop, Stop::After(_)))
    }
}

fn run_pass_flag(names: &[String]) -> String {
    format!("-run-pass={}", if names.is_empty() { "none".to_string() } else { names.join(",") })
}

fn is_mir(input: &Path) -> bool {
    input.extension().is_some_and(|extension| extension == "mir")
}

impl<'c> Driver<'c> for LlcCompile<'c> {
    fn passes(&self) -> Result<PassList, String> {
        if !self.run_passes.is_empty() {
            self.run(&[run_pass_flag(&self.run_passes).into()], None)?;
            return Ok(PassList::of(self.run_passes.iter().map(String::as_str).filter(|&name| name != "none")));
        }
        let passes = self.list(&[&self.start[..], &self.stop].concat(), None)?;
        if self.start.is_empty() {
            return Ok(passes);
        }
        Ok(passes.numbered_as_end_of(&self.list(&self.stop, self.stand_in()?.as_deref())?))
    }

    fn modules(&self, stop: &Stop) -> Result<Vec<Vec<u8>>, String> {
        let (mir, log) = self.run(&[&self.start[..], &[self.flag_for(stop).into()]].concat(), None)?;
        Ok(vec![checked_stop(mir, &log, stop)?])
    }

    fn ir(&self) -> Option<String> {
        if !self.is_large_and_whole() {
            return None;
        }
        let mir =
            String::from_utf8(self.run(&["-stop-before=pre-isel-intrinsic-lowering".into()], None).ok()?.0).ok()?;
        Some(mir.strip_prefix("--- |\n")?.split_once("\n...\n")?.0.to_string())
    }

    fn of_ir(&self, ir: String) -> Option<Box<dyn Driver<'c> + 'c>> {
        Some(Box::new(LlcCompile { ir: Some(ir), ..LlcCompile::new(self.llc, &self.flags, &self.input) }))
    }

    fn assembly(&self) -> Option<Vec<u8>> {
        self.assembly.get().cloned().or_else(|| Some(self.run(&[], None).ok()?.0))
    }

    fn version(&self) -> Result<Version, String> {
        self.llc.version()
    }

    fn llc_flags(&self) -> Vec<String> {
        self.flags.iter().map(|flag| flag.to_string_lossy().into_owned()).collect()
    }

    fn flag_for(&self, stop: &Stop) -> String {
        if self.run_passes.is_empty() {
            return stop.to_string();
        }
        run_pass_flag(&self.run_passes[..self.run_passes_before(stop)])
    }

    fn flags_to_reach(&self, stop: &Stop) -> Vec<String> {
        self.start.iter().map(|flag| flag.to_string_lossy().into_owned()).chain([self.flag_for(stop)]).collect()
    }

    fn flags_to_repeat(&self, step: &Step) -> Vec<String> {
        if self.run_passes.is_empty() {
            return step.as_flags();
        }
        vec![run_pass_flag(&self.run_passes[self.run_passes_before(&step.before)..self.run_passes_before(&step.after)])]
    }
}
