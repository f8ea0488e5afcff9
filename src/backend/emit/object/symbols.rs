//! Where each label is, and what the symbol table says of those that have a name.

use object::elf;
use object::write::{Object, SectionId, SymbolId, SymbolSection};
use object::{SymbolFlags, SymbolKind, SymbolScope};
use rustc_hash::FxHashMap;

use super::Fact;
use crate::backend::emit::statement::{Attribute, Expression, Label};

/// An offset in a section.
pub type Place = (SectionId, u64);

#[derive(Clone, Default)]
struct Symbol {
    binding: Option<Attribute>,
    visibility: Option<Attribute>,
    kind: Option<Attribute>,
    is_thread_local: bool,
    size: u64,
    /// The alignment of a common symbol.
    common: Option<u64>,
    /// Once it is in the object's table.
    id: Option<SymbolId>,
}

#[derive(Default)]
pub struct Symbols {
    places: FxHashMap<Label, Place>,
    symbols: FxHashMap<Label, Symbol>,
    /// The named labels as they were first met, some more than once.
    order: Vec<Label>,
}

fn is_private(label: &Label) -> bool {
    !matches!(label, Label::Named(name) if !name.starts_with(".L"))
}

impl Symbols {
    fn symbol(&mut self, label: &Label) -> &mut Symbol {
        self.symbols.entry(label.clone()).or_insert_with(|| {
            self.order.push(label.clone());
            Symbol::default()
        })
    }

    pub fn define(&mut self, label: Label, place: Place, is_thread_local: bool) -> Result<(), String> {
        if matches!(label, Label::Named(_)) {
            self.symbol(&label).is_thread_local = is_thread_local;
        }
        self.places.insert(label.clone(), place).map_or(Ok(()), |_| Err(format!("symbol '{label}' is already defined")))
    }

    pub fn place(&self, label: &Label) -> Option<Place> {
        self.places.get(label).copied()
    }

    /// Its place, if no linker can put another in its stead.
    pub fn fixed_place(&self, label: &Label) -> Option<Place> {
        let is_fixed = |symbol: &Symbol| symbol.binding.is_none() && symbol.kind != Some(Attribute::Indirect);
        self.place(label).filter(|_| self.symbols.get(label).is_none_or(is_fixed))
    }

    /// Takes in all the facts, once every label is defined.
    pub fn learn(&mut self, facts: Vec<(Label, Fact)>) -> Result<(), String> {
        let mut aliases = Vec::new();
        for (label, fact) in facts {
            let length = |start, end| Some(self.place(end)?.1 - self.place(start)?.1);
            let size = if let Fact::Between(start, end) = &fact { length(start, end) } else { None };
            let symbol = self.symbol(&label);
            match fact {
                Fact::Attribute(Attribute::Local) => {}
                Fact::Attribute(it @ (Attribute::Global | Attribute::Weak)) => symbol.binding = Some(it),
                Fact::Attribute(it @ (Attribute::Hidden | Attribute::Protected)) => symbol.visibility = Some(it),
                Fact::Attribute(kind) => symbol.kind = Some(kind),
                Fact::Size(size) => symbol.size = size,
                Fact::Between(..) => symbol.size = size.unwrap_or(0),
                Fact::Common { size, alignment } => (symbol.size, symbol.common) = (size, Some(alignment)),
                Fact::Alias(value) => aliases.push((label, value)),
            }
        }
        // An alias may stand for a later one.
        while let Some((first, _)) = aliases.first().cloned() {
            let count = aliases.len();
            aliases.retain(|(label, value)| self.define_alias(label, value).is_none());
            if aliases.len() == count {
                return Err(format!("the alias '{first}' stands for nothing that this file defines"));
            }
        }
        Ok(())
    }

    /// It has the kind and size of what it stands for.
    fn define_alias(&mut self, label: &Label, value: &Expression) -> Option<()> {
        let target = value.label.as_ref().filter(|_| value.minus.is_none())?;
        let (section, offset) = self.place(target)?;
        self.places.insert(label.clone(), (section, offset.wrapping_add_signed(value.offset)));
        let Symbol { kind, is_thread_local, size, .. } = *self.symbol(target);
        let alias = self.symbol(label);
        (alias.kind, alias.is_thread_local, alias.size) = (alias.kind.or(kind), is_thread_local, size);
        Some(())
    }

    /// The entry of `label` in the symbol table. Private labels get one only here, when a relocation needs it.
    pub fn id(&mut self, object: &mut Object, label: &Label, is_thread_local: bool) -> Result<SymbolId, String> {
        let place = self.place(label);
        let symbol = self.symbol(label);
        if let Some(id) = symbol.id {
            return Ok(id);
        }
        if place.is_none() && is_private(label) {
            return Err(format!("Undefined temporary symbol {label}"));
        }
        symbol.is_thread_local |= is_thread_local;
        let entry = symbol.entry(label, place);
        check_name(&entry.name)?;
        Ok(*symbol.id.insert(object.add_symbol(entry)))
    }

    /// Adds the symbols that no relocation has needed.
    pub fn add_rest(mut self, object: &mut Object, keeps_private: bool) -> Result<(), String> {
        let mut order = std::mem::take(&mut self.order);
        order.retain(|label| !is_private(label));
        if keeps_private {
            let start = order.len();
            order.extend(self.places.keys().filter(|label| is_private(label)).cloned());
            order[start..].sort_by_cached_key(Label::to_string);
        }
        order.iter().try_for_each(|label| self.id(object, label, false).map(drop))
    }
}

/// ELF ends each name with a NUL.
pub fn check_name(name: &[u8]) -> Result<(), String> {
    match name.contains(&0) {
        true => Err(format!("NUL character is not allowed in names: '{}'", name.escape_ascii())),
        false => Ok(()),
    }
}

impl Symbol {
    fn entry(&self, label: &Label, place: Option<Place>) -> object::write::Symbol {
        let (section, value) = match (place, self.common) {
            (Some((section, offset)), _) => (SymbolSection::Section(section), offset),
            (None, Some(alignment)) => (SymbolSection::Common, alignment),
            (None, None) => (SymbolSection::Undefined, 0),
        };
        let (binding, scope) = match self.binding {
            Some(Attribute::Weak) => (elf::STB_WEAK, SymbolScope::Dynamic),
            None if place.is_some() => (elf::STB_LOCAL, SymbolScope::Compilation),
            _ => (elf::STB_GLOBAL, SymbolScope::Dynamic),
        };
        let kind = match self.kind {
            _ if self.is_thread_local => elf::STT_TLS,
            Some(Attribute::Function) => elf::STT_FUNC,
            Some(Attribute::Indirect) => elf::STT_GNU_IFUNC,
            Some(_) => elf::STT_OBJECT,
            None => elf::STT_NOTYPE,
        };
        let visibility = match self.visibility {
            Some(Attribute::Hidden) => elf::STV_HIDDEN,
            Some(_) => elf::STV_PROTECTED,
            None => elf::STV_DEFAULT,
        };
        object::write::Symbol {
            name: if let Label::Named(name) = label { name.as_bytes().to_vec() } else { label.to_string().into() },
            value,
            size: self.size,
            kind: SymbolKind::Label,
            scope,
            weak: binding == elf::STB_WEAK,
            section,
            flags: SymbolFlags::Elf { st_info: binding | kind, st_other: visibility.into() },
        }
    }
}
