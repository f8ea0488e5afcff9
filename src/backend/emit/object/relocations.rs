//! Fixups: those that are known here are filled in, and the rest become relocations.

use object::RelocationFlags;
use object::elf::{self, RelocationType};
use object::write::Relocation;

use super::chunk::Fixup;
use super::elf::Builder;
use super::encode::Reading;
use super::symbols::Place;
use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{Label, Modifier};
use crate::support::Diagnostic;

const GOT: &str = "_GLOBAL_OFFSET_TABLE_";

impl Builder {
    pub(super) fn resolve(&mut self, (section, offset): Place, mut fixup: Fixup) -> Result<(), Diagnostic> {
        let label = fixup.value.label.clone().expect("a fixup waits for a label");
        let mut is_fixed = self.symbols.fixed_place(&label);
        if let Some(minus) = fixup.value.minus.take() {
            // Both labels are in one section, or the second is near the fixup, which a linker can count from.
            let unfit = || refusal(format_args!("the difference {label}-{minus} in an object file"));
            let base = self.symbols.place(&minus).filter(|_| !fixup.is_relative()).ok_or_else(unfit)?;
            if let Some(place) =
                self.symbols.place(&label).filter(|place| place.0 == base.0 && fixup.value.modifier.is_none())
            {
                return self.fill((section, offset), &fixup, place.1.wrapping_sub(base.1));
            }
            (base.0 == section).then_some(()).ok_or_else(unfit)?;
            fixup.value.offset = fixup.value.offset.wrapping_add_unsigned(offset.wrapping_sub(base.1));
            fixup.reading = Reading::Relative;
        }
        is_fixed.take_if(|_| !matches!(fixup.value.modifier, None | Some(Modifier::Plt)));
        if let Some(place) = is_fixed.filter(|place| place.0 == section && fixup.is_relative()) {
            return self.fill((section, offset), &fixup, place.1.wrapping_sub(offset));
        }
        let suffix = fixup.value.modifier.map_or("", Modifier::suffix);
        let r_type = relocation_type(&fixup, &label)
            .ok_or_else(|| refusal(format_args!("{label}{suffix} in {} bytes of an object file", fixup.size)))?;
        // A linker finds a merged string by its symbol, not by an offset from the section's.
        let (symbol, from_symbol) = match is_fixed.filter(|place| !self.merged.contains(&place.0)) {
            Some((section, offset)) => (self.object.section_symbol(section), offset),
            None => {
                let is_thread_local = fixup.value.modifier.is_some_and(Modifier::is_thread_local);
                (self.symbols.id(&mut self.object, &label, is_thread_local)?, 0)
            }
        };
        let addend = fixup.value.offset.wrapping_add_unsigned(from_symbol);
        let relocation = Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.object.add_relocation(section, relocation).map_err(|error| error.to_string().into())
    }

    fn fill(&mut self, (section, offset): Place, fixup: &Fixup, distance: u64) -> Result<(), Diagnostic> {
        let (value, size) = (fixup.value.offset.wrapping_add_unsigned(distance), usize::from(fixup.size));
        let unused = 64 - 8 * size;
        if fixup.is_relative() && value << unused >> unused != value {
            let label = fixup.value.label.as_ref().map(Label::to_string).unwrap_or_default();
            return Err(format!("{label} is {value} bytes away, too far for a field of {size}").into());
        }
        let bytes = &mut self.object.section_mut(section).data_mut()[offset as usize..];
        bytes[..size].copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}

impl Fixup {
    fn is_relative(&self) -> bool {
        matches!(self.reading, Reading::Relative | Reading::Branch)
    }
}

fn relocation_type(fixup: &Fixup, label: &Label) -> Option<RelocationType> {
    let is_got = matches!(label, Label::Named(name) if **name == *GOT);
    Some(match (fixup.value.modifier, fixup.is_relative(), fixup.size) {
        (None, true, 4) if is_got => elf::R_X86_64_GOTPC32,
        (None, true, 8) if is_got => elf::R_X86_64_GOTPC64,
        (None, true, 4) if fixup.reading == Reading::Branch => elf::R_X86_64_PLT32,
        (None, true, 4) => elf::R_X86_64_PC32,
        (None, true, 8) => elf::R_X86_64_PC64,
        (None, false, 4) if fixup.reading == Reading::Signed => elf::R_X86_64_32S,
        (None, false, 1) => elf::R_X86_64_8,
        (None, false, 2) => elf::R_X86_64_16,
        (None, false, 4) => elf::R_X86_64_32,
        (None | Some(Modifier::Plt), false, 8) => elf::R_X86_64_64,
        (Some(Modifier::Plt), true, 4) => elf::R_X86_64_PLT32,
        (Some(Modifier::Got), false, 8) => elf::R_X86_64_GOT64,
        (Some(Modifier::GotOffset), false, 8) => elf::R_X86_64_GOTOFF64,
        // Only an instruction that ends with the field, and reads a whole entry, may be rewritten.
        (Some(Modifier::GotRelative), true, 4) => match fixup.relaxable.filter(|_| fixup.value.offset == -4) {
            Some(true) => elf::R_X86_64_REX_GOTPCRELX,
            Some(false) => elf::R_X86_64_GOTPCRELX,
            None => elf::R_X86_64_GOTPCREL,
        },
        (Some(Modifier::GotRelativeFixed), true, 4) => elf::R_X86_64_GOTPCREL,
        (Some(Modifier::TlsGeneral), true, 4) => elf::R_X86_64_TLSGD,
        (Some(Modifier::TlsLocal), true, 4) => elf::R_X86_64_TLSLD,
        (Some(Modifier::TlsGotOffset), true, 4) => elf::R_X86_64_GOTTPOFF,
        (Some(Modifier::TlsModuleOffset), false, 4) => elf::R_X86_64_DTPOFF32,
        (Some(Modifier::TlsModuleOffset), false, 8) => elf::R_X86_64_DTPOFF64,
        (Some(Modifier::TlsOffset), false, 4) => elf::R_X86_64_TPOFF32,
        (Some(Modifier::TlsOffset), false, 8) => elf::R_X86_64_TPOFF64,
        _ => return None,
    })
}
