//! The passes that are no part of allocation itself: those that prepare its input, and the one that renames lanes.

pub mod dead_lanes;
pub mod implicit_defs;
pub mod independent_subregs;
pub mod init_undef;
pub mod lower_inline_asm;
pub mod split_vectors;
