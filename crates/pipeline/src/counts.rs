//! What parsing did.

use std::ops::AddAssign;
use std::time::Duration;

/// The tally of one chunk, or a sum of several. Whatever was lost is already logged with its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Events that were added to the batch.
    pub events: u64,
    /// Lines that `TRUNCATE` shortened.
    pub truncated: u64,
    /// Events that were split at `MAX_EVENTS` or at the size limit. No text is lost.
    pub split: u64,
    /// Events that should have had a usable timestamp, and had none.
    pub bad_times: u64,
    /// Events that a transform sent to `nullQueue`.
    pub dropped: u64,
    /// Records that do not fit their format, and rules that failed on an event. The event is kept.
    pub malformed: u64,
    /// Time spent decoding, breaking, merging and timing, which are one pass.
    pub parsing: Duration,
    /// Time spent in `SEDCMD` and transforms.
    pub transforming: Duration,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.truncated += other.truncated;
        self.split += other.split;
        self.bad_times += other.bad_times;
        self.dropped += other.dropped;
        self.malformed += other.malformed;
        self.parsing += other.parsing;
        self.transforming += other.transforming;
    }
}
