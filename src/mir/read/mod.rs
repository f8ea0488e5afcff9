//! Reading MIR. Messages and their places are llc's, because tests match them.
//!
//! Everything is parsed where it lies in the source, so a slice of text is also its own position.

mod body;
mod cfi;
mod documents;
mod fields;
mod frame;
mod header;
mod inline_asm;
mod inst;
mod lexer;
mod literals;
mod memory;
mod metadata;
mod operand;
mod parser;
mod register;
mod shortcut;
mod side_tables;
mod unknown;
mod variables;
mod yaml;

use super::Diagnostic;

pub(super) use documents::split_documents;
pub(super) use header::{function, function_name};

/// What is wrong, each with the address of the text that it is wrong with. Nearly always one thing.
#[derive(Debug)]
pub(super) struct Fault(Box<[(usize, String)]>);

type Read<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(at: &str, message: impl Into<String>) -> Fault {
        Fault(Box::new([(at.as_ptr() as usize, message.into())]))
    }

    /// `Ok` if there are no faults. Only the first twenty are kept.
    fn gather(faults: impl Iterator<Item = Fault>) -> Read<()> {
        let all: Box<[_]> = faults.flat_map(|fault| fault.0).take(20).collect();
        if all.is_empty() { Ok(()) } else { Err(Fault(all)) }
    }

    pub fn locate(self, source: &str) -> Vec<Diagnostic> {
        let offset =
            |address: usize| address.checked_sub(source.as_ptr() as usize).filter(|&offset| offset <= source.len());
        self.0.into_iter().map(|(address, message)| Diagnostic::at(offset(address), message)).collect()
    }
}

fn fail<T>(at: &str, message: impl Into<String>) -> Read<T> {
    Err(Fault::new(at, message))
}

/// Where `part` starts in `whole`, of which it is a slice.
fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr() as usize - whole.as_ptr() as usize
}

/// The first line of `text` without its newline, and the text after it.
fn split_line(text: &str) -> (&str, &str) {
    memchr::memchr(b'\n', text.as_bytes())
        .map_or((text, &text[text.len()..]), |newline| (&text[..newline], &text[newline + 1..]))
}

#[cfg(test)]
mod tests;
