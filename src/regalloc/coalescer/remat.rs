//! Replacing a copy by the instruction that computed its source, when that is as cheap.

use smallvec::SmallVec;

use super::pair::{Move, Pair};
use super::rewrite::substitute;
use super::{Coalescer, Outcome};
use crate::mir::{Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, VReg, print};
use crate::pass::trace;
use crate::regalloc::rematerialize::{self, Recipe};
use crate::regalloc::{dead_defs, physical};
use crate::target::{ClassId, Opcode, PhysReg, SubIdx};

/// Where the repeated instruction puts its result.
#[derive(Clone, Copy)]
enum Destination {
    /// It may be wider than what the copy wrote.
    Physical(PhysReg),
    Virtual {
        reg: VReg,
        class: ClassId,
        /// Where the source register lies in this one.
        source_part: SubIdx,
        /// The subregister of the source that is all of this register, if the new def is narrowed to it.
        narrowed: SubIdx,
        /// If the register grows, where its present lanes will lie.
        old_part: SubIdx,
    },
}

impl Coalescer<'_, '_, '_> {
    /// `None`, with nothing changed, if the source cannot be computed again here.
    pub(super) fn rematerialize(&mut self, copy: InstId, moved: Move, pair: &Pair) -> Option<Outcome> {
        let (source, def) = self.source_def(copy, moved)?;
        let (function, target) = (&*self.function, &self.function.target);
        let is_candidate = function.desc(def).is(crate::target::Props::REMATERIALIZABLE)
            && !function.reg_op(copy, 0).reads()
            && function.bundle(def).count() == 1
            && target.is_cheap(&function.view(def))
            && rematerialize::is_repeatable(function, def, source, &mut self.writers)
            && rematerialize::inputs_reach(
                function,
                &self.live,
                def,
                self.live.slots.of(copy).early(),
                &mut self.writers,
            );
        if !is_candidate || self.would_clobber_neighbours(copy, pair) {
            return None;
        }
        let operands = SmallVec::<[Operand; 8]>::from_slice(self.function.ops(def));
        let is_live = |reg| !physical::is_surely_dead_after(self.function, copy, reg);
        let (destination, recipe) =
            (self.destination(def, pair)?, Recipe::choose(self.function, def, &operands, is_live)?);
        let reason = |function: &Function| format!("`{}` is as cheap as the copy", print::inst(function, def));
        if let Some(refused) = self.refusal("remat", copy, reason) {
            return Some(refused);
        }
        let inst = recipe.build(self.function, def, &operands);
        self.put_in_place_of(copy, inst, source, destination);
        trace!(self.context.decisions, "\tRematerialized: {}", print::inst(self.function, inst));
        self.release_source(source, inst, destination);
        Some(Outcome::Removed)
    }

    /// Whether the new instruction would write a wider physical register than the copy, over something live.
    fn would_clobber_neighbours(&mut self, copy: InstId, pair: &Pair) -> bool {
        let (Pair::Physical(pair), Reg::Phys(named)) = (pair, self.function.reg_op(copy, 0).reg) else { return false };
        let target = self.function.target.target;
        let mut extra = target.units(pair.physical).filter(|&unit| target.units(named).all(|own| own != unit));
        self.live.watch_units(self.function, extra.clone());
        extra.any(|unit| physical::is_unit_live_after(self.function, copy, unit))
    }

    fn destination(&self, def: InstId, pair: &Pair) -> Option<Destination> {
        let (function, target) = (&*self.function, &self.function.target);
        let (def_sub, def_class) = (function.reg_op(def, 0).sub, function.operand_class(def, 0));
        let pair = match pair {
            Pair::Virtual(pair) => pair,
            Pair::Physical(pair) => {
                let fits = def_class.map_or(function[def].opcode == Opcode::IMPLICIT_DEF, |class| {
                    target.subreg(pair.physical, def_sub).is_some_and(|written| target.class_contains(class, written))
                });
                return fits.then_some(Destination::Physical(pair.physical));
            }
        };
        let (from, to) = pair.in_copy_order();
        let written = target.compose(from.sub, def_sub);
        // With both at an offset the register would grow past either, and then again for each further copy.
        if from.sub.is_some() && to.sub.is_some() {
            return None;
        }
        let narrow = def_class.filter(|_| to.sub.is_some() && written == to.sub).zip(function.class_of(to.reg));
        if let Some(class) = narrow.and_then(|(def_class, own)| target.common_subclass(def_class, own)) {
            return Some(Destination::Virtual {
                reg: to.reg,
                class,
                source_part: SubIdx::NONE,
                narrowed: written,
                old_part: SubIdx::NONE,
            });
        }
        let class = def_class
            .map_or(Some(pair.class), |def_class| target.matching_superclass(pair.class, def_class, written))?;
        target.is_allocatable_class(class).then_some(Destination::Virtual {
            reg: to.reg,
            class,
            source_part: from.sub,
            narrowed: SubIdx::NONE,
            old_part: to.sub,
        })
    }

    fn put_in_place_of(&mut self, copy: InstId, inst: InstId, source: VReg, destination: Destination) {
        let slot = self.live.slots.of(copy);
        let named = self.function.reg_op(copy, 0);
        let implicit: SmallVec<[RegOperand; 2]> =
            self.function.regs(copy).filter(|operand| operand.is_implicit()).copied().collect();
        self.function[inst].debug_location = self.function[copy].debug_location;
        self.function.insert(inst, Place::After(copy));
        self.live.erase(self.function, copy);
        self.live.slots.place(inst, slot);
        let target = self.function.target.target;
        match destination {
            Destination::Physical(whole) => {
                for operand in self.function.mentions_mut(inst, source) {
                    operand.flags -= RegFlags::DEAD;
                    substitute(target, operand, whole.into(), SubIdx::NONE);
                }
                self.define_named_register(inst, named.reg, whole);

                if self.function.reserved.contains(whole) {
                    self.writers.forget(self.function, whole);
                }
            }
            Destination::Virtual { reg, class, source_part, narrowed, old_part } => {
                self.function.set_class(reg, class);
                if old_part.is_some() {
                    self.move_operands(reg, reg, old_part);
                }
                for operand in self.function.mentions_mut(inst, source) {
                    if operand.sub == narrowed {
                        operand.sub = SubIdx::NONE;
                    }
                    substitute(target, operand, reg.into(), source_part);
                    operand.flags.set(RegFlags::DEAD, named.is(RegFlags::DEAD));
                    operand.flags.set(RegFlags::UNDEF, operand.sub.is_some() || operand.is_use());
                }
            }
        }
        for mut operand in implicit {
            if let Destination::Virtual { reg, old_part, .. } = destination
                && operand.reg == Reg::Virt(reg)
            {
                substitute(target, &mut operand, reg.into(), old_part);
            }
            self.function.push_op(inst, Operand::Reg(operand));
        }
        self.live.mentions.note(self.function, inst);
        if let Destination::Virtual { reg, .. } = destination
            && (self.live[reg].has_subranges() || self.function.tracks_lanes_of(reg))
        {
            self.repair(reg);
        }
    }

    /// If `inst` writes a wider or a narrower register than the copy did, an implicit def says which one is live.
    fn define_named_register(&mut self, inst: InstId, named: Reg, whole: PhysReg) {
        if self.function.reg_op(inst, 0).reg != named {
            self.function.reg_op_mut(inst, 0).flags |= RegFlags::DEAD;
            if !self.function.regs(inst).skip(1).any(|operand| operand.is_def() && operand.reg == Reg::Phys(whole)) {
                self.function.push_op(inst, Operand::reg(named, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT));
            }
        }
    }

    /// The source has lost a use, and maybe its last.
    fn release_source(&mut self, source: VReg, inst: InstId, destination: Destination) {
        let function = &*self.function;
        let uses = || self.live.mentions.operands(function, source).filter(|(.., operand)| operand.is_use());
        let threshold = self.context.tuning.late_remat_update_threshold;
        let is_stale = self.stale.contains(&source);
        let has_many_copies = is_stale
            || uses().filter(|&(user, ..)| function[user].opcode.is_copy_like()).take(threshold).count() == threshold;
        if self.has_debug_values && uses().next().is_none() {
            self.move_debug_values(source, inst, destination);
        }
        if !has_many_copies {
            self.shrink_and_sweep(source);
        } else if !is_stale {
            self.stale.push(source);
        }
    }

    /// The debug values of a register that is gone follow the last instruction to repeat its def.
    fn move_debug_values(&mut self, source: VReg, after: InstId, destination: Destination) {
        let (function, target) = (&*self.function, self.function.target.target);
        let mentions = self.live.mentions.candidates(function, source);
        let debug: Vec<InstId> = mentions
            .filter(|&inst| function[inst].opcode.is_debug() && function.mentions(inst, source).next().is_some())
            .collect();
        let reg = match destination {
            Destination::Physical(whole) => Reg::Phys(whole),
            Destination::Virtual { reg, .. } => Reg::Virt(reg),
        };
        for inst in debug {
            for operand in self.function.mentions_mut(inst, source) {
                substitute(target, operand, reg, SubIdx::NONE);
            }
            if let Some(reg) = reg.virt() {
                self.live.mentions.add(reg, inst);
            }
            self.function.remove(inst);
            self.function.insert(inst, Place::After(after));
        }
    }

    fn shrink_and_sweep(&mut self, reg: VReg) {
        let mut dead = Vec::new();
        dead_defs::shrink(self.function, &mut self.live, reg, &mut dead);
        dead_defs::eliminate(self.function, &mut self.live, dead);
    }

    /// Shrinking after each of many rematerializations would be quadratic, so it is done once, here.
    pub(super) fn shrink_stale(&mut self) {
        for reg in std::mem::take(&mut self.stale) {
            self.shrink_and_sweep(reg);
        }
    }
}
