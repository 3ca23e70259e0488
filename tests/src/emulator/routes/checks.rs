//! Check runs. Limits that the schema states, such as 50 annotations a request, are enforced by it.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Call, Outcome};
use crate::emulator::auth::{APP_ID, APP_LOGIN};
use crate::emulator::http::Reply;
use crate::emulator::model::{Branch, CheckRun};
use crate::emulator::render;
use crate::emulator::schema::elements;
use crate::emulator::state::RepoState;

const MAX_OUTPUT_BYTES: usize = 65_535;
const MAX_ANNOTATION_BYTES: usize = 64 * 1024;
const MAX_ANNOTATION_TITLE_CHARACTERS: usize = 255;
const MAX_RUNS_OF_ONE_NAME: usize = 1000;

pub fn create(repo: &mut RepoState, call: &Call) -> Outcome {
    let body = &call.request.json;
    let sha = text(&body["head_sha"]);
    if !repo.git.has_commit(sha) {
        return Err(no_commit(sha));
    }
    let run = edited(CheckRun::new(APP_ID, text(&body["name"]), sha), body)?;
    repo.add_check_run(&run);
    let is_namesake =
        |other: &CheckRun| other.app_id == APP_ID && other.head_sha == sha && other.name == run.name;
    let namesakes: Vec<_> =
        (0..repo.check_runs.len()).filter(|&at| is_namesake(&repo.check_runs[at])).collect();
    if namesakes.len() > MAX_RUNS_OF_ONE_NAME {
        repo.check_runs.remove(namesakes[0]);
    }
    repo.emit_check_run("created", APP_LOGIN, &run);
    if run.conclusion.is_some() {
        repo.emit_check_run("completed", APP_LOGIN, &run);
    }
    Ok(Reply::json(201, render::check_run(repo, &run)))
}

pub fn get(repo: &mut RepoState, call: &Call) -> Outcome {
    Ok(Reply::json(200, render::check_run(repo, &repo.check_runs[position(repo, call)?])))
}

pub fn update(repo: &mut RepoState, call: &Call) -> Outcome {
    let position = position(repo, call)?;
    let stored = &mut repo.check_runs[position];
    if stored.app_id != APP_ID {
        return Err(Reply::error(403, "A check run can only be modified by the GitHub App that created it."));
    }
    let run = edited(stored.clone(), &call.request.json)?;
    if std::mem::replace(stored, run.clone()).conclusion != run.conclusion {
        repo.emit_check_run("completed", APP_LOGIN, &run);
    }
    Ok(Reply::json(200, render::check_run(repo, &run)))
}

pub fn list(repo: &mut RepoState, call: &Call) -> Outcome {
    let reference = &call.path["ref"];
    let branch = Branch::own(reference.strip_prefix("heads/").unwrap_or(reference));
    let sha = repo.branches.get(&branch).unwrap_or(reference);
    if !repo.git.has_commit(sha) {
        return Err(no_commit(sha));
    }
    let accepts = |name, value: &str| call.request.query(name).is_none_or(|wanted| wanted == value);
    let all = call.request.query("filter").is_some_and(|filter| filter == "all");
    let mut seen = HashSet::new();
    let runs: Vec<_> = (repo.check_runs.iter().rev())
        .filter(|run| run.head_sha == *sha && (all || seen.insert((run.app_id, run.name.clone()))))
        .filter(|run| accepts("check_name", &run.name) && accepts("status", &run.status))
        .filter(|run| accepts("app_id", &run.app_id.to_string()))
        .collect();
    Ok(call.request.page(&runs, |page| {
        let page: Value = page.iter().map(|run| render::check_run(repo, run)).collect();
        json!({ "total_count": runs.len(), "check_runs": page })
    }))
}

fn position(repo: &RepoState, call: &Call) -> Result<usize, Reply> {
    let id = call.number("check_run_id")?;
    repo.check_runs.iter().position(|run| run.id == id).ok_or_else(Reply::not_found)
}

fn no_commit(sha: &str) -> Reply {
    Reply::error(422, format!("No commit found for SHA: {sha}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Works on a copy, so that a refused request changes nothing.
fn edited(mut run: CheckRun, body: &Value) -> Result<CheckRun, Reply> {
    let output = &body["output"];
    check_output(output)
        .and_then(|()| advance(&mut run, body))
        .map_err(|reason| Reply::error(422, reason))?;
    for (field, value) in [
        (&mut run.name, &body["name"]),
        (&mut run.external_id, &body["external_id"]),
        (&mut run.details_url, &body["details_url"]),
        (&mut run.title, &output["title"]),
        (&mut run.summary, &output["summary"]),
        (&mut run.text, &output["text"]),
    ] {
        if let Some(value) = value.as_str() {
            value.clone_into(field);
        }
    }
    run.annotations.extend(elements(&output["annotations"]).cloned());
    if let Some(actions) = body["actions"].as_array() {
        run.actions.clone_from(actions);
    }
    run.started_at = text(&body["started_at"]).parse().unwrap_or(run.started_at);
    run.completed_at = text(&body["completed_at"]).parse().ok().or(run.completed_at);
    run.record_history();
    Ok(run)
}

fn advance(run: &mut CheckRun, body: &Value) -> Result<(), String> {
    match (body["status"].as_str(), body["conclusion"].as_str()) {
        (_, Some("stale")) => return Err("Only GitHub can mark a check run as stale.".to_owned()),
        (_, Some(conclusion)) => run.conclude(conclusion),
        (status, None) if status == Some("completed") || body.get("completed_at").is_some() => {
            return Err("A completed check run needs a conclusion.".to_owned());
        }
        (Some(_), None) if run.conclusion.is_some() => {
            return Err("A completed check run cannot be reopened.".to_owned());
        }
        (Some(status), None) => run.status = status.to_owned(),
        (None, None) => {}
    }
    Ok(())
}

fn check_output(output: &Value) -> Result<(), String> {
    let within_bytes = |object: &Value, field: &str, limit: usize| match text(&object[field]).len() {
        length if length > limit => Err(format!("{field} exceeds a maximum bytesize of {limit}")),
        _ => Ok(()),
    };
    within_bytes(output, "summary", MAX_OUTPUT_BYTES)?;
    within_bytes(output, "text", MAX_OUTPUT_BYTES)?;
    for annotation in elements(&output["annotations"]) {
        within_bytes(annotation, "message", MAX_ANNOTATION_BYTES)?;
        within_bytes(annotation, "raw_details", MAX_ANNOTATION_BYTES)?;
        if text(&annotation["title"]).chars().count() > MAX_ANNOTATION_TITLE_CHARACTERS {
            return Err(format!(
                "title is too long (maximum is {MAX_ANNOTATION_TITLE_CHARACTERS} characters)"
            ));
        }
        let has_columns = annotation.get("start_column").or(annotation.get("end_column")).is_some();
        if has_columns && annotation["start_line"] != annotation["end_line"] {
            return Err("Annotations only support columns on a single line.".to_owned());
        }
    }
    Ok(())
}
