//! The features of x86 that rac can finish code for, and the hardening that it adds itself.

use std::sync::LazyLock;

use super::{Lowering, Template};
use crate::target::{Encoding, Opcode, Props};

/// These say which instructions there are. The MIR uses them already, and the late passes ask where they choose one.
const INSTRUCTION_SETS: &str = "\
    64bit 64bit-mode adx aes amx-avx512 amx-bf16 amx-complex amx-fp16 amx-fp8 amx-int8 amx-movrs amx-tf32 amx-tile avx \
    avx10.1 avx10.1-512 avx10.2 avx10.2-512 avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16 \
    avx512ifma avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vp2intersect avx512vpopcntdq avxifma avxneconvert \
    avxvnni avxvnniint16 avxvnniint8 bmi bmi2 ccmp cf cldemote clflushopt clwb clzero cmov cmpccxadd crc32 cx16 cx8 \
    egpr enqcmd evex512 f16c fma fma4 fsgsbase fxsr gfni hreset inline-asm-use-gpr32 invpcid kl lwp lzcnt mmx movbe \
    movdir64b movdiri movrs mwaitx ndd nf nopl pclmul pconfig pku popcnt ppx prefetchi prfchw ptwrite push2pop2 raoint \
    rdpid rdpru rdrnd rdseed rtm sahf serialize sgx sha sha512 shstk sm3 sm4 soft-float sse sse-unaligned-mem sse2 \
    sse3 sse4.1 sse4.2 sse4a ssse3 tagged-globals tbm tsxldtrk uintr usermsr vaes vpclmulqdq waitpkg wbnoinvd widekl \
    x87 xop xsave xsavec xsaveopt xsaves zu";

/// These say only what is fast.
const TUNINGS: &str = "\
    allow-light-256-bit branch-hint branchfusion ermsb false-deps-getmant false-deps-lzcnt-tzcnt false-deps-mulc \
    false-deps-mullq false-deps-perm false-deps-popcnt false-deps-range fast-11bytenop fast-15bytenop fast-7bytenop \
    fast-bextr fast-dpwssd fast-gather fast-hops fast-imm16 fast-lzcnt fast-movbe fast-scalar-fsqrt \
    fast-scalar-shift-masks fast-shld-rotate fast-variable-crosslane-shuffle fast-variable-perlane-shuffle \
    fast-vector-fsqrt fast-vector-shift-masks faster-shift-than-shuffle fsrm idivl-to-divb idivq-to-divl lea-sp \
    lea-uses-ag macrofusion no-bypass-delay no-bypass-delay-blend no-bypass-delay-mov no-bypass-delay-shuffle \
    pad-short-functions prefer-128-bit prefer-256-bit prefer-legacy-setcc prefer-mask-registers \
    prefer-movmsk-over-vtest prefer-no-gather prefer-no-scatter sbb-dep-breaking slow-3ops-lea slow-incdec slow-lea \
    slow-pmaddwd slow-pmulld slow-pmullq slow-shld slow-two-mem-ops slow-unaligned-mem-16 slow-unaligned-mem-32 \
    tuning-fast-imm-vector-shift use-glm-div-sqrt-costs use-slm-arith-costs vzeroupper";

const HARDENING: &str = "harden-sls-ijmp harden-sls-ret";

/// The features of the tables that none of those lists has.
static OTHERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let listed: rustc_hash::FxHashSet<&str> =
        [INSTRUCTION_SETS, TUNINGS, HARDENING].iter().flat_map(|list| list.split(' ')).collect();
    Encoding::target().feature_names().iter().filter(|name| !listed.contains(name)).collect()
});

impl Lowering {
    /// The features of this subtarget that rac does not honour.
    pub fn unsupported_features(&self) -> impl Iterator<Item = &'static str> {
        OTHERS.iter().copied().filter(|feature| self.0.has(feature))
    }

    /// Whether a trap must follow `opcode`, so that the processor does not speculate straight on past it.
    pub fn traps_after(&self, opcode: Opcode) -> bool {
        let desc = self.0.desc(opcode);
        if !desc.is(Props::RETURN | Props::INDIRECT_BRANCH) {
            return false;
        }
        if desc.is(Props::RETURN) && !desc.is(Props::CALL) {
            return self.0.has("harden-sls-ret");
        }
        let is_direct = self.0.opcode_name(opcode).starts_with("TAILJMPd");
        !is_direct && self.0.has("harden-sls-ijmp")
    }

    /// The instruction at which an indirect branch may land.
    pub fn landing_mark(&self) -> Template {
        self.template("ENDBR64", &[])
    }
}
