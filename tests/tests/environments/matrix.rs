//! Several environments.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene};

use super::{assert_result, oracle};

const BOTH: &str = "environments = ['default', 'web']";
const ENVIRONMENTS: &str = "[setup]\nrun = 'cat a.lock >installed'\ninputs = ['/a.lock']\nenv = { NAME = 'a' }
[environment.web]\nrun = 'cat b.lock >../installed'\ndir = 'web'\ninputs = ['/web/b.lock']\nenv = { NAME = 'b' }\n";
const LOCKS: [(&str, &str); 2] = [("a.lock", "a"), ("web/b.lock", "b")];

#[test]
fn each_cell_has_its_own_layer_variables_and_result() {
    let oracles = oracle("unit", "test $(cat installed) = $NAME; test ! -e broken-$NAME", BOTH)
        + &oracle("after", "true", &format!("{BOTH}\nneeds = ['unit']"))
        + &oracle("lint", "test $NAME = own", "environments = ['web']\nenv = { NAME = 'own' }");
    let project = Project::new(&format!("{ENVIRONMENTS}{oracles}"), &LOCKS);
    project.check(&[]).is("pass");

    project.commit("Break one", &[("broken-b", "")]);
    let outcome = project.check(&[]).is("fail");
    for (rule, status) in [
        ("setup", "pass"),
        ("setup@web", "pass"),
        ("oracle.unit@default", "pass"),
        ("oracle.unit@web", "fail"),
        ("oracle.after@default", "pass"),
        ("oracle.after@web", "fail"),
        ("oracle.lint", "pass"),
    ] {
        assert_eq!(outcome.result(rule)["status"], status, "{rule}");
    }
}

#[test]
fn an_environments_inputs_call_for_its_oracles_and_its_failure_is_blamed_on_the_change() {
    let oracles = oracle("py", "true", "paths = ['/a.lock']")
        + &oracle("js", "true", "paths = ['/src/']\nenvironments = ['web']");
    let project = Project::new(&format!("unchecked = ['/web/']\n{ENVIRONMENTS}{oracles}"), &LOCKS);
    project.git(&["mv", "web/b.lock", "web/other"]);
    let outcome = project.check(&[]).is("fail");
    assert_result(&outcome, "setup@web", "fail", "exit code 1");
    assert_eq!(outcome.result("oracle.py")["status"], "not_applicable");
}

#[test]
fn a_waiver_names_one_cell_and_one_approval_serves_every_environment_of_a_fork() {
    let policy =
        format!("waivers = ['maintainer']\n{ENVIRONMENTS}{}", oracle("unit", "test ! -e broken", BOTH));
    let scene = Scene::new(&policy, &LOCKS);
    scene.repo.set_role("maintainer", "admin");
    let (number, head) = scene.open(NewPull::new("broken"), &[("broken", "")]);
    scene.concludes(&head, 1, "fail: unit@default, unit@web");
    scene.repo.comment(number, "maintainer", &format!("/mergegate waive unit@default {head} known"));
    scene.shows(&head, "mergegate", "fail: unit@web: exit code 1");
    scene.repo.comment(number, "maintainer", &format!("/mergegate waive unit@web {head} known"));
    scene.shows(&head, "mergegate", "success");

    let (number, head) =
        scene.open(NewPull::new("locks").author("stranger").fork(), &[("a.lock", "c"), ("web/b.lock", "d")]);
    scene.concludes(&head, 1, "action_required");
    scene.repo.comment(number, "maintainer", &format!("/mergegate approve {head}"));
    scene.shows(&head, "mergegate", "success");
}

#[test]
fn a_task_names_its_environment() {
    let task = "title = 'Page'\nenvironment = 'web'\ndir = 'web'\nshell = 'bash'\nverification_cmd = '[[ $NAME = b && -e page ]]'";
    let files = [LOCKS[0], LOCKS[1], (".mergegate/tasks/page.toml", task)];
    let project = Project::new(&format!("{ENVIRONMENTS}{}", oracle("unit", "true", "")), &files);
    project.commit("Add it\n\nTask: page", &[("web/page", "")]);
    assert_eq!(project.check(&[]).is("pass").task_outcome(), "verified_outcome");

    project.replace(".mergegate/tasks/page.toml", "environment = 'web'", "environment = 'wep'");
    project
        .run(&["validate"])
        .exits(2)
        .says("`environment`: no environment has the name `wep`; did you mean `web`?");
}

#[test]
fn mistakes_in_environments_are_named() {
    let build = oracle("build", "true", &format!("{BOTH}\noutputs = ['dist/']"));
    for (policy, problem) in [
        (
            oracle("unit", "true", "environments = ['wep']"),
            "no environment has the name `wep`; did you mean `web`?",
        ),
        (oracle("unit", "true", "environments = []"), "`environments` names none"),
        (oracle("unit", "true", "dir = '../other'"), "`dir`: expected a folder inside the repository"),
        (format!("[environment.default]\nrun = 'true'\n{build}"), "is written as [setup]"),
        (format!("[environment.c]\ntools = ['uv']\ninputs = []\n{build}"), "`inputs` is about `run`"),
        (format!("[environment.c]\ntools = ['uv', 'uv=1']\n{build}"), "`tools` names uv twice"),
        (
            format!(
                "[environment.c]\nenv = {{}}\n{build}{}",
                oracle("unit", "true", "environments = ['c']\nneeds = ['build']")
            ),
            "would give the same `outputs` twice, from `build@default`, `build@web`",
        ),
    ] {
        Project::new(&format!("{ENVIRONMENTS}{policy}"), &[]).run(&["validate"]).exits(2).says(problem);
    }
}
