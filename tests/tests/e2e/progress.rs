//! What `check` shows while it runs.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use mergegate_tests::harness::{Project, assert_has};

const ONE_NEVER_ENDS: &str = "
[[oracle]]
id = 'quick'
run = 'true'

[[oracle]]
id = 'endless'
run = 'sleep 1000'
timeout = '2m'
";

/// The same command, with a terminal that `script` gives it.
fn in_a_terminal(inner: &Command) -> Command {
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", r#"stty cols 100 rows 30; exec "$PROGRAM" check"#, "/dev/null"]);
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    script.env("PROGRAM", inner.get_program()).envs([("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    script.env_remove("NO_COLOR").current_dir(inner.get_current_dir().unwrap());
    script
}

#[test]
fn a_terminal_shows_the_running_job_and_the_count_before_there_is_a_verdict() {
    let project = Project::new(ONE_NEVER_ENDS, &[]);
    project.commit("Change", &[("file", "")]);
    let mut command = in_a_terminal(&project.command(&[]));
    let mut terminal = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

    let live = ["endless", "1 of 2 jobs done"];
    let mut screen = String::new();
    let mut chunk = [0; 4096];
    while !live.iter().all(|part| screen.contains(part)) {
        let length = terminal.stdout.as_mut().unwrap().read(&mut chunk).unwrap();
        assert_ne!(length, 0, "it ended with no progress shown:\n{screen}");
        screen.push_str(&String::from_utf8_lossy(&chunk[..length]));
    }
    assert!(!screen.contains("timed out"), "the progress came only with the verdict:\n{screen}");

    let control_c = [3];
    terminal.stdin.as_mut().unwrap().write_all(&control_c).unwrap();
    terminal.wait_with_output().unwrap();
}

#[test]
fn a_pipe_gets_the_table_alone() {
    let project = Project::new(&ONE_NEVER_ENDS.replace("sleep 1000", "true"), &[]);
    project.commit("Change", &[("file", "")]);
    let outcome = project.run(&["check"]).exits(0);
    assert_has(&outcome.stdout, "oracle.endless");
    assert_eq!(outcome.stderr, "");
}
