//! What `rac explain` says of a spilled value. The fields that are serialized are the keys of `--json`.

use serde::Serialize;

use crate::mir::VReg;
use crate::pass::Record;
use crate::workflow::debug_info::SourceLine;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// No preserved register was free.
    Call,
    /// No register of the bank was.
    Pressure,
    /// Only ones that it may not have were.
    Constraint,
    /// One was, and the function is proved with the value in it.
    Avoidable,
}

impl Cause {
    pub const ALL: [Cause; 4] = [Cause::Call, Cause::Pressure, Cause::Constraint, Cause::Avoidable];

    pub fn word(self) -> &'static str {
        ["call", "pressure", "constraint", "avoidable"][self as usize]
    }
}

#[derive(Serialize)]
pub struct Spill {
    pub function: String,
    /// As the file of BEFORE spells it.
    pub value: String,
    #[serde(skip)]
    pub reg: VReg,
    pub class: &'static str,
    pub variable: Option<String>,
    /// Those that have the same value, or that it was copied from.
    pub other_variables: Vec<String>,
    /// Where the variable is declared, or else where the value is computed.
    pub source: Option<SourceLine>,
    pub cost: f64,
    /// That of the first stay.
    pub cause: Cause,
    /// Of what forces that stay.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The costliest first, but those that are avoidable last.
    pub stays: Vec<Stay>,
    /// Those of rac's passes that are about the value, in order.
    pub decisions: Vec<Record>,
    /// Every line of the source that has to do with it.
    #[serde(skip)]
    pub lines: Vec<SourceLine>,
}

#[derive(Serialize)]
pub struct Stay {
    pub cost: f64,
    pub cause: Cause,
    /// In whole sentences.
    pub reason: String,
    /// The call, or the point of highest pressure.
    pub at: Option<Site>,
    /// Who has the registers there.
    pub holders: Vec<Holder>,
    /// The register of an avoidable stay, those that a constraint forbids, or else those that are free only at `at`.
    pub free: Vec<String>,
    /// Whether the register of an avoidable stay is a callee-saved one that the function does not use yet.
    pub needs_saving: bool,
    /// The costliest first.
    pub accesses: Vec<Access>,
    /// The line of what forces it.
    #[serde(skip)]
    pub forced_at: Option<SourceLine>,
}

#[derive(Serialize)]
pub struct Holder {
    pub register: String,
    /// `None` if the code itself names the register.
    pub value: Option<String>,
    pub variable: Option<String>,
}

#[derive(Serialize)]
pub struct Access {
    /// `spill`, `reload` or `fold`.
    pub kind: &'static str,
    pub cost: f64,
    #[serde(flatten)]
    pub site: Site,
}

/// A line of AFTER.
#[derive(Serialize)]
pub struct Site {
    pub block: String,
    /// `None` for the top of the block.
    pub opcode: Option<&'static str>,
    pub loop_depth: u32,
    pub frequency: f32,
    /// Its own line of the source, or else that of the nearest instruction in its block.
    pub source: Option<SourceLine>,
    /// Its line in the file of AFTER, if the user has one.
    pub mir_line: Option<usize>,
    /// Its position among the labels and instructions of its function, debug instructions aside.
    pub index: u32,
}
