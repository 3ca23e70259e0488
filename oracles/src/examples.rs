//! Examples in documentation, which Rust and Python run as doctests. This finds those that a change drops.

use std::collections::HashSet;

use regex::regex;

const RUSTDOC_TAGS: &[&str] = &["", "rust", "should_panic", "no_run", "compile_fail"];

/// The fenced blocks of a Markdown text that rustdoc would compile, each with its fences.
pub(crate) fn rust_blocks<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut blocks, mut open) = (Vec::new(), None::<(String, bool, String)>);
    for line in lines.map(str::trim_end) {
        let text = line.trim_start();
        match &mut open {
            Some((fence, _, block)) => {
                block.extend([text, "\n"]);
                if text.starts_with(fence.as_str()) {
                    blocks.extend(open.take().filter(|(_, is_rust, _)| *is_rust).map(|(.., block)| block));
                }
            }
            None if text.starts_with("```") || text.starts_with("~~~") => {
                let tags = text.trim_start_matches(['`', '~']);
                let is_rust = tags
                    .split([',', ' '])
                    .all(|tag| RUSTDOC_TAGS.contains(&tag) || tag.starts_with("edition"));
                open = Some((text[..text.len() - tags.len()].to_owned(), is_rust, format!("{text}\n")));
            }
            None => {}
        }
    }
    // The end of the text closes a block too.
    blocks
        .extend(open.filter(|(_, is_rust, _)| *is_rust).map(|(fence, _, block)| format!("{block}{fence}\n")));
    blocks
}

/// The examples in a Rust file's doc comments.
pub(crate) fn in_rust(text: &str) -> Vec<String> {
    let mut is_in_block = false;
    let documentation = text.lines().map(str::trim_start).map(move |line| {
        let was_in_block = is_in_block;
        is_in_block =
            (is_in_block || line.starts_with("/**") || line.starts_with("/*!")) && !line.contains("*/");
        match was_in_block {
            true => Some(line.strip_prefix("* ").unwrap_or(line)),
            // An attribute, a blank line or a plain comment ends no doc comment.
            false if regex!(r"^($|#\[|//($|[^/!]))").is_match(line) => Some(""),
            false => line.strip_prefix("///").or(line.strip_prefix("//!")),
        }
    });
    let comments = Vec::from_iter(documentation);
    comments
        .split(Option::is_none)
        .flat_map(|comment| rust_blocks(comment.iter().flatten().copied()))
        .collect()
}

/// Each `>>>` statement of a text, with what it is said to print.
pub(crate) fn sessions(text: &str) -> HashSet<String> {
    let mut all: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in
        text.lines().flat_map(|line| line.split("\"\"\"")).flat_map(|line| line.split("'''")).map(str::trim)
    {
        if line.starts_with(">>>") {
            all.push(String::new());
        }
        is_open = line.starts_with(">>>") || (is_open && !line.is_empty());
        all.last_mut().filter(|_| is_open).into_iter().for_each(|session| session.extend([line, "\n"]));
    }
    all.into_iter().collect()
}

/// Source text that runs the examples which `other` has and `code` lacks. `None` if there are none.
pub(crate) fn lost(path: &str, code: &str, other: &str) -> Option<String> {
    let additions: String = if path.ends_with(".rs") {
        let kept: HashSet<String> = in_rust(code).into_iter().collect();
        let item = |(number, block): (usize, String)| {
            let comment: String =
                block.lines().map(|line| format!("/// {line}").trim_end().to_owned() + "\n").collect();
            format!("\n{comment}#[cfg(doctest)]\nstruct EarlierExample{number};\n")
        };
        in_rust(other).into_iter().filter(|block| !kept.contains(block)).enumerate().map(item).collect()
    } else if other.contains(">>>") {
        let kept = sessions(code);
        // Whole docstrings, since their statements share variables. Linters are asked to look away.
        let function = |(number, docstring): (usize, &str)| {
            format!(
                "\n\n# flake8: noqa\n# fmt: off\ndef _earlier_example_{number}() -> None:  # pylint: disable=all\n    {docstring}\n"
            )
        };
        let long_string = regex!(r#"(?s)[rR]?(?:"{3}(?:\\.|.)*?"{3}|'{3}(?:\\.|.)*?'{3})"#);
        let docstrings = long_string.find_iter(other).map(|found| found.as_str());
        docstrings.filter(|text| !sessions(text).is_subset(&kept)).enumerate().map(function).collect()
    } else {
        String::new()
    };
    Some(additions).filter(|additions| !additions.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_ends_with_its_comment() {
        let closed =
            "/// ```\n/// f();\n/// ```\nfn f() {}\n/// Prose.\n/// ```\n/// g();\n/// ```\nfn g() {}\n";
        assert_eq!(lost("a.rs", closed, &closed.replacen("/// f();\n/// ```", "/// f();", 1)), None);
    }

    #[test]
    fn only_an_edit_to_an_example_loses_it() {
        let rust = "/// Doubles.\n/// ```\n/// assert_eq!(f(2), 4);\n/// ```\n/// ```text\n/// art\n/// ```\nfn f() {}\n";
        let python = "def f():\n    \"\"\"Doubles.\n\n    >>> f(2)\n    4\n    \"\"\"\n";
        for (path, text) in [("a.rs", rust), ("a.py", python)] {
            assert_eq!(lost(path, &text.replace("Doubles", "Twice").replace("art", "more"), text), None);
            assert!(lost(path, &text.replace('4', "6"), text).unwrap().contains('4'));
        }
    }
}
