//! Gives each span one place in a forest, whatever its ids say.

use std::collections::HashMap;

use serde::Serialize;

use crate::span::{CALLER, Kind, Origin, REVISION, Span};
use crate::traceparent;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    Root,
    Child,
    /// Its parent has not arrived.
    Orphan,
    /// It was its own ancestor, and the loop is cut here.
    Cycle,
    ByTrailer,
    ByRevision,
    /// The agent has asked for this run, over MCP or by its stop hook.
    ByCaller,
}

/// The index of a span's parent, and why it is there.
type Place = (Option<usize>, Placement);

type ById<'a> = HashMap<(&'a str, &'a str, Origin), usize>;

/// One for each span. The spans are in order of their start.
pub(super) fn places(spans: &[Span]) -> Vec<Place> {
    let mut by_id = ById::with_capacity(spans.len());
    for (index, span) in spans.iter().enumerate() {
        by_id.entry((&span.trace_id, &span.span_id, span.origin)).or_insert(index);
    }
    let mut places: Vec<Place> = spans.iter().map(|span| stated_parent(span, &by_id)).collect();
    cut_cycles(&mut places);
    graft(&mut places, spans, &by_id);
    places
}

fn cut_cycles(places: &mut [Place]) {
    let mut reached_from = vec![None; places.len()];
    for start in 0..places.len() {
        let mut next = Some(start);
        while let Some(index) = next {
            if reached_from[index] == Some(start) {
                places[index] = (None, Placement::Cycle);
            }
            if reached_from[index].is_some() {
                break;
            }
            reached_from[index] = Some(start);
            next = places[index].0;
        }
    }
}

/// Puts the gate's runs below reported spans. Those have only reported ancestors, so no cycle can form.
fn graft(places: &mut [Place], spans: &[Span], by_id: &ById<'_>) {
    let reported = || spans.iter().enumerate().filter(|(_, span)| span.origin == Origin::Reported);
    let mut tops: HashMap<&str, usize> = HashMap::new();
    for (index, span) in reported().filter(|(index, _)| places[*index].0.is_none()) {
        tops.entry(&span.trace_id).or_insert(index);
    }

    let mut by_revision: HashMap<String, (Closeness, usize)> = HashMap::new();
    for (index, span) in reported() {
        let Some(revision) = span.revision() else { continue };
        let top = tops.get(&*span.trace_id).copied().unwrap_or(index);
        let caller = places[index].0.filter(|parent| spans[*parent].kind != Kind::Claim);
        let place = match span.kind {
            _ if !span.attributes.contains_key(REVISION) => (Closeness::Resource, top),
            Kind::Tool => (Closeness::Tool, index),
            Kind::Claim => caller.map_or((Closeness::Resource, top), |caller| (Closeness::Tool, caller)),
            _ => (Closeness::Span, index),
        };
        let best = by_revision.entry(revision).or_insert(place);
        if place.0 > best.0 {
            *best = place;
        }
    }

    let graftable = || spans.iter().enumerate().filter(|(_, span)| span.can_be_grafted());
    for (index, run) in graftable() {
        let Some((trace, span)) = traceparent::of_trailer(run) else { continue };
        if let Some(&place) = by_id.get(&(&*trace, &*span, Origin::Reported)).or(tops.get(&*trace)) {
            places[index] = (Some(place), Placement::ByTrailer);
            by_revision.extend(run.revision().map(|revision| (revision, (Closeness::Tool, place))));
        }
    }
    for (index, run) in graftable().filter(|(_, run)| run.own(CALLER).is_some()) {
        let is_around = |(_, span): &(usize, &Span)| {
            matches!(span.kind, Kind::Tool | Kind::Agent)
                && (span.start_ns..=span.end_ns).contains(&run.start_ns)
        };
        if let Some((place, _)) = reported().rfind(is_around).filter(|_| places[index].0.is_none()) {
            places[index] = (Some(place), Placement::ByCaller);
        }
    }
    for (index, run) in graftable() {
        let place = run.revision().and_then(|revision| by_revision.get(&revision));
        if let Some((_, place)) = place.filter(|_| places[index].0.is_none()) {
            places[index] = (Some(*place), Placement::ByRevision);
        }
    }
}

/// How well a span that names a revision says where in the agent's work the commit was made.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Closeness {
    Resource,
    Span,
    Tool,
}

/// A reported span is never shown inside one of the gate's, where it would look like part of its work.
fn stated_parent(span: &Span, by_id: &ById<'_>) -> Place {
    let Some(parent) = &span.parent_span_id else { return (None, Placement::Root) };
    let find = |origin: Origin| by_id.get(&(&*span.trace_id, &**parent, origin)).copied();
    match find(span.origin).or_else(|| find(Origin::Reported)) {
        Some(parent) => (Some(parent), Placement::Child),
        None => (None, Placement::Orphan),
    }
}
