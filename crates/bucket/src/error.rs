use std::io;

use skidway_event::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum BucketError {
    #[error("cannot read the bucket: {0}")]
    Io(#[from] io::Error),
    #[error("the bucket is damaged: {0}")]
    Damaged(&'static str),
    #[error("the bucket has format version {found}, and this release reads only up to {known}")]
    NewerFormat { found: u32, known: u32 },
}

impl From<Malformed> for BucketError {
    fn from(fault: Malformed) -> Self {
        Self::Damaged(fault.0)
    }
}

pub(crate) type Result<T> = std::result::Result<T, BucketError>;

/// Checksums catch accidents; this keeps a reader in bounds whatever the file holds.
pub(crate) fn ensure(holds: bool, fault: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(BucketError::Damaged(fault)) }
}
