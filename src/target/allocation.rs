//! In which order registers are handed out, and which of them a function must preserve.
//!
//! The records come from `tools/extractor/classes.h` and `frames.h`.

use super::table_file::Lists;
use super::topics::Topic;
use super::{ClassId, FunctionFacts, PhysReg, Subtarget, Target};

/// The attributes that may change what a function saves, in the order in which one overrides the next. They are marks 1
/// to 4. Mark 0 is none, 5 a `swifterror` parameter, and 6 a call of `eh.return`.
const MARKS: [&str; 4] = ["no_callee_saved_registers", "no_caller_saved_registers", "interrupt", "signal"];

impl Target {
    /// The name that LLVM prints for a convention that the IR spells `spelling`, such as `cc 10`. C's is empty.
    pub fn convention_name<'s>(&self, spelling: &'s str) -> &'s str {
        let number = if spelling == "ccc" { Some("0") } else { spelling.strip_prefix("cc") };
        let number = number.and_then(|number| number.trim_ascii().parse().ok());
        number.filter(|&number| number < self.conventions.count()).map_or(spelling, |it| self.conventions.get(it))
    }
}

impl Subtarget {
    /// The registers of `class` that may be handed out, the best first, reserved ones included.
    pub fn raw_order(&self, class: ClassId) -> &'static [PhysReg] {
        let order = Lists(self.settled(Topic::Orders)).get(class.0.into());
        order.map_or_else(|| self.members(class), bytemuck::cast_slice)
    }

    /// What the function's calling convention and attributes make it preserve.
    pub fn callee_saved(&self, function: &dyn FunctionFacts) -> &'static [PhysReg] {
        let saves_all = function.attribute("interrupt").is_some() || function.calling_convention() == "preserve_mostcc";
        let lists = self.saved_lists(saves_all);
        let marks = (1..).zip(MARKS).filter(|(_, name)| function.attribute(name).is_some()).map(|(mark, _)| mark);
        let marks = marks
            .chain(function.has_parameter_attribute("swifterror").then_some(5))
            .chain(function.frame().calls_eh_return.then_some(6))
            .chain([0]);
        let find = |convention: &str| {
            let number = if convention.is_empty() { 0 } else { self.conventions.find(convention)? };
            marks.clone().find_map(|mark| lists.get(8 * usize::from(number) + mark))
        };
        let convention = function.calling_convention();
        let list = find(convention).or_else(|| find(self.fallback_convention(convention)));
        bytemuck::cast_slice(list.unwrap_or_default())
    }

    /// What a function of the C convention preserves on this platform.
    pub(super) fn c_callee_saved(&self) -> &'static [PhysReg] {
        bytemuck::cast_slice(self.saved_lists(false).get(0).unwrap_or_default())
    }

    /// By `8 * convention + mark`. A mark that changes nothing has no list.
    fn saved_lists(&self, saves_all: bool) -> Lists {
        Lists(self.answer(Topic::Saved, &self.platform(saves_all)).unwrap_or_default())
    }
}
