//! Where each spill slot holds a value that may still be read, found from the code alone.
//!
//! Each slot is followed by itself, backwards from its reads, so the work is the sum of the ranges' lengths in blocks.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};

use crate::analysis::{Frequencies, LiveBlocks};
use crate::mir::{BlockId, FrameIndex, Function, InstId, MemFlags, ObjectKind, Operand, Pointer};
use crate::regalloc::{first_recorded, placement, records_contents, spill_code};
use crate::target::Opcode;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// It writes some of the slot, and reads none.
    Changes,
    Replaces,
}

pub struct Access {
    pub inst: InstId,
    /// Counts the instructions along the layout.
    position: u32,
    effect: Effect,
}

/// A spill slot that only the instructions that name it can touch.
#[derive(Default)]
pub struct Slot {
    pub id: u32,
    /// In layout order. Debug instructions are not among them.
    pub accesses: Vec<Access>,
    /// The sum of the frequencies of the accesses.
    pub weight: f32,
    /// The positions at which it is accessed or live, ascending and apart.
    pub segments: Vec<Range<u32>>,
}

pub struct Liveness {
    /// By ascending id.
    pub slots: Vec<Slot>,
    /// The debug operands that name a stack object, with their positions.
    pub debug_operands: Vec<(InstId, usize, u32)>,
    spans: IndexVec<BlockId, Range<u32>>,
}

impl Liveness {
    pub fn new(function: &Function, frequencies: &Frequencies) -> Liveness {
        let spans = index_vec![0..0; function.blocks.len()];
        let mut liveness = Liveness { slots: Vec::new(), debug_operands: Vec::new(), spans };
        liveness.slots = liveness.scan(function, frequencies);
        let mut walk = LiveBlocks::new(function);
        let mut replaced_at = index_vec![None; function.blocks.len()];
        for slot in &mut liveness.slots {
            slot.segments = segments(function, &liveness.spans, slot, &mut walk, &mut replaced_at);
        }
        liveness
    }

    fn scan(&mut self, function: &Function, frequencies: &Frequencies) -> Vec<Slot> {
        let is_private = |id: u32| {
            let object = &function.frame.objects[id as usize];
            object.kind == ObjectKind::SpillSlot
                && object.callee_saved.is_none()
                && object.local_offset.is_none()
                && object.debug_info[0].is_empty()
                && !function.header_names(FrameIndex::Stack(id))
        };
        let ids = 0..function.frame.objects.len() as u32;
        let mut slots: Vec<_> = ids.map(|id| is_private(id).then(|| Slot { id, ..Slot::default() })).collect();
        let mut position = 0;
        for &block in &function.layout {
            // An empty block has a position too.
            let start = position;
            position += 1;
            for inst in function.insts(block) {
                self.visit(function, (inst, position), frequencies[block], &mut slots);
                position += u32::from(!function[inst].opcode.is_debug());
            }
            self.spans[block] = start..position;
        }
        slots.into_iter().flatten().collect()
    }

    /// Forgets a slot whose address is taken, or that is reached without being named.
    fn visit(
        &mut self,
        function: &Function,
        (inst, position): (InstId, u32),
        frequency: f32,
        slots: &mut [Option<Slot>],
    ) {
        for (index, operand) in function.ops(inst).iter().enumerate() {
            let Operand::Frame(FrameIndex::Stack(id)) = *operand else { continue };
            let entry = &mut slots[id as usize];
            if function[inst].opcode.is_debug() {
                self.debug_operands.push((inst, index, position));
            } else if let Some(slot) = entry {
                match effect(function, inst, index, id) {
                    Some(effect) => {
                        slot.accesses.push(Access { inst, position, effect });
                        slot.weight += frequency;
                    }
                    None => *entry = None,
                }
            }
        }
        for memory in function.mem_operands(inst) {
            if let Pointer::Frame(slot @ FrameIndex::Stack(id)) = memory.pointer
                && !function.ops(inst).contains(&Operand::Frame(slot))
                && function[inst].opcode != Opcode::BUNDLE
            {
                slots[id as usize] = None;
            }
        }
    }
}

/// What `inst` does with the slot in operand `index`, if that is known.
fn effect(function: &Function, inst: InstId, index: usize, id: u32) -> Option<Effect> {
    let size = function.frame.objects[id as usize].size;
    let writes = |bytes: u64| if bytes >= size { Effect::Replaces } else { Effect::Changes };
    if let Some(transfer) = spill_code::as_transfer(function, inst) {
        return Some(if transfer.stores { writes(transfer.bytes) } else { Effect::Reads });
    }
    if first_recorded(function, inst).is_some() {
        return records_contents(function, inst, index).then_some(Effect::Reads);
    }
    let mut accesses = function.mem_operands(inst).iter();
    let own = accesses.find(|memory| memory.pointer == Pointer::Frame(FrameIndex::Stack(id)));
    match own.filter(|memory| !memory.flags.contains(MemFlags::LOAD) && !function.may_load(inst)) {
        Some(store) => Some(writes(store.ty.filter(|_| store.offset == 0).map_or(0, |ty| ty.bytes()))),
        None => (function.may_load(inst) || function.may_store(inst)).then_some(Effect::Reads),
    }
}

/// `replaced_at` is room for the position of the last store in each block that replaces the slot, with the slot's id.
fn segments(
    function: &Function,
    spans: &IndexVec<BlockId, Range<u32>>,
    slot: &Slot,
    walk: &mut LiveBlocks,
    replaced_at: &mut IndexVec<BlockId, Option<(u32, u32)>>,
) -> Vec<Range<u32>> {
    let value_start = |replaced: Option<(u32, u32)>, block: BlockId| match replaced {
        Some((id, position)) if id == slot.id => position,
        _ => spans[block].start,
    };
    let mut segments = Vec::new();
    walk.start();
    for &Access { inst, position, effect } in &slot.accesses {
        let (block, mut start) = (function.parent(inst), position);
        match effect {
            Effect::Replaces => {
                walk.write(block);
                replaced_at[block] = Some((slot.id, position));
            }
            Effect::Reads => {
                walk.read(block);
                start = value_start(replaced_at[block], block);
            }
            Effect::Changes => {}
        }
        segments.push(start..position + 1);
    }
    // These edges leave from the middle of a block, maybe before the store that replaces the slot.
    walk.propagate_past(function, |pred, block| {
        let is_early = placement::is_entered_early(function, block);
        if is_early {
            segments.push(spans[pred].clone());
        }
        is_early
    });
    segments.extend(walk.live_out().iter().map(|&block| value_start(replaced_at[block], block)..spans[block].end));
    segments.sort_unstable_by_key(|segment| segment.start);
    segments.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    segments.shrink_to_fit();
    segments
}
