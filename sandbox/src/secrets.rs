use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "***";
/// Shorter values would mask ordinary words.
const SHORTEST: usize = 6;

static SECRET_SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"gh[pousr]_[A-Za-z0-9._-]{36,}|github_pat_[A-Za-z0-9_]{22,}",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
        r"|(?<user>://[^\s/:@]*:)[^\s/@]+(?<at>@)",
    ))
    .expect("the pattern is a valid constant")
});

/// Values to keep out of logs. GitHub tokens, private keys and passwords in URLs are masked unasked.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Each line is masked by itself, since a log can hold just a part of a long value.
    pub fn add(&mut self, value: &str) {
        self.0.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST).map(str::to_owned));
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub fn mask(&self, text: &str) -> String {
        let text = SECRET_SHAPES.replace_all(text, format!("${{user}}{MASK}${{at}}")).into_owned();
        self.0.iter().fold(text, |text, secret| text.replace(secret, MASK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_known_values_and_known_shapes() {
        let mut secrets = Secrets::default();
        secrets.add("correct horse\nok");
        let token = format!("ghs_1_{}", "a.b-".repeat(100));
        let text =
            format!("correct horse, ok, {token} https://bot:hunter2@example.com/x http://example.com:80/@x");
        assert_eq!(
            secrets.mask(&text),
            "***, ok, *** https://bot:***@example.com/x http://example.com:80/@x"
        );
    }
}
