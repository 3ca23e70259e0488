//! An old bubblewrap, and a network that only a proxy leaves.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, path_with, wait_for};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};
use crate::ops::clinic::Clinic;

/// The real program, less the options that came after 0.6.1.
const OLD_BUBBLEWRAP: &str = r#"#!/bin/sh
newer='--(size|.*-userns.*|argv0|.*overlay.*|.*bind-fd|level-prefix)'
if [ "$1" = --args ] && grep --null-data --line-regexp -E -- "$newer" "/proc/$$/fd/$2" >&2; then
  echo 'bwrap: Unknown option' >&2
  exit 1
fi
touch "$0.used"
exec REAL "$@"
"#;

#[test]
fn c1_the_bubblewrap_of_ubuntu_22_04_is_enough() {
    let mut project = Project::new(&format!("{POLICY}[setup]\nrun = 'touch installed'"), &[FINE]);
    let real = Outcome::of(Command::new("sh").args(["-c", "command -v bwrap"])).stdout;
    project.write(&[("../bin/bwrap", &OLD_BUBBLEWRAP.replace("REAL", real.trim()))]);
    project.set_env("PATH", path_with(&project.beside("bin")));
    for (file, verdict) in [(BROKEN, "fail"), (BETTER, "pass")] {
        project.commit("Change", &[file]);
        project.check(&[]).is(verdict);
    }
    assert!(project.beside("bin/bwrap.used").exists());
}

#[test]
fn c4_calls_to_github_go_through_the_proxy() {
    let [proxy, api] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let (clinic, api_address) = (Clinic::new(), api.local_addr().unwrap());
    let mut doctor = clinic.command(&[]);
    doctor.env("MERGEGATE_GITHUB_API_URL", format!("https://{api_address}")).stdout(Stdio::null());
    for name in ["no_proxy", "NO_PROXY", "https_proxy", "all_proxy", "ALL_PROXY"] {
        doctor.env_remove(name);
    }
    let mut doctor =
        doctor.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap())).spawn().unwrap();
    [&proxy, &api].iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
    let (connection, _) = wait_for("a call through the proxy", || {
        assert!(api.accept().is_err(), "it went round the proxy");
        proxy.accept().ok()
    });
    assert_has(
        &BufReader::new(connection).lines().next().unwrap().unwrap(),
        &format!("CONNECT {api_address} "),
    );
    doctor.kill().and_then(|()| doctor.wait()).unwrap();
}

#[test]
fn c4_every_call_names_its_api_version() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.settle();
    let calls =
        Vec::from_iter(scene.github.requests().into_iter().filter(|call| !call.path.contains(".git/")));
    assert!(
        calls.len() > 5 && calls.iter().all(|call| call.api_version.as_deref() == Some("2022-11-28")),
        "{calls:#?}"
    );
}
