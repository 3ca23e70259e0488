//! A large file costs little memory.

use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, fixture};

use super::shell;
use crate::defaults::oracle;

const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)";

/// The peak of a passing `check` and of each program that it starts, in MiB.
fn peak_memory(project: &Project) -> u64 {
    let check = project.command(&["check", "--worktree", "--fresh"]);
    let mut python = Command::new(fixture("python/bin/python"));
    python.args(["-c", MEASURE]).arg(check.get_program()).args(check.get_args()).current_dir(project.root());
    python.env("MERGEGATE_DATA_DIR", project.data_dir());
    Outcome::of(&mut python).exits(0).stdout.trim().parse().unwrap()
}

#[test]
fn a_large_blob_is_streamed_whether_new_loose_or_packed() {
    let project =
        Project::new(&oracle("test $(stat -c %s large) = 300000003; tail -c3 large | grep end", ""), &[]);
    // Uncompressed, so that the object's own file is as large as the blob.
    shell(&project, "git config core.compression 0; truncate -s 300000000 large; printf end >>large");
    for step in ["", "git add large; git commit -qm Large", "git repack -adq"] {
        shell(&project, step);
        let peak = peak_memory(&project);
        assert!(peak < 150, "{peak} MiB after {step:?}");
    }
}
