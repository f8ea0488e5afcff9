//! Which physical registers are taken at each point of an allocated function, and by what.

use std::collections::BTreeMap;

use crate::mir::print::Label;
use crate::mir::{Function, InstId, Operand, RegFlags};
use crate::target::{Opcode, PhysReg};
use crate::verify::equivalence::{Held, Holding, Storage};
use crate::workflow::lines::{DEAD, DEF, EARLY, Lines, Point, Span};

#[derive(Clone, Copy)]
pub struct Taken {
    pub span: Span,
    pub reg: PhysReg,
    /// `None` if the code itself names the register, as for an argument or a clobber.
    pub value: Option<Held>,
}

#[derive(Clone, Copy)]
pub struct Call<'f> {
    pub point: Point,
    pub inst: InstId,
    pub preserved: &'f [u32],
}

pub struct Occupancy<'f> {
    function: &'f Function<'f>,
    /// For each unit, sorted and disjoint.
    by_unit: Vec<Vec<Taken>>,
    /// Every instruction with a register mask, in order.
    pub calls: Vec<Call<'f>>,
    /// Their points.
    by_mask: BTreeMap<&'f [u32], Vec<Point>>,
}

impl<'f> Occupancy<'f> {
    pub fn new(function: &'f Function<'f>, lines: &Lines, holdings: &[Holding]) -> Occupancy<'f> {
        let (mut by_unit, mut calls) = (vec![Vec::new(); function.target.unit_count()], Vec::new());
        let mut take = |taken: Taken| {
            if !function.reserved.contains(taken.reg) && function.target.in_allocatable_class(taken.reg) {
                for unit in function.target.units(taken.reg) {
                    by_unit[usize::from(unit.0)].push(taken);
                }
            }
        };
        for holding in holdings {
            if let Storage::Register(reg) = holding.place {
                take(Taken { span: lines.span(function, holding.from, holding.until), reg, value: holding.value });
            }
        }
        for &label in &lines.labels {
            let Label::Inst(inst) = label else { continue };
            let (point, is_code) = (lines.point(inst), !matches!(function[inst].opcode, Opcode::BUNDLE | Opcode::KILL));
            for operand in function.ops(inst).iter().filter(|_| is_code) {
                match *operand {
                    Operand::RegMask(mask) => calls.push(Call { point, inst, preserved: function.mask(mask) }),
                    Operand::Reg(def) if def.is_def() => {
                        let start = if def.is(RegFlags::EARLY_CLOBBER) { point - DEF + EARLY } else { point };
                        if let Some(reg) = def.reg.phys() {
                            take(Taken { span: [start, point - DEF + DEAD], reg, value: None });
                        }
                    }
                    _ => {}
                }
            }
        }
        for list in &mut by_unit {
            // A def comes after the holdings that it starts, and vanishes in them.
            list.sort_by_key(|taken| (taken.span[0], taken.value.is_none(), std::cmp::Reverse(taken.span[1])));
            list.dedup_by(|next, last| {
                next.span[0] = next.span[0].max(last.span[1]);
                next.span[0] >= next.span[1]
            });
        }
        let mut by_mask: BTreeMap<_, Vec<Point>> = BTreeMap::new();
        for call in &calls {
            by_mask.entry(call.preserved).or_default().push(call.point);
        }
        Occupancy { function, by_unit, calls, by_mask }
    }

    /// What has a part of `reg` at some point of `spans`, which are sorted.
    pub fn during<'o>(&'o self, reg: PhysReg, spans: &'o [Span]) -> impl Iterator<Item = &'o Taken> {
        self.function.target.units(reg).flat_map(move |unit| {
            let list = &self.by_unit[usize::from(unit.0)];
            spans.iter().take(if list.is_empty() { 0 } else { usize::MAX }).flat_map(move |&[start, end]| {
                let first = list.partition_point(|taken| taken.span[1] <= start);
                list[first..].iter().take_while(move |taken| taken.span[0] < end)
            })
        })
    }

    pub fn at(&self, reg: PhysReg, point: Point) -> Option<Taken> {
        self.during(reg, &[[point, point + 1]]).max_by_key(|taken| taken.value.is_some()).copied()
    }

    /// What last had the first unit of `reg` above `point`.
    pub fn above(&self, reg: PhysReg, point: Point) -> Option<&Taken> {
        let list = &self.by_unit[usize::from(self.function.target.units(reg).next()?.0)];
        list[..list.partition_point(|taken| taken.span[0] < point)].last()
    }

    pub fn call_at(&self, point: Point) -> Option<&Call<'f>> {
        self.calls.binary_search_by_key(&point, |call| call.point).ok().map(|index| &self.calls[index])
    }

    /// The masks of the calls that a value lives across, if it lives in `spans`.
    pub fn masks_in(&self, spans: &[Span]) -> Vec<&'f [u32]> {
        let is_crossed = |points: &[Point]| {
            spans.iter().any(|&[start, end]| {
                points.get(points.partition_point(|&point| point <= start)).is_some_and(|&point| point < end)
            })
        };
        self.by_mask.iter().filter(|(_, points)| is_crossed(points)).map(|(&mask, _)| mask).collect()
    }
}
