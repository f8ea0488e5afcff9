//! A program built on the crate, with tools that behave and misbehave as the cases need.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use rac_lit::{ABORTED, Lit, Process, Script, Tool};
use rayon::prelude::*;

const TOOLS: [(&str, Tool); 14] = [
    ("not", rac_lit::not),
    ("count", rac_lit::count),
    ("split-file", rac_lit::split_file),
    ("lit", |process| lit().main(process)),
    ("script", script),
    ("where", place),
    ("upper", upper),
    ("both", both),
    ("status", |process| process.args[0].to_str().unwrap().parse().unwrap()),
    ("boom", |_| panic!("the tool broke")),
    ("spin", |_| (0..8).into_par_iter().map(|_| forever()).sum()),
    ("parallel", |_| (0..8).into_par_iter().map(|_| 0).sum()),
    ("launch", launch),
    ("stall", stall),
];

pub fn tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS.into_iter().map(|tool| tool.0)
}

/// Acts as the tool whose name the executable was called by, if there is one.
pub fn main() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let skipped = usize::from(words.get(1).is_some_and(|word| word == "lit") && std::env::var_os("CASE").is_some());
    let name = Path::new(&words[skipped]).file_name()?.to_str()?;
    let (_, tool) = TOOLS.into_iter().find(|tool| tool.0 == name)?;
    let status = tool(&mut Process {
        name,
        args: &words[skipped + 1..],
        cwd: &std::env::current_dir().unwrap(),
        env: &std::env::vars_os().collect(),
        stdin: &mut std::io::stdin(),
        stdout: &mut std::io::stdout(),
        stderr: &mut std::io::stderr(),
    });
    if status == ABORTED {
        std::process::abort();
    }
    Some(status.into())
}

fn lit() -> Lit {
    let lit = Lit::new(std::env::current_exe().unwrap()).updater(update);
    TOOLS.into_iter().fold(lit, |lit, (name, tool)| lit.tool(name, tool))
}

/// Tells where it runs, and what it was given.
fn place(process: &mut Process) -> u8 {
    let on_worker = std::thread::current().name() == Some("lit worker");
    let way = if on_worker { "thread" } else { "process" };
    let (name, args, folder) = (process.name, process.args, process.cwd.file_name().unwrap());
    let variable = process.env.get(&OsString::from("V"));
    writeln!(process.stdout, "{way} {name} {args:?} in {folder:?} V={variable:?}").unwrap();
    0
}

fn upper(process: &mut Process) -> u8 {
    let mut bytes = Vec::new();
    process.stdin.read_to_end(&mut bytes).unwrap();
    process.stdout.write_all(&bytes.to_ascii_uppercase()).unwrap();
    0
}

fn both(process: &mut Process) -> u8 {
    write!(process.stdout, "1").unwrap();
    write!(process.stderr, "2").unwrap();
    write!(process.stdout, "3").unwrap();
    0
}

fn forever() -> u8 {
    loop {
        std::thread::park();
    }
}

/// Starts a program behind the shell's back.
fn launch(process: &mut Process) -> u8 {
    let mut command = Command::new(&process.args[0]);
    let status = command.args(&process.args[1..]).current_dir(process.cwd).status();
    u8::from(!status.unwrap().success())
}

/// `stall FILE SIGNAL` starts to replace a file, gets the signal, and never finishes.
fn stall(process: &mut Process) -> u8 {
    let written = rac_support::replace_with(&process.cwd.join(&process.args[0]), |file| {
        file.write_all(b"half")?;
        Command::new("sh").args(["-c", r#"kill -s "$0" $PPID"#]).arg(&process.args[1]).status()?;
        file.write_all(&[forever()])
    });
    u8::from(written.is_err())
}

/// `script FILE [PIPELINE COMMANDS]...` lists the pipelines of a test, and runs parts of them.
fn script(process: &mut Process) -> u8 {
    let (file, parts) = process.args.split_first().unwrap();
    let number = |word: &OsString| word.to_str().unwrap().parse().unwrap();
    let outcome = lit().script(Path::new(file), process).and_then(|mut script| {
        for pipeline in script.pipelines() {
            writeln!(process.stdout, "{}: {:?}", pipeline.line, pipeline.commands).unwrap();
        }
        for part in parts.chunks(2) {
            let output = script.run(number(&part[0]), number(&part[1]))?;
            writeln!(process.stdout, "output {:?}", String::from_utf8_lossy(&output)).unwrap();
        }
        Ok(())
    });
    u8::from(outcome.map_err(|error| writeln!(process.stderr, "{error}")).is_err())
}

/// Replaces the word `stale` by the output of the test's first command.
fn update(file: &Path, script: &mut Script) -> Result<bool, String> {
    let output = script.run(0, 1).map_err(|error| error.to_string())?;
    let text = std::fs::read_to_string(file).unwrap();
    std::fs::write(file, text.replace("stale", String::from_utf8_lossy(&output).trim())).unwrap();
    Ok(text.contains("stale"))
}
