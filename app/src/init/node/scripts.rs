//! Follows a test script through other scripts and a workspace's members, down to the calls of runners.

mod invocation;

use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::some_of;

pub use self::invocation::Invocation;
use self::invocation::Seen;
use super::manager::Manager;
use super::package::Package;
use super::runner::{JEST_SETUP, Runner};
use crate::init::command::{Call, Env, Statement, contained, line, placed, statements};
use crate::init::notes::excerpt;
use crate::init::recipe::Reports;

/// Scripts can call each other in a circle.
const MAX_DEPTH: usize = 6;
/// Past this, a script stays one call.
const MAX_SCRIPTS_TAKEN_APART: usize = 2000;

/// A line of the oracle, before it asks for a report.
#[derive(Clone, PartialEq)]
struct Leaf {
    /// From the root.
    dir: String,
    variables: String,
    env: Env,
    command: Command,
    arguments: Vec<String>,
    /// The runner that `arguments` reach.
    runner: Option<Runner>,
    /// What stands for the files of a `select`.
    operands: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Command {
    Script(String),
    InEachMember(String),
    /// A part of a script, which expects the project's programs on its `PATH`.
    Text(String),
}

pub struct Tests {
    pub lines: Vec<String>,
    pub report: Option<String>,
    pub select: Option<String>,
    /// Empty unless each of `lines` is a member's script that reaches a runner.
    pub by_member: Vec<MemberTests>,
    pub setup: Option<String>,
    /// Whether a tool such as turbo was replaced, which would have built first.
    pub follows_task_graph: bool,
}

pub struct MemberTests {
    pub dir: String,
    pub lines: Vec<String>,
    pub report: Option<String>,
    pub select: Option<String>,
}

pub struct Walk<'a> {
    root: &'a Package<'a>,
    manager: Manager,
    leaves: Vec<Leaf>,
    taken_apart: usize,
    follows_task_graph: bool,
}

impl<'a> Walk<'a> {
    pub fn new(root: &'a Package<'a>, manager: Manager) -> Self {
        Self { root, manager, leaves: Vec::new(), taken_apart: 0, follows_task_graph: false }
    }

    /// A workflow's call, in the folder that `way` leads to.
    pub fn add_call(&mut self, call: &Call, way: &str, env: &Env) {
        let package = self.root.folder.at(way).map_or_else(|| self.root.clone(), Package::at);
        let statement =
            Statement { text: call.text(), calls: vec![Call { is_redirected: false, ..call.clone() }] };
        let leaves = self.statement(&package, &statement, &[], 0);
        self.leaves.extend(leaves.into_iter().map(|leaf| Leaf { env: env.clone(), ..leaf }));
    }

    pub fn add_usual_tests(&mut self) {
        let members: Vec<Package<'_>> = self.root.members().into_iter().filter(Package::has_tests).collect();
        let script = self.root.test_script();
        let mut leaves = script.map(|script| self.script(self.root, script, &[], 0)).unwrap_or_default();
        if script.is_none() {
            for script in ["test", "test:unit"] {
                let targets =
                    members.iter().filter(|member| member.test_script() == Some(script)).cloned().collect();
                let is_everywhere =
                    self.root.members().iter().all(|member| {
                        member.script(script).is_none() || member.test_script() == Some(script)
                    });
                let invocation =
                    Invocation { script: script.into(), targets, is_everywhere, ..Invocation::default() };
                leaves.extend(self.invocation(&invocation, &[], 0));
            }
        } else if !members.is_empty()
            && leaves.iter().all(|leaf| {
                leaf.dir == self.root.folder.path && !matches!(leaf.command, Command::InEachMember(_))
            })
        {
            let folder = &self.root.folder;
            folder.notes().assume(format!(
                "that the test script of {} also runs the tests of its members",
                folder.title()
            ));
        }
        self.leaves.extend(leaves);
    }

    fn statement(
        &mut self,
        package: &Package<'_>,
        statement: &Statement,
        arguments: &[String],
        depth: usize,
    ) -> Vec<Leaf> {
        let only = statement.only();
        if let Some((call, invocation)) = only.and_then(|call| Some((call, Invocation::of(package, call)?))) {
            return [&invocation]
                .into_iter()
                .chain(&invocation.further)
                .flat_map(|invocation| self.invocation(invocation, arguments, depth))
                .map(|leaf| Leaf { variables: format!("{}{}", call.variables, leaf.variables), ..leaf })
                .collect();
        }
        let scripts = only.map(|call| Invocation::in_series(package, call)).unwrap_or_default();
        if !scripts.is_empty() {
            return scripts.iter().flat_map(|script| self.script(package, script, &[], depth)).collect();
        }
        let (text, runner) = match only.and_then(|call| wrapped_runner(package, call)) {
            Some((separator, runner)) => (format!("{}{separator}", statement.text), Some(runner)),
            None => (statement.text.clone(), only.and_then(Runner::of)),
        };
        vec![leaf(package, Command::Text(text), arguments, runner)]
    }

    fn invocation(&mut self, invocation: &Invocation<'_>, arguments: &[String], depth: usize) -> Vec<Leaf> {
        let (script, arguments) = (&invocation.script, [&invocation.arguments, arguments].concat());
        self.follows_task_graph |= invocation.is_task_graph;
        let leaves: Vec<Leaf> = invocation
            .targets
            .iter()
            .flat_map(|target| self.script(target, script, &arguments, depth))
            .collect();
        let Some(first) = leaves.first().filter(|_| invocation.is_everywhere) else { return leaves };
        let is_alike =
            |leaf: &Leaf| leaf.command == Command::Script(script.clone()) && leaf.runner == first.runner;
        if leaves.iter().all(is_alike) && self.manager.run_everywhere(script, &[]).is_some() {
            return vec![leaf(self.root, Command::InEachMember(script.clone()), &arguments, first.runner)];
        }
        let (folder, script) = (&self.root.folder, excerpt(script));
        folder.notes().assume(format!(
            "today's members of {} for {script}: a new one needs a line in the oracle",
            folder.title()
        ));
        leaves
    }

    /// It stays one call if its runner comes last, where arguments go. Otherwise it is taken apart.
    fn script(&mut self, package: &Package<'_>, name: &str, arguments: &[String], depth: usize) -> Vec<Leaf> {
        let whole = |runner| vec![leaf(package, Command::Script(name.into()), arguments, runner)];
        let parts = statements(package.script(name).unwrap_or_default());
        let (pre, post) = (format!("pre{name}"), format!("post{name}"));
        // An audit needs a network, and its answer changes from day to day.
        let audits = package.script(&post).is_some_and(|script| script.contains("aud"));
        let moves = parts.iter().any(|part| part.calls.iter().any(|call| call.program() == "cd"));
        self.taken_apart += 1;
        let may_go_on = depth < MAX_DEPTH && self.taken_apart <= MAX_SCRIPTS_TAKEN_APART;
        let Some((last, earlier)) = parts.split_last().filter(|_| may_go_on && !moves) else {
            return whole(None);
        };

        let leads_on = |part: &Statement| {
            part.calls.iter().any(|call| invocation::reaches_runner(package, call, &mut Seen::new()))
        };
        let has_other_runner = earlier.iter().any(leads_on)
            || [&pre, &post]
                .iter()
                .any(|hook| invocation::script_reaches_runner(package, hook, &mut Seen::new()));
        let runner = last.only().filter(|call| Invocation::of(package, call).is_none()).and_then(Runner::of);
        if !audits && !has_other_runner && (runner.is_some() || !leads_on(last)) {
            return whole(runner);
        }
        if audits {
            package.folder.notes().leave_out(format!(
                "{}: the script {}, which needs the network",
                package.folder.locate("package.json"),
                excerpt(&post)
            ));
        }
        let hook = |walk: &mut Self, name: &str| {
            package.script(name).map(|_| walk.script(package, name, &[], depth + 1)).unwrap_or_default()
        };
        let mut leaves = hook(self, &pre);
        leaves.extend(earlier.iter().flat_map(|part| self.statement(package, part, &[], depth + 1)));
        leaves.extend(self.statement(package, last, arguments, depth + 1));
        leaves.extend(if audits { Vec::new() } else { hook(self, &post) });
        leaves
    }

    /// A call at the root may run every member's tests. Calls in some members leave the others out.
    fn note_unreached_members(&self) {
        let folder = &self.root.folder;
        let is_reached = |member: &Package<'_>| {
            self.leaves.iter().any(|leaf| [&folder.path, &member.folder.path].contains(&&leaf.dir))
        };
        let members =
            self.root.members().into_iter().filter(|member| member.has_tests() && !is_reached(member));
        let paths: Vec<String> = members.map(|member| member.folder.path).collect();
        if !paths.is_empty() {
            folder.notes().leave_out(format!(
                "the tests of {}, which the workflow's job does not run",
                some_of(&paths)
            ));
        }
    }

    pub fn finish(self) -> Tests {
        self.note_unreached_members();
        let mut reports = Reports::default();
        let mut lines: Vec<String> = self.leaves.iter().map(|leaf| self.line(leaf, &mut reports)).collect();
        let report = reports.finish(&self.root.folder, &mut lines);
        if self.manager != Manager::Berry
            && self.leaves.iter().any(|leaf| matches!(leaf.command, Command::Text(_)))
        {
            // The first is relative, so that a member finds its own.
            lines.insert(0, r#"export PATH="node_modules/.bin:$PWD/node_modules/.bin:$PATH""#.into());
        }
        let setup =
            self.leaves.iter().any(|leaf| leaf.runner == Some(Runner::Jest)).then(|| JEST_SETUP.into());
        let (select, by_member) = (self.select(), self.by_member().unwrap_or_default());
        Tests { lines, report, select, by_member, setup, follows_task_graph: self.follows_task_graph }
    }

    /// For one script that is a plain call of a runner, with no paths of its own.
    fn select(&self) -> Option<String> {
        let [leaf @ Leaf { command: Command::Script(name), runner: Some(_), .. }] = &self.leaves[..] else {
            return None;
        };
        let script = self.root.script(name).filter(|_| leaf.dir == self.root.folder.path)?.trim_end();
        let operands = mergegate_reports::Runner::select_for(script)?.strip_prefix(script)?.trim().to_owned();
        let (leaf, mut reports) = (Leaf { operands: Some(operands), ..leaf.clone() }, Reports::default());
        let mut lines = [self.line(&leaf, &mut reports)];
        reports.finish(&self.root.folder, &mut lines);
        lines.into_iter().next()
    }

    fn by_member(&self) -> Option<Vec<MemberTests>> {
        let members = self.root.members();
        let mut leaves = Vec::new();
        for leaf in &self.leaves {
            leaf.runner?;
            match &leaf.command {
                Command::InEachMember(name) => {
                    let command = Command::Script(name.clone());
                    let own = members.iter().filter(|member| member.script(name).is_some());
                    leaves.extend(own.map(|it| Leaf {
                        dir: it.folder.path.clone(),
                        command: command.clone(),
                        ..leaf.clone()
                    }));
                }
                _ if members.iter().any(|member| member.folder.path == leaf.dir) => leaves.push(leaf.clone()),
                _ => return None,
            }
        }
        let is_plain = leaves.iter().all(|leaf| matches!(leaf.command, Command::Script(_)));
        let tests = members.iter().filter_map(|member| {
            let leaves = Vec::from_iter(leaves.iter().filter(|leaf| leaf.dir == member.folder.path).cloned());
            let (walk, mut reports) =
                (Walk { leaves, ..Walk::new(member, self.manager) }, Reports::default());
            let mut lines = Vec::from_iter(walk.leaves.iter().map(|leaf| walk.line(leaf, &mut reports)));
            let report = Some(reports.finish(&member.folder, &mut lines)?);
            Some(MemberTests { dir: member.folder.path.clone(), lines, report, select: walk.select() })
        });
        Some(Vec::from_iter(tests)).filter(|tests| is_plain && tests.len() > 1)
    }

    fn line(&self, leaf: &Leaf, reports: &mut Reports) -> String {
        let way = self.root.folder.way_to(&leaf.dir);
        let (mut variables, mut arguments) = (leaf.variables.clone(), leaf.arguments.clone());
        if let Some(runner) = leaf.runner {
            let reporting = runner.reporting(
                &reports.next(!way.is_empty() || matches!(leaf.command, Command::InEachMember(_))),
            );
            variables.push_str(&reporting.variables);
            arguments.extend(reporting.arguments.into_iter().chain(leaf.operands.clone()));
        }
        let command = match &leaf.command {
            Command::Script(name) => self.manager.run(name, &arguments),
            Command::InEachMember(name) => self.manager.run_everywhere(name, &arguments).unwrap_or_default(),
            Command::Text(text) if self.manager == Manager::Berry => {
                format!("yarn exec {}", quote_if_needed(&line(text, &arguments)))
            }
            Command::Text(text) => line(text, &arguments),
        };
        placed(&contained(&(variables + &command)), &way, &leaf.env)
    }
}

fn leaf(package: &Package<'_>, command: Command, arguments: &[String], runner: Option<Runner>) -> Leaf {
    let dir = package.folder.path.clone();
    Leaf {
        dir,
        variables: String::new(),
        env: Env::new(),
        command,
        arguments: arguments.to_vec(),
        runner,
        operands: None,
    }
}

/// For a call such as `c8 npm run unit`: what must follow it for arguments to get through, and their runner.
fn wrapped_runner(package: &Package<'_>, call: &Call) -> Option<(&'static str, Runner)> {
    let inner = invocation::wrapped(call)?;
    let invocation = Invocation::of(package, &inner).filter(|invocation| !invocation.is_everywhere)?;
    let script = statements(invocation.targets.first()?.script(&invocation.script)?);
    let separator = if inner.program() == "npm" && !inner.has("--") { " --" } else { "" };
    Some((separator, Runner::of(script.last()?.only()?)?))
}
