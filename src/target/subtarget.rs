//! A target with its triple, processor and features settled.

use std::ops::Deref;

use super::features::Features;
use super::{PhysReg, Target, Triple};

#[derive(Clone, Copy)]
pub struct Subtarget {
    pub target: &'static Target,
    pub triple: Triple,
    pub(super) features: Features,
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
        for list in [default_features].iter().chain(feature_lists) {
            target.features.apply(&mut features, list);
        }
        let mut subtarget =
            Subtarget { target, triple, features, variant: 0, tracks_lanes: target.hooks.tracks_lanes() };
        let variant = target.features.variants.find(target.hooks.variant(&subtarget));
        subtarget.variant = variant.expect("the extractor probes every variant that a hook names").into();
        subtarget
    }

    pub(super) fn has(&self, feature: &str) -> bool {
        self.target.features.has(&self.features, feature)
    }

    pub(super) fn variant_count(&self) -> usize {
        self.target.features.variants.count()
    }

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
