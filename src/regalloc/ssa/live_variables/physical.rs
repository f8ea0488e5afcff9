//! Kill and dead flags of physical registers, one block at a time.
//!
//! A register's value is retired when the register is redefined, is clobbered by a call, or reaches the end of the
//! block: its last read gets a kill flag, or its def a dead flag. Where a def and its reads name different parts of
//! a register, implicit operands are added, so that every read has a def of just that name.

use smallvec::SmallVec;

use crate::mir::{BlockFlags, BlockId, Function, InstId, MaskRef, Operand, Reg, RegFlags, RegOperand, inline_asm};
use crate::regalloc::ssa::{block_liveness, defines};
use crate::target::{PhysReg, SubIdx, Target};

/// An instruction, ordered by its position in the block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point(u32, InstId);

/// What the block has done to a register so far, through its own name or a wider one.
#[derive(Clone, Copy)]
struct History {
    reg: PhysReg,
    def: Option<Point>,
    /// The last read since `def`.
    read: Option<Point>,
    /// The widest register through which it was named.
    widest: PhysReg,
    /// No call has retired it since it was last named.
    is_fresh: bool,
}

struct Scan<'f, 'a> {
    function: &'f mut Function<'a>,
    target: &'static Target,
    histories: Vec<History>,
    /// For each register, one more than its index in `histories`, or zero.
    positions: Vec<u16>,
}

pub fn mark(function: &mut Function) {
    let target = function.target.target;
    let mut scan = Scan { function, target, histories: Vec::new(), positions: vec![0; target.reg_names().count()] };
    let mut insts = Vec::new();
    for position in 0..scan.function.layout.len() {
        let block = scan.function.layout[position];
        insts.extend(block_liveness::visible_insts(scan.function, block));
        for (inst, position) in insts.drain(..).zip(0..) {
            scan.step(Point(position, inst));
        }
        scan.finish(block);
    }
}

impl Scan<'_, '_> {
    fn history(&self, reg: PhysReg) -> Option<History> {
        usize::from(self.positions[usize::from(reg.0)]).checked_sub(1).map(|index| self.histories[index])
    }

    fn parts(&self, reg: PhysReg) -> impl Iterator<Item = PhysReg> + use<> {
        self.target.subregs(reg).map(|(_, part)| part)
    }

    /// Applies `change` to `reg` and all its parts.
    fn record(&mut self, reg: PhysReg, change: impl Fn(&mut History)) {
        for part in std::iter::once(reg).chain(self.parts(reg)) {
            let position = &mut self.positions[usize::from(part.0)];
            if *position == 0 {
                self.histories.push(History { reg: part, def: None, read: None, widest: reg, is_fresh: true });
                *position = self.histories.len() as u16;
            }
            let history = &mut self.histories[usize::from(*position) - 1];
            if history.widest != reg && self.target.covers(reg, history.widest) {
                history.widest = reg;
            }
            history.is_fresh = true;
            change(history);
        }
    }

    fn step(&mut self, point: Point) {
        let (mut reads, mut defs) = (SmallVec::<[PhysReg; 8]>::new(), SmallVec::<[PhysReg; 8]>::new());
        let mut mask = None;
        for operand in self.function.ops(point.1) {
            match *operand {
                Operand::Reg(op @ RegOperand { reg: Reg::Phys(reg), .. }) if !self.function.reserved.contains(reg) => {
                    if op.is_def() {
                        defs.push(reg);
                    } else if op.reads() {
                        reads.push(reg);
                    }
                }
                Operand::RegMask(found) => mask = Some(found),
                _ => {}
            }
        }
        for reg in reads {
            self.name_in_def(reg);
            self.record(reg, |history| history.read = Some(point));
        }
        if let Some(mask) = mask {
            self.clobber(mask);
        }
        for &reg in defs.iter() {
            self.retire_with_parts(reg);
        }
        for &reg in defs.iter() {
            self.record(reg, |history| (history.def, history.read) = (Some(point), None));
        }
    }

    /// Before the first read of a value, makes the instruction that completed it define `reg` by name.
    fn name_in_def(&mut self, reg: PhysReg) {
        let def = match self.history(reg) {
            Some(history) => history.def.filter(|_| history.read.is_none()),
            None => self.parts(reg).filter_map(|part| self.history(part)?.def).max(),
        };
        if let Some(def) = def {
            self.ensure_def(def.1, reg);
        }
    }

    fn ensure_def(&mut self, inst: InstId, reg: PhysReg) {
        if !defines(self.function, inst, reg.into()) {
            self.function.push_op(inst, Operand::reg(reg, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT));
        }
    }

    fn clobber(&mut self, mask: MaskRef) {
        let (mask, mut retired) = (self.function.mask(mask), SmallVec::<[PhysReg; 16]>::new());
        for history in self.histories.iter_mut().filter(|history| history.is_fresh && !history.reg.is_in(mask)) {
            history.is_fresh = false;
            retired.push(if history.widest.is_in(mask) { history.reg } else { history.widest });
        }
        retired.sort_unstable();
        retired.dedup();
        for reg in retired {
            self.retire(reg);
        }
    }

    fn finish(&mut self, block: BlockId) {
        let mut widest: SmallVec<[PhysReg; 16]> =
            self.histories.iter().filter(|history| history.reg == history.widest).map(|history| history.reg).collect();
        widest.sort_unstable();
        for reg in widest {
            if !self.is_live_out(block, reg) {
                self.retire_with_parts(reg);
            }
        }
        for history in self.histories.drain(..) {
            self.positions[usize::from(history.reg.0)] = 0;
        }
    }

    /// What is live into a landing pad or the target of an `asm goto` does not come from the end of the block.
    fn is_live_out(&self, block: BlockId, reg: PhysReg) -> bool {
        let successors = self.function.blocks[block].succs.iter().map(|&successor| &self.function.blocks[successor]);
        successors.filter(|successor| !successor.is_landing_pad()).any(|successor| {
            let from_asm = successor.flags.contains(BlockFlags::ASM_BRANCH_TARGET);
            let mut live = successor.live_ins.iter().map(|&(live, _)| live);
            live.any(|live| self.target.overlap(live, reg) && !(from_asm && self.target.in_allocatable_class(live)))
        })
    }

    /// A part needs its own flag only if its history differs from the whole's.
    fn retire_with_parts(&mut self, reg: PhysReg) {
        let story = |history: History| (history.def, history.read);
        let whole = self.history(reg).map(story);
        self.retire(reg);
        for part in self.parts(reg) {
            if self.history(part).map(story) != whole {
                self.retire(part);
            }
        }
    }

    /// The parts of a register that were read and still hold their share of its value, each with its last read.
    fn read_parts(&self, whole: History) -> impl Iterator<Item = (PhysReg, Point)> {
        let is_same_value = move |part: &History| part.def == whole.def || part.def < whole.read;
        let parts = self.parts(whole.reg).filter_map(|part| self.history(part));
        parts.filter(is_same_value).filter_map(|part| Some((part.reg, part.read?)))
    }

    fn retire(&mut self, reg: PhysReg) {
        let Some(history) = self.history(reg) else { return };
        if let Some(read) = history.read {
            let last = self.read_parts(history).map(|(_, read)| read).fold(read, Point::max);
            return self.flag(last.1, reg, RegFlags::KILL);
        }
        let Some(Point(_, def)) = history.def else { return };
        self.flag(def, reg, RegFlags::DEF | RegFlags::DEAD);
        let read: SmallVec<[PhysReg; 4]> = self.read_parts(history).map(|(part, _)| part).collect();
        for &part in &read {
            if !read.iter().any(|&other| other != part && self.target.covers(other, part)) {
                self.ensure_def(def, part);
                self.retire(part);
            }
        }
    }

    /// Gives `flags`, which are `KILL` or `DEF | DEAD`, to `reg` in `inst`. A flag on a wider register makes that
    /// needless, and it makes needless those on narrower ones.
    fn flag(&mut self, inst: InstId, reg: PhysReg, flags: RegFlags) {
        let (is_def, mark, target) = (flags.contains(RegFlags::DEF), flags - RegFlags::DEF, self.target);
        let is_marked_as = |operand: &Operand, related: &dyn Fn(PhysReg) -> bool| {
            operand.as_reg().is_some_and(|op| op.is(mark) && op.reg.phys().is_some_and(|r| r != reg && related(r)))
        };
        let is_named = |op: &RegOperand| op.reg == reg.into() && op.is_def() == is_def && (is_def || !op.is_undef());
        if self.function.ops(inst).iter().any(|operand| is_marked_as(operand, &|other| target.covers(other, reg))) {
            return;
        }
        let first = self.function.regs(inst).copied().find(is_named);
        if first.is_some_and(|operand| !is_def && operand.tied_to().is_some()) {
            return;
        }
        let named = self.function.regs_mut(inst).filter(|operand| is_named(operand));
        for operand in named.take(if is_def { usize::MAX } else { 1 }) {
            operand.flags |= mark;
        }
        for index in (0..self.function.ops(inst).len()).rev() {
            if is_marked_as(&self.function.ops(inst)[index], &|other| target.covers(reg, other)) {
                self.unflag(inst, index, mark);
            }
        }
        if first.is_none() {
            self.function.push_op(inst, Operand::reg(reg, SubIdx::NONE, flags | RegFlags::IMPLICIT));
        }
    }

    /// An implicit operand that only carried the flag goes with it.
    fn unflag(&mut self, inst: InstId, index: usize, mark: RegFlags) {
        let function = &mut *self.function;
        let is_in_group = function[inst].opcode.is_inline_asm()
            && inline_asm::groups(function, inst).any(|(start, word)| index <= start + word.operand_count());
        let (desc, operand) = (function.desc(inst), function.reg_op(inst, index));
        let listed = if operand.is_def() { desc.implicit_defs() } else { desc.implicit_uses() };
        if operand.is_implicit() && !is_in_group && !listed.iter().any(|&reg| operand.reg == reg.into()) {
            function.remove_op(inst, index);
        } else {
            function.reg_op_mut(inst, index).flags -= mark;
        }
    }
}
