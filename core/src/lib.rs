//! What the check's crates and the judges share. It knows no other crate of the workspace.

pub mod markdown;
mod text;

pub use text::plain_text;
