//! Scores an answer against a key that its author has never seen.

use std::collections::BTreeSet;

use mergegate_core::text::decode;
use serde::{Deserialize, Serialize};

const MAX_ITEMS: usize = 1000;
const MAX_TEXT_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub text: String,
    pub category: String,
}

/// The `key.json` of a sealed bundle.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerKey {
    pub threshold: f64,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Answer {
    pub items: Vec<Item>,
    /// Shown beside the score. It decides nothing, so it may be anything.
    #[serde(default, deserialize_with = "number_or_nothing")]
    pub confidence: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub matched: usize,
    pub missed: usize,
    pub extra: usize,
    /// matched / (matched + missed + extra); 1 where there was nothing to find and nothing was claimed.
    pub score: f64,
    pub confidence: Option<f64>,
}

fn number_or_nothing<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    Ok(serde_json::Value::deserialize(value)?.as_f64())
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("`threshold` must be above 0 and at most 1")]
    Threshold,
    #[error("`items` must have 1 to {MAX_ITEMS} entries")]
    Items,
    #[error("each item's `text` needs a word, and at most {MAX_TEXT_BYTES} bytes")]
    Text,
}

impl AnswerKey {
    pub fn parse(bytes: &[u8]) -> Result<Self, KeyError> {
        let key: Self = serde_json::from_str(&decode(bytes))?;
        let is_unusable = |item: &Item| words(&item.text).is_empty() || item.text.len() > MAX_TEXT_BYTES;
        if key.threshold <= 0.0 || key.threshold > 1.0 {
            Err(KeyError::Threshold)
        } else if key.items.is_empty() || key.items.len() > MAX_ITEMS {
            Err(KeyError::Items)
        } else if key.items.iter().any(is_unusable) {
            Err(KeyError::Text)
        } else {
            Ok(key)
        }
    }
}

impl Answer {
    /// The last answer in a command's output: JSON that starts a line, as `{"items": […]}` or `[…]`.
    pub fn find(output: &str) -> Option<Self> {
        const MOST_TRIES: usize = 5 * MAX_ITEMS;
        let starts = output.rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]);
        let candidates = starts.map(|at| &output[at..]).filter(|rest| rest.starts_with(['{', '[']));
        candidates.take(MOST_TRIES).find_map(|rest| {
            let mut json = serde_json::Deserializer::from_str(rest);
            match rest.starts_with('[') {
                true => Some(Self { items: Deserialize::deserialize(&mut json).ok()?, confidence: None }),
                false => Self::deserialize(&mut json).ok(),
            }
        })
    }

    /// Items match one to one, on equal category and a word overlap (Jaccard) of at least a half.
    pub fn score(&self, key: &[Item]) -> Score {
        let wanted: Vec<_> = key.iter().map(|item| words(&item.text)).collect();
        let candidates_of = |item: &Item| {
            let given = words(&item.text[..item.text.floor_char_boundary(2 * MAX_TEXT_BYTES)]);
            let overlaps = |wanted: &BTreeSet<String>| {
                let shared = given.intersection(wanted).count();
                shared > 0 && 2 * shared >= given.len() + wanted.len() - shared
            };
            (0..key.len()).filter(|at| key[*at].category == item.category && overlaps(&wanted[*at])).collect()
        };
        // Items past the limit count as extra.
        let candidates: Vec<Vec<usize>> = self.items.iter().take(2 * MAX_ITEMS).map(candidates_of).collect();
        let mut taken_by = vec![None; key.len()];
        let matched = (0..candidates.len())
            .filter(|item| assign(*item, &candidates, &mut taken_by, &mut vec![false; key.len()]))
            .count();
        let (missed, extra) = (key.len() - matched, self.items.len() - matched);
        let all = matched + missed + extra;
        let score = if all == 0 { 1.0 } else { matched as f64 / all as f64 };
        Score { matched, missed, extra, score, confidence: self.confidence }
    }
}

/// Finds `item` a partner, moving earlier items where that helps, so that order does not matter.
fn assign(
    item: usize,
    candidates: &[Vec<usize>],
    taken_by: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let free = candidates[item].iter().find(|wanted| taken_by[**wanted].is_none());
    for &wanted in free.into_iter().chain(&candidates[item]) {
        if !std::mem::replace(&mut tried[wanted], true)
            && taken_by[wanted].is_none_or(|other| assign(other, candidates, taken_by, tried))
        {
            taken_by[wanted] = Some(item);
            return true;
        }
    }
    false
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(texts: &[&str]) -> Vec<Item> {
        texts.iter().map(|text| Item { text: text.to_string(), category: "bug".into() }).collect()
    }

    fn counts(answer: Vec<Item>, key: &[&str]) -> (usize, usize, usize, f64) {
        let score = Answer { items: answer, confidence: None }.score(&items(key));
        (score.matched, score.missed, score.extra, score.score)
    }

    #[test]
    fn half_of_the_words_must_be_shared() {
        assert_eq!(counts(items(&["A, b c"]), &["a b d"]), (1, 0, 0, 1.0));
        assert_eq!(counts(items(&["a b c e"]), &["a b d"]), (0, 1, 1, 0.0));
        assert_eq!(counts(vec![Item { text: "a".into(), category: "style".into() }], &["a"]), (0, 1, 1, 0.0));
    }

    #[test]
    fn items_match_one_to_one_in_any_order() {
        assert_eq!(counts(items(&["a", "a", "a"]), &["a", "b"]), (1, 1, 2, 0.25));
        assert_eq!(counts(items(&["a b", "a"]), &["a", "b"]), (2, 0, 0, 1.0));
    }

    #[test]
    fn the_answer_is_found_among_other_output() {
        let output = "[info] start\n{\n\"items\": [\n{\"text\": \"a\", \"category\": \"bug\"}\n], \"confidence\": 0.9}\ndone\n";
        assert_eq!(Answer::find(output), Some(Answer { items: items(&["a"]), confidence: Some(0.9) }));
        assert_eq!(Answer::find(r#"{"items": [], "confidence": "high"}"#).unwrap().confidence, None);
        assert_eq!(Answer::find("{\"done\": true}"), None);
    }

    #[test]
    fn a_key_that_nothing_could_fail_is_refused() {
        assert!(AnswerKey::parse(br#"{"threshold": 0, "items": [{"text": "a", "category": "b"}]}"#).is_err());
        assert!(AnswerKey::parse(br#"{"threshold": 1, "items": []}"#).is_err());
    }
}
