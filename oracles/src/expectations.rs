//! Puts the old and the new expectation beside each test of the base that fails. No verdict rests on this.

mod outline;
mod pairing;

use std::collections::BTreeMap;

use mergegate_core::text::decode;
use mergegate_core::{CauseKind, RepoPath, Revision, RuleId, file_name};
use mergegate_git::{GitError, Listing, Repository, Source};
use mergegate_policy::{JobId, TreeSpec};
use regex::regex;

use self::pairing::File;
use crate::assemble::assemble;
use crate::prepare::Prepared;
use crate::record::{Expectation, FailedTest};
use crate::verdict::Verdict;

const MOST_TESTS: usize = 20;
const MOST_FILES: usize = 200;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOTAL_BYTES: usize = 8 << 20;

/// A sealed run lists no failures, and so gets nothing. Nor does one whose files cannot be read.
pub(crate) async fn shown(mut verdict: Verdict, prepared: &Prepared) -> Verdict {
    let plan = prepared.plan();
    for (index, result) in verdict.record().results.clone().into_iter().enumerate() {
        let mut jobs = plan.jobs.iter().map(|planned| &planned.job).chain(&plan.spares);
        let head = jobs
            .clone()
            .find(|job| matches!(&job.id, JobId::Oracle(id) if result.rule == RuleId::base_tests(id)));
        // A rerun has its job's tree, and its log's name ends like that job's.
        let log = result.log.as_deref().unwrap_or_default();
        let ran = jobs.find(|job| job.id.rule() == result.rule && log.ends_with(&job.id.log_name()));
        let is_changed = result.cause == Some(CauseKind::ExpectationChanged) && !result.failures.is_empty();
        let Some((head, ran)) = head.zip(ran).filter(|_| is_changed) else { continue };
        let trees = [Revision::from(plan.base).into(), ran.tree.clone(), head.tree.clone()];
        let source = prepared.source.clone();
        match tokio::task::spawn_blocking(move || find(&source, &trees, &result.failures)).await {
            Ok(Ok(expectations)) => verdict.show_expectations(index, expectations),
            Ok(Err(error)) => tracing::warn!(%error, "could not read the changed tests"),
            Err(error) => tracing::warn!(%error, "could not compare the changed tests"),
        }
    }
    verdict
}

/// `trees` are the base's, the one in which the tests failed, and the one in which they passed.
fn find(
    source: &Source,
    trees: &[TreeSpec; 3],
    failures: &[FailedTest],
) -> Result<Vec<Option<Expectation>>, GitError> {
    let repo = source.open()?;
    let [base, ran, head] = trees.each_ref().map(|tree| assemble(&repo, tree));
    let sides = [base?, ran?, head?];
    let failures = failures.get(..MOST_TESTS).unwrap_or(failures);
    let named = || failures.iter().filter_map(|test| test.path.clone());
    let swapped = sides[1].differences(&sides[2]).into_iter().map(|path| RepoPath::from_git(&path));

    let (mut files, mut budget) = (BTreeMap::new(), MAX_TOTAL_BYTES);
    for path in named().chain(swapped.filter(|path| sides[1].has(path.as_bytes()))).take(MOST_FILES) {
        if !files.contains_key(&path) {
            let [base, ran, head] = sides.each_ref().map(|side| text(&repo, side, &path, &mut budget));
            if let (Some(base), Some(ran), Some(head)) = (base?, ran?, head?) {
                files.insert(path.clone(), File::new(path, base, &ran, &head));
            }
        }
    }
    let files: Vec<File> = files.into_values().collect();
    Ok(failures.iter().map(|test| pairing::pair(test, &places(test, &files), &files)).collect())
}

/// Empty where there is no file, and `None` for one that is no text or is too large.
fn text(
    repo: &Repository,
    side: &Listing,
    path: &str,
    budget: &mut usize,
) -> Result<Option<String>, GitError> {
    let Some(entry) = side.get(path.as_bytes()) else { return Ok(Some(String::new())) };
    if !entry.is_file() || side.size_of(repo, entry)? > MAX_FILE_BYTES.min(*budget) {
        return Ok(None);
    }
    let content = side.content(repo, entry)?;
    *budget = budget.saturating_sub(content.len());
    Ok((!content.contains(&0)).then(|| decode(&content).into_owned()))
}

/// The lines of `files` that its message names, in that order. The first may be in a helper, or in the code under test.
fn places<'f>(test: &FailedTest, files: &'f [File]) -> Vec<(&'f File, usize)> {
    let found =
        regex!(r"([\w./@+-]+\.\w+):([1-9][0-9]{0,6})").captures_iter(&test.message).filter_map(|found| {
            let printed = found[1].trim_start_matches("./");
            let ends_with =
                |long: &str, short: &str| long.strip_suffix(short).is_some_and(|it| it.ends_with('/'));
            let same_name = files.iter().filter(|file| file_name(&file.path) == file_name(printed));
            let inside = printed.split_once("/tree/").map_or(printed, |(_, inside)| inside);
            let mut endings = same_name.clone().filter(|file| ends_with(&file.path, inside));
            let only_ending = endings.next().filter(|_| endings.next().is_none());
            Some((
                same_name.clone().find(|file| file.path == inside).or(only_ending)?,
                found[2].parse().ok()?,
            ))
        });
    found.collect()
}
