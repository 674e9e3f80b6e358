//! Takes a body off the connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::header::EXPECT;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Budget, Buffer, SizeLimit};
use crate::hec::reply::{Code, Reply};

/// Within each such period an upload must end or grow by a tenth. The more memory it holds the
/// faster it must go, so a trickle cannot pin the budget; a steady one has five minutes.
const PATIENCE: Duration = Duration::from_secs(30);

/// A request's body: hyper's, or any other stream of bytes.
pub trait RequestBody:
    hyper::body::Body<Data = Bytes, Error: std::fmt::Display + Send> + Send + Unpin + 'static
{
}

impl<B> RequestBody for B where
    B: hyper::body::Body<Data = Bytes, Error: std::fmt::Display + Send> + Send + Unpin + 'static
{
}

pub struct Upload<B> {
    /// Gone once it has ended, broken or stalled.
    body: Option<B>,
    /// False while the client waits for `100 Continue`, which the first read sends.
    is_coming: bool,
}

impl<B: RequestBody> Upload<B> {
    pub fn new(body: B, headers: &HeaderMap) -> Self {
        Self { body: Some(body), is_coming: !headers.contains_key(EXPECT) }
    }

    /// The whole body, or a refusal: never a part.
    pub async fn read(&mut self, budget: &Arc<Budget>, limit: SizeLimit) -> Result<Buffer, Reply> {
        let declared = self.body.as_ref().and_then(|body| body.size_hint().exact());
        let most = declared.map_or(limit.bytes, |bytes| bytes.try_into().unwrap_or(usize::MAX));
        if most > limit.bytes {
            return Err(limit.exceeded_by("Content-Length"));
        }
        let mut buffer = Buffer::new(budget.admit().await?, most);
        let (mut deadline, mut goal) = (Instant::now() + PATIENCE, 0);
        while let Some(chunk) = self.next_chunk(deadline).await? {
            let size = buffer.bytes().len() + chunk.len();
            if size > limit.bytes {
                return Err(limit.exceeded_by("the body"));
            }
            buffer.push(&chunk)?;
            if size > goal {
                (deadline, goal) = (Instant::now() + PATIENCE, size + size / 10);
            }
        }
        Ok(buffer)
    }

    async fn next_chunk(&mut self, deadline: Instant) -> Result<Option<Bytes>, Reply> {
        self.is_coming = true;
        let Some(mut body) = self.body.take().filter(|body| !body.is_end_stream()) else {
            return Ok(None);
        };
        let Ok(frame) = timeout_at(deadline, body.frame()).await else {
            let seconds = PATIENCE.as_secs();
            let reason = format!("the body grew by less than a tenth in {seconds} seconds");
            return Err(Code::UploadTimeout.because(reason));
        };
        let broken = |error| Code::InvalidFormat.because(format!("the upload broke off: {error}"));
        let Some(frame) = frame.transpose().map_err(broken)? else { return Ok(None) };
        self.body = Some(body);
        Ok(Some(frame.into_data().unwrap_or_default()))
    }

    /// Throws away, in the background, what the client is still sending. Many clients read no
    /// reply until they have sent everything, and would otherwise see only a broken connection.
    pub fn discard_rest(self) {
        if let Some(mut body) = self.body.filter(|body| self.is_coming && !body.is_end_stream()) {
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(timeout(PATIENCE, discard));
        }
    }
}
