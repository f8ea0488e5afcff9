//! Constants, jump tables, call sites, `machineFunctionInfo` and the other tables of a function's header.

use super::fields::{items, text};
use super::parser::Parser;
use super::yaml::{Kind, Node};
use super::{Read, fail, literals};
use crate::ir::names;
use crate::mir::side_tables::{CallSite, CalledGlobal, Constant, EntryValue, Info, SUBSTITUTION_KEYS};
use crate::mir::{FrameIndex, InstId};
use crate::target::{InfoField, Props};

const WRONG_CLASS: &str = "incorrect register class for field";

const JUMP_TABLE_KINDS: [&str; 7] = [
    "block-address",
    "gp-rel64-block-address",
    "gp-rel32-block-address",
    "label-difference32",
    "label-difference64",
    "inline",
    "custom32",
];

impl<'a> Parser<'_, 'a> {
    pub fn constants(&mut self, list: Option<Node<'_, 'a>>) -> Read<()> {
        for entry in items(list)? {
            let [id, value, alignment, specific] =
                self.fields(entry, ["id", "value", "alignment", "isTargetSpecific"], 1)?;
            let (id, value) = (id.unwrap_or(entry), value.map_or_else(|| entry.require("value"), Ok)?);
            let is_target_specific = specific.map_or(Ok(false), Node::boolean)?;
            // llc prints such an entry, but could not read what a pass makes of the function.
            if is_target_specific && !self.takes_unknown {
                return fail(value.text(), "Can't parse target-specific constant pool entries yet");
            }
            let constant =
                if is_target_specific { Some((value.string()?, None)) } else { literals::constant(value.string()?) };
            let Some((spelling, natural)) = constant else {
                return fail(value.raw()?, "expected type");
            };
            let alignment = alignment.map(Node::alignment).transpose()?.or(natural);
            let constants = &mut self.function.tables.constants;
            if !self.scope.constants.insert(id.number()?, constants.len() as u32) {
                return fail(id.text(), format!("redefinition of constant pool item '%const.{}'", id.text()));
            }
            constants.push(Constant { value: spelling, alignment, is_target_specific });
        }
        Ok(())
    }

    pub fn jump_tables(&mut self, tables: Option<Node<'_, 'a>>) -> Read<()> {
        let Some(tables) = tables else { return Ok(()) };
        let [kind, entries] = self.fields(tables, ["kind", "entries"], 1)?;
        self.function.tables.jump_table_kind =
            kind.unwrap_or(tables).one_of(&JUMP_TABLE_KINDS.map(|kind| (kind, kind)))?;
        for entry in items(entries)? {
            let [id, blocks] = self.fields(entry, ["id", "blocks"], 1)?;
            let (id, blocks) =
                (id.unwrap_or(entry), items(blocks)?.map(|block| self.block_in(block)).collect::<Read<_>>()?);
            if !self.scope.jump_tables.insert(id.number()?, self.function.tables.jump_tables.len() as u32) {
                return fail(id.text(), format!("redefinition of jump table entry '%jump-table.{}'", id.text()));
            }
            self.function.tables.jump_tables.push(blocks);
        }
        Ok(())
    }

    /// The tables that may refer to instructions and frame objects.
    pub fn side_tables(&mut self, root: Node<'_, 'a>) -> Read<()> {
        for entry in items(root.get("entry_values"))? {
            let [reg, ..] = self.fields(
                entry,
                ["entry-value-register", "debug-info-variable", "debug-info-expression", "debug-info-location"],
                4,
            )?;
            let value = EntryValue {
                reg: self.named_register_in(reg.unwrap_or(entry))?,
                debug_info: self.variables(entry)?.into_iter().next().unwrap_or_default(),
            };
            self.function.tables.entry_values.push(value);
        }
        for entry in items(root.get("debugValueSubstitutions"))? {
            let mut numbers = [0; 5];
            for (number, field) in
                numbers.iter_mut().zip(self.fields(entry, SUBSTITUTION_KEYS, 5)?.into_iter().flatten())
            {
                *number = field.number()?;
            }
            self.function.tables.substitutions.push(numbers);
        }
        // llc prints as `bb` the number in a block's label, but reads it as the block's position, so both are met.
        let mut calls = items(root.get("callSites"))?.chain(items(root.get("calledGlobals"))?);
        let by_label = calls.all(|entry| self.call_at(entry, true, "").is_ok()) && !self.fits_only_by_position(root)?;
        for entry in items(root.get("callSites"))? {
            self.call_site(entry, by_label)?;
        }
        for entry in items(root.get("calledGlobals"))? {
            self.called_global(entry, by_label)?;
        }
        if let Some(info) = root.get("machineFunctionInfo") {
            self.function.tables.info = self.info_map(info, "")?;
        }
        Ok(())
    }

    /// Whether the call sites forward registers that their calls read if `bb` is a position, and not if it is a label.
    fn fits_only_by_position(&mut self, root: Node<'_, 'a>) -> Read<bool> {
        let mut fits = [true; 2];
        for entry in items(root.get("callSites"))? {
            let calls = [false, true].map(|by_label| self.call_at(entry, by_label, "").ok());
            for (fits, call) in fits.iter_mut().zip(calls) {
                let Some(call) = call else { return Ok(false) };
                for pair in items(entry.get("fwdArgRegs"))?.filter(|_| calls[0] != calls[1]) {
                    let reg = self.named_register_in(pair.require("reg")?)?;
                    let mut named = self.function.regs(call).filter_map(|operand| operand.reg.phys());
                    *fits &= named.any(|named| self.function.target.overlap(named, reg));
                }
            }
        }
        Ok(fits == [true, false])
    }

    /// The call that the `bb` and `offset` of `entry` point at.
    fn call_at(&self, entry: Node<'_, 'a>, by_label: bool, what: &str) -> Read<InstId> {
        let (block, offset): (u32, usize) = (entry.require("bb")?.number()?, entry.require("offset")?.number()?);
        let complain = |problem: String| fail(entry.text(), format!("{} {problem}", self.function.name));
        let id =
            if by_label { self.scope.blocks.get(block) } else { self.function.layout.get(block as usize).copied() };
        let Some(id) = id else {
            return complain(format!("instruction block out of range. Unable to reference bb:{block}"));
        };
        match self.function.insts(id).nth(offset) {
            None => complain(format!(
                "instruction offset out of range. Unable to reference instruction at bb: {block} at offset:{offset}"
            )),
            Some(inst) if self.function.desc(inst).is(Props::CALL) => Ok(inst),
            Some(_) => complain(format!(
                "{what} should reference call instruction. Instruction at bb:{block} at offset:{offset} is not a call instruction"
            )),
        }
    }

    fn call_site(&mut self, entry: Node<'_, 'a>, by_label: bool) -> Read<()> {
        let [_, _, forwarded, callee_types] = self.fields(entry, ["bb", "offset", "fwdArgRegs", "calleeTypeIds"], 2)?;
        let call = self.call_at(entry, by_label, "call site info")?;
        let mut argument = |pair: Node<'_, 'a>| {
            self.fields(pair, ["arg", "reg"], 2)?;
            Ok((pair.require("arg")?.number()?, self.named_register_in(pair.require("reg")?)?))
        };
        let forwarded = items(forwarded)?.map(&mut argument).collect::<Read<_>>()?;
        let callee_types = items(callee_types)?.map(Node::number).collect::<Read<_>>()?;
        self.function.tables.call_sites.push(CallSite { call, forwarded, callee_types });
        Ok(())
    }

    fn called_global(&mut self, entry: Node<'_, 'a>, by_label: bool) -> Read<()> {
        self.fields(entry, ["bb", "offset", "callee", "flags"], 4)?;
        let (call, node) = (self.call_at(entry, by_label, "called global")?, entry.require("callee")?);
        let callee = node.string()?;
        if self.module.ir.as_ref().and_then(|ir| ir.global(&names::encode(callee.as_bytes()))).is_none() {
            return fail(node.text(), format!("use of undefined global '{callee}'"));
        }
        self.function.tables.called_globals.push(CalledGlobal {
            call,
            callee,
            flags: entry.require("flags")?.number()?,
        });
        Ok(())
    }

    fn info_map(&mut self, map: Node<'_, 'a>, parent: &str) -> Read<Vec<(&'a str, Info<'a>)>> {
        map.entries()?
            .map(|entry| {
                Ok((entry.key(), self.info_value(entry, self.function.target.info_field(parent, entry.key()))?))
            })
            .collect()
    }

    pub fn info_value(&mut self, node: Node<'_, 'a>, field: Option<InfoField>) -> Read<Info<'a>> {
        match (node.kind(), field) {
            (Kind::Mapping, _) => self.info_map(node, node.key()).map(Info::Map),
            (Kind::Sequence, _) => {
                node.items()?.map(|item| self.info_value(item, field)).collect::<Read<_>>().map(Info::List)
            }
            (Kind::Block, _) => fail(node.key(), "a block of text is not supported in machineFunctionInfo"),
            (_, None) => Ok(Info::Scalar(node.text())),
            (_, Some(InfoField::Register | InfoField::FrameIndex)) if text(Some(node))?.is_none() => {
                Ok(Info::Scalar(node.text()))
            }
            (_, Some(InfoField::Register)) if node.raw()? == "$noreg" => Ok(Info::Scalar(node.text())),
            (_, Some(InfoField::RegisterOf { .. })) if node.raw()? == "$noreg" => fail(node.text(), WRONG_CLASS),
            (_, Some(InfoField::FrameIndex)) => self.info_frame_index(node).map(Info::Frame),
            (_, Some(InfoField::Register)) => self.named_register_in(node).map(Info::Register),
            (_, Some(InfoField::RegisterOf { class, placeholder })) => {
                let (reg, target) = (self.named_register_in(node)?, &self.function.target);
                let fits = target.reg_name(reg) == placeholder
                    || target.class(class).is_some_and(|class| target.class_contains(class, reg));
                if fits { Ok(Info::Register(reg)) } else { fail(node.text(), WRONG_CLASS) }
            }
        }
    }

    /// Here the number is the object's position in its list, whatever its id.
    fn info_frame_index(&self, node: Node<'_, 'a>) -> Read<FrameIndex> {
        let (frame, raw) = (&self.function.frame, node.raw()?);
        let Some((list @ ("%stack" | "%fixed-stack"), rest)) = raw.split_once('.') else {
            return fail(node.text(), "Invalid frame index, needs to start with %stack. or %fixed-stack.");
        };
        let Ok(number) = rest.split('.').next().unwrap_or(rest).parse::<u32>() else {
            return fail(node.text(), "Invalid frame index, not a valid number");
        };
        match list {
            "%stack" if (number as usize) < frame.objects.len() => Ok(FrameIndex::Stack(number)),
            "%stack" => fail(&raw[1..], format!("invalid frame index {number}")),
            _ if (number as usize) < frame.fixed.len() => Ok(FrameIndex::Fixed(number)),
            _ => fail(&raw[1..], format!("invalid fixed frame index {number}")),
        }
    }
}
