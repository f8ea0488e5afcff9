//! Register allocation: leaving SSA, the coalescer, the allocators and the rewriter, a folder each, and the layer that
//! they share. That has one answer for each of these questions.
//!
//! | question | module |
//! | --- | --- |
//! | Where may a move go at the top of a block, or at the bottom for an edge? | `placement`, `execution_mask`, `early_reads` |
//! | How is this edge split? | `edge_splitting`, `branches` |
//! | How are several moves done at once? | `parallel_moves` |
//! | May this be computed again here? | `rematerialize` |
//! | Which slots may be shared? | `slot_sharing` |
//! | How is a value copied, stored or loaded? | `spill_code`, `folding`, `stack_maps`, `lanes`, `in_memory` |
//! | Which registers may it have? | `orders`, `high_bytes`, `undefined_reads`; also the `dedicated` round |
//! | Is it allocated in this one of llc's rounds? | `round` |
//! | What is written beside the code? | `live_ins`, `debug_values` |

pub mod branches;
pub mod coalescer;
pub mod dead_defs;
pub mod debug_values;
pub mod dedicated;
pub mod early_reads;
pub mod edge_splitting;
pub mod execution_mask;
pub mod fast;
mod folding;
pub mod greedy;
pub mod high_bytes;
pub mod in_memory;
pub mod lanes;
pub mod linear_scan;
pub mod live_ins;
mod orders;
pub mod parallel_moves;
pub mod physical;
pub mod placement;
pub mod rematerialize;
pub mod rewriter;
mod round;
mod shortage;
pub mod slot_sharing;
pub mod sole_defs;
pub mod spill_code;
pub mod ssa;
mod stack_maps;
pub mod stack_slots;
pub mod undefined_reads;

pub use orders::Orders;
pub use shortage::shortage;
pub use stack_maps::{first_recorded, records_contents};
