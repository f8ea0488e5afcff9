//! The operand of `CFI_INSTRUCTION`.

use std::borrow::Cow;

use super::lexer::Kind;
use super::parser::Parser;
use super::{Read, fail};

#[derive(Clone, Copy)]
enum Argument {
    Register,
    Offset,
    AddressSpace,
    Bytes,
}

fn arguments(directive: &str) -> Option<&'static [Argument]> {
    use Argument::{AddressSpace, Bytes, Offset, Register};
    Some(match directive {
        "same_value" | "def_cfa_register" | "restore" | "undefined" => &[Register],
        "offset" | "rel_offset" | "def_cfa" => &[Register, Offset],
        "def_cfa_offset" | "adjust_cfa_offset" => &[Offset],
        "llvm_def_aspace_cfa" => &[Register, Offset, AddressSpace],
        "register" => &[Register, Register],
        "escape" => &[Bytes],
        "remember_state"
        | "restore_state"
        | "window_save"
        | "negate_ra_sign_state"
        | "negate_ra_sign_state_with_pc" => &[],
        _ => return None,
    })
}

pub fn is_directive(word: &str) -> bool {
    arguments(word).is_some()
}

impl<'a> Parser<'_, 'a> {
    pub fn cfi_directive(&mut self) -> Read<Cow<'a, str>> {
        let directive = self.token.text;
        self.advance()?;
        let mut texts = Vec::new();
        for &argument in arguments(directive).unwrap_or_default() {
            if !texts.is_empty() {
                self.expect(b',')?;
            }
            texts.push(self.cfi_argument(argument)?);
        }
        Ok(self.spelled_since(directive, format!("{directive} {}", texts.join(", "))))
    }

    fn cfi_argument(&mut self, argument: Argument) -> Read<String> {
        let at = self.token.text;
        match argument {
            Argument::Register if self.token.kind != Kind::PhysicalRegister => self.fail("expected a cfi register"),
            Argument::Register => {
                let (reg, target) = (self.named_register()?, &self.function.target);
                target
                    .unwind_register(reg)
                    .map_or_else(|| fail(at, "invalid DWARF register"), |reg| Ok(format!("${}", target.reg_name(reg))))
            }
            Argument::Offset => {
                let offset = self.take(Kind::Integer, "expected a cfi offset")?.parse::<i32>();
                offset.map_or_else(
                    |_| fail(at, "expected a 32 bit integer (the cfi offset is too large)"),
                    |offset| Ok(offset.to_string()),
                )
            }
            Argument::AddressSpace if self.token.kind != Kind::Integer => {
                self.fail("expected a cfi address space literal")
            }
            Argument::AddressSpace => {
                self.unsigned("expected an unsigned integer (cfi address space)").map(|space| space.to_string())
            }
            Argument::Bytes => {
                let mut bytes = Vec::new();
                while bytes.is_empty() || self.eat(b',')? {
                    let digits = self.take(Kind::Hex, "expected a hexadecimal literal")?;
                    let Ok(byte) = u8::from_str_radix(&digits[2..], 16) else {
                        return fail(digits, "expected a 8-bit integer (too large)");
                    };
                    bytes.push(format!("{byte:#04x}"));
                }
                Ok(bytes.join(", "))
            }
        }
    }
}
