//! Blocking file I/O. Nothing is durable until its file, and the folder that names it, are synced.

use std::io;

/// An open file. It stays readable after it is removed or renamed.
pub trait File: Send + Sync {
    /// Fills `buffer` from `offset`, or fails.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes` at `offset`, or fails with any part of them written.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Makes earlier writes durable. After a failure they are lost, whatever a retry says.
    fn sync(&self) -> io::Result<()>;

    fn size(&self) -> io::Result<u64>;

    fn truncate(&self, size: u64) -> io::Result<()>;
}
