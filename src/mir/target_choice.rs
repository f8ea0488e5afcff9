//! Settles a module's target from the command line and the file.

use std::borrow::Cow;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use clap::ValueEnum;

use super::read::Fault;
use crate::ir::{Ir, Models};
use crate::target::{ModuleSettings, Target, Triple, normalize_triple};

/// Where tables other than the built-in ones come from. The command line supplies it, since it reads files.
pub trait TableSource: Debug + Send + Sync + RefUnwindSafe {
    /// The triple `text`, with the tables that it is to have. `None` if there are none for its architecture.
    fn triple(&self, text: &str) -> Result<Option<Triple>, String>;
}

/// What the command line says of the target. An empty string leaves the choice to the file.
#[derive(Clone, Debug, Default)]
pub struct TargetChoice {
    pub triple: String,
    /// It replaces the first word of the triple, wherever that comes from.
    pub arch: String,
    pub cpu: String,
    pub features: String,
    pub abi: String,
    /// `-enable-subreg-liveness`.
    pub tracks_lanes: Option<bool>,
    /// Attributes for the functions that lack them, as IR text.
    pub attributes: String,
    pub models: Models,
    /// `-O0`.
    pub is_unoptimized: bool,
    /// Whether the code is to be finished, and so is position-independent unless `models` say otherwise.
    pub is_to_finish: bool,
    /// The major version of LLVM to print for, where the tables may be another's. The classes in inline asm then keep the
    /// numbers that they were read with.
    pub syntax: Option<u32>,
    /// With none, there are only the built-in tables.
    pub tables: Option<Arc<dyn TableSource>>,
}

impl TargetChoice {
    pub(super) fn triple_text<'a>(&self, ir: Option<&Ir<'a>>) -> Cow<'a, str> {
        let triple = match ir.and_then(|ir| ir.triple).filter(|triple| !triple.is_empty()) {
            _ if !self.triple.is_empty() => normalize_triple(&self.triple).into(),
            in_file => Cow::Borrowed(in_file.unwrap_or("x86_64-unknown-linux-gnu")),
        };
        if self.arch.is_empty() {
            return triple;
        }
        format!("{}{}", self.arch, triple.find('-').map_or("", |dash| &triple[dash..])).into()
    }

    /// The target that a triple names.
    pub fn triple(&self, text: &str) -> Result<Triple, String> {
        let found = self.tables.as_ref().map_or_else(|| Ok(Triple::parse(text)), |tables| tables.triple(text))?;
        found.ok_or_else(|| {
            let known = Target::built_in().map(|target| target.label().target).collect::<Vec<_>>().join(", ");
            format!(
                "unable to get target for '{text}': rac has {known}; `rac target add LLVM_CONFIG TARGET` adds another"
            )
        })
    }

    /// As the flag spells it. It is empty where neither a flag nor the module has one.
    pub(super) fn relocation_model(&self, ir: Option<&Ir>) -> String {
        let model = ir.map_or(self.models, |ir| self.models.or_those_of(ir)).relocation_model;
        model.and_then(|model| model.to_possible_value()).map_or(String::new(), |value| value.get_name().into())
    }

    pub(super) fn module_settings(&self, abis: &[&'static str], ir: Option<&Ir>) -> Result<ModuleSettings, Fault> {
        let flag = |name| ir.and_then(|ir| ir.flag(name));
        let models = self.models;
        let mut settings = ModuleSettings {
            is_unoptimized: self.is_unoptimized,
            is_pic: models.is_pic() || self.is_to_finish && models.relocation_model.is_none(),
            has_static_base: models.has_static_base(),
            has_debug_info: ir.is_some_and(|ir| ir.list("!llvm.dbg.cu").next().is_some()),
            ..ModuleSettings::default()
        };
        if let Some(value) = flag("override-stack-alignment") {
            let bytes = value.parse::<u32>().ok();
            let Some(bytes) = bytes.filter(|bytes| *bytes == 0 || bytes.is_power_of_two()) else {
                return Err(Fault::new(value, "the module flag 'override-stack-alignment' must be a power of two"));
            };
            settings.stack_alignment = (bytes != 0).then_some(bytes.into());
        }
        if !abis.is_empty() {
            let abi = flag("target-abi").unwrap_or(&self.abi);
            if !self.abi.is_empty() && self.abi != abi {
                let message = format!("-target-abi option != target-abi module flag: '{}' and '{abi}'", self.abi);
                return Err(Fault::new(abi, message));
            }
            let Some(known) = abis.iter().copied().chain([""]).find(|&known| known == abi) else {
                let known = abis.join(", ");
                return Err(Fault::new(
                    abi,
                    format!("'{abi}' is not a recognized ABI for this target: rac has {known}"),
                ));
            };
            settings.abi = known;
        }
        Ok(settings)
    }
}
