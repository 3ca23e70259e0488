//! The operator's settings for judges. They are read as text, so that a mistake in one cannot stop the gate.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use mergegate_advisory::{Api, Endpoint, NoEndpoint, Panel, Settings, Store};
use mergegate_sandbox::Secrets;

use super::parse::{BadValue, duration, http_url};
use super::run::secrets_in_environment;
use crate::exit::Failure;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Judges")]
pub struct JudgeSettings {
    /// The base URL of the models' API, such as https://api.openai.com/v1. Without one, no model is called
    #[arg(long, env = "MERGEGATE_JUDGE_URL", value_name = "URL", hide_env_values = true)]
    judge_url: Option<String>,
    /// Which API that is: openai or anthropic
    #[arg(long, env = "MERGEGATE_JUDGE_API", value_name = "API", default_value = "openai")]
    judge_api: String,
    /// The key for that API, if it needs one
    #[arg(long, env = "MERGEGATE_JUDGE_KEY", value_name = "KEY", hide_env_values = true)]
    judge_key: Option<String>,
    /// The longest that one call to a model may take
    #[arg(long, env = "MERGEGATE_JUDGE_TIMEOUT", value_name = "DURATION", default_value = "3m")]
    judge_timeout: String,
    /// The tokens that one review may use, over all its judges
    #[arg(long, env = "MERGEGATE_JUDGE_REVIEW_TOKENS", value_name = "N", default_value = "200000")]
    judge_review_tokens: String,
    /// The tokens that all reviews may use in one UTC day
    #[arg(long, env = "MERGEGATE_JUDGE_DAILY_TOKENS", value_name = "N", default_value = "2000000")]
    judge_daily_tokens: String,
    /// The tokens that one reply may have, with its reasoning
    #[arg(long, env = "MERGEGATE_JUDGE_REPLY_TOKENS", value_name = "N", default_value = "8192")]
    judge_reply_tokens: String,
    /// The most code in one call. A larger change is split by file
    #[arg(long, env = "MERGEGATE_JUDGE_PART_SIZE", value_name = "SIZE", default_value = "64KiB")]
    judge_part_size: String,
    /// How many rounds of advice the gate runs at once
    #[arg(long, env = "MERGEGATE_JUDGE_ROUNDS", value_name = "N", default_value = "2")]
    judge_rounds: String,
    /// How many more rounds of one repository may wait for a turn
    #[arg(long, env = "MERGEGATE_JUDGE_QUEUE", value_name = "N", default_value = "20")]
    judge_queue: String,
}

impl JudgeSettings {
    /// Values that no log may show.
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.judge_key.iter().for_each(|key| secrets.add(key));
    }

    /// For a command, where a mistake is the user's to put right at once. Its store holds what commands spent today.
    pub fn local_panel(&self, needs_a_model: bool, data_dir: &Path) -> Result<Panel, Failure> {
        match self.or_no_models() {
            (_, Some(mistake)) => Err(Failure::usage(mistake)),
            (settings, None) if needs_a_model && settings.endpoint.is_err() => Err(Failure::usage(
                "a model judge needs MERGEGATE_JUDGE_URL, such as https://api.openai.com/v1, and most need MERGEGATE_JUDGE_KEY",
            )),
            (settings, None) => Ok(Panel::new(settings, Store::at(data_dir.join("local-advisory.sqlite")))),
        }
    }

    /// With any mistake, no model is called. The mistake is named by its setting, and quotes no value.
    pub fn or_no_models(&self) -> (Settings, Option<String>) {
        let mut mistakes = Mistakes::default();
        let mut secrets = secrets_in_environment();
        self.add_secrets(&mut secrets);
        let fits = |size: &ByteSize| (ByteSize::kb(1)..=ByteSize::mib(4)).contains(size);
        let part_size = self.judge_part_size.trim().parse().ok().filter(fits);
        let part_size = part_size.ok_or_else(|| BadValue::expected("a size from 1KB to 4MiB"));
        let mut settings = Settings {
            endpoint: self.endpoint(&mut mistakes).ok_or(NoEndpoint::Unset),
            timeout: mistakes.note("TIMEOUT", duration(self.judge_timeout.trim())).unwrap_or(Duration::ZERO),
            review_tokens: mistakes.number("REVIEW_TOKENS", &self.judge_review_tokens, 0, 1_000_000_000),
            daily_tokens: mistakes.number("DAILY_TOKENS", &self.judge_daily_tokens, 0, 1_000_000_000_000),
            reply_tokens: mistakes.number("REPLY_TOKENS", &self.judge_reply_tokens, 16, 200_000),
            part_bytes: mistakes.note("PART_SIZE", part_size).unwrap_or(ByteSize::kib(64)).as_u64() as usize,
            rounds: mistakes.number("ROUNDS", &self.judge_rounds, 1, 256) as usize,
            queue: mistakes.number("QUEUE", &self.judge_queue, 0, 10_000) as usize,
            mask: Arc::new(move |text: &str| secrets.mask(text)),
        };
        let mistake = Some(mistakes.0.join("; ")).filter(|all| !all.is_empty());
        if let Some(mistake) = &mistake {
            settings.endpoint = Err(NoEndpoint::Mistake(mistake.clone()));
        }
        (settings, mistake)
    }

    fn endpoint(&self, mistakes: &mut Mistakes) -> Option<Endpoint> {
        let given =
            |text: &Option<String>| Some(text.as_ref()?.trim().to_owned()).filter(|text| !text.is_empty());
        let api = match self.judge_api.trim().to_lowercase().as_str() {
            "openai" | "" => Ok(Api::OpenAi),
            "anthropic" => Ok(Api::Anthropic),
            _ => Err(BadValue::expected("openai or anthropic")),
        };
        let key = match given(&self.judge_key) {
            Some(key) if !key.chars().all(|c| c.is_ascii_graphic()) => {
                Err(BadValue::expected("one word of ASCII"))
            }
            key => Ok(key),
        };
        let (api, key) = (mistakes.note("API", api), mistakes.note("KEY", key));
        let url = mistakes.note("URL", http_url(&given(&self.judge_url)?))?.parse().ok()?;
        Some(Endpoint { url, api: api?, key: key? })
    }
}

#[derive(Default)]
struct Mistakes(Vec<String>);

impl Mistakes {
    fn note<T>(&mut self, name: &str, read: Result<T, BadValue>) -> Option<T> {
        read.map_err(|why| self.0.push(format!("MERGEGATE_JUDGE_{name}: {why}"))).ok()
    }

    fn number(&mut self, name: &str, text: &str, least: u64, most: u64) -> u64 {
        let number =
            text.trim().replace('_', "").parse().ok().filter(|number| (least..=most).contains(number));
        let expected = || BadValue::expected(format!("a whole number from {least} to {most}"));
        self.note(name, number.ok_or_else(expected)).unwrap_or(least)
    }
}
