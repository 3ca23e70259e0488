use std::fs;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, assert_has, assert_lacks};

const SECRET: &str = "a-secret-from-the-settings-file";

fn with_a_secret() -> Project {
    let mut project = Project::empty();
    project.write(&[("config.toml", &format!("webhook_secret = '{SECRET}'"))]);
    project.set_env("MERGEGATE_CONFIG", "config.toml");
    project.set_env("MERGEGATE_ADMIN_TOKEN", SECRET);
    project
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = with_a_secret();
    let script = project.run(&["completions", "bash"]).exits(0).stdout;
    assert_lacks(&script, SECRET);
    project.write(&[("completions", &script)]);
    let complete = r#"source completions; COMP_WORDS=(mergegate "$@"); COMP_CWORD=$#
        _mergegate mergegate "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    let offered = |typed: &[&str]| {
        Outcome::of(Command::new("bash").args(["-c", complete, "-"]).args(typed).current_dir(project.root()))
            .stdout
    };
    assert_eq!(offered(&["doc"]), "doctor\n");
    assert_eq!(offered(&["task", "prove", "--sol"]), "--solution\n");
}

#[test]
fn each_command_has_a_man_page_with_no_secret_in_it() {
    let project = with_a_secret();
    project.run(&["man"]).exits(0).says(".TH mergegate 1").says(r"mergegate\-doctor(1)");
    project.run(&["man", "--write", "man1"]).exits(0);
    assert_has(&project.read("man1/mergegate-serve.1"), "MERGEGATE_WEBHOOK_SECRET");
    assert_has(&project.read("man1/mergegate-task-prove.1"), "solution");
    for page in fs::read_dir(project.root().join("man1")).unwrap() {
        assert_lacks(&fs::read_to_string(page.unwrap().path()).unwrap().replace(r"\-", "-"), SECRET);
    }
    project.run(&["man", "--write", "config.toml"]).exits(2).says("cannot write to config.toml");
}
