//! The architectures of a surveyed target, such as `mips` and `mips64el`, and the other words of its triples. The
//! records come from `tools/extractor/traits.h`. A target with a recipe has none.

use bytemuck::{Pod, Zeroable};

use super::Triple;
use super::features::Features;
use super::table_file::{Names, TableFile};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Machine {
    /// What it has when no processor is named.
    pub defaults: Features,
    /// What it has whichever is.
    pub implied: Features,
    is_64_bit: u32,
    is_big_endian: u32,
}

pub(super) struct Tables {
    names: Names,
    records: &'static [Machine],
    /// Every name that a triple has for a machine, and which that is.
    spellings: Names,
    owners: &'static [u16],
    /// Such as `os:linux`, `env:gnu`, `abi:n32` and `model:pic`.
    words: Names,
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables {
            names: file.names("machine"),
            records: file.section("machine"),
            spellings: file.names("arch"),
            owners: file.section("arch"),
            words: file.names("word"),
        }
    }

    fn words_of(&self, kind: &'static str) -> impl Iterator<Item = (u16, &'static str)> + use<> {
        (0..).zip(self.words.iter()).filter_map(move |(number, word)| Some((number, word.strip_prefix(kind)?)))
    }

    /// The numbers of a system and an environment, either of which may go on with a version.
    pub fn system_and_environment(&self, system: &str, environment: &str) -> [Option<u16>; 2] {
        const SECOND_NAMES: [(&str, &str); 3] = [("macos", "macosx"), ("win32", "windows"), ("visionos", "xros")];
        let system = SECOND_NAMES.iter().find(|(second, _)| system.starts_with(second)).map_or(system, |it| it.1);
        [("os:", system), ("env:", environment)].map(|(kind, text)| {
            let found = self.words_of(kind).filter(|(_, word)| text.starts_with(word));
            found.max_by_key(|(_, word)| word.len()).map(|(number, _)| number)
        })
    }
}

impl Triple {
    /// Whether it names the system. Only for a surveyed target.
    pub(super) fn is_on(&self, system: &str) -> bool {
        self.arch.machines.words_of("os:").any(|(number, word)| word == system && self.words[0] == Some(number))
    }

    /// The same on the machine that triples call `arch`, if the tables have one.
    pub(super) fn on_machine(self, arch: &str) -> Option<Triple> {
        let tables = &self.arch.machines;
        let number = tables.owners[usize::from(tables.spellings.find(arch)?)];
        let Machine { is_64_bit, is_big_endian, .. } = tables.records[usize::from(number)];
        Some(Triple { machine: Some(number), is_64_bit: is_64_bit != 0, is_big_endian: is_big_endian != 0, ..self })
    }

    pub(super) fn machine(&self) -> Option<&'static Machine> {
        self.machine.map(|number| &self.arch.machines.records[usize::from(number)])
    }

    /// LLVM's own name for the architecture, which is also its level. Empty for a target with a recipe.
    pub(super) fn machine_name(&self) -> &'static str {
        self.machine.map_or("", |number| self.arch.machines.names.get(number.into()))
    }

    /// The values of `target-abi` whose effect is known. None, if it has no effect on the target.
    pub fn abis(&self) -> Vec<&'static str> {
        let surveyed = self.arch.machines.words_of("abi:").map(|(_, abi)| abi);
        self.description().abis.iter().copied().chain(surveyed).collect()
    }

    /// The same with one of [`Triple::abis`] and a value of `-relocation-model`. Either may be empty.
    pub fn with_options(mut self, abi: &str, relocation_model: &str) -> Triple {
        for (place, kind, word) in [(2, "abi:", abi), (3, "model:", relocation_model)] {
            let found = self.arch.machines.words_of(kind).find(|&(_, known)| known == word);
            self.words[place] = found.map(|(number, _)| number);
        }
        self
    }
}
