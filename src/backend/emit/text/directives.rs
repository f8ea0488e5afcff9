//! Every statement but an instruction, as text.

use std::fmt::Write;

use super::Spelling;
use crate::backend::emit::sections::{Flags, Section};
use crate::backend::emit::statement::{Attribute, Datum, Statement};

impl Spelling<'_> {
    /// Without the end of the line. `is_in_code` tells whether the current section holds instructions.
    pub(super) fn statement(&mut self, statement: &Statement, is_in_code: bool) {
        match *statement {
            Statement::File(name) => self.push("\t.file\t").string(name),
            Statement::Ident(text) => self.push("\t.ident\t").string(text),
            Statement::Section(section) => self.section(section),
            Statement::Align(bytes) => {
                self.push("\t.p2align\t").number(bytes.ilog2()).push(if is_in_code { "" } else { ", 0x0" })
            }
            Statement::Label(label) => self.label(label).push(":"),
            Statement::Attribute(label, attribute) => {
                let (directive, kind) = match attribute {
                    Attribute::Global => ("globl", ""),
                    Attribute::Weak => ("weak", ""),
                    Attribute::Local => ("local", ""),
                    Attribute::Hidden => ("hidden", ""),
                    Attribute::Protected => ("protected", ""),
                    Attribute::Function => ("type", ",@function"),
                    Attribute::Object => ("type", ",@object"),
                    Attribute::Indirect => ("type", ",@gnu_indirect_function"),
                };
                self.push("\t.").push(directive).push("\t").label(label).push(kind)
            }
            Statement::Size(label, size) => self.push("\t.size\t").label(label).push(", ").number(size),
            Statement::SizeBetween { symbol, start, end } => {
                self.push("\t.size\t").label(symbol).push(", ").label(end).push("-").label(start)
            }
            Statement::Common { symbol, size, alignment } => {
                self.push("\t.comm\t").label(symbol).push(",").number(size).push(",").number(alignment)
            }
            Statement::Alias(label, value) => self.label(label).push(" = ").expression(value),
            Statement::Datum(datum) => self.datum(datum),
            Statement::Remark(text) => self.show(text),
            Statement::Blank => self,
        };
    }

    fn show(&mut self, text: std::fmt::Arguments) -> &mut Self {
        let _ = self.text.write_fmt(text);
        self
    }

    fn section(&mut self, section: &Section) -> &mut Self {
        let is_plain = section.group.is_none() && !section.has_namesake;
        if is_plain && matches!(&*section.name, ".text" | ".data" | ".bss") {
            return self.push("\t").push(&section.name);
        }
        self.push("\t.section\t").name(&section.name).push(",\"");
        let has = |flag: Flags| section.flags.contains(flag);
        let letters = [
            (has(Flags::ALLOCATED), 'a'),
            (has(Flags::EXCLUDED), 'e'),
            (has(Flags::EXECUTABLE), 'x'),
            (has(Flags::WRITABLE), 'w'),
            (section.entry_size > 0, 'M'),
            (has(Flags::STRINGS), 'S'),
            (has(Flags::THREAD_LOCAL), 'T'),
            (section.linked.is_some(), 'o'),
            (section.group.is_some(), 'G'),
            (has(Flags::RETAINED), 'R'),
            (has(Flags::LARGE), 'l'),
        ];
        self.text.extend(letters.iter().filter(|(is_set, _)| *is_set).map(|(_, letter)| letter));
        self.push("\",@").push(section.kind.number_and_spelling().1);
        if section.entry_size > 0 {
            self.push(",").number(section.entry_size);
        }
        if let Some(symbol) = &section.linked {
            self.push(",").label(symbol);
        }
        if let Some(group) = &section.group {
            self.push(",").name(&group.name).push(if group.is_comdat { ",comdat" } else { "" });
        }
        if section.has_namesake {
            self.push(",unique,").number(section.variety());
        }
        self
    }

    fn name(&mut self, name: &str) -> &mut Self {
        let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
        if is_bare { self.push(name) } else { self.string(name.as_bytes()) }
    }

    fn datum(&mut self, datum: &Datum) -> &mut Self {
        let directive = |size: u8| ["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][size.ilog2() as usize];
        match *datum {
            Datum::Integer { size, bits } => self.push(directive(size)).number(bits as i64),
            Datum::Float { size, bits, .. } => {
                self.push(directive(size)).show(format_args!("0x{bits:00$x}", 2 * usize::from(size)))
            }
            Datum::Value { size, ref value } => self.push(directive(size)).expression(value),
            Datum::Bytes(ref bytes) => match &bytes[..] {
                [only] => self.push(directive(1)).number(*only),
                [text @ .., 0] => self.push("\t.asciz\t").string(text),
                text => self.push("\t.ascii\t").string(text),
            },
            Datum::Fill { count, byte: 0 } => self.push("\t.zero\t").number(count),
            Datum::Fill { count, byte } => self.push("\t.zero\t").number(count).push(",").number(byte),
        }
    }

    fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.push("\"");
        for &byte in bytes {
            match (byte, b"\"\\\x08\x0c\n\r\t".iter().position(|&special| special == byte)) {
                (_, Some(position)) => self.text.extend(['\\', b"\"\\bfnrt"[position].into()]),
                (b' '..=b'~', _) => self.text.push(byte.into()),
                _ => drop(self.show(format_args!("\\{byte:03o}"))),
            }
        }
        self.push("\"")
    }
}
