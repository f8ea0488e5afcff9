//! The values of a function. In SSA form a copy never differs from its source, so it is deleted, and its register
//! becomes another name for the same value. What is undefined is deleted too, and its reads become `undef`.

use std::ops::Index;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::copies::{is_bundled, is_plain_copy, simplify};
use super::families::{Families, part_of};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg, dense_id, print};
use crate::pass::Decisions;
use crate::regalloc::lanes::{implied_parts, missing_part};
use crate::regalloc::physical::Writers;
use crate::regalloc::{Orders, placement, rematerialize};
use crate::target::{ClassId, Opcode, Props, SubIdx};

dense_id!(
    /// Values are numbered in the order of the line.
    ValueId,
    "{}"
);

/// How a value is computed again, by an instruction that reads nothing that changes.
#[derive(Clone, Copy)]
pub struct Remat {
    /// How many operands its def has in the input.
    pub operands: usize,
    /// It costs no more than a copy.
    pub is_cheap: bool,
    pub loads: bool,
    /// The one phi that reads it. Others compute it again on their edges.
    phi: Option<ValueId>,
    /// Its block ends in a computed jump, whose edges have no room for that. So all phis read it.
    is_dispatched: bool,
}

pub struct Value {
    pub def: InstId,
    pub block: BlockId,
    /// The register that `def` defines.
    pub reg: VReg,
    /// The widest of its names, and the class of that. It is moved and spilled as such.
    pub widest: VReg,
    pub class: ClassId,
    pub is_phi: bool,
    pub remat: Option<Remat>,
}

/// What a phi gets from an edge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Undefined,
    Read(ValueId),
    /// The value is not kept alive for it.
    Recomputed(ValueId),
}

pub struct Values {
    pub all: IndexVec<ValueId, Value>,
    /// `None` for a register that is undefined or unused.
    names: IndexVec<VReg, Option<ValueId>>,
}

impl Index<ValueId> for Values {
    type Output = Value;

    fn index(&self, value: ValueId) -> &Value {
        &self.all[value]
    }
}

impl Values {
    /// Also returns the blocks in which each value is read, other than its own and other than by phis.
    pub fn new(
        function: &mut Function,
        decisions: &mut Decisions,
        blocks: &[BlockId],
        families: &mut Families,
        orders: &Orders,
    ) -> Result<(Values, Vec<(ValueId, BlockId)>), Diagnostic> {
        let count = function.vregs.len();
        let mut finder = Finder {
            values: Values { all: IndexVec::with_capacity(count), names: index_vec![None; count] },
            undefined: FixedBitSet::with_capacity(count),
            distant_reads: Vec::with_capacity(count),
            writers: Writers::default(),
            function,
            decisions,
            families,
            orders,
        };
        for &block in blocks {
            let mut next = finder.function.blocks[block].first();
            while let Some(inst) = next {
                next = finder.function.next(inst);
                finder.visit(inst, block)?;
            }
        }
        for value in finder.values.all.indices() {
            finder.visit_inputs(value)?;
        }
        Ok((finder.values, finder.distant_reads))
    }

    pub fn named(&self, reg: VReg) -> Option<ValueId> {
        self.names[reg]
    }

    /// The value that `operand` needs, if it is a virtual use that needs one.
    pub fn read_by(&self, operand: &RegOperand) -> Option<ValueId> {
        self.names[operand.reg.virt().filter(|_| operand.is_use() && operand.reads())?]
    }

    pub fn feed(&self, phi: ValueId, input: &RegOperand) -> Feed {
        match self.read_by(input) {
            None => Feed::Undefined,
            Some(value) if self[value].remat.is_some_and(|remat| remat.phi != Some(phi) && !remat.is_dispatched) => {
                Feed::Recomputed(value)
            }
            Some(value) => Feed::Read(value),
        }
    }
}

struct Finder<'f, 'a, 'p> {
    function: &'f mut Function<'a>,
    decisions: &'f mut Decisions<'p>,
    families: &'f mut Families,
    orders: &'f Orders,
    values: Values,
    undefined: FixedBitSet,
    distant_reads: Vec<(ValueId, BlockId)>,
    writers: Writers,
}

impl Finder<'_, '_, '_> {
    fn visit(&mut self, inst: InstId, block: BlockId) -> Result<(), Diagnostic> {
        let opcode = self.function[inst].opcode;
        if opcode.is_debug() {
            return Ok(());
        }
        if opcode.is_phi() {
            return self.define(inst, self.function.reg_op(inst, 0).reg, block);
        }
        let read_count = self.distant_reads.len();
        for index in 0..self.function.ops(inst).len() {
            if let Some(value) = self.check_read(inst, index)?.filter(|&value| self.values[value].block != block) {
                self.distant_reads.push((value, block));
            }
        }
        if self.function.target.is_shared(opcode) && self.dissolve(inst)? {
            self.distant_reads.truncate(read_count);
            self.function.remove(inst);
            return Ok(());
        }
        for index in 0..self.function.ops(inst).len() {
            if let Some(def) = self.function.ops(inst)[index].as_reg().filter(|operand| operand.is_def()) {
                self.define(inst, def.reg, block)?;
            }
        }
        Ok(())
    }

    /// The value that operand `index` reads, if any.
    #[inline]
    fn check_read(&mut self, inst: InstId, index: usize) -> Result<Option<ValueId>, Diagnostic> {
        let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) = self.function.ops(inst)[index] else {
            return Ok(None);
        };
        if self.function.class_of(reg).is_none() {
            return Err(self.refuse(inst, reg, "needs a class for every register", "has none"));
        }
        if operand.is_def() || !operand.reads() {
            return Ok(None);
        }
        if self.values.names[reg].is_none() {
            if !self.undefined.contains(reg.index()) {
                return Err(self.refuse(inst, reg, "needs SSA form", "is read where its def does not dominate"));
            }
            self.function.reg_op_mut(inst, index).flags |= RegFlags::UNDEF;
        }
        Ok(self.values.names[reg])
    }

    #[cold]
    fn refuse(&self, inst: InstId, reg: VReg, need: &str, fault: &str) -> Diagnostic {
        let name = print::reg(self.function, reg, SubIdx::NONE);
        self.function.error_at(inst, format!("linear-scan {need}, but {name} {fault}"))
    }

    fn check_is_new(&self, inst: InstId, reg: VReg) -> Result<(), Diagnostic> {
        if self.values.names[reg].is_some() || self.undefined.contains(reg.index()) {
            return Err(self.refuse(inst, reg, "needs SSA form", "has more than one def"));
        }
        Ok(())
    }

    fn define(&mut self, inst: InstId, reg: Reg, block: BlockId) -> Result<(), Diagnostic> {
        let (function, Reg::Virt(reg)) = (&*self.function, reg) else { return Ok(()) };
        // The head of a bundle repeats the defs in it.
        let is_repeated = |value: ValueId| function.bundle_head(self.values[value].def) == function.bundle_head(inst);
        if self.values.names[reg].is_some_and(is_repeated) {
            return Ok(());
        }
        self.check_is_new(inst, reg)?;
        let Some(class) = function.class_of(reg) else {
            return Err(self.refuse(inst, reg, "needs a class for every register", "has none"));
        };
        let (is_phi, remat) = (function[inst].opcode.is_phi(), self.remat(inst, reg));
        let value = Value { def: inst, block, reg, widest: reg, class, is_phi, remat };
        self.values.names[reg] = Some(self.values.all.push(value));
        Ok(())
    }

    fn remat(&mut self, def: InstId, reg: VReg) -> Option<Remat> {
        let (function, writers) = (&*self.function, &mut self.writers);
        let (target, desc) = (&function.target, function.desc(def));
        let is_copy = is_plain_copy(function, def);
        (is_copy || desc.is(Props::REMATERIALIZABLE) && !is_bundled(function, def)).then_some(())?;
        let mut rest = function.regs(def).skip(1);
        (function.reg_op(def, 0).sub.is_none() && function[def].annotations.is_none()).then_some(())?;
        rest.clone().all(|operand| operand.reg.virt().is_none() && operand.tied_to().is_none()).then_some(())?;
        let is_repeatable = if is_copy {
            function.reg_op(def, 1).reg.phys().is_some_and(|source| target.is_constant(source))
        } else {
            let is_dead_or_read = |operand: &RegOperand| operand.is_use() || operand.is(RegFlags::DEAD);
            rematerialize::is_constant(function, def, reg, writers) && rest.all(is_dead_or_read)
        };
        (is_repeatable && self.decisions.allows(function, "remat", def)).then_some(())?;
        let loads = function.may_load(def);
        let is_cheap = !loads && (is_copy || !desc.is(Props::PSEUDO) || target.is_cheap(&function.view(def)));
        Some(Remat { operands: function.ops(def).len(), is_cheap, loads, phi: None, is_dispatched: false })
    }

    /// Whether `inst` defines no new value, and can go.
    fn dissolve(&mut self, inst: InstId) -> Result<bool, Diagnostic> {
        let (opcode, function) = (self.function[inst].opcode, &mut *self.function);
        if is_bundled(function, inst) {
            if matches!(opcode, Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG) {
                let name = function.target.opcode_name(opcode);
                return Err(function.error_at(inst, format!("linear-scan cannot lower {name} inside a bundle")));
            }
            return Ok(false);
        }
        for (reg, sub) in implied_parts(function, inst) {
            if !self.families.require(reg, sub) {
                return Err(missing_part(function, inst, (reg, sub)));
            }
        }
        simplify(function, inst);
        let is_undefined = function[inst].opcode == Opcode::IMPLICIT_DEF && function.ops(inst).len() == 1;
        let result = (is_undefined || is_plain_copy(function, inst)).then(|| function.reg_op(inst, 0));
        let Some(result @ (reg, _)) = result.as_ref().and_then(part_of) else { return Ok(false) };
        self.check_is_new(inst, reg)?;
        if is_undefined {
            self.undefined.insert(reg.index());
            return Ok(true);
        }
        let (function, source) = (&*self.function, self.function.reg_op(inst, 1));
        let Some((source, value)) = part_of(&source).zip(self.values.read_by(&source)) else { return Ok(false) };
        // Only the def of a value can vouch for the bits above it: a phi's inputs may have come through a narrow slot.
        let widens = result.1.is_some();
        let merge = self.families.plan(function, self.orders, source, result);
        let Some(merge) = merge.filter(|_| !(widens && self.values[value].is_phi)) else { return Ok(false) };
        if !self.decisions.allows(function, "join", inst) {
            return Ok(false);
        }
        self.families.commit(&merge);
        self.values.names[reg] = Some(value);
        let (value, bits) = (&mut self.values.all[value], |class| function.target.class_bits(class));
        if let Some(class) = function.class_of(reg).filter(|&class| bits(class) > bits(value.class)) {
            (value.widest, value.class) = (reg, class);
        }
        Ok(true)
    }

    /// A constant that a predecessor makes for a phi is best made in the phi's register.
    fn visit_inputs(&mut self, phi: ValueId) -> Result<(), Diagnostic> {
        let Value { def, block, is_phi, .. } = self.values[phi];
        let is_entered_early = placement::is_entered_early(self.function, block);
        for index in (1..self.function.ops(def).len()).step_by(2).take_while(|_| is_phi) {
            let Some(input) = self.check_read(def, index)? else { continue };
            let (input, pred) = (&mut self.values.all[input], self.function.ops(def)[index + 1].as_block());
            if let Some(remat) = input.remat.as_mut().filter(|_| pred == Some(input.block) && !is_entered_early) {
                remat.phi.get_or_insert(phi);
                let last = self.function.blocks[input.block].last();
                remat.is_dispatched = last.is_some_and(|last| self.function.desc(last).is(Props::INDIRECT_BRANCH));
            }
        }
        Ok(())
    }
}
