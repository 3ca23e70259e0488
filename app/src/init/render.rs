//! The text of the policy that `init` writes.

use super::command::{Env, quote_path};
use super::draft::{DEFAULT, Draft, Entry, Environment};
use super::project::{Folder, Project};
use super::service::Service;
use super::tool::Tool;

const NO_RECIPE: &str = "echo 'Put your test command in .mergegate/policy.toml' && exit 1";
const WIDTH: usize = 100;
const PATTERN_MARKS: [char; 4] = ['*', '?', '[', '\\'];

pub fn policy(project: &Project, draft: &Draft) -> String {
    let mut page = Page::default();
    page.comment(
        "What a commit has to pass before it may merge. The gate reads this file from the default branch,",
    );
    page.comment("so a pull request cannot change the rules that judge it. Patterns follow gitignore rules.");
    page.comment("After an edit, run `mergegate validate`. `mergegate schema` teaches your editor the keys.");
    page.key("version", "1");
    page.paragraph("Test files. When a change touches them, the base's versions are also run on its code.");
    page.key("tests", list(&draft.tests));
    page.paragraph(
        "A change to one of these waits for a person. So does one to .mergegate/, to the settings of a",
    );
    page.comment("known test runner or to what a workflow runs, with no entry here.");
    page.key("protected", list(&draft.protected));
    page.paragraph("A change to these alone needs no oracle. Add \"docs/\" if no test reads it.");
    let notes = project.top().has(".changeset/config.json").then_some("/.changeset/*.md");
    page.key("unchecked", list(&Vec::from_iter(unchecked(&project.top()).iter().copied().chain(notes))));

    draft.environments.iter().for_each(|(name, environment)| page.environment(name, environment));
    draft.services.iter().for_each(|(id, service)| page.service(id, service));
    page.paragraph("An oracle is a command that must exit with 0. It runs in a sandbox with no network.");
    for (index, entry) in draft.oracles.iter().enumerate() {
        page.lines.extend((index > 0).then(String::new));
        page.test_oracle(entry);
    }
    if draft.oracles.is_empty() {
        page.lines.push("[[oracle]]".into());
        page.text("id", "unit");
        page.text("run", NO_RECIPE);
    }
    draft.suggestions.iter().for_each(|entry| page.suggestion(entry));
    for (heading, notes) in project.notes.sections() {
        page.paragraph(&format!("{heading} by `mergegate init`:"));
        notes.iter().for_each(|note| page.comment(&format!("- {note}")));
    }
    page.lines.join("\n") + "\n"
}

#[derive(Default)]
struct Page {
    lines: Vec<String>,
}

impl Page {
    /// Each is said once.
    fn comment(&mut self, text: &str) {
        let line = format!("# {text}");
        self.lines.extend((!self.lines.contains(&line)).then_some(line));
    }

    fn paragraph(&mut self, comment: &str) {
        self.lines.push(String::new());
        self.comment(comment);
    }

    fn key(&mut self, key: &str, value: impl AsRef<str>) {
        self.lines.push(format!("{key} = {}", value.as_ref()));
    }

    /// Left out if it is empty.
    fn text(&mut self, key: &str, value: &str) {
        if !value.is_empty() {
            self.key(key, quoted(value));
        }
    }

    /// With `dir`, which takes no name that looks like a pattern.
    fn run(&mut self, dir: &str, lines: &[String]) {
        let mut script = lines.join("\n");
        if dir.contains(PATTERN_MARKS) {
            script = format!("cd {}\n{script}", quote_path(dir));
        } else {
            self.text("dir", dir);
        }
        self.script("run", &script);
    }

    fn script(&mut self, key: &str, script: &str) {
        let is_literal = !script.contains("'''") && !script.contains(|c: char| c.is_control() && c != '\n');
        match script.contains('\n') && is_literal {
            true => self.key(key, format!("'''\n{script}\n'''")),
            false => self.text(key, script),
        }
    }

    fn env(&mut self, env: &Env) {
        let pairs: Vec<String> =
            env.iter().map(|(name, value)| format!("{name} = {}", quoted(value))).collect();
        match pairs.join(", ") {
            none if none.is_empty() => {}
            short if short.len() <= WIDTH => self.key("env", format!("{{ {short} }}")),
            _ => self.lines.extend(pairs.iter().map(|pair| format!("env.{pair}"))),
        }
    }

    fn environment(&mut self, name: &str, environment: &Environment) {
        if name != DEFAULT {
            self.paragraph("A further environment, for the oracles that name it.");
            self.lines.push(format!("[environment.{}]", toml_edit::Key::new(name).display_repr()));
        } else if *environment != Environment::default() {
            self.paragraph(
                "The one step with a network. It installs `tools` from conda-forge, and then dependencies.",
            );
            self.lines.push("[setup]".into());
        }
        if !environment.tools.is_empty() {
            self.key("tools", array(environment.tools.iter().map(tool)));
        }
        self.run(&environment.dir, &environment.run);
        self.env(&environment.env);
        if let Some(inputs) = &environment.inputs {
            self.comment("It sees these files, and every other file is empty. Commits that agree on them share one install.");
            self.key("inputs", list(inputs));
        } else if !environment.run.is_empty() {
            self.comment("There are no `inputs`, because installing builds this project's sources: it runs for every commit.");
        }
    }

    fn service(&mut self, id: &str, service: &Service) {
        self.paragraph("A service starts fresh on localhost, for each run of an oracle that names it.");
        self.lines.push("[[service]]".into());
        self.text("id", id);
        self.text("use", service.server);
        service.version.iter().for_each(|version| self.text("version", &version.to_string()));
        service.port.iter().for_each(|port| self.key("port", port.to_string()));
        service.user.iter().for_each(|user| self.text("user", user));
        service.database.iter().for_each(|database| self.text("database", database));
    }

    fn oracle(&mut self, Entry { id, environments, oracle }: &Entry) {
        self.lines.push("[[oracle]]".into());
        self.text("id", id);
        if *environments != [DEFAULT] {
            self.key("environments", list(environments));
        }
        if !oracle.services.is_empty() {
            self.key("services", list(&oracle.services));
        }
        self.text("shell", if oracle.needs_bash { "bash" } else { "" });
        self.run(&oracle.dir, &oracle.run);
        if !oracle.select.is_empty() && !oracle.dir.contains(PATTERN_MARKS) {
            self.comment("This runs only some test files.");
            self.script("select", &oracle.select.join("\n"));
        }
        self.env(&oracle.env);
        if !oracle.inputs.is_empty() {
            self.comment("It sees only these files. While they stay the same, its last pass is reused.");
        }
        let outputs = Vec::from_iter(oracle.outputs.clone());
        let lists = [("inputs", &oracle.inputs), ("outputs", &outputs), ("needs", &oracle.needs)];
        lists
            .iter()
            .filter(|(_, texts)| !texts.is_empty())
            .for_each(|(key, texts)| self.key(key, list(texts)));
    }

    fn test_oracle(&mut self, entry: &Entry) {
        self.oracle(entry);
        self.text("timeout", "20m");
        if let Some(report) = &entry.oracle.report {
            self.comment("From this the gate learns which tests ran, and notices any that go missing.");
            self.text("report", report);
        } else if !entry.oracle.inputs.is_empty() {
            self.key("base_tests", "false");
        } else {
            self.comment("With a test report, the gate would also notice tests that go missing.");
            self.comment("report = \"/junit.xml\"");
        }
    }

    fn suggestion(&mut self, entry: &Entry) {
        let mut oracle = Self::default();
        oracle.oracle(entry);
        oracle.key("base_tests", "false");
        self.lines.push(String::new());
        self.lines.extend(oracle.lines.join("\n").lines().map(|line| format!("# {line}")));
    }
}

/// Markdown stays checked where a build or a test may read it.
fn unchecked(top: &Folder<'_>) -> &'static [&'static str] {
    let sources = [".rs", ".go", ".js", ".ts", ".py", ".ini", ".cfg"];
    let reads_markdown = top.mentions(&sources, &[".md\"", ".md'"])
        || top.mentions(&["pyproject.toml", ".ini", ".cfg", "package.json"], &["doctest-glob", "markdown"])
        || top.mentions(&[".yml", ".yaml"], &["doctest-glob"]);
    if reads_markdown { &["/LICENSE*"] } else { &["/*.md", "/LICENSE*"] }
}

fn tool(tool: &Tool) -> String {
    match tool {
        Tool::Spec(spec) => quoted(spec),
        Tool::Follows { name, file } => format!("{{ name = {}, from = {} }}", quoted(name), quoted(file)),
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list(texts: &[impl AsRef<str>]) -> String {
    array(texts.iter().map(|text| quoted(text.as_ref())))
}

fn array(values: impl Iterator<Item = String>) -> String {
    let mut unique: Vec<String> = Vec::new();
    values.for_each(|value| unique.extend((!unique.contains(&value)).then_some(value)));
    let mut rows = vec![String::new()];
    for value in &unique {
        match rows.last_mut().filter(|row| row.is_empty() || row.len() + value.len() < WIDTH - 10) {
            Some(row) => row.push_str(&format!(" {value},")),
            None => rows.push(format!(" {value},")),
        }
    }
    match rows.len() {
        1 => format!("[{}]", unique.join(", ")),
        _ => format!("[\n   {}\n]", rows.join("\n   ")),
    }
}
