//! Advice as Markdown and as SARIF. Whatever a judge wrote goes through `text`, and stays text.

pub(crate) mod check;
pub(crate) mod review;
mod sarif;
mod text;

pub use self::sarif::sarif;
