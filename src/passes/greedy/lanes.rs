//! Moving only the live lanes of a variable, so that others may have the rest of its registers.

use smallvec::SmallVec;

use super::points::{Point, Span, sorted, within};
use super::variables::Variable;
use crate::mir::Function;
use crate::target::{ClassId, Lanes, SubIdx};

/// Narrower subregisters cannot be copied alone on every target.
const LEAST_BITS: u16 = 32;

type Cover = SmallVec<[SubIdx; 4]>;

/// Disjoint subregisters of `class` that hold just `lanes`, the widest first.
fn cover(function: &Function, class: ClassId, mut lanes: Lanes) -> Option<Cover> {
    let target = &function.target;
    if lanes.contains(target.class_lanes(class)) {
        return Some(smallvec::smallvec![SubIdx::NONE]);
    }
    let subregs = target.subregs(*target.members(class).first()?).map(|(index, _)| index);
    let mut indexes: Vec<SubIdx> = subregs
        .filter(|&index| (LEAST_BITS..u16::MAX).contains(&target.sub_bits(index).1))
        .filter(|&index| target.class_with_subreg(class, index) == Some(class))
        .collect();
    indexes.sort_by_key(|&index| std::cmp::Reverse(target.sub_bits(index).1));
    indexes.retain(|&index| {
        let is_wanted = lanes.contains(target.sub_lanes(index));
        if is_wanted {
            lanes &= !target.sub_lanes(index);
        }
        is_wanted
    });
    lanes.is_empty().then(|| indexes.into())
}

/// Whether, wherever `variable` is live, some lanes are, and those can be copied without the others.
pub fn can_copy_apart(function: &Function, variable: &Variable) -> bool {
    let lanes = &variable.shape.lanes;
    sorted(lanes.iter().flat_map(|(_, spans)| spans.iter().copied()).collect()) == variable.shape.spans
        && lanes.iter().all(|&(lanes, _)| cover(function, variable.class, lanes).is_some())
}

/// The subregisters to copy when `variable` changes its register at `gap`.
pub fn to_copy(function: &Function, variable: &Variable, gap: Point) -> Cover {
    if !variable.is_narrow {
        return smallvec::smallvec![SubIdx::NONE];
    }
    let here = Span::new(gap, gap.early());
    let live = variable.shape.lanes.iter().filter(|(_, spans)| within(spans, here).next().is_some());
    let groups = live.map(|&(lanes, _)| lanes);
    cover(function, variable.class, groups.clone().fold(Lanes::NONE, |all, lanes| all | lanes))
        .unwrap_or_else(|| groups.filter_map(|lanes| cover(function, variable.class, lanes)).flatten().collect())
}
