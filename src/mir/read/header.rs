//! A function's YAML document: its properties and registers, and the order in which the rest is read.

use std::borrow::Cow;

use super::fields::{items, text};
use super::parser::Parser;
use super::yaml::{Document, Kind, Node};
use super::{Fault, Read, fail};
use crate::ir::names::leading_number;
use crate::mir::syntax::Syntax;
use crate::mir::{Function, Module, Properties, RegFlags, Sort, VReg, VRegKind};
use crate::target::{ClassId, Opcode};

const OTHER_KEYS: [&str; 17] = [
    "name",
    "alignment",
    "registers",
    "liveins",
    "calleeSavedRegisters",
    "frameInfo",
    "fixedStack",
    "stack",
    "entry_values",
    "callSites",
    "debugValueSubstitutions",
    "constants",
    "machineFunctionInfo",
    "jumpTable",
    "machineMetadataNodes",
    "calledGlobals",
    "body",
];

pub fn function<'a>(module: &Module<'a>, source: &'a str, takes_unknown: bool) -> Read<Function<'a>> {
    let document = Document::parse(source)?;
    let root = document.root();
    let (properties, stated, others) = properties(root)?;
    let name_node = root.require("name")?;
    let mut name = name_node.string()?;
    if name.is_empty() {
        name = module.name_of_unnamed(source).map_or(name, Cow::Owned);
    }
    let Some(ir_function) = module.ir_function(&name) else {
        return fail(name_node.text(), format!("function '{name}' isn't defined in the provided LLVM IR"));
    };
    let syntax = Syntax(module.choice.syntax.unwrap_or(module.tables_version()));
    let mut parser = Parser::new(module, Function::new(name, module.subtarget(&ir_function)?, syntax), ir_function);
    parser.takes_unknown = takes_unknown;
    parser.is_unabridged = stated.contains(Properties::EXPOSES_RETURNS_TWICE | Properties::CALLS_UNWIND_INIT);
    parser.function.written_by = older_writer(root, stated);
    parser.function.source_offset = parser.offset_of(name_node.text());
    parser.function.data_layout = module.ir.as_ref().and_then(|ir| ir.data_layout).unwrap_or("");
    parser.function.properties = properties;
    parser.function.alignment = root.get("alignment").map_or(Ok(1), Node::alignment)?;
    parser.function.optnone = parser.ir_function.attribute("optnone").is_some();
    let features = [parser.ir_function.attribute("target-features").unwrap_or(""), &module.choice.features];
    parser.function.unknown_reservation = parser.function.target.unknown_reservation(features);

    for entry in others {
        parser.unknown_key(entry)?;
    }
    parser.function.unknown.root_keys = parser.take_unknown_keys();
    parser.registers(root)?;
    parser.constants(root.get("constants"))?;
    parser.machine_metadata(root.get("machineMetadataNodes"))?;
    let body = text(root.get("body"))?.unwrap_or("");
    let bodies = parser.block_labels(body)?;
    parser.frame(root)?;
    parser.jump_tables(root.get("jumpTable"))?;
    parser.block_bodies(&bodies).map_err(|fault| super::body::misplaced_label(body).unwrap_or(fault))?;
    parser.check_register_kinds()?;
    parser.side_tables(root)?;
    parser.describe_sharing_variables();

    let Parser { mut function, ir_function, .. } = parser;
    compute_properties(&mut function, stated).or_else(|message| fail(name_node.text(), message))?;
    function.ir = ir_function;
    function.target.tracks_lanes &= !function.has_unknown(Sort::SubIndex);
    function.settle_reserved();
    Ok(function)
}

pub fn function_name(document: &str) -> Option<Cow<'_, str>> {
    Document::parse(document).ok()?.root().get("name")?.string().ok()
}

/// The version before 22 whose keys the header has.
fn older_writer(root: Node, stated: Properties) -> Option<Syntax> {
    if root.get("hasEHCatchret").is_some() {
        return Some(Syntax(if stated.intersects(Properties::COMPUTED) { 20 } else { 19 }));
    }
    let save_point = root.get("frameInfo")?.get("savePoint")?;
    (save_point.kind() != Kind::Sequence).then_some(Syntax(21))
}

/// The properties that are set, those that the document mentions, and its entries that rac does not know.
fn properties<'d, 'a>(root: Node<'d, 'a>) -> Read<(Properties, Properties, Vec<Node<'d, 'a>>)> {
    let (mut set, mut stated, mut others) = (Properties::empty(), Properties::empty(), Vec::new());
    for (position, entry) in root.entries()?.enumerate() {
        let key = if entry.key() == "hasEHCatchret" { "hasEHContTarget" } else { entry.key() };
        // llc writes them in their order, after the name and the alignment.
        let usual = position.checked_sub(2).filter(|&bit| Properties::KEYS.get(bit) == Some(&key));
        if let Some(bit) = usual.or_else(|| Properties::KEYS.iter().position(|&known| known == key)) {
            let property = Properties::from_bits_retain(1 << bit);
            set.set(property, entry.boolean()?);
            stated |= property;
        } else if !OTHER_KEYS.contains(&key) {
            others.push(entry);
        }
    }
    Ok((set, stated, others))
}

/// Fills in the properties that the document leaves out, and checks those that it states.
fn compute_properties(function: &mut Function, stated: Properties) -> Result<(), String> {
    let has = |test: fn(Opcode) -> bool| function.insts.iter().any(|inst| test(inst.opcode));
    let mut defined = vec![false; function.vregs.len()];
    let mut defs =
        function.operands.iter().filter_map(|operand| operand.as_reg().filter(|operand| operand.is(RegFlags::DEF)));
    let is_ssa = defs.all(|def| {
        def.reg.virt().is_none_or(|reg| def.sub.is_none() && !std::mem::replace(&mut defined[reg.index()], true))
    });
    // Each property, its value by the code, and the value that it must not be given against the code.
    let findings = [
        (Properties::NO_PHIS, !has(Opcode::is_phi), true, "NoPhi, but contains at least one PHI"),
        (Properties::IS_SSA, is_ssa, true, "IsSSA, but is not valid SSA"),
        (Properties::NO_VREGS, function.vregs.is_empty(), true, "NoVRegs, but contains virtual registers"),
        (
            Properties::HAS_FAKE_USES,
            has(|opcode| opcode == Opcode::FAKE_USE),
            false,
            "hasFakeUses=false, but contains fake uses",
        ),
    ];
    for (property, found, promise, complaint) in findings {
        if !stated.contains(property) {
            function.properties.set(property, found);
        } else if function.is(property) == promise && found != promise {
            return Err(format!("{} has explicit property {complaint}", function.name));
        }
    }
    Ok(())
}

impl<'a> Parser<'_, 'a> {
    fn registers(&mut self, root: Node<'_, 'a>) -> Read<()> {
        let count = items(root.get("registers"))?.count();
        self.function.vregs.reserve(count);
        for entry in items(root.get("registers"))? {
            if entry.kind() == Kind::Register {
                let (number, _) = leading_number(entry.key().as_bytes()).expect("the scanner has read it");
                let reg = self.undeclared_register(number, entry.key())?;
                self.function.vregs[reg].kind = self.declared_kind(entry.text(), entry.text())?;
            } else {
                self.register_entry(entry)?;
            }
        }
        for entry in items(root.get("liveins"))? {
            let [reg, copy] = self.fields(entry, ["reg", "virtual-reg"], 1)?;
            let reg = self.named_register_in(reg.unwrap_or(entry))?;
            let copy =
                text(copy)?.map(|text| self.whole(text, "register reference", Self::virtual_register)).transpose()?;
            self.function.live_ins.push((reg, copy));
        }
        if let Some(list) = root.get("calleeSavedRegisters") {
            self.function.tables.callee_saved =
                Some(list.items()?.map(|reg| self.named_register_in(reg)).collect::<Read<_>>()?);
        }
        Ok(())
    }

    #[inline(always)]
    fn undeclared_register(&mut self, number: u32, id: &'a str) -> Read<VReg> {
        let reg = self.numbered_vreg(number, id);
        if self.function.vregs[reg].kind != VRegKind::Unknown {
            return fail(id, format!("redefinition of virtual register '%{id}'"));
        }
        Ok(reg)
    }

    #[inline(always)]
    fn declared_kind(&mut self, name: &'a str, at: &str) -> Read<VRegKind> {
        if let Some(class) = self.function.target.class_names().find_bytes(name.as_bytes()) {
            return Ok(VRegKind::Class(ClassId(class)));
        }
        self.register_kind(name).map(Ok).unwrap_or_else(|| {
            let message = format!("use of undefined register class or register bank '{name}'");
            self.unknown_class(name, at, &message).map(VRegKind::Foreign)
        })
    }

    fn register_entry(&mut self, entry: Node<'_, 'a>) -> Read<()> {
        let keys = ["id", "class", "preferred-register", "flags", "split-from", "assigned-phys"];
        let [id, class, hint, flags, parent, assigned] = self.fields(entry, keys, 2)?;
        let (id, class) = (id.unwrap_or(entry), class.unwrap_or(entry));
        let reg = self.undeclared_register(id.number()?, id.text())?;
        let kind = self.declared_kind(class.raw()?, class.text())?;
        self.function.vregs[reg].unknown_keys = self.store_unknown_keys();
        self.function.vregs[reg].kind = kind;
        if let Some(hint) = text(hint)? {
            if !matches!(kind, VRegKind::Class(_) | VRegKind::Foreign(_)) {
                return fail(class.text(), "preferred register can only be set for normal vregs");
            }
            self.function.vregs[reg].hint = self.whole(hint, "register reference", |parser| {
                parser.register("expected either a named or virtual register")
            })?;
        }
        for flag in items(flags)? {
            let name = flag.raw()?;
            let known = self.function.target.description.register_flags;
            let bit = match known.iter().position(|&known| known == name) {
                Some(bit) => bit,
                None => {
                    let message = format!("use of undefined register flag '{name}'");
                    self.unknown(Sort::RegisterFlag, name, flag.text(), known.len()..8, &message)?.into()
                }
            };
            self.function.vregs[reg].flags |= 1 << bit;
        }
        if parent.or(assigned).is_some() { self.assignment(reg, parent, assigned) } else { Ok(()) }
    }

    /// What LLVM 23 writes of an allocation that has not been rewritten yet. rac keeps an assignment in the hint.
    fn assignment(&mut self, reg: VReg, parent: Option<Node<'_, 'a>>, assigned: Option<Node<'_, 'a>>) -> Read<()> {
        self.function.written_by = Some(Syntax(23));
        let what = "register reference";
        let assigned = text(assigned)?.map(|text| self.whole(text, what, Self::named_register)).transpose()?;
        let parent = text(parent)?.map(|text| self.whole(text, what, Self::virtual_register)).transpose()?;
        if let Some(assigned) = assigned {
            self.function.vregs[reg].hint = assigned.into();
        }
        self.function.tables.assignments.insert(reg, (parent, assigned));
        Ok(())
    }

    /// Every virtual register needs a class that can be allocated, a bank or a type. All faults come at once.
    fn check_register_kinds(&self) -> Read<()> {
        let (function, name) = (&self.function, &self.function.name);
        let complaint = |reg: VReg| {
            let spelling = self.function.vregs[reg].spelling;
            match function.vregs[reg].kind {
                VRegKind::Unknown => Some(format!("Cannot determine class/bank of virtual register {spelling} in function '{name}'")),
                VRegKind::Class(class) if !function.target.is_allocatable_class(class) => {
                    let class = function.target.class_title(class);
                    Some(format!("Cannot use non-allocatable class '{class}' for virtual register {spelling} in function '{name}'"))
                }
                _ => None,
            }
            .map(|message| Fault::new(spelling, message))
        };
        Fault::gather(function.vregs.indices().filter_map(complaint))
    }
}
