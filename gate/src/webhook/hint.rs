//! A webhook says where to look. Heads, bases, policy and approvals are never taken from its payload,
//! though it can confirm the commit that the API shows for a review.

use mergegate_core::{CommitId, Digest};
use mergegate_policy::find_claims;
use serde_json::Value;

use crate::command::may_hold_commands;
use crate::github::{RepoRef, is_full_name};
use crate::notification::{BotPost, BotPostKind};
use crate::reconciler::{Announced, Cue};
use crate::store::News;

pub(super) enum Hint {
    Look(RepoRef, Cue),
    Installed,
}

impl Hint {
    pub(super) fn of(event: &str, payload: &Value) -> Option<Self> {
        let number = |object: &str| payload[object]["number"].as_u64();
        let cue = match (event, payload["action"].as_str().unwrap_or_default()) {
            ("pull_request", "opened" | "reopened" | "synchronize" | "edited") => {
                announced(&payload["pull_request"]).map_or(Cue::Changed, Cue::Announced)
            }
            ("pull_request", "closed" | "ready_for_review" | "converted_to_draft") => Cue::Changed,
            ("pull_request", "stacked" | "assigned" | "unassigned") => Cue::Changed,
            ("pull_request_review", "submitted" | "dismissed") => Cue::Spoke(number("pull_request")?),
            ("issue_comment", _) if is_about_a_command(payload) => Cue::Spoke(number("issue")?),
            ("push", _) if payload["ref"].as_str()?.starts_with("refs/heads/") => Cue::Changed,
            ("check_run" | "check_suite", "rerequested") | ("merge_group" | "repository", _) => Cue::Changed,
            ("installation" | "installation_repositories", _) => return Some(Self::Installed),
            _ => return None,
        };
        Some(Self::Look(repo(payload)?, cue))
    }
}

pub(super) fn news(event: &str, payload: &Value) -> Option<News> {
    match (event, payload["action"].as_str()?) {
        ("check_run" | "check_suite", "rerequested") => {
            Some(News::Rerun { head: commit(&payload[event]["head_sha"])? })
        }
        ("issue_comment", "edited") if is_about_a_command(payload) => {
            Some(News::CommentEdited { id: id(&payload["comment"])? })
        }
        ("pull_request_review", "submitted") => {
            let review = &payload["review"];
            Some(News::Reviewed { review: id(review)?, head: commit(&review["commit_id"])? })
        }
        ("pull_request", "opened") => {
            let (pull, body) = body_of(&payload["pull_request"])?;
            Some(News::BodyWrittenByOwner { pull, body })
        }
        ("pull_request", "edited") => body_edit(payload),
        _ => None,
    }
}

pub(super) fn bot_post(event: &str, payload: &Value) -> Option<BotPost> {
    let text =
        |value: &Value| value.as_str().map(|text| text[..text.floor_char_boundary(8 << 10)].to_owned());
    let is_by_a_bot = payload["sender"]["type"] == "Bot";
    let (kind, word, pull) = match (event, payload["action"].as_str()?) {
        ("pull_request_review", "submitted") if is_by_a_bot => {
            (BotPostKind::Review, &payload["review"], &payload["pull_request"])
        }
        ("issue_comment", "created") if is_by_a_bot && payload["issue"]["pull_request"].is_object() => {
            (BotPostKind::Comment, &payload["comment"], &payload["issue"])
        }
        ("check_run", "completed") => {
            (BotPostKind::Check, &payload["check_run"], &payload["check_run"]["pull_requests"][0])
        }
        _ => return None,
    };
    let said = [&word["body"], &word["output"]["title"], &word["output"]["summary"]];
    Some(BotPost {
        repo: repo(payload)?,
        app_id: id(&word["app"]).or(id(&word["performed_via_github_app"])),
        bot: text(&word["user"]["login"]).or(text(&word["app"]["slug"]))?,
        kind,
        pull: pull["number"].as_u64(),
        head: commit(&word["commit_id"]).or(commit(&word["head_sha"])),
        state: text(&word["state"]).or(text(&word["conclusion"])),
        text: said.into_iter().filter_map(text).collect::<Vec<_>>().join("\n"),
    })
}

/// The commit that a delivery is about, for its span.
pub(super) fn head(event: &str, payload: &Value) -> Option<CommitId> {
    commit(&payload["pull_request"]["head"]["sha"]).or(commit(&payload[event]["head_sha"]))
}

fn announced(pull: &Value) -> Option<Announced> {
    let updated_at = pull["updated_at"].as_str().filter(|_| pull["state"] == "open")?.to_owned();
    Some(Announced { pull: pull["number"].as_u64()?, head: commit(&pull["head"]["sha"])?, updated_at })
}

/// A pull request's number, and the digest of its body.
fn body_of(pull: &Value) -> Option<(u64, Digest)> {
    let number = pull["number"].as_u64().filter(|number| i64::try_from(*number).is_ok())?;
    Some((number, Digest::of(&pull["body"].as_str().unwrap_or_default())))
}

fn body_edit(payload: &Value) -> Option<News> {
    let (pull_request, sender) = (&payload["pull_request"], &payload["sender"]);
    let earlier = payload["changes"].get("body")?["from"].as_str().unwrap_or_default();
    let ((pull, body), earlier_body) = (body_of(pull_request)?, Digest::of(&earlier));
    if sender["type"] != "Bot" || sender["login"] == pull_request["user"]["login"] {
        return Some(News::BodyWrittenByOwner { pull, body });
    }
    let earlier_claims = find_claims(earlier, payload["repository"]["full_name"].as_str());
    (body != earlier_body).then_some(News::BodyEditedByBot { pull, body, earlier_body, earlier_claims })
}

fn is_about_a_command(payload: &Value) -> bool {
    let versions = [&payload["comment"]["body"], &payload["changes"]["body"]["from"]];
    payload["issue"]["pull_request"].is_object()
        && versions.iter().filter_map(|body| body.as_str()).any(may_hold_commands)
}

pub(super) fn repo(payload: &Value) -> Option<RepoRef> {
    let full_name = payload["repository"]["full_name"].as_str().filter(|name| is_full_name(name))?;
    let (installation, id) = (id(&payload["installation"])?, id(&payload["repository"])?);
    Some(RepoRef { installation, id, full_name: full_name.to_owned() })
}

/// SQLite's integers are signed.
pub(super) fn id(object: &Value) -> Option<u64> {
    object["id"].as_i64()?.try_into().ok()
}

fn commit(value: &Value) -> Option<CommitId> {
    value.as_str()?.parse().ok()
}
