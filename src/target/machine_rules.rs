//! What the machines, their unwinders and llc's other passes do that no table says, for the equivalence checker.

use smallvec::SmallVec;

use super::{Opcode, PhysReg, Subtarget, Whole};

pub struct ElementMove {
    pub bits: u32,
    /// The opcode that extends those bits, with its last operand. `None` if they are only moved.
    pub extension: Option<(Opcode, Option<i64>)>,
}

impl Subtarget {
    /// [`Subtarget::can_copy`] for a machine that copies within each register file, and between those that `crosses`
    /// accepts. It gets the two in order, each as a width and a class, or a special register's name without its number.
    pub(super) fn can_copy_if(
        &self,
        from: (Whole, u32),
        to: (Whole, u32),
        crosses: fn([(&str, u32); 2]) -> bool,
    ) -> bool {
        let mut ends = [from, to].map(|(whole, bits)| match whole.file.class {
            "" => (self.reg_name(whole.reg).trim_end_matches(|each: char| each.is_ascii_digit()), bits),
            class => (class, bits),
        });
        ends.sort_unstable();
        if ends[0].0 == ends[1].0 { from.1 == to.1 || from.0.file.class.is_empty() } else { crosses(ends) }
    }

    /// The registers that only some encodings can name.
    pub fn awkward_registers(&self) -> SmallVec<[PhysReg; 4]> {
        self.description.awkward_registers.iter().map(|name| self.known_reg(name)).collect()
    }

    /// Whether an early-clobber result of `opcode` may not share a register even with an input that holds nothing.
    pub fn forbids_any_overlap(&self, opcode: Opcode) -> bool {
        self.description.forbids_any_overlap && !opcode.is_inline_asm()
    }

    /// Whether a field of `machineFunctionInfo` is one that the rounds of allocation fill in.
    pub fn is_allocation_field(&self, key: &str) -> bool {
        self.description.allocation_fields.contains(&key)
    }

    /// The pass of llc, other than an allocator, that adds instructions with this opcode, or that removes them.
    pub fn foreign_pass(&self, opcode: Opcode, is_added: bool) -> Option<&'static str> {
        let name = self.opcode_name(opcode);
        let table = if is_added { self.description.foreign_opcodes } else { self.description.lowered_opcodes };
        table.iter().find(|(stem, _)| name.starts_with(stem)).map(|&(_, pass)| pass)
    }

    /// Whether both have the same processor features.
    pub fn has_features_of(&self, other: &Subtarget) -> bool {
        self.features == other.features
    }
}
