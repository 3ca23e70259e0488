//! Reads source code with tree-sitter, and says what is in it as plain values.
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.

pub mod python;
mod tree;
