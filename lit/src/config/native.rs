//! `lit.toml`. A folder with no configuration is a suite with an empty one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::{Config, Loader, Suite, scratch};
use crate::error::{At, Result};
use crate::files;
use crate::locate::{self, Identity};
use crate::test_file::{Substitution, protect};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const RECURSION_LIMIT: u32 = 16;

/// The file as it is stored. A key, once here, keeps its meaning.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Manifest {
    name: Option<String>,
    suffixes: Option<Vec<String>>,
    excludes: Option<Vec<String>>,
    features: Vec<String>,
    absent_features: Vec<String>,
    path: Vec<PathBuf>,
    output: Option<PathBuf>,
    timeout: Option<Seconds>,
    pipefail: Option<bool>,
    environment: BTreeMap<String, String>,
    substitutions: BTreeMap<Placeholder, String>,
    tools: BTreeMap<CommandName, Candidates>,
    optional: BTreeMap<String, OptionalFeature>,
}

/// A feature that is on when all of its programs are found.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OptionalFeature {
    programs: BTreeMap<Placeholder, Candidates>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a program, or a list of programs to try")]
enum Candidates {
    One(String),
    Several(Vec<String>),
}

impl Candidates {
    fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
struct Seconds(Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let duration = Duration::try_from_secs_f64(seconds);
        duration.map(Self).or(Err("expected a number of seconds, 0 or more"))
    }
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Placeholder(String);

impl TryFrom<String> for Placeholder {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = name.len() > 1 && name.starts_with('%');
        valid.then_some(Self(name)).ok_or("a substitution is `%` and a name, such as \"%llc\"")
    }
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct CommandName(String);

impl TryFrom<String> for CommandName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = Path::new(&name).file_name() == Some(OsStr::new(&name));
        valid.then_some(Self(name)).ok_or("a tool's name is a file name without a folder")
    }
}

/// Finds the programs that a manifest names. The runner itself is never one of them.
struct Finder<'a> {
    home: &'a Path,
    search_path: OsString,
    own: Option<Identity>,
}

impl Finder<'_> {
    fn find(&self, candidates: &Candidates) -> Option<PathBuf> {
        let names = candidates.names().iter();
        let mut found = names.flat_map(|name| locate::programs(name, &self.search_path, self.home));
        Some(found.find(|(_, identity)| Some(*identity) != self.own)?.0)
    }
}

pub fn load(loader: &Loader, home: &Path, file: Option<&Path>) -> Result<Suite> {
    let manifest = match file {
        Some(file) => toml::from_str(&files::read_text(file).at(file)?).at(file)?,
        None => Manifest::default(),
    };
    let exec_root = match &manifest.output {
        Some(output) => locate::absolute(home, output),
        None => scratch::suite_folder(loader.env, home)?,
    };
    let mut config = manifest.plain_settings(loader);
    manifest.add_programs(&mut config, loader, home, &exec_root).at(file.unwrap_or(home))?;
    let folder_name = home.file_name().unwrap_or(home.as_os_str());
    Ok(Suite {
        name: manifest.name.unwrap_or_else(|| folder_name.display().to_string()),
        home: home.to_owned(),
        source_root: home.to_owned(),
        exec_root,
        config: Arc::new(config),
    })
}

impl Manifest {
    /// The settings that do not depend on which programs are installed.
    fn plain_settings(&self, loader: &Loader) -> Config {
        let list = |items: &[&str]| items.iter().map(|&item| item.to_owned()).collect::<Vec<_>>();
        let (suffixes, possible_suffixes) = match &self.suffixes {
            Some(suffixes) => (suffixes.clone(), Vec::new()),
            None => (list(&[".mir", ".test"]), list(&[".ll", ".s", ".txt"])),
        };
        let mut environment = loader.env.clone();
        environment.extend(self.environment.iter().map(|(name, value)| (name.into(), value.into())));
        let other_systems = list(&["system-linux", "system-darwin", "system-freebsd", "system-windows"]);
        let system = format!("system-{}", std::env::consts::OS.replace("macos", "darwin"));
        let absent = self.absent_features.iter().chain(self.optional.keys());
        Config {
            suffixes,
            possible_suffixes,
            excludes: self.excludes.clone().unwrap_or_else(|| list(&["Inputs"])),
            features: self.features.iter().cloned().chain([system]).collect(),
            absent_features: absent.cloned().chain(other_systems).collect(),
            recursion_limit: Some(RECURSION_LIMIT),
            environment,
            pipefail: self.pipefail.unwrap_or(true),
            timeout: Some(self.timeout.as_ref().map_or(DEFAULT_TIMEOUT, |it| it.0)),
            ..Config::default()
        }
    }

    /// Sets PATH, and all that follows from it.
    fn add_programs(&self, config: &mut Config, loader: &Loader, home: &Path, exec_root: &Path) -> Result<()> {
        let from_flags = loader.options.path.iter().map(|it| locate::absolute(loader.cwd, it));
        let from_file = self.path.iter().map(|it| locate::absolute(home, it));
        let mut folders: Vec<_> = from_flags.chain(from_file).collect();
        let inherited = config.environment.get(OsStr::new("PATH"));
        folders.extend(inherited.into_iter().flat_map(std::env::split_paths));
        let finder = Finder { home, search_path: join_folders(&folders)?, own: Identity::of(&loader.lit.executable) };
        config.substitutions = self.substitutions(&mut config.features, &finder, loader);

        let mapped = self.mapped_tools(&finder)?;
        let own = loader.lit.tools.keys().map(|name| (name.clone(), loader.lit.executable.clone()));
        let links = own.chain(mapped.clone()).collect();
        let link_folder = scratch::link_folder(exec_root, &links)?;
        let own = links.into_keys().map(|name| (name.clone(), link_folder.join(name)));
        config.commands = own.chain(mapped).collect();
        folders.insert(0, link_folder);
        config.environment.insert("PATH".into(), join_folders(&folders)?);
        Ok(())
    }

    fn mapped_tools(&self, finder: &Finder) -> Result<Vec<(String, PathBuf)>> {
        let find = |(CommandName(name), candidates): (&CommandName, &Candidates)| match finder.find(candidates) {
            Some(program) => Ok((name.clone(), program)),
            None => {
                let tried = candidates.names().join(" or ");
                Err(format!("tools.{name}: cannot find {tried}").into())
            }
        };
        self.tools.iter().map(find).collect()
    }

    /// Also turns on the optional features whose programs are there.
    fn substitutions(
        &self,
        features: &mut impl Extend<String>,
        finder: &Finder,
        loader: &Loader,
    ) -> Vec<Arc<Substitution>> {
        let mut values = BTreeMap::from([("%{suite}".to_owned(), protect(finder.home))]);
        values.extend(self.substitutions.iter().map(|(name, value)| (name.0.clone(), value.clone())));
        for (feature, OptionalFeature { programs }) in &self.optional {
            let found =
                programs.iter().map(|(name, candidates)| Some((name.0.clone(), protect(&finder.find(candidates)?))));
            if let Some(found) = found.collect::<Option<Vec<_>>>() {
                values.extend(found);
                features.extend([feature.clone()]);
            }
        }
        for param in &loader.options.params {
            let (name, value) = param.split_once('=').unwrap_or((param, ""));
            values.insert(format!("%{{{name}}}"), value.to_owned());
        }
        let substitution = |(name, value)| Arc::new(Substitution::word(name, value));
        // Backwards, `%llc-old` comes before `%llc`.
        values.into_iter().rev().map(substitution).collect()
    }
}

fn join_folders(folders: &[PathBuf]) -> Result<OsString> {
    std::env::join_paths(folders).map_err(|_| "a folder for PATH has a `:` in its name".into())
}
