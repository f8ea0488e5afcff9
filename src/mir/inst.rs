//! Instructions and their operands, which lie in one pool of the function.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use index_vec::IndexVec;

use super::order::Link;
use super::{Function, MemOperand, Operand, RegFlags, RegOperand, TextId, VReg, VRegInfo, dense_id};
use crate::target::{Desc, Opcode, Props, SubIdx};

dense_id!(InstId, "{}");

/// Ties hold operand indexes in 16 bits.
pub(super) const MAX_OPERANDS: usize = 60_000;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        // The bits below these are the flags of `WORDS`, in its order.
        const FRAME_SETUP = 1;
        const FRAME_DESTROY = 1 << 1;
        const NO_FP_EXCEPT = 1 << 12;
        const NO_MERGE = 1 << 13;
        const NO_CONVERGENT = 1 << 15;
        const NO_UNSIGNED_SIGNED_WRAP = 1 << 18;
        const SAME_SIGN = 1 << 19;
        const IN_BOUNDS = 1 << 20;
        const LIVE_RANGE_SPLIT = 1 << 21;
        /// In a bundle with the instruction before it.
        const BUNDLED_WITH_PREVIOUS = 1 << 30;
        const BUNDLED_WITH_NEXT = 1 << 31;
        const _ = !0;
    }
}

impl InstFlags {
    /// The bits that are left for words that rac does not know.
    pub(super) const UNKNOWN_BITS: Range<usize> = InstFlags::WORDS.len()..30;

    /// In the order in which they are printed. Word `n` is bit `n`.
    pub(super) const WORDS: [&str; 22] = [
        "frame-setup",
        "frame-destroy",
        "nnan",
        "ninf",
        "nsz",
        "arcp",
        "contract",
        "afn",
        "reassoc",
        "nuw",
        "nsw",
        "exact",
        "nofpexcept",
        "nomerge",
        "unpredictable",
        "noconvergent",
        "nneg",
        "disjoint",
        "nusw",
        "samesign",
        "inbounds",
        "lr-split",
    ];
}

/// The instruction of the input that an instruction is, or stems from. Decisions are named after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The block's position in the input.
    pub block: u32,
    /// The instruction's position in that block.
    pub index: u32,
    /// Zero for the instruction itself; `n` for the `n`th that passes derived from it.
    pub derived: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "bb.{}.{}", self.block, self.index)?;
        if self.derived > 0 { write!(f, "+{}", self.derived) } else { Ok(()) }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub flags: InstFlags,
    pub debug_location: Option<TextId>,
    /// `debug-instr-number`, or zero.
    pub debug_number: u32,
    /// `pre-instr-symbol`, `pcsections` and their kin, as llc prints them.
    pub annotations: Option<TextId>,
    pub origin: Origin,
    /// Where the instruction of its origin stands in the source.
    pub source_offset: u32,
    pub(super) operands: Range<u32>,
    pub(super) memory: Range<u32>,
}

impl Inst {
    /// One of the input, as yet without operands.
    pub(super) fn new(opcode: Opcode, flags: InstFlags, origin: Origin, source_offset: u32) -> Inst {
        let (debug_location, annotations, operands, memory) = (None, None, 0..0, 0..0);
        Inst { opcode, flags, debug_location, debug_number: 0, annotations, origin, source_offset, operands, memory }
    }

    pub fn is_inside_bundle(&self) -> bool {
        self.flags.contains(InstFlags::BUNDLED_WITH_PREVIOUS)
    }

    /// Whether it shares a bundle with any other instruction.
    pub fn is_bundled(&self) -> bool {
        self.flags.intersects(InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT)
    }
}

impl Index<InstId> for Function<'_> {
    type Output = Inst;

    fn index(&self, inst: InstId) -> &Inst {
        &self.insts[inst]
    }
}

impl IndexMut<InstId> for Function<'_> {
    fn index_mut(&mut self, inst: InstId) -> &mut Inst {
        &mut self.insts[inst]
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Adds the ties and early clobbers that `desc` demands.
#[inline(always)]
pub(super) fn apply_descriptor(desc: Desc, ops: &mut [Operand]) {
    for (index, info) in desc.operands().iter().enumerate() {
        if info.tied_to().is_none() && !info.is_early_clobber() {
            continue;
        }
        let Some(operand) = ops.get_mut(index).and_then(Operand::as_reg_mut).filter(|op| !op.is_implicit()) else {
            continue;
        };
        if info.is_early_clobber() && operand.is_def() {
            operand.flags |= RegFlags::EARLY_CLOBBER;
        }
        if let Some(def) = info.tied_to().filter(|_| operand.is_use())
            && let Ok([Operand::Reg(written), Operand::Reg(read)]) = ops.get_disjoint_mut([def, index])
            && written.is_def()
        {
            (written.tie, read.tie) = (index as u16 + 1, def as u16 + 1);
        }
    }
}

impl<'a> Function<'a> {
    /// One more than the highest id, removed instructions included.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub fn desc(&self, inst: InstId) -> Desc {
        self.target.desc(self[inst].opcode)
    }

    #[inline]
    pub fn ops(&self, inst: InstId) -> &[Operand] {
        &self.operands[widen(&self.insts[inst].operands)]
    }

    #[inline]
    pub fn ops_mut(&mut self, inst: InstId) -> &mut [Operand] {
        &mut self.operands[widen(&self.insts[inst].operands)]
    }

    /// For changing operands by what the registers say.
    pub fn ops_and_vregs_mut(&mut self, inst: InstId) -> (&mut [Operand], &IndexVec<VReg, VRegInfo<'a>>) {
        (&mut self.operands[widen(&self.insts[inst].operands)], &self.vregs)
    }

    pub fn regs(&self, inst: InstId) -> impl DoubleEndedIterator<Item = &RegOperand> + Clone {
        self.ops(inst).iter().filter_map(Operand::as_reg)
    }

    pub fn regs_mut(&mut self, inst: InstId) -> impl Iterator<Item = &mut RegOperand> {
        self.ops_mut(inst).iter_mut().filter_map(Operand::as_reg_mut)
    }

    /// Those of all instructions, and some that have been removed, in no order.
    pub fn all_ops(&self) -> &[Operand] {
        &self.operands
    }

    /// The registers among [`Function::all_ops`].
    pub fn all_regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    pub fn all_regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }

    /// Operand `index`, which the verifier has found to be a register.
    #[inline]
    pub fn reg_op(&self, inst: InstId, index: usize) -> RegOperand {
        *self.ops(inst)[index].as_reg().expect("a register operand")
    }

    #[inline]
    pub fn reg_op_mut(&mut self, inst: InstId, index: usize) -> &mut RegOperand {
        self.ops_mut(inst)[index].as_reg_mut().expect("a register operand")
    }

    pub fn mem_operands(&self, inst: InstId) -> &[MemOperand<'a>] {
        &self.memory[widen(&self.insts[inst].memory)]
    }

    /// For an instruction that has none yet.
    #[inline(always)]
    pub fn set_mem_operand(&mut self, inst: InstId, memory: MemOperand<'a>) {
        let start = self.memory.len() as u32;
        self.memory.push(memory);
        self[inst].memory = start..start + 1;
    }

    pub fn set_mem_operands(&mut self, inst: InstId, memory: impl IntoIterator<Item = MemOperand<'a>>) {
        let start = self.memory.len() as u32;
        self.memory.extend(memory);
        self[inst].memory = start..self.memory.len() as u32;
    }

    /// Those of all instructions, removed ones included.
    pub fn all_mem_operands_mut(&mut self) -> &mut [MemOperand<'a>] {
        &mut self.memory
    }

    /// How many operands come before the implicit ones.
    pub fn explicit_count(&self, inst: InstId) -> usize {
        let (desc, ops) = (self.desc(inst), self.ops(inst));
        let fixed = desc.operands().len().min(ops.len());
        let variable =
            if desc.is(Props::VARIADIC) { ops[fixed..].iter().take_while(|op| !op.is_implicit()).count() } else { 0 };
        fixed + variable
    }

    /// A new instruction, in no block yet, that takes its origin and debug location from `parent`.
    /// It gets the ties and early clobbers of its descriptor, but not the implicit operands.
    pub fn create(&mut self, opcode: Opcode, operands: &[Operand], parent: InstId) -> InstId {
        let untied = |operand: &Operand| operand.as_reg().map_or(*operand, |op| Operand::reg(op.reg, op.sub, op.flags));
        self.create_with(opcode, parent, |pool| pool.extend(operands.iter().map(untied)))
    }

    /// Like [`Function::create`], with the untied operands that `add` appends to the pool.
    #[inline]
    pub fn create_with(&mut self, opcode: Opcode, parent: InstId, add: impl FnOnce(&mut Vec<Operand>)) -> InstId {
        let start = self.operands.len();
        add(&mut self.operands);
        apply_descriptor(self.target.desc(opcode), &mut self.operands[start..]);
        let (flags, operands) = (InstFlags::empty(), start as u32..self.operands.len() as u32);
        self.derive(Inst { opcode, flags, annotations: None, operands, memory: 0..0, ..self[parent] })
    }

    /// Like [`Function::create`], with the implicit operands of the descriptor.
    pub fn create_whole(&mut self, opcode: Opcode, operands: &[Operand], parent: InstId) -> InstId {
        let inst = self.create(opcode, operands, parent);
        let (target, desc) = (self.target, self.desc(inst));
        for (regs, flags) in [(desc.implicit_defs(), RegFlags::DEF), (desc.implicit_uses(), RegFlags::empty())] {
            for &reg in regs {
                let reg = target.implicit_register(reg);
                self.push_op(inst, Operand::reg(reg, SubIdx::NONE, flags | RegFlags::IMPLICIT));
            }
        }
        inst
    }

    /// A copy of `original`, in no block yet.
    pub fn duplicate(&mut self, original: InstId) -> InstId {
        let (copy, start) = (self[original].clone(), self.operands.len() as u32);
        self.operands.extend_from_within(widen(&copy.operands));
        self.derive(Inst { operands: start..self.operands.len() as u32, ..copy })
    }

    /// Adds `copy`, which has operands of its own, as one more instruction that stems from its origin.
    #[inline(always)]
    fn derive(&mut self, mut copy: Inst) -> InstId {
        copy.flags -= InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT;
        copy.debug_number = 0;
        if self.derived_counts.is_empty() {
            self.derived_counts = vec![0; self.insts.len()];
        }
        let derived =
            &mut self.derived_counts[(self.first_insts[copy.origin.block as usize] + copy.origin.index) as usize];
        *derived += 1;
        copy.origin.derived = *derived;
        self.push_inst(copy)
    }

    #[inline]
    pub(super) fn push_inst(&mut self, inst: Inst) -> InstId {
        self.links.push(Link::UNPLACED);
        self.insts.push(inst)
    }

    /// Adds the ties and early clobbers that the descriptor demands.
    pub fn apply_descriptor(&mut self, inst: InstId) {
        apply_descriptor(self.desc(inst), self.ops_mut(inst));
    }

    /// Replaces all operands. Their ties must be right for their new places.
    pub fn set_ops(&mut self, inst: InstId, operands: &[Operand]) {
        let mut start = self[inst].operands.start;
        if operands.len() > self[inst].operands.len() {
            start = self.operands.len() as u32;
            self.operands.extend_from_slice(operands);
        }
        self[inst].operands = start..start + operands.len() as u32;
        self.ops_mut(inst).copy_from_slice(operands);
    }

    /// Appends an operand, untied.
    pub fn push_op(&mut self, inst: InstId, mut operand: Operand) {
        let old = widen(&self[inst].operands);
        if old.end != self.operands.len() {
            self[inst].operands.start = self.operands.len() as u32;
            self.operands.extend_from_within(old);
        }
        if let Operand::Reg(operand) = &mut operand {
            operand.tie = 0;
        }
        self.operands.push(operand);
        self[inst].operands.end = self.operands.len() as u32;
    }

    /// Removes an operand and its tie. The other ties follow their operands.
    pub fn remove_op(&mut self, inst: InstId, index: usize) {
        self.untie(inst, index);
        self.ops_mut(inst)[index..].rotate_left(1);
        self[inst].operands.end -= 1;
        for operand in self.regs_mut(inst).filter(|operand| operand.tied_to() > Some(index)) {
            operand.tie -= 1;
        }
    }

    pub fn tie(&mut self, inst: InstId, def: usize, use_index: usize) {
        self.reg_op_mut(inst, def).tie = use_index as u16 + 1;
        self.reg_op_mut(inst, use_index).tie = def as u16 + 1;
    }

    pub fn untie(&mut self, inst: InstId, index: usize) {
        if let Some(other) = self.ops(inst)[index].as_reg().and_then(RegOperand::tied_to) {
            self.reg_op_mut(inst, index).tie = 0;
            self.reg_op_mut(inst, other).tie = 0;
        }
    }
}
