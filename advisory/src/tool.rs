//! Reads what a tool printed. A part that is odd costs that part alone.

mod diagnostic;
mod rdjson;
mod report;
mod sarif;

use std::path::{Component, Path, PathBuf};

use mergegate_core::text::decode;
use serde_json::Value;

pub(crate) use self::diagnostic::{Diagnostic, MAX_SUGGESTION_BYTES};
use self::report::Report;
use crate::failure::Failure;

/// Reads SARIF, rdjson or rdjsonl. `root` is the folder that the tool ran in.
pub(crate) fn read_report(output: &str, root: &str) -> Result<Report, Failure> {
    let output = decode(output.as_bytes());
    let mut report = Report::default();
    let mut refusal = Failure::new("malformed", "it printed neither SARIF 2.1 nor rdjson");
    let mut rest = &*output;
    // Launchers such as npm print a banner first.
    while let Some(start) =
        first_line_that(rest, |line| line.trim_start_matches([' ', '\t']).starts_with('{'))
    {
        let mut documents = serde_json::Deserializer::from_str(start).into_iter::<Value>();
        let was_read = match documents.next() {
            Some(Ok(document)) => {
                rest = &start[documents.byte_offset()..];
                match document.get("runs") {
                    Some(_) => sarif::read(&document, &mut report).map_err(|why| refusal = why).is_ok(),
                    None => rdjson::read(&document, &mut report),
                }
            }
            broken => {
                // What is indented, or lies before the fault, is the inside of the broken document.
                let lines_read =
                    broken.and_then(Result::err).map_or(1, |error| error.line().saturating_sub(1).max(1));
                let after = start.splitn(lines_read + 1, '\n').nth(lines_read).unwrap_or_default();
                rest = first_line_that(after, |line| line.starts_with('{')).unwrap_or_default();
                false
            }
        };
        report.odd_parts += usize::from(!was_read);
    }
    if report.scans + report.failed_scans == 0 {
        return Err(refusal);
    }
    let paths = report.diagnostics.iter_mut().map(|diagnostic| &mut diagnostic.path);
    for path in paths.chain(report.errors.iter_mut().map(|error| &mut error.path)) {
        *path = relative_to(root, path);
    }
    Ok(report)
}

/// The text from that line on.
fn first_line_that(text: &str, fits: impl Fn(&str) -> bool) -> Option<&str> {
    let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.map(|at| &text[at..]).find(|rest| fits(rest))
}

/// A path outside `root` stays absolute, and so names no changed file.
fn relative_to(root: &str, path: &str) -> String {
    let path = Path::new(path);
    let parts = path.strip_prefix(root).unwrap_or(path).components();
    parts.filter(|part| *part != Component::CurDir).collect::<PathBuf>().display().to_string()
}

#[cfg(test)]
mod tests;
