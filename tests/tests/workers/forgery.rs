//! Forged, copied and misplaced messages, sent to the test's own NATS server.

use std::path::Path;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Message, Subscriber};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use futures::{FutureExt, StreamExt};
use mergegate_git::Source;
use mergegate_oracles::{Assignment, Evidence, EvidenceKey, Executor, LocalExecutor};
use mergegate_policy::Job;
use mergegate_sandbox::{Limits, Sandbox, Secrets};
use mergegate_tests::harness::{UNIT_FAILS, assert_has, assert_lacks};
use mergegate_tests::nats::{NATS_PASSWORD, WORKER_KEY};
use mergegate_workers::protocol::{Call, Lease, Reply, Step, TICKETS};
use mergegate_workers::{CallError, Caller, Link, LinkSettings, Worker, WorkerSettings};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::workers::{Farm, PATIENT, WaitingJob, jobs_taken, slow_on_demand};

/// Has the NATS password, and not the worker key.
struct Bystander {
    client: Client,
    overheard: Subscriber,
    runtime: Runtime,
}

impl Bystander {
    fn of(farm: &Farm) -> Self {
        let runtime = Runtime::new().unwrap();
        let options = ConnectOptions::with_user_and_password("mergegate".into(), NATS_PASSWORD.into());
        let client = runtime.block_on(options.connect(farm.nats.address())).unwrap();
        let overheard = runtime.block_on(client.subscribe(">")).unwrap();
        let bystander = Self { client, overheard, runtime };
        bystander.catch_up();
        bystander
    }

    /// A round trip, after which the server has acted on all that was sent before.
    fn catch_up(&self) {
        self.runtime.block_on(self.client.request("$JS.API.INFO", "".into())).unwrap();
    }

    fn overheard(&mut self) -> Vec<Message> {
        self.catch_up();
        let next = || tokio::task::unconstrained(self.overheard.next()).now_or_never().flatten();
        std::iter::from_fn(next).collect()
    }

    fn next_ticket(&mut self) -> String {
        loop {
            let message = self.runtime.block_on(self.overheard.next()).unwrap();
            if let Some(ticket) = message.subject.strip_prefix(TICKETS) {
                return ticket.to_owned();
            }
        }
    }

    fn publish(&self, subject: &str, payload: &[u8]) {
        let (inbox, payload) = (self.client.new_inbox(), payload.to_vec().into());
        self.runtime.block_on(self.client.publish_with_reply(subject.to_owned(), inbox, payload)).unwrap();
    }
}

fn link_settings(farm: &Farm, version: &str) -> LinkSettings {
    let (address, key) = (farm.nats.url().parse().unwrap(), WORKER_KEY.parse().unwrap());
    LinkSettings { address, key, version: version.into(), name: "a-test".into() }
}

#[test]
fn someone_without_the_key_can_read_nothing_run_nothing_and_end_nothing() {
    let farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let mut bystander = Bystander::of(&farm);
    let stranger = farm.nats.worker(&[("MERGEGATE_WORKER_KEY", &"x".repeat(32))]);
    farm.gate_says("refused a message that is not sealed with MERGEGATE_WORKER_KEY");
    let worker = farm.worker();
    farm.concludes_once(&farm.open("honest", &[]), "success");
    let head = farm.open("change", &["slow"]);
    let job = WaitingJob::on(&worker);
    let idle = farm.worker();

    let overheard = bystander.overheard();
    let traffic: String = overheard.iter().map(|message| String::from_utf8_lossy(&message.payload)).collect();
    farm.scene.github.issued_tokens().iter().for_each(|token| assert_lacks(&traffic, &token.secret));
    assert_lacks(&traffic, "broken");
    let is_ours = |message: &&Message| {
        message.subject.starts_with("mergegate.") || message.subject.starts_with("_INBOX.")
    };
    for message in overheard.iter().filter(is_ours) {
        let altered: Vec<u8> = message.payload.iter().rev().copied().collect();
        for payload in [&message.payload[..], &altered, b""] {
            bystander.publish(&message.subject, payload);
        }
    }
    bystander.publish(&format!("{TICKETS}made-up"), br#"{"command":{"run":"true"}}"#);
    farm.gate_says("refused a replayed message");

    // This one is behind all those tickets in the queue.
    farm.concludes_once(&farm.open("last", &[]), "success");
    job.exit(1);
    assert_has(&farm.concludes_once(&head, UNIT_FAILS).title, "exit code 1");
    assert_eq!([&worker, &idle, &stranger].map(jobs_taken), [2, 1, 0]);
}

fn executor(data_dir: &Path) -> LocalExecutor {
    let size = ByteSize::gib(1);
    let limits = Limits { time: Duration::from_secs(60), memory: size, processes: 99, disk: size, log: size };
    LocalExecutor::new(Sandbox::none(limits, Secrets::default()), None, data_dir, 1)
}

async fn run_here(job: &Job, farm: &Farm) -> Evidence {
    let source = Source { git_dir: farm.scene.repo.git_dir(), identity: "a-test".into(), bundles_dir: None };
    let assignment = Assignment::new(job.clone(), source, CancellationToken::new());
    let data_dir = tempfile::tempdir().unwrap();
    executor(data_dir.path()).run(assignment).await.unwrap()
}

#[test]
fn evidence_counts_only_with_its_key_its_job_and_its_ticket() {
    let farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let mut bystander = Bystander::of(&farm);
    let runtime = Runtime::new().unwrap();
    let caller =
        Caller::new(runtime.block_on(Link::open(link_settings(&farm, env!("CARGO_PKG_VERSION")))).unwrap());
    let tell = |take: &Lease, step| runtime.block_on(caller.call(&Call::About(take.clone(), step))).unwrap();
    let mut claim = || {
        let mut tickets =
            std::iter::repeat_with(|| Lease { ticket: bystander.next_ticket(), id: "by-hand".into() });
        let order = |take| {
            if let Reply::Order(order) = tell(&take, Step::Claim) { Some((take, order.job)) } else { None }
        };
        tickets.find_map(order).unwrap()
    };
    let answer = |take: &Lease, signed: &[u8]| tell(take, Step::Answer(BASE64_STANDARD.encode(signed)));
    let key = EvidenceKey::new(WORKER_KEY.as_bytes());

    let honest = farm.open("honest", &[]);
    let (first, job) = claim();
    let pass = runtime.block_on(run_here(&job, &farm));
    let accepted = pass.to_signed(&key, &first.ticket);
    assert!(matches!(answer(&first, &accepted), Reply::Over));
    let run = farm.concludes_once(&honest, "success");

    farm.scene.repo.rerequest_check_run(run.id);
    let (rerun, same_job) = claim();
    assert_eq!(same_job, job);
    let broken = farm.open("broken", &["broken"]);
    let (other, _) = claim();
    for (take, signed) in [
        (&rerun, accepted.clone()),
        (&rerun, pass.to_signed(&EvidenceKey::new(b"another key"), &rerun.ticket)),
        (&other, accepted),
        (&other, pass.to_signed(&key, &other.ticket)),
    ] {
        assert!(matches!(answer(take, &signed), Reply::Refused(_)));
    }
    assert_eq!(farm.scene.gate.log().matches("refused evidence").count(), 4);
    let unclaimed = Lease { id: "another".into(), ..rerun.clone() };
    assert!(matches!(tell(&unclaimed, Step::AskForToken), Reply::Taken));
    assert!(matches!(tell(&first, Step::AskForToken), Reply::Over));
    let Reply::Token { password, .. } = tell(&rerun, Step::AskForToken) else { panic!("no token") };
    let token = farm.scene.github.issued_tokens().into_iter().find(|token| token.secret == password).unwrap();
    assert_eq!(token.repository_ids, Some(vec![farm.scene.repo.id()]));
    assert!(token.permissions.keys().eq(["contents", "metadata"]) && token.permissions["contents"] == "read");

    for take in [&rerun, &other] {
        tell(take, Step::HandBack);
    }
    let worker = farm.worker();
    farm.concludes_once(&broken, UNIT_FAILS);
    farm.scene.concludes(&honest, 2, "success");
    assert_eq!(jobs_taken(&worker), 2);
}

#[test]
fn a_worker_of_another_version_is_refused_and_both_sides_say_why() {
    let farm = Farm::new(&slow_on_demand(), &[("MERGEGATE_WORKER_WAIT", "1s")]);
    farm.gate_says("connected to NATS");
    let folder = tempfile::tempdir().unwrap();
    let (executor, data_dir) = (executor(folder.path()), folder.path().into());
    let settings = WorkerSettings { executor, slots: 1, data_dir, max_data: ByteSize::gib(1) };
    let ended = Runtime::new().unwrap().block_on(async {
        let link = Link::open(link_settings(&farm, "0.0.1")).await.unwrap();
        Worker::run(link, settings, tokio::time::sleep(Duration::from_secs(240))).await
    });
    assert_eq!(
        ended,
        Err(CallError::OtherVersion { gate: env!("CARGO_PKG_VERSION").into(), own: "0.0.1".into() })
    );
    farm.open("change", &[]);
    farm.gate_says("one was refused because it is mergegate 0.0.1");
}
