//! The measures of an AMD GPU, and how many waves of a function it runs together.
//!
//! The waves on one execution unit share its registers, so the more of them must fit, the fewer registers each has.

use crate::target::{FunctionFacts, Subtarget};

/// The features that stand for a generation, newest first, with the first number of its processors' names.
const GENERATIONS: [(&str, u32); 7] = [
    ("gfx12", 12),
    ("gfx11", 11),
    ("gfx10", 10),
    ("gfx9", 9),
    ("volcanic-islands", 8),
    ("sea-islands", 7),
    ("southern-islands", 6),
];

const LARGEST_GROUP: u32 = 1024;

/// The least and the most of something.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub least: u32,
    pub most: u32,
}

pub struct Gpu<'s> {
    pub subtarget: &'s Subtarget,
    /// By the features, or 0 if they name none.
    pub generation: u32,
    /// The generation by the processor's name, whatever the features say.
    pub family: u32,
    /// Threads in a wave.
    wave_size: u32,
    /// The size for which the register file is measured. It is another only if the features name several.
    pub narrowest_wave: u32,
    /// Execution units in the compute unit that runs one work group.
    units: u32,
    /// Waves on one execution unit.
    pub most_waves: u32,
}

impl<'s> Gpu<'s> {
    pub fn new(subtarget: &'s Subtarget) -> Gpu<'s> {
        let generation = newest_generation(|feature| subtarget.has(feature));
        let family = match subtarget.cpu_name() {
            "generic" => 6,
            "generic-hsa" => 7,
            _ => newest_generation(|feature| subtarget.cpu_has(feature)),
        };
        let is_halved = generation >= 10 && subtarget.has("cumode") && !subtarget.has("gfx1250-insts");
        let most_waves = match generation {
            _ if subtarget.has("gfx90a-insts") => 8,
            ..10 => 10,
            _ if subtarget.has("gfx10-3-insts") => 16,
            _ => 20,
        };
        let wave_size = if is_wave32(subtarget) { 32 } else { 64 };
        let narrowest_wave = if subtarget.has("wavefrontsize32") { 32 } else { wave_size };
        let units = if is_halved { 2 } else { 4 };
        Gpu { subtarget, generation, family, wave_size, narrowest_wave, units, most_waves }
    }

    /// How many waves of `function` must fit on an execution unit, and how many are worth making room for.
    pub fn waves(&self, function: &dyn FunctionFacts) -> Bounds {
        let group = self.group_size(function);
        let most = self.most_resident_waves(group, attribute_numbers(function, "amdgpu-lds-size")[0].unwrap_or(0));
        // The largest group must fit on one compute unit.
        let least = group.most.div_ceil(self.narrowest_wave).div_ceil(self.units).min(most);
        let [asked_least, asked_most] = attribute_numbers(function, "amdgpu-waves-per-eu");
        let asked = Bounds { least: asked_least.unwrap_or(1), most: asked_most.unwrap_or(self.most_waves) };
        // A request that cannot be met is ignored as a whole.
        if (least..=most.min(asked.most)).contains(&asked.least) && asked.most <= self.most_waves {
            Bounds { least: asked.least, most: asked.most.min(most) }
        } else {
            Bounds { least, most }
        }
    }

    /// Threads in a work group.
    fn group_size(&self, function: &dyn FunctionFacts) -> Bounds {
        let stage = function.calling_convention().strip_prefix("amdgpu_");
        let is_one_wave = matches!(stage, Some("vs" | "ls" | "hs" | "es" | "gs" | "ps"));
        match attribute_numbers(function, "amdgpu-flat-work-group-size") {
            [Some(least @ 1..), Some(most @ ..=LARGEST_GROUP)] if least <= most => Bounds { least, most },
            _ => Bounds { least: 1, most: if is_one_wave { self.wave_size } else { LARGEST_GROUP } },
        }
    }

    /// The most waves that an execution unit gets from groups that each take `shared_bytes` of local memory.
    fn most_resident_waves(&self, group: Bounds, shared_bytes: u32) -> u32 {
        let groups_in_memory = self.local_memory() / shared_bytes.max(1);
        if groups_in_memory == 0 {
            return 1;
        }
        let slots = self.most_waves * self.units;
        let barriers = if self.generation >= 10 && !self.subtarget.has("cumode") { 32 } else { 16 };
        let groups = |threads: u32| match threads.div_ceil(self.narrowest_wave) {
            // A group of one wave needs no barrier.
            1 => slots.min(groups_in_memory),
            waves => (slots / waves).min(barriers).min(groups_in_memory),
        };
        let [small, large] = [group.least, group.most].map(|threads| threads.div_ceil(self.wave_size));
        let [small_groups, large_groups] = [group.least, group.most].map(groups);
        let resident = if large_groups * large >= small_groups * small {
            large_groups * large
        } else {
            // As many groups as of the smallest size, each as large as then fits.
            small_groups * large.min(slots / small_groups)
        };
        resident.div_ceil(self.units).clamp(1, self.most_waves)
    }

    /// The bytes that the groups on one compute unit share.
    fn local_memory(&self) -> u32 {
        let has = |bytes: &u32| self.subtarget.has(&format!("addressablelocalmemorysize{bytes}"));
        let addressable = [32_768, 65_536, 163_840, 327_680].into_iter().find(has).unwrap_or(32_768);
        if self.generation >= 10 && !self.subtarget.has("cumode") { 2 * addressable } else { addressable }
    }
}

/// The numbers of an attribute such as `"amdgpu-waves-per-eu"="2,4"`.
pub fn attribute_numbers(function: &dyn FunctionFacts, name: &str) -> [Option<u32>; 2] {
    let mut items = function.attribute(name).unwrap_or("").split(',');
    std::array::from_fn(|_| {
        let item = items.next()?.trim();
        // LLVM reads a number as C does.
        let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0o", 8), ("0", 8)];
        let prefixed = prefixes.iter().find_map(|&(prefix, radix)| Some((item.strip_prefix(prefix)?, radix)));
        let (digits, radix) = prefixed.filter(|(digits, _)| !digits.is_empty()).unwrap_or((item, 10));
        u32::from_str_radix(digits, radix).ok()
    })
}

fn newest_generation(has: impl Fn(&str) -> bool) -> u32 {
    GENERATIONS.iter().find(|(feature, _)| has(feature)).map_or(0, |&(_, number)| number)
}

pub fn is_wave32(target: &Subtarget) -> bool {
    !target.has("wavefrontsize64") && ["wavefrontsize32", "gfx10", "gfx11", "gfx12"].iter().any(|it| target.has(it))
}
