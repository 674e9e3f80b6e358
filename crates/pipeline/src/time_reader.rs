//! Times that an input finds apart from an event's text, such as in a syslog header.

use crate::emit::Emitter;
use crate::{Counts, Source};

/// Reads times by a source's rules: its zone, and its limits on how old or new one may be.
pub struct TimeReader<'a> {
    source: &'a Source,
    emitter: Emitter,
}

impl<'a> TimeReader<'a> {
    pub fn new(source: &'a Source, now: i64) -> Self {
        Self { source, emitter: Emitter::new(now) }
    }

    /// In microseconds. One that is unusable is counted, and taken as now.
    pub fn read(&mut self, text: &[u8]) -> i64 {
        self.emitter.time_alone(self.source, text)
    }

    pub fn finish(mut self) -> Counts {
        self.emitter.report(self.source);
        Counts { bad_times: self.emitter.counts().bad_times, ..Counts::default() }
    }
}
