//! Seeded cases for the comparison with LLVM: a function with no code, under some triple, features and frame.

use std::fmt::Write;

use fastrand::Rng;

use crate::target::Target;

/// The words that LLVM knows.
pub struct Words {
    pub vendors: Vec<String>,
    pub systems: Vec<String>,
    pub environments: Vec<String>,
    pub conventions: Vec<String>,
}

pub struct Case {
    /// For `-mtriple` and `-target-abi`. Either may be empty.
    pub triple: String,
    pub abi: String,
    pub mir: String,
}

/// What cases share to spare LLVM the making of another subtarget, which is slow.
#[derive(Clone, Default)]
struct Setting {
    triple: String,
    is_triple_a_flag: bool,
    cpu: String,
    features: String,
    abi_flag: String,
    module_flag: String,
}

/// What is particular to an architecture.
struct Menu {
    names: &'static str,
    usual_systems: &'static str,
    /// Those that are known to matter. Every other is tried too, but less often.
    features: &'static str,
    conventions: &'static str,
    attributes: &'static str,
}

fn menu(arch: &'static str) -> Menu {
    match arch {
        "x86" => Menu {
            names: "x86_64 i386 x86_64 i686 x86_64h amd64 i486 i586 i786 i886 i986",
            usual_systems: "unknown-linux-gnu unknown-linux-gnux32 apple-macosx14 pc-windows-msvc unknown-uefi \
                unknown-freebsd pc-windows-gnu",
            features: "sse sse2 avx avx512f avx512vl egpr soft-float",
            conventions: "graalcc x86_intrcc win64cc x86_64_sysvcc x86_regcallcc preserve_allcc intel_ocl_bicc",
            attributes: r#""no_callee_saved_registers" "no_caller_saved_registers""#,
        },
        "aarch64" => Menu {
            names: "aarch64 arm64 aarch64 arm64ec aarch64_lfi arm64e aarch64_be aarch64_32 arm64_32",
            usual_systems: "unknown-linux-gnu apple-ios17 pc-windows-msvc unknown-linux-android unknown-none-elf",
            features: "sve sme sve sme2 sme-fa64 reserve-lr-for-ra reserve-x18 reserve-x20 call-saved-x9",
            conventions: "graalcc win64cc aarch64_vector_pcs aarch64_sve_vector_pcs swifttailcc preserve_mostcc",
            attributes: r#"speculative_load_hardening "aarch64_pstate_sm_enabled" "aarch64_pstate_sm_body"
                "aarch64_pstate_sm_compatible" "aarch64_new_za" "aarch64_za_state_agnostic" shadowcallstack"#,
        },
        "riscv" => Menu {
            names: "riscv64 riscv32",
            usual_systems: "unknown-linux-gnu unknown-unknown-elf unknown-linux-android unknown-fuchsia",
            features: "e f d v zve32x zfinx zdinx reserve-x9 reserve-x31",
            conventions: "graalcc riscv_vector_cc preserve_mostcc riscv_vls_cc(128)",
            attributes: r#""interrupt"="machine" shadowcallstack"#,
        },
        "amdgpu" => Menu {
            names: "amdgcn",
            usual_systems: "amd-amdhsa amd-amdpal mesa-mesa3d unknown-unknown",
            features: "wavefrontsize32 wavefrontsize64 cumode xnack trap-handler enable-flat-scratch sgpr-init-bug",
            conventions: "amdgpu_kernel amdgpu_kernel spir_kernel amdgpu_ps amdgpu_cs amdgpu_gfx amdgpu_cs_chain \
                amdgpu_gfx_whole_wave",
            attributes: r#""amdgpu-no-flat-scratch-init" "amdgpu-calls" "amdgpu-stack-objects""#,
        },
        "arm" => Menu {
            names: "armv7 thumbv7m arm thumb thumbv6m armv6m thumbv8.1m.main thumbv8m.base thumbv7 thumbv7em thumbv7s \
                armv7k thumbv7k armv4t armv5e armv6 armv6zk armv6t2 armv7r armv7hl armv7ve armv8 armv8.2a armv8r \
                armv9.1a armeb thumbebv7 armv7eb xscale",
            usual_systems: "unknown-linux-gnueabihf none-eabi apple-ios apple-watchos pc-windows-msvc unknown-netbsd \
                none-macho unknown-linux-android",
            features: "thumb-mode thumb2 neon vfp2 vfp3d16 d32 mve reserve-r9 aapcs-frame-chain wide-stride-vfp v6",
            conventions: "arm_aapcscc arm_aapcs_vfpcc arm_apcscc ghccc swifttailcc cxx_fast_tlscc",
            attributes: r#""sign-return-address"="all" "cmse_nonsecure_entry""#,
        },
        "powerpc" => Menu {
            names: "powerpc64le powerpc powerpc64 powerpcle ppc64le ppc64 ppc32 ppc",
            usual_systems: "unknown-linux-gnu ibm-aix unknown-freebsd unknown-linux-musl unknown-unknown",
            features: "altivec vsx spe crbits power9-vector paired-vector-memops mma pcrelative-memops",
            conventions: "coldcc anyregcc fastcc",
            attributes: "nounwind",
        },
        "systemz" => Menu {
            names: "s390x systemz",
            usual_systems: "unknown-linux-gnu ibm-zos",
            features: "vector soft-float backchain high-word",
            conventions: "ghccc anyregcc swiftcc",
            attributes: r#""packed-stack""#,
        },
        _ => panic!("{arch} has no menu"),
    }
}

const COMMON_ATTRIBUTES: &str = r#""stackrealign" "no-realign-stack" alignstack=4 alignstack=64 naked nounwind nounwind
    uwtable optsize minsize noreturn "frame-pointer"="all" "frame-pointer"="none" "frame-pointer"="non-leaf"
    "frame-pointer"="reserved" "frame-pointer"="non-leaf-no-reserve" "probe-stack"="inline-asm" "split-stack""#;

pub struct Matrix<'w> {
    rng: Rng,
    arch: &'static str,
    menu: Menu,
    words: &'w Words,
    cases: Vec<Case>,
}

impl<'w> Matrix<'w> {
    pub fn cases(arch: &'static str, words: &'w Words, seed: u64) -> Vec<Case> {
        let mut matrix = Matrix { rng: Rng::with_seed(seed), arch, menu: menu(arch), words, cases: Vec::new() };
        matrix.every_word_of_a_triple();
        matrix.every_processor_and_feature();
        matrix.every_convention();
        for _ in 0..40 {
            let setting = matrix.setting();
            matrix.add(&setting, 25);
        }
        matrix.cases
    }

    fn pick(&mut self, words: &str) -> String {
        let words: Vec<&str> = words.split_ascii_whitespace().collect();
        words[self.rng.usize(..words.len())].to_string()
    }

    fn pick_from(&mut self, words: &[String]) -> String {
        words[self.rng.usize(..words.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn every_word_of_a_triple(&mut self) {
        let words = self.words;
        // LLVM reads these too, but prints others for them. The last of each list it does not know.
        let systems = "macos win32 visionos mingw32 cygwin msys none redox".split(' ').map(String::from);
        let environments = "elf macho coff msvc-elf gnu-macho androideabi newlib".split(' ').map(String::from);
        let mut pairs = Vec::new();
        for system in words.systems.iter().cloned().chain(systems) {
            for environment in [String::new(), String::new(), String::new(), self.pick_from(&words.environments)] {
                pairs.push((system.clone(), environment));
            }
        }
        for environment in words.environments.iter().cloned().chain(environments) {
            for system in ["linux".into(), self.pick("windows none darwin"), self.pick_from(&words.systems)] {
                pairs.push((system, environment.clone()));
            }
        }
        // AMDGPU has one name, and LLVM takes long over each of its triples.
        let step = if self.arch == "amdgpu" { 3 } else { 1 };
        for (number, (system, environment)) in pairs.into_iter().enumerate().step_by(step) {
            // Of the four cases of a system, two have the commonest names and every word in its place.
            let names: Vec<&str> = self.menu.names.split(' ').collect();
            let is_plain = number % 4 < 2;
            let name = if is_plain { names[number % 4 % names.len()].into() } else { self.pick(self.menu.names) };
            let vendor = if !is_plain && self.one_in(2) { String::new() } else { self.pick_from(&words.vendors) };
            let version = if self.one_in(4) { "12.1" } else { "" };
            let parts = [name, vendor, system + version, environment];
            let triple = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
            let setting = Setting { triple, is_triple_a_flag: self.rng.bool(), ..Setting::default() };
            self.add(&setting, 1);
        }
    }

    fn every_processor_and_feature(&mut self) {
        let target = Target::named(self.arch);
        for cpu in target.cpu_names().iter() {
            let mut setting = Setting { cpu: cpu.into(), ..self.setting() };
            if self.arch == "riscv" {
                // LLVM rejects the width that the processor does not have.
                for name in self.menu.names.split(' ') {
                    setting.triple = name.into();
                    self.add(&setting, 1);
                }
            } else {
                self.add(&setting, if self.arch == "amdgpu" { 10 } else { 1 });
            }
        }
        let mut features: Vec<&str> = target.feature_names().iter().collect();
        for sign in ['+', '-'] {
            self.rng.shuffle(&mut features);
            for group in features.chunks(3) {
                let mut setting = self.setting();
                setting.features.extend(group.iter().map(|feature| format!(",{sign}{feature}")));
                self.add(&setting, if self.arch == "amdgpu" { 2 } else { 4 });
            }
        }
    }

    fn every_convention(&mut self) {
        let numbers = (0..128).map(|number| format!("cc {number}")).chain(["ccc".into(), "cc11".into()]).collect();
        for spellings in [&self.words.conventions, &numbers] {
            let setting = self.setting();
            for convention in spellings {
                self.add_function(&setting, convention);
            }
        }
    }

    fn setting(&mut self) -> Setting {
        let triple = format!("{}-{}", self.pick(self.menu.names), self.pick(self.menu.usual_systems));
        let mut setting = Setting { triple, is_triple_a_flag: self.one_in(4), ..Setting::default() };
        if self.arch == "amdgpu" || self.arch != "riscv" && self.one_in(5) {
            let names = Target::named(self.arch).cpu_names();
            setting.cpu = names.get(self.rng.usize(..names.count())).into();
        }
        let features: Vec<_> =
            (0..self.rng.usize(..4)).map(|_| self.pick("+ + + -") + &self.pick(self.menu.features)).collect();
        setting.features = features.join(",");
        if self.one_in(4) {
            setting.module_flag = format!(r#"!"override-stack-alignment", i32 {}"#, self.pick("0 4 8 16 32 64"));
        } else if self.arch == "riscv" && self.rng.bool() {
            let stem = if setting.triple.starts_with("riscv64") != self.one_in(10) { "lp64" } else { "ilp32" };
            let abi = format!("{stem}{}", ["", "e", "f", "d"][self.rng.usize(..4)]);
            if self.rng.bool() {
                setting.abi_flag = abi;
            } else {
                setting.module_flag = format!(r#"!"target-abi", !"{abi}""#);
            }
        }
        setting
    }

    fn add(&mut self, setting: &Setting, functions: usize) {
        for _ in 0..functions {
            let convention = if self.rng.bool() { self.pick(self.menu.conventions) } else { String::new() };
            self.add_function(setting, &convention);
        }
    }

    fn add_function(&mut self, setting: &Setting, convention: &str) {
        let mut attributes = Vec::new();
        for (words, most) in [(COMMON_ATTRIBUTES, 3), (self.menu.attributes, 2)] {
            for _ in 0..self.rng.usize(..=most) {
                let word = self.pick(words);
                let name = word.split('=').next().unwrap_or_default();
                if !attributes.iter().any(|other: &String| other.starts_with(name)) {
                    attributes.push(word);
                }
            }
        }
        // A naked function has nothing to allocate, so these targets give it a frame pointer like any other.
        attributes.retain(|word| word != "naked" || !matches!(self.arch, "arm" | "powerpc" | "systemz"));
        if self.arch == "amdgpu" {
            attributes.extend(self.gpu_limits());
        }
        let Setting { cpu, features, .. } = setting;
        let features = features.trim_start_matches(',');
        attributes.push(format!(r#""target-features"="{features}""#));
        if !cpu.is_empty() {
            attributes.push(format!(r#""target-cpu"="{cpu}""#));
        }
        let mut mir = String::from("--- |\n");
        if !setting.is_triple_a_flag {
            let _ = writeln!(mir, "  target triple = \"{}\"", setting.triple);
        }
        let parameter = if self.one_in(8) { "ptr swifterror %error" } else { "" };
        let personality = if self.one_in(8) { "personality ptr null" } else { "" };
        let _ = writeln!(mir, "  define {convention} void @f({parameter}) #0 {personality} {{\n    unreachable\n  }}");
        let _ = writeln!(mir, "  attributes #0 = {{ {} }}", attributes.join(" "));
        if !setting.module_flag.is_empty() {
            let _ = writeln!(mir, "  !llvm.module.flags = !{{!0}}\n  !0 = !{{i32 1, {}}}", setting.module_flag);
        }
        mir += "...\n---\nname: f\n";
        mir += &self.frame();
        mir += &self.function_info(convention);
        // Some registers are reserved only while there are virtual ones.
        mir += "registers: [ { id: 0, class: _ } ]\nbody: |\n  bb.0:\n...\n";
        let triple = if setting.is_triple_a_flag { setting.triple.clone() } else { String::new() };
        self.cases.push(Case { triple, abi: setting.abi_flag.clone(), mir });
    }

    fn gpu_limits(&mut self) -> Vec<String> {
        let sizes = "0 1 32 33 64 65 128 192 256 320 512 640 768 1000 1024 2048";
        let waves = "0 1 1 2 2 3 4 4 5 6 7 8 9 10 12 16 20 21";
        let limits = [
            ("flat-work-group-size", format!("{},{}", self.pick("1 1 1 0 64 65 256"), self.pick(sizes)), 2),
            ("waves-per-eu", [self.pick(waves), self.pick(waves)][..self.rng.usize(1..=2)].join(","), 2),
            ("num-sgpr", self.rng.u32(..120).to_string(), 3),
            ("num-vgpr", self.rng.u32(1..300).to_string(), 3),
            ("agpr-alloc", [self.pick("0 1 8 30 64 0x80 300"), self.pick(sizes)][..self.rng.usize(1..=2)].join(","), 3),
            ("lds-size", self.pick("0 1024 4096 10000 16384 32768 65536 100000 400000"), 4),
            ("dynamic-vgpr-block-size", self.pick("0 16 32"), 5),
        ];
        let chosen = limits.into_iter().filter(|&(_, _, rarity)| self.one_in(rarity));
        chosen.map(|(name, value, _)| format!(r#""amdgpu-{name}"="{value}""#)).collect()
    }

    fn frame(&mut self) -> String {
        let mut text = String::new();
        for property in ["hasEHFunclets", "callsEHReturn", "callsUnwindInit", "exposesReturnsTwice"] {
            let _ = writeln!(text, "{property}: {}", self.one_in(20));
        }
        let _ = writeln!(text, "frameInfo:\n  hasCalls: {}", self.rng.bool());
        let flags =
            "isFrameAddressTaken isReturnAddressTaken hasStackMap hasPatchPoint hasOpaqueSPAdjustment hasVAStart";
        for flag in flags.split(' ') {
            let _ = writeln!(text, "  {flag}: {}", self.one_in(20));
        }
        let sizes = [
            ("maxAlignment", "1 4 8 16 32 128"),
            ("maxCallFrameSize", "0 0 16 255 256 509 510 2046 2047"),
            ("localFrameSize", "0 127 128 255 256"),
        ];
        for (key, values) in sizes {
            if self.rng.bool() {
                let _ = writeln!(text, "  {key}: {}", self.pick(values));
            }
        }
        if self.one_in(4) {
            let _ = writeln!(text, "fixedStack:\n  - {{ id: 0, size: 4, alignment: {} }}", self.pick("4 16 32"));
        }
        let _ = writeln!(text, "stack:\n  - {{ id: 0, size: 64, alignment: {} }}", self.pick("1 4 4 8 16 64"));
        if self.one_in(3) {
            text += "  - { id: 1, type: variable-sized, alignment: 1 }\n";
        }
        if matches!(self.arch, "aarch64" | "riscv") && self.one_in(5) {
            let alignment = self.pick("8 16 32");
            let _ = writeln!(text, "  - {{ id: 2, size: 16, alignment: {alignment}, stack-id: scalable-vector }}");
        }
        text
    }

    fn function_info(&mut self, convention: &str) -> String {
        let mut fields: Vec<String> = Vec::new();
        if self.arch == "aarch64" {
            let sizes = ["stackSizeZPR", "stackSizePPR"].map(|key| format!("{key}: {}", self.pick("0 0 16")));
            fields.extend(sizes.into_iter().chain(["hasStreamingModeChanges: true".into()]));
        }
        if self.arch == "amdgpu" {
            let is_entry = convention.ends_with("_kernel") || convention.ends_with('s') || self.one_in(10);
            let choices = [
                &format!("isEntryFunction: {is_entry}"),
                &format!("isChainFunction: {}", self.one_in(4)),
                "scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3'",
                "frameOffsetReg: '$sgpr33'",
                "stackPtrOffsetReg: '$sgpr32'",
                "longBranchReservedReg: '$sgpr20_sgpr21'",
                "sgprForEXECCopy: '$sgpr22_sgpr23'",
                "vgprForAGPRCopy: '$vgpr7'",
                "wwmReservedRegs: [ '$vgpr3', '$vgpr9' ]",
                "spillPhysVGPRs: [ '$vgpr5' ]",
                "dynamicVGPRBlockSize: 16",
                "occupancy: 3",
                "ldsSize: 30000",
                "numKernargPreloadSGPRs: 5",
            ];
            fields.extend(choices.map(String::from));
            let mut arguments = vec![
                "privateSegmentBuffer: { reg: '$sgpr0_sgpr1_sgpr2_sgpr3' }".to_string(),
                "workItemIDX: { reg: '$vgpr0' }".to_string(),
            ];
            let pairs = "dispatchPtr queuePtr kernargSegmentPtr dispatchID flatScratchInit implicitArgPtr \
                implicitBufferPtr";
            let singles = "privateSegmentSize LDSKernelId workGroupIDX workGroupIDY workGroupIDZ workGroupInfo \
                privateSegmentWaveByteOffset firstKernArgPreloadReg";
            for (names, reg) in [(pairs, "$sgpr4_sgpr5"), (singles, "$sgpr6")] {
                arguments.extend(names.split(' ').map(|name| format!("{name}: {{ reg: '{reg}' }}")));
            }
            arguments.retain(|_| !self.one_in(4));
            fields.push(format!("argumentInfo: {{ {} }}", arguments.join(", ")));
        }
        fields.retain(|_| self.rng.bool());
        if fields.is_empty() { String::new() } else { format!("machineFunctionInfo:\n  {}\n", fields.join("\n  ")) }
    }
}
