//! The alignment of the stack, and the reasons for a frame pointer that all the processors share.

use super::topics::Topic;
use super::{FunctionFacts, PhysReg, Reserved, Subtarget};

/// What a function's frame needs beside the stack pointer.
#[derive(Clone, Copy)]
pub struct FrameShape {
    pub has_frame_pointer: bool,
    /// The prologue rounds the stack pointer down, so its distance from the frame pointer is unknown.
    pub realigns: bool,
    /// The stack pointer moves as well, so a third register addresses the locals.
    pub has_base_pointer: bool,
}

/// MIR's spelling of one of LLVM's `TargetStackID`.
pub(super) fn stack_id_name(number: u16) -> &'static str {
    let names = ["default", "sgpr-spill", "scalable-vector", "wasm-local", "scalable-predicate-vector"];
    names.get(usize::from(number)).unwrap_or(&"noalloc")
}

impl Subtarget {
    /// `isSupportedStackID`.
    pub fn has_stack_id(&self, name: &str) -> bool {
        name == "default" || self.settled(Topic::Stack)[6..].iter().any(|&number| stack_id_name(number) == name)
    }

    /// `getAddressSpaceForPseudoSourceKind`: that of the stack, and that of tables such as the constant pool.
    pub fn address_spaces(&self) -> (u32, u32) {
        let words = self.settled(Topic::Stack);
        (words[4].into(), words[5].into())
    }

    /// `getStackAlign`, as the tables have it.
    pub(super) fn listed_stack_alignment(&self) -> u64 {
        self.settled(Topic::Stack)[0].into()
    }

    /// `getStackPointerRegisterToSaveRestore`.
    pub(super) fn listed_stack_pointer(&self) -> Option<PhysReg> {
        Some(PhysReg(self.settled(Topic::Stack)[1])).filter(|reg| reg.0 != 0)
    }

    /// Where a landing pad gets its exception: `getExceptionPointerRegister` and `getExceptionSelectorRegister`.
    pub fn exception_registers(&self) -> impl Iterator<Item = PhysReg> + Clone + use<> {
        self.settled(Topic::Stack)[2..4].iter().filter(|&&number| number != 0).map(|&number| PhysReg(number))
    }

    /// The most that an object can be aligned to without realigning the stack, given the value of `alignstack`.
    pub fn entry_alignment(&self, alignstack: Option<&str>) -> u64 {
        let stated = alignstack.and_then(|bytes| bytes.parse().ok()).filter(|bytes: &u64| bytes.is_power_of_two());
        stated.unwrap_or(self.stack_alignment())
    }

    /// Whether a new slot may be aligned beyond the stack, now that the reserved registers are settled.
    pub fn can_realign_stack(&self, function: &dyn FunctionFacts, reserved: &Reserved) -> bool {
        function.may_realign_stack() && self.has_pointers_to_realign(function, reserved)
    }
}

impl dyn FunctionFacts + '_ {
    pub(super) fn may_realign_stack(&self) -> bool {
        self.attribute("no-realign-stack").is_none()
    }

    /// Whether it would realign the stack if it might.
    pub(super) fn wants_realigned_stack(&self, subtarget: &Subtarget) -> bool {
        let is_asked = ["stackrealign", "alignstack"].iter().any(|name| self.attribute(name).is_some());
        is_asked && self.may_realign_stack()
            || self.frame().max_alignment > subtarget.entry_alignment(self.attribute("alignstack"))
    }

    pub(super) fn realigns_stack(&self, subtarget: &Subtarget) -> bool {
        self.wants_realigned_stack(subtarget) && self.may_realign_stack()
    }

    /// Whether it sets up a frame pointer, given whether its processor has a reason of its own for one.
    pub(super) fn has_frame_pointer(&self, has_reason: bool) -> bool {
        let frame = self.frame();
        let is_needed =
            has_reason || self.demands_frame_pointer() || frame.has_variable_sized_objects || frame.is_address_taken;
        is_needed && self.attribute("naked").is_none()
    }

    /// Whether the frame pointer is to be left alone even if the function does not set it up.
    pub(super) fn spares_frame_pointer(&self) -> bool {
        self.demands_frame_pointer() || matches!(self.attribute("frame-pointer"), Some("reserved" | "non-leaf"))
    }

    fn demands_frame_pointer(&self) -> bool {
        match self.attribute("frame-pointer") {
            Some("all") => true,
            Some("non-leaf" | "non-leaf-no-reserve") => self.frame().has_calls,
            _ => false,
        }
    }
}
