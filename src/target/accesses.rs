//! What an access to memory really touches, for the equivalence checker.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use iced_x86::{Decoder, DecoderOptions};

use super::{Arch, Arg, Encoding, InstView, Opcode, Props, Subtarget};

/// An instruction that does the work of another on one element of a source, as a memory form does.
pub struct ElementForm {
    pub opcode: Opcode,
    /// The source, and the bits of it that are read.
    pub operand: usize,
    pub start: u32,
    pub bits: u32,
    /// What the immediate after the source becomes.
    pub immediate: Option<i64>,
}

/// What a memory form does with its operand, in terms of a register form.
#[derive(Clone, Copy)]
pub struct Unfolded {
    pub opcode: Opcode,
    /// The register operand, and the first operand of the address.
    pub operand: usize,
    pub loads: bool,
    pub stores: bool,
    /// How many bits the machine touches.
    pub bits: u32,
    /// Whether those are all that the register form needs, though its register has more.
    pub suffices: bool,
    /// If it touches only so many bits instead, and repeats them.
    pub element: Option<u32>,
}

/// `INSERTPS` has the source's element in the top two bits of its immediate.
const INSERTED_ELEMENT: u32 = 6;

/// The stem of an x86 name, between the letters that name the encoding, with a way to put another in its place.
fn stem_of<'n>(name: &'n str, form: &str) -> Option<(&'n str, impl Fn(&str) -> String)> {
    let body = name.strip_suffix(form)?;
    let stem = body.trim_start_matches('V').trim_end_matches('Z');
    let (prefix, suffix) = (&body[..usize::from(body.starts_with('V'))], if body.ends_with('Z') { "Z" } else { "" });
    Some((stem, move |other: &str| format!("{prefix}{other}{suffix}rr")))
}

impl Subtarget {
    /// The register form of `memory` whose operand `operand` it replaces. `None` takes the first that only loads.
    pub fn unfolded(&self, memory: Opcode, operand: Option<usize>) -> Option<Unfolded> {
        let fits = |at: usize, stores: bool| operand.map_or(!stores, |operand| operand == at);
        let Some(fold) = self.folds_into(memory).find(|fold| fits(fold.operand.into(), fold.stores())) else {
            return self.unlisted(memory).filter(|load| fits(load.operand, false));
        };
        let (opcode, operand) = (fold.register_form(), usize::from(fold.operand));
        let bits_of = |info| self.operand_class(info).map_or(0, |class| self.class_bits(class));
        let operands = self.desc(opcode).operands();
        let whole = bits_of(&operands[operand]);
        // Only an instruction on vectors touches another number of bytes than its register has.
        let is_on_vectors = operands.iter().any(|info| bits_of(info) >= 128);
        let bits = is_on_vectors.then(|| self.encoded_bits(memory)).flatten().unwrap_or(whole);
        Some(Unfolded {
            opcode,
            operand,
            loads: fold.loads(),
            stores: fold.stores(),
            bits,
            suffices: bits < whole,
            element: None,
        })
    }

    /// The memory forms that llc makes by rules of their own, so that the table lacks them.
    fn unlisted(&self, memory: Opcode) -> Option<Unfolded> {
        (self.triple.arch == Arch::X86).then_some(())?;
        let name = self.opcode_name(memory);
        if let Some((head, tail)) = name.rsplit_once("mb").filter(|_| name.starts_with('V')) {
            let plain = self.unfolded(self.opcode(&format!("{head}m{tail}"))?, None)?;
            return Some(Unfolded { element: Some(self.encoded_bits(memory)?), ..plain });
        }
        let (stem, renamed) = stem_of(name, "128rm").or_else(|| stem_of(name, "rm"))?;
        let (opcode, bits) = match stem {
            "MOVLPS" | "MOVLPD" => (renamed("MOVSD"), 64),
            "MOVHPD" => (renamed("UNPCKLPD").replace("Zrr", "Z128rr"), 64),
            "UNPCKLPD" => (renamed(stem), 128),
            _ => return None,
        };
        Some(Unfolded {
            opcode: self.opcode(&opcode)?,
            operand: 2,
            loads: true,
            stores: false,
            bits,
            suffices: bits < 128,
            element: None,
        })
    }

    /// Whether `opcode` touches only the elements that a mask selects.
    pub fn is_masked(&self, opcode: Opcode) -> bool {
        self.triple.arch == Arch::X86
            && self.opcode_name(opcode).trim_end_matches("_Int").trim_end_matches('z').ends_with('k')
    }

    /// How many of the lowest bits of its source `opcode` repeats all over its result, if it does no more.
    pub fn broadcast_bits(&self, opcode: Opcode) -> Option<u32> {
        let name = (self.triple.arch == Arch::X86).then(|| self.opcode_name(opcode))?;
        let rest = name.strip_prefix("VBROADCAST").or_else(|| name.strip_prefix("VPBROADCAST"))?;
        match rest.strip_suffix("rr")?.split(['Y', 'Z']).next()? {
            "W" => Some(16),
            "SS" | "D" => Some(32),
            "SD" | "Q" => Some(64),
            _ => None,
        }
    }

    /// What the address of an access of `bits` by `opcode` must be a multiple of.
    pub fn demanded_alignment(&self, opcode: Opcode, bits: u32) -> u64 {
        let natural = || u64::from(bits / 8).next_power_of_two().min(self.stack_alignment());
        match self.triple.arch {
            // The table has what llc asks before it folds. The machine asks that only of whole vectors.
            Arch::X86 if bits < 128 => 1,
            Arch::X86 => match self.folds_into(opcode).next() {
                Some(fold) => fold.alignment.into(),
                None if self.opcode_name(opcode) == "UNPCKLPDrm" => 16,
                None => 1,
            },
            Arch::RiscV if self.desc(opcode).is(Props::PSEUDO) || self.stack_of(opcode) != "default" => 1,
            Arch::RiscV if !self.has("unaligned-scalar-mem") => natural(),
            Arch::AArch64 if self.opcode_name(opcode).ends_with("ui") && self.has("strict-align") => natural(),
            _ => 1,
        }
    }

    /// The size of the memory operand of an x86 opcode, as its machine code has it.
    fn encoded_bits(&self, opcode: Opcode) -> Option<u32> {
        const UNKNOWN: u8 = u8::MAX;
        static BYTES: OnceLock<Vec<AtomicU8>> = OnceLock::new();
        let all = BYTES.get_or_init(|| (0..self.opcode_names().count()).map(|_| AtomicU8::new(UNKNOWN)).collect());
        let known = &all[usize::from(opcode.0)];
        if known.load(Ordering::Relaxed) == UNKNOWN {
            let form = Encoding::of(opcode).and_then(|encoding| encoding.form(|_| Some(0)));
            let decoded = form.map(|form| Decoder::new(64, form.probe(), DecoderOptions::NONE).decode());
            known.store(decoded.map_or(0, |inst| inst.memory_size().size().min(64) as u8), Ordering::Relaxed);
        }
        Some(8 * u32::from(known.load(Ordering::Relaxed))).filter(|&bits| bits > 0)
    }

    /// The form of `inst` that reads just the element that it needs, if that is not the lowest.
    pub fn element_form(&self, inst: &InstView) -> Option<ElementForm> {
        (self.triple.arch == Arch::X86).then_some(())?;
        let name = self.opcode_name(inst.opcode);
        if let Some(("MOVHLPS", renamed)) = stem_of(name, "rr") {
            let opcode = self.opcode(&renamed("MOVSD"))?;
            return Some(ElementForm { opcode, operand: 2, start: 64, bits: 64, immediate: None });
        }
        let (Some(("INSERTPS", _)), Some(&Arg::Imm(control))) = (stem_of(name, "rri"), inst.args.get(3)) else {
            return None;
        };
        let (start, immediate) =
            (32 * u32::from(control as u8 >> INSERTED_ELEMENT), control & self.used_bits(inst.opcode)?);
        Some(ElementForm { opcode: inst.opcode, operand: 2, start, bits: 32, immediate: Some(immediate) })
    }

    /// The bits of the last immediate of `opcode` that its memory form heeds, if it ignores some.
    pub fn used_bits(&self, opcode: Opcode) -> Option<i64> {
        self.opcode_name(opcode).contains("INSERTPS").then_some((1 << INSERTED_ELEMENT) - 1)
    }

    /// How many bits `opcode` loads, if it does nothing else but clear the rest of its vector.
    pub fn scalar_load_bits(&self, opcode: Opcode) -> Option<u32> {
        match stem_of(self.opcode_name(opcode), "rm")?.0 {
            "MOVSS" => Some(32),
            "MOVSD" => Some(64),
            "MOVSH" => Some(16),
            _ => None,
        }
    }

    /// How many bytes into its slot an access of `bits` by `opcode` points, given the operands after the slot.
    pub fn offset_in_slot(&self, opcode: Opcode, bits: u32, rest: &[Arg]) -> Option<i64> {
        match (self.triple.arch, rest) {
            (_, &[Arg::Imm(0)]) => Some(0),
            (Arch::RiscV, &[Arg::Imm(offset)]) | (Arch::Amdgpu, &[Arg::Phys(_), Arg::Imm(offset)]) => Some(offset),
            (Arch::AArch64, &[Arg::Imm(index)]) if self.opcode_name(opcode).ends_with("ui") => {
                index.checked_mul((bits / 8).into())
            }
            _ => self.hooks.slot_offset(rest),
        }
    }

    /// The `stack-id` of the slots that `opcode` spills to or reloads from, or how it starts.
    pub fn stack_of(&self, opcode: Opcode) -> &'static str {
        let starts = |stems: &[&str]| stems.iter().any(|stem| self.opcode_name(opcode).starts_with(stem));
        match self.triple.arch {
            Arch::AArch64 if starts(&["STR_Z", "LDR_Z", "STR_P", "LDR_P"]) => "scalable",
            Arch::RiscV if starts(&["VS", "VL", "PseudoVSPILL", "PseudoVRELOAD"]) => "scalable",
            Arch::Amdgpu if starts(&["SI_SPILL_S"]) => "sgpr-spill",
            _ => "default",
        }
    }

    /// How many of the first bits of a scalable slot are the same element whatever the length of a vector is.
    pub fn least_vector_bits(&self) -> u32 {
        if self.triple.arch == Arch::RiscV { 64 } else { 128 }
    }

    /// Whether a spill or reload converts between its register and a format that its size stands for.
    pub fn converts(&self, opcode: Opcode) -> bool {
        self.triple.arch == Arch::X86 && matches!(self.opcode_name(opcode).get(..5), Some("LD_Fp" | "ST_Fp"))
    }
}
