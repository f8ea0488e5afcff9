//! `-assign` and `-spill`. The values that they name get their register or their slot before the allocator starts. It
//! then meets only physical registers and short live ranges in their place, so every allocator obeys.

use rustc_hash::FxHashMap;

use super::{Round, isolate, rewrite_values};
use crate::mir::{Diagnostic, Function, InstId, VReg, print};
use crate::pass::{Context, Forced, trace};
use crate::regalloc::{in_memory, round};
use crate::target::PhysReg;

/// An item of the command line, with the first instruction that names its value.
#[derive(Clone, Copy)]
struct Request<'r> {
    forced: &'r Forced,
    reg: VReg,
    inst: InstId,
}

impl Request<'_> {
    fn refusal(&self, function: &Function, cause: impl std::fmt::Display) -> Diagnostic {
        function.error_at(self.inst, format!("{}: {cause}", self.forced))
    }
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut requests: Vec<Request> = Vec::new();
    for forced in context.tuning.steering.of(&function.name) {
        if position(function, forced).is_some_and(|reg| round::is_of_other_round(function, context.tuning, reg)) {
            continue;
        }
        let request = find(function, forced, context.decisions.pass)?;
        match requests.iter().find(|earlier| earlier.reg == request.reg) {
            Some(earlier) if earlier.forced.register == forced.register => {}
            Some(earlier) => return Err(request.refusal(function, format!("it contradicts {}", earlier.forced))),
            None => requests.push(request),
        }
    }
    if requests.is_empty() {
        return Ok(());
    }
    let (pinned, spilled): (Vec<Request>, Vec<Request>) = requests.iter().partition(|it| it.forced.register.is_some());
    if !pinned.is_empty() {
        pin(function, context, &pinned)?;
    }
    for request in &spilled {
        trace!(context.decisions, "spill {}: {} says so", request.reg, request.forced);
    }
    let spilled: Vec<VReg> = spilled.iter().map(|request| request.reg).collect();
    in_memory::spill_and_fold(function, &mut context.decisions, &spilled)?;
    context.analyses.intervals = None;
    Ok(())
}

fn position(function: &Function, forced: &Forced) -> Option<VReg> {
    function.vregs.position(|info| info.spelling == forced.value)
}

fn find<'r>(function: &Function, forced: &'r Forced, pass: &str) -> Result<Request<'r>, Diagnostic> {
    let Some(reg) = position(function, forced) else {
        return Err(function.error(format!("{forced}: the function has no %{}", forced.value)));
    };
    let names_it = |&inst: &InstId| !function[inst].opcode.is_debug() && function.mentions(inst, reg).next().is_some();
    let Some(inst) = function.all_insts().find(names_it) else {
        let cause =
            format!("no instruction names %{} when {pass} starts; an earlier pass may have merged it", forced.value);
        return Err(function.error(format!("{forced}: {cause}")));
    };
    let request = Request { forced, reg, inst };
    function.class_of(reg).map(|_| request).ok_or_else(|| request.refusal(function, "the value has no class"))
}

fn pin(function: &mut Function, context: &mut Context, requests: &[Request]) -> Result<(), Diagnostic> {
    isolate::from_ssa(function, requests.iter().map(|request| request.reg.index()).collect(), true)?;
    context.analyses.intervals = None;
    let mut live = context.take_intervals(function)?;
    let (round, mut assigned) = (Round::new(function, context, &mut live, usize::MAX), FxHashMap::default());
    for (position, request) in requests.iter().enumerate() {
        let own = round.admit(request).map_err(|cause| request.refusal(function, cause))?;
        for other in &requests[..position] {
            if function.target.overlap(own, assigned[&other.reg]) && round.interfere(request.reg, other.reg) {
                let cause = format!("%{} is live at the same time, and has {}", other.forced.value, other.forced);
                return Err(request.refusal(function, cause));
            }
        }
        trace!(
            context.decisions,
            "assign {} to ${}: {} says so",
            request.reg,
            function.target.reg_name(own),
            request.forced
        );
        assigned.insert(request.reg, own);
    }
    rewrite_values(function, live, &assigned)
}

impl Round<'_, '_> {
    /// The register that `request` names, or else why its value cannot have that, whatever the other values get.
    fn admit(&self, request: &Request) -> Result<PhysReg, String> {
        let (function, target, live) = (self.function, &self.function.target, self.live);
        let name = request.forced.register.as_deref().expect("only -assign asks for a register");
        let own = target.reg(name).ok_or_else(|| format!("the target has no register ${name}"))?;
        let class = function.class_of(request.reg).expect("a request is for a value with a class");
        if !target.class_contains(class, own) {
            let related = self.orders.of(class).iter().find(|&&member| target.overlap(member, own));
            let advice = related.map_or(String::new(), |&member| format!("; ${} is", target.reg_name(member)));
            return Err(format!("${name} is not in the value's class, {}{advice}", target.class_name(class)));
        }
        if function.reserved.contains(own) {
            return Err(format!("${name} is reserved"));
        }
        if !self.orders.admits(class, own) {
            return Err(format!("not every instruction that takes a {} can encode ${name}", target.class_name(class)));
        }
        let shown = |inst: InstId| format!("{}: {}", function[inst].origin, print::inst(function, inst));
        if let Some(call) = self.crossed_calls(request.reg).find(|&call| function.mask_clobbers(call, own)) {
            return Err(format!("the value is live across a call that clobbers ${name}, {}", shown(call)));
        }
        let range = &live[request.reg].main;
        let named = target.units(own).filter_map(|unit| self.named.get(&unit)).flat_map(|named| &named.segments);
        let Some(taken) = named.filter(|it| range.overlaps(it.start, it.end)).min_by_key(|it| it.start) else {
            return Ok(own);
        };
        let writer = live.slots.inst_at(taken.start).filter(|_| !taken.start.is_base());
        let since = writer.map_or("the start of its block".to_string(), shown);
        Err(format!("the code itself uses ${name} while the value is live, from {since}"))
    }
}
