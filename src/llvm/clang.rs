//! The compiles of a clang command. Its driver lists them as `-cc1` jobs, each with all its flags and one input.

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use super::compile::Driver;
use super::passes::{LIST_PASSES, checked_stop, without_lists};
use super::{CommandLine, Compile, PassList, Stop, Version};
use crate::support::command::{Captured, Host, scratch_folder};

/// The flags of `-cc1` that name a file to write. Those that end with `=` have it in the same word.
const SIDE_OUTPUTS: &[&str] = &[
    "-coverage-notes-file=",
    "-dependency-dot",
    "-dependency-file",
    "-diagnostic-log-file",
    "-fmodule-output=",
    "-ftime-trace=",
    "-header-include-file",
    "-module-dependency-dir",
    "-opt-record-file",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-stack-usage-file",
    "-stats-file=",
    "--symbol-graph-dir=",
];

pub fn read<'h>(
    words: &[OsString],
    host: Host<'h>,
    stdin: &mut dyn FnMut() -> Result<Vec<u8>, String>,
) -> Result<CommandLine<'h>, String> {
    if words.iter().any(|word| word == "-###" || word == "-fdriver-only") {
        return Ok(CommandLine::default());
    }
    let program = Path::new(&words[0]);
    let (jobs, banner) = if words.get(1).is_some_and(|word| word == "-cc1") {
        let job = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        (vec![job], String::from_utf8_lossy(&host.capture(program, &["--version"], None)?.stdout).into_owned())
    } else {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        let plan = host.capture(program, &[&words[1..end], &["-###".into()], &words[end..]].concat(), None)?;
        let plan = plan.succeeded(program)?;
        (plan.stderr.split("\n \"").skip(1).map(words_of).collect(), plan.stderr)
    };
    let (mut line, mut outputs) = (CommandLine::default(), Vec::new());
    for words in jobs {
        let has = |flag: &str| words.iter().any(|word| word == flag);
        let output = value_of(&words, "-o").unwrap_or("-").to_string();
        let Some(input) = words.last() else { return Err("rac cannot read a job that clang lists".to_string()) };
        // Builds compile nothing to learn whether a flag is known.
        let is_probe = input == "/dev/null";
        if has("-cc1") && (has("-emit-llvm-bc") || has("-emit-llvm")) && !is_probe {
            if let Some(flag) = words.iter().find(|word| word.starts_with("-flto=")) {
                return Err(format!("{flag} leaves code generation to the linker; build without it for an audit"));
            }
        } else if has("-cc1") && (has("-emit-obj") || has("-S")) && !is_probe {
            line.uses_stdout |= output == "-" || output == "/dev/stdout";
            line.has_stages |= outputs.contains(input);
            let stdin = if input == "-" || input == "/dev/stdin" { Some(stdin()?) } else { None };
            let is_stream = |file: std::fs::Metadata| !file.is_file();
            if stdin.is_none() && host.cwd.join(input).metadata().is_ok_and(is_stream) {
                return Err(format!("'{input}' is not a file, so it cannot be compiled again"));
            }
            let input = if stdin.is_some() { "<stdin>".to_string() } else { input.clone() };
            let job = Job { host, words: with_fixed_time(words), stdin, version: Version::in_banner(&banner) };
            line.compiles.push(Compile { input, llc_input: None, driver: Box::new(job) });
        }
        outputs.push(output);
    }
    Ok(line)
}

/// The words of a job of `-###`, which lacks its first quote and may be followed by other lines.
fn words_of(job: &str) -> Vec<String> {
    let end = job.find("\"\n").map_or(job.len(), |quote| quote + 1);
    shlex::split(&format!("\"{}", &job[..end])).unwrap_or_default()
}

fn value_of<'w>(words: &'w [String], flag: &str) -> Option<&'w str> {
    words.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
}

/// Otherwise `__TIME__` would make each run another program.
fn with_fixed_time(mut words: Vec<String>) -> Vec<String> {
    if value_of(&words, "-source-date-epoch").is_none() {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        words.splice(2..2, ["-source-date-epoch".to_string(), now.to_string()]);
    }
    words
}

struct Job<'h> {
    host: Host<'h>,
    /// The program, `-cc1`, the flags and the input.
    words: Vec<String>,
    stdin: Option<Vec<u8>>,
    version: Option<Version>,
}

impl Job<'_> {
    /// Runs the job with its output on stdout, and all else that it writes thrown away.
    fn run(&self, words: &[String], stop: Option<&Stop>) -> Result<Captured, String> {
        let scratch = scratch_folder(self.host.cwd, self.host.env)?;
        let aside = |flag: &str| scratch.path().join(flag.trim_matches(['-', '='])).display().to_string();
        let mut args = Vec::new();
        for (previous, word) in words.iter().zip(&words[1..]) {
            let joined = SIDE_OUTPUTS.iter().find(|flag| flag.ends_with('=') && word.starts_with(**flag));
            args.push(match joined {
                _ if previous == "-o" => "-".to_string(),
                _ if SIDE_OUTPUTS.contains(&&**previous) => aside(previous),
                Some(flag) => format!("{flag}{}", aside(flag)),
                None => word.clone(),
            });
        }
        for flag in [LIST_PASSES.to_string()].into_iter().chain(stop.map(Stop::to_string)) {
            args.extend(["-mllvm".to_string(), flag]);
        }
        if value_of(words, "-o").is_none() {
            args.extend(["-o", "-"].map(String::from));
        }
        let program = Path::new(&words[0]);
        self.host.capture(program, &args, self.stdin.as_deref())?.succeeded(program).map_err(|it| without_lists(&it))
    }

    /// The output of the job with another `action`.
    fn write_instead(&self, action: &[&str]) -> Option<Vec<u8>> {
        let others = self.words.iter().map(String::as_str).filter(|word| !matches!(*word, "-emit-obj" | "-S"));
        let words: Vec<String> = others.chain(action.iter().copied()).map(String::from).collect();
        Some(self.run(&words, None).ok()?.stdout)
    }
}

impl<'h> Driver<'h> for Job<'h> {
    /// The passes do not depend on the source, so an empty one will do, unless the flags need the real one.
    fn passes(&self) -> Result<PassList, String> {
        let on_nothing = [&self.words[..self.words.len() - 1], &["-w".to_string(), "/dev/null".to_string()]].concat();
        let run = self.run(&on_nothing, None).or_else(|_| self.run(&self.words, None))?;
        PassList::in_log(&run.stderr).ok_or_else(|| "clang does not list its passes".to_string())
    }

    fn modules(&self, stop: &Stop) -> Result<Vec<Vec<u8>>, String> {
        let run = self.run(&self.words, Some(stop))?;
        Ok(vec![checked_stop(run.stdout, &run.stderr, stop)?])
    }

    /// Some passes follow the order in which values were given their uses, so that is kept.
    fn ir(&self) -> Option<String> {
        String::from_utf8(self.write_instead(&["-emit-llvm", "-emit-llvm-uselists"])?).ok()
    }

    fn of_ir(&self, ir: String) -> Option<Box<dyn Driver<'h> + 'h>> {
        let [flags @ .., flag, _language, _input] = &self.words[..] else { return None };
        // The parser of IR needs the names that this flag would drop.
        let mut words: Vec<String> = flags.iter().filter(|word| *word != "-discard-value-names").cloned().collect();
        words.extend(["-disable-llvm-passes", "-x", "ir", "-"].map(String::from));
        (flag == "-x").then(|| Box::new(Job { words, stdin: Some(ir.into_bytes()), ..*self }) as _)
    }

    fn assembly(&self) -> Option<Vec<u8>> {
        self.write_instead(&["-S", "-fno-verbose-asm"])
    }

    fn version(&self) -> Result<Version, String> {
        self.version.ok_or_else(|| "clang does not say its version".to_string())
    }

    fn llc_flags(&self) -> Vec<String> {
        let level = match self.words.iter().rev().find_map(|word| word.strip_prefix("-O")) {
            None | Some("0") => 0,
            Some("" | "1" | "g") => 1,
            Some("2" | "s" | "z") => 2,
            Some(_) => 3,
        };
        let mut flags = vec![format!("-O{level}")];
        for (own, of_llc) in [("-mrelocation-model", "-relocation-model"), ("-target-abi", "-target-abi")] {
            flags.extend(value_of(&self.words, own).map(|value| format!("{of_llc}={value}")));
        }
        flags.extend(self.words.iter().any(|word| word == "-mabi=vec-extabi").then(|| "-vec-extabi".to_string()));
        flags.extend(self.words.windows(2).filter(|pair| pair[0] == "-mllvm").map(|pair| pair[1].clone()));
        flags
    }

    fn flag_for(&self, stop: &Stop) -> String {
        format!("-mllvm {stop}")
    }
}
