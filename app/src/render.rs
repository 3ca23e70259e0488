//! Text for a terminal that several commands show.

mod expectations;
pub mod replay;
pub mod tasks;
pub mod verdict;
