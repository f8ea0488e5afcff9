//! Which lines of each target's assembly count as the body of a function.
//!
//! The targets differ for no deeper reason than that existing tests have it so.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printer {
    X86,
    AArch64,
    Amdgpu,
    Arm,
    ArmMachO,
    PowerPc,
    RiscV,
    SystemZ,
}

impl Printer {
    /// `triple` may be the architecture alone.
    pub fn of(triple: &str) -> Result<Printer, String> {
        let is = |starts: &[&str]| starts.iter().any(|start| triple.starts_with(start));
        let is_mach_o = ["-apple", "-darwin", "-ios", "-macho"].iter().any(|word| triple.contains(word));
        Ok(match () {
            _ if is(&["x86", "i386", "i486", "i586", "i686", "amd64"]) => Printer::X86,
            _ if is(&["aarch64", "arm64"]) => Printer::AArch64,
            _ if is(&["amdgcn", "r600"]) => Printer::Amdgpu,
            _ if is(&["arm", "thumb"]) && is_mach_o => Printer::ArmMachO,
            _ if is(&["arm", "thumb"]) => Printer::Arm,
            _ if is(&["powerpc", "ppc"]) => Printer::PowerPc,
            _ if is(&["riscv"]) => Printer::RiscV,
            _ if is(&["s390x", "systemz"]) => Printer::SystemZ,
            _ => {
                return Err(format!(
                    "checks cannot be written for '{triple}', only for x86, AArch64, AMDGPU, ARM, Thumb, PowerPC, \
                     RISC-V and SystemZ"
                ));
            }
        })
    }

    /// Each function's name in the IR, and its body.
    pub fn functions<'l, 'o>(self, lines: &'l [&'o str]) -> Vec<(&'o str, &'l [&'o str])> {
        let (mut functions, mut announced) = (Vec::new(), None);
        for (at, line) in lines.iter().enumerate() {
            if let Some((_, name)) = line.split_once("-- Begin function ") {
                announced = Some(name.trim_end());
            }
            let Some(name) = announced.filter(|name| is_label_of(line, name)) else { continue };
            announced = None;
            let rest = &lines[at + 1..];
            let rest = &rest[..rest.iter().position(|line| line.contains("-- End function")).unwrap_or(rest.len())];
            if let Some(start) = self.start(rest) {
                let body = &rest[start..];
                let body = &body[..self.end(body, name)];
                let length = body.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
                functions.push((name, &body[..length]));
            }
        }
        functions
    }

    /// How many of the lines below the label come before the body. `None` if all do.
    fn start(self, lines: &[&str]) -> Option<usize> {
        let count = |is_passed: &dyn Fn(&str) -> bool| lines.iter().take_while(|line| is_passed(line)).count();
        let start = match self {
            Printer::X86 | Printer::RiscV => count(&|line| !line.starts_with('#')),
            Printer::Arm => lines.iter().position(|line| opens_with(line, &[".fnstart"])).map_or(0, |at| at + 1),
            Printer::AArch64 | Printer::SystemZ => usize::from(opens_with(lines.first()?, &[".cfi_startproc"])),
            Printer::Amdgpu | Printer::ArmMachO => 0,
            Printer::PowerPc => count(&|line| !line.contains('#')),
        };
        (start < lines.len()).then_some(start)
    }

    /// How many of `lines`, which start with the body, belong to it.
    fn end(self, lines: &[&str], name: &str) -> usize {
        let until = |ends: &[&str]| lines.iter().position(|line| opens_with(line, ends)).unwrap_or(lines.len());
        match self {
            Printer::X86 => {
                let end = until(&[".cfi_endproc", ".globl", ".comm", ".section", ".subsection", ".size"]);
                end - usize::from(lines.get(end).is_some_and(|line| end > 0 && opens_with(line, &[".size"])))
            }
            Printer::AArch64 => {
                let end = until(&[".Lfunc_end"]);
                let is_mach_o = lines.iter().any(|line| line.starts_with("; %bb."));
                end - usize::from(is_mach_o && end > 0 && opens_with(lines[end - 1], &[".cfi_endproc"]))
            }
            Printer::Amdgpu => until(&[".Lfunc_end", ".section"]),
            Printer::PowerPc => {
                // The traceback table follows the code.
                let end = until(&[".Lfunc_end", &format!("L..{name}0:")]);
                let is_data = |line: &&&str| opens_with(line, &[".long", ".quad", ".byte", ".vbyte"]);
                end - lines[..end].iter().rev().take_while(is_data).count()
            }
            Printer::Arm | Printer::RiscV | Printer::SystemZ => until(&[".Lfunc_end"]),
            Printer::ArmMachO => lines.len(),
        }
    }
}

fn opens_with(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

/// Mach-O puts `_` before a symbol, and XCOFF puts `.` before that of code.
fn is_label_of(line: &str, name: &str) -> bool {
    let names = |text: &str| text.strip_prefix(name).is_some_and(|rest| rest.starts_with(':'));
    names(line) || line.strip_prefix(['_', '.']).is_some_and(names)
}
