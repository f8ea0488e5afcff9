//! Runs a test's RUN lines up to each FileCheck that reads the test itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rac_lit::Script;
use rac_support::Temporary;

/// One FileCheck command with its input.
pub struct Run {
    /// Where its RUN line starts.
    pub line: usize,
    /// Never empty.
    pub prefixes: Vec<String>,
    pub allows_unused_prefixes: bool,
    pub is_strict: bool,
    pub input: Vec<u8>,
    /// Its arguments, less the check file and the input file.
    flags: Vec<String>,
    folder: PathBuf,
    /// The words of the command that pipes into it.
    producer: Vec<String>,
}

/// The commands of the test that lead up to a check run too, for the files that they write.
pub fn collect(file: &Path, script: &mut Script) -> Result<Vec<Run>, String> {
    collect_where(file, script, false)
}

/// Only those into which llc or rac pipes. Another command may need a tool that is not installed, so its failure
/// counts only if it makes one of these fail.
pub fn collect_from_llc(file: &Path, script: &mut Script) -> Result<Vec<Run>, String> {
    collect_where(file, script, true)
}

fn collect_where(file: &Path, script: &mut Script, only_from_llc: bool) -> Result<Vec<Run>, String> {
    let pipelines = script.pipelines();
    let names_test = |word: &String| script.names_test(word);
    let checker_of = |commands: &[Vec<String>]| {
        let checks_test = |words: &[String]| filecheck_arguments(words).is_some_and(|args| args.iter().any(names_test));
        commands.iter().position(|words| checks_test(words))
    };
    let checkers: Vec<_> = pipelines.iter().map(|pipeline| checker_of(&pipeline.commands)).collect();
    let Some(last) = checkers.iter().rposition(Option::is_some) else {
        return Err(format!("{}: no RUN line has a command 'FileCheck %s'", file.display()));
    };
    let mut runs = Vec::new();
    for (index, (pipeline, &checker)) in pipelines.iter().zip(&checkers).enumerate().take(last + 1) {
        let commands = checker.unwrap_or_else(|| pipeline.commands.iter().take_while(|words| !judges(words)).count());
        let producer = pipeline.commands[..commands].last().cloned().unwrap_or_default();
        if only_from_llc && !(checker.is_some() && producer.first().is_some_and(|program| compiles(program))) {
            if checker.is_none() {
                _ = script.run(index, commands);
            }
            continue;
        }
        let piped = script.run(index, commands).map_err(|error| error.to_string())?;
        if let Some(args) = checker.and_then(|checker| filecheck_arguments(&pipeline.commands[checker])) {
            let run = Run::new(pipeline.line, args, piped, script).map(|run| Run { producer, ..run });
            runs.push(run.map_err(|cause| format!("{}:{}: {cause}", file.display(), pipeline.line))?);
        }
    }
    Ok(runs)
}

/// Each prefix in the order of its first use, with the indexes of the runs that read it.
pub fn readers(runs: &[Run]) -> Vec<(&str, Vec<usize>)> {
    let mut prefixes: Vec<(&str, Vec<usize>)> = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        for name in &run.prefixes {
            match prefixes.iter_mut().find(|(known, _)| known == name) {
                Some((_, readers)) => readers.push(index),
                None => prefixes.push((name, vec![index])),
            }
        }
    }
    prefixes
}

fn compiles(word: &str) -> bool {
    word.rsplit('/').next().is_some_and(|name| name == "rac" || name == "llc" || name.starts_with("llc-"))
}

fn is_filecheck(word: &str) -> bool {
    word.rsplit('/').next().is_some_and(|name| name == "FileCheck" || name.starts_with("FileCheck-"))
}

fn filecheck_arguments(words: &[String]) -> Option<&[String]> {
    match words {
        [program, args @ ..] if is_filecheck(program) => Some(args),
        [_, command, args @ ..] if command == "filecheck" => Some(args),
        _ => None,
    }
}

/// Whether the command, as `not FileCheck` does, only gives a verdict, which may hang on the old checks.
fn judges(words: &[String]) -> bool {
    words.iter().any(|word| is_filecheck(word) || word == "filecheck" || word == "update-checks")
}

impl Run {
    fn new(line: usize, args: &[String], piped: Vec<u8>, script: &Script) -> Result<Run, String> {
        let folder = script.folder().to_path_buf();
        let (prefixes, flags, producer) = Default::default();
        let mut run = Run {
            line,
            prefixes,
            allows_unused_prefixes: false,
            is_strict: false,
            input: piped,
            flags,
            folder,
            producer,
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let (name, value) = arg.split_once('=').map_or((arg, None), |(name, value)| (name, Some(value)));
            let is_on = !matches!(value, Some("0" | "false"));
            match name.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
                Some("check-prefix" | "check-prefixes") => {
                    run.prefixes.extend(value.or_else(|| args.next()).unwrap_or("").split(',').map(str::to_string));
                    continue;
                }
                Some("input-file") => {
                    let path = value.or_else(|| args.next()).unwrap_or("");
                    if path != "-" {
                        let read = rac_support::read(&run.folder.join(path));
                        run.input = read.map_err(|error| format!("cannot read {path}: {error}"))?;
                    }
                    continue;
                }
                Some("allow-unused-prefixes") => run.allows_unused_prefixes = is_on,
                Some("strict-whitespace") => run.is_strict = is_on,
                _ if script.names_test(arg) => continue,
                _ => {}
            }
            run.flags.push(arg.to_string());
        }
        if run.prefixes.is_empty() {
            run.prefixes.push("CHECK".to_string());
        }
        Ok(run)
    }

    /// The value that the command before FileCheck gives to `flag`.
    pub fn producer_flag(&self, flag: &str) -> Option<&str> {
        self.producer.iter().enumerate().find_map(|(at, word)| {
            let (_, joined) = rac_support::flags::split(word).filter(|&(name, _)| name == flag)?;
            joined.or(self.producer.get(at + 1).map(String::as_str))
        })
    }

    pub fn fault(&self, file: &Path, cause: &str) -> String {
        format!("{}:{}: {cause}", file.display(), self.line)
    }

    /// Runs this FileCheck command with `text` in the place of the test.
    pub fn try_checks(&self, text: &str) -> Result<(), String> {
        let unwritable = |error| format!("cannot write a temporary file: {error}");
        let scratch = Temporary::folder_in(&std::env::temp_dir(), "rac-").map_err(unwritable)?;
        let file = scratch.path().join("checks");
        std::fs::write(&file, text).map_err(unwritable)?;
        let prefixes = format!("--check-prefixes={}", self.prefixes.join(","));
        let flags = self.flags.iter().chain([&prefixes]).map(OsString::from);
        let args: Vec<_> = ["--dump-input=never".into(), file.clone().into()].into_iter().chain(flags).collect();
        let mut report = Vec::new();
        let status = rac_filecheck::run(rac_filecheck::Invocation {
            program: "FileCheck",
            args: &args,
            cwd: &self.folder,
            env: &|_| None,
            stdin: &mut &self.input[..],
            stdout: &mut std::io::sink(),
            stderr: &mut report,
            stderr_is_terminal: false,
        });
        let report = String::from_utf8_lossy(&report).replace(&*file.to_string_lossy(), "<new checks>");
        if status == 0 { Ok(()) } else { Err(format!("the new checks would not pass\n{}", report.trim_end())) }
    }
}
