//! Adds spans, with the marks and sums that search reads.

use std::collections::BTreeSet;

use rusqlite::{Connection, TransactionBehavior, params};
use sha2::{Digest, Sha256};

use super::fault::Result;
use super::links;
use crate::redact::Batch;
use crate::span::{CALLER, Kind, Origin, Span};
use crate::{dialects, traceparent};

/// What senders may put into one trace, so that it can still be loaded.
pub(super) const MOST_SPANS: usize = 50_000;
pub(super) const MOST_BYTES: usize = 128 << 20;

/// Two versions of one span count as one call, and their tokens once.
pub(super) const SUM_UP: &str = "
    UPDATE traces SET
    (start_ns, end_ns, spans, reported_spans, bytes, errors) = (
        SELECT min(nullif(start_ns, 0)), max(end_ns), count(), sum(reported), sum(octet_length(body)), sum(error)
        FROM spans WHERE trace = ?1),
    (input_tokens, output_tokens, cached_tokens, cost_usd, model_calls, judge_tokens) = (
        SELECT sum(input * reported), sum(output * reported), sum(cached * reported), sum(cost) FILTER (WHERE reported),
            count() FILTER (WHERE reported), sum(input + output) FILTER (WHERE NOT reported)
        FROM (
            SELECT reported, max(input_tokens) input, max(output_tokens) output, max(cached_tokens) cached, max(cost_usd) cost
            FROM spans WHERE trace = ?1 AND input_tokens NOT NULL GROUP BY span_id, reported)),
    tool_calls = (SELECT count(DISTINCT span_id) FROM spans WHERE trace = ?1 AND is_tool AND reported),
    (verdict, verdict_ns, work) = (
        SELECT verdict, start_ns, body -> 'attributes' FROM spans WHERE trace = ?1 AND verdict NOT NULL
        ORDER BY start_ns DESC LIMIT 1),
    (name, kind, service) = (
        SELECT body ->> 'name', body ->> 'kind', body ->> '$.resource.\"service.name\"' FROM spans WHERE rowid = (
            SELECT rowid FROM spans WHERE trace = ?1
            ORDER BY NOT is_root, is_root AND reported, start_ns, end_ns DESC LIMIT 1))
    WHERE id = ?1";

pub(super) fn insert(db: &mut Connection, batch: &mut Batch, now_ns: i64) -> Result<()> {
    let mut spans = std::mem::take(&mut batch.spans);
    spans.sort_by(|a, b| a.trace_id.cmp(&b.trace_id));
    let mut traces: Vec<&[Span]> = spans.chunk_by(|a, b| a.trace_id == b.trace_id).collect();
    traces.sort_by_cached_key(|spans| spans.iter().map(|span| span.start_ns).min());

    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for spans in traces {
        let mut upsert = db.prepare_cached(
            "INSERT INTO traces (trace_id, received_ns) VALUES (?1, ?2)
             ON CONFLICT DO UPDATE SET received_ns = ?2 RETURNING id, reported_spans, bytes",
        )?;
        let (trace, mut count, mut bytes): (i64, usize, usize) = upsert
            .query_row(params![spans.first().map(|span| &span.trace_id), now_ns], |row| row.try_into())?;
        let is_reported = spans.iter().any(|span| span.origin == Origin::Reported);
        if is_reported && !links::admit(&db, trace, count > 0, &batch.repositories)? {
            let why = "the trace belongs to other repositories than the token does";
            spans.iter().for_each(|_| batch.reject(why));
            continue;
        }
        let mut marks = BTreeSet::new();
        for span in spans {
            if span.origin == Origin::Reported && (count >= MOST_SPANS || bytes >= MOST_BYTES) {
                batch.reject("a trace may hold 50,000 spans and 128 MiB");
            } else if let Some(size) = insert_span(&db, trace, span)? {
                (count, bytes) = (count + 1, bytes + size);
                marks.extend(marks_of(span));
            }
        }
        let mut mark = db.prepare_cached(
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET repository_id = ?4 WHERE ?4 NOT NULL",
        )?;
        let may_link = marks.iter().any(|(kind, ..)| matches!(*kind, "caller" | "agent_id"));
        for (kind, value, repository_id) in marks {
            mark.execute(params![trace, kind, value, repository_id])?;
        }
        db.prepare_cached(SUM_UP)?.execute([trace])?;
        if may_link {
            links::to_callers(&db, trace)?;
        }
    }
    Ok(db.commit()?)
}

/// Returns its size, if it is new.
fn insert_span(db: &Connection, trace: i64, span: &Span) -> Result<Option<usize>> {
    // A `check` that exports to the `ui` of its own data folder would show twice.
    const SAME: &str =
        "FROM spans WHERE trace = ? AND span_id = ? AND reported = ? AND start_ns = ? AND end_ns = ?";
    let reported = span.origin == Origin::Reported;
    let echo = params![trace, span.span_id, !reported, span.start_ns, span.end_ns];
    if !reported {
        db.prepare_cached(&format!("DELETE {SAME}"))?.execute(echo)?;
    } else if db.prepare_cached(&format!("SELECT 1 {SAME}"))?.exists(echo)? {
        return Ok(None);
    }

    let body = serde_json::to_string(span)?;
    let digest = Sha256::digest(&body);
    let mut insert = db.prepare_cached(
        "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    )?;
    let added = insert.execute(params![
        trace,
        span.span_id,
        reported,
        &digest[..16],
        span.parent_span_id.is_none(),
        span.start_ns,
        span.end_ns,
        span.error,
        span.usage.map(|usage| usage.input_tokens),
        span.usage.map(|usage| usage.output_tokens),
        span.usage.map(|usage| usage.cached_tokens),
        span.usage.and_then(|usage| usage.cost_usd),
        span.verdict().filter(|_| span.kind == Kind::Run),
        body,
        span.kind == Kind::Tool,
    ])?;
    Ok((added > 0).then_some(body.len()))
}

fn marks_of(span: &Span) -> impl Iterator<Item = (&'static str, String, Option<i64>)> {
    let repository = span.own("mergegate.repository");
    let repository_id = span.own("mergegate.repository.id").and_then(|id| id.parse().ok());
    let revision = span.revision();
    let trailer = traceparent::of_trailer(span).filter(|_| span.can_be_grafted()).map(|(trace, _)| trace);
    let agent_ids = if span.origin == Origin::Reported { dialects::agent_ids(span) } else { Vec::new() };
    let ids = agent_ids.into_iter().map(|id| ("agent_id", Some(id)));
    let marks = [
        ("text", span.text("error.type").map(str::to_lowercase)),
        ("text", span.own("vcs.change.title").as_deref().map(str::to_lowercase)),
        ("text", span.own("mergegate.author").as_deref().map(str::to_lowercase)),
        ("pull", span.own("vcs.change.id")),
        ("text", Some(span.name.to_lowercase())),
        ("text", span.subject.as_deref().map(str::to_lowercase)),
        ("text", span.service().map(str::to_lowercase)),
        ("text", repository.as_deref().map(str::to_lowercase)),
        ("reported_revision", revision.clone().filter(|_| span.origin == Origin::Reported)),
        ("judged_revision", revision.clone().filter(|_| span.can_be_grafted())),
        ("revision", revision),
        ("caller", span.own(CALLER).filter(|_| span.can_be_grafted() && trailer.is_none())),
        ("trailer", trailer),
        ("run", span.run_id().filter(|_| span.kind == Kind::Run)),
    ];
    let marks = marks.into_iter().chain(ids).filter_map(|(kind, value)| Some((kind, value?, None)));
    marks.chain(repository.map(|name| ("repository", name, repository_id)))
}
