//! The values that every crate shares. It knows no other crate of the workspace.

mod cause;
mod commit;
mod digest;
mod fault;
mod hex;
mod hosts;
pub mod json;
mod language;
pub mod markdown;
mod package;
mod path;
mod rule;
pub mod shell;
mod status;
pub mod text;
mod tripwire;
pub mod words;

pub use cause::{Cause, CauseKind, ConftestEdit, Edit, Lifter, ScriptEdit, Trigger};
pub use commit::{CommitId, Revision};
pub use digest::Digest;
pub use fault::{Fault, Splice};
pub use hosts::Hosts;
pub use language::Language;
pub use package::{PLATFORM, Package, Solution, package_name};
pub use path::{CONFIG_DIR, EntryKind, RepoPath, extension, file_name, folders_of, in_config_dir, parent};
pub use rule::RuleId;
pub use status::Status;
pub use text::{one_line, plain_text};
pub use tripwire::{Tripwire, Wire};

pub use self::hex::NotHex;
