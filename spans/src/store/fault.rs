//! What can be wrong with the store's file.

use rusqlite::ErrorCode;

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("is locked by another process")]
    Locked,
    #[error("is damaged; delete it to start afresh, which loses no verdict")]
    Damaged,
    #[error("has format {0}, from a newer mergegate; upgrade, or delete it")]
    TooNew(u32),
    #[error("cannot be used: it cannot be opened for writing")]
    CannotOpen,
    #[error("cannot be used: {0}")]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            Some(ErrorCode::CannotOpen) => Self::CannotOpen,
            _ => Self::Other(error.into()),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}
