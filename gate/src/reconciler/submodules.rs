//! Fetches the submodules that a change may have. A token goes to the configured GitHub alone, and only
//! for a repository of the same installation.

use std::collections::BTreeSet;

use mergegate_oracles::base_of;
use mergegate_oracles::git::{Mirror, Pin, Remote, Source, Wanted, declared_urls, missing_pins};
use url::Url;

use super::fetcher::{Fetcher, off_thread};
use super::subject::Claimant;
use crate::github::is_full_name;

/// Each round may find submodules of those that the one before fetched.
const MOST_ROUNDS: usize = 4;

/// What decides whether a private submodule may be shown to a change.
#[derive(Clone)]
pub(super) struct Trust {
    pub(super) is_private: bool,
    /// The default branch's tip.
    pub(super) tip: Option<String>,
}

impl Fetcher<'_> {
    /// What the head, its base and its target pin on this GitHub and the mirror lacks, with each one's `owner/name`.
    pub(super) async fn missing_submodules(&self, pull: &Claimant) -> Vec<(Pin, String)> {
        let (source, head, tip) = (self.source(), pull.head.clone(), pull.target.tip.clone());
        let pins = off_thread(move || pins_around(&source, head, tip)).await.unwrap_or_default();
        pins.into_iter()
            .filter_map(|pin| full_name(self.clone_url, &pin.url).map(|name| (pin, name)))
            .collect()
    }

    /// One that may not be read is left out, and the check says so. One that may, but cannot be, is an error.
    pub(super) async fn fetch_submodules(&self, pull: &Claimant, trust: &Trust) -> Result<(), String> {
        let mut tried = BTreeSet::new();
        for _ in 0..MOST_ROUNDS {
            let mut missing = self.missing_submodules(pull).await;
            missing.retain(|(pin, _)| tried.insert(pin.clone()));
            if missing.is_empty() {
                break;
            }
            for (pin, name) in missing {
                let Some(remote) = self.remote_of(&pin, &name, trust).await? else { continue };
                let is_ours = !remote.password.is_empty();
                let fetched = fetch(self.mirror.submodule(&pin.url), remote, pin.commit).await;
                fetched.or_else(|why| {
                    if is_ours { Err(format!("the submodule `{name}`: {why}")) } else { Ok(()) }
                })?;
            }
        }
        Ok(())
    }

    async fn remote_of(&self, pin: &Pin, name: &str, trust: &Trust) -> Result<Option<Remote>, String> {
        let github = &self.parts.github;
        let installed =
            github.repositories(self.repo.installation).await.map_err(|error| error.to_string())?;
        let Some(repo) = installed.into_iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name)) else {
            let url = Url::parse(self.clone_url).and_then(|own| own.join(&format!("../{name}.git")));
            return Ok(url.ok().map(|url| Remote {
                url: url.into(),
                user: String::new(),
                password: String::new(),
            }));
        };
        let found = github.repository(&repo).await.map_err(|error| error.to_string())?;
        // Any oracle can print its files. So the maintainers must have named it, and the logs must be private too.
        if found.private {
            let (source, tip) = (self.source(), trust.tip.clone().unwrap_or_default());
            let declared = off_thread(move || declared_urls(&source, &tip)).await?.unwrap_or_default();
            if !trust.is_private || !declared.contains(&pin.url) {
                return Ok(None);
            }
        }
        github.git_remote(&repo, &found.clone_url).await.map(Some).map_err(|error| error.to_string())
    }
}

async fn fetch(mirror: Mirror, remote: Remote, commit: String) -> Result<(), String> {
    let wanted = Wanted { commit, reference: "HEAD".into() };
    off_thread(move || mirror.fetch(&remote, &wanted)).await?.map_err(|error| error.to_string())
}

/// A commit that cannot be read pins nothing: its plan says what is wrong with it.
fn pins_around(source: &Source, head: String, tip: Option<String>) -> BTreeSet<Pin> {
    let base = tip.as_ref().and_then(|tip| base_of(source, &head, tip).ok());
    let commits: BTreeSet<String> = [Some(head), tip, base].into_iter().flatten().collect();
    commits.iter().flat_map(|commit| missing_pins(source, commit).unwrap_or_default()).collect()
}

/// `None` unless `url` names a repository on the host of `clone_url`.
fn full_name(clone_url: &str, url: &str) -> Option<String> {
    let own = Url::parse(&format!("{clone_url}/")).ok()?;
    let named = match url.split_once(':') {
        _ if url.starts_with("../") => own.join(url),
        Some((host, path)) if !url.contains("://") => Url::parse(&format!("ssh://{host}/{path}")),
        _ => Url::parse(url),
    };
    let named = named
        .ok()
        .filter(|named| named.host_str().map(str::to_ascii_lowercase).as_deref() == own.host_str())?;
    let is_another_server = named.scheme().starts_with("http") && named.port() != own.port();
    let name = named.path().trim_matches('/').trim_end_matches(".git");
    (is_full_name(name) && !is_another_server).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_host_is_ever_named() {
        let name = |url| full_name("https://github.com/acme/widget.git", url);
        for url in [
            "../lib.git",
            "../../acme/lib",
            "git@github.com:acme/lib.git",
            "https://GitHub.com/acme/lib/",
            "ssh://git@github.com/acme/lib",
        ] {
            assert_eq!(name(url).as_deref(), Some("acme/lib"), "{url}");
        }
        for url in [
            "https://example.com/acme/lib",
            "https://github.com@example.com/acme/lib",
            "https://github.com:8443/acme/lib",
            "/srv/lib",
            "file:///acme/lib",
            "ext::sh -c x",
            "./lib",
            "../../../../a",
            "",
        ] {
            assert_eq!(name(url), None, "{url}");
        }
    }
}
