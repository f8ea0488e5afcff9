//! Spill slots, and the instructions that store to and load from them. Nothing here inserts what it creates.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use super::folding::{fold, fold_load, replace};
pub use super::stack_maps::first_recorded;
use crate::mir::{
    Diagnostic, FrameIndex, FrameObject, Function, InstId, MemFlags, MemOperand, ObjectKind, Operand, Pointer, Reg,
    RegFlags, Type, VReg,
};
use crate::target::{Arg, ClassId, Desc, Opcode, PhysReg, Piece, SpillForm, SubIdx, Target};

/// A new spill slot for a register of `class`.
pub fn new_slot(function: &mut Function, class: ClassId) -> FrameIndex {
    let target = &function.target;
    let (size, mut alignment) = target.spill_layout(class);
    if alignment > target.stack_alignment() && !target.can_realign_stack(function, &function.reserved) {
        alignment = target.stack_alignment();
    }
    let stack_id = function.slot_recipe(class, alignment).stack_id;
    let (kind, frame) = (ObjectKind::SpillSlot, &mut function.frame);
    frame.max_alignment = frame.max_alignment.max(alignment);
    frame.objects.push(FrameObject { kind, size, alignment, stack_id, ..FrameObject::default() });
    FrameIndex::Stack(frame.objects.len() as u32 - 1)
}

/// Copies a register, or a part of one, into all of `to`. The inactive lanes go too if `to` is a whole-wave register.
pub fn copy(function: &mut Function, to: VReg, (from, sub): (Reg, SubIdx), origin: InstId) -> InstId {
    let opcode = function.target.copy_opcode(function.vregs[to].flags);
    function.create_whole(opcode, &[Operand::def(to), Operand::reg(from, sub, RegFlags::empty())], origin)
}

/// Stores `reg`, of `class`, into `slot`. The class of a virtual `reg` may become narrower.
pub fn spill(
    function: &mut Function,
    reg: Reg,
    class: ClassId,
    slot: FrameIndex,
    is_kill: bool,
    origin: InstId,
) -> Result<InstId, Diagnostic> {
    transfer(function, (reg, class, flags_of(function, reg)), kill_if(is_kill), slot, origin)
}

/// Loads `reg`, of `class`, from `slot`. The class of a virtual `reg` may become narrower.
pub fn reload(
    function: &mut Function,
    reg: Reg,
    class: ClassId,
    slot: FrameIndex,
    origin: InstId,
) -> Result<InstId, Diagnostic> {
    transfer(function, (reg, class, flags_of(function, reg)), RegFlags::DEF, slot, origin)
}

/// A spill or a reload, but for its slot.
struct Model {
    opcode: Opcode,
    operands: SmallVec<[Operand; 8]>,
    slot_index: usize,
    memory: MemOperand<'static>,
    has_location: bool,
}

/// The first spill and reload of each kind, for an allocator that makes many. Copying one is far quicker than building it.
#[derive(Default)]
pub struct Models(FxHashMap<(PhysReg, ClassId, u8, RegFlags), Box<Model>>);

impl Models {
    /// Stores virtual register `reg`, which is in `place`, or loads it there. `flags` are those of the operand, and
    /// `slot` is the [`new_slot`] of its class.
    pub fn transfer(
        &mut self,
        function: &mut Function,
        (reg, place): (VReg, PhysReg),
        flags: RegFlags,
        slot: FrameIndex,
        origin: InstId,
    ) -> Result<InstId, Diagnostic> {
        let class = function.class_of(reg).expect("an assigned register has a class");
        let key = (place, class, function.vregs[reg].flags, flags);
        let Some(model) = self.0.get(&key) else {
            let form = form_of(function, (Some(place), class, key.2), flags, slot, origin)?;
            let inst = build(function, (&form, place.into(), class), flags, slot, origin);
            let (opcode, has_location, operands) = (form.opcode, form.has_location, function.ops(inst).into());
            let slot_index = form.operands().position(|piece| piece == Piece::Slot).expect("a spill names its slot");
            let memory = memory_of(function, (&form, class), flags, slot);
            self.0.insert(key, Box::new(Model { opcode, operands, slot_index, memory, has_location }));
            return Ok(inst);
        };
        let inst = function.create_with(model.opcode, origin, |pool| {
            let start = pool.len();
            pool.extend_from_slice(&model.operands);
            pool[start + model.slot_index] = Operand::Frame(slot);
        });
        let MemOperand { flags, ty, base_alignment, address_space, .. } = model.memory;
        let pointer = Pointer::Frame(slot);
        function.set_mem_operand(
            inst,
            MemOperand { flags, ty, pointer, base_alignment, address_space, ..Default::default() },
        );
        settle_location(function, inst, model.has_location, origin);
        Ok(inst)
    }
}

/// Stores part `sub` of `reg` into a slot of its own, or loads it from there. `flags` are those of the operand.
pub fn transfer_part(
    function: &mut Function,
    (reg, sub, class): (VReg, SubIdx, ClassId),
    flags: RegFlags,
    slot: FrameIndex,
    origin: InstId,
) -> Result<InstId, Diagnostic> {
    // A register that stands for the part takes any narrowing of its class.
    let part = function.clone_vreg(reg);
    function.set_class(part, class);
    let inst = transfer(function, (part.into(), class, function.vregs[reg].flags), flags, slot, origin)?;
    function.vregs.pop();
    let target = function.target.target;
    for operand in function.mentions_mut(inst, part) {
        (operand.reg, operand.sub) =
            (reg.into(), if operand.sub.is_some() { target.compose(sub, operand.sub) } else { sub });
    }
    Ok(inst)
}

/// Whether a register of `class` is spilled and reloaded as one operand.
pub fn can_spill(function: &Function, class: ClassId) -> bool {
    let recipe = function.target.slot_recipe(class, function.target.spill_layout(class).1);
    let is_whole = |form: SpillForm| form.operands().any(|piece| piece == Piece::Data(SubIdx::NONE));
    [false, true].into_iter().all(|stores| recipe.form(stores).is_some_and(is_whole))
}

/// Whether the spill of `class` can store `reg`, which no allocator hands out.
pub fn can_store_reserved(function: &Function, reg: PhysReg, class: ClassId) -> bool {
    let target = &function.target;
    let listed = target.slot_recipe(class, target.spill_layout(class).1).form(true);
    let Some(form) = listed.and_then(|listed| target.spill_form(function, (Some(reg), class, 0), listed)) else {
        return false;
    };
    let data = form.operands().position(|piece| piece == Piece::Data(SubIdx::NONE));
    let wanted = data.and_then(|data| form.class.or(target.operand_class(&target.desc(form.opcode).operands()[data])));
    let is_mask = target.execution_mask().is_some_and(|mask| target.overlap(mask, reg));
    target.is_constant(reg) || !is_mask && wanted.is_some_and(|wanted| target.class_contains(wanted, reg))
}

fn flags_of(function: &Function, reg: Reg) -> u8 {
    reg.virt().map_or(0, |reg| function.vregs[reg].flags)
}

pub fn kill_if(is_kill: bool) -> RegFlags {
    if is_kill { RegFlags::KILL } else { RegFlags::empty() }
}

fn form_of(
    function: &mut Function,
    register @ (_, class, _): (Option<PhysReg>, ClassId, u8),
    flags: RegFlags,
    slot: FrameIndex,
    origin: InstId,
) -> Result<SpillForm, Diagnostic> {
    let listed = function.slot_recipe(class, function.frame[slot].alignment).form(!flags.contains(RegFlags::DEF));
    listed.and_then(|listed| function.target.spill_form(function, register, listed)).ok_or_else(|| {
        let (name, class) = (&function.name, function.target.class_name(class));
        function.error_at(origin, format!("a register of class {class} cannot be spilled in '{name}'"))
    })
}

/// Code must not depend on whether a debug instruction stands beside it.
fn settle_location(function: &mut Function, inst: InstId, has_location: bool, origin: InstId) {
    if !has_location || function[origin].opcode.is_debug() {
        function[inst].debug_location = None;
    }
}

fn transfer(
    function: &mut Function,
    (reg, class, register_flags): (Reg, ClassId, u8),
    flags: RegFlags,
    slot: FrameIndex,
    origin: InstId,
) -> Result<InstId, Diagnostic> {
    let form = form_of(function, (reg.phys(), class, register_flags), flags, slot, origin)?;
    let inst = build(function, (&form, reg, class), flags, slot, origin);
    if let Reg::Virt(reg) = reg {
        let data = form.operands().position(|piece| matches!(piece, Piece::Data(_)));
        let data = data.expect("a spill names its register");
        let narrowed = function.class_of(reg).and_then(|own| match form.class {
            Some(wanted) => function.target.common_subclass(own, wanted),
            None => function.constrain_by_operand(inst, data, own),
        });
        if let Some(class) = narrowed {
            function.set_class(reg, class);
        }
    }
    Ok(inst)
}

fn build(
    function: &mut Function,
    (form, reg, class): (&SpillForm, Reg, ClassId),
    flags: RegFlags,
    slot: FrameIndex,
    origin: InstId,
) -> InstId {
    let (target, desc) = (function.target.target, function.target.desc(form.opcode));
    let inst =
        function.create_with(form.opcode, origin, |pool| add_operands(target, (form, desc), (reg, flags), slot, pool));
    settle_location(function, inst, form.has_location, origin);
    function.set_mem_operand(inst, memory_of(function, (form, class), flags, slot));
    if let Some(key) = form.info_flag.filter(|_| !flags.contains(RegFlags::DEF)) {
        function.set_info_flag(key);
    }
    inst
}

#[inline]
fn memory_of(
    function: &Function,
    (form, class): (&SpillForm, ClassId),
    flags: RegFlags,
    slot: FrameIndex,
) -> MemOperand<'static> {
    let access = if flags.contains(RegFlags::DEF) { MemFlags::LOAD } else { MemFlags::STORE };
    let mut memory = slot_access(function, slot, access, function.target.spill_layout(class).0);
    if form.is_scalable {
        memory.ty = memory.ty.map(|ty| Type { elements: Some(1), scalable: true, ..ty });
    }
    memory
}

#[inline]
fn add_operands(
    target: &Target,
    (form, desc): (&SpillForm, Desc),
    (reg, flags): (Reg, RegFlags),
    slot: FrameIndex,
    operands: &mut Vec<Operand>,
) {
    let data = |sub: SubIdx| match reg {
        Reg::Phys(reg) => Operand::reg(target.subreg(reg, sub).unwrap_or(reg), SubIdx::NONE, flags),
        _ if sub.is_some() && flags.contains(RegFlags::DEF) => Operand::reg(reg, sub, flags | RegFlags::UNDEF),
        _ => Operand::reg(reg, sub, flags),
    };
    let operand = |piece: Piece| match piece {
        Piece::Data(sub) => data(sub),
        Piece::Slot => Operand::Frame(slot),
        Piece::Fixed(arg) => Operand::of_arg(arg).expect("the tables fix only numbers and physical registers"),
    };
    operands.extend(form.operands().map(operand));
    if !desc.has_implicit_operands() && form.extra_use.is_none() {
        return;
    }
    for &reg in desc.implicit_defs() {
        operands.push(Operand::reg(reg, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT));
    }
    for &reg in desc.implicit_uses().iter().chain(&form.extra_use) {
        operands.push(Operand::reg(reg, SubIdx::NONE, RegFlags::IMPLICIT));
    }
}

/// `slot`, and the operands that follow it in an address.
pub(super) fn slot_address(slot: FrameIndex, rest: impl Iterator<Item = Arg>) -> impl Iterator<Item = Operand> {
    std::iter::once(Operand::Frame(slot)).chain(rest.filter_map(Operand::of_arg))
}

/// The memory operand for the first `bytes` of `slot`.
#[inline]
pub(super) fn slot_access(function: &Function, slot: FrameIndex, flags: MemFlags, bytes: u64) -> MemOperand<'static> {
    MemOperand {
        flags,
        ty: Some(Type::scalar(8 * bytes as u32)),
        pointer: Pointer::Frame(slot),
        base_alignment: function.frame[slot].alignment,
        address_space: function.target.address_spaces().0,
        ..MemOperand::default()
    }
}

/// An instruction that does nothing but store a whole register at the start of a stack object, or load one from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotTransfer {
    pub stores: bool,
    /// The index of the register operand.
    pub operand: usize,
    /// Any stack object, not only a spill slot.
    pub slot: FrameIndex,
    pub bytes: u64,
}

pub fn as_transfer(function: &Function, inst: InstId) -> Option<SlotTransfer> {
    let (target, operands) = (&function.target, function.ops(inst));
    let position = operands.iter().take(3).position(|operand| matches!(operand, Operand::Frame(_)))?;
    let transfer = target.transfer(function[inst].opcode).filter(|transfer| usize::from(transfer.slot) == position)?;
    let Operand::Frame(slot) = operands[position] else { return None };
    let operand = usize::from(transfer.data);
    operands.get(operand)?.as_reg().filter(|data| data.sub.is_none() && data.reg != Reg::None)?;
    let args = &function.view(inst).args[..function.explicit_count(inst)];
    let offset = target.offset_in_slot(transfer.opcode(), 8 * u32::from(transfer.bytes), args, position);
    (offset == Some(0)).then_some(SlotTransfer {
        stores: transfer.stores(),
        operand,
        slot,
        bytes: transfer.bytes.into(),
    })
}
