//! The compile of a rustc command.
//!
//! A run keeps the command's kinds of output, since they decide how the crate is cut into codegen units. Stopped, LLVM
//! writes each unit's MIR where its object file would be.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::compile::Driver;
use super::passes::LIST_PASSES;
use super::{CommandLine, Compile, PassList, Stop, Version};
use crate::support::command::{Host, scratch_folder};

/// The flags that take no value. All others have one, in the same word or in the next.
const SWITCHES: &[&str] = &["-O", "-g", "-h", "-v", "-V", "--help", "--test", "--verbose", "--version"];
const LONG_NAMES: &[(&str, &str)] = &[("--codegen", "-C"), ("--help", "-h"), ("--version", "-V")];

/// A flag, and its value or nothing.
type Flag = (String, String);

pub fn read<'h>(
    words: &[OsString],
    host: Host<'h>,
    stdin: &mut dyn FnMut() -> Result<Vec<u8>, String>,
) -> Result<CommandLine<'h>, String> {
    let mut args = expanded(&words[1..], host)?;
    let toolchain = args.first().is_some_and(|first| first.starts_with('+')).then(|| args.remove(0));
    let (flags, input) = parse(args);
    let mut job = Job {
        host,
        program: words[0].clone().into(),
        toolchain,
        flags,
        input: String::new(),
        stdin: None,
        has_shim: false.into(),
    };
    let only_answers = |(name, value): &Flag| match &**name {
        "--print" => !value.starts_with("link-args") && !value.starts_with("native-static-libs"),
        "-C" | "-W" | "-Z" => value == "help" || value.starts_with("unpretty") || value == "no-codegen",
        _ => matches!(&**name, "-h" | "-V" | "--explain"),
    };
    let kinds: Vec<&str> = job.values("--emit").flat_map(|kinds| kinds.split(',')).collect();
    let emits = |wanted: &str| kinds.iter().any(|kind| kind.split('=').next() == Some(wanted));
    let generates_code = kinds.is_empty() || ["link", "obj", "asm"].into_iter().any(emits);
    let Some(input) = input.filter(|_| generates_code && !job.flags.iter().any(only_answers)) else {
        return Ok(CommandLine::default());
    };
    if job.option("linker-plugin-lto").is_some_and(|value| !["n", "no", "off", "false"].contains(&value)) {
        // Cargo builds libraries so for rustc's own LTO, which generates their code with that of the last crate.
        let mut types = job.values("--crate-type").flat_map(|types| types.split(',')).peekable();
        if types.peek().is_some() && types.all(|kind| kind == "lib" || kind == "rlib") {
            return Ok(CommandLine::default());
        }
        return Err("-C linker-plugin-lto leaves code generation to the linker; build without it for an audit".into());
    }
    let uses_stdout = job.values("-o").any(|path| path == "-") || kinds.iter().any(|kind| kind.ends_with("=-"));
    job.stdin = if input == "-" { Some(stdin()?) } else { None };
    job.input = input.clone();
    let input = if input == "-" { "<stdin>".to_string() } else { input };
    Ok(CommandLine {
        compiles: vec![Compile { input, llc_input: None, driver: Box::new(job) }],
        uses_stdout,
        has_stages: false,
    })
}

/// The words, with the lines of each `@FILE` in its place.
fn expanded(words: &[OsString], host: Host) -> Result<Vec<String>, String> {
    let mut args = Vec::new();
    for word in words {
        let word = word.to_str().ok_or_else(|| format!("the argument '{}' is not UTF-8", word.display()))?;
        match word.strip_prefix('@') {
            Some(file) => {
                let text = rac_support::read(&host.cwd.join(file)).map_err(|error| format!("{file}: {error}"))?;
                args.extend(String::from_utf8_lossy(&text).lines().map(str::to_string));
            }
            None => args.push(word.to_string()),
        }
    }
    Ok(args)
}

/// The flags and the input.
fn parse(args: Vec<String>) -> (Vec<Flag>, Option<String>) {
    let (mut flags, mut input) = (Vec::new(), None);
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        let (name, joined) = match arg.split_at_checked(2) {
            Some(("--", "")) => continue,
            Some(("--", _)) => arg.split_once('=').map_or((&*arg, None), |(name, value)| (name, Some(value))),
            Some((name, rest)) if name.starts_with('-') => (name, Some(rest).filter(|rest| !rest.is_empty())),
            _ => {
                input = Some(arg);
                continue;
            }
        };
        let value = if SWITCHES.contains(&name) {
            // Short switches may share a word, as in `-vV`.
            let rest: Vec<String> = joined.map(|rest| format!("-{rest}")).into_iter().chain(args).collect();
            args = rest.into_iter();
            None
        } else {
            joined.map(str::to_string).or_else(|| args.next())
        };
        let name = LONG_NAMES.iter().find(|(long, _)| *long == name).map_or(name, |(_, short)| short);
        flags.push((name.to_string(), value.unwrap_or_default()));
    }
    (flags, input)
}

/// The name and the value of what follows `-C` or `-Z`, where `_` is as good as `-`.
fn split_option(option: &str) -> (String, &str) {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    (name.replace('_', "-"), value)
}

/// The unit that rustc adds to a program, whose few functions forward to the memory allocator. It is never optimized, so
/// it has other passes than the crate, and would run past the crate's stops.
fn is_allocator_shim(mir: &[u8]) -> bool {
    let has = |text: &[u8], part: &str| memchr::memmem::find(text, part.as_bytes()).is_some();
    let lines = mir.split(|&byte| byte == b'\n');
    let mut definitions = lines.clone().filter(|line| line.starts_with(b"  define "));
    let defines_marker = |line: &[u8]| {
        has(line, "__rust_no_alloc_shim_is_unstable")
            && (line.starts_with(b"  define ") || line.starts_with(b"  @") && !has(line, "external"))
    };
    definitions.all(|line| has(line, "__rust_")) && lines.clone().any(defines_marker)
}

struct Job<'h> {
    host: Host<'h>,
    program: PathBuf,
    /// rustup's `+NAME`.
    toolchain: Option<String>,
    flags: Vec<Flag>,
    input: String,
    stdin: Option<Vec<u8>>,
    has_shim: AtomicBool,
}

impl Job<'_> {
    fn values(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn options(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.values("-C").map(split_option).filter(move |(name, _)| name == wanted).map(|(_, value)| value)
    }

    fn option(&self, wanted: &'static str) -> Option<&str> {
        self.options(wanted).last()
    }

    /// Its stdout and its stderr.
    fn run(&self, flags: &[Flag], input: &[&str], stdin: Option<&[u8]>) -> Result<(Vec<u8>, String), String> {
        let mut args: Vec<&str> = self.toolchain.iter().map(String::as_str).collect();
        for (name, value) in flags {
            args.push(name);
            if !SWITCHES.contains(&&**name) {
                args.push(value);
            }
        }
        args.extend(input);
        let run = self.host.capture(&self.program, &args, stdin)?.succeeded(&self.program)?;
        Ok((run.stdout, run.stderr))
    }

    /// The command's flags, with all that it writes in `folder`, and without the linker.
    fn flags_into(&self, folder: &Path) -> Vec<Flag> {
        let inside = |name: &str| folder.join(name).display().to_string();
        let mut flags = Vec::new();
        for (name, value) in &self.flags {
            let value = match (&**name, &*split_option(value).0) {
                ("--out-dir" | "--json" | "--error-format" | "--print", _) => continue,
                ("-Z", "temps-dir" | "self-profile") => continue,
                ("-o", _) => inside("output"),
                ("--emit", _) => {
                    value.split(',').filter_map(|kind| kind.split('=').next()).collect::<Vec<_>>().join(",")
                }
                // An incremental compile has other units, and would take them from its cache.
                ("-C", "incremental") => format!("incremental={}", inside("cache")),
                // The names of the split files would differ from run to run, and with them those of local symbols.
                ("-C", "split-debuginfo") => continue,
                _ => value.clone(),
            };
            flags.push((name.clone(), value));
        }
        if self.values("-o").next().is_none() {
            flags.push(("--out-dir".to_string(), inside("")));
        }
        let options = ["save-temps", "linker=true", "strip=none"];
        flags.extend(options.map(|option| ("-C".to_string(), option.to_string())));
        flags
    }
}

impl<'h> Driver<'h> for Job<'h> {
    /// The passes do not depend on the source, so an empty crate will do.
    fn passes(&self) -> Result<PassList, String> {
        let scratch = scratch_folder(self.host.cwd, self.host.env)?;
        let bears_on_passes = |(name, value): &Flag| match &**name {
            "-C" | "-Z" => !matches!(&*split_option(value).0, "lto" | "incremental" | "codegen-units" | "temps-dir"),
            _ => matches!(&**name, "-O" | "-g" | "-L" | "--target" | "--sysroot"),
        };
        let flags: Vec<Flag> = self.flags.iter().filter(|flag| bears_on_passes(flag)).cloned().collect();
        let (folder, listing) = (scratch.path().display().to_string(), format!("-Cllvm-args={LIST_PASSES}"));
        let rest = ["--crate-type=rlib", "--emit=obj", "--out-dir", &folder, &listing, "-"];
        let (_, log) = self.run(&flags, &rest, Some(b"#![no_std]"))?;
        PassList::in_log(&log).ok_or_else(|| "rustc does not list its passes".to_string())
    }

    fn modules(&self, stop: &Stop) -> Result<Vec<Vec<u8>>, String> {
        let scratch = scratch_folder(self.host.cwd, self.host.env)?;
        self.run(&self.flags_into(scratch.path()), &[&self.flag_for(stop), &self.input], self.stdin.as_deref())?;
        let failure = |error: std::io::Error| format!("cannot read what rustc wrote: {error}");
        // A unit can be there under several names. Its second line has its own.
        let mut units = BTreeMap::new();
        for entry in fs::read_dir(scratch.path()).map_err(failure)? {
            let path = entry.map_err(failure)?.path();
            let may_be_code = path.extension().is_none_or(|extension| extension == "o" || extension == "s");
            if may_be_code && path.is_file() {
                let mir = rac_support::read(&path).map_err(failure)?;
                if let Some(rest) = mir.strip_prefix(b"--- |\n") {
                    if is_allocator_shim(rest) {
                        self.has_shim.store(true, Ordering::Relaxed);
                        continue;
                    }
                    let name = rest.split(|&byte| byte == b'\n').next().unwrap_or_default().to_vec();
                    units.insert(name, mir);
                }
            }
        }
        if units.is_empty() {
            return Err(format!("rustc wrote no MIR with {}", self.flag_for(stop)));
        }
        Ok(units.into_values().collect())
    }

    fn left_out(&self) -> Option<&'static str> {
        self.has_shim.load(Ordering::Relaxed).then_some("rustc's allocator shim")
    }

    fn version(&self) -> Result<Version, String> {
        let (banner, _) = self.run(&[], &["-vV"], None)?;
        Version::in_banner(&String::from_utf8_lossy(&banner)).ok_or_else(|| "rustc names no LLVM".to_string())
    }

    fn llc_flags(&self) -> Vec<String> {
        let level = match self.option("opt-level").or(self.values("-O").next().map(|_| "3")) {
            None => "0",
            Some("s" | "z") => "2",
            Some(level) => level,
        };
        let mut flags = vec![format!("-O{level}")];
        let model = self.option("relocation-model").filter(|&model| model != "pie").unwrap_or("pic");
        flags.push(format!("-relocation-model={model}"));
        flags.extend(self.options("llvm-args").flat_map(str::split_whitespace).map(str::to_string));
        flags
    }

    fn flag_for(&self, stop: &Stop) -> String {
        format!("-Cllvm-args={stop}")
    }
}
