//! Runs the lit suites of this folder with the `rac` that Cargo built, and compares whole outputs with snapshots.

use std::path::Path;
use std::process::Command;

/// Returns stdout and stderr. The command must succeed.
fn rac(args: &[&str]) -> (String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_rac"))
        .args(args)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .expect("rac starts");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "rac {args:?} failed:\n{stdout}{stderr}");
    (stdout, stderr)
}

#[test]
fn lit_suites_pass() {
    let (report, _) = rac(&["lit", "-sv", "tests"]);
    assert!(report.contains("Passed"), "no test ran:\n{report}");
}

#[test]
fn the_example_allocator_passes_its_suite() {
    let example = Path::new(env!("CARGO_BIN_EXE_rac")).with_file_name("examples/basic-allocator");
    let status =
        Command::new(example).args(["lit", "-sv", "tests/library"]).current_dir(env!("CARGO_MANIFEST_DIR")).status();
    assert!(status.expect("`cargo test` builds the example, unless it is limited to one target").success());
}

#[test]
fn example_is_coalesced() {
    insta::assert_snapshot!(rac(&["run-pass=register-coalescer", "docs/example.mir"]).0);
}

#[test]
fn example_is_explained() {
    insta::assert_snapshot!(rac(&["run-pass=register-coalescer", "-debug-only=regalloc", "docs/example.mir"]).1);
}

#[test]
fn every_kind_of_operand_is_printed() {
    insta::assert_snapshot!(rac(&["run-pass=none", "tests/printer/operands.mir"]).0);
}
