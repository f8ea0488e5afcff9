//! Calling conventions, which the IR may spell by name or by number.

/// Those that bear on registers or frames. Any other keeps its number.
const NAMES: [(u32, &str); 41] = [
    (0, ""),
    (8, "fastcc"),
    (9, "coldcc"),
    (10, "ghccc"),
    (13, "anyregcc"),
    (14, "preserve_mostcc"),
    (15, "preserve_allcc"),
    (16, "swiftcc"),
    (17, "cxx_fast_tlscc"),
    (18, "tailcc"),
    (19, "cfguard_checkcc"),
    (20, "swifttailcc"),
    (21, "preserve_nonecc"),
    (64, "x86_stdcallcc"),
    (65, "x86_fastcallcc"),
    (70, "x86_thiscallcc"),
    (76, "spir_kernel"),
    (77, "intel_ocl_bicc"),
    (78, "x86_64_sysvcc"),
    (79, "win64cc"),
    (80, "x86_vectorcallcc"),
    (83, "x86_intrcc"),
    (87, "amdgpu_vs"),
    (88, "amdgpu_gs"),
    (89, "amdgpu_ps"),
    (90, "amdgpu_cs"),
    (91, "amdgpu_kernel"),
    (92, "x86_regcallcc"),
    (93, "amdgpu_hs"),
    (95, "amdgpu_ls"),
    (96, "amdgpu_es"),
    (97, "aarch64_vector_pcs"),
    (98, "aarch64_sve_vector_pcs"),
    (100, "amdgpu_gfx"),
    (104, "amdgpu_cs_chain"),
    (105, "amdgpu_cs_chain_preserve"),
    (107, "graalcc"),
    (110, "riscv_vector_cc"),
    (124, "amdgpu_gfx_whole_wave"),
    // These two have no name, and LLVM prints them so.
    (11, "cc11"),
    (108, "cc108"),
];

/// The name that LLVM prints for a convention that the IR spells `spelling`, such as `cc 10`. C's is empty.
pub fn convention_name(spelling: &str) -> &str {
    let number = if spelling == "ccc" { Some("0") } else { spelling.strip_prefix("cc") };
    let number = number.and_then(|number| number.trim_ascii().parse().ok());
    NAMES.iter().find(|(known, _)| Some(*known) == number).map_or(spelling, |(_, name)| name)
}
