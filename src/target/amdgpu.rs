//! Hooks for AMDGPU (GCN and later).

use super::triple::System;
use super::{
    Arg, ClassId, FunctionFacts, Hooks, InfoField, InstView, Meaning, Opcode, PhysReg, Props, RegisterFile, Reserved,
    Subtarget, Triple,
};

pub struct Amdgpu;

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

impl Hooks for Amdgpu {
    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        if triple.system == System::AmdHsa { ("generic-hsa", "+trap-handler") } else { ("generic", "") }
    }

    fn variant(&self, subtarget: &Subtarget) -> &'static str {
        match (is_wave32(subtarget), subtarget.has("vgpr-align2")) {
            (true, true) => "wave32-aligned",
            (true, false) => "wave32",
            (false, true) => "wave64-aligned",
            (false, false) if subtarget.has("mai-insts") => "wave64-mai",
            (false, false) => "wave64",
        }
    }

    fn tracks_lanes(&self) -> bool {
        true
    }

    fn is_per_thread(&self, subtarget: &Subtarget, class: ClassId) -> bool {
        let first = subtarget.members(class).first().map_or("", |&reg| subtarget.reg_name(reg));
        first.starts_with("vgpr") || first.starts_with("agpr")
    }

    fn pointer_class(&self, _: &Subtarget) -> &'static str {
        "vgpr_32"
    }

    fn register_files(&self) -> &'static [RegisterFile] {
        const fn halved(class: &'static str) -> RegisterFile {
            RegisterFile { keeps: 16, ..RegisterFile::plain(class) }
        }
        const FILES: &[RegisterFile] = &[halved("sreg_32"), halved("vgpr_32"), halved("agpr_32")];
        FILES
    }

    fn meaning(&self, subtarget: &Subtarget, inst: &InstView) -> Option<Meaning> {
        match (subtarget.opcode_name(inst.opcode), &inst.args[..]) {
            ("S_MOV_B32_term" | "S_MOV_B64_term", [_, Arg::Virt { .. } | Arg::Phys(_), ..]) => Some(Meaning::Move),
            ("S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32_e32", [_, Arg::Virt { .. } | Arg::Phys(_), ..]) => {
                Some(Meaning::Move)
            }
            ("S_MOV_B32" | "V_MOV_B32_e32" | "AV_MOV_B32_IMM_PSEUDO", [_, Arg::Imm(value), ..])
            | ("S_MOV_B64_IMM_PSEUDO" | "V_MOV_B64_PSEUDO", [_, Arg::Imm(value), ..]) => {
                Some(Meaning::Constant(*value))
            }
            (name, _) => {
                let stems = [("V_MADAK", "MAC"), ("V_MADMK", "MAC"), ("V_FMAAK", "FMAC"), ("V_FMAMK", "FMAC")];
                let (format, stem) = stems.iter().find_map(|(short, stem)| Some((name.strip_prefix(short)?, stem)))?;
                subtarget.opcode(&format!("V_{stem}{format}_e32")).map(Meaning::WithImmediate)
            }
        }
    }

    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let waves = least_waves(subtarget, function);
        let (vector, accumulator) = vector_budget(subtarget, function, waves);
        reserved.add_class_from("sgpr_32", scalar_budget(subtarget, function, waves));
        reserved.add_class_from("agpr_32", accumulator);
        let first_vector = subtarget.known_reg("vgpr0").0;
        (vector..1024).for_each(|number| reserved.add(PhysReg(first_vector + number as u16)));
        // Without a move between accumulators, a copy of one goes through the last vector register.
        let copies_through_vector = subtarget.has("mai-insts") && !subtarget.has("gfx90a-insts");
        if copies_through_vector && function.info_registers("vgprForAGPRCopy").is_empty() {
            reserved.add(PhysReg(first_vector + vector.saturating_sub(1) as u16));
        }
        // These stand for the registers of the frame until the function is given its own.
        ["private_rsrc_reg", "fp_reg", "sp_reg"].into_iter().for_each(|name| reserved.add(subtarget.known_reg(name)));
        let fields =
            ["scratchRSrcReg", "frameOffsetReg", "stackPtrOffsetReg", "longBranchReservedReg", "sgprForEXECCopy"];
        for key in fields.into_iter().chain(["vgprForAGPRCopy", "wwmReservedRegs"]) {
            function.info_registers(key).into_iter().for_each(|reg| reserved.add(reg));
        }
    }

    fn is_rematerializable(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        let desc = subtarget.desc(inst.opcode);
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !desc.is(Props::MAY_LOAD)
            && inst.args.len() == desc.operands().len() + desc.implicit_uses().len()
    }

    /// The lanes that `$exec` leaves out are not read later, so a vector move may run under another mask.
    fn is_ignorable_use(&self, subtarget: &Subtarget, opcode: Opcode, reg: PhysReg) -> bool {
        const VECTOR_ALU: u64 = 2;
        let desc = subtarget.desc(opcode);
        let is_lanewise = desc.target_flags() & VECTOR_ALU != 0 && !desc.is(Props::COMPARE | Props::CONVERGENT);
        is_lanewise && subtarget.reg_name(reg) == "exec"
    }

    fn immediate_mnemonic(&self, subtarget: &Subtarget, opcode: Opcode, value: i64) -> Option<String> {
        if subtarget.opcode_names().bytes(opcode.0.into()) != b"S_DELAY_ALU" {
            return None;
        }
        delay_mnemonic(value)
    }

    fn parse_immediate_mnemonic(&self, subtarget: &Subtarget, opcode: Opcode, text: &str) -> Option<i64> {
        (0..1 << 11).find(|&value| self.immediate_mnemonic(subtarget, opcode, value).as_deref() == Some(text))
    }

    fn default_info(&self) -> &'static [(&'static str, &'static str)] {
        INFO_FIELDS
    }

    fn info_field(&self, parent: &str, key: &str) -> Option<InfoField> {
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

    fn stack_ids(&self) -> &'static [&'static str] {
        &["sgpr-spill", "noalloc"]
    }

    fn address_spaces(&self) -> (u32, u32) {
        (5, 4)
    }

    fn register_flags(&self) -> &'static [&'static str] {
        &["WWM_REG"]
    }

    fn implicit_register(&self, subtarget: &Subtarget, listed: PhysReg) -> PhysReg {
        if subtarget.reg_names().bytes(listed.0.into()) == b"vcc" && is_wave32(subtarget) {
            return subtarget.known_reg("vcc_lo");
        }
        listed
    }
}

fn is_wave32(subtarget: &Subtarget) -> bool {
    subtarget.has("wavefrontsize32") || subtarget.has("gfx10-insts") && !subtarget.has("wavefrontsize64")
}

/// The numbers of an attribute such as `"amdgpu-waves-per-eu"="2,4"`.
fn attribute_number(function: &dyn FunctionFacts, name: &str, position: usize) -> Option<usize> {
    function.attribute(name)?.split(',').nth(position)?.trim().parse().ok()
}

/// How many waves must fit on one execution unit together. They share its registers.
fn least_waves(subtarget: &Subtarget, function: &dyn FunctionFacts) -> usize {
    let wave_size = if is_wave32(subtarget) { 32 } else { 64 };
    let is_shader = ["vs", "ls", "hs", "es", "gs", "ps"]
        .iter()
        .any(|stage| function.calling_convention().strip_prefix("amdgpu_") == Some(stage));
    let group = attribute_number(function, "amdgpu-flat-work-group-size", 1).unwrap_or(if is_shader {
        wave_size
    } else {
        1024
    });
    let units =
        if subtarget.has("gfx10-insts") && subtarget.has("cumode") && !subtarget.has("gfx1250-insts") { 2 } else { 4 };
    let implied = group.clamp(1, 1024).div_ceil(wave_size).div_ceil(units);
    implied.max(attribute_number(function, "amdgpu-waves-per-eu", 0).filter(|&waves| waves <= 20).unwrap_or(1))
}

/// How many SGPRs the hardware takes for VCC, the XNACK mask and the address of flat scratch memory.
fn special_scalars(subtarget: &Subtarget, function: &dyn FunctionFacts) -> usize {
    let is_hosted_kernel = matches!(function.calling_convention(), "amdgpu_kernel" | "spir_kernel")
        && matches!(subtarget.triple.system, System::AmdHsa | System::Mesa);
    let sets_up_scratch = is_hosted_kernel
        && subtarget.has("flat-address-space")
        && function.attribute("amdgpu-no-flat-scratch-init").is_none();
    let is_entry =
        function.calling_convention().starts_with("amdgpu_") && function.calling_convention() != "amdgpu_gfx";
    let has_scratch = sets_up_scratch
        || is_entry && subtarget.has("enable-flat-scratch")
        || subtarget.has("architected-flat-scratch");
    match () {
        () if subtarget.has("gfx10-insts") => 2,
        () if has_scratch && subtarget.has("gfx8-insts") => 6,
        () if has_scratch || subtarget.has("xnack-support") => 4,
        () => 2,
    }
}

fn scalar_budget(subtarget: &Subtarget, function: &dyn FunctionFacts, waves: usize) -> usize {
    let trap = if subtarget.has("trap-handler") { 16 } else { 0 };
    let special = special_scalars(subtarget, function);
    // What fits, and how many an instruction can name.
    let (available, nameable) = if subtarget.has("gfx10-insts") {
        (108, 106)
    } else if subtarget.has("sgpr-init-bug") {
        return 96 - special;
    } else if subtarget.has("gfx8-insts") {
        (((800 / waves - trap) / 16 * 16).min(112), ((800 / waves - trap) / 16 * 16).min(102))
    } else {
        (((512 / waves - trap) / 8 * 8).min(104), 104)
    };
    let requested =
        attribute_number(function, "amdgpu-num-sgpr", 0).filter(|&count| special < count && count <= available);
    (requested.unwrap_or(available) - special).min(nameable)
}

/// How many VGPRs and how many AGPRs the function may use.
fn vector_budget(subtarget: &Subtarget, function: &dyn FunctionFacts, waves: usize) -> (usize, usize) {
    let unified = subtarget.has("gfx90a-insts");
    let scale = if is_wave32(subtarget) { 2 } else { 1 };
    let (total, granule) = match () {
        () if unified => (512, 8),
        () if !subtarget.has("gfx10-insts") => (256, 4),
        () if subtarget.has("allocate1_5xvgprs") => (768 * scale, 12 * scale),
        () if subtarget.has("gfx10-3-insts") => (512 * scale, 8 * scale),
        () => (512 * scale, 4 * scale),
    };
    let nameable = if subtarget.has("1024-addressable-vgprs") {
        512 * scale
    } else if unified {
        512
    } else {
        256
    };
    let available = (total / waves / granule * granule).min(nameable);
    let requested =
        attribute_number(function, "amdgpu-num-vgpr", 0).map(|count| count.saturating_mul(if unified { 2 } else { 1 }));
    let budget = requested.filter(|count| (1..=available).contains(count)).unwrap_or(available);
    if !unified {
        return (budget, if subtarget.has("mai-insts") { budget } else { 0 });
    }
    let Some(wanted) = attribute_number(function, "amdgpu-agpr-alloc", 0) else { return (budget / 2, budget / 2) };
    let vector = (budget - wanted.min(256).next_multiple_of(4).min(budget)).min(256);
    (vector, (budget - vector).min(256))
}

/// The operand of `S_DELAY_ALU`: what the next instruction waits for, and what one a little later does.
fn delay_mnemonic(value: i64) -> Option<String> {
    let dependency = |code: i64| match code {
        0 => "NONE".to_string(),
        1..5 => format!("VALU_DEP_{code}"),
        5..8 => format!("TRANS32_DEP_{}", code - 4),
        _ => format!("SALU_CYCLE_{}", code - 8),
    };
    let first = format!(".id0_{}", dependency(value & 15));
    let distance = match (value >> 4 & 7, value >> 7) {
        (_, ..0 | 16..) => return None,
        (0, 0) => return Some(first),
        (0, _) => "SAME".to_string(),
        (1, _) => "NEXT".to_string(),
        (skip, _) => format!("SKIP_{}", skip - 1),
    };
    Some(format!("{first}_skip_{distance}_id1_{}", dependency(value >> 7)))
}
