//! Turns bytes into text, and makes what others wrote safe to show.

pub mod diff;

use std::borrow::Cow;

use encoding_rs::UTF_8;

/// Without a byte order mark, and with U+FFFD in the place of what is not UTF-8.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_with_bom_removal(bytes).0
}

/// The same, but `None` for what is not UTF-8.
pub fn decode_exactly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, had_errors) = UTF_8.decode_with_bom_removal(bytes);
    (!had_errors).then_some(text)
}

/// Valid text with no escape sequence, no control character and nothing that reorders text.
pub fn plain_text(bytes: impl AsRef<[u8]>) -> String {
    let bytes = bytes.as_ref();
    let mut text = String::with_capacity(bytes.len());
    // Line by line, so that an escape sequence that never ends cannot swallow the rest.
    for line in decode(bytes).split_inclusive('\n') {
        let content = line.trim_end_matches(['\n', '\r']);
        // A progress bar redraws its line; the last drawing is what a terminal would show.
        let shown = content.rsplit('\r').next().unwrap_or_default().replace('\t', "    ");
        let shown = if shown.contains('\u{1b}') { strip_ansi_escapes::strip_str(shown) } else { shown };
        text.extend(
            shown.chars().filter(|c| {
                !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            }),
        );
        if line.ends_with('\n') {
            text.push('\n');
        }
    }
    text
}

/// The same, with spaces for line ends.
pub fn one_line(text: &str) -> String {
    plain_text(text.replace(['\n', '\r'], " "))
}

/// Its first `limit` characters, and a mark where there are more.
pub fn cut(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Its runs of letters, digits and `_`.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_becomes_plain_text() {
        assert_eq!(
            plain_text(b"\x1b[31mred\x1b[0m\0 \xff\r\n10%\r100%\n\x1b]0;title\nnext"),
            "red \u{fffd}\n100%\n\nnext"
        );
    }
}
