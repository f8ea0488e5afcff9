//! Nothing that a module asks for is ignored: where a request changes what llc writes, it changes what rac writes, or
//! rac refuses it by name.
//!
//! Each request is put into the same MIR, so only the passes after instruction selection see it. Both tools run at
//! `-O0`, where llc does little for speed alone.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use rayon::prelude::*;

const LLC: &str = "llc-22";
const START: [&str; 2] = ["-O0", "-start-before=phi-node-elimination"];

/// The features on which llc acts at `-O0`, for speed alone.
const FOR_SPEED: [&str; 3] = ["lea-sp", "ppx", "push2pop2"];

struct Request {
    place: &'static str,
    text: String,
    may_be_ignored: bool,
}

fn run(program: &str, args: &[&str], input: &str) -> Output {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the tool starts");
    // A tool that rejects its flags does not read, and its status tells that.
    let _ = child.stdin.take().expect("a pipe").write_all(input.as_bytes());
    child.wait_with_output().expect("the tool ends")
}

fn listed_requests() -> Vec<Request> {
    let (mut requests, mut place) = (Vec::new(), "");
    for line in include_str!("emit/Inputs/requests.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            place = heading.trim_end_matches(']');
        } else {
            let text = line.trim_start_matches("~ ").to_string();
            requests.push(Request { place, text, may_be_ignored: line.starts_with('~') });
        }
    }
    requests
}

fn feature_requests() -> Vec<Request> {
    let help = String::from_utf8(run(LLC, &["-mtriple=x86_64", "-mattr=help"], "").stderr).expect("text");
    let lines = help.split("Available features").nth(1).expect("a list of features").lines();
    let names = lines.filter(|line| line.starts_with("  ")).filter_map(|line| line.split_whitespace().next());
    let request =
        |name| Request { place: "feature", text: format!("+{name}"), may_be_ignored: FOR_SPEED.contains(&name) };
    names.map(request).collect()
}

/// `mir` with `request` in its place.
fn with_request(mir: &str, Request { place, text, .. }: &Request) -> String {
    let at_end = |lines: String| ("\n...\n".to_string(), format!("\n  {lines}\n...\n"));
    let pair = |old: &str, new: String| (old.to_string(), new);
    let edits = match *place {
        "function" => vec![pair("%n) {", format!("%n) {text} {{"))],
        "feature" => vec![pair("%n) {", format!("%n) \"target-features\"=\"{text}\" {{"))],
        "pointer parameter" => vec![pair("(ptr %p,", format!("(ptr {text} %p,"))],
        "integer parameter" => vec![pair("i32 %n)", format!("i32 {text} %n)"))],
        "convention" => vec![pair("define i32", format!("define {text} i32"))],
        "callee" => vec![pair("@callee(ptr)", format!("@callee(ptr) {text}"))],
        "call" => vec![pair("(ptr %buffer)", format!("(ptr %buffer) {text}"))],
        "qualifier" => vec![pair("= global", format!("= {text} global"))],
        "variable" => ["i64 1", "i64 0", "\\00\"", "constant ptr @data"]
            .map(|end| pair(&format!("{end}\n"), format!("{end} {text}\n")))
            .into(),
        "module flag" => vec![at_end(format!("!llvm.module.flags = !{{!9}}\n  !9 = !{{i32 1, {text}}}"))],
        "named metadata" => vec![at_end(text.replacen(" = ", " = !{!9}\n  !9 = ", 1))],
        "data layout" => {
            vec![pair("\n  target triple", format!("\n  target datalayout = \"{text}\"\n  target triple"))]
        }
        "option" => return mir.to_string(),
        _ => panic!("there is no place named {place}"),
    };
    let (ir, functions) = mir.split_at(mir.find("\n---\n").expect("machine functions") + 1);
    let edited = edits.iter().fold(ir.to_string(), |ir, (old, new)| ir.replace(old, new));
    assert_ne!(edited, ir, "the module has no {place}");
    edited + functions
}

/// What is wrong with rac's answer to `request`, given what llc and rac write without it.
fn fault(request: &Request, mir: &str, plain: &[Output; 2], filetype: &str) -> Option<String> {
    let option = (request.place == "option").then_some(request.text.as_str());
    let [theirs, ours] = compile(&with_request(mir, request), option, filetype);
    let said = String::from_utf8_lossy(&ours.stderr);
    if !ours.status.success() {
        let words = request.text.split(|each: char| !each.is_alphanumeric() && each != '_');
        let first_line = said.lines().next().unwrap_or("");
        let is_named = words.filter(|word| !word.is_empty()).any(|word| first_line.contains(word));
        // A convention is refused for the registers that it would have to save.
        let is_clear = first_line.contains("error") && (is_named || first_line.contains("for the caller"));
        return (ours.status.code() != Some(1) || !is_clear).then(|| format!("is not refused by name: {said}"));
    }
    // Some flags contradict the MIR, which llc finds only when it assembles.
    if !theirs.status.success() && option.is_some() && filetype.ends_with("obj") {
        return None;
    }
    if !theirs.status.success() {
        return Some(format!("is rejected by llc: {}", String::from_utf8_lossy(&theirs.stderr)));
    }
    let is_ignored = theirs.stdout != plain[0].stdout && ours.stdout == plain[1].stdout;
    (is_ignored && !request.may_be_ignored).then(|| "is ignored".to_string())
}

fn compile(mir: &str, option: Option<&str>, filetype: &str) -> [Output; 2] {
    let model = (!option.is_some_and(|it| it.starts_with("-relocation-model"))).then_some("-relocation-model=pic");
    let args: Vec<&str> = START.into_iter().chain(["-x=mir", filetype]).chain(model).chain(option).collect();
    [LLC, env!("CARGO_BIN_EXE_rac")].map(|program| run(program, &args, mir))
}

#[test]
fn every_request_is_honoured_or_refused() {
    if Command::new(LLC).arg("--version").output().is_err() {
        return;
    }
    let args = ["-relocation-model=pic", "-stop-before=phi-node-elimination"];
    let mir = String::from_utf8(run(LLC, &args, include_str!("emit/Inputs/requests.ll")).stdout).expect("text");
    let mir = mir.lines().filter(|line| !line.contains("target datalayout")).collect::<Vec<_>>().join("\n");
    let declarations = "  $group = comdat any\n  $distinct = comdat nodeduplicate\n  \
                        declare i32 @__gxx_personality_v0(...)\n  declare void @callee";
    let mir = mir.replace("  declare void @callee", declarations) + "\n";
    let requests: Vec<Request> = listed_requests().into_iter().chain(feature_requests()).collect();
    let mut faults = Vec::new();
    for filetype in ["-filetype=asm", "-filetype=obj"] {
        let plain = compile(&mir, None, filetype);
        assert!(plain.iter().all(|output| output.status.success()), "the plain module fails: {plain:?}");
        // Of the rest, none can reach an object without showing in the text.
        let tried = requests.par_iter().filter(|request| filetype.ends_with("asm") || request.place == "option");
        faults.par_extend(tried.filter_map(|request| {
            Some(format!("{filetype}, {} {} {}", request.place, request.text, fault(request, &mir, &plain, filetype)?))
        }));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
