//! What the first word of an ARM triple says: the set of instructions, the byte order and the architecture.

use crate::target::{ObjectFormat, Subtarget, System, Triple, TripleWords, starts_with_any};

/// A triple's `dialect` is these bits, plus [`ARCHITECTURE`] times one more than the number of the feature that stands
/// for its architecture.
const THUMB: u16 = 1;
const OLD_ABI: u16 = 2;
/// iOS kept `r9` for itself before its version 3.
const OLD_IOS: u16 = 4;
const ARCHITECTURE: u16 = 8;

/// Other names for a version, and the feature's.
const SECOND_NAMES: [(&str, &str); 6] =
    [("v5", "v5t"), ("v5e", "v5te"), ("v6hl", "v6k"), ("v6z v6zk", "v6kz"), ("v7 v7l v7hl", "v7a"), ("v8l", "v8a")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Abi {
    Apcs,
    Aapcs,
    /// That of watchOS.
    Aapcs16,
}

pub fn parse(words: TripleWords, plain: Triple) -> Option<Triple> {
    let name = words.arch.replace("xscale", "armv5te");
    let (is_thumb, rest) =
        name.strip_prefix("thumb").map(|rest| (true, rest)).or(name.strip_prefix("arm").map(|rest| (false, rest)))?;
    let little = rest.strip_prefix("eb").or(rest.strip_suffix("eb"));
    let written = little.unwrap_or(rest);
    let version =
        SECOND_NAMES.iter().find(|(names, _)| names.split(' ').any(|name| name == written)).map_or(written, |it| it.1);
    // The profile A need not be named.
    let names_version = |feature: &str| {
        let feature = feature.strip_prefix("arm").unwrap_or("").replace('-', "");
        version.starts_with('v') && (feature == version || feature.strip_suffix('a') == Some(version))
    };
    let architecture =
        if version.is_empty() { 0 } else { 1 + plain.arch.feature_names().iter().position(names_version)? as u16 };
    let format = if little.is_some() { plain.format } else { words.native_format(plain.system) };
    let release = words.system.strip_prefix("ios").or(words.system.strip_prefix("tvos"));
    let is_old = |release: &str| release.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0) < 3;
    let is_old_ios = matches!(version, "v6" | "v6j" | "v6k") && release.is_some_and(is_old);
    let is_m_profile = version.ends_with('m') || version.contains("m.");
    let is_plain_eabi = words.environment.starts_with("eabi") && !words.environment.starts_with("eabihf");
    let has_old_abi = match format {
        ObjectFormat::MachO => !is_m_profile && words.names_system() && !is_plain_eabi,
        _ => {
            words.system.starts_with("netbsd")
                && !starts_with_any(words.environment, "eabi gnueabi musleabi android ohos")
        }
    };
    let dialect = THUMB * u16::from(is_thumb || version == "v6m")
        + OLD_ABI * u16::from(has_old_abi)
        + OLD_IOS * u16::from(is_old_ios)
        + ARCHITECTURE * architecture;
    Some(Triple { is_64_bit: false, is_big_endian: little.is_some(), format, dialect, ..plain })
}

/// The feature that stands for it, or nothing. A named processor has its own.
pub fn architecture(triple: Triple) -> &'static str {
    let number = (triple.dialect / ARCHITECTURE).checked_sub(1);
    number.map_or("", |number| triple.arch.feature_names().get(number.into()))
}

pub fn is_old_ios(triple: Triple) -> bool {
    triple.dialect & OLD_IOS != 0
}

/// The processor and the features that go with the triple.
pub fn defaults(triple: Triple) -> (&'static str, &'static str) {
    let cpu = match (triple.system, architecture(triple)) {
        (System::Darwin, "armv7s") => "swift",
        (System::Darwin, "armv7k") => "cortex-a7",
        _ => "generic",
    };
    (cpu, if triple.dialect & THUMB != 0 { "+thumb-mode,+v4t" } else { "" })
}

pub fn default_abi(triple: Triple) -> Abi {
    match (triple.dialect & OLD_ABI != 0, triple.format, architecture(triple)) {
        (false, ..) => Abi::Aapcs,
        (true, ObjectFormat::MachO, "armv7k") => Abi::Aapcs16,
        (true, ..) => Abi::Apcs,
    }
}

pub fn abi(target: &Subtarget) -> Abi {
    match target.module.abi {
        "" => default_abi(target.triple),
        "aapcs16" => Abi::Aapcs16,
        "apcs" | "apcs-gnu" => Abi::Apcs,
        _ => Abi::Aapcs,
    }
}
