//! One function of the embedded IR: its attributes, and the names of its values and blocks.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::brackets::items;
use super::names::leading_number;
use super::{Attribute, Cursor, Ir, Models, address_space_in, attributes, names, top_level};

#[derive(Clone, Default)]
pub struct IrFunction<'a> {
    /// `None` in a file without IR.
    pub module: Option<Arc<Ir<'a>>>,
    /// What the command line and the module's flags say.
    pub models: Models,
    is_unnamed: bool,
    /// Empty for C's.
    convention: &'a str,
    /// All that stands before the name, which ends in the result's type.
    opening: &'a str,
    parameters: &'a str,
    /// All that stands between the parameters and the body, with the groups that it names.
    attributes: Vec<Attribute<'a>>,
    /// After the opening brace.
    pub(super) body: &'a str,
}

impl<'a> IrFunction<'a> {
    pub(super) fn new(text: &'a str, module: Arc<Ir<'a>>) -> IrFunction<'a> {
        let (mut cursor, mut convention) = (Cursor::new(text, text), "");
        let is_defined = cursor.next() == "define";
        while !cursor.token.starts_with('@') && !cursor.token.is_empty() {
            let (start, word) = (cursor.rest, cursor.next());
            if word == "cc" {
                convention = &start[..start.len() - cursor.rest.len() + cursor.token.len()];
            } else if is_convention(word) {
                convention = word;
            }
        }
        let opening = &text[..text.len() - cursor.rest.len()];
        let is_unnamed = cursor.next().strip_prefix('@').is_some_and(names::is_number);
        let rest = cursor.rest.strip_prefix('(').unwrap_or("");
        let (parameters, rest) = rest.split_at(top_level(rest, b')').unwrap_or(rest.len()));
        let rest = rest.get(1..).unwrap_or("");
        let mut cursor = cursor.at(if is_defined { rest } else { rest.lines().next().unwrap_or("") });
        let mut attributes = Vec::new();
        while !matches!(cursor.token, "{" | "") {
            module.read_attribute(&mut cursor, &mut attributes);
        }
        let body = cursor.rest.get(1..).unwrap_or("");
        let (module, models) = (Some(module), Models::default());
        IrFunction { module, models, is_unnamed, convention, opening, parameters, attributes, body }
    }

    /// What stands in for the IR of a file that has none.
    pub fn placeholder() -> IrFunction<'a> {
        IrFunction { body: "entry:\n", ..IrFunction::default() }
    }

    /// With what the command line says. The function's own attributes win over `attributes`.
    pub fn with_defaults(mut self, attributes: &'a str, models: Models) -> IrFunction<'a> {
        attributes::read_group(attributes, &mut self.attributes);
        self.models = self.module.as_ref().map_or(models, |module| models.or_those_of(module));
        self
    }

    pub fn attributes(&self) -> &[Attribute<'a>] {
        &self.attributes
    }

    /// The value of `"name"="value"` or `name(value)`, or `""` for an attribute without one. Properties such as
    /// `personality` count, and so does attached metadata, by a name such as `!dbg`.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| attribute.value)
    }

    /// Whether the IR knows it only by a number, such as `@0`.
    pub fn is_unnamed(&self) -> bool {
        self.is_unnamed
    }

    pub fn calling_convention(&self) -> &'a str {
        self.convention
    }

    /// Those of all its parameters.
    pub fn parameter_attributes(&self) -> Vec<Attribute<'a>> {
        let (mut cursor, mut list) = (Cursor::new(self.parameters, self.parameters), Vec::new());
        while !cursor.token.is_empty() {
            cursor.skip_type();
            while !matches!(cursor.token, "," | "") && !cursor.token.starts_with('%') {
                list.push(Attribute::read(&mut cursor));
            }
            while !matches!(cursor.next(), "," | "") {}
        }
        list
    }

    pub fn signature_has(&self, word: &str) -> bool {
        self.opening.contains(word) || self.parameters.contains(word)
    }

    pub fn has_parameter_attribute(&self, name: &str) -> bool {
        self.parameters.contains(name) && self.parameter_attributes().iter().any(|attribute| attribute.name == name)
    }

    pub fn locals(&self) -> Locals<'a> {
        let names_space = |text: &str| memchr::memmem::find(text.as_bytes(), b"addrspace(").is_some();
        let has_address_spaces = names_space(self.parameters) || names_space(self.body);
        let by_number = Vec::with_capacity(self.body.len() / 40);
        let mut locals = Locals { has_address_spaces, by_number, ..Locals::default() };
        for parameter in items(self.parameters).filter(|parameter| parameter.trim_ascii() != "...") {
            let name = parameter.rsplit_once(" %").map(|(_, name)| name.trim_ascii());
            locals.add(name.filter(|name| names::leading(name) == *name), Local::Value(parameter));
        }
        locals.index_body(self.body);
        locals
    }
}

/// Whether a word before the name of a function is a calling convention other than C's.
fn is_convention(word: &str) -> bool {
    let is_named =
        ["amdgpu_", "aarch64_", "ptx_", "spir_"].iter().any(|start| word.starts_with(start)) || word.ends_with("cc");
    let is_word = word.starts_with(char::is_alphabetic) && word != "ccc";
    is_word && (is_named || word.strip_prefix("cc").is_some_and(names::is_number))
}

#[derive(Clone, Copy)]
enum Local<'a> {
    Block,
    /// A parameter with its type, or an instruction from its opcode on.
    Value(&'a str),
}

/// The values and blocks of a function, by name or number as llc spells it.
#[derive(Default)]
pub struct Locals<'a> {
    by_name: FxHashMap<Cow<'a, str>, Local<'a>>,
    /// The unnamed ones, as long as their numbers have come in order from zero.
    by_number: Vec<Local<'a>>,
    /// What the next unnamed value or block is called.
    next_number: u64,
    has_address_spaces: bool,
}

impl<'a> Locals<'a> {
    fn add(&mut self, name: Option<&'a str>, local: Local<'a>) {
        let number = name.map_or(Some(self.next_number), |name| name.parse::<u32>().ok().map(u64::from));
        self.next_number = number.map_or(self.next_number, |number| number + 1);
        if number == Some(self.by_number.len() as u64) {
            self.by_number.push(local);
        } else {
            self.by_name
                .insert(name.map_or_else(|| (self.next_number - 1).to_string().into(), names::canonical), local);
        }
    }

    #[inline]
    fn get(&self, name: &str) -> Option<&Local<'a>> {
        let number = leading_number(name.as_bytes()).filter(|(_, rest)| rest.is_empty());
        number.and_then(|(number, _)| self.by_number.get(number as usize)).or_else(|| self.by_name.get(name))
    }

    fn index_body(&mut self, body: &'a str) {
        let mut block_is_open = false;
        let ends = memchr::memchr_iter(b'\n', body.as_bytes()).chain([body.len()]);
        for line in ends.scan(0, |start, end| Some(&body[std::mem::replace(start, end + 1)..end])) {
            // Most lines give the next number to a value.
            if let Some((number, [b' ', b'=', rest @ ..])) =
                line.as_bytes().strip_prefix(b"    %").and_then(leading_number)
                && block_is_open
                && number as usize == self.by_number.len()
            {
                self.by_number.push(Local::Value(&line[line.len() - rest.len()..]));
                self.next_number = u64::from(number) + 1;
                continue;
            }
            let line = line.trim_ascii();
            if line.is_empty() || line.starts_with(';') || line.starts_with("store ") && block_is_open {
                continue;
            }
            if line.starts_with('}') {
                break;
            }
            let word = names::leading(line);
            let mut statement = line;
            if let Some(rest) = line[word.len()..].strip_prefix(':').filter(|_| !word.is_empty()) {
                self.add(Some(word), Local::Block);
                (statement, block_is_open) = (rest.trim_ascii_start(), true);
            } else if !block_is_open {
                self.add(None, Local::Block);
                block_is_open = true;
            }
            if let Some(rest) = statement.strip_prefix('%') {
                let name = names::leading(rest);
                self.add(
                    Some(name),
                    Local::Value(rest[name.len()..].trim_ascii_start().strip_prefix('=').unwrap_or("")),
                );
            } else {
                block_is_open =
                    !matches!(names::leading(statement), "br" | "ret" | "unreachable" | "resume" | "indirectbr");
            }
        }
    }

    pub fn has_block(&self, name: &str) -> bool {
        matches!(self.get(name), Some(Local::Block))
    }

    pub fn value(&self, name: &str) -> Option<IrValue<'a>> {
        if let Local::Value(text) = self.get(name)? {
            Some(IrValue { text, may_name_space: self.has_address_spaces })
        } else {
            None
        }
    }
}

#[derive(Clone, Copy)]
pub struct IrValue<'a> {
    text: &'a str,
    may_name_space: bool,
}

impl IrValue<'_> {
    /// Whether its text shows that it is a number. Most instructions do not say.
    pub fn is_number(self) -> bool {
        if [" getelementptr ", " load ptr, ", " phi ptr ", "ptr "].iter().any(|start| self.text.starts_with(start)) {
            return false;
        }
        let mut words = self.text.split_ascii_whitespace().map(|word| word.trim_end_matches(','));
        let ty = words.find(|word| !matches!(*word, "load" | "phi" | "volatile")).unwrap_or("");
        let is_scalar = ty.strip_prefix('i').is_some_and(names::is_number) || matches!(ty, "float" | "double");
        let is_old_pointer = words.next().is_some_and(|word| word.ends_with('*'));
        is_scalar && !is_old_pointer || matches!(ty, "add" | "sub" | "mul" | "and" | "or" | "xor" | "icmp" | "ptrtoint")
    }

    /// The address space of a pointer, as far as its text shows it. Zero leaves it to llc to find.
    pub fn address_space(self) -> u32 {
        let text = self.text;
        if !self.may_name_space || !text.contains("addrspace(") {
            return 0;
        }
        let after_comma = || top_level(text, b',').map_or("", |comma| &text[comma + 1..]);
        let typed = match names::leading(text.trim_ascii_start()) {
            "alloca" => {
                return text
                    .rsplit_once(", ")
                    .filter(|(_, last)| last.starts_with("addrspace"))
                    .and_then(|(_, last)| address_space_in(last))
                    .unwrap_or(0);
            }
            "bitcast" | "addrspacecast" | "inttoptr" => text.rsplit_once(" to ").map_or("", |(_, ty)| ty),
            "getelementptr" | "select" => after_comma(),
            "extractvalue" | "atomicrmw" | "cmpxchg" | "va_arg" => "",
            _ => text,
        };
        address_space_in(typed.split(['%', '@', ',']).next().unwrap_or("")).unwrap_or(0)
    }
}
