use std::str::FromStr;

use async_nats::{ConnectOptions, ServerAddr};
use mergegate_sandbox::Secrets;
use percent_encoding::percent_decode_str;
use url::Url;

/// The servers of one NATS cluster, and how to log in there. It has no `Debug`, so it cannot slip into a log.
#[derive(Clone)]
pub struct NatsAddress {
    /// Without credentials.
    pub(crate) servers: Vec<ServerAddr>,
    login: Option<Login>,
}

#[derive(Clone, PartialEq, Eq)]
enum Login {
    Password { user: String, password: String },
    Token(String),
}

/// It never quotes the text, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "expected nats://HOST:PORT or tls://HOST:PORT, with USER:PASSWORD@ or TOKEN@ before the host if need be"
)]
pub struct BadAddress;

impl FromStr for NatsAddress {
    type Err = BadAddress;

    fn from_str(urls: &str) -> Result<Self, BadAddress> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut address = Self { servers: Vec::new(), login: None };
        for url in urls.split(',') {
            let mut url = Url::parse(url.trim()).map_err(|_| BadAddress)?;
            // A password with a bare `/`, `?` or `#` would be read as a host and a path.
            let is_plain = matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none();
            if !matches!(url.scheme(), "nats" | "tls") || !url.has_host() || !is_plain {
                return Err(BadAddress);
            }
            address.login = address.login.or(match (url.username(), url.password()) {
                (user, Some(password)) => {
                    Some(Login::Password { user: decoded(user), password: decoded(password) })
                }
                ("", None) => None,
                (token, None) => Some(Login::Token(decoded(token))),
            });
            url.set_password(None).and(url.set_username("")).map_err(|()| BadAddress)?;
            address.servers.push(ServerAddr::from_url(url).map_err(|_| BadAddress)?);
        }
        Ok(address)
    }
}

impl NatsAddress {
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        if let Some(Login::Password { password: secret, .. } | Login::Token(secret)) = &self.login {
            secrets.add(secret);
        }
    }

    pub(crate) fn options(&self) -> ConnectOptions {
        match self.login.clone() {
            Some(Login::Password { user, password }) => {
                ConnectOptions::with_user_and_password(user, password)
            }
            Some(Login::Token(token)) => ConnectOptions::with_token(token),
            None => ConnectOptions::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_taken_out_of_the_servers_urls() {
        let address: NatsAddress = "nats://gate:p%40ss%2Cword@one:4222, tls://two".parse().unwrap();
        let servers: Vec<&str> = address.servers.iter().map(ServerAddr::as_url_str).collect();
        assert_eq!(servers, ["nats://one:4222", "tls://two"]);
        assert!(address.login == Some(Login::Password { user: "gate".into(), password: "p@ss,word".into() }));

        let mut secrets = Secrets::default();
        "nats://the-token@one".parse::<NatsAddress>().unwrap().add_secrets(&mut secrets);
        assert_eq!(secrets.mask("it is the-token"), "it is ***");
    }

    #[test]
    fn other_urls_are_refused() {
        for url in ["", "one:4222", "http://one", "nats://", "nats://one,", "nats://gate:12/34@one"] {
            assert!(url.parse::<NatsAddress>().is_err(), "{url}");
        }
    }
}
