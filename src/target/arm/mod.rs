//! 32-bit ARM, with Thumb-1 and Thumb-2.

mod instructions;
mod registers;
mod triples;

use crate::target::asm::Rules;
use crate::target::table_file::include_tables;
use crate::target::{
    Description, Hooks, RegisterFile, ResumeHooks, Resuming, Subtarget, Triple, TripleWords, WaveHooks,
};
use triples::Abi;

pub struct Arm;

static DESCRIPTION: Description = Description {
    register_files: &[RegisterFile::plain("gpr"), RegisterFile { keeps: 32, ..RegisterFile::plain("dpr") }],
    abis: &["apcs", "apcs-gnu", "aapcs", "aapcs-linux", "aapcs-vfp", "aapcs16"],
    default_info: &[("isLRSpilled", "false")],
    resuming: Resuming { notes_spills: false, ..Resuming::UNKNOWN },
    ..Description::new("arm", include_tables!())
};

impl Hooks for Arm {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        triples::parse(words, plain)
    }

    fn layout_name(&self, triple: Triple) -> &'static str {
        match (triples::default_abi(triple), triple.is_big_endian) {
            (Abi::Aapcs, false) => "aapcs",
            (Abi::Aapcs, true) => "aapcs-be",
            (Abi::Apcs, false) => "apcs",
            (Abi::Apcs, true) => "apcs-be",
            (Abi::Aapcs16, _) => "aapcs16",
        }
    }

    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        triples::defaults(triple)
    }

    fn implied_features(&self, triple: Triple, cpu: &str, _: &[&str]) -> &'static str {
        if cpu == "generic" { triples::architecture(triple) } else { "" }
    }

    fn variant(&self, target: &Subtarget) -> &'static str {
        let variants = match Mode::of(target) {
            Mode::Arm if target.has("mve") => ["arm-mve", "arm-mve-stride"],
            Mode::Arm => ["arm", "arm-stride"],
            Mode::Thumb1 => ["thumb1", "thumb1-stride"],
            Mode::Thumb2 if target.has("mve") => ["thumb2-mve", "thumb2-mve-stride"],
            Mode::Thumb2 => ["thumb2", "thumb2-stride"],
        };
        variants[usize::from(target.has("wide-stride-vfp") || triples::architecture(target.triple) == "armv7k")]
    }
}

/// The set of instructions that a function is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Arm,
    Thumb1,
    Thumb2,
}

impl Mode {
    fn of(target: &Subtarget) -> Mode {
        match (target.has("thumb-mode"), target.has("thumb2")) {
            (false, _) => Mode::Arm,
            (true, false) => Mode::Thumb1,
            (true, true) => Mode::Thumb2,
        }
    }
}

impl ResumeHooks for Arm {}
impl WaveHooks for Arm {}
impl Rules for Arm {}
