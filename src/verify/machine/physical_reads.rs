//! Reads of physical registers that hold nothing. Each block is followed by itself, from its list of live-ins.
//!
//! As in llc, a read is fine if any part of the register is live, and a kill ends only the register and its parts.

use super::findings::{Findings, Site};
use crate::mir::{FrameFlags, Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{MaskId, PhysReg, Target};

pub fn check(function: &Function, findings: &mut Findings) {
    let pristine = pristine(function);
    let mut live = LiveSet { target: function.target.target, words: pristine.clone() };
    let mut defs = Vec::new();
    for &block in &function.layout {
        live.words.copy_from_slice(&pristine);
        for &(reg, _) in function.blocks[block].live_ins.iter() {
            live.set(reg, true);
        }
        let (mut ends, mut head) = (false, None);
        for inst in function.insts(block) {
            let data = &function[inst];
            ends |= !data.opcode.is_debug() && check_reads(function, inst, &live, &mut defs, findings);
            if data.flags.contains(InstFlags::BUNDLED_WITH_NEXT) {
                head.get_or_insert(inst);
                continue;
            }
            let head = head.take().unwrap_or(inst);
            if std::mem::take(&mut ends) {
                for inst in function.bundle(head).filter(|&inst| !function[inst].opcode.is_debug()) {
                    live.end(function, inst);
                }
            }
            while let Some(reg) = defs.pop() {
                live.set(reg, true);
            }
        }
    }
}

/// Once the frame is laid out, callee-saved registers hold the caller's values without being listed. The tables do
/// not say which they are, so any that some call mask preserves may be one.
fn pristine(function: &Function) -> Vec<u32> {
    let (target, frame) = (&function.target, &function.frame);
    let mut words = vec![0; target.mask_len()];
    let saves = frame.fixed.iter().chain(&frame.objects).any(|object| object.callee_saved.is_some());
    if saves || frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID) {
        for mask in (0..target.mask_names().count()).map(|number| target.mask(MaskId(number as u16))) {
            for (word, preserved) in words.iter_mut().zip(mask) {
                *word |= preserved;
            }
        }
    }
    words
}

/// Adds the registers that `inst` leaves live to `defs`, and returns whether it may end any.
#[inline(always)]
fn check_reads(
    function: &Function,
    inst: InstId,
    live: &LiveSet,
    defs: &mut Vec<PhysReg>,
    findings: &mut Findings,
) -> bool {
    let mut ends = false;
    for (index, operand) in function.ops(inst).iter().enumerate() {
        match operand {
            Operand::Reg(operand @ RegOperand { reg: Reg::Phys(reg), .. }) => {
                ends |= operand.is(RegFlags::DEAD | RegFlags::KILL);
                if operand.is_def() && !operand.is(RegFlags::DEAD) {
                    defs.push(*reg);
                }
                if operand.reads() && !live.holds(function, *reg) && !is_excused(function, inst, *reg) {
                    findings.report(Site::Operand(inst, index), "Using an undefined physical register");
                }
            }
            Operand::RegMask(_) => ends = true,
            _ => {}
        }
    }
    ends
}

/// An implicit operand that holds `reg` answers for it.
fn is_excused(function: &Function, inst: InstId, reg: PhysReg) -> bool {
    let target = &function.target;
    let holds = |outer| outer != reg && target.units(reg).all(|unit| target.units(outer).any(|held| held == unit));
    function.regs(inst).any(|op| op.is_implicit() && op.reg.phys().is_some_and(holds))
}

struct LiveSet {
    target: &'static Target,
    /// Laid out as a register mask.
    words: Vec<u32>,
}

impl LiveSet {
    /// A reserved register is always live.
    fn holds(&self, function: &Function, reg: PhysReg) -> bool {
        reg.is_in(&self.words)
            || function.reserved.contains(reg)
            || self.target.subregs(reg).any(|(_, part)| part.is_in(&self.words))
    }

    fn set(&mut self, reg: PhysReg, is_live: bool) {
        let mut set_one = |PhysReg(number)| {
            let word = &mut self.words[usize::from(number / 32)];
            *word = *word & !(1 << (number % 32)) | u32::from(is_live) << (number % 32);
        };
        set_one(reg);
        for (_, part) in self.target.subregs(reg) {
            set_one(part);
        }
    }

    /// Takes out what `inst` kills or clobbers.
    fn end(&mut self, function: &Function, inst: InstId) {
        for operand in function.ops(inst) {
            match operand {
                Operand::Reg(op @ RegOperand { reg: Reg::Phys(reg), .. })
                    if op.is(RegFlags::DEAD) || op.is(RegFlags::KILL) && op.reads() =>
                {
                    self.set(*reg, false);
                }
                Operand::RegMask(mask) => {
                    for (word, preserved) in self.words.iter_mut().zip(function.mask(*mask)) {
                        *word &= preserved;
                    }
                }
                _ => {}
            }
        }
    }
}
