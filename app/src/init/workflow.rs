//! The jobs of `.github/workflows/`, as they would run for a pull request on Linux.

mod actions;
mod expression;
mod matrix;
mod obstacle;
mod steps;

use std::collections::BTreeMap;

use mergegate_core::json::{entries, texts};
use mergegate_core::{file_name, parent};
use serde_json::{Value, json};

use self::expression::Scope;
pub use self::obstacle::JobObstacle;
use self::steps::Reader;
use super::command::{Env, Statement};
use super::notes::excerpt;
use super::project::{Project, text_of};
use super::service::Service;
use super::tool::Version;

const FOLDER: &str = ".github/workflows";

pub struct Job {
    pub id: String,
    /// For a message, such as ``ci.yml, job `test` ``.
    pub place: String,
    /// Those that run on Linux.
    pub cells: Result<Vec<Cell>, JobObstacle>,
    /// The runners of its other cells.
    pub other_systems: Vec<String>,
}

/// A job with one choice from its matrix.
#[derive(Default)]
pub struct Cell {
    /// Its values in the matrix.
    pub values: Vec<String>,
    /// By the language's package.
    pub versions: BTreeMap<&'static str, Version>,
    pub services: Vec<Service>,
    pub steps: Vec<Step>,
    /// The actions, services, variables and steps that cannot be had here, each with its reason.
    pub left_out: Vec<String>,
}

/// One statement of a `run`.
pub struct Step {
    pub statement: Statement,
    /// Statements of the same `run` share it.
    pub number: usize,
    /// From the root.
    pub dir: String,
    pub env: Env,
    /// Why its variables are not all known.
    pub lacks: Option<String>,
}

pub fn jobs(project: &Project) -> Vec<Job> {
    let is_workflow =
        |file: &&str| parent(file) == FOLDER && (file.ends_with(".yml") || file.ends_with(".yaml"));
    let mut jobs = Vec::new();
    for file in project.top().files().filter(is_workflow) {
        let workflow = project.top().data(file);
        if !workflow["jobs"].is_object() && !workflow.is_null() {
            project.notes.leave_out(format!("{file}: it has no jobs"));
        } else if judges_changes(&workflow["on"]) {
            add_jobs(project, file, &json!({}), 0, &mut jobs);
        }
    }
    jobs
}

/// Not one that runs only for tags, on a schedule or by hand.
fn judges_changes(on: &Value) -> bool {
    let has = |event: &str| texts(on).contains(&event) || on.get(event).is_some();
    let only_tags = on["push"].get("tags").is_some() && on["push"].get("branches").is_none();
    has("pull_request") || has("merge_group") || (has("push") && !only_tags)
}

fn add_jobs(project: &Project, file: &str, inputs: &Value, depth: usize, jobs: &mut Vec<Job>) {
    const MAX_DEPTH: usize = 3;
    let workflow = project.top().data(file);
    for (id, job) in entries(&workflow["jobs"]) {
        let scope = Scope::new(inputs.clone());
        let mut other_systems = Vec::new();
        let cells = match job["uses"].as_str().map(|uses| (uses, uses.strip_prefix("./"))) {
            Some((_, Some(called))) if project.top().has(called) && depth < MAX_DEPTH => {
                let declared = &project.top().data(called)["on"]["workflow_call"]["inputs"];
                add_jobs(project, called, &scope.inputs(declared, &job["with"]), depth + 1, jobs);
                continue;
            }
            Some((uses, _)) => Err(JobObstacle::CallsOutside(uses.to_owned())),
            None => cells(project, &workflow, job, &scope, &mut other_systems),
        };
        let place = format!("{}, job {}", file_name(file), excerpt(id));
        jobs.push(Job { id: id.clone(), place, cells, other_systems });
    }
}

fn cells(
    project: &Project,
    workflow: &Value,
    job: &Value,
    scope: &Scope,
    other_systems: &mut Vec<String>,
) -> Result<Vec<Cell>, JobObstacle> {
    // A condition that cannot be told here, as on an earlier job, usually holds.
    if scope.holds(&job["if"]) == Ok(false) {
        return Err(JobObstacle::NotForChanges);
    }
    let matrix = scope.fill(&job["strategy"]["matrix"]).map_err(JobObstacle::UnknownMatrix)?;
    let mut cells = Vec::new();
    for values in matrix::cells(&matrix).ok_or(JobObstacle::HugeMatrix)? {
        let scope = scope.with("matrix", Value::Object(values.clone()));
        let runner = scope.fill(&job["runs-on"]).map(|labels| texts(&labels).join(" ")).unwrap_or_default();
        if ["windows", "macos"].iter().any(|system| runner.to_lowercase().contains(system)) {
            other_systems.extend((!other_systems.contains(&runner)).then_some(runner));
        } else if scope.fill(&job["continue-on-error"]) != Ok(Value::Bool(true)) {
            let cell = Reader::read(project, workflow, job, scope);
            let values = values.values().map(text_of).filter(|value| *value != runner && !value.is_empty());
            cells.push(Cell { values: values.collect(), ..cell });
        }
    }
    match (cells.is_empty(), other_systems.is_empty()) {
        (true, true) => Err(JobObstacle::MayFail),
        (true, false) => Err(JobObstacle::OtherSystems(other_systems.clone())),
        (false, _) => Ok(cells),
    }
}
