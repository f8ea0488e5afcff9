//! Turning the instructions of one side into writes and operations.

mod clobbers;
mod inline_asm;
mod memory;
mod moves;
mod operations;
mod slots;
mod stack_maps;
mod waves;

use rustc_hash::{FxHashMap, FxHashSet};

use super::beliefs::Doubts;
use super::cells::{ANY_WIDTH, Cells, Span};
use super::dominance::NodeId;
use super::exits::{jump_target, leaves_funclet};
use super::graph::{Graph, Step};
use super::program::{Content, Input, Moment, Program, Write};
use super::verdict::{Checked, Finding, Side};
use crate::mir::{BlockId, Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{ClassId, FunctionFacts, Opcode, PhysReg, Props, SubIdx};
use clobbers::Clobbers;
pub use clobbers::is_marker;
use waves::Waves;

struct Lowering<'l, 'f> {
    side: Side,
    function: &'f Function<'f>,
    /// It says which registers are reserved.
    before: &'f Function<'f>,
    graph: &'l Graph,
    /// For each statepoint or inline asm of AFTER, that of BEFORE with as many of its kind above it.
    twins: &'l FxHashMap<InstId, InstId>,
    clobbers: &'l mut Clobbers,
    /// The bits that later passes will take for unused, where that is to be tested.
    doubts: Option<&'l Doubts>,
    /// Registers that only AFTER reserves, since it has allocated them.
    set_aside: &'l [PhysReg],
    /// On a target that has lanes.
    waves: Option<&'l mut Waves>,
    phis: &'l PhiOperands,
    /// Whether a slot may hold a value in a format of its own.
    has_formats: bool,
    program: Program<'f>,
    node: NodeId,
    epoch: u32,
    /// The instruction being lowered.
    inst: Option<InstId>,
    /// The moments just before it and just before its bundle.
    at: Moment,
    bundle_at: Moment,
}

/// For each edge, its phis, each with the index of the operand that it takes.
type PhiOperands = FxHashMap<(BlockId, BlockId), Vec<(InstId, usize)>>;

pub fn lower<'f>(
    functions: [&'f Function<'f>; 2],
    graph: &Graph,
    doubts: Option<&[Doubts; 2]>,
) -> Checked<[Program<'f>; 2]> {
    let [before, after] = functions;
    let mut clobbers = Clobbers::new(functions);
    let mut waves = Waves::new(before);
    let twins = twins(functions);
    let set_aside = after.info_registers(after.target.description.whole_wave_field);
    let mut lower_side = |side: Side| {
        let function = functions[side];
        let program = Program {
            function,
            cells: Cells::new(function),
            writes: Vec::with_capacity(2 * function.inst_count()),
            exits: Vec::with_capacity(graph.nodes.len()),
            ops: Vec::with_capacity(function.inst_count()),
            inputs: Vec::with_capacity(3 * function.inst_count()),
            reserved_writes: Vec::new(),
            has_boxes: function.target.description.register_files.iter().any(|file| file.boxes),
            has_lanes: waves.is_some(),
            switches: Vec::new(),
            wide_moves: FxHashSet::default(),
            strides: Vec::new(),
            debug_values: Vec::new(),
        };
        Lowering {
            side,
            function,
            before,
            graph,
            twins: &twins,
            clobbers: &mut clobbers,
            doubts: doubts.map(|doubts| &doubts[side]),
            set_aside: &set_aside,
            waves: waves.as_mut(),
            phis: &phi_operands(function),
            has_formats: slots::has_formats(function),
            program,
            node: 0,
            epoch: 0,
            inst: None,
            at: 0,
            bundle_at: 0,
        }
        .run()
    };
    Ok([lower_side(Side::Before)?, lower_side(Side::After)?])
}

/// Pairs them by their order. That is only a guess at which operands they have: with the wrong ones, two do not match.
fn twins(functions: [&Function; 2]) -> FxHashMap<InstId, InstId> {
    let mut twins = FxHashMap::default();
    if functions[1].frame.objects.is_empty() {
        return twins;
    }
    let has_twin = |opcode: Opcode| opcode == Opcode::STATEPOINT || opcode.is_inline_asm();
    let [before, after] =
        functions.map(|function| function.all_insts().filter(move |&inst| has_twin(function[inst].opcode)));
    twins.extend(after.zip(before).filter(|&(new, old)| functions[1][new].opcode == functions[0][old].opcode));
    twins
}

fn phi_operands(function: &Function) -> PhiOperands {
    let mut operands = PhiOperands::default();
    for &block in &function.layout {
        for phi in function.phis(block) {
            for (index, from) in
                function.ops(phi).iter().enumerate().filter_map(|(index, op)| Some((index, op.as_block()?)))
            {
                operands.entry((from, block)).or_default().push((phi, index - 1));
            }
        }
    }
    operands
}

impl<'f> Lowering<'_, 'f> {
    fn run(mut self) -> Checked<Program<'f>> {
        for (number, node) in (0..).zip(&self.graph.nodes) {
            (self.node, self.epoch, self.inst) = (number, 0, None);
            self.forget_loaded();
            if number == 0 {
                self.box_arguments();
            }
            for step in &node.steps[self.side] {
                match *step {
                    Step::Phis { from, to } => self.phis(from, to)?,
                    Step::Enter(block) => self.enter(block),
                    Step::Landing(pad) => self.landing(pad),
                    Step::Code { first, last } => self.code(first, last)?,
                }
            }
            self.program.exits.push(self.now());
        }
        Ok(self.program)
    }

    fn forget_loaded(&mut self) {
        self.write(Span { cell: self.program.cells.loaded(), start: 0, len: u32::MAX }, Content::Undefined);
    }

    /// They all read before any writes.
    fn phis(&mut self, from: BlockId, to: BlockId) -> Checked {
        (self.at, self.bundle_at) = (self.now(), self.now());
        for &(phi, index) in self.phis.get(&(from, to)).into_iter().flatten() {
            self.inst = Some(phi);
            let [to, from] = [0, index].map(|index| self.function.reg_op(phi, index));
            self.check_classes([to, from].iter())?;
            if !self.is_per_lane(&to) {
                self.undefine_other_lanes(&to);
                self.copy(to, from);
            }
        }
        Ok(())
    }

    fn enter(&mut self, block: BlockId) {
        self.inst = None;
        for &span in self.doubts.into_iter().flat_map(|doubts| doubts.entering(block)) {
            self.write(span, Content::Undefined);
        }
        if self.waves.is_some() {
            self.enter_with_lanes(block);
        }
    }

    fn code(&mut self, first: Option<InstId>, last: Option<InstId>) -> Checked {
        let function = self.function;
        let next = |&inst: &InstId| function.next(inst).filter(|_| Some(inst) != last);
        self.bundle_at = self.now();
        for inst in std::iter::successors(first, next) {
            if self.waves.is_some() {
                self.lane_phis(Some(inst));
            }
            (self.inst, self.at) = (Some(inst), self.now());
            if !function[inst].is_inside_bundle() {
                self.bundle_at = self.at;
            }
            let opcode = function[inst].opcode;
            let is_header = opcode == Opcode::BUNDLE && function.bundle(inst).nth(1).is_some();
            if opcode.is_debug_value() || opcode == Opcode::DBG_PHI {
                self.program.debug_values.push((inst, self.at));
            } else if jump_target(function, inst).is_some() {
                self.side_defs(inst, None);
            } else if !(opcode.is_unindexed() || opcode.is_phi() || is_header) {
                if self.waves.is_some() { self.instruction_with_lanes(inst)? } else { self.instruction(inst)? }
            }
            for &span in self.doubts.into_iter().flat_map(|doubts| doubts.after(inst)) {
                self.write(span, Content::Undefined);
            }
        }
        if self.waves.is_some() && last.is_none() {
            self.lane_phis(None);
        }
        Ok(())
    }

    /// Whether a write to `reg` is more than the allocator's business.
    fn is_reserved(&self, reg: PhysReg) -> bool {
        let is_set_aside = || self.set_aside.iter().any(|&other| self.function.target.overlap(reg, other));
        self.before.reserved.contains(reg) || self.function.reserved.contains(reg) && !is_set_aside()
    }

    fn instruction(&mut self, inst: InstId) -> Checked {
        let function = self.function;
        if function.desc(inst).is(Props::GENERIC) {
            return self.finding("generic instructions are not modelled").undecided();
        }
        self.check_classes(function.regs(inst))?;
        if !self.pseudo_move(inst)? && !self.memory_form(inst)? {
            self.plain_operation(inst);
        }
        if leaves_funclet(function, inst) {
            self.lose_unrestored(&[]);
        }
        if self.side == Side::After {
            self.undefine_dead(inst);
        }
        Ok(())
    }

    fn check_classes<'o>(&self, mut operands: impl Iterator<Item = &'o RegOperand>) -> Checked {
        let is_shapeless = |operand: &RegOperand| {
            operand.reg.virt().is_some() && self.program.cells.parts(operand.reg, operand.sub, ANY_WIDTH).is_empty()
        };
        if operands.any(is_shapeless) {
            return self.finding("a virtual register has no class of real registers").undecided();
        }
        Ok(())
    }

    /// One that points at the instruction being lowered.
    fn finding(&self, reason: impl Into<String>) -> Finding {
        self.inst.into_iter().fold(Finding::new(reason), |finding, inst| finding.at(self.side, self.function, inst))
    }

    fn now(&self) -> Moment {
        self.program.writes.len() as Moment - 1
    }

    fn write(&mut self, span: Span, content: Content) {
        self.program.writes.push(Write { span, content, node: self.node, inst: self.inst });
    }

    /// In a bundle, virtual registers are read before any is written, and physical ones as the machine does, in turn.
    fn register(&self, operand: RegOperand, class: Option<ClassId>) -> Input {
        let is_early = operand.reg.virt().is_some() && !operand.is(RegFlags::INTERNAL);
        let width = class.map_or(ANY_WIDTH, |class| self.function.target.class_bits(class));
        Input::Register { operand, width, at: if is_early { self.bundle_at } else { self.at } }
    }

    fn input(&self, inst: InstId, index: usize) -> Input {
        match self.function.ops(inst)[index] {
            Operand::Reg(operand) if operand.reg != Reg::None => {
                self.register(operand, self.function.operand_class(inst, index))
            }
            // A tied source that does not matter has no register until llc leaves SSA form.
            Operand::Reg(_)
                if self.function.desc(inst).operands().get(index).is_some_and(|info| info.tied_to().is_some()) =>
            {
                self.register(RegOperand::new(Reg::None, SubIdx::NONE, RegFlags::UNDEF), None)
            }
            literal => Input::Literal(literal),
        }
    }
}
