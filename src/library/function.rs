//! Looking at a function, its code and its target.

use std::fmt;

use super::{Error, Interval};
use crate::analysis::Dominators;
use crate::analysis::live::LiveIntervals;
use crate::mir::{self, BlockId, InstId, VReg, print};
use crate::target::{self, Subtarget};

/// A virtual register. It is displayed as in MIR, such as `%3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtReg(pub(super) VReg);

impl fmt::Display for VirtReg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A physical register. [`Target::name`] says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysReg(pub(super) target::PhysReg);

/// The processor that a function is compiled for.
///
/// ```
/// # let module = rac::Module::read("a.mir", "name: f\nbody: |\n  bb.0:\n    RET 0\n", "x86_64-linux-gnu")?;
/// module.map_functions(|function| {
///     let target = function.target();
///     let [al, rax, rcx] = ["al", "rax", "rcx"].map(|name| target.register(name).unwrap());
///     assert!(target.overlap(al, rax) && !target.overlap(al, rcx));
///     assert_eq!(target.name(rax), "rax");
/// });
/// # Ok::<(), rac::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Target<'f>(&'f Subtarget);

impl Target<'_> {
    /// The register that MIR calls `$name`.
    pub fn register(self, name: &str) -> Option<PhysReg> {
        self.0.reg(name).map(PhysReg)
    }

    /// The name of `reg`, without the `$`.
    pub fn name(self, reg: PhysReg) -> &'static str {
        self.0.reg_name(reg.0)
    }

    /// Whether the two have any bits in common.
    pub fn overlap(self, a: PhysReg, b: PhysReg) -> bool {
        self.0.overlap(a.0, b.0)
    }
}

/// A machine function. It is displayed as its MIR document.
#[derive(Clone, Copy)]
pub struct Function<'f>(&'f mir::Function<'f>);

impl<'f> Function<'f> {
    pub(super) fn new(function: &'f mir::Function<'f>) -> Function<'f> {
        Function(function)
    }

    pub(super) fn to_owned(self) -> mir::Function<'f> {
        self.0.clone()
    }

    /// Its name, without the `@`.
    pub fn name(self) -> &'f str {
        &self.0.name
    }

    /// Its processor, with the features that its attributes and the flags give it.
    pub fn target(self) -> Target<'f> {
        Target(&self.0.target)
    }

    /// Its blocks in layout order. The first is the entry.
    pub fn blocks(self) -> impl Iterator<Item = Block<'f>> {
        self.0.layout.iter().map(move |&id| Block { function: self.0, id })
    }

    /// The name of the register class of `reg`, such as `gr32`. A generic register has none.
    pub fn class_name(self, reg: VirtReg) -> Option<&'static str> {
        self.0.class_of(reg.0).map(|class| self.0.target.class_name(class))
    }

    /// Computes the live interval of each virtual register that is live anywhere. An allocator gets them from its
    /// [`Matrix`](crate::Matrix) instead.
    ///
    /// As in LLVM, a register whose values never meet may fall apart. The other parts then have new numbers.
    ///
    /// ```
    /// let text = "
    /// name: one
    /// tracksRegLiveness: true
    /// body: |
    ///   bb.0:
    ///     %0:gr32 = MOV32ri 1
    ///     $eax = COPY %0
    ///     RET 0, $eax
    /// ";
    /// let module = rac::Module::read("one.mir", text, "x86_64-linux-gnu")?;
    /// let intervals = module.map_functions(|function| function.intervals()).remove(0)?;
    /// assert_eq!(intervals[0].to_string(), "%0 [16r,32r)");
    /// # Ok::<(), rac::Error>(())
    /// ```
    pub fn intervals(self) -> Result<Vec<Interval>, Error> {
        // Computing intervals also corrects the flags of the operands.
        let mut copy = self.0.clone();
        let dominators = Dominators::new(&copy).into();
        Ok(Interval::all(&LiveIntervals::compute(&mut copy, dominators).map_err(Error)?))
    }
}

impl fmt::Display for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&print::function(self.0, true)))
    }
}

/// A basic block. It is displayed as in MIR, such as `%bb.2`.
#[derive(Clone, Copy)]
pub struct Block<'f> {
    function: &'f mir::Function<'f>,
    id: BlockId,
}

impl<'f> Block<'f> {
    /// Its instructions in order, those inside bundles too.
    pub fn instructions(self) -> impl Iterator<Item = Instruction<'f>> {
        self.function.insts(self.id).map(move |id| Instruction { function: self.function, id })
    }

    /// The blocks that control may go to from it, landing pads too.
    pub fn successors(self) -> impl Iterator<Item = Block<'f>> {
        self.function.blocks[self.id].succs.iter().map(move |&id| Block { id, ..self })
    }
}

impl fmt::Display for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// A machine instruction. It is displayed as its line of MIR.
#[derive(Clone, Copy)]
pub struct Instruction<'f> {
    function: &'f mir::Function<'f>,
    id: InstId,
}

impl<'f> Instruction<'f> {
    /// The name of its opcode, such as `ADD32rr`.
    pub fn opcode(self) -> &'static str {
        self.function.target.opcode_name(self.function[self.id].opcode)
    }

    /// The virtual registers whose earlier values it needs, once for each operand.
    pub fn reads(self) -> impl Iterator<Item = VirtReg> + 'f {
        self.function.regs(self.id).filter(|operand| operand.reads()).filter_map(|it| it.reg.virt().map(VirtReg))
    }

    /// The virtual registers that it writes, once for each operand.
    pub fn writes(self) -> impl Iterator<Item = VirtReg> + 'f {
        self.function.regs(self.id).filter(|operand| operand.is_def()).filter_map(|it| it.reg.virt().map(VirtReg))
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&print::inst(self.function, self.id))
    }
}
