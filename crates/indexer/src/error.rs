use std::io;
use std::path::{Path, PathBuf};

use skidway_bucket::BucketError;
use skidway_journal::{JournalError, QueueError};

/// Why a batch was not stored. None of it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AppendError {
    /// The disk is full, nearly full or failing. The indexer recovers by itself.
    #[error("{reason}; events are refused until this is mended")]
    Disk { reason: String },
    #[error("the indexing queue is full ({limit_bytes} bytes); retry once it drains")]
    QueueFull { limit_bytes: u32 },
    #[error("the indexer is shutting down")]
    ShuttingDown,
    #[error("there is no index {name:?}")]
    UnknownIndex { name: String },
    #[error("a batch of {bytes} bytes is over the limit of {limit_bytes}; send it in parts")]
    TooLarge { bytes: usize, limit_bytes: usize },
}

impl AppendError {
    /// Whether the same batch may be stored later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Disk { .. } | Self::QueueFull { .. } | Self::ShuttingDown)
    }
}

impl From<QueueError> for AppendError {
    fn from(error: QueueError) -> Self {
        match error {
            QueueError::Full { limit_bytes } => Self::QueueFull { limit_bytes },
            QueueError::Closed => Self::ShuttingDown,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {}: {cause}", .path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("cannot read {}: {cause}", .path.display())]
    Bucket { path: PathBuf, cause: BucketError },
    #[error("{} has format version {version}; use the release that wrote it", .path.display())]
    Version { path: PathBuf, version: u8 },
    #[error("{name:?} cannot be the name of an index")]
    IndexName { name: String },
    #[error("cannot encode a change to the catalogue: {0}")]
    Encode(serde_json::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("cannot draw a random id: {0}")]
    Random(getrandom::Error),
    #[error("{reason}; the journals are kept, and the next start recovers their events")]
    Unsealed { reason: String },
    #[error("the indexer has stopped")]
    Stopped,
}

pub(crate) fn failed_to(
    action: &'static str,
    path: &Path,
) -> impl FnOnce(io::Error) -> StorageError {
    move |cause| StorageError::Io { action, path: path.into(), cause }
}

pub(crate) fn unreadable(path: &Path) -> impl FnOnce(BucketError) -> StorageError {
    move |cause| StorageError::Bucket { path: path.into(), cause }
}
