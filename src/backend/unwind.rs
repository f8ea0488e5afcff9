//! `cfi-instr-inserter`: keeps the unwind directives true in the final order of the blocks.
//!
//! An unwinder reads the directives in the order of addresses, but they were written along the paths of the code.
//! So where a block starts in another state than the one before it ends in, as after an epilogue, this pass says so.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::build::{self, Writer};
use super::require_lowering;
use crate::mir::{BlockId, Cfi, Diagnostic, Function};
use crate::pass::Context;
use crate::target::{Lowering, PhysReg, Target};

#[derive(Clone, PartialEq, Eq)]
struct State<'t> {
    /// The caller's stack pointer is `offset` above this register.
    base: PhysReg,
    offset: i64,
    /// For each saved register, the directive that says where it is.
    saved: BTreeMap<PhysReg, &'t Cfi>,
}

impl<'t> State<'t> {
    fn follow(&mut self, directive: &'t Cfi) {
        match *directive {
            Cfi::DefCfa(base, offset) => (self.base, self.offset) = (base, offset),
            Cfi::DefCfaRegister(base) => self.base = base,
            Cfi::DefCfaOffset(offset) => self.offset = offset,
            Cfi::AdjustCfaOffset(bytes) => self.offset += bytes,
            Cfi::Offset(reg, _) | Cfi::Register(reg, _) => _ = self.saved.insert(reg, directive),
            Cfi::Restore(reg) => _ = self.saved.remove(&reg),
            _ => {}
        }
    }

    fn directives_to(&self, wanted: &State, target: &Target) -> Vec<Cfi> {
        let frame = match (self.base == wanted.base, self.offset == wanted.offset) {
            (true, true) => None,
            (true, false) => Some(Cfi::DefCfaOffset(wanted.offset)),
            (false, true) => Some(Cfi::DefCfaRegister(wanted.base)),
            (false, false) => Some(Cfi::DefCfa(wanted.base, wanted.offset)),
        };
        let restored = self.saved.keys().filter(|reg| !wanted.saved.contains_key(reg));
        let saved = wanted.saved.iter().filter(|(reg, place)| self.saved.get(reg) != Some(place));
        let mut changes: Vec<_> = restored.map(|&reg| (false, reg, Cfi::Restore(reg))).collect();
        changes.extend(saved.map(|(&reg, &place)| (true, reg, place.clone())));
        // By name, so that the output does not depend on how the tables number the registers.
        changes.sort_by_key(|&(is_saved, reg, _)| (is_saved, target.reg_name(reg)));
        frame.into_iter().chain(changes.into_iter().map(|(.., directive)| directive)).collect()
    }
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    let at_entry = State { base: lowering.stack_pointer(), offset: Lowering::WORD, saved: BTreeMap::new() };
    for (block, directives) in corrections(function, at_entry) {
        let first = function.blocks[block].first();
        if let Some(mut writer) = Writer::before(function, first, block) {
            for directive in directives {
                writer.describe(directive);
            }
        }
    }
    Ok(())
}

fn corrections<'t>(function: &'t Function, at_entry: State<'t>) -> Vec<(BlockId, Vec<Cfi>)> {
    let follow = |state: &mut State<'t>, block: BlockId| {
        for cfi in function.insts(block).filter_map(|inst| build::directive(function, inst)) {
            state.follow(cfi);
        }
    };
    let mut starts: IndexVec<BlockId, Option<State>> = index_vec![None; function.blocks.len()];
    let mut pending = Vec::from_iter(function.layout.first().map(|&entry| (entry, at_entry.clone())));
    while let Some((block, mut state)) = pending.pop() {
        if starts[block].is_none() {
            starts[block] = Some(state.clone());
            follow(&mut state, block);
            let unseen = function.blocks[block].succs.iter().filter(|&&next| starts[next].is_none());
            pending.extend(unseen.map(|&next| (next, state.clone())));
        }
    }
    let (mut state, mut corrections) = (at_entry, Vec::new());
    for &block in &function.layout {
        if let Some(start) = starts[block].take().filter(|start| *start != state) {
            corrections.push((block, state.directives_to(&start, &function.target)));
            state = start;
        }
        follow(&mut state, block);
    }
    corrections
}
