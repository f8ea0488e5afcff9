//! What the constraint letters and register names of inline asm mean on each target.

use super::{Arg, ClassId, PhysReg, Subtarget, Target};

/// An integer operand.
#[derive(Clone, Copy, Default)]
pub struct Integer {
    /// Sign-extended.
    pub value: i64,
    /// From 1 to 64. `None` for a bare number.
    pub bits: Option<u32>,
}

impl Integer {
    pub fn unsigned(self) -> u64 {
        self.value as u64 & u64::MAX >> (64 - self.bits.unwrap_or(64))
    }

    /// Whether it is a signed or an unsigned number of `bits` bits.
    pub fn fits(self, bits: u32) -> bool {
        bits >= 64 || (-1 << (bits - 1)..1 << bits).contains(&i128::from(self.value))
    }

    /// With a width. A bare number is an `int` if it fits one.
    pub fn sized(self) -> Integer {
        match self.bits {
            None if self.fits(32) => Integer { value: (self.value as i32).into(), bits: Some(32) },
            _ => Integer { bits: self.bits.or(Some(64)), ..self },
        }
    }
}

/// An operand, as far as the choice of a register depends on it.
#[derive(Clone, Copy)]
pub struct Value {
    pub bits: u32,
    /// `None` for a constant or a generic register.
    pub class: Option<ClassId>,
}

/// What a code other than an immediate's asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Class,
    Register(&'static str),
    Memory,
    /// An address that is not accessed.
    Address,
}

/// What a code for constants makes of an integer.
pub struct Immediate {
    /// What the code takes, as in "a number from 0 to 31".
    pub wanted: &'static str,
    /// `None` if the integer is not such.
    pub operand: Option<Arg>,
    pub takes_symbols: bool,
    /// llc marks the asm `mayload`.
    pub may_load: bool,
}

impl Immediate {
    pub(super) fn number(wanted: &'static str, holds: bool, value: i64) -> Immediate {
        Immediate { wanted, operand: holds.then_some(Arg::Imm(value)), takes_symbols: false, may_load: false }
    }

    pub(super) fn symbol() -> Immediate {
        Immediate { wanted: "a symbol", operand: None, takes_symbols: true, may_load: true }
    }

    pub(super) fn loading(self) -> Immediate {
        Immediate { may_load: true, ..self }
    }
}

/// Why a code or a register cannot take a value.
#[derive(Clone, Copy)]
pub enum Unfit {
    Lacks(&'static str),
    Kind,
}

/// The name of a class.
pub(super) type Fit = Result<String, Unfit>;

/// How a value gets from a register of one class to one of another.
pub enum Conversion {
    Copy,
    /// It is first widened to this class, or narrowed from it at the end.
    Through(&'static str),
    None,
}

/// An instruction that defines a new register. [`Arg::Other`] is the result of the one before it, or what the
/// first starts from.
pub struct Step {
    pub opcode: &'static str,
    pub class: &'static str,
    pub sources: Vec<Arg>,
}

pub(super) fn step(opcode: &'static str, class: &'static str, sources: &[Arg]) -> Step {
    Step { opcode, class, sources: sources.to_vec() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Register,
    StackObject,
    Symbol,
    /// The address of a symbol is loaded from the GOT, by an operand with the target flag `flag`.
    TableEntry {
        flag: &'static str,
        offset: i64,
    },
}

/// What decides how code gets at a symbol.
#[derive(Clone, Copy)]
pub struct Reach {
    /// Another module may define or override it.
    pub is_preemptible: bool,
    /// It comes from a DLL.
    pub is_imported: bool,
    /// It may lie more than 2 GiB away.
    pub is_far: bool,
    pub is_pic: bool,
}

/// The operands of a memory group. [`Arg::Other`] is the base, after the steps.
pub struct Address {
    pub steps: Vec<Step>,
    pub operands: Vec<Arg>,
}

/// What `TargetLowering` says about the constraints of inline asm. With the defaults, every constraint string is
/// refused; the INLINEASM that llc writes has none.
pub trait Rules {
    /// The class codes that take a value in the kind of register that it is in, the one for integers first.
    fn natural_codes(&self) -> &'static [&'static str] {
        &[]
    }

    /// `code` comes without `^` or `@3`.
    fn code(&self, _code: &str) -> Option<Code> {
        None
    }

    fn class(&self, _: &Subtarget, _code: &str, _: Value) -> Fit {
        Err(Unfit::Kind)
    }

    /// `None` if `code` is not one of the target's own codes for constants.
    fn immediate(&self, _: &Subtarget, _code: &str, _: Integer) -> Option<Immediate> {
        None
    }

    /// The register that asm calls `name`, where MIR calls it something else. The name is in lower case.
    fn alias(&self, _: &Subtarget, _name: &str) -> Option<PhysReg> {
        None
    }

    /// The usual names, to suggest one of.
    fn spellings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The names that may be clobbered to no effect.
    fn idle_clobbers(&self) -> &'static [&'static str] {
        &["cc"]
    }

    /// The feature without which there is no part of `reg`, if the subtarget lacks it.
    fn lacks(&self, _: &Subtarget, _: PhysReg) -> Option<&'static str> {
        None
    }

    /// The class in which `reg` is found at the width of `value`.
    fn class_around(&self, _: &Subtarget, _: PhysReg, _: Value) -> Fit {
        Err(Unfit::Kind)
    }

    /// Whether clobbering an input in `reg` is the way to say that the asm consumes it.
    fn is_popped(&self, _: &Subtarget, _reg: PhysReg) -> bool {
        false
    }

    fn conversion(&self, _: &Subtarget, _from: ClassId, _to: ClassId) -> Conversion {
        Conversion::None
    }

    /// What puts the low `bits` bits of `value` in a general register. Empty if none is that wide.
    fn constant(&self, _: &Subtarget, _bits: u32, _value: i64) -> Vec<Step> {
        Vec::new()
    }

    fn address(&self, _: &Subtarget, _: Base) -> Option<Address> {
        None
    }

    /// The base of an address `offset` bytes after a symbol, or why there is none.
    fn symbol_base(&self, _: &Subtarget, _: Reach, _offset: i64) -> Result<Base, &'static str> {
        Ok(Base::Symbol)
    }
}

impl Subtarget {
    pub fn asm_rules(&self) -> &'static dyn Rules {
        self.hooks
    }

    /// The class of a [`Code::Class`].
    pub fn asm_class(&self, code: &str, value: Value) -> Result<ClassId, Unfit> {
        self.class(&self.asm_rules().class(self, code, value)?).ok_or(Unfit::Kind)
    }

    pub fn asm_immediate(&self, code: &str, number: Integer) -> Option<Immediate> {
        let value = if number.bits == Some(1) { -number.value } else { number.value };
        match code {
            "n" => Some(Immediate::number("a number", true, value)),
            "i" => Some(Immediate {
                takes_symbols: true,
                ..Immediate::number("a number or a symbol", true, value).loading()
            }),
            // A target may have taken this letter for a class.
            "s" if self.asm_rules().code(code).is_none() => Some(Immediate::symbol()),
            _ => self.asm_rules().immediate(self, code, number),
        }
    }

    /// The register that `{name}` means. MIR's own names are taken too.
    pub fn asm_register(&self, name: &str) -> Option<PhysReg> {
        let name = name.to_ascii_lowercase();
        self.asm_rules().alias(self, &name).or_else(|| self.reg(&name))
    }

    /// The register that starts where `reg` does and is as wide as `value`, and its class.
    pub fn asm_register_for(&self, reg: PhysReg, value: Value) -> Result<(PhysReg, ClassId), Unfit> {
        let rules = self.asm_rules();
        let exists = |reg| rules.lacks(self, reg).map_or(Ok(reg), |feature| Err(Unfit::Lacks(feature)));
        let class = self.class(&rules.class_around(self, exists(reg)?, value)?).ok_or(Unfit::Kind)?;
        let start = |reg| self.pieces(reg).first().map(|piece| (piece.whole.unit, piece.start));
        let lowest = start(reg).map(|(unit, _)| (unit, 0));
        let others =
            self.members(class).iter().copied().filter(|&other| self.overlap(other, reg) || start(reg) != lowest);
        let found = self
            .class_contains(class, reg)
            .then_some(reg)
            .or_else(|| others.into_iter().find(|&other| start(other) == lowest));
        Ok((exists(found.ok_or(Unfit::Kind)?)?, class))
    }

    /// Whether `reg` overlaps a register of the class `name`.
    pub(super) fn lies_in(&self, reg: PhysReg, name: &str) -> bool {
        let Some(class) = self.listed(name, Target::class) else { return false };
        let first = self.pieces(reg).first().map(|piece| piece.whole.reg);
        self.class_contains(class, reg) || first.is_some_and(|whole| self.class_contains(class, whole))
    }

    /// The first of `banks` that holds the registers of `class`. A bank is named by the class of its widest registers.
    pub(super) fn bank_of(&self, class: ClassId, banks: &[&'static str]) -> Option<&'static str> {
        let &reg = self.members(class).first()?;
        banks.iter().copied().find(|bank| self.lies_in(reg, bank))
    }

    pub(super) fn needs(&self, feature: &'static str) -> Result<(), Unfit> {
        if self.has(feature) { Ok(()) } else { Err(Unfit::Lacks(feature)) }
    }
}

impl Value {
    pub(super) fn is_in(self, target: &Subtarget, bank: &'static str) -> bool {
        self.class.is_some_and(|class| target.bank_of(class, &[bank]).is_some())
    }
}

/// `prefix0` up to `prefix{count - 1}`.
pub(super) fn numbered(prefix: &str, count: u32) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("{prefix}{number}"))
}

pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(' ').map(str::to_string)
}
