//! Register operands, with their flags, classes and types.

use super::lexer::Kind;
use super::parser::Parser;
use super::yaml::Node;
use super::{Read, fail};
use crate::mir::{Operand, Reg, RegFlags, Sort, Type, VReg, VRegInfo, VRegKind};
use crate::target::{BankId, PhysReg, SubIdx};

#[inline]
fn flag_named(word: &str) -> Option<RegFlags> {
    Some(match word {
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "def" => RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "killed" => RegFlags::KILL,
        "undef" => RegFlags::UNDEF,
        "internal" => RegFlags::INTERNAL,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "debug-use" => RegFlags::DEBUG,
        "renamable" => RegFlags::RENAMABLE,
        _ => return None,
    })
}

impl<'a> Parser<'_, 'a> {
    #[inline]
    pub fn at_register(&self) -> bool {
        match self.token.kind {
            Kind::VirtualRegister | Kind::PhysicalRegister => true,
            Kind::Word => self.token.text == "_" || flag_named(self.token.text).is_some(),
            _ => false,
        }
    }

    fn add_vreg(&mut self, spelling: &'a str, name: &'a str) -> VReg {
        self.function.vregs.push(VRegInfo { name, spelling, ..VRegInfo::default() })
    }

    /// Registers are numbered in the order of their first mention, as in llc.
    #[inline(always)]
    pub fn numbered_vreg(&mut self, number: u32, spelling: &'a str) -> VReg {
        self.scope.vregs.get(number).unwrap_or_else(|| {
            let reg = self.add_vreg(spelling, "");
            self.scope.vregs.insert(number, reg);
            reg
        })
    }

    pub fn virtual_register(&mut self) -> Read<VReg> {
        let spelling = self.token.value;
        let reg = if self.token.kind != Kind::VirtualRegister {
            return self.fail("expected a virtual register");
        } else if spelling.as_bytes()[0].is_ascii_digit() {
            let Ok(number) = spelling.parse() else { return self.fail("expected 32-bit integer (too large)") };
            self.numbered_vreg(number, spelling)
        } else if let Some(&reg) = self.scope.named_vregs.get(spelling) {
            reg
        } else {
            let reg = self.add_vreg(spelling, spelling);
            self.scope.named_vregs.insert(spelling, reg);
            reg
        };
        self.advance().map(|()| reg)
    }

    pub fn named_register(&mut self) -> Read<PhysReg> {
        if self.token.kind != Kind::PhysicalRegister {
            return self.fail("expected a named register");
        }
        let Some(reg) = self.function.target.reg(self.token.value) else {
            let message = format!("unknown register name '{}'", self.token.value);
            if self.token.value == "noreg" {
                return self.fail(message);
            }
            return self.unknown_token(Sort::Register, self.function.target.reg_names().count(), &message).map(PhysReg);
        };
        self.advance().map(|()| reg)
    }

    pub fn named_register_in(&mut self, node: Node<'_, 'a>) -> Read<PhysReg> {
        self.whole(node.raw()?, "register reference", Self::named_register)
    }

    #[inline]
    pub fn register(&mut self, expectation: &str) -> Read<Reg> {
        match self.token.kind {
            Kind::VirtualRegister => self.virtual_register().map(Reg::Virt),
            _ if matches!(self.token.text, "$noreg" | "_") => self.advance().map(|()| Reg::None),
            Kind::PhysicalRegister => self.named_register().map(Reg::Phys),
            _ => self.fail(expectation),
        }
    }

    pub fn register_operand(&mut self, mut flags: RegFlags) -> Read<Operand> {
        while self.token.kind == Kind::Word
            && let Some(flag) = flag_named(self.token.text)
        {
            if flags.contains(flag) {
                return self.fail(format!("duplicate '{}' register flag", self.word()));
            }
            flags |= flag;
            self.advance()?;
        }
        let reg = self.register("expected a register after register flags")?;
        let mut sub = SubIdx::NONE;
        if self.eat(b'.')? {
            sub = self.subregister_index()?;
            if reg.virt().is_none() {
                return self.fail("subregister index expects a virtual register");
            }
        }
        if self.at(b':') {
            let Some(reg) = reg.virt() else {
                return self.fail("register class specification expects a virtual register");
            };
            self.advance()?;
            self.class_or_bank(reg)?;
        }
        let is_def = flags.contains(RegFlags::DEF);
        if self.eat(b'(')? {
            self.tie_or_type(reg, is_def)?;
        } else if is_def
            && reg
                .virt()
                .is_some_and(|reg| matches!(self.function.vregs[reg].kind, VRegKind::Generic | VRegKind::Bank(_)))
        {
            return self.fail("generic virtual registers must have a type");
        }
        if flags.contains(if is_def { RegFlags::KILL } else { RegFlags::DEAD }) {
            return self.fail(if is_def {
                "cannot have a killed def operand"
            } else {
                "cannot have a dead use operand"
            });
        }
        Ok(Operand::reg(reg, sub, flags))
    }

    fn subregister_index(&mut self) -> Read<SubIdx> {
        match self.function.target.sub_index(self.word()) {
            Some(index) => self.advance().map(|()| index),
            None if self.word().is_empty() => self.fail("expected a subregister index after '.'"),
            None => self.unknown_sub_index(&format!("use of unknown subregister index '{}'", self.word())),
        }
    }

    pub fn unknown_sub_index(&mut self, message: &str) -> Read<SubIdx> {
        self.unknown_token(Sort::SubIndex, self.function.target.sub_names().count(), message).map(SubIdx)
    }

    pub fn unknown_class(&mut self, name: &'a str, at: &str, message: &str) -> Read<u16> {
        self.unknown(Sort::Class, name, at, 0..u16::MAX.into(), message)
    }

    pub fn register_kind(&self, name: &str) -> Option<VRegKind> {
        let target = &self.function.target;
        let bank = || target.bank_names().find(name).map(|bank| VRegKind::Bank(BankId(bank)));
        target.class(name).map(VRegKind::Class).or_else(bank).or((name == "_").then_some(VRegKind::Generic))
    }

    fn class_or_bank(&mut self, reg: VReg) -> Read<()> {
        if let VRegKind::Class(known) = self.function.vregs[reg].kind
            && self.function.target.class_names().bytes(known.0.into()) == self.token.text.as_bytes()
        {
            return self.advance();
        }
        let kind = match self.register_kind(self.word()) {
            Some(kind) => kind,
            None if self.word().is_empty() => return self.fail("expected a register class or register bank name"),
            None => {
                let message = "expected '_', register class, or register bank name";
                self.unknown_class(self.word(), self.token.text, message).map(VRegKind::Foreign)?
            }
        };
        match (std::mem::replace(&mut self.function.vregs[reg].kind, kind), kind) {
            (earlier, _) if earlier == kind || earlier == VRegKind::Unknown => self.advance(),
            (VRegKind::Class(earlier), VRegKind::Class(_)) => self.fail(format!(
                "conflicting register classes, previously: {}",
                self.function.target.class_title(earlier)
            )),
            (VRegKind::Foreign(_), _) | (_, VRegKind::Foreign(_)) => self.fail("conflicting register classes"),
            (VRegKind::Class(_), _) => self.fail("register bank specification on normal register"),
            (_, VRegKind::Class(_)) => self.fail("register class specification on generic register"),
            _ => self.fail("conflicting generic register banks"),
        }
    }

    /// What follows a register in parentheses, after the opening one.
    fn tie_or_type(&mut self, reg: Reg, is_def: bool) -> Read<()> {
        const NEITHER: &str = "expected tied-def or low-level type after '('";
        if !is_def && self.eat_word("tied-def")? {
            let def = self.unsigned(NEITHER)?;
            self.ties.push((self.operands.len(), def));
            return self.expect(b')');
        }
        if is_def && reg.virt().is_none() {
            return self.fail("unexpected type on physical register");
        }
        let ty = if is_def { self.generic_type()? } else { self.generic_type().or_else(|_| self.fail(NEITHER))? };
        let Some(reg) = reg.virt() else { return self.fail("unexpected type on physical register") };
        self.expect(b')')?;
        if self.function.vregs[reg].ty.replace(ty).is_some_and(|earlier| earlier != ty) {
            return self.fail("inconsistent type for generic virtual register");
        }
        Ok(())
    }

    pub fn generic_type(&mut self) -> Read<Type> {
        let start = self.token.text;
        if self.word().starts_with(['s', 'p']) {
            return self.element_type(false);
        }
        if !self.eat(b'<')? {
            return fail(
                start,
                "expected sN, pA, <M x sN>, <M x pA>, <vscale x M x sN>, or <vscale x M x pA> for GlobalISel type",
            );
        }
        let scalable = self.eat_word("vscale")?;
        if scalable && !self.eat_word("x")? {
            return self.fail("expected <vscale x M x sN> or <vscale x M x pA>");
        }
        let malformed = || match scalable {
            true => fail(start, "expected <vscale x M x sN> or <vscale M x pA> for vector type"),
            false => fail(start, "expected <M x sN> or <M x pA> for vector type"),
        };
        if self.token.kind != Kind::Integer {
            return malformed();
        }
        let Some(count) = self.token.text.parse().ok().filter(|&count: &u16| count != 0) else {
            return self.fail("invalid number of vector elements");
        };
        self.advance()?;
        if !self.eat_word("x")? || !self.word().starts_with(['s', 'p']) {
            return malformed();
        }
        let element = self.element_type(true)?;
        let elements = Some(count).filter(|&count| count > 1 || scalable);
        if self.eat(b'>')? { Ok(Type { elements, scalable, ..element }) } else { malformed() }
    }

    fn element_type(&mut self, in_vector: bool) -> Read<Type> {
        let (letter, digits) = self.word().split_at(1);
        if !crate::ir::names::is_number(digits) {
            return self.fail("expected integers after 's'/'p' type character");
        }
        let ty = match (letter, digits.parse::<u32>()) {
            ("p", Ok(space @ ..0x100_0000)) => {
                Type { address_space: Some(space), ..Type::scalar(self.module.pointer_bits(space)) }
            }
            ("p", _) => return self.fail("invalid address space number"),
            (_, Ok(bits @ ..0x1_0000)) if bits != 0 || !in_vector => Type::scalar(bits),
            _ if in_vector => return self.fail("invalid size for scalar element in vector"),
            _ => return self.fail("invalid size for scalar type"),
        };
        self.advance().map(|()| ty)
    }
}
