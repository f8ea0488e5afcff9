//! A MIR file with some functions from one file and the rest from another.
//!
//! It is made of their text, so a function need not be well formed, nor its target known. A machine function names the
//! values and blocks of its IR function, so that comes with it. The rest of the IR module is the good file's.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{entity_spans, first_global, names};
use crate::mir::{Outline, Source};

/// One file, cut up.
pub struct Parts<'a> {
    file: &'a str,
    /// All of the IR, in pieces. A definition has the name of its function, as the IR spells it.
    ir: Vec<(Option<&'a str>, &'a str)>,
    functions: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Parts<'a> {
    /// The error is ready to print.
    pub fn of(source: &'a Source) -> Result<Parts<'a>, String> {
        let Outline { ir, functions } = Outline::of(source).map_err(|errors| source.read_errors(&errors))?;
        Ok(Parts { file: source.name, ir: cut_definitions(ir.unwrap_or("")), functions })
    }

    fn definitions(&self) -> FxHashMap<&'a str, &'a str> {
        self.ir.iter().filter_map(|&(name, text)| Some((name?, text))).collect()
    }

    /// The lines of the IR that all functions share, and that mean something.
    fn shared_ir(&self) -> impl Iterator<Item = &'a str> {
        let lines = self.ir.iter().filter(|(name, _)| name.is_none()).flat_map(|(_, text)| text.lines()).map(str::trim);
        lines.filter(|line| !(line.is_empty() || line.starts_with(';') || line.starts_with("source_filename")))
    }
}

fn cut_definitions(ir: &str) -> Vec<(Option<&str>, &str)> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for span in entity_spans(ir).into_iter().filter(|span| ir[span.start..].starts_with("define")) {
        let (before, definition) = (&ir[done..span.start], &ir[span.start..span.end]);
        pieces.extend([(None, before), (first_global(definition), definition)]);
        done = span.end;
    }
    pieces.push((None, &ir[done..]));
    pieces
}

/// A function that is not the same in the two files.
pub struct Suspect<'a> {
    pub name: &'a str,
    ir_name: String,
    /// The bad file's.
    document: &'a str,
    definition: Option<&'a str>,
}

pub struct Mixer<'a> {
    good: &'a Parts<'a>,
    pub suspects: Vec<Suspect<'a>>,
    /// Whether the IR is the same outside its definitions.
    pub shares_ir: bool,
}

impl<'a> Mixer<'a> {
    pub fn new(good: &'a Parts, bad: &'a Parts) -> Result<Mixer<'a>, String> {
        for (has, other) in [(good, bad), (bad, good)] {
            let names: FxHashSet<_> = other.functions.iter().map(|(name, _)| name).collect();
            if let Some((name, _)) = has.functions.iter().find(|(name, _)| !names.contains(name)) {
                return Err(format!("the function '{name}' is in {} but not in {}", has.file, other.file));
            }
        }
        let documents: FxHashMap<_, _> = bad.functions.iter().map(|(name, document)| (name, *document)).collect();
        let (good_definitions, bad_definitions) = (good.definitions(), bad.definitions());
        let mut suspects = Vec::new();
        for (name, original) in &good.functions {
            let (document, ir_name) = (documents[name], names::encode(name.as_bytes()));
            let [before, definition] = [&good_definitions, &bad_definitions].map(|all| all.get(&*ir_name).copied());
            if !is_same(original, document) || before.zip(definition).is_some_and(|(a, b)| !is_same(a, b)) {
                suspects.push(Suspect { name, ir_name, document, definition });
            }
        }
        Ok(Mixer { good, suspects, shares_ir: good.shared_ir().eq(bad.shared_ir()) })
    }

    /// The good file, with the `chosen` suspects from the bad one.
    pub fn mix(&self, chosen: &[usize]) -> String {
        let chosen = || chosen.iter().map(|&suspect| &self.suspects[suspect]);
        let definitions: FxHashMap<_, _> = chosen().filter_map(|it| Some((&*it.ir_name, it.definition?))).collect();
        let documents: FxHashMap<_, _> = chosen().map(|suspect| (suspect.name, suspect.document)).collect();
        let ir = self.good.ir.iter().map(|(name, own)| *name.and_then(|name| definitions.get(name)).unwrap_or(own));
        let (ir, mut text) = (ir.collect::<String>(), String::new());
        let mut add = |start: &str, document: &str| text.extend([start, document.trim_end(), "\n...\n"]);
        if !ir.trim().is_empty() {
            add("--- |\n", &ir);
        }
        for (name, own) in self.good.functions.iter() {
            add("---\n", documents.get(&**name).unwrap_or(own));
        }
        text
    }
}

fn is_same(first: &str, second: &str) -> bool {
    first.trim_end().lines().map(str::trim_end).eq(second.trim_end().lines().map(str::trim_end))
}
