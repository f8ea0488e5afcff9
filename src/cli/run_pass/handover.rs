//! A run that rac cannot make alone. llc runs the passes that rac lacks before allocation, between its rounds and
//! after it.

use rustc_hash::FxHashSet;

use super::legs::{Halt, Run};
use super::{FileType, Flags};
use crate::backend::resuming::{self, Amendments};
use crate::cli::input::Ir;
use crate::llvm::resume::{Code, Entry, Relay};
use crate::llvm::{Llc, PassRun, Stop};
use crate::mir::{Diagnostic, Function, Module, Properties, Source, TargetChoice, print};
use crate::pass::{Forced, Pipeline, Tuning};
use crate::pipeline::{self, Stretch};
use crate::support::ErrorKind;
use crate::support::command::Host;
use crate::target::{Opcode, Resuming, Stage};

/// The release of LLVM for which [`resuming::loss`] lists what MIR does not hold.
const STUDIED_VERSION: u32 = 22;
/// MIR has no way to print a label without a name.
const KEEPS_LABELS: &str = "-save-temp-labels";
/// A callee would save no registers, though its callers were allocated without knowing that.
const KEEPS_CONVENTIONS: &str = "-enable-ipra=false";
const CANNOT: &str = "llc cannot finish this file";
const SAY_WHERE: &str = "say where the file stands with -start-before";

/// Whether a stretch that starts from IR needs llc again, whatever the functions are. rac would not refuse it, but
/// would allocate in one round, or pass over a flag that may be meant for llc's later passes.
pub fn is_needed(flags: &Flags, stretch: Stretch, module: &Module) -> bool {
    stretch.allocates() && module.triple.description().resuming.rounds > 1
        || stretch.goes_past_allocation() && flags.target.llc.unknown_flag.is_some()
}

pub struct Handover<'h, 'r, 'p> {
    run: &'h mut Run<'r, 'p>,
    stretch: Stretch,
    resuming: &'static Resuming,
    choice: TargetChoice,
    /// What messages call the MIR that is passed on.
    name: String,
    /// Whether that is still the user's file.
    is_original: bool,
    amendments: Amendments,
    /// The opcodes that use spill slots in a compile that was tried out, if no others are known to be safe.
    tried_spills: Option<FxHashSet<Opcode>>,
}

impl<'h, 'r, 'p> Handover<'h, 'r, 'p> {
    pub fn new(run: &'h mut Run<'r, 'p>, stretch: Stretch, source: &Source, module: &Module) -> Self {
        let (resuming, name) = (&module.triple.description().resuming, source.name.to_string());
        let choice = module.choice.clone();
        Handover {
            run,
            stretch,
            resuming,
            choice,
            name,
            is_original: true,
            amendments: Amendments::default(),
            tried_spills: None,
        }
    }

    /// `outline` is that of `ir`.
    pub fn compile(mut self, ir: &Ir, outline: &Module) -> Result<(), Halt> {
        self.is_original = false;
        self.check_module(outline)?;
        let mut relay = self.safe(ir.relay(outline)?);
        let Entry { stop, rest, .. } = relay.route.entry(&self.stretch, true).map_err(|cause| self.refusal(&cause))?;
        let doubt = self.doubt(&ir.llc, outline)?;
        let mir = match self.without_base_registers(&mut relay, ir, &stop)? {
            Some(mir) => mir,
            None => relay.advance(ir.code, None, Some(&stop), &[KEEPS_LABELS]).map_err(|cause| ir.failure(&cause))?,
        };
        if let Some(doubt) = doubt.filter(|_| self.ends_in_llc()) {
            // A loss that has a name is told by that name.
            self.leg(&mir, None, self.first_stage(0), false)?;
            let theirs = relay.try_out(ir.code, KEEPS_LABELS).map_err(|cause| {
                self.refusal(&format!("{doubt}, and llc does not take up its own MIR as it left it: {cause}"))
            })?;
            if self.resuming.notes_spills {
                let opcodes = |function: Function| resuming::spills(&function).map(|it| function[it].opcode).collect();
                let opcodes: Vec<Vec<Opcode>> = self.survey(&theirs, opcodes)?;
                self.tried_spills = Some(opcodes.into_iter().flatten().collect());
            }
        }
        self.carry_on(relay, mir, rest, 0)
    }

    /// The MIR at `stop` of a compile that leaves out `localstackalloc`, if a frame is so large that the pass could fix
    /// the order of its objects. MIR would not say so, and llc has no flag against it.
    fn without_base_registers(&mut self, relay: &mut Relay, ir: &Ir, stop: &Stop) -> Result<Option<Vec<u8>>, Halt> {
        let pass = PassRun { name: "localstackalloc".to_string(), number: 0 };
        if !(self.resuming.shares_base_registers && self.ends_in_llc() && relay.route.precedes(&pass, stop)) {
            return Ok(None);
        }
        let mir = relay.advance(ir.code, None, Some(&Stop::Before(pass.clone())), &[KEEPS_LABELS]);
        let mir = mir.map_err(|cause| ir.failure(&cause))?;
        if !self.survey(&mir, |function| resuming::has_large_frame(&function))?.contains(&true) {
            return Ok(None);
        }
        let mir = self.leg(&mir, None, Stage::BeforeRounds, false)?;
        self.advance(relay, &mir, &Stop::After(pass), stop).map(Some)
    }

    /// `module` is the user's MIR.
    pub fn resume(mut self, source: &Source, module: &Module) -> Result<(), Halt> {
        self.check_module(module)?;
        if let Some(loss) = self.resuming.loss_in_one_round.filter(|_| !self.stretch.allocates() && self.ends_in_llc())
        {
            return Err(self.refusal(loss));
        }
        let flags = &self.run.flags.target.llc;
        let llc = match Llc::find(flags.llc.as_deref(), Host::of(self.run.process)) {
            Ok(llc) => llc,
            Err(cause) => {
                let round = self.stretch.start.filter(|bound| bound.run > 0).map_or(0, |_| self.resuming.rounds - 1);
                let checked = self.leg(source.text().as_bytes(), None, self.first_stage(round), false);
                checked.map_err(|halt| Halt::Refused(halt.after("")))?;
                return Err(Halt::Refused(format!("note: rac has llc finish such a file, but {cause}\n")));
            }
        };
        if let Some(doubt) = self.doubt(&llc, module)? {
            return Err(self.refusal(&format!("{doubt}; give rac the IR, on which it can try that out")));
        }
        let mut relay = self.safe(Relay::new(&llc, &flags.words, module).map_err(|cause| self.refusal(&cause))?);
        // Its data is then right however the file is linked, as rac's own is.
        if module.choice.models.relocation_model.is_none() {
            relay.flags.push("-relocation-model=pic".into());
        }
        let entry = relay.route.entry(&self.stretch, false).map_err(|cause| self.refusal(&cause))?;
        let round = relay.route.round_at(self.stretch.start);
        let mut mir = source.text().as_bytes().to_vec();
        if let Some(foreign) = entry.foreign {
            let Some(start) = self.stretch.start.map(|bound| relay.route.point_near(bound)) else {
                return Err(self.refusal(&format!("rac lacks {foreign}; {SAY_WHERE}")));
            };
            mir = self.leg(&mir, None, Stage::BeforeRounds, false)?;
            mir = self.advance(&mut relay, &mir, &start, &entry.stop)?;
        }
        self.carry_on(relay, mir, entry.rest, round)
    }

    /// `mir` stands at the start of `rest`, with the rounds before `first_round` behind it.
    fn carry_on(mut self, mut relay: Relay, mut mir: Vec<u8>, rest: Stretch, first_round: usize) -> Result<(), Halt> {
        let (rounds, mut pipeline) = (relay.route.round_count(), self.run.pipeline(Some(rest))?);
        if rounds != self.resuming.rounds {
            let known = self.resuming.rounds;
            return Err(self.refusal(&format!("llc allocates in {rounds} rounds, and rac knows of {known}")));
        }
        let (mut stage, mut start) = (self.first_stage(first_round), relay.route.after_allocation());
        if rest.allocates() {
            let (mut preparing, allocating) = pipeline::around_allocator(&pipeline.passes);
            for round in first_round..rounds - 1 {
                pipeline.passes = [std::mem::take(&mut preparing), pipeline::early_round()].concat();
                pipeline.tuning.round = Some(round);
                mir = self.leg(&mir, Some(&pipeline), stage, false)?;
                mir = relay.pass_round(&mir, round).map_err(|cause| self.refusal(&cause))?;
                (stage, pipeline.tuning.rounds_done) = (Stage::BetweenRounds, round + 1);
            }
            (pipeline.passes, pipeline.tuning.round) = ([preparing, allocating].concat(), None);
        } else if self.ends_in_llc() {
            pipeline.passes.clear();
            let point = rest.start.and_then(|bound| relay.route.point(bound));
            start = point.ok_or_else(|| self.refusal("llc cannot start at that pass"))?;
        }
        mir = self.leg(&mir, Some(&pipeline), stage, self.ends_in_llc())?;
        if self.ends_in_llc() {
            mir = self.conclude(&mut relay, mir, &start).map_err(|cause| self.refusal(&cause))?;
        }
        self.run.report.log += &relay.log;
        let is_wanted = self.run.flags.filetype != FileType::Null;
        Ok(self.run.finish(&pipeline, [&mir[..]].into_iter().filter(|_| is_wanted))?)
    }

    /// llc's last run.
    fn conclude(&self, relay: &mut Relay, mut mir: Vec<u8>, start: &Stop) -> Result<Vec<u8>, String> {
        let flags = self.run.flags;
        let stop = self.stretch.stop.map(|bound| relay.route.point(bound).ok_or("llc cannot stop at that pass"));
        if flags.code.strip_debug && stop.is_none() {
            mir = resuming::without_debug_info(&mir);
        }
        let mut words = self.amendments.flags.clone();
        words.extend(flags.filetype.flag().filter(|_| stop.is_none()));
        words.extend(flags.simplify_mir.then_some("-simplify-mir"));
        relay.advance(Code::Mir(&mir), Some(start), stop.transpose()?.as_ref(), &words)
    }

    fn advance(&self, relay: &mut Relay, mir: &[u8], start: &Stop, stop: &Stop) -> Result<Vec<u8>, Halt> {
        relay.advance(Code::Mir(mir), Some(start), Some(stop), &[KEEPS_LABELS]).map_err(|cause| self.refusal(&cause))
    }

    /// Runs the passes, if any, on MIR that has come to `stage`, and prints it so that llc can read it. It is refused
    /// if llc's last passes would be wrong about it.
    fn leg(&mut self, mir: &[u8], passes: Option<&Pipeline>, stage: Stage, is_last: bool) -> Result<Vec<u8>, Halt> {
        let (name, choice, flags) = (self.name.clone(), self.choice.clone(), self.run.flags);
        let source = Source::new(&name, mir)?;
        let module = Module::open(&source, &choice).map_err(|errors| source.read_errors(&errors))?;
        let (ends_in_llc, is_allocated) = (self.ends_in_llc(), !self.stretch.allocates());
        let is_unplaced = self.is_original && self.stretch.start.is_none();
        let admit = |function: &Function| {
            let loss = if ends_in_llc { resuming::loss(function, stage) } else { None };
            let has_variables =
                || function.all_insts().any(|inst| function.regs(inst).any(|it| it.reg.virt().is_some()));
            let misfit = match () {
                _ if is_unplaced && function.is(Properties::IS_SSA) && has_variables() => {
                    Some(format!("rac lacks llc's passes before detect-dead-lanes; {SAY_WHERE}"))
                }
                _ if is_last && is_allocated && has_variables() => Some("its registers are not allocated".to_string()),
                _ => passes.filter(|it| it.tuning.round.is_some()).and_then(|it| renumbered(function, &it.tuning)),
            };
            let loss = loss.or_else(|| misfit.map(|misfit| function.error(misfit)));
            loss.map_or(Ok(()), |loss| Err(refusal_for(loss)))
        };
        let tried_spills = self.tried_spills.as_ref();
        let produce = |function: &mut Function| {
            if let Some(loss) = resuming::loss_in_spills(function, tried_spills).filter(|_| ends_in_llc) {
                return Err(refusal_for(loss));
            }
            let amendments = resuming::amend(function, is_last);
            Ok((print::function(function, flags.simplify_mir && !ends_in_llc), amendments))
        };
        let idle = Pipeline { passes: Vec::new(), ..self.run.pipeline(Some(self.stretch))? };
        let functions = self.run.leg(&source, &module, passes.unwrap_or(&idle), admit, produce)?;
        for (_, (_, amendments)) in &functions {
            self.amendments.add(amendments);
        }
        let documents: Vec<_> = functions.iter().map(|(name, (text, _))| (name.as_str(), &text[..])).collect();
        let text = print::file(&module, &name, &documents).concat();
        if std::mem::take(&mut self.is_original) {
            self.name += " (as llc has changed it)";
        }
        Ok(self.amendments.with_directives(text))
    }

    /// The answer to `ask` for each function of `mir`.
    fn survey<Answer: Send>(&self, mir: &[u8], ask: impl Fn(Function) -> Answer + Sync) -> Result<Vec<Answer>, Halt> {
        let source = Source::new(&self.name, mir)?;
        let answers = Module::open(&source, &self.choice).and_then(|module| module.map_functions(ask));
        Ok(answers.map_err(|errors| source.read_errors(&errors))?)
    }

    fn safe<'l>(&self, mut relay: Relay<'l>) -> Relay<'l> {
        relay.flags.extend(self.resuming.flags.iter().chain([&KEEPS_CONVENTIONS]).map(Into::into));
        relay
    }

    fn ends_in_llc(&self) -> bool {
        self.stretch.goes_past_allocation()
    }

    fn first_stage(&self, round: usize) -> Stage {
        match round {
            _ if !self.stretch.allocates() => Stage::BeforeFrame,
            0 => Stage::BeforeRounds,
            _ => Stage::BetweenRounds,
        }
    }

    fn check_module(&self, module: &Module) -> Result<(), Halt> {
        module.triple.loss_on_resuming().filter(|_| self.ends_in_llc()).map_or(Ok(()), |loss| Err(self.refusal(loss)))
    }

    /// Why the list of what MIR does not hold may be too short for this compile.
    fn doubt(&self, llc: &Llc, module: &Module) -> Result<Option<String>, Halt> {
        let (version, triple) = (llc.version().map_err(|cause| self.refusal(&cause))?, &module.triple_text);
        let subject = match () {
            _ if version.major != STUDIED_VERSION => format!("with '{}', of LLVM {version}", llc.path.display()),
            _ if module.triple.arch.llvm_major() != STUDIED_VERSION => "with these tables".to_string(),
            _ if !self.resuming.is_studied => format!("on {triple}"),
            _ if self.run.flags.target.llc.unknown_flag.is_some() => "with these flags".to_string(),
            _ => return Ok(None),
        };
        Ok(Some(format!("rac does not know what MIR loses {subject}")))
    }

    fn refusal(&self, cause: &str) -> Halt {
        Halt::Refused(format!("{}: error: {CANNOT}: {cause}\n", self.name))
    }
}

/// Printing numbers the virtual registers densely, so a later round could take `-assign` for another value.
fn renumbered(function: &Function, tuning: &Tuning) -> Option<String> {
    let moves = |forced: &&Forced| {
        let position = function.vregs.position(|info| info.spelling == forced.value && info.name.is_empty());
        position.is_some_and(|reg| reg.index().to_string() != forced.value)
    };
    let forced = tuning.steering.of(&function.name).into_iter().find(moves)?;
    Some(format!("{forced} needs registers that are numbered as `rac -run-pass=none` prints them"))
}

fn refusal_for(loss: Diagnostic) -> Diagnostic {
    Diagnostic::at(loss.offset, Diagnostic::new(ErrorKind::Unsupported, format!("{CANNOT}: {}", loss.message)))
}
