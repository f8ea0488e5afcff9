//! Which section a function, a variable or a table goes to.

use crate::emit::program::{Global, Placement, Program};
use crate::emit::sections::{Content, Flags, Section};

/// The section for `content` that belongs to `owner`. With `is_apart`, it holds nothing of another's.
pub fn section_for(
    program: &Program,
    owner: &Global,
    placement: &Placement,
    content: Content,
    is_apart: bool,
) -> Section {
    let mut section = Section { group: placement.comdat.clone(), ..content.section() };
    let is_retained = program.is_retained(owner);
    section.flags.set(Flags::RETAINED, is_retained);
    if let Some(name) = &placement.section {
        return Section { name: name.clone(), flags: section.flags - Flags::STRINGS, entry_size: 0, ..section };
    }
    let is_apart = is_apart && section.entry_size == 0 || is_retained || section.group.is_some();
    section.name = match (placement.heat, is_apart) {
        ("", false) => return section,
        ("", true) => format!("{}.{}", section.name, owner.name),
        (heat, _) => format!("{}.{heat}.{}", section.name, if is_apart { &owner.name } else { "" }),
    }
    .into();
    section
}
