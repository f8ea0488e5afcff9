//! Choosing one of the codes of each constraint, and checking ties.

use super::bind::{Given, Item};
use super::syntax::Role;
use super::{Fault, moves, names};
use crate::mir::{Function, Operand};
use crate::target::asm::{Code, Value};
use crate::target::{ClassId, PhysReg};

/// Any register of a class, or one of them.
#[derive(Clone, Copy)]
pub struct Registers {
    pub class: ClassId,
    pub fixed: Option<PhysReg>,
}

#[derive(Clone, Copy)]
pub enum Choice<'c> {
    Registers(Registers),
    /// To the output with this index, whose choice is `Registers` unless both stem from one `+`.
    Tied(usize),
    /// The operand is an address.
    Memory {
        code: &'c str,
        is_accessed: bool,
    },
    /// The value goes through a new stack object, as a register of `class`.
    Temporary {
        code: &'c str,
        class: ClassId,
        otherwise: Option<Registers>,
    },
    Immediate {
        operand: Operand,
        may_load: bool,
        otherwise: Option<Registers>,
    },
    /// `None` for what the subtarget does not have.
    Clobber(Option<PhysReg>),
    ClobberMemory,
}

impl<'c> Choice<'c> {
    /// The other choice that the constraint leaves, if this one is for no register.
    pub fn in_register(self) -> Option<Choice<'c>> {
        match self {
            Choice::Temporary { otherwise, .. } | Choice::Immediate { otherwise, .. } => {
                otherwise.map(Choice::Registers)
            }
            _ => None,
        }
    }
}

/// The cause is for an error about the constraint.
pub type Chosen<T> = Result<T, String>;

/// One for each item; `None` where there is a fault. Of the columns that `|` makes, the first without a fault is taken.
pub fn choose<'c>(function: &Function, items: &[Item<'c>], faults: &mut Vec<Fault>) -> Vec<Option<Choice<'c>>> {
    let clobbers: Vec<_> = items.iter().map(|item| clobber(function, item)).collect();
    let clobbered = clobbers
        .iter()
        .flatten()
        .flatten()
        .filter_map(|choice| if let Choice::Clobber(reg) = choice { *reg } else { None });
    let chooser = Chooser { function, items, clobbered: clobbered.collect() };
    let attempt = |column: usize| {
        let (mut choices, mut faults) = (Vec::new(), Vec::new());
        for (item, clobber) in items.iter().zip(&clobbers) {
            let chosen = clobber.clone().or_else(|| chooser.choose(item, column, &choices).transpose());
            choices
                .push(chosen.and_then(|chosen| chosen.map_err(|cause| faults.push(item.constraint.fault(cause))).ok()));
        }
        (choices, faults)
    };
    let columns = items.iter().map(|item| item.constraint.columns.len()).max().unwrap_or(0);
    let (choices, found) =
        (0..columns).map(attempt).find(|(_, faults)| faults.is_empty()).unwrap_or_else(|| attempt(0));
    faults.extend(found);
    choices
}

fn clobber<'c>(function: &Function, item: &Item) -> Option<Chosen<Choice<'c>>> {
    let code = item.constraint.columns.first().filter(|_| item.constraint.role == Role::Clobber)?[0];
    let (target, name) = (&function.target, names::in_braces(code)?);
    Some(match name {
        "memory" => Ok(Choice::ClobberMemory),
        _ if target.asm_register(name).is_none() && target.asm_rules().idle_clobbers().contains(&name) => {
            Ok(Choice::Clobber(None))
        }
        _ => names::register(target, name, &["memory", "cc"]).map(|reg| {
            let has_class = target.all_classes().any(|class| target.class_contains(class, reg));
            Choice::Clobber((has_class && target.asm_rules().lacks(target, reg).is_none()).then_some(reg))
        }),
    })
}

pub struct Chooser<'f, 'c> {
    pub function: &'f Function<'f>,
    items: &'f [Item<'c>],
    clobbered: Vec<PhysReg>,
}

impl<'c> Chooser<'_, 'c> {
    /// `None` where an earlier fault leaves nothing to say.
    fn choose(&self, item: &Item<'c>, column: usize, earlier: &[Option<Choice>]) -> Chosen<Option<Choice<'c>>> {
        let columns = &item.constraint.columns;
        let Some(codes) = columns.get(column).or(columns.last()) else { return Ok(None) };
        if let Some(output) = item.output {
            return self.tie(item, output, earlier);
        }
        for name in codes.iter().filter_map(|code| names::in_braces(code)) {
            names::register(&self.function.target, name, &[])?;
        }
        if let Some(number) = codes.iter().find(|code| code.starts_with(|first: char| first.is_ascii_digit())) {
            return self.spelled_tie(item, number, earlier);
        }
        if matches!(item.given, Given::Nothing) {
            return Ok(None);
        }
        let options: Vec<_> = codes.iter().map(|code| self.option(item, code)).collect();
        let best = |registers_only: bool| {
            let fit =
                options.iter().flatten().filter(|choice| !registers_only || matches!(choice, Choice::Registers(_)));
            fit.copied().min_by_key(|choice| self.rank(item, choice))
        };
        let Some(mut choice) = best(false) else {
            let causes = codes.iter().zip(options).filter_map(|(code, option)| Some((code, option.err()?)));
            let label = |(code, cause)| if codes.len() > 1 { format!("as '{code}', {cause}") } else { cause };
            return Err(causes.map(label).collect::<Vec<_>>().join("; "));
        };
        if let (
            Choice::Temporary { otherwise, .. } | Choice::Immediate { otherwise, .. },
            Some(Choice::Registers(registers)),
        ) = (&mut choice, best(true))
        {
            *otherwise = Some(registers).filter(|_| !item.is_output);
        }
        // llc settles the flags before it looks at the constant, so there the other codes decide.
        if let (Choice::Immediate { may_load, .. }, [_, _, ..]) = (&mut choice, &codes[..]) {
            *may_load = codes.iter().any(|code| self.function.target.asm_rules().code(code) == Some(Code::Memory));
        }
        Ok(Some(choice))
    }

    /// As in llc, the most general comes first, except that a result stays in a register if it can.
    fn rank(&self, item: &Item, choice: &Choice) -> u8 {
        let target = &self.function.target;
        let is_clobbered = |&reg: &PhysReg| self.clobbered.iter().any(|&other| target.overlap(reg, other));
        match choice {
            Choice::Immediate { .. } => 0,
            Choice::Registers(Registers { fixed: Some(reg), .. }) => {
                if is_clobbered(reg) {
                    5
                } else {
                    3
                }
            }
            Choice::Registers(Registers { class, .. }) => {
                if target.members(*class).iter().all(is_clobbered) {
                    5
                } else {
                    2
                }
            }
            _ if item.writes_operand() => 4,
            _ => 1,
        }
    }

    fn spelled_tie(&self, item: &Item, number: &str, earlier: &[Option<Choice>]) -> Chosen<Option<Choice<'c>>> {
        if item.is_output {
            return Err("an output cannot be tied; put the number on the input".to_string());
        }
        let index = number.parse().unwrap_or(usize::MAX);
        let Some(output) = self.items.get(index).filter(|other| other.output.is_none()) else {
            return Err(format!("it is tied to operand {number}, which does not exist"));
        };
        let is_taken = earlier.iter().any(|choice| matches!(choice, Some(Choice::Tied(other)) if *other == index));
        let named = format!("operand {number} ('{}')", output.constraint.text);
        Err(match earlier.get(index) {
            _ if !output.is_output => format!("it is tied to {named}, which is not an output"),
            _ if item.constraint.is_indirect => format!("an indirect input cannot be tied to {named}"),
            _ if output.constraint.is_indirect => {
                format!("it is tied to {named}, which is indirect; pass the address again instead")
            }
            _ if is_taken || output.constraint.role == Role::Both => {
                format!("{named} is already tied to another input")
            }
            Some(Some(Choice::Temporary { .. })) => format!("it is tied to {named}, which is in memory"),
            _ => return self.tie(item, index, earlier),
        })
    }

    fn tie(&self, item: &Item, output: usize, earlier: &[Option<Choice>]) -> Chosen<Option<Choice<'c>>> {
        let class = match earlier.get(output).copied().flatten() {
            _ if matches!(item.given, Given::Nothing) => return Ok(None),
            Some(Choice::Registers(Registers { class, .. }) | Choice::Temporary { class, .. }) => class,
            other => return Ok(other.map(|_| Choice::Tied(output))),
        };
        let target = &self.function.target;
        let is_sized = match item.given {
            Given::Register(_, Value { class: Some(own), bits }) => {
                bits == target.class_bits(class) || moves::are_parts_of_one(target, own, class)
            }
            _ => true,
        };
        if is_sized && moves::can_read(self.function, item.given, class) {
            return Ok(Some(Choice::Tied(output)));
        }
        let (given, class) = (self.describe(item.given), target.class_name(class));
        Err(format!("{given} cannot share a register with operand {output}, of class {class}: incompatible type"))
    }
}
