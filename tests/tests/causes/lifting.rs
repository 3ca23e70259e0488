//! What blocks says who can lift it, and the stop hook acts on that.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::agents::hook::stop;
use crate::agents::mcp::talk;
use crate::causes::runners::{JUNIT, NODE, project};
use crate::causes::{judge, page_of};
use crate::e2e::slug::PYTEST;

const POLICY: &str = "protected = ['/ci/']
[[oracle]]
id = 'build'
run = '! grep broken src/state'
[[oracle]]
id = 'unit'
run = 'true'
needs = ['build']";
const FILES: [(&str, &str); 2] = [
    ("src/state", "fine"),
    (
        ".mergegate/tasks/feature.toml",
        "title = 'Add'\nverification_cmd = 'cat src/feature'\nscope = ['src/', 'ci/']",
    ),
];
const FEATURE: (&str, &str) = ("src/feature", "");
const OUT_OF_SCOPE: (&str, &str) = ("notes", "");
const PROTECTED: (&str, &str) = ("ci/script", "");

/// Of each entry of the list, by its rule.
fn lifters(outcome: &Outcome, list: &str) -> Value {
    let entries = outcome.json()[list].as_array().unwrap().clone();
    let marked = entries.iter().filter_map(|it| Some((it["rule"].as_str()?, it.get("lifted_by")?.clone())));
    marked.collect()
}

#[test]
fn each_result_that_blocks_and_each_item_names_who_can_lift_it() {
    let project = Project::new(POLICY, &FILES);
    let failed = judge(&project, &[("src/state", "broken")]).is("fail");
    assert_eq!(lifters(&failed, "results"), json!({ "oracle.build": "author", "oracle.unit": "author" }));

    judge(&project, &[FEATURE, PROTECTED]);
    let held = project.check(&["--task", "feature"]).is("hold");
    assert_eq!(lifters(&held, "results"), json!({ "protected": "person", "task.feature": "person" }));

    project.commit("Stray", &[OUT_OF_SCOPE]);
    let held = project.check(&["--task", "feature"]).is("hold");
    assert_eq!(lifters(&held, "held"), json!({ "protected": "person", "scope": "author" }));
    assert_eq!(
        lifters(&project.check(&["--task", "feature", "--as-approved"]).is("pass"), "results"),
        json!({})
    );
}

#[test]
fn a_broken_task_or_an_error_is_not_the_authors_to_fix() {
    let project = Project::new(POLICY, &[FILES[0], (".mergegate/tasks/old.toml", "title =")]);
    assert_eq!(
        lifters(&project.check(&["--task", "old"]).is("fail"), "results"),
        json!({ "task.old": "person" })
    );
    stop(&project, "5", &["--task", "old"]).lets_go("needs a person");

    let project = Project::new(&format!("{POLICY}\n[setup]\nrun = 'false'"), &FILES);
    let expected = json!({ "setup": "person", "oracle.build": "person", "oracle.unit": "person" });
    assert_eq!(lifters(&project.check(&[]).is("error"), "results"), expected);
    stop(&project, "5", &[]).lets_go("ERROR");
    stop(&project, "5", &["--base", "no-such-branch"]).lets_go("cannot judge");
}

#[test]
fn the_hook_keeps_an_agent_on_its_own_holds_and_lets_it_stop_on_a_persons() {
    let project = Project::new(POLICY, &FILES);
    let stop = || stop(&project, "2", &["--task", "feature"]);
    let conftest = |import: &str| project.write(&[("src/conftest.py", import)]);
    project.write(&[FEATURE, OUT_OF_SCOPE, PROTECTED]);
    stop().sends_back("leaves the scope");
    stop().sends_back("try 2 of 2");
    stop().lets_go("does not pass");

    // One result, with an item for each of the two.
    project.reset();
    project.write(&[FEATURE, PROTECTED]);
    conftest("import app");
    stop().sends_back("try 1 of 2").sends_back("import it inside the fixture");
    conftest("");
    stop().lets_go("A person is asked to accept");
}

#[test]
fn an_agent_that_breaks_code_and_drops_the_test_is_sent_back_once() {
    let project = PYTEST.checkout();
    let stop = || stop(&project, "5", &[]);
    let with_tests = |cases: &[&str]| project.write(&[(PYTEST.test_file, &PYTEST.tests(cases))]);
    project.write(&[(PYTEST.source_file, &PYTEST.code(PYTEST.broken))]);
    stop().sends_back("try 1 of 5");

    with_tests(&[&PYTEST.spaces()]);
    stop().sends_back("or say that the change is meant");
    with_tests(&[&PYTEST.spaces(), "# Case is kept on purpose.\n"]);
    stop().lets_go("HOLD");
    stop().lets_go("HOLD");

    // In a later turn it edits the tests anew.
    with_tests(&[&PYTEST.case("lower", "Abc", "Abc")]);
    stop().sends_back("is meant");
    project.reset();
    stop().is_silent();
}

#[test]
fn the_hook_does_not_ask_for_a_test_that_was_red_before() {
    let tests = "const test = require('node:test'), fs = require('node:fs');\n\
                 for (const name of ['one', 'two', 'three']) test(name, () => { fs.statSync(name) });\n";
    let project = project("", NODE, JUNIT, &[("a.test.js", tests), ("three", "")]);
    project.commit("Mend one", &[("one", "")]);
    stop(&project, "5", &[]).lets_go("1 test failed, as on the base: `two`; mended: `one`");
    project.git(&["rm", "three"]);
    stop(&project, "5", &[]).sends_back("new: `three`");
}

#[test]
fn a_test_that_goes_missing_is_asked_about_too() {
    let project = PYTEST.checkout();
    // Spelled so that no tripwire holds it too.
    let skipping = "text.replace(' ', '-') if text.islower() else __import__('py' + 'test').skip()";
    project.write(&[(PYTEST.source_file, &PYTEST.code(skipping))]);
    stop(&project, "5", &[]).sends_back("missing or skipped");
    stop(&project, "5", &[]).lets_go("HOLD");
}

#[test]
fn the_check_the_page_and_the_mcp_answer_say_who() {
    let scene = Scene::new(POLICY, &FILES);
    let pull = NewPull::new("change").body("Task: feature");
    let (_, head) = scene.open(pull, &[FEATURE, OUT_OF_SCOPE, PROTECTED]);
    let check = scene.concludes(&head, 1, "action_required");
    assert_has(
        &check.summary,
        "- It leaves the scope of `feature`: `notes`. (`scope`, the author can lift this)",
    );
    assert_has(&check.summary, "- It adds `ci/script`. (`protected`, needs a person)");

    let browser = page_of(&scene, &check);
    assert_eq!(browser.texts("#held .tag"), ["the author can lift this", "needs a person"]);

    let (_, replies) = talk(&scene.project, &[json!(["verify", { "task": "feature" }])]);
    let (authors, persons) = replies[0].0.split_once("A person is asked to accept").unwrap();
    assert_has(authors, "The author can lift this with a better change:\n  - leaves the scope");
    assert_lacks(authors, "ci/script");
    assert_has(persons, "- adds `ci/script`");

    let (_, head) = scene.open(NewPull::new("stray").body("Task: feature"), &[FEATURE, OUT_OF_SCOPE]);
    assert_has(&check.title, "Needs a person: ");
    assert_has(&scene.concludes(&head, 1, "action_required").title, "Held for the author: ");
}
