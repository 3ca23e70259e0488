//! The text of the policy that `init` writes.

use super::project::Project;
use super::recipe::{Recipe, strings};

const NO_RECIPE: &str = "echo 'Put your test command in .mergegate/policy.toml' && exit 1";

pub fn policy(project: &Project, recipes: &[Recipe]) -> String {
    let gathered = |part: fn(&Recipe) -> &[String]| list(recipes.iter().flat_map(part));
    let mut text = format!(
        "\
# What a commit has to pass before it may merge. The gate reads this file from the default branch,
# so a pull request cannot change the rules that judge it. Patterns follow gitignore rules.
# After an edit, run `mergegate validate`. `mergegate schema` teaches your editor the keys.
version = 1

# Test files. When a change touches them, the base's versions are also run on its code.
tests = {}

# A change to one of these waits for a person. So does one to .mergegate/, to the settings of a
# known test runner or to what a workflow runs, with no entry here.
protected = {}

# A change to these alone needs no oracle. Add \"docs/\" if no test reads it.
unchecked = {}
",
        gathered(|recipe| &recipe.tests),
        gathered(|recipe| &recipe.protected),
        list(&unchecked(project)),
    );
    text.push_str(&setup(recipes));
    text.push_str("\n# An oracle is a command that must exit with 0. It runs under `sh -e`, in a sandbox with no network.");
    for recipe in recipes {
        let id = if recipes.len() == 1 { "unit" } else { recipe.name };
        text.push_str(&format!(
            "\n[[oracle]]\nid = \"{id}\"\nrun = {}\ntimeout = \"20m\"\n",
            quoted(&recipe.run)
        ));
        text.push_str(&match recipe.report {
            Some(report) => format!("# From this the gate learns which tests ran, and notices any that go missing.\nreport = \"{report}\"\n"),
            None => "# With a test report, the gate would also notice tests that go missing.\n# report = \"/junit.xml\"\n".into(),
        });
    }
    if recipes.is_empty() {
        text.push_str(&format!("\n[[oracle]]\nid = \"unit\"\nrun = {}\n", quoted(NO_RECIPE)));
    }
    for (id, run) in recipes.iter().flat_map(|recipe| &recipe.suggestions) {
        text.push_str(&format!(
            "\n# [[oracle]]\n# id = \"{id}\"\n# run = {}\n# layer = \"syntax\"\n# base_tests = false\n",
            quoted(run)
        ));
    }
    text
}

fn setup(recipes: &[Recipe]) -> String {
    let installing: Vec<&Recipe> = recipes.iter().filter(|recipe| !recipe.setup.is_empty()).collect();
    let commands: Vec<&str> =
        installing.iter().flat_map(|recipe| &recipe.setup).map(String::as_str).collect();
    let run = match commands.as_slice() {
        [] => return String::new(),
        [only] => quoted(only),
        several => format!("'''\n{}\n'''", several.join("\n")),
    };
    let inputs = match installing.iter().map(|recipe| recipe.inputs.as_ref()).collect::<Option<Vec<_>>>() {
        Some(inputs) => format!(
            "# It sees these files, and every other file is empty. Commits that agree on them share one install.\ninputs = {}",
            list(inputs.into_iter().flatten())
        ),
        None => "# There are no `inputs`, because installing builds this project's sources: it runs for every commit.".into(),
    };
    format!(
        "\n# The one step with a network. It installs dependencies for the oracles.\n[setup]\nrun = {run}\n{inputs}\n"
    )
}

/// Markdown stays checked where a build or a test may read it.
fn unchecked(project: &Project) -> Vec<String> {
    let sources = [".rs", ".go", ".js", ".ts", ".py", ".ini", ".cfg"];
    let reads_markdown = project.mentions(&sources, &[".md\"", ".md'"])
        || project
            .mentions(&["pyproject.toml", ".ini", ".cfg", "package.json"], &["doctest-glob", "markdown"]);
    strings(if reads_markdown { &["/LICENSE*"] } else { &["/*.md", "/LICENSE*"] })
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    let mut unique: Vec<String> = Vec::new();
    for item in items.into_iter().map(|item| quoted(item)) {
        if !unique.contains(&item) {
            unique.push(item);
        }
    }
    match unique.join(", ") {
        short if short.len() <= 90 => format!("[{short}]"),
        _ => format!("[\n    {},\n]", unique.join(",\n    ")),
    }
}
