//! IR constants as data: numbers, strings, aggregates, and the expressions that a linker can compute.

use std::rc::Rc;

use super::{Parser, numbers};
use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{Datum, Expression, Modifier};
use crate::ir::{Read, Shape, Type};
use crate::mir::names;

/// A splat is written out, so it may not be longer.
const MAX_SPLAT: u64 = 1 << 16;
/// Reading an integer takes quadratic time.
const MAX_DIGITS: usize = 100_000;

/// A constant with its type. The data fill the type's size.
pub struct Constant {
    pub ty: Rc<Type>,
    pub data: Vec<Datum>,
}

impl Constant {
    pub fn is_zero(&self) -> bool {
        self.data.iter().all(|datum| repeated_byte(datum) == Some(0))
    }

    /// Those that have a label.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.data.iter().filter_map(|datum| match datum {
            Datum::Value { value, .. } if value.label.is_some() => Some(value),
            _ => None,
        })
    }

    /// The size of its characters, if it is a string with one zero, at its end.
    pub fn character_size(&self) -> Option<u64> {
        let Shape::Array(count, element) = &self.ty.shape else { return None };
        let is_zero = |datum: &Datum| repeated_byte(datum) == Some(0);
        let is_string = match (&element.shape, &self.data[..]) {
            (Shape::Integer(8 | 16 | 32), _) if *count == 1 => self.is_zero(),
            (Shape::Integer(8), [Datum::Bytes(bytes)]) => memchr::memchr(0, bytes) == Some(bytes.len() - 1),
            (Shape::Integer(16 | 32), [text @ .., last]) if !text.is_empty() => {
                is_zero(last) && text.iter().all(|datum| matches!(datum, Datum::Integer { bits: 1.., .. }))
            }
            _ => false,
        };
        is_string.then_some(element.size)
    }
}

/// The byte that `datum` has throughout.
fn repeated_byte(datum: &Datum) -> Option<u8> {
    let same = |bytes: &[u8]| bytes.first().copied().filter(|first| bytes.iter().all(|byte| byte == first));
    match datum {
        Datum::Integer { size, bits } | Datum::Float { size, bits, .. } => same(&bits.to_le_bytes()[..(*size).into()]),
        Datum::Value { size, value } => same(&value.as_number()?.to_le_bytes()[..(*size).into()]),
        Datum::Bytes(bytes) => same(bytes),
        Datum::Fill { byte, .. } => Some(*byte),
    }
}

fn pad(data: &mut Vec<Datum>, count: u64) {
    data.extend((count > 0).then_some(Datum::Fill { count, byte: 0 }));
}

impl Parser<'_> {
    /// A type, then a value of it.
    pub fn constant(&mut self) -> Read<Constant> {
        let (ty, mut data) = (self.ty()?, Vec::new());
        self.value(&ty, &mut data)?;
        Ok(Constant { ty, data })
    }

    fn value(&mut self, ty: &Type, data: &mut Vec<Datum>) -> Read<()> {
        let is_null = matches!(self.cursor.token, "zeroinitializer" | "undef" | "poison");
        match &ty.shape {
            Shape::Function | Shape::Unsized => self.cursor.fail("a constant must have a type with a size"),
            _ if is_null => {
                self.cursor.next();
                pad(data, ty.size);
                Ok(())
            }
            Shape::Integer(bits) => self.integer(*bits, ty.size, data),
            Shape::Float(name) => {
                let pieces = numbers::float(name, self.cursor.token);
                data.extend(
                    pieces.map_or_else(|| self.cursor.fail(format!("expected a constant of type {name}")), Ok)?,
                );
                self.cursor.next();
                Ok(())
            }
            Shape::Array(count, element) | Shape::Vector(count, element) => {
                let start = data.len();
                self.nested(|parser| parser.sequence(ty, *count, element, data))?;
                let byte = data.get(start).and_then(repeated_byte).filter(|_| ty.size > 1);
                if let Some(byte) = byte.filter(|_| data[start..].iter().all(|datum| repeated_byte(datum) == byte)) {
                    data.splice(start.., [Datum::Fill { count: ty.size, byte }]);
                }
                Ok(())
            }
            Shape::Struct(fields) => self.nested(|parser| parser.structure(ty.size, fields, data)),
        }
    }

    /// An element of an aggregate, which repeats its type.
    fn element(&mut self, is_first: bool, expected: &Type, data: &mut Vec<Datum>) -> Read<()> {
        if !is_first {
            self.cursor.expect(",")?;
        }
        let start = self.cursor.clone();
        if self.ty()?.size != expected.size {
            return start.fail("this element does not have the type that its aggregate gives it");
        }
        self.value(expected, data)
    }

    fn structure(&mut self, size: u64, fields: &[(u64, Rc<Type>)], data: &mut Vec<Datum>) -> Read<()> {
        let is_packed = self.cursor.eat("<");
        self.cursor.expect("{")?;
        let mut end = 0;
        for (index, (offset, field)) in fields.iter().enumerate() {
            pad(data, offset - end);
            self.element(index == 0, field, data)?;
            end = offset + field.size;
        }
        pad(data, size - end);
        self.cursor.expect("}")?;
        if is_packed { self.cursor.expect(">") } else { Ok(()) }
    }

    fn sequence(&mut self, ty: &Type, count: u64, element: &Type, data: &mut Vec<Datum>) -> Read<()> {
        if let Some(string) = self.cursor.token.strip_prefix('c').filter(|string| string.starts_with('"')) {
            let bytes = names::decode(string).into_owned();
            if bytes.len() as u64 != ty.size {
                return self.cursor.fail(format!("this string has {} bytes, and its type {}", bytes.len(), ty.size));
            }
            data.extend((ty.size > 0).then_some(Datum::Bytes(bytes)));
            self.cursor.next();
            return Ok(());
        }
        let (is_vector, start) = (matches!(ty.shape, Shape::Vector(..)), data.len());
        if is_vector && element.bits() != element.size * 8 && element.bits() != 1 {
            return self.cursor.fail(refusal(format_args!("vectors of i{}", element.bits())));
        }
        if is_vector && count <= MAX_SPLAT && self.cursor.eat("splat") {
            self.cursor.expect("(")?;
            self.element(true, element, data)?;
            self.cursor.expect(")")?;
            let end = data.len();
            for _ in 1..count {
                data.extend_from_within(start..end);
            }
        } else {
            self.cursor.expect(if is_vector { "<" } else { "[" })?;
            for index in 0..count {
                self.element(index == 0, element, data)?;
            }
            self.cursor.expect(if is_vector { ">" } else { "]" })?;
        }
        if is_vector && element.bits() == 1 {
            let bit = |datum: &Datum| u8::from(repeated_byte(datum) == Some(1));
            let pack = |bits: &[Datum]| bits.iter().rev().fold(0, |byte, datum| byte << 1 | bit(datum));
            let bytes: Vec<u8> = data.split_off(start).chunks(8).map(pack).collect();
            data.extend(bytes.iter().map(|&byte| Datum::Integer { size: 1, bits: byte.into() }));
            pad(data, ty.size - bytes.len() as u64);
        } else {
            pad(data, ty.size.saturating_sub(count * element.size));
        }
        Ok(())
    }

    fn integer(&mut self, bits: u64, size: u64, data: &mut Vec<Datum>) -> Read<()> {
        if self.cursor.token.len() > MAX_DIGITS {
            return self.cursor.fail(refusal(format!("integers of more than {MAX_DIGITS} digits")));
        }
        let Some(words) = numbers::integer(bits, self.cursor.token) else {
            if size > 8 {
                return self.cursor.fail(refusal("constant expressions of more than 64 bits"));
            }
            data.push(Datum::Value { size: size as u8, value: self.expression(bits)? });
            return Ok(());
        };
        self.cursor.next();
        if let [bits] = words[..] {
            data.push(Datum::Integer { size: size as u8, bits });
        } else {
            data.extend(words.iter().map(|&word| Datum::Value { size: 8, value: (word as i64).into() }));
            pad(data, size - 8 * words.len() as u64);
        }
        Ok(())
    }

    pub fn typed_expression(&mut self) -> Read<Expression> {
        let ty = self.ty()?;
        self.expression(ty.bits())
    }

    /// A pointer, or an integer of `bits`. Numbers come with their sign extended.
    pub fn expression(&mut self, bits: u64) -> Read<Expression> {
        let mut value = self.nested(Self::operation)?;
        let unused = if value.label.is_none() { 64 - bits.clamp(1, 64) } else { 0 };
        value.offset = value.offset << unused >> unused;
        Ok(value)
    }

    fn operation(&mut self) -> Read<Expression> {
        let start = self.cursor.clone();
        let word = self.cursor.next();
        if let Some(name) = word.strip_prefix('@') {
            let global = self.context.find(name).map(|global| global.label().into());
            return global.map_or_else(|| start.fail(format!("use of undefined value '{word}'")), Ok);
        }
        if let Some(words) = numbers::integer(64, word) {
            return Ok((words[0] as i64).into());
        }
        match word {
            "null" | "zeroinitializer" | "undef" | "poison" => return Ok(0.into()),
            "no_cfi" => return self.expression(64),
            "dso_local_equivalent" => return Ok(Expression { modifier: Some(Modifier::Plt), ..self.expression(64)? }),
            _ if !word.starts_with(char::is_alphabetic) => return start.fail("expected a constant"),
            _ => {}
        }
        while matches!(self.cursor.token, "inbounds" | "nusw" | "nuw" | "nsw" | "inrange") {
            if self.cursor.next() == "inrange" {
                self.cursor.skip_parentheses();
            }
        }
        self.cursor.expect("(")?;
        let value = match word {
            "blockaddress" => self.block_address()?,
            "getelementptr" => self.element_address()?,
            "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast" | "trunc" => self.cast(word)?,
            "add" | "sub" => self.sum(word == "sub")?,
            _ => None,
        };
        let value = value.map_or_else(|| start.fail(refusal(format_args!("this '{word}' in a constant"))), Ok)?;
        self.cursor.expect(")").map(|()| value)
    }

    fn block_address(&mut self) -> Read<Option<Expression>> {
        let function = self.cursor.next().trim_start_matches('@');
        self.cursor.expect(",")?;
        let block = self.cursor.next().trim_start_matches('%');
        Ok(self.context.block_label(function, block).map(Into::into))
    }

    fn cast(&mut self, opcode: &str) -> Read<Option<Expression>> {
        let from = self.ty()?;
        let mut value = self.expression(from.bits())?;
        if value.label.is_none() && from.bits() < 64 {
            value.offset &= (1 << from.bits()) - 1;
        }
        self.cursor.expect("to")?;
        let to = self.ty()?;
        // No relocation cuts an address and widens it again, and an address space says how its pointers are widened.
        let is_widened = to.bits() > from.bits() && (value.label.is_some() || opcode == "addrspacecast");
        Ok((matches!(from.shape, Shape::Integer(_)) && !is_widened).then_some(value))
    }

    fn sum(&mut self, subtracts: bool) -> Read<Option<Expression>> {
        let left = self.typed_expression()?;
        self.cursor.expect(",")?;
        let right = self.typed_expression()?;
        let offset = left.offset.wrapping_add(if subtracts { right.offset.wrapping_neg() } else { right.offset });
        Ok(match (&left, right) {
            (_, Expression { label: None, .. }) => Some(Expression { offset, ..left }),
            (Expression { label: None, .. }, right) if !subtracts => Some(Expression { offset, ..right }),
            (Expression { label: Some(_), minus: None, .. }, Expression { label, modifier: None, minus: None, .. }) => {
                subtracts.then_some(Expression { minus: label, offset, ..left })
            }
            _ => None,
        })
    }

    fn element_address(&mut self) -> Read<Option<Expression>> {
        let pointee = self.ty()?;
        self.cursor.expect(",")?;
        let mut address = self.typed_expression()?;
        let mut ty = Rc::new(Type { size: 0, alignment: 1, shape: Shape::Array(0, pointee) });
        while self.cursor.eat(",") {
            // Before LLVM 19 the mark stood on an index.
            self.cursor.eat("inrange");
            let Some(index) = self.typed_expression()?.as_number() else { return Ok(None) };
            let step = match &ty.shape {
                Shape::Array(_, element) | Shape::Vector(_, element) => {
                    Some((element.size.wrapping_mul(index as u64), element.clone()))
                }
                Shape::Struct(fields) => fields.get(index as usize).cloned(),
                _ => None,
            };
            let Some((offset, inner)) = step else { return self.cursor.fail("invalid getelementptr indices") };
            (address.offset, ty) = (address.offset.wrapping_add(offset as i64), inner);
        }
        Ok(Some(address))
    }
}
