//! Jobs on workers, while nothing goes wrong.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{ADMIN_TOKEN, Project, assert_has, assert_lacks, wait_for};
use mergegate_tests::nats::{NATS_PASSWORD, Nats, WORKER_KEY};
use reqwest::Method;

use crate::workers::{
    Farm, PATIENT, QUICK, WAITS, WaitingJob, files_with, jobs_taken, oracle, slow_on_demand,
};

#[test]
fn workers_share_the_jobs_and_each_takes_only_what_it_has_slots_for() {
    let farm =
        Farm::new(&["a", "b", "c"].map(|id| oracle(id, &format!("echo {id}; {WAITS}"))).concat(), &[PATIENT]);
    let workers = [farm.worker(), farm.worker()];
    let head = farm.open("change", &[]);
    let jobs = workers.each_ref().map(WaitingJob::on);
    assert_eq!(workers.each_ref().map(jobs_taken), [1, 1]);

    jobs[1].exit(0);
    WaitingJob::on(&workers[1]).exit(7);
    jobs[0].exit(0);
    // The three are queued at once, so any of them can be the one that had to wait.
    let log = workers[1].log();
    let (last, _) = log.rsplit_once(" job=").and_then(|(_, rest)| rest.split_once(' ')).unwrap();
    farm.concludes_once(&head, &format!("fail: {last}: exit code 7"));
    assert_eq!(workers.each_ref().map(jobs_taken), [1, 2]);
}

#[test]
fn no_secret_reaches_a_sandbox_a_log_a_workers_disk_or_the_stream() {
    let nats = Nats::start();
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("worker.toml");
    std::fs::write(&config, format!("nats_url = '{}'\nworker_key = '{WORKER_KEY}'\n", nats.url())).unwrap();
    // A command that prints a secret shows that logs are masked; turned round, that it could not find one.
    let look = format!("env | rev; (cat {} || true) | rev; echo looked", config.display());
    let print = format!("echo {WORKER_KEY} {NATS_PASSWORD}").replace("the-", "t''he-");
    let policy = format!(
        "[setup]\nrun = '({look}) > seen 2>&1'\n{}",
        oracle("unit", &format!("cat seen; {look}; {print} ."))
    );
    let farm = Farm::on(nats, Project::new(&policy, &[]), &[("MERGEGATE_LOG", "trace")]);
    let worker =
        farm.nats.worker(&[("MERGEGATE_CONFIG", config.to_str().unwrap()), ("MERGEGATE_LOG", "trace")]);
    let head = farm.open("change", &[]);
    let run = farm.concludes_once(&head, "success");

    let log = farm.scene.gate.data_dir().join(format!("runs/{}/oracle-unit.log", run.external_id));
    let log = wait_for("the log", || std::fs::read_to_string(&log).ok().filter(|log| log.ends_with(".\n")));
    assert_eq!((log.matches("looked").count(), log.lines().last()), (2, Some("*** *** .")), "{log}");
    let tokens = farm.scene.github.issued_tokens();
    for secret in tokens.iter().map(|token| token.secret.as_str()).chain([WORKER_KEY, NATS_PASSWORD]) {
        assert_lacks(&log, &secret.chars().rev().collect::<String>());
        assert_lacks(&farm.scene.gate.log(), secret);
        assert_eq!(files_with(secret, worker.dir()) + &files_with(secret, &farm.nats.store()), "");
    }
    assert_ne!(files_with("mergegate.tickets.", &farm.nats.store()), "");
    assert_eq!(files_with("looked", &farm.nats.store()) + &files_with("SQLite format", worker.dir()), "");

    let fetches =
        farm.scene.github.requests().into_iter().filter(|request| request.path.contains("git-upload-pack"));
    let rights: Vec<_> = fetches.filter_map(|fetch| fetch.permissions).collect();
    assert!(
        rights.len() > 1 && rights.iter().all(|rights| rights.keys().eq(["contents", "metadata"])),
        "{rights:?}"
    );
}

#[test]
fn a_log_comes_back_live_and_jobs_and_evidence_may_be_larger_than_a_message() {
    let report = "seq 20000 | sed 's/.*/<testcase name=\"a-test-with-a-long-name-&\"><\\/testcase>/'";
    let run = format!(
        "printf '\\033[32mso far\\033[0m\\n'; ({WAITS}); seq 30000 | sed 's/$/ is a line of a long log/'; \
         (echo '<testsuite>'; {report}; echo '</testsuite>') > report.xml"
    );
    // In JSON, each quote takes two bytes.
    let env: String = (0..6).map(|number| format!("env.V{number} = '{}'\n", "\"".repeat(100_000))).collect();
    let policy = format!("{}report = 'report.xml'\nbase_tests = false\n{env}", oracle("unit", &run));
    let farm = Farm::new(&policy, &[PATIENT]);
    let worker = farm.worker();
    let head = farm.open("change", &[]);
    let job = WaitingJob::on(&worker);
    let id = farm.scene.reaches(&head, 1, "in_progress").external_id;
    let page = || {
        let request = farm.scene.gate.request(Method::GET, &format!("/runs/{id}/logs/oracle-unit.log"));
        request.bearer_auth(ADMIN_TOKEN).send().unwrap().text().unwrap()
    };
    wait_for("the live log", || page().contains("so far").then_some(()));

    job.exit(0);
    assert_has(&farm.concludes_once(&head, "success").summary, "20000 tests passed");
    let saved = farm.scene.gate.data_dir().join(format!("runs/{id}/oracle-unit.log.ansi"));
    let log =
        wait_for("the log", || std::fs::read_to_string(&saved).ok().filter(|log| log.contains("\n30000 is")));
    assert!(log.starts_with("\x1b[32mso far") && log.lines().count() == 30_002);
}

#[test]
fn a_cancelled_job_stops_on_its_worker_or_never_starts() {
    let farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let worker = farm.worker();
    let (running, _) = farm.scene.open(NewPull::new("running"), &[("slow", "1")]);
    let job = WaitingJob::on(&worker);
    let (queued, head) = farm.scene.open(NewPull::new("queued"), &[("slow", "2")]);
    farm.queues(&head);

    farm.scene.repo.close_pull(queued);
    farm.scene.concludes(&head, 1, "cancelled");
    farm.scene.repo.close_pull(running);
    job.stops();
    farm.concludes_once(&farm.open("next", &[]), "success");
    assert_eq!(jobs_taken(&worker), 2);
}

#[test]
fn a_flood_from_one_repository_lets_another_in_between() {
    let flood: String =
        (0..24).map(|number| oracle(&format!("o{number}"), &format!("echo {number}"))).collect();
    let farm = Farm::new(&flood, &[]);
    let flooding = farm.open("flood", &[]);
    farm.queues(&flooding);

    let (other, project) =
        (farm.scene.github.create_repo("acme/quiet"), Project::new(&oracle("quiet", QUICK), &[]));
    other.push(&project.root(), "main", "main");
    project.commit("Change", &[("file", "")]);
    let head = other.push(&project.root(), "HEAD", "change");
    other.open_pull(NewPull::new("change"));
    farm.queues(&head);

    let worker = farm.worker();
    farm.concludes_once(&flooding, "success");
    let log = worker.says("job=quiet");
    let ahead = log.split_once("job=quiet").unwrap().0.matches("job=o").count();
    assert!(ahead < 16, "{log}");
}

#[test]
fn sealed_jobs_stay_on_the_gate_and_get_their_layer_there() {
    let policy = format!("[setup]\nrun = 'echo built > layer'\n{}", oracle("unit", "cat layer"));
    let task = (".mergegate/tasks/t.toml", "title = 't'\nverification_cmd = 'sh hidden.sh'\n");
    let farm = Farm::on(Nats::start(), Project::new(&policy, &[task]), &[]);
    farm.scene.project.git(&["checkout", "main"]);
    farm.scene.project.write(&[("../bundle/hidden.sh", "cat layer feature # zanzibar")]);
    farm.scene.admin(&["seal", "t", "../bundle"]).exits(0);
    farm.scene.land(&[]);

    let worker = farm.worker();
    let (_, head) = farm.scene.open(NewPull::new("change").body("Task: t"), &[("feature", "")]);
    farm.concludes_once(&head, "success");
    assert_eq!(
        wait_for("the record", || farm.scene.gate.runs(&head).pop())["tasks"][0]["outcome"],
        "verified_outcome"
    );
    assert_has(&worker.log(), "job=unit");
    assert_lacks(&worker.log(), "job=task");
    assert_eq!(files_with("zanzibar", worker.dir()), "");
}

#[test]
fn a_repository_with_submodules_needs_no_worker() {
    let farm = Farm::new(&oracle("unit", "cat library/part"), &[]);
    let (library, source) =
        (farm.scene.github.create_repo("acme/library"), Project::new("", &[("part", "")]));
    library.set_private(false);
    let pin = library.push(&source.root(), "main", "main");

    let project = &farm.scene.project;
    std::fs::create_dir(project.root().join("library")).unwrap();
    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pin},library")]);
    let declared = format!("[submodule \"library\"]\npath = library\nurl = {}\n", library.clone_url());
    project.commit("Add a submodule", &[(".gitmodules", &declared)]);
    let head = farm.scene.repo.push(&project.root(), "HEAD", "change");
    farm.scene.repo.open_pull(NewPull::new("change"));
    farm.concludes_once(&head, "success");
}
