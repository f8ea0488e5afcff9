//! What an instruction writes beside its explicit results: call masks and implicit defs.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::Lowering;
use super::moves::BOX;
use crate::mir::{BlockFlags, BlockId, Function, InstId, MaskRef, Operand, Reg, RegOperand};
use crate::target::{PhysReg, Props, Subtarget, Whole};
use crate::verify::equivalence::cells::Span;
use crate::verify::equivalence::program::{Content, OpId, Output};
use crate::verify::equivalence::verdict::Side;

/// The bits that a mask does not preserve, each with whether its register is reserved.
type Losses = Vec<(Span, bool)>;

pub struct Clobbers {
    /// The registers that either side names and that a call may change, each with whether it is reserved.
    exposed: Vec<(Whole, bool)>,
    /// For each mask met.
    by_mask: Vec<(Side, MaskRef, Losses)>,
}

impl Clobbers {
    /// A reserved register that BEFORE never writes keeps its value throughout, as `$rip` or a thread pointer does,
    /// unless the target says that a callee may set it.
    pub fn new(functions: [&Function; 2]) -> Clobbers {
        let (before, target) = (functions[0], &functions[0].target);
        let mut named = FixedBitSet::with_capacity(target.reg_names().count());
        let mut written = FixedBitSet::with_capacity(target.unit_count());
        for (function, side) in functions.into_iter().zip(Side::BOTH) {
            for operand in function.all_insts().flat_map(|inst| function.regs(inst)) {
                let Reg::Phys(reg) = operand.reg else { continue };
                named.insert(reg.0.into());
                if operand.is_def() && side == Side::Before {
                    for piece in target.pieces(reg).iter() {
                        written.insert(piece.whole.unit.0.into());
                    }
                }
            }
        }
        let regs = named.ones().map(|number| PhysReg(number as u16)).filter(|&reg| !target.is_constant(reg));
        let wholes = |reg| target.pieces(reg).iter().map(move |piece| (piece.whole, before.reserved.contains(reg)));
        let mut exposed: Vec<_> = regs.flat_map(wholes).collect();
        exposed.sort_by_key(|&(whole, is_reserved)| (whole.unit, is_reserved));
        exposed.dedup_by_key(|(whole, _)| whole.unit);
        exposed.retain(|&(whole, is_reserved)| {
            !is_reserved || written.contains(whole.unit.0.into()) || target.changes_in_calls(whole.reg, before)
        });
        Clobbers { exposed, by_mask: Vec::new() }
    }

    /// The index in `by_mask`.
    fn of(&mut self, side: Side, function: &Function, mask: MaskRef) -> usize {
        self.by_mask.iter().position(|known| (known.0, known.1) == (side, mask)).unwrap_or_else(|| {
            let lost = |&(whole, is_reserved): &(Whole, bool)| {
                Some((lost_bits(&function.target, whole, |reg| reg.is_in(function.mask(mask)))?, is_reserved))
            };
            self.by_mask.push((side, mask, self.exposed.iter().filter_map(lost).collect()));
            self.by_mask.len() - 1
        })
    }
}

/// The bits of `whole` above those that are preserved, or below them where a narrower register is its upper part.
fn lost_bits(target: &Subtarget, whole: Whole, is_preserved: impl Fn(PhysReg) -> bool) -> Option<Span> {
    let regs = target.subregs(whole.reg).map(|(_, reg)| reg).chain([whole.reg]).filter(|&reg| is_preserved(reg));
    let (mut start, mut end) = (0, whole.bits);
    for piece in regs.flat_map(|reg| target.pieces(reg)) {
        if piece.start == 0 {
            start = start.max(piece.len);
        } else if piece.start + piece.len == whole.bits {
            end = end.min(piece.start);
        }
    }
    (start < end).then(|| Span { cell: whole.unit.0.into(), start, len: end - start })
}

/// Whether implicit def `index` only tells liveness that an earlier def is part of a wider register.
pub fn is_marker(function: &Function, inst: InstId, index: usize) -> bool {
    let (desc, wide) = (function.desc(inst), function.reg_op(inst, index));
    let is_listed = |def: &RegOperand| def.reg.phys().is_some_and(|reg| desc.implicit_defs().contains(&reg));
    let lies_within = |def: &RegOperand| match (wide.reg, def.reg) {
        (Reg::Phys(wide), Reg::Phys(narrow)) => function.target.covers(wide, narrow),
        _ => wide.reg == def.reg && wide.sub.is_none() && def.sub.is_some(),
    };
    let is_result = |def: &RegOperand| def.is_def() && !(def.is_implicit() && (desc.is(Props::CALL) || is_listed(def)));
    let mut earlier = function.ops(inst)[..index].iter().filter_map(Operand::as_reg);
    !is_listed(&wide) && earlier.any(|def| is_result(def) && lies_within(def))
}

impl Lowering<'_, '_> {
    /// Everything that `inst` writes but its explicit defs. `op` is the operation, unless it only moves bits.
    pub(super) fn side_defs(&mut self, inst: InstId, op: Option<OpId>) {
        let function = self.function;
        let mut implicit = SmallVec::<[(u16, RegOperand); 4]>::new();
        let mut rank = 0;
        for (index, operand) in function.ops(inst).iter().enumerate() {
            match (*operand, op) {
                (Operand::RegMask(mask), Some(op)) => self.apply_mask(mask, op),
                (Operand::Reg(def), _) if def.is_def() => {
                    self.undefine_other_lanes(&def);
                    if def.is_implicit() && is_marker(function, inst, index) {
                        self.apply_marker(inst, &def);
                    } else if def.is_implicit() {
                        implicit.push((rank, def));
                    }
                    rank += u16::from(def.is_implicit());
                }
                _ => {}
            }
        }
        // Each keeps what another wrote above it, as where a call defines both `$al` and `$eax`.
        if implicit.len() > 1 {
            for (_, def) in implicit.iter().filter(|_| op.is_some()) {
                self.undefine(def);
            }
        }
        let is_alone = implicit.len() == 1;
        for (rank, def) in implicit {
            let rest = if self.boxes(&def) { Some(BOX) } else { is_alone.then_some(Content::Undefined) };
            match op {
                Some(op) => self.fill(&self.register(def, None), rest, |start, len| {
                    (Content::Result { op, output: Output::Implicit(rank), start }, len)
                }),
                // The status register that a load or store of the x87 sets.
                None if def.reg.phys().is_some_and(|reg| self.before.reserved.contains(reg)) => {}
                None => self.undefine(&def),
            }
        }
    }

    pub(super) fn boxes(&self, def: &RegOperand) -> bool {
        self.program.has_boxes
            && self.parts(&self.register(*def, None)).first().is_some_and(|part| part.whole.file.boxes)
    }

    /// The machine leaves the other bits alone, but later passes keep them only if the instruction also reads them.
    fn apply_marker(&mut self, inst: InstId, wide: &RegOperand) {
        if self.side == Side::After && wide.reg.phys().is_some() {
            self.free_unread_bits(inst, wide);
        } else if !self.function.regs(inst).any(|operand| operand.reg == wide.reg && operand.reads()) {
            self.undefine(wide);
        }
    }

    /// Undefines the bits of the physical register `wide` that `inst` does not read. Liveness does not tell the bits
    /// that a write clears from the register written, so those go with it.
    pub(super) fn free_unread_bits(&mut self, inst: InstId, wide: &RegOperand) {
        let (function, Reg::Phys(wide)) = (self.function, wide.reg) else { return };
        let reads = function.regs(inst).filter(|operand| operand.is_use() && !operand.is_undef());
        let read = reads.filter_map(|operand| operand.reg.phys()).flat_map(|reg| function.target.pieces(reg));
        let kept = read.map(|piece| match Span::of(piece) {
            span if span.start == 0 && span.len > piece.whole.file.keeps => Span { len: piece.whole.bits, ..span },
            span => span,
        });
        for piece in function.target.pieces(wide).iter().filter(|piece| !function.reserved.contains(piece.whole.reg)) {
            for span in Span::of(piece).without(kept.clone()) {
                self.write(span, Content::Undefined);
            }
        }
    }

    /// The unwinder restores what the C convention preserves, whatever the callee's does, and passes the exception. A
    /// funclet is called by the runtime, and finds no register as its function left it.
    pub(super) fn landing(&mut self, pad: BlockId) {
        let target = &self.function.target;
        let is_funclet = self.function.blocks[pad].flags.contains(BlockFlags::FUNCLET_ENTRY);
        self.lose_unrestored(&if is_funclet { Vec::new() } else { target.unwinder_mask() });
        for reg in target.exception_registers() {
            self.write(Span::of(&target.pieces(reg)[0]), Content::Given);
        }
    }

    /// `restored` is a mask, or empty for none.
    pub(super) fn lose_unrestored(&mut self, restored: &[u32]) {
        for index in 0..self.clobbers.exposed.len() {
            let (whole, false) = self.clobbers.exposed[index] else { continue };
            let is_restored = |reg: PhysReg| !restored.is_empty() && reg.is_in(restored);
            if let Some(span) = lost_bits(&self.function.target, whole, is_restored) {
                self.write(span, self.lost(span));
            }
        }
    }

    /// What a call leaves in bits that it does not preserve. A float that it saves comes back in a box.
    fn lost(&self, span: Span) -> Content {
        if span.start > 0 && self.program.cells.whole(span.cell).file.boxes { BOX } else { Content::Undefined }
    }

    fn apply_mask(&mut self, mask: MaskRef, op: OpId) {
        let known = self.clobbers.of(self.side, self.function, mask);
        for index in 0..self.clobbers.by_mask[known].2.len() {
            let (span, is_reserved) = self.clobbers.by_mask[known].2[index];
            let changed = Content::Result { op, output: Output::Clobbered, start: span.start };
            self.write(span, if is_reserved { changed } else { self.lost(span) });
        }
    }
}
