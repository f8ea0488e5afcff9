//! What every match of a program must hold, so that a search can skip the rest of the input.

use super::byte_set::ByteSet;
use super::program::{Inst, Program};

/// Text that is part of every match.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    pub text: &'a [u8],
    pub lead: Lead,
}

/// What lies between the start of a match and its anchor.
#[derive(Clone, Copy)]
pub enum Lead {
    Bytes(usize),
    PartOfLine,
    Anything,
}

impl Lead {
    /// The lead after something of a fixed `length`, or of any.
    fn then(self, length: Option<usize>, may_hold_newline: bool) -> Self {
        match (self, length) {
            (Self::Anything, _) => Self::Anything,
            _ if may_hold_newline => Self::Anything,
            (Self::Bytes(before), Some(length)) => Self::Bytes(before + length),
            _ => Self::PartOfLine,
        }
    }
}

/// The anchors of a program: its texts that no jump passes over.
pub fn anchors(program: &Program) -> impl Iterator<Item = Anchor<'_>> {
    let (mut lead, mut optional_until) = (Lead::Bytes(0), 0);
    program.code.iter().enumerate().filter_map(move |(pc, inst)| {
        match inst {
            Inst::Text(range) => {
                let anchor = Anchor { text: &program.literals[range.clone()], lead };
                lead = lead.then(Some(range.len()), anchor.text.contains(&b'\n'));
                return (pc >= optional_until).then_some(anchor);
            }
            Inst::Run { run, .. } => {
                let length = (run.min == run.max).then_some(run.min.into());
                lead = lead.then(length, run.set.contains(b'\n'));
            }
            Inst::Fork { second: target, .. } | Inst::Jump(target) => {
                optional_until = optional_until.max(*target);
                lead = lead.then(None, false);
            }
            Inst::BackReference(_) => lead = lead.then(None, false),
            Inst::Assert(_) | Inst::Save(_) | Inst::Gather | Inst::Gathered { .. } => {}
        }
        None
    })
}

/// The bytes that a match can start with, or `None` if it can be empty.
pub fn first_bytes(program: &Program) -> Option<ByteSet> {
    let mut bytes = ByteSet::default();
    // A loop is entered from above, so one pass downwards finds all that needs no input.
    let mut reached = vec![false; program.code.len() + 1];
    reached[0] = true;
    for (pc, inst) in program.code.iter().enumerate() {
        match inst {
            _ if !reached[pc] => {}
            Inst::Text(range) => bytes.insert(program.literals[range.start]),
            Inst::Run { run, .. } => {
                bytes.insert_all(&run.set);
                reached[pc + 1] |= run.min == 0;
            }
            Inst::Fork { first, second, .. } => (reached[*first], reached[*second]) = (true, true),
            Inst::Jump(target) => reached[*target] = true,
            _ => reached[pc + 1] = true,
        }
    }
    (!reached[program.code.len()]).then_some(bytes)
}
