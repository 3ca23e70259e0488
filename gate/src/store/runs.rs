use jiff::Timestamp;
use mergegate_core::{CommitId, Digest, Status};
use mergegate_oracles::{About, Proof, SavedRun};
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, Row, named_params};

use super::connection::{Store, execute, json, time};
use super::error::Result;
use super::ledger;
use crate::github::CheckKey;
use crate::ledger::Event;
use crate::search::has_words;

const MOST_AT_ONCE: u32 = 1000;

/// Every field that is set must match.
#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    pub repositories: Option<Vec<u64>>,
    pub id: Option<String>,
    pub head: Option<CommitId>,
    pub check: Option<String>,
    pub pull: Option<u64>,
    /// Only a commit's latest run can match.
    pub verdict: Option<Status>,
    /// The id of a task that it claims.
    pub task: Option<String>,
    /// As for [`is_found`](crate::is_found).
    pub text: Option<String>,
    /// Only runs older than the one with this id.
    pub before: Option<String>,
    pub limit: u32,
}

pub(super) fn read_row(row: &Row<'_>) -> Result<SavedRun> {
    let (repository, repository_id) = (row.get("repository")?, row.get("repository_id")?);
    let about = About { repository, repository_id, check: row.get("name")?, ..json(row, "about")? };
    let (id, finished_at) = (row.get("run")?, time(row.get("finished_at")?));
    Ok(SavedRun { id, finished_at, record: json(row, "record")?, about })
}

pub(super) fn add_search(db: &Connection) -> Result<()> {
    let search = |call: &mut Context<'_>| {
        let (typed, text, head): (String, String, String) = (call.get(0)?, call.get(1)?, call.get(2)?);
        Ok(has_words(&typed, &text, &head, call.get(3)?))
    };
    Ok(db.create_scalar_function("has_words", 4, FunctionFlags::SQLITE_DETERMINISTIC, search)?)
}

impl Store {
    /// Also enters it in the ledger. A run whose verdict changed before GitHub took it is replaced.
    pub(crate) async fn add_run(&self, run: SavedRun, basis: Digest) -> Result<()> {
        self.transact(move |db| {
            let SavedRun { id, finished_at, record, about } = &run;
            let (at, folder) = (finished_at.as_second(), format!("runs/{id}"));
            let (record_json, about_json) = (serde_json::to_string(record)?, serde_json::to_string(about)?);
            let About { repository_id, repository, check, .. } = about;
            let row =
                (repository_id, repository, &*record.head, check, at, folder, record_json, id, about_json);
            execute(db, "INSERT OR REPLACE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)?;
            let key = format!("verdict {id} {basis} {}", record.verdict);
            ledger::append(db, about.repository_id, &key, *finished_at, &Event::verdict(&run, Some(basis)))
        })
        .await
    }

    pub(crate) async fn add_proofs(&self, run: String, proofs: &[Proof]) -> Result<()> {
        let query = "UPDATE runs SET record = json_set(record, '$.proofs', json(?)) WHERE run = ?";
        self.execute(query, (serde_json::to_string(proofs)?, run)).await
    }

    /// Newest first.
    pub(crate) async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>> {
        self.transact(move |db| {
            let repositories = filter.repositories.as_ref().map(serde_json::to_string).transpose()?;
            let (verdict, pull) = (filter.verdict.map(|verdict| verdict.to_string()), filter.pull.map(u64::cast_signed));
            let has_text = "has_words(:text, concat_ws(' ', about ->> 'title', repository,
                                coalesce(about ->> 'author', about ->> '$.request.context.author.login'),
                                (SELECT group_concat(value ->> 'id', ' ') FROM json_each(record, '$.tasks'))), head, about ->> 'pull')";
            let has_verdict = "record ->> 'verdict' = :verdict AND NOT EXISTS (SELECT 1 FROM runs AS later
                                   WHERE later.head = runs.head AND later.id > runs.id AND +later.repository_id = runs.repository_id)";
            let has_task = "EXISTS (SELECT 1 FROM json_each(record, '$.tasks') WHERE value ->> 'id' = :task)";
            // An unset field is spelled out as such, so that the others can use their indexes.
            let conditions = [
                (":repositories", repositories.is_some(), "repository_id IN (SELECT value FROM json_each(:repositories))"),
                (":id", filter.id.is_some(), "run = :id"),
                (":head", filter.head.is_some(), "head = :head"),
                (":check", filter.check.is_some(), "name = :check"),
                (":pull", pull.is_some(), "about ->> 'pull' = :pull"),
                (":verdict", verdict.is_some(), has_verdict),
                (":task", filter.task.is_some(), has_task),
                (":text", filter.text.is_some(), has_text),
                (":before", filter.before.is_some(), "id < (SELECT id FROM runs WHERE run = :before)"),
            ];
            let conditions = conditions.map(|(name, is_set, sql)| if is_set { sql.into() } else { format!("{name} IS NULL") });
            let query = format!("SELECT * FROM runs WHERE {} ORDER BY id DESC LIMIT :limit", conditions.join(" AND "));
            let values = named_params! {
                ":repositories": repositories, ":id": filter.id, ":head": filter.head.as_deref(), ":check": filter.check, ":pull": pull,
                ":verdict": verdict, ":task": filter.task, ":text": filter.text, ":before": filter.before, ":limit": filter.limit.clamp(1, MOST_AT_ONCE),
            };
            db.prepare_cached(&query)?.query_and_then(values, read_row)?.collect()
        })
        .await
    }

    pub(crate) async fn withdraw_run(&self, id: String, now: Timestamp) -> Result<()> {
        let query = "UPDATE runs SET withdrawn_at = ? WHERE run = ? AND withdrawn_at IS NULL";
        self.execute(query, (now.as_second(), id)).await
    }

    pub(crate) async fn was_withdrawn_before(&self, id: String, time: Timestamp) -> Result<bool> {
        self.exists("SELECT 1 FROM runs WHERE run = ? AND withdrawn_at < ?", (id, time.as_second())).await
    }

    pub(crate) async fn latest_run(&self, repository_id: u64, key: &CheckKey) -> Result<Option<SavedRun>> {
        let (repositories, head, check) = (Some(vec![repository_id]), Some(key.head), Some(key.name.clone()));
        Ok(self.runs(RunFilter { repositories, head, check, limit: 1, ..RunFilter::default() }).await?.pop())
    }
}
