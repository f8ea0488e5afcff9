//! Writing an allocator: registering it, and the steps that it is made of.

use std::fmt::Display;

use super::{Error, Function, Matrix, PhysReg, VirtReg};
use crate::mir::{self, Diagnostic, VReg};
use crate::pass::{Context, Pass, Traits, Tuning, trace};
use crate::regalloc::greedy::{self, Unsplit};
use crate::regalloc::{in_memory, rewriter};

/// A register allocator, which [`main_with`](crate::main_with) adds to rac's passes.
///
/// It gets code that has left SSA form, as `greedy` does, and must end by calling [`Allocation::rewrite`]. Under its
/// name it then works with `-run-pass`, `-verify-regalloc`, `-decisions`, `rac view`, `rac bisect` and `rac lit`.
///
/// ```
/// use rac::{Allocation, Allocator, Error};
///
/// /// Gives each interval the first register that is free, and spills nothing.
/// fn first_fit(mut allocation: Allocation) -> Result<(), Error> {
///     let mut matrix = allocation.matrix()?;
///     for interval in matrix.intervals() {
///         let reg = interval.reg();
///         let free = matrix.order(reg).find(|&phys| matrix.is_free(reg, phys));
///         matrix.assign(reg, free.ok_or_else(|| allocation.shortage(&matrix, reg))?);
///     }
///     allocation.rewrite(matrix)
/// }
///
/// static FIRST_FIT: Allocator = Allocator::new("first-fit", "First Fit Register Allocator", first_fit);
///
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
/// let allocated = module.map_functions(|function| FIRST_FIT.run_on(function)).remove(0)?;
/// assert!(allocated.contains("$eax = MOV32ri 1"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Allocator {
    name: &'static str,
    title: &'static str,
    run: fn(Allocation) -> Result<(), Error>,
    kinds: &'static [&'static str],
}

impl Allocator {
    /// `name` is what `-run-pass` takes, and `title` what dumps and timings show. rac calls `run` once for each function,
    /// on several threads.
    pub const fn new(name: &'static str, title: &'static str, run: fn(Allocation) -> Result<(), Error>) -> Allocator {
        Allocator { name, title, run, kinds: &[] }
    }

    /// Declares the kinds of decision that it passes to [`Allocation::decide`], so that `-refuse-kind` takes them.
    pub const fn with_decisions(self, kinds: &'static [&'static str]) -> Allocator {
        Allocator { kinds, ..self }
    }

    /// Allocates a copy of `function` with the default options, and returns its MIR document. It is for unit tests.
    pub fn run_on(&self, function: Function) -> Result<String, Error> {
        let (mut copy, tuning, refusals) = (function.to_owned(), Tuning::default(), Default::default());
        let mut context = Context::new(&tuning, &refusals, false);
        (context.decisions.pass, context.decisions.own_kinds) = (self.name, self.kinds);
        self.allocate(&mut copy, &mut context).map_err(Error)?;
        Ok(Function::new(&copy).to_string())
    }

    pub(crate) fn into_pass(self) -> Pass {
        // The table of passes lasts as long as the process.
        let run = Box::leak(Box::new(move |function: &mut mir::Function, context: &mut Context| {
            self.allocate(function, context)
        }));
        Pass {
            kinds: self.kinds,
            ..Pass::new(self.name, self.title, run).is(Traits::PROVED | Traits::ALLOCATES | Traits::ENDS_ALLOCATED)
        }
    }

    fn allocate(&self, function: &mut mir::Function, context: &mut Context) -> Result<(), Diagnostic> {
        greedy::prepare(function, context)?;
        function.properties -= mir::Properties::IS_SSA;
        let mut is_rewritten = false;
        let (kinds, spilled_from) = (self.kinds, Vec::new());
        let allocation = Allocation { function, context, kinds, spilled_from, is_rewritten: &mut is_rewritten };
        (self.run)(allocation).map_err(|Error(error)| Diagnostic {
            offset: error.offset.or(Some(function.source_offset as usize)),
            ..error
        })?;
        if is_rewritten { Ok(()) } else { Err(function.error(format!("{} did not rewrite the function", self.name))) }
    }
}

/// One function on its way through an [`Allocator`].
///
/// Its steps keep the rules that rac's own allocators keep, on every target: what reaches a landing pad, which lanes of
/// a GPU are active, which registers an instruction can encode. So an allocator only chooses.
pub struct Allocation<'r, 'a, 'p> {
    function: &'r mut mir::Function<'a>,
    context: &'r mut Context<'p>,
    kinds: &'static [&'static str],
    /// For each spill, the numbers of the registers that it made.
    spilled_from: Vec<std::ops::Range<VReg>>,
    is_rewritten: &'r mut bool,
}

impl Allocation<'_, '_, '_> {
    /// The function as it is now.
    pub fn function(&self) -> Function<'_> {
        Function::new(self.function)
    }

    /// Computes the intervals, and a matrix in which nothing is assigned.
    pub fn matrix(&mut self) -> Result<Matrix, Error> {
        let is_minimal = |reg: VReg| self.spilled_from.iter().any(|made| made.contains(&reg));
        let unsplit = Unsplit::new(self.function, self.context, is_minimal).map_err(Error)?;
        Ok(Matrix { unsplit, version: self.spilled_from.len() })
    }

    /// The registers with which `reg` would save copies, as `matrix` stands, the best first. They need not be free.
    pub fn hints(&self, matrix: &Matrix, reg: VirtReg) -> Vec<PhysReg> {
        self.check_current(matrix);
        matrix.unsplit.hints(self.function, reg.0).map(PhysReg).collect()
    }

    /// Asks whether an optional choice about `reg` may be made. Ask last, when nothing else stands in its way, and do
    /// without it if the answer is no: that is how `-refuse` and `rac bisect` work. `reason` goes into the decision
    /// log.
    ///
    /// # Panics
    ///
    /// If `kind` was not declared by [`Allocator::with_decisions`].
    pub fn decide(
        &mut self,
        matrix: &Matrix,
        kind: &'static str,
        reg: VirtReg,
        reason: impl FnOnce() -> String,
    ) -> bool {
        assert!(self.kinds.contains(&kind), "the allocator has not declared decisions of kind '{kind}'");
        self.check_current(matrix);
        self.context.decisions.allows_because(self.function, kind, matrix.unsplit.first_access(reg.0), None, reason)
    }

    /// Adds a line to the trace of `-debug-only=regalloc`.
    pub fn trace(&mut self, line: impl Display) {
        trace!(self.context.decisions, "{line}");
    }

    /// Makes `regs` live in memory. A constant is computed again at each use, and an instruction that can reach a slot
    /// by itself does. Any other gets a new register, with a reload before it and a store after it.
    ///
    /// It is an error to pass a register whose [spill weight](Matrix::spill_weight) is infinite.
    pub fn spill(&mut self, matrix: Matrix, regs: &[VirtReg]) -> Result<(), Error> {
        self.check_current(&matrix);
        if let Some(&reg) = regs.iter().find(|&&reg| matrix.spill_weight(reg).is_infinite()) {
            return Err(self.shortage(&matrix, reg));
        }
        let (first, regs) = (self.function.vregs.next_idx(), regs.iter().map(|reg| reg.0).collect::<Vec<_>>());
        in_memory::spill_cheaply(self.function, &mut self.context.decisions, &regs).map_err(Error)?;
        self.spilled_from.push(first..self.function.vregs.next_idx());
        Ok(())
    }

    /// The error for a register that can have none. It says what is in the way in each.
    pub fn shortage(&self, matrix: &Matrix, reg: VirtReg) -> Error {
        self.check_current(matrix);
        Error(matrix.unsplit.shortage(self.function, reg.0))
    }

    /// Puts the assigned registers in the place of the virtual ones, deletes the copies that move nothing, and writes
    /// the live-in lists and kill flags. It is an error if an interval of `matrix` has no register.
    pub fn rewrite(self, matrix: Matrix) -> Result<(), Error> {
        self.check_current(&matrix);
        matrix.unsplit.record(self.function).map_err(Error)?;
        rewriter::rewrite(self.function, self.context).map_err(Error)?;
        *self.is_rewritten = true;
        Ok(())
    }

    fn check_current(&self, matrix: &Matrix) {
        assert_eq!(matrix.version, self.spilled_from.len(), "the matrix is from before a spill");
    }
}
