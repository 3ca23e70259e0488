//! The values that every crate shares. It knows no other crate of the workspace.

mod commit;
mod digest;
mod hex;
pub mod markdown;
mod path;
mod rule;
pub mod text;
pub mod words;

pub use commit::{CommitId, Revision};
pub use digest::Digest;
pub use path::RepoPath;
pub use rule::RuleId;
pub use text::{one_line, plain_text};

pub use self::hex::NotHex;
