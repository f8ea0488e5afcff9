//! Which registers a stay in memory could have had, and what stood in the way if there is none.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::Allocation;
use super::occupancy::{Call, Taken};
use super::stays::Stay;
use super::tightness::Tightness;
use crate::analysis::Mentions;
use crate::mir::{InstId, RegOperand, VReg};
use crate::regalloc::Orders;
use crate::target::{ClassId, PhysReg};
use crate::workflow::lines::{self, Point, Span};

/// The registers that could hold a value of some class and width.
pub struct Choice {
    pub class: ClassId,
    /// In the order of allocation.
    registers: Vec<PhysReg>,
    /// All registers of their kind, whether the class has them or not. A tuple needs `width` of them.
    bank: Vec<PhysReg>,
    pub width: usize,
}

/// A register that is free for all of a stay. The better ones sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vacancy {
    Unused,
    /// The value itself is in it for a part of the time.
    Own,
    /// The prologue would have to save it.
    CalleeSaved,
}

/// The point of a stay at which the fewest registers are free.
pub struct Shortage {
    pub point: Point,
    pub call: Option<InstId>,
    /// The registers that were in question there. At a call, only those that it preserves are.
    pub registers: Vec<(PhysReg, Option<Taken>)>,
}

pub struct Obstacle {
    pub shortage: Shortage,
    /// If there are enough of them, the registers of the bank that are free throughout, though the class forbids them.
    pub forbidden: Vec<PhysReg>,
    /// The operand of BEFORE that none of those suits.
    pub narrowing: Option<(InstId, usize)>,
}

pub struct Causes<'c, 'f> {
    allocation: &'c Allocation<'f>,
    orders: Orders,
    mentions: Option<Mentions>,
    /// By class, and by how many registers of a tuple are needed.
    choices: FxHashMap<(ClassId, usize), Rc<Choice>>,
    /// By some registers, and by how many of them are needed.
    tightness: FxHashMap<(Vec<PhysReg>, usize), Tightness>,
}

impl<'c, 'f> Causes<'c, 'f> {
    pub fn new(allocation: &'c Allocation<'f>) -> Causes<'c, 'f> {
        let (choices, tightness) = Default::default();
        Causes { allocation, orders: Orders::unlimited(allocation.after), mentions: None, choices, tightness }
    }

    pub fn choice(&mut self, stay: &Stay) -> Rc<Choice> {
        let (before, after, target) = (self.allocation.before, self.allocation.after, &self.allocation.after.target);
        let mut class = before.class_of(stay.value.reg).expect("the checker follows only registers that have a class");
        let pieces_of = |class: ClassId| target.pieces(target.members(class)[0]);
        let widest =
            stay.accesses.iter().max_by_key(|access| access.start + access.bits).expect("a stay has an access");
        let extent = widest.start + widest.bits;
        // The coalescer may have made the value a part of a wider one.
        if extent > pieces_of(class).iter().map(|piece| piece.len).sum() {
            let data = target.transfer(after[widest.inst].opcode).map(|transfer| usize::from(transfer.data));
            class = data.and_then(|data| after.operand_class(widest.inst, data)).unwrap_or(class);
        }
        let pieces = pieces_of(class);
        let width = (extent.div_ceil(pieces[0].len) as usize).clamp(1, pieces.len());
        let orders = &self.orders;
        let make = || {
            let mut registers = orders.of(class).to_vec();
            // Only some lanes of a tuple are in memory.
            if width < pieces.len() {
                let fits =
                    |&part: &PhysReg| target.pieces(part).len() == width && target.pieces(part)[0].len == pieces[0].len;
                let parts = registers.iter().flat_map(|&reg| target.subregs(reg)).map(|(_, part)| part).filter(fits);
                registers = distinct(parts);
            }
            let peers = orders.of(class).iter().chain(orders.of(target.largest_legal_superclass(class)));
            let wholes = distinct(peers.flat_map(|&reg| target.pieces(reg)).map(|piece| piece.whole.reg));
            let mut files: Vec<&str> = registers.iter().map(|&reg| target.pieces(reg)[0].whole.file.class).collect();
            files.sort_unstable();
            files.dedup();
            let in_files =
                files.into_iter().filter_map(|file| target.class(file)).flat_map(|file| target.members(file));
            let shaped = |whole: PhysReg| {
                let mut parts = [whole].into_iter().chain(target.subregs(whole).map(|(_, part)| part));
                parts.find(|&part| {
                    matches!(target.pieces(part), [only] if only.start == 0 && only.len == pieces[0].len)
                        && target.in_allocatable_class(part)
                        && !after.reserved.contains(part)
                })
            };
            let bank = distinct(wholes.into_iter().chain(in_files.copied()).filter_map(shaped));
            Rc::new(Choice { class, registers, bank, width })
        };
        self.choices.entry((class, width)).or_insert_with(make).clone()
    }

    /// The registers of `choice` that are free for all of `stay`, the best first.
    pub fn vacancies(&self, stay: &Stay, choice: &Choice) -> Vec<(Vacancy, PhysReg)> {
        let (occupancy, target, masks) = (
            &self.allocation.occupancy,
            &self.allocation.after.target,
            self.allocation.occupancy.masks_in(&stay.spans),
        );
        let vacancy = |reg: PhysReg| {
            masks.iter().all(|mask| reg.is_in(mask)).then_some(())?;
            let (mut vacancy, mut start) = (Vacancy::Unused, 0);
            let pieces = target.pieces(reg);
            for piece in pieces {
                let is_own = |taken: &Taken| {
                    let mut here = stay.contents.iter().filter(|&&(_, at)| (start..start + piece.len).contains(&at));
                    taken.value.is_some_and(|it| here.any(|(own, _)| (own.reg, own.element) == (it.reg, it.element)))
                };
                for taken in occupancy.during(if pieces.len() > 1 { piece.whole.reg } else { reg }, &stay.spans) {
                    vacancy = is_own(taken).then_some(Vacancy::Own)?;
                }
                start += piece.len;
            }
            let is_unused = || occupancy.during(reg, &[[0, Point::MAX]]).next().is_none();
            Some(if self.orders.is_callee_saved(reg) && is_unused() { Vacancy::CalleeSaved } else { vacancy })
        };
        let mut found: Vec<_> = choice.registers.iter().filter_map(|&reg| Some((vacancy(reg)?, reg))).collect();
        found.sort_by_key(|&(vacancy, _)| vacancy);
        found
    }

    /// For a stay that has no vacancy. `own` is where its value is in a register as well.
    pub fn obstacle(&mut self, stay: &Stay, choice: &Choice, own: &[Span]) -> Obstacle {
        let (occupancy, masks) = (&self.allocation.occupancy, self.allocation.occupancy.masks_in(&stay.spans));
        let is_free = |&reg: &PhysReg| {
            masks.iter().all(|mask| reg.is_in(mask)) && occupancy.during(reg, &stay.spans).next().is_none()
        };
        let mut forbidden: Vec<PhysReg> = choice.bank.iter().copied().filter(is_free).collect();
        if forbidden.len() < choice.width {
            forbidden.clear();
            let shortage = self.shortage(stay, &choice.bank, choice.width, own);
            return Obstacle { shortage, forbidden, narrowing: None };
        }
        let target = &self.allocation.after.target;
        forbidden.sort_by_key(|&reg| target.pieces(reg)[0].whole.unit);
        let is_allowed = |&reg: &PhysReg| choice.registers.iter().any(|&allowed| target.overlap(allowed, reg));
        let allowed: Vec<PhysReg> = choice.bank.iter().copied().filter(is_allowed).collect();
        let narrowing = self.narrowing(stay.value.reg, &forbidden);
        Obstacle { shortage: self.shortage(stay, &allowed, choice.width, own), forbidden, narrowing }
    }

    /// The tightest point of `stay` for a value that needs `needed` of `registers`. Where the value is in a register
    /// as well, as it is in `own`, nothing forces it into memory.
    fn shortage(&mut self, stay: &Stay, registers: &[PhysReg], needed: usize, own: &[Span]) -> Shortage {
        let allocation = self.allocation;
        let known = self.tightness.entry((registers.to_vec(), needed));
        let tightness = known.or_insert_with(|| Tightness::new(allocation, registers, needed));
        let tightest =
            |spans: &[Span]| spans.iter().map(|&span| tightness.tightest(span)).reduce(|a, b| tightness.tighter(a, b));
        let point = tightest(&lines::without(&stay.spans, own)).or_else(|| tightest(&stay.spans));
        let point = point.expect("a stay that is read lasts until its load");
        let call = allocation.occupancy.call_at(point).filter(|_| tightness.is_call(point));
        // A mask may list the link register, which the call itself writes.
        let survives = |reg: PhysReg, call: &Call| {
            let mut defs = allocation.after.regs(call.inst).filter(|it| it.is_def()).filter_map(|def| def.reg.phys());
            reg.is_in(call.preserved) && !defs.any(|def| allocation.after.target.overlap(def, reg))
        };
        let preserved = registers.iter().filter(|&&reg| call.is_none_or(|call| survives(reg, call)));
        let registers = preserved.map(|&reg| (reg, allocation.occupancy.at(reg, point))).collect();
        Shortage { point, call: call.map(|call| call.inst), registers }
    }

    /// The first operand of `value` that can be in none of the `free` registers.
    fn narrowing(&mut self, value: VReg, free: &[PhysReg]) -> Option<(InstId, usize)> {
        let (before, target) = (self.allocation.before, &self.allocation.before.target);
        let mut operands = self.mentions.get_or_insert_with(|| Mentions::new(before)).operands(before, value);
        let widest = target.largest_legal_superclass(before.class_of(value)?);
        let is_free = |unit| free.iter().any(|&reg| target.units(reg).any(|own| own == unit));
        let has_free = |class: ClassId| {
            let is_available = |&reg: &PhysReg| target.pieces(reg).iter().all(|piece| is_free(piece.whole.unit));
            self.orders.of(class).iter().any(is_available)
        };
        // Then no operand is to blame: the free registers make no tuple of any class.
        if target.pieces(target.members(widest)[0]).len() > 1 && !has_free(widest) {
            return None;
        }
        let is_narrow = |&(inst, index, operand): &(InstId, usize, RegOperand)| {
            let demanded = if operand.sub.is_some() {
                before.constrain_by_operand(inst, index, widest).filter(|&class| class != widest)
            } else {
                before.operand_class(inst, index)
            };
            demanded.is_some_and(|class| !has_free(class))
        };
        operands.find(is_narrow).map(|(inst, index, _)| (inst, index))
    }
}

fn distinct(registers: impl Iterator<Item = PhysReg>) -> Vec<PhysReg> {
    let mut seen = FixedBitSet::with_capacity(1 << u16::BITS);
    registers.filter(|reg| !seen.put(reg.0.into())).collect()
}
