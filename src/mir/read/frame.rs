//! `frameInfo`, `fixedStack` and `stack`.

use std::borrow::Cow;

use super::fields::{items, text};
use super::lexer::Kind;
use super::parser::Parser;
use super::yaml::{self, Node};
use super::{Read, fail};
use crate::ir::names;
use crate::mir::frame::DEBUG_INFO_KEYS;
use crate::mir::{BlockId, FrameFlags, FrameIndex, FrameObject, ObjectKind, Sort};
use crate::target::PhysReg;

const STACK_IDS: [&str; 6] =
    ["default", "sgpr-spill", "scalable-vector", "scalable-predicate-vector", "wasm-local", "noalloc"];

impl<'a> Parser<'_, 'a> {
    pub fn frame(&mut self, root: Node<'_, 'a>) -> Read<()> {
        let fixed: Vec<Node> = items(root.get("fixedStack"))?.collect();
        for (position, &entry) in fixed.iter().enumerate() {
            let object = self.frame_object(entry, FrameIndex::Fixed((fixed.len() - 1 - position) as u32))?;
            self.function.frame.fixed.push(object);
        }
        self.function.frame.fixed.reverse();
        for (position, entry) in items(root.get("stack"))?.enumerate() {
            let object = self.frame_object(entry, FrameIndex::Stack(position as u32))?;
            self.function.frame.objects.push(object);
        }
        if let Some(info) = root.get("frameInfo") {
            self.unknown_keys.clear();
            for entry in info.entries()? {
                self.frame_field(entry)?;
            }
            self.function.unknown.frame_keys = self.take_unknown_keys();
        }
        let frame = &mut self.function.frame;
        if self.ir_function.attribute("no-realign-stack").is_some() {
            let limit = self.function.target.entry_alignment(self.ir_function.attribute("alignstack"));
            for object in &mut frame.objects {
                object.alignment = object.alignment.min(limit);
            }
        }
        for object in frame.fixed.iter().chain(&frame.objects) {
            if object.stack_id == "default" || object.stack_id.starts_with("scalable") {
                frame.max_alignment = frame.max_alignment.max(object.alignment);
            }
            frame.has_variable_sized_objects |= object.kind == ObjectKind::VariableSized;
            if object.callee_saved.is_some() {
                frame.flags |= FrameFlags::CALLEE_SAVED_INFO_VALID;
            }
        }
        Ok(())
    }

    fn frame_field(&mut self, entry: Node<'_, 'a>) -> Read<()> {
        match entry.key() {
            "stackSize" => self.function.frame.stack_size = entry.number()?,
            "offsetAdjustment" => self.function.frame.offset_adjustment = entry.number()?,
            "maxAlignment" => self.function.frame.max_alignment = entry.alignment()?,
            "stackProtector" => self.function.frame.stack_protector = self.stack_object_in(entry)?,
            "functionContext" => self.function.frame.function_context = self.stack_object_in(entry)?,
            "maxCallFrameSize" => {
                self.function.frame.max_call_frame_size = Some(entry.number()?).filter(|&size| size != u32::MAX)
            }
            "cvBytesOfCalleeSavedRegisters" => self.function.frame.codeview_saved_bytes = entry.number()?,
            "localFrameSize" => self.function.frame.local_frame_size = entry.number()?,
            "savePoint" => self.function.frame.save_points = self.shrink_wrap_points(entry)?,
            "restorePoint" => self.function.frame.restore_points = self.shrink_wrap_points(entry)?,
            key => {
                let Some(&(flag, _)) = FrameFlags::KEYS.iter().find(|(_, known)| *known == key) else {
                    return self.unknown_key(entry);
                };
                self.function.frame.flags.set(flag, entry.boolean()?);
            }
        }
        Ok(())
    }

    fn stack_object_in(&mut self, node: Node<'_, 'a>) -> Read<Option<FrameIndex>> {
        let read = |parser: &mut Self| {
            if parser.token.kind == Kind::Stack { parser.frame_index() } else { parser.fail("expected a stack object") }
        };
        text(Some(node))?.map(|text| self.whole(text, "stack object reference", read)).transpose()
    }

    /// A list of blocks with their registers or, from LLVM 19, one block or none.
    fn shrink_wrap_points(&mut self, node: Node<'_, 'a>) -> Read<Vec<(BlockId, Vec<PhysReg>)>> {
        if node.kind() != yaml::Kind::Sequence {
            return text(Some(node))?.map(|_| Ok((self.block_in(node)?, Vec::new()))).into_iter().collect();
        }
        let mut point = |entry: Node<'_, 'a>| {
            let [block, registers] = entry.fields(["point", "registers"], 1, |other| self.unknown_key(other))?;
            Ok((
                self.block_in(block.unwrap_or(entry))?,
                items(registers)?.map(|reg| self.named_register_in(reg)).collect::<Read<_>>()?,
            ))
        };
        node.items()?.map(&mut point).collect()
    }

    fn frame_object(&mut self, entry: Node<'_, 'a>, index: FrameIndex) -> Read<FrameObject<'a>> {
        let is_fixed = matches!(index, FrameIndex::Fixed(_));
        let kinds = &ObjectKind::WORDS[..if is_fixed { 2 } else { 3 }];
        let mut object = FrameObject {
            kind: entry.get("type").map_or(Ok(ObjectKind::Default), |kind| kind.one_of(kinds))?,
            ..FrameObject::default()
        };
        self.unknown_keys.clear();
        for field in entry.entries()? {
            match field.key() {
                "id" | "type" => {}
                "name" if !is_fixed => object.name = self.alloca_name(field)?,
                "offset" => object.offset = field.number()?,
                "size" if object.kind != ObjectKind::VariableSized => object.size = field.number()?,
                "alignment" => object.alignment = field.alignment()?,
                "stack-id" => object.stack_id = self.stack_id(field)?,
                "isImmutable" if is_fixed && object.kind == ObjectKind::Default => {
                    object.immutable = field.boolean()?
                }
                "isAliased" if is_fixed && object.kind == ObjectKind::Default => object.aliased = field.boolean()?,
                "callee-saved-register" => {
                    object.callee_saved = text(Some(field))?.map(|_| self.named_register_in(field)).transpose()?
                }
                "callee-saved-restored" => object.callee_saved_restored = field.boolean()?,
                "local-offset" if !is_fixed => object.local_offset = Some(field.number()?),
                key if DEBUG_INFO_KEYS.contains(&key) => {}
                _ => self.unknown_key(field)?,
            }
        }
        object.unknown_keys = self.store_unknown_keys();
        object.callee_saved_restored |= object.callee_saved.is_none();
        object.debug_info = self.variables_of_object(entry, index)?;
        let id = entry.require("id")?;
        if !is_fixed && object.kind != ObjectKind::VariableSized {
            entry.require("size")?;
        }
        let (numbering, what) = match index {
            FrameIndex::Fixed(_) => (&mut self.scope.fixed_objects, "fixed stack object '%fixed-stack"),
            FrameIndex::Stack(_) => (&mut self.scope.stack_objects, "stack object '%stack"),
        };
        if numbering.insert(id.number()?, index) {
            Ok(object)
        } else {
            fail(id.text(), format!("redefinition of {what}.{}'", id.text()))
        }
    }

    fn alloca_name(&self, field: Node<'_, 'a>) -> Read<Cow<'a, str>> {
        let name = field.string()?;
        if name.is_empty() || self.locals().value(&names::encode(name.as_bytes())).is_some() {
            return Ok(name);
        }
        fail(
            field.text(),
            format!("alloca instruction named '{name}' isn't defined in the function '{}'", self.function.name),
        )
    }

    fn stack_id(&mut self, field: Node<'_, 'a>) -> Read<&'a str> {
        let id = field.raw()?;
        if !STACK_IDS.contains(&id) {
            return self.note_unknown(Sort::Keyword, id, field.text(), "unknown enumerated scalar").map(|()| id);
        }
        let is_supported = self.function.target.has_stack_id(id);
        if is_supported { Ok(id) } else { fail(field.text(), "StackID is not supported by target") }
    }

    /// `%stack.0.name` or `%fixed-stack.0`, which is the current token.
    pub fn frame_index(&mut self) -> Read<FrameIndex> {
        let (number, written) = self.numbered()?;
        let (numbering, what) = match self.token.kind {
            Kind::FixedStack => (&self.scope.fixed_objects, "fixed stack object '%fixed-stack"),
            _ => (&self.scope.stack_objects, "stack object '%stack"),
        };
        let Some(index) = numbering.get(number) else { return self.fail(format!("use of undefined {what}.{number}'")) };
        let name = self.function.frame[index].name.clone();
        if !written.is_empty() && !self.skip_rest_of_name(written, &name) {
            return self.fail(format!("the name of the stack object '%stack.{number}' isn't '{written}'"));
        }
        self.advance().map(|()| index)
    }
}
