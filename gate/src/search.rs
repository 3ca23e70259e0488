//! What people type into the search for runs.

use mergegate_oracles::About;

const MOST_WORDS: usize = 16;

/// Each word must be found, in any order and any letter case.
pub fn is_found(typed: &str, about: &About, head: &str, tasks: &[String]) -> bool {
    let texts = [&*about.title, about.author().unwrap_or_default(), &about.repository, &tasks.join(" ")];
    has_words(typed, &texts.join(" "), head, about.pull)
}

pub(crate) fn has_words(typed: &str, text: &str, head: &str, pull: Option<u64>) -> bool {
    let (typed, text) = (typed.to_lowercase().replace('#', " #"), text.to_lowercase());
    typed.split_whitespace().take(MOST_WORDS).all(|word| match word.strip_prefix('#').map(str::parse) {
        Some(Ok(number)) => pull == Some(number),
        _ => {
            text.contains(word.trim_start_matches('@'))
                || head.starts_with(word)
                || pull.is_some_and(|pull| pull.to_string() == word)
        }
    })
}
