//! Fetches the submodules that a change may have. A token goes to the configured GitHub alone, and only
//! for a repository of the same installation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_oracles::base_of;
use mergegate_oracles::git::{GitError, Pin, Remote, Source, Wanted, declared_urls, missing_pins};
use url::Url;

use super::fetcher::{Fetcher, off_thread};
use super::subject::{Claimant, Snapshot};
use crate::github::is_full_name;

/// Each round may find submodules of those that the one before fetched.
const MOST_ROUNDS: usize = 4;
/// No further fetch starts after this.
const TIME_FOR_ALL: Duration = Duration::from_secs(20 * 60);

/// What decides which submodules a change may have.
#[derive(Clone)]
pub(super) struct Trust {
    is_private: bool,
    /// The default branch's tip.
    tip: Option<String>,
    from_fork: bool,
}

pub(super) struct Missing {
    pin: Pin,
    /// `owner/name`.
    name: String,
    by_head_alone: bool,
}

impl Snapshot {
    /// Without a pull request, it is for the default branch itself.
    pub(super) fn trust_in(&self, pull: Option<&Claimant>) -> Trust {
        let from_fork = pull
            .is_some_and(|pull| self.pulls.iter().any(|open| open.number == pull.number && open.from_fork));
        Trust { is_private: self.private, tip: self.default_branch.tip.clone(), from_fork }
    }
}

impl Fetcher<'_> {
    /// What a head, a tip and their base pin on this GitHub and the mirror lacks.
    pub(super) async fn missing_submodules(&self, head: &str, tip: Option<&str>) -> Vec<Missing> {
        let (source, head, tip) = (self.source(), head.to_owned(), tip.map(str::to_owned));
        let pins = off_thread(move || pins_around(&source, head, tip)).await.unwrap_or_default();
        pins.into_iter()
            .filter_map(|(pin, by_head_alone)| {
                Some(Missing { name: full_name(self.clone_url, &pin.url)?, pin, by_head_alone })
            })
            .collect()
    }

    /// One that may not be read is left out, and the check says so. One that may, but cannot be, is an error.
    pub(super) async fn fetch_submodules(
        &self,
        head: &str,
        tip: Option<&str>,
        trust: &Trust,
    ) -> Result<(), String> {
        let (mut tried, deadline) = (BTreeSet::new(), self.parts.clock.after(TIME_FOR_ALL));
        for _ in 0..MOST_ROUNDS {
            let mut missing = self.missing_submodules(head, tip).await;
            missing.retain(|missing| tried.insert(missing.pin.clone()));
            if missing.is_empty() {
                break;
            }
            let (source, trusted) = (self.source(), trust.tip.clone().unwrap_or_default());
            let declared = off_thread(move || declared_urls(&source, &trusted)).await?.unwrap_or_default();
            let declared_names: Vec<String> =
                declared.iter().filter_map(|url| full_name(self.clone_url, url)).collect();
            // A stranger must not have the gate clone whatever they name.
            let may_fetch = |missing: &Missing| {
                !trust.from_fork || !missing.by_head_alone || declared.contains(&missing.pin.url)
            };
            for Missing { pin, name, .. } in missing.into_iter().filter(may_fetch) {
                if self.parts.clock.now() > deadline {
                    return Err("fetching the submodules takes too long".into());
                }
                // Any oracle can print its files. So the maintainers must have named it, and the logs must be private too.
                let may_be_private = trust.is_private
                    && declared_names.iter().any(|declared| declared.eq_ignore_ascii_case(&name));
                self.fetch_submodule(pin, &name, may_be_private)
                    .await
                    .map_err(|why| format!("the submodule `{name}`: {why}"))?;
            }
        }
        Ok(())
    }

    async fn fetch_submodule(&self, pin: Pin, name: &str, may_be_private: bool) -> Result<(), String> {
        let (github, store) = (&self.parts.github, self.mirror.submodule(&pin.url));
        let installed =
            github.repositories(self.repo.installation).await.map_err(|error| error.to_string())?;
        let remote = match installed.into_iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name)) {
            Some(repo) => {
                let found = github.repository(&repo).await.map_err(|error| error.to_string())?;
                if found.private && !may_be_private {
                    return Ok(());
                } else if found.private {
                    store.mark_private().map_err(|error| error.to_string())?;
                }
                github.git_remote(&repo, &found.clone_url).await.map_err(|error| error.to_string())?
            }
            None => {
                let url = Url::parse(self.clone_url).and_then(|own| own.join(&format!("../{name}.git")));
                Remote {
                    url: url.map_err(|error| error.to_string())?.into(),
                    user: String::new(),
                    password: String::new(),
                }
            }
        };
        let (is_anonymous, wanted) =
            (remote.password.is_empty(), Wanted { commit: pin.commit, reference: "HEAD".into() });
        match off_thread(move || store.fetch(&remote, &wanted)).await? {
            Err(GitError::Fetch { is_refusal: true, .. }) if is_anonymous => Ok(()),
            fetched => fetched.map_err(|error| error.to_string()),
        }
    }
}

/// Each with whether only the head has it. A commit that cannot be read pins nothing: its plan says what is wrong.
fn pins_around(source: &Source, head: String, tip: Option<String>) -> BTreeMap<Pin, bool> {
    let base = tip.as_ref().and_then(|tip| base_of(source, &head, tip).ok());
    let landed: BTreeSet<String> = tip.into_iter().chain(base).collect();
    let commits = [(head, true)].into_iter().chain(landed.into_iter().map(|commit| (commit, false)));
    commits
        .flat_map(|(commit, is_head)| {
            missing_pins(source, &commit).unwrap_or_default().into_iter().map(move |pin| (pin, is_head))
        })
        .collect()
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
            "../../others/outer.git/../../acme/lib",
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
