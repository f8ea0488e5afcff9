//! Building `tools/extractor` against the user's LLVM, and running it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rac_support::Temporary;

use super::Version;
use crate::support::command::{Host, scratch_folder};

macro_rules! sources {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../tools/extractor/", $name)))),*] };
}

/// The first is the one translation unit.
const SOURCES: &[(&str, &str)] = sources!(
    "main.cpp" "branches.h" "classes.h" "commute.h" "copies.h" "fold.h" "frames.h" "isolation.h" "llvm_versions.h"
    "opcodes.h" "probe.h" "recipes.h" "registers.h" "spills.h" "subtargets.h" "survey.h" "table_file.h" "topics.h"
    "traits.h" "unfold.h"
);

/// The releases whose interfaces `llvm_versions.h` knows. A later one is tried as if it were the last.
const RELEASES: std::ops::RangeInclusive<u32> = 19..=22;
/// How much of a compiler's complaints is shown.
const SHOWN_LINES: usize = 30;

/// An installed LLVM or a build tree, as its `llvm-config` describes it.
pub struct LlvmConfig<'h> {
    host: Host<'h>,
    path: PathBuf,
    pub version: Version,
    /// LLVM's names for the targets that it was built with.
    pub targets: Vec<String>,
}

impl<'h> LlvmConfig<'h> {
    pub fn find(name: &Path, host: Host<'h>) -> Result<LlvmConfig<'h>, String> {
        let path = host.programs(name).next().ok_or_else(|| format!("there is no program '{}'", name.display()))?;
        let version = Version::parse(ask(host, &path, &["--version"])?.trim());
        let version =
            version.ok_or_else(|| format!("'{}' is not an llvm-config: it prints no version", path.display()))?;
        if version.major < *RELEASES.start() {
            let (path, oldest) = (path.display(), RELEASES.start());
            return Err(format!("'{path}' is of LLVM {version}, and rac needs LLVM {oldest} or later"));
        }
        let targets = ask(host, &path, &["--targets-built"])?.split_whitespace().map(String::from).collect();
        Ok(LlvmConfig { host, path, version, targets })
    }

    /// Compiles the extractor in a temporary folder.
    pub fn build(&self) -> Result<Extractor<'h>, String> {
        let (host, version) = (self.host, self.version);
        let ask = |flags: &[&str]| ask(host, &self.path, flags);
        let headers = PathBuf::from(ask(&["--includedir"])?.trim());
        if !headers.join("llvm/CodeGen/TargetInstrInfo.h").is_file() {
            let (headers, major) = (headers.display(), version.major);
            return Err(format!("LLVM's headers are not in {headers}; Debian has them in llvm-{major}-dev"));
        }
        let (compiler, mut args) = compiler(host)?;
        let folder = scratch_folder(host.cwd, host.env)?;
        for (name, text) in SOURCES {
            let path = folder.path().join(name);
            fs::write(&path, text).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        let program = folder.path().join("extractor");
        args.extend(split_flags(&ask(&["--cxxflags"])?));
        // LLVM's headers must see the assertions as its libraries did.
        args.extend((ask(&["--assertion-mode"])?.trim() == "OFF").then(|| "-DNDEBUG".into()));
        args.extend(["-O0".into(), "-w".into(), folder.path().join(SOURCES[0].0).into(), "-o".into()]);
        args.push(program.clone().into());
        args.extend(split_flags(&ask(&["--ldflags", "--libs", "--system-libs"])?));
        args.extend(["-Xlinker", "-rpath", "-Xlinker", ask(&["--libdir"])?.trim()].map(OsString::from));
        if let Err(failure) = host.capture(&compiler, &args, None)?.succeeded(&compiler) {
            let mut lines: Vec<String> = failure.lines().take(SHOWN_LINES).map(String::from).collect();
            if !RELEASES.contains(&version.major) {
                let newest = RELEASES.end();
                lines.push(format!(
                    "note: rac knows LLVM's interfaces up to {newest}; see tools/extractor/llvm_versions.h"
                ));
            }
            return Err(format!("cannot build the extractor against LLVM {version}: {}", lines.join("\n")));
        }
        Ok(Extractor { host, program, _folder: folder })
    }
}

fn ask(host: Host, llvm_config: &Path, flags: &[&str]) -> Result<String, String> {
    let answer = host.capture(llvm_config, flags, None)?.succeeded(llvm_config)?;
    Ok(String::from_utf8_lossy(&answer.stdout).into_owned())
}

/// The program, and the arguments that `$CXX` has after it.
fn compiler(host: Host) -> Result<(PathBuf, Vec<OsString>), String> {
    let find = |name: &str| host.programs(Path::new(name)).next();
    let Some(named) = host.var("CXX") else {
        let found = ["c++", "g++", "clang++"].into_iter().find_map(find);
        return Ok((found.ok_or("there is no C++ compiler: install c++, g++ or clang++, or set CXX")?, Vec::new()));
    };
    let mut words = shlex::split(&named.to_string_lossy()).unwrap_or_default().into_iter();
    let found = words.next().and_then(|name| find(&name));
    let found = found.ok_or_else(|| format!("CXX is '{}', and there is no such program", named.display()))?;
    Ok((found, words.map(OsString::from).collect()))
}

/// Each word that `llvm-config` prints is a flag or a full path. Older releases do not quote a path with a space.
fn split_flags(text: &str) -> Vec<OsString> {
    let mut flags: Vec<OsString> = Vec::new();
    for word in shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(String::from).collect()) {
        match flags.last_mut() {
            Some(last) if !word.starts_with(['-', '/']) => last.push(format!(" {word}")),
            _ => flags.push(word.into()),
        }
    }
    flags
}

pub struct Extractor<'h> {
    host: Host<'h>,
    program: PathBuf,
    _folder: Temporary,
}

impl Extractor<'_> {
    /// The tables of `target`. `abis` are values of `-target-abi` to ask about, beside those of LLVM's own targets.
    pub fn extract(&self, target: &str, abis: &[String]) -> Result<Vec<u8>, String> {
        let args: Vec<&str> = [target].into_iter().chain(abis.iter().map(String::as_str)).collect();
        let done = self.host.capture(&self.program, &args, None)?.succeeded(Path::new("the extractor"));
        Ok(done.map_err(|failure| format!("cannot extract the tables of {target}: {failure}"))?.stdout)
    }
}
