//! The ways in which the local store can fail, sorted by what the daemon does about each.

use jitd_proto::profile::FORMAT;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A `Damaged` store is renamed and replaced. After any other error it is left as it is, and opened
/// again later.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it is locked by another process, and is left untouched")]
    Locked,
    #[error("it has format {0}, and this jitd reads up to {FORMAT}, so it is left untouched")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Other(String),
}

impl<E: Into<redb::Error>> From<E> for StoreError {
    fn from(error: E) -> StoreError {
        use redb::Error::*;
        match error.into() {
            DatabaseAlreadyOpen | LockProtocolMismatch => StoreError::Locked,
            Io(error)
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                StoreError::Damaged(error.to_string())
            }
            error @ (Corrupted(_) | UpgradeRequired(_) | TableTypeMismatch { .. }) => {
                StoreError::Damaged(error.to_string())
            }
            error => StoreError::Other(error.to_string()),
        }
    }
}

/// Runs `work`, and reports a panic as damage, because redb may panic on a corrupt file.
pub fn catch_corruption<T>(work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(StoreError::Damaged("reading it panicked".into())))
}
