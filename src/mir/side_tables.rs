//! The parts of a function's header that the passes only carry along.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{BlockId, FrameIndex, InstId, VReg};
use crate::target::PhysReg;

#[derive(Clone, Debug, Default)]
pub struct SideTables<'a> {
    pub callee_saved: Option<Vec<PhysReg>>,
    pub entry_values: Vec<EntryValue<'a>>,
    pub call_sites: Vec<CallSite>,
    /// By [`SUBSTITUTION_KEYS`].
    pub substitutions: Vec<[u32; 5]>,
    pub constants: Vec<Constant<'a>>,
    /// `machineFunctionInfo`.
    pub info: Vec<(&'a str, Info<'a>)>,
    pub jump_table_kind: &'a str,
    pub jump_tables: Vec<Vec<BlockId>>,
    /// Each as `!N = ...`.
    pub metadata_nodes: Vec<Cow<'a, str>>,
    pub called_globals: Vec<CalledGlobal<'a>>,
    /// `split-from` and `assigned-phys`. They are true until a pass runs.
    pub assignments: FxHashMap<VReg, (Option<VReg>, Option<PhysReg>)>,
    /// For a class of an inline asm, the number to print in place of its own.
    pub asm_class_numbers: FxHashMap<u16, u16>,
}

pub const SUBSTITUTION_KEYS: [&str; 5] = ["srcinst", "srcop", "dstinst", "dstop", "subreg"];

#[derive(Clone, Debug)]
pub struct EntryValue<'a> {
    pub reg: PhysReg,
    pub debug_info: [Cow<'a, str>; 3],
}

#[derive(Clone, Debug)]
pub struct CallSite {
    pub call: InstId,
    /// The argument's number and the register that carries it.
    pub forwarded: Vec<(u32, PhysReg)>,
    pub callee_types: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct CalledGlobal<'a> {
    pub call: InstId,
    pub callee: Cow<'a, str>,
    pub flags: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant<'a> {
    /// An IR constant with its type.
    pub value: Cow<'a, str>,
    /// `None` leaves it to the type.
    pub alignment: Option<u64>,
    /// The value is no IR, but the target's own description, such as ARM's `var-(LPC0+8)`.
    pub is_target_specific: bool,
}

/// A value in `machineFunctionInfo`.
#[derive(Clone, Debug)]
pub enum Info<'a> {
    /// As it was written, quotes included.
    Scalar(&'a str),
    Register(PhysReg),
    Frame(FrameIndex),
    List(Vec<Info<'a>>),
    Map(Vec<(&'a str, Info<'a>)>),
}
