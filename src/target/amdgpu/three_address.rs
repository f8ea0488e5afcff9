//! Multiply-accumulates become multiply-adds, and matrix instructions get an early-clobber result.

use crate::target::{Arg, Definition, InstView, NewOperand, Opcode, Props, Rewrite, Subtarget};

pub fn rewrite(subtarget: &Subtarget, inst: &InstView, definition: Definition) -> Option<Rewrite> {
    let name = subtarget.opcode_name(inst.opcode);
    let all = (0..subtarget.desc(inst.opcode).operands().len()).map(NewOperand::Keep);
    if name.starts_with("V_MFMA") {
        let (front, back) = name.split_once("_mac_")?;
        return Some(Rewrite::single(subtarget.opcode(&format!("{front}_{back}"))?, all));
    }
    if name.contains("_twoaddr") {
        let opcode = subtarget.opcode(&name.replace("_twoaddr", "_threeaddr"))?;
        return Some(Rewrite { keeps_flags: true, ..Rewrite::single(opcode, all) });
    }
    let (stem, encoding) = name.rsplit_once('_')?;
    let (operation, format) = stem.strip_prefix("V_")?.split_once('_')?;
    let is_fused = operation == "FMAC";
    if !is_fused && operation != "MAC" {
        return None;
    }
    let mac = Mac { subtarget, inst, definition, is_fused, format };
    let rewrite = match encoding {
        "e32" if !format.ends_with("t16") && !format.ends_with("fake16") => mac.of_short_form(),
        "e64" => mac.general(all),
        _ => None,
    };
    Some(Rewrite { keeps_flags: true, ..rewrite? })
}

/// `a * b + c` into `c`.
struct Mac<'a> {
    subtarget: &'a Subtarget,
    inst: &'a InstView,
    definition: Definition<'a>,
    is_fused: bool,
    /// Such as `F32` or `LEGACY_F32`.
    format: &'a str,
}

impl Mac<'_> {
    fn stem(&self) -> &'static str {
        if self.is_fused { "V_FMA" } else { "V_MAD" }
    }

    /// The long encoding. The modifiers that `operands` lacks at its end are zero.
    fn general(&self, operands: impl Iterator<Item = NewOperand>) -> Option<Rewrite> {
        let format = match self.format.strip_prefix("F16") {
            Some(flavour) if self.is_fused => format!("F16_gfx9{flavour}"),
            _ => self.format.to_string(),
        };
        let opcode = self.subtarget.opcode(&format!("{}_{format}_e64", self.stem()))?;
        let count = self.subtarget.desc(opcode).operands().len();
        Some(Rewrite::single(opcode, operands.chain(std::iter::repeat(NewOperand::Imm(0))).take(count)))
    }

    /// The operands are the result, `a`, `b` and `c`, with no modifiers.
    fn of_short_form(&self) -> Option<Rewrite> {
        let literal = match self.inst.args[1] {
            Arg::Imm(value) => Some(value).filter(|&value| !self.is_inline_constant(value)),
            Arg::Other => return None,
            _ => None,
        };
        let is_gfx10 = self.subtarget.has("gfx10-insts");
        let short = (is_gfx10 || !self.is_scalar(1)).then(|| self.with_constant(literal)).flatten();
        if short.is_some() || literal.is_some() && !is_gfx10 {
            return short;
        }
        let sources = (1..4).flat_map(|index| [NewOperand::Imm(0), NewOperand::Keep(index)]);
        self.general([NewOperand::Keep(0)].into_iter().chain(sources))
    }

    /// A short encoding with a constant: `AK` adds it, and `MK` multiplies by it.
    fn with_constant(&self, literal: Option<i64>) -> Option<Rewrite> {
        let has = |feature| self.subtarget.has(feature);
        let exists = match (self.is_fused, self.format) {
            (false, "F32") => true,
            (false, "F16") => !has("gfx10-insts"),
            (true, "F32") => has("gfx10-insts") || has("gfx940-insts"),
            (true, "F16") => has("gfx10-insts") && !has("gfx11-insts"),
            (true, "F64") => has("gfx1250-insts"),
            _ => false,
        };
        let (folded, value) = match literal.filter(|_| exists) {
            Some(value) => (1, value),
            None => [3, 2, 1].into_iter().filter(|_| exists).find_map(|index| Some((index, self.constant(index)?)))?,
        };
        let (kind, sources) = match folded {
            3 => ("AK", [NewOperand::Keep(1), NewOperand::Keep(2), NewOperand::Imm(value)]),
            _ => ("MK", [NewOperand::Keep(3 - folded), NewOperand::Imm(value), NewOperand::Keep(3)]),
        };
        let opcode = self.subtarget.opcode(&format!("{}{kind}_{}", self.stem(), self.format))?;
        let operands = [NewOperand::Keep(0)].into_iter().chain(sources);
        Some(Rewrite { folded: literal.is_none().then_some(folded), ..Rewrite::single(opcode, operands) })
    }

    /// The value of a register operand that a plain move defines.
    fn constant(&self, index: usize) -> Option<i64> {
        let def = (self.definition)(index)?;
        let name = self.subtarget.opcode_name(def.opcode);
        let is_move =
            ["V_MOV_B32", "V_MOV_B64", "S_MOV_B32", "S_MOV_B64", "AV_MOV_B"].iter().any(|stem| name.starts_with(stem));
        match (self.inst.args[index], &def.args[..]) {
            (Arg::Virt { sub: read, .. }, &[Arg::Virt { sub: written, .. }, Arg::Imm(value), ..]) => {
                (is_move && read == written && self.subtarget.desc(def.opcode).operands().len() == 2).then_some(value)
            }
            _ => None,
        }
    }

    fn is_scalar(&self, index: usize) -> bool {
        match self.inst.args[index] {
            Arg::Virt { class: Some(class), .. } => self.subtarget.class_name(class).starts_with(['s', 'c', 't']),
            Arg::Phys(reg) => !self.subtarget.reg_name(reg).starts_with("vgpr"),
            _ => false,
        }
    }

    /// Whether the encoding has a code for `value`: a small integer, ±0.5, ±1, ±2, ±4, or 1/(2π).
    fn is_inline_constant(&self, value: i64) -> bool {
        let (bits, fraction_bits, inverse_tau) = match self.format {
            "F16" => (16, 10, 0x3118),
            "F64" => (64, 52, 0x3fc4_5f30_6dc9_c882),
            _ => (32, 23, 0x3e22_f983),
        };
        let signed = value << (64 - bits) >> (64 - bits);
        let magnitude = signed & (i64::MAX >> (64 - bits));
        let two = 1 << (bits - 2);
        (-16..=64).contains(&signed)
            || (-2..2).any(|exponent: i64| magnitude == two + (exponent << fraction_bits))
            || signed == inverse_tau && self.subtarget.has("inv-2pi-inline-imm")
    }
}

pub fn latency(subtarget: &Subtarget, opcode: Opcode, loads: bool) -> u32 {
    let name = subtarget.opcode_name(opcode);
    let is_gfx10 = subtarget.has("gfx10-insts");
    match name.split_once('_') {
        _ if loads || subtarget.desc(opcode).is(Props::MAY_STORE) => 80,
        Some(("V", rest)) if rest.contains("MFMA") => 8,
        Some(("V", _)) if is_gfx10 => 5,
        Some(("S", _)) if is_gfx10 => 2,
        Some(("V" | "S", _)) => 1,
        _ => 0,
    }
}
