//! Reading a MIR file.

use super::{Error, Function};
use crate::mir::{self, Diagnostic, Source, TargetChoice};
use crate::verify::machine;

/// A MIR file that has been checked.
///
/// ```
/// let text = "
/// name: double
/// tracksRegLiveness: true
/// body: |
///   bb.0:
///     liveins: $edi
///     %0:gr32 = COPY $edi
///     %0:gr32 = ADD32rr %0, %0, implicit-def dead $eflags
///     $eax = COPY %0
///     RET 0, $eax
/// ";
/// let module = rac::Module::read("double.mir", text, "x86_64-linux-gnu")?;
/// let sizes = module.map_functions(|function| {
///     let count: usize = function.blocks().map(|block| block.instructions().count()).sum();
///     format!("{} has {count} instructions", function.name())
/// });
/// assert_eq!(sizes, ["double has 4 instructions"]);
/// # Ok::<(), rac::Error>(())
/// ```
pub struct Module<'a> {
    source: Source<'a>,
    choice: TargetChoice,
}

impl<'a> Module<'a> {
    /// Reads `text`, and runs the machine verifier on each function. `name` stands for the file in errors. An empty
    /// `triple` leaves the target to the file.
    ///
    /// ```
    /// let error = rac::Module::read("bad.mir", "name: f\nbody: |\n  bb.0:\n    NOPE\n", "").err().unwrap();
    /// assert!(error.to_string().starts_with("error: bad.mir:4:5: unknown machine instruction name 'NOPE'"));
    /// ```
    pub fn read(name: &'a str, text: &'a str, triple: &str) -> Result<Module<'a>, Error> {
        if text.len() > Source::MAX_BYTES {
            return Err(Error::new(format!("error: {name}: the file is larger than the limit of 1 GiB")));
        }
        let source = Source::new(name, text.as_bytes()).map_err(Error::new)?;
        let module = Module { source, choice: TargetChoice { triple: triple.to_string(), ..TargetChoice::default() } };
        let faults = module.map(|function| machine::verify_input(&function));
        let faults = faults.map_err(|faults| Error::new(module.source.read_errors(&faults)))?;
        match faults.iter().flatten().next() {
            Some(fault) => Err(Error::new(module.source.error(fault))),
            None => Ok(module),
        }
    }

    /// Calls `look` on each function, on several threads, and returns the results in the order of the file. Only a few
    /// functions are in memory at once, however large the file is.
    pub fn map_functions<R: Send>(&self, look: impl Fn(Function) -> R + Sync) -> Vec<R> {
        self.map(|function| look(Function::new(&function))).expect("the same text has been read before")
    }

    fn map<R: Send>(&self, work: impl Fn(mir::Function) -> R + Sync) -> Result<Vec<R>, Vec<Diagnostic>> {
        mir::Module::open(&self.source, &self.choice)?.map_functions(work)
    }
}
