//! Everything in a function's document that comes before its body.

use super::text::Text;
use super::yaml::{Value, Writer, number};
use crate::mir::frame::DEBUG_INFO_KEYS;
use crate::mir::side_tables::{Info, SUBSTITUTION_KEYS};
use crate::mir::syntax::Syntax;
use crate::mir::{BlockId, FrameFlags, FrameIndex, FrameObject, Function, InstId, ObjectKind, Properties, Reg, Sort};
use crate::target::{PhysReg, SubIdx};

pub fn print(function: &Function, simplify: bool, out: &mut Text) {
    out.push("---");
    let (header, yaml) = (Header(function), &mut Writer::new(out, simplify));
    yaml.field("name", Value::String(if function.ir.is_unnamed() { "" } else { &function.name }));
    yaml.field("alignment", number(function.alignment));
    for (bit, key) in Properties::KEYS.into_iter().enumerate() {
        let property = Properties::from_bits_retain(1 << bit);
        let Some(key) = function.syntax.property_key(property, key) else { continue };
        if Properties::COMPUTED.contains(property) {
            yaml.field(key, Value::Bool(function.is(property)))
        } else {
            yaml.flag(key, function.is(property))
        }
    }
    header.unknown_keys(yaml, &function.unknown.root_keys, 0);
    header.registers(yaml);
    yaml.nested("frameInfo", |yaml| header.frame_info(yaml));
    yaml.sequence("fixedStack", function.frame.fixed.iter().enumerate(), |yaml, (id, object)| {
        header.frame_object(yaml, id, object, true)
    });
    yaml.sequence("stack", function.frame.objects.iter().enumerate(), |yaml, (id, object)| {
        header.frame_object(yaml, id, object, false)
    });
    header.debug_tables(yaml);
    header.constants(yaml);
    header.target_info(yaml);
    header.optional_tables(yaml);
    if function.layout.is_empty() {
        yaml.text("body", "")
    } else {
        yaml.field("body", Value::Raw(" |"))
    }
    out.push("\n");
}

#[derive(Clone, Copy)]
struct Header<'f, 'a>(&'f Function<'a>);

impl Header<'_, '_> {
    /// Empty for none.
    #[inline]
    fn reg(self, reg: impl Into<Reg>) -> String {
        let reg = reg.into();
        if reg == Reg::None { String::new() } else { super::reg(self.0, reg, SubIdx::NONE) }
    }

    fn frame_index(self, index: Option<FrameIndex>) -> String {
        let mut out = Text::default();
        if let Some(index) = index {
            super::operand::frame_index(self.0, index, &mut out);
        }
        out.into_string()
    }

    fn unknown_keys(self, yaml: &mut Writer, keys: &[(&str, Info)], depth: usize) {
        for (key, value) in keys {
            self.info_field(yaml, key, value, depth);
        }
    }

    /// Those of a register or a frame object.
    fn unknown_entry_keys(self, yaml: &mut Writer, number: u32) {
        if let Some(index) = number.checked_sub(1) {
            self.unknown_keys(yaml, &self.0.unknown.entry_keys[index as usize], 2);
        }
    }

    fn registers(self, yaml: &mut Writer) {
        let (function, target) = (self.0, &self.0.target);
        let has_flags = function.syntax.has_register_flags_and_called_globals();
        let assignments =
            Some(&function.tables.assignments).filter(|all| !all.is_empty() && function.syntax.has_assignments());
        let is_usual = has_flags && assignments.is_none() && !yaml.simplify;
        yaml.sequence(
            "registers",
            function.vregs.iter_enumerated().filter(|(_, info)| info.name.is_empty()),
            |yaml, (reg, info)| {
                let class = function.kind_name(reg);
                // Most lines are this one, which is too short to wrap.
                if is_usual && info.hint == Reg::None && info.flags == 0 && info.unknown_keys == 0 && class.len() <= 15
                {
                    let out = yaml.on_own_line().out.push("{ id: ").number(reg.raw());
                    function.print_kind(reg, out.push(", class: "));
                    out.push(", preferred-register: '', flags: [  ] }");
                    return;
                }
                yaml.on_own_line().flow_mapping(|yaml| {
                    yaml.field("id", number(reg.raw()));
                    yaml.key("class");
                    yaml.out.push(class);
                    yaml.text("preferred-register", &self.reg(info.hint));
                    if info.flags != 0 || has_flags && !yaml.simplify {
                        let flags = target
                            .description
                            .register_flags
                            .iter()
                            .chain(function.unknown.of(Sort::RegisterFlag))
                            .enumerate()
                            .filter(|(bit, _)| info.flags >> bit & 1 != 0);
                        yaml.key("flags");
                        yaml.flow_sequence(flags, |yaml, (_, name)| yaml.value(Value::Raw(name)));
                    }
                    let (parent, assigned) = assignments.and_then(|all| all.get(&reg).copied()).unwrap_or_default();
                    for (key, reg) in
                        [("split-from", parent.map(Reg::Virt)), ("assigned-phys", assigned.map(Reg::Phys))]
                    {
                        if let Some(reg) = reg {
                            yaml.text(key, &self.reg(reg));
                        }
                    }
                    self.unknown_entry_keys(yaml, info.unknown_keys);
                });
            },
        );
        yaml.sequence("liveins", &function.live_ins, |yaml, &(reg, copy)| {
            yaml.on_own_line().flow_mapping(|yaml| {
                yaml.text("reg", &self.reg(reg));
                yaml.text("virtual-reg", &self.reg(copy.map_or(Reg::None, Reg::Virt)));
            });
        });
        if let Some(saved) = &function.tables.callee_saved {
            yaml.key("calleeSavedRegisters");
            yaml.flow_sequence(saved, |yaml, &reg| yaml.value(Value::String(&self.reg(reg))));
        }
    }

    fn frame_info(self, yaml: &mut Writer) {
        let frame = &self.0.frame;
        let flags = |yaml: &mut Writer, keys: &[(FrameFlags, &str)]| {
            for &(flag, key) in keys.iter() {
                yaml.flag(key, frame.flags.contains(flag));
            }
        };
        flags(yaml, &FrameFlags::KEYS[..4]);
        yaml.count("stackSize", frame.stack_size);
        yaml.count("offsetAdjustment", frame.offset_adjustment);
        yaml.count("maxAlignment", frame.max_alignment);
        flags(yaml, &FrameFlags::KEYS[4..6]);
        yaml.text("stackProtector", &self.frame_index(frame.stack_protector));
        yaml.text("functionContext", &self.frame_index(frame.function_context));
        yaml.optional("maxCallFrameSize", number(frame.max_call_frame_size.unwrap_or(u32::MAX)), number(u32::MAX));
        yaml.count("cvBytesOfCalleeSavedRegisters", frame.codeview_saved_bytes);
        flags(yaml, &FrameFlags::KEYS[6..]);
        yaml.count("localFrameSize", frame.local_frame_size);
        self.shrink_wrap_points(yaml, "savePoint", &frame.save_points);
        self.shrink_wrap_points(yaml, "restorePoint", &frame.restore_points);
        self.unknown_keys(yaml, &self.0.unknown.frame_keys, 1);
    }

    fn shrink_wrap_points(self, yaml: &mut Writer, key: &str, points: &[(BlockId, Vec<PhysReg>)]) {
        if !self.0.syntax.lists_save_points() && points.len() < 2 {
            yaml.text(key, &points.first().map_or(String::new(), |(block, _)| block.to_string()));
        } else if !points.is_empty() {
            yaml.sequence(key, points, |yaml, (block, registers)| {
                yaml.text("point", &block.to_string());
                yaml.sequence("registers", registers, |yaml, &reg| {
                    yaml.on_own_line().value(Value::String(&self.reg(reg)))
                });
            });
        }
    }

    fn frame_object(self, yaml: &mut Writer, id: usize, object: &FrameObject, is_fixed: bool) {
        let is_plain_slot = object.kind == ObjectKind::SpillSlot
            && (object.offset, object.callee_saved, object.local_offset, object.unknown_keys) == (0, None, None, 0)
            && (object.stack_id, object.callee_saved_restored) == ("default", true)
            && object.name.is_empty()
            && object.debug_info.iter().all(|node| node.is_empty());
        // An allocator makes many of these. With such numbers, their lines always wrap at the same keys.
        if is_plain_slot && !is_fixed && !yaml.simplify && id < 1_000_000 && object.size < 1000 {
            let out = yaml.on_own_line().out.push("{ id: ").number(id);
            out.push(", name: '', type: spill-slot, offset: 0, size: ").number(object.size);
            out.push(", alignment: ").number(object.alignment).push(concat!(
                ", \n      stack-id: default, callee-saved-register: '', callee-saved-restored: true, ",
                "\n      debug-info-variable: '', debug-info-expression: '', debug-info-location: '' }"
            ));
            return;
        }
        yaml.on_own_line().flow_mapping(|yaml| {
            yaml.field("id", number(id as u64));
            if !is_fixed {
                yaml.text("name", &object.name);
            }
            yaml.optional("type", Value::Raw(ObjectKind::WORDS[object.kind as usize].1), Value::Raw("default"));
            yaml.count("offset", object.offset);
            match object.kind {
                ObjectKind::VariableSized => {}
                _ if is_fixed => yaml.count("size", object.size),
                _ => yaml.field("size", number(object.size)),
            }
            yaml.field("alignment", number(object.alignment));
            yaml.optional("stack-id", Value::Raw(object.stack_id), Value::Raw("default"));
            if is_fixed && object.kind != ObjectKind::SpillSlot {
                yaml.flag("isImmutable", object.immutable && !self.0.frame.flags.contains(FrameFlags::HAS_TAIL_CALL));
                yaml.flag("isAliased", object.aliased);
            }
            yaml.text("callee-saved-register", &self.reg(object.callee_saved.map_or(Reg::None, Reg::Phys)));
            yaml.optional("callee-saved-restored", Value::Bool(object.callee_saved_restored), Value::Bool(true));
            if let Some(offset) = object.local_offset {
                yaml.field("local-offset", number(offset));
            }
            for (key, node) in DEBUG_INFO_KEYS.iter().zip(&object.debug_info) {
                yaml.text(key, node);
            }
            self.unknown_entry_keys(yaml, object.unknown_keys);
        });
    }

    /// The entries whose call is still there, each with the position of its block and its own, in that order. llc
    /// prints the block's number, but reads a position.
    fn by_call<T>(self, entries: &[T], call: impl Fn(&T) -> InstId) -> Vec<((u32, u32), &T)> {
        let function = self.0;
        if entries.is_empty() {
            return Vec::new();
        }
        let mut block_positions = vec![0; function.blocks.len()];
        for (position, block) in (0..).zip(&function.layout) {
            block_positions[block.index()] = position;
        }
        let position = |inst: InstId| {
            (
                block_positions[function.parent(inst).index()],
                function.insts(function.parent(inst)).take_while(|&other| other != inst).count() as u32,
            )
        };
        let mut placed: Vec<_> = entries
            .iter()
            .filter(|entry| function.is_placed(call(entry)))
            .map(|entry| (position(call(entry)), entry))
            .collect();
        placed.sort_by_key(|&(position, _)| position);
        placed
    }

    fn debug_tables(self, yaml: &mut Writer) {
        let tables = &self.0.tables;
        yaml.sequence("entry_values", &tables.entry_values, |yaml, value| {
            yaml.on_own_line().flow_mapping(|yaml| {
                yaml.text("entry-value-register", &self.reg(value.reg));
                DEBUG_INFO_KEYS
                    .iter()
                    .zip(&value.debug_info)
                    .for_each(|(key, node)| yaml.field(key, Value::String(node)));
            });
        });
        yaml.sequence(
            "callSites",
            self.by_call(&tables.call_sites, |site| site.call),
            |yaml, ((block, offset), site)| {
                yaml.on_own_line().flow_mapping(|yaml| {
                    yaml.field("bb", number(block));
                    yaml.field("offset", number(offset));
                    yaml.flow_list_of_lines("fwdArgRegs", &site.forwarded, |yaml, &(argument, reg)| {
                        yaml.field("arg", number(argument));
                        yaml.text("reg", &self.reg(reg));
                    });
                    if !site.callee_types.is_empty() && self.0.syntax.has_notes_of_22() {
                        yaml.key("calleeTypeIds");
                        yaml.flow_sequence(&site.callee_types, |yaml, &id| yaml.value(number(id)));
                    }
                });
            },
        );
        yaml.sequence("debugValueSubstitutions", &tables.substitutions, |yaml, numbers| {
            yaml.on_own_line().flow_mapping(|yaml| {
                for (key, &value) in SUBSTITUTION_KEYS.iter().zip(numbers) {
                    yaml.field(key, number(value));
                }
            });
        });
    }

    fn constants(self, yaml: &mut Writer) {
        yaml.sequence("constants", self.0.tables.constants.iter().zip(0_u32..), |yaml, (constant, id)| {
            yaml.field("id", number(id));
            yaml.text("value", &constant.value);
            if let Some(alignment) = constant.alignment {
                yaml.field("alignment", number(alignment));
            }
            yaml.flag("isTargetSpecific", constant.is_target_specific);
        });
    }

    fn target_info(self, yaml: &mut Writer) {
        let (given, known) = (&self.0.tables.info, self.0.target.description.default_info);
        // Another version's llc may lack some of the fields, and gives the others their defaults itself.
        let fills_in = !yaml.simplify && self.0.syntax == Syntax::DESCRIBED;
        let is_missing = |key| fills_in && given.iter().all(|&(found, _)| found != key);
        let missing = known.iter().filter(|&&(key, default)| !default.is_empty() && is_missing(key));
        let mut fields: Vec<_> =
            given.iter().cloned().chain(missing.map(|&(key, default)| (key, Info::Scalar(default)))).collect();
        fields.sort_by_cached_key(|field| known.iter().position(|&(key, _)| key == field.0).unwrap_or(usize::MAX));
        self.info_field(yaml, "machineFunctionInfo", &Info::Map(fields), 0);
    }

    /// As in llc, the maps two levels down are on one line.
    fn info_field(self, yaml: &mut Writer, key: &str, value: &Info, depth: usize) {
        match value {
            Info::Map(fields) if fields.is_empty() => yaml.field(key, Value::Raw("{}")),
            Info::Map(fields) if depth < 2 => yaml.nested(key, |yaml| {
                for (key, value) in fields.iter() {
                    self.info_field(yaml, key, value, depth + 1);
                }
            }),
            Info::List(items) if depth < 2 && !items.is_empty() => {
                yaml.sequence(key, items, |yaml, item| self.inline_info(yaml.on_own_line(), item))
            }
            _ => {
                yaml.key(key);
                self.inline_info(yaml, value);
            }
        }
    }

    fn inline_info(self, yaml: &mut Writer, value: &Info) {
        match value {
            Info::Scalar(text) => yaml.value(Value::Raw(text)),
            Info::Register(reg) => yaml.value(Value::String(&self.reg(*reg))),
            Info::Frame(FrameIndex::Stack(id)) => yaml.value(Value::String(&format!("%stack.{id}"))),
            Info::Frame(fixed) => yaml.value(Value::String(&self.frame_index(Some(*fixed)))),
            Info::List(items) => yaml.flow_sequence(items, |yaml, item| self.inline_info(yaml, item)),
            Info::Map(fields) => {
                yaml.flow_mapping(|yaml| fields.iter().for_each(|(key, value)| self.info_field(yaml, key, value, 2)))
            }
        }
    }

    /// The tables that llc prints only when they have entries.
    fn optional_tables(self, yaml: &mut Writer) {
        let tables = &self.0.tables;
        if !tables.jump_tables.is_empty() {
            yaml.nested("jumpTable", |yaml| {
                yaml.field("kind", Value::Raw(tables.jump_table_kind));
                yaml.sequence("entries", tables.jump_tables.iter().zip(0_u32..), |yaml, (blocks, id)| {
                    yaml.field("id", number(id));
                    yaml.key("blocks");
                    yaml.flow_sequence(blocks, |yaml, block| yaml.value(Value::String(&block.to_string())));
                });
            });
        }
        if !tables.metadata_nodes.is_empty() {
            yaml.sequence("machineMetadataNodes", &tables.metadata_nodes, |yaml, node| {
                yaml.on_own_line().value(Value::String(node))
            });
        }
        if !tables.called_globals.is_empty() && self.0.syntax.has_register_flags_and_called_globals() {
            yaml.sequence(
                "calledGlobals",
                self.by_call(&tables.called_globals, |global| global.call),
                |yaml, ((block, offset), global)| {
                    yaml.field("bb", number(block));
                    yaml.field("offset", number(offset));
                    yaml.field("callee", Value::String(&global.callee));
                    yaml.field("flags", number(global.flags));
                },
            );
        }
    }
}
