//! The metadata that bears on code: tuples, named lists and the module's flags.

use super::attributes::unquoted;
use super::brackets::items;
use super::{Attribute, Ir, top_level};

impl<'a> Ir<'a> {
    /// The operands of a tuple, which is given as `!7` or spelled out. Each has its type.
    pub fn operands(&self, tuple: &'a str) -> Vec<&'a str> {
        let number = tuple.strip_prefix('!').and_then(|number| number.parse().ok());
        let text = number.map_or(Some(tuple), |number| self.metadata(number));
        let Some(inside) = text.and_then(|text| text.strip_prefix("!{")) else { return Vec::new() };
        items(&inside[..top_level(inside, b'}').unwrap_or(inside.len())]).map(str::trim_ascii).collect()
    }

    /// A field of a node such as `!DILocation(line: 3, scope: !5)`, which is given as `!7` or spelled out.
    pub fn field<'n>(&'n self, node: &'n str, key: &str) -> Option<&'n str> {
        let number = node.strip_prefix('!').and_then(|number| number.parse().ok());
        let inside = number.map_or(Some(node), |number| self.metadata(number))?.split_once('(')?.1;
        let mut fields = items(&inside[..top_level(inside, b')')?]).filter_map(|field| field.split_once(':'));
        fields.find(|(name, _)| name.trim_ascii() == key).map(|(_, value)| value.trim_ascii())
    }

    /// The names of the named metadata, each with its `!`.
    pub fn list_names(&self) -> impl Iterator<Item = &'a str> {
        self.lists.iter().map(|&(name, _)| name)
    }

    /// The operands of each tuple of the named metadata `name`.
    pub fn list(&self, name: &str) -> impl Iterator<Item = Vec<&'a str>> {
        let definitions = self.lists.iter().filter(move |(known, _)| *known == name);
        definitions.flat_map(|&(_, tuples)| self.operands(tuples)).map(|tuple| self.operands(tuple))
    }

    pub(super) fn read_flags(&self) -> Vec<Attribute<'a>> {
        let flags = self.list("!llvm.module.flags").filter_map(|operands| match operands[..] {
            [_, name, value] => Some(Attribute { name: plain_value(name), value: plain_value(value) }),
            _ => None,
        });
        flags.collect()
    }

    pub fn flags(&self) -> &[Attribute<'a>] {
        &self.flags
    }

    /// The value of a module flag: a number without its type, or a string without its quotes.
    pub fn flag(&self, name: &str) -> Option<&'a str> {
        self.flags.iter().find(|flag| flag.name == name).map(|flag| flag.value)
    }
}

/// An operand without its type, or without the `!` and the quotes of a string.
pub fn plain_value(operand: &str) -> &str {
    match operand.strip_prefix('!') {
        Some(string) if string.starts_with('"') => unquoted(string),
        Some(_) => operand,
        None => operand.split_once(' ').map_or(operand, |(_, value)| value.trim_ascii_start()),
    }
}
