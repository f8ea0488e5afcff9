//! The comment that shows what a load puts in a vector register: `xmm0 = [1.5E+0,0.0E+0]` or `xmm0 = mem[0],zero`.

use super::Lowering;
use crate::backend::emit::decimal::decimal;
use crate::backend::emit::program::Constant;
use crate::backend::emit::statement::{Datum, Expression, Instruction, Label};
use crate::backend::emit::x86;
use crate::ir::Shape;
use crate::target::Role;

/// How a load fills its register.
#[derive(Clone, Copy)]
enum Filling {
    Whole,
    Repeated,
    /// With one element of so many bytes, and zeros after it.
    Low(u64),
    /// With elements of the first size, each padded with zeros to the second.
    Widened(u64, u64),
}

/// By how the opcode's name starts, after any `V`.
const FILLINGS: [(&str, Filling); 17] = [
    ("MOVAP", Filling::Whole),
    ("MOVUP", Filling::Whole),
    ("MOVDQ", Filling::Whole),
    ("BROADCAST", Filling::Repeated),
    ("PBROADCAST", Filling::Repeated),
    ("MOVDDUP", Filling::Repeated),
    ("MOVSHZ", Filling::Low(2)),
    ("MOVSS", Filling::Low(4)),
    ("MOVDI2PDI", Filling::Low(4)),
    ("MOVSD", Filling::Low(8)),
    ("MOVQI2PQI", Filling::Low(8)),
    ("PMOVZXBW", Filling::Widened(1, 2)),
    ("PMOVZXBD", Filling::Widened(1, 4)),
    ("PMOVZXBQ", Filling::Widened(1, 8)),
    ("PMOVZXWD", Filling::Widened(2, 4)),
    ("PMOVZXWQ", Filling::Widened(2, 8)),
    ("PMOVZXDQ", Filling::Widened(4, 8)),
];

impl Lowering<'_> {
    pub(super) fn describe_load(&mut self, instruction: &Instruction) {
        if let Some(text) = self.loaded(instruction) {
            self.writer.explain(&text);
        }
    }

    fn loaded(&self, instruction: &Instruction) -> Option<String> {
        let operands = instruction.encoding.operands();
        (operands.len() == 6 && operands[1].role() == Role::Address).then_some(())?;
        let reg = x86().reg_name(instruction.arguments[0].register()?);
        let bytes = 16 << ["xmm", "ymm", "zmm"].iter().position(|family| reg.starts_with(family))?;
        let name = x86().opcode_name(instruction.opcode).trim_start_matches('V');
        let &(_, filling) = FILLINGS.iter().find(|(stem, _)| name.starts_with(stem))?;
        let constant = match instruction.address(1).displacement {
            Expression { label: Some(Label::Constant(_, index)), offset: 0, .. } => self.constants.get(*index as usize),
            _ => None,
        };
        let elements = constant.and_then(|constant| filling.of_constant(constant, bytes));
        Some(format!("{reg} = {}", elements.or_else(|| filling.of_memory(bytes))?))
    }
}

impl Filling {
    /// `bytes` is the size of the register.
    fn of_memory(self, bytes: u64) -> Option<String> {
        let (from, to) = match self {
            Filling::Low(size) => (size, bytes),
            Filling::Widened(from, to) => (from, to),
            Filling::Whole | Filling::Repeated => return None,
        };
        let element = |index: u64| format!("mem[{index}]{}", ",zero".repeat((to / from - 1) as usize));
        Some((0..bytes / to).map(element).collect::<Vec<_>>().join(","))
    }

    fn of_constant(self, constant: &Constant, bytes: u64) -> Option<String> {
        let ((mut elements, zero), size) = (elements(constant)?, constant.ty.size);
        let count = elements.len() * bytes.checked_div(size)? as usize;
        match self {
            Filling::Whole if size == bytes => {}
            Filling::Repeated if size < bytes => elements = elements.iter().cycle().take(count).cloned().collect(),
            Filling::Low(wanted) if size == wanted => elements.resize(count, zero),
            Filling::Widened(from, to) if elements.len() as u64 == bytes / to && size * to == bytes * from => {}
            _ => return None,
        }
        Some(format!("[{}]", elements.join(",")))
    }
}

/// The text of each element, and of a zero of their type.
fn elements(constant: &Constant) -> Option<(Vec<String>, String)> {
    let element = if let Shape::Vector(_, element) = &constant.ty.shape { element } else { &constant.ty };
    let show = |bits: u64| match element.shape {
        Shape::Integer(8..=64) => Some(bits.to_string()),
        Shape::Float(ty) => decimal(ty, bits, 0),
        _ => None,
    };
    let (zero, mut texts) = (show(0)?, Vec::new());
    for datum in &constant.data {
        match *datum {
            Datum::Integer { bits, .. } | Datum::Float { bits, .. } => texts.push(show(bits)?),
            // Only `undef` leaves a gap of one element.
            Datum::Fill { count, .. } if count == element.size && count < constant.ty.size => texts.push("u".into()),
            Datum::Fill { count: count @ ..=64, byte } => {
                let text = show(u64::from_le_bytes([byte; 8]) >> (64 - 8 * element.size))?;
                texts.extend(std::iter::repeat_n(text, (count / element.size) as usize));
            }
            _ => return None,
        }
    }
    Some((texts, zero))
}
