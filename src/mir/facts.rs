//! A function as the target's hooks see it.

use smallvec::SmallVec;

use super::side_tables::Info;
use super::{FrameIndex, Function, Properties};
use crate::target::{FrameFacts, FunctionFacts, PhysReg, Reserved};

impl FunctionFacts for Function<'_> {
    fn attribute(&self, name: &str) -> Option<&str> {
        self.ir.attribute(name)
    }

    fn has_parameter_attribute(&self, name: &str) -> bool {
        self.ir.has_parameter_attribute(name)
    }

    fn calling_convention(&self) -> &str {
        self.ir.calling_convention()
    }

    fn info_registers(&self, key: &str) -> SmallVec<[PhysReg; 2]> {
        let fields = self.tables.info.iter().filter(|(found, _)| *found == key);
        let values = fields
            .flat_map(|(_, value)| if let Info::List(items) = value { items } else { std::slice::from_ref(value) });
        values.filter_map(|value| if let Info::Register(reg) = value { Some(*reg) } else { None }).collect()
    }

    fn frame(&self) -> FrameFacts {
        FrameFacts {
            has_funclets: self.is(Properties::HAS_EH_FUNCLETS),
            unwinds_itself: self.properties.intersects(Properties::CALLS_EH_RETURN | Properties::CALLS_UNWIND_INIT),
            calls_eh_return: self.is(Properties::CALLS_EH_RETURN),
            ..self.frame.facts()
        }
    }
}

impl Function<'_> {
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
