//! Applies the rules to events that arrive whole and with labels of their own, as HEC's do.

use std::collections::HashMap;
use std::sync::Arc;

use skidway_event::{Event, EventBatch, Label};

use crate::emit::Emitter;
use crate::{Counts, Origin, Rules, Source};

/// Past this many combinations of labels, those seen so far are forgotten.
const MAX_SOURCES: usize = 1024;
const DECIDING: [Label; 3] = [Label::Host, Label::Source, Label::Sourcetype];

/// Copies a batch's events, a row at a time. Their text is neither decoded nor broken.
pub struct Rewriter<'a> {
    rules: &'a Rules,
    events: &'a EventBatch,
    sources: HashMap<[u32; 3], Arc<Source>>,
    current: Option<([u32; 3], Arc<Source>)>,
    emitter: Emitter,
}

impl Rewriter<'_> {
    /// As an event's time, asks for the one in its text.
    pub const FIND_TIME: i64 = i64::MIN;

    pub fn push(&mut self, row: usize, batch: &mut EventBatch) {
        let key = DECIDING.map(|label| self.events.label(label).1[row]);
        let event = self.events.get(row);
        let source = match self.current.take() {
            Some((current, source)) if current == key => source,
            other => {
                other.inspect(|(_, source)| self.emitter.report(source));
                self.source(key, &event)
            }
        };
        let time = match event.time {
            Self::FIND_TIME => self.emitter.time_alone(&source, event.raw),
            time => time,
        };
        self.emitter.emit(&source, Event { time, ..event }, batch);
        self.current = Some((key, source));
    }

    pub fn finish(mut self) -> Counts {
        self.current.inspect(|(_, source)| self.emitter.report(source));
        self.emitter.counts()
    }

    fn source(&mut self, key: [u32; 3], event: &Event<'_>) -> Arc<Source> {
        // What timing has learned holds for one source's settings.
        self.emitter.time = Default::default();
        if self.sources.len() >= MAX_SOURCES {
            self.sources.clear();
        }
        let resolve = || {
            let [index, host, source, sourcetype] =
                event.labels.map(|text| String::from_utf8_lossy(text).into_owned());
            let sourcetype = Some(sourcetype);
            self.rules.source(&Origin { index, host, source, sourcetype, meta: Vec::new() }, b"")
        };
        self.sources.entry(key).or_insert_with(resolve).clone()
    }
}

impl Rules {
    /// Whether a `SEDCMD` or a transform may apply to any of `events`. It looks only at their
    /// distinct labels.
    pub fn may_rewrite(&self, events: &EventBatch) -> bool {
        let (props, distinct) = (&self.rewriting, |label| events.label(label).0.iter());
        let has_stanza = |name| str::from_utf8(name).is_ok_and(|name| props.named(name).is_some());
        !props.is_empty()
            && (props.default().is_some()
                || distinct(Label::Sourcetype).any(has_stanza)
                || distinct(Label::Source).any(|source| props.for_source(source).next().is_some())
                || distinct(Label::Host).any(|host| props.for_host(host).next().is_some()))
    }

    pub fn rewriter<'a>(&'a self, events: &'a EventBatch, now: i64) -> Rewriter<'a> {
        let (sources, emitter) = (HashMap::new(), Emitter::new(now));
        Rewriter { rules: self, events, sources, current: None, emitter }
    }
}
