//! Writing the operand groups, and the code around the asm that fills and empties their registers.

use super::bind::{self, Given, Item};
use super::choose::{Choice, Registers};
use super::moves::{self, Sequence, plain};
use super::symbols;
use crate::mir::inline_asm::{Extra, FlagWord, Kind};
use crate::mir::{
    Diagnostic, FrameIndex, Function, InstId, ObjectKind, Operand, Place, Properties, Reg, RegFlags, RegOperand,
};
use crate::pass::Decisions;
use crate::regalloc::spill_code;
use crate::target::asm::{Base, Value};
use crate::target::{ClassId, Opcode, PhysReg, SubIdx};

struct Group {
    word: FlagWord,
    operands: Vec<Operand>,
    /// The stack object of a value that goes through memory.
    temporary: Option<FrameIndex>,
}

struct Writer<'w, 'a> {
    function: &'w mut Function<'a>,
    asm: InstId,
    items: &'w [Item<'w>],
    extra: Extra,
    /// One for each item so far that is not a clobber. Ties count them.
    groups: Vec<Group>,
    /// Physical registers are live only from the copies right before the asm to those right after it.
    before: Sequence,
    right_before: Sequence,
    right_after: Sequence,
    after: Sequence,
}

/// There must be a choice for every item.
pub fn write(
    function: &mut Function,
    asm: InstId,
    items: &[Item],
    choices: &[Option<Choice>],
    decisions: &mut Decisions,
) -> Result<(), Diagnostic> {
    let [before, right_before, right_after, after] = [(); 4].map(|()| Sequence::new(asm));
    let mut writer = Writer {
        function,
        asm,
        items,
        extra: Extra::empty(),
        groups: Vec::new(),
        before,
        right_before,
        right_after,
        after,
    };
    let choices: Vec<_> = choices.iter().map(|choice| choice.expect("an asm without faults")).collect();
    for (item, &choice) in items.iter().zip(&choices) {
        let group = match choice {
            Choice::Registers(registers) if item.is_output => writer.output(item, registers, decisions),
            Choice::Registers(registers) => writer.input(item, registers),
            Choice::Tied(output) => writer.tied(item, output, choices[output])?,
            Choice::Memory { code, is_accessed } => writer.memory(item, code, is_accessed),
            Choice::Temporary { code, class, .. } => writer.temporary(item, code, class)?,
            Choice::Immediate { operand, may_load, .. } => {
                writer.extra |= if may_load { Extra::MAY_LOAD } else { Extra::empty() };
                Group::of(FlagWord::new(Kind::Immediate, 1), operand)
            }
            Choice::Clobber(Some(reg)) => Group::of(FlagWord::new(Kind::Clobber, 1), physical_def(reg, true)),
            Choice::Clobber(None) => continue,
            Choice::ClobberMemory => {
                writer.extra |= Extra::MAY_LOAD | Extra::MAY_STORE;
                continue;
            }
        };
        writer.groups.push(group);
    }
    writer.finish()
}

impl Group {
    fn of(word: FlagWord, operand: Operand) -> Group {
        Group { word, operands: vec![operand], temporary: None }
    }
}

fn early(is_early: bool) -> RegFlags {
    if is_early { RegFlags::EARLY_CLOBBER } else { RegFlags::empty() }
}

fn physical_def(reg: PhysReg, is_early: bool) -> Operand {
    Operand::reg(reg, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT | early(is_early))
}

fn register(item: &Item) -> (RegOperand, Value) {
    let Given::Register(operand, value) = item.given else { unreachable!("an output is a register") };
    (operand, value)
}

impl Writer<'_, '_> {
    fn output(&mut self, item: &Item, Registers { class, fixed }: Registers, decisions: &mut Decisions) -> Group {
        let ((operand, value), is_early) = (register(item), item.constraint.is_early);
        let (word, target) =
            (FlagWord::new(if is_early { Kind::EarlyClobberDef } else { Kind::Def }, 1), self.function.target);
        if let Some(reg) = fixed {
            if operand.reg.virt().is_some()
                && value.class.is_some_and(|own| target.common_subclass(own, class).is_some())
            {
                self.right_after.copy(self.function, moves::as_def(operand), plain(reg));
            } else {
                let result = self.right_after.copy_to_class(self.function, plain(reg), class);
                self.after.write(self.function, operand, value, result);
            }
            return Group::of(word, physical_def(reg, is_early));
        }
        let result = match operand.reg {
            Reg::Virt(reg) if self.takes_class(item, class, decisions) => {
                self.function.set_class(reg, class);
                reg
            }
            _ => {
                let result = self.function.new_vreg(class);
                self.function.properties -= Properties::NO_VREGS;
                self.after.write(self.function, operand, value, result);
                result
            }
        };
        Group::of(word.with_class(class), Operand::reg(result, SubIdx::NONE, RegFlags::DEF | early(is_early)))
    }

    /// Whether the asm is to define the output's own register, with `class`.
    fn takes_class(&self, item: &Item, class: ClassId, decisions: &mut Decisions) -> bool {
        let (function, (operand, value)) = (&*self.function, register(item));
        let is_same = |other: &&Item| !std::ptr::eq(other.constraint, item.constraint) && other.reg() == item.reg();
        let Some(own) =
            value.class.filter(|_| operand.sub.is_none() && !self.items.iter().any(|other| is_same(&other)))
        else {
            return false;
        };
        let reason = || {
            format!(
                "the result of '{}' needs no copy in class {}",
                item.constraint.text,
                function.target.class_name(class)
            )
        };
        let is_branch = function[self.asm].opcode == Opcode::INLINEASM_BR;
        own == class
            || function.target.is_subclass(class, own)
                && (is_branch || decisions.allows_because(function, "constrain", self.asm, None, reason))
    }

    fn input(&mut self, item: &Item, Registers { class, fixed }: Registers) -> Group {
        let word = FlagWord::new(Kind::Use, 1);
        match fixed {
            Some(reg) => Group::of(word, self.fill(reg.into(), item, class)),
            None => {
                Group::of(word.with_class(class), plain(self.before.read_exactly(self.function, item.given, class)))
            }
        }
    }

    /// Puts an input in `reg`.
    fn fill(&mut self, reg: Reg, item: &Item, class: ClassId) -> Operand {
        let value = self.before.read(self.function, item.given, class);
        if reg != value.into() {
            self.right_before.copy(self.function, Operand::def(reg), plain(value));
        }
        plain(reg)
    }

    fn tied(&mut self, item: &Item, output: usize, choice: Choice) -> Result<Group, Diagnostic> {
        let Group { word, ref operands, temporary } = self.groups[output];
        let operands = operands.clone();
        let Choice::Registers(Registers { class, .. }) = choice else {
            if let (Some(slot), Choice::Temporary { class, .. }) = (temporary, choice) {
                self.store(item, class, slot)?;
            }
            self.extra |= Extra::MAY_LOAD;
            return Ok(Group { word, operands, temporary });
        };
        // Out of SSA form, the two-address pass may be past.
        let operand = match operands[0].as_reg().filter(|_| !self.function.is(Properties::IS_SSA)) {
            Some(def) => self.fill(def.reg, item, class),
            None => plain(self.before.read_exactly(self.function, item.given, class)),
        };
        Ok(Group::of(FlagWord::new(Kind::Use, 1).tied_to(output), operand))
    }

    fn memory(&mut self, item: &Item, code: &str, is_accessed: bool) -> Group {
        let (base, operand) = match item.given {
            Given::StackObject(operand) => (Base::StackObject, operand),
            Given::Symbol(operand @ Operand::Symbol(symbol)) => {
                match symbols::base_of(self.function, symbol).expect("the choice has checked it") {
                    base @ Base::TableEntry { flag, .. } => (base, symbols::table_entry(self.function, symbol, flag)),
                    base => (base, operand),
                }
            }
            given => {
                let (target, pointers) = (self.function.target, moves::pointer_class(&self.function.target));
                let reg = self.before.read(self.function, given, pointers);
                let suits = self.function.class_of(reg).is_some_and(|class| target.is_subclass(class, pointers));
                (
                    Base::Register,
                    plain(if suits { reg } else { self.before.copy_to_class(self.function, plain(reg), pointers) }),
                )
            }
        };
        if is_accessed {
            self.extra |= if item.is_output { Extra::MAY_STORE } else { Extra::MAY_LOAD };
        }
        let target = self.function.target;
        let address = target.asm_rules().address(&target, base).expect("a base that the target takes");
        let operand = self.before.run(self.function, &address.steps, operand);
        let operands: Vec<_> = moves::operands(&address.operands, operand).collect();
        Group { word: FlagWord::new(Kind::Memory, operands.len()).with_memory_code(code), operands, temporary: None }
    }

    fn temporary(&mut self, item: &Item, code: &str, class: ClassId) -> Result<Group, Diagnostic> {
        let slot = spill_code::new_slot(self.function, class);
        // The asm names it, so no allocator may treat it as its own.
        self.function.frame.objects.last_mut().expect("the new slot").kind = ObjectKind::Default;
        if item.is_output {
            let ((operand, value), result) = (register(item), self.function.new_vreg(class));
            self.function.properties -= Properties::NO_VREGS;
            self.after.insts.push(spill_code::reload(self.function, result.into(), class, slot, self.asm)?);
            self.after.write(self.function, operand, value, result);
        } else {
            self.store(item, class, slot)?;
        }
        let group = self.memory(&Item { given: Given::StackObject(Operand::Frame(slot)), ..*item }, code, true);
        Ok(Group { temporary: Some(slot), ..group })
    }

    fn store(&mut self, item: &Item, class: ClassId, slot: FrameIndex) -> Result<(), Diagnostic> {
        let reg = self.before.read_exactly(self.function, item.given, class);
        self.before.insts.push(spill_code::spill(self.function, reg.into(), class, slot, false, self.asm)?);
        Ok(())
    }

    fn finish(self) -> Result<(), Diagnostic> {
        let Writer { function, asm, groups, .. } = self;
        let after = [self.right_after.insts, self.after.insts].concat();
        if function[asm].opcode == Opcode::INLINEASM_BR && !after.is_empty() {
            let message =
                "an output of INLINEASM_BR would need a copy on each edge; give it the class of its constraint";
            return Err(function.error_at(asm, message));
        }
        let (mut operands, mut starts) = (vec![function.ops(asm)[0], Operand::Imm(self.extra.bits())], Vec::new());
        for group in &groups {
            starts.push(operands.len() + 1);
            operands.push(Operand::Imm(group.word.0.into()));
            operands.extend(&group.operands);
        }
        operands.extend(bind::trailing(function, asm));
        function.set_ops(asm, &operands);
        for (group, &start) in groups.iter().zip(&starts) {
            if let Some(output) = group.word.tied_group() {
                function.tie(asm, starts[output], start);
            }
        }
        // A register that brings an input cannot be overwritten before the inputs are read.
        let inputs: Vec<_> = function
            .regs(asm)
            .filter(|op| op.is_use() && op.tied_to().is_none())
            .filter_map(|op| op.reg.phys())
            .collect();
        let target = function.target;
        let holds_input = |op: &&mut RegOperand| {
            op.reg.phys().is_some_and(|reg| inputs.iter().any(|&input| target.overlap(reg, input)))
        };
        for op in function.regs_mut(asm).filter(holds_input) {
            op.flags -= RegFlags::EARLY_CLOBBER;
        }
        for &inst in self.before.insts.iter().chain(&self.right_before.insts) {
            function.insert(inst, Place::Before(asm));
        }
        for &inst in after.iter().rev() {
            function.insert(inst, Place::After(asm));
        }
        Ok(())
    }
}
