//! A live range: sorted segments, each holding one of the range's values.

use std::fmt;

use smallvec::SmallVec;

use crate::analysis::Slot;
use crate::mir::dense_id;

dense_id!(
    /// A value of one live range: one def, or one meeting of values at the start of a block.
    Value,
    "{}"
);

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Slot,
    pub end: Slot,
    pub value: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveRange {
    /// Sorted and disjoint. Two that touch have different values.
    pub segments: SmallVec<[Segment; 2]>,
    /// Where each value is defined: a block's start for a phi, [`Slot::NONE`] once it is unused.
    pub defs: SmallVec<[Slot; 4]>,
}

/// What a range does at one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// The value that reaches the instruction.
    pub value_in: Option<Value>,
    /// The value that the instruction defines or passes on, even if nothing reads it.
    pub value_out_or_dead: Option<Value>,
    /// Where the last segment that touches the instruction ends.
    pub end: Slot,
    /// The incoming value ends here.
    pub is_kill: bool,
}

impl Query {
    pub fn is_dead_def(&self) -> bool {
        self.end != Slot::NONE && self.end.is_dead()
    }

    pub fn value_out(&self) -> Option<Value> {
        self.value_out_or_dead.filter(|_| !self.is_dead_def())
    }

    pub fn value_defined(&self) -> Option<Value> {
        self.value_out_or_dead.filter(|&value| Some(value) != self.value_in)
    }
}

impl LiveRange {
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn def(&self, value: Value) -> Slot {
        self.defs[value.index()]
    }

    pub fn set_def(&mut self, value: Value, def: Slot) {
        self.defs[value.index()] = def;
    }

    pub fn is_unused(&self, value: Value) -> bool {
        self.def(value) == Slot::NONE
    }

    pub fn is_phi(&self, value: Value) -> bool {
        self.def(value).is_base()
    }

    /// Unused ones too.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + Clone + use<> {
        (0..self.defs.len()).map(Value::new)
    }

    /// The values in use, each with its def.
    pub fn used_values(&self) -> impl Iterator<Item = (Value, Slot)> {
        self.values().zip(self.defs.iter().copied()).filter(|&(_, def)| def != Slot::NONE)
    }

    pub fn add_value(&mut self, def: Slot) -> Value {
        self.defs.push(def);
        Value::new(self.defs.len() - 1)
    }

    /// The index of the first segment that ends after `slot`.
    #[inline]
    pub fn find(&self, slot: Slot) -> usize {
        self.segments.partition_point(|segment| segment.end <= slot)
    }

    /// The index of the segment that holds `slot`.
    #[inline]
    pub fn position(&self, slot: Slot) -> Option<usize> {
        Some(self.find(slot)).filter(|&index| self.segments.get(index).is_some_and(|segment| segment.start <= slot))
    }

    #[inline]
    pub fn segment_at(&self, slot: Slot) -> Option<Segment> {
        self.position(slot).map(|index| self.segments[index])
    }

    pub fn is_live_at(&self, slot: Slot) -> bool {
        self.position(slot).is_some()
    }

    #[inline]
    pub fn value_at(&self, slot: Slot) -> Option<Value> {
        self.segment_at(slot).map(|segment| segment.value)
    }

    /// The value that is live up to `slot`, such as a block's end.
    pub fn value_before(&self, slot: Slot) -> Option<Value> {
        self.segment_at(slot.just_before()).filter(|segment| segment.start < slot).map(|segment| segment.value)
    }

    /// Whether it is live anywhere in `start..end`.
    pub fn overlaps(&self, start: Slot, end: Slot) -> bool {
        self.segments.get(self.find(start)).is_some_and(|segment| segment.start < end)
    }

    pub fn overlaps_range(&self, other: &LiveRange) -> bool {
        let (few, many) = if self.segments.len() < other.segments.len() { (self, other) } else { (other, self) };
        few.segments.iter().any(|segment| many.overlaps(segment.start, segment.end))
    }

    /// `slot` is any slot of the instruction, or a block's start. A phi there counts as defined, not as incoming.
    pub fn query(&self, slot: Slot) -> Query {
        let base = slot.base();
        let mut query = Query { value_in: None, value_out_or_dead: None, end: Slot::NONE, is_kill: false };
        let mut segments = self.segments[self.find(base)..].iter();
        let mut next = segments.next();
        if let Some(incoming) = next.filter(|segment| segment.start <= base) {
            query.value_in = Some(incoming.value).filter(|&value| self.def(value) != base);
            query.end = incoming.end;
            query.is_kill = incoming.end.same_inst(base);
            if query.is_kill {
                next = segments.next();
            }
        }
        if let Some(outgoing) = next.filter(|segment| segment.start.base() <= base) {
            (query.value_out_or_dead, query.end) = (Some(outgoing.value), outgoing.end);
        }
        query
    }

    /// It may overlap only segments of its own value.
    pub fn add_segment(&mut self, mut added: Segment) {
        let is_apart = |segment: &Segment| segment.value != added.value;
        let first = self
            .segments
            .partition_point(|segment| segment.end < added.start || segment.end == added.start && is_apart(segment));
        let after = self
            .segments
            .partition_point(|segment| segment.start < added.end || segment.start == added.end && !is_apart(segment));
        if first == after {
            return self.segments.insert(first, added);
        }
        added.start = added.start.min(self.segments[first].start);
        added.end = added.end.max(self.segments[after - 1].end);
        self.segments[first] = added;
        if first + 1 < after {
            self.segments.drain(first + 1..after);
        }
    }

    /// Adds sorted segments that overlap only those of their own value.
    #[inline]
    pub(super) fn merge_segments(&mut self, added: &[Segment]) {
        let Some(first) = added.first() else { return };
        // What ends before the new segments stays where it is. The rest is merged from the back.
        let (mut old, mut new) = (self.segments.len(), added.len());
        let untouched = self.segments.partition_point(|segment| segment.end < first.start);
        self.segments.reserve(new);
        for &segment in added {
            self.segments.push(segment);
        }
        let segments = &mut self.segments[..];
        while new > 0 {
            let is_old = old > untouched && segments[old - 1].start > added[new - 1].start;
            segments[old + new - 1] = if is_old { segments[old - 1] } else { added[new - 1] };
            *(if is_old { &mut old } else { &mut new }) -= 1;
        }
        let length = fuse_from(segments, untouched);
        self.segments.truncate(length);
    }

    /// Takes in `other`, which overlaps it only where its value `twin` meets `own`. Those two become one. Its other
    /// values get the next numbers, in their order.
    #[inline]
    pub fn absorb(&mut self, mut other: LiveRange, twin: Value, own: Value) {
        let first = self.defs.len();
        for (_, &def) in other.defs.iter().enumerate().filter(|&(number, _)| number != twin.index()) {
            self.defs.push(def);
        }
        let added = &mut other.segments[..];
        for Segment { value, .. } in added.iter_mut() {
            *value = if *value == twin { own } else { Value::new(first + value.index() - usize::from(*value > twin)) };
        }
        if self.segments.len() > 8 * added.len() {
            for &segment in added.iter() {
                self.add_segment(segment);
            }
        } else {
            self.merge_segments(added);
        }
    }

    /// Restores the invariant of sorted `segments` by fusing neighbours of one value.
    pub fn fuse(&mut self) {
        let length = fuse_from(&mut self.segments, 0);
        self.segments.truncate(length);
    }

    /// Cuts `start..end` out of the one segment that holds it.
    pub fn remove_span(&mut self, start: Slot, end: Slot) {
        let Some(index) = self.position(start) else { return };
        let whole = self.segments[index];
        match (whole.start < start, end < whole.end) {
            (true, true) => {
                self.segments[index].end = start;
                self.segments.insert(index + 1, Segment { start: end, ..whole });
            }
            (true, false) => self.segments[index].end = start,
            (false, true) => self.segments[index].start = end,
            (false, false) => _ = self.segments.remove(index),
        }
    }

    /// Removes a value with its segments. No other value changes its number.
    pub fn remove_value(&mut self, value: Value) {
        self.segments.retain(|segment| segment.value != value);
        self.set_def(value, Slot::NONE);
        if value.index() + 1 == self.defs.len() {
            while self.defs.last() == Some(&Slot::NONE) {
                self.defs.pop();
            }
        }
    }

    /// Removes the value that the instruction at `slot` defines, if it defines one.
    pub fn remove_def_at(&mut self, slot: Slot) {
        if let Some(value) = self.value_at(slot).filter(|&value| self.def(value).same_inst(slot)) {
            self.remove_value(value);
        }
    }

    /// Makes `from` part of `into`. The merged value has the def of `into` and the lower of the two numbers.
    pub fn merge_values(&mut self, from: Value, into: Value) -> Value {
        let (kept, dropped) = (from.min(into), from.max(into));
        if kept != dropped {
            self.set_def(kept, self.def(into));
            for segment in self.segments.iter_mut().filter(|segment| segment.value == dropped) {
                segment.value = kept;
            }
            self.fuse();
            self.remove_value(dropped);
        }
        kept
    }

    /// Numbers the values by their first appearance in `order`, which has every value that has a segment.
    pub fn renumber_values(&mut self, order: impl IntoIterator<Item = Value>) {
        let old_defs = std::mem::take(&mut self.defs);
        let mut renamed: SmallVec<[Option<Value>; 8]> = smallvec::smallvec![None; old_defs.len()];
        for old in order.into_iter().map(Value::index) {
            renamed[old].get_or_insert_with(|| self.add_value(old_defs[old]));
        }
        for segment in &mut self.segments {
            segment.value = renamed[segment.value.index()].unwrap_or(segment.value);
        }
    }
}

/// Fuses the neighbours of one value from index `first` on. Returns how many segments are left.
#[inline]
fn fuse_from(segments: &mut [Segment], first: usize) -> usize {
    let mut last = first;
    for index in first + 1..segments.len() {
        let later = segments[index];
        if later.value == segments[last].value && later.start <= segments[last].end {
            segments[last].end = segments[last].end.max(later.end);
        } else {
            last += 1;
            segments[last] = later;
        }
    }
    segments.len().min(last + 1)
}

impl fmt::Display for LiveRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            f.write_str("EMPTY")?;
        }
        for segment in &self.segments {
            write!(f, "[{},{}:{})", segment.start, segment.end, segment.value)?;
        }
        self.values().try_for_each(|value| match self.def(value) {
            Slot::NONE => write!(f, " {value}@x"),
            def => write!(f, " {value}@{def}{}", if def.is_base() { "-phi" } else { "" }),
        })
    }
}
