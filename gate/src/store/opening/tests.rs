use mergegate_core::CommitId;
use serde_json::json;

use super::*;
use crate::github::CheckKey;
use crate::ledger::Event;
use crate::store::RunFilter;

/// Puts real ids in the place of the short words that stand for them.
fn with_ids(rows: &str) -> String {
    let head = CommitId::NONE;
    rows.replace("'head'", &format!("'{head}'"))
        .replace(r#":"head""#, &format!(r#":"{head}""#))
        .replace(r#":"base""#, &format!(r#":"{}""#, "b".repeat(40)))
        .replace("'basis'", &format!("'{}'", "c".repeat(64)))
}

#[test]
fn a_second_server_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let _first = Store::open(dir.path()).unwrap();
    assert!(matches!(Store::open(dir.path()), Err(StoreError::InUse(_))));
}

#[test]
fn a_newer_format_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    Connection::open(dir.path().join(FILE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(Store::open(dir.path()), Err(StoreError::TooNew(99))));
}

#[tokio::test]
async fn checks_that_are_in_doubt_lose_their_basis_at_the_next_start() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    let row = "INSERT INTO checks VALUES (7, 'head', 'mergegate', 'external', 5, 'completed', 0, 'basis', 0, NULL, NULL)";
    let row = with_ids(row);
    store.transact(move |db| Ok(db.execute(&row, [])?)).await.unwrap();
    store.doubt_checks();
    drop(store);
    let key = CheckKey { head: CommitId::NONE, name: "mergegate".into() };
    assert_eq!(Store::open(dir.path()).unwrap().check(7, key).await.unwrap().unwrap().basis, None);
    assert!(!dir.path().join(IN_DOUBT).exists());
}

/// Rows as the first format's gate wrote them.
const FIRST_ROWS: &str = r#"
    INSERT INTO checks VALUES (7, 'head', 'mergegate', 'external', 5, 'completed', 0, 'basis', 0, NULL);
    INSERT INTO runs VALUES (1, 7, 'acme/widget', 'head', 'mergegate', 100, 'runs/head-Ab3', '{"schema":1,"verdict":"hold",
        "head":"head","base":"base","policy":"abc","results":[{"id":"unit","status":"pass","rule":"oracle.unit",
        "reason":"passed","duration_ms":3,"reused":false}],"tasks":[],"held":[],"notes":[]}');
    INSERT INTO runs SELECT 2, 7, repository, 'other', name, 300, NULL, record FROM runs;
    INSERT INTO decisions VALUES (1, 7, 'approval', 'review 9', 3, 'head', 200, '{"kind":"approval","via":"review",
        "source":"review 9","who":"maintainer","why":"","pull":3,"head":"head","oracle":null,"items":["key"]}');
    INSERT INTO task_results VALUES (1, 7, 'feature', 3, 'head', 'false_success', 1, 100);
    INSERT INTO reruns VALUES (7, 'head', 2);
"#;

#[tokio::test]
async fn every_earlier_format_opens_whole_and_its_ledger_cannot_be_changed() {
    for format in 1..=MIGRATIONS.len() {
        let dir = tempfile::tempdir().unwrap();
        let mut old = Connection::open(dir.path().join(FILE)).unwrap();
        old.pragma_update(None, "journal_mode", "WAL").unwrap();
        let writing = old.transaction().unwrap();
        MIGRATIONS[0](&writing).unwrap();
        writing.execute_batch(&with_ids(FIRST_ROWS)).unwrap();
        MIGRATIONS[1..format].iter().for_each(|migration| migration(&writing).unwrap());
        writing.pragma_update(None, "user_version", format as u32).unwrap();
        writing.commit().unwrap();

        let store = Store::open(dir.path()).unwrap();
        let runs = store.runs(RunFilter { limit: 9, ..RunFilter::default() }).await.unwrap();
        assert_eq!(runs.iter().map(|run| run.id.as_str()).collect::<Vec<_>>(), ["run-2", "head-Ab3"]);
        assert_eq!((runs[1].about.repository.as_str(), runs[1].record.results.len()), ("acme/widget", 1));
        let check =
            store.check(7, CheckKey { head: CommitId::NONE, name: "mergegate".into() }).await.unwrap();
        assert_eq!(check.unwrap().run_id, Some(5));
        assert_eq!(store.decisions_on(7, 3, CommitId::NONE).await.unwrap()[0].who, "maintainer");
        assert_eq!(store.failed_claims(7, 3).await.unwrap().len(), 1);
        assert_eq!(store.reruns(7, CommitId::NONE).await.unwrap(), 2);
        assert_eq!(json!(store.modes(7).await.unwrap()), json!({ "": false }));
        assert_eq!(store.review_commit(9).await.unwrap(), None);
        let ledger = store.ledger(Some(7), Timestamp::default(), 0, 9).await.unwrap();
        let events: Vec<&Event> = ledger.iter().map(|entry| &entry.event).collect();
        assert!(
            matches!(events[..], [Event::Verdict(_), Event::Approval(_), Event::Verdict(_)]),
            "{events:?}"
        );

        for change in ["DELETE FROM ledger", "UPDATE ledger SET at = 0"] {
            assert!(old.execute(change, []).unwrap_err().to_string().contains("append-only"));
        }
    }
}
