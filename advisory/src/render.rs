//! Advice as Markdown and as SARIF. Whatever a judge wrote goes through `text`, and stays text.

pub(crate) mod check;
pub(crate) mod review;
mod sarif;
mod text;

pub use self::sarif::sarif;
use self::text::{code, prose};
use crate::finding::Finding;

/// GitHub's limit for a review and for a summary is 65535.
const MAX_BYTES: usize = 60_000;

fn label(finding: &Finding) -> String {
    let mut label = finding.severity.to_string();
    label[..1].make_ascii_uppercase();
    label
}

/// A finding as one item of a list.
fn brief(finding: &Finding) -> String {
    let (place, title) = (code(&finding.location()), prose(&finding.title));
    format!("- **{}**, {place}: {title} ({})", label(finding), prose(&finding.source()))
}
