//! Additions and small shifts become `LEA`, and masked moves become blends.

use crate::target::{Arg, InstView, NewOperand, Opcode, Rewrite, SubIdx, Subtarget};

pub fn rewrite(subtarget: &Subtarget, inst: &InstView) -> Option<Rewrite> {
    if inst.args.iter().skip(1).take(2).any(|arg| matches!(arg, Arg::Virt { undef: true, .. })) {
        return None;
    }
    let name = subtarget.opcode_name(inst.opcode);
    if name.starts_with('V') {
        let sources = (3..subtarget.desc(inst.opcode).operands().len()).map(NewOperand::Keep);
        let operands = [0, 2, 1].map(NewOperand::Keep).into_iter().chain(sources);
        return Some(Rewrite::single(subtarget.opcode(&blend_name(name)?)?, operands));
    }
    let (operation, rest) = name.split_at_checked(3)?;
    let (bits, form) = rest.split_at(rest.find('r')?);
    let bits = bits.parse().ok()?;
    let sum = Sum::of(operation, bits, form, &inst.args)?;
    let mut lea = Lea { subtarget, inst, rewrite: Rewrite::default() };
    match (bits, subtarget.triple.is_64_bit) {
        (64, _) | (32, false) => lea.direct(sum, bits),
        (32, true) => lea.widened(sum),
        (_, true) => lea.narrow(sum, bits),
        (_, false) => None,
    }?;
    Some(lea.rewrite)
}

/// `VMOVAPSZ128rmk` gives `VBLENDMPSZ128rmk`, and `VPBROADCASTDZrmk` gives `VPBLENDMDZrmbk`.
fn blend_name(name: &str) -> Option<String> {
    let (operation, shape) = name.split_once('Z')?;
    let blend = match operation {
        "VMOVDQU8" => "VPBLENDMB",
        "VMOVDQU16" => "VPBLENDMW",
        "VMOVDQU32" | "VMOVDQA32" | "VPBROADCASTD" => "VPBLENDMD",
        "VMOVDQU64" | "VMOVDQA64" | "VPBROADCASTQ" => "VPBLENDMQ",
        "VMOVUPS" | "VMOVAPS" | "VBROADCASTSS" => "VBLENDMPS",
        "VMOVUPD" | "VMOVAPD" | "VBROADCASTSD" => "VBLENDMPD",
        _ => return None,
    };
    if operation.contains("BROADCAST") {
        Some(format!("{blend}Z{}rmbk", shape.strip_suffix("rmk")?))
    } else {
        Some(format!("{blend}Z{shape}"))
    }
}

/// What an instruction computes from its tied operand 1.
#[derive(Clone, Copy)]
enum Sum {
    Scaled(i64),
    /// Plus or minus one.
    Stepped(i64),
    Displaced(NewOperand),
    /// Plus the register of operand 2.
    Pair,
    /// Operands 1 and 2 are the same.
    Doubled,
}

impl Sum {
    fn of(operation: &str, bits: u32, form: &str, args: &[Arg]) -> Option<Sum> {
        let form = form.trim_end_matches("_DB").trim_end_matches("_NF");
        Some(match (operation, form, args.get(2)) {
            ("INC", "r", _) => Sum::Stepped(1),
            ("DEC", "r", _) => Sum::Stepped(-1),
            ("SHL", "ri", Some(&Arg::Imm(count))) => {
                Sum::Scaled(1 << Some(count & if bits == 64 { 63 } else { 31 }).filter(|count| (1..4).contains(count))?)
            }
            ("ADD", "ri" | "ri32", _) => Sum::Displaced(NewOperand::Keep(2)),
            ("SUB", "ri" | "ri32", Some(&Arg::Imm(value))) if bits >= 32 => {
                Sum::Displaced(NewOperand::Imm(i32::try_from(value.checked_neg()?).ok()?.into()))
            }
            ("ADD", "rr", Some(&other)) => match (args[1], other) {
                (first, second) if first == second => Sum::Doubled,
                (Arg::Virt { number: a, .. }, Arg::Virt { number: b, .. }) if a == b => return None,
                _ => Sum::Pair,
            },
            _ => return None,
        })
    }

    /// Whether operand 1 must be a register that can be an index, which the stack pointer cannot.
    fn needs_index(self) -> bool {
        matches!(self, Sum::Scaled(_) | Sum::Stepped(_) | Sum::Doubled)
    }

    /// Base, scale, index, displacement and segment, given the stand-ins for operands 1 and 2.
    fn address(self, first: NewOperand, second: NewOperand) -> [NewOperand; 5] {
        let (base, scale, index, displacement) = match self {
            Sum::Scaled(scale) => (NewOperand::NoReg, scale, first, NewOperand::Imm(0)),
            Sum::Stepped(step) => (first, 1, NewOperand::NoReg, NewOperand::Imm(step)),
            Sum::Displaced(displacement) => (first, 1, NewOperand::NoReg, displacement),
            Sum::Pair | Sum::Doubled => (first, 1, second, NewOperand::Imm(0)),
        };
        [base, NewOperand::Imm(scale), index, displacement, NewOperand::NoReg]
    }
}

struct Lea<'a> {
    subtarget: &'a Subtarget,
    inst: &'a InstView,
    rewrite: Rewrite,
}

impl Lea<'_> {
    fn emit(&mut self, name: &str, result: NewOperand, address: [NewOperand; 5]) -> Option<()> {
        self.rewrite.step(self.subtarget.opcode(name)?, [result].into_iter().chain(address));
        Some(())
    }

    /// The operands are as wide as an address.
    fn direct(&mut self, sum: Sum, bits: u32) -> Option<()> {
        let (name, indexes) = if bits == 64 { ("LEA64r", "gr64_nosp") } else { ("LEA32r", "gr32_nosp") };
        if sum.needs_index() || matches!(sum, Sum::Pair) {
            let index = if sum.needs_index() { 1 } else { 2 };
            self.rewrite.constraints.push((index, self.subtarget.class(indexes)?));
        }
        self.emit(name, NewOperand::Keep(0), sum.address(NewOperand::Last(1), NewOperand::Last(2)))
    }

    /// 32-bit operands are first copied into 64-bit registers.
    fn widened(&mut self, sum: Sum) -> Option<()> {
        let second = if matches!(sum, Sum::Pair) { Some(self.widen(2, "gr64_nosp")?) } else { None };
        let first = self.widen(1, if sum.needs_index() { "gr64_nosp" } else { "gr64" })?;
        self.emit("LEA64_32r", NewOperand::Keep(0), sum.address(first, second.unwrap_or(first)))
    }

    fn widen(&mut self, operand: usize, class: &str) -> Option<NewOperand> {
        let temp = self.rewrite.temp(self.subtarget.class(class)?);
        self.rewrite.step(
            Opcode::COPY,
            [NewOperand::Write(temp, self.subtarget.sub_index("sub_32bit")?), NewOperand::Last(operand)],
        );
        matches!(self.inst.args[operand], Arg::Virt { .. }).then_some(NewOperand::Kill(temp, SubIdx::NONE))
    }

    /// 8-bit and 16-bit operands go into 64-bit registers, and the result is the low part of a 32-bit one.
    fn narrow(&mut self, sum: Sum, bits: u32) -> Option<()> {
        let low = self.subtarget.sub_index(if bits == 8 { "sub_8bit" } else { "sub_16bit" })?;
        let first = self.insert(1, low)?;
        let result = self.rewrite.temp(self.subtarget.class("gr32")?);
        let second = match sum {
            Sum::Pair => NewOperand::Kill(self.insert(2, low)?, SubIdx::NONE),
            _ => NewOperand::Read(first, SubIdx::NONE),
        };
        let address = sum.address(NewOperand::Kill(first, SubIdx::NONE), second);
        self.emit("LEA64_32r", NewOperand::Write(result, SubIdx::NONE), address)?;
        self.rewrite.step(Opcode::COPY, [NewOperand::Keep(0), NewOperand::Kill(result, low)]);
        Some(())
    }

    fn insert(&mut self, operand: usize, low: SubIdx) -> Option<usize> {
        let temp = self.rewrite.temp(self.subtarget.class("gr64_nosp")?);
        self.rewrite.step(Opcode::IMPLICIT_DEF, [NewOperand::Write(temp, SubIdx::NONE)]);
        self.rewrite.step(Opcode::COPY, [NewOperand::Write(temp, low), NewOperand::Keep(operand)]);
        Some(temp)
    }
}

/// Whether `user` is an addition and `def` an `LEA` that only adds two registers.
pub fn is_sum_of_sum(subtarget: &Subtarget, user: Opcode, def: &InstView) -> bool {
    matches!(subtarget.opcode_name(user), "ADD32rr" | "ADD64rr")
        && matches!(subtarget.opcode_name(def.opcode), "LEA32r" | "LEA64r" | "LEA64_32r")
        && matches!(def.args[..], [_, _, Arg::Imm(..=1), _, Arg::Imm(0), Arg::NoReg, ..])
}
