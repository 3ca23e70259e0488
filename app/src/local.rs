//! Work on a local repository, which `check`, `task`, `mcp`, `ui` and others share.

mod brief;
mod repo;
mod run;
mod tasks;
pub mod working_files;

pub use brief::brief;
pub use repo::{Local, LocalArgs};
pub use run::{Question, Run};
pub use tasks::{find_task, tasks};
