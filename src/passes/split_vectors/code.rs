//! The function as generic code: the types of its registers, what fits, and the writing of new instructions.

use index_vec::IndexVec;
use smallvec::SmallVec;

use crate::mir::{Function, InstId, Operand, Place, RegFlags, TextKind, Type, VReg, VRegInfo, VRegKind};
use crate::target::{SubIdx, VectorWidths};

pub type Regs = SmallVec<[VReg; 8]>;

pub struct Code<'f, 'a> {
    pub function: &'f mut Function<'a>,
    widths: VectorWidths,
    /// One entry for each register. Writing an instruction enters its results.
    pub defs: IndexVec<VReg, Option<InstId>>,
    /// The instruction that new ones stem from, and where the next goes.
    pub cursor: Option<(InstId, Place)>,
    /// The instructions written since this was last emptied, in their order.
    pub written: Vec<InstId>,
}

/// A merge or an unmerge whose parts are alike and make up the whole.
pub struct Grouping {
    pub is_merge: bool,
    pub whole: VReg,
    pub parts: Regs,
}

pub fn length(ty: Type) -> usize {
    ty.elements.unwrap_or(1).into()
}

/// `length` elements of `ty`. One element is a scalar.
pub fn with_length(ty: Type, length: usize) -> Type {
    Type { elements: (length > 1).then_some(length as u16), ..ty }
}

pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// One of `count` equal parts of a vector or an integer.
pub fn part_of(whole: Type, count: usize) -> Option<Type> {
    match whole {
        Type { scalable: true, .. } | Type { elements: None, address_space: Some(_), .. } => None,
        Type { elements: None, element_bits, .. } => {
            element_bits.is_multiple_of(count as u32).then(|| Type::scalar(element_bits / count as u32))
        }
        _ => length(whole).is_multiple_of(count).then(|| with_length(whole, length(whole) / count)),
    }
}

pub fn source(reg: VReg) -> Operand {
    Operand::reg(reg, SubIdx::NONE, RegFlags::empty())
}

impl<'f, 'a> Code<'f, 'a> {
    pub fn new(function: &'f mut Function<'a>, widths: VectorWidths) -> Self {
        let defs = index_vec::index_vec![None; function.vregs.len()];
        let mut code = Code { function, widths, defs, cursor: None, written: Vec::new() };
        for inst in code.function.all_insts().collect::<Vec<_>>() {
            code.enter_defs(inst);
        }
        code
    }

    pub fn enter_defs(&mut self, inst: InstId) {
        for reg in self.function.regs(inst).filter(|operand| operand.is_def()).filter_map(|def| def.reg.virt()) {
            self.defs[reg] = Some(inst);
        }
    }

    pub fn name(&self, inst: InstId) -> &'static str {
        self.function.target.opcode_name(self.function[inst].opcode)
    }

    /// The register that `operand` names, if it has a type.
    pub fn typed(&self, operand: &Operand) -> Option<VReg> {
        operand.as_reg()?.reg.virt().filter(|&reg| self.function.vregs[reg].ty.is_some())
    }

    pub fn types(&self, inst: InstId) -> impl Iterator<Item = Type> + Clone {
        self.function.regs(inst).filter_map(|operand| self.function.vregs[operand.reg.virt()?].ty)
    }

    pub fn ty(&self, reg: VReg) -> Type {
        self.function.vregs[reg].ty.expect("a register with a type")
    }

    pub fn element_bits(&self, ty: Type) -> usize {
        ty.address_space.map_or(ty.element_bits, |space| self.function.pointer_widths(space).bits) as usize
    }

    pub fn bits(&self, ty: Type) -> usize {
        self.element_bits(ty) * length(ty)
    }

    /// The width of the registers that would hold `ty`.
    pub fn limit(&self, ty: Type) -> usize {
        (if ty.scalable { self.widths.scalable } else { self.widths.fixed }) as usize
    }

    pub fn is_wide(&self, ty: Type) -> bool {
        ty.elements.is_some() && self.bits(ty) > self.limit(ty)
    }

    /// How many elements each piece of `ty` has, except perhaps the last.
    pub fn step(&self, ty: Type) -> usize {
        if self.is_wide(ty) { 1 << (self.limit(ty) / self.element_bits(ty)).max(1).ilog2() } else { length(ty) }
    }

    pub fn grouping(&self, inst: InstId) -> Option<Grouping> {
        let ops = self.function.ops(inst);
        let (is_merge, (whole, parts)) = match self.name(inst) {
            "G_BUILD_VECTOR" | "G_CONCAT_VECTORS" | "G_MERGE_VALUES" => (true, ops.split_first()?),
            "G_UNMERGE_VALUES" => (false, ops.split_last()?),
            _ => return None,
        };
        let as_role = |operand: &Operand, is_def: bool| self.typed(operand).filter(|_| is_def == defines(operand));
        let whole = as_role(whole, is_merge)?;
        let part_type = part_of(self.ty(whole), parts.len()).filter(|_| parts.len() > 1)?;
        let parts = parts.iter().map(|part| as_role(part, !is_merge).filter(|&part| self.ty(part) == part_type));
        Some(Grouping { is_merge, whole, parts: parts.collect::<Option<_>>()? })
    }

    /// A new register on the bank of `like`.
    pub fn new_reg(&mut self, like: VReg, ty: Type) -> VReg {
        let kind = match self.function.vregs[like].kind {
            bank @ VRegKind::Bank(_) => bank,
            _ => VRegKind::Generic,
        };
        self.defs.push(None);
        self.function.vregs.push(VRegInfo { kind, ty: Some(ty), ..VRegInfo::default() })
    }

    /// A new register for `length` elements of `vector`.
    pub fn new_piece(&mut self, vector: VReg, length: usize) -> VReg {
        self.new_reg(vector, with_length(self.ty(vector), length))
    }

    fn place(&mut self, inst: InstId) -> InstId {
        let (_, place) = self.cursor.as_mut().expect("a place to write at");
        self.function.insert(inst, *place);
        if let Place::After(previous) = place {
            *previous = inst;
        }
        self.enter_defs(inst);
        self.written.push(inst);
        inst
    }

    pub fn write(&mut self, opcode: &str, operands: &[Operand]) -> InstId {
        let opcode = self.function.target.opcode(opcode).expect("a generic opcode");
        let inst = self.function.create(opcode, operands, self.cursor.expect("a place to write at").0);
        self.place(inst)
    }

    /// Writes `original` again, flags and all, with other operands.
    pub fn repeat(&mut self, original: InstId, operands: &[Operand]) -> InstId {
        let inst = self.function.duplicate(original);
        self.function.set_ops(inst, operands);
        self.place(inst)
    }

    pub fn define(&mut self, opcode: &str, result: VReg, sources: &[VReg]) -> InstId {
        let sources = sources.iter().map(|&reg| source(reg));
        self.write(opcode, &[Operand::def(result)].into_iter().chain(sources).collect::<SmallVec<[_; 8]>>())
    }

    /// The result of `opcode`, in a new register of type `ty`. There must be a source.
    pub fn compute(&mut self, opcode: &str, ty: Type, sources: &[VReg]) -> VReg {
        let result = self.new_reg(sources[0], ty);
        self.define(opcode, result, sources);
        result
    }

    pub fn text(&mut self, kind: TextKind, text: String) -> Operand {
        Operand::Text(kind, self.function.texts.push(text.into()))
    }

    /// `value`, which `bits` bits must be enough for, in a new register on the bank of `like`.
    pub fn constant(&mut self, like: VReg, bits: u32, value: usize) -> VReg {
        let unused = 64 - bits.clamp(1, 64);
        let signed = (value as i64) << unused >> unused;
        let literal = if bits == 1 { format!("i1 {}", value != 0) } else { format!("i{bits} {signed}") };
        let (result, literal) = (self.new_reg(like, Type::scalar(bits)), self.text(TextKind::TypedInteger, literal));
        self.write("G_CONSTANT", &[Operand::def(result), literal]);
        result
    }

    /// `whole` as `count` equal parts, which it must have.
    pub fn unmerge(&mut self, whole: VReg, count: usize) -> Regs {
        if count == 1 {
            return [whole].into_iter().collect();
        }
        let ty = part_of(self.ty(whole), count).expect("a type with equal parts");
        let parts: Regs = (0..count).map(|_| self.new_reg(whole, ty)).collect();
        self.unmerge_into(&parts, whole);
        parts
    }

    pub fn unmerge_into(&mut self, parts: &[VReg], whole: VReg) {
        let operands: Vec<_> = parts.iter().map(|&part| Operand::def(part)).chain([source(whole)]).collect();
        self.write("G_UNMERGE_VALUES", &operands);
    }

    /// Defines `whole` from parts of one type.
    pub fn merge_into(&mut self, whole: VReg, parts: &[VReg]) {
        let opcode = match (self.ty(whole).elements, self.ty(parts[0]).elements) {
            _ if parts.len() == 1 => "COPY",
            (Some(_), Some(_)) => "G_CONCAT_VECTORS",
            (Some(_), None) => "G_BUILD_VECTOR",
            (None, _) => "G_MERGE_VALUES",
        };
        self.define(opcode, whole, parts);
    }

    /// The vector of the elements of `parts`, which have one type.
    pub fn vector_of(&mut self, parts: &[VReg]) -> VReg {
        if let [only] = *parts {
            return only;
        }
        let vector = self.new_piece(parts[0], parts.len() * length(self.ty(parts[0])));
        self.merge_into(vector, parts);
        vector
    }

    /// Defines `vector` from pieces of any lengths.
    pub fn join_into(&mut self, vector: VReg, pieces: &[VReg]) {
        let grain = pieces.iter().map(|&piece| length(self.ty(piece))).fold(0, gcd);
        let parts: Regs =
            pieces.iter().flat_map(|&piece| self.unmerge(piece, length(self.ty(piece)) / grain)).collect();
        self.merge_into(vector, &parts);
    }
}

pub fn defines(operand: &Operand) -> bool {
    operand.as_reg().is_some_and(|operand| operand.is_def())
}
