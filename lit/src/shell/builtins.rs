//! The commands that the shell carries out itself.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::Shell;
use super::invocation::Program;
use crate::{locate, tools};

/// Why a builtin did not succeed.
pub enum Fault {
    /// It was misused, or fails in a way that ends the test.
    Usage(String),
    /// It has status 1.
    Failed(String),
}

/// Returns what it prints.
pub type Builtin = fn(&mut Shell, &[String]) -> Result<Vec<u8>, Fault>;

/// The program that `name` means whatever PATH holds. `alone` says that it is in no pipeline.
pub fn find(name: &str, alone: bool) -> Option<Program> {
    let builtin: Builtin = match name {
        "cat" => return Some(Program::InProcess(tools::cat)),
        "diff" => return Some(Program::InProcess(tools::diff)),
        "echo" if !alone => return Some(Program::InProcess(tools::piped_echo)),
        "echo" | "@echo" => |_, args| Ok(tools::lone_echo(args)),
        ":" => |_, _| Ok(Vec::new()),
        "cd" => cd,
        "pushd" => pushd,
        "popd" => popd,
        "export" => export,
        "mkdir" => mkdir,
        "rm" => rm,
        "umask" => umask,
        "ulimit" => ulimit,
        _ => return None,
    };
    Some(Program::Builtin(builtin))
}

fn only(args: &[String]) -> Result<&str, Fault> {
    match args {
        [only] => Ok(only),
        _ => Err(Fault::Usage("takes exactly one argument".to_owned())),
    }
}

fn cd(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    shell.cwd = locate::absolute(&shell.cwd, only(args)?);
    Ok(Vec::new())
}

fn pushd(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    shell.saved_folders.push(shell.cwd.clone());
    cd(shell, args)
}

fn popd(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    if !args.is_empty() {
        return Err(Fault::Usage("takes no arguments".to_owned()));
    }
    let saved = shell.saved_folders.pop();
    shell.cwd = saved.ok_or_else(|| Fault::Usage("has no pushd to undo".to_owned()))?;
    Ok(Vec::new())
}

fn export(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    if let Some((name, value)) = only(args)?.split_once('=') {
        shell.env.insert(name.into(), value.into());
    }
    Ok(Vec::new())
}

fn mkdir(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    let made = for_each_path(shell, args, "p", |path, flags| match flags.contains('p') || path.is_dir() {
        true => fs::create_dir_all(path),
        false => fs::create_dir(path),
    });
    match made {
        // In lit no test survives that, not even under `not`.
        Err(Fault::Failed(errors)) if args.iter().any(|arg| arg == "-p") => {
            Err(Fault::Usage(format!("fails: {errors}")))
        }
        made => made,
    }
}

fn rm(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    for_each_path(shell, args, "frR", |path, flags| match path.symlink_metadata() {
        Err(error) if flags.contains('f') && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Ok(found) if found.is_dir() && flags.contains(['r', 'R']) => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    })
}

/// Parts `args` into one-letter flags and paths, and does `work` on every path.
fn for_each_path(
    shell: &Shell,
    args: &[String],
    known_flags: &str,
    work: impl Fn(&Path, &str) -> io::Result<()>,
) -> Result<Vec<u8>, Fault> {
    let mut halves = args.splitn(2, |arg| arg == "--");
    let is_flag = |arg: &&String| arg.len() > 1 && arg.starts_with('-');
    let (flags, mut paths): (Vec<_>, Vec<_>) = halves.next().unwrap_or_default().iter().partition(is_flag);
    paths.extend(halves.flatten());
    let flags: String = flags.iter().map(|flag| &flag[1..]).collect();
    if let Some(unknown) = flags.chars().find(|&flag| !known_flags.contains(flag)) {
        return Err(Fault::Usage(format!("does not support -{unknown}")));
    }
    if paths.is_empty() || paths.iter().any(|path| path.is_empty()) {
        return Err(Fault::Usage("is missing an operand".to_owned()));
    }
    let attempt = |path: &String| Some(format!("{path}: {}\n", work(&shell.cwd.join(path), &flags).err()?));
    let errors: String = paths.into_iter().filter_map(attempt).collect();
    if errors.is_empty() { Ok(Vec::new()) } else { Err(Fault::Failed(errors)) }
}

fn umask(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    let mask = u16::from_str_radix(only(args)?, 8);
    let mask = mask.map_err(|_| Fault::Usage("needs an octal number".to_owned()))?;
    shell.limits += &format!("umask {mask:o} && ");
    Ok(Vec::new())
}

fn ulimit(shell: &mut Shell, args: &[String]) -> Result<Vec<u8>, Fault> {
    let usage = || Fault::Usage("takes -n, -s, -v or -f, and a number or `unlimited`".to_owned());
    let [flag, value] = args else {
        return Err(usage());
    };
    // lit counts a file's size in bytes, sh in blocks.
    let unit = match flag.as_str() {
        "-f" => 512,
        "-n" | "-s" | "-v" => 1,
        _ => return Err(usage()),
    };
    let value = match value.parse::<u64>() {
        Ok(number) => (number / unit).to_string(),
        Err(_) if value == "unlimited" => value.clone(),
        Err(_) => return Err(usage()),
    };
    shell.limits += &format!("ulimit -S {flag} {value} && ");
    Ok(Vec::new())
}
