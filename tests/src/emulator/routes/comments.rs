//! Comments on issues and pull requests.

use jiff::Timestamp;

use super::{Call, Outcome};
use crate::emulator::http::Reply;
use crate::emulator::render;
use crate::emulator::state::RepoState;

const MAX_BODY_CHARACTERS: usize = 65_536;

pub fn list(repo: &mut RepoState, call: &Call) -> Outcome {
    let number = call.number("issue_number")?;
    let since = call.request.query("since").and_then(|since| since.parse().ok()).unwrap_or(Timestamp::MIN);
    let comments: Vec<_> = repo
        .comments
        .iter()
        .filter(|found| found.issue_number == number && found.updated_at >= since)
        .collect();
    Ok(call.request.page(&comments, |page| page.iter().map(|found| render::comment(repo, found)).collect()))
}

pub fn create(repo: &mut RepoState, call: &Call) -> Outcome {
    let body = call.request.json["body"].as_str().unwrap_or_default();
    check_body(body).map_err(|reason| Reply::error(422, reason))?;
    let comment = repo.add_comment(call.number("issue_number")?, call.login(), body);
    Ok(Reply::json(201, render::comment(repo, &comment)))
}

pub fn check_body(body: &str) -> Result<(), String> {
    if body.trim().is_empty() {
        return Err("Body cannot be blank".to_owned());
    }
    if body.chars().count() > MAX_BODY_CHARACTERS {
        return Err(format!("Body is too long (maximum is {MAX_BODY_CHARACTERS} characters)"));
    }
    Ok(())
}
