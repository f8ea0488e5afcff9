//! Target triples, reduced to what changes register allocation.
//!
//! A triple is `architecture-vendor-system-environment`. As in llc, a word counts only in its own place, and only the
//! triple of `-mtriple` is first [normalized](normalize): in a file, `aarch64-linux-android` names no system.

use super::topics::Topic;
use super::{Description, TARGETS, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum System {
    Darwin,
    Windows,
    Uefi,
    /// Also the other kernels that run its C library and so share its ABI.
    Linux,
    AmdHsa,
    Mesa,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ObjectFormat {
    Elf,
    MachO,
    Coff,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triple {
    pub arch: &'static Target,
    /// Its number among the machines of a surveyed target.
    pub(super) machine: Option<u16>,
    /// The numbers that such a target has for the system, the environment, the ABI and the relocation model.
    pub(super) words: [Option<u16>; 4],
    /// Whether the general registers have 64 bits.
    pub is_64_bit: bool,
    pub is_big_endian: bool,
    /// 32-bit pointers on a 64-bit machine.
    pub(super) ilp32: bool,
    pub(super) system: System,
    pub(super) format: ObjectFormat,
    /// A form of the architecture that only its hooks know, or 0 for the plain one.
    pub(super) dialect: u16,
}

/// The words of a triple that bear on a target.
#[derive(Clone, Copy)]
pub struct TripleWords<'t> {
    pub arch: &'t str,
    pub system: &'t str,
    pub environment: &'t str,
}

impl TripleWords<'_> {
    pub(super) fn names_system(self) -> bool {
        starts_with_any(self.system, SYSTEMS)
    }

    /// The format that the environment names, or else the one that is usual on `system`.
    pub(super) fn native_format(self, system: System) -> ObjectFormat {
        match (format_in(self.environment), system) {
            (None, System::Darwin) | (Some("macho"), _) => ObjectFormat::MachO,
            (None, System::Windows | System::Uefi) | (Some("coff"), _) => ObjectFormat::Coff,
            (Some("elf") | None, _) => ObjectFormat::Elf,
            (Some(_), _) => ObjectFormat::Other,
        }
    }
}

const VENDORS: &str = "apple pc scei sie fsl ibm img mti nvidia csr amd mesa suse oe intel meta";
/// These and the environments may go on, usually with a version.
const SYSTEMS: &str = "darwin dragonfly freebsd fuchsia ios kfreebsd linux lv2 macos managarm netbsd openbsd solaris \
    uefi win32 windows zos haiku rtems aix cuda nvcl amdhsa ps4 ps5 elfiamcu tvos watchos bridgeos driverkit xros \
    visionos mesa3d amdpal hermit hurd wasi emscripten shadermodel liteos serenity vulkan cheriotrtos";
const ENVIRONMENTS: &str = "gnu code16 eabi android musl llvm msvc itanium cygnus coreclr simulator macabi pixel \
    vertex geometry hull domain compute library raygeneration intersection anyhit closesthit miss callable mesh \
    amplification rootsignature opencl ohos mlibc pauthtest mtia";
/// One may end the environment. `xcoff` comes before `coff`, in which it ends.
const FORMATS: &str = "xcoff coff elf goff macho wasm spirv";

pub(super) fn starts_with_any(word: &str, stems: &str) -> bool {
    stems.split(' ').any(|stem| word.starts_with(stem))
}

fn format_in(environment: &str) -> Option<&'static str> {
    FORMATS.split(' ').find(|format| environment.ends_with(format))
}

/// Moves each word to its place and gives Windows its usual names: `x86_64-linux-gnu` is `x86_64-unknown-linux-gnu`.
pub fn normalize(text: &str) -> String {
    let kinds: [fn(&str) -> bool; 3] = [
        |word| VENDORS.split(' ').any(|vendor| word == vendor),
        |word| starts_with_any(word, SYSTEMS) || starts_with_any(word, "mingw cygwin msys"),
        |word| starts_with_any(word, ENVIRONMENTS) || format_in(word).is_some(),
    ];
    let mut rest: Vec<&str> = text.split('-').collect();
    let arch = rest.remove(0);
    let count = rest.len();
    // A word that stands in its place stays there, whatever else is of its kind. A format yields to an environment.
    let stays = |place: usize, word: &str| kinds[place](word) && (place < 2 || starts_with_any(word, ENVIRONMENTS));
    let mut found: [Option<usize>; 3] =
        std::array::from_fn(|place| rest.get(place).is_some_and(|word| stays(place, word)).then_some(place));
    for place in 0..3 {
        if found[place].is_none() {
            found[place] = (0..count).find(|&index| !found.contains(&Some(index)) && kinds[place](rest[index]));
        }
    }
    let mut words = found.map(|index| index.map(|index| rest[index])).to_vec();
    // Any other word takes the first free place from its own on, but stays behind a word that came before it.
    for index in (0..count).filter(|&index| !found.contains(&Some(index))) {
        let after = (0..3).rfind(|&place| found[place].is_some_and(|earlier| earlier < index && earlier <= place));
        match words.iter_mut().skip(after.map_or(index, |place| index.max(place + 1))).find(|word| word.is_none()) {
            Some(free) => *free = Some(rest[index]),
            None => words.push(Some(rest[index])),
        }
    }
    if words[..2] == [Some("none"), None] && words[2].is_some() {
        words.swap(0, 1);
    }
    name_windows(&mut words, rest.get(3).copied());
    let length = words.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let words = words[..length].iter().map(|word| word.filter(|word| !word.is_empty()).unwrap_or("unknown"));
    [arch].into_iter().chain(words).collect::<Vec<_>>().join("-")
}

/// `words` are the vendor, the system, the environment and any more. Of those, only a `fifth` word of the triple as it
/// was written is kept, as its format.
fn name_windows(words: &mut Vec<Option<&str>>, fifth: Option<&str>) {
    let [system, environment] = [1, 2].map(|place| words[place].unwrap_or(""));
    let format = fifth.and_then(format_in).or(format_in(environment)).filter(|&format| format != "coff");
    let has_environment = starts_with_any(environment, ENVIRONMENTS);
    let named = match system {
        _ if system.starts_with("mingw") => "gnu",
        _ if starts_with_any(system, "cygwin msys") => "cygnus",
        _ if !starts_with_any(system, "win32 windows") => return,
        _ if has_environment => environment,
        _ => format.unwrap_or("msvc"),
    };
    words.truncate(1);
    words.extend([Some("windows"), Some(named), format.filter(|&format| format != named)]);
}

impl Triple {
    /// `None` for an architecture that is not built in.
    pub fn parse(text: &str) -> Option<Triple> {
        // Loading the tables of the other targets would be a fair part of a short run.
        let likely = Target::built_in_where(|name| name.get(..3) == text.get(..3));
        likely.chain(Target::built_in()).find_map(|target| Triple::parse_for(text, target))
    }

    /// The first word of the triple that `-march=flag` stands for.
    pub fn arch_of_flag(flag: &str) -> &str {
        let mut all = TARGETS.iter().flat_map(|hooks| hooks.description().arch_flags);
        all.find(|(known, _)| *known == flag).map_or(flag, |(_, arch)| arch)
    }

    /// `None` for an architecture that is not one of `target`'s.
    pub fn parse_for(text: &str, target: &'static Target) -> Option<Triple> {
        let mut words = text.splitn(4, '-');
        let [name, _vendor, os, environment] = std::array::from_fn(|_| words.next().unwrap_or(""));
        let words = TripleWords { arch: name, system: os, environment };
        let systems = [
            ("darwin macos ios tvos watchos xros visionos bridgeos driverkit", System::Darwin),
            ("windows win32", System::Windows),
            ("uefi", System::Uefi),
            ("linux kfreebsd hurd", System::Linux),
            ("amdhsa", System::AmdHsa),
            ("mesa3d", System::Mesa),
        ];
        let system = systems.iter().find(|(stems, _)| starts_with_any(os, stems)).map_or(System::Other, |it| it.1);
        let plain = Triple {
            arch: target,
            machine: None,
            words: [None; 4],
            is_64_bit: true,
            is_big_endian: false,
            ilp32: false,
            system,
            format: words.native_format(System::Other),
            dialect: 0,
        };
        let triple = target.hooks.triple(words, plain)?;
        let [system, environment] = target.machines.system_and_environment(os, environment);
        Some(Triple { words: [system, environment, None, None], ..triple })
    }

    pub fn description(&self) -> &'static Description {
        self.arch.description
    }

    /// Whether rac itself can finish its code after allocation. Its back end knows opcodes by the built-in numbers.
    pub fn has_backend(&self) -> bool {
        self.arch.is_built_in() && self.arch.hooks.has_backend(*self)
    }

    /// The data layout that llc gives a module of this triple.
    pub fn data_layout(&self) -> &'static str {
        let target = self.arch;
        let arch = target.hooks.layout_name(*self);
        let format = match self.format {
            ObjectFormat::MachO => "macho",
            ObjectFormat::Coff => "coff",
            ObjectFormat::Elf | ObjectFormat::Other => "elf",
        };
        let pointers = if self.ilp32 { "-ilp32" } else { "" };
        let features = self.machine().map(|machine| machine.defaults).unwrap_or_default();
        let ask = |level: &str| target.topics.ask(Topic::DataLayout, level, self, &features);
        let in_format = |format| ask(&format!("{arch}-{format}{pointers}"));
        let answer = ask(arch).or_else(|| in_format(format)).or_else(|| in_format("elf"));
        let words = target.topics.words(answer.unwrap_or_else(|| target.topics.any(Topic::DataLayout)));
        str::from_utf8(bytemuck::cast_slice(words)).expect("a data layout is ASCII").trim_end_matches('\0')
    }
}
