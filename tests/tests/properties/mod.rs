//! Whatever is written down by a format's rules is read back as it was meant.

/// The gate keeps this parser private, so it is compiled again from its source.
#[allow(dead_code)]
#[path = "../../../gate/src/command.rs"]
mod command;
mod comments;
mod files;
mod reports;

use proptest::prelude::*;

/// Text as an editor may save it: with a byte order mark, CRLF, or no last line break.
fn as_saved(text: String) -> impl Strategy<Value = String> {
    any::<[bool; 3]>().prop_map(move |[has_mark, has_crlf, is_trimmed]| {
        let text = if is_trimmed { text.trim_end_matches('\n') } else { &text };
        let mark = if has_mark { "\u{feff}" } else { "" };
        format!("{mark}{}", text.replace('\n', if has_crlf { "\r\n" } else { "\n" }))
    })
}

fn in_any_case(word: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(any::<bool>(), word.len()).prop_map(move |upper| {
        word.chars()
            .zip(upper)
            .map(|(letter, upper)| if upper { letter.to_ascii_uppercase() } else { letter })
            .collect()
    })
}
