//! Loads and stores, and the casts that are defined as a store and a load.

use super::code::{Regs, gcd, length, part_of, source, with_length};
use super::splitter::{MALFORMED, Split, Splitter, require};
use crate::mir::{InstId, MemOperand, Operand, Type, VReg};

/// The widest integer that a type can spell.
const MAX_SCALAR_BITS: usize = 0xffff;

fn integer(bits: usize) -> Split<Type> {
    require(bits <= MAX_SCALAR_BITS, "it would need an integer of more than 65535 bits")?;
    Ok(Type::scalar(bits as u32))
}

impl<'a> Splitter<'_, 'a> {
    pub fn access(&mut self, inst: InstId) -> Split {
        let [vector, base] = self.operands(inst)?;
        let (ty, is_store) = (self.code.ty(vector), self.code.name(inst) == "G_STORE");
        let space =
            self.code.ty(base).address_space.filter(|_| self.code.ty(base).elements.is_none()).ok_or(MALFORMED)?;
        let [memory] = self.code.function.mem_operands(inst) else { return Err("it needs one memory operand") };
        let memory = memory.clone();
        require(memory.atomic.is_empty(), "its pieces would not be one atomic access")?;
        let (stored, step) = (self.type_in_memory(ty, &memory)?, self.code.step(ty));
        let stored_bits = self.code.element_bits(stored);
        if !stored_bits.is_multiple_of(8) {
            require(stored_bits == self.code.element_bits(ty), "it resizes elements that are not whole bytes")?;
            return self.access_as_integer(inst, [vector, base], memory);
        }
        let mut pieces = if is_store { self.pieces(vector, step)? } else { Regs::new() };
        for start in (0..length(ty)).step_by(step) {
            let (count, offset) = (step.min(length(ty) - start), start * stored_bits / 8);
            let address = self.address(base, space, offset);
            if !is_store {
                pieces.push(self.code.new_piece(vector, count));
            }
            let piece = pieces[start / step];
            let new =
                self.code.repeat(inst, &[if is_store { source(piece) } else { Operand::def(piece) }, source(address)]);
            let (ty, offset) = (Some(with_length(stored, count)), memory.offset.wrapping_add(offset as i64));
            self.code.function.set_mem_operands(new, [MemOperand { ty, offset, ..without_range(&memory) }]);
        }
        if !is_store {
            self.code.join_into(vector, &pieces);
        }
        Ok(())
    }

    /// The vector that memory holds for a register of type `ty`. Its elements are narrower if the access resizes them.
    fn type_in_memory(&self, ty: Type, memory: &MemOperand) -> Split<Type> {
        match memory.ty {
            None => Err("the size of its access is unknown"),
            Some(stored) if self.code.bits(stored) == self.code.bits(ty) && !stored.scalable => Ok(ty),
            Some(stored) if length(stored) == length(ty) && self.code.bits(stored) < self.code.bits(ty) => Ok(stored),
            Some(_) => Err("its memory operand has neither its size nor its number of narrower elements"),
        }
    }

    fn address(&mut self, base: VReg, space: u32, offset: usize) -> VReg {
        if offset == 0 {
            return base;
        }
        let offset = self.code.constant(base, self.code.function.pointer_widths(space).index_bits, offset);
        self.code.compute("G_PTR_ADD", self.code.ty(base), &[base, offset])
    }

    /// Elements that are not whole bytes are packed, and have no address of their own.
    fn access_as_integer(&mut self, inst: InstId, [vector, base]: [VReg; 2], memory: MemOperand<'a>) -> Split {
        let ty = integer(self.code.bits(self.code.ty(vector)))?;
        let new = if self.code.name(inst) == "G_STORE" {
            let packed = self.code.compute("G_BITCAST", ty, &[vector]);
            self.code.repeat(inst, &[source(packed), source(base)])
        } else {
            let packed = self.code.new_reg(vector, ty);
            let load = self.code.repeat(inst, &[Operand::def(packed), source(base)]);
            self.code.define("G_BITCAST", vector, &[packed]);
            load
        };
        self.code.function.set_mem_operands(new, [MemOperand { ty: Some(ty), ..without_range(&memory) }]);
        Ok(())
    }

    pub fn bitcast(&mut self, inst: InstId) -> Split {
        let [result, value] = self.operands(inst)?;
        let (to, from) = (self.code.ty(result), self.code.ty(value));
        require(self.code.bits(to) == self.code.bits(from), "its types differ in size")?;
        // Each group is the shortest run of bits that both types have whole elements for.
        let groups = gcd(length(to), length(from));
        if groups > 1 {
            let per_piece = |ty: Type| (self.code.step(ty) / (length(ty) / groups)).max(1);
            let step = per_piece(to).min(per_piece(from)) * length(from) / groups;
            let pieces = self.pieces(value, step)?;
            let cast = |&piece: &VReg| {
                let count = length(self.code.ty(piece)) * length(to) / length(from);
                self.cast(piece, with_length(to, count))
            };
            let pieces: Regs = pieces.iter().map(cast).collect();
            self.code.join_into(result, &pieces);
            return Ok(());
        }
        require(to.address_space.or(from.address_space).is_none(), "pointers have no parts")?;
        let whole = if from.elements.is_some() { self.integer_of(value)? } else { value };
        if to.elements.is_none() {
            self.code.merge_into(result, &[whole]);
            return Ok(());
        }
        let count = length(to) / gcd(self.code.step(to), length(to));
        let mut parts = self.code.unmerge(whole, count);
        self.reorder_by_significance(&mut parts);
        let pieces: Regs = parts.iter().map(|&part| self.cast(part, with_length(to, length(to) / count))).collect();
        self.code.merge_into(result, &pieces);
        Ok(())
    }

    /// The bits of `vector` as one integer.
    fn integer_of(&mut self, vector: VReg) -> Split<VReg> {
        let ty = self.code.ty(vector);
        let (whole, step) = (integer(self.code.bits(ty))?, gcd(self.code.step(ty), length(ty)));
        let (pieces, part) = (self.pieces(vector, step)?, integer(self.code.element_bits(ty) * step)?);
        let mut parts: Regs = pieces.iter().map(|&piece| self.cast(piece, part)).collect();
        self.reorder_by_significance(&mut parts);
        let whole = self.code.new_reg(vector, whole);
        self.code.merge_into(whole, &parts);
        Ok(whole)
    }

    /// Between the order in memory and that of the operands of a merge, which has the least significant first.
    fn reorder_by_significance(&self, parts: &mut [VReg]) {
        if self.code.function.target.triple.is_big_endian {
            parts.reverse();
        }
    }

    fn cast(&mut self, value: VReg, ty: Type) -> VReg {
        if self.code.ty(value) == ty { value } else { self.code.compute("G_BITCAST", ty, &[value]) }
    }

    /// An unmerge whose results have other elements than its source is a cast and a plain unmerge.
    pub fn reinterpreting_unmerge(&mut self, inst: InstId) -> Split {
        let (parts, ops) = (self.results(inst), self.code.function.ops(inst));
        let whole = self.code.typed(&ops[ops.len() - 1]).filter(|_| parts.len() > 1 && parts.len() + 1 == ops.len());
        let (whole, part) = whole.zip(parts.first().map(|&part| self.code.ty(part))).ok_or(MALFORMED)?;
        let ty = with_length(part, length(part) * parts.len());
        let is_regular = part_of(ty, parts.len()) == Some(part) && parts.iter().all(|&each| self.code.ty(each) == part);
        require(is_regular && self.code.bits(ty) == self.code.bits(self.code.ty(whole)), MALFORMED)?;
        require(part.address_space.or(self.code.ty(whole).address_space).is_none(), "pointers have no parts")?;
        let cast = self.cast(whole, ty);
        self.code.unmerge_into(&parts, cast);
        Ok(())
    }
}

/// A range is of the type of the whole access, so it says nothing of a piece.
fn without_range<'a>(memory: &MemOperand<'a>) -> MemOperand<'a> {
    let mut memory = memory.clone();
    if let Some(start) = memory.metadata.find(", !range") {
        memory.metadata.to_mut().truncate(start);
    }
    memory
}
