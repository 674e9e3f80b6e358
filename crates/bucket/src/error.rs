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

impl BucketError {
    /// For a read inside a bucket that has opened. There, `EIO` is how a bad sector shows, or a
    /// flipped bit under a file system with checksums of its own.
    pub(crate) fn inside(self) -> Self {
        const EIO: i32 = 5;
        match self {
            Self::Io(cause) if cause.raw_os_error() == Some(EIO) => {
                Self::Damaged("the disk cannot read part of it")
            }
            other => other,
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, BucketError>;

/// Checksums catch accidents; this keeps a reader in bounds whatever the file holds.
pub(crate) fn ensure(holds: bool, fault: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(BucketError::Damaged(fault)) }
}
