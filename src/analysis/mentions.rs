//! For each virtual register, the instructions that name it.

use index_vec::IndexVec;
use smallvec::SmallVec;

use crate::mir::{Function, InstId, Operand, Reg, RegOperand, VReg};

/// A list has no instruction twice. It may keep instructions that have been removed or no longer name the
/// register, so only additions need to be told: with [`Mentions::add`], [`Mentions::note`] or [`Mentions::take`].
pub struct Mentions(IndexVec<VReg, SmallVec<[InstId; 4]>>);

impl Mentions {
    /// Each list is in layout order.
    pub fn new(function: &Function) -> Mentions {
        let mut mentions = Mentions::empty(function);
        for inst in function.all_insts() {
            mentions.note(function, inst);
        }
        mentions
    }

    pub fn empty(function: &Function) -> Mentions {
        Mentions(function.vregs.iter().map(|_| SmallVec::new()).collect())
    }

    /// Records a new instruction.
    pub fn note(&mut self, function: &Function, inst: InstId) {
        for reg in function.regs(inst).filter_map(|operand| operand.reg.virt()) {
            self.push_once(reg, inst);
        }
    }

    /// Records that `inst` names `reg`, where it can be in the list only as the last.
    #[inline]
    pub fn push_once(&mut self, reg: VReg, inst: InstId) {
        let list = self.list(reg);
        if list.last() != Some(&inst) {
            list.push(inst);
        }
    }

    /// At most this many instructions name `reg`.
    pub fn count(&self, reg: VReg) -> usize {
        self.0.get(reg).map_or(0, SmallVec::len)
    }

    /// Records that `inst` names `reg`, where it cannot be in the list yet.
    pub fn push(&mut self, reg: VReg, inst: InstId) {
        self.list(reg).push(inst);
    }

    /// Records that `inst` names `reg`, as it may have done before.
    pub fn add(&mut self, reg: VReg, inst: InstId) {
        if !self.list(reg).contains(&inst) {
            self.push(reg, inst);
        }
    }

    #[inline]
    fn listed(&self, reg: VReg) -> &[InstId] {
        self.0.get(reg).map_or(&[], |list| list)
    }

    #[inline]
    fn list(&mut self, reg: VReg) -> &mut SmallVec<[InstId; 4]> {
        if reg.index() >= self.0.len() {
            self.grow_to(reg);
        }
        &mut self.0[reg]
    }

    #[cold]
    fn grow_to(&mut self, reg: VReg) {
        self.0.resize(reg.index() + 1, SmallVec::new());
    }

    /// Empties the list of `reg`, and returns the instructions that do name it.
    pub fn take(&mut self, function: &Function, reg: VReg) -> SmallVec<[InstId; 4]> {
        self.prune(function, reg);
        std::mem::take(self.list(reg))
    }

    /// Makes every operand of `from` name another register, `to`.
    pub fn rename(&mut self, function: &mut Function, from: VReg, to: VReg) {
        let insts = std::mem::take(self.list(from));
        let list = self.list(to);
        for &inst in &insts {
            if !function.is_placed(inst) {
                continue;
            }
            let (mut named_from, mut named_to) = (false, false);
            for operand in function.ops_mut(inst) {
                if let Operand::Reg(RegOperand { reg: Reg::Virt(reg), .. }) = operand {
                    named_to |= *reg == to;
                    if *reg == from {
                        (*reg, named_from) = (to, true);
                    }
                }
            }
            if named_from && !named_to {
                list.push(inst);
            }
        }
    }

    /// Drops the instructions that no longer name `reg`.
    pub fn prune(&mut self, function: &Function, reg: VReg) {
        self.list(reg).retain(|&mut inst| function.is_placed(inst) && function.mentions(inst, reg).next().is_some());
    }

    /// The instructions that may name `reg`, debug instructions included.
    #[inline]
    pub fn candidates<'m>(
        &'m self,
        function: &'m Function,
        reg: VReg,
    ) -> impl DoubleEndedIterator<Item = InstId> + Clone + 'm {
        self.listed(reg).iter().copied().filter(|&inst| function.is_placed(inst))
    }

    /// Each operand that names `reg`, with its instruction and index. Debug instructions are left out.
    pub fn operands<'m>(
        &'m self,
        function: &'m Function,
        reg: VReg,
    ) -> impl DoubleEndedIterator<Item = (InstId, usize, RegOperand)> + Clone + 'm {
        self.candidates(function, reg).filter(|&inst| !function[inst].opcode.is_debug()).flat_map(move |inst| {
            let named = function
                .ops(inst)
                .iter()
                .enumerate()
                .filter_map(move |(index, operand)| Some((inst, index, *operand.as_reg()?)));
            named.filter(move |(_, _, operand)| operand.reg == Reg::Virt(reg))
        })
    }

    /// Calls `change` on each operand that names `reg`, debug instructions included.
    pub fn update(&self, function: &mut Function, reg: VReg, mut change: impl FnMut(InstId, &mut RegOperand)) {
        for &inst in self.listed(reg) {
            if function.is_placed(inst) {
                for operand in function.mentions_mut(inst, reg) {
                    change(inst, operand);
                }
            }
        }
    }
}
