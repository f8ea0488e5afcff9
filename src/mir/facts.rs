//! A function as the target's hooks see it.

use smallvec::SmallVec;

use super::side_tables::Info;
use super::{FrameIndex, Function, Operand, Properties, RegFlags};
use crate::target::{FrameFacts, FunctionFacts, PhysReg, Reserved};

impl FunctionFacts for Function<'_> {
    fn attribute(&self, name: &str) -> Option<&str> {
        self.ir.attribute(name)
    }

    fn has_parameter_attribute(&self, name: &str) -> bool {
        self.ir.has_parameter_attribute(name)
    }

    fn signature_has(&self, word: &str) -> bool {
        self.ir.signature_has(word)
    }

    fn calling_convention(&self) -> &str {
        self.target.convention_name(self.ir.calling_convention())
    }

    fn info_registers(&self, key: &str) -> SmallVec<[PhysReg; 2]> {
        let fields = self.tables.info.iter().filter(|(found, _)| *found == key);
        let values = fields
            .flat_map(|(_, value)| if let Info::List(items) = value { items } else { std::slice::from_ref(value) });
        values.filter_map(|value| if let Info::Register(reg) = value { Some(*reg) } else { None }).collect()
    }

    fn unexplained_registers(&self) -> SmallVec<[PhysReg; 2]> {
        let values = self.tables.info.iter().flat_map(|(_, value)| match value {
            Info::List(items) => items,
            _ => std::slice::from_ref(value),
        });
        let named = |value: &Info| match value {
            Info::Scalar(text) => self.target.reg(text.trim_matches(['\'', '"']).strip_prefix('$')?),
            _ => None,
        };
        values.filter_map(named).collect()
    }

    fn info(&self, path: &[&str]) -> Option<&str> {
        let (mut fields, mut scalar) = (&self.tables.info[..], "");
        for key in path {
            (fields, scalar) = match &fields.iter().find(|(found, _)| found == key)?.1 {
                Info::Map(inner) => (&inner[..], ""),
                Info::Scalar(text) => (&[][..], text.trim_matches(['\'', '"'])),
                _ => (&[][..], ""),
            };
        }
        // YAML has several spellings of truth.
        let is_true = ["true", "yes", "on", "y"].iter().any(|word| scalar.eq_ignore_ascii_case(word));
        Some(if is_true { "true" } else { scalar })
    }

    fn frame(&self) -> FrameFacts {
        FrameFacts {
            has_funclets: self.is(Properties::HAS_EH_FUNCLETS),
            unwinds_itself: self.properties.intersects(Properties::CALLS_EH_RETURN | Properties::CALLS_UNWIND_INIT),
            calls_eh_return: self.is(Properties::CALLS_EH_RETURN),
            returns_twice: self.is(Properties::EXPOSES_RETURNS_TWICE),
            ..self.frame.facts()
        }
    }

    fn has_inline_asm(&self) -> bool {
        self.insts.iter().any(|inst| inst.opcode.is_inline_asm())
    }

    fn pins(&self, reg: PhysReg) -> bool {
        let mut named =
            self.all_regs().filter(|operand| operand.reg.phys().is_some_and(|other| self.target.overlap(reg, other)));
        named
            .next()
            .is_some_and(|first| [first].into_iter().chain(named).all(|operand| !operand.is(RegFlags::RENAMABLE)))
    }
}

impl Function<'_> {
    /// Sets [`Function::reserved`], once the function has been read.
    ///
    /// On some targets llc then measures the call frames, which may free the frame pointer for its allocators. It has
    /// checked the code with that register reserved, though, so here it stays reserved in code that reads it.
    pub(super) fn settle_reserved(&mut self) {
        self.reserved = Reserved::new(&self.target, self);
        if self.frame.max_call_frame_size.is_some() || !self.target.description.measures_calls_on_reading {
            return;
        }
        let brackets = self.target.call_frame_opcodes();
        let calls = self.insts.indices().filter(|&inst| brackets.contains(&self[inst].opcode));
        let sizes = calls.filter_map(|inst| match self.ops(inst).first() {
            Some(&Operand::Imm(bytes)) => u32::try_from(bytes).ok(),
            _ => None,
        });
        self.frame.max_call_frame_size = Some(sizes.max().unwrap_or(0));
        let measured = Reserved::new(&self.target, self);
        let reads = self.operands.iter().filter_map(Operand::as_reg).filter(|operand| !operand.is(RegFlags::DEF));
        let mut reads = reads.filter_map(|operand| operand.reg.phys());
        if reads.any(|reg| self.reserved.contains(reg) && !measured.contains(reg)) {
            self.frame.max_call_frame_size = None;
        } else {
            self.reserved = measured;
        }
    }

    /// The registers that the function must preserve for its caller, in the order in which llc saves them.
    pub fn callee_saved(&self) -> &[PhysReg] {
        self.tables.callee_saved.as_deref().unwrap_or_else(|| self.target.callee_saved(self))
    }

    /// Whether `frameInfo` or `machineFunctionInfo` refers to a stack object.
    pub fn header_names(&self, object: FrameIndex) -> bool {
        [self.frame.stack_protector, self.frame.function_context].contains(&Some(object))
            || self.tables.info.iter().any(|(_, value)| matches!(value, Info::Frame(named) if *named == object))
    }

    /// Adds `regs` to a list of `machineFunctionInfo` that reserves its registers.
    pub fn reserve_in_info(&mut self, key: &'static str, regs: &[PhysReg]) {
        let all = self.info_registers(key).into_iter().chain(regs.iter().copied()).map(Info::Register).collect();
        self.tables.info.retain(|(found, _)| *found != key);
        self.tables.info.push((key, Info::List(all)));
        self.reserved = Reserved::new(&self.target, self);
    }

    /// Makes a field of `machineFunctionInfo` true.
    pub fn set_info_flag(&mut self, key: &'static str) {
        match self.tables.info.iter_mut().find(|(found, _)| *found == key) {
            Some((_, value)) => *value = Info::Scalar("true"),
            None => self.tables.info.push((key, Info::Scalar("true"))),
        }
    }
}

#[cfg(test)]
mod matrix;
#[cfg(test)]
mod tests;
