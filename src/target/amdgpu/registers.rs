//! How many registers of each kind an AMDGPU function may use, and which hold its frame.

use super::Amdgpu;
use super::gpu::{Bounds, Gpu, attribute_numbers};
use crate::target::{FunctionFacts, InfoField, RegisterHooks, Reserved, Subtarget, System, VectorWidths};

/// The fields of `machineFunctionInfo` whose registers are set aside.
const RESERVING_FIELDS: [&str; 7] = [
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "longBranchReservedReg",
    "sgprForEXECCopy",
    "vgprForAGPRCopy",
    "wwmReservedRegs",
];

/// The fields of `argumentInfo` that the hardware fills before a kernel starts, with how many SGPRs each counts for.
const PRELOADED: [(&str, u32); 13] = [
    ("privateSegmentBuffer", 4),
    ("dispatchPtr", 2),
    ("queuePtr", 2),
    ("kernargSegmentPtr", 2),
    ("dispatchID", 2),
    ("flatScratchInit", 2),
    ("implicitBufferPtr", 2),
    ("LDSKernelId", 1),
    ("workGroupIDX", 1),
    ("workGroupIDY", 1),
    ("workGroupIDZ", 1),
    ("workGroupInfo", 1),
    ("privateSegmentWaveByteOffset", 1),
];

impl RegisterHooks for Amdgpu {
    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let gpu = Gpu::new(subtarget);
        let waves = gpu.waves(function);
        let budget = vector_budget(&gpu, function, waves);
        let (vectors, accumulators) = split_vector_budget(&gpu, function, budget);
        reserved.add_class_from("sgpr_32", scalar_budget(&gpu, function, waves) as usize);
        reserved.add_class_from("agpr_32", accumulators as usize);
        reserved.add_class_from("vgpr_32", vectors as usize);

        // What is written to these is lost. llc forgets to reserve them.
        reserved.add_named(["sgpr_null128", "sgpr_null256"]);
        // These stand for the registers of the frame until the function is given its own.
        reserved.add_named(["private_rsrc_reg", "fp_reg", "sp_reg"]);
        // Without a move between accumulators, a copy of one goes through a VGPR: the last, if none is named.
        let copies_through_vector = subtarget.has("mai-insts") && !subtarget.has("gfx90a-insts");
        if copies_through_vector && function.info_registers("vgprForAGPRCopy").is_empty() {
            reserved.add_run("vgpr0", budget.saturating_sub(1) as u16..budget as u16);
        }
        for key in RESERVING_FIELDS.into_iter().filter(|&key| copies_through_vector || key != "vgprForAGPRCopy") {
            for reg in function.info_registers(key) {
                reserved.add(reg);
            }
        }
        // A function that starts the stack finds it aligned as it likes.
        let starts_stack =
            function.info(&["isEntryFunction"]) == Some("true") || function.calling_convention().contains("cs_chain");
        if !starts_stack && function.wants_realigned_stack(subtarget) {
            reserved.add_named(["sgpr34"]);
        }
    }

    fn platform(&self, target: &Subtarget, _: bool) -> String {
        if target.has("gfx90a-insts") { "unified" } else { "base" }.into()
    }

    /// An unknown convention saves nothing, like a kernel.
    fn fallback_convention(&self, _: &Subtarget, convention: &str) -> &'static str {
        if matches!(convention, "fastcc" | "coldcc") { "" } else { "amdgpu_kernel" }
    }

    fn unjudged(&self, _: &Subtarget, feature: &str) -> Option<&'static str> {
        (feature == "+wavefrontsize16").then_some("no such processor has waves of 16 threads")
    }

    fn vector_widths(&self, _: &Subtarget) -> VectorWidths {
        VectorWidths { fixed: 1024, scalable: 0 }
    }

    fn info_field(&self, _: &Subtarget, parent: &str, key: &str) -> Option<InfoField> {
        let of = |class, placeholder| InfoField::RegisterOf { class, placeholder };
        Some(match (parent, key) {
            ("", "scratchRSrcReg") => of("sgpr_128", "private_rsrc_reg"),
            ("", "frameOffsetReg") => of("sgpr_32", "fp_reg"),
            ("", "stackPtrOffsetReg") => of("sgpr_32", "sp_reg"),
            ("", "vgprForAGPRCopy" | "sgprForEXECCopy" | "longBranchReservedReg") => InfoField::Register,
            ("", "wwmReservedRegs" | "spillPhysVGPRs") => InfoField::Register,
            ("", "scavengeFI") => InfoField::FrameIndex,
            ("privateSegmentBuffer", "reg") => of("sgpr_128", ""),
            ("dispatchPtr" | "queuePtr" | "kernargSegmentPtr" | "dispatchID" | "flatScratchInit", "reg") => {
                of("sreg_64", "")
            }
            ("implicitArgPtr" | "implicitBufferPtr", "reg") => of("sreg_64", ""),
            ("workItemIDX" | "workItemIDY" | "workItemIDZ", "reg") => of("vgpr_32", ""),
            (_, "reg") => of("sgpr_32", ""),
            _ => return None,
        })
    }
}

/// How many SGPRs the hardware takes for VCC, the XNACK mask and the address of flat scratch memory.
fn special_scalars(gpu: &Gpu, function: &dyn FunctionFacts) -> u32 {
    let subtarget = gpu.subtarget;
    let convention = function.calling_convention();
    let is_kernel = matches!(convention, "amdgpu_kernel" | "spir_kernel");
    let is_shader = matches!(convention.strip_prefix("amdgpu_"), Some("vs" | "ls" | "hs" | "es" | "gs" | "ps" | "cs"));
    let is_hosted = is_kernel
        && matches!(subtarget.triple.system, System::AmdHsa | System::Mesa)
        && function.attribute("amdgpu-no-flat-scratch-init").is_none();
    let uses_flat_scratch = subtarget.has("enable-flat-scratch") && subtarget.has("flat-scratch-insts");
    let sets_up_scratch =
        subtarget.has("flat-address-space") && (is_hosted || uses_flat_scratch && (is_kernel || is_shader));
    let has_scratch = sets_up_scratch || subtarget.has("architected-flat-scratch");
    let replays_faults = subtarget.has("xnack-support") && !subtarget.forbids_runtime_feature;
    match gpu.generation {
        10.. => 2,
        8.. if has_scratch => 6,
        7 if has_scratch => 4,
        0 if has_scratch && subtarget.triple.system == System::AmdHsa => 4,
        _ if replays_faults => 4,
        _ => 2,
    }
}

fn scalar_budget(gpu: &Gpu, function: &dyn FunctionFacts, waves: Bounds) -> u32 {
    let subtarget = gpu.subtarget;
    let special = special_scalars(gpu, function);
    let has_init_bug = subtarget.has("sgpr-init-bug");
    // The size of the file, its step of allocation, the most that a wave gets, and how many an instruction can name.
    let (total, granule, most, nameable) = match gpu.family {
        10.. => (800, 1, 108, 106),
        8.. => (800, 16, 112, 102),
        _ => (512, 8, if has_init_bug { 96 } else { 104 }, 104),
    };
    let nameable = if has_init_bug { 96 } else { nameable };
    let trap = if subtarget.has("trap-handler") { 16 } else { 0 };
    let share = |waves: u32| (total / waves).saturating_sub(trap) / granule * granule;
    let is_shared = gpu.family < 10;
    let available = if is_shared { share(waves.least).min(most) } else { most };
    // With fewer, more waves would fit than the function wants.
    let floor = if is_shared && waves.most < gpu.most_waves { (share(waves.most + 1) + 1).min(nameable) } else { 0 };
    let asked = attribute_numbers(function, "amdgpu-num-sgpr")[0].filter(|&count| count > special);
    let asked = asked.map(|count| count.max(preloaded_scalars(function)));
    let granted = asked.filter(|count| (floor..=available).contains(count)).unwrap_or(available);
    ((if has_init_bug { 96 } else { granted }) - special).min(nameable).min(if is_shared { available } else { most })
}

fn preloaded_scalars(function: &dyn FunctionFacts) -> u32 {
    let is_passed = |name| function.info(&["argumentInfo", name]).is_some();
    let arguments = function.info(&["numKernargPreloadSGPRs"]).and_then(|count| count.parse().ok());
    let arguments = arguments.filter(|_| is_passed("firstKernArgPreloadReg")).unwrap_or(0_u32);
    arguments.saturating_add(PRELOADED.iter().filter(|(name, _)| is_passed(name)).map(|(_, count)| count).sum())
}

/// How many vector registers the function may use. Where accumulators lie in the same file, they count too.
fn vector_budget(gpu: &Gpu, function: &dyn FunctionFacts, waves: Bounds) -> u32 {
    let subtarget = gpu.subtarget;
    let is_unified = subtarget.has("gfx90a-insts");
    let scale = 64 / gpu.narrowest_wave;
    let is_large = subtarget.has("allocate1_5xvgprs");
    let total = match gpu.generation {
        _ if is_unified => 512,
        ..10 => 256,
        _ => (if is_large { 768 } else { 512 }) * scale,
    };
    // A shader that asks for its registers while it runs gets at most eight blocks of them.
    let block = attribute_numbers(function, "amdgpu-dynamic-vgpr-block-size")[0].filter(|&size| size != 0);
    let (granule, nameable) = match block {
        _ if is_unified => (8, 512),
        Some(size) => (size, size.saturating_mul(8)),
        None if is_large => (12 * scale, nameable_vectors(gpu)),
        None => ((if subtarget.has("gfx10-3-insts") { 8 } else { 4 }) * scale, nameable_vectors(gpu)),
    };
    let share = |waves: u32| total / waves / granule * granule;
    let available = share(waves.least).min(nameable);
    let Some(asked) = attribute_numbers(function, "amdgpu-num-vgpr")[0].filter(|&count| count != available) else {
        return available;
    };
    // With fewer, more waves would fit than the function wants, or than fit when it takes all that it can name.
    let fewest_waves = (total / nameable.next_multiple_of(granule)).clamp(1, gpu.most_waves);
    let wanted = waves.most.max(fewest_waves);
    let is_free = share(wanted) == share(gpu.most_waves);
    let floor = if is_free { 0 } else { (1 + share(wanted + 1).min(share(wanted) - granule)).min(nameable) };
    asked.saturating_mul(if is_unified { 2 } else { 1 }).max(floor).min(available)
}

fn nameable_vectors(gpu: &Gpu) -> u32 {
    if gpu.subtarget.has("1024-addressable-vgprs") { 512 * 64 / gpu.narrowest_wave } else { 256 }
}

/// How many VGPRs and how many AGPRs a budget is good for.
fn split_vector_budget(gpu: &Gpu, function: &dyn FunctionFacts, budget: u32) -> (u32, u32) {
    let subtarget = gpu.subtarget;
    let has_accumulators = subtarget.has("mai-insts");
    if !subtarget.has("gfx90a-insts") {
        return (budget, if has_accumulators { budget } else { 0 });
    }
    let asked = match attribute_numbers(function, "amdgpu-agpr-alloc") {
        [None | Some(u32::MAX), _] => Bounds { least: budget / 2, most: budget / 2 },
        [Some(least), most] => Bounds { least: least.min(256).next_multiple_of(4), most: most.unwrap_or(u32::MAX) },
    };
    let vectors = budget.saturating_sub(asked.least).min(nameable_vectors(gpu));
    let accumulators = (budget - vectors).min(asked.most.max(asked.least));
    (vectors, if has_accumulators { accumulators } else { 0 })
}
