//! Edits of what surrounds a function's code: its ties to the IR, its registers, frame, tables and flags.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::code::all;
use super::steps::Picker;
use crate::mir::{
    BlockFlags, FrameFlags, FrameIndex, Function, MemOperand, Operand, Pointer, Probability, Properties, Reg, SymbolId,
    SymbolKind, VReg,
};

pub fn has_debug_info(function: &Function) -> bool {
    let mut objects = function.frame.fixed.iter().chain(&function.frame.objects);
    function.all_insts().any(|inst| function[inst].opcode.is_debug() || function[inst].debug_location.is_some())
        || objects.any(|object| !object.debug_info[0].is_empty())
        || !function.tables.entry_values.is_empty()
}

/// All of a function's is one item.
pub fn debug_info(function: &mut Function, picker: &mut Picker) {
    let is_numbered = function.is(Properties::DEBUG_INSTR_REF) || !function.tables.call_sites.is_empty();
    if !(is_numbered || has_debug_info(function)) || !picker.takes() {
        return;
    }
    for inst in all(function) {
        (function[inst].debug_location, function[inst].debug_number) = (None, 0);
        if function[inst].opcode.is_debug() {
            function.remove(inst);
        }
    }
    let (frame, tables) = (&mut function.frame, &mut function.tables);
    for object in frame.fixed.iter_mut().chain(&mut frame.objects) {
        object.debug_info = Default::default();
    }
    (tables.entry_values, tables.call_sites, tables.substitutions) = Default::default();
    function.properties -= Properties::DEBUG_INSTR_REF | Properties::TRACKS_DEBUG_USER_VALUES;
}

fn points_into_ir(memory: &MemOperand) -> bool {
    matches!(&memory.pointer, Pointer::Named(name) if name.starts_with(['%', '`']))
}

/// Whether the function names a block or a value of its IR function.
pub fn names_ir(function: &Function) -> bool {
    let mut symbols = used_symbols(function).into_iter().map(|symbol| &function.symbols[symbol].kind);
    function.blocks.iter().any(|block| !block.ir_block.is_empty() || !block.ir_address_taken.is_empty())
        || function.frame.objects.iter().any(|object| !object.name.is_empty())
        || function.all_insts().any(|inst| function.mem_operands(inst).iter().any(points_into_ir))
        || symbols.any(|kind| matches!(kind, SymbolKind::BlockAddress { .. }))
}

/// The names of blocks and of stack objects, and what memory operands know from the IR. Each kind is one item.
pub fn ir_references(function: &mut Function, picker: &mut Picker) {
    let blocks = &mut function.blocks;
    if blocks.iter().any(|block| !block.ir_block.is_empty() || !block.ir_address_taken.is_empty()) && picker.takes() {
        for block in blocks {
            block.ir_block = "".into();
            if !std::mem::take(&mut block.ir_address_taken).is_empty() {
                block.flags |= BlockFlags::ADDRESS_TAKEN;
            }
        }
    }
    if function.frame.objects.iter().any(|object| !object.name.is_empty()) && picker.takes() {
        for object in function.frame.objects.iter_mut() {
            object.name = "".into();
        }
    }
    let knows = |memory: &MemOperand| points_into_ir(memory) || !memory.metadata.is_empty();
    if function.all_insts().any(|inst| function.mem_operands(inst).iter().any(knows)) && picker.takes() {
        for memory in function.all_mem_operands_mut() {
            memory.metadata = "".into();
            if points_into_ir(memory) {
                (memory.base_alignment, memory.offset, memory.pointer) = (memory.alignment(), 0, Pointer::Unknown);
            }
        }
        function.tables.metadata_nodes.clear();
    }
}

/// Drops the virtual registers that no instruction names, as one item. The others keep their order.
pub fn registers(function: &mut Function, picker: &mut Picker) {
    let mut is_used = FixedBitSet::with_capacity(function.vregs.len());
    let named = function.all_insts().flat_map(|inst| function.regs(inst)).filter_map(|operand| operand.reg.virt());
    is_used.extend(named.map(VReg::index));
    if is_used.is_full() || !picker.takes() {
        return;
    }
    let mut numbers: IndexVec<VReg, Option<VReg>> = index_vec![None; function.vregs.len()];
    let old = std::mem::take(&mut function.vregs);
    function.tables.assignments.clear();
    for reg in is_used.ones().map(VReg::new) {
        numbers[reg] = Some(function.vregs.push(old[reg].clone()));
    }
    let rename = |reg: &mut Reg| *reg = reg.virt().map_or(*reg, |old| numbers[old].map_or(Reg::None, Reg::Virt));
    for inst in all(function) {
        for operand in function.regs_mut(inst) {
            rename(&mut operand.reg);
        }
    }
    for info in function.vregs.iter_mut() {
        rename(&mut info.hint);
    }
    for (_, copy) in function.live_ins.iter_mut() {
        *copy = copy.and_then(|old| numbers[old]);
    }
}

/// Those that nothing names.
pub fn frame_objects(function: &mut Function, picker: &mut Picker) {
    let mut used = FxHashSet::default();
    function.map_frame_indexes(|index| {
        used.insert(index);
        index
    });
    let frame = &mut function.frame;
    let mut renumber = |objects: &mut Vec<_>, index: fn(u32) -> FrameIndex| {
        retain_numbering(objects, |id| used.contains(&index(id)) || !picker.takes())
    };
    let (fixed, stack) =
        (renumber(&mut frame.fixed, FrameIndex::Fixed), renumber(&mut frame.objects, FrameIndex::Stack));
    function.map_frame_indexes(|index| match index {
        FrameIndex::Fixed(id) => FrameIndex::Fixed(fixed[id as usize]),
        FrameIndex::Stack(id) => FrameIndex::Stack(stack[id as usize]),
    });
}

/// The constants and jump tables that nothing names.
pub fn tables(function: &mut Function, picker: &mut Picker) {
    let symbols = used_symbols(function);
    let used: FxHashSet<&SymbolKind> = symbols.iter().map(|&symbol| &function.symbols[symbol].kind).collect();
    let mut is_kept = |kind: SymbolKind| used.contains(&kind) || !picker.takes();
    let constants = retain_numbering(&mut function.tables.constants, |id| is_kept(SymbolKind::Constant(id)));
    let jump_tables = retain_numbering(&mut function.tables.jump_tables, |id| is_kept(SymbolKind::JumpTable(id)));
    for symbol in symbols {
        match &mut function.symbols[symbol].kind {
            SymbolKind::Constant(id) => *id = constants[*id as usize],
            SymbolKind::JumpTable(id) => *id = jump_tables[*id as usize],
            _ => {}
        }
    }
    picker.clears(&mut function.tables.called_globals);
}

/// Each once, in order.
fn used_symbols(function: &Function) -> Vec<SymbolId> {
    let operands = function.all_insts().flat_map(|inst| function.ops(inst));
    let used: FixedBitSet = operands
        .filter_map(|operand| if let Operand::Symbol(id) = operand { Some(id.index()) } else { None })
        .collect();
    used.ones().map(SymbolId::new).collect()
}

/// Keeps the items whose number `is_kept` accepts. Returns the new number of each that is kept, by its old one.
fn retain_numbering<T>(items: &mut Vec<T>, mut is_kept: impl FnMut(u32) -> bool) -> Vec<u32> {
    let (mut numbers, mut next) = (Vec::new(), 0);
    items.retain(|_| {
        let stays = is_kept(numbers.len() as u32);
        numbers.push(next);
        next += u32::from(stays);
        stays
    });
    numbers
}

/// The settings of the function, its frame, its registers and its blocks, one by one.
pub fn flags(function: &mut Function, picker: &mut Picker) {
    // llc's verifier demands the flag of a function that has call frames.
    let pseudos = function.target.call_frame_opcodes();
    let has_frames = function.all_insts().any(|inst| pseudos.contains(&function[inst].opcode));
    let needed = if has_frames { FrameFlags::ADJUSTS_STACK } else { FrameFlags::empty() };
    let frame = &mut function.frame;
    for flag in picker.among((frame.flags - needed).iter()) {
        frame.flags -= flag;
    }
    picker.resets(&mut frame.stack_protector, None);
    picker.resets(&mut frame.max_call_frame_size, None);
    picker.resets(&mut frame.max_alignment, 1);
    picker.resets(&mut frame.stack_size, 0);
    picker.resets(&mut frame.local_frame_size, 0);
    picker.resets(&mut function.alignment, 1);
    picker.resets(&mut function.tables.callee_saved, None);
    picker.clears(&mut function.live_ins);
    for keys in [&mut function.tables.info, &mut function.unknown.root_keys, &mut function.unknown.frame_keys] {
        keys.retain(|_| !picker.takes());
    }
    for object in function.frame.fixed.iter_mut().chain(&mut function.frame.objects) {
        picker.resets(&mut object.unknown_keys, 0);
    }
    for info in function.vregs.iter_mut() {
        picker.resets(&mut info.unknown_keys, 0);
        picker.resets(&mut info.hint, Reg::None);
    }
    for block in &mut function.blocks {
        if block.alignment > 1 {
            picker.resets(&mut block.alignment, 1);
        }
        let plain = block.flags - BlockFlags::ADDRESS_TAKEN;
        picker.resets(&mut block.flags, plain);
        if block.probabilities.windows(2).any(|pair| pair[0] != pair[1]) && picker.takes() {
            block.probabilities.fill(Probability::even(block.succs.len()));
        }
    }
}

/// The registers that are live into each block.
pub fn live_ins(function: &mut Function, picker: &mut Picker) {
    for block in function.blocks.iter_mut() {
        block.live_ins.retain(|_| !picker.takes());
    }
}
