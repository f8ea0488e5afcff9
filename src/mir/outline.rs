//! A file cut into its documents, of which only the names are read.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::read::{self, Fault};
use super::{Diagnostic, Source};

pub struct Outline<'a> {
    /// The lines of the embedded IR, with their indentation.
    pub ir: Option<&'a str>,
    /// The name and the text of each function, in the order of the file. No name comes twice.
    pub functions: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Outline<'a> {
    pub fn of(source: &'a Source) -> Result<Outline<'a>, Vec<Diagnostic>> {
        let text = source.text();
        let (ir, documents) = read::split_documents(text).map_err(|fault| fault.locate(text))?;
        let mut seen = FxHashSet::default();
        let named = |document: &'a str| match read::function_name(document) {
            Some(name) if seen.insert(name.clone()) => Ok((name, document)),
            Some(name) => Err(Fault::new(document, format!("redefinition of machine function '{name}'"))),
            None => Err(Fault::new(document, "this document is not YAML with a 'name'")),
        };
        let functions = documents.into_iter().map(named).collect::<Result<_, _>>();
        Ok(Outline { ir, functions: functions.map_err(|fault| fault.locate(text))? })
    }
}
