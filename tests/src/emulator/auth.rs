//! The App's identity, its JWTs and its tokens.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeyPair;
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::app::{Installation, random_secret};
use super::http::{Reply, Request};
use super::model::now;
use super::state::{MAINTAINER, RepoState, State};
use super::world::World;

pub const APP_ID: u64 = 4242;
pub const FOREIGN_APP_ID: u64 = 9090;
pub const INSTALLATION_ID: u64 = 7001;
pub const APP_SLUG: &str = "mergegate";
pub const APP_LOGIN: &str = "mergegate[bot]";
pub const CLIENT_ID: &str = "Iv23liEmulatedClient";
pub const USER_TOKEN_LIFETIME: SignedDuration = SignedDuration::from_hours(8);

const JWT_LIFETIME_SECONDS: i64 = 600;
const CLOCK_LEEWAY_SECONDS: i64 = 2;

static APP_KEY: LazyLock<KeyPair> = LazyLock::new(|| {
    let pkcs8 = std::fs::read(crate::harness::fixture("app-key.der")).expect("read the key");
    KeyPair::from_pkcs8(&pkcs8).expect("the key is RSA")
});

/// From a permission's name to `read` or `write`.
pub type Permissions = BTreeMap<String, String>;

/// These permissions, and `metadata: read`, which GitHub adds unasked.
pub fn permissions<'a>(asked: impl IntoIterator<Item = (&'a str, &'a str)>) -> Permissions {
    let all = [("metadata", "read")].into_iter().chain(asked);
    all.map(|(name, level)| (name.to_owned(), level.to_owned())).collect()
}

pub fn grants(permissions: &Permissions, name: &str, level: &str) -> bool {
    permissions.get(name).is_some_and(|held| held == level || (held == "write" && level == "read"))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Installation,
    /// The App, for a person who signed in. It can do only what both of them can.
    User(String),
    /// The Rust API, which needs neither the App nor a role.
    Maintainer,
}

/// A token that the App asked for.
#[derive(Clone, Debug)]
pub struct IssuedToken {
    pub secret: String,
    /// Always includes `metadata: read`, which GitHub adds unasked.
    pub permissions: Permissions,
    /// `None` if the token reaches every repository.
    pub repository_ids: Option<Vec<u64>>,
    pub expires_at: Timestamp,
    pub(super) holder: Holder,
}

impl IssuedToken {
    pub(super) fn mint(permissions: Permissions, repository_ids: Option<Vec<u64>>) -> Self {
        let random = |length: usize| {
            let mut bytes = vec![0; length];
            aws_lc_rs::rand::fill(&mut bytes).expect("read random bytes");
            BASE64_URL_SAFE_NO_PAD.encode(bytes)
        };
        let secret = format!("ghs_{APP_ID}_eyJ{}.eyJ{}.{}", random(24), random(288), random(64));
        let expires_at = now() + SignedDuration::from_hours(1);
        Self { secret, permissions, repository_ids, expires_at, holder: Holder::Installation }
    }

    pub(super) fn for_user(login: String, permissions: Permissions) -> Self {
        let (secret, expires_at) = (format!("ghu_{}", random_secret()), now() + USER_TOKEN_LIFETIME);
        Self { secret, permissions, repository_ids: None, expires_at, holder: Holder::User(login) }
    }

    /// The person whom the token acts for, if it is not the installation's.
    pub fn user(&self) -> Option<&str> {
        match &self.holder {
            Holder::Installation => None,
            Holder::User(login) => Some(login),
            Holder::Maintainer => Some(MAINTAINER),
        }
    }

    pub(super) fn reaches(&self, repo: &RepoState) -> bool {
        let in_scope = self.repository_ids.as_ref().is_none_or(|ids| ids.contains(&repo.id));
        match &self.holder {
            Holder::Installation => in_scope && !repo.uninstalled,
            Holder::User(login) => in_scope && !repo.uninstalled && repo.has_role(login, "read"),
            Holder::Maintainer => true,
        }
    }

    pub(super) fn require(&self, repo: &RepoState, name: &str, level: &str) -> Result<(), Reply> {
        let role_suffices = match &self.holder {
            Holder::User(login) => {
                repo.has_role(login, if name == "administration" { "admin" } else { level })
            }
            _ => true,
        };
        if self.reaches(repo) && role_suffices && grants(&self.permissions, name, level) {
            return Ok(());
        }
        Err(Reply::error(403, "Resource not accessible by integration")
            .with_header("x-accepted-github-permissions", format!("{name}={level}")))
    }
}

/// The live token that has this secret.
pub fn find_token(world: &World, secret: &str) -> Option<IssuedToken> {
    if secret == world.maintainer_secret {
        let rights = permissions([("administration", "write"), ("contents", "write")]);
        let token = IssuedToken::for_user(MAINTAINER.to_owned(), rights);
        return Some(IssuedToken { holder: Holder::Maintainer, ..token });
    }
    let state = world.state();
    let live = |token: &&IssuedToken| token.secret == secret && token.expires_at > Timestamp::now();
    let mut token = state.tokens.iter().find(live)?.clone();
    if state.app.installation != Installation::Active {
        token.repository_ids = Some(Vec::new());
    }
    Some(token)
}

/// The refusal for anything that the installation does while it is suspended.
pub fn require_unsuspended(state: &State) -> Result<(), Reply> {
    match state.app.installation {
        Installation::Suspended(_) => Err(Reply::error(403, "This installation has been suspended")),
        _ => Ok(()),
    }
}

fn credentials<'a>(request: &'a Request, wanted_scheme: &str) -> Option<&'a str> {
    let (scheme, credentials) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted_scheme).then_some(credentials)
}

pub fn api_secret(request: &Request) -> Option<String> {
    credentials(request, "bearer").or(credentials(request, "token")).map(str::to_owned)
}

pub fn git_secret(request: &Request) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(credentials(request, "basic")?).ok()?).ok()?;
    pair.strip_prefix("x-access-token:").map(str::to_owned)
}

pub fn private_key_pem() -> String {
    // For a 2048-bit key, PKCS#8 is a header of this length and then the PKCS#1 key.
    const PKCS8_HEADER_BYTES: usize = 26;
    const LABEL: &str = "RSA PRIVATE KEY";
    let pkcs8 = APP_KEY.as_der().expect("encode the key");
    let pkcs1 = &pkcs8.as_ref()[PKCS8_HEADER_BYTES..];
    let lines: Vec<_> = pkcs1.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN {LABEL}-----\n{}\n-----END {LABEL}-----\n", lines.join("\n"))
}

pub fn verify_app_jwt(request: &Request) -> Result<(), Reply> {
    let refuse = |message| Err(Reply::error(401, message));
    let Some(claims) = credentials(request, "bearer").and_then(signed_claims) else {
        return refuse("A JSON web token could not be decoded");
    };
    if ![json!(APP_ID), json!(APP_ID.to_string()), json!(CLIENT_ID)].contains(&claims["iss"]) {
        return refuse("'Issuer' claim ('iss') must be the App's id");
    }
    let now = now().as_second();
    if claims["iat"].as_i64().is_none_or(|issued| issued > now + CLOCK_LEEWAY_SECONDS) {
        return refuse("'Issued at' claim ('iat') must be an Integer representing a time in the past");
    }
    match claims["exp"].as_i64() {
        Some(expiry) if expiry > now + JWT_LIFETIME_SECONDS + CLOCK_LEEWAY_SECONDS => {
            refuse("'Expiration time' claim ('exp') is too far in the future")
        }
        Some(expiry) if expiry > now => Ok(()),
        _ => refuse("'Expiration time' claim ('exp') must be a numeric value representing a future time"),
    }
}

fn signed_claims(jwt: &str) -> Option<Value> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let parse = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (message, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = message.split_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, APP_KEY.public_key().as_ref());
    key.verify(message.as_bytes(), &decode(signature)?).ok()?;
    parse(claims).filter(|_| parse(header).is_some_and(|header| header["alg"] == "RS256"))
}
