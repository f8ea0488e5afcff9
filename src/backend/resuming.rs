//! Whether llc makes a right program of a function when it takes it up after rac, and what rac does so that it will.
//!
//! llc knows more of a function than MIR holds. Some of that can be made up for; the rest is a *loss*.

use regex::bytes::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::protector;
use super::units;
use crate::ir::names;
use crate::mir::{Diagnostic, FrameFlags, FrameIndex, FrameObject, Function, InstFlags, InstId, ObjectKind, Operand};
use crate::target::{Opcode, Props, Stage};

/// Every target reaches all of a smaller block of objects from the stack pointer.
const LEAST_BLOCK: u64 = 128;

/// What llc's last run needs beside the functions.
#[derive(Default)]
pub struct Amendments {
    pub flags: Vec<&'static str>,
    /// Lines of assembly.
    directives: Vec<String>,
}

impl Amendments {
    pub fn add(&mut self, other: &Amendments) {
        self.flags.extend(&other.flags);
        self.flags.sort_unstable();
        self.flags.dedup();
        self.directives.extend_from_slice(&other.directives);
    }

    /// Moves the directives to the end of the IR of `mir`, which rac has printed.
    pub fn with_directives(&mut self, mut mir: Vec<u8>) -> Vec<u8> {
        let Some(end) = memchr::memmem::find(&mir, b"\n...\n") else { return mir };
        let ir = String::from_utf8_lossy(&mir[..end]);
        let first = ir.lines().skip(1).find(|line| !line.trim().is_empty()).unwrap_or("");
        let margin = &first[..first.len() - first.trim_start().len()];
        let line = |directive: String| format!("\n{margin}module asm {}", names::quote(directive.as_bytes()));
        let lines: String = self.directives.drain(..).map(line).collect();
        mir.splice(end..end, lines.into_bytes());
        mir
    }
}

/// `mir` with compile units that ask for no debug info. llc's own pass for this leaves MIR that it cannot read.
pub fn without_debug_info(mir: &[u8]) -> Vec<u8> {
    let kinds = Regex::new(r"(?m)^(\s*!\d+ = distinct !DICompileUnit\(.*\bemissionKind: )\w+").expect("it is valid");
    kinds.replace_all(mir, b"${1}NoDebug").into_owned()
}

/// Makes `function` fit for llc to read. If `is_last`, llc goes on to build its frame and to emit it.
pub fn amend(function: &mut Function, is_last: bool) -> Amendments {
    let mut amendments = Amendments::default();
    let insts: Vec<InstId> = function.all_insts().collect();
    for &inst in &insts {
        // llc cannot read this flag, though it writes it. Only the merging of tails heeds it.
        if function[inst].flags.contains(InstFlags::NO_MERGE) {
            function[inst].flags -= InstFlags::NO_MERGE;
            amendments.flags = vec!["-enable-tail-merge=false"];
        }
        name_listed_registers(function, inst);
    }
    if !is_last {
        return amendments;
    }
    if function.frame.stack_protector.is_some() && !has_frame(function) {
        sort_for_protector(function);
        amendments.flags.push("-stack-symbol-ordering=false");
    }
    let returns = insts.into_iter().filter(|&inst| function.desc(inst).is(Props::RETURN));
    let results = returns.flat_map(|inst| function.regs(inst)).filter_map(|operand| operand.reg.phys());
    let mut passed = function.live_ins.iter().map(|&(reg, _)| reg).chain(results);
    if let Some(mark) = passed.find_map(|reg| function.target.mark_for_passing(reg))
        && !function.ir.signature_has(" private ")
    {
        let is_plain = function.name.chars().all(|each| each.is_ascii_alphanumeric() || "_.".contains(each));
        let quote = if is_plain { "" } else { "\"" };
        amendments.directives.push(format!("{mark} {quote}{}{quote}", function.name.trim_start_matches('\u{1}')));
    }
    amendments
}

/// Where a subtarget uses only a part of an implicit operand, llc prints the part, but reads only the whole.
fn name_listed_registers(function: &mut Function, inst: InstId) {
    let (target, desc) = (function.target, function.desc(inst));
    for &listed in desc.implicit_defs().iter().chain(desc.implicit_uses()) {
        let used = target.implicit_register(listed);
        for operand in function.ops_mut(inst).iter_mut().filter_map(Operand::as_reg_mut) {
            if operand.is_implicit() && operand.reg == used.into() {
                operand.reg = listed.into();
            }
        }
    }
}

/// MIR does not mark the arrays that must lie next to the guard. But llc can be told to lay the objects out in their
/// order, from the guard down.
fn sort_for_protector(function: &mut Function) {
    let exposures = protector::exposures(function);
    let mut objects: Vec<_> = std::mem::take(&mut function.frame.objects).into_iter().enumerate().collect();
    objects.sort_by_key(|&(id, _)| exposures[id]);
    let mut new_ids = vec![0; objects.len()];
    for (new_id, (id, object)) in objects.into_iter().enumerate() {
        new_ids[id] = new_id as u32;
        function.frame.objects.push(object);
    }
    function.map_frame_indexes(|index| match index {
        // A removed instruction may name a slot that has been shared away.
        FrameIndex::Stack(id) => new_ids.get(id as usize).map_or(index, |&new_id| FrameIndex::Stack(new_id)),
        FrameIndex::Fixed(_) => index,
    });
}

fn has_frame(function: &Function) -> bool {
    function.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID)
}

/// The first loss, at its place. The function has come to `stage`, unless it has a frame.
pub fn loss(function: &Function, stage: Stage) -> Option<Diagnostic> {
    let stage = if has_frame(function) && stage != Stage::BetweenRounds { Stage::WithFrame } else { stage };
    let message = |loss: &str| format!("{loss} (in function '{}')", function.name);
    if let Some(loss) = loss_of_whole(function, stage) {
        return Some(function.error(message(loss)));
    }
    function.all_insts().find_map(|inst| Some(function.error_at(inst, message(loss_at(function, inst, stage)?))))
}

/// The instructions that name a spill slot.
pub fn spills<'f>(function: &'f Function) -> impl Iterator<Item = InstId> + 'f {
    let is_slot =
        |operand: &Operand| matches!(*operand, Operand::Frame(at) if function.frame[at].kind == ObjectKind::SpillSlot);
    function
        .all_insts()
        .filter(move |&inst| !function[inst].opcode.is_debug() && function.ops(inst).iter().any(is_slot))
}

/// A loss in what an allocator has just added. Some targets note each sort of spill for their frames, as AVR and
/// PowerPC do. There, only the opcodes are safe that llc's own allocation was `tried` with.
pub fn loss_in_spills(function: &Function, tried: Option<&FxHashSet<Opcode>>) -> Option<Diagnostic> {
    let message = |loss: &str| format!("{loss} (in function '{}')", function.name);
    if let Some(loss) = function.target.loss_in_spills(function) {
        return Some(function.error(message(loss)));
    }
    let tried = tried?;
    let untried = spills(function).find(|&inst| !tried.contains(&function[inst].opcode))?;
    let name = function.target.opcode_name(function[untried].opcode);
    let loss = format!("MIR may not hold what a spill with {name} needs, and llc's own allocation has none to try");
    Some(function.error_at(untried, message(&loss)))
}

fn loss_of_whole(function: &Function, stage: Stage) -> Option<&'static str> {
    let (target, frame) = (&function.target, &function.frame);
    if function.layout.iter().any(|&block| function.blocks[block].is_landing_pad()) {
        return Some("MIR does not hold the table of landing pads, so no exception would be caught");
    }
    if stage == Stage::WithFrame {
        return (!target.description.resuming.keeps_frame).then_some("MIR does not hold all that llc knows of a frame");
    }
    let is_scalable_local = |object: &FrameObject| object.kind == ObjectKind::Default && object.stack_id != "default";
    if frame.stack_protector.is_some() && frame.objects.iter().any(is_scalable_local) {
        return Some("MIR does not mark the scalable objects that must lie next to the stack protector's guard");
    }
    if shares_a_base_register(function) {
        return Some("MIR does not say that stack objects are addressed from each other, so llc could part them");
    }
    let classes = function.vregs.indices().filter_map(|reg| function.class_of(reg));
    let has_jump_tables = function.tables.jump_tables.iter().any(|table| !table.is_empty());
    target
        .loss_of_function(function, has_jump_tables)
        .or_else(|| classes.into_iter().find_map(|it| target.loss_of_class(it)))
}

fn loss_at(function: &Function, inst: InstId, stage: Stage) -> Option<&'static str> {
    let (target, opcode) = (&function.target, function[inst].opcode);
    if opcode == Opcode::INLINEASM_BR {
        return Some("MIR does not say that the targets of an asm goto need their labels");
    }
    let annotations = function[inst].annotations.map_or("", |text| &function.texts[text]);
    if ["<mcsymbol >", "<mcsymbol \"\">"].iter().any(|nameless| annotations.contains(nameless)) {
        return Some("this label has lost its name (-save-temp-labels makes MIR that keeps them)");
    }
    let shift = target.tail_call_shift(opcode).and_then(|index| function.ops(inst).get(index)?.as_imm());
    if shift.is_some_and(|bytes| bytes != 0) {
        return Some("MIR does not hold the room that a tail call needs for more arguments");
    }
    let spares_pointers = |mask: &[u32]| {
        let pointers = target.lowering().map(|lowering| [lowering.frame_pointer(), lowering.base_pointer()]);
        pointers.into_iter().flatten().all(|pointer| pointer.is_in(mask) || !function.reserved.contains(pointer))
    };
    if stage != Stage::WithFrame && !units::mask(function, inst).is_none_or(spares_pointers) {
        return Some("MIR does not say that a call changes the register that addresses the frame");
    }
    let names = |name: &str| units::named(function, inst).any(|reg| target.reg_name(reg) == name);
    target.loss_of_opcode(opcode, stage, &names)
}

/// Whether `localstackalloc`, which is still to run, might do what [`shares_a_base_register`] looks for.
pub fn has_large_frame(function: &Function) -> bool {
    let objects = &function.frame.objects;
    let padded = objects.iter().map(|object| object.size.saturating_add(object.alignment.saturating_sub(1)));
    objects.len() > 1 && padded.fold(0, u64::saturating_add) >= LEAST_BLOCK
}

/// In a large frame, llc's `localstackalloc` fixes the order of the objects, puts the address of one in a register,
/// and reaches others at their distances from it. That shows as an access outside the object whose address it uses.
fn shares_a_base_register(function: &Function) -> bool {
    let frame = &function.frame;
    if frame.local_frame_size < LEAST_BLOCK || frame.objects.iter().filter(|it| it.local_offset.is_some()).count() < 2 {
        return false;
    }
    // After allocation, spills and copies hide where an address goes. A protector has the objects sorted anew.
    if function.vregs.is_empty() || frame.stack_protector.is_some() || !function.target.description.resuming.is_studied
    {
        return true;
    }
    let is_access = |inst: InstId| function.desc(inst).is(Props::MAY_LOAD | Props::MAY_STORE);
    let mut addresses = FxHashMap::default();
    for inst in function.all_insts().filter(|&inst| !is_access(inst)) {
        if let [Operand::Reg(result), Operand::Frame(object), Operand::Imm(offset), ..] = *function.ops(inst) {
            addresses.extend(result.reg.virt().map(|reg| (reg, (frame[object].size, offset))));
        } else if !function[inst].opcode.is_debug()
            && function.ops(inst).iter().any(|it| matches!(it, Operand::Frame(_)))
        {
            // An address of another form cannot be followed.
            return true;
        }
    }
    let leaves_object = |inst: InstId, pair: &[Operand]| {
        let [Operand::Reg(base), Operand::Imm(step)] = *pair else { return false };
        let Some(&(size, offset)) = base.reg.virt().and_then(|reg| addresses.get(&reg)) else { return false };
        let width = function.mem_operands(inst).first().and_then(|access| access.ty).map_or(16, |ty| ty.bytes() as i64);
        let unit = if function.target.scales_offset(function[inst].opcode) { width } else { 1 };
        !u64::try_from(offset.saturating_add(step.saturating_mul(unit))).is_ok_and(|position| position < size)
    };
    function.all_insts().any(|inst| is_access(inst) && function.ops(inst).windows(2).any(|it| leaves_object(inst, it)))
}
