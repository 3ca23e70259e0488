//! `mergegate serve`.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mergegate_tests::emulator::{NewPull, sign};
use mergegate_tests::harness::{Outcome, Scene, fixture, wait_for};
use mergegate_tests::nats::{Nats, WORKER_KEY};
use serde_json::Value;

use crate::measure::{change_one_file, medians, megabytes, milliseconds, oracles, project_of, row, timed};

const PROBOT: &str = "import { Server, Probot } from 'probot';
const { PORT, KEY, SECRET } = process.env;
const server = new Server({ host: '127.0.0.1', port: Number(PORT), webhookPath: '/webhook', loggingOptions: { level: 'silent' },
  Probot: Probot.defaults({ appId: 1, privateKey: KEY, secret: SECRET, baseUrl: 'http://127.0.0.1:9', logLevel: 'silent' }) });
await server.load((app) => app.on('pull_request', () => {}));
await server.start();";

/// Gives each delivery an id of its own.
const LOAD: &str = "wrk.method = 'POST'
wrk.body = io.open(os.getenv('BODY')):read('*a')
wrk.headers = { ['Host'] = '127.0.0.1', ['Content-Type'] = 'application/json', ['X-GitHub-Event'] = 'pull_request',
  ['X-Hub-Signature-256'] = os.getenv('SIGNATURE'), ['X-GitHub-Delivery'] = 'DELIVERY' }
local before, after = wrk.format():match('^(.-)DELIVERY(.*)$')
math.randomseed(os.time())
request = function() return before .. string.format('%08x-%08x-%08x', math.random(2^31), math.random(2^31), math.random(2^31)) .. after end";

/// One of GitHub's own examples, for an action that wakes the reconciler.
fn payload() -> String {
    let examples: Vec<Value> = serde_json::from_slice(
        &fs::read(fixture("node_modules/@octokit/webhooks-examples/api.github.com/index.json")).unwrap(),
    )
    .unwrap();
    let event = examples.iter().find(|event| event["name"] == "pull_request").unwrap();
    let fitting = event["examples"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|example| example["action"] == "opened" && example["installation"].is_object());
    fitting.map(Value::to_string).min_by_key(|body| body.len().abs_diff(24_000)).unwrap()
}

pub fn webhooks() {
    let scene = Scene::new(&oracles(1, "true"), &[]);
    let (secret, body) = (scene.github.webhook_secret(), payload());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut probot = Command::new("node");
    probot
        .args(["--input-type=module", "--eval", PROBOT])
        .current_dir(fixture("bench"))
        .stdout(Stdio::null());
    probot.envs([
        ("PORT", port.to_string()),
        ("KEY", scene.github.private_key_pem()),
        ("SECRET", secret.clone()),
    ]);
    let mut probot = probot.env("NODE_ENV", "production").spawn().unwrap();
    wait_for("Probot to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
    std::thread::sleep(Duration::from_secs(15));
    row(
        "`serve` at rest",
        megabytes(scene.gate.pid(), "VmRSS"),
        "Probot",
        megabytes(probot.id(), "VmRSS"),
        "MB",
    );

    scene.project.write(&[("../body.json", &body), ("../load.lua", LOAD)]);
    let answered = std::cell::Cell::new(0);
    let rate = |url: &str| {
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads", "1", "--connections", "32", "--duration", "5s", "--script"])
            .arg(scene.project.beside("load.lua"));
        wrk.arg(format!("{url}/webhook"))
            .env("BODY", scene.project.beside("body.json"))
            .env("SIGNATURE", sign(&secret, body.as_bytes()));
        let report = Outcome::of(&mut wrk).exits(0).stdout;
        assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
        let requests: u64 =
            report.split(" requests in").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        answered.set(answered.get() + if url == scene.gate.url() { requests } else { 0 });
        report.split("Requests/sec:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let [ours, theirs] =
        medians(3, [&mut || rate(scene.gate.url()), &mut || rate(&format!("http://127.0.0.1:{port}"))]);
    probot.kill().and_then(|()| probot.wait()).unwrap();
    let store = rusqlite::Connection::open(scene.gate.data_dir().join("gate.sqlite")).unwrap();
    assert!(
        store.query_row("SELECT count(*) FROM deliveries", [], |row| row.get::<_, u64>(0)).unwrap()
            >= answered.get()
    );
    row(
        &format!("Signed {} KB webhooks, 32 connections", (body.len() + 500) / 1000),
        ours,
        "Probot, with an empty handler",
        theirs,
        "/s",
    );
}

/// Pushes the checked-out commit, and times it from its webhooks to a green check.
fn time_to_verdict(scene: &Scene) -> f64 {
    scene.github.hold_webhooks();
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    std::thread::sleep(Duration::from_millis(300));
    milliseconds(|| {
        scene.github.release_webhooks();
        let started = Instant::now();
        while scene.checks(&head).first().is_none_or(|run| run.conclusion.is_none())
            && started.elapsed().as_secs() < 120
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        scene.concludes(&head, 1, "success");
    })
}

fn with_a_pull_request(scene: Scene) -> Scene {
    scene.repo.push(&scene.project.root(), "HEAD", "change");
    scene.repo.open_pull(NewPull::new("change"));
    scene
}

pub fn latency() {
    let project = project_of(200, &oracles(1, "true"));
    change_one_file(&project);
    let scene = with_a_pull_request(Scene::of(project, &[]));
    let [ours, check] = medians(
        20,
        [
            &mut || {
                change_one_file(&scene.project);
                time_to_verdict(&scene)
            },
            &mut || timed(&mut scene.project.command(&["check"])),
        ],
    );
    row(
        "Webhook to completed check on the emulator, one oracle",
        ours,
        "`check` on the same change",
        check,
        "ms",
    );
}

pub fn workers() {
    let nats = Nats::start();
    let project = project_of(200, &format!("unchecked = ['*.md']\n{}", oracles(40, "sleep 1")));
    // Nothing runs for the first head, which only opens the pull request.
    project.commit("Write notes", &[("notes.md", "")]);
    let scene = with_a_pull_request(Scene::of(
        project,
        &[("MERGEGATE_NATS_URL", &nats.url()), ("MERGEGATE_WORKER_KEY", WORKER_KEY)],
    ));
    let mut workers = Vec::new();
    let [one, four] = [1, 4].map(|count| {
        workers.resize_with(count, || nats.worker(&[]));
        std::thread::sleep(Duration::from_secs(2));
        change_one_file(&scene.project);
        time_to_verdict(&scene)
    });
    row("40 oracles that sleep 1 s, on 4 workers", four, "On 1 worker", one, "ms");
}
