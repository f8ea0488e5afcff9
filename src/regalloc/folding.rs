//! Giving an instruction an address in the place of a register: a slot's, or that of the load that fills the register.

use smallvec::SmallVec;

use super::spill_code::{slot_access, slot_address};
use super::stack_maps;
use crate::mir::{
    FrameIndex, Function, InstFlags, InstId, MemFlags, MemOperand, Operand, Place, Reg, RegFlags, RegOperand,
};
use crate::target::{FunctionFacts, Opcode, Props};

/// The operand number by which a `DBG_INSTR_REF` names what an instruction stores.
const STORED_VALUE: u32 = 1_000_000;

type Indexes = SmallVec<[usize; 4]>;

/// Where the folded register's value is.
struct Memory {
    address: SmallVec<[Operand; 5]>,
    bytes: u64,
    alignment: u64,
}

/// The form of `inst` that has `slot` in the place of `operands`, which are all that name one virtual register.
/// It is in no block, and `inst` is left alone. A `COPY` has no such form: it becomes a spill or a reload.
pub fn fold(function: &mut Function, inst: InstId, operands: &[usize], slot: FrameIndex) -> Option<InstId> {
    let (size, alignment) = (function.frame[slot].size, function.frame[slot].alignment);
    let (mut flags, mut bytes) = (MemFlags::empty(), 0);
    for operand in operands.iter().map(|&index| function.reg_op(inst, index)) {
        flags |= if operand.is_def() { MemFlags::STORE } else { MemFlags::LOAD };
        let bits = if operand.sub.is_some() { function.target.sub_bits(operand.sub).1 } else { 0 };
        bytes = bytes.max(if bits > 0 && bits.is_multiple_of(8) { u64::from(bits / 8) } else { size });
    }
    let made = if stack_maps::first_recorded(function, inst).is_some() {
        stack_maps::fold(function, inst, operands, slot)?
    } else if function.target.has_memory_forms() {
        let address = slot_address(slot, function.target.address_after_slot()).collect();
        memory_form(function, inst, operands, &Memory { address, bytes: size, alignment })?
    } else {
        extending_load(function, inst, operands, slot)?
    };
    let access = slot_access(function, slot, flags, bytes);
    Some(complete(function, inst, made, &[access]))
}

/// The form of `inst` that reads from the address of `load` in the place of `operands`, which all use its result.
/// The caller knows that the address and the memory are the same at `inst`.
pub fn fold_load(function: &mut Function, inst: InstId, operands: &[usize], load: InstId) -> Option<InstId> {
    let target = function.target;
    let transfer = target.transfer(function[load].opcode).filter(|transfer| !transfer.stores())?;
    let is_whole_use = |operand: RegOperand| operand.is_use() && operand.sub.is_none();
    let is_plain = operands.iter().all(|&index| is_whole_use(function.reg_op(inst, index)))
        && function.reg_op(load, 0).sub.is_none()
        && function.desc(load).is(Props::FOLDABLE_AS_LOAD);
    let [access] = function.mem_operands(load) else { return None };
    (is_plain && target.has_memory_forms()).then_some(())?;
    let access = access.clone();
    let mut address = SmallVec::from_slice(&function.ops(load)[transfer.slot.into()..][..target.address_len()]);
    for operand in address.iter_mut().filter_map(Operand::as_reg_mut) {
        operand.flags -= RegFlags::KILL;
    }
    let memory = Memory { address, bytes: transfer.bytes.into(), alignment: access.alignment() };
    let made = memory_form(function, inst, operands, &memory)?;
    Some(complete(function, inst, made, &[access]))
}

/// Puts the folded instruction `new` in the place of `old`. Call sites and debug instructions come to refer to it.
pub fn replace(function: &mut Function, old: InstId, new: InstId) {
    function.insert(new, Place::Before(old));
    function.remove(old);
    if function.desc(old).is(Props::CALL) {
        let tables = &mut function.tables;
        let calls = tables.call_sites.iter_mut().map(|site| &mut site.call);
        let calls = calls.chain(tables.called_globals.iter_mut().map(|called| &mut called.call));
        for call in calls.filter(|call| **call == old) {
            *call = new;
        }
    }
    let number = std::mem::take(&mut function[old].debug_number);
    function[new].debug_number = number;
    let defines = |inst| function.ops(inst).first().and_then(Operand::as_reg).is_some_and(|first| first.is_def());
    if number != 0 && defines(old) && !defines(new) {
        function.tables.substitutions.push([number, 0, number, STORED_VALUE, 0]);
    }
}

/// Gives `made` the flags, annotations and memory operands of `inst`, and `accesses`.
fn complete<'a>(function: &mut Function<'a>, inst: InstId, made: InstId, accesses: &[MemOperand<'a>]) -> InstId {
    function[made].flags = function[inst].flags - InstFlags::BUNDLED_WITH_PREVIOUS - InstFlags::BUNDLED_WITH_NEXT;
    function[made].annotations = function[inst].annotations;
    let all = [function.mem_operands(inst), accesses].concat();
    function.set_mem_operands(made, all);
    made
}

/// On a target whose only folds are loads that extend what they read.
fn extending_load(function: &mut Function, inst: InstId, operands: &[usize], slot: FrameIndex) -> Option<InstId> {
    (operands == [1] && function.reg_op(inst, 1).sub.is_none()).then_some(())?;
    let (opcode, bits) = function.target.load_for_extension(&function.view(inst))?;
    let fits = u64::from(bits) <= 8 * function.frame[slot].size;
    fits.then(|| function.create(opcode, &[function.ops(inst)[0], Operand::Frame(slot), Operand::Imm(0)], inst))
}

fn memory_form(function: &mut Function, inst: InstId, operands: &[usize], memory: &Memory) -> Option<InstId> {
    let (target, opcode) = (function.target, function[inst].opcode);
    let is_for_size = || ["optsize", "minsize"].iter().any(|name| function.attribute(name).is_some());
    // A tail call reads its target after the frame is gone.
    if function.desc(inst).is(Props::RETURN) || target.is_slower_folded(opcode) && !is_for_size() {
        return None;
    }
    let mut explicit: Indexes = operands.iter().copied().filter(|&at| !function.ops(inst)[at].is_implicit()).collect();
    explicit.sort_unstable();
    let is_low_part = |&index: &usize| {
        let operand = function.reg_op(inst, index);
        operand.sub == function.reg_op(inst, explicit[0]).sub
            && (operand.sub.is_none() || operand.is_use() && target.sub_bits(operand.sub).0 == 0)
    };
    let writes = |indexes: &[usize]| indexes.iter().any(|&index| function.reg_op(inst, index).is_def());
    (explicit.iter().all(is_low_part) && writes(operands) == writes(&explicit)).then_some(())?;
    let kept = |(index, operand): (usize, &Operand)| {
        (!operand.is_implicit() || !operands.contains(&index)).then_some(*operand)
    };
    let rest = |function: &Function, inst| -> SmallVec<[Operand; 8]> {
        function.ops(inst).iter().enumerate().filter_map(kept).collect()
    };
    if let Some(with_zero) = target.form_with_zero(&function.view(inst), &explicit) {
        let plain = rest(function, inst);
        let clobbers = !target.desc(with_zero).implicit_defs().is_empty();
        let implicit = plain.iter().copied().filter(|operand| clobbers && operand.is_implicit());
        (clobbers || function.regs(inst).skip(1).all(|operand| operand.is(RegFlags::DEAD))).then_some(())?;
        let plain: SmallVec<[Operand; 8]> = [plain[0], Operand::Imm(0)].into_iter().chain(implicit).collect();
        return with_address(function, inst, (with_zero, &plain), &[0], memory);
    }
    let is_tied = |index: usize| function.reg_op(inst, index).tied_to().is_some();
    let index = match explicit[..] {
        [0, 1] if function.reg_op(inst, 0).tied_to() == Some(1) => 0,
        [index] if !is_tied(index) => index,
        _ => return None,
    };
    if target.fold_of(opcode, index).is_some() {
        return with_address(function, inst, (opcode, &rest(function, inst)), &explicit, memory);
    }
    let partner = function.commutations(inst).find_map(|commutation| {
        let partner = commutation.partner(index).filter(|&partner| explicit.len() == 1 && !is_tied(partner))?;
        let keeps_length = function.desc(inst).operands().len() == target.desc(commutation.opcode).operands().len();
        target.fold_of(commutation.opcode, partner).filter(|_| keeps_length).map(|_| partner)
    })?;
    let commuted = function.duplicate(inst);
    function.commute(commuted, index, partner);
    with_address(function, inst, (function[commuted].opcode, &rest(function, commuted)), &[partner], memory)
}

/// The memory form of `opcode` with `operands`, in which an address stands for the adjacent operands `folded`.
fn with_address(
    function: &mut Function,
    origin: InstId,
    (opcode, operands): (Opcode, &[Operand]),
    folded: &[usize],
    memory: &Memory,
) -> Option<InstId> {
    let (target, first) = (function.target, folded[0]);
    let fold = target.fold_of(opcode, first)?;
    let (bytes, _) = target.spill_layout(target.operand_class(&target.desc(opcode).operands()[first])?);
    // The low part of a big-endian value does not lie at its address.
    let fits = if fold.stores() || target.triple.is_big_endian { bytes == memory.bytes } else { bytes <= memory.bytes };
    let updates = fold.loads() && fold.stores();
    (fits && memory.alignment >= fold.alignment.into() && updates == (folded.len() == 2)).then_some(())?;
    let operands = [&operands[..first], &memory.address, &operands[first + folded.len()..]].concat();
    let infos = target.desc(fold.memory_form()).operands();
    let suits = |(operand, info): (&Operand, _)| match (operand.as_reg(), target.operand_class(info)) {
        (Some(operand), Some(wanted)) => match operand.reg {
            Reg::None => true,
            Reg::Phys(reg) => target.class_contains(wanted, reg),
            Reg::Virt(reg) => function
                .class_of(reg)
                .is_some_and(|class| target.matching_superclass(class, wanted, operand.sub) == Some(class)),
        },
        _ => true,
    };
    operands.iter().zip(infos).all(suits).then(|| function.create(fold.memory_form(), &operands, origin))
}
