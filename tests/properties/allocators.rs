//! The allocators give valid code that computes the same values, with few registers and with any decisions refused.

use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::generator::Form;
use crate::passes::{pipeline, renumbered};
use crate::sample::{self, Sample, read};

/// Each in steps, after each of which the file may be printed and read again.
const ALLOCATORS: &[&[&str]] =
    &[&["regallocfast", "stack-slot-coloring"], &["greedy", "virtregrewriter", "stack-slot-coloring"]];

/// Code in SSA form is allocated as it comes out of the coalescer, and other code as it was drawn.
fn input(sample: &Sample) -> PathBuf {
    if sample.form == Form::Ssa { sample.transform(&sample.file, &pipeline(sample), &[]) } else { sample.file.clone() }
}

fn stress(registers: usize) -> [String; 1] {
    [format!("-stress-regalloc={registers}")]
}

/// Calls `property` with each sample's input, each allocator, and the flags that leave it the fewest registers.
fn for_each(name: &str, property: impl Fn(&Sample, &PathBuf, &[&str], &[String])) {
    sample::for_each(name, |sample| {
        let (input, flags) = (input(sample), stress(sample.machine.fewest_registers));
        ALLOCATORS.iter().for_each(|passes| property(sample, &input, passes, &flags));
    });
}

#[test]
fn allocations_are_proved() {
    for_each("allocations", |sample, input, passes, _| {
        for registers in [0, sample.machine.fewest_registers + 2] {
            let output = sample.transform(input, passes, &stress(registers));
            assert!(!read(&output).contains("noVRegs:         false"), "{output:?} has virtual registers");
            sample.prove(input, &output);
        }
    });
}

#[test]
fn any_decisions_of_an_allocator_may_be_refused() {
    for_each("allocator-refusals", |sample, input, passes, flags| sample.prove_under_refusals(input, passes, flags));
}

#[test]
fn the_printed_file_is_the_whole_state_of_an_allocator() {
    for_each("allocator-state", |sample, input, passes, flags| {
        let whole = sample.transform(input, passes, flags);
        let stepped = passes.iter().fold(input.clone(), |file, pass| sample.transform(&file, &[pass], flags));
        sample.prove(input, &whole);
        sample.assert_alike(renumbered(&whole), renumbered(&stepped), [&whole, &stepped]);
    });
}

#[test]
fn allocation_does_not_depend_on_threads() {
    for_each("allocator-threads", |sample, input, passes, flags| sample.compare_threads(input, passes, flags));
}

const METADATA: &str = r#"
  !llvm.dbg.cu = !{!0}
  !llvm.module.flags = !{!2}
  !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
  !1 = !DIFile(filename: "a.c", directory: "")
  !2 = !{i32 2, !"Debug Info Version", i32 3}
  !3 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
  !4 = !DILocalVariable(name: "x", scope: !3)
  !5 = !DILocation(line: 1, scope: !3)
"#;

/// The sample with debug values of registers that were written before them, in any block.
fn with_debug_values(sample: &Sample) -> PathBuf {
    let (def, text) = (Regex::new(r"^ +(?:undef )?(%\d+(?:\.\w+)?):\w+ = ").unwrap(), read(&sample.file));
    let (mut dice, mut written) = (fastrand::Rng::with_seed(sample.seed), Vec::new());
    let (mut module, mut functions, mut is_bundled) = (String::new(), String::new(), false);
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("name: ") {
            module += &format!("  define void @{name}() {{\n    unreachable\n  }}\n");
            written.clear();
        }
        functions += &format!("{line}\n");
        is_bundled = line.ends_with('{') || is_bundled && !line.ends_with('}');
        let Some(found) = def.captures(line).filter(|_| !is_bundled) else { continue };
        written.push(found[1].to_string());
        let (last, any) = (&found[1], &written[dice.usize(..written.len())]);
        let sum = "!DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value)";
        functions += &match dice.u8(..6) {
            0 => format!("    DBG_VALUE {last}, $noreg, !4, !DIExpression(), debug-location !5\n"),
            1 => format!("    DBG_VALUE {any}, 0, !4, !DIExpression(), debug-location !5\n"),
            2 => format!("    DBG_VALUE_LIST !4, {sum}, {last}, {any}, debug-location !5\n"),
            _ => String::new(),
        };
    }
    let file = sample.new_file();
    fs::write(&file, format!("--- |\n{module}{METADATA}...\n{functions}")).unwrap();
    file
}

#[test]
fn debug_values_change_no_choice() {
    for_each("debug-values", |sample, input, passes, flags| {
        if sample.form == Form::Ssa {
            return;
        }
        let outputs = [input, &with_debug_values(sample)].map(|file| sample.transform(file, passes, flags));
        assert!(read(&outputs[1]).contains("DBG_VALUE %stack."), "no debug value follows a spill in {outputs:?}");
        // Slots are numbered as they are first needed, which a debug value may hasten.
        let slot = Regex::new(r"%stack\.\d+").unwrap();
        let [plain, described] = outputs.each_ref().map(|output| {
            let code =
                |body: &str| body.lines().filter(|line| !line.contains("DBG_VALUE")).map(str::trim).collect::<String>();
            renumbered(output)
                .into_iter()
                .map(|(name, body)| (name, code(&slot.replace_all(&body, "%stack"))))
                .collect()
        });
        sample.assert_alike(plain, described, outputs.each_ref());
    });
}
