//! A function as lines that say nothing of the names of its registers, slots and blocks.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::analysis::{Frequencies, edge_probabilities};
use crate::mir::{
    BlockId, FrameIndex, Function, InstId, MaskRef, Operand, Reg, RegFlags, RegOperand, SymbolKind, TextKind, print,
};
use crate::target::{Opcode, Props};
use crate::workflow::overhead::{self, Overhead, Stats};
use crate::workflow::variables::Variables;

pub struct Listing<'l> {
    pub function: &'l Function<'l>,
    pub lines: Vec<Line>,
    pub stats: Stats,
    frequencies: Frequencies,
    variables: OnceCell<Option<Variables<'l>>>,
}

pub struct Line {
    pub block: BlockId,
    /// `None` for the label of `block`.
    pub inst: Option<InstId>,
    pub overhead: Option<Overhead>,
    /// A hash of what no renaming changes, here or elsewhere.
    pub shape: u64,
}

impl<'l> Listing<'l> {
    pub fn new(function: &'l Function<'l>) -> Listing<'l> {
        let (frequencies, mut lines, mut stats) = (overhead::frequencies(function), Vec::new(), Stats::default());
        for &block in &function.layout {
            lines.push(Line { block, inst: None, overhead: None, shape: 0 });
            for inst in function.insts(block).filter(|&inst| is_shown(function, inst)) {
                let overhead = Overhead::of(function, inst);
                if let Some(overhead) = overhead {
                    stats.add(overhead, frequencies[block]);
                }
                lines.push(Line { block, inst: Some(inst), overhead, shape: shape(function, inst, overhead) });
            }
        }
        Listing { function, lines, stats, frequencies, variables: OnceCell::new() }
    }

    /// The block of the first of `lines` or, if there are none, of the line before them.
    pub fn block_at(&self, lines: &Range<usize>) -> BlockId {
        let position = if lines.is_empty() { lines.start.saturating_sub(1) } else { lines.start };
        self.lines.get(position).map_or(BlockId::new(0), |line| line.block)
    }

    pub fn frequency(&self, block: BlockId) -> f32 {
        if self.lines.is_empty() { 1.0 } else { self.frequencies[block] }
    }

    /// Without what is long and seldom matters, but with the variable that spill code or a copy moves.
    pub fn text(&self, line: &Line) -> String {
        let Some(inst) = line.inst else {
            let edges = edge_probabilities(self.function, line.block);
            let edges = edges.map(|(next, share)| format!(" {next}({:.1}%)", 100.0 * share)).collect::<String>();
            return format!("bb.{}:{}{edges}", line.block.raw(), if edges.is_empty() { "" } else { " to" });
        };
        let text = print::inst(self.function, inst);
        let endings = [" :: (", ", debug-instr-number ", ", debug-location "];
        let implicit = (!self.function.desc(inst).is(Props::CALL | Props::RETURN)).then_some(", implicit");
        let end =
            endings.into_iter().chain(implicit).filter_map(|ending| text.find(ending)).min().unwrap_or(text.len());
        let variables =
            line.overhead.and_then(|_| self.variables.get_or_init(|| Variables::new(self.function)).as_ref());
        let variable = variables.and_then(|variables| variables.moved_by(inst));
        text[..end].replace("renamable $", "$").replace("killed $", "$").replace("killed %", "%")
            + &variable.map_or(String::new(), |variable| format!("  ; {}", variable.name))
    }
}

/// Whether `inst` does anything, other than carry debug information or liveness.
pub fn is_shown(function: &Function, inst: InstId) -> bool {
    let opcode = function[inst].opcode;
    let is_identity = |(to, from): (RegOperand, RegOperand)| (to.reg, to.sub) == (from.reg, from.sub);
    let is_idle_copy = opcode == Opcode::COPY && overhead::copied(function, inst).is_some_and(is_identity);
    !(opcode.is_debug() || [Opcode::KILL, Opcode::BUNDLE, Opcode::CFI_INSTRUCTION].contains(&opcode) || is_idle_copy)
}

/// Whether operand `index` belongs to what `inst` does. The others are implicit, and only keep the liveness of
/// super-registers right, so that they come and go with the kill flags.
pub fn is_essential(function: &Function, inst: InstId, index: usize) -> bool {
    let Some(operand) = function.ops(inst)[index].as_reg().filter(|operand| operand.is_implicit()) else { return true };
    let desc = function.desc(inst);
    let listed = if operand.is_def() { desc.implicit_defs() } else { desc.implicit_uses() };
    let is_first = || {
        let mut earlier = function.ops(inst)[..index].iter().filter_map(Operand::as_reg);
        !earlier.any(|other| other.is_implicit() && (other.reg, other.is_def()) == (operand.reg, operand.is_def()))
    };
    let is_listed = operand.reg.phys().is_none_or(|reg| listed.contains(&reg));
    (is_listed || function.is_unknown(inst) || desc.is(Props::CALL | Props::RETURN)) && is_first()
}

pub fn essential_operands<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = (usize, &'f Operand)> {
    function.ops(inst).iter().enumerate().filter(move |&(index, _)| is_essential(function, inst, index))
}

fn shape(function: &Function, inst: InstId, overhead: Option<Overhead>) -> u64 {
    let (desc, hasher) = (function.desc(inst), &mut DefaultHasher::new());
    let address = laid_out_address(function, inst, overhead);
    (function.opcode_name(inst), overhead.map(Overhead::word)).hash(hasher);
    for (index, operand) in essential_operands(function, inst) {
        std::mem::discriminant(operand).hash(hasher);
        match operand {
            Operand::Imm(_) if address.contains(&index) => {}
            Operand::Reg(operand) => {
                let is_convention = desc.is(Props::CALL | Props::RETURN) && index >= desc.operands().len();
                let is_fixed = match operand.reg {
                    Reg::Phys(reg) => {
                        function.reserved.contains(reg)
                            || function.is_unknown_reg(reg)
                            || is_convention && !operand.is(RegFlags::RENAMABLE)
                    }
                    other => other == Reg::None,
                };
                (operand.is_def(), is_fixed.then(|| operand.reg.phys().map(|reg| function.reg_name(reg)))).hash(hasher);
            }
            _ => hash_content(function, operand, hasher),
        }
    }
    hasher.finish()
}

/// The operands that hold the offset of a spill slot in place of its name.
fn laid_out_address(function: &Function, inst: InstId, overhead: Option<Overhead>) -> Range<usize> {
    match overhead.filter(|_| !function.ops(inst).iter().any(|operand| matches!(operand, Operand::Frame(_)))) {
        Some(Overhead::Spill | Overhead::Reload) => 0..usize::MAX,
        Some(Overhead::Fold { .. }) => {
            let start = function.target.folds_into(function[inst].opcode).next().map(|fold| usize::from(fold.operand));
            start.map_or(0..0, |start| start..start + function.target.address_len())
        }
        _ => 0..0,
    }
}

/// Hashes what an operand stands for, and not its number.
fn hash_content(function: &Function, operand: &Operand, hasher: &mut DefaultHasher) {
    match *operand {
        Operand::Imm(value) => value.hash(hasher),
        Operand::Frame(index) if !overhead::is_spill_slot(function, index) => {
            let object = &function.frame[index];
            (object.size, matches!(index, FrameIndex::Fixed(_)).then_some(object.offset)).hash(hasher);
        }
        Operand::RegMask(MaskRef::Named(mask)) if usize::from(mask.0) >= function.target.mask_names().count() => {
            print::operand(function, operand).hash(hasher)
        }
        Operand::RegMask(mask) => function.mask(mask).hash(hasher),
        Operand::Cfi(directive) => function.cfi[directive].hash(hasher),
        Operand::Text(kind, text) if kind != TextKind::Metadata => function.texts[text].hash(hasher),
        Operand::Symbol(symbol) => {
            let symbol = &function.symbols[symbol];
            (symbol.offset, function.direct_flag_name(symbol), symbol.bit_flags).hash(hasher);
            match &symbol.kind {
                SymbolKind::Constant(index) => {
                    function.tables.constants.get(*index as usize).map(|constant| &constant.value).hash(hasher);
                }
                SymbolKind::JumpTable(_) => {}
                SymbolKind::Flagged(inner) => hash_content(function, inner, hasher),
                named => named.hash(hasher),
            }
        }
        _ => {}
    }
}
