//! What a pull request's body claims, leaving out the edits of bots other than its author.

use std::collections::BTreeMap;

use mergegate_core::Digest;
use mergegate_policy::find_claims;

use super::error::{ClaimsUnknown, Result};
use super::parts::Parts;
use super::subject::Claims;
use crate::github::{BodyVersion, GitHubError, Pull, RepoRef};
use crate::store::News;

/// The claims of each open pull request at the last read.
#[derive(Default)]
pub(super) struct Bodies(BTreeMap<u64, Claims>);

impl Bodies {
    pub(super) async fn read(&mut self, parts: &Parts, repo: &RepoRef, pulls: &[Pull]) -> Result<()> {
        // A read waits for one failure at most, since a stop may be waiting for the read.
        let mut is_answering = true;
        let mut read = BTreeMap::new();
        for pull in pulls {
            let written = find_claims(&pull.body, Some(&repo.full_name));
            let heard =
                parts.store.owners_claims(repo.id, pull.number, Digest::of(&pull.body), written.clone());
            let mut claims = heard.await?.ok_or(ClaimsUnknown::NoAnswer);
            if claims.is_err() && is_answering {
                match parts.github.body_versions(repo, pull.number).await {
                    Ok(versions) => claims = learn(parts, repo, pull, &versions).await,
                    Err(error) => {
                        tracing::warn!(repository = repo.full_name, pull = pull.number, %error, "could not read a description's history");
                        is_answering = matches!(error, GitHubError::Refused { .. });
                    }
                }
            }
            // An edit that leaves the claims as they were has that effect whoever made it.
            let unchanged = self.0.get(&pull.number).filter(|last| last.as_ref() == Ok(&written));
            read.insert(pull.number, claims.or_else(|why| unchanged.cloned().unwrap_or(Err(why))));
        }
        self.0 = read;
        Ok(())
    }

    pub(super) fn claims(&self, pull: u64) -> Claims {
        self.0.get(&pull).cloned().unwrap_or(Err(ClaimsUnknown::NoAnswer))
    }
}

/// Finds the last body that no other bot wrote, and stores what the missing webhooks would have told.
async fn learn(parts: &Parts, repo: &RepoRef, pull: &Pull, versions: &[BodyVersion]) -> Claims {
    // Either API can be ahead of the other.
    let shown = versions.iter().position(|version| version.text.as_ref() == Some(&pull.body));
    let shown = shown.ok_or(ClaimsUnknown::NoAnswer)?;
    let owners = versions[shown..].iter().find(|version| !version.is_by_another_bot);
    let text = owners.and_then(|version| version.text.as_ref()).ok_or(ClaimsUnknown::NoHistory)?;
    let claims = find_claims(text, Some(&repo.full_name));
    let mut news = vec![News::BodyWrittenByOwner { pull: pull.number, body: Digest::of(text) }];
    if *text != pull.body {
        news.push(News::BodyEditedByBot {
            pull: pull.number,
            body: Digest::of(&pull.body),
            earlier_body: Digest::of(text),
            earlier_claims: claims.clone(),
        });
    }
    // On a full disk GitHub is asked again.
    let _ = parts.store.add_news(repo.id, news).await;
    Ok(claims)
}
