//! Text for a terminal that several commands show.

pub mod tasks;
pub mod verdict;
