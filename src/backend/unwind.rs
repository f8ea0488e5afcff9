//! `cfi-instr-inserter`: keeps the unwind directives true in the final order of the blocks.
//!
//! An unwinder reads the directives in the order of addresses, but they were written along the paths of the code.
//! So where a block starts in another state than the one before it ends in, as after an epilogue, this pass says so.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::build::{self, Writer};
use super::require_lowering;
use crate::mir::{BlockId, Diagnostic, Function};
use crate::pass::Context;
use crate::target::Lowering;

/// Registers and numbers are spelled as in the directives.
#[derive(Clone, PartialEq, Eq)]
struct State<'t> {
    /// The caller's stack pointer is `offset` above this register.
    base: &'t str,
    offset: i64,
    /// For each saved register, the directive that says where it is.
    saved: BTreeMap<&'t str, &'t str>,
}

impl<'t> State<'t> {
    fn follow(&mut self, directive: &'t str) {
        let (word, arguments) = directive.split_once(' ').unwrap_or((directive, ""));
        let first = arguments.split(',').next().unwrap_or(arguments);
        let number = arguments.rsplit(' ').next().and_then(|text| text.parse::<i64>().ok()).unwrap_or(0);
        match word {
            "def_cfa" => (self.base, self.offset) = (first, number),
            "def_cfa_register" => self.base = first,
            "def_cfa_offset" => self.offset = number,
            "adjust_cfa_offset" => self.offset += number,
            "offset" | "register" => _ = self.saved.insert(first, directive),
            "restore" => _ = self.saved.remove(first),
            _ => {}
        }
    }

    fn directives_to(&self, wanted: &State) -> Vec<String> {
        let frame = match (self.base == wanted.base, self.offset == wanted.offset) {
            (true, true) => None,
            (true, false) => Some(format!("def_cfa_offset {}", wanted.offset)),
            (false, true) => Some(format!("def_cfa_register {}", wanted.base)),
            (false, false) => Some(format!("def_cfa {}, {}", wanted.base, wanted.offset)),
        };
        let restored = self.saved.keys().filter(|reg| !wanted.saved.contains_key(*reg));
        let saved = wanted.saved.iter().filter(|(reg, place)| self.saved.get(*reg) != Some(place));
        let restores = restored.map(|reg| format!("restore {reg}"));
        frame.into_iter().chain(restores).chain(saved.map(|(_, place)| place.to_string())).collect()
    }
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    let stack_pointer = format!("${}", function.target.reg_name(lowering.stack_pointer()));
    let at_entry = State { base: &stack_pointer, offset: Lowering::WORD, saved: BTreeMap::new() };
    for (block, directives) in corrections(function, at_entry) {
        let first = function.blocks[block].first();
        if let Some(mut writer) = Writer::before(function, first, block) {
            directives.into_iter().for_each(|directive| writer.describe(directive));
        }
    }
    Ok(())
}

fn corrections<'t>(function: &'t Function, at_entry: State<'t>) -> Vec<(BlockId, Vec<String>)> {
    let follow = |state: &mut State<'t>, block: BlockId| {
        function.insts(block).filter_map(|inst| build::directive(function, inst)).for_each(|text| state.follow(text))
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
            corrections.push((block, state.directives_to(&start)));
            state = start;
        }
        follow(&mut state, block);
    }
    corrections
}
