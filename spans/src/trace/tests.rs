use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::samples::{gate, reported};

fn named(name: &str, id: u64, parent: u64) -> Span {
    reported(name, json!({})).at(1, id, parent)
}

fn trace(spans: Vec<Span>) -> Trace {
    Trace::new(Summary::default(), spans, false)
}

#[test]
fn late_orphaned_cyclic_and_duplicate_spans_all_have_a_row() {
    let spans = vec![
        named("second", 3, 1),
        named("first", 2, 1),
        named("first again", 2, 1),
        named("orphan", 4, 99),
        named("egg", 5, 6),
        named("hen", 6, 5),
        named("itself", 7, 7),
        named("late root", 1, 0),
    ];
    let expected = [
        "late root",
        "  first (duplicate)",
        "  first again (duplicate)",
        "  second",
        "orphan (orphan)",
        "egg (cycle)",
        "  hen",
        "itself (cycle)",
    ];
    assert_eq!(trace(spans).outline(), expected);
}

#[test]
fn a_sender_cannot_get_inside_the_gates_run() {
    let own = [gate("run", json!({})).at(1, 1, 0), gate("verify unit", json!({})).at(1, 2, 1)];
    let forged = [named("same id", 1, 0), named("inside", 3, 2)];
    let expected = ["same id (duplicate)", "run (duplicate)", "  verify unit", "inside (orphan)"];
    assert_eq!(trace([forged, own].concat()).outline(), expected);
}

#[test]
fn a_deep_chain_needs_no_stack() {
    let link = named("link", 1, 0);
    let rows = trace((1..=50_000).map(|id| link.clone().at(1, id, id - 1)).collect()).rows;
    assert_eq!((rows[0].descendants, rows[49_999].depth), (49_999, 49_999));
}

#[test]
fn a_tool_answers_the_latest_chat_with_its_id() {
    let call =
        |name: &str, call: &str, id| reported(name, json!({ "gen_ai.tool.call.id": call })).at(1, id, 0);
    let names =
        [("chat", "a"), ("execute_tool", "a"), ("chat", "a"), ("execute_tool", "b"), ("execute_tool", "a")];
    let rows = trace(names.iter().zip(1..).map(|((name, id), number)| call(name, id, number)).collect()).rows;
    assert_eq!(rows.iter().map(|row| row.asked_by).collect::<Vec<_>>(), [None, Some(0), None, None, Some(2)]);
    assert_eq!((&rows[0].calls, &rows[2].calls), (&vec![1], &vec![4]));
}

#[test]
fn attempts_keep_claims_apart_from_verdicts() {
    let run = |verdict: &str| json!({ "cicd.pipeline.run.id": "7", "mergegate.verdict": verdict });
    let spans = vec![
        gate("run", run("fail")).at(2, 2, 0),
        gate("verify unit", json!({ "error.type": "fail" })).at(2, 3, 2),
        gate("verify lint", json!({})).at(2, 4, 2),
        reported("run", run("pass")).at(1, 1, 0),
    ];
    let attempts = serde_json::to_value(trace(spans).attempts).unwrap();
    let said =
        |attempt: usize| ["verdict", "claimed", "run_id", "failed"].map(|key| attempts[attempt][key].clone());
    assert_eq!(said(0), [json!(null), json!("pass"), json!(null), json!([])]);
    assert_eq!(said(1), [json!("fail"), json!(null), json!("7"), json!(["verify unit"])]);
}

proptest! {
    #[test]
    fn any_ids_give_a_forest_of_every_span(ids in prop::collection::vec((1..12u64, 0..12u64, any::<bool>()), 0..24)) {
        let marks = json!({ "cicd.pipeline.run.id": "7", "vcs.ref.head.revision": "abc" });
        let kinds = [reported("x", marks.clone()), gate("x", marks)];
        let spans = ids.iter().map(|(id, parent, own)| kinds[usize::from(*own)].clone().at(1, *id, *parent));
        let rows = trace(spans.collect()).rows;
        prop_assert_eq!(rows.len(), ids.len());
        for (index, row) in rows.iter().enumerate() {
            let below = rows[index + 1..].iter().take_while(|later| later.depth > row.depth).count();
            prop_assert_eq!(row.descendants, below);
            prop_assert_eq!(row.parent, rows[..index].iter().rposition(|earlier| earlier.depth < row.depth));
        }
    }
}

impl Trace {
    pub(crate) fn outline(&self) -> Vec<String> {
        let line = |row: &Row| {
            let note = match row.placement {
                _ if row.duplicate => " (duplicate)".into(),
                Placement::Root | Placement::Child => String::new(),
                other => format!(" ({})", json!(other).as_str().unwrap()),
            };
            format!("{}{}{note}", "  ".repeat(row.depth), row.span.name)
        };
        self.rows.iter().map(line).collect()
    }
}
