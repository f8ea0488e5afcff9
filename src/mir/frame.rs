//! The stack frame: its objects, and the fields of `frameInfo`.

use std::borrow::Cow;
use std::ops::Index;

use super::side_tables::Info;
use super::{BlockId, Function, Operand, Pointer, SymbolKind};
use crate::target::{FrameFacts, PhysReg};

/// An index into [`Frame::fixed`] or [`Frame::objects`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameIndex {
    Fixed(u32),
    Stack(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ObjectKind {
    #[default]
    Default,
    SpillSlot,
    VariableSized,
}

impl ObjectKind {
    pub(super) const WORDS: [(ObjectKind, &str); 3] = [
        (ObjectKind::Default, "default"),
        (ObjectKind::SpillSlot, "spill-slot"),
        (ObjectKind::VariableSized, "variable-sized"),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameObject<'a> {
    /// The IR alloca's, or empty.
    pub name: Cow<'a, str>,
    pub kind: ObjectKind,
    pub offset: i64,
    pub size: u64,
    /// A power of two.
    pub alignment: u64,
    /// `default`, or one of the target's.
    pub stack_id: &'a str,
    pub immutable: bool,
    pub aliased: bool,
    pub callee_saved: Option<PhysReg>,
    pub callee_saved_restored: bool,
    pub local_offset: Option<i64>,
    /// The variable, the expression and the location, or three empty strings.
    pub debug_info: [Cow<'a, str>; 3],
    /// Zero, or where the function's unknown keys have those of this object.
    pub unknown_keys: u32,
}

pub(super) const DEBUG_INFO_KEYS: [&str; 3] = ["debug-info-variable", "debug-info-expression", "debug-info-location"];

impl Default for FrameObject<'_> {
    fn default() -> Self {
        FrameObject {
            name: "".into(),
            kind: ObjectKind::Default,
            offset: 0,
            size: 0,
            alignment: 1,
            stack_id: "default",
            immutable: false,
            aliased: false,
            callee_saved: None,
            callee_saved_restored: true,
            local_offset: None,
            debug_info: Default::default(),
            unknown_keys: 0,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FrameFlags: u16 {
        const FRAME_ADDRESS_TAKEN = 1;
        const RETURN_ADDRESS_TAKEN = 1 << 1;
        const HAS_STACK_MAP = 1 << 2;
        const HAS_PATCH_POINT = 1 << 3;
        const ADJUSTS_STACK = 1 << 4;
        const HAS_CALLS = 1 << 5;
        const HAS_OPAQUE_SP_ADJUSTMENT = 1 << 6;
        const HAS_VA_START = 1 << 7;
        const HAS_MUST_TAIL_IN_VARARG = 1 << 8;
        const HAS_TAIL_CALL = 1 << 9;
        const CALLEE_SAVED_INFO_VALID = 1 << 10;
    }
}

impl FrameFlags {
    /// In the order in which they are printed.
    pub(super) const KEYS: [(FrameFlags, &str); 11] = [
        (FrameFlags::FRAME_ADDRESS_TAKEN, "isFrameAddressTaken"),
        (FrameFlags::RETURN_ADDRESS_TAKEN, "isReturnAddressTaken"),
        (FrameFlags::HAS_STACK_MAP, "hasStackMap"),
        (FrameFlags::HAS_PATCH_POINT, "hasPatchPoint"),
        (FrameFlags::ADJUSTS_STACK, "adjustsStack"),
        (FrameFlags::HAS_CALLS, "hasCalls"),
        (FrameFlags::HAS_OPAQUE_SP_ADJUSTMENT, "hasOpaqueSPAdjustment"),
        (FrameFlags::HAS_VA_START, "hasVAStart"),
        (FrameFlags::HAS_MUST_TAIL_IN_VARARG, "hasMustTailInVarArgFunc"),
        (FrameFlags::HAS_TAIL_CALL, "hasTailCall"),
        (FrameFlags::CALLEE_SAVED_INFO_VALID, "isCalleeSavedInfoValid"),
    ];
}

#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// By the id that is printed, which is the reverse of the order in which they were read, as in llc.
    pub fixed: Vec<FrameObject<'a>>,
    pub objects: Vec<FrameObject<'a>>,
    pub flags: FrameFlags,
    /// No pass adds or removes one.
    pub(super) has_variable_sized_objects: bool,
    pub stack_size: u64,
    pub offset_adjustment: i64,
    /// At least that of every object on the default stack.
    pub max_alignment: u64,
    pub stack_protector: Option<FrameIndex>,
    pub function_context: Option<FrameIndex>,
    /// `None` until it has been computed.
    pub max_call_frame_size: Option<u32>,
    pub codeview_saved_bytes: u32,
    pub local_frame_size: u64,
    /// Where shrink-wrapping saves registers, and which.
    pub save_points: Vec<(BlockId, Vec<PhysReg>)>,
    pub restore_points: Vec<(BlockId, Vec<PhysReg>)>,
}

impl Frame<'_> {
    pub(super) fn facts(&self) -> FrameFacts {
        FrameFacts {
            has_calls: self.flags.contains(FrameFlags::HAS_CALLS),
            has_variable_sized_objects: self.has_variable_sized_objects,
            has_opaque_sp_adjustment: self.flags.contains(FrameFlags::HAS_OPAQUE_SP_ADJUSTMENT),
            is_address_taken: self.flags.contains(FrameFlags::FRAME_ADDRESS_TAKEN),
            is_mapped: self.flags.intersects(FrameFlags::HAS_STACK_MAP | FrameFlags::HAS_PATCH_POINT),
            max_alignment: self.max_alignment,
            max_call_frame_size: self.max_call_frame_size,
            local_frame_size: self.local_frame_size,
            ..FrameFacts::default()
        }
    }
}

impl<'a> Function<'a> {
    /// New fixed objects take the lowest ids, as in llc, so every mention of an old one changes.
    pub fn prepend_fixed_objects(&mut self, objects: Vec<FrameObject<'a>>) {
        self.map_frame_indexes(|index| match index {
            FrameIndex::Fixed(id) => FrameIndex::Fixed(id + objects.len() as u32),
            FrameIndex::Stack(_) => index,
        });
        self.frame.fixed.splice(0..0, objects);
    }

    /// Makes all that names a frame object name `replace` of it, removed instructions included.
    pub fn map_frame_indexes(&mut self, mut replace: impl FnMut(FrameIndex) -> FrameIndex) {
        let mut update = |index: &mut FrameIndex| *index = replace(*index);
        let flagged = self.symbols.iter_mut().filter_map(|symbol| match &mut symbol.kind {
            SymbolKind::Flagged(operand) => Some(operand),
            _ => None,
        });
        for operand in self.operands.iter_mut().chain(flagged) {
            if let Operand::Frame(index) = operand {
                update(index);
            }
        }
        for memory in &mut self.memory {
            if let Pointer::Frame(index) = &mut memory.pointer {
                update(index);
            }
        }
        self.frame.stack_protector.iter_mut().chain(&mut self.frame.function_context).for_each(&mut update);
        let mut fields: Vec<&mut Info> = self.tables.info.iter_mut().map(|(_, value)| value).collect();
        while let Some(field) = fields.pop() {
            match field {
                Info::Frame(index) => update(index),
                Info::List(items) => fields.extend(items),
                Info::Map(entries) => fields.extend(entries.iter_mut().map(|(_, value)| value)),
                Info::Scalar(_) | Info::Register(_) => {}
            }
        }
    }
}

impl<'a> Index<FrameIndex> for Frame<'a> {
    type Output = FrameObject<'a>;

    fn index(&self, index: FrameIndex) -> &FrameObject<'a> {
        match index {
            FrameIndex::Fixed(id) => &self.fixed[id as usize],
            FrameIndex::Stack(id) => &self.objects[id as usize],
        }
    }
}
