//! The records that container runtimes wrap around a program's output.
//!
//! ```text
//! {"log":"text\n","stream":"stdout","time":"2026-01-01T00:00:00.1Z"}    partial without the \n
//! 2026-01-01T00:00:00.1Z stdout F text                                  partial with P for F
//! ```

use memchr::memchr;
use skidway_event::json::{unescape, walk};

use crate::breaking::Line;

pub(crate) const STREAMS: [&[u8]; 2] = [b"stdout", b"stderr"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runtime {
    Docker,
    Cri,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Record<'a> {
    /// As written: Docker's still has its escapes.
    text: &'a [u8],
    pub time: &'a [u8],
    /// A place in [`STREAMS`].
    pub stream: usize,
    pub is_partial: bool,
}

impl Runtime {
    /// `attribute` is given the labels and variables that Docker's `--log-opt` adds.
    pub fn read<'a>(
        self,
        line: &Line,
        text: &'a [u8],
        attribute: impl FnMut(&[u8], &[u8]),
    ) -> Option<Record<'a>> {
        match self {
            _ if line.is_piece() => None,
            Self::Docker => {
                usual_docker(line.of(text)).or_else(|| docker(line.of(text), attribute))
            }
            Self::Cri => cri(line.of(text)),
        }
    }

    pub fn append_text(self, record: &Record<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Docker => unescape(record.text, out),
            Self::Cri => out.extend_from_slice(record.text),
        }
    }
}

fn cri(line: &[u8]) -> Option<Record<'_>> {
    let (time, rest) = line.split_at(memchr(b' ', line)?);
    let mut words = rest[1..].splitn(3, |&byte| byte == b' ');
    let stream = stream(words.next()?)?;
    let is_partial = match words.next()? {
        [b'P'] | [b'P', b':', ..] => true,
        [b'F'] | [b'F', b':', ..] => false,
        _ => return None,
    };
    Some(Record { text: words.next().unwrap_or_default(), time, stream, is_partial })
}

/// Reads a record with just the three members from its two ends, without a look at the text.
fn usual_docker(line: &[u8]) -> Option<Record<'_>> {
    let rest = line.strip_prefix(br#"{"log":""#)?.strip_suffix(br#""}"#)?;
    let (rest, time) = rest.split_at(memchr::memrchr(b'"', rest)? + 1);
    let rest = rest.strip_suffix(br#"","time":""#)?;
    let (rest, name) = rest.split_last_chunk::<6>()?;
    let text = rest.strip_suffix(br#"","stream":""#)?;
    Some(Record { text, time, stream: stream(name)?, is_partial: !ends_line(text) })
}

fn docker(line: &[u8], mut attribute: impl FnMut(&[u8], &[u8])) -> Option<Record<'_>> {
    let (mut record, mut text) = (Record::default(), None);
    let is_json = walk(line, |path, leaf| match path {
        b"log" => text = Some(leaf.written),
        b"time" => record.time = leaf.written,
        b"stream" => record.stream = stream(leaf.written).unwrap_or(0),
        _ => attribute(path, &leaf.text()),
    });
    text.filter(|_| is_json).map(|text| Record { text, is_partial: !ends_line(text), ..record })
}

fn ends_line(escaped: &[u8]) -> bool {
    let backslashes = |text: &[u8]| text.iter().rev().take_while(|&&byte| byte == b'\\').count();
    escaped.strip_suffix(b"n").is_some_and(|rest| backslashes(rest) % 2 == 1)
}

fn stream(name: &[u8]) -> Option<usize> {
    STREAMS.iter().position(|stream| *stream == name)
}

/// Where each stream's unfinished event starts. The two streams' partial records may interleave.
#[derive(Default)]
pub(crate) struct Partials([Option<usize>; 2]);

impl Partials {
    /// Whether all that is unfinished must go out as it is before `line`, to stay within the limit.
    /// Nothing is then unfinished, so a stream that never ends its line cannot hold up the other.
    pub fn overflow_at(&mut self, end: usize, max_bytes: usize) -> bool {
        let overflows = self.0.iter().flatten().any(|start| end - start > max_bytes);
        if overflows {
            *self = Self::default();
        }
        overflows
    }

    pub fn note(&mut self, line: &Line, record: &Record<'_>) {
        let start = &mut self.0[record.stream];
        *start = record.is_partial.then(|| start.unwrap_or(line.start));
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [None; 2]
    }
}
