//! Reading the functions of a file for a command that only looks at them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Failure;
use crate::mir::{Function, Module, Source, TargetChoice, inline_asm};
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

/// What `work` makes of each function as it is before some passes and after them, with the module of AFTER. The files
/// must have the same functions, and those of BEFORE must be fit for the checker.
pub fn map_pairs<'a, R: Send>(
    program: &str,
    [before, after]: [&'a Source; 2],
    choice: &'a TargetChoice,
    work: impl Fn(&Function, &Function) -> R + Sync,
) -> Result<(Module<'a>, Vec<R>), Failure> {
    let (old, new) = rayon::join(|| Module::open(before, choice), || Module::open(after, choice));
    let (old, new) =
        (old.map_err(|errors| before.read_errors(&errors))?, new.map_err(|errors| after.read_errors(&errors))?);
    if old.triple != new.triple {
        let (first, second) = (&old.triple_text, &new.triple_text);
        return Err(format!(
            "{program}: error: {} is for {first}, but {} is for {second}; -mtriple sets both\n",
            before.name, after.name
        ));
    }
    let read = old.map_any_functions(|function| {
        ([machine::verify_form(&function), inline_asm::refusals(&function, "verify")].concat(), function)
    });
    let originals = read.map_err(|errors| before.read_errors(&errors))?;
    if let Some(fault) = originals.iter().find_map(|(faults, _)| faults.first()) {
        return Err(before.error(fault));
    }
    let by_name: FxHashMap<&str, &Function> =
        originals.iter().map(|(_, function)| (&*function.name, function)).collect();
    let lacks = |name: &str, has: &Source, other: &Source| {
        format!("{program}: error: the function '{name}' is in {} but not in {}\n", has.name, other.name)
    };
    let done = new.map_any_functions(|function| {
        let original = by_name.get(&*function.name).ok_or_else(|| lacks(&function.name, after, before))?;
        Ok((&*original.name, work(original, &function)))
    });
    let (present, results): (FxHashSet<&str>, Vec<R>) =
        done.map_err(|errors| after.read_errors(&errors))?.into_iter().collect::<Result<_, Failure>>()?;
    match originals.iter().find(|(_, function)| !present.contains(&*function.name)) {
        Some((_, missing)) => Err(lacks(&missing.name, before, after)),
        None if results.is_empty() && old.ir().is_none_or(|ir| !ir.compiled_functions().is_empty()) => {
            Err(format!("{program}: error: {} has no machine function\n", before.name))
        }
        None => Ok((new, results)),
    }
}
