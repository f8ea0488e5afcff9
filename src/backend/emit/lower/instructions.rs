//! One MIR instruction as the statements that stand for it.

use std::fmt::Write;

use super::operands::label_spelled;
use super::{Lowering, shorter};
use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{
    Address, Argument, Arguments, Expression, Instruction, Label, Modifier, Statement,
};
use crate::backend::emit::x86;
use crate::ir::Cursor;
use crate::mir::{InstId, MemFlags, ObjectKind, Operand, Pointer, RegFlags, names, print};
use crate::support::Diagnostic;
use crate::target::{Encoding, Opcode, PhysReg, Props, Role};

/// Pseudos that are another opcode, and the comment that tells them from it.
const RENAMED: [(&str, &str, &str); 9] = [
    ("TAILJMPd64", "JMP_1", "TAILCALL"),
    ("TAILJMPd64_CC", "JCC_1", "TAILCALL"),
    ("TAILJMPr64", "JMP64r", "TAILCALL"),
    ("TAILJMPm64", "JMP64m", "TAILCALL"),
    ("TAILJMPr64_REX", "JMP64r_REX", "TAILCALL"),
    ("TAILJMPm64_REX", "JMP64m_REX", "TAILCALL"),
    ("EH_RETURN64", "RET64", ""),
    ("MASKMOVDQU", "MASKMOVDQU64", ""),
    ("VMASKMOVDQU", "VMASKMOVDQU64", ""),
];

fn opcode_named(name: &str) -> Opcode {
    x86().opcode(name).expect("x86 has it")
}

/// The form of `opcode` for these arguments, if they are what its encoding needs.
pub fn checked(opcode: Opcode, arguments: &[Argument]) -> Result<Instruction<'_>, Diagnostic> {
    let name = || x86().opcode_name(opcode);
    let encoding =
        Encoding::of(opcode).ok_or_else(|| refusal(format_args!("{}: it has no encoding on x86-64", name())))?;
    let unfit = |index: usize| format!("operand {index} of {} cannot be encoded", name());
    for (index, operand) in encoding.operands().iter().enumerate() {
        let fits = arguments.get(index).is_some_and(|argument| match operand.role() {
            Role::Register => argument.register().is_some(),
            Role::Immediate | Role::Target | Role::Selector | Role::Predicate => argument.value().is_some(),
            Role::Address => Address::of(&arguments[index..]).is_some(),
            Role::Fixed => *argument == Argument::Register((operand.value != 0).then_some(PhysReg(operand.value))),
            Role::Implied => true,
        });
        if !fits {
            return Err(unfit(index).into());
        }
    }
    let form = encoding.form(|index| arguments[index].number());
    let form = form.ok_or_else(|| format!("{} has no such condition or rounding mode", name()))?;
    Ok(Instruction { opcode, encoding, form, arguments: &arguments[..encoding.operands().len()] })
}

/// Labels are honoured, and the other two bear only on debug info and on the order of accesses to memory.
fn check_annotations(text: &str) -> Result<(), Diagnostic> {
    const KNOWN: [&str; 4] = ["pre-instr-symbol", "post-instr-symbol", "heap-alloc-marker", "mmra"];
    let mut cursor = Cursor::new(text, text);
    while !cursor.token.is_empty() {
        cursor.eat(",");
        if !KNOWN.contains(&cursor.token) {
            return Err(refusal(format_args!("an instruction with {}", cursor.token)));
        }
        while !matches!(cursor.token, "," | "") {
            cursor.skip_term();
        }
    }
    Ok(())
}

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        let function = self.function;
        if let Some(text) = function[inst].annotations {
            check_annotations(&function.texts[text])?;
        }
        self.annotated_label(inst, "pre-instr-symbol <mcsymbol ")?;
        match function[inst].opcode {
            Opcode::CFI_INSTRUCTION => match function.ops(inst) {
                &[Operand::Cfi(directive), ..] => self.unwind(&function.cfi[directive])?,
                _ => return Err("CFI_INSTRUCTION has no directive".into()),
            },
            Opcode::KILL | Opcode::IMPLICIT_DEF | Opcode::FAKE_USE => self.describe_registers(inst),
            Opcode::BUNDLE => {}
            opcode if opcode.is_unindexed() => {}
            opcode if opcode.is_inline_asm() => self.inline_asm(inst)?,
            opcode if opcode.is_label() => {
                let symbol = function.ops(inst).first().map(|operand| self.argument(operand)).transpose()?;
                let label = symbol.as_ref().and_then(|symbol| symbol.value()?.label.as_ref());
                self.writer.write(Statement::Label(label.ok_or("a label needs a symbol")?));
            }
            _ => self.target_instruction(inst)?,
        }
        self.annotated_label(inst, "post-instr-symbol <mcsymbol ")?;
        if function.target.lowering().is_some_and(|lowering| lowering.traps_after(function[inst].opcode)) {
            self.writer.instruction(&checked(opcode_named("INT3"), &[])?)?;
        }
        Ok(())
    }

    fn annotated_label(&mut self, inst: InstId, opening: &str) -> Result<(), Diagnostic> {
        let annotations = self.function[inst].annotations.map(|text| &self.function.texts[text]);
        if let Some((_, rest)) = annotations.and_then(|text| text.split_once(opening)) {
            self.writer.write(Statement::Label(&label_spelled(names::leading(rest))?));
        }
        Ok(())
    }

    /// What has no code leaves a comment.
    fn describe_registers(&mut self, inst: InstId) {
        if !self.writer.is_verbose() {
            return;
        }
        let opcode = self.function[inst].opcode;
        let mut text = String::new();
        for operand in self.function.regs(inst).take(if opcode == Opcode::IMPLICIT_DEF { 1 } else { usize::MAX }) {
            let role = if operand.is_def() { " def" } else { " killed" };
            let name = print::reg(self.function, operand.reg, operand.sub);
            let _ = write!(text, "{} {name}", if opcode == Opcode::KILL { role } else { "" });
        }
        let title = match opcode {
            Opcode::KILL => "kill",
            Opcode::IMPLICIT_DEF => "implicit-def",
            _ => "fake_use",
        };
        self.writer.comment(format_args!("{title}:{text}"));
        self.writer.write(Statement::Blank);
    }

    fn target_instruction(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        let function = self.function;
        let (mut opcode, desc) = (function[inst].opcode, function.desc(inst));
        let explicit = function.ops(inst).iter().take(desc.operands().len());
        let mut arguments = explicit.map(|operand| self.argument(operand)).collect::<Result<Arguments, _>>()?;
        self.describe_stack_access(inst);
        let name = x86().opcode_name(opcode);
        if Encoding::of(opcode).is_none() || name.ends_with("MASKMOVDQU") {
            match (name, RENAMED.iter().find(|entry| entry.0 == name)) {
                (_, Some(&(_, real, comment))) => {
                    opcode = opcode_named(real);
                    if !comment.is_empty() {
                        self.writer.comment(format_args!("{comment}"));
                    }
                }
                ("TLS_addr64" | "TLS_base_addr64", _) => return self.thread_address(name == "TLS_addr64", &arguments),
                // Only the high half is wanted, and it is what remains when both go to one register.
                ("MULX32Hrr" | "MULX32Hrm" | "MULX64Hrr" | "MULX64Hrm", _) => {
                    opcode = opcode_named(&name.replace('H', ""));
                    arguments.insert_many(0, arguments.first().cloned());
                }
                ("MEMBARRIER" | "ARITH_FENCE" | "EH_SjLj_Setup", _) => {
                    if self.writer.is_verbose() {
                        self.writer.write(Statement::Remark(format_args!("\t#{name}")));
                    }
                    return Ok(());
                }
                // The kind of fault is the displacement of an address that is never read.
                ("UBSAN_UD1", _) => {
                    opcode = opcode_named("UD1Lm");
                    let [eax, none] = [x86().reg("eax"), None].map(Argument::Register);
                    arguments.insert_many(0, [eax.clone(), eax, Argument::Value(1.into()), none.clone()]);
                    arguments.push(none);
                }
                ("JUMP_TABLE_DEBUG_INFO", _) => return Ok(()),
                _ => {}
            }
        }
        // Newer processors run this as the faster TZCNT, which sets the flags differently.
        let ignores_flags = || function.regs(inst).any(|def| def.is_implicit() && def.is(RegFlags::DEAD));
        if name.starts_with("BSF") && !self.is_optimized_for_size && ignores_flags() {
            self.writer.prefix(&checked(opcode_named("REP_PREFIX"), &[])?)?;
        }
        let opcode = shorter::shorten(&function.target, opcode, &mut arguments);
        let instruction = checked(opcode, &arguments)?;
        if self.writer.is_verbose() && desc.is(Props::MAY_LOAD) {
            self.describe_load(&instruction);
        }
        self.writer.instruction(&instruction)
    }

    /// `8-byte Spill` and its kin.
    fn describe_stack_access(&mut self, inst: InstId) {
        if !self.writer.is_verbose() {
            return;
        }
        let function = self.function;
        let bytes_of = |kind: MemFlags| {
            let accesses = function.mem_operands(inst).iter().filter(|access| access.flags.contains(kind));
            let of_slots = accesses.filter_map(|access| match access.pointer {
                Pointer::Frame(index) if function.frame[index].kind == ObjectKind::SpillSlot => access.ty,
                _ => None,
            });
            of_slots.map(|ty| ty.bytes()).reduce(|sum, bytes| sum + bytes)
        };
        let is = |test: fn(Encoding) -> bool| Encoding::of(function[inst].opcode).is_some_and(test);
        let (bytes, is_plain, what) = match (bytes_of(MemFlags::STORE), bytes_of(MemFlags::LOAD)) {
            (Some(bytes), _) => (bytes, is(Encoding::is_plain_store), "Spill"),
            (_, Some(bytes)) => (bytes, is(Encoding::is_plain_load), "Reload"),
            _ => return,
        };
        self.writer.comment(format_args!("{bytes}-byte {}{what}", if is_plain { "" } else { "Folded " }));
    }

    /// The call that finds a thread-local variable, or its module's block. Linkers rewrite exactly these bytes, and
    /// the prefixes make room for what they put there.
    fn thread_address(&mut self, is_padded: bool, arguments: &[Argument]) -> Result<(), Diagnostic> {
        let variable = Address::of(arguments).map(|address| address.displacement).filter(|value| value.label.is_some());
        let variable = variable.ok_or("a thread-local access needs a variable")?;
        let reg = |name: &str| Argument::Register(x86().reg(name));
        let modified = |modifier, value: Expression| Argument::Value(Expression { modifier: Some(modifier), ..value });
        let variable = modified(if is_padded { Modifier::TlsGeneral } else { Modifier::TlsLocal }, variable.clone());
        let none = || Argument::Register(None);
        let load = [reg("rdi"), reg("rip"), Argument::Value(1.into()), none(), variable, none()];
        let finder = |modifier| modified(modifier, Label::named("__tls_get_addr").into());
        let (direct, indirect) = (
            [finder(Modifier::Plt)],
            [reg("rip"), Argument::Value(1.into()), none(), finder(Modifier::GotRelative), none()],
        );
        let padding: (&str, &[Argument]) = ("DATA16_PREFIX", &[]);
        let mut sequence = vec![padding, ("LEA64r", &load), padding];
        // The indirect call is one byte longer.
        if self.program.ir.flag("RtLibUseGOT").is_some_and(|value| value != "0") {
            sequence.extend([("REX64_PREFIX", &[][..]), ("CALL64m", &indirect)]);
        } else {
            sequence.extend([padding, ("REX64_PREFIX", &[]), ("CALL64pcrel32", &direct)]);
        }
        let mut wanted = sequence.iter().filter(|(_, arguments)| is_padded || !arguments.is_empty());
        wanted.try_for_each(|(name, arguments)| self.writer.instruction(&checked(opcode_named(name), arguments)?))
    }
}
