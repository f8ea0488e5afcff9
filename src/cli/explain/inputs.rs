//! The three places that an allocation can come from.

use std::path::Path;

use rac_lit::Process;
use rustc_hash::FxHashSet;

use super::{Done, Flags, check_wanted};
use crate::cli::input::{self, Point};
use crate::cli::refusal_flags::unmet_names;
use crate::cli::{Failure, audit, files, functions, registry};
use crate::llvm::CommandLine;
use crate::mir::{Function, Module, Source, print};
use crate::pass::{Outcome, Traits};
use crate::support::command::Host;
use crate::workflow::audit::parts;
use crate::workflow::explain::{MirFile, Request, decisions};

pub fn two_files(process: &mut Process, flags: &Flags, paths: [&Path; 2]) -> Result<Vec<Done>, Failure> {
    let files = [(paths[0], Point::BeforeAllocation), (paths[1], Point::AfterAllocation)];
    let ([before, after], choice) = input::read(process, &flags.target, files)?;
    let sources = [before.source()?, after.source()?];
    let file = MirFile::new(sources[1].text());
    let (module, functions) = functions::map_pairs(process.name, sources.each_ref(), &choice, |before, after| {
        flags.explain(before, after, Request { file: Some(&file), ..Request::default() })
    })?;
    finish(process, flags, &module, &after.name, &functions)?;
    Ok(functions)
}

/// BEFORE is the code as the allocator gets it, so that its registers are those of the decisions.
pub fn own_passes(process: &mut Process, flags: &Flags, path: &Path) -> Result<Vec<Done>, Failure> {
    let program = process.name;
    let failure = |message: &str| format!("{program}: error: {message}\n");
    let ([input], choice) = input::read(process, &flags.target, [(path, Point::Before(&flags.passes))])?;
    let mut pipeline = flags.passes.pipeline_over(input.rest).map_err(|message| failure(&message))?;
    let allocating = decisions::allocating_passes(&pipeline.passes);
    let allocating = allocating.ok_or_else(|| failure("none of the passes is a register allocator"))?;
    pipeline.passes.truncate(allocating.end);
    let last = pipeline.passes.iter().rfind(|pass| pass.traits.contains(Traits::PROVED));
    if last.is_some_and(|pass| pass.traits.contains(Traits::ASSIGNS)) {
        pipeline.passes.extend(registry::named("virtregrewriter"));
    }
    pipeline.records_decisions = true;
    let (name, source) = (&input.name, input.source()?);
    let module = Module::open(&source, &choice).map_err(|errors| source.read_errors(&errors))?;
    let results = module.map_functions(|mut function| {
        if !flags.wants(&function.name) && flags.output.is_none() && pipeline.refusals.is_empty() {
            return (Done { name: function.name.to_string(), ..Done::default() }, Outcome::default());
        }
        let (mut before, mut passed) = ((allocating.start == 0).then(|| function.clone()), 0);
        let outcome = pipeline.run_observed(&mut function, &mut |_, function, _| {
            passed += 1;
            if passed == allocating.start {
                before = Some(function.clone());
            }
        });
        let request = Request { decisions: &outcome.decisions, ..Request::default() };
        let before: Option<Function> = before.filter(|_| outcome.errors.is_empty());
        let done = before.map(|before| flags.explain(&before, &function, request)).unwrap_or_default();
        (done, Outcome { decisions: Vec::new(), ..outcome })
    });
    let (functions, outcomes): (Vec<Done>, Vec<Outcome>) =
        results.map_err(|errors| source.read_errors(&errors))?.into_iter().unzip();
    let log: String = outcomes.iter().map(|outcome| &*outcome.log).collect();
    let _ = process.stderr.write_all(log.as_bytes());
    let errors: Failure = outcomes.iter().flat_map(|it| &it.errors).take(50).map(|error| source.error(error)).collect();
    if !errors.is_empty() {
        return Err(errors);
    }
    let steered = pipeline.tuning.steering.check_functions(functions.iter().map(|done| done.name.as_str()));
    steered.map_err(|message| failure(&message))?;
    let met = outcomes.into_iter().flat_map(|outcome| outcome.met_names).collect();
    let names = functions.iter().map(|done| done.name.clone()).collect();
    let _ = process.stderr.write_all(unmet_names(program, &pipeline, &met, &names).as_bytes());
    finish(process, flags, &module, name, &functions)?;
    Ok(functions)
}

/// Each round of allocation is explained by itself, since the passes between them are no allocator's.
pub fn compiler(process: &mut Process, flags: &Flags) -> Result<Vec<Done>, Failure> {
    let (program, host) = (process.name, Host::of(process));
    let failure = |message: String| format!("{program}: error: {}\n", message.trim_end());
    input::refuse_unknown_flags(&flags.target.llc)?;
    let mut stdin = || files::read(process, Path::new("-"));
    let compiles = CommandLine::read(&flags.command, host, &mut stdin).map_err(failure)?.compiles;
    if compiles.is_empty() {
        return Err(failure("the command generates no machine code, so it allocates no registers".to_string()));
    }
    let mut functions = Vec::new();
    for compile in &compiles {
        let choice = audit::target_of(compile, flags.target.llvm, host).map_err(failure)?;
        let (rounds, parts) = (compile.passes().map_err(failure)?.rounds(), parts::split(compile));
        let mut seen = FxHashSet::default();
        for part in parts.as_deref().unwrap_or(std::slice::from_ref(compile)) {
            let first = functions.len();
            for round in &rounds {
                let (before, after) = rayon::join(|| part.modules(&round.before), || part.modules(&round.after));
                let names =
                    [&round.before, &round.after].map(|stop| format!("{} ({})", compile.input, compile.flag_for(stop)));
                for (before, after) in before.map_err(failure)?.iter().zip(&after.map_err(failure)?) {
                    let sources = [Source::new(&names[0], before)?, Source::new(&names[1], after)?];
                    let explain = |before: &Function, after: &Function| {
                        (!seen.contains(&*after.name)).then(|| flags.explain(before, after, Request::default()))
                    };
                    let (_, done) = functions::map_pairs(program, sources.each_ref(), &choice, explain)?;
                    functions.extend(done.into_iter().flatten());
                }
            }
            seen.extend(functions[first..].iter().map(|done: &Done| done.name.clone()));
        }
    }
    check_wanted(program, flags, &functions)?;
    Ok(functions)
}

/// Refuses files that cannot be what was meant, and writes the file of `-o`.
fn finish<'a>(
    process: &mut Process,
    flags: &Flags,
    module: &Module<'a>,
    name: &str,
    functions: &'a [Done],
) -> Result<(), Failure> {
    if functions.is_empty() && module.ir().is_none_or(|ir| !ir.compiled_functions().is_empty()) {
        return Err(format!("{}: error: {name} has no machine function\n", process.name));
    }
    check_wanted(process.name, flags, functions)?;
    if functions.iter().any(|done| done.had_spill_code) && !functions.iter().any(|done| done.had_virtual_registers) {
        let advice = "give the MIR from before allocation first, and this file second";
        return Err(format!("{}: error: the first file is allocated already; {advice}\n", process.name));
    }
    if let Some(output) = flags.output.as_ref().filter(|_| functions.iter().all(|done| done.fault.is_none())) {
        let documents: Vec<_> = functions.iter().map(|done| (done.name.as_str(), &done.text[..])).collect();
        files::write(process, output, print::file(module, name, &documents).iter().map(|piece| &**piece))?;
    }
    Ok(())
}
