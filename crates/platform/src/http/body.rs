//! Replies, whole or streamed.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::mpsc;

use super::activity::InFlight;

/// Chunks that may wait for a slow client before their sender blocks.
const QUEUED_CHUNKS: usize = 4;

#[derive(Default)]
pub struct Body {
    /// Sent first.
    whole: Bytes,
    /// `None` in the channel marks a proper end.
    chunks: Option<mpsc::Receiver<Option<Bytes>>>,
    is_aborting: bool,
    _guard: Option<Box<dyn Send + Sync>>,
    _in_flight: Option<InFlight>,
}

/// Feeds a streamed body from a blocking thread. Dropping it without `finish` aborts the reply,
/// so that the client cannot take a part for the whole.
pub struct BodySender(mpsc::Sender<Option<Bytes>>);

#[derive(Debug, thiserror::Error)]
#[error("the client has gone")]
pub struct ClientGone;

pub fn reply(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Body>,
) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl Body {
    /// `guard` is dropped with the body: once it has been sent, or the client has gone.
    pub fn streamed(guard: impl Send + Sync + 'static) -> (BodySender, Self) {
        let (sender, receiver) = mpsc::channel(QUEUED_CHUNKS);
        let body =
            Self { chunks: Some(receiver), _guard: Some(Box::new(guard)), ..Self::default() };
        (BodySender(sender), body)
    }

    /// Puts `start` ahead of a streamed body's chunks.
    pub fn starting_with(self, start: Bytes) -> Self {
        Self { whole: start, ..self }
    }

    pub(super) fn holding(self, in_flight: InFlight) -> Self {
        Self { _in_flight: Some(in_flight), ..self }
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(whole: T) -> Self {
        Self { whole: whole.into(), ..Self::default() }
    }
}

impl BodySender {
    /// Blocks while the client is behind.
    pub fn send(&self, chunk: Bytes) -> Result<(), ClientGone> {
        self.0.blocking_send(Some(chunk)).map_err(|_| ClientGone)
    }

    pub fn finish(self) -> Result<(), ClientGone> {
        self.0.blocking_send(None).map_err(|_| ClientGone)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.whole.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.whole)))));
        }
        let Some(chunks) = &mut self.chunks else { return Poll::Ready(None) };
        match ready!(chunks.poll_recv(cx)) {
            Some(Some(chunk)) => Poll::Ready(Some(Ok(Frame::data(chunk)))),
            Some(None) => {
                self.chunks = None;
                Poll::Ready(None)
            }
            None if self.is_aborting => Poll::Ready(Some(Err(io::Error::other("reply aborted")))),
            // An error discards what the server has buffered, so give it a turn to flush.
            None => {
                self.is_aborting = true;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.whole.is_empty() && self.chunks.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.chunks {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.whole.len() as u64),
        }
    }
}
