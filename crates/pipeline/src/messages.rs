//! Events that their input has already framed, such as syslog's and the journal's.

use skidway_event::{Event, EventBatch, Label};

use crate::emit::Emitter;
use crate::formats::add_fields;
use crate::{Counts, Source, charset};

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
    batch: &'a mut EventBatch,
    emitter: Emitter,
    escaped: Vec<u8>,
    fields: Vec<u8>,
}

impl Source {
    /// For inputs that frame their own events. These are decoded, truncated, timed and transformed.
    pub fn messages<'a>(&'a self, now: i64, batch: &'a mut EventBatch) -> Messages<'a> {
        let (emitter, escaped, fields) = (Emitter::new(now), Vec::new(), Vec::new());
        Messages { source: self, batch, emitter, escaped, fields }
    }
}

impl Messages<'_> {
    pub fn push(&mut self, message: Message<'_>) {
        let Self { source, batch, emitter, escaped, fields } = self;
        let text = charset::decode(source.parser.charset, message.raw, true);
        let raw =
            charset::escaped(source.parser.counting_truncated(&text, &mut emitter.tally), escaped);
        let time = message.time.unwrap_or_else(|| emitter.time_alone(source, raw));
        let mut event = Event { time, raw, fields: message.fields, ..emitter.blank(source) };
        if let Some(host) = message.host {
            event.labels[Label::Host as usize] = host;
        }
        if !source.fields.is_empty() {
            fields.clone_from(&source.fields);
            add_fields(fields, message.fields);
            event.fields = fields;
        }
        emitter.emit(source, event, batch);
    }

    pub fn finish(mut self) -> Counts {
        self.emitter.report(self.source);
        self.emitter.counts()
    }
}
