//! rac
