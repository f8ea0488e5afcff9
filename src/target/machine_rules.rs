//! What the machines, their unwinders and llc's other passes do that no table says, for the equivalence checker.

use smallvec::SmallVec;

use super::{Arch, Arg, FunctionFacts, InstView, Opcode, PhysReg, Props, Subtarget, WHOLE_WAVE_REGISTERS, Whole};

pub struct ElementMove {
    pub bits: u32,
    /// The opcode that extends those bits, with its last operand. `None` if they are only moved.
    pub extension: Option<(Opcode, Option<i64>)>,
}

/// The starts of the names of opcodes that no allocator makes, each with the pass of llc that does.
const FOREIGN_OPCODES: &[(&str, &str)] = &[
    ("PseudoVSETVL", "riscv-insert-vsetvli"),
    ("PseudoVSETIVL", "riscv-insert-vsetvli"),
    ("ENTER_STRICT_W", "si-wqm"),
    ("S_WQM_", "si-wqm"),
    ("SI_EARLY_TERMINATE", "si-wqm"),
    ("SI_SPILL_S32_TO_VGPR", "si-lower-sgpr-spills"),
    ("PLDTILECFGV", "x86-pre-tile-config"),
];

/// Likewise for opcodes that no allocator removes.
const LOWERED_OPCODES: &[(&str, &str)] = &[
    ("COALESCER_BARRIER", "aarch64-post-coalescer-pass"),
    ("SI_IF", "si-lower-control-flow"),
    ("SI_END_CF", "si-lower-control-flow"),
    ("SI_LOOP", "si-lower-control-flow"),
    ("SI_KILL", "si-wqm"),
    ("SI_DEMOTE", "si-wqm"),
    ("SI_INIT_EXEC", "si-wqm"),
    ("SI_PS_LIVE", "si-wqm"),
    ("SI_LIVE_MASK", "si-wqm"),
    ("STRICT_W", "si-wqm"),
    ("SOFT_WQM", "si-wqm"),
    ("WQM", "si-wqm"),
];

impl Subtarget {
    /// The one that a function may set itself, as it does for an array of variable length.
    pub fn stack_pointer_of(&self, function: &dyn FunctionFacts) -> Option<PhysReg> {
        match self.triple.arch {
            Arch::X86 => self.reg(if self.triple.is_64_bit { "rsp" } else { "esp" }),
            Arch::AArch64 => self.reg("sp"),
            Arch::RiscV => self.reg("x2"),
            Arch::Amdgpu => function.info_registers("stackPtrOffsetReg").first().copied(),
        }
    }

    /// Whether a call may change the reserved register `reg` though `function` never writes it: a callee may set the
    /// rounding mode, but the conventions fix the others, such as the thread pointer.
    pub fn changes_in_calls(&self, reg: PhysReg, function: &dyn FunctionFacts) -> bool {
        match self.reg_name(reg) {
            "mxcsr" | "fpcw" | "fpcr" | "frm" => true,
            "mode" => function.attribute("strictfp").is_some(),
            _ => false,
        }
    }

    /// Whether an instruction that may be recomputed gives the same result whatever its implicit operand `reg` holds.
    pub fn is_indifferent_to(&self, inst: &InstView, reg: PhysReg) -> bool {
        let desc = self.desc(inst.opcode);
        let is_lanewise = || {
            let class = desc.operands().first().and_then(|def| self.operand_class(def));
            class.is_some_and(|class| self.hooks.is_per_thread(self, class)) && self.reg_name(reg).starts_with("exec")
        };
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && match self.triple.arch {
                Arch::Amdgpu => is_lanewise() && !desc.is(Props::CONVERGENT),
                _ => self.hooks.is_rematerializable(self, inst),
            }
    }

    /// Whether `opcode` leaves the bits above its result in `whole` as they were, though others clear them.
    pub fn keeps_upper_bits(&self, opcode: Opcode, whole: Whole) -> bool {
        self.triple.arch == Arch::X86
            && whole.bits >= 256
            && !self.desc(opcode).is(Props::PSEUDO)
            && !self.opcode_name(opcode).starts_with('V')
    }

    /// What `inst` does, if it takes the first element of a vector.
    pub fn element_move(&self, inst: &InstView) -> Option<ElementMove> {
        (self.triple.arch == Arch::RiscV).then_some(())?;
        let (name, &[_, _, Arg::Imm(width @ 3..=6)]) = (self.opcode_name(inst.opcode), &inst.args[..]) else {
            return None;
        };
        let extension = match width {
            _ if name.starts_with("PseudoVFMV_FPR") && name.ends_with("_S") => None,
            _ if name != "PseudoVMV_X_S" => return None,
            3 => Some((self.opcode("SEXT_B")?, None)),
            4 => Some((self.opcode("SEXT_H")?, None)),
            5 if self.triple.is_64_bit => Some((self.opcode("ADDIW")?, Some(0))),
            _ => None,
        };
        Some(ElementMove { bits: 1 << width, extension })
    }

    /// Whether some instruction copies between two registers, each given as the one that it lies in and its width.
    pub fn can_copy(&self, (from, from_bits): (Whole, u32), (to, to_bits): (Whole, u32)) -> bool {
        if self.triple.arch == Arch::Amdgpu {
            return !from.is_per_lane() || to.is_per_lane();
        }
        let kind = |whole: Whole| match whole.file.class {
            "" => self.reg_name(whole.reg).trim_end_matches(|each: char| each.is_ascii_digit()),
            class => class,
        };
        let mut ends = [(kind(from), from_bits), (kind(to), to_bits)];
        ends.sort_unstable();
        match ends {
            [(a, _), (b, _)] if a == b => from_bits == to_bits || from.file.class.is_empty(),
            [("gr64", 32 | 64), ("k" | "mm", _) | ("vr512", 128)] => true,
            [("gpr64all", 32), ("zpr", 8..=32)] | [("gpr64all", 64), ("zpr", 64) | ("nzcv", _)] => true,
            [("p", _), ("pn", _)] | [("fpr128", _), ("gpr", _)] => true,
            _ => false,
        }
    }

    /// The registers that only some encodings can name.
    pub fn awkward_registers(&self) -> SmallVec<[PhysReg; 4]> {
        let names: &[&str] = if self.triple.arch == Arch::X86 { &["ah", "bh", "ch", "dh"] } else { &[] };
        names.iter().map(|name| self.known_reg(name)).collect()
    }

    /// Whether `inst`, given its explicit operands, has a prefix that gives the code of an awkward register another
    /// meaning.
    pub fn excludes_awkward_registers(&self, inst: &InstView) -> bool {
        let needs_prefix = |arg: &Arg| {
            let Arg::Phys(reg) = *arg else { return false };
            let name = self.reg_name(reg);
            let number = name.trim_matches(|each: char| each.is_ascii_alphabetic()).parse::<u8>();
            matches!(name, "sil" | "dil" | "bpl" | "spl") || number.is_ok_and(|number| number >= 8)
        };
        let (name, desc) = (self.opcode_name(inst.opcode), self.desc(inst.opcode));
        let result = desc.operands()[..desc.def_count()].first().and_then(|def| self.operand_class(def));
        inst.args.iter().any(needs_prefix)
            || result.is_some_and(|class| self.class_bits(class) == 64)
            || ["_ND", "_NF", "_EVEX"].iter().any(|suffix| name.contains(suffix))
    }

    /// Whether an early-clobber result of `opcode` may not share a register even with an input that holds nothing.
    pub fn forbids_any_overlap(&self, opcode: Opcode) -> bool {
        matches!(self.triple.arch, Arch::RiscV | Arch::AArch64) && !opcode.is_inline_asm()
    }

    /// Whether a call must not find `reg` occupied: llc pops a register of the x87 stack only where it sees it die.
    pub fn is_on_register_stack(&self, reg: PhysReg) -> bool {
        self.triple.arch == Arch::X86 && matches!(self.reg_name(reg).as_bytes(), [b'f', b'p', b'0'..=b'7'])
    }

    /// Whether a field of `machineFunctionInfo` is one that the rounds of allocation fill in.
    pub fn is_allocation_field(&self, key: &str) -> bool {
        const FIELDS: &[&str] = &[
            "hasSpilledSGPRs",
            "hasSpilledVGPRs",
            "longBranchReservedReg",
            "occupancy",
            "scavengeFI",
            "sgprForEXECCopy",
            "spillPhysVGPRs",
            "vgprForAGPRCopy",
            WHOLE_WAVE_REGISTERS,
        ];
        FIELDS.contains(&key)
    }

    /// The pass of llc, other than an allocator, that adds instructions with this opcode, or that removes them.
    pub fn foreign_pass(&self, opcode: Opcode, is_added: bool) -> Option<&'static str> {
        let (name, table) = (self.opcode_name(opcode), if is_added { FOREIGN_OPCODES } else { LOWERED_OPCODES });
        table.iter().find(|(stem, _)| name.starts_with(stem)).map(|&(_, pass)| pass)
    }

    /// The opcode that ends a wave, and the pass of llc that drops a restore of the execution mask just above it.
    pub fn end_of_wave(&self) -> Option<(Opcode, &'static str)> {
        Some((self.execution_mask().and_then(|_| self.opcode("S_ENDPGM"))?, "si-optimize-exec-masking-pre-ra"))
    }

    /// Whether both have the same processor features.
    pub fn has_features_of(&self, other: &Subtarget) -> bool {
        self.features == other.features
    }
}
