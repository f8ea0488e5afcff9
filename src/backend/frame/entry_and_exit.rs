//! The prologue and the epilogues, with their unwind directives.

use index_vec::index_vec;

use super::{Plan, layout, probes};
use crate::backend::build::Writer;
use crate::backend::{refusal, units};
use crate::mir::{BlockId, Cfi, Diagnostic, Function, InstFlags, InstId, Operand, RegFlags};
use crate::target::{FunctionFacts, Lowering, Part, PhysReg, Props};

const WORD: i64 = Lowering::WORD;
const MOST_WITHOUT_LOOP: i64 = 1024;

/// `lowered` is how far the prologue lowers the stack pointer after its pushes. Returns the prologue's loops.
pub fn insert(function: &mut Function, plan: &Plan, lowered: i64) -> Result<Vec<probes::Loop>, Diagnostic> {
    let mut loops = Vec::new();
    let Some(&entry) = function.layout.first().filter(|_| function.attribute("naked").is_none()) else {
        return Ok(loops);
    };
    let is_return = |block: BlockId| {
        function.first_terminator(block).is_some()
            && function.blocks[block].last().is_some_and(|last| function.desc(last).is(Props::RETURN))
    };
    let (start, ends): (BlockId, Vec<BlockId>) =
        match (&function.frame.save_points[..], &function.frame.restore_points[..]) {
            ([(start, _)], [(end, _)]) => {
                (*start, Vec::from_iter((is_return(*end) || !function.blocks[*end].succs.is_empty()).then_some(*end)))
            }
            _ => (entry, function.layout.iter().copied().filter(|&block| is_return(block)).collect()),
        };
    let first = prologue_place(function, start);
    let keeps_flags = function.is_live_in(start, plan.lowering.flags());
    let bound = plan.lowering.probe_bound();
    let mut held = function.blocks[start].live_ins.iter().map(|(reg, _)| reg).chain(function.callee_saved());
    let may_loop = !keeps_flags && !held.any(|&reg| function.target.overlap(reg, bound));
    let probed = lowered + if plan.shape.realigns { layout::realignment(function, plan) } else { 0 };
    if !may_loop && plan.probe_interval.is_some_and(|page| probed / page > MOST_WITHOUT_LOOP) {
        let what = format!("probes of more than {MOST_WITHOUT_LOOP} pages where no register is free for a loop");
        return Err(refusal(function, None, &what));
    }
    if let Some(writer) = Writer::before(function, first, start) {
        let mut builder = Builder { may_loop, ..Builder::new(writer, plan, InstFlags::FRAME_SETUP, keeps_flags) };
        builder.prologue(start, lowered);
        loops = builder.loops;
    }
    for &end in &ends {
        let (exit, keeps_flags) = (function.first_terminator(end), are_flags_live_at_end(function, plan, end));
        let goes_on = !function.blocks[end].succs.is_empty();
        let scratch =
            exit.filter(|_| !goes_on && plan.pushed_bytes() == 0).and_then(|exit| scratch(function, plan, exit));
        if let Some(writer) = Writer::before(function, exit, end) {
            Builder::new(writer, plan, InstFlags::FRAME_DESTROY, keeps_flags).epilogue(lowered, scratch, goes_on);
        }
    }
    if start != entry {
        keep_live_outside(function, plan, start, &ends);
    }
    Ok(loops)
}

/// Where the prologue goes: after the debug values that open `block`, up to one that is in the frame.
fn prologue_place(function: &Function, block: BlockId) -> Option<InstId> {
    let is_in_frame = |inst: InstId| function.ops(inst).iter().any(|operand| matches!(operand, Operand::Frame(_)));
    function.insts(block).find(|&inst| !function[inst].opcode.is_debug_value() || is_in_frame(inst))
}

fn are_flags_live_at_end(function: &Function, plan: &Plan, block: BlockId) -> bool {
    let flags = plan.lowering.flags();
    let mut terminators = function.terminators(block);
    terminators.any(|inst| units::read(function, inst).any(|reg| reg == flags))
        || function.blocks[block].succs.iter().any(|&next| function.is_live_in(next, flags))
}

/// A register that holds nothing for `exit` or for the caller.
fn scratch(function: &Function, plan: &Plan, exit: InstId) -> Option<PhysReg> {
    let needed = || units::named(function, exit).chain(function.callee_saved().iter().copied());
    plan.lowering.scratch_registers().into_iter().find(|&reg| !needed().any(|held| function.target.overlap(held, reg)))
}

/// Before the prologue and after the epilogue, the saved registers hold the caller's values.
fn keep_live_outside(function: &mut Function, plan: &Plan, start: BlockId, ends: &[BlockId]) {
    let mut is_seen = index_vec![false; function.blocks.len()];
    is_seen[start] = true;
    let mut pending: Vec<BlockId> = ends.iter().flat_map(|&end| function.blocks[end].succs.clone()).collect();
    pending.push(function.layout[0]);
    let saved: Vec<PhysReg> = plan.saved.iter().copied().filter(|&reg| !function.reserved.contains(reg)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_seen[block], true) {
            pending.extend_from_slice(&function.blocks[block].succs);
            for &reg in saved.iter() {
                units::add_live_in(function, block, reg);
            }
        }
    }
}

struct Builder<'f, 'a> {
    writer: Writer<'f, 'a>,
    plan: &'f Plan,
    lowering: Lowering,
    /// Whether the flags register is live here.
    keeps_flags: bool,
    /// Whether a loop of probes would change nothing that is live.
    may_loop: bool,
    loops: Vec<probes::Loop>,
}

impl<'f, 'a> Builder<'f, 'a> {
    fn new(mut writer: Writer<'f, 'a>, plan: &'f Plan, flags: InstFlags, keeps_flags: bool) -> Self {
        (writer.flags, writer.describes) = (flags, plan.describes);
        writer.location.take_if(|_| flags == InstFlags::FRAME_SETUP);
        Builder { writer, plan, lowering: plan.lowering, keeps_flags, may_loop: false, loops: Vec::new() }
    }

    /// Says how many bytes below the return address the stack pointer now is, unless the frame pointer tells.
    fn describe_depth(&mut self, depth: i64) {
        if self.plan.describes_stack_pointer() {
            self.writer.describe(Cfi::DefCfaOffset(depth + WORD));
        }
    }

    fn prologue(&mut self, block: BlockId, lowered: i64) {
        let (plan, lowering) = (self.plan, self.lowering);
        let (stack_pointer, frame_pointer) = (lowering.stack_pointer(), lowering.frame_pointer());
        if plan.shape.has_frame_pointer {
            self.writer.add(&lowering.push(Part::Kill(frame_pointer)));
            self.writer.describe(Cfi::DefCfaOffset(2 * WORD));
            self.writer.describe(Cfi::Offset(frame_pointer, -2 * WORD));
            self.writer.add(&lowering.set_pointer(frame_pointer, stack_pointer, 0));
            self.writer.describe(Cfi::DefCfaRegister(frame_pointer));
        }
        for (&reg, count) in plan.saved.iter().rev().zip(1..) {
            self.save(block, reg);
            self.describe_depth(count * WORD);
        }
        let skipped = if plan.shape.realigns { self.realign() } else { 0 };
        if lowered > 0 {
            self.claim(lowered, skipped);
            self.describe_depth(plan.saved_bytes() + lowered);
        }
        if plan.shape.has_base_pointer {
            self.writer.add(&lowering.set_pointer(lowering.base_pointer(), stack_pointer, 0));
        }
        for (&reg, position) in plan.saved.iter().zip(0..) {
            let directive = Cfi::Offset(reg, (position - 1) * WORD - plan.pushed_bytes());
            self.writer.unmarked(|writer| writer.describe(directive));
        }
    }

    /// A register that also brings an argument lives on after its push.
    fn save(&mut self, block: BlockId, reg: PhysReg) {
        let is_needed = self.writer.function.is_live_in(block, reg);
        let push = self.writer.add(&self.lowering.push(Part::Use(reg)));
        self.writer.function.reg_op_mut(push, 0).flags.set(RegFlags::KILL, !is_needed);
        units::add_live_in(self.writer.function, block, reg);
    }

    /// Rounds the stack pointer down. Returns how many bytes that may have passed over without touching them.
    fn realign(&mut self) -> i64 {
        let alignment = layout::realignment(self.writer.function, self.plan);
        let may_skip_a_page = self.plan.probe_interval.is_some_and(|page| alignment >= page);
        if may_skip_a_page {
            self.claim(alignment, 0);
            self.writer.add(&self.lowering.probe());
            self.add_to_stack(alignment);
        }
        self.writer.add(&self.lowering.align_stack(alignment));
        if may_skip_a_page { 0 } else { alignment }
    }

    /// Lowers the stack pointer, which is up to `skipped` bytes below the last that were touched.
    fn claim(&mut self, mut bytes: i64, mut skipped: i64) {
        while let Some(step) = self.plan.probe_interval.map(|page| page - skipped).filter(|&step| step < bytes) {
            if self.may_loop && skipped == 0 && bytes > probes::MOST_UNROLLED * step {
                return self.claim_in_loop(bytes, step);
            }
            self.add_to_stack(-step);
            self.describe_probing(Cfi::AdjustCfaOffset(step));
            self.writer.add(&self.lowering.probe());
            (bytes, skipped) = (bytes - step, 0);
        }
        self.claim_within_page(bytes);
    }

    /// While the stack pointer moves in the loop, the unwinder goes by the register that holds where it will stop.
    fn claim_in_loop(&mut self, bytes: i64, page: i64) {
        let (lowering, rest) = (self.lowering, bytes % page);
        for template in lowering.set_probe_bound(bytes - rest) {
            self.writer.add(&template);
        }
        self.describe_probing(Cfi::DefCfaRegister(lowering.probe_bound()));
        self.describe_probing(Cfi::AdjustCfaOffset(bytes - rest));
        let first = self.writer.add(&lowering.add_to_stack(-page));
        self.writer.add(&lowering.probe());
        let [_, branch] = lowering.repeat_until_bound().map(|template| self.writer.add(&template));
        self.loops.push(probes::Loop { first, branch });
        self.claim_within_page(rest);
        self.describe_probing(Cfi::DefCfaRegister(lowering.stack_pointer()));
    }

    fn describe_probing(&mut self, directive: Cfi) {
        if self.plan.describes_stack_pointer() {
            self.writer.unmarked(|writer| writer.describe(directive));
        }
    }

    fn claim_within_page(&mut self, bytes: i64) {
        if bytes == WORD {
            self.writer.add(&self.lowering.push(Part::Undef(self.lowering.scratch_registers()[0])));
        } else if bytes != 0 {
            self.add_to_stack(-bytes);
        }
    }

    fn add_to_stack(&mut self, bytes: i64) {
        let (lowering, pointer) = (self.lowering, self.lowering.stack_pointer());
        let template =
            if self.keeps_flags { lowering.set_pointer(pointer, pointer, bytes) } else { lowering.add_to_stack(bytes) };
        self.writer.add(&template);
    }

    /// `goes_on` says that more code follows, which must be told that the registers are back.
    fn epilogue(&mut self, lowered: i64, scratch: Option<PhysReg>, goes_on: bool) {
        let (plan, lowering) = (self.plan, self.lowering);
        let (stack_pointer, frame_pointer) = (lowering.stack_pointer(), lowering.frame_pointer());
        if plan.shape.realigns || self.writer.function.frame().has_variable_sized_objects {
            let reset = lowering.set_pointer(stack_pointer, frame_pointer, -plan.saved_bytes());
            self.writer.unmarked(|writer| _ = writer.add(&reset));
        } else if lowered > 0 {
            match scratch.filter(|_| lowered == WORD) {
                Some(reg) => _ = self.writer.add(&lowering.pop(reg)),
                None => self.add_to_stack(lowered),
            }
            self.describe_depth(plan.saved_bytes());
        }
        for (&reg, count) in plan.saved.iter().zip(1..) {
            self.writer.add(&lowering.pop(reg));
            self.describe_depth(plan.saved_bytes() - count * WORD);
        }
        let frame_pointer = plan.shape.has_frame_pointer.then_some(frame_pointer);
        if let Some(reg) = frame_pointer {
            self.writer.add(&lowering.pop(reg));
            self.writer.describe(Cfi::DefCfa(stack_pointer, WORD));
        }
        for reg in plan.saved.iter().copied().chain(frame_pointer).filter(|_| goes_on) {
            let directive = Cfi::Restore(reg);
            self.writer.unmarked(|writer| writer.describe(directive));
        }
    }
}
