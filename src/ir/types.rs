//! IR types, with their layout on x86-64, the one target for which rac lays out data.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Cursor, Ir, Read, address_space_in, pointer_bits};

/// Types and constants that nest deeper are refused, and so is a type that holds itself.
const MAX_DEPTH: u32 = 200;
/// No address space is larger.
const MAX_SIZE: u64 = 1 << 56;
const FLOATS: [(&str, u64); 6] =
    [("half", 16), ("bfloat", 16), ("float", 32), ("double", 64), ("x86_fp80", 80), ("fp128", 128)];

pub struct Type {
    /// With the padding after it.
    pub size: u64,
    pub alignment: u64,
    pub shape: Shape,
}

pub enum Shape {
    /// By its bits. Pointers are integers here.
    Integer(u64),
    Float(&'static str),
    Array(u64, Rc<Type>),
    Vector(u64, Rc<Type>),
    /// Each field with its offset.
    Struct(Vec<(u64, Rc<Type>)>),
    Function,
    /// `void`, `opaque` and their kin.
    Unsized,
}

impl Type {
    fn scalar(bits: u64, shape: Shape) -> Type {
        let alignment = bits.div_ceil(8).next_power_of_two().min(16);
        Type { size: bits.div_ceil(8).next_multiple_of(alignment), alignment, shape }
    }

    fn without_size(shape: Shape) -> Type {
        Type { size: 0, alignment: 1, shape }
    }

    fn pointer(bits: u32) -> Type {
        Type::scalar(bits.into(), Shape::Integer(bits.into()))
    }

    /// How many bits it takes in a vector.
    pub fn bits(&self) -> u64 {
        if let Shape::Integer(bits) = self.shape { bits } else { self.size * 8 }
    }
}

/// Reads types. One who also reads constants gives it a `context` in which their names mean something.
pub struct Parser<'t, Context> {
    pub context: Context,
    pub cursor: Cursor<'t>,
    ir: &'t Ir<'t>,
    /// The target's.
    data_layout: &'static str,
    /// The named types that have been laid out.
    known: FxHashMap<&'t str, Rc<Type>>,
    depth: u32,
}

impl<'t, Context> Parser<'t, Context> {
    pub fn new(context: Context, ir: &'t Ir<'t>, data_layout: &'static str, cursor: Cursor<'t>) -> Self {
        Parser { context, cursor, ir, data_layout, known: FxHashMap::default(), depth: 0 }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth == MAX_DEPTH {
            return self.cursor.fail(format!("this holds itself, or nests more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn ty(&mut self) -> Read<Rc<Type>> {
        let mut ty = self.nested(Self::plain_type)?;
        loop {
            if self.cursor.token == "addrspace" {
                let space = address_space_in(self.cursor.span(Cursor::skip_value)).unwrap_or(0);
                ty = Rc::new(Type::pointer(pointer_bits(self.data_layout, self.ir.data_layout, space)));
                self.cursor.eat("*");
            } else if self.cursor.eat("*") {
                ty = Rc::new(Type::pointer(64));
            } else if self.cursor.token == "(" {
                self.cursor.skip_parentheses();
                ty = Rc::new(Type::without_size(Shape::Function));
            } else if ty.size > MAX_SIZE {
                return self.cursor.fail("the type before this is too large");
            } else {
                return Ok(ty);
            }
        }
    }

    fn plain_type(&mut self) -> Read<Rc<Type>> {
        let start = self.cursor.clone();
        let word = self.cursor.next();
        let bits = word.strip_prefix('i').and_then(|bits| bits.parse().ok()).filter(|bits| (1..1 << 23).contains(bits));
        Ok(Rc::new(match (word, bits, FLOATS.iter().find(|(name, _)| *name == word)) {
            (_, Some(bits), _) => Type::scalar(bits, Shape::Integer(bits)),
            (.., Some(&(name, bits))) => Type::scalar(bits, Shape::Float(name)),
            ("ptr", ..) => Type::pointer(64),
            ("void" | "opaque", ..) => Type::without_size(Shape::Unsized),
            ("[", ..) => {
                let (count, element) = self.elements("]")?;
                let (size, alignment) = (element.size.saturating_mul(count), element.alignment);
                Type { size, alignment, shape: Shape::Array(count, element) }
            }
            ("<", ..) if self.cursor.eat("{") => self.fields(true)?,
            ("<", ..) => {
                let (count, element) = self.elements(">")?;
                let size = element.bits().saturating_mul(count).div_ceil(8).next_power_of_two();
                Type { size, alignment: size, shape: Shape::Vector(count, element) }
            }
            ("{", ..) => self.fields(false)?,
            // A pointer to a named type needs no layout of it, which may be under way.
            _ if word.starts_with('%') && matches!(self.cursor.token, "*" | "addrspace") => {
                Type::without_size(Shape::Unsized)
            }
            _ if word.starts_with('%') => return self.named_type(&start),
            _ => return start.fail("expected type"),
        }))
    }

    fn named_type(&mut self, name: &Cursor<'t>) -> Read<Rc<Type>> {
        if let Some(ty) = self.known.get(name.token) {
            return Ok(ty.clone());
        }
        let Some(definition) = self.ir.types.get(name.token) else {
            return name.fail(format!("use of undefined type named '{}'", &name.token[1..]));
        };
        let resume = std::mem::replace(&mut self.cursor, name.at(definition));
        let ty = self.ty()?;
        self.cursor = resume;
        self.known.insert(name.token, ty.clone());
        Ok(ty)
    }

    fn elements(&mut self, close: &str) -> Read<(u64, Rc<Type>)> {
        let count = self.cursor.number()?;
        self.cursor.expect("x")?;
        let element = self.ty()?;
        self.cursor.expect(close).map(|()| (count, element))
    }

    fn fields(&mut self, is_packed: bool) -> Read<Type> {
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0_u64, 1);
        while !self.cursor.eat("}") {
            if !fields.is_empty() {
                self.cursor.expect(",")?;
            }
            let field = self.ty()?;
            let bound = if is_packed { 1 } else { field.alignment };
            let offset = end.next_multiple_of(bound);
            (end, alignment) = ((offset + field.size).min(2 * MAX_SIZE), alignment.max(bound));
            fields.push((offset, field));
        }
        if is_packed {
            self.cursor.expect(">")?;
        }
        Ok(Type { size: end.next_multiple_of(alignment), alignment, shape: Shape::Struct(fields) })
    }
}
