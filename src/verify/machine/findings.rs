//! The faults that the verifier has found, worded and placed.

use std::fmt::{Display, Write};

use crate::mir::{BlockId, Diagnostic, Function, InstId, print};
use crate::support::ErrorKind;

/// How many faults of one function are described.
const LIMIT: usize = 50;

/// Where a fault lies.
#[derive(Clone, Copy)]
pub enum Site {
    Function,
    Block(BlockId),
    Inst(InstId),
    Operand(InstId, usize),
}

pub struct Findings<'f> {
    function: &'f Function<'f>,
    /// The first `LIMIT` faults.
    described: Vec<Diagnostic>,
    count: usize,
}

impl<'f> Findings<'f> {
    pub fn new(function: &'f Function) -> Findings<'f> {
        Findings { function, described: Vec::new(), count: 0 }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether further faults would go undescribed.
    pub fn is_full(&self) -> bool {
        self.count >= LIMIT
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.described
    }

    #[cold]
    pub fn report(&mut self, site: Site, fault: &str) -> &mut Self {
        self.count += 1;
        if self.count > LIMIT {
            return self;
        }
        let function = self.function;
        let (block, inst) = match site {
            Site::Function => (None, None),
            Site::Block(block) => (Some(block), None),
            Site::Inst(inst) | Site::Operand(inst, _) => (Some(function.parent(inst)), Some(inst)),
        };
        let offset = inst.map(|inst| function[inst].source_offset).or_else(|| function.blocks[block?].source_offset);
        self.described.push(Diagnostic {
            offset: Some(offset.unwrap_or(function.source_offset) as usize),
            message: format!("*** Bad machine code: {fault} ***"),
            kind: ErrorKind::BadMachineCode,
        });
        self.detail("function", &function.name);
        if let Some(block) = block {
            self.detail("basic block", format!("{block} {}", function.blocks[block].ir_block).trim_end());
        }
        if let Some(inst) = inst {
            self.detail("instruction", print::inst(function, inst));
        }
        if let Site::Operand(inst, index) = site {
            self.detail(&format!("operand {index}"), print::operand(function, &function.ops(inst)[index]));
        }
        self
    }

    /// Adds `- label: value` to the last fault.
    pub fn detail(&mut self, label: &str, value: impl Display) -> &mut Self {
        self.note(format_args!("- {:<12} {value}", format!("{label}:")))
    }

    /// Adds a line to the last fault.
    pub fn note(&mut self, line: impl Display) -> &mut Self {
        if let Some(last) = self.described.get_mut(self.count - 1) {
            let _ = write!(last.message, "\n{line}");
        }
        self
    }
}
