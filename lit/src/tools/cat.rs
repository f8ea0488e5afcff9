//! `cat`, with the one flag that lit's has.

use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::{Process, files};

/// Prints files, or else standard input.
#[derive(clap::Parser)]
struct Arguments {
    /// Spell out control characters and bytes above 127
    #[arg(short = 'v', long)]
    show_nonprinting: bool,
    files: Vec<PathBuf>,
}

pub fn cat(process: &mut Process) -> u8 {
    super::with_arguments(process, run)
}

fn run(arguments: Arguments, process: &mut Process) -> Result<u8> {
    // lit's `cat` passes standard input on as it is, even with `-v`, and reads a file as text if it can.
    if arguments.files.is_empty() {
        let bytes = process.read(Path::new("-"))?;
        process.print(&bytes)?;
    }
    for file in &arguments.files {
        let bytes = files::with_unix_newlines(match file == Path::new("/dev/stdin") {
            true => process.read(Path::new("-"))?,
            false => files::read(&process.cwd.join(file)).at(file)?,
        });
        process.print(&if arguments.show_nonprinting { spell_out(&bytes) } else { bytes })?;
    }
    Ok(0)
}

fn spell_out(bytes: &[u8]) -> Vec<u8> {
    let mut spelled = Vec::new();
    for &byte in bytes {
        if !byte.is_ascii() {
            spelled.extend(b"M-");
        }
        match byte & 0x7f {
            _ if byte == b'\t' || byte == b'\n' => spelled.push(byte),
            low if low.is_ascii_control() => spelled.extend([b'^', low ^ 0x40]),
            low => spelled.push(low),
        }
    }
    spelled
}
