//! State as GitHub's JSON. Only fields with a meaning are here; `schema::complete` adds the rest.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::auth::{APP_ID, APP_LOGIN, APP_SLUG};
use super::model::{Branch, CheckRun, Comment, Issue, Pull, Review, ReviewComment};
use super::state::RepoState;

const FORK_OWNER: &str = "fork-owner";

pub fn user(login: &str) -> Value {
    let digest = Sha256::digest(login.to_lowercase());
    json!({
        "login": login,
        "id": u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]),
        "type": if login.ends_with("[bot]") || login == "Copilot" { "Bot" } else { "User" },
    })
}

pub fn app_slug(app_id: u64) -> &'static str {
    if app_id == APP_ID { APP_SLUG } else { "other-app" }
}

fn app(app_id: u64) -> Value {
    let slug = app_slug(app_id);
    json!({ "id": app_id, "slug": slug, "name": slug, "owner": user("app-owner") })
}

fn api_url(repo: &RepoState) -> String {
    format!("{}/repos/{}", repo.api_url, repo.full_name())
}

fn html_url(repo: &RepoState) -> String {
    format!("{}/{}", repo.server_url, repo.full_name())
}

pub fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn repository(repo: &RepoState) -> Value {
    repository_or_fork(repo, false)
}

/// As the installation's webhooks list a repository.
pub fn repository_summary(repo: &RepoState) -> Value {
    json!({ "id": repo.id, "name": repo.name, "full_name": repo.full_name(), "private": !repo.public })
}

fn repository_or_fork(repo: &RepoState, fork: bool) -> Value {
    let (id, owner) = if fork { (repo.fork_id, FORK_OWNER) } else { (repo.id, repo.owner.as_str()) };
    let full_name = format!("{owner}/{}", repo.name);
    json!({
        "id": id,
        "name": repo.name,
        "full_name": full_name,
        "owner": user(owner),
        "private": !repo.public,
        "visibility": if repo.public { "public" } else { "private" },
        "fork": fork,
        "default_branch": repo.default_branch,
        "url": format!("{}/repos/{full_name}", repo.api_url),
        "html_url": format!("{}/{full_name}", repo.server_url),
        "clone_url": format!("{}/{full_name}.git", repo.server_url),
    })
}

fn association(repo: &RepoState, login: &str) -> &'static str {
    if repo.role(login) == "none" { "NONE" } else { "COLLABORATOR" }
}

pub fn label(name: &str) -> Value {
    json!({ "name": name, "description": "" })
}

pub fn issue(repo: &RepoState, issue: &Issue) -> Value {
    let number = issue.number;
    let mut rendered = json!({
        "id": issue.id,
        "number": number,
        "url": format!("{}/issues/{number}", api_url(repo)),
        "html_url": format!("{}/issues/{number}", html_url(repo)),
        "state": if issue.open { "open" } else { "closed" },
        "title": issue.title,
        "body": unless_empty(&issue.body),
        "user": user(&issue.author),
        "author_association": association(repo, &issue.author),
        "assignees": issue.assignees.iter().map(|login| user(login)).collect::<Value>(),
        "labels": issue.labels.iter().map(|name| label(name)).collect::<Value>(),
        "created_at": issue.created_at.to_string(),
        "updated_at": issue.updated_at.to_string(),
        "closed_at": (!issue.open).then(|| issue.updated_at.to_string()),
    });
    if repo.find_pull(number).is_some() {
        rendered["pull_request"] = json!({ "url": format!("{}/pulls/{number}", api_url(repo)) });
    }
    rendered
}

pub fn pull(repo: &RepoState, pull: &Pull) -> Value {
    let side = |branch: &str, sha: &str, fork: bool| {
        let owner = if fork { FORK_OWNER } else { &repo.owner };
        json!({
            "label": format!("{owner}:{branch}"),
            "ref": branch,
            "sha": sha,
            "user": user(owner),
            "repo": repository_or_fork(repo, fork),
        })
    };
    let number = pull.issue.number;
    let mut rendered = issue(repo, &pull.issue);
    rendered.as_object_mut().expect("an issue is an object").remove("pull_request");
    rendered["url"] = json!(format!("{}/pulls/{number}", api_url(repo)));
    rendered["html_url"] = json!(format!("{}/pull/{number}", html_url(repo)));
    rendered["head"] = side(&pull.head.name, &pull.head_sha, pull.head.in_fork);
    rendered["base"] = side(&pull.base, &pull.base_sha, false);
    rendered["draft"] = json!(pull.draft);
    let merge = pull.merge.as_ref();
    rendered["merged"] = json!(merge.is_some());
    rendered["merged_at"] = json!(merge.map(|merge| merge.at.to_string()));
    rendered["merged_by"] = json!(merge.map(|merge| user(&merge.by)));
    rendered["merge_commit_sha"] = json!(merge.map(|merge| &merge.sha));
    if let Some(stack) = &pull.stack {
        let tip = repo.branches.get(&Branch::own(&stack.base)).unwrap_or(&pull.base_sha);
        rendered["stack"] = json!({
            "id": stack.id,
            "number": stack.number,
            "base": { "ref": stack.base, "sha": tip },
            "size": stack.size,
            "position": stack.position,
        });
    }
    rendered["mergeable_state"] = json!("unknown");
    rendered
}

pub fn review(repo: &RepoState, review: &Review) -> Value {
    json!({
        "id": review.id,
        "user": user(&review.author),
        "state": review.state,
        "body": review.body,
        "commit_id": review.commit_sha,
        "submitted_at": review.submitted_at.to_string(),
        "author_association": association(repo, &review.author),
    })
}

pub fn review_comment(repo: &RepoState, review: &Review, comment: &ReviewComment) -> Value {
    json!({
        "id": comment.id,
        "pull_request_review_id": review.id,
        "user": user(&review.author),
        "author_association": association(repo, &review.author),
        "body": comment.body,
        "path": comment.path,
        "diff_hunk": comment.diff_hunk,
        "commit_id": review.commit_sha,
        "original_commit_id": review.commit_sha,
        "line": comment.line,
        "original_line": comment.line,
        "side": comment.side,
        "start_line": comment.start_line,
        "original_start_line": comment.start_line,
        "start_side": comment.start_side,
        "created_at": review.submitted_at.to_string(),
        "updated_at": review.submitted_at.to_string(),
    })
}

pub fn comment(repo: &RepoState, comment: &Comment) -> Value {
    let (id, number) = (comment.id, comment.issue_number);
    json!({
        "id": id,
        "body": comment.body,
        "user": user(&comment.author),
        "author_association": association(repo, &comment.author),
        "performed_via_github_app": (comment.author == APP_LOGIN).then(|| app(APP_ID)),
        "html_url": format!("{}/issues/{number}#issuecomment-{id}", html_url(repo)),
        "issue_url": format!("{}/issues/{number}", api_url(repo)),
        "created_at": comment.created_at.to_string(),
        "updated_at": comment.updated_at.to_string(),
    })
}

pub fn branch_ref(repo: &RepoState, branch: &str, sha: &str) -> Value {
    json!({
        "ref": format!("refs/heads/{branch}"),
        "url": format!("{}/git/refs/heads/{}", api_url(repo), utf8_percent_encode(branch, NON_ALPHANUMERIC)),
        "object": { "type": "commit", "sha": sha },
    })
}

/// A fork's pull requests and branches are left out, as GitHub leaves them out.
pub fn check_suite(repo: &RepoState, app_id: u64, sha: &str) -> Value {
    let minimal = json!({ "id": repo.id, "name": repo.name, "url": api_url(repo) });
    let pulls =
        repo.pulls.iter().filter(|pull| pull.issue.open && !pull.head.in_fork && pull.head_sha == sha);
    let pulls = pulls.map(|pull| {
        json!({
            "id": pull.issue.id,
            "number": pull.issue.number,
            "head": { "ref": pull.head.name, "sha": sha, "repo": minimal },
            "base": { "ref": pull.base, "sha": pull.base_sha, "repo": minimal },
        })
    });
    let branch = repo.branches.iter().find(|(branch, tip)| !branch.in_fork && *tip == sha);
    json!({
        "id": repo.check_suite_ids[&(app_id, sha.to_owned())],
        "app": app(app_id),
        "head_sha": sha,
        "head_branch": branch.map(|(branch, _)| &branch.name),
        "pull_requests": pulls.collect::<Value>(),
    })
}

pub fn check_run(repo: &RepoState, run: &CheckRun) -> Value {
    let suite = check_suite(repo, run.app_id, &run.head_sha);
    json!({
        "id": run.id,
        "name": run.name,
        "head_sha": run.head_sha,
        "status": run.status,
        "conclusion": run.conclusion,
        "external_id": run.external_id,
        "url": format!("{}/check-runs/{}", api_url(repo), run.id),
        "html_url": format!("{}/runs/{}", html_url(repo), run.id),
        "details_url": run.details_url,
        "started_at": run.started_at.to_string(),
        "completed_at": run.completed_at.map(|time| time.to_string()),
        "output": {
            "title": unless_empty(&run.title),
            "summary": unless_empty(&run.summary),
            "text": unless_empty(&run.text),
            "annotations_count": run.annotations.len(),
        },
        "app": app(run.app_id),
        "pull_requests": suite["pull_requests"],
        "check_suite": suite,
    })
}
