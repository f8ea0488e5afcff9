//! In which order registers are handed out, and which of them a function must preserve.
//!
//! The records come from `tools/extractor/allocation.cpp`, which also names the levels and the platforms.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};

use super::table_file::{self, Names, TableFile, include_table, slice};
use super::triple::System;
use super::{Arch, ClassId, FunctionFacts, PhysReg, Subtarget};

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

struct Tables {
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
        static TABLES: [OnceLock<Tables>; 4] = [const { OnceLock::new() }; 4];
        TABLES[self.triple.arch as usize].get_or_init(|| {
            let file = match self.triple.arch {
                Arch::X86 => include_table!("tables/x86-allocation.bin"),
                Arch::AArch64 => include_table!("tables/aarch64-allocation.bin"),
                Arch::RiscV => include_table!("tables/riscv-allocation.bin"),
                Arch::Amdgpu => include_table!("tables/amdgpu-allocation.bin"),
            };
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
        let level = usize::from(self.triple.arch == Arch::X86 && self.triple.is_64_bit);
        let order = tables.orders[level * tables.priorities.len() + usize::from(class.0)];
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
        // A convention that the target does not have counts as C's, but on AMDGPU it saves nothing.
        let saves_nothing = self.triple.arch == Arch::Amdgpu && !matches!(convention, "fastcc" | "coldcc");
        let key = find(convention).or_else(|| find(if saves_nothing { "amdgpu_kernel" } else { "" }));
        tables.list(tables.saved[usize::from(key.expect("every platform has a list for the C convention"))])
    }

    /// What a function of the C convention preserves on this platform.
    pub(super) fn c_callee_saved(&self) -> &'static [PhysReg] {
        let tables = self.allocation_tables();
        let key = tables.saved_keys.find(&format!("{}//", self.platform(false)));
        tables.list(tables.saved[usize::from(key.expect("every platform has a list for the C convention"))])
    }

    /// `saves_all` says that the function saves what the processor has, and not only what the ABI asks.
    fn platform(&self, saves_all: bool) -> String {
        let first_of = |choices: &[(&str, &'static str)]| {
            choices.iter().find(|(feature, _)| self.has(feature)).map_or("", |&(_, suffix)| suffix)
        };
        let width = if self.triple.is_64_bit { "64" } else { "32" };
        match (self.triple.arch, self.triple.system) {
            (Arch::X86, system) => {
                let system = match system {
                    System::Windows if self.triple.is_64_bit => "windows",
                    System::Uefi if self.triple.is_64_bit => "uefi",
                    _ => width,
                };
                format!("{system}{}", first_of(&[("avx512f", "-avx512"), ("avx", "-avx"), ("sse", "-sse")]))
            }
            (Arch::AArch64, System::Darwin) => "darwin".into(),
            (Arch::AArch64, System::Windows) => "windows".into(),
            (Arch::RiscV, _) => {
                let base = match self.riscv_abi() {
                    _ if saves_all => [first_of(&[("e", "-e")]), first_of(&[("d", "-d"), ("f", "-f")])].concat(),
                    "" => String::new(),
                    abi => format!("-{abi}"),
                };
                format!("{width}{base}{}", first_of(&[("zve32x", "-v")]))
            }
            (Arch::Amdgpu, _) if self.has("gfx90a-insts") => "unified".into(),
            (Arch::AArch64 | Arch::Amdgpu, _) => "base".into(),
        }
    }
}
