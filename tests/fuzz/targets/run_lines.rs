//! A test file. Its directives are read, and its RUN lines substituted and parsed. No command is ever run.

#![no_main]

use std::sync::LazyLock;

use rac_fuzz::{run, write};
use rac_lit::Lit;

const CONFIGURATION: &str = r#"
features = ["on", "x86"]

[substitutions]
"%llc" = "llc -mtriple=%triple"
"%triple" = "'x86_64 linux'"
"#;

static LIT: LazyLock<Lit> = LazyLock::new(|| {
    write("lit.toml", CONFIGURATION.as_bytes());
    Lit::new(std::env::current_exe().unwrap())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The blank makes `%s` and `%t` need quotes.
    let test = write("a b.test", data);
    match run(&[], &[], |process| LIT.script(&test, process)).0 {
        Ok(script) => {
            let pipelines = script.pipelines();
            assert!(pipelines.iter().flat_map(|pipeline| &pipeline.commands).all(|words| !words.is_empty()));
        }
        Err(error) => assert!(error.to_string().contains("a b.test"), "the error names no place: {error}"),
    }
});
