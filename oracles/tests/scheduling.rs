//! The executor is a seam: what comes through it, or fails to, cannot make a pass.

use std::sync::Mutex;

use async_trait::async_trait;
use git2::{Repository, Signature};
use mergegate_core::Status;
use mergegate_git::Source;
use mergegate_oracles::{Assignment, Evidence, Executor, Request, evaluate, prepare};
use tokio_util::sync::CancellationToken;

/// Takes every job, and is never heard from again.
#[derive(Default)]
struct Silent(Mutex<Vec<CancellationToken>>);

#[async_trait]
impl Executor for Silent {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        assignment.report_start();
        self.0.lock().unwrap().push(assignment.cancel);
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn fault_08_a_job_that_never_reports_ends_in_an_error_that_names_it() {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repository::init(dir.path()).unwrap();
    std::fs::create_dir(dir.path().join(".mergegate")).unwrap();
    std::fs::write(
        dir.path().join(".mergegate/policy.toml"),
        "version = 1\noracle = [{ id = 'unit', run = 'true' }]",
    )
    .unwrap();
    let mut index = repo.index().unwrap();
    index.add_all(["*"], Default::default(), None).unwrap();
    let (author, tree) = (
        Signature::now("test", "test@example.com").unwrap(),
        repo.find_tree(index.write_tree().unwrap()).unwrap(),
    );
    let commit =
        repo.commit(None, &author, &author, "Start", &tree, &[]).unwrap().to_string().parse().unwrap();

    let source = Source { git_dir: repo.path().to_owned(), identity: "test".into(), bundles_dir: None };
    let request = Request::new(commit, commit, commit, mergegate_policy::Context::of_branch());
    let executor = Silent::default();
    let verdict =
        evaluate(&prepare(&source, &request).unwrap(), &executor, &CancellationToken::new(), &|_| {}).await;

    assert_eq!(verdict.status(), Status::Error);
    assert_eq!(verdict.record().results[0].reason, "`unit` never reported a result");
    assert!(executor.0.lock().unwrap()[0].is_cancelled());
}
