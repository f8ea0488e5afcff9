//! The registers that a function may have, against LLVM's own answer for each case of a generated matrix.
//!
//! LLVM answers through `tools/extractor/oracle/registers.cpp`. Without `llvm-22-dev` nothing is compared.
//! `RAC_SEED` chooses another matrix.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::matrix::{Case, Matrix, Words};
use crate::mir::{Function, Module, Source, TargetChoice};
use crate::target::{ClassId, FunctionFacts, PhysReg, Triple};

fn output(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    String::from_utf8(output.stdout).expect("text")
}

/// The program, which is built beside the test on first use.
fn oracle() -> Option<&'static Path> {
    static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();
    let build = || {
        let headers = Command::new("llvm-config-22").arg("--includedir").output().ok()?.stdout;
        Path::new(String::from_utf8_lossy(&headers).trim()).join("llvm").is_dir().then_some(())?;
        let folder = std::env::current_exe().expect("the test's path").with_file_name("oracle");
        let mut make = Command::new("make");
        make.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-C", "tools/extractor"]);
        output(make.arg(format!("BUILD={}", folder.display())).arg(folder.join("registers")));
        Some(folder.join("registers"))
    };
    PROGRAM.get_or_init(build).as_deref()
}

fn field<'t>(answer: &'t str, key: &str) -> Option<&'t str> {
    answer.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim_ascii)
}

fn words(oracle: &Path) -> Words {
    let answer = output(Command::new(oracle).arg("words"));
    let list = |key| field(&answer, key).expect("a list of words").split(' ').map(String::from).collect();
    let [vendors, systems, environments, conventions] = ["vendors", "systems", "environments", "conventions"].map(list);
    Words { vendors, systems, environments, conventions }
}

fn answers(oracle: &Path, cases: &[Case]) -> Vec<String> {
    let mut input = tempfile::tempfile().expect("a temporary file");
    for case in cases {
        write!(input, "{}\n{}\n{}\0", case.triple, case.abi, case.mir).expect("room for the cases");
    }
    input.rewind().expect("a file can seek");
    let answers: Vec<_> =
        output(Command::new(oracle).stdin(input)).split_terminator("\n\n").map(String::from).collect();
    assert_eq!(answers.len(), cases.len());
    answers
}

/// How rac's function differs from LLVM's `answer`, a line for each way.
fn differences(function: &Function, answer: &str, sample: usize) -> Vec<String> {
    let target = &function.target;
    let names = |regs: &[PhysReg]| regs.iter().map(|&reg| target.reg_name(reg)).collect::<Vec<_>>().join(" ");
    let registers = |list: &str| -> Vec<PhysReg> {
        list.split_ascii_whitespace().map(|number| PhysReg(number.parse().expect("a register's number"))).collect()
    };
    let theirs = |key: &str| field(answer, key).expect("a field of the answer");
    let mut found = Vec::new();
    let mut compare = |what: &str, ours: String, theirs: &str| {
        if ours != theirs {
            found.push(format!("{what}: rac has '{ours}', LLVM '{theirs}'"));
        }
    };
    compare("stack alignment", target.stack_alignment().to_string(), theirs("stack alignment"));
    let can_realign = target.can_realign_stack(function, &function.reserved);
    compare("can realign", u8::from(can_realign).to_string(), theirs("can realign"));
    let is_arm = target.description.name == "arm";
    // ARM saves its registers in an order that depends on the frame, which matters to no allocator. Whether PowerPC
    // saves `x2` depends on the code model.
    let saved = |mut regs: Vec<PhysReg>| {
        regs.retain(|&reg| target.description.name != "powerpc" || target.reg_name(reg) != "x2");
        if is_arm {
            regs.sort();
        }
        names(&regs)
    };
    // On Windows, such a frame saves the registers of Swift's conventions too.
    if !(is_arm && field(answer, "triple").is_some_and(|triple| triple.contains("win"))) {
        compare("callee-saved", saved(function.callee_saved().to_vec()), &saved(registers(theirs("callee-saved"))));
    }
    let orders: Vec<_> = answer.lines().filter_map(|line| line.strip_prefix("order ")?.split_once(':')).collect();
    for class in (0..target.class_names().count() as u16).map(ClassId) {
        let listed = orders.iter().find(|(number, _)| number.parse() == Ok(class.0)).map(|(_, list)| registers(list));
        let (ours, order) = (target.raw_order(class), listed.as_deref().unwrap_or(target.members(class)));
        // For size, llc hands out the same registers of ARM in another order.
        let is_for_size = is_arm && function.attribute("minsize").is_some();
        if !std::ptr::eq(ours, order) && ours != order && !is_for_size {
            compare(target.class_name(class), names(ours), &names(order));
        }
    }

    let bits = theirs("reserved").as_bytes();
    let is_reserved = |reg: PhysReg| bits[usize::from(reg.0)] == b'1';
    let all = || (1..bits.len() as u16).map(PhysReg);
    // LLVM may leave out a second name of a reserved register, such as RISC-V's `x9_w` for `x9`.
    let has_reserved_twin = |reg| all().any(|twin| is_reserved(twin) && target.units(twin).eq(target.units(reg)));
    // AMDGPU has too many tuples to try them all in each case.
    let is_sampled = |reg: &PhysReg| {
        bits.len() < 1000 || usize::from(reg.0) % 32 == sample % 32 || !target.reg_name(*reg).contains("gpr")
    };
    let singles = ["sgpr_32", "vgpr_32", "agpr_32"].into_iter().filter_map(|name| target.class(name));
    let tried = all().filter(is_sampled).chain(singles.flat_map(|class| target.members(class)).copied());
    let (mut missing, mut extra) = (Vec::new(), Vec::new());
    for reg in tried.filter(|&reg| !target.reg_name(reg).starts_with("sgpr_null")) {
        match (function.reserved.contains(reg), is_reserved(reg)) {
            (false, true) => missing.push(reg),
            (true, false) if target.in_allocatable_class(reg) && (extra.len() > 8 || !has_reserved_twin(reg)) => {
                extra.push(reg)
            }
            _ => {}
        }
    }
    for (who, regs) in [("LLVM", missing), ("rac", extra)] {
        if !regs.is_empty() {
            found.push(format!(
                "only {who} reserves {} registers: {} ...",
                regs.len(),
                names(&regs[..regs.len().min(8)])
            ));
        }
    }
    found
}

/// The differences, or why rac refuses the case.
fn judge(case: &Case, answer: &str, number: usize) -> Result<Vec<String>, String> {
    let source = Source::new("case", case.mir.as_bytes()).expect("text");
    let choice = TargetChoice { triple: case.triple.clone(), abi: case.abi.clone(), ..TargetChoice::default() };
    let module = Module::open(&source, &choice).map_err(|errors| errors[0].message.clone())?;
    let mut found = module
        .map_functions(|function| differences(&function, answer, number))
        .map_err(|errors| errors[0].message.clone())?
        .concat();
    // rac's spelling of a normalized triple may be another, as long as it means the same.
    if Triple::parse(field(answer, "triple").expect("a triple")) != Some(module.triple) {
        found.push(format!("triple: rac has {}, LLVM {:?}", module.triple_text, field(answer, "triple")));
    }
    let bits = module.pointer_bits(0).to_string();
    if module.triple.description().name != "riscv" && field(answer, "pointer bits") != Some(&bits) {
        found.push(format!("pointer bits: rac has {bits}"));
    }
    Ok(found)
}

fn compare_with_llvm(arch: &'static str) {
    let Some(oracle) = oracle() else { return eprintln!("skipped: LLVM 22's headers are not installed") };
    let seed = std::env::var("RAC_SEED").map_or(1, |seed| seed.parse().expect("RAC_SEED is a number"));
    let cases = Matrix::cases(arch, &words(oracle), seed);
    let (mut compared, mut reports) = (0, Vec::new());
    for (number, (case, answer)) in cases.iter().zip(answers(oracle, &cases)).enumerate() {
        if answer == "failed" {
            continue;
        }
        let found = match judge(case, &answer, number) {
            Err(refusal) if refusal.starts_with("rac cannot tell which registers") => continue,
            Err(refusal) => vec![refusal],
            Ok(found) => found,
        };
        compared += 1;
        if !found.is_empty() {
            reports.push(format!(
                "{}\n-mtriple={} -target-abi={}\n{}",
                found.join("\n"),
                case.triple,
                case.abi,
                case.mir
            ));
        }
    }
    eprintln!("{arch}: compared {compared} of {} cases", cases.len());
    reports.sort_by_key(String::len);
    assert!(reports.is_empty(), "{} cases differ:\n\n{}", reports.len(), reports[..reports.len().min(10)].join("\n"));
    assert!(compared * 2 > cases.len(), "LLVM or rac refuses too many of the cases");
}

#[test]
fn x86_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("x86");
}

#[test]
fn aarch64_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("aarch64");
}

#[test]
fn riscv_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("riscv");
}

#[test]
fn amdgpu_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("amdgpu");
}

#[test]
fn arm_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("arm");
}

#[test]
fn powerpc_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("powerpc");
}

#[test]
fn systemz_has_the_registers_that_llvm_gives_it() {
    compare_with_llvm("systemz");
}
