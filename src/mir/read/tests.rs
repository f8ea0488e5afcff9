use yaml_rust2::{Yaml, YamlLoader};

use super::literals;
use super::yaml::{Document, Kind, Node};
use crate::mir::{Module, Source, TargetChoice};

fn ours(node: Node) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match node.kind() {
        Kind::Mapping => {
            format!("{{{}}}", join(node.children().map(|entry| format!("{}: {}", entry.key(), ours(entry))).collect()))
        }
        Kind::Sequence => format!("[{}]", join(node.children().map(ours).collect())),
        Kind::Block => format!("{:?}", node.text().split_whitespace().collect::<Vec<_>>().join(" ")),
        Kind::Plain | Kind::Quoted | Kind::Register => format!("{:?}", node.string().unwrap()),
    }
}

fn theirs(node: &Yaml) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match node {
        Yaml::Hash(map) => format!(
            "{{{}}}",
            join(map.iter().map(|(key, value)| format!("{}: {}", key.as_str().unwrap(), theirs(value))).collect())
        ),
        Yaml::Array(items) => format!("[{}]", join(items.iter().map(theirs).collect())),
        Yaml::String(text) if text.ends_with('\n') => {
            format!("{:?}", text.split_whitespace().collect::<Vec<_>>().join(" "))
        }
        Yaml::String(text) => format!("{text:?}"),
        Yaml::Integer(number) => format!("\"{number}\""),
        Yaml::Boolean(truth) => format!("\"{truth}\""),
        _ => "\"\"".to_string(),
    }
}

#[test]
fn yaml_is_read_as_a_yaml_crate_reads_it() {
    for text in [
        "a: 1\nb: two words # comment\n'c': x#y\n",
        "a:\n  - { b: 1, c: [ x, 'y, z' ],\n      d: {} }\n  - []\ne:\n",
        "a:\n- b: 1\n  c:\n    d: true\n-\n  e: 2\n- - 3\n  - 4\nf: g:h\n",
        "a: 'it''s'\nb: \"tab\\t\\x41\\u00e9\\\"\"\nc: 'folded\n  over lines'\n",
        "a: |\n  one\n\n    # two\n# comment\nb: $x.y-z\n",
        "  a: [ 1,\n\n    2, ]\n  # comment\n  b: { 'k': v }",
    ] {
        let expected = theirs(&YamlLoader::load_from_str(text).unwrap()[0]);
        assert_eq!(ours(Document::parse(text).unwrap().root()), expected, "{text}");
    }
}

#[test]
fn deep_yaml_is_refused() {
    let fault = Document::parse(&format!("a: {}", "[".repeat(100_000))).err().unwrap();
    assert!(fault.locate("")[0].message.contains("nested deeper than the limit"));
}

#[test]
fn literals_are_respelled_as_llc_prints_them() {
    for (ty, written, printed) in [
        ("i1", "1", Some("true")),
        ("i32", "4294967295", Some("-1")),
        ("double", "0.999", Some("0x3FEFF7CED916872B")),
        ("double", "0.1", Some("1.000000e-01")),
        ("double", "3.141592653589793", Some("0x400921FB54442D18")),
        ("float", "0x3FF0000000000000", Some("1.000000e+00")),
        ("float", "0.1", None),
        ("half", "-2.0", Some("0xHC000")),
        ("half", "0.0", Some("0xH0000")),
    ] {
        assert_eq!(literals::scalar(ty, written).as_deref(), printed, "{ty} {written}");
    }
}

/// Every prefix of a file, and the file without any one character, is read or gets an error with a place.
#[test]
fn damaged_files_get_located_errors() {
    let whole = include_str!("../../../tests/printer/operands.mir");
    let text: String = whole
        .lines()
        .filter(|line| !line.contains("CHECK") && !line.starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect();
    let choice = TargetChoice::default();
    let mut refused = 0;
    for damaged in (0..text.len()).flat_map(|at| [text[..at].to_string(), [&text[..at], &text[at + 1..]].concat()]) {
        let source = Source::new("test", damaged.as_bytes()).unwrap();
        let print = |function| crate::mir::print::function(&function, false);
        if let Err(errors) = Module::open(&source, &choice).and_then(|module| module.map_functions(print)) {
            assert!(errors[0].offset.is_some(), "{}: {damaged}", errors[0].message);
            refused += 1;
        }
    }
    assert!(refused > text.len() / 2);
}
