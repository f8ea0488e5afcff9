//! Which virtual registers need a dedicated register, and which of them may have the same one in turn.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::analysis::live::LiveIntervals;
use crate::mir::{Function, InstId, Reg, RegOperand, VReg};
use crate::regalloc::execution_mask::{is_per_lane, mask_write};
use crate::target::{MaskWrite, Meaning, Opcode, SubIdx, Tiles};

/// How far a configuration of the tiles reaches. That is llc's choice, as its passes fill in the shapes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Configurations {
    /// When optimizing, all instructions that load one load the same.
    OneForAll,
    /// At `-O0` each loads its own, for the tiles that follow in its block.
    Local,
}

/// A number of rows or columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Constant(i64),
    In(Reg, SubIdx),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The shape is `None` if nothing defines it.
    Tile {
        shape: Option<[Extent; 2]>,
        configuration: Option<InstId>,
    },
    WholeWave,
    /// A whole-wave section names it, but it is an ordinary value that crosses blocks. So lanes that have left a loop
    /// or a branch may be keeping it where the wave's flow graph calls it dead.
    Exclusive,
}

impl Kind {
    /// Whether two values that are never live together may have one register.
    pub fn can_follow(self, other: Kind) -> bool {
        match (self, other) {
            (Kind::Tile { shape: a, configuration: x }, Kind::Tile { shape: b, configuration: y }) => {
                a == b || a.is_none() || b.is_none() || x != y && x.is_some() && y.is_some()
            }
            _ => self == Kind::WholeWave && other == Kind::WholeWave,
        }
    }
}

/// The virtual registers that need a dedicated register.
pub fn members(function: &Function) -> FixedBitSet {
    let mut members = FixedBitSet::with_capacity(function.vregs.len());
    let tile = function.target.tiles().map(|tiles| tiles.class);
    for (reg, info) in function.vregs.iter_enumerated() {
        if function.class_of(reg).is_some_and(|class| info.flags != 0 || Some(class) == tile) {
            members.insert(reg.index());
        }
    }
    if !members.is_clear() {
        // `registers:` may list some that the code no longer names.
        let named = function.all_insts().filter(|&inst| !function[inst].opcode.is_debug());
        let named = named.flat_map(|inst| function.regs(inst)).filter_map(|operand| operand.reg.virt());
        members = named.map(VReg::index).filter(|&reg| members.contains(reg)).collect();
        members.grow(function.vregs.len());
    }
    for head in whole_wave_sections(function) {
        let named = function.bundle(head).filter(|&inst| !function[inst].opcode.is_debug());
        let named = named.flat_map(|inst| function.regs(inst)).filter_map(|operand| operand.reg.virt());
        members.extend(named.filter(|&reg| is_per_lane(function, reg)).map(VReg::index));
    }
    members
}

/// The bundles that run with all lanes switched on for a moment. Such a section never leaves its block.
fn whole_wave_sections(function: &Function) -> Vec<InstId> {
    let mut found = Vec::new();
    let Some(mask) = function.target.execution_mask() else { return found };
    for &block in &function.layout {
        let mut section: Option<Vec<InstId>> = None;
        for head in function.heads(block) {
            match mask_write(function, head, mask) {
                None => section.iter_mut().for_each(|inside| inside.push(head)),
                Some(MaskWrite::EntersWholeWave) => _ = section.get_or_insert_default(),
                Some(MaskWrite::Replaces) => found.extend(section.take().into_iter().flatten()),
                // A shader that starts by switching all lanes on never puts the mask back.
                Some(_) => section = None,
            }
        }
    }
    found
}

pub struct Kinds {
    /// Those that cannot be spilled come first, and otherwise they are in the order in which they start.
    pub all: Vec<(VReg, Kind)>,
}

impl Kinds {
    pub fn new(function: &Function, live: &LiveIntervals, configurations: Configurations) -> Kinds {
        let tiles = function.target.tiles();
        let shapes = tiles.map(|tiles| tile_kinds(function, live, tiles, configurations)).unwrap_or_default();
        let kind = |reg: VReg| match tiles {
            Some(_) => shapes.get(&reg).copied().unwrap_or(Kind::Tile { shape: None, configuration: None }),
            None if function.vregs[reg].flags != 0 || live[reg].main.is_empty() => Kind::WholeWave,
            None if live.sole_block(&live[reg].main).is_some() => Kind::WholeWave,
            None => Kind::Exclusive,
        };
        let mut all: Vec<_> = members(function).ones().map(VReg::new).map(|reg| (reg, kind(reg))).collect();
        all.sort_by_key(|&(reg, kind)| {
            let is_narrow = function.class_of(reg).is_some_and(|class| function.target.class_bits(class) <= 32);
            (kind == Kind::WholeWave && is_narrow, live[reg].main.segments.first().map(|first| first.start))
        });
        Kinds { all }
    }
}

/// Takes each tile's shape from the instruction that computes it, and hands it on along copies.
fn tile_kinds(
    function: &Function,
    live: &LiveIntervals,
    tiles: Tiles,
    configurations: Configurations,
) -> FxHashMap<VReg, Kind> {
    let as_tile = |operand: &RegOperand| operand.reg.virt().filter(|&reg| function.class_of(reg) == Some(tiles.class));
    let (mut kinds, mut pending) = (FxHashMap::default(), Vec::new());
    for &block in &function.layout {
        let mut configuration = None;
        for inst in function.insts(block) {
            if function[inst].opcode == tiles.configure && configurations == Configurations::Local {
                configuration = Some(inst);
            }
            let Some(result) = function.regs(inst).next().filter(|first| first.is_def()).and_then(as_tile) else {
                continue;
            };
            if let Some(operands) = function.target.tile_shape_operands(function[inst].opcode) {
                let shape = Some(operands.map(|index| extent(function, live, function.reg_op(inst, index))));
                kinds.entry(result).or_insert(Kind::Tile { shape, configuration });
                pending.push(result);
            }
        }
    }
    while let Some(reg) = pending.pop() {
        let copies = live.mentions.candidates(function, reg).filter(|&inst| function[inst].opcode == Opcode::COPY);
        for other in copies.flat_map(|copy| function.regs(copy)).filter_map(as_tile) {
            if !kinds.contains_key(&other) {
                kinds.insert(other, kinds[&reg]);
                pending.push(other);
            }
        }
    }
    kinds
}

/// Follows `operand` back through copies, to a constant if it can.
fn extent(function: &Function, live: &LiveIntervals, operand: RegOperand) -> Extent {
    let (mut reg, mut sub) = (operand.reg, operand.sub);
    let sole_def = |reg: VReg| {
        let mut values = live[reg].main.used_values();
        values.next().filter(|_| values.next().is_none()).and_then(|(_, def)| live.slots.inst_at(def))
    };
    // Copies in unreachable code may form a circle.
    for _ in 0..function.vregs.len() {
        let Some(def) = reg.virt().and_then(sole_def) else { break };
        if let Some(Meaning::Constant(value)) = function.target.meaning(&function.view(def)) {
            return Extent::Constant(value);
        }
        if function[def].opcode != Opcode::COPY || function.reg_op(def, 0).sub.is_some() {
            break;
        }
        let source = function.reg_op(def, 1);
        if source.reg.virt().and_then(sole_def).is_none() {
            break;
        }
        (reg, sub) = (source.reg, if sub.is_some() { function.target.compose(source.sub, sub) } else { source.sub });
    }
    Extent::In(reg, sub)
}
