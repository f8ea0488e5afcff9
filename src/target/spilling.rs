//! How a spill or a reload is written. The records come from `tools/extractor/spills.h`.

use bytemuck::{Pod, Zeroable};

use super::stack::stack_id_name;
use super::table_file::{Lists, TableFile, slice};
use super::topics::Topic;
use super::{Arg, ClassId, FunctionFacts, Opcode, PhysReg, SubIdx, Subtarget};

/// An explicit operand of a spill or a reload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    /// The register, or one of the subregisters that stand for it.
    Data(SubIdx),
    Slot,
    Fixed(Arg),
}

/// Each has two words: its kind, and a subregister index, zero, a number or a register.
pub(super) fn pattern(words: &'static [u16]) -> impl ExactSizeIterator<Item = Piece> + Clone {
    words.chunks_exact(2).map(|piece| match (piece[0], piece[1]) {
        (0, index) => Piece::Data(SubIdx(index)),
        (1, _) => Piece::Slot,
        (2, value) => Piece::Fixed(Arg::Imm((value as i16).into())),
        (_, 0) => Piece::Fixed(Arg::NoReg),
        (_, reg) => Piece::Fixed(Arg::Phys(PhysReg(reg))),
    })
}

/// One instruction that spills or reloads.
#[derive(Clone, Copy)]
pub struct SpillForm {
    pub opcode: Opcode,
    pub(super) pattern: &'static [u16],
    /// The index of an explicit operand that is not as the tables have it, and what it is.
    pub(super) changed: Option<(usize, Arg)>,
    /// An implicit use beyond the descriptor's.
    pub extra_use: Option<PhysReg>,
    /// The class that the register must have, if that is narrower than the descriptor says.
    pub class: Option<ClassId>,
    /// Whether the memory operand's size is a multiple of the vector length.
    pub is_scalable: bool,
    /// The field of `machineFunctionInfo` that a spill makes true.
    pub info_flag: Option<&'static str>,
    pub has_location: bool,
}

impl SpillForm {
    /// The explicit ones.
    pub fn operands(&self) -> impl Iterator<Item = Piece> + use<> {
        let changed = self.changed;
        pattern(self.pattern).enumerate().map(move |(index, piece)| match changed {
            Some((at, arg)) if at == index => Piece::Fixed(arg),
            _ => piece,
        })
    }
}

/// How the tables say to move a register of one class to and from a slot of one alignment.
#[derive(Clone, Copy)]
pub struct SlotRecipe {
    pub stack_id: &'static str,
    /// A load, and a store.
    forms: [Option<SpillForm>; 2],
}

impl SlotRecipe {
    pub fn form(&self, stores: bool) -> Option<SpillForm> {
        self.forms[usize::from(stores)]
    }
}

/// What is spilled or reloaded.
pub struct Spilled {
    pub reg: Option<PhysReg>,
    pub class: ClassId,
    /// Its flags in `registers:`.
    pub flags: u8,
}

/// An opcode with which some subtarget moves a whole register of some class to a slot or from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Transfer {
    /// The records are sorted by it.
    opcode: u16,
    class: u16,
    pub bytes: u16,
    stores: u8,
    /// The operand that is stored or loaded.
    pub data: u8,
    /// The operand that names the slot.
    pub slot: u8,
    operand_count: u8,
    pattern: u16,
    stack_id: u16,
}

impl Transfer {
    pub fn opcode(&self) -> Opcode {
        Opcode(self.opcode)
    }

    pub fn stores(&self) -> bool {
        self.stores != 0
    }

    /// That of the slots that it uses.
    pub(super) fn stack_id(&self) -> &'static str {
        stack_id_name(self.stack_id)
    }
}

pub(super) struct Tables {
    transfers: &'static [Transfer],
    patterns: &'static [u16],
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables { transfers: file.section("transfer"), patterns: file.section("transfer.patterns") }
    }
}

impl Subtarget {
    pub(super) fn is_within(&self, class: ClassId, outer: &str) -> bool {
        self.class(outer).is_some_and(|outer| self.is_subclass(class, outer))
    }

    /// The `stack-id` of a slot for `class`.
    pub fn spill_stack_id(&self, class: ClassId) -> &'static str {
        self.listed_form(class, true, u64::MAX).map_or("default", |form| stack_id_name(form[2]))
    }

    /// It takes a search of the tables, so a caller with many spills keeps it.
    pub fn slot_recipe(&self, class: ClassId, alignment: u64) -> SlotRecipe {
        let forms = [false, true].map(|stores| self.plain_form(class, stores, alignment));
        SlotRecipe { stack_id: self.spill_stack_id(class), forms }
    }

    /// What the form of a recipe becomes for `reg` of `class`, whose flags in `registers:` are `flags`.
    pub fn spill_form(
        &self,
        function: &dyn FunctionFacts,
        (reg, class, flags): (Option<PhysReg>, ClassId, u8),
        listed: SpillForm,
    ) -> Option<SpillForm> {
        self.finish_spill(listed, function, Spilled { reg, class, flags })
    }

    /// An opcode, a size, a stack and a pattern. The tables have them by `4 * class + 2 * stores + is_unaligned`.
    fn listed_form(&self, class: ClassId, stores: bool, alignment: u64) -> Option<&'static [u16]> {
        let forms = Lists(self.answer(Topic::Spills, self.spill_level(class, alignment))?);
        let key = 4 * usize::from(class.0) + 2 * usize::from(stores);
        let unaligned = forms.get(key + 1).filter(|_| alignment < self.spill_layout(class).1);
        unaligned.or_else(|| forms.get(key)).filter(|form| !form.is_empty())
    }

    fn plain_form(&self, class: ClassId, stores: bool, alignment: u64) -> Option<SpillForm> {
        let form = self.listed_form(class, stores, alignment)?;
        Some(SpillForm {
            opcode: Opcode(form[0]),
            pattern: &form[3..],
            changed: None,
            extra_use: None,
            class: None,
            is_scalable: false,
            info_flag: None,
            has_location: false,
        })
    }

    /// What `opcode` moves, if some subtarget spills or reloads with it. Where that depends on the subtarget, as the
    /// length of a vector may, it is what this one moves.
    pub fn transfer(&self, opcode: Opcode) -> Option<&'static Transfer> {
        let all = self.spills.transfers;
        let rest = &all[all.partition_point(|each| each.opcode < opcode.0)..];
        let mut own = rest.iter().take_while(|each| each.opcode == opcode.0).peekable();
        let first = *own.peek()?;
        Some(own.find(|each| self.spill_layout(ClassId(each.class)).0 == u64::from(each.bytes)).unwrap_or(first))
    }

    /// The first of `args` that is not as in a spill or a reload by `transfer`.
    pub(super) fn first_departure(&self, transfer: &Transfer, args: &[Arg]) -> Option<usize> {
        let words = slice(self.spills.patterns, transfer.pattern.into(), 2 * usize::from(transfer.operand_count));
        let mut pieces = pattern(words).enumerate();
        pieces.position(|(index, piece)| matches!(piece, Piece::Fixed(arg) if args.get(index) != Some(&arg)))
    }
}
