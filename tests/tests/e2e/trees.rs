//! A change that is laid over a kept tree looks exactly like a checkout.

use std::fs;
use std::os::unix::fs::symlink;

use mergegate_tests::harness::Project;

use crate::e2e::oracle;

/// Every path with its type and mode, every file's content, and how many times the files have.
const DESCRIBE: &str = "find . -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs cksum
find . -type f ! -name dependency -printf '%T@\n' | sort -u | wc -l
test -z \"$(find . -type f ! -name dependency ! -newer deps/dependency)\"";

fn large(policy: &str) -> Project {
    let names: Vec<String> =
        (0..120).map(|index| format!("folder{}/sub{}/file{index}", index % 20, index % 3)).collect();
    Project::new(policy, &names.iter().map(|name| (name.as_str(), name.as_str())).collect::<Vec<_>>())
}

#[test]
fn every_kind_of_change_gives_the_tree_that_a_checkout_would() {
    let project =
        large(&oracle(DESCRIBE, "[setup]\nrun = 'mkdir deps; touch deps/dependency'\ninputs = ['lock']"));
    let changes: [fn(&Project); 7] = [
        |project| project.write(&[("folder1/sub1/file1", "edited"), ("new/deep/file", "#!/bin/sh")]),
        |project| drop(project.git(&["rm", "-r", "folder2", "folder3/sub0/file3"])),
        |project| drop(project.git(&["mv", "folder4", "moved"])),
        |project| {
            project.git(&["rm", "-r", "folder5", "folder6/sub0/file6"]);
            project.write(&[("folder5", "now a file"), ("folder6/sub0/file6/inside", "now a folder")]);
        },
        |project| {
            project.git(&["rm", "-r", "folder7"]);
            symlink("folder8", project.root().join("folder7")).unwrap();
        },
        |project| {
            project.git(&["rm", "-r", "folder9"]);
            project.write(&[("folder9/sub0/other", "")]);
        },
        |_| {},
    ];
    for (index, change) in changes.into_iter().enumerate() {
        project.reset();
        change(&project);
        project.commit("Change", &[("marker", &index.to_string())]);
        let seen = ["true", "false"].map(|overlays| {
            project.check(&["--fresh", "--overlays", overlays]).is("pass");
            project.log("oracle-unit.log")
        });
        assert_eq!(seen[0], seen[1], "change {index}");
        assert!(seen[0].ends_with("\n1\n"));
    }
    assert_eq!(fs::read_dir(project.data_dir().join("trees")).unwrap().count(), 1);
}

#[test]
fn no_run_can_change_the_kept_tree_and_a_report_in_it_is_not_seen() {
    let run = "grep -q file0 folder0/sub0/file0; test ! -e report.xml; echo spoiled >folder0/sub0/file0; rm -r folder1; touch report.xml";
    let project = large(&oracle(run, "report = 'report.xml'\nbase_tests = false"));
    for round in ["first", "second"] {
        project.commit(
            "Change",
            &[("report.xml", "<testsuite><testcase name='forged'/></testsuite>"), (round, "")],
        );
        let result = project.check(&[]).is("fail").result("oracle.unit");
        assert!(result["reason"].as_str().unwrap().starts_with("the report `report.xml`"), "{result}");
    }
}

#[test]
fn git_true_gives_this_commit_and_its_history_read_only_and_nothing_else() {
    let project = large(&oracle(
        "git log --format=%s; git status --short; git cat-file --batch-all-objects --batch-check | grep -c commit; ! touch .git/new",
        "git = true\nclean = true",
    ));
    project.commit("Another branch's secret", &[("secret", "")]);
    project.branch("other");
    project.commit("Change", &[("new", "")]);
    project.check(&[]).is("pass");
    assert!(
        project.log("oracle-unit.log").starts_with("Change\nStart\n2\n"),
        "{}",
        project.log("oracle-unit.log")
    );
}
