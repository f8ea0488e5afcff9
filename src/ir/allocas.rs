//! The allocas of a function, which tell what its stack objects hold.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Cursor, IrFunction, Parser, Shape, Type, names};

/// An alloca of the entry block whose size is constant.
pub struct Alloca<'a> {
    /// Empty if it has only a number.
    pub name: Cow<'a, [u8]>,
    /// Of its stack object, which is never empty.
    pub size: u64,
    pub arrays: Arrays,
    /// Whether any instruction names it.
    pub is_used: bool,
    /// Whether one does more than load from it or store to it.
    pub escapes: bool,
    /// How many calls of `llvm.lifetime.start` name it.
    pub lifetimes: usize,
}

/// The sizes of the arrays that a type is, or has among its fields.
#[derive(Clone, Copy, Default)]
pub struct Arrays {
    pub largest: Option<u64>,
    pub largest_of_bytes: Option<u64>,
}

impl<'a> IrFunction<'a> {
    /// In the order in which instruction selection gives them stack objects. `data_layout` is the target's.
    pub fn allocas(&self, data_layout: &'static str) -> Vec<Alloca<'a>> {
        let Some(module) = &self.module else { return Vec::new() };
        let mut parser = Parser::new((), module, data_layout, Cursor::new(self.body, ""));
        let (mut allocas, mut positions) = (Vec::new(), FxHashMap::default());
        let (mut cursor, mut is_entry, mut starts_lifetime) = (Cursor::new(self.body, self.body), true, false);
        let (mut depth, mut ends_lifetime) = (0_usize, false);
        while !(cursor.token.is_empty() || cursor.token == "}" && depth == 0) {
            let token = cursor.next();
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                "br" | "switch" | "indirectbr" | "invoke" | "callbr" | "ret" | "unreachable" => is_entry = false,
                // A debug record is no use.
                _ if token.starts_with("#dbg_") => cursor.skip_parentheses(),
                _ if token.starts_with('@') => {
                    starts_lifetime = token.starts_with("@llvm.lifetime.start");
                    ends_lifetime = token.starts_with("@llvm.lifetime.end");
                }
                _ if !token.starts_with('%') => {}
                _ if cursor.eat("=") => {
                    if is_entry && cursor.eat("alloca") {
                        parser.cursor = cursor.clone();
                        if let Some(alloca) = Alloca::read(&token[1..], &mut parser) {
                            positions.insert(token, allocas.len());
                            allocas.push(alloca);
                        }
                    }
                }
                _ => {
                    let is_start = std::mem::take(&mut starts_lifetime);
                    let is_marker = std::mem::take(&mut ends_lifetime) || is_start;
                    if let Some(&position) = positions.get(token) {
                        allocas[position].is_used = true;
                        allocas[position].escapes |= !is_marker && !cursor.rest.starts_with(", align");
                        allocas[position].lifetimes += usize::from(is_start);
                    }
                }
            }
        }
        allocas
    }
}

impl<'a> Alloca<'a> {
    /// `parser` is after the opcode. `None` if the size is not constant, or the type has no layout.
    fn read(spelling: &'a str, parser: &mut Parser<()>) -> Option<Alloca<'a>> {
        parser.cursor.eat("swifterror");
        let (ty, mut count) = (parser.ty().ok()?, 1);
        let is_integer = |ty: &str| ty.strip_prefix('i').is_some_and(names::is_number);
        if parser.cursor.eat(",") && is_integer(parser.cursor.next()) {
            count = parser.cursor.number().ok()?;
        }
        let size = ty.size.saturating_mul(count);
        let counted = Arrays { largest: Some(size), largest_of_bytes: Some(size) };
        Some(Alloca {
            name: names::decode(if names::is_number(spelling) { "" } else { spelling }),
            size: size.max(1),
            arrays: if count == 1 { Arrays::of(&ty, &mut FxHashMap::default()) } else { counted },
            is_used: false,
            escapes: false,
            lifetimes: 0,
        })
    }
}

impl Arrays {
    /// `known` keeps a type that is a field of many others from being walked once for each path to it.
    fn of(ty: &Type, known: &mut FxHashMap<*const Type, Arrays>) -> Arrays {
        if let Some(&arrays) = known.get(&std::ptr::from_ref(ty)) {
            return arrays;
        }
        let mut arrays = Arrays::default();
        match &ty.shape {
            Shape::Array(_, element) => {
                arrays.largest = Some(ty.size);
                arrays.largest_of_bytes = matches!(element.shape, Shape::Integer(8)).then_some(ty.size);
            }
            Shape::Struct(fields) => {
                for (_, field) in fields {
                    let inner = Arrays::of(field, known);
                    arrays.largest = arrays.largest.max(inner.largest);
                    arrays.largest_of_bytes = arrays.largest_of_bytes.max(inner.largest_of_bytes);
                }
            }
            _ => {}
        }
        known.insert(ty, arrays);
        arrays
    }
}
