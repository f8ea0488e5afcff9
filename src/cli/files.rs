//! Reading input and writing output, where `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use memmap2::MmapOptions;
use rac_lit::Process;

use super::Failure;
use crate::mir::Source;

/// The name that messages call `path` by.
pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_string() } else { path.display().to_string() }
}

/// Refuses what is larger than a source may be.
pub fn read(process: &mut Process, path: &Path) -> Result<Vec<u8>, Failure> {
    let read_all = |reader: &mut dyn Read, size: u64| {
        let limit = Source::MAX_BYTES as u64;
        let too_large = || io::Error::other("it is larger than the limit of 1 GiB");
        let mut bytes = Vec::with_capacity(if size <= limit { size as usize + 1 } else { return Err(too_large()) });
        reader.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 <= limit { Ok(bytes) } else { Err(too_large()) }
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

/// The name for messages and the bytes of each.
pub fn read_pair(process: &mut Process, paths: [&Path; 2]) -> Result<[(String, Vec<u8>); 2], Failure> {
    if paths == [Path::new("-"); 2] {
        return Err(format!("{}: error: only one of the two files can be stdin\n", process.name));
    }
    let mut named = |path| Ok::<_, Failure>((display_name(path), read(process, path)?));
    Ok([named(paths[0])?, named(paths[1])?])
}

/// A regular file is replaced whole or not at all. A reader that has closed its pipe is not an error.
pub fn write<'p>(
    process: &mut Process,
    path: &Path,
    pieces: impl IntoIterator<Item = &'p [u8]>,
) -> Result<(), Failure> {
    let write_all = |sink: &mut dyn Write| {
        let mut buffered = BufWriter::with_capacity(1 << 16, sink);
        pieces.into_iter().try_for_each(|piece| buffered.write_all(piece))?;
        buffered.flush()
    };
    let result = if path == Path::new("-") || path == Path::new("/dev/stdout") {
        write_all(process.stdout)
    } else {
        replace(&process.cwd.join(path), write_all)
    };
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let name = if path == Path::new("-") { "to standard output".into() } else { path.to_string_lossy() };
            Err(format!("{}: error: cannot write {name}: {error}\n", process.name))
        }
        _ => Ok(()),
    }
}

/// Writes through a link, and keeps the permissions of the file that was there.
pub fn replace(path: &Path, write_all: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write_all(&mut File::create(path)?);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_path_buf());
    let permissions = fs::Permissions::from_mode(0o666);
    let mut temporary =
        tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    // Only a new file is subject to the umask.
    existing.map_or(Ok(()), |metadata| temporary.as_file().set_permissions(metadata.permissions()))?;
    write_all(temporary.as_file_mut())?;
    temporary.persist(&path).map(drop).map_err(|failure| failure.error)
}
