//! The flags that choose the target and the passes, for every command that reads MIR or runs passes.

use std::sync::Arc;

use clap::{ArgAction, Args};
use rac_lit::Process;

use super::arguments::suggestion;
use super::llc_flags::LlcFlags;
use super::refusal_flags::RefusalFlags;
use super::registry;
use crate::ir::Models;
use crate::llvm::{Release, Store, Tables, Version, built_in_version};
use crate::mir::TargetChoice;
use crate::pass::{Pass, Pipeline, Traits, Tuning};
use crate::pipeline::{Allocator, Bound, Stretch, step_names};
use crate::support::command::Host;
use crate::target::Triple;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// The target triple [default: the file's, else x86-64]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture, in place of the triple's
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// Use the tables of this version of LLVM, as `rac target add` made them [default: the compiler's, else the built-in]
    #[arg(long, value_name = "VERSION", value_parser = Release::parse)]
    pub llvm: Option<Release>,
    /// The ABI, if the file names none
    #[arg(long, value_name = "ABI")]
    target_abi: Option<String>,
    /// The processor of the functions that name none
    #[arg(long, value_name = "CPU", value_parser = processor)]
    mcpu: Option<String>,
    /// Features to add or remove, as in +avx2,-fma
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Track the liveness of lanes [default: on AMDGPU and RISC-V]
    #[arg(long, alias = "aarch64-enable-subreg-liveness-tracking", value_name = "BOOL", action = ArgAction::Set)]
    enable_subreg_liveness: Option<bool>,
    /// Which of the functions that do not say so themselves keep a frame pointer
    #[arg(long, value_name = "WHICH", value_parser = ["all", "non-leaf", "non-leaf-no-reserve", "reserved", "none"])]
    frame_pointer: Option<String>,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    pub llc: LlcFlags,
}

/// What rac writes does not depend on the machine that it runs on.
fn processor(name: &str) -> Result<String, &'static str> {
    match name {
        "native" => Err("rac does not detect this machine's processor; `llc --version` prints its name as Host CPU"),
        _ => Ok(name.to_string()),
    }
}

impl TargetFlags {
    /// For a command that runs no compiler.
    pub fn choice(&self, process: &mut Process) -> TargetChoice {
        let tables = Tables { store: Store::of(Host::of(process)), release: self.llvm };
        let Some(release) = self.llvm.filter(|_| !tables.has_release()) else { return self.with_tables(tables) };
        let (program, own, advice) = (process.name, built_in_version(), "`rac target add LLVM_CONFIG` adds them");
        let _ =
            writeln!(process.stderr, "{program}: warning: using the tables of LLVM {own}, not {release}'s; {advice}");
        TargetChoice { syntax: Some(release.major()), ..self.with_tables(Tables { release: None, ..tables }) }
    }

    /// For one that reads what a compiler on LLVM `version` wrote, or writes for it. Only `--llvm` can give it the tables
    /// of another version.
    pub fn choice_for(&self, host: Host, version: Version) -> TargetChoice {
        let tables = Tables { store: Store::of(host), release: self.llvm.or(Some(version.into())) };
        let syntax = self.llvm.filter(|release| release.major() != version.major).map(|_| version.major);
        TargetChoice { syntax, ..self.with_tables(tables) }
    }

    fn with_tables(&self, tables: Tables) -> TargetChoice {
        let arch = self.march.as_deref().map(Triple::arch_of_flag);
        TargetChoice {
            syntax: None,
            is_unoptimized: false,
            is_to_finish: false,
            triple: self.mtriple.clone().unwrap_or_default(),
            arch: arch.unwrap_or_default().into(),
            abi: self.target_abi.clone().unwrap_or_default(),
            cpu: self.mcpu.clone().unwrap_or_default(),
            features: self.mattr.join(","),
            tracks_lanes: self.enable_subreg_liveness,
            attributes: self.frame_pointer.iter().map(|which| format!(" \"frame-pointer\"=\"{which}\"")).collect(),
            models: self.models,
            tables: Some(Arc::new(tables)),
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Passes")]
pub struct PassFlags {
    /// The passes to run, in order; `none` only reads and prints
    #[arg(long, visible_alias = "passes", value_name = "PASS,...", value_delimiter = ',')]
    run_pass: Vec<String>,
    /// Run the pipeline from this pass on
    #[arg(long, value_name = "PASS", conflicts_with_all = ["run_pass", "start_after"])]
    start_before: Option<String>,
    /// Run the pipeline from the pass after this one
    #[arg(long, value_name = "PASS", conflicts_with = "run_pass")]
    start_after: Option<String>,
    /// Stop the pipeline before this pass
    #[arg(long, value_name = "PASS", conflicts_with_all = ["run_pass", "stop_after"])]
    stop_before: Option<String>,
    /// Stop the pipeline after this pass
    #[arg(long, value_name = "PASS", conflicts_with = "run_pass")]
    stop_after: Option<String>,
    /// The pipeline's allocator [default: the one that a -start or -stop flag names, else greedy, or fast at -O0]
    #[arg(long, value_name = "ALLOCATOR")]
    regalloc: Option<Allocator>,
    /// Run the machine verifier after each pass; the input is always verified
    #[arg(long, visible_alias = "verify-each")]
    verify_machineinstrs: bool,
    /// Run the machine verifier, intervals included, after the coalescer
    #[arg(long)]
    verify_coalescing: bool,
    /// Prove after SSA exit, coalescing and allocation that the values are unchanged
    #[arg(long)]
    verify_regalloc: bool,
    /// Explain on stderr what the passes do
    #[arg(long, value_name = "TOPIC", value_delimiter = ',', value_parser = ["regalloc"])]
    debug_only: Vec<String>,
    /// Print each function to stderr before these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_before: Vec<String>,
    /// Print each function to stderr after these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print each function to stderr before every pass
    #[arg(long)]
    print_before_all: bool,
    /// Print each function to stderr after every pass
    #[arg(long)]
    print_after_all: bool,
    /// Limit those dumps and the explanations to these functions
    #[arg(long, value_name = "FUNCTION,...", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,
    #[command(flatten)]
    pub refusals: RefusalFlags,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    omissions: Omissions,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Leaving passes out of the pipeline, as in llc")]
struct Omissions {
    /// Leave out stack-slot-coloring
    #[arg(long)]
    disable_ssc: bool,
    /// Leave out machine-cp
    #[arg(long)]
    disable_copyprop: bool,
    /// Leave out postra-machine-sink
    #[arg(long)]
    disable_postra_machine_sink: bool,
    /// Run shrink-wrap
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    enable_shrink_wrap: bool,
    /// Leave out branch-folder
    #[arg(long)]
    disable_branch_fold: bool,
    /// Leave out tailduplication
    #[arg(long)]
    disable_tail_duplicate: bool,
    /// Leave out block-placement
    #[arg(long)]
    disable_block_placement: bool,
    /// Run x86-issue-vzero-upper
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    x86_use_vzeroupper: bool,
}

impl Omissions {
    fn omits(&self, pass: &Pass) -> bool {
        match pass.name {
            "stack-slot-coloring" => self.disable_ssc,
            "machine-cp" => self.disable_copyprop,
            "postra-machine-sink" => self.disable_postra_machine_sink,
            "shrink-wrap" => !self.enable_shrink_wrap,
            "branch-folder" => self.disable_branch_fold,
            "tailduplication" => self.disable_tail_duplicate,
            "block-placement" => self.disable_block_placement,
            "x86-issue-vzero-upper" => !self.x86_use_vzeroupper,
            _ => false,
        }
    }
}

impl PassFlags {
    /// `choice`, with what these flags say of how the code is compiled.
    pub fn complete(&self, choice: TargetChoice) -> TargetChoice {
        TargetChoice { is_unoptimized: self.tuning.level == 0, is_to_finish: self.as_stretch().is_some(), ..choice }
    }

    pub fn pipeline(&self) -> Result<Pipeline, String> {
        self.pipeline_over(None)
    }

    /// With `rest`, llc has run the start of the stretch that the flags ask for, and that is what is left.
    pub fn pipeline_over(&self, rest: Option<Stretch>) -> Result<Pipeline, String> {
        let chosen = |names: &[String], all: bool| -> Result<Vec<&'static str>, String> {
            let named = names.iter().map(|name| pass_named(name).map(|pass| pass.name));
            named.chain(registry::passes().filter(|_| all).map(|pass| Ok(pass.name))).collect()
        };
        let mut verify_after = chosen(&[], self.verify_machineinstrs)?;
        verify_after.extend(self.verify_coalescing.then_some("register-coalescer"));
        let passes = if self.run_pass.is_empty() { self.stretch_of_pipeline(rest)? } else { self.listed_passes()? };
        if let Some(forced) = self.tuning.steering.all().next()
            && !passes.iter().any(|pass| pass.traits.contains(Traits::ALLOCATES))
        {
            return Err(format!("{forced}: none of the passes is a register allocator"));
        }
        Ok(Pipeline {
            passes,
            tuning: self.tuning.clone(),
            refusals: self.refusals.refusals(chosen(&self.refusals.refuse_pass, false)?),
            verify_after,
            verify_regalloc: self.verify_regalloc,
            print_before: chosen(&self.print_before, self.print_before_all)?,
            print_after: chosen(&self.print_after, self.print_after_all)?,
            trace: !self.debug_only.is_empty(),
            records_decisions: false,
            watched: self.filter_print_funcs.clone(),
        })
    }

    /// The adaptors of `-passes`, as in `machine-function(verify)`, only say what rac always does.
    fn listed_passes(&self) -> Result<Vec<&'static Pass>, String> {
        let names =
            self.run_pass.iter().map(|name| name.rsplit('(').next().unwrap_or(name).trim_end_matches(')').trim());
        names.filter(|name| !matches!(*name, "none" | "no-op-machine-function")).map(pass_named).collect()
    }

    /// Whether the pipeline runs to its end, so that the result is code and not MIR.
    pub fn runs_to_end(&self) -> bool {
        self.run_pass.is_empty() && self.stop_before.is_none() && self.stop_after.is_none()
    }

    /// Whether any flag says which passes to run.
    pub fn names_passes(&self) -> bool {
        !self.runs_to_end() || self.start_before.is_some() || self.start_after.is_some() || self.regalloc.is_some()
    }

    /// Whether the passes are a stretch of the pipeline, and not a list.
    pub fn is_stretch(&self) -> bool {
        self.run_pass.is_empty()
    }

    /// The stretch of the pipeline that runs, if the passes are one.
    pub fn as_stretch(&self) -> Option<Stretch> {
        if self.is_stretch() { self.stretch().ok() } else { None }
    }

    /// The place of the first pass in `-run-pass` that has one.
    pub fn first_listed(&self) -> Option<Bound> {
        self.listed_passes().ok()?.into_iter().find_map(Bound::for_input_of)
    }

    fn stretch(&self) -> Result<Stretch, String> {
        let bound = |before: &Option<String>, after: &Option<String>| {
            let read = |text: &String| Bound::new(text, after.is_some()).ok_or_else(|| not_in_pipeline(text));
            before.as_ref().or(after.as_ref()).map(read).transpose()
        };
        let (start, stop) =
            (bound(&self.start_before, &self.start_after)?, bound(&self.stop_before, &self.stop_after)?);
        Ok(Stretch { start, stop, allocator: self.regalloc, optimizes: self.tuning.level > 0 })
    }

    fn stretch_of_pipeline(&self, rest: Option<Stretch>) -> Result<Vec<&'static Pass>, String> {
        let passes = rest.map_or_else(|| self.stretch(), Ok)?.passes()?;
        Ok(passes.into_iter().filter(|pass| !self.omissions.omits(pass)).collect())
    }
}

fn not_in_pipeline(text: &str) -> String {
    let name = text.split(',').next().unwrap_or(text);
    if registry::named(name).is_some() || step_names().any(|known| known == name) {
        format!("'{text}' is not part of the pipeline")
    } else {
        format!("\"{name}\" pass is not registered{} (--list-passes shows all)", suggestion(name, step_names()))
    }
}

fn pass_named(name: &str) -> Result<&'static Pass, String> {
    let near = || suggestion(name, registry::passes().flat_map(Pass::names));
    registry::named(name)
        .ok_or_else(|| format!("run-pass {name} is not registered{} (--list-passes shows all)", near()))
}
