//! Target triples, reduced to what changes register allocation.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86,
    AArch64,
    RiscV,
    Amdgpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum System {
    Darwin,
    Windows,
    /// Arm64EC, which does without the registers that x86-64 has no room for.
    EmulatedWindows,
    /// Android, Fuchsia and OpenHarmony, which keep a register for the platform.
    Mobile,
    AmdHsa,
    Mesa,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triple {
    pub arch: Arch,
    /// Whether the general registers have 64 bits.
    pub is_64_bit: bool,
    pub is_big_endian: bool,
    /// 32-bit pointers on a 64-bit machine.
    pub(super) ilp32: bool,
    pub(super) system: System,
    pub(super) is_linux: bool,
}

impl Triple {
    /// `None` for an architecture that rac does not have.
    pub fn parse(text: &str) -> Option<Triple> {
        let mut parts = text.split('-');
        let name = parts.next()?;
        let (arch, is_64_bit) = match name {
            "x86_64" | "x86_64h" | "amd64" => (Arch::X86, true),
            "i386" | "i486" | "i586" | "i686" => (Arch::X86, false),
            "aarch64" | "aarch64_be" | "aarch64_32" | "arm64" | "arm64e" | "arm64ec" | "arm64_32" => {
                (Arch::AArch64, true)
            }
            "riscv64" => (Arch::RiscV, true),
            "riscv32" => (Arch::RiscV, false),
            "amdgcn" => (Arch::Amdgpu, true),
            _ => return None,
        };
        let names = |words: &[&str]| parts.clone().any(|part| words.iter().any(|word| part.starts_with(word)));
        let system = if names(&["darwin", "macos", "ios", "tvos", "watchos", "xros", "driverkit"]) {
            System::Darwin
        } else if name == "arm64ec" {
            System::EmulatedWindows
        } else if names(&["windows", "win32", "mingw", "cygwin", "uefi"]) {
            System::Windows
        } else if names(&["android", "fuchsia", "ohos"]) {
            System::Mobile
        } else if names(&["amdhsa"]) {
            System::AmdHsa
        } else if names(&["mesa3d"]) {
            System::Mesa
        } else {
            System::Other
        };
        let ilp32 = name.ends_with("_32") || names(&["gnux32", "muslx32", "gnu_ilp32"]);
        let (is_big_endian, is_linux) = (name.ends_with("_be"), names(&["linux"]));
        Some(Triple { arch, is_64_bit, is_big_endian, ilp32, system, is_linux })
    }

    /// Whether it is x86-64 with 64-bit pointers, the System V conventions and ELF files.
    pub fn is_x86_64_elf(&self) -> bool {
        self.arch == Arch::X86 && self.is_64_bit && !self.ilp32 && matches!(self.system, System::Other | System::Mobile)
    }

    /// The data layout that llc gives a module of this triple.
    pub fn data_layout(&self) -> &'static str {
        let arch = match (self.arch, self.is_64_bit) {
            (Arch::X86, true) => "x86_64",
            (Arch::X86, false) => "i386",
            (Arch::AArch64, _) => "aarch64",
            (Arch::RiscV, true) => "riscv64",
            (Arch::RiscV, false) => "riscv32",
            (Arch::Amdgpu, _) => "amdgcn",
        };
        let format = match self.system {
            System::Darwin => "macho",
            System::Windows | System::EmulatedWindows => "coff",
            _ => "elf",
        };
        let layout = |format| super::Target::of(self.arch).features.data_layout(&format!("{arch}-{format}"));
        layout(format).or_else(|| layout("elf")).expect("every architecture has an ELF layout")
    }
}
