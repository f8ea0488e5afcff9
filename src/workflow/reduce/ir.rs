//! The embedded IR as a list of top-level entities, which can be dropped, declared or given an empty body.
//!
//! It stays text. Only brackets, quotes, comments and the names after a sigil are understood.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::names::{self, Name, mentions};
use crate::ir::{entity_spans, top_level, words};
use crate::mir::Function;

const LOCAL_LINKAGES: [&str; 2] = ["private", "internal"];
const OTHER_LINKAGES: [&str; 6] = ["available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "external"];

#[derive(Clone)]
pub struct Ir<'a> {
    pub entities: Vec<Entity<'a>>,
    /// That of the document. An entity's first line lacks it, and its other lines have it.
    indent: &'a str,
}

#[derive(Clone)]
pub struct Entity<'a> {
    pub text: Cow<'a, str>,
    /// It has just lost its body, so the addresses of its blocks are gone, and no alias may stand for it.
    is_hollow: bool,
}

/// The name of the IR function of a machine function.
pub fn name_of(function: &Function) -> Name<'static> {
    (b'@', names::encode(function.name.as_bytes()).into())
}

impl<'a> Ir<'a> {
    pub fn split(text: &'a str) -> Ir<'a> {
        let first = text.lines().find(|line| !line.trim_ascii().is_empty()).unwrap_or("");
        let indent = &first[..first.len() - first.trim_ascii_start().len()];
        let entity = |span| Entity { text: Cow::Borrowed(&text[span]), is_hollow: false };
        Ir { entities: entity_spans(text).into_iter().map(entity).collect(), indent }
    }

    /// Empty if there are no entities.
    pub fn document(&self) -> String {
        let lines: String = self.entities.iter().flat_map(|entity| [self.indent, &entity.text, "\n"]).collect();
        if lines.is_empty() { lines } else { format!("--- |\n{lines}...\n") }
    }

    /// Gives a definition the body `unreachable`, and drops the words after its parameters that `keeps` rejects.
    pub fn empty_body(&mut self, position: usize, keeps: impl Fn(&str) -> bool) {
        let (indent, entity) = (self.indent, &mut self.entities[position]);
        let Some(header) = entity.header() else { return };
        let tail: Vec<&str> = clauses(header.tail).into_iter().filter(|clause| keeps(clause)).collect();
        let start = [header.prefix.trim_ascii_end(), &format!("@{}({})", header.name, header.parameters)].join(" ");
        let text = [&[&*start], &tail[..], &[&format!("{{\n{indent}  unreachable\n{indent}}}")]].concat().join(" ");
        *entity = Entity { text: text.into(), is_hollow: true };
    }

    /// Drops all that is not named by `documents`, by a setting of the module, or by what those name.
    pub fn prune(&mut self, functions: &[Function], documents: &str) {
        self.declare_dependents();
        let positions: FxHashMap<Name, usize> =
            self.entities.iter().enumerate().filter_map(|(at, entity)| Some((entity.name()?, at))).collect();
        let callees = functions.iter().flat_map(|function| &function.tables.called_globals);
        let callees = callees.map(|called| (b'@', names::encode(called.callee.as_bytes()).into()));
        let named = mentions(documents).chain(functions.iter().map(|function| name_of(function))).chain(callees);
        let mut pending: Vec<usize> = named.filter_map(|name| positions.get(&name).copied()).collect();
        let is_root = |entity: &Entity| entity.is_setting() || entity.takes_needed_address(functions);
        pending.extend((0..self.entities.len()).filter(|&at| is_root(&self.entities[at])));
        let mut is_kept = vec![false; self.entities.len()];
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut is_kept[at], true) {
                pending.extend(self.entities[at].needs().filter_map(|name| positions.get(&name)));
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.entities.retain(|_| is_kept.next() == Some(true));
    }

    /// Declares the aliases of hollow entities, and the variables that hold the addresses of their blocks.
    fn declare_dependents(&mut self) {
        loop {
            let hollow: FxHashSet<Name> =
                self.entities.iter().filter(|e| e.is_hollow).filter_map(Entity::name).collect();
            let depends = |entity: &Entity| {
                let aliases_hollow = || entity.is_alias() && mentions(&entity.text).any(|name| hollow.contains(&name));
                entity.text.starts_with('@')
                    && !entity.is_hollow
                    && (aliases_hollow() || entity.owners_of_blocks().any(|name| hollow.contains(&name)))
            };
            let dependents: Vec<usize> = (0..self.entities.len()).filter(|&at| depends(&self.entities[at])).collect();
            if dependents.is_empty() {
                return;
            }
            for at in dependents {
                self.entities[at].declare();
            }
        }
    }
}

/// The parts of a `define` or a `declare`.
pub struct Header<'t> {
    /// Up to the `@`.
    pub prefix: &'t str,
    pub name: &'t str,
    pub parameters: &'t str,
    /// Between the parameters and the body.
    pub tail: &'t str,
    /// From its opening brace on. Empty for a declaration.
    pub body: &'t str,
}

impl Entity<'_> {
    pub fn name(&self) -> Option<Name<'_>> {
        let sigil = match *self.text.as_bytes().first()? {
            b'd' => b'@',
            b'a' => b'#',
            sigil @ (b'@' | b'%' | b'$' | b'!') => sigil,
            _ => return None,
        };
        mentions(&self.text).find(|&(found, _)| found == sigil)
    }

    /// Whether it counts although nothing names it.
    pub fn is_setting(&self) -> bool {
        match self.name() {
            None => !self.text.starts_with("uselistorder"),
            Some((b'!', name)) => !names::is_number(&name),
            Some(_) => self.text.starts_with("@llvm."),
        }
    }

    /// Whether it is a function with a body, an alias, or a variable with a value.
    pub fn is_definition(&self) -> bool {
        let is_external = || words(&self.text).nth(2).is_some_and(|word| word.starts_with("extern"));
        self.text.starts_with("define") || self.text.starts_with('@') && !self.is_setting() && !is_external()
    }

    pub fn is_alias(&self) -> bool {
        let mut leading = words(&self.text).take_while(|word| !matches!(*word, "global" | "constant"));
        self.text.starts_with('@') && leading.any(|word| matches!(word, "alias" | "ifunc"))
    }

    /// The names that a module with it must have. A bare `comdat` means the one that has the entity's own name.
    pub fn needs(&self) -> impl Iterator<Item = Name<'_>> {
        let own_comdat = self.name().filter(|_| self.text.contains(" comdat")).map(|(_, name)| (b'$', name));
        mentions(&self.text).chain(own_comdat)
    }

    /// The functions whose blocks it takes the address of.
    pub fn owners_of_blocks(&self) -> impl Iterator<Item = Name<'_>> {
        self.text.split("blockaddress(").skip(1).filter_map(|rest| mentions(rest).next())
    }

    /// llc demands that the IR takes the address of each block of which a machine function says so.
    pub fn takes_needed_address(&self, functions: &[Function]) -> bool {
        let says_so = |function: &Function| function.blocks.iter().any(|block| !block.ir_address_taken.is_empty());
        let owners: FxHashSet<Name> = self.owners_of_blocks().collect();
        !owners.is_empty() && functions.iter().any(|function| says_so(function) && owners.contains(&name_of(function)))
    }

    pub fn header(&self) -> Option<Header<'_>> {
        let (prefix, rest) = self.text.split_once('@').filter(|_| self.text.starts_with('d'))?;
        let name = names::leading(rest);
        let rest = rest[name.len()..].trim_ascii_start().strip_prefix('(')?;
        let (parameters, rest) = rest.split_at(top_level(rest, b')')?);
        let (tail, body) = rest[1..].split_at(top_level(&rest[1..], b'{').unwrap_or(rest.len() - 1));
        Some(Header { prefix, name, parameters, tail, body })
    }

    /// Leaves a function its body, but no code is generated for it.
    pub fn make_available_externally(&mut self) {
        let Some(header) = self.header().filter(|header| !header.body.is_empty()) else { return };
        let is_linkage = |word: &&str| LOCAL_LINKAGES.contains(word) || OTHER_LINKAGES.contains(word);
        let is_local = words(header.prefix).any(|word| LOCAL_LINKAGES.contains(&word));
        let prefix = is_local.then_some("dso_local").into_iter().chain(words(header.prefix).skip(1));
        let prefix = spaced(prefix.filter(|word| !is_linkage(word)));
        let tail = spaced(words(header.tail).filter(|word| !word.starts_with("comdat")));
        let Header { name, parameters, body, .. } = header;
        self.text = format!("define available_externally{prefix} @{name}({parameters}){tail} {body}").into();
    }

    /// Turns a definition into a declaration, with what decides how its address is taken.
    pub fn declare(&mut self) {
        let is_local = words(&self.text).take(3).any(|word| LOCAL_LINKAGES.contains(&word));
        let mut kept = Vec::from_iter(is_local.then_some("dso_local"));
        let text = if let Some(Header { prefix, name, parameters, tail, .. }) = self.header() {
            let is_linkage = |word: &&str| LOCAL_LINKAGES.contains(word) || OTHER_LINKAGES.contains(word);
            kept.extend(words(prefix).skip(1).filter(|word| !(is_linkage(word) || is_local && *word == "dso_local")));
            let tail = words(tail).filter(|word| word.starts_with('#') || word.starts_with("addrspace("));
            format!("declare {} @{name}({parameters}){}", kept.join(" "), spaced(tail))
        } else {
            let is_kind = |word: &&str| matches!(*word, "global" | "constant" | "alias" | "ifunc");
            let counts = |word: &&str| {
                matches!(*word, "hidden" | "protected")
                    || *word == "dso_local" && !is_local
                    || word.starts_with("thread_local")
                    || word.starts_with("addrspace(")
            };
            kept.extend(words(&self.text).take_while(|word| !is_kind(word)).filter(counts));
            format!("@{} = external{} global i8", names::leading(&self.text[1..]), spaced(kept))
        };
        *self = Entity { text: text.into(), is_hollow: true };
    }
}

/// Each word with a blank before it.
pub fn spaced<'t>(words: impl IntoIterator<Item = &'t str>) -> String {
    words.into_iter().flat_map(|word| [" ", word]).collect()
}

/// The words after a function's parameters, where an attachment or a personality is one with its value.
fn clauses(tail: &str) -> Vec<&str> {
    let offset = |word: &str| word.as_ptr() as usize - tail.as_ptr() as usize;
    let opens = |word: &&str| {
        *word == "personality" || word.strip_prefix('!').is_some_and(|kind| kind.starts_with(char::is_alphabetic))
    };
    let starts: Vec<usize> = [0].into_iter().chain(words(tail).filter(opens).map(offset)).chain([tail.len()]).collect();
    starts.windows(2).map(|span| tail[span[0]..span[1]].trim_ascii()).filter(|clause| !clause.is_empty()).collect()
}
