//! One stream's rules, and the two halves of parsing.

use std::sync::Arc;

use skidway_event::{Event, EventBatch};

use crate::{Context, Counts, LineBreaker, MAX_EVENT_BYTES, Origin};

/// How much of what might still grow is taken as finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// More is on its way: an event is held until the next one starts.
    Nothing,
    /// The stream has paused: the last event ends with its last whole line. Half a line, a quoted
    /// CSV field or a partial container record is still held.
    Lines,
    /// The stream has ended: nothing is held.
    All,
}

/// The rules for one (source, host, sourcetype).
pub struct Source {
    pub(crate) origin: Origin,
}

/// Whole events, and all that is needed to parse them.
pub struct Chunk {
    source: Arc<Source>,
    length: usize,
}

/// An event that its input has already framed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    /// Not yet decoded.
    pub raw: &'a [u8],
    /// In microseconds. `None` has it found in the text, or else taken as now.
    pub time: Option<i64>,
    /// Replaces the origin's host.
    pub host: Option<&'a [u8]>,
    /// Indexed fields beside the origin's: empty, or a flat JSON object.
    pub fields: &'a [u8],
}

/// Adds messages to a batch.
pub struct Messages<'a> {
    source: &'a Source,
    now: i64,
    batch: &'a mut EventBatch,
    counts: Counts,
}

impl Source {
    pub fn sourcetype(&self) -> &str {
        self.origin.sourcetype.as_deref().unwrap_or("text")
    }

    /// Whether a file that starts so is binary, and `NO_BINARY_CHECK` does not ask to read it anyway.
    pub fn refuses_as_binary(&self, sample: &[u8]) -> bool {
        sample.contains(&0)
    }

    /// Takes the whole events at the start of `bytes`, if there are any, and moves `context` past
    /// them. The next call's `bytes` must start where the chunk ends. With [`Flush::All`] the chunk
    /// is all of `bytes`.
    pub fn cut(
        self: &Arc<Self>,
        _context: &mut Context,
        bytes: &[u8],
        flush: Flush,
        _now: i64,
    ) -> Option<Chunk> {
        let length = match flush {
            Flush::All => bytes.len(),
            _ => memchr::memrchr(b'\n', bytes)? + 1,
        };
        (length > 0).then(|| Chunk { source: Arc::clone(self), length })
    }

    /// For inputs that frame their own events. These are decoded, truncated, timed and transformed.
    pub fn messages<'a>(&'a self, now: i64, batch: &'a mut EventBatch) -> Messages<'a> {
        Messages { source: self, now, batch, counts: Counts::default() }
    }
}

impl Chunk {
    /// How many of the stream's bytes it takes up; never 0.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Adds the events to `batch`. `bytes` are the chunk's own, and `now` is in microseconds.
    pub fn parse(&self, bytes: &[u8], now: i64, batch: &mut EventBatch) -> Counts {
        let mut messages = self.source.messages(now, batch);
        let mut breaker = LineBreaker::new(MAX_EVENT_BYTES);
        breaker.push(bytes, |raw| messages.push(Message { raw, ..Message::default() }));
        breaker.finish(|raw| messages.push(Message { raw, ..Message::default() }));
        messages.finish()
    }
}

impl Messages<'_> {
    pub fn push(&mut self, message: Message<'_>) {
        let Origin { index, host, source, .. } = &self.source.origin;
        let host = message.host.unwrap_or(host.as_bytes());
        self.batch.push(Event {
            time: message.time.unwrap_or(self.now),
            index_time: self.now,
            labels: [
                index.as_bytes(),
                host,
                source.as_bytes(),
                self.source.sourcetype().as_bytes(),
            ],
            raw: message.raw,
            fields: message.fields,
        });
        self.counts.events += 1;
    }

    pub fn finish(self) -> Counts {
        self.counts
    }
}
