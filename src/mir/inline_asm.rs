//! The operands of `INLINEASM`: the text, a word of extra flags, then groups that each start with a flag word.

use super::{Diagnostic, Function, InstId, Operand, Sort, SymbolKind};
use crate::ir::names;
use crate::target::{ClassId, Target};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Extra: i64 {
        const SIDE_EFFECT = 1;
        const ALIGN_STACK = 2;
        const INTEL_DIALECT = 4;
        const MAY_LOAD = 8;
        const MAY_STORE = 16;
        const CONVERGENT = 32;
        const UNWIND = 64;
    }
}

impl Extra {
    /// In the order in which they are printed.
    pub(super) const WORDS: [(Extra, &str); 8] = [
        (Extra::SIDE_EFFECT, "sideeffect"),
        (Extra::MAY_LOAD, "mayload"),
        (Extra::MAY_STORE, "maystore"),
        (Extra::CONVERGENT, "isconvergent"),
        (Extra::ALIGN_STACK, "alignstack"),
        (Extra::UNWIND, "unwind"),
        (Extra::empty(), "attdialect"),
        (Extra::INTEL_DIALECT, "inteldialect"),
    ];

    pub(super) fn words(self) -> impl Iterator<Item = &'static str> {
        let has =
            move |flag: Extra| if flag.is_empty() { !self.contains(Extra::INTEL_DIALECT) } else { self.contains(flag) };
        Extra::WORDS.into_iter().filter(move |&(flag, _)| has(flag)).map(|(_, word)| word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Use = 1,
    Def,
    EarlyClobberDef,
    Clobber,
    Immediate,
    Memory,
    Function,
}

impl Kind {
    pub(super) const WORDS: [(Kind, &str); 7] = [
        (Kind::Use, "reguse"),
        (Kind::Def, "regdef"),
        (Kind::EarlyClobberDef, "regdef-ec"),
        (Kind::Clobber, "clobber"),
        (Kind::Immediate, "imm"),
        (Kind::Memory, "mem"),
        (Kind::Function, "mem"),
    ];
}

/// The letters of memory constraints, by their number in a flag word.
pub(super) const MEMORY_CONSTRAINTS: [&str; 29] = [
    "?", "es", "i", "k", "m", "o", "v", "A", "Q", "R", "S", "T", "Um", "Un", "Uq", "Us", "Ut", "Uv", "Uy", "X", "Z",
    "ZB", "ZC", "Zy", "p", "ZQ", "ZR", "ZS", "ZT",
];

/// The word that opens a group: three bits of kind, thirteen of operand count, then a class, a memory
/// constraint or the number of the group that this one is tied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlagWord(pub u32);

impl FlagWord {
    pub(super) const TIED: u32 = 1 << 31;
    pub(super) const FOLDABLE: u32 = 1 << 30;

    pub fn new(kind: Kind, operand_count: usize) -> FlagWord {
        FlagWord(kind as u32 | (operand_count as u32) << 3)
    }

    pub fn tied_to(self, group: usize) -> FlagWord {
        FlagWord(self.0 | FlagWord::TIED | (group as u32) << 16)
    }

    /// `code` must be one of the letters of memory constraints.
    pub fn with_memory_code(self, code: &str) -> FlagWord {
        let number = MEMORY_CONSTRAINTS.iter().position(|&known| known == code).expect("a memory constraint");
        FlagWord(self.0 | (number as u32) << 16)
    }

    pub fn kind(self) -> Option<Kind> {
        Kind::WORDS.get((self.0 as usize & 7).checked_sub(1)?).map(|&(kind, _)| kind)
    }

    pub fn operand_count(self) -> usize {
        (self.0 as usize & 0xffff) >> 3
    }

    pub fn tied_group(self) -> Option<usize> {
        (self.0 & FlagWord::TIED != 0).then_some(self.0 as usize >> 16 & 0x7fff)
    }

    /// Whether the constraint, such as `"rm"`, lets a spill slot take the register's place.
    pub fn is_foldable(self) -> bool {
        self.0 & FlagWord::FOLDABLE != 0 && self.holds_registers()
    }

    fn holds_registers(self) -> bool {
        matches!(self.kind(), Some(Kind::Use | Kind::Def | Kind::EarlyClobberDef | Kind::Clobber))
    }

    pub(super) fn class_number(self) -> Option<u16> {
        let number = (self.0 >> 16 & 0x3fff).checked_sub(1)? as u16;
        (self.holds_registers() && self.tied_group().is_none()).then_some(number)
    }

    pub fn class(self, target: &Target) -> Option<ClassId> {
        self.class_number().filter(|&number| usize::from(number) < target.class_names().count()).map(ClassId)
    }

    pub fn with_class(self, class: ClassId) -> FlagWord {
        FlagWord(self.0 & !0x3fff_0000 | (u32::from(class.0) + 1) << 16)
    }

    /// As in llc's comments: `regdef:GR32`, `reguse tiedto:$0`, `mem:m`.
    pub(super) fn describe(self, function: &Function) -> String {
        let mut text =
            Kind::WORDS.iter().find(|&&(kind, _)| Some(kind) == self.kind()).map_or("?", |(_, word)| word).to_string();
        let titles = function.target.class_titles();
        let class_count = titles.count() + function.unknown.of(Sort::Class).len();
        if let Some(class) = self.class_number().map(usize::from).filter(|&class| class < class_count) {
            text += &format!(":{}", String::from_utf8_lossy(function.name_in(titles, Sort::Class, class)));
        }
        if self.kind() == Some(Kind::Memory) {
            text += &format!(":{}", MEMORY_CONSTRAINTS.get(self.0 as usize >> 16 & 0x7fff).unwrap_or(&"?"));
        }
        if let Some(group) = self.tied_group() {
            text += &format!(" tiedto:${group}");
        }
        if self.is_foldable() {
            text += " foldable";
        }
        text
    }
}

/// Empty for any other instruction.
pub fn extra(function: &Function, inst: InstId) -> Extra {
    let word = function.ops(inst).get(1).filter(|_| function[inst].opcode.is_inline_asm()).and_then(|op| op.as_imm());
    Extra::from_bits_truncate(word.unwrap_or(0))
}

/// What an asm of [`Function::constraint_strings`] holds in place of its extra flags.
pub fn constraint_string(function: &Function, inst: InstId) -> String {
    let Operand::Symbol(symbol) = function.ops(inst)[1] else { return String::new() };
    let SymbolKind::External(name) = &function.symbols[symbol].kind else { return String::new() };
    String::from_utf8_lossy(&names::decode(name)).into_owned()
}

/// The errors of `reader`, a pass or a command that needs operand groups, for the asms that have none yet.
pub fn refusals(function: &Function, reader: &str) -> Vec<Diagnostic> {
    let refuse = |inst: InstId| {
        let string = constraint_string(function, inst);
        let cause = format!("{reader} cannot take an INLINEASM with the constraint string \"{string}\"");
        function.error_at(inst, cause + ": run lower-inline-asm first")
    };
    function
        .constraint_strings
        .iter()
        .map(|&(inst, _)| inst)
        .filter(|&inst| function.is_placed(inst))
        .map(refuse)
        .collect()
}

/// The index of each flag word, with the word. Its operands follow it. An asm with a constraint string has none.
pub fn groups<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = (usize, FlagWord)> + 'f {
    let ops = function.ops(inst);
    let word_at = move |index: usize| Some((index, FlagWord(ops.get(index)?.as_imm()? as u32)));
    std::iter::successors(word_at(1).and(word_at(2)), move |&(index, word)| word_at(index + 1 + word.operand_count()))
}

/// The class that operand `index` must have. A tied use has its def's, and an address has the pointer class.
pub(super) fn operand_class(function: &Function, inst: InstId, index: usize) -> Option<ClassId> {
    let operand = function.ops(inst)[index].as_reg()?;
    let index = operand.tied_to().filter(|_| operand.is_use()).unwrap_or(index);
    let (_, word) =
        groups(function, inst).find(|&(start, word)| (start..=start + word.operand_count()).contains(&index))?;
    match word.kind()? {
        Kind::Memory => function.target.class(function.target.pointer_class()),
        _ => word.class(&function.target),
    }
}
