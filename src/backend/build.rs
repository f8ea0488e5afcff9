//! Making instructions from the target's templates, and the blocks that hold them.

use smallvec::SmallVec;

use crate::mir::{Block, BlockId, Cfi, Function, InstFlags, InstId, Operand, Place, Reg, RegFlags, RegOperand, TextId};
use crate::target::{Inherited, Opcode, Part, SubIdx, Template};

type Operands = SmallVec<[Operand; 12]>;

fn operand(function: &Function, old: InstId, part: Part) -> Operand {
    let named = |reg, flags| Operand::reg(reg, SubIdx::NONE, flags);
    match part {
        Part::Old(index) => function.ops(old)[index],
        Part::Renamed(index, reg) if function.reg_op(old, index).reg == Reg::Phys(reg) => function.ops(old)[index],
        Part::Renamed(index, reg) => named(reg, function.reg_op(old, index).flags - RegFlags::RENAMABLE),
        Part::Def(reg) => Operand::def(reg),
        Part::Use(reg) => named(reg, RegFlags::empty()),
        Part::Kill(reg) => named(reg, RegFlags::KILL),
        Part::Undef(reg) => named(reg, RegFlags::UNDEF),
        Part::ImplicitDef(reg) => named(reg, RegFlags::DEF | RegFlags::IMPLICIT),
        Part::Imm(value) => Operand::Imm(value),
        Part::NoReg => Operand::reg(Reg::None, SubIdx::NONE, RegFlags::empty()),
    }
}

/// The template's operands, with the implicit ones that `inherited` says, and without ties.
fn operands(function: &Function, template: &Template, old: InstId, inherited: Inherited) -> Operands {
    let (mut all, last): (Operands, Operands) =
        template.parts.iter().map(|&part| operand(function, old, part)).partition(|operand| !operand.is_implicit());
    let extra = match inherited {
        Inherited::OfOpcode => &[][..],
        _ => &function.ops(old)[function.desc(old).operands().len()..],
    };
    all.extend(extra.iter().copied().filter(|operand| !operand.is_implicit()));
    if inherited != Inherited::OfPseudo {
        let desc = function.target.desc(template.opcode);
        let defs = desc.implicit_defs().iter().map(|&reg| (reg, RegFlags::DEF, RegFlags::DEAD));
        let uses = desc.implicit_uses().iter().map(|&reg| (reg, RegFlags::empty(), RegFlags::UNDEF));
        for (reg, mut flags, ignored) in defs.chain(uses) {
            flags.set(ignored, template.ignores_flags && !function.reserved.contains(reg));
            all.push(Operand::reg(reg, SubIdx::NONE, flags | RegFlags::IMPLICIT));
        }
    }
    all.extend(extra.iter().copied().filter(Operand::is_implicit).chain(last));
    for operand in all.iter_mut().filter_map(Operand::as_reg_mut) {
        *operand = RegOperand::new(operand.reg, operand.sub, operand.flags);
    }
    all
}

/// A new instruction at `place`, which stems from `parent`.
pub fn insert(function: &mut Function, template: &Template, parent: InstId, place: Place) -> InstId {
    let inst = function.create(template.opcode, &operands(function, template, parent, Inherited::OfOpcode), parent);
    function.insert(inst, place);
    inst
}

/// Makes `inst` another instruction. It keeps its flags, its memory operands and its debug number.
pub fn rewrite(function: &mut Function, inst: InstId, template: &Template, inherited: Inherited) {
    let operands = operands(function, template, inst, inherited);
    function[inst].opcode = template.opcode;
    function.set_ops(inst, &operands);
    function.apply_descriptor(inst);
}

/// Writes instructions one after another.
pub struct Writer<'f, 'a> {
    pub function: &'f mut Function<'a>,
    /// Never `After`, so it stays right as instructions are added.
    place: Place,
    parent: InstId,
    pub flags: InstFlags,
    pub location: Option<TextId>,
    /// Whether unwind directives are written.
    pub describes: bool,
}

impl<'f, 'a> Writer<'f, 'a> {
    /// Before `inst`, with its debug location, or at the end of `block`. `None` in a function without instructions,
    /// where there is nothing for new ones to stem from.
    pub fn before(function: &'f mut Function<'a>, inst: Option<InstId>, block: BlockId) -> Option<Writer<'f, 'a>> {
        let parent = inst.or(function.blocks[block].last()).or_else(|| function.all_insts().next())?;
        let (place, location) =
            (Place::before_or_end(inst, block), inst.and_then(|inst| function[inst].debug_location));
        Some(Writer { function, place, parent, flags: InstFlags::empty(), location, describes: true })
    }

    pub fn add(&mut self, template: &Template) -> InstId {
        let inst = insert(self.function, template, self.parent, self.place);
        (self.function[inst].flags, self.function[inst].debug_location) = (self.flags, self.location);
        inst
    }

    /// An instruction that has no implicit operands.
    pub fn add_plain(&mut self, opcode: Opcode, operand: Operand) -> InstId {
        let inst = self.add(&Template { opcode, parts: SmallVec::new(), ignores_flags: false });
        self.function.set_ops(inst, &[operand]);
        inst
    }

    pub fn describe(&mut self, directive: Cfi) {
        if self.describes {
            let directive = self.function.cfi.push(directive);
            self.add_plain(Opcode::CFI_INSTRUCTION, Operand::Cfi(directive));
        }
    }

    /// Writes what `write` writes without the flags that mark a prologue or an epilogue, as llc has some of it.
    pub fn unmarked(&mut self, write: impl FnOnce(&mut Self)) {
        let flags = std::mem::take(&mut self.flags);
        write(self);
        self.flags = flags;
    }
}

/// The unwind directive that `inst` is.
pub fn directive<'f>(function: &'f Function, inst: InstId) -> Option<&'f Cfi> {
    match function.ops(inst) {
        &[Operand::Cfi(directive)] => Some(&function.cfi[directive]),
        _ => None,
    }
}

/// An empty block that stems from the IR block of `origin`, at `position` in the layout.
pub fn new_block(function: &mut Function, origin: BlockId, position: usize) -> BlockId {
    let mut block = Block::default();
    block.ir_block = function.blocks[origin].ir_block.clone();
    let block = function.blocks.push(block);
    function.layout.insert(position, block);
    block
}

pub fn position_of(function: &Function, block: BlockId) -> usize {
    function.layout.iter().position(|&other| other == block).expect("a block in the layout")
}

/// Moves `first` and the instructions after it to the end of `to`. Bundles stay whole.
pub fn move_rest(function: &mut Function, first: Option<InstId>, to: BlockId) {
    let rest: Vec<_> =
        std::iter::successors(first, |&inst| function.next(inst)).map(|inst| (inst, function[inst].flags)).collect();
    for (inst, flags) in rest {
        function.remove(inst);
        function.insert(inst, Place::End(to));
        function[inst].flags = flags;
    }
}

/// Moves `first` and all after it, with the successors of `head`, to a new block, and puts an empty one between the
/// two. Returns the empty one and the other. The caller adds their edges.
pub fn split_with_middle(function: &mut Function, head: BlockId, first: Option<InstId>) -> [BlockId; 2] {
    let position = position_of(function, head);
    let [middle, rest] = [1, 2].map(|step| new_block(function, head, position + step));
    move_rest(function, first, rest);
    function.blocks[rest].succs = std::mem::take(&mut function.blocks[head].succs);
    function.blocks[rest].probabilities = std::mem::take(&mut function.blocks[head].probabilities);
    [middle, rest]
}
