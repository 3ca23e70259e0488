//! Git's own glob syntax, on bytes. Glob libraries differ from it in braces, classes and `**`.

/// Takes what it costs from `steps`. Once none are left, nothing matches.
pub(crate) fn matches(pattern: &[u8], text: &[u8], steps: &mut usize) -> bool {
    *steps = steps.saturating_sub(1);
    let ends_otherwise =
        pattern.last().is_some_and(|last| !b"*?]".contains(last) && text.last() != Some(last));
    !ends_otherwise && matches_from(pattern, text, true, steps)
}

fn matches_from(mut pattern: &[u8], mut text: &[u8], mut starts_a_name: bool, steps: &mut usize) -> bool {
    while *steps > 0 {
        *steps -= 1;
        let (byte, rest) = match (pattern, text.first()) {
            ([b'*', ..], _) => return matches_stars(pattern, text, starts_a_name, steps),
            ([], next) => return next.is_none(),
            (_, None) | ([b'\\'], _) | ([b'?' | b'[', ..], Some(b'/')) => return false,
            ([b'?', rest @ ..], Some(byte)) => (*byte, rest),
            ([b'[', class @ ..], Some(byte)) => match after_class(class, *byte, steps) {
                Some(rest) => (*byte, rest),
                None => return false,
            },
            ([b'\\', byte, rest @ ..] | [byte, rest @ ..], _) => (*byte, rest),
        };
        if byte != text[0] {
            return false;
        }
        (pattern, text, starts_a_name) = (rest, &text[1..], byte == b'/');
    }
    false
}

fn matches_stars(pattern: &[u8], text: &[u8], starts_a_name: bool, steps: &mut usize) -> bool {
    let stars = pattern.iter().take_while(|byte| **byte == b'*').count();
    *steps = steps.saturating_sub(stars + text.len() / 8);
    match &pattern[stars..] {
        [] if stars > 1 && starts_a_name => true,
        [b'/', rest @ ..] if stars > 1 && starts_a_name => (0..text.len())
            .filter(|start| *start == 0 || text[start - 1] == b'/')
            .any(|start| matches_from(rest, &text[start..], true, steps)),
        rest => {
            let name = text.iter().take_while(|byte| **byte != b'/').count();
            (0..=name).rev().any(|start| matches_from(rest, &text[start..], false, steps))
        }
    }
}

/// What follows the class that `pattern` starts with, just after its `[`, if `byte` is in it.
fn after_class<'a>(pattern: &'a [u8], byte: u8, steps: &mut usize) -> Option<&'a [u8]> {
    let is_negated = matches!(pattern.first()?, b'!' | b'^');
    let (mut rest, mut is_in) = (&pattern[usize::from(is_negated)..], false);
    let one = |bytes: &'a [u8]| bytes.strip_prefix(b"\\").unwrap_or(bytes).split_first();
    loop {
        *steps = steps.checked_sub(1 + rest.len() / 8)?;
        let named = rest.strip_prefix(b"[:").and_then(|rest| {
            let end = rest.iter().position(|byte| *byte == b']')?;
            Some((rest[..end].strip_suffix(b":")?, &rest[end + 1..]))
        });
        if let Some((name, after)) = named {
            is_in |= is_named(name, byte)?;
            rest = after;
        } else {
            let (first, after) = one(rest)?;
            let (last, after) = match after {
                [b'-', last, ..] if *last != b']' => one(&after[1..])?,
                _ => (first, after),
            };
            is_in |= byte == *first || (*first..=*last).contains(&byte);
            rest = after;
        }
        if let Some(after) = rest.strip_prefix(b"]") {
            return (is_in != is_negated).then_some(after);
        }
    }
}

fn is_named(class: &[u8], byte: u8) -> Option<bool> {
    Some(match class {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" => b" \t".contains(&byte),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => byte.is_ascii_graphic() || byte == b' ',
        b"punct" => byte.is_ascii_punctuation(),
        b"space" => b" \t\r\n".contains(&byte),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_backtracks_without_end_runs_out_of_steps() {
        let mut steps = 100_000;
        assert!(!matches(format!("{}b*", "*a".repeat(30)).as_bytes(), &[b'a'; 200], &mut steps));
        assert_eq!(steps, 0);
    }
}
