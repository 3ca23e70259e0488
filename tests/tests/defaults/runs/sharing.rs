//! Several `check` commands share one data folder.

use std::fs;
use std::process::{Child, Stdio};

use mergegate_tests::harness::{Project, assert_has, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use super::{entries, started_job};
use crate::defaults::oracle;

/// Ends its process also when a test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_check_says_whom_it_waits_for_and_does_not_wait_for_a_suspended_one() {
    let setup = "[setup]\nrun = 'touch started; until test -e go; do sleep 0.05; done'";
    let project = Project::new(&oracle("true", setup), &[]);
    let start = |name: &str| {
        let output = fs::File::create(project.beside(name)).unwrap();
        Running(
            project.command(&["check"]).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(),
        )
    };
    let first = start("first");
    let first_tree = wait_for("`setup` to start", || started_job(&project.data_dir()));
    fs::remove_file(first_tree.join("started")).unwrap();

    let (mut second, waiting) = (start("second"), format!("waiting for process {}", first.0.id()));
    wait_for("a word on the wait", || project.read("../second").contains(&waiting).then_some(()));
    kill_process(Pid::from_child(&first.0), Signal::STOP).unwrap();
    fs::write(wait_for("its own `setup`", || started_job(&project.data_dir())).join("go"), "").unwrap();
    assert!(second.0.wait().unwrap().success());
    assert_has(&project.read("../second"), "is suspended");
}

#[test]
fn checks_that_start_at_once_each_get_their_verdict() {
    let project = Project::new(&oracle("test -e own/1", ""), &[]);
    let heads: Vec<String> = (0..20)
        .map(|branch| {
            let (names, content) =
                ((0..300).map(|file| format!("own/{file}")).collect::<Vec<_>>(), branch.to_string());
            project.commit("Change", &names.iter().map(|name| (&**name, &*content)).collect::<Vec<_>>())
        })
        .collect();
    let start =
        |head: &String| project.command(&["check", "--json", "--head", head]).stdout(Stdio::piped()).spawn();
    for check in heads.iter().map(start).collect::<Vec<_>>() {
        let output = check.unwrap().wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_eq!(entries(&project.data_dir().join("scratch")).len(), 0);
}
