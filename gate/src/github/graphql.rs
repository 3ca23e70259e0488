//! The facts about a pull request that only GitHub's GraphQL API has.

use std::cmp::Reverse;

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_policy::Account;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::AppClient;
use super::error::GitHubError;
use super::json::unexpected;
use super::tokens::Purpose;
use super::transport::Call;
use super::types::{BodyVersion, ForcePush, RepoRef};

/// GitHub lists no more than 250 of a pull request's commits.
const MOST_PAGES_OF_COMMITS: usize = 3;

#[derive(Deserialize)]
struct Nodes<T> {
    nodes: Vec<T>,
}

/// Asks for `fields` of one pull request. An answer with any error is no answer.
async fn ask<T: DeserializeOwned>(
    client: &AppClient,
    repo: &RepoRef,
    pull: u64,
    fields: &str,
) -> Result<T, GitHubError> {
    let (owner, name) = repo.full_name.split_once('/').unwrap_or_default();
    let query = format!(
        "query($owner: String!, $name: String!, $number: Int!) {{ \
         repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
    );
    let body = json!({ "query": query, "variables": { "owner": owner, "name": name, "number": pull } });
    let reply: Value = client.send_for(repo, Purpose::Read, Call::graphql(body)).await?.json()?;
    if let Some(error) = reply["errors"].get(0) {
        let message = error["message"].as_str().unwrap_or("no message").chars().take(300).collect();
        return Err(GitHubError::Refused { request: "a GraphQL query".into(), status: 200, message });
    }
    T::deserialize(&reply["data"]["repository"]["pullRequest"])
        .map_err(|error| unexpected(&format!("GraphQL: {error}")))
}

pub(super) async fn last_force_push(
    client: &AppClient,
    repo: &RepoRef,
    pull: u64,
) -> Result<Option<ForcePush>, GitHubError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        timeline_items: Nodes<Event>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        created_at: Timestamp,
        after_commit: Option<Commit>,
    }
    #[derive(Deserialize)]
    struct Commit {
        oid: CommitId,
    }
    let fields = "timelineItems(last: 1, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]) { \
                  nodes { ... on HeadRefForcePushedEvent { createdAt afterCommit { oid } } } }";
    let last = ask::<Answer>(client, repo, pull, fields).await?.timeline_items.nodes.pop();
    Ok(last.map(|event| ForcePush { at: event.created_at, to: event.after_commit.map(|commit| commit.oid) }))
}

pub(super) async fn co_authors(
    client: &AppClient,
    repo: &RepoRef,
    pull: u64,
) -> Result<Vec<Account>, GitHubError> {
    #[derive(Deserialize)]
    struct Answer {
        commits: Page,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        nodes: Vec<Node>,
        page_info: PageInfo,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct PageInfo {
        has_next_page: bool,
        end_cursor: Option<String>,
    }
    #[derive(Deserialize)]
    struct Node {
        commit: Commit,
    }
    #[derive(Deserialize)]
    struct Commit {
        authors: Nodes<Author>,
    }
    #[derive(Deserialize)]
    struct Author {
        user: Option<User>,
    }
    #[derive(Deserialize)]
    struct User {
        login: String,
    }
    let (mut found, mut after) = (Vec::new(), None);
    for _ in 0..MOST_PAGES_OF_COMMITS {
        let fields = format!(
            "commits(first: 100, after: {}) {{ pageInfo {{ hasNextPage endCursor }} \
             nodes {{ commit {{ authors(first: 100) {{ nodes {{ user {{ login }} }} }} }} }} }}",
            json!(after)
        );
        let Page { nodes, page_info } = ask::<Answer>(client, repo, pull, &fields).await?.commits;
        // A commit's own author comes first. That can be anyone who has pressed "Update branch".
        let co_authors = nodes.into_iter().flat_map(|node| node.commit.authors.nodes.into_iter().skip(1));
        found.extend(co_authors.filter_map(|author| Some(Account::named(&author.user?.login))));
        if !page_info.has_next_page {
            return Ok(found);
        }
        after = page_info.end_cursor;
    }
    Err(unexpected("a pull request has more than 300 commits"))
}

pub(super) async fn body_versions(
    client: &AppClient,
    repo: &RepoRef,
    pull: u64,
) -> Result<Vec<BodyVersion>, GitHubError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        body: String,
        author: Option<Actor>,
        editor: Option<Actor>,
        last_edited_at: Option<Timestamp>,
        user_content_edits: Option<Nodes<Edit>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Edit {
        edited_at: Timestamp,
        deleted_at: Option<Timestamp>,
        editor: Option<Actor>,
        /// Despite its name, the whole text after the edit.
        diff: Option<String>,
    }
    /// GraphQL spells a bot's login differently from REST, so these are compared only with each other.
    #[derive(Deserialize, PartialEq)]
    struct Actor {
        #[serde(rename = "__typename")]
        kind: String,
        login: String,
    }
    let fields = "body lastEditedAt author { __typename login } editor { __typename login } \
                  userContentEdits(first: 100) { nodes { editedAt deletedAt diff editor { __typename login } } }";
    let answer: Answer = ask(client, repo, pull, fields).await?;
    // A deleted account may have been a bot.
    let is_another_bot = |editor: &Option<Actor>| {
        *editor != answer.author && editor.as_ref().is_none_or(|editor| editor.kind == "Bot")
    };
    let mut edits = answer.user_content_edits.map_or_else(Vec::new, |edits| edits.nodes);
    edits.sort_by_key(|edit| Reverse(edit.edited_at));
    let current = BodyVersion {
        text: Some(answer.body),
        is_by_another_bot: answer.last_edited_at.is_some() && is_another_bot(&answer.editor),
    };
    let earlier = edits.into_iter().map(|edit| BodyVersion {
        is_by_another_bot: is_another_bot(&edit.editor),
        // An empty body has no text either.
        text: edit.deleted_at.is_none().then(|| edit.diff.unwrap_or_default()),
    });
    Ok([current].into_iter().chain(earlier).collect())
}
