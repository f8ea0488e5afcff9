//! Putting a stay and its cause into the user's words: names as the files spell them, variables, and lines of source.

use rustc_hash::FxHashMap;

use super::causes::{Choice, Obstacle, Shortage, Vacancy};
use super::spills::{self, Access, Cause, Holder, Site};
use super::stays::Stay;
use super::{Allocation, MirFile};
use crate::mir::print::{self, Label};
use crate::mir::{FrameIndex, Function, InstId, Operand, SymbolKind, VReg};
use crate::target::{PhysReg, SubIdx};
use crate::verify::equivalence::Held;
use crate::workflow::debug_info::{self, SourceLine, Variable};
use crate::workflow::lines::{Point, block_of};
use crate::workflow::table::counted;
use crate::workflow::variables::{Home, Variables};

/// How far an instruction without a location looks for one, each way.
const REACH: usize = 64;
/// How many registers a sentence names.
const LISTED: usize = 8;

pub struct Describer<'d, 'f> {
    allocation: &'d Allocation<'f>,
    file: Option<&'d MirFile<'d>>,
    /// Of BEFORE and AFTER. llc takes the debug instructions out while it allocates, so either may lack them.
    variables: [Option<Variables<'f>>; 2],
    names: FxHashMap<(VReg, Option<InstId>), Option<String>>,
    /// The lines of the source that have come up since this was last emptied.
    pub lines: Vec<SourceLine>,
}

/// `%7`, as the file has it.
pub fn spelling(function: &Function, reg: VReg) -> String {
    match function.vregs[reg].spelling {
        "" => reg.to_string(),
        spelling => format!("%{spelling}"),
    }
}

impl<'d, 'f> Describer<'d, 'f> {
    pub fn new(allocation: &'d Allocation<'f>, file: Option<&'d MirFile>) -> Self {
        let variables = [allocation.before, allocation.after].map(Variables::new);
        Describer { allocation, file, variables, names: FxHashMap::default(), lines: Vec::new() }
    }

    /// The variables of the value that `stays` hold, and where it is computed.
    pub fn provenance(&self, stays: &[&Stay]) -> (Vec<Variable>, Option<SourceLine>) {
        let held = stays.iter().flat_map(|stay| stay.contents.iter().map(|&(held, _)| held).chain([stay.value]));
        let own = held.filter(|held| held.reg == stays[0].value.reg);
        let reads = own.filter_map(|held| Some((Home::Virtual(held.reg), held.reader?)));
        let old = self.variables[0].as_ref().map(|variables| variables.read_by(reads)).unwrap_or_default();
        let mut variables = old.variables;
        if let Some(known) = self.variables[1].as_ref().filter(|_| variables.is_empty()) {
            let loads = stays.iter().flat_map(|stay| &stay.accesses).filter(|access| access.loads);
            variables =
                known.read_by(loads.map(|load| (Home::Frame(FrameIndex::Stack(load.slot)), load.inst))).variables;
        }
        let mut lines = old.defs.iter().flat_map(|&def| debug_info::lines_of(self.allocation.before, def));
        (variables, lines.next())
    }

    /// The variable of `value`, which is in `reg` at `point`.
    pub fn variable(&mut self, value: Held, reg: PhysReg, point: Point) -> Option<String> {
        let (Allocation { after, lines, .. }, [old, new]) = (self.allocation, &self.variables);
        let find = || {
            let read = value.reader.map(|reader| (Home::Virtual(value.reg), reader));
            let early = old.as_ref().and_then(|old| old.read_by(read).variables.into_iter().next());
            Some(early.or_else(|| new.as_ref()?.below(Home::of(after, reg)?, lines.label_at(point)))?.name)
        };
        self.names.entry((value.reg, value.reader)).or_insert_with(find).clone()
    }

    /// Spill code has no location. A store belongs with the instruction above it, and all else with the one below.
    fn site(&mut self, point: Point, looks_up: bool) -> Site {
        let Allocation { after, lines, frequencies, .. } = self.allocation;
        let (label, index) = (lines.label_at(point), point / 4);
        let (block, inst) = (block_of(after, label), if let Label::Inst(inst) = label { Some(inst) } else { None });
        let (above, below) = lines.labels.split_at(index as usize + 1);
        let as_inst = |label: &Label| if let Label::Inst(inst) = *label { Some(inst) } else { None };
        let own = |inst: InstId| Some(debug_info::lines_of(after, inst)).filter(|lines| !lines.is_empty());
        let up = || above.iter().rev().map_while(as_inst).take(REACH).find_map(own);
        let down = || inst.into_iter().chain(below.iter().map_while(as_inst)).take(REACH).find_map(own);
        let found =
            self.variables[1].as_ref().and_then(|_| if looks_up { up().or_else(down) } else { down().or_else(up) });
        let source = found.as_ref().map(|lines| lines[0].clone());
        self.lines.extend(found.into_iter().flatten());
        let label_offset = after.blocks[block].source_offset;
        let offset = inst.map_or(label_offset, |inst| Some(after[inst].source_offset));
        let spelled = self.file.zip(label_offset).and_then(|(file, offset)| file.block_at(offset));
        Site {
            block: spelled.map_or_else(|| format!("bb.{}", block.raw()), str::to_string),
            opcode: inst.map(|inst| after.target.opcode_name(after[inst].opcode)),
            loop_depth: self.allocation.depths[block],
            frequency: frequencies[block],
            source,
            mir_line: self.file.zip(offset).map(|(file, offset)| file.line_at(offset)),
            index,
        }
    }

    /// All of a stay but its evidence.
    fn stay(&mut self, stay: &Stay, cause: Cause, reason: String) -> spills::Stay {
        let mut accesses = Vec::new();
        for access in &stay.accesses {
            let (kind, cost) = self.allocation.overhead(access);
            let site = self.site(self.allocation.lines.point(access.inst), !access.loads);
            accesses.push(Access { kind: kind.word(), cost, site });
        }
        accesses.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let cost = accesses.iter().map(|access| access.cost).sum();
        let (at, holders, free, needs_saving, forced_at) = Default::default();
        spills::Stay { cost, cause, reason, at, holders, free, needs_saving, accesses, forced_at }
    }

    fn name(&self, reg: PhysReg) -> String {
        print::reg(self.allocation.after, reg, SubIdx::NONE)
    }

    pub fn avoidable(&mut self, stay: &Stay, vacancy: Option<(Vacancy, PhysReg)>) -> spills::Stay {
        let free: Vec<String> = vacancy.iter().map(|&(_, reg)| self.name(reg)).collect();
        let reason = match vacancy {
            None => "Nothing depends on this spill code, and the function is proved without it.".to_string(),
            Some((vacancy, _)) => {
                let state = if vacancy == Vacancy::Own { "holds nothing else" } else { "is free" };
                let price = if vacancy == Vacancy::CalleeSaved { " The prologue would have to save it." } else { "" };
                format!(
                    "{} {state} for the whole stay, and the function is proved with the value there.{price}",
                    free[0]
                )
            }
        };
        let needs_saving = matches!(vacancy, Some((Vacancy::CalleeSaved, _)));
        spills::Stay { free, needs_saving, ..self.stay(stay, Cause::Avoidable, reason) }
    }

    /// A register is free, but the value could not be shown to do without its slot.
    pub fn unproved(&mut self, stay: &Stay, reg: Option<PhysReg>, failure: Option<&str>) -> spills::Stay {
        let free: Vec<String> = reg.iter().map(|&reg| self.name(reg)).collect();
        let start = free.first().map_or("No value depends on the slot".to_string(), |reg| format!("{reg} is free"));
        let reason = match failure {
            Some(failure) => format!("{start}, but the function is not proved without the spill code: {failure}."),
            None => format!("{start}, but an instruction that uses the slot has no form that takes that register."),
        };
        spills::Stay { free, ..self.stay(stay, Cause::Constraint, reason) }
    }

    pub fn forced(&mut self, stay: &Stay, choice: &Choice, obstacle: &Obstacle) -> spills::Stay {
        let (Allocation { before, after, .. }, Shortage { point, call, registers }) =
            (self.allocation, &obstacle.shortage);
        let (class, at) = (after.target.class_name(choice.class), self.site(*point, false));
        let (mut holders, mut free) = (Vec::new(), Vec::new());
        for &(reg, taken) in registers {
            let Some(taken) = taken else {
                free.push(self.name(reg));
                continue;
            };
            let variable = taken.value.and_then(|value| self.variable(value, taken.reg, *point));
            let value = taken.value.map(|value| spelling(before, value.reg));
            let register = self.name(if value.is_some() { taken.reg } else { reg });
            holders.push(Holder { register, value, variable });
        }
        let kind = if obstacle.forbidden.is_empty() { "its bank".to_string() } else { format!("class {class}") };
        let block = at.opcode.map(|_| format!(" in {}", at.block));
        let place = at.source.as_ref().map(|line| format!(" ({line})")).or(block).unwrap_or_default();
        let count = registers.len();
        let state = match holders.len() {
            1 if count == 1 => "it is taken".to_string(),
            taken if taken == count => format!("all {count} are taken"),
            taken if taken + choice.width > count => format!("{taken} are taken, where it needs {}", choice.width),
            taken if choice.width > 1 => format!("of the {} that are free there no tuple stays free", count - taken),
            taken if taken + 1 == count => format!("{} is free there, but not for the whole stay", free[0]),
            taken => format!("{} are free there, but none for the whole stay", count - taken),
        };
        let supply = format!("{} of {kind}", counted(count, "register"));
        let mut reason = match *call {
            Some(call) if count == 0 => format!("{}{place} preserves no register of {kind}.", callee(after, call)),
            Some(call) => format!("{}{place} preserves {supply}, and {state}.", callee(after, call)),
            None => {
                let point = at.opcode.map_or(format!("the top of {}", at.block), str::to_string);
                format!("The pressure is highest at {point}{place}. It may have {supply}, and {state}.")
            }
        };
        let (mut cause, mut forced_at) =
            (if call.is_some() { Cause::Call } else { Cause::Pressure }, at.source.clone());
        if !obstacle.forbidden.is_empty() {
            (cause, free) = (Cause::Constraint, obstacle.forbidden.iter().map(|&reg| self.name(reg)).collect());
            let more = if free.len() > LISTED { format!(" and {} more", free.len() - LISTED) } else { String::new() };
            let listed = free[..free.len().min(LISTED)].join(", ") + &more;
            let verb = if free.len() == 1 { "is" } else { "are" };
            let mut rule = match choice.width {
                1 => format!("{listed} {verb} free, but not in class {class}."),
                width => format!("{listed} are free, but no {width} of them make a tuple of class {class}."),
            };
            if let Some((inst, index)) = obstacle.narrowing {
                let (opcode, lines) =
                    (before.target.opcode_name(before[inst].opcode), debug_info::lines_of(before, inst));
                let place = lines.first().map_or(String::new(), |line| format!(" ({line})"));
                rule += &format!(" Operand {index} of {opcode}{place} demands that.");
                forced_at = lines.first().cloned().or(forced_at);
                self.lines.extend(lines);
            }
            reason = format!("{rule} {reason}");
        }
        spills::Stay { at: Some(at), holders, free, forced_at, ..self.stay(stay, cause, reason) }
    }
}

/// `The call of puts`, to open a sentence.
fn callee(function: &Function, call: InstId) -> String {
    let named = function.ops(call).iter().find_map(|operand| match *operand {
        Operand::Symbol(symbol) => match &function.symbols[symbol].kind {
            SymbolKind::Global(name) | SymbolKind::External(name) | SymbolKind::Assembler(name) => Some(name),
            _ => None,
        },
        _ => None,
    });
    named.map_or("The call".to_string(), |name| format!("The call of {name}"))
}
