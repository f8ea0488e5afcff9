//! Finding the instructions that must be split and the way to split each, and cutting operands into pieces.

use rustc_hash::FxHashMap;

use super::code::{Code, Regs, defines, gcd, length};
use crate::mir::{BlockId, Diagnostic, InstId, Place, Reg, VReg};
use crate::target::{Opcode, Props};

/// The error says why an instruction cannot be split.
pub type Split<T = ()> = Result<T, &'static str>;

pub const MALFORMED: &str = "its operands do not suit the opcode";

/// With more, an unmerge of the elements would have more operands than can be read again.
const MAX_ELEMENTS: usize = 1 << 15;

pub struct Splitter<'f, 'a> {
    pub code: Code<'f, 'a>,
    /// By vector and step. They are defined right after the vector, so every user may share them.
    pieces: FxHashMap<(VReg, usize), Regs>,
    /// The last of the phis and labels that open a block.
    openings: FxHashMap<BlockId, InstId>,
    /// They stay in their blocks until the end, because places refer to them.
    replaced: Vec<InstId>,
}

pub fn require(holds: bool, cause: &'static str) -> Split {
    if holds { Ok(()) } else { Err(cause) }
}

impl<'f, 'a> Splitter<'f, 'a> {
    pub fn new(code: Code<'f, 'a>) -> Self {
        Splitter { code, pieces: FxHashMap::default(), openings: FxHashMap::default(), replaced: Vec::new() }
    }

    pub fn finish(self) -> Code<'f, 'a> {
        for inst in self.replaced {
            self.code.function.remove(inst);
        }
        self.code
    }

    /// Merges and unmerges need not be: they are regrouped when they are cancelled.
    pub fn must_split(&self, inst: InstId) -> bool {
        let (code, function) = (&self.code, &*self.code.function);
        let is_classless = |reg: Reg| reg.virt().is_some_and(|reg| function.class_of(reg).is_none());
        let is_generic = match function[inst].opcode {
            Opcode::COPY | Opcode::PHI => function.regs(inst).all(|operand| is_classless(operand.reg)),
            _ => function.desc(inst).is(Props::GENERIC) || code.name(inst).starts_with("G_ASSERT"),
        };
        is_generic && code.types(inst).any(|ty| code.is_wide(ty)) && code.grouping(inst).is_none()
    }

    /// Replaces `inst`, and in turn whatever is still too wide in its replacement.
    pub fn split(&mut self, inst: InstId) -> Split {
        self.code.written.clear();
        self.code.cursor = Some((inst, Place::Before(inst)));
        self.replace(inst)?;
        self.replaced.push(inst);
        for new in std::mem::take(&mut self.code.written) {
            if self.must_split(new) {
                self.split(new)?;
            }
        }
        Ok(())
    }

    fn replace(&mut self, inst: InstId) -> Split {
        let function = &*self.code.function;
        require(self.code.types(inst).all(|ty| !ty.scalable), "the length of a scalable vector is not known")?;
        require(self.code.types(inst).all(|ty| length(ty) <= MAX_ELEMENTS), "a vector has more than 32768 elements")?;
        require(function.bundle(function.bundle_head(inst)).nth(1).is_none(), "it is in a bundle")?;
        match self.code.name(inst) {
            "G_PHI" | "PHI" => self.phi(inst),
            "G_LOAD" | "G_SEXTLOAD" | "G_ZEXTLOAD" | "G_STORE" => self.access(inst),
            "G_BITCAST" => self.bitcast(inst),
            "G_UNMERGE_VALUES" => self.reinterpreting_unmerge(inst),
            "G_BUILD_VECTOR_TRUNC" => self.truncating_build(inst),
            "G_BUILD_VECTOR" | "G_CONCAT_VECTORS" | "G_MERGE_VALUES" => Err(MALFORMED),
            "G_EXTRACT_VECTOR_ELT" => self.extract_element(inst),
            "G_INSERT_VECTOR_ELT" => self.insert_element(inst),
            "G_EXTRACT_SUBVECTOR" | "G_EXTRACT" => self.extract_run(inst),
            "G_INSERT_SUBVECTOR" | "G_INSERT" => self.insert_run(inst),
            "G_SHUFFLE_VECTOR" => self.shuffle(inst),
            "G_VECREDUCE_SEQ_FADD" | "G_VECREDUCE_SEQ_FMUL" => self.ordered_reduction(inst),
            name => match name.strip_prefix("G_VECREDUCE_") {
                Some(operation) => self.reduction(inst, operation),
                None => self.lanewise(inst),
            },
        }
    }

    pub fn error(&self, inst: InstId, cause: &str) -> Diagnostic {
        let code = &self.code;
        let mut types: Vec<_> = code.types(inst).map(|ty| ty.to_string()).collect();
        types.dedup();
        let wide = code.types(inst).find(|&ty| code.is_wide(ty)).expect("only wide instructions are split");
        let room = match code.limit(wide) {
            0 => "the target has no register for such a vector".to_string(),
            limit => format!("a vector register has {limit}"),
        };
        let (name, types, bits) = (code.name(inst), types.join(", "), code.bits(wide));
        code.function
            .error_at(inst, format!("cannot split {name} of {types}: {cause}\n{wide} has {bits} bits, and {room}"))
    }

    /// The first `N` operands, which must be registers with types.
    pub fn operands<const N: usize>(&self, inst: InstId) -> Split<[VReg; N]> {
        let regs: Regs = self.code.function.ops(inst).iter().take(N).map_while(|op| self.code.typed(op)).collect();
        regs[..].try_into().map_err(|_| MALFORMED)
    }

    /// The registers that `inst` defines.
    pub fn results(&self, inst: InstId) -> Regs {
        self.code.function.ops(inst).iter().filter(|op| defines(op)).filter_map(|op| self.code.typed(op)).collect()
    }

    /// The first place where the results of `def` can be read.
    pub fn place_after(&mut self, def: InstId) -> Place {
        let function = &*self.code.function;
        if !function[def].opcode.is_phi() {
            return Place::After(function.bundle(def).last().unwrap_or(def));
        }
        let opens = |&inst: &InstId| function[inst].opcode.is_phi() || function[inst].opcode.is_label();
        let block = function.parent(def);
        Place::After(
            *self
                .openings
                .entry(block)
                .or_insert_with(|| function.insts(block).take_while(opens).last().unwrap_or(def)),
        )
    }

    /// `vector` in pieces of `step` elements, and a shorter one if some are left over.
    pub fn pieces(&mut self, vector: VReg, step: usize) -> Split<Regs> {
        let length = length(self.code.ty(vector));
        if step >= length {
            return Ok([vector].into_iter().collect());
        }
        if let Some(pieces) = self.pieces.get(&(vector, step)) {
            return Ok(pieces.clone());
        }
        let def = self.code.defs[vector].ok_or("nothing defines an operand")?;
        require(!self.code.function.bundle_is(def, Props::TERMINATOR), "a terminator defines an operand")?;
        let place = self.place_after(def);
        let cursor = self.code.cursor.replace((def, place));
        let grain = gcd(step, length);
        let parts = self.code.unmerge(vector, length / grain);
        let pieces: Regs = parts.chunks(step / grain).map(|parts| self.code.vector_of(parts)).collect();
        self.code.cursor = cursor;
        self.pieces.insert((vector, step), pieces.clone());
        Ok(pieces)
    }

    /// `vector` in the longest pieces that fit, and their step.
    pub fn fitting_pieces(&mut self, vector: VReg) -> Split<(Regs, usize)> {
        let step = self.code.step(self.code.ty(vector));
        Ok((self.pieces(vector, step)?, step))
    }
}
