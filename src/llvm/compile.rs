//! One compile, which can be run again from its input to any point.

use std::ffi::OsString;
use std::path::Path;

use super::passes::without_lists;
use super::{Llc, PassList, Stop};

/// Several threads may run it at once.
pub struct Compile<'c> {
    llc: &'c Llc<'c>,
    /// The flags and the input.
    args: Vec<OsString>,
}

impl<'c> Compile<'c> {
    /// `flags` name no output and no stop. `input` is a file.
    pub fn with_llc(llc: &'c Llc<'c>, flags: &[OsString], input: &Path) -> Compile<'c> {
        Compile { llc, args: [flags, &[input.into()]].concat() }
    }

    /// Runs the whole compile, so one that fails is an error.
    pub fn passes(&self) -> Result<PassList, String> {
        let args = [&self.args[..], &["-debug-pass=Arguments".into(), "-o".into(), "/dev/null".into()]].concat();
        let log = self.llc.run(&args, None).map_err(|error| without_lists(&error))?.stderr;
        PassList::in_log(&log).ok_or_else(|| format!("'{}' does not list its passes", self.llc.path.display()))
    }

    /// The MIR at `stop`.
    pub fn state(&self, stop: &Stop) -> Result<Vec<u8>, String> {
        let args = [&self.args[..], &[stop.to_string().into(), "-o".into(), "-".into()]].concat();
        Ok(self.llc.run(&args, None)?.stdout)
    }
}
