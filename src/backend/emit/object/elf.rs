//! The parts of an object put together: sections, comdats, unwind tables, and the file.

use std::collections::BTreeMap;

use gimli::write::RelocationTarget;
use object::write::{Comdat, Object, Relocation, SectionId};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::chunk::{self, Chunk, Fixup, Mark};
use super::headers::Amendments;
use super::symbols::{Place, Symbols, check_name};
use super::unwind::{self, Frame};
use super::{Fact, MOST_BYTES, Part};
use crate::backend::emit::limits::refusal;
use crate::backend::emit::sections::{Flags, Group, Kind, Section};
use crate::backend::emit::statement::{Attribute, Label};
use crate::support::Diagnostic;

const SHF_X86_64_LARGE: u64 = 0x1000_0000;

pub(super) struct Builder {
    pub object: Object<'static>,
    pub symbols: Symbols,
    /// The sections whose strings a linker may merge.
    pub merged: FxHashSet<SectionId>,
    /// Each with its size so far. `indexes` leads here.
    sections: Vec<(SectionId, u64)>,
    indexes: FxHashMap<Section, usize>,
    groups: BTreeMap<Group, Vec<SectionId>>,
    /// The place of each section among all that were added.
    places: FxHashMap<SectionId, usize>,
    /// Each section that is linked to that of a symbol.
    links: Vec<(SectionId, Label)>,
    fixups: Vec<(Place, Fixup)>,
    frames: Vec<Frame>,
}

pub struct Settings {
    /// Whether private labels are in the symbol table too.
    pub keeps_private: bool,
    /// It is the one system that wants its name in the header.
    pub is_for_freebsd: bool,
}

pub fn join(parts: impl Iterator<Item = Part>, settings: Settings) -> Result<Vec<u8>, Diagnostic> {
    let mut builder = Builder {
        object: Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little),
        symbols: Symbols::default(),
        merged: FxHashSet::default(),
        sections: Vec::new(),
        indexes: FxHashMap::default(),
        groups: BTreeMap::new(),
        places: FxHashMap::default(),
        links: Vec::new(),
        fixups: Vec::new(),
        frames: Vec::new(),
    };
    let mut facts = Vec::new();
    for part in parts {
        if part.is_too_large {
            return Err(too_large());
        }
        if let Some(name) = part.file_name {
            check_name(&name)?;
            builder.object.add_file_symbol(name);
        }
        builder.add_idents(&part.idents);
        for chunk in part.chunks {
            builder.add_chunk(chunk)?;
        }
        facts.extend(part.facts);
    }
    if facts.iter().any(|(_, fact)| matches!(fact, Fact::Attribute(Attribute::Indirect))) {
        builder.set_system(elf::ELFOSABI_GNU);
    }
    builder.symbols.learn(facts)?;
    for (place, fixup) in std::mem::take(&mut builder.fixups) {
        builder.resolve(place, fixup)?;
    }
    builder.add_unwind_tables()?;
    let amendments = builder.amendments()?;
    builder.add_groups()?;
    if settings.is_for_freebsd {
        builder.set_system(elf::ELFOSABI_FREEBSD);
    }
    builder.symbols.add_rest(&mut builder.object, settings.keeps_private)?;
    let mut file = builder.object.write().map_err(|error| error.to_string())?;
    amendments.apply(&mut file);
    Ok(file)
}

fn too_large() -> Diagnostic {
    refusal("sections of more than 2 GiB in an object file")
}

impl Builder {
    fn set_system(&mut self, os_abi: elf::OsAbi) {
        self.object.flags = FileFlags::Elf { os_abi, abi_version: 0, e_flags: elf::FileFlags(0) };
    }

    fn add_section(&mut self, name: &str, kind: SectionKind) -> SectionId {
        let id = self.object.add_section(Vec::new(), name.as_bytes().to_vec(), kind);
        self.places.insert(id, self.places.len());
        id
    }

    fn amendments(&self) -> Result<Amendments, Diagnostic> {
        let links = self.links.iter().map(|(section, symbol)| match self.symbols.place(symbol) {
            Some((other, _)) => Ok((self.places[section], self.places[&other])),
            None => Err(format!("!associated names '{symbol}', which is in no section of this file")),
        });
        let is_comdat = self.groups.keys().map(|group| group.is_comdat).collect();
        Ok(Amendments { links: links.collect::<Result<_, String>>()?, is_comdat })
    }

    /// The `object` crate can give entries no size but one byte, so only strings of bytes stay mergeable.
    fn index_of(&mut self, section: &Section) -> usize {
        if let Some(&index) = self.indexes.get(section) {
            return index;
        }
        let is_merged = section.entry_size == 1;
        let sh_type = elf::SectionType(section.kind.number_and_spelling().0);
        let kind = match section.kind {
            Kind::Zeros => SectionKind::UninitializedData,
            Kind::Note => SectionKind::Note,
            _ if is_merged => SectionKind::ReadOnlyString,
            _ => SectionKind::Data,
        };
        let has = |flag: Flags| section.flags.contains(flag);
        let flags = [
            (has(Flags::ALLOCATED), elf::SHF_ALLOC),
            (has(Flags::EXECUTABLE), elf::SHF_EXECINSTR),
            (has(Flags::WRITABLE), elf::SHF_WRITE),
            (has(Flags::THREAD_LOCAL), elf::SHF_TLS),
            (has(Flags::RETAINED), elf::SHF_GNU_RETAIN),
            (has(Flags::LARGE), elf::SectionFlags(SHF_X86_64_LARGE)),
            (has(Flags::EXCLUDED), elf::SHF_EXCLUDE),
            (section.linked.is_some(), elf::SHF_LINK_ORDER),
            (is_merged, elf::SHF_MERGE | elf::SHF_STRINGS),
            (section.group.is_some(), elf::SHF_GROUP),
        ];
        let sh_flags =
            flags.iter().filter(|(is_set, _)| *is_set).fold(elf::SectionFlags(0), |all, &(_, flag)| all | flag);
        let id = self.add_section(&section.name, kind);
        self.links.extend(section.linked.clone().map(|symbol| (id, symbol)));
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
        if has(Flags::RETAINED) {
            self.set_system(elf::ELFOSABI_GNU);
        }
        self.merged.extend(is_merged.then_some(id));
        for group in section.group.iter() {
            self.groups.entry(group.clone()).or_default().push(id);
        }
        self.sections.push((id, 0));
        *self.indexes.entry(section.clone()).or_insert(self.sections.len() - 1)
    }

    fn add_chunk(&mut self, chunk: Chunk) -> Result<(), Diagnostic> {
        check_name(chunk.section.name.as_bytes())?;
        let index = self.index_of(&chunk.section);
        let (id, size) = self.sections[index];
        let (start, is_zeros) = (size.next_multiple_of(chunk.alignment), chunk.section.is_zeros());
        let most = if is_zeros { i64::MAX as u64 } else { MOST_BYTES };
        let end = start.checked_add(chunk.size).filter(|&end| end.max(chunk.alignment) <= most);
        self.sections[index].1 = end.ok_or_else(too_large)?;
        if is_zeros {
            self.object.append_section_bss(id, chunk.size, chunk.alignment);
        } else {
            self.object.append_section_data(id, &chunk::padding(&chunk.section, (start - size) as usize), 1);
            self.object.append_section_data(id, &chunk.bytes, chunk.alignment);
        }
        let is_thread_local = chunk.section.flags.contains(Flags::THREAD_LOCAL);
        for (offset, mark) in chunk.marks {
            let offset = start + offset;
            match (mark, self.frames.last_mut()) {
                (Mark::Label(label), _) => self.symbols.define(label, (id, offset), is_thread_local)?,
                (Mark::Fixup(fixup), _) => self.fixups.push(((id, offset), fixup)),
                (Mark::FrameStart, _) => {
                    self.frames.push(Frame { start: (index, offset), length: 0, rules: Vec::new() })
                }
                (Mark::Frame(rule), Some(frame)) => frame.rules.push(((offset - frame.start.1) as u32, rule)),
                (Mark::FrameEnd, Some(frame)) => frame.length = (offset - frame.start.1) as u32,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_idents(&mut self, idents: &[Vec<u8>]) {
        if !idents.is_empty() {
            let section = self.add_section(".comment", SectionKind::OtherString);
            self.object.append_section_data(section, &[&[0][..], &idents.join(&0), &[0]].concat(), 1);
        }
    }

    fn add_unwind_tables(&mut self) -> Result<(), Diagnostic> {
        if self.frames.is_empty() {
            return Ok(());
        }
        let table = unwind::table(std::mem::take(&mut self.frames))?;
        let section = self.add_section(".eh_frame", SectionKind::ReadOnlyData);
        self.object.section_mut(section).flags =
            SectionFlags::Elf { sh_type: elf::SHT_X86_64_UNWIND, sh_flags: elf::SHF_ALLOC };
        self.object.set_section_data(section, table.bytes.into_vec(), 8);
        for gimli::write::Relocation { offset, target, addend, .. } in table.relocations {
            let RelocationTarget::Symbol(index) = target else { unreachable!("`.eh_frame` refers only to code") };
            let symbol = self.object.section_symbol(self.sections[index].0);
            let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_PC32 };
            let relocation = Relocation { offset: offset as u64, symbol, addend, flags };
            self.object.add_relocation(section, relocation).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// A group is known by a symbol of its name. If there is none, one is made.
    fn add_groups(&mut self) -> Result<(), Diagnostic> {
        for (group, sections) in std::mem::take(&mut self.groups) {
            let label = Label::Named(group.name);
            if self.symbols.place(&label).is_none() {
                self.symbols.define(label.clone(), (sections[0], 0), false)?;
            }
            let symbol = self.symbols.id(&mut self.object, &label, false)?;
            self.object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
        }
        Ok(())
    }
}
