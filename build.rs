//! Links `rac` at a fixed address. A position-independent executable patches some 25,000 pointers as it starts, which
//! is about a tenth of the time that a small file takes.

fn main() {
    let setting = |name| std::env::var(name).unwrap_or_default();
    let is_dynamic_glibc = [setting("CARGO_CFG_TARGET_OS"), setting("CARGO_CFG_TARGET_ENV")] == ["linux", "gnu"]
        && !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_dynamic_glibc {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
