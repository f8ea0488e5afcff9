//! Runs the `*.cases` files of this folder, whose format `case.rs` describes.
//!
//! Called by any name but its own, this executable is the program under test: lit with the tools
//! of `program.rs`.

mod case;
mod program;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    if let Some(status) = program::main() {
        return status;
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "cases"));
    files.sort();
    let mut trials = Vec::new();
    for file in files {
        let topic = file.file_stem().unwrap().display();
        for case in case::parse(&std::fs::read_to_string(&file).unwrap()) {
            trials.push(Trial::ignorable_test(format!("{topic}: {}", case.name), move || case.run()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
