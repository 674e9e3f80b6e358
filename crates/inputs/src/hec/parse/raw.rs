//! The raw endpoint's body: an event a line.

use skidway_event::Event;
use skidway_pipeline::LineBreaker;

use super::{Sink, Stop};

/// The breaker cannot be stopped within a chunk, so a refusal comes at most this late.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) fn parse(text: &[u8], sink: &mut Sink<'_>) -> Result<(), Stop> {
    let defaults = sink.rules.defaults;
    let mut breaker = LineBreaker::new(sink.rules.max_event_bytes);
    for chunk in text.chunks(CHUNK_BYTES).map(Some).chain([None]) {
        let mut outcome = Ok(());
        let emit = |raw: &[u8]| {
            if outcome.is_ok() {
                outcome = sink.push(Event { raw, ..defaults });
            }
        };
        match chunk {
            Some(chunk) => breaker.push(chunk, emit),
            None => breaker.finish(emit),
        }
        outcome?;
    }
    sink.oddities.split_lines = breaker.split_lines();
    Ok(())
}
