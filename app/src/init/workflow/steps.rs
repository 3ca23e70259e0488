//! Follows the steps of one cell, as GitHub's runner would.

use mergegate_core::json::{entries, items};
use mergegate_core::shell::is_variable;
use serde_json::{Map, Value, json};

use super::actions::{Action, action};
use super::expression::{Scope, WORKSPACE};
use super::obstacle::StepObstacle;
use super::{Cell, Step};
use crate::init::command::{Call, Env, Statement, statements};
use crate::init::notes::excerpt;
use crate::init::project::{Folder, Project, text_of};
use crate::init::service::Service;
use crate::init::tool::Version;

const MAX_STEPS: usize = 500;
const MAX_DEPTH: usize = 8;
/// Variables that are about GitHub's machine, or that the sandbox sets itself.
const RUNNERS_OWN: &[&str] = &["CI", "GOPATH", "HOME", "PATH", "RUSTC_WRAPPER", "TMPDIR"];
const RUNNERS_OWN_PARTS: &[&str] = &["COLOR", "CACHE_DIR", "MERGEGATE_", "TOXENV", "TOX_"];
const RUNNERS_OWN_STARTS: &[&str] = &["UV_", "POETRY_"];

pub struct Reader<'a> {
    project: &'a Project,
    cell: Cell,
    /// The job's variables, with those that steps have added.
    env: Env,
    /// Where the repository is checked out, as written.
    checkout: String,
    /// The names by which a job in a container reaches its services.
    hosts: Vec<String>,
    number: usize,
}

impl<'a> Reader<'a> {
    pub fn read(project: &'a Project, workflow: &Value, job: &Value, scope: Scope) -> Cell {
        let is_checkout = |step: &&Value| {
            text_of(&step["uses"]).starts_with("actions/checkout") && step["with"]["repository"].is_null()
        };
        let checkout = items(&job["steps"]).find(is_checkout).map(|step| text_of(&step["with"]["path"]));
        let checkout = checkout.unwrap_or_default();
        let mut reader =
            Self { project, cell: Cell::default(), env: Env::new(), checkout, hosts: Vec::new(), number: 0 };
        if !job["container"].is_null() {
            reader.leave_out("its container: the gate runs no Docker".into());
            reader.hosts = entries(&job["services"]).map(|(name, _)| name.clone()).collect();
        }
        let scope = scope.with("job", json!({ "services": ports(&job["services"]) }));
        for variables in [&workflow["env"], &job["env"]] {
            let (env, _) = reader.variables(variables, &scope);
            reader.env = env;
        }
        reader.add_services(&job["services"], &scope.with("env", json!(reader.env)));
        let defaults = [workflow, job].into_iter().flat_map(|level| entries(&level["defaults"]["run"]));
        let defaults = defaults.map(|(key, value)| (key.clone(), value.clone())).collect();
        reader.add_steps(&job["steps"], &defaults, &scope, 0);
        reader.cell
    }

    fn leave_out(&mut self, what: String) {
        self.cell.left_out.push(what);
    }

    /// The job's variables with these over them, and why one of these is not known.
    fn variables(&mut self, variables: &Value, scope: &Scope) -> (Env, Option<String>) {
        let (mut env, mut lacks, scope) = (self.env.clone(), None, scope.with("env", json!(self.env)));
        for (name, value) in entries(variables) {
            match scope.text(value) {
                _ if is_runners_own(name) => {}
                Ok(value) if is_variable(name) && !value.contains('\0') => {
                    env.insert(name.clone(), self.on_localhost(name, value));
                }
                Ok(_) => self.leave_out(format!("the variable {}: a shell cannot set it", excerpt(name))),
                Err(why) => {
                    self.leave_out(format!("the variable {}: it {why}", excerpt(name)));
                    lacks = Some(why.to_string());
                }
            }
        }
        (env, lacks)
    }

    fn on_localhost(&self, name: &str, mut value: String) -> String {
        for host in &self.hosts {
            if name.contains("HOST") && value == *host {
                return "localhost".into();
            }
            for (before, after) in [("@", ":"), ("@", "/"), ("//", ":"), ("//", "/")] {
                if before == "@" || !value.contains('@') {
                    value = value
                        .replace(&format!("{before}{host}{after}"), &format!("{before}localhost{after}"));
                }
            }
        }
        value
    }

    fn add_services(&mut self, services: &Value, scope: &Scope) {
        for (name, container) in entries(services) {
            // Any password is accepted, so one that is a secret does no harm.
            let known = |value: &Value| scope.fill(value).unwrap_or_default();
            let env: Map<_, _> =
                entries(&container["env"]).map(|(name, value)| (name.clone(), known(value))).collect();
            let image = known(if container.is_string() { container } else { &container["image"] });
            match Service::of_container(
                &json!({ "image": image, "env": env, "ports": known(&container["ports"]) }),
            ) {
                Some(service) => self.cell.services.push(service),
                None => self.leave_out(format!(
                    "the service {}: it needs Docker; give a [[service]] its `run` and `ready`",
                    excerpt(name)
                )),
            }
        }
    }

    fn add_steps(&mut self, steps: &Value, defaults: &Map<String, Value>, scope: &Scope, depth: usize) {
        for step in items(steps) {
            self.number += 1;
            if self.number > MAX_STEPS || depth > MAX_DEPTH {
                return self.leave_out("its further steps: there are too many".into());
            }
            if let Err(why) = self.add_step(step, defaults, scope, depth) {
                let name = ["name", "run", "uses"].iter().find_map(|key| step[key].as_str());
                self.leave_out(format!("the step {}: it {why}", excerpt(name.unwrap_or_default())));
            }
        }
    }

    fn add_step(
        &mut self,
        step: &Value,
        defaults: &Map<String, Value>,
        scope: &Scope,
        depth: usize,
    ) -> Result<(), StepObstacle> {
        let uses = step["uses"].as_str();
        let holds = scope.with("env", json!(self.env)).holds(&step["if"]);
        if holds == Ok(false)
            || uses.is_some_and(|uses| matches!(action(uses, &Value::Null), Action::NotNeeded))
        {
            return Ok(());
        }
        holds?;
        let (env, lacks) = self.variables(&step["env"], scope);
        let scope = scope.with("env", json!(env));
        if let Some(uses) = uses {
            return self.add_action(uses, &step["with"], &scope, depth);
        }
        if scope.fill(&step["continue-on-error"]) == Ok(Value::Bool(true)) {
            return Err(StepObstacle::MayFail);
        }
        let setting = |key: &str| text_of(step.get(key).or(defaults.get(key)).unwrap_or(&Value::Null));
        let text = |text: &str| scope.text(&text.into());
        let shell = text(&setting("shell"))?;
        if !["", "bash", "sh"].contains(&shell.split(' ').next().unwrap_or_default()) {
            return Err(StepObstacle::OtherShell(shell));
        }
        let dir = text(self.in_checkout(&setting("working-directory")))?;
        let dir = enter(&self.project.top(), &dir).ok_or(StepObstacle::Outside)?;
        self.add_script(&text(&text_of(&step["run"]))?, dir, env, lacks)
    }

    fn in_checkout<'p>(&self, path: &'p str) -> &'p str {
        let below = path.trim_start_matches("./").strip_prefix(self.checkout.trim_start_matches("./"));
        let below =
            below.filter(|rest| !self.checkout.is_empty() && (rest.is_empty() || rest.starts_with('/')));
        below.map_or(path, |rest| rest.trim_start_matches('/'))
    }

    fn add_script(
        &mut self,
        script: &str,
        mut dir: Folder<'a>,
        mut env: Env,
        lacks: Option<String>,
    ) -> Result<(), StepObstacle> {
        if script.contains('\0') {
            return Err(StepObstacle::Nul);
        }
        for statement in statements(script) {
            let only = statement.only();
            if let Some(call) = only.filter(|call| call.program() == "cd") {
                let is_computed =
                    call.words.len() != 2 || statement.text.contains("$(") || statement.text.contains('`');
                let entered = enter(&dir, call.word(1)).filter(|_| !is_computed);
                dir = entered.ok_or_else(|| StepObstacle::LostAt(statement.text.clone()))?;
            } else if let Some((name, value, lasts)) = assignment(&statement) {
                self.env.extend((lasts && !is_runners_own(&name)).then(|| (name.clone(), value.clone())));
                env.extend((!is_runners_own(&name)).then_some((name, value)));
            } else if !only.is_some_and(|call| self.add_containers(call, &dir)) {
                let local = only
                    .and_then(|call| self.cell.services.iter().find_map(|service| service.local_call(call)));
                let statement = local.and_then(|line| statements(&line).pop()).unwrap_or(statement);
                let (dir, env, lacks) = (dir.path.clone(), env.clone(), lacks.clone());
                self.cell.steps.push(Step { statement, number: self.number, dir, env, lacks });
            }
        }
        Ok(())
    }

    /// Returns whether it starts containers, and the gate has a server for each.
    fn add_containers(&mut self, call: &Call, dir: &Folder<'_>) -> bool {
        let containers = Service::of_docker(call, dir);
        self.cell.services.extend(containers.iter().flatten().cloned());
        !containers.is_empty() && containers.iter().all(Option::is_some)
    }

    fn add_action(
        &mut self,
        uses: &str,
        with: &Value,
        scope: &Scope,
        depth: usize,
    ) -> Result<(), StepObstacle> {
        let top = self.project.top();
        if let Some(folder) =
            uses.strip_prefix("./").or(uses.strip_prefix("$/")).and_then(|path| top.at(path))
        {
            let local = folder.data(if folder.has("action.yaml") { "action.yaml" } else { "action.yml" });
            if local["runs"]["using"] != "composite" {
                return Err(StepObstacle::NotComposite);
            }
            let scope = scope.with("inputs", scope.inputs(&local["inputs"], with));
            self.add_steps(&local["runs"]["steps"], &Map::new(), &scope, depth + 1);
            return Ok(());
        }
        match action(uses, &scope.inputs(&Value::Null, with)) {
            Action::NotNeeded => {}
            Action::SetsUp { version, .. } if version.contains("${{") => {
                return Err(StepObstacle::UnknownVersion);
            }
            Action::SetsUp { language, version, .. } if !version.is_empty() => {
                self.cell.versions.insert(language.package, language.version(&version));
            }
            Action::SetsUp { language, file, .. } if !file.is_empty() => {
                let file = top.locate(self.in_checkout(&file));
                if !language.can_follow(&top, &file) {
                    return Err(StepObstacle::VersionFile(file));
                }
                self.cell.versions.insert(language.package, Version::File(file));
            }
            Action::SetsUp { .. } => {}
            Action::Starts(service) => self.cell.services.push(service),
            Action::Unknown => {
                let name = uses.split('@').next().unwrap_or(uses);
                self.leave_out(format!("the action {}: only GitHub can run it", excerpt(name)));
            }
        }
        Ok(())
    }
}

fn is_runners_own(name: &str) -> bool {
    RUNNERS_OWN.contains(&name)
        || RUNNERS_OWN_PARTS.iter().any(|part| name.contains(part))
        || RUNNERS_OWN_STARTS.iter().any(|start| name.starts_with(start))
}

/// `None` for a path that leaves the repository, or that holds a variable.
fn enter<'a>(from: &Folder<'a>, path: &str) -> Option<Folder<'a>> {
    let from_root = [WORKSPACE, "$GITHUB_WORKSPACE", "${GITHUB_WORKSPACE}"]
        .iter()
        .find_map(|root| path.strip_prefix(root));
    let found =
        from_root.map_or_else(|| from.at(path), |path| from.project.top().at(path.trim_start_matches('/')));
    found.filter(|folder| path != "-" && (!folder.path.contains('$') || folder.files().next().is_some()))
}

/// `export A=b`, or `echo A=b >> $GITHUB_ENV`, which lasts beyond its step. The value must be plain text.
fn assignment(statement: &Statement) -> Option<(String, String, bool)> {
    let call = statement.first().filter(|call| call.words.len() == 2 && statement.calls.len() == 1)?;
    let lasts = call.program() == "echo" && statement.text.contains("GITHUB_ENV");
    let (name, value) = call.word(1).split_once('=')?;
    let is_plain = is_variable(name) && !call.written[1].contains(['$', '`', '~']);
    ((lasts || call.program() == "export") && is_plain).then(|| (name.to_owned(), value.to_owned(), lasts))
}

/// The context `job.services`. A port that Docker would choose is the server's usual one here.
fn ports(services: &Value) -> Value {
    let pair = |ports: &Value| {
        let ports = text_of(ports).replace("/tcp", "");
        let (outer, inner) = ports.rsplit_once(':').unwrap_or((&ports, &ports));
        (inner.to_owned(), Value::from(outer))
    };
    let of = |service: &Value| json!({ "ports": items(&service["ports"]).map(pair).collect::<Value>() });
    entries(services).map(|(name, service)| (name.clone(), of(service))).collect()
}
