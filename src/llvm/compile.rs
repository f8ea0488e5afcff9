//! One compile by llc, clang or rustc, which can be run again from its input to any point.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::llc_compile::LlcCompile;
use super::{Llc, PassList, Step, Stop, Version};
use crate::support::flags::{split, truth};

/// Several threads may run it at once. No run touches a file of the user's.
pub struct Compile<'c> {
    /// What the user calls the input.
    pub input: String,
    /// The file that llc compiles, if it is llc and a file.
    pub llc_input: Option<PathBuf>,
    pub(super) driver: Box<dyn Driver<'c> + 'c>,
}

/// What differs from compiler to compiler.
pub(super) trait Driver<'c>: Send + Sync {
    fn passes(&self) -> Result<PassList, String>;
    fn modules(&self, stop: &Stop) -> Result<Vec<Vec<u8>>, String>;
    fn version(&self) -> Result<Version, String>;
    fn llc_flags(&self) -> Vec<String>;
    fn flag_for(&self, stop: &Stop) -> String;

    fn left_out(&self) -> Option<&'static str> {
        None
    }

    fn ir(&self) -> Option<String> {
        None
    }

    fn of_ir(&self, _ir: String) -> Option<Box<dyn Driver<'c> + 'c>> {
        None
    }

    fn assembly(&self) -> Option<Vec<u8>> {
        None
    }

    fn flags_to_reach(&self, stop: &Stop) -> Vec<String> {
        vec![stop.to_string()]
    }

    fn flags_to_repeat(&self, step: &Step) -> Vec<String> {
        step.as_flags()
    }
}

impl<'c> Compile<'c> {
    /// Each of `flags` is one word, as [`super::split_llc_words`] makes them. Those that name outputs are dropped.
    pub fn with_llc(llc: &'c Llc<'c>, flags: &[OsString], input: &Path) -> Compile<'c> {
        let driver = Box::new(LlcCompile::new(llc, flags, input));
        Compile { input: input.display().to_string(), llc_input: Some(input.into()), driver }
    }

    /// The module as it enters the code generator. `None` if it is sure to be small, or the compiler cannot take it
    /// back, as rustc cannot.
    pub fn ir(&self) -> Option<String> {
        self.driver.ir()
    }

    /// The same code generator with the same flags, on another module.
    pub fn of_ir(&self, ir: String) -> Option<Compile<'c>> {
        Some(Compile { input: self.input.clone(), llc_input: None, driver: self.driver.of_ir(ir)? })
    }

    /// What the compile ends with, as text without comments. `None` if it fails.
    pub fn assembly(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.driver.assembly()?).into_owned())
    }

    /// llc runs the whole compile for this, so one that fails is an error.
    pub fn passes(&self) -> Result<PassList, String> {
        let frees_vectors = |flag: &String| {
            split(flag)
                .is_some_and(|(name, value)| name == "vec-extabi" && value.map_or(Some(true), truth) == Some(true))
        };
        if self.llc_flags().iter().any(frees_vectors) {
            return Err(
                "rac does not know AIX's extended vector ABI, vec-extabi, which MIR does not record".to_string()
            );
        }
        self.driver.passes()
    }

    /// The MIR at `stop`. llc and clang have one module, and rustc one for each codegen unit, always in the same order.
    pub fn modules(&self, stop: &Stop) -> Result<Vec<Vec<u8>>, String> {
        self.driver.modules(stop)
    }

    /// The code that [`Compile::modules`] has passed over, if it has.
    pub fn left_out(&self) -> Option<&'static str> {
        self.driver.left_out()
    }

    pub fn version(&self) -> Result<Version, String> {
        self.driver.version()
    }

    /// What llc must be told, beyond what the MIR holds, to treat a state as this compile does. No flag chooses passes.
    pub fn llc_flags(&self) -> Vec<String> {
        self.driver.llc_flags()
    }

    /// What to add to the user's command for the MIR at `stop`.
    pub fn flag_for(&self, stop: &Stop) -> String {
        self.driver.flag_for(stop)
    }

    /// The flags that have llc run the passes from the compile's input to `stop`.
    pub fn flags_to_reach(&self, stop: &Stop) -> Vec<String> {
        self.driver.flags_to_reach(stop)
    }

    /// The flags that have llc run just `step`, on the MIR from before it.
    pub fn flags_to_repeat(&self, step: &Step) -> Vec<String> {
        self.driver.flags_to_repeat(step)
    }
}
