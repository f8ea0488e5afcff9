//! rac with one more pass, `basic`: an allocator that assigns by spill weight and spills the rest.
//!
//!     cargo run --example basic-allocator -- run-pass=basic docs/example.mir
//!
//! `docs/writing-an-allocator.md` walks through it.

use std::process::ExitCode;

use rac::{Allocation, Allocator, Error, Matrix, PhysReg, VirtReg};

const BASIC: Allocator = Allocator::new("basic", "Basic Register Allocator", allocate).with_decisions(&["hint"]);

fn main() -> ExitCode {
    rac::main_with(&[BASIC])
}

/// Assigns until something is left over, spills that, and starts again. A spill leaves only registers that live for one
/// instruction. Those go first and are never spilled, so the rounds come to an end.
fn allocate(mut allocation: Allocation) -> Result<(), Error> {
    loop {
        let mut matrix = allocation.matrix()?;
        let mut left_over = Vec::new();
        for reg in by_priority(&matrix) {
            match choose(&mut allocation, &matrix, reg) {
                Some(phys) => matrix.assign(reg, phys),
                None => left_over.push(reg),
            }
        }
        if left_over.is_empty() {
            return allocation.rewrite(matrix);
        }
        for &reg in &left_over {
            allocation.trace(format_args!("spill {reg}, of weight {:.3e}", matrix.spill_weight(reg)));
        }
        allocation.spill(matrix, &left_over)?;
    }
}

/// The costliest to spill come first. Of equals, those with the fewest registers to choose from do.
fn by_priority(matrix: &Matrix) -> Vec<VirtReg> {
    let mut regs: Vec<VirtReg> = matrix.intervals().iter().map(|interval| interval.reg()).collect();
    regs.sort_by(|&a, &b| {
        let by_weight = matrix.spill_weight(b).total_cmp(&matrix.spill_weight(a));
        by_weight.then(matrix.order(a).len().cmp(&matrix.order(b).len()))
    });
    regs
}

/// A free register that saves a copy, or else the first free one.
fn choose(allocation: &mut Allocation, matrix: &Matrix, reg: VirtReg) -> Option<PhysReg> {
    let is_free = |&phys: &PhysReg| matrix.is_free(reg, phys);
    if let Some(hint) = allocation.hints(matrix, reg).into_iter().find(is_free) {
        let name = allocation.function().target().name(hint);
        // The code is right without the hint too, so following it is a decision.
        if allocation.decide(matrix, "hint", reg, || format!("{reg} saves a copy in ${name}")) {
            return Some(hint);
        }
    }
    matrix.order(reg).find(is_free)
}
