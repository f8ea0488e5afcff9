//! The operand of `CFI_INSTRUCTION`.

use super::lexer::Kind;
use super::parser::Parser;
use super::{Read, fail};
use crate::mir::{Cfi, Operand, Sort};
use crate::target::PhysReg;

impl Parser<'_, '_> {
    /// What reads the arguments of `directive`, if it is one.
    fn cfi_reader(directive: &str) -> Option<fn(&mut Self) -> Read<Cfi>> {
        Some(match directive {
            "def_cfa" => |it| Ok(Cfi::DefCfa(it.cfi_register()?, it.comma()?.cfi_offset()?)),
            "def_cfa_register" => |it| it.cfi_register().map(Cfi::DefCfaRegister),
            "def_cfa_offset" => |it| it.cfi_offset().map(Cfi::DefCfaOffset),
            "adjust_cfa_offset" => |it| it.cfi_offset().map(Cfi::AdjustCfaOffset),
            "llvm_def_aspace_cfa" => |it| {
                Ok(Cfi::DefAddressSpaceCfa(it.cfi_register()?, it.comma()?.cfi_offset()?, it.comma()?.cfi_space()?))
            },
            "offset" => |it| Ok(Cfi::Offset(it.cfi_register()?, it.comma()?.cfi_offset()?)),
            "rel_offset" => |it| Ok(Cfi::RelOffset(it.cfi_register()?, it.comma()?.cfi_offset()?)),
            "register" => |it| Ok(Cfi::Register(it.cfi_register()?, it.comma()?.cfi_register()?)),
            "restore" => |it| it.cfi_register().map(Cfi::Restore),
            "undefined" => |it| it.cfi_register().map(Cfi::Undefined),
            "same_value" => |it| it.cfi_register().map(Cfi::SameValue),
            "remember_state" => |_| Ok(Cfi::RememberState),
            "restore_state" => |_| Ok(Cfi::RestoreState),
            "window_save" => |_| Ok(Cfi::WindowSave),
            "negate_ra_sign_state" => |_| Ok(Cfi::NegateRaSignState),
            "negate_ra_sign_state_with_pc" => |_| Ok(Cfi::NegateRaSignStateWithPc),
            "escape" => Self::cfi_escape,
            _ => return None,
        })
    }

    pub fn is_at_cfi(&self) -> bool {
        Self::cfi_reader(self.token.text).is_some()
    }

    pub fn cfi_operand(&mut self) -> Read<Operand> {
        let read = Self::cfi_reader(self.token.text).expect("the caller has seen a directive");
        let start = self.ahead();
        self.advance()?;
        let directive = read(self)?;
        if self.function.has_unknown(Sort::Register) && self.names_unknown_register(self.since(start)) {
            self.start(start)?;
            return self.unknown_line();
        }
        Ok(Operand::Cfi(self.function.cfi.push(directive)))
    }

    fn names_unknown_register(&self, directive: &str) -> bool {
        let mut registers = directive.split([' ', ',']).filter_map(|word| word.strip_prefix('$'));
        registers.any(|name| self.function.target.reg(name).is_none())
    }

    fn comma(&mut self) -> Read<&mut Self> {
        self.expect(b',')?;
        Ok(self)
    }

    fn cfi_register(&mut self) -> Read<PhysReg> {
        if self.token.kind != Kind::PhysicalRegister {
            return self.fail("expected a cfi register");
        }
        let (at, reg) = (self.token.text, self.named_register()?);
        if self.function.is_unknown_reg(reg) {
            return Ok(reg);
        }
        self.function.target.unwind_register(reg).map_or_else(|| fail(at, "invalid DWARF register"), Ok)
    }

    fn cfi_offset(&mut self) -> Read<i64> {
        let at = self.token.text;
        let offset = self.take(Kind::Integer, "expected a cfi offset")?.parse::<i32>();
        offset.map(i64::from).or_else(|_| fail(at, "expected a 32 bit integer (the cfi offset is too large)"))
    }

    fn cfi_space(&mut self) -> Read<u32> {
        if self.token.kind != Kind::Integer {
            return self.fail("expected a cfi address space literal");
        }
        self.unsigned("expected an unsigned integer (cfi address space)")
    }

    fn cfi_escape(&mut self) -> Read<Cfi> {
        let mut bytes = Vec::new();
        while bytes.is_empty() || self.eat(b',')? {
            let digits = self.take(Kind::Hex, "expected a hexadecimal literal")?;
            let Ok(byte) = u8::from_str_radix(&digits[2..], 16) else {
                return fail(digits, "expected a 8-bit integer (too large)");
            };
            bytes.push(byte);
        }
        Ok(Cfi::Escape(bytes.into()))
    }
}
