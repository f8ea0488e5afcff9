//! What rac does not emit. Each refusal names it, and opens with the same words.

use crate::backend::known;
use crate::ir::{CodeModel, Models};
use crate::mir::{Diagnostic, Function, InstId, Ir, Module, Reg, position_in};
use crate::support::ErrorKind;

/// The named metadata that is honoured, and that which only debug info and the optimizer have a use for.
const LISTS: &str = "\
    !llvm.commandline !llvm.dependent-libraries !llvm.ident !llvm.linker.options !llvm.module.flags \
    !llvm.dbg.cu !llvm.debugify !llvm.mir.debugify !llvm.errno.tbaa !llvm.gcov";

/// What may follow the architecture in a triple, less a version: those that give plain ELF files.
const SYSTEMS: &str = "android dragonfly elf freebsd fuchsia gnu linux musl netbsd none ohos openbsd unknown";

/// These do nothing in a frame that has no landing pad, so llc does not name them there. Names may end so.
const IDLE_PERSONALITIES: [&str; 5] = [
    "__gcc_personality_v0",
    "__gnat_eh_personality",
    "__gxx_personality_v0",
    "__objc_personality_v0",
    "rust_eh_personality",
];

pub fn refusal(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(ErrorKind::Unsupported, format!("rac does not emit {what}"))
}

/// The first thing outside the globals of `module` that rac does not emit.
pub fn check_module(module: &Module, ir: &Ir, models: Models) -> Result<(), Diagnostic> {
    let at = |text: &str, message: Diagnostic| Err(Diagnostic::at(position_in(module.source(), text), message));
    let triple = &*module.triple_text;
    if !module.triple.has_backend() || !is_plain_system(triple) {
        return at(triple, refusal(format_args!("code for {triple}: its one target is x86-64 with ELF")));
    }
    if let Some((flag, what)) = known::unknown_flag(ir) {
        return at(flag.name, refusal(format_args!("code with {what}")));
    }
    if models.code_model == Some(CodeModel::Tiny) {
        return at("", "-code-model=tiny: x86-64 has no such code model".into());
    }
    if let Some(name) = ir.list_names().find(|name| !LISTS.split(' ').any(|known| known == *name)) {
        return at(name, refusal(format_args!("code with the named metadata {name}")));
    }
    // A layout may leave things out, as older ones do, and may add address spaces.
    let is_known = |item: &str| {
        let names_space = item.strip_prefix('p').and_then(|rest| rest.split(':').next()?.parse::<u32>().ok());
        names_space.is_some_and(|space| ![0, 270, 271, 272].contains(&space))
            || ["", "m:e", "p:64:64:64", "p:64:64"].contains(&item)
            || item.starts_with("ni:")
            || module.triple.data_layout().split('-').any(|own| own == item)
    };
    match ir.data_layout.unwrap_or("").split('-').find(|item| !is_known(item)) {
        Some(item) => at(item, refusal(format_args!("code for a data layout with '{item}', which is not x86-64's"))),
        None => Ok(()),
    }
}

/// The part after the architecture may be any vendor, if a system follows it.
fn is_plain_system(triple: &str) -> bool {
    let parts: Vec<&str> = triple.split('-').skip(1).collect();
    let mut systems = parts.iter().skip(usize::from(parts.len() > 1 || parts == ["pc"]));
    systems.all(|part| {
        let name = part.trim_end_matches(|each: char| each.is_ascii_digit() || each == '.');
        name.is_empty() || SYSTEMS.split(' ').any(|known| known == name)
    })
}

/// The first thing in `function` that no pass could make fit to emit.
pub fn check(function: &Function) -> Result<(), Diagnostic> {
    let name = &function.name;
    let lowering = function.target.lowering().expect("the module's target has been checked");
    if let Some(what) = known::unknown_in(function, &lowering) {
        return Err(function.error(refusal(format_args!("code with {what} (in function '{name}')"))));
    }
    if let Some(pad) = function.layout.iter().find(|&&block| function.blocks[block].is_landing_pad()) {
        let message = refusal(format_args!("C++ exception tables: {pad} of '{name}' is a landing pad"));
        let offset = function.blocks[*pad].source_offset.unwrap_or(function.source_offset);
        return Err(Diagnostic::at(Some(offset as usize), message));
    }
    let is_idle = |routine: &&str| IDLE_PERSONALITIES.iter().any(|idle| routine.trim_end_matches('"').ends_with(idle));
    if let Some(routine) = function.ir.attribute("personality").filter(|routine| !is_idle(routine)) {
        return Err(function.error(refusal(format_args!("exception tables: '{name}' has the personality {routine}"))));
    }
    if let Some(block) = function.layout.iter().find(|&&block| function.blocks[block].section.contains("bbsections")) {
        return Err(function.error(refusal(format_args!("basic block sections: {block} of '{name}' has bbsections"))));
    }
    let Some(inst) = first_x87(function) else { return Ok(()) };
    let opcode = function.target.opcode_name(function[inst].opcode);
    Err(function.error_at(inst, refusal(format_args!("x87 code: {opcode} in '{name}' uses the floating-point stack"))))
}

/// Calls and inline assembly may clobber the stack without using it.
fn first_x87(function: &Function) -> Option<InstId> {
    let target = &function.target;
    let classes = ["rfp32", "rfp64", "rfp80", "rst"].map(|name| target.class(name).expect("x86 has it"));
    let is_x87 = |reg: Reg| match reg {
        Reg::Virt(reg) => function.class_of(reg).is_some_and(|class| classes.contains(&class)),
        Reg::Phys(reg) => classes[2..].iter().any(|&class| target.class_contains(class, reg)),
        Reg::None => false,
    };
    let mut insts = function.all_insts().filter(|&inst| !function[inst].opcode.is_debug());
    insts.find(|&inst| function.regs(inst).any(|operand| !operand.is_implicit() && is_x87(operand.reg)))
}
