//! Telemetry that is out of order changes no verdict, and delays none.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, UNIT_FAILS, assert_has, wait_for};
use rusqlite::Connection;

use crate::spans::collector::Collector;
use crate::spans::{
    BETTER, BROKEN, ENDPOINT, FINE, INGEST, POLICY, TRACE, changed, local_spans, send, span, trace,
};

const NO_TIMEOUT: (&str, &str) = ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");

/// Puts the store out of order, for as long as the result lives.
type Fault = fn(&Path) -> Option<Connection>;

const FAULTS: [(Fault, &str); 4] = [
    (|file| Some(after(file, "BEGIN EXCLUSIVE")), "is locked"),
    (|file| Some(after(file, "PRAGMA user_version = 99")), "from a newer mergegate"),
    (|file| fs::write(file, "not a database".repeat(99)).map(|()| None).unwrap(), "is damaged"),
    (|file| fs::create_dir(file).map(|()| None).unwrap(), "cannot be opened"),
];

fn after(file: &Path, sql: &str) -> Connection {
    let db = Connection::open(file).unwrap();
    db.execute_batch(sql).unwrap();
    db
}

fn verdicts_are_published(scene: &Scene, branch: &str) {
    for (file, conclusion) in [(BETTER, "success"), (BROKEN, UNIT_FAILS)] {
        let files = [file, (branch, "")];
        let (_, head) = scene.open(NewPull::new(&format!("{branch}-{}", file.1.trim())), &files);
        scene.concludes(&head, 1, conclusion);
    }
}

#[test]
fn serve_publishes_while_its_export_hangs_and_its_store_is_locked() {
    let collector = Collector::start();
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST, (ENDPOINT, &collector.url()), NO_TIMEOUT]);
    assert_eq!(send(&scene.gate, &[span(1, 0, "before")]).status(), 200);
    let lock = after(&scene.gate.data_dir().join("spans.sqlite"), "BEGIN EXCLUSIVE");
    scene.open(NewPull::new("first"), &[("first", "")]);
    let export = collector.next();

    verdicts_are_published(&scene, "meanwhile");
    assert!(export.is_waiting());
    let reply = send(&scene.gate, &[span(2, 0, "refused")]);
    assert_eq!((reply.status().as_u16(), reply.headers().contains_key("retry-after")), (503, true));
    wait_for("a warning", || scene.gate.log().contains("spans.sqlite is locked").then_some(()));

    drop(lock);
    assert_eq!(send(&scene.gate, &[span(3, 0, "after")]).status(), 200);
    assert_eq!(trace(&scene.gate, TRACE).unwrap()["summary"]["spans"], 2);
}

#[test]
fn serve_starts_and_publishes_on_a_store_that_it_cannot_use() {
    let mut scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST]);
    let file = scene.gate.data_dir().join("spans.sqlite");
    for (number, (fault, why)) in FAULTS.into_iter().enumerate() {
        scene.gate.kill();
        ["sqlite", "sqlite-wal", "sqlite-shm"]
            .iter()
            .for_each(|end| _ = fs::remove_file(file.with_extension(end)));
        let _lasting = fault(&file);
        scene.gate.restart(&scene.github);
        verdicts_are_published(&scene, &format!("fault-{number}"));
        let reply = send(&scene.gate, &[span(1, 0, "refused")]);
        assert_eq!(reply.status(), 503);
        assert_has(&reply.text().unwrap(), why);
    }
    fs::remove_dir(file).unwrap();
    assert_eq!(send(&scene.gate, &[span(1, 0, "accepted without a restart")]).status(), 200);
}

#[test]
fn check_gives_its_verdict_on_a_store_that_it_cannot_use() {
    for (fault, why) in FAULTS {
        let project = changed(BROKEN);
        fs::create_dir(project.data_dir()).unwrap();
        let _lasting = fault(&project.data_dir().join("local-spans.sqlite"));
        project.check(&[]).is("fail").says(why);
    }
}

#[test]
fn check_prints_its_verdict_before_it_waits_for_an_export() {
    let (project, collector) = (changed(BETTER), Collector::start());
    let mut check = project.command(&["check", "--json"]);
    check.envs([(ENDPOINT, collector.url().as_str()), NO_TIMEOUT, ("MERGEGATE_EXPORT_WAIT", "1h")]);
    let mut check = check.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let export = collector.next();
    assert_eq!(export.headers["content-type"], "application/x-protobuf");
    let verdict = BufReader::new(check.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_has(&verdict, r#""verdict":"pass""#);
    assert!(export.is_waiting());
    drop(export);
    assert!(check.wait().unwrap().success());
}

#[test]
fn check_exits_with_its_verdict_while_the_endpoint_hangs_or_is_dead() {
    let (project, hanging) = (changed(BROKEN), Collector::start());
    // A port that is ours, and on which nothing listens.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let patient = ("MERGEGATE_EXPORT_WAIT", "1h");
    for (endpoint, settings, warning) in [
        (hanging.url(), &[NO_TIMEOUT][..], "did not answer"),
        (hanging.url(), &[(NO_TIMEOUT.0, "50"), patient], "spans are being dropped"),
        (format!("http://{}", dead.local_addr().unwrap()), &[NO_TIMEOUT, patient], "spans are being dropped"),
    ] {
        let mut check = project.command(&["check", "--json"]);
        Outcome::of(check.env(ENDPOINT, endpoint).envs(settings.iter().copied())).is("fail").says(warning);
    }
}

#[test]
fn check_takes_its_limits_from_the_settings_file_and_survives_a_bad_one() {
    let mut project = changed(BETTER);
    project.write(&[("../settings.toml", "spans_max_age = '1ns'")]);
    project.set_env("MERGEGATE_CONFIG", project.beside("settings.toml"));
    let runs = |project: &Project| local_spans(project).iter().filter(|span| span["kind"] == "run").count();
    project.check(&[]).is("pass");
    project.check(&[]).is("pass");
    assert_eq!(runs(&project), 1);
    project.set_env("MERGEGATE_SPANS_MAX_SIZE", "plenty");
    project.check(&[]).is("pass").says("the settings for spans are ignored: invalid value 'plenty'");
    assert_eq!(runs(&project), 2);
}

#[test]
fn several_checks_share_a_new_store() {
    let project = changed(BETTER);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| project.check(&[]).is("pass"));
        }
    });
    assert_eq!(local_spans(&project).iter().filter(|span| span["kind"] == "run").count(), 4);
}
