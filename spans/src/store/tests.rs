use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::redact::Content;
use crate::samples::{gate, reported, span_id, trace_id};
use crate::span::{REVISION, RUN_ID, Span, TRAILER};
use crate::trace::{Repository, Summary};

const ROOMY: Retention = Retention { age: Duration::MAX, bytes: u64::MAX, content: Content::Withhold };

pub struct Fixture {
    pub store: Store,
    dir: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        Self { store: Store::new(dir.path().join("spans.sqlite"), ROOMY), dir }
    }

    fn add(&self, spans: impl IntoIterator<Item = Span>) -> Batch {
        let batch =
            Batch { spans: spans.into_iter().collect(), repositories: [42].into(), ..Batch::default() };
        self.store.insert(batch, Origin::Gate).unwrap()
    }

    /// The run's id is the number of its trace.
    fn run(&self, trace: u64, revision: &str, verdict: &str, mut more: Value) {
        let words = json!({ RUN_ID: trace, REVISION: revision, "mergegate.verdict": verdict });
        more.as_object_mut().unwrap().extend(words.as_object().unwrap().clone());
        let verify = Span { error: verdict == "fail", ..gate("verify unit", json!({})) };
        self.add([
            gate(&format!("run {trace}"), more).at(trace, trace, 0),
            verify.at(trace, trace + 1, trace),
        ]);
    }

    async fn trace(&self, trace: u64) -> Trace {
        self.store.trace(&trace_id(trace)).await.unwrap().unwrap()
    }

    async fn find(&self, query: Query) -> Vec<u64> {
        let found = self.store.search(query).await.unwrap().traces;
        found.iter().map(|trace| u64::from_str_radix(&trace.trace_id, 16).unwrap()).collect()
    }
}

fn widget() -> Value {
    json!({ "mergegate.repository": "acme/widget", "mergegate.repository.id": "42" })
}

/// An agent, its runs 10 and 20, advice 30, a delivery 40, and an unrelated run 50.
fn a_loop() -> Fixture {
    let fixture = Fixture::new();
    let tokens = json!({ "gen_ai.usage.input_tokens": 50, "gen_ai.usage.cost": 0.25, "model": "Small-1" });
    fixture.add([
        reported("invoke_agent", tokens.clone()).at(1, 1, 0),
        reported("chat", tokens.clone()).at(1, 2, 1),
        reported("execute_tool push", json!({ REVISION: "AAA1" })).at(1, 3, 1),
        reported("chat", tokens).at(1, 4, 1),
        reported("execute_tool commit", json!({})).at(1, 5, 1),
    ]);
    fixture.run(10, "aaa1", "fail", widget());
    let mut with_trailer = widget();
    with_trailer[TRAILER] = format!("00-{}-{}-00", trace_id(1), span_id(5)).into();
    fixture.run(20, "bbb2", "pass", with_trailer);
    fixture.add([gate("advice", json!({ REVISION: "bbb2" })).at(30, 30, 0)]);
    fixture.add([gate("delivery", json!({ REVISION: "bbb2" })).at(40, 40, 0)]);
    fixture.run(50, "ccc3", "pass", json!({ "mergegate.repository": "acme/other", TRAILER: "nonsense" }));
    fixture
}

#[tokio::test]
async fn the_loop_reads_the_same_from_either_side() {
    let fixture = a_loop();
    let expected = [
        "invoke_agent",
        "  chat",
        "  execute_tool push",
        "    run 10 (by_revision)",
        "      verify unit",
        "  chat",
        "  execute_tool commit",
        "    run 20 (by_trailer)",
        "      verify unit",
        "    advice (by_revision)",
    ];
    for side in [1, 10, 20] {
        let trace = fixture.trace(side).await;
        assert_eq!(trace.outline(), expected);
        let verdicts: Vec<_> =
            trace.attempts.iter().map(|attempt| attempt.verdict.as_deref().unwrap()).collect();
        assert_eq!(verdicts, ["fail", "pass"]);
        let Summary { name, spans, errors, usage, verdict, repositories, .. } = trace.summary;
        assert_eq!((name.as_str(), spans, errors, verdict.as_deref()), ("invoke_agent", 10, 1, Some("pass")));
        assert_eq!((usage.input_tokens, usage.cost_usd), (100, Some(0.5)));
        assert_eq!(repositories, [Repository { id: Some(42), name: "acme/widget".into() }]);
    }
    assert_eq!(fixture.trace(50).await.outline(), ["run 50", "  verify unit"]);
    assert_eq!(fixture.store.trace_of_run("20").await.unwrap(), Some(trace_id(20)));
}

#[tokio::test]
async fn a_summary_names_every_repository_that_opening_it_shows_and_none_that_a_sender_names() {
    let fixture = a_loop();
    fixture
        .add([reported("x", json!({ REVISION: "ccc3" })).at(1, 6, 1), reported("x", widget()).at(60, 1, 0)]);
    let mut found = fixture.store.search(Query::default()).await.unwrap().traces;
    found.extend(
        fixture.store.search(Query { origin: Some(Origin::Gate), ..Query::default() }).await.unwrap().traces,
    );
    for summary in &found {
        let opened = fixture.store.trace(&summary.trace_id).await.unwrap().unwrap();
        assert_eq!(summary.repositories, opened.summary.repositories);
    }
    let seen = found.iter().map(|summary| (summary.repositories.len(), summary.verdict.as_deref()));
    let expected = [
        (0, None),
        (0, None),
        (2, Some("pass")),
        (2, Some("pass")),
        (0, None),
        (2, Some("pass")),
        (2, Some("pass")),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn search_filters_and_pages() {
    let fixture = a_loop();
    let text = |text: &str| Query { text: text.into(), ..Query::default() };
    for (query, expected) in [
        (Query::default(), &[50, 30, 1][..]),
        (text("small PUSH"), &[1]),
        (text("verify widget"), &[1]),
        (text("ccc"), &[50]),
        (text(&trace_id(10)), &[1]),
        (text("% ' $ ?1"), &[]),
        (Query { repository: "Acme/Widget".into(), ..Query::default() }, &[1]),
        (Query { deliveries: true, ..Query::default() }, &[50, 40, 30, 1]),
        (Query { errors_only: true, ..Query::default() }, &[1]),
        (Query { origin: Some(Origin::Reported), ..Query::default() }, &[1]),
        (Query { origin: Some(Origin::Gate), ..Query::default() }, &[50, 30, 20, 10]),
    ] {
        assert_eq!(fixture.find(query.clone()).await, expected, "{query:?}");
    }
    let first = fixture.store.search(Query { limit: 1, ..Query::default() }).await.unwrap();
    let rest = Query { limit: 2, before: first.next, ..Query::default() };
    assert_eq!(fixture.find(rest.clone()).await, [30, 1]);
    assert_eq!(fixture.store.search(rest).await.unwrap().next, None);
}

#[tokio::test]
async fn resends_and_echoes_are_stored_once_and_versions_count_their_tokens_once() {
    let fixture = Fixture::new();
    let chat = |name: &str| reported(name, json!({ "input_tokens": 5 })).at(1, 1, 0);
    let (own, echo) = (gate("own", json!({})), reported("echo", json!({})));
    fixture.add([chat("chat"), chat("chat"), echo.clone().at(1, 2, 0), own.clone().at(1, 3, 0)]);
    fixture.add([chat("chat"), chat("chat again"), own.at(1, 2, 0), echo.at(1, 3, 0)]);
    let trace = fixture.trace(1).await;
    assert_eq!(trace.outline(), ["chat (duplicate)", "chat again (duplicate)", "own", "own"]);
    assert_eq!((trace.summary.spans, trace.summary.usage.input_tokens), (4, 5));
}

#[tokio::test]
async fn a_full_trace_refuses_senders_and_still_takes_the_gates_spans() {
    let fixture = Fixture::new();
    fixture.add([reported("x", json!({})).at(1, 1, 0)]);
    let db = open(&fixture.store.path).unwrap();
    db.execute("UPDATE traces SET reported_spans = ?", [write::MOST_SPANS]).unwrap();
    let batch = fixture.add([reported("y", json!({})).at(1, 2, 0), gate("own", json!({})).at(1, 3, 0)]);
    assert_eq!((batch.rejected, fixture.trace(1).await.outline()), (1, vec!["x".into(), "own".into()]));
}

#[tokio::test]
async fn quiet_traces_go_when_they_are_old() {
    let mut fixture = a_loop();
    fixture.store.retention.age = Duration::from_secs(3600);
    let db = open(&fixture.store.path).unwrap();
    db.execute("UPDATE traces SET received_ns = received_ns - 3601000000000 WHERE id < 4", []).unwrap();
    fixture.add([reported("late", json!({})).at(1, 9, 1)]);
    assert_eq!(fixture.find(Query::default()).await, [50, 30, 1]);
    assert_eq!(fixture.trace(1).await.rows.len(), 6);
}

#[tokio::test]
async fn the_oldest_go_when_the_file_is_full() {
    let mut fixture = Fixture::new();
    fixture.store.retention.bytes = 200_000;
    let span = reported("x", json!({}));
    for trace in 1..=20 {
        fixture.add((1..=50).map(|id| span.clone().at(trace, id, 0)));
    }
    let left = fixture.find(Query::default()).await;
    assert!(left.starts_with(&[20, 19]) && !left.contains(&10), "{left:?}");
    let Fixture { store, dir } = fixture;
    drop(store);
    assert!(dir.path().join("spans.sqlite").metadata().unwrap().len() <= 200_000);
}

#[tokio::test]
async fn a_deleted_file_is_made_again() {
    let fixture = a_loop();
    std::fs::remove_file(&fixture.store.path).unwrap();
    assert_eq!(fixture.find(Query::default()).await, [0; 0]);
    fixture.add([reported("x", json!({})).at(7, 1, 0)]);
    assert_eq!(fixture.find(Query::default()).await, [7]);
}
