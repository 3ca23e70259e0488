use serde_json::Value;

use super::project::Project;
use super::{Recipe, strings};

const INSTALL_HOOKS: &[&str] = &["preinstall", "install", "postinstall", "prepare", "prepublish"];
const INPUTS: &[&str] = &["package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc"];

pub fn recipe(project: &Project) -> Option<Recipe> {
    let package: Value = serde_json::from_str(&project.text("package.json")).ok()?;
    let script = |name: &str| package["scripts"][name].as_str();
    script("test").filter(|test| !test.contains("no test specified"))?;

    let (install, more_inputs): (&str, &[&str]) = if project.has("package-lock.json")
        || project.has("npm-shrinkwrap.json")
    {
        ("npm ci", &[])
    } else if project.has("pnpm-lock.yaml") {
        ("corepack pnpm install --frozen-lockfile", &["pnpm-lock.yaml", "pnpm-workspace.yaml", "patches/"])
    } else if project.has("yarn.lock") {
        ("corepack yarn install --frozen-lockfile", &["yarn.lock", ".yarnrc", ".yarnrc.yml", ".yarn/"])
    } else {
        ("npm install", &[])
    };
    // The package's own hooks would build from empty files, or patch from empty patches.
    let has_hooks = INSTALL_HOOKS
        .iter()
        .filter_map(|hook| script(hook))
        .any(|hook| !hook.contains("husky") && !hook.contains("not-in-publish"));
    let needs_sources = has_hooks || project.has("binding.gyp");

    let main_file = package["main"].as_str().map(|main| main.trim_start_matches("./"));
    let main_is_built =
        main_file.is_some_and(|main| !project.files.iter().any(|file| file.starts_with(main)));
    let mut steps = Vec::new();
    if main_is_built && script("build").is_some() {
        steps.push("npm run build");
    }
    // An audit after the tests needs a network, and its answer changes from day to day.
    if script("posttest").is_some_and(|posttest| posttest.contains("aud")) {
        steps.extend(script("pretest").map(|_| "npm run pretest"));
        steps.push("npm test --ignore-scripts");
    } else {
        steps.push("npm test");
    }

    let mut tests = project.folders(&["test", "tests", "__tests__", "__snapshots__", "spec"]);
    tests.extend(strings(&["*.test.*", "*.spec.*"]));
    tests.extend(project.has("test.js").then(|| "/test.js".to_owned()));
    Some(Recipe {
        name: "npm",
        setup: strings(&[install]),
        inputs: (!needs_sources).then(|| strings(&[INPUTS, more_inputs].concat())),
        run: steps.join(" && "),
        tests,
        protected: strings(&[".npmrc", "jest.config.*", "vitest.config.*", ".mocharc.*"]),
        suggestions: script("lint").map(|_| ("npm-lint", "npm run lint")).into_iter().collect(),
    })
}
