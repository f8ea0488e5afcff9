//! What one code of a constraint comes to for an operand, or why it cannot take it.

use super::bind::{Given, Item};
use super::choose::{Choice, Chooser, Chosen, Registers};
use super::syntax::Role;
use super::{moves, names, symbols};
use crate::mir::{Operand, Reg, RegFlags, print};
use crate::target::asm::{Base, Code, Integer, Unfit, Value};
use crate::target::{Arg, ClassId, SubIdx};

impl<'c> Chooser<'_, 'c> {
    pub fn option(&self, item: &Item, code: &'c str) -> Chosen<Choice<'c>> {
        let (target, given) = (&self.function.target, item.given);
        let kind = target.asm_rules().code(code);
        if item.constraint.is_indirect {
            return match (kind, code) {
                (Some(Code::Memory), _) => self.address(given, code, true),
                (_, "X") => self.address(given, "m", true),
                _ if item.constraint.role == Role::Both => Err("an indirect operand cannot be tied".to_string()),
                _ => {
                    Err("an indirect operand must be in memory, since nothing tells the size of its value".to_string())
                }
            };
        }
        match (kind, names::in_braces(code)) {
            (Some(Code::Class), _) => {
                let class = self.value(given, None).and_then(|value| target.asm_class(code, value));
                self.registers(item, class.map(|class| Registers { class, fixed: None }))
            }
            (Some(Code::Register(name)), _) => self.named(item, name, false),
            (_, Some(name)) => self.named(item, name, true),
            (Some(Code::Memory), _) => self.temporary(item, code),
            (Some(Code::Address), _) if !item.is_output => self.address(given, code, false),
            _ if code == "X" && matches!(given, Given::Register(..)) => {
                self.registers(item, self.natural_class(given).map(|class| Registers { class, fixed: None }))
            }
            _ if item.is_output => Err("an output must be in a register or in memory".to_string()),
            _ => self.immediate(given, if code == "X" { "i" } else { code }),
        }
    }

    /// A bare number has `bits` bits if they are enough.
    fn value(&self, given: Given, bits: Option<u32>) -> Result<Value, Unfit> {
        match given {
            Given::Register(_, value) => Ok(value),
            Given::Number(number) => {
                let offered = bits.filter(|&bits| number.bits.is_none() && bits <= 64 && number.fits(bits));
                Ok(Value { bits: offered.or(number.sized().bits).unwrap_or(64), class: None })
            }
            _ => Err(Unfit::Kind),
        }
    }

    /// The class of all the registers of the kind that `given` is in.
    fn natural_class(&self, given: Given) -> Result<ClassId, Unfit> {
        let (target, value) = (&self.function.target, self.value(given, None)?);
        let classes = target.asm_rules().natural_codes().iter().filter_map(|code| target.asm_class(code, value).ok());
        let mut alike =
            classes.filter(|&class| value.class.is_none_or(|own| moves::are_parts_of_one(target, own, class)));
        alike.next().ok_or(Unfit::Kind)
    }

    fn named(&self, item: &Item, name: &str, is_spelled: bool) -> Chosen<Choice<'c>> {
        let target = &self.function.target;
        let reg = names::register(target, name, &[])?;
        let value = self.value(item.given, is_spelled.then(|| moves::register_bits(target, reg)));
        let found = value.and_then(|value| target.asm_register_for(reg, value));
        // A range of registers states its width.
        let found =
            found.and_then(|found| if name.contains(':') && found.0 != reg { Err(Unfit::Kind) } else { Ok(found) });
        self.registers(item, found.map(|(reg, class)| Registers { class, fixed: Some(reg) }))
    }

    fn registers(&self, item: &Item, found: Result<Registers, Unfit>) -> Chosen<Choice<'c>> {
        let (given, direction) = (self.describe(item.given), if item.is_output { "output" } else { "input" });
        let opening = format!("couldn't allocate {direction} register");
        let registers = found.map_err(|unfit| match (unfit, item.given) {
            (_, Given::Symbol(_) | Given::StackObject(_)) => {
                format!("{opening}: put the address of {given} in a register first")
            }
            (Unfit::Lacks(feature), _) => format!("{opening}: {given} needs the feature +{feature} here"),
            (Unfit::Kind, _) => format!("{opening}: no such register can hold {given}"),
        })?;
        let can_move = if item.is_output { moves::can_write } else { moves::can_read };
        if can_move(self.function, item.given, registers.class) {
            return Ok(Choice::Registers(registers));
        }
        let (way, class) =
            (if item.is_output { "from" } else { "to" }, self.function.target.class_name(registers.class));
        Err(format!("{opening}: {given} cannot be copied {way} class {class}"))
    }

    fn address(&self, given: Given, code: &'c str, is_accessed: bool) -> Chosen<Choice<'c>> {
        let target = &self.function.target;
        self.require_memory()?;
        let pointers = moves::pointer_class(target);
        let base = match given {
            Given::Register(_, value)
                if value.bits == target.class_bits(pointers) && moves::can_read(self.function, given, pointers) =>
            {
                Base::Register
            }
            Given::StackObject(_) => Base::StackObject,
            Given::Symbol(Operand::Symbol(symbol)) => symbols::base_of(self.function, symbol).map_err(|reason| {
                format!("put the address of {} in a register first: {reason}", self.describe(given))
            })?,
            _ => return Err(format!("{} is not an address", self.describe(given))),
        };
        let choice = target.asm_rules().address(target, base).map(|_| Choice::Memory { code, is_accessed });
        choice.ok_or_else(|| format!("put the address of {} in a register first", self.describe(given)))
    }

    fn temporary(&self, item: &Item, code: &'c str) -> Chosen<Choice<'c>> {
        self.require_memory()?;
        let class = match item.given {
            Given::Register(_, Value { class: Some(class), .. }) => Some(class),
            Given::Symbol(_) | Given::StackObject(_) => {
                return Err(format!("{} is an address, so the constraint needs a '*'", self.describe(item.given)));
            }
            given => self.natural_class(given).ok().filter(|&class| moves::can_read(self.function, given, class)),
        };
        let choice = class.map(|class| Choice::Temporary { code, class, otherwise: None });
        choice.ok_or_else(|| format!("{} cannot be stored", self.describe(item.given)))
    }

    fn require_memory(&self) -> Chosen<()> {
        let target = &self.function.target;
        target
            .asm_rules()
            .address(target, Base::Register)
            .map(drop)
            .ok_or("this target has no memory operands".to_string())
    }

    fn immediate(&self, given: Given, code: &str) -> Chosen<Choice<'c>> {
        let number = if let Given::Number(number) = given { number } else { Integer::default() };
        let immediate = self.function.target.asm_immediate(code, number).expect("every other code is an immediate's");
        let operand = match (given, immediate.operand) {
            (Given::Number(_), Some(Arg::Imm(value))) => Operand::Imm(value),
            (Given::Number(_), Some(Arg::Phys(reg))) => Operand::reg(reg, SubIdx::NONE, RegFlags::empty()),
            (Given::Number(number), _) if !immediate.takes_symbols => {
                return Err(format!("value out of range: it takes {}, not {}", immediate.wanted, number.value));
            }
            (Given::Symbol(operand), _) if immediate.takes_symbols => operand,
            _ => return Err(format!("invalid operand: it takes {}, not {}", immediate.wanted, self.describe(given))),
        };
        Ok(Choice::Immediate { operand, may_load: immediate.may_load, otherwise: None })
    }

    /// As in `%3 (gr32)`.
    pub fn describe(&self, given: Given) -> String {
        let function = self.function;
        match given {
            Given::Register(operand, value) => {
                let kind = match (value.class, operand.reg) {
                    (Some(class), Reg::Virt(_)) => function.target.class_name(class).to_string(),
                    _ => format!("{} bits", value.bits),
                };
                format!("{} ({kind})", print::reg(function, operand.reg, operand.sub))
            }
            Given::Number(number) => format!("the number {}", number.value),
            Given::Symbol(operand) | Given::StackObject(operand) => print::operand(function, &operand),
            Given::Nothing => String::new(),
        }
    }
}
