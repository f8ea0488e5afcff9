//! Edits of a whole file: its functions, and its IR module.

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::Draft;
use super::header;
use super::ir::{self, name_of, spaced};
use super::steps::Picker;
use crate::ir::names::Name;
use crate::ir::words;
use crate::mir::Function;

/// The items come in order of size and are tried from the last, so the search keeps a small function if it can.
/// The IR of a function goes with it, since llc may abort on a definition that has no machine function.
pub fn functions(draft: &mut Draft, picker: &mut Picker) {
    if draft.functions.len() < 2 {
        return;
    }
    let mut by_size: Vec<&Function> = draft.functions.iter().collect();
    by_size.sort_by_key(|function| function.inst_count());
    by_size.retain(|function| picker.takes_weighing(function.inst_count() + 1));
    let gone = by_size.into_iter().map(name_of).collect();
    remove_functions(draft, &gone);
}

pub fn remove_functions(draft: &mut Draft, gone: &FxHashSet<Name>) {
    draft.functions.retain(|function| !gone.contains(&name_of(function)));
    let definitions = draft.ir.entities.iter_mut().filter(|entity| entity.text.starts_with("define"));
    for gone in definitions.filter(|entity| entity.name().is_some_and(|name| gone.contains(&name))) {
        gone.declare();
    }
    draft.prunes_ir = true;
}

fn has_empty_body(header: &ir::Header) -> bool {
    header.body.split_ascii_whitespace().eq(["{", "unreachable", "}"])
}

/// Empties the IR functions whose machine function names nothing in them.
pub fn bodies(draft: &mut Draft, picker: &mut Picker) {
    let functions: FxHashMap<Name, &Function> = draft.functions.iter().map(|each| (name_of(each), each)).collect();
    for position in 0..draft.ir.entities.len() {
        let entity = &draft.ir.entities[position];
        let Some((header, &function)) = entity.header().zip(entity.name().and_then(|name| functions.get(&name))) else {
            continue;
        };
        let (is_debugged, unwinds) =
            (header::has_debug_info(function), function.blocks.iter().any(|block| block.is_landing_pad()));
        let has_spare = !is_debugged && header.tail.contains("!dbg") || !unwinds && header.tail.contains("personality");
        let can_shrink = !header.body.is_empty() && (has_spare || !has_empty_body(&header));
        if can_shrink && !header::names_ir(function) && picker.takes() {
            draft.ir.empty_body(position, |clause| {
                (is_debugged || !clause.starts_with("!dbg")) && (unwinds || !clause.starts_with("personality"))
            });
        }
    }
    draft.prunes_ir = true;
}

/// The first item is all that nothing names. Each other is a definition that can become a declaration.
pub fn definitions(draft: &mut Draft, picker: &mut Picker) {
    draft.prunes_ir = picker.takes();
    let functions: FxHashSet<Name> = draft.functions.iter().map(name_of).collect();
    for entity in draft.ir.entities.iter_mut().filter(|entity| entity.is_definition()) {
        let has_code = entity.name().is_none_or(|name| functions.contains(&name));
        if !has_code && !entity.takes_needed_address(&draft.functions) && picker.takes() {
            entity.declare();
            draft.prunes_ir = true;
        }
    }
}

/// Named metadata, the lists of constructors and used globals, module asm, the data layout and the source's name.
pub fn settings(draft: &mut Draft, picker: &mut Picker) {
    let is_debugged = draft.ir.entities.iter().any(|entity| entity.header().is_some_and(|it| it.tail.contains("!dbg")));
    let needed: &[&str] =
        if is_debugged { &["target triple", "!llvm.dbg.cu", "!llvm.module.flags"] } else { &["target triple"] };
    draft.ir.entities.retain(|entity| {
        !entity.is_setting() || needed.iter().any(|start| entity.text.starts_with(start)) || !picker.takes()
    });
    draft.prunes_ir = true;
}

/// Makes functions without code `void ()`. Their calling convention and attribute groups stay.
pub fn signatures(draft: &mut Draft, picker: &mut Picker) {
    for entity in &mut draft.ir.entities {
        let Some(header) = entity.header().filter(|header| header.body.is_empty() || has_empty_body(header)) else {
            continue;
        };
        let keyword = if header.body.is_empty() { "declare" } else { "define" };
        let convention = words(header.prefix).filter(|word| word.ends_with("cc") || word.starts_with("amdgpu_"));
        let is_spare = |word: &str| word.ends_with("unnamed_addr") || word.starts_with("comdat");
        let tail: Vec<&str> = words(header.tail).filter(|word| !is_spare(word)).chain([header.body]).collect();
        let text = format!("{keyword}{} void @{}(){}", spaced(convention), header.name, spaced(tail));
        let text = text.trim_ascii_end();
        if text.len() < entity.text.len() && !header.name.starts_with("llvm.") && picker.takes() {
            entity.text = text.to_string().into();
        }
    }
    draft.prunes_ir = true;
}

/// The attributes of each group. A group that loses all goes, with the references to it.
pub fn attributes(draft: &mut Draft, picker: &mut Picker) {
    let mut emptied = Vec::new();
    for entity in draft.ir.entities.iter_mut().filter(|entity| entity.text.starts_with("attributes")) {
        let Some((start, list)) = entity.text.split_once('{') else { continue };
        let list = list.rsplit_once('}').map_or(list, |(inside, _)| inside);
        // LLVM's verifier demands the one with the other.
        let is_needed = |word: &str| word == "noinline" && words(list).any(|other| other == "optnone");
        let kept: Vec<&str> = words(list).filter(|word| is_needed(word) || !picker.takes()).collect();
        if kept.is_empty() {
            emptied.extend(entity.name().map(|(_, number)| format!("#{number}")));
        }
        entity.text = if kept.is_empty() { "".into() } else { format!("{start}{{{} }}", spaced(kept)).into() };
    }
    draft.ir.entities.retain(|entity| !entity.text.is_empty());
    for entity in &mut draft.ir.entities {
        let Some(ir::Header { prefix, name, parameters, tail, body }) = entity.header() else { continue };
        let is_emptied = |word: &str| emptied.iter().any(|group| group == word);
        if words(tail).any(is_emptied) {
            let rest = spaced(words(tail).filter(|word| !is_emptied(word)).chain([body]));
            entity.text = format!("{prefix}@{name}({parameters}){}", rest.trim_ascii_end()).into();
        }
    }
}

/// Without `-mtriple` the module stays, or llc would take the file for one of its own host.
pub fn whole(draft: &mut Draft, picker: &mut Picker) {
    if draft.has_target_flag {
        picker.clears(&mut draft.ir.entities);
    }
}
