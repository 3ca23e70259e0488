//! Fetches the submodules that a change may have. A token goes to the configured GitHub alone, and only
//! for a repository of the same installation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_core::CommitId;
use mergegate_git::{GitError, Pin, Remote, Source, Wanted, declared_urls, missing_pins};
use mergegate_oracles::base_of;
use url::Url;

use super::error::{Fact, FactError};
use super::fetcher::{Fetcher, Kind};
use super::subject::RepoView;
use crate::github::is_full_name;

/// Each round may find submodules of those that the one before fetched.
const MOST_ROUNDS: usize = 4;
/// No further fetch starts after this.
const TIME_FOR_ALL: Duration = Duration::from_secs(20 * 60);

/// What decides which submodules a change may have.
#[derive(Clone, Copy)]
pub(super) struct Trust {
    is_private: bool,
    /// The default branch's tip.
    tip: Option<CommitId>,
    from_fork: bool,
}

impl Trust {
    pub(super) fn of(view: &RepoView, from_fork: bool) -> Self {
        Self { is_private: view.private, tip: view.default_branch.tip, from_fork }
    }
}

/// Fetches what a head, a tip and their base pin on this GitHub. One that may not be read is left out, and the
/// check says so. One that may, but cannot be, is an error.
pub(super) async fn fetch_submodules(
    fetcher: &Fetcher,
    head: CommitId,
    tip: Option<CommitId>,
    trust: Trust,
) -> Fact<()> {
    let (clock, name_of) = (&fetcher.parts.clock, |url: &str| full_name(&fetcher.clone_url, url));
    let (mut tried, deadline) = (BTreeSet::new(), clock.after(TIME_FOR_ALL));
    for _ in 0..MOST_ROUNDS {
        let mut missing = fetcher.read(move |source| pins_around(source, head, tip)).await?;
        missing.retain(|pin, _| tried.insert(pin.clone()));
        if missing.is_empty() {
            break;
        }
        let declared =
            fetcher.read(move |source| declared_urls(source, trust.tip?).ok()).await?.unwrap_or_default();
        // A stranger must not have the gate clone whatever they name.
        missing
            .retain(|pin, by_head_alone| !trust.from_fork || !*by_head_alone || declared.contains(&pin.url));
        for pin in missing.into_keys() {
            let Some(name) = name_of(&pin.url) else { continue };
            if clock.now() > deadline {
                return Err(FactError::SlowSubmodules);
            }
            // Any oracle can print its files. So the maintainers must have named it, and the logs must be private too.
            let is_named =
                declared.iter().filter_map(|url| name_of(url)).any(|named| named.eq_ignore_ascii_case(&name));
            let fetched = fetch_submodule(fetcher, pin, &name, trust.is_private && is_named).await;
            fetched.map_err(|error| FactError::Submodule(name, error.into()))?;
        }
    }
    Ok(())
}

async fn fetch_submodule(fetcher: &Fetcher, pin: Pin, name: &str, may_be_private: bool) -> Fact<()> {
    let (github, store) = (&fetcher.parts.github, fetcher.mirror.submodule(&pin.url));
    let installed = github.repositories(fetcher.repo.installation).await?;
    let find = |name: &str| installed.iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name));
    // git follows no redirect, so the API tells where a renamed repository is.
    let new_name = match find(name) {
        None => github.new_name(fetcher.repo.installation, name).await?,
        Some(_) => None,
    };
    let (name, mut is_private) = (new_name.as_deref().unwrap_or(name), false);
    let remote = match find(name) {
        Some(repo) => {
            let found = github.repository(repo).await?;
            if found.private && !may_be_private {
                return Ok(());
            } else if found.private {
                store.mark_private().map_err(GitError::Io)?;
                is_private = true;
            }
            github.git_remote(repo, &found.clone_url).await?
        }
        None => {
            let url = Url::parse(&fetcher.clone_url).and_then(|own| own.join(&format!("../{name}.git")));
            let Ok(url) = url else { return Ok(()) };
            Remote { url: url.into(), user: String::new(), password: String::new() }
        }
    };
    let (is_anonymous, wanted) =
        (remote.password.is_empty(), Wanted { commit: pin.commit, reference: "HEAD".into() });
    let is_refusal = |error: &GitError| matches!(error, GitError::Fetch { is_refusal: true, .. });
    match fetcher.fetch(&store, wanted, Kind::Submodule { is_private }, async { Ok(remote) }).await {
        Err(FactError::Git(error)) if is_anonymous && is_refusal(&error) => Ok(()),
        fetched => fetched,
    }
}

/// Each with whether only the head has it. A commit that cannot be read pins nothing: its plan says what is wrong.
fn pins_around(source: &Source, head: CommitId, tip: Option<CommitId>) -> BTreeMap<Pin, bool> {
    let base = tip.and_then(|tip| base_of(source, head, tip).ok());
    let landed: BTreeSet<CommitId> = tip.into_iter().chain(base).collect();
    let commits = [(head, true)].into_iter().chain(landed.into_iter().map(|commit| (commit, false)));
    let pins = |commit| missing_pins(source, commit).unwrap_or_default().into_iter();
    commits.flat_map(|(commit, is_head)| pins(commit).map(move |pin| (pin, is_head))).collect()
}

/// `None` unless `url` names a repository on the host of `clone_url`.
fn full_name(clone_url: &str, url: &str) -> Option<String> {
    let own = Url::parse(&format!("{clone_url}/")).ok()?;
    let named = match url.split_once(':') {
        _ if url.starts_with("../") => own.join(url),
        Some((host, path)) if !url.contains("://") => Url::parse(&format!("ssh://{host}/{path}")),
        _ => Url::parse(url),
    };
    let named =
        named.ok().filter(|it| it.host_str().map(str::to_ascii_lowercase).as_deref() == own.host_str())?;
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
