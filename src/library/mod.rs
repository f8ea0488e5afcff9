//! The public API. Its types are thin handles on the crate's own, so that those can change freely.

mod allocation;
mod function;
mod matrix;
mod module;

use std::fmt;

pub use allocation::{Allocation, Allocator};
pub use function::{Block, Function, Instruction, PhysReg, Target, VirtReg};
pub use matrix::{Interval, Matrix};
pub use module::Module;

use crate::mir::Diagnostic;

/// Why a file could not be read, or a function could not be allocated.
///
/// Return it from an [`Allocator`], and rac prints it with the place in the file that it is about.
#[derive(Clone, Debug)]
pub struct Error(Diagnostic);

impl Error {
    /// An error about the function as a whole.
    ///
    /// ```
    /// let error = rac::Error::new("this allocator cannot take exceptions");
    /// assert_eq!(error.to_string(), "this allocator cannot take exceptions");
    /// ```
    pub fn new(message: impl Into<String>) -> Error {
        Error(Diagnostic::from(message.into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
