//! `check` judges what is in the working copy, whatever kind it is.

use mergegate_tests::harness::{Project, assert_lacks};

use super::{LIST_FILES, shell};
use crate::defaults::oracle;

const FILES: &[(&str, &str)] = &[("app/state", "fine\n"), ("lib/data", "kept\n"), ("top", "1\n")];

fn project() -> Project {
    Project::new(&oracle("grep -q fine app/state; test -s lib/data", ""), FILES)
}

/// The name and content of everything in `.git`.
fn git_folder(project: &Project) -> String {
    shell(project, "find .git | sort; find .git -type f -exec cksum {} + | sort")
}

#[test]
fn with_no_head_the_working_copy_is_judged() {
    let project = project();
    let head = project.commit("Harmless", &[("top", "2\n")]);
    assert_eq!(project.check(&[]).is("pass").json()["head"], head);
    project.write(&[("app/state", "broken\n")]);
    project.check(&[]).is("fail");
    project.check(&["--worktree"]).is("fail");
    project.run(&["check"]).exits(1).says("uncommitted changes to `app/state`");
    assert_lacks(&project.run(&["check", "--head", "HEAD"]).exits(0).stdout, "uncommitted");
}

#[test]
fn a_sparse_checkout_keeps_the_files_that_it_leaves_out() {
    for kind in ["--cone --no-sparse-index app", "--cone --sparse-index app", "--no-cone /app/ /.mergegate/"]
    {
        let project = project();
        shell(
            &project,
            &format!("git sparse-checkout set {kind}; test ! -e lib; echo still fine >app/state"),
        );
        project.check(&["--worktree"]).is("pass");
        shell(&project, "git add app; mkdir lib; : >lib/data");
        let before = git_folder(&project);
        project.check(&["--worktree"]).is("fail");
        assert_eq!(git_folder(&project), before, "{kind}");
    }
}

#[test]
fn the_tree_is_what_git_would_stage_and_the_repository_is_not_written_to() {
    let list =
        format!("{LIST_FILES}; find . -name .git -prune -o ! -type d -perm -100 -print | LC_ALL=C sort");
    for change in [
        "echo 2 >top; git add top; echo 3 >top; git mv lib/data app/moved; touch '!a' ' b' 'c[d]*' é",
        "touch new; git add --intent-to-add new; git rm -q --cached top; chmod +x lib/data",
        "rm top; mkdir top; touch top/file; mv lib other; ln -s other lib",
        "git update-index --split-index; git config core.splitIndex true; echo 2 >top",
        "git update-index --index-version 4 --untracked-cache --assume-unchanged top; echo 2 >top; touch new",
        "git config core.autocrlf input; git config core.safecrlf true; printf 'a\\r\\n' >new",
        "git config core.fileMode false; chmod +x top; echo 2 >top",
        "echo '*.log' >.git/info/exclude; touch a.log b.log new; git add -f b.log; echo 1 >b.log",
        "git config filter.up.clean 'tr a-z A-Z'; echo 'new filter=up' >.gitattributes; echo text >new",
        "printf '#!/bin/sh\\ntouch .git/hooked' >.git/hooks/post-index-change; chmod +x .git/hooks/*; touch new",
        "rm .git/index; touch new",
    ] {
        let project = Project::new(&oracle(&list, ""), FILES);
        shell(&project, change);
        let before = git_folder(&project);
        project.check(&["--worktree"]).is("pass");
        assert_eq!(git_folder(&project), before, "{change}");
        let by_git = "git -c core.safecrlf=false add --all; git commit -qm All; git clone -q . ../clone";
        let expected = shell(&project, &format!("{by_git}; cd ../clone; {list}"));
        assert_eq!(project.log("oracle-unit.log"), expected, "{change}");
    }
}

#[test]
fn a_merge_under_way_is_not_blamed_for_what_it_brings() {
    let project = Project::new(&format!("protected = ['/ci']\n{}", oracle("! grep '<<<' top", "")), FILES);
    project.commit("Ours", &[("top", "ours\n")]);
    let tip = project.land(&[("top", "theirs\n"), ("ci", "")]);
    shell(&project, "! git merge main");
    project.check(&["--worktree"]).is("fail");
    project.write(&[("top", "both\n")]);
    assert_eq!(project.check(&["--worktree"]).is("pass").json()["base"], tip);
}

#[test]
fn a_nested_repository_and_the_data_folder_are_no_part_of_the_change() {
    let mut project = project();
    shell(&project, "git init -q nested; touch nested/file");
    project.set_env("MERGEGATE_DATA_DIR", project.root().join("data"));
    for _ in 0..2 {
        assert_eq!(
            project.check(&["--worktree"]).is("pass").json()["head"],
            project.git(&["rev-parse", "HEAD"])
        );
    }
}

#[test]
fn edits_inside_a_submodule_are_not_passed_over() {
    let (library, project) = (project(), Project::new(&oracle("grep -q fine library/app/state", ""), &[]));
    let add = format!("git -c protocol.file.allow=always submodule -q add {:?} library", library.root());
    shell(&project, &format!("git checkout -q main; {add}; git commit -qm Add; touch library/untracked"));
    project.branch("change");
    project.check(&[]).is("pass");
    project.write(&[("library/app/state", "broken\n")]);
    project.check(&[]).is("error").says("`library` has uncommitted changes").says("--head HEAD");
    shell(&project, "git -C library commit -qam Break");
    project.check(&[]).is("fail");
}

#[test]
fn a_bare_repository_is_judged_at_its_head() {
    let project = project();
    shell(&project, "git clone -q --bare . ../bare.git");
    project.check(&["--repo", "../bare.git"]).is("pass");
    project.run(&["init", "--repo", "../bare.git"]).exits(4).says("run this in a clone");
}
