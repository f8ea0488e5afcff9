//! Reading input and writing output, where `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::ops::Deref;
use std::path::Path;

use memmap2::MmapOptions;
use rac_lit::Process;
use rac_support::{is_same_file, read_at_most, replace_with};

use super::Failure;
use crate::mir::Source;

/// The name that messages call `path` by.
pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_string() } else { path.display().to_string() }
}

/// Refuses what is larger than a source may be.
pub fn read(process: &mut Process, path: &Path) -> Result<Vec<u8>, Failure> {
    let read_all = |reader: &mut dyn Read, size: u64| {
        let bytes = read_at_most(reader, size, Source::MAX_BYTES as u64)?;
        bytes.ok_or_else(|| io::Error::other("it is larger than the limit of 1 GiB"))
    };
    let result = if path == Path::new("-") {
        read_all(process.stdin, 0)
    } else {
        File::open(process.cwd.join(path)).and_then(|file| read_all(&mut &file, file.metadata()?.len()))
    };
    result.map_err(|error| {
        format!("{}: error: {}: Could not open input file: {error}\n", process.name, display_name(path))
    })
}

/// Like [`read`], for a command that is over in moments. Copying a large file would be a tenth of its time.
pub fn map(process: &mut Process, path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>, Failure> {
    let is_large = |metadata: fs::Metadata| (1 << 20..=Source::MAX_BYTES as u64).contains(&metadata.len());
    let full = process.cwd.join(path);
    if path != Path::new("-") && fs::metadata(&full).is_ok_and(is_large) {
        // SAFETY: rac never writes into a file, but replaces it. No other program may while rac runs, as with llc.
        if let Ok(mapped) = File::open(&full).and_then(|file| unsafe { MmapOptions::new().populate().map(&file) }) {
            return Ok(Box::new(mapped));
        }
    }
    Ok(Box::new(read(process, path)?))
}

/// Whether `output` is `input` by its own name, and no link's. Who writes that wants the file changed in place.
pub fn is_in_place(process: &Process, input: &Path, output: &Path) -> bool {
    input != Path::new("-") && process.cwd.join(input) == process.cwd.join(output)
}

/// Refuses an output that is, under any name, one of the inputs or another output.
pub fn keep_apart<'p>(
    process: &Process,
    inputs: impl IntoIterator<Item = &'p Path>,
    outputs: impl IntoIterator<Item = &'p Path>,
) -> Result<(), Failure> {
    let place = |path: &Path| process.cwd.join(if path == Path::new("-") { Path::new("/dev/stdin") } else { path });
    let mut kept: Vec<_> = inputs.into_iter().map(|path| ("input", path, place(path))).collect();
    // Several things may well go to standard output, one after the other.
    for output in outputs.into_iter().filter(|&path| path != Path::new("-") && path != Path::new("/dev/stdout")) {
        let full = process.cwd.join(output);
        if let Some((role, other, _)) = kept.iter().find(|(.., other)| is_same_file(&full, other)) {
            let (output, other) = (output.display(), display_name(other));
            return Err(format!("{}: error: the output {output} would overwrite the {role} {other}\n", process.name));
        }
        kept.push(("other output", output, full));
    }
    Ok(())
}

/// A regular file is replaced whole or not at all. A reader that has closed its pipe is not an error.
pub fn write<'p>(
    process: &mut Process,
    path: &Path,
    pieces: impl IntoIterator<Item = &'p [u8]>,
) -> Result<(), Failure> {
    let write_all = |sink: &mut dyn Write| {
        let mut buffered = BufWriter::with_capacity(1 << 16, sink);
        for piece in pieces {
            buffered.write_all(piece)?;
        }
        buffered.flush()
    };
    let result = if path == Path::new("-") || path == Path::new("/dev/stdout") {
        write_all(process.stdout)
    } else {
        replace_with(&process.cwd.join(path), write_all)
    };
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let name = if path == Path::new("-") { "to standard output".into() } else { path.to_string_lossy() };
            Err(format!("{}: error: cannot write {name}: {error}\n", process.name))
        }
        _ => Ok(()),
    }
}
