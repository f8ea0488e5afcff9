//! What the allocator takes each kind of added work to cost, for one run of its block.
//!
//! An executed instruction costs one, and an access to memory one more.

pub const COPY: f32 = 1.0;
pub const REMAT: f32 = 1.0;
pub const RELOAD: f32 = 2.0;
pub const STORE: f32 = 2.0;
/// A read of a slot by an instruction that is there anyway.
pub const FOLDED: f32 = 1.0;
/// The first use of a callee-saved register. The function must save and restore it.
pub const CALLEE_SAVED: f32 = STORE + RELOAD;
/// That of one which is saved and restored by the same instructions as another.
pub const SECOND_OF_PAIR: f32 = 2.0 * FOLDED;
/// A live range's weight is its spill cost over its length and this many instructions, so that tiny differences in the
/// length of short live ranges do not decide.
pub const PADDING: f32 = 10.0;
