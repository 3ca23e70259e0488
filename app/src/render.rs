//! Text for a terminal that several commands show.

mod expectations;
pub mod tasks;
pub mod verdict;
