//! AMDGPU: tuples of up to four lanes with overlapping parts, in a scalar and a vector bank, and divergent control flow.

use super::Form;
use super::divergence::Divergence;
use super::machine::{Class, Machine, Part};

const fn single(index: usize, class: &'static str) -> Part {
    Part(["sub0", "sub1", "sub2", "sub3"][index], class, 1 << index)
}

const fn pair(first: usize, class: &'static str) -> Part {
    Part(["sub0_sub1", "sub1_sub2", "sub2_sub3"][first], class, 0b11 << first)
}

const V: &str = "vgpr_32";
const S: &str = "sgpr_32";

const SREG_32: Class = Class {
    name: "sreg_32",
    within: &[],
    lanes: 0b1,
    parts: &[],
    source: "S_MOV_B32 {imm}",
    sink: r#"INLINEASM &"", 1, 9, {use sreg_32}"#,
};
const SREG_64: Class = Class {
    name: "sreg_64",
    within: &[],
    lanes: 0b11,
    parts: &[single(0, "sreg_32"), single(1, "sreg_32")],
    source: "S_MOV_B64 {imm}",
    sink: r#"INLINEASM &"", 1, 9, {use sreg_64}"#,
};

const CLASSES: &[Class] = &[
    SREG_32,
    Class { name: S, within: &["sreg_32"], ..SREG_32 },
    SREG_64,
    Class { name: "sreg_64_xexec", within: &["sreg_64"], parts: &[], ..SREG_64 },
    Class { name: "sgpr_64", within: &["sreg_64", "sreg_64_xexec"], parts: &[single(0, S), single(1, S)], ..SREG_64 },
    Class {
        name: "sgpr_128",
        within: &[],
        lanes: 0b1111,
        parts: &[single(0, S), single(1, S), single(2, S), single(3, S), pair(0, "sgpr_64"), pair(2, "sgpr_64")],
        source: "S_LOAD_DWORDX4_IMM {use sgpr_64}, 32, 0 :: (load (s128), addrspace 4)",
        sink: r#"INLINEASM &"", 1, 9, {use sgpr_128}"#,
    },
    Class {
        name: V,
        source: "V_MOV_B32_e32 {imm}, implicit $exec",
        sink: "GLOBAL_STORE_DWORD {use vreg_64}, {use vgpr_32}, {imm}, 0, implicit $exec",
        ..SREG_32
    },
    Class {
        name: "vgpr_32+WWM_REG",
        source: "IMPLICIT_DEF",
        sink: "{new sgpr_32} = SI_RESTORE_S32_FROM_VGPR {use vgpr_32+WWM_REG}, 1
               INLINEASM &\"\", 1, 9, {first}",
        ..SREG_32
    },
    Class {
        name: "vreg_64",
        parts: &[single(0, V), single(1, V)],
        source: "V_MOV_B64_PSEUDO {imm}, implicit $exec",
        sink: "GLOBAL_STORE_DWORDX2 {use vreg_64}, {use vreg_64}, {imm}, 0, implicit $exec",
        ..SREG_64
    },
    Class {
        name: "vreg_96",
        within: &[],
        lanes: 0b111,
        parts: &[single(0, V), single(1, V), single(2, V), pair(0, "vreg_64"), pair(1, "vreg_64")],
        source: "GLOBAL_LOAD_DWORDX3 {use vreg_64}, {imm}, 0, implicit $exec",
        sink: "GLOBAL_STORE_DWORDX3 {use vreg_64}, {use vreg_96}, {imm}, 0, implicit $exec",
    },
    Class {
        name: "vreg_128",
        within: &[],
        lanes: 0b1111,
        parts: &[
            single(0, V),
            single(1, V),
            single(2, V),
            single(3, V),
            pair(0, "vreg_64"),
            pair(1, "vreg_64"),
            pair(2, "vreg_64"),
            Part("sub0_sub1_sub2", "vreg_96", 0b111),
            Part("sub1_sub2_sub3", "vreg_96", 0b1110),
        ],
        source: "GLOBAL_LOAD_DWORDX4 {use vreg_64}, {imm}, 0, implicit $exec",
        sink: "GLOBAL_STORE_DWORDX4 {use vreg_64}, {use vreg_128}, {imm}, 0, implicit $exec",
    },
];

const OPERATIONS: &[&str] = &[
    "{def sreg_32} = S_MOV_B32 {imm}",
    "{def sreg_64} = S_MOV_B64 {imm}",
    "{def vgpr_32} = V_MOV_B32_e32 {imm}, implicit $exec",
    "{def sreg_32} = S_ADD_U32 {use sreg_32}, {use sreg_32}, implicit-def dead $scc",
    "{def sreg_64} = S_AND_B64 {use sreg_64}, {use sreg_64}, implicit-def dead $scc",
    "{def sreg_32} = S_BITSET1_B32 {imm}, {tied sreg_32}",
    "{def sgpr_128} = S_LOAD_DWORDX4_IMM {use sgpr_64}, 16, 0 :: (load (s128), addrspace 4)",
    "{def sgpr_32} = V_READFIRSTLANE_B32 {use vgpr_32}, implicit $exec",
    "{def vgpr_32} = V_ADD_U32_e32 {use vgpr_32}, {use vgpr_32}, implicit $exec",
    "{def vgpr_32} = V_SUB_U32_e32 {use sreg_32}, {use vgpr_32}, implicit $exec",
    "{def vgpr_32} = V_MAC_F32_e32 {use vgpr_32}, {use vgpr_32}, {tied vgpr_32}, implicit $mode, implicit $exec",
    "{def vreg_64} = V_LSHLREV_B64_e64 {use vgpr_32}, {use vreg_64}, implicit $exec",
    "{def vgpr_32}, {def sgpr_64} = V_ADD_CO_U32_e64 {use vgpr_32}, {use vgpr_32}, 0, implicit $exec",
    "early-clobber {new vreg_64} = V_MQSAD_PK_U16_U8_e64 {use vreg_64}, {use vgpr_32}, {use vreg_64}, 0, implicit $exec",
    "{def vreg_64} = GLOBAL_LOAD_DWORDX2 {use vreg_64}, {imm}, 0, implicit $exec :: (load (s64), addrspace 1)",
    "{def vreg_128} = GLOBAL_LOAD_DWORDX4 {use vreg_64}, {imm}, 0, implicit $exec :: (load (s128), addrspace 1)",
    "early-clobber {new vgpr_32} = V_NOT_B32_e32 {use vgpr_32}, implicit $exec [ ; \
       {new vreg_64} = V_LSHLREV_B64_e64 {use vgpr_32}, {use vreg_64}, implicit $exec ; ]
     INLINEASM &\"\", 1, 9, {second}",
    "{def vgpr_32} = COPY {use sreg_32}",
    "{def vreg_64} = COPY {use sreg_64}",
    "{def vreg_128} = COPY {use sgpr_128}",
    "{def sreg_64} = COPY $exec",
    "S_NOP 0, implicit {use sreg_64}",
    "$m0 = COPY {use sreg_32}
     S_SENDMSG 1, implicit $exec, implicit $m0",
    r#"INLINEASM &"", 1, 10, def {def vreg_64}, 11, def early-clobber {new vgpr_32}, 2147483657, {tied vreg_64}(tied-def 3)"#,
    "$vgpr0_vgpr1 = COPY {use vreg_64}
     dead $sgpr30_sgpr31 = SI_CALL {use sgpr_64}, 0, csr_amdgpu, implicit $vgpr0_vgpr1, implicit-def $vgpr0
     {def vgpr_32} = COPY $vgpr0",
];

const SSA_OPERATIONS: &[&str] = &[
    "{def vreg_64} = REG_SEQUENCE {use vgpr_32}, %subreg.sub0, {use vgpr_32}, %subreg.sub1",
    "{def sgpr_64} = REG_SEQUENCE {use sgpr_32}, %subreg.sub1, {use sgpr_32}, %subreg.sub0",
    "{def vreg_96} = REG_SEQUENCE {use vgpr_32}, %subreg.sub0, {use vreg_64}, %subreg.sub1_sub2",
    "{def vreg_128} = REG_SEQUENCE {use vreg_64}, %subreg.sub0_sub1, {use vreg_64}, %subreg.sub2_sub3",
    "{def vreg_128} = REG_SEQUENCE {use vgpr_32}, %subreg.sub3, {use vgpr_32}, %subreg.sub1",
    "{def sgpr_128} = REG_SEQUENCE {use sgpr_64}, %subreg.sub0_sub1, {use sgpr_32}, %subreg.sub2",
    "{def vreg_128} = INSERT_SUBREG {use vreg_128}, {use vreg_64}, %subreg.sub1_sub2",
    "{def vreg_64} = INSERT_SUBREG {use vreg_64}, {use vgpr_32}, %subreg.sub1",
];

/// Scalars that wait in the lanes of a vector register, as llc spills them.
const WHOLE_WAVE: &[&str] = &[
    "{def vgpr_32+WWM_REG} = SI_SPILL_S32_TO_VGPR {use sgpr_32}, 1, {tied vgpr_32+WWM_REG}",
    "{def vgpr_32+WWM_REG} = SI_SPILL_S32_TO_VGPR {use sgpr_32}, 1, {tied vgpr_32+WWM_REG}",
    "{def vgpr_32+WWM_REG} = SI_SPILL_S32_TO_VGPR {use sgpr_32}, 2, {tied vgpr_32+WWM_REG}",
    "{def sgpr_32} = SI_RESTORE_S32_FROM_VGPR {use vgpr_32+WWM_REG}, 1",
    "{def sgpr_32} = SI_RESTORE_S32_FROM_VGPR {use vgpr_32+WWM_REG}, 2",
];

/// A section that runs with all lanes on, and whose result is read in a lane that may be off.
macro_rules! section {
    ($input:literal) => {
        concat!(
            "{set saved# sreg_64_xexec} = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def dead $scc, \
               implicit $exec
             {set filled# vgpr_32} = V_SET_INACTIVE_B32 0, ",
            $input,
            ", 0, 0, {get saved# sreg_64_xexec}, implicit $exec
             {set sum# vgpr_32} = V_ADD_U32_e32 {use sreg_32}, {get filled# vgpr_32}, implicit $exec
             $exec = EXIT_STRICT_WWM {get saved# sreg_64_xexec}
             {def sgpr_32} = V_READLANE_B32 {get sum# vgpr_32}, 3
             {def vgpr_32} = V_MOV_B32_e32 {get sum# vgpr_32}, implicit $exec"
        )
    };
}

/// llc writes sections after the coalescer. They read only one vector that lives long, since rac cannot spill a tuple
/// that a section reads, and refuses a function that has too many across a call.
const SECTIONS: &[&str] = &[
    section!("{argument}"),
    concat!("{set input# vgpr_32} = V_NOT_B32_e32 {use vgpr_32}, implicit $exec\n", section!("{get input# vgpr_32}")),
];

/// Conversions that could be rematerialized, but for the rounding mode that changes between them.
const ROUNDING: &[&str] = &[
    "{def vgpr_32} = nofpexcept V_CVT_F32_I32_e32 {imm}, implicit $mode, implicit $exec",
    "{def vgpr_32} = nofpexcept V_CVT_F32_I32_e32 {use vgpr_32}, implicit $mode, implicit $exec",
    "S_SETREG_IMM32_B32 {imm}, 2049, implicit-def $mode, implicit $mode",
];

/// What llc's `si-lower-control-flow` writes.
const DIVERGENCE: Divergence = Divergence {
    test: "{new vgpr_32} = GLOBAL_LOAD_DWORD {use vreg_64}, 0, 0, implicit $exec :: (volatile load (s32), addrspace 1)
           {set condition# sreg_64} = V_CMP_LT_I32_e64 {first}, 0, implicit $exec",
    if_closing: "{set all# sreg_64} = COPY $exec, implicit-def $exec
        {set taken# sreg_64} = S_AND_B64 {get all# sreg_64}, {get condition# sreg_64}, implicit-def dead $scc
        {set rest# sreg_64} = S_XOR_B64 {get taken# sreg_64}, {get all# sreg_64}, implicit-def dead $scc",
    if_leaving: "$exec = S_MOV_B64_term {get taken# sreg_64}
        S_CBRANCH_EXECZ {target}, implicit $exec",
    else_opening: "{set done# sreg_64} = S_OR_SAVEEXEC_B64 {get rest^ sreg_64}, implicit-def $exec, \
        implicit-def $scc, implicit $exec",
    else_closing: "{set rest# sreg_64} = S_AND_B64 $exec, {get done# sreg_64}, implicit-def $scc",
    else_leaving: "$exec = S_XOR_B64_term $exec, {get rest# sreg_64}, implicit-def $scc
        S_CBRANCH_EXECZ {target}, implicit $exec",
    preheader_closing: "{set rest# sreg_64} = S_MOV_B64 0",
    header_phi: "",
    latch_closing: "{set rest# sreg_64} = S_OR_B64 {get condition# sreg_64}, {get rest# sreg_64}, implicit-def $scc",
    latch_leaving: "$exec = S_ANDN2_B64_term $exec, {get rest# sreg_64}, implicit-def $scc
        S_CBRANCH_EXECNZ {target}, implicit $exec",
    join_opening: "$exec = S_OR_B64 $exec, {get rest# sreg_64}, implicit-def $scc",
};

const SSA_DIVERGENCE: Divergence = Divergence {
    preheader_closing: "{set none# sreg_64} = S_MOV_B64 0",
    header_phi: "{set gone# sreg_64} = PHI {get none# sreg_64}, {preheader}, {get rest# sreg_64}, {latch}",
    latch_closing: "{set rest# sreg_64} = S_OR_B64 {get condition# sreg_64}, {get gone# sreg_64}, implicit-def $scc",
    ..DIVERGENCE
};

pub static AMDGPU: Machine = Machine {
    name: "amdgpu",
    flags: &["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"],
    fewest_registers: 14,
    header: "machineFunctionInfo:\n  scratchRSrcReg: $sgpr0_sgpr1_sgpr2_sgpr3\n  stackPtrOffsetReg: $sgpr32\n  \
             sgprForEXECCopy: $sgpr100_sgpr101\n",
    classes: CLASSES,
    arguments: &[("$vgpr0", V), ("$vgpr1", V), ("$vgpr2_vgpr3", "vreg_64"), ("$sgpr4_sgpr5", "sgpr_64")],
    result: "$vgpr0",
    operations: OPERATIONS,
    ssa_operations: SSA_OPERATIONS,
    uniform_operations: &["{def vgpr_32} = V_WRITELANE_B32 {use sgpr_32}, 2, {tied vgpr_32}"],
    themes: &[WHOLE_WAVE, ROUNDING],
    lowered_themes: &[SECTIONS],
    divergence: &[(Form::Ssa, SSA_DIVERGENCE), (Form::Lowered, DIVERGENCE)],
    early_destinations: &[],
    compare: "S_CMP_EQ_U32 {use sreg_32}, {imm}, implicit-def $scc",
    branch: "S_CBRANCH_SCC1 {}, implicit $scc",
    jump: "S_BRANCH {}",
    exit: "SI_RETURN implicit $vgpr0",
};
