//! Operands that are no registers, which the two functions may number differently.

use super::verdict::{Checked, Finding};
use crate::mir::{FrameIndex, FrameObject, Function, ObjectKind, Operand, SymbolKind, TextKind};

pub struct Literals<'f> {
    functions: [&'f Function<'f>; 2],
    /// For each stack object of each side, how many before it are not spill slots.
    ranks: [Vec<u32>; 2],
}

impl<'f> Literals<'f> {
    pub fn new(functions: [&'f Function<'f>; 2]) -> Checked<Literals<'f>> {
        let is_local = |object: &&FrameObject| object.kind != ObjectKind::SpillSlot;
        let [old, new] = functions.map(|function| function.frame.objects.iter().filter(is_local));
        let holds = |(old, new): (&FrameObject, &FrameObject)| {
            (old.kind, old.size, old.stack_id) == (new.kind, new.size, new.stack_id) && old.alignment <= new.alignment
        };
        if old.clone().count() != new.clone().count() || !old.zip(new).all(holds) {
            return Finding::new("the stack objects differ in more than spill slots").undecided();
        }
        let ranks = functions.map(|function| {
            let count = |seen: &mut u32, object| Some(std::mem::replace(seen, *seen + u32::from(is_local(&object))));
            function.frame.objects.iter().scan(0, count).collect()
        });
        Ok(Literals { functions, ranks })
    }

    /// Blocks are left to the pairing of the edges, and metadata means nothing to the machine.
    pub fn same(&self, old: &Operand, new: &Operand) -> bool {
        let [before, after] = self.functions;
        match (*old, *new) {
            (Operand::Reg(old), Operand::Reg(new)) => old.reg == new.reg,
            (Operand::Imm(old), Operand::Imm(new)) => old == new,
            (Operand::Block(_), Operand::Block(_)) => true,
            (Operand::Frame(old), Operand::Frame(new)) => self.same_object(old, new),
            (Operand::RegMask(old), Operand::RegMask(new)) | (Operand::LiveOut(old), Operand::LiveOut(new)) => {
                before.mask(old) == after.mask(new)
            }
            (Operand::Cfi(old), Operand::Cfi(new)) => before.cfi[old] == after.cfi[new],
            (Operand::Text(kind, old), Operand::Text(other, new)) => {
                kind == other && (kind == TextKind::Metadata || before.texts[old] == after.texts[new])
            }
            (Operand::Symbol(old), Operand::Symbol(new)) => {
                let (old, new) = (&before.symbols[old], &after.symbols[new]);
                (old.offset, old.direct_flag, old.bit_flags) == (new.offset, new.direct_flag, new.bit_flags)
                    && self.same_symbol(&old.kind, &new.kind)
            }
            _ => false,
        }
    }

    pub fn same_object(&self, old: FrameIndex, new: FrameIndex) -> bool {
        let [before, after] = self.functions;
        match (old, new) {
            (FrameIndex::Stack(old), FrameIndex::Stack(new)) => {
                self.ranks[0][old as usize] == self.ranks[1][new as usize]
            }
            (FrameIndex::Fixed(_), FrameIndex::Fixed(_)) => {
                fn place<'a>(object: &FrameObject<'a>) -> (i64, &'a str) {
                    (object.offset, object.stack_id)
                }
                place(&before.frame[old]) == place(&after.frame[new])
            }
            _ => false,
        }
    }

    fn same_symbol(&self, old: &SymbolKind, new: &SymbolKind) -> bool {
        let [before, after] = self.functions;
        match (old, new) {
            (SymbolKind::Flagged(old), SymbolKind::Flagged(new)) => self.same(old, new),
            (&SymbolKind::Constant(old), &SymbolKind::Constant(new)) => {
                let (old, new) = (&before.tables.constants[old as usize], &after.tables.constants[new as usize]);
                old.value == new.value && old.alignment.zip(new.alignment).is_none_or(|(old, new)| old <= new)
            }
            _ => old == new,
        }
    }
}

/// Copies of the functions in which the spill slots that BEFORE has already are objects of the program, if it has any.
pub fn with_old_slots_as_memory<'a>(functions: [&Function<'a>; 2]) -> Option<[Function<'a>; 2]> {
    let old = &functions[0].frame.objects;
    old.iter().any(|object| object.kind == ObjectKind::SpillSlot).then(|| {
        functions.map(|function| {
            let mut copy = function.clone();
            for object in
                copy.frame.objects.iter_mut().take(old.len()).filter(|object| object.kind == ObjectKind::SpillSlot)
            {
                object.kind = ObjectKind::Default;
            }
            copy
        })
    })
}

/// The spill slot that an operand names.
pub fn spill_slot(function: &Function, operand: &Operand) -> Option<u32> {
    match *operand {
        Operand::Frame(index @ FrameIndex::Stack(id)) => {
            (function.frame[index].kind == ObjectKind::SpillSlot).then_some(id)
        }
        Operand::Symbol(symbol) => match &function.symbols[symbol].kind {
            SymbolKind::Flagged(inner) => spill_slot(function, inner),
            _ => None,
        },
        _ => None,
    }
}

/// The entry of the constant pool that an operand names, with the offset into it.
pub fn pool_entry(function: &Function, operand: &Operand) -> Option<(usize, i64)> {
    let Operand::Symbol(symbol) = *operand else { return None };
    let symbol = &function.symbols[symbol];
    if let SymbolKind::Constant(index) = symbol.kind { Some((index as usize, symbol.offset)) } else { None }
}

/// Zero or minus one, if the first `bits` of the pool entry that `operand` names are all alike.
pub fn uniform_constant(function: &Function, operand: &Operand, bits: u32) -> Option<i64> {
    let (index, 0) = pool_entry(function, operand)? else { return None };
    let text = &*function.tables.constants[index].value;
    let (size, value) = match text.strip_prefix('<') {
        Some(vector) => {
            let (count, value) = vector.split_once(" x i32> ")?;
            (count.parse::<u32>().ok()?.saturating_mul(32), value)
        }
        None => match text.split_once(' ')? {
            ("half", value) => (16, value),
            ("float", value) => (32, value),
            ("double", value) => (64, value),
            ("fp128", value) => (128, value),
            _ => return None,
        },
    };
    match value {
        _ if size < bits => None,
        "zeroinitializer" | "0.000000e+00" | "0xH0000" | "0xL00000000000000000000000000000000" => Some(0),
        "splat (i32 -1)" => Some(-1),
        // Older versions spell out each element.
        _ => value.strip_prefix('<')?.strip_suffix('>')?.split(", ").all(|element| element == "i32 -1").then_some(-1),
    }
}
