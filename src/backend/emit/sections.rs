//! ELF sections, and the one that each kind of content has by default.

use std::sync::Arc;

use super::statement::Label;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        const ALLOCATED = 1;
        const EXECUTABLE = 1 << 1;
        const WRITABLE = 1 << 2;
        const STRINGS = 1 << 3;
        const THREAD_LOCAL = 1 << 4;
        /// The linker keeps it even if nothing refers to it.
        const RETAINED = 1 << 5;
        /// The linker puts it beyond what small code reaches.
        const LARGE = 1 << 6;
        /// Only the linker reads it.
        const EXCLUDED = 1 << 7;
    }
}

/// ELF's type of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bytes,
    /// The file has no bytes for it.
    Zeros,
    Constructors,
    Destructors,
    EarlyConstructors,
    Note,
    LinkerOptions,
    DependentLibraries,
}

impl Kind {
    /// Its number, and how the assembler spells it. GNU as knows LLVM's own types only by number.
    pub fn number_and_spelling(self) -> (u32, &'static str) {
        match self {
            Kind::Bytes => (1, "progbits"),
            Kind::Note => (7, "note"),
            Kind::Zeros => (8, "nobits"),
            Kind::Constructors => (14, "init_array"),
            Kind::Destructors => (15, "fini_array"),
            Kind::EarlyConstructors => (16, "preinit_array"),
            Kind::LinkerOptions => (0x6fff_4c01, "0x6fff4c01"),
            Kind::DependentLibraries => (0x6fff_4c04, "0x6fff4c04"),
        }
    }

    fn of_name(name: &str) -> Kind {
        const KINDS: [(&str, Kind); 11] = [
            (".bss", Kind::Zeros),
            (".lbss", Kind::Zeros),
            (".sbss", Kind::Zeros),
            (".tbss", Kind::Zeros),
            (".gnu.linkonce.b", Kind::Zeros),
            (".gnu.linkonce.tb", Kind::Zeros),
            (".init_array", Kind::Constructors),
            (".fini_array", Kind::Destructors),
            (".preinit_array", Kind::EarlyConstructors),
            (LINKER_OPTIONS, Kind::LinkerOptions),
            (DEPENDENT_LIBRARIES, Kind::DependentLibraries),
        ];
        if name.starts_with(".note") && name != STACK_NOTE {
            return Kind::Note;
        }
        KINDS.iter().find(|(stem, _)| has_stem(name, stem)).map_or(Kind::Bytes, |&(_, kind)| kind)
    }
}

/// Sections that the linker keeps or discards together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub name: Arc<str>,
    /// Whether it keeps only one of the groups that have this name.
    pub is_comdat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Arc<str>,
    pub kind: Kind,
    pub flags: Flags,
    /// If it is not zero, the linker may merge equal entries of this size.
    pub entry_size: u64,
    pub group: Option<Group>,
    /// The linker keeps and orders it with the section of this symbol.
    pub linked: Option<Label>,
    /// Whether the file may have another of its name, so that the assembler must be told which is meant.
    pub has_namesake: bool,
}

/// What a section holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Code,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    Constant,
    /// Constant once the dynamic linker has filled in its addresses.
    Relocated,
    /// A constant of this size whose address means nothing.
    Literal(u64),
    /// Likewise a string, by the size of its characters and its alignment.
    String(u64, u64),
}

impl Content {
    /// For a constant without labels whose address means nothing.
    pub fn literal(size: u64) -> Content {
        if [4, 8, 16, 32].contains(&size) { Content::Literal(size) } else { Content::Constant }
    }

    pub fn section(self) -> Section {
        let writable = Flags::WRITABLE;
        let (name, flags, entry_size) = match self {
            Content::Code => (".text".into(), Flags::EXECUTABLE, 0),
            Content::Data => (".data".into(), writable, 0),
            Content::Zeros => (".bss".into(), writable, 0),
            Content::ThreadData => (".tdata".into(), writable | Flags::THREAD_LOCAL, 0),
            Content::ThreadZeros => (".tbss".into(), writable | Flags::THREAD_LOCAL, 0),
            Content::Constant => (".rodata".into(), Flags::empty(), 0),
            Content::Relocated => (".data.rel.ro".into(), writable, 0),
            Content::Literal(size) => (format!(".rodata.cst{size}").into(), Flags::empty(), size),
            Content::String(size, alignment) => (format!(".rodata.str{size}.{alignment}").into(), Flags::STRINGS, size),
        };
        let kind = if matches!(self, Content::Zeros | Content::ThreadZeros) { Kind::Zeros } else { Kind::Bytes };
        let flags = flags | Flags::ALLOCATED;
        Section { name, kind, flags, entry_size, group: None, linked: None, has_namesake: false }
    }

    /// Its section if it is large. Some content has only the one.
    pub fn large_section(self) -> Section {
        let section = self.section();
        if matches!(self, Content::ThreadData | Content::ThreadZeros | Content::Relocated) {
            return section;
        }
        Section { name: format!(".l{}", &section.name[1..]).into(), flags: section.flags | Flags::LARGE, ..section }
    }
}

impl Section {
    /// Its kind follows from the name.
    pub fn new(name: &str, flags: Flags) -> Section {
        let kind = Kind::of_name(name);
        Section { name: name.into(), kind, flags, entry_size: 0, group: None, linked: None, has_namesake: false }
    }

    /// One that the IR names, for content that needs `flags`. Some names say more, or less.
    pub fn named(name: &str, flags: Flags) -> Section {
        const UNLOADED: [&str; 6] =
            ["__llvm_covmap", "__llvm_covfun", "__llvm_covdata", "__llvm_covnames", ".llvmbc", ".llvmcmd"];
        let mut section = Section::new(name, flags - Flags::STRINGS);
        if [".tdata", ".tbss", ".gnu.linkonce.td", ".gnu.linkonce.tb"].iter().any(|stem| has_stem(name, stem)) {
            section.flags |= Flags::THREAD_LOCAL | Flags::WRITABLE;
        } else if section.is_zeros() {
            section.flags |= Flags::WRITABLE;
        } else if UNLOADED.contains(&name) {
            section.flags &= Flags::RETAINED;
        }
        section.has_namesake = section.flags.contains(Flags::RETAINED) || section.differs_from_default();
        section
    }

    /// Whether rac or the assembler gives a section of this name other flags.
    fn differs_from_default(&self) -> bool {
        let contents = [
            Content::Code,
            Content::Data,
            Content::Zeros,
            Content::ThreadData,
            Content::ThreadZeros,
            Content::Constant,
        ];
        let lists = [".init_array", ".fini_array"].map(|name| Section::new(name, Flags::ALLOCATED | Flags::WRITABLE));
        let mut defaults = contents.into_iter().flat_map(|it| [it.section(), it.large_section()]).chain(lists);
        let is_merged = ["rodata.cst", "rodata.str"].iter().any(|middle| self.name.contains(middle));
        is_merged || defaults.any(|default| has_stem(&self.name, &default.name) && default.flags != self.flags)
    }

    /// The same for two sections exactly if they have the same flags and kind.
    pub fn variety(&self) -> u32 {
        (self.kind as u32) << 8 | u32::from(self.flags.bits())
    }

    pub fn is_zeros(&self) -> bool {
        self.kind == Kind::Zeros
    }
}

/// Whether `name` is `stem`, or that and more after a dot.
pub fn has_stem(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// An empty section of this name tells the linker whether the stack holds code.
pub const STACK_NOTE: &str = ".note.GNU-stack";
pub const LINKER_OPTIONS: &str = ".linker-options";
pub const DEPENDENT_LIBRARIES: &str = ".deplibs";
