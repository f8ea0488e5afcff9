//! Target triples, reduced to what changes register allocation.
//!
//! A triple is `architecture-vendor-system-environment`. As in llc, a word counts only in its own place, and only the
//! triple of `-mtriple` is first [normalized](normalize): in a file, `aarch64-linux-android` names no system.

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
    Uefi,
    /// Also the other kernels that run its C library and so share its ABI.
    Linux,
    AmdHsa,
    Mesa,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ObjectFormat {
    Elf,
    MachO,
    Coff,
    Other,
}

/// A dialect of AArch64 that sets registers aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Plain,
    /// Arm64EC does without the registers that x86-64 has no room for.
    EmulationCompatible,
    /// Lightweight fault isolation keeps its sandbox's addresses in registers.
    Sandboxed,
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
    pub(super) format: ObjectFormat,
    pub(super) dialect: Dialect,
    /// Whether the system keeps AArch64's x18 for itself.
    pub(super) has_platform_register: bool,
}

const VENDORS: &str = "apple pc scei sie fsl ibm img mti nvidia csr amd mesa suse oe intel meta";
/// These and the environments may go on, usually with a version.
const SYSTEMS: &str = "darwin dragonfly freebsd fuchsia ios kfreebsd linux lv2 macos managarm netbsd openbsd solaris \
    uefi win32 windows zos haiku rtems aix cuda nvcl amdhsa ps4 ps5 elfiamcu tvos watchos bridgeos driverkit xros \
    visionos mesa3d amdpal hermit hurd wasi emscripten shadermodel liteos serenity vulkan cheriotrtos";
const ENVIRONMENTS: &str = "gnu code16 eabi android musl llvm msvc itanium cygnus coreclr simulator macabi pixel \
    vertex geometry hull domain compute library raygeneration intersection anyhit closesthit miss callable mesh \
    amplification rootsignature opencl ohos mlibc pauthtest mtia";
/// One may end the environment. `xcoff` comes before `coff`, in which it ends.
const FORMATS: &str = "xcoff coff elf goff macho wasm spirv";

fn starts_with_any(word: &str, stems: &str) -> bool {
    stems.split(' ').any(|stem| word.starts_with(stem))
}

fn format_in(environment: &str) -> Option<&'static str> {
    FORMATS.split(' ').find(|format| environment.ends_with(format))
}

/// Moves each word to its place and gives Windows its usual names: `x86_64-linux-gnu` is `x86_64-unknown-linux-gnu`.
pub fn normalize(text: &str) -> String {
    let kinds: [fn(&str) -> bool; 3] = [
        |word| VENDORS.split(' ').any(|vendor| word == vendor),
        |word| starts_with_any(word, SYSTEMS) || starts_with_any(word, "mingw cygwin msys"),
        |word| starts_with_any(word, ENVIRONMENTS) || format_in(word).is_some(),
    ];
    let mut rest: Vec<&str> = text.split('-').collect();
    let arch = rest.remove(0);
    let count = rest.len();
    // A word that stands in its place stays there, whatever else is of its kind. A format yields to an environment.
    let stays = |place: usize, word: &str| kinds[place](word) && (place < 2 || starts_with_any(word, ENVIRONMENTS));
    let mut found: [Option<usize>; 3] =
        std::array::from_fn(|place| rest.get(place).is_some_and(|word| stays(place, word)).then_some(place));
    for place in 0..3 {
        if found[place].is_none() {
            found[place] = (0..count).find(|&index| !found.contains(&Some(index)) && kinds[place](rest[index]));
        }
    }
    let mut words = found.map(|index| index.map(|index| rest[index])).to_vec();
    // Any other word takes the first free place from its own on, but stays behind a word that came before it.
    for index in (0..count).filter(|&index| !found.contains(&Some(index))) {
        let after = (0..3).rfind(|&place| found[place].is_some_and(|earlier| earlier < index && earlier <= place));
        match words.iter_mut().skip(after.map_or(index, |place| index.max(place + 1))).find(|word| word.is_none()) {
            Some(free) => *free = Some(rest[index]),
            None => words.push(Some(rest[index])),
        }
    }
    if words[..2] == [Some("none"), None] && words[2].is_some() {
        words.swap(0, 1);
    }
    name_windows(&mut words, rest.get(3).copied());
    let length = words.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let words = words[..length].iter().map(|word| word.filter(|word| !word.is_empty()).unwrap_or("unknown"));
    [arch].into_iter().chain(words).collect::<Vec<_>>().join("-")
}

/// `words` are the vendor, the system, the environment and any more. Of those, only a `fifth` word of the triple as it
/// was written is kept, as its format.
fn name_windows(words: &mut Vec<Option<&str>>, fifth: Option<&str>) {
    let [system, environment] = [1, 2].map(|place| words[place].unwrap_or(""));
    let format = fifth.and_then(format_in).or(format_in(environment)).filter(|&format| format != "coff");
    let has_environment = starts_with_any(environment, ENVIRONMENTS);
    let named = match system {
        _ if system.starts_with("mingw") => "gnu",
        _ if starts_with_any(system, "cygwin msys") => "cygnus",
        _ if !starts_with_any(system, "win32 windows") => return,
        _ if has_environment => environment,
        _ => format.unwrap_or("msvc"),
    };
    words.truncate(1);
    words.extend([Some("windows"), Some(named), format.filter(|&format| format != named)]);
}

impl Triple {
    /// `None` for an architecture that rac does not have.
    pub fn parse(text: &str) -> Option<Triple> {
        let mut words = text.splitn(4, '-');
        let [name, _vendor, os, environment] = std::array::from_fn(|_| words.next().unwrap_or(""));
        let (arch, is_64_bit) = match name {
            "x86_64" | "x86_64h" | "amd64" => (Arch::X86, true),
            "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986" => (Arch::X86, false),
            "aarch64" | "aarch64_be" | "aarch64_32" | "aarch64_lfi" | "arm64" | "arm64e" | "arm64ec" | "arm64_32" => {
                (Arch::AArch64, true)
            }
            "riscv64" => (Arch::RiscV, true),
            "riscv32" => (Arch::RiscV, false),
            "amdgcn" => (Arch::Amdgpu, true),
            _ => return None,
        };
        let systems = [
            ("darwin macos ios tvos watchos xros visionos bridgeos driverkit", System::Darwin),
            ("windows win32", System::Windows),
            ("uefi", System::Uefi),
            ("linux kfreebsd hurd", System::Linux),
            ("amdhsa", System::AmdHsa),
            ("mesa3d", System::Mesa),
        ];
        let system = systems.iter().find(|(stems, _)| starts_with_any(os, stems)).map_or(System::Other, |it| it.1);
        let has_own_formats = matches!(arch, Arch::X86 | Arch::AArch64);
        let format = match (format_in(environment), system) {
            (None, System::Darwin) if has_own_formats => ObjectFormat::MachO,
            (None, System::Windows | System::Uefi) if has_own_formats => ObjectFormat::Coff,
            (Some("macho"), _) => ObjectFormat::MachO,
            (Some("coff"), _) => ObjectFormat::Coff,
            (Some("elf") | None, _) => ObjectFormat::Elf,
            (Some(_), _) => ObjectFormat::Other,
        };
        let ilp32 = match arch {
            Arch::X86 => is_64_bit && starts_with_any(environment, "gnux32 muslx32"),
            Arch::AArch64 => match format {
                ObjectFormat::MachO => name.ends_with("_32"),
                _ => format != ObjectFormat::Coff && environment.starts_with("gnu_ilp32"),
            },
            Arch::RiscV | Arch::Amdgpu => false,
        };
        let dialect = match name {
            "arm64ec" => Dialect::EmulationCompatible,
            "aarch64_lfi" => Dialect::Sandboxed,
            _ => Dialect::Plain,
        };
        let has_platform_register = matches!(system, System::Darwin | System::Windows)
            || starts_with_any(os, "fuchsia liteos")
            || starts_with_any(environment, "android ohos");
        let is_big_endian = name.ends_with("_be");
        Some(Triple { arch, is_64_bit, is_big_endian, ilp32, system, format, dialect, has_platform_register })
    }

    /// Whether it is x86-64 with 64-bit pointers, the System V conventions and ELF files.
    pub fn is_x86_64_elf(&self) -> bool {
        let is_system_v = !matches!(self.system, System::Darwin | System::Windows | System::Uefi);
        self.arch == Arch::X86 && self.is_64_bit && !self.ilp32 && is_system_v && self.format == ObjectFormat::Elf
    }

    /// The data layout that llc gives a module of this triple.
    pub fn data_layout(&self) -> &'static str {
        let arch = match (self.arch, self.is_64_bit) {
            (Arch::X86, true) => "x86_64",
            (Arch::X86, false) => "i386",
            (Arch::AArch64, _) if self.is_big_endian => "aarch64_be",
            (Arch::AArch64, _) => "aarch64",
            (Arch::RiscV, true) => "riscv64",
            (Arch::RiscV, false) => "riscv32",
            (Arch::Amdgpu, _) => "amdgcn",
        };
        let format = match self.format {
            ObjectFormat::MachO => "macho",
            ObjectFormat::Coff => "coff",
            ObjectFormat::Elf | ObjectFormat::Other => "elf",
        };
        let pointers = if self.ilp32 { "-ilp32" } else { "" };
        let layout = |format| super::Target::of(self.arch).features.data_layout(&format!("{arch}-{format}{pointers}"));
        layout(format).or_else(|| layout("elf")).expect("every architecture has an ELF layout")
    }
}
