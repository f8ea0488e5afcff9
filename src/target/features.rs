//! Processors and the features that they have. The records come from `tools/extractor/subtargets.h`.

use bytemuck::{Pod, Zeroable};

use super::Target;
use super::table_file::{Lists, Names, TableFile};

#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Features([u64; 8]);

impl Features {
    pub(super) fn has(&self, feature: usize) -> bool {
        self.0[feature / 64] >> (feature % 64) & 1 != 0
    }

    pub(super) fn add(&mut self, other: &Features) {
        for (word, more) in self.0.iter_mut().zip(other.0) {
            *word |= more;
        }
    }
}

pub(super) struct Tables {
    names: Names,
    /// Each feature with all that it implies.
    implied: &'static [Features],
    cpu_names: Names,
    cpus: &'static [Features],
    tunings: &'static [Features],
    /// By feature, the registers that it reserves on a surveyed target.
    pub reserves: Lists,
    /// The attributes of a function that change a feature there, and each change, such as `+mips16`.
    attributes: [Names; 2],
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables {
            names: file.names("feature"),
            implied: file.section("feature"),
            cpu_names: file.names("cpu"),
            cpus: file.section("cpu"),
            tunings: file.section("cpu.tuning"),
            reserves: Lists(file.section("feature.reserves")),
            attributes: [file.names("attribute"), file.names("attribute.change")],
        }
    }

    /// An unknown processor has no features, as in llc.
    pub fn of_cpu(&self, cpu: &str, tune_cpu: &str) -> Features {
        let mut features = Features::default();
        for (name, table) in [(cpu, self.cpus), (tune_cpu, self.tunings)] {
            if let Some(number) = self.cpu_names.find(name) {
                features.add(&table[usize::from(number)]);
            }
        }
        features
    }

    /// Applies a list such as `+avx2,-fma` from the left. Unknown names change nothing, as in llc.
    pub fn apply(&self, features: &mut Features, list: &str) {
        for item in list.split(',') {
            let Some(feature) = self.names.find(item.trim_start_matches(['+', '-'])).map(usize::from) else { continue };
            if !item.starts_with('-') {
                features.add(&self.implied[feature]);
            } else if features.has(feature) {
                for dependent in (0..self.implied.len()).filter(|&other| self.implied[other].has(feature)) {
                    features.0[dependent / 64] &= !(1 << (dependent % 64));
                }
            }
        }
    }

    /// No processor has a feature that the tables' LLVM lacks.
    pub fn has(&self, features: &Features, name: &str) -> bool {
        self.names.find(name).is_some_and(|feature| features.has(feature.into()))
    }
}

impl Target {
    /// The list of features that a function gets from attributes other than `target-features`.
    pub fn features_of_attributes<'v>(&self, attribute: impl Fn(&str) -> Option<&'v str>) -> String {
        let [names, changes] = self.features.attributes;
        let holds = |(name, _): &(&str, &str)| attribute(name).is_some_and(|value| value != "false");
        names.iter().zip(changes.iter()).filter(holds).map(|(_, change)| change).collect::<Vec<_>>().join(",")
    }

    pub fn cpu_names(&self) -> &Names {
        &self.features.cpu_names
    }

    pub fn feature_names(&self) -> &Names {
        &self.features.names
    }
}
