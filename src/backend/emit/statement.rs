//! What an assembly file is made of. The lowering hands it to a [`Writer`], which makes text or an object of it.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::sections::Section;
use crate::mir::{Cfi, Diagnostic};
use crate::target::{Encoding, Form, Opcode, PhysReg, Syntax};

/// The first number of a pair is the function's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// A name that starts with `.L` is private to the file.
    Named(Arc<str>),
    Block(u32, u32),
    Constant(u32, u32),
    JumpTable(u32, u32),
    End(u32),
    /// The address of an IR block.
    Temporary(u32),
}

impl Label {
    pub fn named(name: &str) -> Label {
        Label::Named(name.into())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        match self {
            Label::Named(name) if name.bytes().all(is_bare) && !name.starts_with(char::is_numeric) => f.write_str(name),
            Label::Named(name) => {
                write!(f, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
            }
            Label::Block(function, number) => write!(f, ".LBB{function}_{number}"),
            Label::Constant(function, number) => write!(f, ".LCPI{function}_{number}"),
            Label::JumpTable(function, number) => write!(f, ".LJTI{function}_{number}"),
            Label::End(function) => write!(f, ".Lfunc_end{function}"),
            Label::Temporary(number) => write!(f, ".Ltmp{number}"),
        }
    }
}

/// What the linker is to make of a label, in place of its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Got,
    GotOffset,
    GotRelative,
    /// The linker must leave the instruction as it is.
    GotRelativeFixed,
    Plt,
    TlsGeneral,
    TlsLocal,
    TlsModuleOffset,
    TlsGotOffset,
    TlsOffset,
}

impl Modifier {
    /// With the operand flag and the suffix.
    pub const ALL: [(Modifier, &str, &str); 10] = [
        (Modifier::Got, "x86-got", "@GOT"),
        (Modifier::GotOffset, "x86-gotoff", "@GOTOFF"),
        (Modifier::GotRelative, "x86-gotpcrel", "@GOTPCREL"),
        (Modifier::GotRelativeFixed, "x86-gotpcrel-norelax", "@GOTPCREL_NORELAX"),
        (Modifier::Plt, "x86-plt", "@PLT"),
        (Modifier::TlsGeneral, "x86-tlsgd", "@TLSGD"),
        (Modifier::TlsLocal, "x86-tlsld", "@TLSLD"),
        (Modifier::TlsModuleOffset, "x86-dtpoff", "@DTPOFF"),
        (Modifier::TlsGotOffset, "x86-gottpoff", "@GOTTPOFF"),
        (Modifier::TlsOffset, "x86-tpoff", "@TPOFF"),
    ];

    pub fn suffix(self) -> &'static str {
        Modifier::ALL[self as usize].2
    }

    pub fn is_thread_local(self) -> bool {
        self as usize >= Modifier::TlsGeneral as usize
    }
}

/// `label@modifier - minus + offset`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expression {
    pub label: Option<Label>,
    /// Only with a label.
    pub modifier: Option<Modifier>,
    /// Only with a label.
    pub minus: Option<Label>,
    pub offset: i64,
}

impl Expression {
    pub fn as_number(&self) -> Option<i64> {
        self.label.is_none().then_some(self.offset)
    }
}

impl From<i64> for Expression {
    fn from(offset: i64) -> Expression {
        Expression { offset, ..Expression::default() }
    }
}

impl From<Label> for Expression {
    fn from(label: Label) -> Expression {
        Expression { label: Some(label), ..Expression::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// `None` is `$noreg`.
    Register(Option<PhysReg>),
    Value(Expression),
}

impl Argument {
    pub fn register(&self) -> Option<PhysReg> {
        if let Argument::Register(reg) = self { *reg } else { None }
    }

    pub fn value(&self) -> Option<&Expression> {
        if let Argument::Value(value) = self { Some(value) } else { None }
    }

    pub fn number(&self) -> Option<i64> {
        self.value()?.as_number()
    }
}

pub type Arguments = SmallVec<[Argument; 9]>;

/// The five arguments that say where in memory.
pub struct Address<'i> {
    pub base: Option<PhysReg>,
    /// 1, 2, 4 or 8. Without an index it is 1.
    pub scale: u32,
    pub index: Option<PhysReg>,
    pub displacement: &'i Expression,
    pub segment: Option<PhysReg>,
}

impl Address<'_> {
    /// The one that `arguments` start with.
    pub fn of(arguments: &[Argument]) -> Option<Address<'_>> {
        use Argument::{Register, Value};
        let &[Register(base), ref scale, Register(index), Value(ref displacement), Register(segment), ..] = arguments
        else {
            return None;
        };
        let scale =
            if index.is_some() { scale.number().filter(|scale| [1, 2, 4, 8].contains(scale))? as u32 } else { 1 };
        Some(Address { base, scale, index, displacement, segment })
    }
}

/// Its arguments are as many as the encoding's operands, and each is of the sort that its role needs.
pub struct Instruction<'i> {
    pub opcode: Opcode,
    pub encoding: Encoding,
    pub form: Form,
    pub arguments: &'i [Argument],
}

impl Instruction<'_> {
    pub fn register(&self, index: usize) -> PhysReg {
        self.arguments[index].register().expect("the lowering checks each role")
    }

    pub fn value(&self, index: usize) -> &Expression {
        self.arguments[index].value().expect("the lowering checks each role")
    }

    pub fn address(&self, index: usize) -> Address<'_> {
        Address::of(&self.arguments[index..]).expect("the lowering checks each role")
    }
}

/// A piece of an initializer. A `size` is 1, 2, 4 or 8 bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Integer {
        size: u8,
        bits: u64,
    },
    /// `ty` is the IR's name of the type. The wide types come in several pieces.
    Float {
        size: u8,
        bits: u64,
        ty: &'static str,
    },
    Value {
        size: u8,
        value: Expression,
    },
    Bytes(Vec<u8>),
    Fill {
        count: u64,
        byte: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Global,
    Weak,
    Local,
    Hidden,
    Protected,
    Function,
    Object,
    /// The symbol names a function that returns the real one.
    Indirect,
}

pub enum Statement<'s> {
    File(&'s [u8]),
    /// The compiler that made the IR.
    Ident(&'s [u8]),
    Section(&'s Section),
    /// To a power of two.
    Align(u64),
    Label(&'s Label),
    Attribute(&'s Label, Attribute),
    Size(&'s Label, u64),
    SizeBetween {
        symbol: &'s Label,
        start: &'s Label,
        end: &'s Label,
    },
    Common {
        symbol: &'s Label,
        size: u64,
        alignment: u64,
    },
    Alias(&'s Label, &'s Expression),
    Datum(&'s Datum),
    /// A line with only this comment, and those that wait for a line.
    Remark(fmt::Arguments<'s>),
    /// A line with only the comments that wait for one.
    Blank,
}

/// An error has no place yet.
pub trait Writer {
    fn write(&mut self, statement: Statement);

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Diagnostic>;

    /// A prefix of the next instruction, for the same line.
    fn prefix(&mut self, prefix: &Instruction) -> Result<(), Diagnostic>;

    fn unwind(&mut self, directive: &Cfi) -> Result<(), Diagnostic>;

    /// The user's own text.
    fn assembly(&mut self, text: &str, syntax: Syntax) -> Result<(), Diagnostic>;

    /// Whether comments are kept.
    fn is_verbose(&self) -> bool {
        false
    }

    /// One line of comment for the end of the next line.
    fn comment(&mut self, _text: fmt::Arguments) {}

    /// A comment on what the next instruction computes, in place of the one that its opcode has.
    fn explain(&mut self, _text: &str) {}
}
