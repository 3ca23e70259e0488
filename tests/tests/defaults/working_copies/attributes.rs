//! An oracle sees the bytes of a fresh clone.

use mergegate_tests::harness::Project;

use super::{LIST_FILES, shell};
use crate::defaults::oracle;

const TEXT: &str = "one $Id$\ntwo é $Id: old $ $Id: other system $ $Id\n";
const ATTRIBUTES: &str = r#"# * eol=crlf
[attr]dos text eol=crlf
[attr]outer dos ident
*.http text eol=crlf
*.auto text=auto eol=crlf
*.eol eol=crlf
*.lf text eol=lf
*.id ident
*.macro outer
off.macro -outer
binary.http binary
late.http !eol
old.eol -crlf
/top.txt dos
deep/**/any.txt dos
**/twice/*.txt dos
a**b.txt dos
folder/ dos
"with\040quote \"s.txt" dos
space[[:space:]]d.txt dos
[!a-m]?.cls dos
{a,b}.txt dos
\#hash.txt dos
!negated.txt dos
invalid.txt dos bad/name
*.utf16 working-tree-encoding=UTF-16
*.le working-tree-encoding=UTF-16LE-BOM outer
*.be working-tree-encoding=utf-32be
*.latin working-tree-encoding=ISO-8859-1
*.ascii working-tree-encoding=ASCII
*.unknown working-tree-encoding=NO-SUCH
*.utf8 working-tree-encoding=UTF-8
"#;
const NAMES: &str = "a.http|a.auto|a.eol|a.lf|a.id|a.macro|off.macro|binary.http|late.http|old.eol|top.txt|\
    deep/top.txt|deep/any.txt|deep/x/y/any.txt|twice/a.txt|x/twice/b.txt|x/twice/y/c.txt|a-b.txt|a/b.txt|\
    folder/file|with quote \"s.txt|space d.txt|x1.cls|b1.cls|a.txt|{a,b}.txt|#hash.txt|negated.txt|\
    !negated.txt|invalid.txt|nested/a.http|nested/b.txt|nested/in/b.txt|nested/c.txt|marked/a.txt|a.utf16|\
    a.le|a.be|a.latin|a.ascii|a.unknown|a.utf8";

#[test]
fn every_file_has_the_bytes_that_git_gives_it() {
    let project = Project::new(&oracle(LIST_FILES, "clean = true"), &[]);
    let large = "line\n".repeat(2 << 20);
    let mut files = vec![
        ("mixed.http", "a\r\nb\nc\rd\n"),
        ("mixed.auto", "a\r\nb\n"),
        ("nul.auto", "a\0\n"),
        ("control.auto", "a\x01\n"),
        ("dos.auto", "a\n\x1a"),
        ("empty.le", ""),
        ("large.auto", &large),
    ];
    files.extend(NAMES.split('|').map(|name| (name, TEXT)));
    project.git(&["checkout", "main"]);
    project.commit("Files", &files);
    project.write(&[
        (".gitattributes", ATTRIBUTES),
        ("nested/.gitattributes", "[attr]own eol=crlf\r\n*.http -text\r\n/b.txt dos\r\nc.txt own\r\n"),
        ("marked/.gitattributes", "\u{feff}*.txt eol=crlf\n"),
    ]);
    // Afterwards and by plumbing, so that git converts no file on its way in.
    let commit = "touch -d '1 hour' .git/index; git update-index --add .gitattributes */.gitattributes
                  touch -d '1 hour' .git/index; git update-ref HEAD $(git commit-tree -p HEAD -m More $(git write-tree))";
    let in_a_clone =
        shell(&project, &format!("{commit}; git clone -q . ../clone; cd ../clone; {LIST_FILES}"));
    project.check(&["--head", "main"]).is("pass");
    let found = project.log("oracle-unit.log");
    let differing: Vec<_> =
        found.lines().zip(in_a_clone.lines()).filter(|(ours, gits)| ours != gits).collect();
    assert_eq!(differing, []);
    assert_eq!(found, in_a_clone);
}

#[test]
fn no_filter_program_and_no_setting_of_this_machine_has_a_say() {
    let files = [("plain", "a\n"), ("dos", "a\n"), (".gitattributes", "* filter=own\ndos eol=crlf\n")];
    let project = Project::new(&oracle("cat plain dos | od -An -c | tr -d ' '", ""), &files);
    project.git(&["config", "filter.own.smudge", &format!("touch {:?}", project.beside("ran"))]);
    project.git(&["config", "core.autocrlf", "true"]);
    project.write(&[(".git/info/attributes", "* working-tree-encoding=UTF-16\n")]);
    project.check(&["--head", "HEAD"]).is("pass");
    assert_eq!(project.log("oracle-unit.log"), "a\\na\\r\\n\n");
    assert!(!project.beside("ran").exists());
}

#[test]
fn a_change_to_attributes_alone_reaches_paths_kept_trees_and_warm_folders() {
    for keys in ["paths = ['/web/']", "cache = ['build']"] {
        let run =
            "mkdir -p build; test build/a -nt web/a.c || cp web/a.c build/a; test $(wc -c <build/a) = 2";
        let project = Project::new(&oracle(run, keys), &[("web/a.c", "a\n"), (".gitattributes", "")]);
        shell(&project, "git checkout -q main; touch $(seq 150); git add .; git commit -qm Many");
        project.check(&[]).is("pass");
        project.branch("change");
        project.commit("Convert", &[(".gitattributes", "*.c eol=crlf\n")]);
        project.check(&[]).is("fail");
    }
}

#[test]
fn attributes_cannot_change_a_guarded_file_unseen() {
    let policy = format!("protected = ['/ci/']\n{}", oracle("test $(wc -c <.mergegate/data) = 2", ""));
    let project = Project::new(&policy, &[("ci/run", "a\n"), (".mergegate/data", "a\n")]);
    project.commit("Convert", &[(".gitattributes", "run eol=crlf\ndata eol=crlf\n")]);
    let outcome = project.check(&[]).is("hold").says("ci/run").says(".mergegate/data");
    assert_eq!(outcome.result("oracle.unit")["status"], "pass");
}

#[test]
fn a_clean_oracle_may_not_undo_a_conversion() {
    let files = [("dos", "a\n"), (".gitattributes", "dos eol=crlf\n")];
    let project = Project::new(&oracle("echo a >dos", "clean = true"), &files);
    project.check(&[]).is("fail").says("`dos`");
}

#[test]
fn attributes_past_their_limits_are_refused_by_name() {
    for (attributes, size, cause) in [
        ("large ident\n".to_owned(), 33 << 20, "too large for `ident`"),
        ("#\n".repeat(9 << 20), 0, "more than 16 MiB"),
    ] {
        let project = Project::new(&oracle("true", ""), &[]);
        project.commit("Add", &[("large", &"x".repeat(size)), (".gitattributes", &attributes)]);
        project.check(&["--head", "HEAD"]).is("error").says(cause);
    }
}
