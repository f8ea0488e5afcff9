//! One memory operand.

use super::text::Text;
use crate::mir::{Function, MemFlags, MemOperand, Pointer, Sort, Type};

pub fn print(function: &Function, memory: &MemOperand, out: &mut Text) {
    out.push("(");
    if memory.flags.intersects(!(MemFlags::LOAD | MemFlags::STORE)) || memory.target_flags != 0 {
        flags(function, memory, out);
    }
    let (loads, stores) = (memory.flags.contains(MemFlags::LOAD), memory.flags.contains(MemFlags::STORE));
    if loads {
        out.push("load ");
    }
    if stores || !loads {
        out.push("store ");
    }
    if !memory.atomic.is_empty() {
        out.push(&*memory.atomic);
    }
    match memory.ty {
        Some(ty) if ty == Type::scalar(ty.element_bits) => out.push("(s").number(ty.element_bits).push(")"),
        Some(ty) => out.push("(").show(ty).push(")"),
        None => out.push("unknown-size"),
    };
    if !matches!(memory.pointer, Pointer::Unknown) || memory.offset != 0 {
        match (loads, stores) {
            (true, true) => out.push(" on "),
            (true, false) => out.push(" from "),
            (false, _) => out.push(" into "),
        };
        pointer(function, &memory.pointer, out);
        out.offset(memory.offset);
    }
    if memory.ty.is_none_or(|ty| ty.bytes() != 0 && ty.bytes() != memory.alignment()) {
        out.push(", align ").number(memory.alignment());
    }
    if memory.alignment() != memory.base_alignment {
        out.push(", basealign ").number(memory.base_alignment);
    }
    if !function.syntax.has_notes_of_22() {
        for note in memory.metadata.split(", ").skip(1).filter(|note| !note.starts_with("!noalias.addrspace ")) {
            out.push(", ").push(note);
        }
    } else if !memory.metadata.is_empty() {
        out.push(&*memory.metadata);
    }
    if memory.address_space != 0 {
        out.push(", addrspace ").number(memory.address_space);
    }
    out.push(")");
}

fn flags(function: &Function, memory: &MemOperand, out: &mut Text) {
    for (_, word) in MemFlags::WORDS.into_iter().filter(|&(flag, _)| memory.flags.contains(flag)) {
        out.push(word).push(" ");
    }
    for bit in (0..u8::BITS as usize).filter(|bit| memory.target_flags >> bit & 1 != 0) {
        out.push("\"").push(function.name_in(function.target.memory_flag_names(), Sort::MemoryFlag, bit)).push("\" ");
    }
}

fn pointer(function: &Function, pointer: &Pointer, out: &mut Text) {
    out.push(match pointer {
        Pointer::Frame(index) => return super::operand::frame_index(function, *index, out),
        Pointer::Unknown => "unknown-address",
        Pointer::Stack => "stack",
        Pointer::Got => "got",
        Pointer::JumpTable => "jump-table",
        Pointer::ConstantPool => "constant-pool",
        Pointer::Named(text) => text,
    });
}
