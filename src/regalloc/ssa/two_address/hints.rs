//! The physical registers that values of the current block come from and go to, through copies and ties.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{LONGEST_CHAIN, Rewriter, copied, tied_result};
use crate::mir::{Function, InstId, Operand, Reg, VReg};
use crate::target::{Opcode, PhysReg, Target};

#[derive(Clone, Copy)]
enum Source {
    Virtual(VReg),
    /// An entry of [`Hints::intact`].
    Physical(u32),
}

#[derive(Default)]
pub struct Hints {
    sources: FxHashMap<VReg, Source>,
    destinations: FxHashMap<VReg, Reg>,
    /// The physical sources that have not been overwritten since, each under a number that is never reused.
    intact: Vec<(u32, PhysReg)>,
    last_number: u32,
    /// The copies that are accounted for.
    noted: FixedBitSet,
    /// For a register with many mentions, the last instruction that was found to read it outside the current block.
    /// The register of a phi with thousands of inputs is asked about in each of their blocks.
    distant_readers: FxHashMap<VReg, InstId>,
}

impl Hints {
    pub fn clear(&mut self) {
        // Shrinking keeps a large block from slowing the clearing after each of the small ones.
        self.sources.clear();
        self.sources.shrink_to(32);
        self.destinations.clear();
        self.destinations.shrink_to(32);
        self.intact.clear();
    }

    /// The physical register that the value of `reg` came from and is still in.
    pub fn origin(&self, mut reg: Reg) -> Option<PhysReg> {
        for _ in 0..LONGEST_CHAIN {
            let Reg::Virt(current) = reg else { break };
            reg = match *self.sources.get(&current)? {
                Source::Virtual(source) => source.into(),
                Source::Physical(number) => self.intact.iter().find(|entry| entry.0 == number)?.1.into(),
            };
        }
        reg.phys()
    }

    /// The physical register that the value of `reg` ends up in.
    pub fn goal(&self, reg: Reg) -> Option<PhysReg> {
        let chain = std::iter::successors(Some(reg), |reg| self.destinations.get(&reg.virt()?).copied());
        chain.take(LONGEST_CHAIN).find_map(Reg::phys)
    }

    /// Whether a tie of `source` to `result` would need a copy even though `source` dies.
    pub fn disagree(&self, source: Reg, result: Reg, target: &Target) -> bool {
        self.goal(result).is_some_and(|goal| self.origin(source).is_some_and(|origin| !target.overlap(origin, goal)))
    }

    pub fn set_source(&mut self, reg: Reg, source: Reg) {
        let source = match source {
            Reg::None => return,
            Reg::Virt(source) => Source::Virtual(source),
            Reg::Phys(source) => Source::Physical(self.number_of(source)),
        };
        self.sources.extend(reg.virt().map(|reg| (reg, source)));
    }

    fn number_of(&mut self, reg: PhysReg) -> u32 {
        self.intact.iter().find(|entry| entry.1 == reg).map(|entry| entry.0).unwrap_or_else(|| {
            self.last_number += 1;
            self.intact.push((self.last_number, reg));
            self.last_number
        })
    }

    pub fn forget_tie(&mut self, source: Reg, result: Reg) {
        result.virt().map(|result| self.sources.remove(&result));
        source.virt().map(|source| self.destinations.remove(&source));
    }

    /// Copying a value back to where it came from overwrites nothing.
    pub fn note_clobbers(&mut self, function: &Function, inst: InstId) {
        let target = function.target.target;
        let restores = |(to, from): (Reg, Reg)| {
            to.phys().is_some_and(|to| self.origin(from).is_some_and(|origin| target.overlap(origin, to)))
        };
        if self.intact.is_empty()
            || function[inst].opcode == Opcode::COPY && copied(function, inst).is_some_and(restores)
        {
            return;
        }
        for operand in function.ops(inst) {
            match *operand {
                Operand::RegMask(mask) => self.intact.retain(|(_, reg)| reg.is_in(function.mask(mask))),
                Operand::Reg(def) if def.is_def() => {
                    self.intact.retain(|&(_, reg)| def.reg.phys().is_none_or(|def| !target.overlap(def, reg)));
                }
                _ => {}
            }
        }
    }

    /// Whether `copy` was not yet accounted for.
    fn account_for(&mut self, copy: InstId) -> bool {
        self.noted.grow(copy.index() + 1);
        !self.noted.put(copy.index())
    }
}

impl Rewriter<'_, '_, '_> {
    pub(super) fn note_copy(&mut self, inst: InstId) {
        match copied(self.function, inst).filter(|_| self.hints.account_for(inst)) {
            Some((destination @ Reg::Phys(_), Reg::Virt(source))) => {
                self.hints.destinations.entry(source).or_insert(destination);
            }
            Some((destination @ Reg::Virt(reg), source @ Reg::Phys(_))) => {
                if !self.hints.sources.contains_key(&reg) {
                    self.hints.set_source(destination, source);
                }
                self.follow_result(destination);
            }
            _ => {}
        }
    }

    /// Follows the value of `reg` down the block, for as long as it dies in a copy or a tie, unless that is done.
    pub(super) fn follow_result(&mut self, reg: Reg) {
        if reg.virt().is_some_and(|reg| self.hints.destinations.contains_key(&reg)) {
            return;
        }
        let (mut current, mut has_copy) = (reg, false);
        let mut chain = SmallVec::<[(VReg, Reg); 4]>::new();
        while let Some(from) = current.virt().filter(|_| chain.len() < LONGEST_CHAIN)
            && let Some((inst, heir)) = self.heir(from)
        {
            has_copy |= copied(self.function, inst).is_some();
            if has_copy && !self.hints.account_for(inst) || self.index.age(inst).is_some() {
                break;
            }
            self.hints.set_source(heir, current);
            chain.push((from, heir));
            current = heir;
        }
        for (from, heir) in chain {
            self.hints.destinations.entry(from).or_insert(heir);
        }
    }

    /// The instruction in which `reg` dies and the register that may take its place, if the current block has all
    /// its reads.
    fn heir(&mut self, reg: VReg) -> Option<(InstId, Reg)> {
        let (function, mut last) = (&*self.function, None);
        let is_distant = |&inst: &InstId| {
            function.is_placed(inst)
                && !self.index.is_current(function.parent(inst))
                && function.mentions(inst, reg).any(|operand| operand.is_use() && !operand.is_undef())
        };
        let is_common = self.index.mentions.count(reg) > LONGEST_CHAIN;
        if is_common && self.hints.distant_readers.get(&reg).is_some_and(is_distant) {
            return None;
        }
        for (inst, index, operand) in self.index.mentions.operands(function, reg) {
            if operand.is_use() && !operand.is_undef() {
                if !self.index.is_current(function.parent(inst)) {
                    self.hints.distant_readers.extend(is_common.then_some((reg, inst)));
                    return None;
                }
                last = if self.dies(inst, reg.into()) { Some((inst, index)) } else { last };
            }
        }
        let (inst, index) = last?;
        let after_commuting = || tied_result(function, inst, self.reg(inst, function.commute_partner(inst, index)?));
        let destination = copied(function, inst).map(|(destination, _)| destination);
        Some((inst, destination.or_else(|| tied_result(function, inst, reg.into())).or_else(after_commuting)?))
    }
}
