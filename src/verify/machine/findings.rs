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

/// One broken rule.
pub struct Fault {
    pub site: Site,
    /// In llc's words, if llc has the rule.
    pub rule: String,
    /// Further lines, each with its label if it has one.
    pub details: Vec<(Option<String>, String)>,
}

impl Fault {
    pub fn inst(&self) -> Option<InstId> {
        if let Site::Inst(inst) | Site::Operand(inst, _) = self.site { Some(inst) } else { None }
    }

    pub fn block(&self, function: &Function) -> Option<BlockId> {
        if let Site::Block(block) = self.site { Some(block) } else { self.inst().map(|inst| function.parent(inst)) }
    }

    /// Where it lies in the source.
    pub fn offset(&self, function: &Function) -> usize {
        let of_block = || function.blocks[self.block(function)?].source_offset;
        self.inst().map(|inst| function[inst].source_offset).or_else(of_block).unwrap_or(function.source_offset)
            as usize
    }

    /// As llc lays it out.
    fn diagnostic(&self, function: &Function) -> Diagnostic {
        let mut message = format!("*** Bad machine code: {} ***", self.rule);
        let mut add = |label: Option<&str>, text: &str| {
            let _ = match label {
                Some(label) => write!(message, "\n- {:<12} {text}", format!("{label}:")),
                None => write!(message, "\n{text}"),
            };
        };
        add(Some("function"), &function.name);
        if let Some(block) = self.block(function) {
            add(Some("basic block"), format!("{block} {}", function.blocks[block].ir_block).trim_end());
        }
        if let Some(inst) = self.inst() {
            add(Some("instruction"), &print::inst(function, inst));
        }
        if let Site::Operand(inst, index) = self.site {
            add(Some(&format!("operand {index}")), &print::operand(function, &function.ops(inst)[index]));
        }
        for (label, text) in &self.details {
            add(label.as_deref(), text);
        }
        Diagnostic { offset: Some(self.offset(function)), message, kind: ErrorKind::BadMachineCode }
    }
}

pub struct Findings<'f> {
    function: &'f Function<'f>,
    /// The first `LIMIT` faults.
    described: Vec<Fault>,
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

    pub fn into_first(self) -> Option<Fault> {
        self.described.into_iter().next()
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.described.iter().map(|fault| fault.diagnostic(self.function)).collect()
    }

    #[cold]
    pub fn report(&mut self, site: Site, rule: &str) -> &mut Self {
        self.count += 1;
        if self.count <= LIMIT {
            self.described.push(Fault { site, rule: rule.to_string(), details: Vec::new() });
        }
        self
    }

    /// Adds `- label: value` to the last fault.
    pub fn detail(&mut self, label: &str, value: impl Display) -> &mut Self {
        self.add(Some(label), value)
    }

    /// Adds a line to the last fault.
    pub fn note(&mut self, line: impl Display) -> &mut Self {
        self.add(None, line)
    }

    fn add(&mut self, label: Option<&str>, text: impl Display) -> &mut Self {
        if let Some(last) = self.described.get_mut(self.count - 1) {
            last.details.push((label.map(str::to_string), text.to_string()));
        }
        self
    }
}
