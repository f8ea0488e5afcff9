//! The moves of each gap. They take place at once, so they are ordered such that none overwrites what another reads.

use crate::analysis::points::Position;
use crate::mir::{Diagnostic, Function, InstId, Operand, Place, RegFlags, VReg};
use crate::regalloc::greedy::points::Points;
use crate::regalloc::parallel_moves::{Next, Order, ParallelMoves, units_of};
use crate::regalloc::spill_code;
use crate::target::{Opcode, PhysReg, SubIdx};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: VReg,
    pub from: VReg,
    pub sub: SubIdx,
    pub origin: InstId,
}

/// They go into a gap in the order of this list.
#[derive(Clone, Copy)]
pub enum Move {
    Store(InstId),
    Copy(Transfer),
    /// A reload, or a constant.
    Fill(InstId),
    Note(InstId),
}

pub fn insert(function: &mut Function, points: &Points, mut moves: Vec<(Position, Move)>) -> Result<(), Diagnostic> {
    let phase = |step: &Move| match step {
        Move::Store(_) => 0,
        Move::Copy(_) => 1,
        Move::Fill(_) => 2,
        Move::Note(_) => 3,
    };
    moves.sort_by_key(|(gap, step)| (*gap, phase(step)));
    for run in moves.chunk_by(|a, b| a.0 == b.0 && phase(&a.1) == phase(&b.1)) {
        let mut copies = Vec::new();
        for &(gap, step) in run {
            match step {
                Move::Copy(copy) => copies.push(copy),
                Move::Store(inst) | Move::Fill(inst) | Move::Note(inst) => function.insert(inst, points.place(gap)),
            }
        }
        Gap { function, place: points.place(run[0].0), started: Vec::new() }.insert_copies(copies)?;
    }
    Ok(())
}

struct Gap<'g, 'a> {
    function: &'g mut Function<'a>,
    place: Place,
    /// The registers that have got some of their lanes.
    started: Vec<VReg>,
}

impl Gap<'_, '_> {
    fn physical(&self, reg: VReg, sub: SubIdx) -> PhysReg {
        let whole = self.function.vregs[reg].hint.phys().expect("a name has a register");
        self.function.target.subreg(whole, sub).unwrap_or(whole)
    }

    fn insert_copies(&mut self, copies: Vec<Transfer>) -> Result<(), Diagnostic> {
        let (target, mut moves) = (self.function.target.target, ParallelMoves::new(Order::Earliest));
        for copy in copies {
            let (to, from) = (self.physical(copy.to, copy.sub), self.physical(copy.from, copy.sub));
            moves.add((copy, to, from), units_of(target, from), units_of(target, to));
        }
        let mut parked = Vec::new();
        while let Some(next) = moves.next_move() {
            match next {
                Next::Ready((copy, ..)) => self.copy((copy.to, copy.sub), (copy.from, copy.sub), copy.origin),
                Next::Cycle(_) => {
                    let (copy, to, from) = moves.take();
                    parked.push((copy, self.park(copy, to, from)?));
                }
            }
        }
        for (copy, (reload, carrier)) in parked {
            self.function.insert(reload, self.place);
            if carrier != copy.to {
                self.copy((copy.to, copy.sub), (carrier, SubIdx::NONE), copy.origin);
            }
        }
        Ok(())
    }

    fn copy(&mut self, to: (VReg, SubIdx), from: (VReg, SubIdx), origin: InstId) {
        let is_first_part = to.1.is_some() && !self.started.contains(&to.0);
        self.started.push(to.0);
        let flags = if is_first_part { RegFlags::DEF | RegFlags::UNDEF } else { RegFlags::DEF };
        let operands = [Operand::reg(to.0, to.1, flags), Operand::reg(from.0, from.1, RegFlags::empty())];
        let inst = self.function.create(Opcode::COPY, &operands, origin);
        self.function[inst].debug_location = None;
        self.function.insert(inst, self.place);
    }

    /// Breaks a cycle by storing the source of `copy` in a slot of its own. Returns the reload, and what that fills.
    fn park(&mut self, copy: Transfer, to: PhysReg, from: PhysReg) -> Result<(InstId, VReg), Diagnostic> {
        let [source, carrier] = [(copy.from, from), (copy.to, to)].map(|(whole, part)| {
            let target = &self.function.target;
            let holding = target.all_classes().filter(|&class| target.class_contains(class, part));
            let class =
                holding.filter(|&class| target.is_allocatable_class(class)).last().filter(|_| copy.sub.is_some());
            class.map_or(whole, |class| {
                let reg = self.function.new_vreg(class);
                self.function.vregs[reg].hint = part.into();
                reg
            })
        });
        if source != copy.from {
            self.copy((source, SubIdx::NONE), (copy.from, copy.sub), copy.origin);
        }
        let [stored, loaded] = [source, carrier].map(|reg| self.function.class_of(reg).expect("a name has a class"));
        let slot = spill_code::new_slot(self.function, stored);
        let store = spill_code::spill(self.function, source.into(), stored, slot, false, copy.origin)?;
        self.function.insert(store, self.place);
        Ok((spill_code::reload(self.function, carrier.into(), loaded, slot, copy.origin)?, carrier))
    }
}
