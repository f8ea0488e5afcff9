//! What later passes will believe of physical registers: live-in lists, and the flags `dead` and `killed`.
//!
//! One walk finds the registers that are read, or listed as live into a successor, after they were declared unused.
//! That is no fault yet, since the bits may hold nothing that matters. So the proof is repeated with those registers
//! losing their bits wherever they are declared unused.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cells::Span;
use super::exits::{landing_label, throwing};
use super::verdict::{Checked, Finding, Side};
use crate::mir::{BlockId, Function, InstId, Operand, Properties, Reg, RegFlags, RegOperand, print};
use crate::target::{Lanes, Opcode, PhysReg, SubIdx, Subtarget, Target, Unit, Whole};

/// The bits of some registers that one function declares unused, by where it does.
#[derive(Default)]
pub struct Doubts {
    entering: FxHashMap<BlockId, Vec<Span>>,
    after: FxHashMap<InstId, Vec<Span>>,
}

impl Doubts {
    pub fn new(function: &Function, suspects: &[Whole]) -> Doubts {
        let mut doubts = Doubts::default();
        let mut walk = Walk::new(function);
        for &block in &function.layout {
            walk.enter(block);
            doubts.entering.insert(block, suspects.iter().flat_map(|&whole| walk.unused_bits(whole)).collect());
            for head in heads_that_run(function, block) {
                walk.step(head);
                let ends = function.bundle(head).flat_map(|inst| function.regs(inst)).filter_map(ended);
                let pieces = ends.flat_map(|reg| function.target.pieces(reg));
                let doubted = pieces.filter(|piece| suspects.iter().any(|whole| whole.unit == piece.whole.unit));
                let spans: Vec<Span> = doubted.flat_map(|piece| walk.unused_bits(piece.whole)).collect();
                if !spans.is_empty() {
                    doubts.after.insert(function.bundle(head).last().unwrap_or(head), spans);
                }
            }
        }
        doubts
    }

    pub fn entering(&self, block: BlockId) -> &[Span] {
        self.entering.get(&block).map_or(&[], Vec::as_slice)
    }

    pub fn after(&self, inst: InstId) -> &[Span] {
        self.after.get(&inst).map_or(&[], Vec::as_slice)
    }
}

/// The registers of AFTER that seem to be used where it says that they are not.
pub fn suspects(after: &Function) -> Checked<Vec<Whole>> {
    let (target, mut walk) = (&after.target, Walk::new(after));
    let exception = target.exception_registers();
    let exception: Vec<Unit> = exception.flat_map(|reg| target.units(reg)).collect();
    for &block in &after.layout {
        check_register_stack(after, block)?;
        walk.enter(block);
        let pads = after.blocks[block].succs.iter().copied().filter(|&succ| after.blocks[succ].is_landing_pad());
        let throwing = if pads.clone().next().is_some() { throwing(after, block) } else { Vec::new() };
        for head in heads_that_run(after, block) {
            walk.step(head);
            // An edge that leaves early gets what is in use there, whatever the rest of the block defines.
            for inst in after.bundle(head) {
                if after[inst].opcode == Opcode::INLINEASM_BR {
                    let labels = after.ops(inst).iter().filter_map(|operand| after.block_of(operand));
                    for unit in labels.flat_map(|label| listed_units(after, label)) {
                        walk.need(unit);
                    }
                } else if throwing.contains(&inst) {
                    for unit in pads.clone().flat_map(|pad| listed_units(after, pad)) {
                        if !exception.contains(&unit) {
                            walk.need(unit);
                        }
                    }
                }
            }
        }
        for &succ in &after.blocks[block].succs {
            for unit in listed_units(after, succ) {
                walk.need(unit);
            }
        }
    }
    let roots = walk.missed.ones().filter_map(|unit| target.unit_roots(Unit(unit as u16)).next());
    let mut wholes: Vec<Whole> = roots.map(|root| target.pieces(root)[0].whole).collect();
    wholes.dedup_by_key(|whole| whole.unit);
    Ok(wholes)
}

/// A register of a stack that is listed as live is popped where it is last read, or at the end of the block. If a call
/// comes first, it stays on the stack for good. If another write does, llc loses track of it, which may do no harm.
fn check_register_stack(after: &Function, block: BlockId) -> Checked {
    let listed = after.blocks[block].live_ins.iter().map(|&(reg, _)| reg);
    for reg in listed.filter(|&reg| after.target.is_on_register_stack(reg)) {
        let names = |inst: InstId, is_def: bool| {
            let mut operands = after.regs(inst).filter(|_| !after[inst].opcode.is_debug());
            operands.any(|operand| operand.reg == Reg::Phys(reg) && operand.is_def() == is_def)
        };
        let is_call = |&inst: &InstId| after.ops(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_)));
        let takes_it_away = |inst: InstId| {
            let mut labels = after.ops(inst).iter().filter_map(|operand| after.block_of(operand));
            labels.any(|label| after.blocks[label].live_ins.iter().any(|&(listed, _)| listed == reg))
        };
        let mut unread = after.insts(block).take_while(|&inst| !names(inst, false) && !takes_it_away(inst));
        let Some(first) = unread.find(|inst| is_call(inst) || names(*inst, true)) else { continue };
        let finding = |outcome: &str| {
            let name = print::reg(after, reg, SubIdx::NONE);
            Finding::new(format!("{name} is listed as live but never read, so it {outcome}"))
        };
        return match std::iter::successors(Some(first), |&inst| after.next(inst)).find(is_call) {
            Some(call) => finding("stays on its stack through a call").at(Side::After, after, call).wrong(),
            None => finding("may never be popped from its stack").at(Side::After, after, first).undecided(),
        };
    }
    Ok(())
}

fn heads_that_run<'f>(function: &'f Function, block: BlockId) -> impl Iterator<Item = InstId> + 'f {
    let label = function.blocks[block].is_landing_pad().then(|| landing_label(function, block)).flatten();
    function.heads(block).skip_while(move |&head| label.is_some_and(|label| label != head))
}

fn listed_units<'f>(function: &'f Function, block: BlockId) -> impl Iterator<Item = Unit> + 'f {
    let target = function.target.target;
    function.blocks[block].live_ins.iter().flat_map(move |&(reg, lanes)| {
        // Nothing can write the parts that have no name without writing one that has.
        let is_whole = target.unit_lanes(reg).all(|(unit, own)| own.overlaps(lanes) || target.is_artificial(unit));
        let is_listed = move |&(unit, own): &(Unit, Lanes)| {
            is_whole || own.is_empty() || own.overlaps(lanes) || is_listed_by_position(target, reg, lanes, unit)
        };
        target.unit_lanes(reg).filter(is_listed).map(|(unit, _)| unit)
    })
}

/// A part that has no name, as the second byte of `$si`, is listed by the lane that its bits have in other registers.
fn is_listed_by_position(target: &Target, reg: PhysReg, lanes: Lanes, unit: Unit) -> bool {
    let own = target.unit_roots(unit).next().and_then(|root| target.index_of(reg, root));
    let mut indexes = (1..target.sub_names().count()).map(|number| SubIdx(number as u16));
    own.filter(|_| target.is_artificial(unit)).is_some_and(|own| {
        indexes.any(|index| target.sub_bits(index) == target.sub_bits(own) && lanes.contains(target.sub_lanes(index)))
    })
}

/// The register whose life an operand ends.
fn ended(operand: &RegOperand) -> Option<PhysReg> {
    operand.reg.phys().filter(|_| operand.is(RegFlags::DEAD | RegFlags::KILL))
}

struct Walk<'f> {
    function: &'f Function<'f>,
    /// The units that are declared to be in use.
    live: FixedBitSet,
    /// Those that were needed while they were not.
    missed: FixedBitSet,
    defined: SmallVec<[PhysReg; 8]>,
}

impl<'f> Walk<'f> {
    fn new(function: &'f Function<'f>) -> Walk<'f> {
        let units = FixedBitSet::with_capacity(function.target.unit_count());
        Walk { function, live: units.clone(), missed: units, defined: SmallVec::new() }
    }

    fn enter(&mut self, block: BlockId) {
        self.live.set_range(.., !self.function.is(Properties::TRACKS_LIVENESS));
        self.live.extend(listed_units(self.function, block).map(|unit| usize::from(unit.0)));
    }

    fn need(&mut self, unit: Unit) {
        if !self.live.contains(unit.0.into()) && !self.function.reserved.contains_unit(unit) {
            self.missed.insert(unit.0.into());
        }
    }

    /// Passes a bundle. Its flags take effect at its end.
    fn step(&mut self, head: InstId) {
        let (function, target) = (self.function, self.function.target.target);
        if function[head].opcode.is_debug() {
            return;
        }
        let mut ends = SmallVec::<[PhysReg; 8]>::new();
        for operand in function.bundle(head).flat_map(|inst| function.regs(inst)) {
            let Reg::Phys(reg) = operand.reg else { continue };
            if operand.reads() {
                for unit in target.units(reg) {
                    self.need(unit);
                }
            }
            match ended(operand) {
                Some(reg) => ends.push(reg),
                None if operand.is_def() => self.defined.push(reg),
                None => {}
            }
        }
        for unit in ends.into_iter().flat_map(|reg| target.units(reg)) {
            self.live.remove(unit.0.into());
        }
        self.live.extend(self.defined.drain(..).flat_map(|reg| target.units(reg)).map(|unit| usize::from(unit.0)));
    }

    /// The bits of `whole` that lie in no register of which every unit is in use.
    fn unused_bits(&self, whole: Whole) -> SmallVec<[Span; 2]> {
        let target: &Subtarget = &self.function.target;
        let is_live = |unit: Unit| self.live.contains(unit.0.into()) || self.function.reserved.contains_unit(unit);
        let parts = target.subregs(whole.reg).map(|(_, reg)| reg).chain([whole.reg]);
        let used = parts.filter(|&reg| target.units(reg).all(is_live)).flat_map(|reg| target.pieces(reg));
        // The top half of `$rax` has no unit of its own, so only what takes all of `$eax` can write it.
        let twins =
            target.subregs(whole.reg).map(|(_, reg)| reg).filter(|&reg| target.units(reg).eq(target.units(whole.reg)));
        let is_held = target.units(whole.reg).any(is_live);
        let len = twins.filter(|_| is_held).flat_map(|reg| target.pieces(reg)).map(|piece| piece.len).min();
        Span { cell: whole.unit.0.into(), start: 0, len: len.unwrap_or(whole.bits) }.without(used.map(Span::of))
    }
}
