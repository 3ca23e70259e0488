//! Each package manager installs from a private registry, and `setup` never sees the token.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mergegate_tests::harness::{Outcome, Project, fixture, path_with};

use super::servers::{INNER_NAME, Server, Tls};
use super::{TOKEN, policy, with_setup};

/// It ends by copying all that it can read of its variables, processes and settings into the layer.
const SETUP: &str = r#"
python3 -m venv /tmp/venv
/tmp/venv/bin/pip install --quiet --disable-pip-version-check --no-compile --target by-pip greet
uv pip install --quiet --python python3 --target by-uv greet
(cd by-npm; npm install)
(cd by-pnpm; pnpm install)
cargo fetch
go mod download example.com/greet
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > ~/processes 2>/dev/null || true
grep -qa CI=true ~/processes
cp /sandbox/*.* /etc/*rc /etc/*.conf ~ 2>/dev/null || true
mkdir ~/settings; cp -R ~/.npmrc ~/.config ~/.cargo/*.toml ~/settings
"#;
const INSTALLED: &str = "ls by-pip/greet.py by-uv/greet.py by-npm/node_modules/greet/index.js \
                         by-pnpm/node_modules/greet/index.js ~/go/pkg/mod/example.com/greet@v1.0.0/greet.go
                         cargo metadata --offline --format-version 1 >/dev/null";
const PACKAGE: &str = r#"{ "dependencies": { "greet": "1.0.0" } }"#;
const FILES: &[(&str, &str)] = &[
    ("by-npm/package.json", PACKAGE),
    ("by-pnpm/package.json", PACKAGE),
    (
        "Cargo.toml",
        "[package]\nname = 'own'\nedition = '2021'\n[dependencies]\ngreet = { version = '1', registry = 'team' }",
    ),
    ("src/lib.rs", ""),
    ("go.mod", "module own\ngo 1.18\nrequire example.com/greet v1.0.0\n"),
];

fn project() -> Project {
    let mut project = with_setup(SETUP, INSTALLED, FILES);
    // The fixtures are a project's environments, which no sandbox shows.
    let tools = project.beside("tools");
    project
        .write(&[("../tools/bin/pnpm", &format!("#!/bin/sh\nexec node {tools:?}/lib/bin/pnpm.cjs \"$@\""))]);
    for (from, to) in [("python/bin/uv", "bin/uv"), ("runners/node_modules/pnpm", "lib")] {
        Outcome::of(Command::new("cp").arg("-R").arg(fixture(from)).arg(tools.join(to))).exits(0);
    }
    project.set_env("PATH", path_with(&tools.join("bin")));
    project
}

fn installs_from(mut project: Project, origin: &str) {
    let url = format!("{origin}/team");
    let (place, with_login) =
        (url.split_once(':').unwrap().1, url.replace("://", &format!("://gate:{TOKEN}@")));
    fs::create_dir(project.beside("registry")).unwrap();
    let mut python = Command::new("python3");
    Outcome::of(
        python.args(["-c", include_str!("packages.py"), &url]).current_dir(project.beside("registry")),
    )
    .exits(0);
    project.write(&[
        (
            "../home/.npmrc",
            &format!(
                "registry={url}/npm/\n{place}/npm/:_authToken={TOKEN}\naudit=false\nupdate-notifier=false"
            ),
        ),
        ("../home/.config/pip/pip.conf", &format!("[global]\nindex-url = {with_login}/python/simple")),
        ("../home/.cargo/config.toml", &format!("[registries.team]\nindex = 'sparse+{url}/index/'")),
        ("../home/.cargo/credentials.toml", &format!("[registries.team]\ntoken = '{TOKEN}'")),
    ]);
    project.set_env("PIP_INDEX_URL", "");
    project.set_env("NPM_CONFIG_REGISTRY", "");
    project.set_env("UV_DEFAULT_INDEX", format!("{with_login}/python/simple"));
    project.set_env("GOPROXY", format!("{with_login}/go"));
    project.set_env("GOSUMDB", "off");

    let outcome = project.check(&[]).is("pass");
    assert_eq!(outcome.json()["notes"], serde_json::json!([]));
    let mut grep = Command::new("grep");
    for secret in [TOKEN, &STANDARD.encode(format!("gate:{TOKEN}")), "proxy-password"] {
        grep.args(["-e", secret]);
    }
    Outcome::of(grep.arg("-rl").arg(project.data_dir())).exits(1);
    Outcome::of(Command::new("grep").args(["-rl", "python/simple"]).arg(project.data_dir())).exits(0);
    // go leaves its folders read-only.
    Outcome::of(Command::new("chmod").args(["-R", "u+rwX"]).arg(project.data_dir())).exits(0);
}

fn trust(project: &mut Project, tls: &Tls) {
    project.write(&[("../authority.pem", &tls.authority)]);
    project.set_env("SSL_CERT_FILE", project.beside("authority.pem"));
}

#[test]
fn over_http() {
    let project = project();
    let registry = Server::registry(project.beside("registry"), None);
    installs_from(project, &format!("http://127.0.0.1:{}", registry.port));
}

#[test]
fn over_https_with_the_operators_own_authority() {
    let (mut project, tls) = (project(), Tls::new(false));
    let registry = Server::registry(project.beside("registry"), Some(&tls));
    trust(&mut project, &tls);
    installs_from(project, &format!("https://127.0.0.1:{}", registry.port));
}

#[test]
fn through_the_operators_own_proxy() {
    let (mut project, tls) = (project(), Tls::new(true));
    let registry = Server::registry(project.beside("registry"), Some(&tls));
    let upstream = Server::upstream(registry.port);
    trust(&mut project, &tls);
    project.set_env("HTTPS_PROXY", format!("http://gate:proxy-password@127.0.0.1:{}", upstream.port));
    installs_from(project, &format!("https://{INNER_NAME}"));
}

#[test]
fn the_machines_own_registries_need_no_entry_in_hosts() {
    let setup = "python3 -m venv /tmp/venv; /tmp/venv/bin/pip download --no-deps itsdangerous==2.2.0
                 npm pack deep-is@0.1.4; cargo fetch";
    let manifest = "[package]\nname = 'own'\nedition = '2021'\n[dependencies]\nitoa = '1'";
    let run = "ls itsdangerous-*.whl deep-is-*.tgz ~/.cargo/registry/cache/*/itoa-*.crate";
    let files = [("setup.sh", setup), ("Cargo.toml", manifest), ("src/lib.rs", "")];
    let outcome = Project::new(&policy(run, "hosts = []"), &files).check(&[]).is("pass");
    assert_eq!(outcome.json()["notes"], serde_json::json!([]));
}
