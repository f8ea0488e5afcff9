//! Getting an operand into a register of a class, and a result out of one.

use std::cmp::Reverse;

use super::bind::Given;
use crate::mir::{Function, InstId, Operand, Properties, Reg, RegFlags, RegOperand, VReg};
use crate::target::asm::{Conversion, Integer, Step, Value};
use crate::target::{Arg, ClassId, Opcode, PhysReg, SubIdx, Subtarget};

fn known_class(target: &Subtarget, name: &str) -> ClassId {
    target.class(name).expect("a target names its own classes")
}

pub fn pointer_class(target: &Subtarget) -> ClassId {
    known_class(target, target.pointer_class())
}

pub fn register_bits(target: &Subtarget, reg: PhysReg) -> u32 {
    target.pieces(reg).iter().map(|piece| piece.len).sum()
}

/// A class that a copy of all of `reg` can have.
fn class_holding(target: &Subtarget, reg: PhysReg) -> Option<ClassId> {
    let holders =
        target.all_classes().filter(|&class| target.is_allocatable_class(class) && target.class_contains(class, reg));
    let tightest = holders.min_by_key(|&class| (Reverse(target.class_bits(class)), target.members(class).len()))?;
    Some(target.largest_legal_superclass(tightest))
}

pub fn value_of(function: &Function, operand: RegOperand) -> Option<Value> {
    let target = &function.target;
    let class = match operand.reg {
        Reg::None => return None,
        Reg::Phys(reg) => class_holding(target, reg)?,
        Reg::Virt(reg) => match function.class_of(reg) {
            Some(class) if operand.sub.is_none() => class,
            Some(class) => class_holding(target, target.subreg(*target.members(class).first()?, operand.sub)?)?,
            None => {
                let ty = function.vregs[reg].ty.filter(|ty| !ty.scalable && ty.bits() > 0)?;
                return Some(Value { bits: ty.bits().try_into().ok()?, class: None });
            }
        },
    };
    Some(Value { bits: target.class_bits(class), class: Some(class) })
}

/// The index at which the registers of `wide` start with those of `narrow`.
fn low_index(target: &Subtarget, wide: ClassId, narrow: ClassId) -> Option<SubIdx> {
    let mut parts = target.members(wide).iter().take(32).flat_map(|&reg| target.subregs(reg));
    let is_low =
        |&(index, part): &(SubIdx, PhysReg)| target.sub_bits(index).0 == 0 && target.class_contains(narrow, part);
    parts.find(is_low).map(|(index, _)| index).filter(|&index| target.class_with_subreg(wide, index).is_some())
}

/// Whether the two classes name the same registers, perhaps at different widths.
pub fn are_parts_of_one(target: &Subtarget, a: ClassId, b: ClassId) -> bool {
    target.members(a).iter().any(|&reg| target.class_contains(b, reg))
        || low_index(target, a, b).or(low_index(target, b, a)).is_some()
}

fn can_copy(target: &Subtarget, from: ClassId, to: ClassId) -> bool {
    from == to || !matches!(target.asm_rules().conversion(target, from, to), Conversion::None)
}

fn constant_steps(target: &Subtarget, number: Integer, class: ClassId) -> Vec<Step> {
    let bits = target.class_bits(class);
    if number.fits(bits) { target.asm_rules().constant(target, bits, number.value) } else { Vec::new() }
}

pub fn can_read(function: &Function, given: Given, class: ClassId) -> bool {
    let target = &function.target;
    match given {
        Given::Register(_, value) => {
            value.class.map_or(value.bits == target.class_bits(class), |own| can_copy(target, own, class))
        }
        Given::Number(number) => constant_steps(target, number, class)
            .last()
            .is_some_and(|step| can_copy(target, known_class(target, step.class), class)),
        _ => false,
    }
}

pub fn can_write(function: &Function, given: Given, class: ClassId) -> bool {
    let (target, Given::Register(_, value)) = (&function.target, given) else { return false };
    value.class.map_or(value.bits == target.class_bits(class), |own| can_copy(target, class, own))
}

pub fn plain(reg: impl Into<Reg>) -> Operand {
    Operand::reg(reg, SubIdx::NONE, RegFlags::empty())
}

/// `args`, with `other` for [`Arg::Other`].
pub fn operands(args: &[Arg], other: Operand) -> impl Iterator<Item = Operand> {
    args.iter().map(move |arg| match *arg {
        Arg::Imm(value) => Operand::Imm(value),
        Arg::Phys(reg) => plain(reg),
        Arg::NoReg => plain(Reg::None),
        _ => other,
    })
}

/// Instructions that stem from one asm, in their order and in no block yet.
pub struct Sequence {
    pub asm: InstId,
    pub insts: Vec<InstId>,
}

impl Sequence {
    pub fn new(asm: InstId) -> Sequence {
        Sequence { asm, insts: Vec::new() }
    }

    pub fn copy(&mut self, function: &mut Function, to: Operand, from: Operand) {
        self.insts.push(function.create(Opcode::COPY, &[to, from], self.asm));
    }

    fn define(
        &mut self,
        function: &mut Function,
        opcode: Opcode,
        class: ClassId,
        sources: impl IntoIterator<Item = Operand>,
    ) -> VReg {
        let result = function.new_vreg(class);
        let operands: Vec<_> = [Operand::def(result)].into_iter().chain(sources).collect();
        self.insts.push(function.create(opcode, &operands, self.asm));
        function.properties -= Properties::NO_VREGS;
        result
    }

    pub fn copy_to_class(&mut self, function: &mut Function, from: Operand, class: ClassId) -> VReg {
        self.define(function, Opcode::COPY, class, [from])
    }

    /// The result of the last step, or `start` if there is none.
    pub fn run(&mut self, function: &mut Function, steps: &[Step], start: Operand) -> Operand {
        steps.iter().fold(start, |previous, step| {
            let target = function.target;
            let opcode = target.opcode(step.opcode).expect("a target names its own opcodes");
            plain(self.define(function, opcode, known_class(&target, step.class), operands(&step.sources, previous)))
        })
    }

    /// A virtual register with the value of `given`, which a plain copy can take to `class`.
    pub fn read(&mut self, function: &mut Function, given: Given, class: ClassId) -> VReg {
        let reg = match given {
            Given::Register(
                RegOperand { reg: Reg::Virt(reg), sub: SubIdx::NONE, flags, .. },
                Value { class: Some(_), .. },
            ) if !flags.contains(RegFlags::UNDEF) => reg,
            Given::Register(operand, value) => {
                let undef = if operand.is_use() { operand.flags & RegFlags::UNDEF } else { RegFlags::empty() };
                self.copy_to_class(
                    function,
                    Operand::reg(operand.reg, operand.sub, undef),
                    value.class.unwrap_or(class),
                )
            }
            Given::Number(number) => {
                let steps = constant_steps(&function.target, number, class);
                self.run(function, &steps, Operand::Imm(0))
                    .as_reg()
                    .and_then(|result| result.reg.virt())
                    .expect("steps")
            }
            _ => unreachable!("only registers and numbers can be read"),
        };
        self.adapt(function, reg, class)
    }

    /// Likewise, in a register of just that class.
    pub fn read_exactly(&mut self, function: &mut Function, given: Given, class: ClassId) -> VReg {
        let reg = self.read(function, given, class);
        if function.class_of(reg) == Some(class) { reg } else { self.copy_to_class(function, plain(reg), class) }
    }

    /// Defines the output `operand` from `result`.
    pub fn write(&mut self, function: &mut Function, operand: RegOperand, value: Value, result: VReg) {
        let result = value.class.map_or(result, |class| self.adapt(function, result, class));
        self.copy(function, as_def(operand), plain(result));
    }

    /// `reg`, resized so that a plain copy can take it to `class`. New bits are undefined.
    fn adapt(&mut self, function: &mut Function, mut reg: VReg, class: ClassId) -> VReg {
        let (target, own) = (function.target, function.class_of(reg).expect("a register with a class"));
        if let Conversion::Through(name) = target.asm_rules().conversion(&target, own, class) {
            let between = known_class(&target, name);
            reg = self.resize(function, reg, between);
            if function.class_of(reg) == Some(own) {
                reg = self.copy_to_class(function, plain(reg), between);
            }
        }
        self.resize(function, reg, class)
    }

    fn resize(&mut self, function: &mut Function, reg: VReg, class: ClassId) -> VReg {
        let (target, own) = (function.target, function.class_of(reg).expect("a register with a class"));
        let holder = |class, index| target.class_with_subreg(class, index).expect("a class with the index");
        if let Some(index) = low_index(&target, own, class) {
            let wide = holder(own, index);
            let reg = if wide == own { reg } else { self.copy_to_class(function, plain(reg), wide) };
            return self.copy_to_class(function, Operand::reg(reg, index, RegFlags::empty()), class);
        }
        let Some(index) = low_index(&target, class, own) else { return reg };
        let wide = holder(class, index);
        if function.is(Properties::IS_SSA) {
            let rest = self.define(function, Opcode::IMPLICIT_DEF, wide, []);
            return self.define(
                function,
                Opcode::INSERT_SUBREG,
                wide,
                [plain(rest), plain(reg), Operand::Imm(index.0.into())],
            );
        }
        let result = function.new_vreg(wide);
        self.copy(function, Operand::reg(result, index, RegFlags::DEF | RegFlags::UNDEF), plain(reg));
        result
    }
}

/// An output as the result of a copy.
pub fn as_def(operand: RegOperand) -> Operand {
    let undef = if operand.is_def() { operand.flags & RegFlags::UNDEF } else { RegFlags::empty() };
    Operand::reg(operand.reg, operand.sub, RegFlags::DEF | undef)
}
