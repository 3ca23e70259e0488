//! What other bots say. It becomes a span, and nothing more.

use mergegate_core::markdown::one_line;
use regex::regex;

use crate::snapshot::Repository;
use crate::telemetry;

#[derive(Debug, Clone, Copy)]
pub struct Opinion<'a> {
    pub bot: &'a str,
    /// `review`, `comment` or `check`.
    pub kind: &'a str,
    pub pull: Option<u64>,
    pub head: Option<&'a str>,
    /// A review's state, or a check's conclusion.
    pub label: Option<&'a str>,
    /// Only a score is taken from it.
    pub text: &'a str,
}

impl Opinion<'_> {
    /// A comment or a check counts only with a score: most are about builds and previews.
    pub fn record(&self, repository: &Repository) {
        let (bot, score) = (one_line(self.bot, 100), score_in(self.text));
        if self.kind == "review" || score.is_some() {
            let span = telemetry::root(&format!("advice from {bot}"), repository, self.pull, self.head);
            let label = self.label.map(|label| one_line(&label.to_lowercase(), 40));
            span.record("mergegate.judge", &bot);
            span.in_scope(|| telemetry::evaluation(&format!("{bot}.{}", self.kind), label.as_deref(), score));
        }
    }
}

/// As a fraction, where the text gives a scale.
fn score_in(text: &str) -> Option<f64> {
    let score = regex!(
        r"(?i)\b(?:score|confidence|rating)\b[^\w\n]{1,8}([0-9]{1,6}(?:\.[0-9]+)?)(?:\s*(?:/|out of)\s*([0-9]{1,6})|(%))?"
    );
    let found = score.captures(text)?;
    let number = |group| found.get(group)?.as_str().parse::<f64>().ok();
    let scale = number(2).or(found.get(3).map(|_| 100.0)).filter(|scale| *scale > 0.0);
    Some(number(1)? / scale.unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_are_found_as_bots_write_them() {
        let texts =
            ["<h3>Confidence Score: 4/5</h3>", "**Score**: 85%", "rating: 7.5", "Score: 1/0", "Fixes 3 of 4"];
        assert_eq!(texts.map(score_in), [Some(0.8), Some(0.85), Some(7.5), Some(1.0), None]);
    }
}
