//! A target with its triple, processor and features settled.

use std::ops::Deref;

use super::features::Features;
use super::topics::{Answer, SETTLED, Topic};
use super::{ClassId, PhysReg, Target, Triple};

/// What a module's flags and the command line settle for all its functions.
#[derive(Clone, Copy, Default)]
pub struct ModuleSettings {
    /// The flag `override-stack-alignment`, which only x86 heeds.
    pub stack_alignment: Option<u64>,
    /// One of [`Triple::abis`], or nothing.
    pub abi: &'static str,
    pub has_debug_info: bool,
    /// Whether the code is known to be position-independent.
    pub is_pic: bool,
    /// Whether it finds its variables through a register, as with `-relocation-model=rwpi`.
    pub has_static_base: bool,
    /// Whether llc is to finish the code at `-O0`.
    pub is_unoptimized: bool,
}

#[derive(Clone, Copy)]
pub struct Subtarget {
    pub target: &'static Target,
    pub triple: Triple,
    pub(super) features: Features,
    /// The processor's number among the target's, if it is one of them.
    cpu: Option<u16>,
    /// Whether the lists leave [`Description::runtime_feature`] turned off.
    pub(super) forbids_runtime_feature: bool,
    pub module: ModuleSettings,
    /// By topic, to those of [`SETTLED`].
    pub(super) answers: [Answer; SETTLED.len()],
    /// The answer to [`Topic::Sizes`], which is read too often to be looked up.
    pub(super) sizes: &'static [[u16; 4]],
    /// Whether the tables have no answer to some topic, so that another subtarget's stands in.
    is_unknown: bool,
    /// Whether intervals get subranges. It starts as the target's default.
    pub tracks_lanes: bool,
}

impl Subtarget {
    /// An empty `cpu` is the triple's default, and an empty `tune_cpu` is `cpu`. Each of `feature_lists`
    /// reads like `+avx2,-fma`; the later wins.
    pub fn new(triple: Triple, cpu: &str, tune_cpu: &str, feature_lists: &[&str]) -> Subtarget {
        let target = triple.arch;
        let (default_cpu, default_features) = target.hooks.defaults(triple);
        let cpu = if cpu.is_empty() { default_cpu } else { cpu };
        let mut features = target.features.of_cpu(cpu, if tune_cpu.is_empty() { cpu } else { tune_cpu });
        if let Some(machine) = triple.machine() {
            // Each architecture has its own meaning for the generic processor.
            match cpu {
                "" | "generic" => features = machine.defaults,
                _ => features.add(&machine.implied),
            }
        }
        for list in
            [default_features, target.hooks.implied_features(triple, cpu, feature_lists)].iter().chain(feature_lists)
        {
            target.features.apply(&mut features, list);
        }
        let mut items = feature_lists.iter().flat_map(|list| list.split(','));
        let stated =
            target.description.runtime_feature.and_then(|name| items.rfind(|item| item.get(1..) == Some(name)));
        let mut subtarget = Subtarget {
            target,
            triple,
            features,
            cpu: target.cpu_names().find(cpu),
            forbids_runtime_feature: stated.is_some_and(|item| item.starts_with('-')),
            module: ModuleSettings::default(),
            answers: [Answer(0); SETTLED.len()],
            sizes: &[],
            is_unknown: false,
            tracks_lanes: false,
        };
        let variant = target.hooks.variant(&subtarget);
        for topic in SETTLED {
            let answer = target.topics.ask(topic, variant, &triple, &features);
            subtarget.is_unknown |= answer.is_none();
            subtarget.answers[topic as usize] = answer.unwrap_or_else(|| target.topics.any(topic));
        }
        subtarget.sizes = bytemuck::cast_slice(subtarget.settled(Topic::Sizes));
        subtarget.tracks_lanes = subtarget.tracks_lanes_by_default();
        subtarget
    }

    /// Whether the tables know this combination of triple, ABI and features. They lack those that LLVM rejects.
    pub fn is_known(&self) -> bool {
        let is_answered = |topic| self.answer(topic, self.triple.machine_name()).is_some();
        !self.is_unknown
            && (self.triple.machine.is_none() || [Topic::Reserved, Topic::Saved].into_iter().all(is_answered))
    }

    /// `enableSubRegLiveness`: whether intervals have subranges unless a flag says otherwise.
    pub fn tracks_lanes_by_default(&self) -> bool {
        self.settled(Topic::Code)[1] != 0
    }

    /// The first item of `feature_lists` with which rac cannot tell which registers a function has, and why.
    pub fn unjudged_feature<'l>(&self, feature_lists: &[&'l str]) -> Option<(&'l str, &'static str)> {
        feature_lists.iter().flat_map(|list| list.split(',')).find_map(|item| Some((item, self.unjudged(item)?)))
    }

    /// A feature that asks to reserve a register and is not in the tables. The llc of those tables ignores it.
    pub fn unknown_reservation<'l>(&self, feature_lists: [&'l str; 2]) -> Option<&'l str> {
        let mut items =
            feature_lists.into_iter().filter(|list| list.contains("+reserve-")).flat_map(|list| list.split(','));
        items.find(|item| item.starts_with("+reserve-") && self.feature_names().find(&item[1..]).is_none())
    }

    pub(super) fn has(&self, feature: &str) -> bool {
        let number = self.listed(feature, |target, name| target.feature_names().find(name));
        number.is_some_and(|number| self.features.has(number.into()))
    }

    /// What goes with the first of the features in `choices` that it has, or else zero or nothing.
    pub(super) fn by_feature<T: Copy + Default>(&self, choices: &[(&str, T)]) -> T {
        choices.iter().find(|(feature, _)| self.has(feature)).map_or(T::default(), |&(_, value)| value)
    }

    /// Empty for one that the target does not have.
    pub(super) fn cpu_name(&self) -> &'static str {
        self.cpu.map_or("", |number| self.cpu_names().get(number.into()))
    }

    /// Whether the processor has the feature before any list is applied.
    pub(super) fn cpu_has(&self, feature: &str) -> bool {
        self.target.features.has(&self.target.features.of_cpu(self.cpu_name(), ""), feature)
    }

    /// The name of the class that holds addresses. It is empty if LLVM names none.
    pub fn pointer_class(&self) -> &'static str {
        self.hooks.pointer_class(self)
    }

    /// `getPointerRegClass`.
    pub(super) fn listed_pointer_class(&self) -> &'static str {
        let class = self.settled(Topic::Code)[0];
        if class == u16::MAX { "" } else { self.class_name(ClassId(class)) }
    }
}

impl Target {
    /// What a hook means by `name`. The built-in tables have every such name, and those of another LLVM may not.
    pub(super) fn listed<T>(&self, name: &str, find: fn(&Target, &str) -> Option<T>) -> Option<T> {
        let found = find(self, name);
        debug_assert!(found.is_some() || !self.is_built_in(), "the built-in tables lack {name}");
        found
    }

    /// A register that a hook knows its target to have in every release of LLVM.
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
