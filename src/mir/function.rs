//! A machine function and its virtual registers.

use std::borrow::Cow;

use index_vec::IndexVec;

use super::cfi::{Cfi, CfiId};
use super::order::Link;
use super::side_tables::SideTables;
use super::syntax::Syntax;
use super::unknown::Unknowns;
use super::{
    Block, BlockId, Diagnostic, Frame, Inst, InstId, MaskRef, MemOperand, Operand, Reg, Symbol, SymbolId, TextId, Type,
    VReg,
};
use crate::ir::IrFunction;
use crate::target::{BankId, ClassId, Lanes, PhysReg, Reserved, SlotRecipe, SubIdx, Subtarget};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u32 {
        // The bits are the keys of `KEYS`, in its order.
        const EXPOSES_RETURNS_TWICE = 1;
        const LEGALIZED = 1 << 1;
        const REG_BANK_SELECTED = 1 << 2;
        const SELECTED = 1 << 3;
        const FAILED_ISEL = 1 << 4;
        const TRACKS_LIVENESS = 1 << 5;
        const NO_PHIS = 1 << 7;
        const IS_SSA = 1 << 8;
        const NO_VREGS = 1 << 9;
        const HAS_FAKE_USES = 1 << 10;
        const CALLS_EH_RETURN = 1 << 11;
        const CALLS_UNWIND_INIT = 1 << 12;
        const HAS_EH_FUNCLETS = 1 << 15;
        const DEBUG_INSTR_REF = 1 << 17;
        const FAILS_VERIFICATION = 1 << 18;
        const TRACKS_DEBUG_USER_VALUES = 1 << 19;
        /// Tied operands have the same register. MIR has no key for it.
        const TIES_REWRITTEN = 1 << 20;
        const _ = !0;
    }
}

impl Properties {
    /// In the order in which they are printed. Key `n` is bit `n`.
    pub(super) const KEYS: [&str; 20] = [
        "exposesReturnsTwice",
        "legalized",
        "regBankSelected",
        "selected",
        "failedISel",
        "tracksRegLiveness",
        "hasWinCFI",
        "noPhis",
        "isSSA",
        "noVRegs",
        "hasFakeUses",
        "callsEHReturn",
        "callsUnwindInit",
        "hasEHContTarget",
        "hasEHScopes",
        "hasEHFunclets",
        "isOutlined",
        "debugInstrRef",
        "failsVerification",
        "tracksDebugUserValues",
    ];

    /// Those that follow from the code when the file does not state them.
    pub(super) const COMPUTED: Properties =
        Properties::NO_PHIS.union(Properties::IS_SSA).union(Properties::NO_VREGS).union(Properties::HAS_FAKE_USES);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VRegKind {
    /// Only while the function is being read.
    #[default]
    Unknown,
    Class(ClassId),
    Bank(BankId),
    /// A class or a bank that the tables lack, by its number among those.
    Foreign(u16),
    /// `_`: it has only a type.
    Generic,
}

#[derive(Clone, Debug, Default)]
pub struct VRegInfo<'a> {
    pub kind: VRegKind,
    pub ty: Option<Type>,
    /// `preferred-register`.
    pub hint: Reg,
    /// Empty for a numbered register.
    pub name: &'a str,
    /// Its name or number in the file, which reading may have changed. Empty if a pass made it.
    pub spelling: &'a str,
    /// One bit for each of the target's register flags, by number.
    pub flags: u8,
    /// Zero, or where the function's unknown keys have those of this register.
    pub unknown_keys: u32,
}

#[derive(Clone)]
pub struct Function<'a> {
    pub name: Cow<'a, str>,
    pub target: Subtarget,
    pub reserved: Reserved,
    /// The IR function is marked `optnone`, so passes that only optimize leave it alone.
    pub optnone: bool,
    pub alignment: u64,
    pub properties: Properties,
    pub vregs: IndexVec<VReg, VRegInfo<'a>>,
    /// The argument registers, each with the virtual register that it is copied to.
    pub live_ins: Vec<(PhysReg, Option<VReg>)>,
    pub frame: Frame<'a>,
    pub tables: SideTables<'a>,
    pub blocks: IndexVec<BlockId, Block<'a>>,
    /// The blocks in their order. The first is the entry.
    pub layout: Vec<BlockId>,
    pub symbols: IndexVec<SymbolId, Symbol<'a>>,
    pub cfi: IndexVec<CfiId, Cfi>,
    /// A `+reserve-` feature that the tables lack. The function can be read and checked, but not allocated.
    pub unknown_reservation: Option<&'a str>,
    pub texts: IndexVec<TextId, Cow<'a, str>>,
    /// Where its name stands in the source.
    pub source_offset: u32,
    pub ir: IrFunction<'a>,
    /// Each asm that holds a constraint string in place of operand groups, and where that string starts in the source.
    pub constraint_strings: Vec<(InstId, u32)>,
    pub unknown: Unknowns<'a>,
    /// The LLVM that it is printed for.
    pub(super) syntax: Syntax,
    /// The LLVM that wrote it, if its syntax shows that to be another than 22.
    pub(super) written_by: Option<Syntax>,
    /// The file's own, or empty.
    pub(super) data_layout: &'a str,
    pub(super) insts: IndexVec<InstId, Inst>,
    pub(super) links: IndexVec<InstId, Link>,
    pub(super) operands: Vec<Operand>,
    pub(super) memory: Vec<MemOperand<'a>>,
    pub(super) custom_masks: Vec<Vec<u32>>,
    /// By its position in the input, the id of the first instruction that was read into each block.
    pub(super) first_insts: Vec<u32>,
    /// By id, how many instructions have been derived from each instruction of the input.
    pub(super) derived_counts: Vec<u32>,
    /// Those that have been asked for, by class and alignment.
    slot_recipes: Vec<((ClassId, u64), SlotRecipe)>,
}

impl<'a> Function<'a> {
    pub(super) fn new(name: Cow<'a, str>, target: Subtarget, syntax: Syntax) -> Function<'a> {
        Function {
            name,
            target,
            reserved: Reserved::always(target.target),
            optnone: false,
            alignment: 1,
            properties: Properties::empty(),
            vregs: IndexVec::new(),
            live_ins: Vec::new(),
            frame: Frame { max_alignment: 1, ..Frame::default() },
            tables: SideTables::default(),
            blocks: IndexVec::new(),
            layout: Vec::new(),
            symbols: IndexVec::new(),
            cfi: IndexVec::new(),
            unknown_reservation: None,
            texts: IndexVec::new(),
            source_offset: 0,
            ir: IrFunction::default(),
            constraint_strings: Vec::new(),
            unknown: Unknowns::default(),
            syntax,
            written_by: None,
            data_layout: "",
            insts: IndexVec::new(),
            links: IndexVec::new(),
            operands: Vec::new(),
            memory: Vec::new(),
            custom_masks: Vec::new(),
            first_insts: Vec::new(),
            derived_counts: Vec::new(),
            slot_recipes: Vec::new(),
        }
    }

    pub fn is(&self, properties: Properties) -> bool {
        self.properties.contains(properties)
    }

    /// Whether a register mask of `inst` fails to preserve `reg`.
    pub fn mask_clobbers(&self, inst: InstId, reg: PhysReg) -> bool {
        self.ops(inst).iter().any(|operand| matches!(*operand, Operand::RegMask(mask) if !reg.is_in(self.mask(mask))))
    }

    pub fn mask(&self, mask: MaskRef) -> &[u32] {
        match mask {
            MaskRef::Named(mask) if usize::from(mask.0) >= self.target.mask_names().count() => &self.unknown.empty_mask,
            MaskRef::Named(mask) => self.target.mask(mask),
            MaskRef::Custom(index) => &self.custom_masks[index as usize],
        }
    }

    /// How a register of `class` is moved to and from a slot with `alignment`.
    #[inline]
    pub fn slot_recipe(&mut self, class: ClassId, alignment: u64) -> &SlotRecipe {
        let known = self.slot_recipes.iter().position(|(key, _)| *key == (class, alignment));
        let index = known.unwrap_or_else(|| {
            self.slot_recipes.push(((class, alignment), self.target.slot_recipe(class, alignment)));
            self.slot_recipes.len() - 1
        });
        &self.slot_recipes[index].1
    }

    pub fn new_vreg(&mut self, class: ClassId) -> VReg {
        self.vregs.push(VRegInfo { kind: VRegKind::Class(class), ..VRegInfo::default() })
    }

    /// A new register with the class, type and flags of `original`.
    pub fn clone_vreg(&mut self, original: VReg) -> VReg {
        self.vregs.push(VRegInfo { hint: Reg::None, name: "", spelling: "", ..self.vregs[original] })
    }

    /// `None` for a generic register.
    #[inline]
    pub fn class_of(&self, reg: VReg) -> Option<ClassId> {
        if let VRegKind::Class(class) = self.vregs[reg].kind { Some(class) } else { None }
    }

    pub fn set_class(&mut self, reg: VReg, class: ClassId) {
        self.vregs[reg].kind = VRegKind::Class(class);
    }

    /// All the lanes that `reg` has.
    pub fn lanes_of(&self, reg: VReg) -> Lanes {
        self.class_of(reg).map_or(Lanes::ALL, |class| self.target.class_lanes(class))
    }

    /// The lanes of `reg` that an operand with subregister `sub` names.
    pub fn operand_lanes(&self, reg: VReg, sub: SubIdx) -> Lanes {
        if sub.is_some() { self.target.sub_lanes(sub) } else { self.lanes_of(reg) }
    }

    /// Whether an interval of `class` gets subranges once a subregister of it is named.
    pub fn tracks_lanes_of_class(&self, class: ClassId) -> bool {
        self.target.tracks_lanes && self.target.has_disjoint_subregs(class)
    }

    pub fn tracks_lanes_of(&self, reg: VReg) -> bool {
        self.class_of(reg).is_some_and(|class| self.tracks_lanes_of_class(class))
    }

    /// An error that points at `inst`, or at the instruction of the input that it stems from.
    pub fn error_at(&self, inst: InstId, error: impl Into<Diagnostic>) -> Diagnostic {
        Diagnostic::at(Some(self[inst].source_offset as usize), error)
    }

    /// An error that points at the function's name.
    pub fn error(&self, error: impl Into<Diagnostic>) -> Diagnostic {
        Diagnostic::at(Some(self.source_offset as usize), error)
    }
}
