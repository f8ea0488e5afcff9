//! Where each virtual register, physical register and spill slot holds a value, and which lines touch it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::column_regs::{ColumnReg, ColumnRegs, Parts};
use crate::analysis::live::{Interval, LiveIntervals, LiveRange};
use crate::analysis::{Dominators, LiveBlocks, Slot};
use crate::mir::print::{self, Label};
use crate::mir::{BlockId, Diagnostic, FrameIndex, Function, InstId, MemFlags, Operand, RegFlags, VReg};
use crate::target::{ClassId, Lanes, PhysReg, SubIdx, Subtarget};
use crate::workflow::lines::Span;
use crate::workflow::overhead::slot_accesses;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A virtual register that has no physical one yet.
    Virtual,
    Assigned,
    Physical,
    Slot,
}

#[derive(Serialize)]
pub struct Track {
    pub kind: Kind,
    /// What the code calls it. The first is the widest.
    pub names: Vec<String>,
    /// Its class, or its size.
    pub detail: String,
    /// The register that an assigned one has, or nothing.
    pub home: String,
    /// The column of each of its column registers. A slot or a generic register has one.
    pub columns: Vec<usize>,
    pub strands: Vec<Strand>,
    /// For a virtual register without a home, those of some register of its class.
    #[serde(skip)]
    pub parts: Parts,
    /// That of a virtual register.
    #[serde(skip)]
    pub class: Option<ClassId>,
}

/// Some lanes of one part of a track. The strands of a part share its column.
#[derive(Serialize)]
pub struct Strand {
    pub part: usize,
    /// The names of their subregisters. Empty for all of a register that is no tuple.
    pub lanes: String,
    /// Sorted.
    pub spans: Vec<Span>,
}

/// A track, one of its parts, and whether the line writes it and does not only read it.
pub type Mark = (usize, usize, bool);

/// The tracks of a function that passes the verifier.
pub struct Tracks<'t> {
    pub tracks: Vec<Track>,
    /// By line.
    pub marks: Vec<Vec<Mark>>,
    function: &'t Function<'t>,
    lines: &'t [Label],
    column_regs: &'t ColumnRegs,
    /// By a register and some of its lanes. A wide tuple has hundreds of subregisters to search.
    lane_names: RefCell<FxHashMap<(PhysReg, u64), String>>,
}

impl<'t> Tracks<'t> {
    pub fn none(function: &'t Function, lines: &'t [Label], column_regs: &'t ColumnRegs) -> Tracks<'t> {
        Tracks {
            tracks: Vec::new(),
            marks: vec![Vec::new(); lines.len()],
            function,
            lines,
            column_regs,
            lane_names: RefCell::default(),
        }
    }

    pub fn add_all(&mut self, dominators: Rc<Dominators>) -> Result<(), Diagnostic> {
        self.add_physical();
        self.add_slots(&dominators);
        self.add_virtual(dominators)
    }

    fn insts(&self) -> impl Iterator<Item = (usize, InstId)> + use<'t> {
        let lines = self.lines.iter().enumerate();
        lines.filter_map(|(line, label)| if let Label::Inst(inst) = label { Some((line, *inst)) } else { None })
    }

    fn add_virtual(&mut self, dominators: Rc<Dominators>) -> Result<(), Diagnostic> {
        // Computing intervals corrects flags and may split a register, so it gets a copy.
        let (function, mut copy) = (self.function, self.function.clone());
        let live = LiveIntervals::compute(&mut copy, dominators)?;
        let points = Points::new(function, self.lines, &live);
        let mut named = self.insts().flat_map(|(_, inst)| function.regs(inst)).filter(|operand| !operand.is_undef());
        let is_assigned = named.all(|op| op.reg.virt().is_none_or(|reg| function.vregs[reg].hint.phys().is_some()));
        let mut numbers: IndexVec<VReg, Option<usize>> = index_vec![None; copy.vregs.len()];
        for (line, inst) in self.insts() {
            for (shown, operand) in function.regs(inst).zip(copy.regs(inst)).filter(|(op, _)| op.is_def() || op.reads())
            {
                let Some((shown, reg)) = shown.reg.virt().zip(operand.reg.virt()) else { continue };
                let number = *numbers[reg].get_or_insert_with(|| {
                    let home = function.vregs[shown].hint.phys().filter(|_| is_assigned);
                    self.tracks.push(self.virtual_track(shown, home, &live[reg], &points));
                    self.tracks.len() - 1
                });
                let (parts, lanes) = (&self.tracks[number].parts, copy.operand_lanes(reg, operand.sub));
                let is_touched = |&part: &usize| parts.len() < 2 || parts[part].1.overlaps(lanes);
                let touched = (0..parts.len().max(1)).filter(is_touched);
                self.marks[line].extend(touched.map(|part| (number, part, operand.is_def())));
            }
        }
        Ok(())
    }

    fn virtual_track(&self, reg: VReg, home: Option<PhysReg>, interval: &Interval, points: &Points) -> Track {
        let (function, target, class) = (self.function, &self.function.target, self.function.class_of(reg));
        let home = home.filter(|&home| !self.column_regs.parts(home).is_empty());
        let members = class.into_iter().flat_map(|class| target.members(class).iter().copied());
        let example = home.into_iter().chain(members).find(|&member| !self.column_regs.parts(member).is_empty());
        let parts = example.map(|example| self.column_regs.parts(example)).unwrap_or_default();
        let mut subranges: Vec<_> = interval.subranges.iter().collect();
        subranges.sort_by_key(|sub| sub.lanes.0.trailing_zeros());
        let mut strands = Vec::new();
        for part in 0..parts.len().max(1) {
            let own = if parts.len() > 1 { parts[part].1 } else { Lanes::ALL };
            let name = |lanes: Lanes| {
                let Some(example) = example else { return String::new() };
                let mut known = self.lane_names.borrow_mut();
                known
                    .entry((example, (lanes & own).0))
                    .or_insert_with(|| lane_names(target, example, lanes & own))
                    .clone()
            };
            let lanes = subranges.iter().filter(|sub| own.overlaps(sub.lanes)).map(|sub| (name(sub.lanes), &sub.range));
            let whole =
                subranges.is_empty().then(|| (if parts.len() > 1 { name(own) } else { String::new() }, &interval.main));
            strands.extend(lanes.chain(whole).map(|(lanes, range)| Strand { part, lanes, spans: points.spans(range) }));
        }
        Track {
            kind: if home.is_some() { Kind::Assigned } else { Kind::Virtual },
            names: vec![print::reg(function, reg, SubIdx::NONE)],
            detail: if function.is_generic(reg) {
                "generic".into()
            } else {
                String::from_utf8_lossy(function.kind_name(reg)).into()
            },
            home: home.map_or(String::new(), |home| print::reg(function, home, SubIdx::NONE)),
            columns: Vec::new(),
            strands,
            parts,
            class,
        }
    }

    /// A register is live out of a block if a successor lists it.
    fn add_physical(&mut self) {
        let (function, column_regs) = (self.function, self.column_regs);
        let parts = |reg: PhysReg| if function.reserved.contains(reg) { Parts::new() } else { column_regs.parts(reg) };
        let mut found: BTreeMap<ColumnReg, Vec<PhysReg>> = BTreeMap::new();
        let named = self.insts().flat_map(|(_, inst)| function.regs(inst)).filter_map(|operand| operand.reg.phys());
        for reg in named.chain(function.blocks.iter().flat_map(|block| &block.live_ins).map(|&(reg, _)| reg)) {
            for (column_reg, _) in parts(reg) {
                let names = found.entry(column_reg).or_default();
                names.extend((!names.contains(&reg)).then_some(reg));
            }
        }
        let places: Vec<ColumnReg> = found.keys().copied().collect();
        let places_of =
            |reg: PhysReg| parts(reg).into_iter().filter_map(|(column_reg, _)| places.binary_search(&column_reg).ok());
        let accesses = |inst: InstId| {
            let operands = function.regs(inst).filter(|operand| operand.is_def() || operand.reads());
            let each = operands.flat_map(|op| op.reg.phys().into_iter().flat_map(places_of).map(move |at| (at, op)));
            each.map(|(place, op)| (place, Access::of(op.flags))).collect()
        };
        let live_out = |block: BlockId| {
            // The unwinder, and not the block, gives a landing pad its registers.
            let successors = function.blocks[block].succs.iter().map(|&successor| &function.blocks[successor]);
            let listed = successors.filter(|successor| !successor.is_landing_pad()).flat_map(|it| &it.live_ins);
            listed.flat_map(|&(reg, _)| places_of(reg)).collect()
        };
        let spans = self.scan(places.len(), live_out, accesses);
        for ((column_reg, mut regs), spans) in found.into_iter().zip(spans) {
            regs.push(column_reg.reg);
            regs.sort_by_key(|&reg| (parts(reg).len(), std::cmp::Reverse(function.target.subregs(reg).count())));
            regs.dedup();
            let names = regs.iter().map(|&reg| print::reg(function, reg, SubIdx::NONE)).collect();
            let bank = function.target.class_name(column_reg.bank).to_string();
            self.tracks
                .push(Track { parts: [(column_reg, Lanes::ALL)].into(), ..plain(Kind::Physical, names, bank, spans) });
        }
    }

    /// A slot is live from a store to the loads that it reaches.
    fn add_slots(&mut self, dominators: &Dominators) {
        let (function, count) = (self.function, self.function.frame.objects.len());
        let accesses = |inst: InstId| -> Vec<(usize, Access)> {
            let ways = [(MemFlags::LOAD, Access::Read), (MemFlags::STORE, Access::Write)];
            let slots = slot_accesses(function, inst).filter_map(|(index, flags)| match index {
                FrameIndex::Stack(id) => Some((id as usize, flags)),
                FrameIndex::Fixed(_) => None,
            });
            let each = slots.flat_map(|(id, flags)| ways.map(|(flag, way)| flags.contains(flag).then_some((id, way))));
            each.flatten().collect()
        };
        let mut by_slot = vec![Vec::new(); count];
        for &block in dominators.reverse_postorder() {
            for inst in function.insts(block) {
                let mut accesses = accesses(inst);
                accesses.sort_by_key(|&(_, access)| access != Access::Read);
                for (slot, access) in accesses {
                    by_slot[slot].push((block, access));
                }
            }
        }
        let mut live_outs: IndexVec<BlockId, Vec<usize>> = index_vec![Vec::new(); function.blocks.len()];
        let mut live = LiveBlocks::new(function);
        for (slot, accesses) in by_slot.into_iter().enumerate() {
            live.start();
            for (block, access) in accesses {
                if access == Access::Read { live.read(block) } else { live.write(block) }
            }
            live.propagate(function);
            for &block in live.live_in().iter().filter(|&&block| dominators.is_reachable(block)) {
                for &pred in &function.blocks[block].preds {
                    live_outs[pred].push(slot);
                }
            }
        }
        let spans = self.scan(count, |block| live_outs[block].clone(), accesses);
        for (id, spans) in spans.into_iter().enumerate() {
            let index = FrameIndex::Stack(id as u32);
            let (name, size) = (print::operand(function, &Operand::Frame(index)), function.frame[index].size);
            self.tracks.push(plain(Kind::Slot, vec![name], format!("{size} bytes"), spans));
        }
    }

    /// Follows `count` places backwards through each block. It marks them as the next tracks that will be added.
    fn scan(
        &mut self,
        count: usize,
        live_out: impl Fn(BlockId) -> Vec<usize>,
        accesses: impl Fn(InstId) -> Vec<(usize, Access)>,
    ) -> Vec<Vec<Span>> {
        let mut spans = vec![Vec::new(); count];
        // For each place that is needed below, the point up to which it is.
        let mut needed: BTreeMap<usize, u32> = BTreeMap::new();
        let mut is_at_end = true;
        for (line, &label) in self.lines.iter().enumerate().rev() {
            let point = 4 * line as u32;
            if std::mem::take(&mut is_at_end) {
                let block = match label {
                    Label::Block(block) => block,
                    Label::Inst(inst) => self.function.parent(inst),
                };
                needed.extend(live_out(block).into_iter().map(|place| (place, point + 4)));
            }
            let Label::Inst(inst) = label else {
                for (place, end) in std::mem::take(&mut needed) {
                    spans[place].push([point, end]);
                }
                is_at_end = true;
                continue;
            };
            let mut accesses = accesses(inst);
            accesses.sort_by_key(|&(place, access)| (access == Access::Read, place));
            accesses.dedup_by_key(|&mut (place, access)| (access == Access::Read, place));
            for (place, access) in accesses {
                self.marks[line].push((self.tracks.len() + place, 0, access != Access::Read));
                let start = point + if access == Access::EarlyWrite { 1 } else { 2 };
                match access {
                    Access::Read => _ = needed.entry(place).or_insert(start),
                    _ => spans[place].push([start, needed.remove(&place).unwrap_or(point + 3)]),
                }
            }
        }
        for spans in spans.iter_mut() {
            spans.reverse();
        }
        spans
    }
}

/// The fewest subregisters of `reg` that have `lanes`, as in `sub0+sub2`. A lane that has no name of its own, such as
/// the top half of a register, goes by the narrowest subregister around it.
fn lane_names(target: &Subtarget, reg: PhysReg, mut lanes: Lanes) -> String {
    let mut indexes: Vec<(SubIdx, Lanes)> =
        target.subregs(reg).map(|(index, _)| (index, target.sub_lanes(index))).collect();
    indexes.sort_by_key(|&(index, own)| (std::cmp::Reverse(own.0.count_ones()), target.sub_name(index).len()));
    let mut chosen = Vec::new();
    for &(index, own) in &indexes {
        if own.any() && lanes.contains(own) {
            chosen.push((own.0.trailing_zeros(), target.sub_name(index).to_string()));
            lanes &= !own;
        }
    }
    if lanes.any() {
        let around = indexes.iter().rfind(|(_, own)| own.contains(lanes));
        let name = around.map_or("the rest".to_string(), |&(index, _)| format!("part of {}", target.sub_name(index)));
        chosen.push((lanes.0.trailing_zeros(), name));
    }
    chosen.sort();
    chosen.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join("+")
}

fn plain(kind: Kind, names: Vec<String>, detail: String, spans: Vec<Span>) -> Track {
    let strands = vec![Strand { part: 0, lanes: String::new(), spans }];
    Track { kind, names, detail, home: String::new(), columns: Vec::new(), strands, parts: Parts::new(), class: None }
}

/// In the order in which a backward walk meets them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Write,
    EarlyWrite,
    Read,
}

impl Access {
    fn of(flags: RegFlags) -> Access {
        match (flags.contains(RegFlags::DEF), flags.contains(RegFlags::EARLY_CLOBBER)) {
            (true, true) => Access::EarlyWrite,
            (true, false) => Access::Write,
            (false, _) => Access::Read,
        }
    }
}

/// The first point of the line of each slot index.
struct Points(FxHashMap<Slot, u32>);

impl Points {
    fn new(function: &Function, lines: &[Label], live: &LiveIntervals) -> Points {
        let slots = lines.iter().map(|&label| match label {
            Label::Block(block) => Some(live.slots.start(block)),
            Label::Inst(inst) => live.slots.get(inst).filter(|_| !function[inst].is_inside_bundle()),
        });
        let end = function.layout.last().map(|&last| live.slots.end(last));
        Points(slots.chain([end]).zip(0..).filter_map(|(slot, line)| Some((slot?, 4 * line))).collect())
    }

    fn spans(&self, range: &LiveRange) -> Vec<Span> {
        let point = |slot: Slot| {
            let within = [slot.base(), slot.early(), slot.reg(), slot.dead()].iter().position(|&each| each == slot)?;
            Some(self.0.get(&slot.base())? + within as u32)
        };
        range.segments.iter().filter_map(|segment| Some([point(segment.start)?, point(segment.end)?])).collect()
    }
}
