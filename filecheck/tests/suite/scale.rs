//! Large and hostile cases. An exponential or quadratic algorithm would keep them from finishing.

use crate::runner::Case;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
fn expect(checks: &str, input: &str, status: u8, message: &str) {
    let outcome = Case::new("--dump-input=never -D#N=1", checks, input).run();
    let start: String = outcome.output.chars().take(300).collect();
    assert!(outcome.status == status && start.contains(message), "{}: {start}", outcome.status);
}

#[test]
fn ambiguous_patterns_take_linear_time() {
    let input = "a".repeat(100_000) + "\n";
    for pattern in ["{{(a*)*[bc]}}", "{{(a|aa)+[bc]}}", "[[X:(a+)+]][[Y:(a|a?)*[bc]]]", "{{.*a.*a.*a.*a[bc]}}"] {
        expect(&format!("CHECK-NOT: {pattern}"), &input, 0, "");
    }
    expect("CHECK-NOT: {{(.|[[:space:]])*[xy]}}", &"a b\n".repeat(50_000), 0, "");
}

#[test]
fn back_references_take_polynomial_time() {
    let pattern = format!("CHECK-NOT: [[X:a+]]{}[[X]]{{{{[bc]}}}}", "{{a*}}".repeat(20));
    expect(&pattern, &"a".repeat(40), 0, "");
}

#[test]
fn hopeless_back_references_are_refused() {
    let pattern = "CHECK: [[A:a*]][[B:a*]][[C:a*]][[D:a*]][[A]][[B]][[C]][[D]]{{[bc]}}";
    expect(pattern, &"a".repeat(2000), 1, "pattern is too costly");
}

#[test]
fn large_dag_groups_match() {
    const SIZE: usize = 30_000;
    let input = lines(SIZE, |index| format!("store r{} to slot{index};", index % 16));
    let distinct = lines(SIZE, |index| format!("CHECK-DAG: store {{{{r[0-9]+}}}} to slot{};", SIZE - 1 - index));
    expect(&distinct, &input, 0, "");
    expect(&(distinct + "CHECK-DAG: slot77;"), &input, 1, "checks:30001:12: error");

    let equal = "CHECK-DAG: store [[R:r[0-9]+]]\n";
    expect(&equal.repeat(SIZE), &input, 0, "");
    expect(&equal.repeat(SIZE + 1), &input, 1, "checks:30001:12: error");
}

#[test]
fn a_large_input_file_is_read_whole() {
    let text = lines(50_000, |index| format!("line\t {index}\r"));
    let run = |check: &str| Case::new("--input-file=checks", format!("{text}{check}"), "").run();
    assert_eq!(run("CHECK: line 49999{{$}}").status, 0);
    assert_eq!(run("CHECK: line 50000{{$}}").status, 1);
}

#[test]
fn a_huge_count_of_empty_matches_ends() {
    expect("CHECK-COUNT-2147483647: [[X:b*]]", "a", 0, "");
}

#[test]
fn limits_are_named() {
    let nested = |core: &str| format!("{}{core}{}", "(".repeat(50_000), ")".repeat(50_000));
    expect(&format!("CHECK: {{{{{}}}}}", nested("a")), "a", 2, "nested more than 100 deep");
    expect(&format!("CHECK: [[#{}]]", nested("1")), "1", 2, "nested more than 100 deep");
    expect("CHECK: {{((((ab){255}){255}){255})}}", "a", 2, "more than 50000 elements");
    let repeated = format!("CHECK: [[A:a+]]\nCHECK: {}", "[[A]]".repeat(2_000));
    expect(&repeated, &"a".repeat(200_000), 1, "hold more than 256 MiB");
    expect("CHECK: [[#%.256u,X:]]", "1", 2, "a precision above 255 needs an expression");
    expect("CHECK: [[#%.99999999999u,N]]", "1", 2, "the limit is 4096");
    expect("CHECK: [[#X:]]\nCHECK: [[#X]]", &"9".repeat(1_000_000), 1, "overflow error");
}

#[test]
fn many_faults_on_one_line_do_not_each_repeat_it() {
    let uses: String = (0..1_000).map(|index| format!("[[V{index}]]{}", "a".repeat(100))).collect();
    let output = Case::new("--dump-input=never", format!("CHECK: {uses}"), "a").run().output;
    assert!(output.contains("undefined variable: V999") && output.len() < 32 << 20);
}

#[test]
fn a_long_pattern_gets_its_near_miss() {
    let text = "a".repeat(300_000);
    let output = Case::new("--dump-input=never", format!("CHECK: {text}b"), format!("x{text}")).run().output;
    assert!(output.contains(":1:2: note: possible intended match"));
}

#[test]
fn a_long_sum_needs_no_deep_stack() {
    expect(&format!("CHECK: [[#N{}]]", "+1".repeat(99_999)), "100000", 0, "");
}
