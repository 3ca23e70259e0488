//! How time and memory grow with the work, and the first fetch of a large repository.

use std::process::Command;

use mergegate_tests::emulator::{GitHub, NewPull};
use mergegate_tests::harness::{ADMIN_TOKEN, Outcome, Project, Scene, wait_for};
use reqwest::Method;
use serde_json::{Value, json};

use crate::measure::{
    change_one_file, medians, megabytes, milliseconds, oracles, project_of, row, through, timed,
};

/// Milliseconds, and peak megabytes.
type Cost = (f64, f64);
type Measure = fn(usize) -> Cost;

const TURNS: usize = 3;

pub fn tenfold() {
    let works: [(&str, usize, Measure); 5] = [
        ("open pull requests, from a start to the last verdict", 50, backlog),
        ("files, `check` on a one-file change", 5_000, files),
        ("tests in a report, `check`", 10_000, tests),
        ("items in one list of a new source file, `check`", 5_000, items),
        ("spans in a trace, sent and read back", 1_000, spans),
    ];
    for (work, size, measure) in works {
        // In turns, since a shared machine's speed drifts from one minute to the next.
        let turns = [(); TURNS].map(|()| (measure(size), measure(size * 10)));
        let (small, large) = (middle(turns.map(|turn| turn.0)), middle(turns.map(|turn| turn.1)));
        let (work, beside) = (format!("{size} {work}"), size * 10);
        row(&work, small.0, &beside.to_string(), large.0, "ms");
        row("Its peak memory", small.1, &beside.to_string(), large.1, "MB");
    }
}

fn middle(mut costs: [Cost; TURNS]) -> Cost {
    costs.sort_by(|one, other| one.0.total_cmp(&other.0));
    costs[TURNS / 2]
}

fn backlog(count: usize) -> Cost {
    // On github.com, the limit on new checks would set the pace.
    let mut scene = Scene::on(GitHub::start_enterprise(), Project::new(&oracles(1, "true"), &[]), &[]);
    scene.gate.kill();
    scene.github.hold_webhooks();
    let heads: Vec<String> = (0..count)
        .map(|index| scene.open(NewPull::new(&format!("change-{index}")), &[("file", &index.to_string())]).1)
        .collect();
    // Or the gate's writes would queue behind those that made the pull requests.
    Outcome::of(&mut Command::new("sync")).exits(0);
    let time = milliseconds(|| {
        scene.gate.restart(&scene.github);
        heads.iter().for_each(|head| drop(scene.shows(head, "mergegate", "success")));
    });
    (time, megabytes(scene.gate.pid(), "VmHWM"))
}

fn cost_of_check(project: &Project) -> Cost {
    let mut peak = 0.0;
    let [time] = medians(
        9,
        [&mut || {
            change_one_file(project);
            let mut command = through("/usr/bin/time", &["--format", "%M"], &project.command(&["check"]));
            milliseconds(|| {
                peak =
                    Outcome::of(&mut command).exits(0).stderr.lines().last().unwrap().parse::<f64>().unwrap()
                        * 1024.0
                        / 1e6
            })
        }],
    );
    (time, peak)
}

fn files(count: usize) -> Cost {
    cost_of_check(&project_of(count, &oracles(1, "true")))
}

fn items(count: usize) -> Cost {
    let project = project_of(1, "[[oracle]]\nid = 'unit'\nrun = 'true'\nsources = ['*.py']");
    let items: String = (0..count).map(|number| format!("'n{number}',\n")).collect();
    project.commit("Add a table", &[("table.py", &format!("NAMES = [\n{items}]\n"))]);
    cost_of_check(&project)
}

fn tests(count: usize) -> Cost {
    let run = format!(
        "(echo \"<testsuite>\"; seq -f \"<testcase classname='suite' name='test_%.0f'/>\" {count}; echo \"</testsuite>\") >report.xml"
    );
    cost_of_check(&project_of(
        1,
        &format!("[[oracle]]\nid = 'unit'\nreport = 'report.xml'\nrun = '''{run}'''"),
    ))
}

fn spans(count: usize) -> Cost {
    let scene =
        Scene::of(Project::new(&oracles(1, "true"), &[]), &[("MERGEGATE_INGEST_TOKEN", "for-the-benchmark")]);
    let [time] = medians(
        9,
        [&mut || {
            let trace = uuid::Uuid::new_v4().simple().to_string();
            let span = |index: usize| {
                json!({ "traceId": trace, "spanId": format!("{index:016x}"), "parentSpanId": format!("{:016x}", index / 10), "name": "execute_tool read",
                    "startTimeUnixNano": 1_800_000_000_000_000_000 + index * 1000, "endTimeUnixNano": 1_800_000_000_000_000_900 + index * 1000 })
            };
            let body = json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": (1..=count).map(span).collect::<Vec<Value>>() }] }] }).to_string();
            let send = scene
                .gate
                .request(Method::POST, "/v1/traces")
                .bearer_auth("for-the-benchmark")
                .header("content-type", "application/json")
                .body(body);
            let read =
                scene.gate.request(Method::GET, &format!("/api/traces/{trace}")).bearer_auth(ADMIN_TOKEN);
            milliseconds(|| {
                send.send().unwrap().error_for_status().unwrap();
                assert!(
                    read.send().unwrap().error_for_status().unwrap().bytes().unwrap().len() > count * 100
                );
            })
        }],
    );
    (time, megabytes(scene.gate.pid(), "VmHWM"))
}

/// `LARGE_REPOSITORY` names a clone to use in place of 50,000 made-up files, which have no history.
pub fn first_fetch() {
    let policy = format!("unchecked = ['*']\n{}", oracles(1, "true"));
    let clone_of = std::env::var("LARGE_REPOSITORY").ok();
    let project = project_of(if clone_of.is_some() { 1 } else { 50_000 }, &policy);
    if let Some(path) = clone_of {
        project.git(&["fetch", &path, "HEAD"]);
        project.git(&["merge", "--strategy=ours", "--allow-unrelated-histories", "--no-edit", "FETCH_HEAD"]);
        project.git(&["branch", "--force", "main"]);
    }
    let mut scene = Scene::of(project, &[]);
    scene.gate.kill();
    scene.repo.set_private(false);
    Outcome::of(Command::new("git").arg("--git-dir").arg(scene.repo.git_dir()).args(["gc", "--quiet"]))
        .exits(0);
    change_one_file(&scene.project);
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    scene.repo.open_pull(NewPull::new("change"));
    let (url, clone) = (scene.repo.clone_url(), scene.project.beside("clone"));
    let [ours, theirs] = medians(
        1,
        [
            &mut || {
                let checks = scene.checks(&head).len();
                std::fs::remove_dir_all(scene.gate.data_dir()).unwrap();
                let time = milliseconds(|| {
                    scene.gate.restart(&scene.github);
                    wait_for("the verdict", || scene.checks(&head).get(checks)?.conclusion.clone());
                });
                scene.gate.kill();
                time
            },
            &mut || {
                let time = timed(
                    Command::new("git")
                        .args(["clone", "--quiet", "--bare", &url])
                        .arg(&clone)
                        .env("no_proxy", "127.0.0.1"),
                );
                std::fs::remove_dir_all(&clone).unwrap();
                time
            },
        ],
    );
    row(
        "The first verdict on a large repository: the fetch, and no oracle",
        ours,
        "`git clone --bare`",
        theirs,
        "ms",
    );
}
