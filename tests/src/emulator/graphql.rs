//! GraphQL queries about one pull request. They spend none of the REST API's quota.

mod query;

use serde_json::{Value, json};

use self::query::Field;
use super::auth::IssuedToken;
use super::http::{Reply, Request};
use super::model::{BodyVersion, Branch, Comment, Pull};
use super::render;
use super::state::{RepoState, State};

const LONGEST_PAGE: u64 = 100;
const MOST_COMMITS: usize = 250;

/// Enterprise Server has it at `/api/graphql`, beside `/api/v3`.
pub fn is_for(request: &Request) -> bool {
    let root = request.api_url.strip_suffix("/v3").unwrap_or(&request.api_url);
    request.method == "POST" && format!("{}{}", request.server_url, request.path) == format!("{root}/graphql")
}

pub fn answer(state: &mut State, request: &Request, token: Option<&IssuedToken>) -> Reply {
    let Some(token) = token else { return Reply::error(401, "Bad credentials") };
    let text = request.json["query"].as_str().unwrap_or_default();
    let body = query::parse(text, &request.json["variables"]).and_then(|fields| run(state, token, &fields));
    let body = body.unwrap_or_else(|message| {
        state.violations.push(format!("GraphQL: {message}"));
        json!({ "errors": [{ "message": message }] })
    });
    Reply::json(200, body)
}

/// The error is a mistake in the query, or a part of the schema that is not emulated.
fn run(state: &mut State, token: &IssuedToken, fields: &[Field]) -> Result<Value, String> {
    let of_repo = only(fields, "repository")?;
    let of_pull = only(&of_repo.fields, "pullRequest")?;
    let text = |name: &str| of_repo.arguments[name].as_str().unwrap_or_default();
    let refusal = |kind: &str, message: &str| {
        Ok(json!({ "data": { "repository": null }, "errors": [{ "type": kind, "message": message }] }))
    };
    let Some(repo) = state.find_repo(text("owner"), text("name")).filter(|repo| token.reaches(repo)) else {
        return refusal("NOT_FOUND", "Could not resolve to a Repository");
    };
    if ["pull_requests", "contents"].iter().any(|name| token.require(repo, name, "read").is_err()) {
        return refusal("FORBIDDEN", "Resource not accessible by integration");
    }
    let Some(pull) = of_pull.arguments["number"].as_u64().and_then(|number| repo.find_pull(number)) else {
        return refusal("NOT_FOUND", "Could not resolve to a PullRequest");
    };
    let mut whole = pull_request(pull);
    if of_pull.fields.iter().any(|field| field.name == "commits") {
        whole["commits"] = commits(repo, pull);
    }
    let entry = repo.merge_queue.iter().find(|group| group.pull_number == pull.issue.number);
    whole["mergeQueueEntry"] = json!(entry.map(|group| json!({ "headCommit": { "oid": group.head_sha } })));
    let comments = repo.comments.iter().filter(|comment| comment.issue_number == pull.issue.number);
    whole["comments"] = comments.map(comment).collect();
    Ok(json!({ "data": { "repository": { "pullRequest": select(&whole, &of_pull.fields)? } } }))
}

fn only<'a>(fields: &'a [Field], name: &str) -> Result<&'a Field, String> {
    match fields {
        [field] if field.name == name => Ok(field),
        _ => Err(format!("only `{name}` is emulated there")),
    }
}

/// A list stands for a connection.
fn pull_request(pull: &Pull) -> Value {
    let edit = |version: &BodyVersion| {
        json!({
            "editedAt": version.at.to_string(),
            "deletedAt": version.text.is_none().then(|| version.at.to_string()),
            "editor": actor(&version.editor),
            "diff": version.text.as_deref().and_then(render::unless_empty),
        })
    };
    let force_pushes = pull.force_pushes.iter().map(|(at, to)| {
        json!({ "__typename": "HeadRefForcePushedEvent", "createdAt": at.to_string(), "afterCommit": { "oid": to } })
    });
    let last = pull.body_versions.last();
    json!({
        "body": pull.issue.body,
        "author": actor(&pull.issue.author),
        "editor": last.map(|version| actor(&version.editor)),
        "lastEditedAt": last.map(|version| version.at.to_string()),
        "userContentEdits": pull.body_versions.iter().rev().map(edit).collect::<Value>(),
        "timelineItems": force_pushes.collect::<Value>(),
    })
}

/// An id past 32 bits comes as a string.
fn comment(comment: &Comment) -> Value {
    json!({ "fullDatabaseId": comment.id.to_string(), "lastEditedAt": comment.edited_at.map(|at| at.to_string()) })
}

/// A bot has its App's slug for a login.
fn actor(login: &str) -> Value {
    let slug = if login == "Copilot" { "copilot-swe-agent" } else { login.trim_end_matches("[bot]") };
    json!({ "__typename": render::user(login)["type"], "login": slug })
}

/// A commit's authors are its own, and then those of its `Co-authored-by` trailers.
fn commits(repo: &RepoState, pull: &Pull) -> Value {
    let base = repo.branches.get(&Branch::own(&pull.base)).unwrap_or(&pull.base_sha);
    let format = "--format=<%ae>%x09%(trailers:key=Co-authored-by,valueonly,separator=%x09)";
    let log = repo.git.run(&["log", "--reverse", format, &format!("{base}..{}", pull.head_sha)]);
    // Every account has the address `LOGIN@example.invalid`.
    let author = |name: &str| {
        let login = name.split_once('<').and_then(|(_, address)| address.strip_suffix("@example.invalid>"));
        json!({ "user": login.map(|login| json!({ "login": login })) })
    };
    let commit = |line: &str| json!({ "commit": { "authors": line.split_terminator('\t').map(author).collect::<Value>() } });
    log.lines().take(MOST_COMMITS).map(commit).collect()
}

fn select(object: &Value, fields: &[Field]) -> Result<Value, String> {
    let mut selected = json!({});
    for field in
        fields.iter().filter(|field| field.on.as_ref().is_none_or(|kind| object["__typename"] == **kind))
    {
        let name = field.name.as_str();
        selected[name] = match object.get(name).ok_or(format!("the field `{name}` is not emulated"))? {
            Value::Array(nodes) if name == "nodes" => {
                nodes.iter().map(|node| select(node, &field.fields)).collect::<Result<_, _>>()?
            }
            Value::Array(items) => select(&page(items, field)?, &field.fields)?,
            inner @ Value::Object(_) => select(inner, &field.fields)?,
            scalar => scalar.clone(),
        };
    }
    Ok(selected)
}

fn page(items: &[Value], field: &Field) -> Result<Value, String> {
    let arguments = &field.arguments;
    if field.name == "timelineItems" && arguments["itemTypes"] != json!(["HEAD_REF_FORCE_PUSHED_EVENT"]) {
        return Err("of a timeline, only force-pushes are emulated".into());
    }
    let size =
        arguments["first"].as_u64().or(arguments["last"].as_u64()).filter(|size| *size <= LONGEST_PAGE);
    let size = size.ok_or(format!("`{}` needs `first` or `last`, of 100 at most", field.name))? as usize;
    let start = match arguments["last"].is_null() {
        true => arguments["after"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0),
        false => items.len().saturating_sub(size),
    };
    let end = items.len().min(start + size);
    let page_info = json!({ "hasNextPage": end < items.len(), "endCursor": end.to_string() });
    Ok(json!({ "nodes": items[start.min(end)..end], "pageInfo": page_info }))
}
