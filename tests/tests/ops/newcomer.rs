//! Follows docs/app.md, with the commands that are on that page.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use mergegate_tests::emulator::{GitHub, MergeMethod, NewPull};
use mergegate_tests::harness::{Outcome, Project, assert_has, has_ended_as, mergegate, path_with, wait_for};

use crate::ops::registrar::{Running, visit};
use crate::ops::{code_blocks, in_checkout};

const PACKAGE: &str = r#"{ "name": "widget", "version": "1.0.0", "scripts": { "test": "node --test" } }"#;
const TEST: &str =
    "require('node:test')('answers', () => require('node:assert').equal(require('./answer'), 42));\n";

#[test]
fn the_app_page_leads_from_nothing_to_a_protected_branch() {
    let page = fs::read_to_string(in_checkout("docs/app.md")).unwrap();
    assert_has(&page, "GitHub itself has not been tried");
    // scripts/try-installs covers the first.
    let [_install, setup, serve, add_policy, approve, show_ruleset, doctor] = code_blocks(&page, "sh")[..]
    else {
        panic!("the page's steps have changed");
    };

    let github = GitHub::start();
    let repo = github.create_repo("acme/widget");
    repo.set_role("owner", "admin");
    github.delete_installation();
    let project = Project::empty();
    project.commit(
        "Start",
        &[("package.json", PACKAGE), ("answer.js", "module.exports = 42;\n"), ("answer.test.js", TEST)],
    );
    repo.push(&project.root(), "main", "main");
    // The emulator takes no push over HTTP, so it is handed what arrives here.
    project.git(&["clone", "--bare", ".", "../origin"]);
    project.git(&["remote", "add", "origin", "../origin"]);
    project.write(&[("../home/.gitconfig", "[user]\nname = owner\nemail = owner@example.invalid\n")]);
    project.write(&[("../home/.npmrc", "offline=true\naudit=false\nupdate-notifier=false\n")]);

    // No other test takes ports on this address, so this one stays free until the gate needs it.
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap().to_string();
    let shell = |commands: &str| {
        let commands = commands.replace("https://gate.example.com", &format!("http://{address}"));
        let mut shell = Command::new("bash");
        shell
            .args(["-ec", &commands.replace("YOUR-TOKEN", &github.admins_token())])
            .current_dir(project.root());
        shell.env_clear().envs(mergegate().get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("HOME", project.beside("home")).env("PATH", path_with(&project.beside("bin")));
        shell.env("MERGEGATE_GITHUB_API_URL", github.api_url()).env("MERGEGATE_LISTEN", &address);
        shell
    };
    let verdict = |head: &str, conclusion: &str| {
        wait_for(conclusion, || {
            let run = repo.latest_check(head, "mergegate")?;
            let reached = run.conclusion.as_deref()?;
            let is_there = has_ended_as(&run, conclusion);
            assert!(is_there || reached == "action_required", "{}\n{}", run.title, run.summary);
            is_there.then_some(())
        });
    };

    let mut setup = Running::start(&mut shell(&format!("exec {setup}")));
    assert_eq!(visit(&setup.form_on_loopback().submit()).status(), 200);
    setup.outcome().exits(0).says("/installations/new");

    // The test keeps hold of the process, and carries the variable to each later step.
    let (export, serve) = serve.trim().strip_suffix('&').unwrap().split_once('\n').unwrap();
    let step = |commands: &str| Outcome::of(&mut shell(&format!("{export}\n{commands}")));
    let mut gate = Running::start(&mut shell(&format!("{export}\nexec {serve}")));
    gate.tells("listening on");
    github.install();

    step(add_policy).exits(0);
    let head = repo.push(&project.beside("origin"), "add-mergegate", "add-mergegate");
    let number = repo.open_pull(NewPull::new("add-mergegate").author("owner"));
    verdict(&head, "action_required");
    step(approve).exits(0);
    verdict(&head, "success");
    repo.merge(number).unwrap();

    step(doctor).exits(1).says("nothing requires `mergegate`");
    repo.import_ruleset(step(show_ruleset).exits(0).json()).unwrap();
    step(doctor).exits(0).says("0 problems, 0 unread");
    step(&doctor.replace("MERGEGATE_GITHUB_TOKEN=YOUR-TOKEN", "")).exits(4).says("0 problems, 1 unread");

    project.commit("Break it", &[("answer.js", "module.exports = 41;\n")]);
    let head = repo.push(&project.root(), "HEAD", "broken");
    let number = repo.open_pull(NewPull::new("broken"));
    verdict(&head, "fail: unit");
    repo.add_foreign_check(&head, "mergegate", "success");
    assert_has(&repo.merge(number).unwrap_err(), "\"mergegate\" is failing");
    assert_has(&repo.merge_bypassing(number, "owner", MergeMethod::Merge).unwrap_err(), "is failing");

    project.git(&["checkout", "-B", "behind", "HEAD~1"]);
    project.commit("Explain it", &[("README.md", "It answers.\n")]);
    let head = repo.push(&project.root(), "HEAD", "behind");
    let number = repo.open_pull(NewPull::new("behind"));
    verdict(&head, "success");
    assert_has(&repo.merge(number).expect_err("it is behind its target"), "is expected");
    assert_eq!(github.violations(), Vec::<String>::new());
}
