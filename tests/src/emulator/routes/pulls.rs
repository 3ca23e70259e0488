//! Reading pull requests.

use super::{Call, Outcome};
use crate::emulator::http::Reply;
use crate::emulator::model::Pull;
use crate::emulator::render;
use crate::emulator::state::RepoState;

pub fn in_path<'a>(repo: &'a RepoState, call: &Call) -> Result<&'a Pull, Reply> {
    repo.find_pull(call.number("pull_number")?).ok_or_else(Reply::not_found)
}

pub fn list(repo: &mut RepoState, call: &Call) -> Outcome {
    let query = |name| call.request.query(name);
    let has_state = |pull: &&Pull| match query("state").as_deref() {
        Some("all") => true,
        Some("closed") => !pull.issue.open,
        _ => pull.issue.open,
    };
    let mut pulls: Vec<_> = (repo.pulls.iter().filter(has_state))
        .filter(|pull| query("base").is_none_or(|base| base == pull.base))
        .filter(|pull| query("head").is_none_or(|label| render::pull(repo, pull)["head"]["label"] == label))
        .collect();
    let sort = query("sort").unwrap_or_else(|| "created".to_owned());
    match sort.as_str() {
        "updated" => pulls.sort_by_key(|pull| pull.issue.revision),
        "popularity" => pulls.sort_by_key(|pull| {
            repo.comments.iter().filter(|comment| comment.issue_number == pull.issue.number).count()
        }),
        _ => {}
    }
    if query("direction").map_or(sort == "created", |direction| direction == "desc") {
        pulls.reverse();
    }
    let summary = |pull: &&Pull| {
        let mut rendered = render::pull(repo, pull);
        // A list leaves these out, so a client must not count on them.
        let fields = rendered.as_object_mut().expect("a pull request is an object");
        fields.retain(|name, _| !["merged", "merged_by", "mergeable_state"].contains(&name.as_str()));
        rendered
    };
    Ok(call.request.page(&pulls, |page| page.iter().map(summary).collect()))
}

pub fn get(repo: &mut RepoState, call: &Call) -> Outcome {
    Ok(Reply::json(200, render::pull(repo, in_path(repo, call)?)))
}
