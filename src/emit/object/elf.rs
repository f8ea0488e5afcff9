//! The parts of an object put together: sections, comdats, unwind tables, and the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use gimli::write::RelocationTarget;
use object::write::{Comdat, Object, Relocation, SectionId};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::chunk::{self, Chunk, Fixup, Mark};
use super::symbols::{Place, Symbols, check_name};
use super::unwind::{self, Frame};
use super::{Fact, MOST_BYTES, Part};
use crate::emit::limits::refusal;
use crate::emit::sections::{Flags, Section};
use crate::emit::statement::{Attribute, Label};

pub(super) struct Builder {
    pub object: Object<'static>,
    pub symbols: Symbols,
    /// The sections whose strings a linker may merge.
    pub merged: FxHashSet<SectionId>,
    /// Each with its size so far. `indexes` leads here.
    sections: Vec<(SectionId, u64)>,
    indexes: FxHashMap<Section, usize>,
    groups: BTreeMap<Arc<str>, Vec<SectionId>>,
    fixups: Vec<(Place, Fixup)>,
    frames: Vec<Frame>,
}

pub fn join(parts: impl Iterator<Item = Part>) -> Result<Vec<u8>, String> {
    let mut builder = Builder {
        object: Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little),
        symbols: Symbols::default(),
        merged: FxHashSet::default(),
        sections: Vec::new(),
        indexes: FxHashMap::default(),
        groups: BTreeMap::new(),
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
        part.chunks.into_iter().try_for_each(|chunk| builder.add_chunk(chunk))?;
        facts.extend(part.facts);
    }
    if facts.iter().any(|(_, fact)| matches!(fact, Fact::Attribute(Attribute::Indirect))) {
        builder.use_gnu_extensions();
    }
    builder.symbols.learn(facts)?;
    std::mem::take(&mut builder.fixups).into_iter().try_for_each(|(place, fixup)| builder.resolve(place, fixup))?;
    builder.add_unwind_tables()?;
    builder.add_groups()?;
    builder.symbols.add_rest(&mut builder.object)?;
    builder.object.write().map_err(|error| error.to_string())
}

fn too_large() -> String {
    refusal("sections of more than 2 GiB in an object file")
}

impl Builder {
    fn use_gnu_extensions(&mut self) {
        self.object.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags: elf::FileFlags(0) };
    }

    /// The `object` crate can give entries no size but one byte, so only strings of bytes stay mergeable.
    fn index_of(&mut self, section: &Section) -> usize {
        if let Some(&index) = self.indexes.get(section) {
            return index;
        }
        let is_merged = section.entry_size == 1;
        let (kind, sh_type) = match section.kind() {
            "nobits" => (SectionKind::UninitializedData, elf::SHT_NOBITS),
            "init_array" => (SectionKind::Data, elf::SHT_INIT_ARRAY),
            "fini_array" => (SectionKind::Data, elf::SHT_FINI_ARRAY),
            "preinit_array" => (SectionKind::Data, elf::SHT_PREINIT_ARRAY),
            "note" => (SectionKind::Note, elf::SHT_NOTE),
            _ => (if is_merged { SectionKind::ReadOnlyString } else { SectionKind::Data }, elf::SHT_PROGBITS),
        };
        let has = |flag: Flags| section.flags.contains(flag);
        let flags = [
            (has(Flags::ALLOCATED), elf::SHF_ALLOC),
            (has(Flags::EXECUTABLE), elf::SHF_EXECINSTR),
            (has(Flags::WRITABLE), elf::SHF_WRITE),
            (has(Flags::THREAD_LOCAL), elf::SHF_TLS),
            (has(Flags::RETAINED), elf::SHF_GNU_RETAIN),
            (is_merged, elf::SHF_MERGE | elf::SHF_STRINGS),
            (section.group.is_some(), elf::SHF_GROUP),
        ];
        let sh_flags =
            flags.iter().filter(|(is_set, _)| *is_set).fold(elf::SectionFlags(0), |all, &(_, flag)| all | flag);
        let id = self.object.add_section(Vec::new(), section.name.as_bytes().to_vec(), kind);
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
        if has(Flags::RETAINED) {
            self.use_gnu_extensions();
        }
        self.merged.extend(is_merged.then_some(id));
        section.group.iter().for_each(|group| self.groups.entry(group.clone()).or_default().push(id));
        self.sections.push((id, 0));
        *self.indexes.entry(section.clone()).or_insert(self.sections.len() - 1)
    }

    fn add_chunk(&mut self, chunk: Chunk) -> Result<(), String> {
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
            let section = self.object.add_section(Vec::new(), b".comment".to_vec(), SectionKind::OtherString);
            self.object.append_section_data(section, &[&[0][..], &idents.join(&0), &[0]].concat(), 1);
        }
    }

    fn add_unwind_tables(&mut self) -> Result<(), String> {
        if self.frames.is_empty() {
            return Ok(());
        }
        let table = unwind::table(std::mem::take(&mut self.frames))?;
        let section = self.object.add_section(Vec::new(), b".eh_frame".to_vec(), SectionKind::ReadOnlyData);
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
    fn add_groups(&mut self) -> Result<(), String> {
        for (name, sections) in std::mem::take(&mut self.groups) {
            let label = Label::Named(name);
            if self.symbols.place(&label).is_none() {
                self.symbols.define(label.clone(), (sections[0], 0), false)?;
            }
            let symbol = self.symbols.id(&mut self.object, &label, false)?;
            self.object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
        }
        Ok(())
    }
}
