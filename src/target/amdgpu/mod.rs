//! AMDGPU (GCN and later).

mod asm;
mod checker;
mod gpu;
mod instructions;
mod registers;
mod three_address;
mod waves;

use crate::target::table_file::include_tables;
use crate::target::{
    ClassId, Description, FunctionFacts, Hooks, RegisterFile, ResumeHooks, Resuming, Subtarget, System, Triple,
    TripleWords,
};
use gpu::is_wave32;

pub struct Amdgpu;

static DESCRIPTION: Description = Description {
    register_files: &[
        RegisterFile { keeps: 16, ..RegisterFile::plain("sreg_32") },
        RegisterFile { keeps: 16, per_lane: true, ..RegisterFile::plain("vgpr_32") },
        RegisterFile { keeps: 16, per_lane: true, ..RegisterFile::plain("agpr_32") },
    ],
    runtime_feature: Some("xnack"),
    default_info: INFO_FIELDS,
    allocation_fields: &[
        "hasSpilledSGPRs",
        "hasSpilledVGPRs",
        "longBranchReservedReg",
        "occupancy",
        "scavengeFI",
        "sgprForEXECCopy",
        "spillPhysVGPRs",
        "vgprForAGPRCopy",
        "wwmReservedRegs",
    ],
    whole_wave_field: "wwmReservedRegs",
    register_flags: &["WWM_REG"],
    resuming: Resuming {
        rounds: 3,
        loss_in_one_round: Some("llc saves SGPRs and whole-wave registers between its rounds of allocation"),
        ..Resuming::STUDIED
    },
    foreign_opcodes: &[
        ("ENTER_STRICT_W", "si-wqm"),
        ("S_WQM_", "si-wqm"),
        ("SI_EARLY_TERMINATE", "si-wqm"),
        ("SI_SPILL_S32_TO_VGPR", "si-lower-sgpr-spills"),
    ],
    lowered_opcodes: &[
        ("SI_IF", "si-lower-control-flow"),
        ("SI_END_CF", "si-lower-control-flow"),
        ("SI_LOOP", "si-lower-control-flow"),
        ("SI_KILL", "si-wqm"),
        ("SI_DEMOTE", "si-wqm"),
        ("SI_INIT_EXEC", "si-wqm"),
        ("SI_PS_LIVE", "si-wqm"),
        ("SI_LIVE_MASK", "si-wqm"),
        ("STRICT_W", "si-wqm"),
        ("SOFT_WQM", "si-wqm"),
        ("WQM", "si-wqm"),
    ],
    ..Description::new("amdgpu", include_tables!())
};

impl Hooks for Amdgpu {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        (words.arch == "amdgcn").then_some(plain)
    }

    fn layout_name(&self, _: Triple) -> &'static str {
        "amdgcn"
    }

    /// A list that asks for a size of wave turns off the processor's own.
    fn implied_features(&self, _: Triple, _: &str, lists: &[&str]) -> &'static str {
        let names = |text: &str| lists.iter().any(|list| list.contains(text));
        match (names("+wavefrontsize"), names("wavefrontsize32"), names("wavefrontsize64")) {
            (true, true, false) => "-wavefrontsize64",
            (true, false, true) => "-wavefrontsize32",
            _ => "",
        }
    }

    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        if triple.system == System::AmdHsa { ("generic-hsa", "+trap-handler") } else { ("generic", "") }
    }

    fn variant(&self, target: &Subtarget) -> &'static str {
        match (is_wave32(target), target.has("vgpr-align2") || target.has("gfx90a-insts")) {
            (true, true) => "wave32-aligned",
            (true, false) => "wave32",
            (false, true) => "wave64-aligned",
            (false, false) if target.has("mai-insts") => "wave64-mai",
            (false, false) => "wave64",
        }
    }

    fn pointer_class(&self, _: &Subtarget) -> &'static str {
        "vgpr_32"
    }
}

impl ResumeHooks for Amdgpu {
    fn loss_of_frame(&self, target: &Subtarget, function: &dyn FunctionFacts, _: bool) -> Option<&'static str> {
        let is_padded = target.has("user-sgpr-init16-bug") && is_wave32(target);
        (is_padded && function.calling_convention() == "amdgpu_kernel")
            .then_some("MIR does not count the user SGPRs that pad a kernel's on this processor")
    }

    fn loss_in_spills(&self, target: &Subtarget, function: &dyn FunctionFacts) -> Option<&'static str> {
        let has_spills = ["hasSpilledSGPRs", "hasSpilledVGPRs"].iter().any(|key| function.info(&[key]) == Some("true"));
        let pointers = function.info_registers("stackPtrOffsetReg");
        (has_spills && pointers.iter().all(|&reg| target.reg_name(reg) == "sp_reg"))
            .then_some("its spills have no stack pointer, since stackPtrOffsetReg is only a placeholder")
    }

    fn round_of(&self, target: &Subtarget, class: ClassId, flags: u8) -> usize {
        match target.is_per_thread(class) {
            false => 0,
            true if flags != 0 => 1,
            true => 2,
        }
    }
}

/// Those without a default are optional, or llc derives them from the function and the processor when it reads them.
const INFO_FIELDS: &[(&str, &str)] = &[
    ("explicitKernArgSize", "0"),
    ("maxKernArgAlign", "1"),
    ("ldsSize", "0"),
    ("gdsSize", "0"),
    ("dynLDSAlign", "1"),
    ("isEntryFunction", "false"),
    ("isChainFunction", "false"),
    ("noSignedZerosFPMath", "false"),
    ("memoryBound", "false"),
    ("waveLimiter", "false"),
    ("hasSpilledSGPRs", "false"),
    ("hasSpilledVGPRs", "false"),
    ("numWaveDispatchSGPRs", "0"),
    ("numWaveDispatchVGPRs", "0"),
    ("scratchRSrcReg", "'$private_rsrc_reg'"),
    ("frameOffsetReg", "'$fp_reg'"),
    ("stackPtrOffsetReg", "'$sp_reg'"),
    ("bytesInStackArgArea", "0"),
    ("returnsVoid", "true"),
    ("argumentInfo", ""),
    ("psInputAddr", "0"),
    ("psInputEnable", "0"),
    ("maxMemoryClusterDWords", "8"),
    ("mode", ""),
    ("highBitsOf32BitAddress", "0"),
    ("occupancy", ""),
    ("spillPhysVGPRs", ""),
    ("wwmReservedRegs", ""),
    ("scavengeFI", ""),
    ("vgprForAGPRCopy", ""),
    ("sgprForEXECCopy", "''"),
    ("longBranchReservedReg", "''"),
    ("hasInitWholeWave", "false"),
    ("dynamicVGPRBlockSize", ""),
    ("scratchReservedForDynamicVGPRs", "0"),
    ("numKernargPreloadSGPRs", "0"),
    ("isWholeWaveFunction", "false"),
];
