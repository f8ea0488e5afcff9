//! Naming a set of lanes by subregisters.

use smallvec::SmallVec;

use crate::mir::Function;
use crate::target::{ClassId, Lanes, SubIdx};

/// Narrower subregisters cannot be copied alone on every target.
const LEAST_BITS: u16 = 32;

pub type Cover = SmallVec<[SubIdx; 4]>;

/// Disjoint subregisters of `class` that hold just `lanes`, the widest first.
pub fn cover(function: &Function, class: ClassId, mut lanes: Lanes) -> Option<Cover> {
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
