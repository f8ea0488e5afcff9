//! A MIR file: the IR module, if it has one, and a YAML document for each function.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::read::{self, Fault};
use super::{Diagnostic, Function, Source, TargetChoice, position_in};
use crate::ir::{self, Ir, IrFunction};
use crate::target::{ModuleSettings, Subtarget, Triple};

/// Below this many bytes of functions, starting threads costs more than they save.
const PARALLEL_BYTES: usize = 100_000;

pub struct Module<'a> {
    pub(super) source: &'a str,
    pub choice: &'a TargetChoice,
    pub triple: Triple,
    pub triple_text: Cow<'a, str>,
    settings: ModuleSettings,
    pub(super) ir: Option<Arc<Ir<'a>>>,
    documents: Vec<&'a str>,
    function_names: OnceLock<FxHashSet<Cow<'a, str>>>,
    /// By where its document starts, what rac calls each function that has no name.
    unnamed: OnceLock<FxHashMap<usize, String>>,
    /// By the `target-cpu`, `tune-cpu` and `target-features` of a function, and the features that its other attributes
    /// give. Long feature lists are slow to apply.
    subtargets: Mutex<FxHashMap<([&'a str; 3], String), Subtarget>>,
}

impl<'a> Module<'a> {
    /// Finds the documents and indexes the IR. Functions are read by [`Module::map_functions`].
    pub fn open(source: &'a Source, choice: &'a TargetChoice) -> Result<Module<'a>, Vec<Diagnostic>> {
        let source = source.text();
        let (ir, documents) = read::split_documents(source).map_err(|fault| fault.locate(source))?;
        let ir = ir.map(Ir::index);
        let triple_text = choice.triple_text(ir.as_deref());
        let triple = choice.triple(&triple_text).map_err(|message| Fault::new(&triple_text, message).locate(source))?;
        let settings = choice.module_settings(&triple.abis(), ir.as_deref()).map_err(|fault| fault.locate(source))?;
        Ok(Module {
            source,
            choice,
            triple: triple.with_options(settings.abi, &choice.relocation_model(ir.as_deref())),
            triple_text,
            settings,
            ir,
            documents,
            function_names: OnceLock::new(),
            unnamed: OnceLock::new(),
            subtargets: Mutex::default(),
        })
    }

    /// Reads each function and hands it to `work`, in parallel. The results come in the order in which llc
    /// prints functions, which is the IR's. The error is the first in the file.
    pub fn map_functions<R: Send>(&self, work: impl Fn(Function<'a>) -> R + Sync) -> Result<Vec<R>, Vec<Diagnostic>> {
        self.read_all(false, work)
    }

    /// Like [`Module::map_functions`], but a name that rac does not know is no error: see [`Function::first_unknown`].
    pub fn map_any_functions<R: Send>(
        &self,
        work: impl Fn(Function<'a>) -> R + Sync,
    ) -> Result<Vec<R>, Vec<Diagnostic>> {
        self.read_all(true, work)
    }

    /// The major version of the LLVM that wrote the file, as far as its syntax shows, or else that of the tables.
    pub fn written_by(&self) -> u32 {
        let shown = self.map_any_functions(|function| function.written_by).unwrap_or_default();
        shown.into_iter().flatten().next().map_or(self.tables_version(), |syntax| syntax.0)
    }

    pub(super) fn tables_version(&self) -> u32 {
        self.triple.arch.llvm_major()
    }

    fn read_all<R: Send>(
        &self,
        takes_unknown: bool,
        work: impl Fn(Function<'a>) -> R + Sync,
    ) -> Result<Vec<R>, Vec<Diagnostic>> {
        let read_one = |document: &&'a str| {
            let function = read::function(self, document, takes_unknown).map_err(|fault| fault.locate(self.source))?;
            Ok((function.name.clone(), function.source_offset, work(function)))
        };
        let bytes: usize = self.documents.iter().map(|document| document.len()).sum();
        let outcomes: Vec<Result<_, Vec<Diagnostic>>> = if bytes < PARALLEL_BYTES || self.documents.len() == 1 {
            self.documents.iter().map(read_one).collect()
        } else {
            // The largest start first, so that no thread is left with one at the end.
            let mut by_size: Vec<_> = self.documents.iter().enumerate().collect();
            by_size.sort_by_key(|(_, document)| Reverse(document.len()));
            let mut done: Vec<_> =
                by_size.into_iter().par_bridge().map(|(position, document)| (position, read_one(document))).collect();
            done.sort_by_key(|&(position, _)| position);
            done.into_iter().map(|(_, outcome)| outcome).collect()
        };
        let mut seen = FxHashSet::default();
        let mut results = Vec::with_capacity(outcomes.len());
        for outcome in outcomes {
            let (name, offset, result) = outcome?;
            if !seen.insert(name.clone()) {
                let message = format!("redefinition of machine function '{name}'");
                return Err(vec![Diagnostic::at(Some(offset as usize), message)]);
            }
            results.push((self.ir_position(&name), result));
        }
        results.sort_by_key(|&(position, _)| position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// The names of the functions, in the order of the file.
    pub fn names_in_order(&self) -> Vec<String> {
        let name = |document: &&str| match read::function_name(document) {
            Some(name) if !name.is_empty() => name.into_owned(),
            _ => self.name_of_unnamed(document).unwrap_or_default(),
        };
        self.documents.iter().map(name).collect()
    }

    pub fn function_count(&self) -> usize {
        self.documents.len()
    }

    /// The text of the function at `position` in the file.
    pub fn document(&self, position: usize) -> &'a str {
        self.documents[position]
    }

    /// Reads that one function, whatever the others hold.
    pub fn read_function(&self, position: usize) -> Result<Function<'a>, Vec<Diagnostic>> {
        read::function(self, self.documents[position], true).map_err(|fault| fault.locate(self.source))
    }

    /// The embedded IR as it stands in the source, or nothing.
    pub fn ir_text(&self) -> &'a str {
        self.ir.as_ref().map_or("", |ir| ir.text)
    }

    pub fn source(&self) -> &'a str {
        self.source
    }

    pub fn ir(&self) -> Option<&Ir<'a>> {
        self.ir.as_deref()
    }

    /// How many functions come before `function` in the file.
    pub fn number_of(&self, function: &Function) -> u32 {
        let start = Some(function.source_offset as usize);
        self.documents.partition_point(|document| position_in(self.source, document) <= start).saturating_sub(1) as u32
    }

    /// Whether some document is the function `name`. A file without IR may refer to its own functions.
    pub(super) fn has_function(&self, name: &[u8]) -> bool {
        let names = self
            .function_names
            .get_or_init(|| self.documents.iter().filter_map(|document| read::function_name(document)).collect());
        std::str::from_utf8(name).is_ok_and(|name| names.contains(name))
    }

    /// llc prints an empty name for a function such as `@0`. rac calls it `@0`, and knows it by the order of the file.
    pub(super) fn name_of_unnamed(&self, document: &str) -> Option<String> {
        let ir = self.ir.as_ref()?;
        let unnamed = self.unnamed.get_or_init(|| {
            let numbers = ir.compiled_functions().into_iter().filter(|name| ir::names::is_number(name));
            let documents =
                self.documents.iter().filter(|document| read::function_name(document).as_deref() == Some(""));
            documents.zip(numbers).map(|(document, number)| (document.as_ptr().addr(), format!("@{number}"))).collect()
        });
        unnamed.get(&document.as_ptr().addr()).cloned()
    }

    fn ir_position(&self, name: &str) -> Option<usize> {
        let (ir, number) = (self.ir.as_ref()?, name.strip_prefix('@').filter(|rest| ir::names::is_number(rest)));
        ir.global(&ir::names::encode(name.as_bytes())).or_else(|| ir.global(number?))
    }

    pub fn ir_function(&self, name: &str) -> Option<IrFunction<'a>> {
        let function = match &self.ir {
            Some(ir) => ir.function(self.ir_position(name)?)?,
            None => IrFunction::placeholder(),
        };
        Some(function.with_defaults(&self.choice.attributes, self.choice.models))
    }

    /// As in llc, a function's own processor beats `-mcpu`, and `-mattr` beats its features.
    pub(super) fn subtarget(&self, function: &IrFunction<'a>) -> Result<Subtarget, Fault> {
        let key = ["target-cpu", "tune-cpu", "target-features"].map(|name| function.attribute(name).unwrap_or(""));
        let key = (key, self.triple.arch.features_of_attributes(|name| function.attribute(name)));
        let mut cache = self.subtargets.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(&known) = cache.get(&key) {
            return Ok(known);
        }
        let [cpu, tune_cpu, features] = key.0;
        let cpu = if cpu.is_empty() { &self.choice.cpu } else { cpu };
        let feature_lists = [features, &self.choice.features];
        let mut subtarget = Subtarget::new(self.triple, cpu, tune_cpu, &[features, &self.choice.features, &key.1]);
        if let Some((item, reason)) = subtarget.unjudged_feature(&feature_lists) {
            let message = format!("rac cannot tell which registers a function has with the feature '{item}': {reason}");
            return Err(Fault::new(item, message));
        }
        if !subtarget.is_known() {
            let (triple, version) = (&self.triple_text, self.triple.arch.label().version);
            let stated =
                [("processor", cpu), ("ABI", self.settings.abi), ("features", features), ("-mattr", feature_lists[1])];
            let stated: String = stated
                .iter()
                .filter(|it| !it.1.is_empty())
                .map(|(what, value)| format!(", {what} '{value}'"))
                .collect();
            let message = format!(
                "rac cannot tell which registers a function has for '{triple}'{stated}: \
                 the tables of LLVM {version} lack that combination, as they do any that LLVM rejects"
            );
            return Err(Fault::new(if features.is_empty() { triple } else { features }, message));
        }
        subtarget.module = self.settings;
        subtarget.tracks_lanes = self.choice.tracks_lanes.unwrap_or(subtarget.tracks_lanes);
        cache.insert(key, subtarget);
        Ok(subtarget)
    }

    pub(super) fn pointer_bits(&self, address_space: u32) -> u32 {
        ir::pointer_bits(self.triple.data_layout(), self.ir.as_ref().and_then(|ir| ir.data_layout), address_space)
    }
}
