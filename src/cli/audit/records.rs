//! The folder in which the audits of a build gather: a file of JSON for each command.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use crate::workflow::audit::Results;

const SUFFIX: &str = ".audit.json";

/// A command that runs again replaces its record. So does one that writes the same `-o` with other flags.
pub fn write(cwd: &Path, folder: &Path, command: &[OsString], results: &Results) -> Result<(), String> {
    let output = command.windows(2).rfind(|pair| pair[0] == "-o" && cwd.join(&pair[1]).is_file());
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((cwd, output.unwrap_or(command), results.files()));
    let path = cwd.join(folder).join(format!("{hash:016x}{SUFFIX}"));
    let written = fs::create_dir_all(cwd.join(folder))
        .and_then(|()| rac_support::replace_with(&path, |file| file.write_all(results.as_json().as_bytes())));
    written.map_err(|error| format!("cannot write in {}: {error}", folder.display()))
}

/// All records as one, in the order of the files that were compiled.
pub fn read(cwd: &Path, folder: &Path) -> Result<Results, String> {
    let entries = fs::read_dir(cwd.join(folder)).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| format!("{}: {error}", folder.display()))?;
    paths.retain(|path| path.to_string_lossy().ends_with(SUFFIX));
    paths.sort();
    let mut records = Vec::new();
    for path in paths {
        let bytes = rac_support::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let record = serde_json::from_slice::<Results>(&bytes);
        records.push(record.map_err(|error| format!("{} is not a record of an audit: {error}", path.display()))?);
    }
    if records.is_empty() {
        return Err(format!("no audit is recorded in {}; was anything compiled?", folder.display()));
    }
    records.sort_by_cached_key(Results::files);
    let mut all = Results::default();
    for record in records {
        all.add(record);
    }
    Ok(all)
}
