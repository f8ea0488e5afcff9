//! Changing the code to what the timelines say. A cut variable gets one new name for each register that it has had.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::moves::{self, Move, Transfer};
use super::timeline::{Action, Source, Timeline};
use crate::analysis::points::Position;
use crate::mir::{Diagnostic, FrameIndex, Function, InstId, Operand, RegFlags, VReg};
use crate::regalloc::greedy::lanes;
use crate::regalloc::greedy::ranges::Assignment;
use crate::regalloc::greedy::spill::Memory;
use crate::regalloc::greedy::variables::{AccessId, Layout};
use crate::regalloc::rematerialize::{self, Recipe};
use crate::regalloc::spill_code;
use crate::target::{ClassId, Lanes, Opcode, PhysReg, SubIdx};

pub struct Editor<'e, 'a> {
    pub function: &'e mut Function<'a>,
    pub layout: &'e Layout,
    pub assignment: &'e Assignment,
    pub moves: Vec<(Position, Move)>,
    memory: Memory,
    /// Those of the variable at hand.
    names: Vec<(PhysReg, VReg)>,
    /// The instructions in which a variable is to become an address.
    folds: Vec<(InstId, VReg, Source)>,
    unneeded: Vec<InstId>,
}

impl<'e, 'a> Editor<'e, 'a> {
    pub fn new(function: &'e mut Function<'a>, layout: &'e Layout, assignment: &'e Assignment, memory: Memory) -> Self {
        let (moves, folds, unneeded) = Default::default();
        Editor { function, layout, assignment, moves, memory, names: Vec::new(), folds, unneeded }
    }

    pub fn slot(&mut self, variable: VReg) -> FrameIndex {
        self.memory.slot(self.function, variable, (SubIdx::NONE, self.assignment.variables.all[variable].class))
    }

    /// The virtual register that stands for `variable`, the last to have been applied, in `reg`.
    pub fn name(&mut self, variable: VReg, reg: PhysReg) -> VReg {
        if let Some(&(_, name)) = self.names.iter().find(|&&(named, _)| named == reg) {
            return name;
        }
        let (name, whole) = (self.function.clone_vreg(variable), &self.assignment.variables.all[variable]);
        self.function.vregs[name].hint = reg.into();
        if !self.function.target.class_contains(whole.class, reg) {
            let allows =
                |&id: &AccessId| self.function.target.class_contains(self.assignment.variables.accesses[id].class, reg);
            let class = self.assignment.class_for(self.function, variable, whole.access_ids().filter(allows));
            self.function.set_class(name, class);
        }
        self.names.push((reg, name));
        name
    }

    fn class(&self, name: VReg) -> ClassId {
        self.function.class_of(name).expect("every variable has a class")
    }

    pub fn apply(&mut self, timeline: &mut Timeline) -> Result<(), Diagnostic> {
        let (variable, variables) = (timeline.variable, &self.assignment.variables);
        self.names.clear();
        let (first, reloaded) = (variables.of(variable)[0].inst, self.lanes_reloaded(timeline));
        for event in timeline.events.iter().filter(|event| !event.action.is_idle()) {
            let origin = self.layout.points.inst(event.at).unwrap_or(first);
            match event.action {
                Action::MayStore { from: Some(reg), is_chosen: true } if variables.all[variable].is_narrow => {
                    let name = self.name(variable, reg);
                    self.transfer_pieces((variable, reloaded), name, (event.at, origin), true)?;
                }
                Action::MayStore { from: Some(reg), is_chosen: true } => {
                    let (name, slot) = (self.name(variable, reg), self.slot(variable));
                    let class = self.class(name);
                    let store = spill_code::spill(self.function, name.into(), class, slot, false, origin)?;
                    self.moves.push((event.at, Move::Store(store)));
                }
                Action::Fill { reg, source, is_needed: true } => {
                    self.fill((variable, timeline.lanes_filled(event.at)), (event.at, origin), reg, source)?;
                    if let (Source::Constant(_), Some(&(_, Move::Fill(inst)))) = (source, self.moves.last()) {
                        for input in rematerialize::inputs(self.function, inst).filter(|&it| variables.all[it].is_cut) {
                            timeline.feeds.entry(input).or_default().push((event.at, inst));
                        }
                    }
                }
                Action::Feed { inst, reg } => {
                    let name = self.name(variable, reg);
                    for operand in self.function.mentions_mut(inst, variable) {
                        operand.reg = name.into();
                    }
                }
                Action::Write { access, is_disposable: true, is_needed: false, .. } => {
                    self.unneeded.push(variables.accesses[access].inst);
                    timeline.unneeded.grow_and_insert(variables.accesses[access].inst.index());
                }
                Action::Read { access, source: Source::Register(reg) }
                | Action::Write { access, reg: Some(reg), .. } => {
                    let name = self.name(variable, reg);
                    for inst in self.function.bundle(variables.accesses[access].inst).collect::<SmallVec<[_; 4]>>() {
                        for operand in self.function.mentions_mut(inst, variable) {
                            operand.reg = name.into();
                        }
                    }
                }
                Action::Read { access, source } => self.folds.push((variables.accesses[access].inst, variable, source)),
                Action::Write { access, .. } if !variables.accesses[access].reads => {
                    self.folds.push((variables.accesses[access].inst, variable, Source::Slot));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn fill(
        &mut self,
        (variable, wanted): (VReg, Lanes),
        (gap, origin): (Position, InstId),
        reg: PhysReg,
        source: Source,
    ) -> Result<(), Diagnostic> {
        let to = self.name(variable, reg);
        let inst = match source {
            Source::Register(from) => {
                let from = self.name(variable, from);
                let subs = lanes::to_copy(self.function, &self.assignment.variables.all[variable], gap, wanted);
                self.moves.extend(subs.into_iter().map(|sub| (gap, Move::Copy(Transfer { to, from, sub, origin }))));
                return Ok(());
            }
            Source::Slot if self.assignment.variables.all[variable].is_narrow => {
                return self.transfer_pieces((variable, wanted), to, (gap, origin), false);
            }
            Source::Slot => {
                let (slot, class) = (self.slot(variable), self.class(to));
                spill_code::reload(self.function, to.into(), class, slot, origin)?
            }
            Source::Constant(def) => self.repeat(def, to, gap),
        };
        self.moves.push((gap, Move::Fill(inst)));
        Ok(())
    }

    /// The only ones that a variable in pieces needs to store.
    fn lanes_reloaded(&self, timeline: &Timeline) -> Lanes {
        let variable = &self.assignment.variables.all[timeline.variable];
        let events = timeline.events.iter().take_while(|_| variable.is_narrow);
        let reloads = events.filter(|event| event.action.reads_slot());
        reloads.flat_map(|event| lanes::live_groups(variable, event.at, timeline.lanes_filled(event.at))).collect()
    }

    /// Stores from `name` the pieces of `variable` that are live at `gap` and `wanted`, or reloads them there.
    fn transfer_pieces(
        &mut self,
        (variable, wanted): (VReg, Lanes),
        name: VReg,
        (gap, origin): (Position, InstId),
        stores: bool,
    ) -> Result<(), Diagnostic> {
        let live: Lanes = lanes::live_groups(&self.assignment.variables.all[variable], gap, wanted).collect();
        let target = self.function.target.target;
        let mut flags = if stores { RegFlags::empty() } else { RegFlags::DEF | RegFlags::UNDEF };
        let pieces = self.memory.pieces[&variable].iter().filter(|(sub, _)| live.overlaps(target.sub_lanes(*sub)));
        for (sub, class) in pieces.copied().collect::<Vec<_>>() {
            let slot = self.memory.slot(self.function, variable, (sub, class));
            let inst = spill_code::transfer_part(self.function, (name, sub, class), flags, slot, origin)?;
            self.moves.push((gap, if stores { Move::Store(inst) } else { Move::Fill(inst) }));
            flags -= RegFlags::UNDEF;
        }
        Ok(())
    }

    /// An instruction that computes into `name` what `def` does, and may stand at `gap`.
    fn repeat(&mut self, def: InstId, name: VReg, gap: Position) -> InstId {
        let operands = SmallVec::<[Operand; 8]>::from_slice(self.function.ops(def));
        let recipe = Recipe::choose(self.function, def, &operands, |reg| self.assignment.matrix.is_named_at(reg, gap));
        let inst = recipe.expect("a constant has a form that clobbers nothing").build(self.function, def, &operands);
        for operand in self.function.regs_mut(inst).filter(|operand| operand.is_def()) {
            operand.flags.set(RegFlags::DEAD, operand.reg.virt().is_none());
            operand.reg = operand.reg.virt().map_or(operand.reg, |_| name.into());
        }
        inst
    }

    /// Makes the changes that add or remove instructions.
    pub fn commit(mut self) -> Result<(), Diagnostic> {
        moves::insert(self.function, &self.layout.points, std::mem::take(&mut self.moves))?;
        let mut replacements = FxHashMap::default();
        for (original, variable, source) in std::mem::take(&mut self.folds) {
            let old = replacements.get(&original).copied().unwrap_or(original);
            let new = self.fold(old, variable, source)?;
            spill_code::replace(self.function, old, new);
            replacements.insert(original, new);
        }
        for inst in self.unneeded {
            self.function.remove(inst);
        }
        Ok(())
    }

    fn fold(&mut self, inst: InstId, variable: VReg, source: Source) -> Result<InstId, Diagnostic> {
        let operands = self.function.operands_naming(inst, variable);
        let folded = match source {
            Source::Constant(load) => spill_code::fold_load(self.function, inst, &operands, load),
            _ if self.function[inst].opcode == Opcode::COPY => return self.fold_copy(inst, variable, operands[0] == 0),
            _ => {
                let slot = self.slot(variable);
                spill_code::fold(self.function, inst, &operands, slot)
            }
        };
        folded.ok_or_else(|| self.function.error_at(inst, format!("{variable} cannot be folded into this instruction")))
    }

    fn fold_copy(&mut self, copy: InstId, variable: VReg, stores: bool) -> Result<InstId, Diagnostic> {
        let (other, slot) = (self.function.reg_op(copy, stores.into()).reg, self.slot(variable));
        let class = other.virt().map_or(self.assignment.variables.all[variable].widest, |other| self.class(other));
        match stores {
            true => spill_code::spill(self.function, other, class, slot, false, copy),
            false => spill_code::reload(self.function, other, class, slot, copy),
        }
    }
}
