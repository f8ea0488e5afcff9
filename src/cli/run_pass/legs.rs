//! rac's own part of a run. A *leg* takes each function of one MIR file through a list of passes. A run has one, or
//! several if llc works between them.

use std::borrow::Cow;

use rac_lit::Process;
use rustc_hash::FxHashSet;

use super::timing::timing_report;
use super::{FileType, Flags};
use crate::backend::emit::{self, Emitter};
use crate::backend::{self, known};
use crate::cli::refusal_flags::unmet_names;
use crate::cli::{Failure, files};
use crate::mir::{Diagnostic, Function, Module, Source, print};
use crate::pass::{Outcome, Pipeline, Record};
use crate::pipeline::Stretch;
use crate::support::ErrorKind;
use crate::workflow::decision_log;

/// Why a leg has no result.
pub enum Halt {
    Failed(Failure),
    /// The input is sound but beyond rac, so llc may take over.
    Refused(Failure),
}

impl Halt {
    /// The message of a run that was made only because of `refusal`, which a second refusal needs as its context.
    pub fn after(self, refusal: &str) -> Failure {
        match self {
            Halt::Failed(failure) => failure,
            Halt::Refused(failure) => format!("{refusal}{failure}"),
        }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Halt {
        Halt::Failed(failure)
    }
}

/// What became of one function.
struct Done<Product> {
    name: String,
    outcome: Outcome,
    /// `None` after an error.
    product: Option<Product>,
}

/// What the legs so far have to say beside their output.
#[derive(Default)]
pub struct Report {
    pub log: String,
    /// `None` until some pass has had its turn.
    decisions: Option<Vec<Record>>,
    pub met_names: FxHashSet<String>,
    pub functions: FxHashSet<String>,
}

pub struct Run<'r, 'p> {
    pub process: &'r mut Process<'p>,
    pub flags: &'r Flags,
    pub report: Report,
}

impl Run<'_, '_> {
    /// The whole run as one leg, which ends in the output file.
    pub fn alone(&mut self, source: &Source, module: &Module, stretch: Option<Stretch>) -> Result<(), Halt> {
        let (flags, pipeline) = (self.flags, self.pipeline(stretch)?);
        let emitter = flags.format().map(|format| Emitter::new(module, &flags.code, format));
        let emitter = emitter.transpose().map_err(|error| self.halt(source, &[&error]))?;
        let admit = |function: &Function| admit(function, emitter.as_ref(), stretch);
        let Some(emitter) = &emitter else {
            let prints = flags.filetype != FileType::Null;
            let print = |function: &mut Function| Ok(prints.then(|| print::function(function, flags.simplify_mir)));
            let functions = self.leg(source, module, &pipeline, admit, print)?;
            let documents: Vec<_> =
                functions.iter().filter_map(|(name, text)| Some((&**name, text.as_deref()?))).collect();
            let pieces = if prints { print::file(module, source.name, &documents) } else { Vec::new() };
            return Ok(self.finish(&pipeline, pieces.iter().map(Cow::as_ref))?);
        };
        let functions = self.leg(source, module, &pipeline, admit, |function| emitter.function(function))?;
        let parts: Vec<emit::Part> = functions.into_iter().map(|(_, part)| part).collect();
        let pieces = emitter.finish(source.name, parts).map_err(|error| self.halt(source, &[&error]))?;
        Ok(self.finish(&pipeline, pieces.iter().map(Vec::as_slice))?)
    }

    /// That of the flags, or of a part of their stretch.
    pub fn pipeline(&self, stretch: Option<Stretch>) -> Result<Pipeline, Failure> {
        let pipeline = self.flags.passes.pipeline_over(stretch);
        let pipeline = pipeline.map_err(|message| format!("{}: error: {message}\n", self.process.name))?;
        Ok(Pipeline { records_decisions: self.flags.decisions.is_some(), ..pipeline })
    }

    /// Each function's name, and what `produce` makes of it after the passes.
    pub fn leg<Product: Send>(
        &mut self,
        source: &Source,
        module: &Module,
        pipeline: &Pipeline,
        admit: impl Fn(&Function) -> Result<(), Diagnostic> + Sync,
        produce: impl Fn(&mut Function) -> Result<Product, Diagnostic> + Sync,
    ) -> Result<Vec<(String, Product)>, Halt> {
        let functions = module.map_functions(|mut function| {
            let mut outcome = match admit(&function) {
                Err(refusal) => Outcome { errors: vec![refusal], ..Outcome::default() },
                Ok(()) => pipeline.run(&mut function),
            };
            let product = outcome.errors.is_empty().then(|| produce(&mut function));
            let product = product.and_then(|result| result.map_err(|error| outcome.errors.push(error)).ok());
            Done { name: function.name.into_owned(), outcome, product }
        });
        let mut functions = functions.map_err(|errors| source.read_errors(&errors))?;
        let steered = pipeline.tuning.steering.check_functions(functions.iter().map(|done| done.name.as_str()));
        steered.map_err(|message| format!("{}: error: {message}\n", self.process.name))?;
        let report = &mut self.report;
        let decisions = report.decisions.get_or_insert_default();
        for Done { name, outcome, .. } in &mut functions {
            report.log += &outcome.log;
            decisions.append(&mut outcome.decisions);
            report.met_names.extend(outcome.met_names.drain(..));
            report.functions.insert(name.clone());
        }
        if self.flags.time_passes && !(pipeline.passes.is_empty() && self.flags.passes.is_stretch()) {
            report.log += &timing_report(pipeline, &functions.iter().map(|done| &done.outcome).collect::<Vec<_>>());
        }
        let errors: Vec<_> = functions.iter().flat_map(|done| &done.outcome.errors).collect();
        if !errors.is_empty() {
            return Err(self.halt(source, &errors));
        }
        Ok(functions.into_iter().filter_map(|done| Some((done.name, done.product?))).collect())
    }

    /// Ends a run that has succeeded.
    pub fn finish<'o>(&mut self, pipeline: &Pipeline, output: impl Iterator<Item = &'o [u8]>) -> Result<(), Failure> {
        self.report.log += &unmet_names(self.process.name, pipeline, &self.report.met_names, &self.report.functions);
        self.flush()?;
        files::write(self.process, &self.flags.output, output)
    }

    /// Writes the report, which an error does not withhold.
    pub fn flush(&mut self) -> Result<(), Failure> {
        let Report { log, decisions, .. } = std::mem::take(&mut self.report);
        let _ = self.process.stderr.write_all(log.as_bytes());
        match self.flags.decisions.as_ref().zip(decisions) {
            Some((path, records)) => files::write(self.process, path, [&decision_log::write(records.iter())[..]]),
            None => Ok(()),
        }
    }

    pub fn halt(&self, source: &Source, errors: &[&Diagnostic]) -> Halt {
        // The verifier's findings often follow from each other, so the first are enough. A pass's errors do not.
        let shown = errors.iter().enumerate().filter(|(count, it)| *count < 50 || it.kind != ErrorKind::BadMachineCode);
        let failure = shown.map(|(_, error)| self.render(source, error)).collect();
        let is_refusal = errors.iter().all(|error| error.kind == ErrorKind::Unsupported);
        if is_refusal { Halt::Refused(failure) } else { Halt::Failed(failure) }
    }

    /// Tests that call llc match its `<unknown>:0:0:`, so for them the place follows in a note.
    fn render(&self, source: &Source, error: &Diagnostic) -> String {
        if self.process.name != "llc" || error.kind != ErrorKind::OutOfRegisters {
            return source.error(error);
        }
        let (place, excerpt) = source.locate(error.offset);
        let (headline, details) = error.message.split_once('\n').unwrap_or((&error.message, ""));
        format!("error: <unknown>:0:0: {headline}\n{place}: note: at this instruction\n{excerpt}{details}\n")
    }
}

/// Refuses a function that cannot be emitted, or that needs one of llc's passes that this run would pass over.
fn admit(function: &Function, emitter: Option<&Emitter>, stretch: Option<Stretch>) -> Result<(), Diagnostic> {
    emitter.map_or(Ok(()), |emitter| emitter.admit(function))?;
    let passes_over = |step| stretch.is_some_and(|stretch| stretch.includes(step));
    let Some(request) = known::requests(function).find(|request| passes_over(request.pass)) else {
        return Ok(());
    };
    let what = format!("{}, which the attribute {} asks for", request.work, request.attribute);
    Err(backend::refusal(function, None, &what))
}
