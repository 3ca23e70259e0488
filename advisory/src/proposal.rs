//! Has a model draft a change to the policy. The draft is only text: plain code checks it, and a person commits it.

mod edit;
mod effects;
mod wording;

use mergegate_core::markdown::one_line;
use mergegate_policy::{Policy, Problems};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::effects::Effect;
use crate::budget::Budget;
use crate::failure::{Failure, Retry};
use crate::model::Calls;
use crate::model::reply::{Answer, from_json};
use crate::panel::Panel;
use crate::prompt::Prompt;

const INSTRUCTIONS: &str = include_str!("proposal/instructions.md");
/// How often a model gets its errors back.
const CORRECTIONS: usize = 2;
const MOST_PATHS: usize = 200;
const MOST_UNEXPRESSED: usize = 20;

#[derive(Debug, Serialize)]
pub struct Proposal {
    /// The whole file, with LF line ends. It is valid.
    pub policy: String,
    /// By plain code, from the two policies.
    pub effects: Vec<Effect>,
    pub unexpressed: Vec<Unexpressed>,
}

/// A sentence that no deterministic rule can express, in the model's words.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unexpressed {
    pub sentence: String,
    pub why: String,
    /// What a judge could look for in its place.
    pub rubric: String,
}

#[derive(Debug, thiserror::Error)]
pub enum NoProposal {
    #[error("the policy is not valid as it is:\n{0}")]
    InvalidPolicy(Problems),
    #[error("the model could not be asked: {0}")]
    NotAsked(String),
    #[error("the model gave no valid draft in {} tries. The last one's errors:\n{}", CORRECTIONS + 1, .0)]
    NoValidDraft(String),
}

#[derive(Serialize, Deserialize)]
struct Draft {
    toml: String,
    remove: Vec<String>,
    unexpressed: Vec<Unexpressed>,
}

impl Answer for Draft {
    const NAME: &str = "proposal";
    const SCHEMA: &str = include_str!("proposal/schema.json");

    fn parse(text: &str) -> Result<Self, Failure> {
        from_json(text)
    }
}

/// What is wrong with a draft. The model reads this.
#[derive(Debug, thiserror::Error)]
enum Flaw {
    #[error("`toml` is not valid TOML: {0}")]
    Syntax(#[from] toml_edit::TomlError),
    #[error("`remove` names `{0}`, which the policy does not have")]
    NothingToRemove(String),
    #[error("with this draft, the policy is not valid:\n{0}")]
    Invalid(#[from] Problems),
    #[error("the draft changes nothing, and `unexpressed` is empty")]
    Empty,
    #[error("each `sentence` in `unexpressed` must be quoted from `sentences`")]
    NotSaid,
}

impl Panel {
    /// `policy` is today's, with LF line ends. `paths` are some of the repository's, to write patterns by.
    pub async fn propose(
        &self,
        model: &str,
        sentences: &str,
        policy: &str,
        paths: &[String],
    ) -> Result<Proposal, NoProposal> {
        let current = Policy::parse(policy.as_bytes()).map_err(NoProposal::InvalidPolicy)?;
        let budget = Budget::new(&self.store, &self.settings);
        let mut calls =
            Calls { models: &self.models, settings: &self.settings, budget: &budget, model, tokens: 0 };
        // As JSON, so that no text of the repository can pass for a part of the prompt.
        let paths = &paths[..paths.len().min(MOST_PATHS)];
        let mut question =
            json!({ "repository": { "paths": paths, "policy": policy }, "sentences": sentences });
        let mut errors = String::new();
        for _ in 0..=CORRECTIONS {
            let prompt =
                Prompt { system: INSTRUCTIONS.into(), user: format!("{question:#}"), paths: Vec::new() };
            let (draft, flaw) = match calls.ask::<Draft>(&prompt).await {
                Ok(draft) => match self.check(&draft, sentences, policy, &current) {
                    Ok(proposal) => return Ok(proposal),
                    Err(flaw) => (Some(draft), flaw.to_string()),
                },
                Err(Failure { retry: Retry::WithAnotherPrompt, kind, why, .. }) if kind != "http_status" => {
                    (None, why)
                }
                Err(Failure { why, detail, .. }) => {
                    let detail =
                        detail.map(|detail| format!(" ({})", one_line(&detail, 500))).unwrap_or_default();
                    return Err(NoProposal::NotAsked((self.settings.mask)(&(why + &detail))));
                }
            };
            errors = flaw[..flaw.floor_char_boundary(4000)].to_owned();
            question["your_last_try"] = json!({ "answer": draft, "errors": errors });
        }
        Err(NoProposal::NoValidDraft((self.settings.mask)(&errors)))
    }

    fn check(&self, draft: &Draft, sentences: &str, text: &str, current: &Policy) -> Result<Proposal, Flaw> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let said = letters(sentences);
        if !draft.unexpressed.iter().take(MOST_UNEXPRESSED).all(|it| said.contains(&letters(&it.sentence))) {
            return Err(Flaw::NotSaid);
        }
        let policy = edit::apply(text, &(self.settings.mask)(&draft.toml), &draft.remove)?;
        let effects = effects::between((text, current), (&policy, &Policy::parse(policy.as_bytes())?));
        let tidy = |text: &str| one_line(&(self.settings.mask)(text), 500);
        let unexpressed =
            draft.unexpressed.iter().filter(|it| !it.sentence.trim().is_empty()).take(MOST_UNEXPRESSED);
        let unexpressed = Vec::from_iter(unexpressed.map(|it| Unexpressed {
            sentence: tidy(&it.sentence),
            why: tidy(&it.why),
            rubric: tidy(&it.rubric),
        }));
        match effects.is_empty() {
            true if unexpressed.is_empty() => Err(Flaw::Empty),
            true => Ok(Proposal { policy: text.to_owned(), effects, unexpressed }),
            false => Ok(Proposal { policy, effects, unexpressed }),
        }
    }
}
