//! The folder of the tables that `rac target add` has made: `VERSION/TARGET.tables` for each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use rac_support::lock;

use super::Version;
use crate::support::command::Host;
use crate::target::{Label, TableFile, Target};

const EXTENSION: &str = "tables";
/// No label is longer.
const LABEL_BYTES: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Store {
    /// `None` if the environment names no place for it.
    folder: Option<PathBuf>,
}

/// A file of the store, as its path describes it.
pub struct Stored {
    pub version: Version,
    /// As `llvm-config --targets-built` names it.
    pub target: String,
    pub path: PathBuf,
}

impl Store {
    /// `$RAC_TABLES`, or else `rac/tables` in the user's data folder.
    pub fn of(host: Host) -> Store {
        let under = |variable, rest| host.var(variable).map(|start| host.cwd.join(start).join(rest));
        let usual = || under("XDG_DATA_HOME", "rac/tables").or_else(|| under("HOME", ".local/share/rac/tables"));
        Store { folder: host.var("RAC_TABLES").map(|named| host.cwd.join(named)).or_else(usual) }
    }

    /// The folder, which is made if it is missing.
    pub fn create(&self) -> Result<&Path, String> {
        let folder = self.folder.as_deref().ok_or("there is no folder for tables: set RAC_TABLES or HOME")?;
        fs::create_dir_all(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
        Ok(folder)
    }

    /// By target, the newest LLVM first.
    pub fn files(&self) -> Result<Vec<Stored>, String> {
        let mut files = Vec::new();
        for folder in self.folder.as_deref().map_or(Ok(Vec::new()), entries)? {
            let version = folder.file_name().and_then(|name| Version::parse(name.to_str()?));
            let Some(version) = version.filter(|_| folder.is_dir()) else { continue };
            for path in entries(&folder)?.into_iter().filter(|path| path.extension() == Some(EXTENSION.as_ref())) {
                let target = path.file_stem().unwrap_or_default().display().to_string();
                files.push(Stored { version, target, path });
            }
        }
        files.sort_by(|a, b| (&a.target, b.version, &a.path).cmp(&(&b.target, a.version, &b.path)));
        Ok(files)
    }

    /// Stores what the extractor wrote, in the place of the same target's tables of the same LLVM.
    pub fn add(&self, bytes: &[u8]) -> Result<PathBuf, String> {
        let label = TableFile::checked(bytes).map_err(|fault| format!("the extractor's output: {fault}"))?.label();
        let folder = self.create()?.join(label.version);
        let path = folder.join(label.target).with_extension(EXTENSION);
        let written =
            fs::create_dir_all(&folder).and_then(|()| rac_support::replace_with(&path, |file| file.write_all(bytes)));
        written.map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(path)
    }
}

/// A missing folder has none.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, String> {
    match fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.map_err(|error| format!("{}: {error}", folder.display())),
    }
}

impl Stored {
    /// Whether triples that start with `arch` are this target's. It reads only the start of the file.
    pub fn has_architecture(&self, arch: &str) -> Result<bool, String> {
        let mut start = Vec::new();
        let read = File::open(&self.path).and_then(|file| file.take(LABEL_BYTES).read_to_end(&mut start));
        read.map_err(|error| self.unusable(error))?;
        let label = Label::read(&start).map_err(|fault| self.unusable(fault))?;
        Ok(label.architectures.split_whitespace().any(|known| known == arch))
    }

    /// A target is never freed, so a process that runs many commands, as lit does, loads each state of a file once.
    pub fn load(&self) -> Result<&'static Target, String> {
        static LOADED: Mutex<BTreeMap<(PathBuf, u64, SystemTime), &Target>> = Mutex::new(BTreeMap::new());
        let state = fs::metadata(&self.path).and_then(|file| Ok((self.path.clone(), file.len(), file.modified()?)));
        let (state, mut loaded) = (state.map_err(|error| self.unusable(error))?, lock(&LOADED));
        if let Some(target) = loaded.get(&state) {
            return Ok(target);
        }
        let bytes = rac_support::read(&self.path).map_err(|error| self.unusable(error))?;
        let file = TableFile::checked(&bytes).map_err(|fault| self.unusable(fault))?;
        let Label { version, target, .. } = file.label();
        if Version::parse(version) != Some(self.version) || target != self.target {
            return Err(self.unusable(format_args!("it has the tables of {target} of LLVM {version}")));
        }
        Ok(loaded.entry(state).or_insert(Target::added(file)))
    }

    /// Also removes the folder of its version, if that is then empty.
    pub fn remove(&self) -> Result<(), String> {
        fs::remove_file(&self.path).map_err(|error| format!("{}: {error}", self.path.display()))?;
        let _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }

    fn unusable(&self, fault: impl std::fmt::Display) -> String {
        let Stored { version, target, path } = self;
        let command = format!("rac target add LLVM_CONFIG {target}");
        format!("{}: {fault}; `{command}`, with the llvm-config of LLVM {version}, writes it again", path.display())
    }
}
