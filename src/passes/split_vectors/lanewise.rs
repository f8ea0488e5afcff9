//! Operations that treat each element on its own, phis, and reductions.

use super::code::{Regs, defines, length, source, with_length};
use super::splitter::{MALFORMED, Split, Splitter, require};
use crate::mir::{InstId, Operand, VReg};

/// The opcodes, less `G_` and `STRICT_`, whose element `n` depends only on element `n` of each vector operand.
const LANEWISE: &str = "\
    COPY IMPLICIT_DEF FREEZE CONSTANT_FOLD_BARRIER ASSERT_SEXT ASSERT_ZEXT ASSERT_ALIGN \
    PTRTOINT INTTOPTR ADDRSPACE_CAST PTR_ADD PTRMASK \
    ANYEXT SEXT ZEXT SEXT_INREG TRUNC TRUNC_SSAT_S TRUNC_SSAT_U TRUNC_USAT_U \
    FPEXT FPTRUNC FPTOSI FPTOUI FPTOSI_SAT FPTOUI_SAT SITOFP UITOFP LROUND LLROUND \
    INTRINSIC_FPTRUNC_ROUND INTRINSIC_TRUNC INTRINSIC_ROUND INTRINSIC_ROUNDEVEN INTRINSIC_LRINT INTRINSIC_LLRINT \
    ICMP FCMP SCMP UCMP IS_FPCLASS SELECT \
    ADD SUB MUL SDIV UDIV SREM UREM SDIVREM UDIVREM SMULH UMULH SMIN SMAX UMIN UMAX ABS ABDS ABDU \
    SAVGFLOOR SAVGCEIL UAVGFLOOR UAVGCEIL SADDO UADDO SADDE UADDE SSUBO USUBO SSUBE USUBE SMULO UMULO \
    SADDSAT UADDSAT SSUBSAT USUBSAT SSHLSAT USHLSAT \
    SMULFIX UMULFIX SMULFIXSAT UMULFIXSAT SDIVFIX UDIVFIX SDIVFIXSAT UDIVFIXSAT \
    AND OR XOR SHL LSHR ASHR FSHL FSHR ROTL ROTR SBFX UBFX \
    CTTZ CTTZ_ZERO_UNDEF CTLZ CTLZ_ZERO_UNDEF CTPOP BSWAP BITREVERSE \
    FADD FSUB FMUL FDIV FREM FMA FMAD FNEG FABS FCOPYSIGN FCANONICALIZE FSQRT FCEIL FFLOOR FRINT FNEARBYINT \
    FMINNUM FMAXNUM FMINNUM_IEEE FMAXNUM_IEEE FMINIMUM FMAXIMUM FMINIMUMNUM FMAXIMUMNUM \
    FPOW FPOWI FEXP FEXP2 FEXP10 FLOG FLOG2 FLOG10 FLDEXP FFREXP FMODF \
    FSIN FCOS FSINCOS FTAN FASIN FACOS FATAN FATAN2 FSINH FCOSH FTANH";

impl Splitter<'_, '_> {
    pub fn lanewise(&mut self, inst: InstId) -> Split {
        let name = self.code.name(inst).trim_start_matches("G_").trim_start_matches("STRICT_");
        require(LANEWISE.split(' ').any(|known| known == name), "it is not known to treat each element on its own")?;
        let results = self.repeat_for_pieces(inst)?;
        for (result, pieces) in results.iter() {
            self.code.join_into(*result, pieces);
        }
        Ok(())
    }

    pub fn phi(&mut self, inst: InstId) -> Split {
        let [result] = self.operands(inst)?;
        require(self.code.types(inst).all(|ty| ty == self.code.ty(result)), MALFORMED)?;
        let results = self.repeat_for_pieces(inst)?;
        self.code.cursor = Some((inst, self.place_after(inst)));
        for (result, pieces) in results.iter() {
            self.code.join_into(*result, pieces);
        }
        Ok(())
    }

    /// Writes `inst` once for each piece, at the step that lets all its vectors fit. Operands that are no vectors
    /// are repeated. Returns each result with its pieces.
    fn repeat_for_pieces(&mut self, inst: InstId) -> Split<Vec<(VReg, Regs)>> {
        let vectors = self.code.types(inst).filter(|ty| ty.elements.is_some());
        let (total, step) = vectors
            .clone()
            .map(length)
            .max()
            .zip(vectors.clone().map(|ty| self.code.step(ty)).min())
            .ok_or(MALFORMED)?;
        require(vectors.map(length).all(|length| length == total), "its vectors differ in length")?;
        let mut operands = self.code.function.ops(inst).to_vec();
        let (mut columns, mut results) = (Vec::new(), Vec::new());
        for (index, operand) in operands.iter().enumerate() {
            let Some(vector) = self.code.typed(operand).filter(|&reg| self.code.ty(reg).elements.is_some()) else {
                require(!defines(operand), MALFORMED)?;
                continue;
            };
            if defines(operand) {
                let lengths = (0..total).step_by(step).map(|start| step.min(total - start));
                let pieces: Regs = lengths.map(|length| self.code.new_piece(vector, length)).collect();
                results.push((vector, pieces.clone()));
                columns.push((index, pieces));
            } else {
                columns.push((index, self.pieces(vector, step)?));
            }
        }
        for piece in 0..total.div_ceil(step) {
            for (index, pieces) in &columns {
                operands[*index].as_reg_mut().expect("a vector").reg = pieces[piece].into();
            }
            self.code.repeat(inst, &operands);
        }
        Ok(results)
    }

    /// The full pieces are combined element by element, so that only one of them and the rest need reducing.
    pub fn reduction(&mut self, inst: InstId, operation: &str) -> Split {
        let [result, vector] = self.operands(inst)?;
        let (result_type, element) = (self.code.ty(result), with_length(self.code.ty(vector), 1));
        require(result_type.elements.is_none() && result_type.bits() >= element.bits(), MALFORMED)?;
        let opcode = format!("G_{operation}{}", if matches!(operation, "FMIN" | "FMAX") { "NUM" } else { "" });
        let (pieces, step) = self.fitting_pieces(vector)?;
        let mut totals = Regs::new();
        for alike in pieces.chunks(length(self.code.ty(vector)) / step) {
            let combined = self.combine(inst, &opcode, alike);
            if self.code.ty(combined) == element {
                totals.push(combined);
            } else {
                let total = self.code.new_reg(result, element);
                self.code.repeat(inst, &[Operand::def(total), source(combined)]);
                totals.push(total);
            }
        }
        let total = self.combine(inst, &opcode, &totals);
        self.code.define(if result_type == element { "COPY" } else { "G_ANYEXT" }, result, &[total]);
        Ok(())
    }

    /// The start value goes through the pieces in their order.
    pub fn ordered_reduction(&mut self, inst: InstId) -> Split {
        let [result, mut total, vector] = self.operands(inst)?;
        let element = with_length(self.code.ty(vector), 1);
        require(self.code.ty(result) == element && self.code.ty(total) == element, MALFORMED)?;
        let opcode = self.code.name(inst).replace("VECREDUCE_SEQ_", "");
        for piece in self.fitting_pieces(vector)?.0 {
            if self.code.ty(piece) == element {
                total = self.combine(inst, &opcode, &[total, piece]);
            } else {
                let next = self.code.new_reg(result, element);
                self.code.repeat(inst, &[Operand::def(next), source(total), source(piece)]);
                total = next;
            }
        }
        self.code.define("COPY", result, &[total]);
        Ok(())
    }

    /// Folds `values` from the left with `opcode`, under the flags of `inst`.
    fn combine(&mut self, inst: InstId, opcode: &str, values: &[VReg]) -> VReg {
        values[1..].iter().fold(values[0], |total, &value| {
            let next = self.code.new_reg(total, self.code.ty(total));
            let new = self.code.define(opcode, next, &[total, value]);
            self.code.function[new].flags = self.code.function[inst].flags;
            next
        })
    }

    pub fn truncating_build(&mut self, inst: InstId) -> Split {
        let [vector] = self.operands(inst)?;
        let (ty, code) = (self.code.ty(vector), &mut self.code);
        let is_wider = |&reg: &VReg| code.ty(reg).elements.is_none() && code.ty(reg).element_bits > ty.element_bits;
        let sources = code.function.ops(inst)[1..].iter().map(|op| code.typed(op).filter(is_wider));
        let sources: Regs = sources.collect::<Option<_>>().ok_or(MALFORMED)?;
        require(sources.len() == length(ty), MALFORMED)?;
        let elements: Regs =
            sources.iter().map(|&wider| code.compute("G_TRUNC", with_length(ty, 1), &[wider])).collect();
        code.merge_into(vector, &elements);
        Ok(())
    }
}
