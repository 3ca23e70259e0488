//! Puts the projects' recipes and the workflows' jobs together, as environments, services and oracles.

use std::collections::BTreeMap;

use mergegate_core::parent;

use super::ci::{Account, Carried, Check, Target, Variant};
use super::command::{Env, placed};
use super::ecosystem;
use super::notes::excerpt;
use super::project::Project;
use super::recipe::{Oracle, Recipe};
use super::service::{Implied, Service};
use super::tool::{Language, Tool};
use super::workflow::{self, Job};

pub const DEFAULT: &str = "default";
/// A policy may have 200.
const MOST_CELLS: usize = 150;

#[derive(Default, PartialEq)]
pub struct Environment {
    pub tools: Vec<Tool>,
    pub dir: String,
    pub run: Vec<String>,
    pub inputs: Option<Vec<String>>,
    pub env: Env,
}

/// An oracle with its id and its environments.
pub struct Entry {
    pub id: String,
    pub environments: Vec<String>,
    pub oracle: Oracle,
}

/// What a further oracle of a project starts from.
struct Home {
    language: &'static Language,
    dir: String,
    environment: String,
    start: Vec<String>,
    checks: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Draft {
    /// Such as `pytest`, or `npm in web/`.
    pub projects: Vec<String>,
    pub tests: Vec<String>,
    pub protected: Vec<String>,
    pub environments: Vec<(String, Environment)>,
    pub services: Vec<(String, Service)>,
    pub oracles: Vec<Entry>,
    /// These are written commented out, since they may not pass here.
    pub suggestions: Vec<Entry>,
    homes: Vec<Home>,
}

impl Draft {
    pub fn of(project: &Project) -> Self {
        let (jobs, targets) = (workflow::jobs(project), targets(project));
        project.note_passed_over();
        let (mut draft, mut account) = (Self::default(), Account::default());
        for target in &targets {
            let testing = target.jobs(&jobs);
            let id = draft.add_project(target, testing.first().copied(), targets.len() == 1, &mut account);
            for job in testing.into_iter().skip(1) {
                let variant = target.variants(Some(job)).swap_remove(0);
                let (recipe, carried) = cook(target, Some(job), &variant, &mut account);
                let id = if targets.len() == 1 { job.id.clone() } else { format!("{id}-{}", job.id) };
                draft.add_variant(target, [&id, &id], &variant, recipe, carried);
            }
        }
        let checks: Vec<Check<'_>> = jobs.iter().filter_map(|job| account.settle(project, job)).collect();
        checks.iter().for_each(|check| draft.add_check(project, check));
        if draft.suggestions.is_empty() {
            draft.suggest_usual_checks();
        } else {
            let ids: Vec<String> = draft.suggestions.iter().map(|entry| excerpt(&entry.id)).collect();
            project.notes.leave_out(format!(
                "the workflows' further checks, which the policy has as comments: {}",
                ids.join(", ")
            ));
        }
        draft
    }

    /// Gives each member of a workspace its own oracles. Returns whether there was one to split.
    pub fn split(&mut self, project: &Project) -> bool {
        let cells = |entry: &Entry| entry.oracle.parts.len().max(1) * entry.environments.len();
        let has_parts = self.oracles.iter().any(|entry| !entry.oracle.parts.is_empty());
        if !has_parts || self.oracles.iter().map(cells).sum::<usize>() > MOST_CELLS {
            return false;
        }
        let (wholes, others) =
            std::mem::take(&mut self.oracles).into_iter().partition(|it| !it.oracle.parts.is_empty());
        self.oracles = others;
        for Entry { environments, oracle: whole, .. } in Vec::<Entry>::into_iter(wholes) {
            let (first, mut ids) = (self.oracles.len(), BTreeMap::new());
            for (id, oracle) in whole.parts {
                self.protected.push(project.folder(parent(&oracle.dir)).anchored("*/package.json#name"));
                let oracle = Oracle { env: whole.env.clone(), services: whole.services.clone(), ..oracle };
                let entry = Entry { environments: environments.clone(), ..self.entry(&id, DEFAULT, oracle) };
                ids.insert(id, entry.id.clone());
                self.oracles.push(entry);
            }
            let needs = self.oracles[first..].iter_mut().flat_map(|entry| &mut entry.oracle.needs);
            needs.for_each(|id| *id = ids[id].clone());
        }
        project.notes.assume(
            "today's members of the workspace and their dependencies: a new member needs an oracle, and a new \
             dependency an entry in `inputs`",
        );
        true
    }

    /// Returns its oracle's id.
    fn add_project<'j>(
        &mut self,
        target: &Target<'_>,
        job: Option<&'j Job>,
        is_alone: bool,
        account: &mut Account<'j>,
    ) -> String {
        let (language, dir, mut id) = (target.ecosystem.language, &target.folder.path, String::new());
        for (index, variant) in target.variants(job).iter().enumerate() {
            let (mut recipe, carried) = cook(target, job, variant, account);
            if index > 0 {
                let label = variant.version.as_ref().map(|version| version.label()).unwrap_or_default();
                let name = format!("{}{label}", language.package);
                let environment = if is_alone { name.clone() } else { format!("{id}-{name}") };
                self.add_variant(target, [&format!("{id}-{name}"), &environment], variant, recipe, carried);
                continue;
            }
            id = if is_alone {
                "unit"
            } else if dir.is_empty() {
                recipe.name
            } else {
                dir
            }
            .to_owned();
            self.projects.push(if dir.is_empty() {
                recipe.name.into()
            } else {
                format!("{} in {dir}/", recipe.name)
            });
            let (start, checks) = (recipe.start.clone(), std::mem::take(&mut recipe.checks));
            let environment = self.add_variant(target, [&id, &id], variant, recipe, carried);
            self.homes.push(Home { language, dir: dir.clone(), environment, start, checks });
        }
        id
    }

    /// `names` are for the oracle and the environment, where no equal one exists. Returns the environment's.
    fn add_variant(
        &mut self,
        target: &Target<'_>,
        names: [&str; 2],
        variant: &Variant<'_>,
        recipe: Recipe,
        carried: Carried,
    ) -> String {
        let dir = &target.folder.path;
        let environment = Environment {
            tools: variant.tool.iter().cloned().chain(recipe.tools).collect(),
            dir: if recipe.setup.is_empty() { String::new() } else { dir.clone() },
            inputs: recipe.inputs.filter(|_| !recipe.setup.is_empty()),
            run: recipe.setup,
            env: recipe.env,
        };
        let name = if self.environments.is_empty() { DEFAULT } else { names[1] };
        let name = add_once(&mut self.environments, name, environment);
        let (needs_bash, start) =
            (!carried.preparation.is_empty(), [recipe.start, carried.preparation].concat());
        let oracle = Oracle {
            dir: dir.clone(),
            needs_bash,
            select: recipe.select.map(|line| [start.clone(), vec![line]].concat()).unwrap_or_default(),
            run: [start, recipe.run].concat(),
            env: carried.env,
            services: self.add_services(target.folder.project, &carried.services),
            report: recipe.report,
            parts: recipe.parts,
            ..Oracle::default()
        };
        match self.oracles.iter_mut().find(|entry| entry.oracle == oracle) {
            Some(entry) => {
                entry.environments.extend((!entry.environments.contains(&name)).then(|| name.clone()))
            }
            None => self.oracles.push(self.entry(names[0], &name, oracle)),
        }
        self.tests.extend(recipe.tests);
        self.protected.extend(recipe.protected);
        name
    }

    fn add_services(&mut self, project: &Project, services: &[Service]) -> Vec<String> {
        let mut taken: Vec<&Service> = Vec::new();
        for service in services {
            let (server, port) = (service.server, service.listens_on());
            if taken.contains(&service) {
                continue;
            } else if port < 1024 || taken.iter().any(|other| other.listens_on() == port) {
                project.notes.leave_out(format!(
                    "a {server} on port {port}, which is reserved or taken; give it another `port`"
                ));
            } else {
                taken.push(service);
            }
        }
        taken
            .into_iter()
            .map(|service| add_once(&mut self.services, service.server, service.clone()))
            .collect()
    }

    /// In a repository with no known project, a job with tests is the oracle. Any other is a suggestion.
    fn add_check(&mut self, project: &Project, check: &Check<'_>) {
        let (first, place) = (check.steps[0], &check.job.place);
        let suits = |home: &&Home| {
            check.language.is_none_or(|language| language == home.language)
                && project.folder(&home.dir).contains(&first.dir)
        };
        let home = self.homes.iter().filter(suits).max_by_key(|home| home.dir.len());
        if home.is_none() && check.language.is_some() {
            let command = excerpt(&first.statement.text);
            return project.notes.leave_out(format!("{place}: {command} belongs to no project with tests"));
        }
        let folder = project.folder(home.map_or("", |home| &home.dir));
        let lines = check.steps.iter().map(|step| {
            let env = step.env.clone().into_iter().filter(|(name, value)| first.env.get(name) != Some(value));
            placed(&step.statement.text, &folder.way_to(&step.dir), &env.collect())
        });
        let run = home.iter().flat_map(|home| home.start.clone()).chain(lines).collect();
        let environment = home.map_or(DEFAULT, |home| &home.environment).to_owned();
        let services = self.add_services(project, &check.cell.services);
        let oracle = Oracle {
            dir: folder.path,
            run,
            needs_bash: true,
            env: first.env.clone(),
            services,
            ..Oracle::default()
        };
        if self.suggestions.iter().chain(&self.oracles).any(|entry| entry.oracle == oracle) {
            return;
        }
        let entry = self.entry(&check.id, &environment, oracle);
        if self.homes.is_empty() && check.has_tests {
            project
                .notes
                .assume(format!("that the machine has the tools of {place}; its tests give no report"));
            self.projects.push(format!("the job {}", excerpt(&check.job.id)));
            self.oracles.push(entry);
        } else {
            if check.has_tests {
                project.notes.leave_out(format!(
                    "{place}: its tests, which the policy has as the comment `{}`",
                    entry.id
                ));
            }
            self.suggestions.push(entry);
        }
    }

    fn suggest_usual_checks(&mut self) {
        for home in std::mem::take(&mut self.homes) {
            for (id, line) in home.checks {
                let run = home.start.iter().cloned().chain([line]).collect();
                let oracle = Oracle { dir: home.dir.clone(), run, ..Oracle::default() };
                self.suggestions.push(self.entry(id, &home.environment, oracle));
            }
        }
    }

    fn entry(&self, id: &str, environment: &str, oracle: Oracle) -> Entry {
        let id = free_name(id, |id| self.oracles.iter().chain(&self.suggestions).any(|entry| entry.id == id));
        Entry { id, environments: vec![environment.to_owned()], oracle }
    }
}

/// Those at the top come first.
fn targets(project: &Project) -> Vec<Target<'_>> {
    let mut targets = Vec::new();
    for ecosystem in ecosystem::ALL {
        let folders = (ecosystem.projects)(project);
        targets.extend(folders.iter().map(|folder| {
            let nested =
                folders.iter().filter(|other| other.path != folder.path && folder.contains(&other.path));
            Target { ecosystem, folder: folder.clone(), nested: nested.cloned().collect() }
        }));
    }
    targets.sort_by(|one, other| one.folder.path.cmp(&other.folder.path));
    targets
}

fn cook<'j>(
    target: &Target<'_>,
    job: Option<&'j Job>,
    variant: &Variant<'j>,
    account: &mut Account<'j>,
) -> (Recipe, Carried) {
    let carried =
        job.zip(variant.cell).map(|(job, cell)| Carried::of(target, job, cell, variant.is_sharded, account));
    let carried = carried.unwrap_or_else(|| {
        let Implied { services, seeds } = Implied::by(&target.folder);
        Carried { services, preparation: seeds, ..Carried::default() }
    });
    let mut recipe = (target.ecosystem.recipe)(&target.folder, &carried.hints);
    // Only an environment with `tools` has that folder on its `PATH`.
    if recipe.installs_program && variant.tool.is_none() {
        for lines in [&mut recipe.setup, &mut recipe.start] {
            lines.insert(0, r#"export PATH="$HOME/.local/bin:$PATH""#.into());
        }
    }
    (recipe, carried)
}

/// The name under which the list has it.
fn add_once<T: PartialEq>(list: &mut Vec<(String, T)>, name: &str, item: T) -> String {
    if let Some((name, _)) = list.iter().find(|(_, own)| *own == item) {
        return name.clone();
    }
    let name = free_name(name, |name| list.iter().any(|(own, _)| own == name));
    list.push((name.clone(), item));
    name
}

/// An id like `wish` that is not taken.
fn free_name(wish: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let parts =
        wish.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c)).filter(|part| !part.is_empty());
    let joined = parts.collect::<Vec<_>>().join("-");
    let name = format!("{:.48}", joined.trim_start_matches(['.', '_', '-']));
    let name = if name.is_empty() { "project".into() } else { name };
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    [name.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
