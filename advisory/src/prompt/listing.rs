//! A file's diff as a model sees it. Every row has a margin, so no code can pass for a part of the prompt.

use mergegate_core::markdown::one_line;

use crate::change::File;

const LINES_AROUND: u32 = 30;
const LONGEST_LINE: usize = 400;

/// The listing, cut into pieces of about `limit` bytes that each name the file.
pub(super) fn pieces(file: &File, limit: usize) -> Vec<String> {
    let heading = format!("\n## File: {}\n", one_line(&file.path, 1000));
    let mut pieces: Vec<String> = Vec::new();
    for row in rows(file) {
        match pieces.last_mut().filter(|piece| piece.len() + row.len() <= limit) {
            Some(piece) => piece.push_str(&row),
            None => pieces.push(format!("{heading}{row}")),
        }
    }
    pieces
}

fn rows(file: &File) -> Vec<String> {
    let row = |number: &str, mark: char, code: &str| {
        let (shown, rest) = code.split_at(code.floor_char_boundary(LONGEST_LINE));
        let shown = shown.replace(['\r', '\u{85}', '\u{2028}', '\u{2029}'], " ");
        format!("{number:>5} {mark} {shown}{}\n", if rest.is_empty() { "" } else { "…" })
    };
    let mut rows = Vec::new();
    let mut is_in_a_gap = false;
    // One past the end, for lines that were removed from there.
    for number in 1..=file.lines.len() as u32 + 1 {
        rows.extend(file.removed.get(&number).into_iter().flatten().map(|code| row("", '-', code)));
        let Some(code) = file.line(number) else { break };
        let around = number.saturating_sub(LINES_AROUND)..=number + LINES_AROUND;
        let is_shown =
            file.added.range(around.clone()).next().is_some() || file.removed.range(around).next().is_some();
        if is_shown {
            rows.push(row(&number.to_string(), if file.added.contains(&number) { '+' } else { ' ' }, code));
        } else if !is_in_a_gap {
            rows.push(row("…", ' ', ""));
        }
        is_in_a_gap = !is_shown;
    }
    rows
}
