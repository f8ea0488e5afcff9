//! Moving only the live lanes of a variable, so that others may have the rest of its registers.

use super::variables::Variable;
use crate::analysis::points::{Position, Span, sorted, within};
use crate::mir::Function;
use crate::regalloc::lanes::{Cover, cover};
use crate::target::{Lanes, SubIdx};

/// Whether, wherever `variable` is live, some lanes are, and those can be copied without the others.
pub fn can_copy_apart(function: &Function, variable: &Variable) -> bool {
    let lanes = &variable.shape.lanes;
    sorted(lanes.iter().flat_map(|(_, spans)| spans.iter().copied()).collect()) == variable.shape.spans
        && lanes.iter().all(|&(lanes, _)| cover(function, variable.class, lanes).is_some())
}

/// The subregisters to copy when `variable` changes its register at `gap`.
pub fn to_copy(function: &Function, variable: &Variable, gap: Position) -> Cover {
    if !variable.is_narrow {
        return smallvec::smallvec![SubIdx::NONE];
    }
    let here = Span::new(gap, gap.early());
    let live = variable.shape.lanes.iter().filter(|(_, spans)| within(spans, here).next().is_some());
    let groups = live.map(|&(lanes, _)| lanes);
    cover(function, variable.class, groups.clone().fold(Lanes::NONE, |all, lanes| all | lanes))
        .unwrap_or_else(|| groups.filter_map(|lanes| cover(function, variable.class, lanes)).flatten().collect())
}
