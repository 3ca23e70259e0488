//! Works out a policy that fits a repository. A project's own files say how to install it, and its
//! workflow says with which versions, services and commands it is tested.

mod agents;
mod cargo;
mod ci;
mod command;
mod draft;
mod ecosystem;
mod go;
mod java;
mod node;
mod notes;
mod project;
mod python;
mod recipe;
mod render;
mod service;
mod tool;
mod workflow;

pub use self::agents::Agent;
pub use self::draft::Draft;
pub use self::project::Project;
pub use self::render::policy;
