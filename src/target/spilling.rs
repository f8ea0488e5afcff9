//! How each target writes a spill or a reload, and the folds that are not in the table of memory forms.

use smallvec::{SmallVec, smallvec};

use super::{Arch, Arg, ClassId, FunctionFacts, InstView, Opcode, PhysReg, SubIdx, Subtarget};

/// One instruction that spills or reloads: the register and the slot in either order, then the rest.
pub struct SpillForm {
    pub opcode: Opcode,
    /// Whether the slot comes before the register.
    pub slot_is_first: bool,
    /// The subregisters that stand, side by side, for the register.
    pub parts: SmallVec<[SubIdx; 2]>,
    /// The operands that follow the slot.
    pub address: SmallVec<[Arg; 4]>,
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

impl Subtarget {
    fn is_within(&self, class: ClassId, outer: &str) -> bool {
        self.class(outer).is_some_and(|outer| self.is_subclass(class, outer))
    }

    fn spill_name(&self, class: ClassId) -> &'static str {
        self.plain_form(class, true, u64::MAX).map_or("", |form| self.opcode_name(form.opcode))
    }

    /// Whether a spill of `class` converts the value to a format, so that a load of another width gets no part of it.
    pub fn spill_converts(&self, class: ClassId) -> bool {
        self.triple.arch == Arch::X86 && self.class_name(class).starts_with("rfp")
    }

    /// Whether an empty frame is aligned for calls by a push and a pop, which could as well save a register.
    pub fn pads_frames_by_saving(&self) -> bool {
        self.triple.arch == Arch::X86 && self.triple.is_64_bit
    }

    /// The `stack-id` of a slot for `class`.
    pub fn spill_stack_id(&self, class: ClassId) -> &'static str {
        let name = self.spill_name(class);
        match self.triple.arch {
            Arch::AArch64 if name.starts_with("STR_P") => "scalable-predicate-vector",
            Arch::AArch64 if name.starts_with("STR_Z") => "scalable-vector",
            Arch::RiscV if name.starts_with("VS") || name.starts_with("PseudoVSPILL") => "scalable-vector",
            Arch::Amdgpu if name.starts_with("SI_SPILL_S") => "sgpr-spill",
            _ => "default",
        }
    }

    /// How to store or load `reg` of `class`, whose flags in `registers:` are `flags`, at a slot with `alignment`.
    pub fn spill_form(
        &self,
        function: &dyn FunctionFacts,
        (reg, class, flags): (Option<PhysReg>, ClassId, u8),
        stores: bool,
        alignment: u64,
    ) -> Option<SpillForm> {
        let mut form = self.plain_form(class, stores, alignment)?;
        let name = self.opcode_name(form.opcode);
        match self.triple.arch {
            Arch::X86 => {
                let is_high = |reg| self.class("gr8_abcd_h").is_some_and(|high| self.class_contains(high, reg));
                if reg.is_some_and(is_high) || name.ends_with("_NOREX") {
                    let suffix = if self.triple.is_64_bit { "_NOREX" } else { "" };
                    form.opcode = self.opcode(&format!("{}{suffix}", name.trim_end_matches("_NOREX")))?;
                }
            }
            Arch::AArch64 => {}
            Arch::RiscV => form.is_scalable = self.spill_stack_id(class) != "default",
            Arch::Amdgpu => {
                let named = function.info_registers("stackPtrOffsetReg").first().copied();
                let pointer = named.unwrap_or_else(|| self.known_reg("sp_reg"));
                form.has_location = true;
                if name.starts_with("SI_SPILL_S") {
                    (form.extra_use, form.info_flag) = (Some(pointer), Some("hasSpilledSGPRs"));
                    form.class = self.class("sreg_32_xm0_xexec").filter(|_| name.starts_with("SI_SPILL_S32_"));
                    return Some(form);
                }
                (form.address[0], form.info_flag) = (Arg::Phys(pointer), Some("hasSpilledVGPRs"));
                // The only flag is `WWM_REG`: the lanes that are switched off hold values too.
                if flags != 0 {
                    let kind = if self.is_within(class, "vgpr_32") { "V" } else { "AV" };
                    let (_, action) = name.split_once("32_")?;
                    form.opcode = self.opcode(&format!("SI_SPILL_WWM_{kind}32_{action}"))?;
                }
            }
        }
        Some(form)
    }

    /// What the tables say, with zero for the rest of the address.
    fn plain_form(&self, class: ClassId, stores: bool, alignment: u64) -> Option<SpillForm> {
        let level = self.spill_level(class, alignment);
        let (opcode, slot_is_first, parts) = match self.transfer_at(level, class, stores) {
            Some(transfer) => (transfer.opcode(), transfer.slot < transfer.data, smallvec![SubIdx::NONE]),
            None => self.pair_form(class, stores).map(|(opcode, parts)| (opcode, false, parts))?,
        };
        let address = match self.triple.arch {
            Arch::X86 => smallvec![Arg::Imm(1), Arg::NoReg, Arg::Imm(0), Arg::NoReg],
            _ => smallvec![Arg::Imm(0); self.desc(opcode).operands().len() - parts.len() - 1],
        };
        let (extra_use, class, info_flag) = (None, None, None);
        let (is_scalable, has_location) = (false, false);
        Some(SpillForm {
            opcode,
            slot_is_first,
            parts,
            address,
            extra_use,
            class,
            is_scalable,
            info_flag,
            has_location,
        })
    }

    /// AArch64 moves a pair of general registers with one instruction that names both.
    fn pair_form(&self, class: ClassId, stores: bool) -> Option<(Opcode, SmallVec<[SubIdx; 2]>)> {
        let pairs = [("wseqpairsclass", 'W', 32), ("xseqpairsclass", 'X', 64)];
        let (_, letter, bits) = pairs.into_iter().find(|(outer, ..)| self.is_within(class, outer))?;
        let opcode = self.opcode(&format!("{}P{letter}i", if stores { "ST" } else { "LD" }))?;
        Some((opcode, smallvec![self.sub_index(&format!("sube{bits}"))?, self.sub_index(&format!("subo{bits}"))?]))
    }

    /// The level of `tools/extractor/fold.cpp` that spills `class` as this subtarget does.
    fn spill_level(&self, class: ClassId, alignment: u64) -> &'static str {
        let (bytes, name) = (self.spill_layout(class).0, self.class_name(class));
        match self.triple.arch {
            Arch::X86 if name.starts_with("vk") && self.has("egpr") => "apx",
            Arch::X86 if name.starts_with("fr16") && self.has("avx512fp16") => "apx",
            Arch::X86 => {
                let levels = match bytes >= 16 && alignment < bytes {
                    true => ["unaligned-sse", "unaligned-avx", "unaligned-avx512", "unaligned-avx512vl"],
                    false => ["sse", "avx", "avx512", "avx512vl"],
                };
                levels[["avx", "avx512f", "avx512vl"].iter().filter(|feature| self.has(feature)).count()]
            }
            Arch::AArch64 => "base",
            Arch::RiscV if self.triple.is_64_bit => "64",
            Arch::RiscV => "32",
            Arch::Amdgpu if self.class_bits(class) == 16 => "true16",
            Arch::Amdgpu if self.has("mai-insts") => "mai",
            Arch::Amdgpu => "base",
        }
    }

    /// Whether `opcode` is a spill or a reload that does not depend on [`Subtarget::execution_mask`].
    pub fn spills_all_lanes(&self, opcode: Opcode) -> bool {
        ["SI_SPILL_S", "SI_SPILL_WWM", "SI_RESTORE_S"].iter().any(|stem| self.opcode_name(opcode).starts_with(stem))
    }

    /// The opcode that does the work of `inst` with one register operand and an immediate zero, where `operands`
    /// are all that name the register. Its memory form takes their place.
    pub fn form_with_zero(&self, inst: &InstView, operands: &[usize]) -> Option<Opcode> {
        (self.triple.arch == Arch::X86).then_some(())?;
        self.opcode(match (self.opcode_name(inst.opcode), operands) {
            ("MOV32r0", [0]) => "MOV32ri",
            ("TEST8rr", [0, 1]) => "CMP8ri",
            ("TEST16rr", [0, 1]) => "CMP16ri",
            ("TEST32rr", [0, 1]) => "CMP32ri",
            ("TEST64rr", [0, 1]) => "CMP64ri32",
            _ => return None,
        })
    }

    /// The load that does the work of `inst` on a source that is in memory, with the number of bits that it reads.
    pub fn load_for_extension(&self, inst: &InstView) -> Option<(Opcode, u32)> {
        (self.triple.arch == Arch::RiscV).then_some(())?;
        ["LW", "LWU", "LH", "LHU", "LB", "LBU"].into_iter().find_map(|name| {
            let opcode = self.opcode(name)?;
            let load = self.hooks.extending_load(self, opcode)?;
            (load.opcode == inst.opcode && load.last == inst.args.get(2).copied()).then_some((opcode, load.bits))
        })
    }

    /// Whether the memory form of `opcode` waits for the old value of its result, which a separate load would cut.
    pub fn is_slower_folded(&self, opcode: Opcode) -> bool {
        let name = self.opcode_name(opcode).trim_start_matches('V');
        let stems = ["CVTSI", "CVTUSI", "CVTSD2SS", "CVTSS2SD", "SQRTS", "RCPSS", "RSQRTSS", "ROUNDS"];
        self.triple.arch == Arch::X86 && !name.contains("_Int") && stems.iter().any(|stem| name.starts_with(stem))
    }
}
