//! One function of the embedded IR: its attributes, and the names of its values and blocks.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{address_space_in, names};

#[derive(Clone, Default)]
pub struct IrFunction<'a> {
    /// From `define` up to the name.
    prefix: &'a str,
    parameters: &'a str,
    /// The text after the parameters, then each attribute group that it names.
    attributes: Vec<&'a str>,
    /// After the opening brace.
    body: &'a str,
}

impl<'a> IrFunction<'a> {
    pub(super) fn new(text: &'a str, groups: &FxHashMap<&'a str, &'a str>) -> IrFunction<'a> {
        let (prefix, rest) = text.split_once('@').unwrap_or((text, ""));
        let rest = rest[names::leading(rest).len()..].trim_ascii_start().strip_prefix('(').unwrap_or("");
        let (parameters, rest) = rest.split_at(top_level(rest, b')').unwrap_or(rest.len()));
        let (own, body) = if prefix.starts_with("define") { rest.split_once('{') } else { None }
            .unwrap_or((rest.lines().next().unwrap_or(""), ""));
        let named = own.split('#').skip(1).filter_map(|reference| groups.get(names::leading(reference)).copied());
        IrFunction { prefix, parameters, attributes: [own].into_iter().chain(named).collect(), body }
    }

    /// What stands in for the IR of a file that has none.
    pub fn placeholder() -> IrFunction<'a> {
        IrFunction { body: "entry:\n", ..IrFunction::default() }
    }

    /// Its own attributes win over these.
    pub fn with_defaults(mut self, attributes: &'a str) -> IrFunction<'a> {
        self.attributes.extend(Some(attributes).filter(|text| !text.is_empty()));
        self
    }

    /// The value of `"name"="value"`, or `""` for an attribute without one.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().filter(|text| text.contains(name)).find_map(|text| {
            memchr::memmem::find_iter(text.as_bytes(), name).find_map(|start| {
                let (before, after) = (&text[..start], &text[start + name.len()..]);
                match after.strip_prefix('"').filter(|_| before.ends_with('"')) {
                    Some(rest) => {
                        Some(rest.strip_prefix("=\"").and_then(|value| value.split('"').next()).unwrap_or(""))
                    }
                    None => (before.ends_with([' ', '{']) && names::leading(after).is_empty()).then_some(""),
                }
            })
        })
    }

    pub fn calling_convention(&self) -> &'a str {
        self.prefix
            .split_ascii_whitespace()
            .find(|word| word.starts_with("amdgpu_") || ["cc", "_pcs", "_kernel"].iter().any(|end| word.ends_with(end)))
            .unwrap_or("")
    }

    pub fn has_parameter_attribute(&self, name: &str) -> bool {
        self.parameters.contains(name) && self.parameters.split([' ', ',']).any(|word| word == name)
    }

    pub fn locals(&self) -> Locals<'a> {
        let mut locals = Locals::default();

        let mut rest = self.parameters;
        while !rest.trim_ascii().is_empty() {
            let end = top_level(rest, b',').unwrap_or(rest.len());
            let name = rest[..end]
                .rsplit_once(" %")
                .map(|(_, name)| name.trim_ascii())
                .filter(|name| names::leading(name) == *name);
            if rest[..end].trim_ascii() != "..." {
                locals.add(name, Local::Value(&rest[..end]));
            }
            rest = rest.get(end + 1..).unwrap_or("");
        }
        locals.index_body(self.body);
        locals
    }
}

/// The first `wanted` outside brackets and quotes.
fn top_level(text: &str, wanted: u8) -> Option<usize> {
    let (mut depth, mut quoted) = (0_usize, false);
    text.bytes().position(|byte| {
        let found = byte == wanted && depth == 0 && !quoted;
        match byte {
            b'"' => quoted = !quoted,
            b'(' | b'[' | b'{' | b'<' if !quoted => depth += 1,
            b')' | b']' | b'}' | b'>' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        found
    })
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

    fn get(&self, name: &str) -> Option<&Local<'a>> {
        name.parse().ok().and_then(|number: usize| self.by_number.get(number)).or_else(|| self.by_name.get(name))
    }

    fn index_body(&mut self, body: &'a str) {
        let mut block_is_open = false;
        let ends = memchr::memchr_iter(b'\n', body.as_bytes()).chain([body.len()]);
        let lines = ends.scan(0, |start, end| Some(body[std::mem::replace(start, end + 1)..end].trim_ascii()));
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with(';')) {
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
        if let Local::Value(text) = self.get(name)? { Some(IrValue(text)) } else { None }
    }
}

#[derive(Clone, Copy)]
pub struct IrValue<'a>(&'a str);

impl IrValue<'_> {
    /// Whether its text shows that it is a number. Most instructions do not say.
    pub fn is_number(self) -> bool {
        if [" getelementptr ", " load ptr, ", " phi ptr ", "ptr "].iter().any(|start| self.0.starts_with(start)) {
            return false;
        }
        let mut words = self.0.split_ascii_whitespace().map(|word| word.trim_end_matches(','));
        let ty = words.find(|word| !matches!(*word, "load" | "phi" | "volatile")).unwrap_or("");
        let is_scalar = ty.strip_prefix('i').is_some_and(names::is_number) || matches!(ty, "float" | "double");
        let is_old_pointer = words.next().is_some_and(|word| word.ends_with('*'));
        is_scalar && !is_old_pointer || matches!(ty, "add" | "sub" | "mul" | "and" | "or" | "xor" | "icmp" | "ptrtoint")
    }

    /// The address space of a pointer, as far as its text shows it. Zero leaves it to llc to find.
    pub fn address_space(self) -> u32 {
        let text = self.0;
        if !text.contains("addrspace(") {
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
