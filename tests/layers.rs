//! The rules of `docs/code-map.md` on which folder of `src/` may use what.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may use only those before it.
const LAYERS: [&str; 15] = [
    "support", "target", "ir", "mir", "analysis", "verify", "pass", "regalloc", "passes", "backend", "pipeline",
    "library", "llvm", "workflow", "cli",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).expect("a folder of sources").map(|entry| entry.expect("an entry").path())
}

/// Each Rust file below `folder` but the unit tests: its path from `src/`, and its text without comment lines.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let (mut found, mut pending) = (Vec::new(), vec![root().join(folder)]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries(&path));
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).expect("a source");
            let code = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push((path.strip_prefix(root()).expect("below src").to_path_buf(), code));
        }
    }
    assert!(!found.is_empty(), "src/{folder} has no sources");
    found
}

/// Fails if a file below `folder` reaches one of `layers` from the crate's root, which a group in braces could hide.
fn assert_does_not_use(folder: &str, layers: &[&str]) {
    let paths = Regex::new(r"(crate::|(?:super::)+)(\w+|\{|\*)").expect("a pattern");
    for (file, code) in sources(folder) {
        let depth = file.components().count() - usize::from(file.ends_with("mod.rs"));
        for (path, [start, name]) in paths.captures_iter(&code).map(|found| found.extract()) {
            let is_from_root = start == "crate::" || start == "super::".repeat(depth);
            let is_forbidden = layers.contains(&name) || name == "{" || name == "*" && start == "crate::";
            assert!(!(is_from_root && is_forbidden), "src/{} must not use {path}", file.display());
        }
    }
}

#[test]
fn every_folder_is_a_layer() {
    for folder in entries(&root()).filter(|path| path.is_dir()) {
        assert!(LAYERS.iter().any(|layer| folder.ends_with(layer)), "{} has no place", folder.display());
    }
}

#[test]
fn a_layer_uses_only_those_before_it() {
    for (position, layer) in LAYERS.iter().enumerate() {
        assert_does_not_use(layer, &LAYERS[position + 1..]);
    }
}

#[test]
fn the_checker_shares_no_liveness_with_the_passes() {
    assert_does_not_use("verify/equivalence", &["analysis"]);
}

#[test]
fn the_core_does_no_io() {
    let io = r"std::(\{[^;]*)?\b(fs|env|process|net)\b|\bstd(in|out|err)\(|\b(e?print(ln)?|dbg)!|\brac_(lit|filecheck|support)\b";
    let io = format!(r"{io}|\bsupport::(\{{[^;]*)?\bcommand\b");
    let io = Regex::new(&io).expect("a pattern");
    for (file, code) in LAYERS[1..].iter().take_while(|&&layer| layer != "llvm").flat_map(|layer| sources(layer)) {
        assert_eq!(io.find(&code).map(|found| found.as_str()), None, "in src/{}", file.display());
    }
}

/// The list in `target/mod.rs` alone names the targets, so that a new one needs no edit anywhere else.
#[test]
fn only_its_own_folder_and_the_list_name_a_target() {
    let folders = entries(&root().join("target")).filter(|path| path.join("tables").is_dir());
    let names: Vec<String> = folders.map(|path| path.file_name().expect("a name").display().to_string()).collect();
    assert!(!names.is_empty(), "src/target has no targets");
    let all: Vec<_> = LAYERS.iter().flat_map(|layer| sources(layer)).collect();
    for name in names {
        let mention =
            Regex::new(&format!(r#"\b{name}::|target::{name}\b|(named\(|name [!=]= )"{name}""#)).expect("a pattern");
        for (file, code) in &all {
            // The generator of the test against LLVM has a menu for each target.
            let is_exempt = file == Path::new("target/mod.rs") || file == Path::new("mir/facts/matrix.rs");
            if !is_exempt && !file.starts_with(Path::new("target").join(&name)) {
                assert_eq!(mention.find(code).map(|found| found.as_str()), None, "in src/{}", file.display());
            }
        }
    }
}

#[test]
fn only_the_back_end_uses_the_lowering_and_encodings_of_x86() {
    let uses = Regex::new(r"target::(\{[^}]*)?\b(Lowering|Encoding)\b|\.lowering\(\)").expect("a pattern");
    for (file, code) in
        LAYERS.iter().filter(|&&layer| layer != "target" && layer != "backend").flat_map(|layer| sources(layer))
    {
        assert_eq!(uses.find(&code).map(|found| found.as_str()), None, "in src/{}", file.display());
    }
}
