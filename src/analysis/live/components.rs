//! Splitting a register whose values fall into groups that never flow into each other.

use smallvec::SmallVec;

use super::{Interval, LiveIntervals, LiveRange, Segment, SubRange, Value};
use crate::analysis::{Slot, SlotIndexes};
use crate::mir::{Function, Reg, VReg};

/// A partition of the numbers below some count. Groups are numbered in the order of their lowest members.
pub struct Components {
    /// Until `finish`, a union-find forest whose roots are the lowest members. Then, each member's group.
    groups: SmallVec<[u32; 8]>,
    pub count: usize,
}

impl Components {
    pub fn new(members: usize) -> Components {
        Components { groups: (0..members as u32).collect(), count: members }
    }

    #[inline]
    pub fn unite(&mut self, a: usize, b: usize) {
        let groups = &mut self.groups[..];
        let [a, b] = [a, b].map(|mut member| {
            while groups[member] as usize != member {
                groups[member] = groups[groups[member] as usize];
                member = groups[member] as usize;
            }
            member
        });
        groups[a.max(b)] = a.min(b) as u32;
    }

    pub fn finish(mut self) -> Components {
        let (groups, mut count) = (&mut self.groups[..], 0);
        for member in 0..groups.len() {
            let parent = std::mem::replace(&mut groups[member], count) as usize;
            groups[member] = groups[parent];
            count += u32::from(parent == member);
        }
        self.count = count as usize;
        self
    }

    #[inline]
    pub fn group(&self, member: usize) -> usize {
        self.groups[member] as usize
    }

    /// The values of `range`. A phi is connected to what flows into it, and a def to the value that ends at it.
    pub fn of_range(function: &Function, slots: &SlotIndexes, range: &LiveRange) -> Components {
        let mut components = Components::new(range.defs.len());
        for (value, def) in range.used_values() {
            let preds = if def.is_base() { &function.blocks[slots.block_at(def)].preds[..] } else { &[] };
            let ends = preds.iter().map(|&pred| slots.end(pred)).chain((!def.is_base()).then_some(def));
            for earlier in ends.filter_map(|end| range.value_before(end)) {
                components.unite(value.index(), earlier.index());
            }
        }
        let last_used = range.used_values().last().map_or(0, |(value, _)| value.index());
        for unused in range.values().filter(|&value| range.is_unused(value)) {
            components.unite(last_used, unused.index());
        }
        components.finish()
    }
}

impl LiveRange {
    /// One range for each of `count` groups, with the values that `group` puts there.
    pub fn distribute(&self, count: usize, group: impl Fn(Value) -> usize) -> Vec<LiveRange> {
        let mut parts = vec![LiveRange::default(); count];
        let moved: Vec<_> =
            self.values().map(|value| (group(value), parts[group(value)].add_value(self.def(value)))).collect();
        for segment in &self.segments {
            let (part, value) = moved[segment.value.index()];
            parts[part].segments.push(Segment { value, ..*segment });
        }
        parts
    }
}

impl LiveIntervals {
    /// Gives each group of values but the first a new register, with the same physical hint. Returns the new ones.
    pub fn split_components(&mut self, function: &mut Function, reg: VReg) -> Vec<VReg> {
        if self[reg].main.defs.len() < 2 {
            return Vec::new();
        }
        let components = Components::of_range(function, &self.slots, &self[reg].main);
        if components.count < 2 {
            return Vec::new();
        }
        let whole = std::mem::take(&mut self[reg]);
        let regs: Vec<VReg> =
            [reg].into_iter().chain((1..components.count).map(|_| self.clone_vreg(function, reg))).collect();
        if let hint @ Reg::Phys(_) = function.vregs[reg].hint {
            for &part in regs.iter() {
                function.vregs[part].hint = hint;
            }
        }
        let group = |value: Value| components.group(value.index());
        self.rename_operands(function, reg, &whole.main, |value| regs[group(value)]);
        for (&part, main) in regs.iter().zip(whole.main.distribute(regs.len(), group)) {
            self[part] = Interval { main, subranges: Vec::new() };
        }
        for sub in &whole.subranges {
            let group_of_def = |value| {
                Some(sub.range.def(value))
                    .filter(|&def| def != Slot::NONE)
                    .and_then(|def| whole.main.value_at(def))
                    .map_or(0, group)
            };
            for (&part, range) in
                regs.iter().zip(sub.range.distribute(regs.len(), group_of_def)).filter(|(_, range)| !range.is_empty())
            {
                self[part].subranges.push(SubRange { lanes: sub.lanes, range });
            }
        }
        regs[1..].to_vec()
    }

    /// Moves each operand of `reg` to the register of the value that it reads or defines.
    fn rename_operands(
        &mut self,
        function: &mut Function,
        reg: VReg,
        range: &LiveRange,
        new_reg: impl Fn(Value) -> VReg,
    ) {
        for inst in self.mentions.take(function, reg) {
            let slot = self.slots.get(inst);
            let query = range.query(slot.unwrap_or_else(|| self.slots.before(function, inst)));
            let mut named: SmallVec<[VReg; 2]> = SmallVec::new();
            for operand in function.mentions_mut(inst, reg) {
                let value = match slot {
                    None => query.value_out(),
                    Some(_) if operand.reads() => query.value_in,
                    Some(_) => query.value_defined(),
                };
                let renamed = value.map_or(reg, &new_reg);
                operand.reg = Reg::Virt(renamed);
                if !named.contains(&renamed) {
                    named.push(renamed);
                    self.mentions.push(renamed, inst);
                }
            }
        }
    }
}
