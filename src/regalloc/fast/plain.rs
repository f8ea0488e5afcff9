//! The step for a plain instruction, which most are. It makes the choices of [`super::step`] straight from the operands.
//!
//! Plain is an instruction by itself that writes at most one virtual register, and all of that; that reads all that it
//! uses; and that writes nothing early. A result that is tied must have no physical register to keep clear of.

use super::choice::Chooser;
use super::{Allocator, operands};
use crate::mir::{InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, PhysReg, Props};

const MOST_OPERANDS: usize = 16;

/// Sets of operands, one bit each. No reserved register is among them.
#[derive(Default)]
struct Shape {
    writes: u32,
    reads: u32,
    output: u32,
    inputs: u32,
    masks: u32,
    is_tied: bool,
    names_part: bool,
}

/// What becomes of the operands.
struct Outcome {
    places: [PhysReg; MOST_OPERANDS],
    /// Those that get a kill or a dead flag.
    ends: u32,
    /// The inputs that no earlier operand reads too.
    first_reads: u32,
}

#[inline(always)]
fn members(mut set: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize % MOST_OPERANDS)?;
        set &= set - 1;
        Some(first)
    })
}

#[inline(always)]
fn physical(operand: &Operand) -> PhysReg {
    operand.as_reg().and_then(|operand| operand.reg.phys()).expect("the shape has a physical register there")
}

#[inline(always)]
fn value(operand: &Operand) -> (VReg, RegFlags) {
    match operand {
        Operand::Reg(RegOperand { reg: Reg::Virt(reg), flags, .. }) => (*reg, *flags),
        _ => unreachable!("the shape has a virtual register there"),
    }
}

impl Allocator<'_, '_, '_> {
    /// False, with nothing changed, if `inst` is not plain or a choice one by one does not work out.
    #[inline(always)]
    pub(super) fn allocate_plain(&mut self, inst: InstId) -> bool {
        let Some(shape) = self.shape(inst) else { return false };
        if shape.writes | shape.reads | shape.output | shape.inputs | shape.masks == 0 {
            return true;
        }
        let mut outcome = Outcome { places: [PhysReg(0); MOST_OPERANDS], ends: 0, first_reads: 0 };
        self.state.keep();
        if self.choose_plain(inst, &shape, &mut outcome).is_none() {
            self.state.take_back();
            self.edits.clear();
            return false;
        }
        self.rewrite_plain(inst, &shape, &outcome);
        true
    }

    #[inline(always)]
    fn shape(&mut self, inst: InstId) -> Option<Shape> {
        let (function, mut shape) = (&*self.function, Shape::default());
        let ops = Some(function.ops(inst)).filter(|ops| ops.len() <= MOST_OPERANDS)?;
        let mut bit = 1;
        for operand in ops {
            match operand {
                Operand::Reg(operand @ RegOperand { reg: Reg::Virt(_), .. }) => {
                    let is_unusual = operand.is(RegFlags::UNDEF | RegFlags::INTERNAL | RegFlags::EARLY_CLOBBER);
                    if is_unusual || operand.is_def() && (shape.output != 0 || operand.sub.is_some()) {
                        return None;
                    }
                    if operand.is_def() {
                        shape.output = bit;
                    } else {
                        shape.inputs |= bit;
                        shape.is_tied |= operand.tied_to().is_some();
                        shape.names_part |= operand.sub.is_some();
                    }
                }
                Operand::Reg(operand @ RegOperand { reg: Reg::Phys(reg), .. })
                    if !self.site.is_reserved(function, *reg) =>
                {
                    if operand.is(RegFlags::EARLY_CLOBBER) || operand.tied_to().is_some() {
                        return None;
                    }
                    if operand.is_def() {
                        shape.writes |= bit;
                    } else if operand.reads() {
                        shape.reads |= bit;
                    }
                }
                Operand::RegMask(_) => shape.masks |= bit,
                _ => {}
            }
            bit <<= 1;
        }
        let is_hindered = shape.is_tied && (shape.reads | shape.masks != 0 || shape.names_part);
        (!is_hindered).then_some(shape)
    }

    /// `None` if it is stuck. Then the survey is as it was.
    #[inline(always)]
    fn choose_plain(&mut self, inst: InstId, shape: &Shape, outcome: &mut Outcome) -> Option<()> {
        let Allocator { function, orders, survey, state, edits, .. } = self;
        let (function, ops, opcode) = (&**function, function.ops(inst), function[inst].opcode);
        let mut chooser = Chooser { function, orders, state, edits };
        for index in members(shape.writes) {
            outcome.ends |= u32::from(chooser.fix(physical(&ops[index]))) << index;
        }
        let output = members(shape.output).next().map(|index| (index, value(&ops[index])));
        if let Some((index, (reg, flags))) = output {
            let (below, ends) = chooser.meet(survey, reg, flags.contains(RegFlags::DEAD));
            let place = match below {
                Some(below) => below,
                None => chooser.place_freely(reg, [None, survey.copied_from(reg)], |_| false)?,
            };
            outcome.places[index] = place;
            outcome.ends |= u32::from(ends) << index;
            chooser.write(reg, place, opcode == Opcode::IMPLICIT_DEF);
        }
        for index in members(shape.writes) {
            chooser.state.set_fixed(physical(&ops[index]), false);
        }
        if let Some((_, (reg, _))) = output.filter(|_| !shape.is_tied) {
            chooser.state.release(reg);
        }
        if shape.masks != 0 {
            chooser.cross_call(|place| function.mask_clobbers(inst, place));
        }
        for index in members(shape.reads) {
            outcome.ends |= u32::from(chooser.fix(physical(&ops[index]))) << index;
        }
        output.inspect(|&(_, (reg, _))| survey.set_def_done(reg, true));
        for index in members(shape.inputs) {
            let (reg, flags) = value(&ops[index]);
            let reader_of = |reg| members(outcome.first_reads).find(|&earlier| value(&ops[earlier]).0 == reg);
            if let Some(earlier) = reader_of(reg) {
                outcome.places[index] = outcome.places[earlier];
                continue;
            }
            survey.note_read(reg);
            let (below, ends) = chooser.meet(survey, reg, flags.contains(RegFlags::KILL));
            let place = below.or_else(|| {
                let destination = match ops {
                    [Operand::Reg(to), Operand::Reg(from), ..] if opcode == Opcode::COPY && from.sub.is_none() => {
                        if to.reg.virt().is_some() { Some(outcome.places[0]) } else { to.reg.phys() }
                    }
                    _ => None,
                };
                let is_updated = |other| shape.is_tied && output.is_some_and(|(_, (reg, _))| reg == other);
                let is_held = |other| reader_of(other).is_some() || is_updated(other);
                chooser.place_freely(reg, [destination, survey.copied_from(reg)], is_held)
            });
            let Some(place) = place else {
                output.inspect(|&(_, (reg, _))| survey.set_def_done(reg, false));
                return None;
            };
            chooser.state.opened(reg).is_read = true;
            outcome.places[index] = place;
            outcome.ends |= u32::from(ends) << index;
            outcome.first_reads |= 1 << index;
        }
        for index in members(outcome.first_reads) {
            survey.set_use_done(value(&ops[index]).0);
        }
        Some(())
    }

    #[inline(always)]
    fn rewrite_plain(&mut self, inst: InstId, shape: &Shape, outcome: &Outcome) {
        let is_pinned = self.function.desc(inst).is(Props::EXTRA_DEF_CONSTRAINTS | Props::EXTRA_SOURCE_CONSTRAINTS);
        let ops = self.function.ops_mut(inst);
        for index in members(outcome.ends) {
            if let Operand::Reg(operand) = &mut ops[index] {
                operand.flags |= if operand.is_def() { RegFlags::DEAD } else { RegFlags::KILL };
            }
        }
        let values = members(shape.output | shape.inputs).map(|index| (index, outcome.places[index]));
        if is_pinned || shape.names_part {
            return operands::rewrite_parts(self.function, inst, values);
        }
        for (index, place) in values {
            if let Operand::Reg(operand) = &mut ops[index] {
                (operand.reg, operand.flags) = (place.into(), operand.flags | RegFlags::RENAMABLE);
            }
        }
    }
}
