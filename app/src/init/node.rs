use serde_json::Value;

use super::project::Project;
use super::recipe::{JUNIT_REPORT, Recipe, strings};

const INSTALL_HOOKS: &[&str] = &["preinstall", "install", "postinstall", "prepare", "prepublish"];
const INPUTS: &[&str] = &["package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc"];

pub fn recipe(project: &Project) -> Option<Recipe> {
    let package: Value = serde_json::from_str(&project.text("package.json")).ok()?;
    let script = |name: &str| package["scripts"][name].as_str();
    let test = script("test").filter(|test| !test.contains("no test specified"))?;

    let (install, more_inputs) = installer(project);
    // The package's own hooks would build from empty files, or patch from empty patches.
    let has_hooks = INSTALL_HOOKS
        .iter()
        .filter_map(|hook| script(hook))
        .any(|hook| !hook.contains("husky") && !hook.contains("not-in-publish"));
    // Where npm links a local package, yarn and pnpm copy it.
    let copies_local_packages =
        !install.starts_with("npm") && project.mentions(&["package.json"], &["\"file:"]);
    let needs_sources = has_hooks || copies_local_packages || project.has("binding.gyp");

    let main_file = package["main"].as_str().map(|main| main.trim_start_matches("./"));
    let main_is_built =
        main_file.is_some_and(|main| !project.files.iter().any(|file| file.starts_with(main)));
    let mut steps = Vec::new();
    if main_is_built && script("build").is_some() {
        steps.push("npm run build");
    }
    // An audit after the tests needs a network, and its answer changes from day to day.
    let ends_with_audit = script("posttest").is_some_and(|posttest| posttest.contains("aud"));
    steps.extend(script("pretest").filter(|_| ends_with_audit).map(|_| "npm run pretest"));
    let npm_test = if ends_with_audit { "npm test --ignore-scripts" } else { "npm test" };
    let reporting = with_junit_report(test, npm_test);
    steps.push(reporting.as_deref().unwrap_or(npm_test));
    let mut setup = vec![install];
    if reporting.is_some() && test.starts_with("jest") && package["devDependencies"]["jest-junit"].is_null() {
        setup.push("npm install --prefix ~/reporters jest-junit".into());
    }

    let mut tests = project.folders(&["test", "tests", "__tests__", "__mocks__", "__snapshots__", "spec"]);
    tests.extend(strings(&["*.test.*", "*.spec.*"]));
    tests.extend(project.has("test.js").then(|| "/test.js".to_owned()));
    Some(Recipe {
        name: "npm",
        setup,
        report: reporting.is_some().then_some(JUNIT_REPORT),
        inputs: (!needs_sources).then(|| strings(&[INPUTS, more_inputs].concat())),
        run: steps.join(" && "),
        tests,
        protected: Vec::new(),
        suggestions: script("lint").map(|_| ("npm-lint", "npm run lint")).into_iter().collect(),
    })
}

/// The command that makes a plain call of a known runner write JUnit too.
fn with_junit_report(script: &str, npm_test: &str) -> Option<String> {
    if script.contains(['&', '|', ';']) || script.contains("reporter") {
        return None;
    }
    match script.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["node", options @ ..] if options.contains(&"--test") => Some(format!(
            "NODE_OPTIONS='--test-reporter=spec --test-reporter-destination=stdout \
             --test-reporter=junit --test-reporter-destination=junit.xml' {npm_test}"
        )),
        ["jest", ..] => Some(format!(
            "NODE_PATH=~/reporters/node_modules JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true \
             {npm_test} -- --reporters=default --reporters=jest-junit"
        )),
        _ => None,
    }
}

/// The command that installs what the lock file says, and the further files that it reads.
fn installer(project: &Project) -> (String, &'static [&'static str]) {
    if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        ("npm ci".into(), &[])
    } else if project.has("pnpm-lock.yaml") {
        let major = if project.text("pnpm-lock.yaml").starts_with("lockfileVersion: '6") { 8 } else { 10 };
        (
            format!("npx --yes pnpm@{major} install --frozen-lockfile"),
            &["pnpm-lock.yaml", "pnpm-workspace.yaml", "patches/"],
        )
    } else if project.text("yarn.lock").contains("yarn lockfile v1") {
        ("npx --yes yarn@1 install --frozen-lockfile".into(), &["yarn.lock", ".yarnrc"])
    } else {
        ("npm install".into(), &[])
    }
}
