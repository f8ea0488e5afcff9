//! What a compiler's command line, as a build would run it, asks of LLVM's code generator.

use std::ffi::OsString;
use std::path::Path;

use super::{Compile, clang, rustc};
use crate::support::command::Host;

/// Programs that run the compiler whose name follows.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc", "clippy-driver"];

/// The compiles of one command. A link, a probe or a run of the preprocessor has none.
#[derive(Default)]
pub struct CommandLine<'h> {
    pub compiles: Vec<Compile<'h>>,
    /// The command writes its result to stdout.
    pub uses_stdout: bool,
    /// A compile reads a file that the command makes on its way, so the command must have run first.
    pub has_stages: bool,
}

impl<'h> CommandLine<'h> {
    /// `words` start with clang or rustc, under any name. `stdin` is called if that is an input. The error is that the
    /// command may generate code that cannot be seen.
    pub fn read(
        words: &[OsString],
        host: Host<'h>,
        stdin: &mut dyn FnMut() -> Result<Vec<u8>, String>,
    ) -> Result<CommandLine<'h>, String> {
        let name_of = |word: &OsString| Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_followed = words.get(1).is_some_and(|next| host.programs(Path::new(next)).next().is_some());
        let compiler = &words[usize::from(is_followed && LAUNCHERS.contains(&&*name_of(&words[0])))..];
        let name = name_of(&compiler[0]);
        if name == "rustc" {
            return rustc::read(compiler, host, stdin);
        } else if name.starts_with("clang") {
            return clang::read(compiler, host, stdin);
        }
        let banner = host.capture(Path::new(&compiler[0]), &["--version"], None)?.stdout;
        let banner = String::from_utf8_lossy(&banner);
        if banner.starts_with("rustc ") {
            rustc::read(compiler, host, stdin)
        } else if banner.contains("clang version") {
            clang::read(compiler, host, stdin)
        } else if name.contains("cc") || name.contains("++") {
            refuse_gcc(compiler, host)
        } else {
            Err(format!("'{name}' is neither clang nor rustc"))
        }
    }
}

/// GCC may still link or preprocess.
fn refuse_gcc<'h>(words: &[OsString], host: Host) -> Result<CommandLine<'h>, String> {
    let plan = host.capture(Path::new(&words[0]), &[&["-###".into()], &words[1..]].concat(), None)?;
    let compiles = |job: &Vec<String>| {
        let is_compiler = job[0].rsplit('/').next().is_some_and(|name| name.starts_with("cc1"));
        is_compiler && !job.iter().any(|word| matches!(&**word, "-E" | "-fsyntax-only" | "--version" | "--help"))
    };
    let is_gcc = plan.stderr.contains("gcc version");
    let mut jobs = plan.stderr.lines().filter(|line| line.starts_with(' ')).filter_map(shlex::split);
    if is_gcc && !jobs.any(|job| !job.is_empty() && compiles(&job)) {
        return Ok(CommandLine::default());
    }
    let what = if is_gcc { "GCC, which does not use LLVM" } else { "neither clang nor rustc" };
    Err(format!("'{}' is {what}", words[0].display()))
}
