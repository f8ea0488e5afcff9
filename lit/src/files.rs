//! Reading and writing files in the ways that lit does.

use std::path::Path;
use std::{fs, io};

pub use rac_support::{is_same_file, read, read_all, replace_with};

use crate::error::{At, Result};

pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read(path)?).map_err(|_| io::Error::other("it is not UTF-8"))
}

/// Reads bytes as Python reads a text file: if they are UTF-8, CRLF and a lone CR become LF.
pub fn with_unix_newlines(bytes: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&bytes) {
        Ok(text) if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n").into_bytes(),
        _ => bytes,
    }
}

/// Like [`replace_with`], and makes the folder if it is missing.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    replace_with(path, |file| file.write_all(contents)).at(path)
}
