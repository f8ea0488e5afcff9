//! Machine IR: functions, instructions and operands, and their text.
//!
//! A [`Function`] borrows its text from the input and shares nothing mutable with the others, so the functions of
//! a [`Module`] are read, changed and printed in parallel. Ids are dense and never reused.

mod block;
mod cfi;
mod commute;
mod edges;
mod effects;
mod facts;
mod frame;
mod function;
pub mod inline_asm;
mod inst;
mod memory;
mod module;
mod operand;
mod order;
mod outline;
pub mod print;
mod read;
mod side_tables;
mod syntax;
mod target_choice;
mod types;
mod unknown;

pub use crate::ir::{Ir, names};
pub use crate::support::{Diagnostic, Source, position_in};
pub use block::{Block, BlockFlags, BlockId, Probability};
pub use cfi::{Cfi, CfiId};
pub use frame::{Frame, FrameFlags, FrameIndex, FrameObject, ObjectKind};
pub use function::{Function, Properties, VRegInfo, VRegKind};
pub use inst::{Inst, InstFlags, InstId, Origin};
pub use memory::{MemFlags, MemOperand, Pointer};
pub use module::Module;
pub use operand::{MaskRef, Operand, Reg, RegFlags, RegOperand, Symbol, SymbolId, SymbolKind, TextId, TextKind, VReg};
pub use order::Place;
pub use outline::Outline;
pub use side_tables::Info;
pub use target_choice::{TableSource, TargetChoice};
pub use types::Type;
pub use unknown::Sort;

/// Declares a `u32` id that indexes an `IndexVec`.
macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident, $format:literal) => {
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = u32;
            DISABLE_MAX_INDEX_CHECK = true;
            DISPLAY_FORMAT = $format;
        }
    };
}
pub(crate) use dense_id;
