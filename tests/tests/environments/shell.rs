//! `mergegate shell`.

use std::fs::{self, File};
use std::io::{Read, Write};

use mergegate_tests::harness::{Outcome, Project, assert_has};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::tcgetattr;

use super::channel::Channel;
use super::oracle;

fn typed(project: &Project, id: &str, input: &str) -> Outcome {
    fs::write(project.beside("input"), input).unwrap();
    Outcome::of(project.command(&["shell", id]).stdin(File::open(project.beside("input")).unwrap()))
}

#[test]
fn the_shell_has_all_that_the_oracle_has_and_leaves_nothing() {
    let channel = Channel::with(&[("one", "1.0")]);
    let policy = "[setup]\ntools = ['one']\nrun = 'echo layer >installed'
[[service]]\nid = 'db'\nrun = 'echo service >/tmp/up'\nready = 'test -s /tmp/up'\nenv = { DB = 'variable' }\n"
        .to_owned()
        + &oracle("build", "echo output >built", "outputs = ['/built']")
        + &oracle(
            "unit",
            "test -e passes",
            "needs = ['build']\nservices = ['db']\ndir = 'web'\npaths = ['/never']",
        );
    let project = channel.project(&policy, &[("web/page", "")]);
    project.write(&[("web/page", "uncommitted\n")]);
    let input =
        "one; cat ../installed /tmp/up ../built page; echo $DB \"$MERGEGATE_RUN\"; touch passes; exit 7";
    let outcome = typed(&project, "unit", input).exits(7).says("    test -e passes");
    assert_eq!(outcome.stdout, "one 1.0\nlayer\nservice\noutput\nuncommitted\nvariable test -e passes\n");

    typed(&project, "unit", "touch passes").exits(0);
    project.check(&[]).is("fail");
    typed(&project, "uint", "").exits(2).says("choose one of: build, unit");
    project.replace(".mergegate/policy.toml", "echo service >/tmp/up", "echo no port; exit 2");
    typed(&project, "unit", "").exits(4).says("the service `db` ended with exit code 2").says("no port");
}

#[test]
fn on_a_terminal_it_has_one_of_its_own_with_job_control() {
    let project = Project::new(&oracle("unit", "true", ""), &[]);
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut outer = File::from(openpt(flags).unwrap());
    unlockpt(&outer).unwrap();
    let inner = File::from(ioctl_tiocgptpeer(&outer, flags).unwrap());
    let modes = || tcgetattr(&inner).unwrap().local_modes;
    let (before, side) = (modes(), || inner.try_clone().unwrap());
    let mut shell =
        project.command(&["shell", "unit"]).stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();

    let (mut keys, mut screen) = (outer.try_clone().unwrap(), String::new());
    let mut type_after = |awaited: &str, text: &str| {
        let from = screen.len();
        while !screen[from..].contains(awaited) {
            let mut byte = [0];
            outer.read_exact(&mut byte).unwrap();
            screen.push(byte[0].into());
        }
        keys.write_all(text.as_bytes()).unwrap();
    };
    type_after("[unit] /sandbox/tree $ ", "sh -c 'echo sleep$((1+1)); exec sleep 600'\n");
    type_after("sleep2", "\x03");
    type_after("$ ", "exit\n");
    assert_eq!(shell.wait().unwrap().code(), Some(130));
    assert_has(&screen, "^C");
    assert_eq!(modes(), before);
}
