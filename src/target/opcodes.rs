//! Opcodes and their descriptors, and the names of target-specific flags.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use super::table_file::{Names, TableFile, slice};
use super::topics::Topic;
use super::{ClassId, PhysReg, Subtarget, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub u16);

macro_rules! shared_opcodes {
    ($($name:ident = $number:literal,)*) => {
        /// The target-independent opcodes that rac knows. The numbers are rac's own: a table's rows are matched to
        /// them by name when it is loaded. They are chosen so that the built-in tables need no reordering.
        impl Opcode {
            $(pub const $name: Opcode = Opcode($number);)*

            const SHARED: &[(Opcode, &str)] = &[$((Opcode::$name, stringify!($name)),)*];
        }
    };
}

shared_opcodes! {
    PHI = 0, INLINEASM = 1, INLINEASM_BR = 2, CFI_INSTRUCTION = 3, EH_LABEL = 4, GC_LABEL = 5, ANNOTATION_LABEL = 6,
    KILL = 7, EXTRACT_SUBREG = 8, INSERT_SUBREG = 9, IMPLICIT_DEF = 10, INIT_UNDEF = 11, SUBREG_TO_REG = 12,
    DBG_VALUE = 14, DBG_VALUE_LIST = 15, DBG_INSTR_REF = 16, DBG_PHI = 17, DBG_LABEL = 18, REG_SEQUENCE = 19,
    COPY = 20, BUNDLE = 22, PSEUDO_PROBE = 25, STACKMAP = 27, PATCHPOINT = 29, STATEPOINT = 33,
    FAKE_USE = 44, G_IMPLICIT_DEF = 73, G_PHI = 74, G_INVOKE_REGION_START = 134,
}

impl Opcode {
    pub fn is_phi(self) -> bool {
        matches!(self, Opcode::PHI | Opcode::G_PHI)
    }

    pub fn is_inline_asm(self) -> bool {
        matches!(self, Opcode::INLINEASM | Opcode::INLINEASM_BR)
    }

    pub fn is_debug_value(self) -> bool {
        matches!(self, Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST)
    }

    pub fn is_debug(self) -> bool {
        (Opcode::DBG_VALUE..=Opcode::DBG_LABEL).contains(&self)
    }

    /// Debug instructions and probes have no slot index, so that they cannot change an allocation.
    pub fn is_unindexed(self) -> bool {
        self.is_debug() || self == Opcode::PSEUDO_PROBE
    }

    pub fn is_label(self) -> bool {
        (Opcode::EH_LABEL..=Opcode::ANNOTATION_LABEL).contains(&self)
    }

    /// A label or a CFI directive: it marks a place in the code.
    pub fn is_position(self) -> bool {
        self.is_label() || self == Opcode::CFI_INSTRUCTION
    }

    pub fn is_copy_like(self) -> bool {
        matches!(self, Opcode::COPY | Opcode::SUBREG_TO_REG)
    }
}

/// The opcodes from the top down stand in for those that the tables lack. All that is known of one is in its number.
impl Opcode {
    /// How many of them one function may have.
    pub const STAND_INS: usize = 1000;
    const GUESSES: [Props; 4] = [Props::CALL, Props::TERMINATOR, Props::BRANCH, Props::BARRIER];

    /// It takes any operands and has every effect on memory. Of `props`, only what bears on control flow counts.
    pub fn stand_in(number: usize, props: Props) -> Opcode {
        let code =
            Opcode::GUESSES.iter().rev().fold(number, |code, &guess| 2 * code + usize::from(props.contains(guess)));
        Opcode(!(code as u16))
    }

    pub fn stand_in_number(self) -> Option<usize> {
        Some(usize::from(!self.0) >> Opcode::GUESSES.len()).filter(|&number| number < Opcode::STAND_INS)
    }

    #[cold]
    fn stand_in_record(self) -> &'static DescRecord {
        static RECORDS: LazyLock<[DescRecord; 1 << Opcode::GUESSES.len()]> = LazyLock::new(|| {
            std::array::from_fn(|code| {
                let mut props = Props::VARIADIC | Props::MAY_LOAD | Props::MAY_STORE | Props::SIDE_EFFECTS;
                for (bit, guess) in Opcode::GUESSES.into_iter().enumerate() {
                    props.set(guess, code >> bit & 1 != 0);
                }
                DescRecord { flags: (props | Props::CONVERGENT).bits(), ..DescRecord::zeroed() }
            })
        });
        assert!(self.stand_in_number().is_some(), "an opcode is in the tables or stands in for one");
        &RECORDS[usize::from(!self.0) % RECORDS.len()]
    }
}

bitflags::bitflags! {
    /// What an opcode is and does. The bits are LLVM's `MCID` flags, and two that the extractor adds.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Props: u64 {
        const GENERIC = 1 << 0;
        const VARIADIC = 1 << 1;
        const HAS_OPTIONAL_DEF = 1 << 2;
        const PSEUDO = 1 << 3;
        const META = 1 << 4;
        const RETURN = 1 << 5;
        const CALL = 1 << 7;
        const BARRIER = 1 << 8;
        const TERMINATOR = 1 << 9;
        const BRANCH = 1 << 10;
        const INDIRECT_BRANCH = 1 << 11;
        const COMPARE = 1 << 12;
        const MOVE_IMMEDIATE = 1 << 13;
        const MOVE_REGISTER = 1 << 14;
        const FOLDABLE_AS_LOAD = 1 << 18;
        const MAY_LOAD = 1 << 19;
        const MAY_STORE = 1 << 20;
        const MAY_RAISE_FP_EXCEPTION = 1 << 21;
        const PREDICABLE = 1 << 22;
        const NOT_DUPLICABLE = 1 << 23;
        const SIDE_EFFECTS = 1 << 24;
        const COMMUTABLE = 1 << 25;
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 26;
        const REMATERIALIZABLE = 1 << 29;
        const CHEAP_AS_MOVE = 1 << 30;
        const EXTRA_SOURCE_CONSTRAINTS = 1 << 31;
        const EXTRA_DEF_CONSTRAINTS = 1 << 32;
        const CONVERGENT = 1 << 36;
        const VARIADIC_OPERANDS_ARE_DEFS = 1 << 39;
        /// `getConstValDefinedInReg`: operand 0 gets the immediate in operand 1, at least from 0 to 127.
        const LOADS_CONSTANT = 1 << 62;
        /// The target calls an instance with no more operands than the descriptor's rematerializable.
        const PLAIN_FORM_REMATERIALIZABLE = 1 << 63;
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DescRecord {
    flags: u64,
    target_flags: u64,
    operands: u32,
    /// The implicit defs, then the implicit uses.
    implicit: u32,
    operand_count: u16,
    def_count: u16,
    implicit_def_count: u16,
    implicit_use_count: u16,
}

/// What a descriptor says of one explicit operand. Its class is [`Subtarget::operand_class`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct OperandInfo {
    class: i16,
    flags: u8,
    /// LLVM's `OperandType`. From 13 on, the meaning is the target's.
    pub(super) kind: u8,
    tied_to: i8,
    early_clobber: u8,
}

impl OperandInfo {
    /// For a use, the def that must have the same register.
    pub fn tied_to(&self) -> Option<usize> {
        usize::try_from(self.tied_to).ok()
    }

    pub fn is_early_clobber(&self) -> bool {
        self.early_clobber != 0
    }

    pub fn is_optional_def(&self) -> bool {
        self.flags & 4 != 0
    }

    pub fn wants_register(&self) -> bool {
        self.kind == 2
    }

    pub fn wants_immediate(&self) -> bool {
        self.kind == 1
    }

    pub fn is_pc_relative(&self) -> bool {
        self.kind == 4
    }

    /// Operands of a generic opcode with the same index have the same type.
    pub fn type_index(&self) -> Option<usize> {
        (6..=11).contains(&self.kind).then(|| usize::from(self.kind - 6))
    }
}

/// The descriptor of an opcode.
#[derive(Clone, Copy)]
pub struct Desc {
    record: &'static DescRecord,
    tables: &'static Tables,
}

impl Desc {
    pub fn props(self) -> Props {
        Props::from_bits_retain(self.record.flags)
    }

    /// Whether it has any of `props`.
    pub fn is(self, props: Props) -> bool {
        self.props().intersects(props)
    }

    /// The explicit operands, defs first.
    pub fn operands(self) -> &'static [OperandInfo] {
        slice(self.tables.operands, self.record.operands, self.record.operand_count)
    }

    /// The first of the operands that say under which condition the instruction runs.
    pub(super) fn predicate(self) -> Option<usize> {
        self.operands().iter().position(|info| info.flags & 2 != 0).filter(|_| self.is(Props::PREDICABLE))
    }

    pub fn def_count(self) -> usize {
        self.record.def_count.into()
    }

    pub fn has_implicit_operands(self) -> bool {
        self.record.implicit_def_count != 0 || self.record.implicit_use_count != 0
    }

    pub fn implicit_defs(self) -> &'static [PhysReg] {
        slice(self.tables.implicit, self.record.implicit, self.record.implicit_def_count)
    }

    pub fn implicit_uses(self) -> &'static [PhysReg] {
        let start = self.record.implicit + u32::from(self.record.implicit_def_count);
        slice(self.tables.implicit, start, self.record.implicit_use_count)
    }

    /// Bits whose meaning only the target's hooks know.
    pub(super) fn target_flags(self) -> u64 {
        self.record.target_flags
    }
}

pub(super) struct Tables {
    names: Names,
    /// The target-independent opcodes come first. This is the last of them.
    last_shared: Opcode,
    /// Those that had to make room for an opcode that the tables lack come last, from this one on.
    first_displaced: Opcode,
    /// Many opcodes share a descriptor.
    desc_of: &'static [u16],
    descs: &'static [DescRecord],
    operands: &'static [OperandInfo],
    implicit: &'static [PhysReg],
    direct_flags: Names,
    bit_flags: Names,
    memory_flags: Names,
    target_indexes: Names,
}

impl Tables {
    pub(super) fn load(file: TableFile) -> Tables {
        let names = file.names("opcode");
        let tables = Tables {
            names,
            last_shared: Opcode(file.section("opcode.shared")[0]),
            first_displaced: Opcode(u16::MAX),
            desc_of: file.section("opcode"),
            descs: file.section("opcode.descs"),
            operands: file.section("opcode.operands"),
            implicit: file.section("opcode.implicit"),
            direct_flags: file.names("flag.direct"),
            bit_flags: file.names("flag.bit"),
            memory_flags: file.names("flag.memory"),
            target_indexes: file.names("index"),
        };
        tables.with_known_numbers()
    }

    /// Gives each of [`Opcode::SHARED`] its number. Only target-independent opcodes change places, and no other table
    /// has a record for one of those. One that the tables' LLVM lacks gets a row, which the reader does not find.
    fn with_known_numbers(self) -> Tables {
        if Opcode::SHARED.iter().all(|&(opcode, name)| self.names.bytes(opcode.0.into()) == name.as_bytes()) {
            return self;
        }
        let count = self.names.count() as u16;
        let (mut rows, mut missing): (Vec<u16>, Vec<&str>) = ((0..count).collect(), Vec::new());
        for &(opcode, name) in Opcode::SHARED {
            let row = self.names.find(name).unwrap_or_else(|| {
                missing.push(name);
                rows.push(rows.len() as u16);
                rows.len() as u16 - 1
            });
            let place = rows.iter().position(|&each| each == row).expect("rows only change places");
            rows.swap(opcode.0.into(), place);
        }
        Tables { first_displaced: Opcode(count), ..self.reordered(&rows, &missing) }
    }

    /// A copy in which opcode `n` is row `rows[n]` of this one. The rows past the last are those of `missing`, and take
    /// any operands, as `KILL` does.
    fn reordered(&self, rows: &[u16], missing: &[&str]) -> Tables {
        let kill = self.desc_of[usize::from(self.names.find("KILL").expect("every LLVM has KILL"))];
        let desc_of: Vec<u16> = rows.iter().map(|&row| *self.desc_of.get(usize::from(row)).unwrap_or(&kill)).collect();
        Tables { names: self.names.reordered(rows, missing), desc_of: desc_of.leak(), ..*self }
    }
}

impl Target {
    pub fn opcode_names(&self) -> &Names {
        &self.opcodes.names
    }

    pub fn opcode(&self, name: &str) -> Option<Opcode> {
        self.opcodes.names.find(name).map(Opcode)
    }

    /// Empty for a stand-in.
    pub fn opcode_name(&self, opcode: Opcode) -> &'static str {
        if opcode.stand_in_number().is_some() { "" } else { self.opcodes.names.get(opcode.0.into()) }
    }

    /// Whether every target has `opcode`.
    pub fn is_shared(&self, opcode: Opcode) -> bool {
        opcode <= self.opcodes.last_shared
            || opcode >= self.opcodes.first_displaced && usize::from(opcode.0) < self.opcodes.names.count()
    }

    /// Whether the name of `opcode` starts with one of `stems`.
    pub(super) fn is_named(&self, opcode: Opcode, stems: &[&str]) -> bool {
        let name = self.opcode_name(opcode);
        stems.iter().any(|stem| name.starts_with(stem))
    }

    /// Operand flags of which an operand has at most one.
    pub fn direct_flag_names(&self) -> &Names {
        &self.opcodes.direct_flags
    }

    /// Operand flags that combine.
    pub fn bit_flag_names(&self) -> &Names {
        &self.opcodes.bit_flags
    }

    pub fn memory_flag_names(&self) -> &Names {
        &self.opcodes.memory_flags
    }

    pub fn target_index_names(&self) -> &Names {
        &self.opcodes.target_indexes
    }
}

impl Subtarget {
    #[inline]
    pub fn desc(&self, opcode: Opcode) -> Desc {
        let tables = &self.target.opcodes;
        match tables.desc_of.get(usize::from(opcode.0)) {
            Some(&row) => Desc { record: &tables.descs[usize::from(row)], tables },
            None => Desc { record: opcode.stand_in_record(), tables },
        }
    }

    /// The class that the descriptor demands of an operand, if any.
    #[inline]
    pub fn operand_class(&self, operand: &OperandInfo) -> Option<ClassId> {
        let mut class = operand.class;
        if operand.flags & 1 != 0 {
            class = self.settled(Topic::Modes)[class as usize] as i16;
        }
        u16::try_from(class).ok().map(ClassId)
    }
}

#[cfg(test)]
mod tests;
