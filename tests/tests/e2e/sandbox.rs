//! What a command in the sandbox can reach and use. Each guard is shown beside a case that works.

use std::io::ErrorKind;
use std::net::TcpListener;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{
    ADMIN_TOKEN, Project, Scene, UNIT_FAILS, assert_has, assert_lacks, path_with, wait_for,
};

use crate::e2e::{is_running, oracle, unique_long_sleep};

#[test]
fn wall_6_an_oracle_cannot_reach_a_listener_outside() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let task = format!("title = 't'\nverification_cmd = '''{connect} '''");
    let project = Project::new(&oracle(&connect, ""), &[(".mergegate/tasks/t.toml", &task)]);

    let outcome = project.check(&["--task", "t"]).is("fail");
    for rule in ["oracle.unit", "task.t"] {
        assert_has(outcome.result(rule)["output"].as_str().unwrap(), "Connection refused");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    project.check(&["--no-sandbox"]).is("pass");
    listener.accept().unwrap();
}

#[test]
fn an_oracle_has_its_own_loopback() {
    let run = "python3 -c \"import socket; s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())\"";
    Project::new(&oracle(run, ""), &[]).check(&[]).is("pass");
}

#[test]
fn an_oracle_sees_no_secret_of_the_gate() {
    let scene = Scene::new(&oracle("sh look.sh", "[setup]\nrun = 'sh look.sh'"), &[]);
    let (key, data) = (scene.gate.key_file(), scene.gate.data_dir());
    assert!(key.exists() && data.join("gate.sqlite").exists());
    let look = format!(
        "set -e; test ! -e {key:?}; test ! -e {data:?}; test ! -e /etc/shadow; test ! -e .git
         cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > /tmp/seen 2>/dev/null || true
         grep -qa CI=true /tmp/seen
         if grep -aE 'MERGEGATE_|ghs_|{ADMIN_TOKEN}|{}' /tmp/seen; then exit 1; fi",
        scene.github.webhook_secret(),
    );
    let (_, head) = scene.open(NewPull::new("look"), &[("look.sh", &look)]);
    scene.concludes(&head, 1, "success");
}

#[test]
fn secrets_stay_hidden_inside_a_visible_folder() {
    let mut project = Project::new(&oracle("peek", ""), &[]);
    let peek = "#!/bin/sh -e\ncd \"$(dirname \"$0\")/../lib\"; cat open; test -z \"$(cat key.pem; ls data)\"";
    project.write(&[
        ("../tool/bin/peek", peek),
        ("../tool/lib/open", "open"),
        ("../tool/lib/key.pem", "key"),
    ]);
    project.set_env("PATH", path_with(&project.beside("tool/bin")));
    project.set_env("MERGEGATE_DATA_DIR", project.beside("tool/lib/data"));
    project.check(&[]).is("fail");
    project.set_env("MERGEGATE_PRIVATE_KEY_FILE", project.beside("tool/lib/key.pem"));
    project.check(&[]).is("pass");
}

#[test]
fn a_toolchain_in_the_home_works_and_the_rest_stays_out() {
    let mut project = Project::new(&oracle("tool; own", ""), &[]);
    let home = project.beside("home");
    let unseen = [".ssh/id", ".nvm/alias", ".local/share/keys", ".cargo/credentials.toml", "venv/bin/tool"];
    let tool = format!(
        "#!/bin/sh -e\ncd {home:?}; cat .nvm/v1/lib/data; for f in {}; do test ! -e $f; done",
        unseen.join(" ")
    );
    project.write(&[
        ("../home/.nvm/v1/bin/tool", &tool),
        ("../home/.nvm/v1/lib/data", ""),
        ("../home/venv/pyvenv.cfg", ""),
    ]);
    project.write(&[
        ("../home/.local/bin/own", "#!/bin/sh\n! touch \"$0\""),
        ("../home/.local/lib/x", ""),
        ("../home/.cargo/bin/x", ""),
    ]);
    unseen.iter().for_each(|file| project.write(&[(&format!("../home/{file}"), "#!/bin/false")]));
    let folders = ["venv/bin", ".nvm/v1/bin", ".local/bin", ".cargo/bin", ""].map(|folder| home.join(folder));
    project.set_env(
        "PATH",
        std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&path_with(&home)))).unwrap(),
    );
    project.set_env("HOME", home);
    project.check(&[]).is("pass");
}

#[test]
fn an_oracle_sees_no_file_of_another_run() {
    let marker = format!("marker-{}", uuid::Uuid::new_v4());
    let sleep = unique_long_sleep();
    let scene =
        Scene::new(&oracle("sh run.sh", "[setup]\nrun = 'mkdir deps ~/deps'\ninputs = ['lock']"), &[]);
    let write = format!(
        "for dir in . deps ~ ~/deps /tmp /dev/shm; do touch $dir/{marker} || exit; done; sleep {sleep}"
    );
    scene.open(NewPull::new("writer"), &[("run.sh", &write)]);
    wait_for("the writer to have written", || is_running(&sleep).then_some(()));

    let search = format!(
        "touch own-{marker}; find /sandbox /tmp /var /dev /proc/*/cwd/ /proc/*/root/tmp -name '*{marker}' -printf '%f\\n' | sort -u; exit 1"
    );
    let (_, head) = scene.open(NewPull::new("reader"), &[("run.sh", &search)]);
    let summary = scene.concludes(&head, 1, UNIT_FAILS).summary;
    assert_has(&summary, &format!("\nown-{marker}\n"));
    assert_lacks(&summary, &format!("\n{marker}\n"));
}

#[test]
fn the_environment_is_fixed_and_the_system_is_read_only() {
    let run = r#"test "$CI $TZ $LANG $HOME $PWD $OWN" = "true UTC C.UTF-8 /sandbox/home /sandbox/tree a 'b'"
                 test -z "$LEAKED$HTTPS_PROXY"; test "$(whoami)" = sandbox
                 for dir in / /usr /etc /dev; do if touch $dir/new; then exit 1; fi; done"#;
    let mut project = Project::new(&oracle(run, "env = { OWN = \"a 'b'\" }"), &[]);
    project.set_env("LEAKED", "1");
    project.set_env("HTTPS_PROXY", "http://127.0.0.1:1");
    project.check(&[]).is("pass");
}

#[test]
fn no_process_outlives_its_run() {
    for (rest, verdict) in [("true", "pass"), ("sleep 1000", "fail")] {
        let sleep = unique_long_sleep();
        let run = format!(
            "setsid sh -c 'touch up; exec sleep {sleep}' & until [ -e up ]; do sleep 0.01; done; {rest}"
        );
        let project = Project::new(&oracle(&run, if verdict == "pass" { "" } else { "timeout = '2s'" }), &[]);
        project.check(&[]).is(verdict);
        assert!(!is_running(&sleep));
        assert_eq!(std::fs::read_dir(project.data_dir().join("scratch")).unwrap().count(), 0);
    }
}

#[test]
fn the_operator_caps_memory_processes_and_disk() {
    for (flag, limit, run, reason) in [
        (
            "--max-memory",
            "50MiB",
            "exec python3 -c \"import time; x = b'x' * 200_000_000; time.sleep(200)\"",
            "memory limit of 50.0 MiB",
        ),
        ("--max-processes", "20", "for i in $(seq 25); do sleep 200 & done; wait", "limit of 20 processes"),
        (
            "--max-disk",
            "4MiB",
            "for f in a ~/b /tmp/c; do head -c 2000000 /dev/zero > $f; done; sleep 200",
            "disk limit of 4.0 MiB",
        ),
    ] {
        Project::new(&oracle(run, ""), &[]).check(&[flag, limit]).is("fail").says(reason);
    }
}

#[test]
fn secrets_are_masked_in_logs() {
    let token = format!("ghs_{}", "x".repeat(40));
    let mut project = Project::new(
        &oracle("cat leaked; false", ""),
        &[("leaked", &format!("a {ADMIN_TOKEN} b {token} c"))],
    );
    project.set_env("MERGEGATE_ADMIN_TOKEN", ADMIN_TOKEN);
    assert_eq!(project.check(&[]).result("oracle.unit")["output"], "a *** b *** c");
    assert_eq!(project.log("oracle-unit.log"), "a *** b *** c");
}
