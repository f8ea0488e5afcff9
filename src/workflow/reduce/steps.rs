//! The kinds of edit, in the order in which they are tried.

use std::ops::Range;

use super::draft::Draft;
use super::{code, flow, header, module, repair};
use crate::mir::Function;

/// Says which of a step's items to remove. A step asks once for each item, in an order that the answers do not change.
pub struct Picker {
    chosen: Range<usize>,
    /// Of the items so far: how much removing each would gain, in any one unit.
    weights: Vec<usize>,
}

impl Picker {
    pub fn takes(&mut self) -> bool {
        self.takes_weighing(1)
    }

    pub fn takes_weighing(&mut self, weight: usize) -> bool {
        self.weights.push(weight);
        self.chosen.contains(&(self.weights.len() - 1))
    }

    /// Those of `items` to remove.
    pub fn among<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().filter(|_| self.takes()).collect()
    }

    /// Sets `value` to `plain`, as one item, if it is not that already.
    pub fn resets<T: PartialEq>(&mut self, value: &mut T, plain: T) {
        if *value != plain && self.takes() {
            *value = plain;
        }
    }

    /// Empties `list`, as one item.
    pub fn clears<T>(&mut self, list: &mut Vec<T>) {
        if !list.is_empty() && self.takes() {
            list.clear();
        }
    }
}

#[derive(Clone, Copy)]
enum Edit {
    File(fn(&mut Draft, &mut Picker)),
    /// The function needs repair afterwards.
    Code(fn(&mut Function, &mut Picker)),
    /// It changes nothing that another part of the function relies on.
    Detail(fn(&mut Function, &mut Picker)),
}

pub struct Step {
    pub name: &'static str,
    edit: Edit,
}

const fn step(name: &'static str, edit: Edit) -> Step {
    Step { name, edit }
}

/// They are repeated until none gains. What makes every later run of the command cheaper comes first.
pub const STEPS: &[Step] = &[
    step("functions", Edit::File(module::functions)),
    step("debug info", Edit::Detail(header::debug_info)),
    step("references to IR", Edit::Detail(header::ir_references)),
    step("IR bodies", Edit::File(module::bodies)),
    step("IR definitions", Edit::File(module::definitions)),
    step("IR settings", Edit::File(module::settings)),
    step("kill flags", Edit::Detail(code::kill_flags)),
    step("blocks", Edit::Code(flow::blocks)),
    step("registers", Edit::Detail(header::registers)),
    step("edges", Edit::Code(flow::edges)),
    step("merges", Edit::Code(flow::merges)),
    step("instructions", Edit::Code(code::instructions)),
    step("hoists", Edit::Code(flow::hoists)),
    step("jumps", Edit::Detail(flow::jumps)),
    step("copies", Edit::Code(code::copies)),
    step("implicit operands", Edit::Code(code::implicit_operands)),
    step("annotations", Edit::Detail(code::annotations)),
    step("frame objects", Edit::Detail(header::frame_objects)),
    step("tables", Edit::Detail(header::tables)),
];

/// These make code less like real code, or spare little. They wait until [`STEPS`] gain nothing.
pub const LATE_STEPS: &[Step] = &[
    step("operations", Edit::Code(code::operations)),
    step("reads", Edit::Code(code::reads)),
    step("constants", Edit::Detail(code::constants)),
    step("flags", Edit::Detail(header::flags)),
    step("live-ins", Edit::Code(header::live_ins)),
    step("IR signatures", Edit::File(module::signatures)),
    step("IR attributes", Edit::File(module::attributes)),
    step("IR module", Edit::File(module::whole)),
];

/// Reading the file again would undo it, so it comes once, at the end.
pub const LAST_STEP: Step = step("register list", Edit::File(|draft, picker| draft.omits_registers = picker.takes()));

impl Step {
    /// The weight of each item.
    pub fn items(&self, draft: &Draft) -> Vec<usize> {
        self.apply(&mut draft.clone(), 0..0)
    }

    /// Removes the `chosen` items. Returns the weights of all.
    pub fn apply(&self, draft: &mut Draft, chosen: Range<usize>) -> Vec<usize> {
        let mut picker = Picker { chosen, weights: Vec::new() };
        match self.edit {
            Edit::File(edit) => edit(draft, &mut picker),
            Edit::Detail(edit) => draft.functions.iter_mut().for_each(|function| edit(function, &mut picker)),
            Edit::Code(edit) => {
                for function in draft.functions.iter_mut().filter(|function| !function.layout.is_empty()) {
                    let first = picker.weights.len();
                    edit(function, &mut picker);
                    if first.max(picker.chosen.start) < picker.weights.len().min(picker.chosen.end) {
                        repair::repair(function);
                    }
                }
            }
        }
        picker.weights
    }
}
