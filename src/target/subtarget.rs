//! A target with its triple, processor and features settled.

use std::ops::Deref;

use super::features::Features;
use super::{Arch, PhysReg, Target, Triple};

/// What a module's flags and the command line settle for all its functions.
#[derive(Clone, Copy, Default)]
pub struct ModuleSettings {
    /// The flag `override-stack-alignment`, which only x86 heeds.
    pub stack_alignment: Option<u64>,
    /// One of [`ModuleSettings::ABIS`], or nothing.
    pub abi: &'static str,
    pub has_debug_info: bool,
}

impl ModuleSettings {
    /// The values of `target-abi` that change which registers a function has. All are RISC-V's.
    pub const ABIS: [&str; 8] = ["ilp32", "ilp32e", "ilp32f", "ilp32d", "lp64", "lp64e", "lp64f", "lp64d"];
}

#[derive(Clone, Copy)]
pub struct Subtarget {
    pub target: &'static Target,
    pub triple: Triple,
    pub(super) features: Features,
    /// The processor's number among the target's, if it is one of them.
    cpu: Option<u16>,
    /// Whether the lists leave AMDGPU's `xnack` turned off. One that they do not name may be on when the code runs.
    pub(super) forbids_xnack: bool,
    pub module: ModuleSettings,
    /// Which of the target's sets of class sizes and operand classes applies.
    pub(super) variant: usize,
    /// Whether intervals get subranges. It starts as the target's default.
    pub tracks_lanes: bool,
}

impl Subtarget {
    /// An empty `cpu` is the triple's default, and an empty `tune_cpu` is `cpu`. Each of `feature_lists`
    /// reads like `+avx2,-fma`; the later wins.
    pub fn new(triple: Triple, cpu: &str, tune_cpu: &str, feature_lists: &[&str]) -> Subtarget {
        let target = Target::of(triple.arch);
        let (default_cpu, default_features) = target.hooks.defaults(triple);
        let cpu = if cpu.is_empty() { default_cpu } else { cpu };
        let mut features = target.features.of_cpu(cpu, if tune_cpu.is_empty() { cpu } else { tune_cpu });
        for list in [default_features, super::reserved::gpu::other_wave_size(feature_lists)].iter().chain(feature_lists)
        {
            target.features.apply(&mut features, list);
        }
        let mut items = feature_lists.iter().flat_map(|list| list.split(','));
        let mut subtarget = Subtarget {
            target,
            triple,
            features,
            cpu: target.cpu_names().find(cpu),
            forbids_xnack: items.rfind(|item| item.get(1..) == Some("xnack")) == Some("-xnack"),
            module: ModuleSettings::default(),
            variant: 0,
            tracks_lanes: target.hooks.tracks_lanes(),
        };
        let variant = target.features.variants.find(target.hooks.variant(&subtarget));
        subtarget.variant = variant.expect("the extractor probes every variant that a hook names").into();
        subtarget
    }

    /// The first item of `feature_lists` with which rac cannot tell which registers a function has, and why.
    pub fn unjudged_feature<'l>(&self, feature_lists: &[&'l str]) -> Option<(&'l str, &'static str)> {
        let is_64_bit = self.triple.is_64_bit;
        feature_lists.iter().flat_map(|list| list.split(',')).find_map(|item| {
            let contradicts_triple = match (self.triple.arch, item) {
                (Arch::X86, "+64bit-mode" | "-64bit-mode") => self.has("64bit-mode") != is_64_bit,
                (Arch::X86, "+32bit-mode" | "+16bit-mode") => is_64_bit,
                (Arch::RiscV, "+64bit" | "-64bit") => self.has("64bit") != is_64_bit,
                _ => false,
            };
            if contradicts_triple {
                return Some((item, "it contradicts the triple"));
            }
            if item == "+wavefrontsize16" && self.triple.arch == Arch::Amdgpu {
                return Some((item, "no such processor has waves of 16 threads"));
            }
            let is_unknown = item.starts_with("+reserve-") && self.feature_names().find(&item[1..]).is_none();
            is_unknown.then_some((item, "LLVM 22 has no such feature"))
        })
    }

    pub(super) fn has(&self, feature: &str) -> bool {
        self.target.features.has(&self.features, feature)
    }

    /// Empty for one that the target does not have.
    pub(super) fn cpu_name(&self) -> &'static str {
        self.cpu.map_or("", |number| self.cpu_names().get(number.into()))
    }

    /// Whether the processor has the feature before any list is applied.
    pub(super) fn cpu_has(&self, feature: &str) -> bool {
        self.target.features.has(&self.target.features.of_cpu(self.cpu_name(), ""), feature)
    }

    pub(super) fn variant_count(&self) -> usize {
        self.target.features.variants.count()
    }
}

impl Target {
    /// A register that a hook knows its target to have.
    pub(super) fn known_reg(&self, name: &str) -> PhysReg {
        self.reg(name).unwrap_or_else(|| panic!("the target has no register {name}"))
    }
}

impl Deref for Subtarget {
    type Target = Target;

    fn deref(&self) -> &Target {
        self.target
    }
}
