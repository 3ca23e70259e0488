use serde::{Deserialize, Serialize};

use crate::reader::Value;

const BOTS: &str = "@bots";

/// A GitHub account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub login: String,
    pub is_bot: bool,
}

impl Account {
    /// For when only the login is known. GitHub ends every bot's login with `[bot]`.
    pub fn named(login: &str) -> Self {
        Self { login: login.to_owned(), is_bot: login.ends_with("[bot]") }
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
        self.0
            .iter()
            .any(|login| login.eq_ignore_ascii_case(&account.login) || (login == BOTS && account.is_bot))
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

fn read_login(item: Value<'_>) -> Option<String> {
    let typed = item.text()?;
    if typed.eq_ignore_ascii_case(BOTS) {
        return Some(BOTS.into());
    }
    let login = typed.strip_prefix('@').unwrap_or(&typed);
    let name = login.strip_suffix("[bot]").unwrap_or(login);
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        true => Some(login.to_owned()),
        false => item.expected("a GitHub login, not a team or a pattern"),
    }
}
