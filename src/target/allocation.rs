//! In which order registers are handed out, and which of them a function must preserve.
//!
//! The records come from `tools/extractor/allocation.cpp`, which also names the levels and the platforms.

use bytemuck::{Pod, Zeroable};

use super::table_file::{Names, slice};
use super::{ClassId, FunctionFacts, PhysReg, Subtarget};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct List {
    start: u32,
    count: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Priority {
    priority: u8,
    global: u8,
}

pub(super) struct Tables {
    /// By level and class. An empty list stands for the members of the class.
    orders: &'static [List],
    priorities: &'static [Priority],
    /// `platform/convention/mark`. A mark that changes nothing has no key.
    saved_keys: Names,
    saved: &'static [List],
    lists: &'static [PhysReg],
}

impl Tables {
    fn list(&self, list: List) -> &'static [PhysReg] {
        slice(self.lists, list.start, list.count as usize)
    }
}

impl Subtarget {
    fn allocation_tables(&self) -> &'static Tables {
        self.target.allocation.get_or_init(|| {
            let file = self.description.tables.allocation;
            Tables {
                orders: file.section("orders"),
                priorities: file.section("priorities"),
                saved_keys: file.names("saved"),
                saved: file.section("saved"),
                lists: file.section("lists"),
            }
        })
    }

    /// The registers of `class` that may be handed out, the best first, reserved ones included.
    pub fn raw_order(&self, class: ClassId) -> &'static [PhysReg] {
        let tables = self.allocation_tables();
        let order = tables.orders[self.order_level() * tables.priorities.len() + usize::from(class.0)];
        if order.count == 0 { self.members(class) } else { tables.list(order) }
    }

    /// Below 32. Classes with a higher one are harder to place.
    pub fn allocation_priority(&self, class: ClassId) -> u8 {
        self.allocation_tables().priorities[usize::from(class.0)].priority
    }

    /// Whether even its intervals within one block are to be allocated as global ones are, the longest first.
    pub fn has_global_priority(&self, class: ClassId) -> bool {
        self.allocation_tables().priorities[usize::from(class.0)].global != 0
    }

    /// What the function's calling convention and attributes make it preserve.
    pub fn callee_saved(&self, function: &dyn FunctionFacts) -> &'static [PhysReg] {
        let saves_all = function.attribute("interrupt").is_some() || function.calling_convention() == "preserve_mostcc";
        let (tables, platform) = (self.allocation_tables(), self.platform(saves_all));
        let attributes = ["no_callee_saved_registers", "no_caller_saved_registers", "interrupt"];
        let marks = attributes.into_iter().filter(|name| function.attribute(name).is_some());
        let marks = marks
            .chain(function.has_parameter_attribute("swifterror").then_some("swifterror"))
            .chain(function.frame().calls_eh_return.then_some("eh-return"))
            .chain([""]);
        let find = |convention: &str| {
            marks.clone().find_map(|mark| tables.saved_keys.find(&[&platform, convention, mark].join("/")))
        };
        let convention = function.calling_convention();
        let key = find(convention).or_else(|| find(self.fallback_convention(convention)));
        tables.list(tables.saved[usize::from(key.expect("every platform has a list for the C convention"))])
    }

    /// What a function of the C convention preserves on this platform.
    pub(super) fn c_callee_saved(&self) -> &'static [PhysReg] {
        let tables = self.allocation_tables();
        let key = tables.saved_keys.find(&format!("{}//", self.platform(false)));
        tables.list(tables.saved[usize::from(key.expect("every platform has a list for the C convention"))])
    }
}
