//! A compile of which llc does some parts, and rac the others. They pass MIR to each other.

mod route;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Compile, Llc, Stop};
use crate::mir::Module;
pub use route::{Entry, Route};

/// What llc reads.
#[derive(Clone, Copy)]
pub enum Code<'c> {
    /// Text or bitcode. The file's name gets into the output.
    IrFile(&'c Path),
    Ir(&'c [u8]),
    Mir(&'c [u8]),
}

pub struct Relay<'r> {
    pub llc: &'r Llc<'r>,
    pub route: Route,
    /// For every run of llc.
    pub flags: Vec<OsString>,
    /// What llc has said in the runs that succeeded.
    pub log: String,
}

/// The IR as MIR whose functions are empty. It tells the target, and what the module asks for.
pub fn outline(llc: &Llc, flags: &[OsString], ir: Code) -> Result<Vec<u8>, String> {
    Ok(run(llc, flags, &["-stop-before=pre-isel-intrinsic-lowering"], ir)?.0)
}

/// llc's output, and what it said.
pub fn run(llc: &Llc, flags: &[OsString], more: &[&str], code: Code) -> Result<(Vec<u8>, String), String> {
    let (language, file, stdin) = match code {
        Code::IrFile(file) => ("-x=ir", file, None),
        Code::Ir(bytes) => ("-x=ir", Path::new("-"), Some(bytes)),
        Code::Mir(bytes) => ("-x=mir", Path::new("-"), Some(bytes)),
    };
    let words = more.iter().copied().chain([language, "-o", "-"]).map(OsStr::new);
    let args: Vec<&OsStr> = flags.iter().map(OsString::as_os_str).chain(words).chain([file.as_os_str()]).collect();
    llc.run(&args, stdin).map(|captured| (captured.stdout, captured.stderr))
}

impl<'r> Relay<'r> {
    /// llc's passes depend on the target and the flags, but not on the code, so an empty module shows them.
    pub fn new(llc: &'r Llc<'r>, flags: &[OsString], module: &Module) -> Result<Relay<'r>, String> {
        let flags = [flags, &[format!("-mtriple={}", module.triple_text).into()]].concat();
        let passes = Compile::with_llc(llc, &flags, Path::new("/dev/null")).passes()?;
        let route = Route::new(passes, module.triple.description().resuming.optional_passes)?;
        Ok(Relay { llc, route, flags, log: String::new() })
    }

    /// Runs llc's passes from `start`, which MIR must have, to `stop`, or else to the code.
    pub fn advance(
        &mut self,
        code: Code,
        start: Option<&Stop>,
        stop: Option<&Stop>,
        flags: &[&str],
    ) -> Result<Vec<u8>, String> {
        debug_assert_eq!(start.is_some(), matches!(code, Code::Mir(_)));
        let start = start.map(|point| match point {
            Stop::Before(pass) => format!("-start-before={pass}"),
            Stop::After(pass) => format!("-start-after={pass}"),
        });
        let stop = stop.map(Stop::to_string);
        let bounds = start.iter().chain(&stop).map(String::as_str);
        self.run(&bounds.chain(flags.iter().copied()).collect::<Vec<_>>(), code)
    }

    /// Runs the passes that follow a round of allocation which is not the last.
    ///
    /// They use live intervals only if some are at hand, which after `-start-after` none are. Without them
    /// `riscv-insert-vsetvli` takes a register that is written again for the same vector length.
    pub fn pass_round(&mut self, mir: &[u8], round: usize) -> Result<Vec<u8>, String> {
        let passes: Vec<&str> = ["liveintervals"].into_iter().chain(self.route.after_round(round)).collect();
        self.run(&[&format!("-run-pass={}", passes.join(","))], Code::Mir(mir))
    }

    /// Has llc compile `ir` once in one go, and once by way of its own allocation in MIR, which is returned. The
    /// error says where the two part, and so what MIR has lost.
    pub fn try_out(&self, ir: Code, keeps_labels: &str) -> Result<Vec<u8>, String> {
        let point = self.route.after_allocation();
        let Stop::After(rewriter) = &point else { unreachable!("allocation ends with a pass") };
        // After a resume llc shares no spill slots, which is why rac does that.
        let common = ["-asm-verbose=false", "-disable-ssc", keeps_labels];
        let run = |flags: &[&str], code| run(self.llc, &self.flags, &[flags, &common].concat(), code).map(|it| it.0);
        let (direct, mir) = (run(&[], ir)?, run(&[&point.to_string()], ir)?);
        let resumed = run(&[&format!("-start-after={rewriter}")], Code::Mir(&mir)).map_err(|said| {
            // What else it says is a listing or a stack trace, of a file that the user has never seen.
            let finding =
                said.lines().find(|line| line.contains("error: ") || line.starts_with("*** Bad machine code"));
            finding.map_or(said.clone(), |finding| format!("it says '{}'", finding.trim_matches(['*', ' '])))
        })?;
        let [direct, resumed] = [&direct, &resumed].map(|text| String::from_utf8_lossy(text));
        // The caller restores these marks.
        let is_code = |line: &&str| !line.trim_start().starts_with(".variant_cc");
        let [mut direct, mut resumed] = [&direct, &resumed].map(|text| text.lines().filter(is_code));
        let quoted = |line: Option<&str>| {
            line.map_or("nothing".to_string(), |line| format!("'{}'", line.trim().replace('\t', " ")))
        };
        loop {
            match (direct.next(), resumed.next()) {
                (None, None) => return Ok(mir),
                (first, second) if first == second => {}
                (first, second) => {
                    return Err(format!("it writes {} from IR, but {} from MIR", quoted(first), quoted(second)));
                }
            }
        }
    }

    fn run(&mut self, more: &[&str], code: Code) -> Result<Vec<u8>, String> {
        let (output, said) = run(self.llc, &self.flags, more, code)?;
        // Each run repeats the warnings about its flags.
        if !self.log.contains(&said) {
            self.log += &said;
        }
        Ok(output)
    }
}
