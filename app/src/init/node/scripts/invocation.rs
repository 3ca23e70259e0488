//! A command that runs a script of `package.json`, here or in other packages.

use std::collections::BTreeSet;

use mergegate_core::file_name;

use crate::init::command::{Call, statements};
use crate::init::node::manager::{FILTER_OPTIONS, FOLDER_OPTIONS, Manager, operands};
use crate::init::node::package::Package;
use crate::init::node::runner::Runner;
use crate::init::project::is_listed;

const TASK_GRAPHS: &[&str] = &["turbo", "lerna", "nx"];
/// The words that can come before a script's name.
const COMMANDS: &[&str] = &["run", "run-script", "run-many", "workspaces", "foreach", "recursive"];
const EVERYWHERE: &[&str] = &["--workspaces", "-ws", "--ws", "-r", "--recursive", "recursive", "workspaces"];

/// The scripts that a search has been through, each with its package's folder.
pub type Seen = BTreeSet<(String, String)>;

#[derive(Default)]
pub struct Invocation<'a> {
    pub script: String,
    /// The packages that it runs in. Each has the script.
    pub targets: Vec<Package<'a>>,
    /// Whether those are all the members that have it.
    pub is_everywhere: bool,
    pub is_task_graph: bool,
    /// What the script is given, as written.
    pub arguments: Vec<String>,
    /// The other tasks of a call such as `turbo run test e2e`.
    pub further: Vec<Self>,
}

impl<'a> Invocation<'a> {
    pub fn of(package: &Package<'a>, call: &Call) -> Option<Self> {
        let graph = call.position(TASK_GRAPHS).filter(|at| *at <= 2);
        let call = &from(call, graph.unwrap_or_default());
        let manager = Manager::called_by(call);
        if (manager.is_none() && graph.is_none()) || Runner::of(call) == Some(Runner::Bun) {
            return None;
        }
        let mut words = operands(call).into_iter().skip_while(|at| COMMANDS.contains(&call.word(*at)));
        let (mut at, mut filters) = (words.next()?, Vec::new());
        if call.word(at) == "workspace" {
            filters.push(call.word(words.next()?));
            at = words.find(|at| call.word(*at) != "run")?;
        }
        let script =
            if call.word(at) == "t" { "test" } else { call.word(at).trim_start_matches("--target=") };

        // npm reads its own options behind the script's name too.
        let end = call.words.iter().position(|word| word == "--").unwrap_or(call.words.len());
        let own_end = if manager.is_none_or(|manager| manager == Manager::Npm) { end } else { at + 1 };
        let own = Call { words: call.words[..own_end].to_vec(), ..Call::default() };
        filters.extend(own.values(FILTER_OPTIONS));
        filters.extend(own.values(&["-w"]).into_iter().filter(|_| manager == Some(Manager::Npm)));
        let start = own
            .values(FOLDER_OPTIONS)
            .first()
            .map_or(Some(package.clone()), |path| package.folder.at(path).map(Package::at))?;

        let is_everywhere =
            filters.is_empty() && (graph.is_some() || EVERYWHERE.iter().any(|word| own.has(word)));
        let with_root = own.has("--include-workspace-root");
        let arguments: Vec<String> =
            call.written[own_end..].iter().filter(|word| *word != "--").cloned().collect();
        let of_script = |script: &str| {
            let mut targets =
                if is_everywhere || !filters.is_empty() { start.members() } else { vec![start.clone()] };
            targets.retain(|target| is_selected(&start, target, &filters));
            targets.extend((with_root && (is_everywhere || !filters.is_empty())).then(|| start.clone()));
            targets.retain(|target| target.script(script).is_some());
            (!targets.is_empty()).then(|| Self {
                script: script.into(),
                targets,
                is_everywhere: is_everywhere && !with_root && start.folder.path == package.folder.path,
                is_task_graph: graph.is_some(),
                arguments: arguments.clone(),
                further: Vec::new(),
            })
        };
        let tasks = words.filter(|at| graph.is_some() && *at < end);
        Some(Self {
            further: tasks.filter_map(|at| of_script(call.word(at))).collect(),
            ..of_script(script)?
        })
    }

    /// The scripts that `run-s` and its relatives run, with `test:*` spelled out.
    pub fn in_series(package: &Package<'_>, call: &Call) -> Vec<String> {
        let is_series = ["run-s", "run-p", "npm-run-all", "npm-run-all2"].contains(&call.program());
        let matching = |pattern: &String| {
            let start = pattern.trim_end_matches('*');
            let is_below =
                |rest: &str| pattern.ends_with("**") || (pattern.ends_with('*') && !rest.contains(':'));
            package
                .scripts()
                .filter(|name| *name == pattern || name.strip_prefix(start).is_some_and(is_below))
                .cloned()
                .collect::<Vec<_>>()
        };
        let named = call.words[1..].iter().filter(|word| is_series && !word.starts_with('-'));
        let scripts: Vec<Vec<String>> = named.map(matching).collect();
        // With a word that is not understood, the call stays whole.
        if scripts.iter().any(Vec::is_empty) { Vec::new() } else { scripts.concat() }
    }

    pub fn reaches_runner(&self) -> bool {
        self.reaches_runner_past(&mut Seen::new())
    }

    fn reaches_runner_past(&self, seen: &mut Seen) -> bool {
        self.targets.iter().any(|target| script_reaches_runner(target, &self.script, seen))
            || self.further.iter().any(|further| further.reaches_runner_past(seen))
    }
}

/// By name or by folder, with `*` and `!`.
fn is_selected(root: &Package<'_>, member: &Package<'_>, filters: &[&str]) -> bool {
    let (name, way) =
        (member.manifest["name"].as_str().unwrap_or_default(), root.folder.way_to(&member.folder.path));
    let matches = |filter: &str| {
        let filter = filter.trim_end_matches("...").trim_matches(['{', '}']);
        filter == "*" || [name, &way, file_name(name)].iter().any(|text| is_listed(&[filter], text))
    };
    let (excluding, including): (Vec<&str>, Vec<&str>) =
        filters.iter().partition(|filter| filter.starts_with('!'));
    (including.is_empty() || including.into_iter().any(matches))
        && !excluding.into_iter().any(|filter| matches(&filter[1..]))
}

/// The call of a manager behind another program, such as `c8` or `cross-env`.
pub fn wrapped(call: &Call) -> Option<Call> {
    call.position(&["npm", "pnpm", "yarn"]).filter(|at| *at > 0).map(|at| from(call, at))
}

fn from(call: &Call, start: usize) -> Call {
    Call { words: call.words[start..].to_vec(), written: call.written[start..].to_vec(), ..Call::default() }
}

pub fn reaches_runner(package: &Package<'_>, call: &Call, seen: &mut Seen) -> bool {
    match Invocation::of(package, call).or_else(|| Invocation::of(package, &wrapped(call)?)) {
        Some(invocation) => invocation.reaches_runner_past(seen),
        None => {
            Runner::of(call).is_some()
                || Invocation::in_series(package, call)
                    .iter()
                    .any(|script| script_reaches_runner(package, script, seen))
        }
    }
}

pub fn script_reaches_runner(package: &Package<'_>, name: &str, seen: &mut Seen) -> bool {
    /// Bounds the depth of the search too.
    const MOST_SEEN: usize = 300;
    let is_new = seen.len() < MOST_SEEN && seen.insert((package.folder.path.clone(), name.to_owned()));
    let parts = statements(package.script(name).filter(|_| is_new).unwrap_or_default());
    parts.iter().flat_map(|part| &part.calls).any(|call| reaches_runner(package, call, seen))
}
