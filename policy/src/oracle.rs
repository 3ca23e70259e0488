//! `[[oracle]]`. A section with several environments gives one oracle for each: a cell of its matrix.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_core::words::some_of;
use mergegate_reports::{Runner, goes_on_after_tests};
use serde::{Deserialize, Serialize};

use crate::environment::DEFAULT_ENVIRONMENT;
use crate::job::Command;
use crate::patterns::Patterns;
use crate::reader::{Table, Value};
use crate::report::Report;
use crate::select::Select;
use crate::surroundings::Surroundings;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const DEFAULT_FLAKY_RETRIES: u32 = 2;
const MAX_ORACLES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Oracle {
    /// `unit`, or in a matrix `unit@web`.
    pub id: String,
    /// Which `[[oracle]]` of the file it comes from, counted from 0.
    pub section: usize,
    pub environment: String,
    pub command: Command,
    /// Whether its command is told what has changed.
    pub diff: bool,
    pub layer: Tier,
    pub paths: Option<Patterns>,
    /// All of the tree that it sees.
    pub inputs: Option<Patterns>,
    /// The ids of cells.
    pub needs: Vec<String>,
    /// All that it needs, directly or not.
    pub(crate) upstream: BTreeSet<String>,
    pub base_tests: bool,
    pub select: Option<Select>,
    /// How many more runs it gets where only tests that are known to be flaky fail.
    pub flaky_retries: u32,
    pub sources: Option<Patterns>,
    /// The most that are planted to answer one question.
    pub faults: Option<u32>,
}

/// Groups results for display, and decides nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Syntax,
    #[default]
    Runtime,
    System,
}

impl Oracle {
    /// Its section's `id`.
    pub(crate) fn name(&self) -> &str {
        self.id.split('@').next().unwrap_or_default()
    }
}

/// A section's cells with the places of its names, for problems that show only once all are read.
struct Section<'a> {
    cells: Vec<Oracle>,
    id: Value<'a>,
    needs: Option<Value<'a>>,
}

pub(crate) fn read_oracles(value: Value<'_>, surroundings: &Surroundings) -> Vec<Oracle> {
    let too_many = |count: usize| {
        (count > MAX_ORACLES)
            .then(|| value.report(format!("there are {count} oracles; the limit is {MAX_ORACLES}")))
    };
    let tables = value.sections();
    if too_many(tables.len()).is_some() {
        return Vec::new();
    }
    let sections: Vec<Section<'_>> = (tables.into_iter().enumerate())
        .filter_map(|(index, table)| table.table(|table| read_section(table, index, surroundings)))
        .collect();
    let mut oracles: Vec<Oracle> = sections.iter().flat_map(|section| section.cells.clone()).collect();
    if too_many(oracles.len()).is_some() {
        return Vec::new();
    }
    let mut seen = BTreeSet::new();
    let mut places = Vec::new();
    for Section { cells, id, needs } in &sections {
        if let Some(cell) = cells.first().filter(|cell| !seen.insert(cell.name())) {
            id.report(format!("another oracle already has the id `{}`", cell.name()));
        }
        places.extend(cells.iter().map(|_| *needs));
    }
    for (index, place) in places.iter().enumerate() {
        let needs = place.map(|value| read_needs(value, &oracles[index].environment, &oracles));
        oracles[index].needs = needs.unwrap_or_default();
    }
    for index in 0..oracles.len() {
        let upstream = with_needs(oracles[index].needs.iter().map(String::as_str), &oracles);
        oracles[index].upstream = upstream.into_iter().map(str::to_owned).collect();
    }
    for (oracle, place) in oracles.iter().zip(places).filter_map(|(oracle, place)| Some((oracle, place?))) {
        if oracle.upstream.contains(&oracle.id) {
            place.report(format!("`needs` forms a cycle: `{}` would wait for itself", oracle.name()));
        } else {
            refuse_ambiguous_outputs(place, &oracle.needs, &oracles);
        }
    }
    oracles
}

/// Each name means the cell of the same environment, or else all cells.
pub(crate) fn read_needs(value: Value<'_>, environment: &str, oracles: &[Oracle]) -> Vec<String> {
    let names = oracles.iter().flat_map(|oracle| [oracle.name(), &oracle.id]);
    let named = value.distinct("[\"build\"]", |item| item.one_of("oracle has the id", names.clone()));
    let cells_of = |name: String| {
        let cells = || oracles.iter().filter(|oracle| oracle.name() == name || oracle.id == name);
        let has_own = cells().any(|cell| cell.environment == environment);
        Vec::from_iter(cells().filter(|cell| !has_own || cell.environment == environment))
    };
    let cells = named.into_iter().flat_map(cells_of);
    Vec::from_iter(cells.map(|cell| cell.id.clone()).collect::<BTreeSet<_>>())
}

pub(crate) fn refuse_ambiguous_outputs(place: Value<'_>, needs: &[String], oracles: &[Oracle]) {
    let builds = builds_for(needs, oracles);
    let mut by_outputs: BTreeMap<Vec<String>, Vec<&Oracle>> = BTreeMap::new();
    for build in builds {
        by_outputs.entry(build.command.outputs.clone().unwrap_or_default().into()).or_default().push(build);
    }
    // A build may rework the outputs of one that it needs.
    let are_rivals = |pair: &&[&Oracle]| !pair[1].upstream.contains(&pair[0].id);
    if let Some(rivals) = by_outputs.values().find_map(|builds| builds.windows(2).find(are_rivals)) {
        let ids: Vec<&str> = rivals.iter().map(|build| build.id.as_str()).collect();
        place.report(format!(
            "`needs` would give the same `outputs` twice, from {}; name one of them",
            some_of(&ids)
        ));
    }
}

/// The oracles with `outputs` among these and all that they need, each after those that it needs.
pub(crate) fn builds_for<'a>(needs: &'a [String], oracles: &'a [Oracle]) -> Vec<&'a Oracle> {
    let needed = with_needs(needs.iter().map(String::as_str), oracles);
    let is_build = |oracle: &&Oracle| oracle.command.outputs.is_some() && needed.contains(oracle.id.as_str());
    let mut builds: Vec<&Oracle> = oracles.iter().filter(is_build).collect();
    builds.sort_by_key(|build| build.upstream.len());
    builds
}

/// The given oracles and all that they need, directly or not.
pub(crate) fn with_needs<'a>(
    ids: impl IntoIterator<Item = &'a str>,
    oracles: &'a [Oracle],
) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending: Vec<&str> = ids.into_iter().collect();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            let needs =
                oracles.iter().find(|oracle| oracle.id == id).into_iter().flat_map(|oracle| &oracle.needs);
            pending.extend(needs.map(String::as_str));
        }
    }
    reached
}

fn read_section<'a>(
    table: &mut Table<'a>,
    section: usize,
    surroundings: &Surroundings,
) -> Option<Section<'a>> {
    const LAYERS: &[(&str, Tier)] =
        &[("syntax", Tier::Syntax), ("runtime", Tier::Runtime), ("system", Tier::System)];
    let (id, needs) = (table.require("id", "id = \"unit\""), table.get("needs"));
    let environments = table.get("environments").map(|value| surroundings.read_environments(value));
    let environments =
        environments.filter(|names| !names.is_empty()).unwrap_or(vec![DEFAULT_ENVIRONMENT.into()]);
    let services = table.get("services").map(|value| surroundings.read_services(value)).unwrap_or_default();
    let command = read_command(table);
    let [select, flaky_retries] = ["select", "flaky_retries"].map(|key| match table.get(key)? {
        value if table.has("report") || command.report.is_some() => Some(value),
        value => value.reject(format!("`{key}` needs a `report`, which tells the tests apart")),
    });
    let inputs = table.get("inputs").and_then(|value| match command.git {
        true => {
            value.reject("`inputs` cannot hide a file from a command with `git = true`; keep one of them")
        }
        false => value.selecting_patterns(),
    });
    let usual_retries = if command.repeat > 1 { 0 } else { DEFAULT_FLAKY_RETRIES };
    let oracle = Oracle {
        section,
        environment: String::new(),
        select: select.map_or_else(|| Select::implied_by(&command.run), Select::read),
        flaky_retries: flaky_retries.and_then(|value| value.count(0, 10)).unwrap_or(usual_retries),
        command,
        diff: table.get("diff").and_then(Value::boolean).unwrap_or_default(),
        layer: table.get("layer").and_then(|value| value.choice(LAYERS)).unwrap_or_default(),
        paths: table.get("paths").and_then(Value::selecting_patterns),
        inputs,
        sources: table.get("sources").and_then(Value::selecting_patterns),
        faults: table.get("faults").and_then(|value| value.count(1, 500)),
        needs: Vec::new(),
        upstream: BTreeSet::new(),
        base_tests: table.get("base_tests").and_then(Value::boolean).unwrap_or(true),
        id: id?.id()?,
    };
    let cell = |environment: &String| Oracle {
        id: if environments.len() > 1 { format!("{}@{environment}", oracle.id) } else { oracle.id.clone() },
        environment: environment.clone(),
        command: surroundings.equip(oracle.command.clone(), environment, &services),
        ..oracle.clone()
    };
    Some(Section { cells: environments.iter().map(cell).collect(), id: id?, needs })
}

fn read_command(table: &mut Table<'_>) -> Command {
    let (quarantine, retries) = (table.get("quarantine"), table.get("retries"));
    let test_ids = quarantine.into_iter().flat_map(|value| value.items("[\"tests.test_a::test_b\"]"));
    let run = table.require("run", "run = \"cargo test\"").and_then(Value::command).unwrap_or_default();
    let command = Command {
        env: table.get("env").map(Value::variables).unwrap_or_default(),
        timeout: table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
        report: table.get("report").map_or_else(
            || Runner::implied_by(&run).map(|runner| Report::Output { runner, is_implied: true }),
            Value::test_report,
        ),
        coverage: table.get("coverage").and_then(|value| value.path("a file", "coverage.xml")),
        quarantine: test_ids.filter_map(Value::text).collect(),
        retries: retries.and_then(|value| value.count(0, 10)).unwrap_or(0),
        repeat: table.get("repeat").and_then(|value| value.count(1, 100)).unwrap_or(1),
        clean: table.get("clean").and_then(Value::boolean).unwrap_or_default(),
        lifts_threshold: false,
        sealed: None,
        git: table.get("git").and_then(Value::boolean).unwrap_or_default(),
        cache: table
            .get("cache")
            .into_iter()
            .flat_map(|value| value.items("[\"target\"]"))
            .filter_map(|item| item.path("a folder", "target"))
            .collect(),
        dir: table.get("dir").and_then(Value::dir),
        shell: table.get("shell").and_then(Value::shell).unwrap_or_default(),
        services: Vec::new(),
        outputs: table.get("outputs").and_then(Value::selecting_patterns),
        artifacts: table.get("artifacts").and_then(Value::selecting_patterns),
        diff: None,
        run,
    };
    if let Some(value) = quarantine
        .filter(|_| !command.quarantine.is_empty() && !table.has("report") && command.report.is_none())
    {
        value.report("`quarantine` needs a `report`, which tells the tests apart");
    }
    if let Some(value) =
        quarantine.filter(|_| !command.quarantine.is_empty() && goes_on_after_tests(&command.run))
    {
        value.report("with `quarantine`, the tests must be the last step of `run`: a quarantined failure would skip the rest");
    }
    if let Some(value) = retries.filter(|_| command.retries > 0 && command.repeat > 1) {
        value.report("`retries` forgives a failure and `repeat` forbids one; keep one of them");
    }
    command
}
