//! `clean` ignores what `git status` would.

use mergegate_tests::harness::Project;

use crate::defaults::oracle;

#[test]
fn ignore_files_from_setup_count() {
    let setup = "mkdir .venv out; echo '*' >.venv/.gitignore; printf '*.o\\n!keep.o\\n' >out/.gitignore";
    let keys = format!("clean = true\n[setup]\nrun = '''\n{setup}\n'''\ninputs = ['/lock']");
    let project = Project::new(&oracle("sh run", &keys), &[(".gitignore", "/build/\n")]);
    project.commit("Ignored", &[("run", "mkdir .venv/cache; touch .venv/cache/a.pyc out/a.o")]);
    project.check(&[]).is("pass");
    project.commit("Below an ignored folder", &[("run", "mkdir build; echo '!*' >build/.gitignore")]);
    project.check(&[]).is("pass");
    project.commit("Not ignored", &[("run", "touch out/keep.o")]);
    project.check(&[]).is("fail").says("`out/keep.o`");
}

#[test]
fn a_run_cannot_ignore_all_that_it_leaves() {
    let project = Project::new(&oracle("echo '*' >.gitignore; touch left", "clean = true"), &[]);
    project.check(&[]).is("fail").says("`left`");
}
