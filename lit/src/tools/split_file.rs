//! `split-file`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use crate::error::{At, Result};
use crate::{Process, files};

/// Writes each part of a file to a folder. A part starts at a line `#--- NAME`, where `#` may be
/// any one character or `//`.
#[derive(clap::Parser)]
#[command(name = "split-file", version, args_override_self = true)]
#[command(after_help = "Example:\n  # RUN: split-file %s %t && llc %t/first.mir")]
struct Arguments {
    /// Pad each part with empty lines, so that its line numbers are those of FILE
    #[arg(long, overrides_with = "no_leading_lines")]
    leading_lines: bool,
    /// Do not pad (the default)
    #[arg(long)]
    no_leading_lines: bool,
    /// The file to split; `-` is standard input
    file: PathBuf,
    /// Where the parts go
    folder: PathBuf,
}

struct Part<'a> {
    name: &'a str,
    /// The number of its separator's line.
    line: usize,
    contents: Vec<u8>,
}

/// `split-file [--leading-lines] FILE FOLDER`: writes the parts that `#--- NAME` lines start.
pub fn split_file(process: &mut Process) -> u8 {
    let with_two_dashes = |arg: &OsString| match arg.to_str() {
        Some(flag @ ("-leading-lines" | "-no-leading-lines" | "-help" | "-version")) => format!("-{flag}").into(),
        _ => arg.clone(),
    };
    let args: Vec<_> = process.args.iter().map(with_two_dashes).collect();
    let mut process =
        Process { args: &args, stdin: process.stdin, stdout: process.stdout, stderr: process.stderr, ..*process };
    super::with_arguments(&mut process, run)
}

fn run(arguments: Arguments, process: &mut Process) -> Result<u8> {
    let text = process.read(&arguments.file)?;
    let parts = match parts(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)) {
        Ok(parts) if parts.is_empty() => {
            return Err("no part separator was found").at(&arguments.file);
        }
        Ok(parts) => parts,
        Err((line, cause)) => {
            process.complain(format_args!("{}:{line}: error: {cause}", arguments.file.display()));
            return Ok(1);
        }
    };
    let folder = process.cwd.join(&arguments.folder);
    let place = |part: &Part| folder.join(part.name.trim_start_matches('/'));
    let input = process.cwd.join(&arguments.file);
    if let Some(path) = parts.iter().map(place).chain([folder.clone()]).find(|path| files::is_same_file(path, &input)) {
        return Err("this is the file to split, which would be overwritten").at(&path);
    }
    // An earlier version of the test may have left a file by this name.
    if folder.is_file() {
        fs::remove_file(&folder).at(&folder)?;
    }
    let newline: &[u8] = if memchr::memmem::find(&text, b"\r\n").is_some() { b"\r\n" } else { b"\n" };
    for part in parts {
        let padding = newline.repeat(if arguments.leading_lines { part.line } else { 0 });
        files::replace(&place(&part), &[padding, part.contents].concat())?;
    }
    Ok(0)
}

/// The parts of `text`, or the number of a line and what is wrong with it.
fn parts(text: &[u8]) -> Result<Vec<Part<'_>>, (usize, String)> {
    let (mut parts, mut names) = (Vec::<Part>::new(), HashSet::new());
    for (bytes, line) in text.split_inclusive(|&byte| byte == b'\n').zip(1..) {
        let marker = if bytes.starts_with(b"//") { 2 } else { 1 };
        let Some(name) = bytes[marker..].strip_prefix(b"--- ") else {
            if let Some(part) = parts.last_mut() {
                part.contents.extend(bytes);
            }
            continue;
        };
        let name = str::from_utf8(name).map_err(|_| (line, "part name is not UTF-8".to_owned()))?;
        let name = name.trim_end_matches(['\r', '\n']);
        let fault = if name.is_empty() {
            "empty part name".to_owned()
        } else if name.trim() != name {
            "part name cannot have leading or trailing space".to_owned()
        } else if !names.insert(name) {
            format!("'{}' occurs more than once", String::from_utf8_lossy(bytes.trim_ascii_end()))
        } else {
            parts.push(Part { name, line, contents: Vec::new() });
            continue;
        };
        return Err((line, fault));
    }
    Ok(parts)
}
