//! What the IR says of a function, a variable or an alias, besides its content.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{Attribute, Label};
use crate::ir::{Cursor, Read};
use crate::mir::names;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Function,
    Variable,
    Constant,
    Alias,
    /// `ifunc`.
    Indirect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    Weak,
    Common,
    Internal,
    Private,
    /// A list for the code generator, such as `llvm.used`.
    Appending,
}

#[derive(Clone, Debug, Default)]
pub struct Global<'a> {
    /// As the IR spells it, without the `@`.
    pub spelling: &'a str,
    /// Its symbol's.
    pub name: Arc<str>,
    pub kind: Kind,
    pub linkage: Linkage,
    pub visibility: Option<Attribute>,
    /// Another file has its content.
    pub is_declaration: bool,
    /// It may be defined nowhere, and is then null.
    pub is_optional: bool,
    pub is_thread_local: bool,
    pub has_unnamed_address: bool,
    /// A private label for the same place, by which code avoids the dynamic linker.
    pub local_alias: Option<Label>,
    /// The IR from its type on, or for a function from its parameters on.
    pub rest: &'a str,
}

impl<'a> Global<'a> {
    /// `cursor` is at the start of its line. `is_shared` tells whether other modules may override exported symbols.
    pub fn read(mut cursor: Cursor<'a>, is_shared: bool, distinct_comdats: &FxHashSet<String>) -> Read<Global<'a>> {
        let (mut global, mut is_dso_local, mut is_decorated) = (Global::default(), false, false);
        let is_function = !cursor.token.starts_with('@');
        let mut name = String::new();
        while global.kind == Kind::Function && (name.is_empty() || !is_function) {
            if cursor.token.starts_with('@') && name.is_empty() {
                (global.spelling, name) = (&cursor.token[1..], cursor.text()?);
                continue;
            }
            match cursor.token {
                "" | "define" | "declare" if !is_function || cursor.token.is_empty() => {
                    return cursor.fail("expected 'global' or 'constant'");
                }
                "dso_local" => is_dso_local = true,
                "x86_vectorcallcc" => is_decorated = true,
                // The words of a function include its return type, with attributes for instruction selection.
                word if global.note(word) || is_function => {}
                word => return cursor.fail(refusal(format_args!("@{name}, which is '{word}'"))),
            }
            if matches!(cursor.next(), "thread_local" | "addrspace") {
                cursor.skip_parentheses();
            }
        }
        if is_decorated && !name.starts_with('\u{1}') {
            let what = format!("the symbol of @{name}, which x86_vectorcallcc makes from its parameters");
            return cursor.at(global.spelling).fail(refusal(what));
        }
        global.name = match name.strip_prefix('\u{1}') {
            Some(verbatim) => verbatim.into(),
            None => {
                let private = if global.linkage == Linkage::Private { ".L" } else { "" };
                format!("{private}{}{name}", if names::is_number(global.spelling) { "__unnamed_" } else { "" }).into()
            }
        };
        global.rest = cursor.rest;
        let is_exported = global.linkage == Linkage::External && global.visibility.is_none() && !global.is_declaration;
        if is_shared && is_dso_local && is_exported && global.kind != Kind::Indirect {
            global.local_alias = (!global.is_merged(cursor, distinct_comdats)?)
                .then(|| Label::named(&format!(".L{}$local", global.name)));
        }
        Ok(global)
    }

    /// Whether it is in a comdat that the linker may discard for another file's. `cursor` is at [`Global::rest`].
    fn is_merged(&self, cursor: Cursor<'a>, distinct_comdats: &FxHashSet<String>) -> Read<bool> {
        let mut cursor = cursor.at(self.rest.lines().next().filter(|line| line.contains("comdat")).unwrap_or(""));
        while !cursor.token.is_empty() {
            if cursor.next() == "comdat" {
                let name = if cursor.eat("(") { cursor.text() } else { cursor.at(self.spelling).text() }?;
                return Ok(!distinct_comdats.contains(&name));
            }
        }
        Ok(false)
    }

    /// Whether `word` is known.
    fn note(&mut self, word: &str) -> bool {
        match word {
            "global" => self.kind = Kind::Variable,
            "constant" => self.kind = Kind::Constant,
            "alias" => self.kind = Kind::Alias,
            "ifunc" => self.kind = Kind::Indirect,
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => self.linkage = Linkage::Weak,
            "extern_weak" => (self.is_optional, self.is_declaration) = (true, true),
            "common" => self.linkage = Linkage::Common,
            "internal" => self.linkage = Linkage::Internal,
            "private" => self.linkage = Linkage::Private,
            "appending" => self.linkage = Linkage::Appending,
            "declare" | "available_externally" => self.is_declaration = true,
            // A function has no name yet, and may have a body.
            "external" => self.is_declaration |= !self.spelling.is_empty(),
            "hidden" => self.visibility = Some(Attribute::Hidden),
            "protected" => self.visibility = Some(Attribute::Protected),
            "thread_local" => self.is_thread_local = true,
            "unnamed_addr" => self.has_unnamed_address = true,
            "=" | "addrspace" | "default" | "dllexport" | "dllimport" | "dso_preemptable" => {}
            "externally_initialized" | "local_unnamed_addr" => {}
            _ => return false,
        }
        true
    }

    pub fn label(&self) -> Label {
        Label::Named(self.name.clone())
    }

    /// The attribute that makes its symbol known to other files.
    pub fn binding(&self) -> Option<Attribute> {
        match self.linkage {
            Linkage::External => Some(Attribute::Global),
            Linkage::Weak | Linkage::Common => Some(Attribute::Weak),
            _ => None,
        }
    }
}
