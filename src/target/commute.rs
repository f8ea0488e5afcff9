//! Which operands of an opcode may change places, and what else must change for the result to stay the same.
//!
//! The records come from `tools/extractor/commute.h`.

use bytemuck::{Pod, Zeroable};

use super::table_file::{Names, TableFile, slice};
use super::{Opcode, Props, Subtarget};

/// One pair of register operands of one opcode.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rule {
    /// The rules are sorted by it.
    opcode: u16,
    result: u16,
    /// What each value of the immediate becomes, or the one value that is appended.
    values: u32,
    value_count: u16,
    first: u8,
    second: u8,
    /// Bit 0: LLVM picks `second` when asked for a partner of `first`. Bit 1: the reverse.
    preferred: u8,
    /// Zero, [`MAP`], [`APPEND`] or [`DROP`]: what happens to operand `immediate`.
    edit: u8,
    immediate: u8,
    /// One bit for each level of the target at which the rule holds.
    levels: u8,
    /// Pairs of immediates that change places too. Unused pairs are zero.
    companions: [[u8; 2]; 2],
}

const MAP: u8 = 1;
const APPEND: u8 = 2;
const DROP: u8 = 3;
/// In place of a new value: with this immediate the operands do not commute.
const REFUSED: i16 = i16::MIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImmediateEdit {
    Set {
        index: usize,
        value: i64,
    },
    /// The operand at `index`, and the next.
    SetTwo {
        index: usize,
        values: [i64; 2],
    },
    /// The new opcode has one more explicit operand, its last.
    Append {
        index: usize,
        value: i64,
    },
    /// The new opcode lacks the last explicit operand.
    Drop {
        index: usize,
    },
}

/// Another way to write an instruction, with the same result.
#[derive(Clone, Copy, Debug)]
pub struct Commutation {
    /// The register operands that change places, the lower first.
    pub pair: (usize, usize),
    pub opcode: Opcode,
    pub immediate: Option<ImmediateEdit>,
    companions: [[u8; 2]; 2],
    preferred: u8,
}

impl Commutation {
    /// Operands 1 and 2 change places under the same opcode.
    pub(super) fn of_sources(opcode: Opcode, edit: ImmediateEdit) -> Commutation {
        Commutation { pair: (1, 2), opcode, immediate: Some(edit), companions: [[0; 2]; 2], preferred: 3 }
    }

    /// The pairs of immediates, such as source modifiers, that change places along with the registers.
    pub fn companions(&self) -> impl Iterator<Item = (usize, usize)> {
        self.companions.into_iter().filter(|&[a, b]| a != b).map(|[a, b]| (a.into(), b.into()))
    }

    /// The operand that takes the place of operand `index`, if that is one of the pair.
    pub fn partner(&self, index: usize) -> Option<usize> {
        let (first, second) = self.pair;
        (index == first || index == second).then(|| first + second - index)
    }

    /// Whether this is LLVM's choice among the commutations that move operand `index`.
    pub fn is_preferred_for(&self, index: usize) -> bool {
        self.preferred & (if index == self.pair.0 { 1 } else { 2 }) != 0
    }
}

pub(super) struct Tables {
    rules: &'static [Rule],
    values: &'static [i16],
    /// Each is named after the feature that it adds to the one before.
    levels: Names,
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables {
            rules: file.section("commute"),
            values: file.section("commute.values"),
            levels: file.names("commute.level"),
        }
    }
}

impl Rule {
    fn apply(&self, pool: &'static [i16], immediate: impl Fn(usize) -> Option<i64>) -> Option<Commutation> {
        let index = usize::from(self.immediate);
        let values = || slice(pool, self.values, self.value_count);
        let mapped = || {
            // A byte may be written with or without a sign.
            let byte = immediate(index).filter(|value| (-128..256).contains(value))? as u8;
            values().get(usize::from(byte)).filter(|&&value| value != REFUSED).map(|&value| i64::from(value))
        };
        let immediate = match self.edit {
            MAP => Some(ImmediateEdit::Set { index, value: mapped()? }),
            APPEND => Some(ImmediateEdit::Append { index, value: values()[0].into() }),
            DROP => Some(mapped().map(|_| ImmediateEdit::Drop { index })?),
            _ => None,
        };
        let Rule { companions, preferred, .. } = *self;
        let pair = (self.first.into(), self.second.into());
        Some(Commutation { pair, opcode: Opcode(self.result), immediate, companions, preferred })
    }
}

impl Subtarget {
    /// The commutations of an instruction with `opcode`, whose operand `n` is the immediate `immediate(n)`.
    /// Whether its registers suit their new places is not checked.
    pub fn commutations(
        &self,
        opcode: Opcode,
        immediate: impl Fn(usize) -> Option<i64>,
    ) -> impl Iterator<Item = Commutation> {
        let commutes = self.desc(opcode).is(Props::COMMUTABLE);
        let rules: &[Rule] = if commutes { self.commuting.rules } else { &[] };
        let rules = &rules[rules.partition_point(|rule| rule.opcode < opcode.0)..];
        let is_unlisted = commutes && rules.first().is_none_or(|rule| rule.opcode != opcode.0);
        let other = is_unlisted.then(|| self.other_commutation(opcode, &immediate)).flatten();
        rules
            .iter()
            .take_while(move |rule| rule.opcode == opcode.0)
            .filter(move |rule| self.is_among_levels(rule.levels))
            .filter_map(move |rule| rule.apply(self.commuting.values, &immediate))
            .chain(other)
    }

    /// A subtarget is at the last level whose feature it has, or else at the first.
    fn is_among_levels(&self, levels: u8) -> bool {
        let features = self.commuting.levels;
        levels.count_ones() as usize == features.count()
            || levels >> (1..features.count()).rfind(|&level| self.has(features.get(level))).unwrap_or(0) & 1 != 0
    }
}
