//! A connection's deadlines. Requests only store flags; one slow timer a connection reads them.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Limits;

#[derive(Default)]
pub struct Activity {
    /// From a request's head until its reply has been handed over.
    in_flight: AtomicBool,
    /// Bytes have come that are not yet a whole head.
    head_begun: AtomicBool,
    write_blocked: AtomicBool,
    /// A request began, or bytes went out, since the timer last looked.
    progressed: AtomicBool,
}

pub struct InFlight(Arc<Activity>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.store(false, Relaxed);
    }
}

impl Activity {
    pub fn begin_request(self: &Arc<Self>) -> InFlight {
        self.in_flight.store(true, Relaxed);
        self.head_begun.store(false, Relaxed);
        self.progressed.store(true, Relaxed);
        InFlight(Arc::clone(self))
    }

    /// Resolves once the client has kept the connection waiting for too long.
    pub async fn overdue(&self, limits: Limits) {
        let idle = limits.idle.max(Duration::from_secs(1));
        let tick = limits.head.min(idle) / 4;
        let (mut waited, mut waited_for_head) = (Duration::ZERO, Duration::ZERO);
        while waited < idle && waited_for_head <= limits.head {
            tokio::time::sleep(tick).await;
            let is_our_turn = self.in_flight.load(Relaxed) && !self.write_blocked.load(Relaxed);
            if self.progressed.swap(false, Relaxed) || is_our_turn {
                (waited, waited_for_head) = (Duration::ZERO, Duration::ZERO);
            } else if self.head_begun.load(Relaxed) {
                waited_for_head += tick;
            } else {
                waited += tick;
            }
        }
    }

    fn note_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.write_blocked.store(written.is_pending(), Relaxed);
        if written.is_ready() {
            self.progressed.store(true, Relaxed);
        }
        written
    }
}

/// A stream that reports to an [`Activity`].
pub struct Watched<'a, S> {
    pub stream: &'a mut S,
    pub activity: &'a Activity,
}

impl<S: Unpin> Watched<'_, S> {
    fn stream(&mut self) -> Pin<&mut S> {
        Pin::new(self.stream)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.stream().poll_read(cx, buffer);
        if read.is_ready() && !self.activity.in_flight.load(Relaxed) {
            self.activity.head_begun.store(true, Relaxed);
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.activity.note_write(self.stream().poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity.note_write(self.stream().poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
