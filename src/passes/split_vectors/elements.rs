//! Operations that move elements: extracting and inserting one or a run of them, and shuffles.

use std::ops::Range;

use super::code::{Regs, gcd, length, source, with_length};
use super::splitter::{MALFORMED, Split, Splitter, require};
use crate::mir::{InstId, Operand, TextKind, Type, VReg};

/// An element of a shuffle's result: a piece of a source, and a position in it. `None` is undefined.
type Pick = Option<(VReg, usize)>;

impl Splitter<'_, '_> {
    pub fn extract_element(&mut self, inst: InstId) -> Split {
        let [result, vector, index] = self.operands(inst)?;
        let element = self.element_type(vector, result, index)?;
        let (pieces, step) = self.fitting_pieces(vector)?;
        let mut found = None;
        for (number, &piece) in pieces.iter().enumerate() {
            let Some((position, is_here)) = self.locate(index, number * step, piece) else { continue };
            let value = position.map_or(piece, |at| self.code.compute("G_EXTRACT_VECTOR_ELT", element, &[piece, at]));
            found = Some(found.map_or(value, |earlier| self.select(is_here, value, earlier)));
        }
        match found {
            Some(value) => self.code.define("COPY", result, &[value]),
            None => self.code.define("G_IMPLICIT_DEF", result, &[]),
        };
        Ok(())
    }

    pub fn insert_element(&mut self, inst: InstId) -> Split {
        let [result, vector, value, index] = self.operands(inst)?;
        self.element_type(vector, value, index)?;
        let (mut pieces, step) = self.fitting_pieces(vector)?;
        for (number, piece) in pieces.iter_mut().enumerate() {
            let Some((position, is_here)) = self.locate(index, number * step, *piece) else { continue };
            let ty = self.code.ty(*piece);
            let changed =
                position.map_or(value, |at| self.code.compute("G_INSERT_VECTOR_ELT", ty, &[*piece, value, at]));
            *piece = self.select(is_here, changed, *piece);
        }
        self.code.join_into(result, &pieces);
        Ok(())
    }

    fn element_type(&self, vector: VReg, element: VReg, index: VReg) -> Split<Type> {
        let (ty, index) = (with_length(self.code.ty(vector), 1), self.code.ty(index));
        require(self.code.ty(element) == ty && index == Type::scalar(index.element_bits.max(1)), MALFORMED)?;
        Ok(ty)
    }

    /// Where `index` falls in `piece`, whose first element is number `start`: the position, unless the piece is a
    /// scalar, and the condition that it falls there, unless it is sure to. `None` if it cannot.
    fn locate(&mut self, index: VReg, start: usize, piece: VReg) -> Option<(Option<VReg>, Option<VReg>)> {
        let (ty, count) = (self.code.ty(index), length(self.code.ty(piece)));
        let (bits, reach) = (ty.element_bits, 1_usize << ty.element_bits.min(31));
        if let Some(known) = self.known_index(index) {
            let position = known.checked_sub(start).filter(|&position| position < count)?;
            return Some(((count > 1).then(|| self.code.constant(index, bits, position)), None));
        }
        // A narrow index may not reach the piece, or its end.
        let last = count.min(reach.checked_sub(start).filter(|&left| left > 0)?) - 1;
        let mut position = index;
        if start > 0 {
            let start = self.code.constant(index, bits, start);
            position = self.code.compute("G_SUB", ty, &[index, start]);
        }
        let (last, is_here) = (self.code.constant(index, bits, last), self.code.new_reg(index, Type::scalar(1)));
        let predicate = self.code.text(TextKind::Predicate, "intpred(ule)".to_string());
        self.code.write("G_ICMP", &[Operand::def(is_here), predicate, source(position), source(last)]);
        Some(((count > 1).then_some(position), Some(is_here)))
    }

    /// The unsigned value of a constant.
    fn known_index(&self, index: VReg) -> Option<usize> {
        let def = self.code.defs[index].filter(|&def| self.code.name(def) == "G_CONSTANT")?;
        let value = self.code.function.integer(&self.code.function.ops(def)[1])?;
        Some(value.unsigned().try_into().unwrap_or(usize::MAX))
    }

    fn select(&mut self, condition: Option<VReg>, chosen: VReg, otherwise: VReg) -> VReg {
        let Some(condition) = condition else { return chosen };
        let result = self.code.new_reg(otherwise, self.code.ty(otherwise));
        self.code.define("G_SELECT", result, &[condition, chosen, otherwise]);
        result
    }

    pub fn extract_run(&mut self, inst: InstId) -> Split {
        let [result, vector] = self.operands(inst)?;
        let (run, grain) = self.run(inst, vector, result)?;
        let parts = self.pieces(vector, grain)?;
        self.code.merge_into(result, &parts[run]);
        Ok(())
    }

    pub fn insert_run(&mut self, inst: InstId) -> Split {
        let [result, vector, inserted] = self.operands(inst)?;
        let (run, grain) = self.run(inst, vector, inserted)?;
        let mut parts = self.pieces(vector, grain)?;
        parts[run].copy_from_slice(&self.pieces(inserted, grain)?);
        self.code.merge_into(result, &parts);
        Ok(())
    }

    /// Where the last operand of `inst` puts `inner` in `vector`: the numbers of the parts, and their length.
    fn run(&self, inst: InstId, vector: VReg, inner: VReg) -> Split<(Range<usize>, usize)> {
        let (outer, inner) = (self.code.ty(vector), self.code.ty(inner));
        let offset = self.code.function.ops(inst).last().and_then(Operand::as_imm);
        let offset = offset.and_then(|offset| u32::try_from(offset).ok()).ok_or(MALFORMED)? as usize;
        let unit = if self.code.name(inst).ends_with("SUBVECTOR") { 1 } else { self.code.element_bits(outer).max(1) };
        let is_whole = with_length(outer, 1) == with_length(inner, 1) && offset.is_multiple_of(unit);
        require(is_whole, "it does not take whole elements of the vector")?;
        let (start, end) = (offset / unit, offset / unit + length(inner));
        require(end <= length(outer), "it reaches past the end of the vector")?;
        let grain = [start, end, length(outer)].into_iter().fold(self.code.step(outer), gcd);
        Ok((start / grain..end / grain, grain))
    }

    pub fn shuffle(&mut self, inst: InstId) -> Split {
        let [result, first, second] = self.operands(inst)?;
        let (ty, source_type) = (self.code.ty(result), self.code.ty(first));
        let Operand::Text(TextKind::ShuffleMask, mask) = self.code.function.ops(inst)[3] else { return Err(MALFORMED) };
        let ((low, step), (high, _)) = (self.fitting_pieces(first)?, self.fitting_pieces(second)?);
        let pick = |word: &str| {
            let Some(index) = word.parse::<usize>().ok() else {
                return require(word == "undef", MALFORMED).map(|()| None);
            };
            let pieces = [&low, &high].get(index / length(source_type)).copied().ok_or("its mask is out of range")?;
            let index = index % length(source_type);
            Ok(Some((pieces[index / step], index % step)))
        };
        let words = self.code.function.texts[mask].trim_start_matches("shufflemask(").trim_end_matches(')').split(", ");
        let picks: Vec<Pick> = words.map(pick).collect::<Split<_>>()?;
        require(picks.len() == length(ty) && with_length(ty, 1) == with_length(source_type, 1), MALFORMED)?;
        let pieces = picks.chunks(self.code.step(ty)).map(|picks| self.gather(result, picks));
        let pieces: Regs = pieces.collect::<Split<_>>()?;
        self.code.join_into(result, &pieces);
        Ok(())
    }

    /// One piece of `result`: a piece of a source as it is, a shuffle of two, or else built element by element.
    fn gather(&mut self, result: VReg, picks: &[Pick]) -> Split<VReg> {
        let mut sources: Regs = picks.iter().flatten().map(|&(piece, _)| piece).collect();
        sources.sort_unstable();
        sources.dedup();
        let (Some(&first), Some(&second)) = (sources.first(), sources.last()) else {
            return Ok(self.undefined(result, picks.len()));
        };
        let count = length(self.code.ty(first));
        let stays = |(position, pick): (usize, &Pick)| pick.is_none_or(|pick| pick == (first, position));
        if picks.len() == count && picks.iter().enumerate().all(stays) {
            return Ok(first);
        }
        if sources.len() <= 2 && count > 1 && picks.len() > 1 && self.code.ty(first) == self.code.ty(second) {
            let index = |(piece, position): (VReg, usize)| (position + count * usize::from(piece != first)).to_string();
            let words: Vec<_> = picks.iter().map(|pick| pick.map_or("undef".to_string(), index)).collect();
            let mask = self.code.text(TextKind::ShuffleMask, format!("shufflemask({})", words.join(", ")));
            let piece = self.code.new_piece(result, picks.len());
            self.code.write("G_SHUFFLE_VECTOR", &[Operand::def(piece), source(first), source(second), mask]);
            return Ok(piece);
        }
        let element = |pick: &Pick| match *pick {
            Some((piece, position)) => Ok(self.pieces(piece, 1)?[position]),
            None => Ok(self.undefined(result, 1)),
        };
        let elements: Regs = picks.iter().map(element).collect::<Split<_>>()?;
        Ok(self.code.vector_of(&elements))
    }

    fn undefined(&mut self, vector: VReg, length: usize) -> VReg {
        let piece = self.code.new_piece(vector, length);
        self.code.define("G_IMPLICIT_DEF", piece, &[]);
        piece
    }
}
