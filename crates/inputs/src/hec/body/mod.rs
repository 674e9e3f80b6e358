//! From the connection to plain text, in bounded memory and off the async threads if it is big.

mod budget;
mod buffer;
mod decompress;
mod upload;

use std::sync::Arc;

pub use budget::{Budget, Reservation};
pub use buffer::{Buffer, SizeLimit};
use decompress::Compression;
use hyper::HeaderMap;
use tokio::sync::Semaphore;
pub use upload::{RequestBody, Upload};

use super::reply::{Code, Reply};

/// Text up to this size holds an async thread for well under a millisecond.
const INLINE_BYTES: usize = 256 << 10;

/// A compressed body above this size seldom expands to less than [`INLINE_BYTES`].
const INLINE_COMPRESSED_BYTES: usize = INLINE_BYTES / 16;

pub struct BodyReader {
    pub budget: Arc<Budget>,
    /// One per core. This also bounds the decompressors' windows, which the budget does not see.
    workers: Arc<Semaphore>,
}

impl BodyReader {
    pub fn new(memory_bytes: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { budget: Budget::new(memory_bytes), workers: Arc::new(Semaphore::new(cores)) }
    }

    /// Reads and decompresses a body, and gives it to `parse`.
    pub async fn read<T: Send + 'static>(
        &self,
        upload: &mut Upload<impl RequestBody>,
        headers: &HeaderMap,
        limit: SizeLimit,
        parse: impl FnOnce(Buffer) -> Result<T, Reply> + Send + 'static,
    ) -> Result<T, Reply> {
        let compression = Compression::of(headers)?;
        let body = upload.read(&self.budget, limit).await?;
        match (compression, body.bytes().len()) {
            (_, 0) => return Err(Code::NoData.into()),
            (None, ..=INLINE_BYTES) => return parse(body),
            (Some(compression), ..=INLINE_COMPRESSED_BYTES) => {
                let inline = SizeLimit { bytes: limit.bytes.min(INLINE_BYTES), ..limit };
                match compression.expand(&body, inline) {
                    Err(refusal) if refusal.code == Code::TooLarge => {}
                    text => return parse(text?),
                }
            }
            _ => {}
        }
        let worker = Arc::clone(&self.workers).acquire_owned().await;
        let work = tokio::task::spawn_blocking(move || {
            let _worker = worker;
            let Some(compression) = compression else { return parse(body) };
            let text = compression.expand(&body, limit)?;
            drop(body);
            parse(text)
        });
        work.await.map_err(|error| Code::Internal.noting(error.to_string()))?
    }
}
