//! The flags, and what they come to when several bear on one thing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};

use crate::checks::is_prefix_byte;

const DEFAULT_CHECK_PREFIXES: &[&str] = &["CHECK"];
const DEFAULT_COMMENT_PREFIXES: &[&str] = &["COM", "RUN"];
const DEFAULT_CONTEXT: u32 = 5;

const EPILOGUE: &str = "\
A flag takes one dash or two, and its value after `=` or a space. A switch may be given `=0` or
`=1`. Flags are read from the variable FILECHECK_OPTS first.

Exit status: 0 if the input passes, 1 if it does not, 2 if the checks or the input cannot be used.

Example:
  $ cat checks.txt
  CHECK: load [[REG:r[0-9]+]]
  CHECK-NEXT: store [[REG]]
  $ printf 'load r7\\nstore r7\\n' | FileCheck checks.txt";

/// Of several values, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum DumpInput {
    Never,
    Fail,
    Always,
    Help,
}

/// Of several values, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum DumpFilter {
    Error,
    Annotation,
    AnnotationFull,
    All,
}

/// Check that a text holds the patterns that a file's CHECK lines give
#[derive(Parser)]
#[command(version = concat!(env!("CARGO_PKG_VERSION"), ", compatible with LLVM version 22"))]
#[command(after_help = EPILOGUE, args_override_self = true)]
pub struct Options {
    /// The file that holds the directives
    pub check_file: Option<PathBuf>,

    /// The text to check [default: standard input]
    #[arg(long, value_name = "FILE")]
    input_file: Option<PathBuf>,

    /// Read the directives that start with this [default: CHECK]
    #[arg(long, value_name = "PREFIX")]
    check_prefix: Vec<String>,

    /// The same for a list with commas
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',')]
    check_prefixes: Vec<String>,

    /// Ignore the rest of a line after one of these and a colon [default: COM,RUN]
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',')]
    comment_prefixes: Vec<String>,

    /// Define a variable, with no space after -D: -DNAME=TEXT or -D#NAME=EXPRESSION
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub defines: Vec<OsString>,

    /// Forbid a pattern between all matches
    #[arg(long, value_name = "PATTERN")]
    pub implicit_check_not: Vec<OsString>,

    /// Make each pattern, except a NOT's, match a whole line
    #[arg(long)]
    pub match_full_lines: bool,

    /// Do not treat every run of spaces and tabs as one space
    #[arg(long)]
    pub strict_whitespace: bool,

    /// Match ASCII letters in either case
    #[arg(long)]
    pub ignore_case: bool,

    /// Forget the variables without a $ at each CHECK-LABEL
    #[arg(long)]
    pub enable_var_scope: bool,

    /// Accept an empty input
    #[arg(long)]
    pub allow_empty: bool,

    /// Accept a prefix that no directive has
    #[arg(long)]
    pub allow_unused_prefixes: bool,

    /// Let the CHECK-DAGs of a group match the same text
    #[arg(long)]
    pub allow_deprecated_dag_overlap: bool,

    /// Also fail on directives that check nothing, such as misspelled ones
    #[arg(long)]
    pub lint: bool,

    /// Show a failed run of CHECK-NEXT lines as a diff against the input
    #[arg(long)]
    pub diff: bool,

    /// When to print the input with what matched in it [default: fail]
    #[arg(long, value_name = "WHEN")]
    dump_input: Vec<DumpInput>,

    /// Which lines to dump [default: error, or all with --dump-input=always]
    #[arg(long, value_name = "KIND")]
    dump_input_filter: Vec<DumpFilter>,

    /// How many lines to dump around those [default: 5]
    #[arg(long, value_name = "N")]
    dump_input_context: Vec<u32>,

    /// Report matches too; -vv adds discarded matches and passing NOTs
    #[arg(short, alias = "v")]
    v: bool,

    #[arg(long, hide = true)]
    vv: bool,

    /// Use colours or not [default: on a terminal]
    #[arg(long)]
    pub color: Option<bool>,
}

impl Options {
    pub fn input_file(&self) -> &Path {
        self.input_file.as_deref().unwrap_or(Path::new("-"))
    }

    pub fn has_default_prefix(&self) -> bool {
        self.check_prefix.is_empty() && self.check_prefixes.is_empty()
    }

    pub fn check_prefixes(&self) -> impl Iterator<Item = &str> {
        let defaults = if self.has_default_prefix() { DEFAULT_CHECK_PREFIXES } else { &[] };
        let given = self.check_prefix.iter().chain(&self.check_prefixes);
        given.map(String::as_str).chain(defaults.iter().copied())
    }

    pub fn comment_prefixes(&self) -> impl Iterator<Item = &str> {
        let defaults = if self.comment_prefixes.is_empty() { DEFAULT_COMMENT_PREFIXES } else { &[] };
        self.comment_prefixes.iter().map(String::as_str).chain(defaults.iter().copied())
    }

    pub fn validate_prefixes(&self) -> Result<(), String> {
        let checks = self.check_prefixes().map(|prefix| ("check", prefix));
        let comments = self.comment_prefixes().map(|prefix| ("comment", prefix));
        let mut all: Vec<_> = checks.chain(comments).collect();
        if self.comment_prefixes.is_empty() {
            // A clash is blamed on the later of two prefixes, which must not be a default.
            all.rotate_right(DEFAULT_COMMENT_PREFIXES.len());
        }
        for (index, &(role, prefix)) in all.iter().enumerate() {
            let fault = if prefix.is_empty() {
                "not be the empty string".to_owned()
            } else if !prefix.bytes().all(is_prefix_byte) {
                format!(
                    "start with a letter and contain only alphanumeric characters, hyphens, and underscores: '{prefix}'"
                )
            } else if all[..index].iter().any(|&(_, earlier)| earlier == prefix) {
                format!("be unique among check and comment prefixes: '{prefix}'")
            } else {
                continue;
            };
            return Err(format!("supplied {role} prefix must {fault}"));
        }
        Ok(())
    }

    /// Whether the blanks around a pattern are part of it.
    pub fn keeps_outer_blanks(&self) -> bool {
        self.strict_whitespace && self.match_full_lines
    }

    /// 0, 1 for `-v`, or 2 for `-vv`.
    pub fn verbosity(&self) -> u8 {
        if self.vv { 2 } else { self.v.into() }
    }

    pub fn dump_input(&self) -> DumpInput {
        self.dump_input.iter().copied().max().unwrap_or(DumpInput::Fail)
    }

    pub fn dump_filter(&self) -> DumpFilter {
        let default = if self.dump_input() == DumpInput::Always { DumpFilter::All } else { DumpFilter::Error };
        self.dump_input_filter.iter().copied().max().unwrap_or(default)
    }

    pub fn dump_context(&self) -> usize {
        self.dump_input_context.iter().copied().max().unwrap_or(DEFAULT_CONTEXT) as usize
    }
}
