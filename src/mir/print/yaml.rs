//! YAML laid out as LLVM's writer lays it out: padded keys, its quoting, and flow collections that wrap.

use super::text::Text;

const WRAP_COLUMN: usize = 70;

/// A scalar to print.
#[derive(Clone, Copy, PartialEq)]
pub enum Value<'v> {
    Bool(bool),
    Number(i128),
    /// Quoted if it needs to be.
    String(&'v str),
    /// Printed as it is.
    Raw(&'v str),
}

pub fn number(value: impl Into<i128>) -> Value<'static> {
    Value::Number(value.into())
}

pub struct Writer<'o> {
    pub out: &'o mut Text,
    /// Leave out the keys that have their default value.
    pub simplify: bool,
    line_start: usize,
    /// The column of the current block mapping's keys.
    indent: usize,
    /// The next key opens an item of a sequence.
    dash: bool,
    /// The column of the bracket of the innermost flow collection, and whether it has an entry yet.
    flow: Option<(usize, bool)>,
}

impl<'o> Writer<'o> {
    pub fn new(out: &'o mut Text, simplify: bool) -> Writer<'o> {
        Writer { line_start: out.position(), out, simplify, indent: 0, dash: false, flow: None }
    }

    #[inline(never)]
    fn new_line(&mut self, indent: usize) {
        self.line_start = self.out.push("\n").position();
        self.out.spaces(indent);
    }

    fn column(&self) -> usize {
        self.out.position() - self.line_start
    }

    /// Starts the line of the next key or item.
    fn entry_line(&mut self) {
        if std::mem::take(&mut self.dash) {
            self.new_line(self.indent - 2);
            self.out.push("- ");
        } else {
            self.new_line(self.indent);
        }
    }

    #[inline(always)]
    fn flow_separator(&mut self) {
        let Some((bracket, has_entries)) = self.flow else { return };
        if has_entries {
            self.out.push(", ");
        }
        if self.column() > WRAP_COLUMN {
            self.new_line(bracket + 2);
        }
        self.flow = Some((bracket, true));
    }

    /// A key whose value follows on the same line.
    #[inline(always)]
    pub fn key(&mut self, key: &str) {
        if self.flow.is_some() {
            self.flow_separator();
            self.out.push(key).push(": ");
        } else {
            self.block_key(key);
        }
    }

    #[inline(never)]
    fn block_key(&mut self, key: &str) {
        self.entry_line();
        self.out.push(key).push(":").spaces(16_usize.saturating_sub(key.len()).max(1));
    }

    #[inline(always)]
    pub fn value(&mut self, value: Value) {
        match value {
            Value::Bool(true) => _ = self.out.push("true"),
            Value::Bool(false) => _ = self.out.push("false"),
            Value::Number(value) => self.number(value),
            Value::Raw(text) => _ = self.out.push(text),
            Value::String("") => _ = self.out.push("''"),
            Value::String(text) => self.string(text),
        }
    }

    #[inline(never)]
    fn number(&mut self, value: i128) {
        self.out.number(value);
    }

    #[inline(never)]
    fn string(&mut self, text: &str) {
        self.out.push(&*quoted(text));
    }

    #[inline(always)]
    pub fn field(&mut self, key: &str, value: Value) {
        self.key(key);
        self.value(value);
    }

    /// A field that `-simplify-mir` leaves out when it has the value `default`.
    #[inline(always)]
    pub fn optional(&mut self, key: &str, value: Value, default: Value) {
        if !self.simplify || value != default {
            self.field(key, value);
        }
    }

    pub fn flag(&mut self, key: &str, value: bool) {
        self.optional(key, Value::Bool(value), Value::Bool(false));
    }

    #[inline(always)]
    pub fn count(&mut self, key: &str, value: impl Into<i128>) {
        self.optional(key, number(value), number(0));
    }

    #[inline(always)]
    pub fn text(&mut self, key: &str, value: &str) {
        self.optional(key, Value::String(value), Value::String(""));
    }

    /// A key whose value is the lines that `fill` writes.
    pub fn nested(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.entry_line();
        self.out.push(key).push(":");
        self.indent += 2;
        fill(self);
        self.indent -= 2;
    }

    /// A sequence with an item on each line. `item` writes keys, or starts with [`Writer::on_own_line`].
    pub fn sequence<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, mut item: impl FnMut(&mut Self, T)) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            return self.optional(key, Value::Raw("[]"), Value::Raw("[]"));
        }
        self.nested(key, |writer| {
            writer.indent += 2;
            for each in items {
                writer.dash = true;
                item(writer, each);
            }
            writer.indent -= 2;
        });
    }

    /// A sequence of flow mappings inside a flow mapping, each on a line with a dash. It is not YAML, but it is
    /// what llc writes and reads.
    pub fn flow_list_of_lines<T>(&mut self, key: &str, items: &[T], mut item: impl FnMut(&mut Self, &T)) {
        if items.is_empty() {
            return self.optional(key, Value::Raw("[]"), Value::Raw("[]"));
        }
        self.key(key);
        for each in items {
            self.new_line(self.indent + 2);
            self.out.push("- ");
            self.flow_mapping(|writer| item(writer, each));
        }
    }

    pub fn on_own_line(&mut self) -> &mut Self {
        self.entry_line();
        self
    }

    fn flow(&mut self, open: &str, close: &str, fill: impl FnOnce(&mut Self)) {
        let outer = self.flow.replace((self.column(), false));
        self.out.push(open);
        fill(self);
        self.out.push(close);
        self.flow = outer;
    }

    pub fn flow_mapping(&mut self, fill: impl FnOnce(&mut Self)) {
        self.flow("{ ", " }", fill);
    }

    pub fn flow_sequence<T>(&mut self, items: impl IntoIterator<Item = T>, mut item: impl FnMut(&mut Self, T)) {
        self.flow("[ ", " ]", |writer| {
            for each in items {
                writer.flow_separator();
                item(writer, each);
            }
        });
    }
}

fn quoted(text: &str) -> std::borrow::Cow<'_, str> {
    if text.chars().any(|each| each != '\t' && !(' '..='~').contains(&each)) {
        let escape = |each: char| match each {
            '"' | '\\' => format!("\\{each}"),
            _ if each.is_ascii_control() => format!("\\x{:02X}", each as u32),
            _ => each.to_string(),
        };
        return format!("\"{}\"", text.chars().map(escape).collect::<String>()).into();
    }
    let is_word = ["null", "Null", "NULL", "true", "True", "TRUE", "false", "False", "FALSE"].contains(&text);
    let is_number =
        text.starts_with(|first: char| first.is_ascii_digit() || first == '.') && text.parse::<f64>().is_ok();
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-^. \t".contains(&byte));
    if is_plain && !is_word && !is_number && !text.starts_with('-') && text.trim_ascii() == text {
        return text.into();
    }
    format!("'{}'", text.replace('\'', "''")).into()
}
