//! Wording that messages in every crate share.

use std::error::Error;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}

/// The first few names in backticks, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// For a cause to keep.
pub fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

/// In backticks, which nothing in `name` can end.
fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "'"))
}

/// The abbreviation of a trace's id, or of a commit's as someone typed it.
pub fn short(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// The first line of the innermost error. An HTTP client's outer errors say little, or carry a backtrace.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    innermost.to_string().lines().next().unwrap_or_default().to_owned()
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let tolerated = (typed.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= 16)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| {
            *distance <= tolerated || (typed.len() >= 4 && candidate.starts_with(&typed))
        })
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown name. It is empty if no candidate is close.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_close() {
        let keys = ["timeout", "run", "verification_cmd"];
        assert_eq!(nearest("timout", keys), Some("timeout"));
        assert_eq!(nearest("RUN", keys), Some("run"));
        assert_eq!(nearest("verification", keys), Some("verification_cmd"));
        assert_eq!(nearest("judge", keys), None);
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(&["a", "b", "c", "d", "e"]), "`a`, `b`, `c` and 2 more");
    }
}
