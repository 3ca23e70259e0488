//! What a command's text says, read by the grammar of POSIX `sh`. Nothing is expanded.

mod parser;
mod script;

use serde::{Deserialize, Serialize};

pub use self::parser::parse;
pub use self::script::{Pipeline, Place, Script, SimpleCommand, Word};

/// The program that runs a command's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shell {
    #[default]
    Sh,
    /// With `pipefail`, as in GitHub Actions.
    Bash,
}

/// `text` as one word, in which the shell expands nothing.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The same for people to read, with quotes only where they are needed.
pub fn quote_if_needed(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:@+,".contains(c));
    if is_plain && !text.is_empty() { text.to_owned() } else { quote(text) }
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Place::*;
    use super::*;

    #[test]
    fn only_a_plain_word_goes_without_quotes() {
        let words = ["unit@web", "", "a b", "it's", "~", "$HOME", "bot[bot]"].map(quote_if_needed);
        assert_eq!(words, ["unit@web", "''", "'a b'", r"'it'\''s'", "'~'", "'$HOME'", "'bot[bot]'"]);
    }

    fn pipelines(text: &str) -> Vec<(String, Place)> {
        let stages = |pipeline: &Pipeline| {
            pipeline.stages.iter().map(|stage| &text[stage.clone()]).collect::<Vec<_>>().join("¦")
        };
        parse(text).unwrap().pipelines.iter().map(|pipeline| (stages(pipeline), pipeline.place)).collect()
    }

    #[test]
    fn a_pipeline_knows_its_stages_and_its_place() {
        for (text, stages, place) in [
            ("cd a && A=1 make test 2>&1 |\n tee log # a | b", "A=1 make test 2>&1¦tee log", Statement),
            ("a | b && c", "a¦b", BeforeAnd),
            ("{ a | b && c; } || d", "a¦b", BeforeOr),
            ("! a | b", "a¦b", Condition),
            ("while x && a | b; do c; done", "a¦b", Condition),
            ("f() { a | b; }; g() { f; }; if g; then :; fi", "a¦b", Condition),
            ("case $x in a|b) c | d;; (*) ;; esac", "c¦d", Statement),
            ("for x in if '|'; do a; done >log | b", "for x in if '|'; do a; done >log¦b", Statement),
            ("cat <<-'E' | sh\n\ta | ' b\n\tE\n", "cat <<-'E'¦sh", Statement),
            (
                r#"a "$(b | c ")")" `d | e` ${f:-|} $((1|2)) \| | g"#,
                r#"a "$(b | c ")")" `d | e` ${f:-|} $((1|2)) \|¦g"#,
                Statement,
            ),
        ] {
            assert_eq!(pipelines(text), [(stages.to_owned(), place)], "{text}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        for opening in ["( ", "$(", "${a:-", "f() "] {
            assert!(parse(&opening.repeat(100_000)).is_none());
        }
    }

    proptest! {
        #[test]
        fn stages_lie_in_order_within_any_text(text in r#"(a|é| |\n|\||&|;|\(|\)|\{ |\}|\$|'|"|`|\\|<<|>|#|if |then |fi|case a in |esac){0,16}"#) {
            for pipeline in parse(&text).unwrap_or_default().pipelines {
                prop_assert!(pipeline.stages.iter().all(|stage| text.get(stage.clone()).is_some_and(|stage| !stage.is_empty())));
                prop_assert!(pipeline.stages.windows(2).all(|pair| pair[0].end < pair[1].start));
            }
        }
    }
}
