//! What all allocators share: allocation orders, spill code, folding, debug values in slots and the shortage error.

pub mod debug_values;
mod folding;
mod orders;
mod shortage;
pub mod spill_code;
mod stack_maps;

pub use orders::Orders;
pub use shortage::{is_placeless_in_llc, shortage};
pub use stack_maps::{first_recorded, records_contents};
