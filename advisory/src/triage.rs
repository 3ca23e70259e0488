//! From all that the judges said to the little that is worth a maintainer's time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mergegate_core::markdown::one_line;
use mergegate_core::{Digest, plain_text};
use mergegate_policy::{Answer, Item};

use crate::change::{Change, File};
use crate::config::Config;
use crate::finding::{Dropped, Finding, Place, Severity};
use crate::model::reply::RawFinding;
use crate::settings::Mask;
use crate::tool::{Diagnostic, MAX_SUGGESTION_BYTES};

const MAX_PER_JUDGE: usize = 200;
const MAX_QUOTED_LINES: usize = 30;
/// A tool's findings outside the diff are mostly older than the change.
const MAX_OUTSIDE_THE_DIFF: usize = 3;

/// Checks one judge's findings against the code.
pub(crate) struct Triage<'a> {
    pub(crate) judge: &'a str,
    pub(crate) change: &'a Change,
    pub(crate) mask: &'a Mask,
}

/// A finding with a place, before its text is cleaned.
struct Cited<'a> {
    file: &'a File,
    lines: (u32, u32),
    severity: Severity,
    rule: String,
    title: String,
    body: String,
    suggestion: Option<String>,
    /// What tells it from other findings on its line, in any later round.
    identity: String,
}

impl Triage<'_> {
    pub(crate) fn model_findings(&self, found: Vec<RawFinding>, dropped: &mut Dropped) -> Vec<Finding> {
        let cite = |raw: RawFinding| {
            let file = self.change.file(raw.path.trim_start_matches("./"))?;
            let line = u32::try_from(raw.line).ok()?;
            let (end_line, is_whole) = find_quote(file, line, &raw.quote)?;
            Some(Cited {
                file,
                lines: (line, end_line),
                severity: raw.severity,
                rule: raw.category,
                title: raw.title,
                body: raw.body,
                suggestion: raw.suggestion.filter(|suggestion| is_whole && !suggestion.trim().is_empty()),
                // A model words the same finding differently each time.
                identity: String::new(),
            })
        };
        self.keep(found.into_iter().map(cite), dropped)
    }

    pub(crate) fn diagnostics(&self, diagnostics: Vec<Diagnostic>, dropped: &mut Dropped) -> Vec<Finding> {
        let (mut inside, outside): (Vec<_>, Vec<_>) =
            diagnostics.into_iter().partition(|diagnostic| self.change.file(&diagnostic.path).is_some());
        dropped.elsewhere += outside.len();
        // Each costs a read of its line, so a flood is cut first, to those that would come first anyway.
        let is_shown = |one: &Diagnostic| {
            self.change.file(&one.path).is_some_and(|file| file.shows((one.line, one.line)))
        };
        inside.sort_by_cached_key(|one| (!is_shown(one), Reverse(one.severity)));
        dropped.excess += inside.drain(inside.len().min(5 * MAX_PER_JUDGE)..).count();
        let cite = |diagnostic: Diagnostic| {
            let file = self.change.file(&diagnostic.path)?;
            file.line(diagnostic.line)?;
            if let Some(snippet) = diagnostic.snippet.as_ref().filter(|snippet| !snippet.trim().is_empty()) {
                find_quote(file, diagnostic.line, snippet.trim().lines().next()?)?;
            }
            let own = (diagnostic.line, diagnostic.end_line.clamp(diagnostic.line, file.lines.len() as u32));
            let fix = diagnostic.fixed_lines(file);
            let fix = fix.filter(|(lines, _)| (lines.0..=lines.1).contains(&own.0) && file.shows(*lines));
            let (title, body) =
                diagnostic.message.trim().split_once('\n').unwrap_or((&diagnostic.message, ""));
            Some(Cited {
                file,
                lines: fix.as_ref().map_or(own, |(lines, _)| *lines),
                severity: diagnostic.severity,
                // Messages quote line numbers, which move.
                identity: format!("{} {}", diagnostic.rule, title.replace(char::is_numeric, "")),
                rule: diagnostic.rule.clone(),
                title: title.to_owned(),
                body: body.to_owned(),
                suggestion: fix.map(|(_, text)| text),
            })
        };
        self.keep(inside.into_iter().map(cite), dropped)
    }

    fn keep<'a>(
        &self,
        all: impl ExactSizeIterator<Item = Option<Cited<'a>>>,
        dropped: &mut Dropped,
    ) -> Vec<Finding> {
        let given = all.len();
        let mut cited: Vec<Cited<'_>> = all.flatten().collect();
        dropped.misquoted += given - cited.len();
        dropped.excess += cited.len().saturating_sub(MAX_PER_JUDGE);
        cited.sort_by_cached_key(|one| (!one.file.shows((one.lines.0, one.lines.0)), Reverse(one.severity)));
        cited.into_iter().take(MAX_PER_JUDGE).map(|cited| self.finding(cited)).collect()
    }

    fn finding(&self, cited: Cited<'_>) -> Finding {
        // Masked before it is cut, as no mask knows half a secret.
        let clean = |text: &str, limit| one_line(&(self.mask)(&plain_text(text)), limit);
        let Cited { file, lines: (line, end_line), .. } = cited;
        let is_whole = file.shows((line, end_line));
        let suggestion = cited.suggestion.map(|text| text.replace("\r\n", "\n")).filter(|text| {
            let same = text.lines().eq((line..=end_line).filter_map(|number| file.line(number)));
            !same && is_whole == file.shows((line, line)) && self.may_suggest(text)
        });
        let (title, body) = (clean(&cited.title, 300), clean(&cited.body, 1000));
        let (title, body) = if title.is_empty() { (one_line(&body, 300), title) } else { (title, body) };
        Finding {
            judges: vec![self.judge.to_owned()],
            severity: cited.severity,
            rule: clean(&cited.rule, 80),
            path: file.path.clone(),
            line,
            // GitHub refuses a comment that runs out of its hunk.
            end_line: if is_whole || suggestion.is_some() { end_line } else { line },
            title,
            body,
            suggestion,
            in_diff: file.shows((line, line)),
            fingerprint: fingerprint(file, line, &cited.identity),
            place: Place::Summary,
        }
    }

    /// A suggestion gets committed as it is, so one that would need cleaning is dropped.
    fn may_suggest(&self, text: &str) -> bool {
        let spaced = text.replace('\t', " ");
        text.len() <= MAX_SUGGESTION_BYTES
            && plain_text(&spaced) == spaced
            && !(self.mask)(text).contains("***")
            && !text.lines().any(|line| line.trim_start().to_lowercase().starts_with("/mergegate"))
    }
}

fn squeezed(code: &str) -> String {
    code.split_whitespace().collect()
}

/// The quote's last line, and whether it has its lines whole. Spacing does not matter.
fn find_quote(file: &File, line: u32, quote: &str) -> Option<(u32, bool)> {
    let quoted: Vec<String> = quote.trim().lines().map(squeezed).collect();
    if quoted.is_empty() || quoted.len() > MAX_QUOTED_LINES {
        return None;
    }
    let mut is_whole = true;
    for (offset, quoted) in (0..).zip(&quoted) {
        let number = line.checked_add(offset)?;
        let code = squeezed(file.line(number)?);
        // Models copy the listing's margin, and its mark for a line that is cut.
        let bare = quoted.strip_prefix(&number.to_string()).unwrap_or(quoted);
        let bare = bare.strip_prefix('+').unwrap_or(bare).trim_end_matches('…');
        if code != *quoted && code != bare {
            is_whole = false;
            if !code.contains(quoted) && (bare.is_empty() || !code.contains(bare)) {
                return None;
            }
        }
    }
    Some((line + quoted.len() as u32 - 1, is_whole))
}

/// Names the code and not its number. Equal lines are told apart by their order among those of the change.
fn fingerprint(file: &File, line: u32, identity: &str) -> String {
    let code = file.line(line).unwrap_or_default().trim();
    let is_twin = |other: &u32| {
        file.line(*other).map(str::trim) == Some(code)
            && file.added.contains(other) == file.added.contains(&line)
    };

    Digest::of(&(&file.path, squeezed(code), (1..line).filter(is_twin).count(), identity))[..16].to_owned()
}

/// Merges duplicates, orders the rest and gives each its place. `posted` holds earlier reviews' fingerprints.
pub(crate) fn arrange(mut found: Vec<Finding>, config: &Config, posted: &BTreeSet<String>) -> Vec<Finding> {
    found.sort_by_cached_key(|one| (Reverse(one.severity), !one.in_diff, one.path.clone(), one.line));
    let mut findings: Vec<Finding> = Vec::new();
    for mut finding in found {
        if posted.contains(&finding.fingerprint) {
            finding.place = Place::Repeated;
        }
        let Some(first) = findings.iter_mut().find(|first| is_duplicate(first, &finding)) else {
            findings.push(finding);
            continue;
        };
        finding.judges.retain(|judge| !first.judges.contains(judge));
        first.judges.append(&mut finding.judges);
        if finding.place == Place::Repeated {
            first.place = Place::Repeated;
        }
        if first.suggestion.is_none() && (first.line, first.end_line) == (finding.line, finding.end_line) {
            first.suggestion = finding.suggestion;
        }
    }
    let (mut comments, mut outside) = (config.max_comments, config.max_comments.min(MAX_OUTSIDE_THE_DIFF));
    for finding in
        findings.iter_mut().filter(|one| one.place != Place::Repeated && one.severity >= config.bar)
    {
        let (room, place) =
            if finding.in_diff { (&mut comments, Place::Comment) } else { (&mut outside, Place::Body) };
        if *room > 0 {
            *room -= 1;
            finding.place = place;
        }
    }
    findings
}

fn is_duplicate(a: &Finding, b: &Finding) -> bool {
    if a.line > b.end_line || b.line > a.end_line || a.path != b.path {
        return false;
    }
    let title = |finding: &Finding| Item { text: finding.title.clone(), category: String::new() };
    let reads_alike = || Answer { items: vec![title(a)], confidence: None }.score(&[title(b)]).matched > 0;
    let is_from_another_judge = b.judges.iter().any(|judge| !a.judges.contains(judge));
    a.title == b.title
        || (a.rule == b.rule && a.fingerprint == b.fingerprint)
        || (is_from_another_judge && reads_alike())
}

#[cfg(test)]
mod tests;
