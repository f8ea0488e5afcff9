//! `regallocfast`: allocates each block by itself, in one backward pass. Values cross blocks in their slots.
//!
//! It needs code without phis, and destroys all virtual registers. `docs/fast.md` describes the design.

mod choice;
mod debug;
mod edges;
mod operands;
mod plain;
mod search;
mod site;
mod state;
mod step;
mod survey;
mod writer;

use smallvec::SmallVec;

use super::dedicated::{self, Configurations};
use super::execution_mask::{is_per_lane, mask_write};
use super::placement::is_entered_early;
use super::{Orders, first_recorded, high_bytes, placement, shortage, spill_code};
use crate::mir::{BlockId, Diagnostic, Function, Inst, InstId, Operand, Place, Properties, Reg, RegFlags, VReg, print};
use crate::pass::{Context, Decisions, trace};
use crate::target::{Opcode, PhysReg, Props, SubIdx};
use choice::Chooser;
use search::Plan;
use site::{Need, Site};
use state::State;
use step::{Edit, Step, Stuck};
use survey::Survey;
use writer::Writer;

struct Allocator<'r, 'a, 'p> {
    function: &'r mut Function<'a>,
    decisions: &'r mut Decisions<'p>,
    orders: Orders,
    survey: Survey,
    state: State,
    site: Site,
    /// Those of the last step that have not been carried out.
    edits: Vec<Edit>,
    writer: Writer,
    /// The copies in this block that have come to do nothing.
    identities: Vec<InstId>,
    /// The values that are written below the point, in a block that may be left early.
    written_below: Vec<VReg>,
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if is_suspect(function) {
        admit(function, context)?;
    }
    dedicated::run(function, context, Configurations::Local)?;
    high_bytes::constrain(function)?;
    dedicated::steering::run(function, context)?;
    let mut site = Site::new(function);
    let mut survey = Survey::new(function, &mut site);
    if survey.has_late_defs && edges::isolate(function, |reg| survey.is_exposed(reg))? {
        context.analyses.dominators = None;
        survey = Survey::new(function, &mut site);
    }
    let (orders, state, writer) = (Orders::new(function, context.tuning), State::new(function), Writer::new(function));
    let (edits, identities, written_below) = Default::default();
    let mut allocator = Allocator {
        function,
        decisions: &mut context.decisions,
        orders,
        survey,
        state,
        site,
        edits,
        writer,
        identities,
        written_below,
    };
    for position in 0..allocator.function.layout.len() {
        allocator.allocate_block(allocator.function.layout[position])?;
    }
    function.vregs.clear();
    for (_, copy) in function.live_ins.iter_mut() {
        *copy = None;
    }
    function.properties = (function.properties - Properties::IS_SSA) | Properties::NO_VREGS;
    context.analyses.has_live_variables = false;
    Ok(())
}

/// A quick test that is false for most functions. Those need no more look before they are allocated.
fn is_suspect(function: &Function) -> bool {
    let is_unusual = |inst: &Inst| inst.opcode.is_phi() || inst.opcode == Opcode::REG_SEQUENCE || inst.is_bundled();
    // Nearly every tie joins the first two operands.
    let may_be_open = |pair: &[Operand]| match pair {
        [before, Operand::Reg(read)] if read.tied_to().is_some() && read.is_use() => {
            !before.as_reg().is_some_and(|def| {
                (def.tied_to(), read.tied_to(), def.reg, def.sub) == (Some(1), Some(0), read.reg, read.sub)
            })
        }
        _ => false,
    };
    function.may_have(is_unusual)
        || function.vregs.indices().any(|reg| function.class_of(reg).is_none())
        || function.all_ops().windows(2).any(may_be_open) && function.all_insts().any(|inst| open_tie(function, inst))
}

/// Refuses what the allocator cannot do, and closes the ties that are open.
fn admit(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if let Some(phi) = function.all_insts().find(|&inst| function[inst].opcode.is_phi()) {
        return Err(function.error_at(phi, "regallocfast cannot allocate a phi; run phi-node-elimination first"));
    }
    if function.all_insts().any(|inst| function[inst].opcode == Opcode::REG_SEQUENCE || open_tie(function, inst)) {
        crate::regalloc::ssa::two_address::run(function, context)?;
    }
    function.all_insts().try_for_each(|inst| check(function, inst))
}

/// Whether `inst` reads a tied operand from another register than it writes.
fn open_tie(function: &Function, inst: InstId) -> bool {
    function.regs(inst).filter(|operand| operand.is_use() && operand.reads() && operand.reg != Reg::None).any(
        |operand| {
            let def = operand.tied_to().map(|def| function.reg_op(inst, def));
            def.is_some_and(|def| {
                (def.reg, def.sub) != (operand.reg, operand.sub) && def.reg.virt().or(operand.reg.virt()).is_some()
            })
        },
    )
}

fn check(function: &Function, inst: InstId) -> Result<(), Diagnostic> {
    let names_value = |inst| function.regs(inst).any(|operand| operand.reg.virt().is_some());
    let is_generic = |reg: VReg| function.class_of(reg).is_none() && !function[inst].opcode.is_debug();
    let is_call = function.ops(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_)));
    let is_other = |&other: &InstId| other != inst && function[other].opcode != Opcode::BUNDLE;
    let cause = if function.regs(inst).filter_map(|operand| operand.reg.virt()).any(is_generic) {
        "a register that has no class"
    } else if open_tie(function, inst) {
        "tied operands that name different registers"
    } else if is_call && function.bundle(function.bundle_head(inst)).filter(is_other).any(names_value) {
        "a virtual register in a bundle with a call"
    } else {
        return Ok(());
    };
    Err(function.error_at(inst, format!("regallocfast cannot allocate {cause}")))
}

impl Allocator<'_, '_, '_> {
    fn allocate_block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        self.survey.enter(self.function, block);
        self.state.reset();
        self.fix_live_outs(block);
        let mut cursor = self.function.blocks[block].last();
        let leaving = if self.survey.has_late_defs { self.hold_to_the_end(block)? } else { Vec::new() };
        let mut exits = SmallVec::<[InstId; 2]>::new();
        for &next in self.function.blocks[block].succs.iter().filter(|&&next| is_entered_early(self.function, next)) {
            exits.extend(placement::early_exit(self.function, block, next));
        }
        let has_exits = !exits.is_empty();
        let mask = self.function.target.execution_mask();
        while let Some(last) = cursor {
            let mut head = self.function.bundle_head(last);
            cursor = self.function.previous(head);
            let is_plain = !self.function[head].is_bundled() && !self.function[head].opcode.is_debug();
            if !is_plain {
                self.follow_debug_values(head);
            }
            if mask.is_some_and(|mask| mask_write(self.function, head, mask).is_some()) {
                self.cross_mask_change(head)?;
            }
            if has_exits && exits.contains(&head) {
                head = self.cross_early_exit(head)?;
            }
            let is_observed = has_exits || self.decisions.is_observed() || self.writer.debug.is_waiting();
            if is_plain && !is_observed && self.allocate_plain(head) {
                self.finish(head)?;
            } else if is_plain || !self.function.bundle(head).all(|inst| self.function[inst].opcode.is_debug()) {
                self.allocate(head)?;
                if has_exits {
                    self.written_below.extend(self.site.outputs.iter().map(|&index| self.site.needs[index].reg));
                }
            }
        }
        self.written_below.clear();
        let mut expected = SmallVec::<[(VReg, PhysReg); 16]>::new();
        for value in self.state.placed() {
            expected.push(value);
        }
        self.writer.reload_on_entry(self.function, block, &expected)?;
        for &(reg, _) in expected.iter() {
            self.state.open(reg).0.has_slot = self.writer.slots[reg].is_some();
        }
        self.writer.debug.leave_block(self.function);
        for copy in self.identities.drain(..) {
            self.function.remove(copy);
        }
        let Some(origin) = self.function.blocks[block].last() else { return Ok(()) };
        for value in leaving {
            for successor in self.function.blocks[block].succs.clone() {
                self.writer.spill_on_entry(self.function, successor, value, false, origin)?;
            }
        }
        Ok(())
    }

    /// The unwinder, not this block, sets the exception registers of a landing pad.
    fn fix_live_outs(&mut self, block: BlockId) {
        let (function, target) = (&*self.function, &self.function.target);
        for successor in function.blocks[block].succs.iter().map(|&successor| &function.blocks[successor]) {
            for &(reg, _) in &successor.live_ins {
                if !successor.is_landing_pad() || !target.exception_registers().any(|set| target.overlap(set, reg)) {
                    self.state.set_fixed(reg, true);
                }
            }
        }
    }

    /// Finds registers in which the results of terminators last until the successors spill them, by allocating a
    /// reader of them all at the end of the block.
    fn hold_to_the_end(&mut self, block: BlockId) -> Result<Vec<(VReg, PhysReg)>, Diagnostic> {
        let mut values = edges::written_last(self.function, block);
        values.retain(|reg| self.survey.is_exposed(*reg));
        let Some(last) = self.function.blocks[block].last().filter(|_| !values.is_empty()) else {
            return Ok(Vec::new());
        };
        let uses: Vec<_> = values.iter().map(|&reg| Operand::reg(reg, SubIdx::NONE, RegFlags::IMPLICIT)).collect();
        let reader = self.function.create(Opcode::FAKE_USE, &uses, last);
        self.function.insert(reader, Place::End(block));
        for &reg in values.iter() {
            self.survey.add_use(reg);
        }
        self.allocate(reader)?;
        self.function.remove(reader);
        Ok(self.site.needs.iter().filter_map(|need| Some((need.reg, need.input?))).collect())
    }

    /// A reload fills only the lanes that are active where it stands, so the code below a change of the mask loads its
    /// vector values for itself.
    fn cross_mask_change(&mut self, head: InstId) -> Result<(), Diagnostic> {
        if self.function.bundle_is(head, Props::TERMINATOR) {
            return Ok(());
        }
        for (reg, _) in self.state.placed().rev().collect::<Vec<_>>() {
            if is_per_lane(self.function, reg) {
                choice::evict(&mut self.state, &mut self.edits, reg);
            }
        }
        self.carry_out(head)
    }

    /// No store below `head` runs on the way to a landing pad or to the target of an `asm goto`. Returns `head`, or
    /// what replaces it.
    fn cross_early_exit(&mut self, mut head: InstId) -> Result<InstId, Diagnostic> {
        // A value that is written again below may leave here with its earlier contents.
        for reg in std::mem::take(&mut self.written_below) {
            if self.survey.is_exposed(reg) {
                self.state.open(reg).0.is_live_out = true;
            }
        }
        // So a statepoint must relocate the slot itself.
        loop {
            self.site.gather(self.function, head);
            let is_relocated = |need: &&Need| need.first_def.is_some() && self.survey.is_exposed(need.reg);
            let Some(&need) = self.recorded_needs().find(is_relocated) else { return Ok(head) };
            let Some(folded) = self.record_in_slot(need)? else {
                let message = format!("regallocfast cannot keep {} in its slot for the landing pad", need.reg);
                return Err(self.function.error_at(head, message));
            };
            head = folded;
        }
    }

    fn follow_debug_values(&mut self, head: InstId) {
        let is_debug = |&inst: &InstId| self.function[inst].opcode.is_debug();
        let found: SmallVec<[InstId; 1]> = self.function.bundle(head).filter(is_debug).collect();
        let (Writer { debug, slots, .. }, state) = (&mut self.writer, &self.state);
        for inst in found {
            debug.visit(self.function, inst, |reg| (slots[reg], state.value(reg).place));
        }
    }

    #[inline(never)]
    fn allocate(&mut self, mut head: InstId) -> Result<(), Diagnostic> {
        let mut plan = None;
        self.site.gather(self.function, head);
        while let Err(Stuck(index)) = self.step(plan.as_ref()) {
            assert!(plan.is_none(), "a plan has a register for every need");
            plan = self.find_way_out(index)?;
            head = self.site.head;
        }
        operands::rewrite(self.function, &self.orders, &self.state, &self.site)?;
        self.finish(head)
    }

    /// For a site whose operands are rewritten.
    #[inline(always)]
    fn finish(&mut self, head: InstId) -> Result<(), Diagnostic> {
        if debug::is_identity(self.function, head) && operands::is_whole(self.function, head) {
            self.identities.push(head);
        }
        if self.edits.is_empty() { Ok(()) } else { self.carry_out(head) }
    }

    /// After a step that was stuck at the need with `index`: finds a plan, or else makes the site need less.
    #[cold]
    fn find_way_out(&mut self, index: usize) -> Result<Option<Plan>, Diagnostic> {
        let head = self.site.head;
        if let Some(plan) = search::search(self.function, &self.orders, &self.state, &self.site) {
            trace!(self.decisions, "searched for the registers of {}", print::inst(self.function, head));
            return Ok(Some(plan));
        }
        // Those that must outlive the call are the hardest to place.
        let hardest = self.recorded_needs().max_by_key(|need| need.first_def.is_some()).copied();
        let Some(folded) = hardest.map_or(Ok(None), |need| self.record_in_slot(need))? else {
            let occupant = |reg| search::occupant(self.function, &self.state, &self.site, index, reg);
            return Err(shortage(self.function, head, self.site.needs[index].class, &self.orders, occupant));
        };
        self.site.gather(self.function, folded);
        Ok(None)
    }

    /// A step that is stuck leaves the state as it was.
    #[inline]
    fn step(&mut self, plan: Option<&Plan>) -> Result<(), Stuck> {
        let Allocator { function, decisions, orders, survey, state, site, edits, writer, .. } = self;
        let notes_places = decisions.is_tracing || writer.debug.is_waiting();
        state.keep();
        let chooser = Chooser { function, orders, state, edits };
        Step { function, decisions, chooser, survey, site, plan, notes_places }.run().inspect_err(|_| {
            state.take_back();
            edits.clear();
        })
    }

    fn carry_out(&mut self, head: InstId) -> Result<(), Diagnostic> {
        for edit in self.edits.drain(..) {
            let (origin, name) = (self.function[head].origin, |reg| self.function.target.reg_name(reg));
            match edit {
                Edit::Placed { reg, place, .. } => {
                    trace!(self.decisions, "{origin}: {reg} gets ${}", name(place))
                }
                Edit::Reload { reg, place } => {
                    trace!(self.decisions, "{origin}: {reg} gives up ${}", name(place))
                }
                Edit::Spill { reg, is_live_out, .. } => {
                    let reason = if is_live_out { "may be live out" } else { "is reloaded" };
                    trace!(self.decisions, "{origin}: {reg} is spilled, since it {reason}");
                }
                Edit::Move { .. } => {}
            }
            self.writer.apply(self.function, head, edit)?;
        }
        Ok(())
    }

    /// The values that the site only records, if it is a stack map.
    fn recorded_needs(&self) -> impl Iterator<Item = &Need> {
        let head = self.site.head;
        let first = first_recorded(self.function, head).filter(|_| self.function.bundle(head).count() == 1);
        let is_recorded =
            move |need: &&Need| need.first_read.zip(first).is_some_and(|((_, at), first)| at as usize >= first);
        self.site.needs.iter().filter(is_recorded)
    }

    /// Makes the site record `need` in its slot. Returns its replacement.
    fn record_in_slot(&mut self, need: Need) -> Result<Option<InstId>, Diagnostic> {
        let (function, head) = (&mut *self.function, self.site.head);
        let operands = function.operands_naming(head, need.reg);
        let slot = self.writer.slot(function, need.reg);
        let Some(folded) = spill_code::fold(function, head, &operands, slot) else { return Ok(None) };
        spill_code::replace(function, head, folded);
        if need.first_def.is_some() {
            choice::evict(&mut self.state, &mut self.edits, need.reg);
            self.survey.set_def_done(need.reg, true);
        }
        self.survey.set_use_done(need.reg);
        let (value, _) = self.state.open(need.reg);
        (value.is_reloaded, value.has_slot) = (true, true);
        self.carry_out(folded).map(|()| Some(folded))
    }
}
