use std::path::PathBuf;

use rusqlite::ErrorCode;

pub(super) type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another `mergegate serve` is using {}", .0.display())]
    InUse(PathBuf),
    #[error("the database has format {0}, from a newer mergegate; upgrade, or use another data folder")]
    TooNew(u32),
    #[error(
        "gate.sqlite is damaged: {0}. To restore, end `serve`, move the data folder away, and put a copy of \
         the newest `mergegate backup` in its place. With no backup, an empty folder starts afresh"
    )]
    Damaged(String),
    #[error(
        "gate.sqlite was removed, emptied or replaced while the gate ran, so nothing can be stored. End \
         `serve`, put a copy of the newest `mergegate backup` in the data folder's place, and start it again"
    )]
    Gone,
    #[error("the database: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the database holds a value that cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the data folder: {0}")]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}
