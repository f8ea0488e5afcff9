//! The round that every allocator starts with. It is for values whose register no value of another kind may have at any
//! time, which interference alone cannot say.
//!
//! - A *whole-wave* value on AMDGPU is written in the inactive lanes too, where other threads may be keeping theirs.
//! - An AMX *tile* has a shape, and a configuration gives each tile register only one.
//!
//! Each gets one register for its whole life, or else lives in its slot. The round leaves the other virtual registers.

mod isolate;
mod kinds;
pub mod steering;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Orders, in_memory, rewriter, round};
use crate::analysis::live::{LiveIntervals, LiveRange, Value};
use crate::mir::{Diagnostic, Function, InstId, Reg, RegFlags, VReg};
use crate::pass::{Context, trace};
use crate::target::{Opcode, PhysReg, Unit};
pub use isolate::from_ssa as leave_ssa;
pub use kinds::Configurations;
use kinds::{Kind, Kinds};

pub fn is_needed(function: &Function) -> bool {
    !kinds::members(function).is_clear()
}

pub fn run(function: &mut Function, context: &mut Context, tiles: Configurations) -> Result<(), Diagnostic> {
    let members = kinds::members(function);
    if !members.ones().any(|reg| round::is_due(function, context.tuning.round, VReg::new(reg))) {
        return Ok(());
    }
    leave_ssa(function, members, false)?;
    // The registers from this number on stand for a spilled one at a single instruction.
    let mut first_local = usize::MAX;
    loop {
        context.analyses.intervals = None;
        let mut live = context.take_intervals(function)?;
        let kinds = Kinds::new(function, &live, tiles);
        let mut round = Round::new(function, context, &mut live, first_local);
        let unplaced: Vec<VReg> = kinds.all.iter().filter(|it| !round.place(it.0, it.1)).map(|it| it.0).collect();
        let assigned = round.assigned;
        if unplaced.is_empty() {
            for &(reg, _) in &kinds.all {
                trace!(
                    context.decisions,
                    "assign {reg} to ${}: it is dedicated",
                    function.target.reg_name(assigned[&reg])
                );
            }
            return rewrite(function, live, &kinds, &assigned);
        }
        for &(reg, kind) in kinds.all.iter().filter(|it| unplaced.contains(&it.0)) {
            check_spillable(function, &live, (reg, kind), first_local)?;
            function.vregs[reg].flags = function.target.whole_wave_flags();
            trace!(context.decisions, "spill {reg}: no whole-wave register is free");
        }
        first_local = first_local.min(function.vregs.len());
        in_memory::spill_everywhere(function, &unplaced)?;
    }
}

/// Only 32 bits have a whole-wave spill.
fn is_spillable(function: &Function, (reg, kind): (VReg, Kind), first_local: usize) -> bool {
    let is_narrow = function.class_of(reg).is_some_and(|class| function.target.class_bits(class) == 32);
    kind == Kind::WholeWave && is_narrow && reg.index() < first_local
}

fn check_spillable(
    function: &Function,
    live: &LiveIntervals,
    (reg, kind): (VReg, Kind),
    first_local: usize,
) -> Result<(), Diagnostic> {
    let cause = match kind {
        _ if is_spillable(function, (reg, kind), first_local) => return Ok(()),
        Kind::Tile { .. } => "no tile register of its shape is free, and rac does not spill tiles",
        _ => "no register is free for all lanes of this whole-wave value, and it cannot be spilled",
    };
    let message = format!("ran out of registers for {reg} in function '{}': {cause}", function.name);
    Err(match live.mentions.operands(function, reg).next() {
        Some((inst, ..)) => function.error_at(inst, message),
        None => function.error(message),
    })
}

struct Round<'r, 'a> {
    function: &'r Function<'a>,
    live: &'r LiveIntervals,
    orders: Orders,
    /// How many whole-wave registers the values that could be spilled may take, if `-stress-regalloc` says so.
    limit: Option<usize>,
    first_local: usize,
    /// Where the code itself keeps something in a unit.
    named: FxHashMap<Unit, LiveRange>,
    /// The values that each unit has been given.
    tenants: FxHashMap<Unit, Vec<(VReg, Kind)>>,
    assigned: FxHashMap<VReg, PhysReg>,
}

impl<'r, 'a> Round<'r, 'a> {
    fn new(function: &'r Function<'a>, context: &Context, live: &'r mut LiveIntervals, first_local: usize) -> Self {
        let named = live.unit_ranges(function, |_| true).into_iter().collect();
        let limit = Some(context.tuning.stress_regalloc).filter(|&limit| limit > 0);
        let (orders, tenants, assigned) = (Orders::unlimited(function), FxHashMap::default(), FxHashMap::default());
        Round { function, live, orders, limit, first_local, named, tenants, assigned }
    }

    /// Gives `reg` the register of a value that it is copied from or to, or else the first that suits.
    fn place(&mut self, reg: VReg, kind: Kind) -> bool {
        let (function, target) = (self.function, &self.function.target);
        let order = self.orders.of(function.class_of(reg).expect("a dedicated value has a class"));
        let is_tile = matches!(kind, Kind::Tile { .. });
        // A whole-wave register is reserved afterwards, so the code must not use it for anything else.
        let is_unnamed = |&own: &PhysReg| is_tile || !target.units(own).any(|unit| self.named.contains_key(&unit));
        // The other values need registers too, so one that can be spilled chooses from a few.
        let may_spill = is_spillable(function, (reg, kind), self.first_local);
        let count = if may_spill { self.limit.unwrap_or(order.len() / 2) } else { usize::MAX };
        let calls: Vec<InstId> = self.crossed_calls(reg).collect();
        let is_preserved = |&own: &PhysReg| calls.iter().all(|&call| !function.mask_clobbers(call, own));
        let candidates = order.iter().copied().filter(is_unnamed).take(count);
        let mut hinted = self.copied_with(reg).into_iter().filter(|own| order.contains(own) && is_unnamed(own));
        let suits = |own: &PhysReg| is_preserved(own) && self.is_free(*own, reg, kind);
        let Some(own) = hinted.find(suits).or_else(|| candidates.into_iter().find(suits)) else { return false };
        for unit in target.units(own) {
            self.tenants.entry(unit).or_default().push((reg, kind));
        }
        self.assigned.insert(reg, own);
        true
    }

    fn copied_with(&self, reg: VReg) -> SmallVec<[PhysReg; 4]> {
        let function = self.function;
        let copies = self.live.mentions.candidates(function, reg).filter(|&inst| is_copy(function, inst));
        let sides = copies.flat_map(|copy| function.regs(copy)).filter(|side| side.sub.is_none());
        sides.filter_map(|side| self.assigned.get(&side.reg.virt()?).copied()).collect()
    }

    /// The calls that `reg` is live across.
    fn crossed_calls(&self, reg: VReg) -> impl Iterator<Item = InstId> + use<'r> {
        let live = self.live;
        live[reg].main.segments.iter().flat_map(move |segment| {
            let first = live.mask_insts.partition_point(|&call| live.slots.of(call).reg() <= segment.start);
            live.mask_insts[first..].iter().copied().take_while(move |&call| live.slots.of(call).reg() < segment.end)
        })
    }

    /// Whether the two are live together with different values. A copy and its source are one value.
    fn interfere(&self, a: VReg, b: VReg) -> bool {
        let others = &self.live[b].main;
        self.live[a].main.segments.iter().any(|own| {
            let mut met = others.segments[others.find(own.start)..].iter().take_while(|other| other.start < own.end);
            met.any(|other| self.origin(a, own.value) != self.origin(b, other.value))
        })
    }

    /// Where the value that `reg` has is computed, before any copies of it.
    fn origin(&self, mut reg: VReg, mut value: Value) -> (VReg, Value) {
        // Copies in unreachable code may form a circle.
        for _ in 0..self.function.vregs.len() {
            let def = self.live[reg].main.def(value);
            let copy = self.live.slots.inst_at(def).filter(|&inst| !def.is_base() && self.function.is_full_copy(inst));
            let source = copy.map(|copy| self.function.reg_op(copy, 1)).filter(|source| source.reads());
            let Some(source) = source.and_then(|source| source.reg.virt()) else { break };
            let Some(earlier) = self.live[source].main.value_at(def.base()) else { break };
            (reg, value) = (source, earlier);
        }
        (reg, value)
    }

    fn is_free(&self, own: PhysReg, reg: VReg, kind: Kind) -> bool {
        let range = &self.live[reg].main;
        let can_share = |&(other, its_kind): &(VReg, Kind)| kind.can_follow(its_kind) && !self.interfere(reg, other);
        self.function.target.units(own).all(|unit| {
            self.named.get(&unit).is_none_or(|named| !named.overlaps_range(range))
                && self.tenants.get(&unit).is_none_or(|tenants| tenants.iter().all(can_share))
        })
    }
}

/// Whether `inst` is a `COPY`, or what copies into its result does instead.
fn is_copy(function: &Function, inst: InstId) -> bool {
    let result = function.regs(inst).next().and_then(|first| first.reg.virt());
    let flags = result.map_or(0, |reg| function.vregs[reg].flags);
    [Opcode::COPY, function.target.copy_opcode(flags)].contains(&function[inst].opcode)
}

fn rewrite_values(
    function: &mut Function,
    live: LiveIntervals,
    assigned: &FxHashMap<VReg, PhysReg>,
) -> Result<(), Diagnostic> {
    rewriter::rewrite_some(function, live, assigned)?;
    // A copy may live on in the register of its source.
    let given: FxHashSet<Reg> = assigned.values().map(|&own| own.into()).collect();
    for operand in function.all_regs_mut().filter(|operand| given.contains(&operand.reg)) {
        operand.flags -= RegFlags::KILL;
    }
    Ok(())
}

fn rewrite(
    function: &mut Function,
    live: LiveIntervals,
    kinds: &Kinds,
    assigned: &FxHashMap<VReg, PhysReg>,
) -> Result<(), Diagnostic> {
    let copies: Vec<InstId> = function.all_insts().filter(|&inst| is_copy(function, inst)).collect();
    rewrite_values(function, live, assigned)?;
    let mut whole_wave: Vec<PhysReg> = Vec::new();
    for (reg, _) in kinds.all.iter().filter(|(_, kind)| !matches!(kind, Kind::Tile { .. })) {
        whole_wave.extend(function.target.pieces(assigned[reg]).iter().map(|piece| piece.whole.reg));
    }
    whole_wave.sort_unstable();
    whole_wave.dedup();
    if whole_wave.is_empty() {
        return Ok(());
    }
    // As in llc, the list tells the prologue to save the inactive lanes, which belong to the caller.
    function.reserve_in_info(function.target.description.whole_wave_field, &whole_wave);
    let target = function.target.target;
    let units: FxHashSet<Unit> = whole_wave.iter().flat_map(|&reg| target.units(reg)).collect();
    let is_whole_wave = |reg: PhysReg| target.units(reg).any(|unit| units.contains(&unit));
    for operand in function.all_regs_mut().filter(|operand| operand.reg.phys().is_some_and(is_whole_wave)) {
        operand.flags -= RegFlags::RENAMABLE;
    }
    for copy in copies {
        let [to, from] = [0, 1].map(|index| function.reg_op(copy, index).reg);
        if function.is_placed(copy) && to == from && to.phys().is_some_and(is_whole_wave) {
            function.remove(copy);
        }
    }
    Ok(())
}
