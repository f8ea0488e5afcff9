//! ELF sections, and the one that each kind of content has by default.

use std::sync::Arc;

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
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Arc<str>,
    pub flags: Flags,
    /// If it is not zero, the linker may merge equal entries of this size.
    pub entry_size: u64,
    /// The comdat that it is part of.
    pub group: Option<Arc<str>>,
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
        Section { name, flags: flags | Flags::ALLOCATED, entry_size, group: None }
    }
}

impl Section {
    pub fn new(name: &str, flags: Flags) -> Section {
        Section { name: name.into(), flags, entry_size: 0, group: None }
    }

    /// ELF's type as the assembler spells it. It follows from the name.
    pub fn kind(&self) -> &'static str {
        const KINDS: [(&str, &str); 6] = [
            (".bss", "nobits"),
            (".tbss", "nobits"),
            (".init_array", "init_array"),
            (".fini_array", "fini_array"),
            (".preinit_array", "preinit_array"),
            (".note", "note"),
        ];
        let has_stem =
            |stem: &str| self.name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let found = KINDS.iter().find(|(stem, _)| has_stem(stem) && *self.name != *NO_EXECUTABLE_STACK);
        found.map_or("progbits", |&(_, kind)| kind)
    }

    /// Whether the file has no bytes for it.
    pub fn is_zeros(&self) -> bool {
        self.kind() == "nobits"
    }
}

/// An empty section of this name tells the linker that the stack holds no code.
pub const NO_EXECUTABLE_STACK: &str = ".note.GNU-stack";
