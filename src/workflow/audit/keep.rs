//! `--keep`: a small lit test for each wrong function.
//!
//! The test says `llc`, as LLVM's own do, and a `lit.toml` beside it says which llc that is.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rac_support::{Interrupt, replace_with};

use super::results::{Fault, Grade};
use super::{Audit, FunctionId, STATE_NAMES};
use crate::llvm::{Llc, Step};
use crate::mir::{Module, Source};
use crate::support::command::{UserCommand, scratch_folder};
use crate::workflow::reduce::{Candidate, Goal, Property, Search, Stop, run_line_words, verify_flags};

pub struct Keeper<'k> {
    /// As the user named it.
    folder: &'k Path,
    llc: &'k Llc<'k>,
    interrupt: &'k Interrupt,
    /// Whether the folder has the `lit.toml` for this llc.
    is_own_suite: OnceLock<Result<bool, String>>,
}

/// One wrong function.
struct Case<'c, 'a, 'd> {
    audit: &'c Audit<'a, 'd>,
    id: FunctionId,
    step: &'c Step,
    fault: &'c Fault,
    /// Of its files, without a suffix.
    name: String,
}

impl<'k> Keeper<'k> {
    pub fn new(folder: &'k Path, llc: &'k Llc, interrupt: &'k Interrupt) -> Keeper<'k> {
        Keeper { folder, llc, interrupt, is_own_suite: OnceLock::new() }
    }

    /// Tells each wrong function of `audit` what was kept of it.
    pub fn keep(&self, audit: &mut Audit) {
        let mut kept = Vec::new();
        for (&id, (step, fault)) in audit.faults.iter().filter(|(_, (_, fault))| fault.grade == Grade::Wrong) {
            let case = Case { audit, id, step, fault, name: file_name(audit, id, fault) };
            kept.push((id, self.keep_one(&case).unwrap_or_else(|error| format!("nothing: {error}"))));
        }
        for (id, words) in kept {
            audit.faults.get_mut(&id).expect("it has a fault").1.kept = Some(words);
        }
    }

    fn keep_one(&self, case: &Case) -> Result<String, String> {
        let is_own_suite = self.is_own_suite.get_or_init(|| self.make_suite()).clone()?;
        let llc = if is_own_suite { "llc".to_string() } else { run_line_words([self.llc.path.to_string_lossy()])? };
        let cause = match self.reduced_test(case, llc.trim_start(), is_own_suite) {
            Ok(test) => return self.write(&format!("{}.mir", case.name), test.as_bytes()),
            Err(Stop::Interrupted(_)) => return Err("interrupted".to_string()),
            Err(Stop::Failed(cause)) => cause.lines().next().unwrap_or("").to_string(),
        };
        let kept = match &case.audit.compile.llc_input {
            Some(input) => self.whole_test(case, llc.trim_start(), input)?,
            None => {
                let save =
                    |side: usize| self.write(&format!("Inputs/{}.{}", case.name, STATE_NAMES[side]), case.state(side));
                format!("{} and {}", save(0)?, save(1)?)
            }
        };
        Ok(format!("{kept}, not reduced: {cause}"))
    }

    /// A folder that has other files keeps the configuration that they are used to.
    fn make_suite(&self) -> Result<bool, String> {
        let folder = self.llc.host.cwd.join(self.folder);
        let llc = serde_json::Value::from(self.llc.path.to_string_lossy());
        let settings = format!("features = [\"rac\"]\n\n[tools]\nllc = {llc}\n");
        if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Ok(fs::read(folder.join("lit.toml")).is_ok_and(|present| present == settings.as_bytes()));
        }
        self.write("lit.toml", settings.as_bytes()).map(|_| true)
    }

    /// Returns the file's name for the user.
    fn write(&self, name: &str, bytes: &[u8]) -> Result<String, String> {
        let (shown, path) = (self.folder.join(name), self.llc.host.cwd.join(self.folder).join(name));
        let written = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| replace_with(&path, |file| file.write_all(bytes)));
        written.map_err(|error| format!("cannot write {}: {error}", shown.display()))?;
        Ok(shown.display().to_string())
    }

    /// The test that runs the pass at fault on as little as still goes wrong.
    fn reduced_test(&self, case: &Case, llc: &str, is_own_suite: bool) -> Result<String, Stop> {
        let Case { audit, step, .. } = case;
        let source = Source::new(STATE_NAMES[0], case.state(0)).map_err(Stop::Failed)?;
        let module = audit.open(&source, &step.before).map_err(Stop::Failed)?;
        let first =
            Candidate::of_function(&source, audit.choice, &audit.names[case.id.0][case.id.1]).map_err(Stop::Failed)?;
        let flags = [flags_for(case, &module), audit.compile.flags_to_repeat(step)].concat();
        let words: Vec<OsString> =
            [self.llc.path.clone().into()].into_iter().chain(flags.iter().map(Into::into)).collect();

        let host = self.llc.host;
        let scratch = scratch_folder(host.cwd, host.env).map_err(Stop::Failed)?;
        let jobs = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let files: Vec<PathBuf> = (0..jobs).map(|job| scratch.path().join(format!("candidate-{job}.mir"))).collect();
        let command =
            UserCommand { words: &words, cwd: host.cwd, env: host.env, time_limit: None, interrupt: self.interrupt };
        let mut property = Property { command, goal: Goal::Wrong, pattern: None, choice: audit.choice, failure: None };
        if let Some(rejection) = property.calibrate(&first.text, &files[0])? {
            return Err(Stop::Failed(format!("when llc starts from the MIR before the pass, {}", rejection.reason)));
        }
        let mut search = Search::new(first, &property, &files);
        search.run(&mut |_, _| Ok(()))?;

        let reduced = &search.best.text;
        let args = [&words[1..], &["-x=mir".into(), "-o=-".into()]].concat();
        let output = self.llc.run(&args, Some(reduced.as_bytes())).map_err(Stop::Failed)?.stdout;
        let verify = format!("rac verify{} %s %t", verify_flags(&flags).map_err(Stop::Failed)?);
        let version = self.llc.version().map_err(Stop::Failed)?;
        Ok(format!(
            "# RUN: {llc}{flags} %s -o %t\n# RUN: not FileCheck --check-prefix=WRONG %s < %t\n# RUN: {verify}\n#\n\
             # {pass} must keep the values that this function computes. In LLVM {version} it does not, and writes:\n#\n\
             {wrong}\n{reduced}",
            flags = run_line_words(&flags).map_err(Stop::Failed)?,
            verify = if is_own_suite { format!("%if rac %{{ {verify} %}}") } else { verify },
            pass = case.fault.pass,
            wrong = checks_for(&String::from_utf8_lossy(&output)),
        ))
    }

    /// The test that compiles all of `input` to both states, for a fault that needs more than MIR holds.
    fn whole_test(&self, case: &Case, llc: &str, input: &Path) -> Result<String, String> {
        let bytes = rac_support::read(&self.llc.host.cwd.join(input)).map_err(|error| error.to_string())?;
        let copy = format!("Inputs/{}.{}", case.name, input.extension().unwrap_or("ll".as_ref()).display());
        self.write(&copy, &bytes)?;
        let compile = case.audit.compile;
        let mut test = String::new();
        for (stop, name) in [&case.step.before, &case.step.after].into_iter().zip(STATE_NAMES) {
            let flags = run_line_words(compile.llc_flags().into_iter().chain(compile.flags_to_reach(stop)))?;
            test += &format!("# RUN: {llc}{flags} %S/{copy} -o %t.{name}\n");
        }
        test += &format!("# RUN: rac verify{} %t.before.mir %t.after.mir\n", verify_flags(&compile.llc_flags())?);
        self.write(&format!("{}.test", case.name), test.as_bytes())
    }
}

impl Case<'_, '_, '_> {
    fn state(&self, side: usize) -> &[u8] {
        &self.audit.states[[&self.step.before, &self.step.after][side]][self.id.0]
    }
}

/// The same fault of the same compile has the same name in every audit, and no other has.
fn file_name(audit: &Audit, id: FunctionId, fault: &Fault) -> String {
    let function = &audit.names[id.0][id.1];
    let identity = (&audit.compile.input, audit.compile.llc_flags(), id.0, function);
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(identity) as u32;
    let plain: String = function.chars().filter(|&each| each.is_ascii_alphanumeric() || each == '_').take(60).collect();
    format!("{}-{plain}-{hash:08x}", fault.pass)
}

/// The compile's flags. A test must name its target, or it would mean another on another machine.
fn flags_for(case: &Case, module: &Module) -> Vec<String> {
    let mut flags = case.audit.compile.llc_flags();
    if case.audit.choice.triple.is_empty() {
        flags.insert(0, format!("-mtriple={}", module.triple_text));
    }
    flags
}

/// Lines that match the bodies in `mir` and nothing else, so that a fixed llc fails them.
fn checks_for(mir: &str) -> String {
    let mut checks = String::new();
    for body in mir.split("\nbody: ").skip(1) {
        let lines: Vec<&str> = body.lines().skip(1).map(str::trim_end).collect();
        let end = lines.iter().position(|line| *line == "...").map_or(lines.len(), |last| last + 1);
        for (number, line) in lines[..end].iter().enumerate() {
            let literal = if line.contains("{{") || line.contains("[[") { "{LITERAL}" } else { "" };
            let directive = format!("WRONG{}{literal}:", if number == 0 { "" } else { "-NEXT" });
            checks += &format!(
                "# {directive:<11}{}\n",
                match *line {
                    "" => " {{^ *$}}",
                    "..." => " {{^[.]+$}}",
                    code => code,
                }
            );
        }
    }
    checks
}
