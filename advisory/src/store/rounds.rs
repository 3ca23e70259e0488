use std::collections::HashMap;
use std::fmt;

use mergegate_core::CommitId;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use super::{MIGRATIONS, Store, StoreError};
use crate::finding::Advice;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoundState {
    Judging,
    /// The advice is not on GitHub yet.
    Judged,
    Done,
    /// Its head went first. It does not count as the round of a writer's pull request.
    Superseded,
}

impl fmt::Display for RoundState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub struct Round {
    pub state: RoundState,
    pub advice: Advice,
}

/// A round that is new, or taken up again after a restart or a failure.
pub(crate) struct Begun {
    pub(crate) id: u64,
    pub(crate) attempts: u32,
    pub(crate) advice: Option<Advice>,
}

/// The newest requests that a pull request's rounds were for. 0 stands for none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Served {
    /// `None` until a round is done.
    pub(crate) done: Option<u64>,
    /// Superseded rounds count too.
    pub(crate) ended: u64,
}

fn advice_of(json: Option<String>) -> Result<Option<Advice>, StoreError> {
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

impl Store {
    /// By pull request.
    pub(crate) async fn served(&self, repository: u64) -> Result<HashMap<u64, Served>, StoreError> {
        self.transact(move |db| {
            // A write that changes nothing, so that a file that cannot be written shows before any round starts.
            db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            let mut served = db.prepare(
                "SELECT pull, max(asked) FILTER (WHERE state = 'done'), max(asked) FROM rounds
                WHERE repository = ?1 AND state IN ('done', 'superseded') GROUP BY pull",
            )?;
            let served = served.query_map([repository], |row| {
                Ok((row.get(0)?, Served { done: row.get(1)?, ended: row.get(2)? }))
            })?;
            Ok(served.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub(crate) async fn begin(
        &self,
        repository: u64,
        pull: u64,
        head: CommitId,
        asked: u64,
    ) -> Result<Begun, StoreError> {
        self.transact(move |db| {
            const UNFINISHED: &str = "repository = ?1 AND pull = ?2 AND state IN ('judging', 'judged')";
            let key = (repository, pull, head.as_str(), asked);
            let supersede = format!(
                "UPDATE rounds SET state = 'superseded' WHERE {UNFINISHED} AND (head, asked) != (?3, ?4)"
            );
            db.execute(&supersede, key)?;
            let resume = format!(
                "UPDATE rounds SET attempts = attempts + 1 WHERE {UNFINISHED} RETURNING id, attempts, advice"
            );
            let start = "INSERT INTO rounds (repository, pull, head, asked, state, attempts)
                VALUES (?1, ?2, ?3, ?4, 'judging', 1) RETURNING id, attempts, advice";
            let resumed = db.query_row(&resume, (repository, pull), |row| row.try_into()).optional()?;
            let (id, attempts, advice) =
                resumed.map_or_else(|| db.query_row(start, key, |row| row.try_into()), Ok)?;
            Ok(Begun { id, attempts, advice: advice_of(advice)? })
        })
        .await
    }

    pub(crate) async fn advance(
        &self,
        round: u64,
        state: RoundState,
        advice: Option<&Advice>,
    ) -> Result<(), StoreError> {
        let values = (round, state.to_string(), advice.map(serde_json::to_string).transpose()?);
        let set = "UPDATE rounds SET state = ?2, advice = coalesce(?3, advice) WHERE id = ?1";
        self.transact(move |db| Ok(db.execute(set, values).map(drop)?)).await
    }

    /// The newest on that head.
    pub(crate) async fn round(&self, repository: u64, head: &str) -> Result<Option<Round>, StoreError> {
        if !self.path.exists() {
            return Ok(None);
        }
        let key = (repository, head.to_owned());
        let newest = "SELECT state, advice FROM rounds WHERE repository = ?1 AND head = ?2 ORDER BY id DESC";
        let row = self.transact(move |db| Ok(db.query_row(newest, key, |row| row.try_into()).optional()?));
        let Some((state, advice)): Option<(String, _)> = row.await? else { return Ok(None) };
        Ok(Some(Round {
            state: serde_json::from_value(state.into())?,
            advice: advice_of(advice)?.unwrap_or_default(),
        }))
    }
}
