//! Turning parallel moves into instructions.
//!
//! A cycle is broken by putting one source aside, in a
//! free register or a slot. A move that no one instruction makes goes through a *temporary*: a free register, or else
//! one whose contents are saved before and restored after.

mod code;

use std::cell::OnceCell;
use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Problem;
use super::fixed::{cells, share_cell};
use super::line::DEF;
use super::locations::{Location, Move, Storage};
use super::slots::Slots;
use super::values::ValueId;
use crate::analysis::Position;
use crate::mir::{Diagnostic, FrameIndex, Function, Place};
use crate::regalloc::parallel_moves::{Footprint, Next, Order, ParallelMoves};
use crate::target::{ClassId, PhysReg, SubIdx};

/// A register with a value of a class.
pub type Held = (PhysReg, ClassId);

/// Makes one group of parallel moves.
pub struct Mover<'m, 'a> {
    function: &'m mut Function<'a>,
    problem: &'m Problem,
    slots: &'m mut Slots,
    place: Place,
    /// The gap of the step before which the moves run.
    at: Position,
    /// Lists the registers that hold something before the moves, at least those that no move reads.
    occupants: &'m dyn Fn(&Function) -> Vec<Held>,
    known_occupants: OnceCell<Vec<Held>>,
    pending: ParallelMoves<Move>,
    /// The registers that those read. They are few, however many moves go from slot to slot.
    sources: SmallVec<[Held; 8]>,
    /// The registers that the moves have filled, and the source of the one being made.
    filled: SmallVec<[Held; 8]>,
    borrowed: Vec<(ClassId, FrameIndex)>,
}

impl<'m, 'a> Mover<'m, 'a> {
    pub(super) fn new(
        function: &'m mut Function<'a>,
        problem: &'m Problem,
        slots: &'m mut Slots,
        (place, at): (Place, Position),
        occupants: &'m dyn Fn(&Function) -> Vec<Held>,
    ) -> Mover<'m, 'a> {
        let (known_occupants, sources, filled, borrowed) = Default::default();
        let pending = ParallelMoves::new(Order::RoundRobin);
        Mover { function, problem, slots, place, at, occupants, known_occupants, pending, sources, filled, borrowed }
    }

    pub fn run(mut self, moves: &[Move]) -> Result<(), Diagnostic> {
        if let [only] = moves {
            return self.make(only);
        }
        for each in moves.iter().filter(|each| each.from.storage != Storage::Undefined) {
            self.pending.add(*each, self.footprint(&each.from), self.footprint(&each.to));
            self.sources.extend(each.from.held());
        }
        while let Some(next) = self.pending.next_move() {
            match next {
                Next::Ready(each) => {
                    self.forget_source(&each);
                    self.make(&each)?;
                }
                Next::Cycle(each) => {
                    let from = self.put_aside(&each)?;
                    self.forget_source(&each);
                    self.sources.extend(from.held());
                    self.pending.replace_source(Move { from, ..each }, self.footprint(&from));
                }
            }
        }
        for each in moves.iter().filter(|each| each.from.storage == Storage::Undefined) {
            self.make(each)?;
        }
        for &(class, slot) in self.borrowed.iter() {
            self.slots.give_back(self.function, class, slot);
        }
        Ok(())
    }

    fn forget_source(&mut self, each: &Move) {
        if let Some(index) = self.sources.iter().position(|&held| Some(held) == each.from.held()) {
            self.sources.swap_remove(index);
        }
    }

    /// Numbers for the cells or the slot that `location` lies in.
    fn footprint(&self, location: &Location) -> Footprint {
        let target = &self.function.target;
        match (location.storage, location.reg(target)) {
            (_, Some(reg)) => cells(target, reg).collect(),
            (Storage::Slot(FrameIndex::Stack(slot)), _) => [target.unit_count() + slot as usize].into_iter().collect(),
            _ => SmallVec::new(),
        }
    }

    /// Moves the source of `each` to where no move writes.
    fn put_aside(&mut self, each: &Move) -> Result<Location, Diagnostic> {
        let (target, class) = (self.function.target, each.from.class);
        let is_unwritten = |reg: PhysReg| {
            let mut destinations = self.pending.pending().filter_map(|other| other.to.held());
            !destinations.any(|(other, _)| share_cell(&target, reg, other))
        };
        let is_free = |&reg: &PhysReg| {
            let is_usable = !self.problem.orders.is_callee_saved(reg) && target.subreg(reg, each.from.part).is_some();
            is_usable && is_unwritten(reg) && self.contents(reg).is_some_and(|held| held.is_empty())
        };
        let storage = match self.problem.orders.of(class).iter().copied().find(is_free) {
            Some(reg) => Storage::Register(reg),
            None => {
                let slot = self.slots.borrow(self.function, class);
                self.borrowed.push((class, slot));
                Storage::Slot(slot)
            }
        };
        self.make(&Move::new(Location::whole(each.from.storage, class), Location::whole(storage, class), each.origin))?;
        Ok(Location { storage, ..each.from })
    }

    /// The values that are in some of `reg`. `None` if the code itself needs it.
    fn contents(&self, reg: PhysReg) -> Option<SmallVec<[Held; 2]>> {
        (!self.problem.fixed.is_taken(reg, self.at, self.at + DEF)).then_some(())?;
        let occupants = self.known_occupants.get_or_init(|| (self.occupants)(self.function));
        let all = occupants.iter().chain(&self.filled).chain(&self.sources).copied();
        let mut held: SmallVec<[Held; 2]> = all.filter(|it| share_cell(&self.function.target, it.0, reg)).collect();
        // A narrow load may clear the rest of its register, so the widest is restored last.
        held.sort_by_key(|&(reg, class)| (self.function.target.class_bits(class), reg, Reverse(class)));
        held.dedup();
        Some(held)
    }

    fn make(&mut self, each: &Move) -> Result<(), Diagnostic> {
        let (target, Move { from, to, origin, .. }) = (self.function.target, *each);
        match (from.storage, from.reg(&target), to.storage, to.reg(&target)) {
            (Storage::Undefined, _, _, Some(reg)) => self.undefine(reg, origin),
            (_, Some(source), _, Some(reg)) => self.copy(reg, source, origin),
            (_, Some(source), Storage::Slot(slot), _) if target.class_contains(to.class, source) => {
                self.store((source, to.class), slot, origin)?;
            }
            (_, Some(source), ..) => self.through_temporary(
                each,
                to.class,
                |_, _| true,
                |mover, temporary| {
                    mover.copy(temporary, source, origin);
                    mover.make(&Move { from: Location::whole(Storage::Register(temporary), to.class), ..*each })
                },
            )?,
            (.., destination) => match destination.and_then(|reg| self.landing(each, reg)) {
                Some(whole) => self.load(&from, whole, origin)?,
                None => self.through_temporary(
                    each,
                    from.class,
                    |mover, reg| mover.can_load(&from, reg),
                    |mover, temporary| {
                        mover.load(&from, temporary, origin)?;
                        mover.make(&Move { from: Location { storage: Storage::Register(temporary), ..from }, ..*each })
                    },
                )?,
            },
        }
        for held in to.held().into_iter().filter(|_| from.storage != Storage::Undefined) {
            self.filled.push(held);
        }
        Ok(())
    }

    /// The register to load all of the source into, so that the wanted part is in `reg` and nothing else is lost.
    fn landing(&self, each: &Move, reg: PhysReg) -> Option<PhysReg> {
        let (target, Location { class, part, .. }) = (&self.function.target, each.from);
        let whole = if part.is_none() {
            Some(reg).filter(|&reg| target.class_contains(class, reg))
        } else {
            target
                .matching_superreg(reg, part, class)
                .filter(|&whole| each.owns_cell && target.pieces(whole).len() == 1)
        };
        whole.filter(|&whole| !self.function.reserved.contains(whole) && self.can_load(&each.from, whole))
    }

    fn can_load(&self, from: &Location, whole: PhysReg) -> bool {
        self.function.target.subreg(whole, from.part).is_some()
            && !matches!(from.storage, Storage::Recipe(value) if self.defined_part(value, whole).is_none())
    }

    /// The register that the def of `value` must write for the value to be in `whole`.
    fn defined_part(&self, value: ValueId, whole: PhysReg) -> Option<PhysReg> {
        let (target, reg) = (&self.function.target, self.problem.values[value].reg);
        let part = target.subreg(whole, self.problem.within_value(target, value, (reg, SubIdx::NONE)))?;
        target.class_contains(self.function.class_of(reg)?, part).then_some(part)
    }

    fn through_temporary(
        &mut self,
        each: &Move,
        class: ClassId,
        suits: impl Fn(&Self, PhysReg) -> bool,
        work: impl FnOnce(&mut Self, PhysReg) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let (target, depth) = (self.function.target, self.filled.len());
        self.filled.extend(each.from.held());
        let ends = [each.from.reg(&target), each.to.reg(&target)];
        let is_apart = |&(reg, _): &Held| !ends.iter().flatten().any(|&end| share_cell(&target, reg, end));
        let option = |&reg: &PhysReg| {
            let is_usable = !self.function.reserved.contains(reg) && suits(self, reg);
            Some((reg, is_usable.then(|| self.contents(reg))??)).filter(|(_, held)| held.iter().all(is_apart))
        };
        let cheapest = |regs: &[PhysReg]| regs.iter().filter_map(option).min_by_key(|(_, held)| held.len());
        let Some((temporary, held)) =
            cheapest(self.problem.orders.of(class)).or_else(|| cheapest(target.raw_order(class)))
        else {
            let message = format!("no register of class {} is left for a move", target.class_name(class));
            return Err(self.function.error_at(each.origin, message));
        };
        let saved: SmallVec<[_; 2]> =
            held.iter().map(|&held| (held, self.slots.borrow(self.function, held.1))).collect();
        for &(held, slot) in saved.iter() {
            self.store(held, slot, each.origin)?;
        }
        work(self, temporary)?;
        for ((reg, class), slot) in saved {
            self.load(&Location::whole(Storage::Slot(slot), class), reg, each.origin)?;
            self.slots.give_back(self.function, class, slot);
        }
        self.filled.truncate(depth);
        Ok(())
    }
}
