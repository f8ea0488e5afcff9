//! Opcodes that do the same in fewer bytes for some operands. They are found by LLVM's way of naming them.

use std::sync::{LazyLock, OnceLock};

use crate::backend::emit::statement::{Argument, Arguments};
use crate::backend::emit::x86;
use crate::target::{Encoding, Opcode, Role, Subtarget};

/// When another opcode applies.
#[derive(Clone, Copy)]
enum Rule {
    /// The immediate has this value, which the other implies.
    Implies(i64),
    /// The immediate fits a byte.
    ByteImmediate,
    /// Every register is the accumulator, which the other implies.
    Accumulator,
    /// The last register is above 7, which only the long VEX prefix can say there. The other has it elsewhere.
    Reversed,
    /// Likewise, and the two sources may change places.
    Commuted,
}

type Rules = Box<[(Rule, Opcode)]>;

/// By opcode.
static RULES: LazyLock<Box<[OnceLock<Rules>]>> =
    LazyLock::new(|| (0..x86().opcode_names().count()).map(|_| OnceLock::new()).collect());

/// The opcode to use. `arguments` become its own.
pub fn shorten(target: &Subtarget, opcode: Opcode, arguments: &mut Arguments) -> Opcode {
    let rules = RULES[usize::from(opcode.0)].get_or_init(|| rules_of(opcode));
    let mut applied = rules.iter().filter(|(rule, _)| rule.apply(target, opcode, arguments));
    applied.next().map_or(opcode, |&(_, other)| other)
}

fn rules_of(opcode: Opcode) -> Rules {
    let Some(encoding) = Encoding::of(opcode) else { return Rules::default() };
    let name = x86().opcode_name(opcode);
    let mut rules = Vec::new();
    let mut add = |rule: Rule, other: &str| {
        rules.extend(x86().opcode(other).filter(|&other| Encoding::of(other).is_some()).map(|other| (rule, other)));
    };
    if let Some(stem) = name.trim_end_matches("32").strip_suffix('i') {
        add(Rule::Implies(1), &format!("{stem}1"));
        // Byte operations have such a twin too, which saves nothing and is invalid in 64-bit mode.
        if !stem.contains('8') {
            add(Rule::ByteImmediate, &format!("{stem}i8"));
        }
        if let Some(stem) = stem.strip_suffix('r').filter(|stem| !stem.starts_with("MOV")) {
            let bits = stem.trim_start_matches(char::is_alphabetic);
            add(Rule::Accumulator, &format!("{stem}i{}", if bits == "64" { "32" } else { bits }));
        }
    }
    if let Some((stem, mask)) = name.strip_prefix("VPCMP").and_then(|rest| rest.rsplit_once('i')) {
        add(Rule::Implies(0), &format!("VPCMPEQ{stem}{mask}"));
        add(Rule::Implies(6), &format!("VPCMPGT{stem}{mask}"));
    }
    let extensions = [("MOVSX16rr8", "CBW"), ("MOVSX32rr16", "CWDE"), ("MOVSX64rr32", "CDQE")];
    for entry in extensions.iter().filter(|entry| entry.0 == name) {
        add(Rule::Accumulator, entry.1);
    }
    // The probe's registers are low, so its prefix is short if any can be.
    let has_short_vex = encoding.form(|_| Some(0)).is_some_and(|form| form.probe()[0] == 0xc5);
    if has_short_vex && encoding.operands().iter().all(|operand| operand.role() != Role::Address) {
        add(Rule::Reversed, &format!("{name}_REV"));
        add(Rule::Commuted, name);
    }
    rules.into()
}

impl Rule {
    /// Changes `arguments` only if it applies.
    fn apply(self, target: &Subtarget, opcode: Opcode, arguments: &mut Arguments) -> bool {
        let immediate = arguments.last().and_then(Argument::number);
        let name = |argument: &Argument| argument.register().map(|reg| target.reg_name(reg));
        let is_high = |index: usize| {
            let number = arguments.get(index).and_then(name).and_then(|name| name.get(3..)?.parse::<u8>().ok());
            number.is_some_and(|number| number > 7)
        };
        match self {
            Rule::Implies(value) => immediate == Some(value) && arguments.pop().is_some(),
            Rule::ByteImmediate => immediate.is_some_and(|value| i8::try_from(value).is_ok()),
            Rule::Accumulator => {
                let applies = arguments.iter().filter_map(name).all(|name| matches!(name, "al" | "ax" | "eax" | "rax"));
                arguments.retain(|argument| !applies || argument.value().is_some());
                applies
            }
            Rule::Reversed => !is_high(0) && is_high(arguments.len().saturating_sub(1)),
            Rule::Commuted => {
                let mut ways = target.commutations(opcode, |index| arguments.get(index)?.number());
                let keeps_immediate =
                    |edit| matches!(edit, crate::target::ImmediateEdit::Set { value, .. } if Some(value) == immediate);
                let applies = is_high(2)
                    && !is_high(1)
                    && ways.any(|way| {
                        way.pair == (1, 2) && way.opcode == opcode && way.immediate.is_none_or(keeps_immediate)
                    });
                drop(ways);
                if applies {
                    arguments.swap(1, 2);
                }
                applies
            }
        }
    }
}
