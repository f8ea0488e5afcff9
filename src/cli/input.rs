//! The input of every command that reads MIR. Where that is IR, llc first brings it to the point that the command needs.

use std::path::Path;

use rac_lit::Process;

use super::llc_flags::LlcFlags;
use super::pass_flags::{PassFlags, TargetFlags};
use super::{Failure, files};
use crate::llvm::resume::{self, Code, Relay, Route};
use crate::llvm::{Llc, Stop};
use crate::mir::{Module, Source, TargetChoice};
use crate::pipeline::Stretch;
use crate::support::command::Host;
use crate::support::flags::split;

/// Where a compile of IR is stopped, unless the command line has a `-stop-` flag that only llc knows.
#[derive(Clone, Copy)]
pub enum Point<'p> {
    BeforeAllocation,
    AfterAllocation,
    /// Before the first of these passes.
    Before(&'p PassFlags),
}

/// MIR, or whatever else the file holds that is not IR.
pub struct Input {
    /// For messages.
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_from_ir: bool,
    /// The part of the pipeline that llc has left to rac, if it has run any. See [`PassFlags::pipeline_over`].
    pub rest: Option<Stretch>,
}

impl Input {
    pub fn source(&self) -> Result<Source<'_>, Failure> {
        Source::new(&self.name, &self.bytes)
    }
}

/// Also returns the target with which to read them, whose tables are llc's if one is IR.
pub fn read<const N: usize>(
    process: &mut Process,
    flags: &TargetFlags,
    files: [(&Path, Point); N],
) -> Result<([Input; N], TargetChoice), Failure> {
    let (inputs, choice) = read_each(process, flags, &files)?;
    Ok((inputs.try_into().unwrap_or_else(|_| unreachable!("each file is one input")), choice))
}

pub fn read_each(
    process: &mut Process,
    flags: &TargetFlags,
    files: &[(&Path, Point)],
) -> Result<(Vec<Input>, TargetChoice), Failure> {
    if files.iter().filter(|(path, _)| *path == Path::new("-")).count() > 1 {
        return Err(format!("{}: error: only one of the two files can be stdin\n", process.name));
    }
    let (mut inputs, mut choice) = (Vec::new(), None);
    for &(path, point) in files {
        let bytes = files::read(process, path)?;
        if is_ir(path, &bytes) {
            let ir = Ir::open(process, flags, path, &bytes)?;
            inputs.push(ir.bring(process, point)?);
            choice = Some(ir.choice);
        } else {
            inputs.push(Input { name: files::display_name(path), bytes, is_from_ir: false, rest: None });
        }
    }
    match choice {
        Some(choice) => Ok((inputs, choice)),
        None => refuse_unknown_flags(&flags.llc).map(|()| (inputs, flags.choice(process))),
    }
}

/// For a command none of whose inputs is IR.
pub fn refuse_unknown_flags(flags: &LlcFlags) -> Result<(), Failure> {
    flags.unknown_flag.clone().map_or(Ok(()), Err)
}

/// The content decides, since stdin and a test's temporary files have no telling name.
pub fn is_ir(path: &Path, bytes: &[u8]) -> bool {
    const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
    const OPENINGS: [&str; 10] =
        [";", "source_filename", "target ", "module asm", "define ", "declare ", "attributes ", "@", "$", "!"];
    if BITCODE.iter().any(|magic| bytes.starts_with(magic)) {
        return true;
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let first = text.split(|&byte| byte == b'\n').next().unwrap_or(text);
    let opens_as_ir = OPENINGS.iter().any(|opening| first.starts_with(opening.as_bytes()))
        || first.starts_with(b"%") && memchr::memmem::find(first, b" type ").is_some();
    let is_named = path.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
    (opens_as_ir || is_named) && !text.starts_with(b"---") && memchr::memmem::find(text, b"\n---").is_none()
}

/// An input that is IR, with the llc that compiles it.
pub struct Ir<'i> {
    pub llc: Llc<'i>,
    pub code: Code<'i>,
    pub choice: TargetChoice,
    /// What messages call the MIR that is made of it.
    pub name: String,
    /// See [`resume::outline`].
    outline: Vec<u8>,
    flags: &'i LlcFlags,
    /// How an error about it opens.
    prefix: String,
}

impl<'i> Ir<'i> {
    pub fn open<'p: 'i>(
        process: &Process<'p>,
        target: &'i TargetFlags,
        path: &'i Path,
        bytes: &'i [u8],
    ) -> Result<Ir<'i>, Failure> {
        let (name, flags) = (files::display_name(path), &target.llc);
        let prefix = format!("{}: error: {name}", process.name);
        let llc = Llc::find(flags.llc.as_deref(), Host::of(process));
        let llc = llc.map_err(|cause| format!("{prefix}: it is IR, which needs llc, but {cause}\n"))?;
        // llc cannot read a pipe again, and takes a byte order mark for text.
        let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
        let is_file = path != Path::new("-") && !path.starts_with("/dev") && process.cwd.join(path).is_file();
        let code = if is_file && unmarked.is_none() { Code::IrFile(path) } else { Code::Ir(unmarked.unwrap_or(bytes)) };
        let words: Vec<_> = flags.words.iter().filter(|word| !is_stop(word)).cloned().collect();
        let outline = resume::outline(&llc, &words, code).map_err(|cause| format!("{prefix}: {cause}\n"))?;
        let choice = target.choice_for(llc.host, llc.version().map_err(|cause| format!("{prefix}: {cause}\n"))?);
        Ok(Ir { llc, code, choice, name: format!("{name} (as MIR)"), outline, flags, prefix })
    }

    /// The module, without the code of its functions.
    pub fn outline(&self) -> Result<Source<'_>, Failure> {
        Source::new(&self.name, &self.outline)
    }

    pub fn relay(&self, outline: &Module) -> Result<Relay<'_>, Failure> {
        Relay::new(&self.llc, &self.flags.words, outline).map_err(|cause| self.failure(&cause))
    }

    pub fn failure(&self, cause: &str) -> Failure {
        format!("{}: {cause}\n", self.prefix)
    }

    fn bring(&self, process: &mut Process, point: Point) -> Result<Input, Failure> {
        let (bytes, log, rest) = if self.flags.words.iter().any(is_stop) {
            let (bytes, log) =
                resume::run(&self.llc, &self.flags.words, &[], self.code).map_err(|cause| self.failure(&cause))?;
            (bytes, log, None)
        } else {
            let source = self.outline()?;
            let outline = Module::open(&source, &self.choice).map_err(|errors| source.read_errors(&errors))?;
            let mut relay = self.relay(&outline)?;
            let (bytes, rest) = self.advance(&mut relay, point)?;
            (bytes, relay.log, rest)
        };
        let _ = process.stderr.write_all(log.as_bytes());
        Ok(Input { name: self.name.clone(), bytes, is_from_ir: true, rest })
    }

    /// The MIR at `point`, and what is left of the pipeline if `point` names a stretch of it.
    pub fn advance(&self, relay: &mut Relay, point: Point) -> Result<(Vec<u8>, Option<Stretch>), Failure> {
        let (stop, rest) = point.on(&relay.route).map_err(|cause| self.failure(&cause))?;
        let mir = relay.advance(self.code, None, Some(&stop), &[]).map_err(|cause| self.failure(&cause))?;
        Ok((mir, rest))
    }
}

impl Point<'_> {
    fn on(self, route: &Route) -> Result<(Stop, Option<Stretch>), String> {
        Ok(match self {
            Point::BeforeAllocation => (route.before_allocation(), None),
            Point::AfterAllocation => (route.after_allocation(), None),
            Point::Before(passes) => match passes.as_stretch() {
                Some(stretch) => {
                    let entry = route.entry(&stretch, true)?;
                    (entry.stop, Some(entry.rest))
                }
                None => (passes.first_listed().map_or(route.before_allocation(), |it| route.point_near(it)), None),
            },
        })
    }
}

fn is_stop(word: &std::ffi::OsString) -> bool {
    word.to_str().and_then(split).is_some_and(|(name, _)| name == "stop-before" || name == "stop-after")
}
