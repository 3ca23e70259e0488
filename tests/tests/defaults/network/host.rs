//! What a job sees of the host: enough for honest tests, and no file that only lies beside a program.

use mergegate_tests::harness::{Project, path_with};

use crate::defaults::oracle;

fn python(script: &str) -> Project {
    Project::new(&oracle("python3 test.py", ""), &[("test.py", &format!("from socket import *\n{script}"))])
}

#[test]
fn localhost_reaches_a_server_on_either_loopback_address() {
    let script = "for family, address in (AF_INET, '127.0.0.1'), (AF_INET6, '::1'):
    server = create_server((address, 0), family=family)
    create_connection(('localhost', server.getsockname()[1]))
assert getaddrinfo('localhost', 80)[0][4][0] == '127.0.0.1'";
    python(script).check(&[]).is("pass");
}

#[test]
fn localhost_resolves_for_the_families_that_are_configured() {
    let script = "found = lambda family: {it[4][0] for it in getaddrinfo('localhost', 80, family, flags=AI_ADDRCONFIG)}
assert '127.0.0.1' in found(AF_INET) and found(AF_INET6) == {'::1'} and found(AF_UNSPEC) == {'127.0.0.1', '::1'}";
    python(script).check(&[]).is("pass");
}

#[test]
fn a_job_sees_the_processors_and_nothing_else_of_sys() {
    let run = "lscpu | grep '^CPU(s)'; test \"$(echo /sys/* /sys/*/* /sys/*/*/*)\" = '/sys/devices /sys/devices/system /sys/devices/system/cpu'";
    Project::new(&oracle(run, ""), &[]).check(&[]).is("pass");
}

#[test]
fn a_command_has_no_file_or_right_of_the_sandboxs_helper() {
    let run = "ls -l /proc/[0-9]*/fd/ > open 2>/dev/null || true; grep -q pipe: open
               if grep -E 'socket:|mergegate$' open; then exit 1; fi; grep -x 'CapEff:.0*' /proc/self/status";
    Project::new(&oracle(run, ""), &[]).check(&[]).is("pass");
}

#[test]
fn only_programs_and_what_they_need_are_shown_of_the_folders_on_path() {
    let mut project = Project::new(&oracle("plain; linked; nested; installed; crowded-7", ""), &[]);
    let top = project.beside("tools");
    let secrets = [
        "plain/token",
        "plain/.env",
        "plain/token.d/id",
        "plain/keys/id",
        "plain/marked",
        "crowded/token",
        "crowded/keys/id",
    ];
    let secrets =
        [&secrets[..], &["prefix/bin/token", "prefix/token", "prefix/.ssh/id", "prefix/etc/npmrc"]].concat();
    secrets.iter().for_each(|name| project.write(&[(&format!("../tools/{name}"), "secret")]));
    std::fs::set_permissions(top.join("plain/marked"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let needed = [
        "plain/libown.so",
        "plain/plain.d/part",
        "plain/lib/data",
        "prefix/lib/data",
        "prefix/share/data",
        "prefix/VERSION",
    ];
    needed.iter().for_each(|name| project.write(&[(&format!("../tools/{name}"), "needed")]));
    let (needed, secrets) = (needed.join(" "), secrets.join(" "));
    let program = format!(
        "#!/bin/sh -e\ncd {top:?}; cat {needed} prefix/etc/npmrc; for file in {secrets}; do if grep -sH secret $file; then exit 1; fi; done
         ! touch \"$0.new\""
    );
    let crowd = (0..120).map(|number| format!("crowded/crowded-{number}"));
    for name in crowd.chain(["plain/plain", "plain/more/nested", "prefix/bin/installed"].map(String::from)) {
        project.write(&[(&format!("../tools/{name}"), &program)]);
    }
    std::os::unix::fs::symlink("plain", top.join("plain/linked")).unwrap();
    let folders = ["plain/more", "prefix/bin", "crowded"].map(|folder| top.join(folder));
    let rest = path_with(&top.join("plain"));
    project.set_env(
        "PATH",
        std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&rest))).unwrap(),
    );
    project.check(&[]).is("pass");
}
