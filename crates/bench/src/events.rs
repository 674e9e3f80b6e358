//! The events of a run, and the request bodies prepared from them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use skidway_corpus::{Corpus, MEAN_GAP_MICROS, Meta};

pub enum Source {
    Generated { corpus: Corpus, seed: u64 },
    File { name: String, lines: Vec<String> },
}

/// Appends the next event's text, and describes the event.
pub type Stream<'a> = Box<dyn FnMut(&mut Vec<u8>) -> Meta + 'a>;

impl Source {
    /// Reads the first `most` lines that are not blank: HEC refuses a blank event.
    pub fn read(path: &Path, most: u64) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let lines: Vec<String> = BufReader::new(file)
            .lines()
            .filter(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()))
            .take(most as usize)
            .collect::<Result<_, _>>()
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(!lines.is_empty(), "{name} holds no events");
        Ok(Self::File { name, lines })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Generated { corpus, .. } => corpus.name(),
            Self::File { name, .. } => name,
        }
    }

    pub fn corpus(&self) -> Option<Corpus> {
        match self {
            Self::Generated { corpus, .. } => Some(*corpus),
            Self::File { .. } => None,
        }
    }

    /// How many of `wanted` events the source has without repeating itself.
    pub fn available(&self, wanted: u64) -> u64 {
        match self {
            Self::Generated { .. } => wanted,
            Self::File { lines, .. } => wanted.min(lines.len() as u64),
        }
    }

    /// A stream whose first `events` end near `now`.
    pub fn stream(&self, events: u64, now: Timestamp) -> Stream<'_> {
        let now = now.as_millisecond() * 1000;
        match self {
            Self::Generated { corpus, seed } => {
                let mut generator = corpus.generator_ending_at(*seed, events, now);
                Box::new(move |text| generator.next(text))
            }
            Self::File { lines, .. } => {
                let mut time = now.saturating_sub_unsigned(events * MEAN_GAP_MICROS);
                let mut lines = lines.iter().cycle();
                Box::new(move |text| {
                    let line = lines.next().map_or("", String::as_str);
                    text.extend_from_slice(line.as_bytes());
                    time = time.saturating_add_unsigned(MEAN_GAP_MICROS);
                    let is_json =
                        line.starts_with('{') && serde_json::from_str::<IgnoredAny>(line).is_ok();
                    Meta { time, host: "bench", source: "file", sourcetype: "file", is_json }
                })
            }
        }
    }
}

/// HEC envelopes, one after another, so that any run of them is a request's body.
pub struct Bodies {
    bytes: Vec<u8>,
    /// Where each envelope starts, and where the last one ends.
    bounds: Vec<usize>,
    /// The size of the events without their envelopes.
    pub text_bytes: u64,
}

impl Bodies {
    /// Takes `events` from the stream, and shows each to `observe`.
    pub fn prepare(
        stream: &mut Stream,
        events: u64,
        mut observe: impl FnMut(&Meta, &[u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut bodies = Self { bytes: Vec::new(), bounds: vec![0], text_bytes: 0 };
        let mut text = Vec::new();
        for _ in 0..events {
            text.clear();
            let meta = stream(&mut text);
            observe(&meta, &text)?;
            meta.append_envelope(&text, &mut bodies.bytes);
            bodies.bounds.push(bodies.bytes.len());
            bodies.text_bytes += text.len() as u64;
        }
        Ok(bodies)
    }

    pub fn events(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn body(&self, events: Range<usize>) -> &[u8] {
        &self.bytes[self.bounds[events.start]..self.bounds[events.end]]
    }
}
