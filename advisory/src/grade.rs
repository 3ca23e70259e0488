//! Grades a judge blind: it is shown each case's diff as it would be a pull request, and never the key.

mod cases;

use std::collections::BTreeSet;
use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Repository, Signature, Time};
use mergegate_core::CommitId;
use mergegate_policy::{Answer, Item, Score};
use serde::Serialize;

pub use self::cases::{Case, Cases, Defect};
use crate::config::{Config, Judge};
use crate::finding::{Advice, Finding, Severity};
use crate::panel::Panel;
use crate::subject::{ReadError, Subject};

/// A finding that spans more lines points at nothing but its first.
const WIDEST_FINDING: u32 = 6;

#[derive(Debug, Clone, Serialize)]
pub struct Grade {
    pub case: String,
    #[serde(flatten)]
    pub score: Score,
    /// Findings that triage dropped, which a maintainer would never see.
    pub misquoted: usize,
    /// Why the judge gave no answer. That counts as silence.
    pub note: Option<String>,
}

impl Grade {
    /// Counts are pooled, so a clean diff gives no credit for silence. The confidence is the mean.
    pub fn total(grades: &[Self]) -> Score {
        let sum = |part: fn(&Score) -> usize| grades.iter().map(|grade| part(&grade.score)).sum::<usize>();
        let (matched, missed, extra) =
            (sum(|score| score.matched), sum(|score| score.missed), sum(|score| score.extra));
        let stated: Vec<f64> = grades.iter().filter_map(|grade| grade.score.confidence).collect();
        Score {
            matched,
            missed,
            extra,
            score: matched as f64 / (matched + missed + extra).max(1) as f64,
            confidence: (!stated.is_empty()).then(|| stated.iter().sum::<f64>() / stated.len() as f64),
        }
    }
}

impl Panel {
    /// `subject` is the change that [`Case::commit`] made.
    pub async fn grade(&self, judge: &Judge, case: &Case, subject: &Subject) -> Result<Grade, ReadError> {
        let advice = self.advise(subject, &Config::of(vec![judge.clone()]), &BTreeSet::new()).await?;
        let detail = advice.judges.iter().find_map(|judge| judge.detail.as_ref());
        let note = advice.notes.first().filter(|_| !advice.has_an_answer());
        let note = note.map(|note| detail.map_or(note.clone(), |detail| format!("{note} {detail}")));
        let (score, misquoted) = (score(case, &advice), advice.dropped.misquoted);
        Ok(Grade { case: case.id.clone(), score, misquoted, note })
    }
}

/// A finding stands for the defect that it points at, so that its wording does not matter.
fn score(case: &Case, advice: &Advice) -> Score {
    let is_a_tool = advice.judges.iter().all(|judge| judge.model.is_none());
    let points_at = |finding: &Finding, defect: &Defect| {
        let last =
            if finding.end_line - finding.line < WIDEST_FINDING { finding.end_line } else { finding.line };
        defect.lines.iter().any(|line| (finding.line..=last).contains(line))
            && (is_a_tool || defect.categories.contains(&finding.rule))
    };
    let item = |defect: Option<usize>| Item { text: "defect".to_owned(), category: format!("{defect:?}") };
    let claimed = advice.findings.iter().filter(|finding| finding.severity > Severity::Nit);
    let items =
        claimed.map(|finding| item(case.defects.iter().position(|defect| points_at(finding, defect))));
    let confidence = advice.judges.iter().find_map(|judge| judge.confidence);
    let key: Vec<Item> = (0..case.defects.len()).map(|index| item(Some(index))).collect();
    Answer { items: items.collect(), confidence }.score(&key)
}

impl Case {
    /// Makes a repository in `folder`. Returns a base and a head that hold the case's file, and nothing else of it.
    pub fn commit(&self, folder: &Path) -> Result<[CommitId; 2], git2::Error> {
        let repo = Repository::init_bare(folder)?;
        let author = Signature::new("mergegate", "mergegate@localhost", &Time::new(0, 0))?;
        let empty = repo.find_tree(repo.treebuilder(None)?.write()?)?;
        let commit = |text: &str, parents: &[&git2::Commit<'_>]| {
            let mut tree = TreeUpdateBuilder::new();
            if !text.is_empty() {
                tree.upsert(self.path.as_str(), repo.blob(text.as_bytes())?, FileMode::Blob);
            }
            let tree = repo.find_tree(tree.create_updated(&repo, &empty)?)?;
            repo.find_commit(repo.commit(None, &author, &author, "Change", &tree, parents)?)
        };
        let base = commit(&self.before, &[])?;
        let head = commit(&self.after, &[&base])?;
        Ok([base.id(), head.id()].map(|id| id.to_string().parse().expect("libgit2 is built for SHA-1 alone")))
    }
}
