//! Moving and spilling only the live lanes of a variable, so that others may have the rest of its registers.

use super::variables::{Access, Variable, Variables};
use crate::analysis::points::{Position, Span, length, sorted, within};
use crate::mir::{Function, VReg};
use crate::regalloc::lanes::{Cover, cover};
use crate::regalloc::spill_code::{self, first_recorded};
use crate::target::{ClassId, Lanes, SubIdx};

/// Whether, wherever `variable` is live, some lanes are, and those can be copied without the others.
pub fn can_copy_apart(function: &Function, variable: &Variable) -> bool {
    let lanes = &variable.shape.lanes;
    sorted(lanes.iter().flat_map(|(_, spans)| spans.iter().copied()).collect()) == variable.shape.spans
        && lanes.iter().all(|&(lanes, _)| cover(function, variable.class, lanes).is_some())
}

/// A part of a variable that has a slot of its own, and the class that it is spilled as.
pub type Piece = (SubIdx, ClassId);

/// The pieces in which the narrow `reg` goes to memory, if that beats moving all of it: where an instruction reads only
/// a part, or some lanes are dead most of the time.
pub fn pieces(function: &mut Function, variables: &Variables, reg: VReg) -> Option<Vec<Piece>> {
    let (variable, accesses) = (&variables.all[reg], variables.of(reg));
    let (groups, all) = (&variable.shape.lanes, function.lanes_of(reg));
    let is_worthwhile =
        accesses.iter().any(|access| !access.writes && !lanes_read(function, reg, access).contains(all))
            || groups.iter().any(|(_, spans)| 2 * length(spans) < length(&variable.shape.spans))
            || !groups.iter().map(|&(lanes, _)| lanes).collect::<Lanes>().contains(all);
    let needs_one_slot = variable.is_confined
        || variable.constants.len() >= accesses.iter().filter(|access| access.writes).count()
        || accesses.iter().any(|access| first_recorded(function, access.inst).is_some());
    if !is_worthwhile || needs_one_slot {
        return None;
    }
    let mut pieces = Vec::new();
    for &(lanes, _) in groups {
        for sub in cover(function, variable.class, lanes)? {
            pieces.push((sub, class_of_part(function, variable.class, sub)?));
        }
    }
    Some(pieces)
}

/// The smallest class that has part `sub` of every register of `class`, and that can be spilled.
fn class_of_part(function: &mut Function, class: ClassId, sub: SubIdx) -> Option<ClassId> {
    let target = function.target;
    let example = target.subreg(*target.members(class).first()?, sub).filter(|_| sub.is_some())?;
    let holding = target.all_classes().filter(|&part| target.class_contains(part, example));
    let fitting = holding.filter(|&part| target.matching_superclass(class, part, sub) == Some(class));
    fitting.filter(|&part| target.is_allocatable_class(part) && spill_code::can_spill(function, part)).last()
}

/// The lanes of `reg` that the uses of `access` name.
pub fn lanes_read(function: &Function, reg: VReg, access: &Access) -> Lanes {
    let uses = function.bundle(access.inst).flat_map(|inst| function.mentions(inst, reg)).filter(|op| op.is_use());
    uses.map(|operand| function.operand_lanes(reg, operand.sub)).collect()
}

/// The groups of lanes of the narrow `variable` that are live at `gap` and are among the `wanted`.
pub fn live_groups(variable: &Variable, gap: Position, wanted: Lanes) -> impl Iterator<Item = Lanes> + Clone {
    let here = Span::new(gap, gap.early());
    let live = variable.shape.lanes.iter().filter(move |(_, spans)| within(spans, here).next().is_some());
    live.map(|&(lanes, _)| lanes).filter(move |lanes| lanes.overlaps(wanted))
}

/// The subregisters to copy when the `wanted` lanes of `variable` change their register at `gap`.
pub fn to_copy(function: &Function, variable: &Variable, gap: Position, wanted: Lanes) -> Cover {
    if !variable.is_narrow {
        return smallvec::smallvec![SubIdx::NONE];
    }
    let groups = live_groups(variable, gap, wanted);
    cover(function, variable.class, groups.clone().collect())
        .unwrap_or_else(|| groups.filter_map(|lanes| cover(function, variable.class, lanes)).flatten().collect())
}
