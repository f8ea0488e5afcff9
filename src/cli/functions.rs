//! Reading the functions of a file for a command that only looks at them.

use super::Failure;
use crate::mir::{Function, Module, Source, TargetChoice};
use crate::verify::machine;

/// What `work` makes of each function. Each is well formed, though its liveness may be wrong, and there is at least
/// one. It may name what rac does not know.
pub fn map<'a, R: Send>(
    source: &'a Source,
    choice: &'a TargetChoice,
    work: impl Fn(Function<'a>) -> R + Sync,
) -> Result<Vec<R>, Failure> {
    let module = Module::open(source, choice).map_err(|errors| source.read_errors(&errors))?;
    let results = module.map_any_functions(|function| match machine::verify_form(&function).first() {
        Some(fault) => Err(fault.clone()),
        None => Ok(work(function)),
    });
    let results = results.map_err(|errors| source.read_errors(&errors))?;
    if results.is_empty() {
        return Err(format!("error: {}: there is no machine function in this file\n", source.name));
    }
    results.into_iter().collect::<Result<_, _>>().map_err(|fault| source.error(&fault))
}
