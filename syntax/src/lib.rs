//! Reads source code with tree-sitter, and says what is in it as plain values.
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.
//! Patterns that every change needs have `(?-u)` where they can: Unicode's classes take milliseconds to compile.

mod code;
mod definitions;
mod faults;
mod hunks;
mod outline;
pub mod python;
mod suite;
mod tree;
mod tripwires;

pub use code::Code;
pub use definitions::Definition;
pub use faults::Spot;
pub use hunks::{Hunk, LineEdit, Shape, hunks};
pub use suite::{Suite, SuiteEdit, TestCase, count_assertion_lines};
pub use tripwires::{Answer, tripwires};
