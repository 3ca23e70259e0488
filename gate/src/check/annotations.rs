//! Failing tests, as annotations on the files that they name.

use mergegate_core::markdown::one_line;
use mergegate_core::plain_text;
use mergegate_oracles::Record;
use mergegate_policy::POLICY_FILE;
use serde_json::{Value, json};

/// GitHub's limit for one request.
const MOST_IN_A_REQUEST: usize = 50;
const MOST: usize = 200;

/// A test that names no tracked file is put on the policy, since GitHub needs a path.
pub(super) fn batches(record: &Record) -> Vec<Vec<Value>> {
    let blocking = record.results.iter().filter(|result| result.status.blocks());
    let annotations = blocking.flat_map(|result| result.failures.iter().map(move |failure| (result, failure))).take(MOST).map(|(result, failure)| {
        let line = failure.line.unwrap_or(1);
        json!({
            "path": failure.path.as_deref().unwrap_or(POLICY_FILE),
            "start_line": line,
            "end_line": line,
            "annotation_level": "failure",
            "title": one_line(&failure.id, 200),
            "message": format!("Failed under {}.\n\n{}", one_line(&result.rule, 200), plain_text(failure.message.as_bytes())),
        })
    });
    annotations.collect::<Vec<_>>().chunks(MOST_IN_A_REQUEST).map(<[Value]>::to_vec).collect()
}
