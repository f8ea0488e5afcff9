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
        match (subtarget.is_wave32(), subtarget.has("vgpr-align2")) {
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
        super::reserved::amdgpu::reserve(subtarget, function, reserved);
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
        if subtarget.reg_names().bytes(listed.0.into()) == b"vcc" && subtarget.is_wave32() {
            return subtarget.known_reg("vcc_lo");
        }
        listed
    }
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
