//! x86-64: nested subregisters, narrow classes, two-address arithmetic, fixed registers, x87 and unwinding.

use super::early_exits::{Destination, EarlyExit};
use super::machine::{Class, Machine, Part};

/// Puts lines between the pseudos that set up and destroy a call frame, whose bytes are all pushed.
macro_rules! in_frame {
    ($bytes:literal, $($lines:expr),+) => {
        concat!(
            "ADJCALLSTACKDOWN64 ", $bytes, ", 0, ", $bytes, in_frame!(), "\n",
            $($lines, "\n",)+
            "ADJCALLSTACKUP64 ", $bytes, ", 0", in_frame!()
        )
    };
    () => {
        ", implicit-def dead $rsp, implicit-def dead $eflags, implicit-def dead $ssp, implicit $rsp, implicit $ssp"
    };
}

macro_rules! call {
    () => {
        in_frame!(
            0,
            "$edi = COPY {use gr32}",
            "$rsi = COPY {use gr64}",
            "CALL64pcrel32 &callee, csr_64, implicit $rsp, implicit $ssp, implicit $edi, implicit $rsi, \
             implicit-def $rsp, implicit-def $ssp, implicit-def $rax"
        )
    };
}

macro_rules! call_with_pushes {
    () => {
        in_frame!(
            16,
            "$edi = COPY {use gr32}",
            "PUSH64r {use gr64}, implicit-def $rsp, implicit $rsp :: (store (s64) into stack + 8)",
            "CFI_INSTRUCTION adjust_cfa_offset 8",
            "PUSH64r {use gr64}, implicit-def $rsp, implicit $rsp :: (store (s64) into stack)",
            "CFI_INSTRUCTION adjust_cfa_offset 8",
            "CALL64pcrel32 &callee, csr_64, implicit $rsp, implicit $ssp, implicit $edi, implicit-def $rsp, \
             implicit-def $ssp, implicit-def $rax"
        )
    };
}

/// It records one value, and relocates one pointer.
macro_rules! statepoint {
    ($result:literal) => {
        in_frame!(
            0,
            concat!(
                $result,
                " = STATEPOINT 0, 0, 0, &callee, 2, 0, 2, 0, 2, 1, {use gr32}, 2, 1, {tied gr64}(tied-def 0), 2, 0, \
                 2, 1, 0, 0, csr_64, implicit-def $rsp, implicit-def $ssp"
            )
        )
    };
}

macro_rules! asm_unwind {
    () => {
        r#"INLINEASM &"", 65, 10, def {set result# gr64}, 9, {use gr32}, 12, implicit-def dead early-clobber $rax"#
    };
}

macro_rules! invoke {
    ($($text:expr),+) => {
        concat!("EH_LABEL <mcsymbol .Lbegin#>\n", $($text,)+ "\nEH_LABEL <mcsymbol .Lend#>")
    };
}

macro_rules! x87 {
    ($instruction:literal $(, $memory:literal)?) => {
        concat!($instruction, " implicit-def dead $fpsw, implicit $fpcw" $(, $memory)?)
    };
}

const BYTE: Part = Part("sub_8bit", "gr8", 0b1);
const HIGH_BYTE: Part = Part("sub_8bit_hi", "gr8_abcd_h", 0b10);
const WORD: Part = Part("sub_16bit", "gr16", 0b11);

const GR8: Class = Class {
    name: "gr8",
    within: &[],
    lanes: 0b1,
    parts: &[],
    source: "MOV8ri {imm}",
    sink: "MOV8mr $rsp, 1, $noreg, {imm}, $noreg, {use gr8}",
};
const GR32: Class = Class {
    name: "gr32",
    within: &[],
    lanes: 0b111,
    parts: &[BYTE, WORD],
    source: "MOV32ri {imm}",
    sink: "MOV32mr $rsp, 1, $noreg, {imm}, $noreg, {use gr32}",
};
const GR64: Class = Class {
    name: "gr64_with_sub_8bit",
    within: &["gr64"],
    lanes: 0b1111,
    parts: &[BYTE, WORD, Part("sub_32bit", "gr32", 0b111)],
    source: "MOV64ri32 {imm}",
    sink: "MOV64mr $rsp, 1, $noreg, {imm}, $noreg, {use gr64}",
};

const RFP80: Class = Class {
    name: "rfp80",
    source: x87!("nofpexcept LD_Fp180"),
    sink: x87!("nofpexcept ST_FpP80m $rsp, 1, $noreg, {imm}, $noreg, {use rfp80},"),
    ..GR8
};

const CLASSES: &[Class] = &[
    GR8,
    // An instruction that needs a REX prefix cannot name these, so they are not within gr8 here.
    Class { name: "gr8_abcd_h", sink: "MOV8mr_NOREX $rsp, 1, $noreg, {imm}, $noreg, {use gr8_abcd_h}", ..GR8 },
    Class {
        name: "gr16",
        lanes: 0b11,
        parts: &[BYTE],
        source: "MOV16ri {imm}",
        sink: "MOV16mr $rsp, 1, $noreg, {imm}, $noreg, {use gr16}",
        ..GR8
    },
    GR32,
    Class { name: "gr32_nosp", within: &["gr32"], ..GR32 },
    Class { name: "gr32_abcd", within: &["gr32", "gr32_nosp"], parts: &[BYTE, HIGH_BYTE, WORD], ..GR32 },
    GR64,
    Class { name: "gr64_nosp", within: &["gr64", "gr64_with_sub_8bit"], ..GR64 },
    // It has $rip, which has no low byte.
    Class { name: "gr64", within: &[], parts: &[], ..GR64 },
    Class { name: "fr32", source: "FsFLD0SS", sink: "MOVSSmr $rsp, 1, $noreg, {imm}, $noreg, {use fr32}", ..GR8 },
    Class { name: "vr128", source: "V_SET0", sink: "MOVUPSmr $rsp, 1, $noreg, {imm}, $noreg, {use vr128}", ..GR8 },
    RFP80,
    Class {
        name: "rfp64",
        source: x87!("nofpexcept LD_Fp064"),
        sink: x87!("nofpexcept ST_Fp64m $rsp, 1, $noreg, {imm}, $noreg, {use rfp64},"),
        ..GR8
    },
];

const OPERATIONS: &[&str] = &[
    "{def gr32} = MOV32r0 implicit-def dead $eflags",
    "{def gr32} = MOV32ri {imm}",
    "{def gr64} = MOV64ri32 {imm}",
    "{def gr8} = ADD8rr {tied gr8}, {use gr8}, implicit-def dead $eflags",
    "{def gr16} = ADD16ri {tied gr16}, {imm}, implicit-def dead $eflags",
    "{def gr32} = ADD32rr {tied gr32}, {use gr32}, implicit-def dead $eflags",
    "{def gr32} = SUB32rr {tied gr32}, {use gr32}, implicit-def dead $eflags",
    "{def gr32} = IMUL32rr {tied gr32}, {use gr32}, implicit-def dead $eflags",
    "{def gr32} = SHL32ri {tied gr32}, 2, implicit-def dead $eflags",
    "{def gr64} = ADD64rr {tied gr64}, {use gr64}, implicit-def dead $eflags",
    "{def gr64} = AND64rr {tied gr64}, {use gr64}, implicit-def dead $eflags",
    "{def gr64} = INC64r {tied gr64}, implicit-def dead $eflags",
    "{def gr64} = LEA64r {use gr64}, 4, {use gr64_nosp}, {imm}, $noreg",
    "{def gr32} = MOVZX32rr8 {use gr8}",
    "{def gr64} = MOVSX64rr32 {use gr32}",
    "{def gr32} = MOV32rm {use gr64}, 1, $noreg, {imm}, $noreg :: (load (s32))",
    "{def gr64} = MOV64rm %fixed-stack.0, 1, $noreg, 0, $noreg :: (load (s64) from %fixed-stack.0)",
    "{def vr128} = MOVAPSrm $rip, 1, $noreg, %const.0, $noreg :: (load (s128) from constant-pool)",
    "{def gr64} = MOV64rm %stack.0, 1, $noreg, 0, $noreg :: (load (s64) from %stack.0)",
    "MOV64mr %stack.0, 1, $noreg, 0, $noreg, {use gr64} :: (store (s64) into %stack.0)",
    "{def gr64} = LEA64r %stack.0, 1, $noreg, 0, $noreg",
    "{new gr32} = MOV32rr {use gr32}
     TEST32rr {first}, {first}, implicit-def $eflags
     {new gr8} = SETCCr 4, implicit $eflags",
    "early-clobber {new gr32} = MOVZX32rr8 {use gr8} [ ; {new gr64} = MOVSX64rr32 {use gr32} ; ]
     MOV64mr $rsp, 1, $noreg, 0, $noreg, {second}",
    "STACKMAP {imm}, 0, {use gr64}, {use gr32}",
    "{def fr32} = COPY {use gr32}",
    "{def vr128} = COPY {use fr32}",
    "{def fr32} = COPY {use vr128}",
    "{def vr128} = PADDDrr {tied vr128}, {use vr128}",
    "{def fr32} = nofpexcept MULSSrr {tied fr32}, {use fr32}, implicit $mxcsr",
    "{new gr32} = MOV32rr {use gr32}
     {def gr64} = SUBREG_TO_REG 0, {first}, %subreg.sub_32bit",
    "{new gr32} = MOV32r0 implicit-def dead $eflags
     {def gr64} = SUBREG_TO_REG 0, {first}, %subreg.sub_32bit",
    "CMP32rr {use gr32}, {use gr32}, implicit-def $eflags
     {def gr32} = CMOV32rr {tied gr32}, {use gr32}, 4, implicit $eflags",
    "CMP64ri32 {use gr64}, {imm}, implicit-def $eflags
     {def gr32} = COPY {use gr32}
     {new gr8} = SETCCr 5, implicit $eflags",
    "$cl = COPY {use gr8}
     {def gr32} = SHR32rCL {tied gr32}, implicit-def dead $eflags, implicit $cl",
    "$eax = COPY {use gr32}
     MUL32r {use gr32}, implicit-def $eax, implicit-def $edx, implicit-def dead $eflags, implicit $eax
     {def gr32} = COPY $eax
     {def gr32} = COPY $edx",
    "$eax = COPY {use gr32}
     {def gr8} = COPY $ah",
    "{def gr64} = COPY $rsp",
    r#"INLINEASM &"", 1, 11, def early-clobber {new gr32}, 9, {use gr32}, 9, {use gr64}"#,
    r#"INLINEASM &"", 1, 10, def {def gr64}, 11, def early-clobber {new gr32}, 2147483657, {tied gr64}(tied-def 3)"#,
    concat!(call!(), "\n{def gr64} = COPY $rax"),
    concat!(call_with_pushes!(), "\n{def gr64} = COPY $rax"),
    statepoint!("{def gr64}"),
];

const X87: &[&str] = &[
    x87!("{def rfp80} = nofpexcept LD_Fp80m {use gr64}, 1, $noreg, {imm}, $noreg,", " :: (load (s80))"),
    x87!("{def rfp64} = nofpexcept LD_Fp64m {use gr64}, 1, $noreg, {imm}, $noreg,", " :: (load (s64))"),
    x87!("{def rfp80} = nofpexcept ADD_Fp80 {use rfp80}, {use rfp80},"),
    x87!("{def rfp80} = nofpexcept SUB_Fp80 {use rfp80}, {use rfp80},"),
    x87!("{def rfp64} = nofpexcept MUL_Fp64 {use rfp64}, {use rfp64},"),
    "{def rfp80} = COPY {use rfp64}",
    RFP80.sink,
];

const LANDING_PAD: Destination = Destination {
    attribute: " (landing-pad)",
    live_ins: "liveins: $rax, $rdx",
    opening: "EH_LABEL <mcsymbol .Lpad#>
              {new gr64} = COPY $rax
              {new gr32} = COPY $edx",
    takes_branches: false,
    exits: &[
        exit(invoke!(call!(), "\n{set result# gr64} = COPY $rax"), false),
        exit(invoke!(call_with_pushes!(), "\n{set result# gr64} = COPY $rax"), false),
        exit(invoke!(statepoint!("{set result# gr64}")), true),
        // llc's verifier of intervals believes that the edge leaves at the last call, even where an asm follows it.
        EarlyExit { shunned: &["CALL64", "STACKMAP", "STATEPOINT"], ..exit(invoke!(asm_unwind!()), false) },
    ],
};

const ASM_LABEL: Destination = Destination {
    attribute: " (inlineasm-br-indirect-target)",
    live_ins: "",
    opening: "",
    takes_branches: true,
    exits: &[exit(r#"INLINEASM_BR &"", 1, 10, def {set result# gr64}, 9, {use gr32}, 13, {target}"#, true)],
};

const fn exit(template: &'static str, has_early_result: bool) -> EarlyExit {
    EarlyExit { template, result_class: "gr64", has_early_result, shunned: &[] }
}

pub static X86: Machine = Machine {
    name: "x86",
    flags: &["-mtriple=x86_64-unknown-linux-gnu"],
    fewest_registers: 4,
    header: "frameInfo:\n  adjustsStack: true\n  hasCalls: true\n\
             fixedStack:\n  - { id: 0, size: 8, alignment: 8, isImmutable: true }\n\
             stack:\n  - { id: 0, size: 8, alignment: 8 }\n\
             constants:\n  - { id: 0, value: '<4 x i32> <i32 1, i32 2, i32 3, i32 4>', alignment: 16 }\n",
    classes: CLASSES,
    arguments: &[("$edi", "gr32"), ("$esi", "gr32"), ("$rdx", "gr64"), ("$xmm0", "vr128")],
    result: "$eax",
    operations: OPERATIONS,
    ssa_operations: &[
        "{def gr32} = INSERT_SUBREG {use gr32}, {use gr8}, %subreg.sub_8bit",
        "{def gr64_nosp} = INSERT_SUBREG {use gr64_nosp}, {use gr16}, %subreg.sub_16bit",
        "{new gr64} = IMPLICIT_DEF
         {def gr64} = INSERT_SUBREG {first}, {use gr32}, %subreg.sub_32bit",
    ],
    uniform_operations: &[],
    themes: &[X87],
    lowered_themes: &[],
    divergence: &[],
    early_destinations: &[LANDING_PAD, LANDING_PAD, ASM_LABEL],
    compare: "CMP32ri {use gr32}, {imm}, implicit-def $eflags",
    branch: "JCC_1 {}, 4, implicit $eflags",
    jump: "JMP_1 {}",
    exit: "RET 0, $eax",
};
