use regex::regex;
use serde::{Deserialize, Serialize};

use crate::reader::Value;

const BOTS: &str = "@bots";
const AGENTS: &str = "@agents";

/// A GitHub account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub login: String,
    pub is_bot: bool,
}

impl Account {
    /// For when only the login is known. A bot's ends with `[bot]`, but for Copilot's.
    pub fn named(login: &str) -> Self {
        Self {
            login: login.to_owned(),
            is_bot: login.ends_with("[bot]") || login.eq_ignore_ascii_case("Copilot"),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.login.eq_ignore_ascii_case(&other.login)
    }
}

/// A list of logins in a policy. Like GitHub, it ignores letter case.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Logins(Vec<String>);

impl Logins {
    pub fn contains(&self, account: &Account) -> bool {
        self.0.iter().any(|login| {
            login.eq_ignore_ascii_case(&account.login)
                || ([BOTS, AGENTS].contains(&&**login) && account.is_bot)
        })
    }

    pub(crate) fn has_agents(&self) -> bool {
        self.0.iter().any(|login| login == AGENTS)
    }

    pub(crate) fn read_authors(value: Value<'_>) -> Self {
        let read_author = |item: Value<'_>| match item.text()?.eq_ignore_ascii_case(AGENTS) {
            true => Some(AGENTS.into()),
            false => read_login(item),
        };
        Self(value.items("[\"login\"]").into_iter().filter_map(read_author).collect())
    }

    pub(crate) fn read_accounts(value: Value<'_>) -> Self {
        Self(value.items("[\"login\"]").into_iter().filter_map(read_login).collect())
    }

    pub(crate) fn read_people(value: Value<'_>) -> Self {
        let read_person = |item: Value<'_>| match read_login(item)? {
            login if login == BOTS || login.ends_with("[bot]") => {
                item.expected("a person; a bot can decide nothing")
            }
            login => Some(login),
        };
        Self(value.items("[\"login\"]").into_iter().filter_map(read_person).collect())
    }
}

/// Whether a commit's message says that a coding agent wrote it, or helped to.
pub fn has_agent_trailer(message: &str) -> bool {
    let trailer = regex!(
        r"(?imx) ^(?:assisted|generated)-by: | ^\W*generated\ with\ \[?(?:claude|codex|gemini|opencode)
        | ^co-authored-by:.*(?:\[bot\] | \b(?:copilot|codex|cursoragent|aider|openhands|gemini-cli|opencode)\b
            | \bnoreply@(?:anthropic|openai)\.com | @ampcode\.com)"
    );
    trailer.is_match(message)
}

fn read_login(item: Value<'_>) -> Option<String> {
    let typed = item.text()?;
    if typed.eq_ignore_ascii_case(BOTS) {
        return Some(BOTS.into());
    } else if typed.eq_ignore_ascii_case(AGENTS) {
        return item.reject(format!(
            "anyone can write an agent's trailer, so `{AGENTS}` may stand only in `authors`"
        ));
    }
    let login = typed.strip_prefix('@').unwrap_or(&typed);
    let name = login.strip_suffix("[bot]").unwrap_or(login);
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        true => Some(login.to_owned()),
        false => item.expected("a GitHub login, not a team or a pattern"),
    }
}
