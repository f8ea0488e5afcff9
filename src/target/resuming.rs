//! What a target's passes in llc need, and would not find in MIR that rac has allocated.

use super::{FunctionFacts, Subtarget, System, Triple};

impl Triple {
    /// Why llc can finish no allocated function of this target.
    pub fn loss_on_resuming(&self) -> Option<&'static str> {
        const WINDOWS: &str = "MIR does not hold all that Windows' frames and unwind tables are made from";
        self.description().loss_on_resuming.or((self.system == System::Windows).then_some(WINDOWS))
    }
}

/// How far a function has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    BeforeFrame,
    WithFrame,
}

impl Subtarget {
    /// Why llc would build a wrong frame for `function`.
    pub fn loss_of_function(&self, function: &dyn FunctionFacts, has_jump_tables: bool) -> Option<&'static str> {
        const PLAIN: [&str; 8] = [
            "",
            "fastcc",
            "coldcc",
            "preserve_mostcc",
            "preserve_allcc",
            "preserve_nonecc",
            "x86_64_sysvcc",
            "aarch64_vector_pcs",
        ];
        if !PLAIN.contains(&function.calling_convention()) {
            Some("MIR does not hold all that its calling convention needs")
        } else if function.attribute("split-stack").is_some() {
            Some("MIR does not hold the size of the arguments, which a split stack must copy")
        } else if function.has_parameter_attribute("swiftasync") {
            Some("MIR does not say that the frame holds a Swift context")
        } else {
            self.loss_of_frame(function, has_jump_tables)
        }
    }
}
