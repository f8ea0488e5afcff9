//! Inline assembly: its text with the operands put in.

use std::fmt::Write;

use super::Lowering;
use crate::backend::emit::statement::{Address, Argument, Arguments, Expression, Label, Statement};
use crate::backend::emit::text::Spelling;
use crate::backend::emit::x86;
use crate::mir::inline_asm::{self, Extra, Kind};
use crate::mir::{InstId, Operand, SymbolKind, names};
use crate::support::Diagnostic;
use crate::target::{PhysReg, Syntax};

/// Each modifier that names another part of a register, with the class that has such parts.
const RESIZINGS: [(&str, &str); 8] = [
    ("b", "gr8"),
    ("h", "gr8_abcd_h"),
    ("w", "gr16"),
    ("k", "gr32"),
    ("q", "gr64"),
    ("x", "vr128x"),
    ("t", "vr256x"),
    ("g", "vr512"),
];

impl Lowering<'_> {
    pub(super) fn inline_asm(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        let first =
            if let Some(&Operand::Symbol(symbol)) = self.function.ops(inst).first() { Some(symbol) } else { None };
        let Some(SymbolKind::External(spelling)) = first.map(|symbol| &self.function.symbols[symbol].kind) else {
            return Err("inline assembly must start with its text".into());
        };
        let template = String::from_utf8(names::decode(spelling).into_owned());
        let template = template.map_err(|_| "the text of this inline assembly is not UTF-8")?;
        let is_intel = inline_asm::extra(self.function, inst).contains(Extra::INTEL_DIALECT);
        let syntax = if is_intel { Syntax::Intel } else { Syntax::Att };
        let text = self.substituted(inst, &template, syntax)?;
        self.writer.write(Statement::Remark(format_args!("\t#APP")));
        self.writer.assembly(&text, syntax)?;
        self.writer.write(Statement::Remark(format_args!("\t#NO_APP")));
        Ok(())
    }

    /// `$(a$|b$)` is `a` in AT&T's dialect and `b` in Intel's.
    fn substituted(&self, inst: InstId, template: &str, syntax: Syntax) -> Result<String, Diagnostic> {
        let (mut text, mut rest, mut alternative) = (String::new(), template, None);
        loop {
            let is_shown = alternative.is_none_or(|number| number == syntax as usize);
            let (plain, escape) = rest.split_once('$').map_or((rest, None), |(plain, after)| (plain, Some(after)));
            text.push_str(if is_shown { plain } else { "" });
            let Some(escape) = escape else { return Ok(text) };
            let digits = escape.bytes().take_while(u8::is_ascii_digit).count();
            let length = match escape.as_bytes().first() {
                Some(b'{') => escape.find('}').ok_or("Unterminated ${:foo} operand in inline asm string")? + 1,
                Some(b'$' | b'(' | b'|' | b')') => 1,
                _ if digits > 0 => digits,
                _ => return Err(format!("Bad $ operand number in inline asm string: '{template}'").into()),
            };
            rest = &escape[length..];
            match &escape[..length] {
                "(" => alternative = Some(0),
                "|" if alternative.is_none() => text.push('|'),
                "|" => alternative = alternative.map(|number| number + 1),
                ")" => alternative = None,
                _ if !is_shown => {}
                "$" => text.push_str(if syntax == Syntax::Att { "$" } else { "" }),
                reference => {
                    let reference = reference.trim_matches(['{', '}']);
                    let invalid = || format!("invalid operand in inline asm: '${{{reference}}}' in '{template}'");
                    self.substitute(inst, reference, &mut Spelling::new(&mut text, syntax))?.ok_or_else(invalid)?;
                }
            }
        }
    }

    /// `reference` is `N`, `N:modifier` or `:word`. `None` if it means nothing.
    fn substitute(&self, inst: InstId, reference: &str, out: &mut Spelling) -> Result<Option<()>, Diagnostic> {
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        if number.is_empty() {
            // No two pairs of a function and an instruction have the same number.
            let diagonal = u64::from(self.number) + u64::from(inst.raw());
            return Ok(match modifier {
                "uid" => write!(out.text, "{}", diagonal * (diagonal + 1) / 2 + u64::from(inst.raw())).ok(),
                "comment" => out.text.write_str("#").ok(),
                "private" => out.text.write_str(".L").ok(),
                _ => None,
            });
        }
        let group = number.parse().ok().and_then(|number| inline_asm::groups(self.function, inst).nth(number));
        let Some((start, word)) = group else { return Ok(None) };
        let operands = self.function.ops(inst)[start + 1..].iter().take(word.operand_count());
        let arguments = operands.map(|operand| self.argument(operand)).collect::<Result<Arguments, _>>()?;
        Ok(match (word.kind(), arguments.first()) {
            (Some(Kind::Memory | Kind::Function), _) if arguments.len() > 1 => {
                Address::of(&arguments).and_then(|address| memory(address, modifier, out))
            }
            (_, Some(&Argument::Register(Some(reg)))) => register(reg, modifier, out),
            (_, Some(Argument::Value(expression))) => value(expression, modifier, out),
            _ => None,
        })
    }
}

fn register(mut reg: PhysReg, modifier: &str, out: &mut Spelling) -> Option<()> {
    let target = x86();
    let is_general =
        target.class("gr64").is_some_and(|all| target.members(all).iter().any(|&it| target.covers(it, reg)));
    let size = if modifier == "V" && is_general { "q" } else { modifier };
    if let Some((_, class)) = RESIZINGS.iter().find(|entry| entry.0 == size) {
        let whole =
            ["gr64", "vr512"].iter().flat_map(|class| target.class(class)).flat_map(|class| target.members(class));
        let whole = *whole.into_iter().find(|&&whole| target.covers(whole, reg))?;
        let is_high = |part: PhysReg| target.reg_name(part).ends_with('h');
        let mut parts = target.members(target.class(class)?).iter().copied();
        reg = parts.find(|&part| target.covers(whole, part) && is_high(part) == (modifier == "h"))?;
    }
    let (before, after) = match modifier {
        "a" if out.syntax == Syntax::Intel => ("[", "]"),
        "a" => ("(", ")"),
        "A" => ("*", ""),
        "n" => ("-", ""),
        "V" => return out.text.write_str(target.reg_name(reg)).ok(),
        "" | "c" | "P" => ("", ""),
        _ => RESIZINGS.iter().any(|entry| entry.0 == modifier).then_some(("", ""))?,
    };
    out.push(before).register(reg).push(after);
    Some(())
}

fn value(value: &Expression, modifier: &str, out: &mut Spelling) -> Option<()> {
    let is_block = matches!(value.label, Some(Label::Block(..) | Label::Temporary(_)));
    match (modifier, value.as_number()) {
        ("n", Some(number)) => out.expression(&number.wrapping_neg().into()),
        ("s", Some(number)) => out.expression(&(32_i64.wrapping_sub(number) & 31).into()),
        ("a", None) if !is_block => {
            out.address(&Address { base: x86().reg("rip"), scale: 1, index: None, displacement: value, segment: None })
        }
        ("a" | "c" | "p" | "P" | "l", _) => out.expression(value),
        _ if is_block => out.expression(value),
        _ if modifier.is_empty() || RESIZINGS.iter().any(|entry| entry.0 == modifier) => {
            let sigil = if out.syntax == Syntax::Att { "$" } else { "" };
            out.push(sigil).immediate(value)
        }
        _ => return None,
    };
    Some(())
}

fn memory(address: Address, modifier: &str, out: &mut Spelling) -> Option<()> {
    let upper_half = Expression { offset: address.displacement.offset.wrapping_add(8), ..address.displacement.clone() };
    match modifier {
        "H" => out.address(&Address { displacement: &upper_half, ..address }),
        // Only Intel's dialect leaves anything out, and only the base beside a symbol.
        "P" if out.syntax == Syntax::Intel && address.displacement.label.is_some() => {
            out.address(&Address { base: None, ..address })
        }
        "" | "P" | "a" | "b" | "h" | "w" | "k" | "q" => out.address(&address),
        _ => return None,
    };
    Some(())
}
