//! The first half of parsing: finds where whole events end, and what the stream's state is there.

use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;
use skidway_spl::RegexScratch;

use crate::breaking::{Breaker, Scan};
use crate::context::{Dates, Pacing};
use crate::formats::container::{Partials, Runtime};
use crate::formats::delimited::{Delimited, Row};
use crate::formats::json_time;
use crate::formats::table::Table;
use crate::merge::{Break, Merger};
use crate::parser::Format;
use crate::report::{Kind, Tally};
use crate::time::{Arrival, Form, How};
use crate::{Chunk, Context, Source, charset};

/// A stream that starts with this many lines without a timestamp is taken to have none.
const BANNER_LINES: usize = 256;

/// How much of what might still grow is taken as finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// More is on its way: an event is held until the next one starts.
    Nothing,
    /// The stream has paused: the last event ends with its last whole line, unless half a line
    /// follows that may belong to it. A quoted field or a partial container record is still held.
    Lines,
    /// The stream has ended: nothing is held.
    All,
}

impl Source {
    /// Takes the whole events at the start of `bytes`, if there are any, and moves `context` past
    /// them. The next call's `bytes` must start where the chunk ends. With [`Flush::All`] the chunk
    /// is all of `bytes`. With [`Flush::Nothing`], events that follow a long one may wait a few calls.
    pub fn cut(
        self: &Arc<Self>,
        context: &mut Context,
        bytes: &[u8],
        flush: Flush,
        now: i64,
    ) -> Option<Chunk> {
        if bytes.is_empty() || (flush == Flush::Nothing && !context.pacing.allows(bytes.len())) {
            return None;
        }
        let cut = self.cut_from(context, bytes, flush, now);
        let length = cut.as_ref().map_or(0, |(chunk, _)| chunk.length);
        context.pacing = Pacing::holding(bytes.len() - length);
        let (chunk, after) = cut?;
        *context = Context { pacing: context.pacing, ..after };
        Some(chunk)
    }

    fn cut_from(
        self: &Arc<Self>,
        context: &Context,
        bytes: &[u8],
        flush: Flush,
        now: i64,
    ) -> Option<(Chunk, Context)> {
        let mut before = context.clone();
        let mut bom = 0;
        if !std::mem::replace(&mut before.is_past_start, true) {
            if flush != Flush::All && charset::may_become_bom(bytes) {
                return None;
            }
            let found = Encoding::for_bom(bytes);
            (before.encoding, bom) = (found.map(|found| found.0), found.map_or(0, |found| found.1));
        }
        let encoding = before.encoding.unwrap_or(self.parser.charset);
        let text = charset::decode(encoding, &bytes[bom..], flush == Flush::All);
        let mut cutter = Cutter {
            source: self,
            scan: Scan::new(&text, before.in_long_line, before.max_event_bytes(), flush),
            after: before.clone(),
            alone: 0,
            tally: Tally::default(),
            scratch: RegexScratch::default(),
            now,
        };
        cutter.count_line_stored_early();
        let whole = cutter.whole_events(&mut before)?;
        let Cutter {
            scan: Scan { mut lines, end, in_long_line, .. }, mut after, alone, tally, ..
        } = cutter;
        let (end, in_long_line) =
            lines.get(whole).map_or((end, in_long_line), |next| (next.start, next.continues));
        let length = match flush {
            Flush::All => bytes.len(),
            _ if end == 0 => return None,
            _ => bom + charset::undecoded_length(encoding, &bytes[bom..], end),
        };
        after.in_long_line = in_long_line;
        lines.truncate(whole);
        let source = self.clone();
        Some((Chunk { source, context: before, encoding, bom, length, lines, alone, tally }, after))
    }
}

struct Cutter<'a> {
    source: &'a Source,
    scan: Scan<'a>,
    after: Context,
    /// As in [`Chunk`].
    alone: usize,
    tally: Tally,
    scratch: RegexScratch,
    now: i64,
}

impl Cutter<'_> {
    /// How many of the lines make whole events. `None` if the stream's start has not shown enough.
    fn whole_events(&mut self, before: &mut Context) -> Option<usize> {
        let (parser, text) = (&*self.source.parser, self.scan.text);
        if let Err(error) = self.scan.run(&parser.breaker) {
            self.tally.note(Kind::Malformed, format!("LINE_BREAKER gave way to newlines: {error}"));
        }
        let all = self.scan.lines.len();
        match &parser.format {
            Format::Lines | Format::Json => self.advance_time(0..all, |scan, place, out| {
                let line = scan.lines[place].of(text);
                let is_json = matches!(parser.format, Format::Json);
                if !(is_json && json_time(line, &parser.time_fields, out)) {
                    out.extend_from_slice(parser.truncated(line));
                }
            }),
            Format::Merged(merger) => return self.merged(merger),
            Format::Delimited(format) => return self.delimited(format, before),
            Format::Container(runtime) => return Some(self.container(*runtime)),
        }
        Some(all)
    }

    /// A file that has been quiet is taken as ended, and may go on all the same.
    fn count_line_stored_early(&mut self) {
        let (text, context) = (self.scan.text, &mut self.after);
        let is_text = |byte: Option<&u8>| byte.is_some_and(|byte| !b"\r\n".contains(byte));
        if context.in_stored_line && is_text(text.first()) {
            let what = "a line was split, since its writer paused in it; raise time_before_close";
            self.tally.note(Kind::Split, what);
        }
        context.in_stored_line = self.scan.flush == Flush::All
            && context.file_time.is_some()
            && matches!(self.source.parser.breaker, Breaker::Newlines | Breaker::Quoted(_))
            && is_text(text.last());
    }

    fn is_dated(&mut self, line: &[u8]) -> bool {
        let parser = &self.source.parser;
        parser.timestamper.starts_with_time(parser.truncated(line), &mut self.scratch)
    }

    /// Marks the lines that start events, from the last one that is sure to.
    fn merged(&mut self, merger: &Merger) -> Option<usize> {
        let (text, all) = (self.scan.text, self.scan.lines.len());
        let mut last_dated = None;
        if merger.is_by_date_alone() {
            self.alone = self.undated_lines()?;
            let mut places = self.alone..all;
            last_dated = places.rfind(|&place| self.is_dated(self.scan.lines[place].of(text)));
        }
        let (mut walk, mut tally, mut open) =
            (merger.walk(self.scan.max_bytes), Tally::default(), all);
        for place in last_dated.unwrap_or(self.alone)..all {
            let line = self.scan.lines[place];
            let is_dated = || match merger.is_by_date_alone() {
                true => last_dated == Some(place),
                false => self.is_dated(line.of(text)),
            };
            let starts = walk.step(&line, text, is_dated, &mut tally);
            self.scan.lines[place].starts = starts;
            open = starts.map_or(open, |_| place);
        }
        self.tally.0.extend(tally.0);
        let (rest, flush) = (self.scan.rest(), self.scan.flush);
        let is_closed = match flush {
            Flush::All => true,
            Flush::Lines if rest.is_empty() => true,
            Flush::Lines if merger.is_by_date_alone() && self.is_dated(rest) => true,
            _ => walk.is_closed(self.scan.end),
        };
        let whole = if is_closed { all } else { open };
        // The next chunk starts with this line, and cannot tell why.
        if let Some(reason) = self.scan.lines.get(whole).and_then(|line| line.starts) {
            reason.count(&mut self.tally);
        }
        self.advance_merged_time(merger, whole);
        Some(whole)
    }

    /// The lines before a stream's first timestamp are one event if they are few, as a banner is.
    fn undated_lines(&mut self) -> Option<usize> {
        let (text, all) = (self.scan.text, self.scan.lines.len());
        if self.after.dates == Dates::Seen || all == 0 {
            return Some(0);
        }
        let first_dated = (0..all).find(|&place| self.is_dated(self.scan.lines[place].of(text)));
        let end = first_dated.map_or(self.scan.end, |place| self.scan.lines[place].start);
        let may_be_banner = self.after.dates == Dates::Unknown
            && first_dated.unwrap_or(all) < BANNER_LINES
            && end - self.scan.lines[0].start <= self.scan.max_bytes;
        self.after.dates = if first_dated.is_some() { Dates::Seen } else { Dates::NoneSoFar };
        match first_dated {
            Some(_) if may_be_banner => Some(0),
            None if may_be_banner && self.scan.flush == Flush::Nothing => None,
            _ => Some(first_dated.unwrap_or(all)),
        }
    }

    fn advance_merged_time(&mut self, merger: &Merger, whole: usize) {
        let (parser, text, undated) = (&*self.source.parser, self.scan.text, self.alone);
        let mut scratch = RegexScratch::default();
        self.advance_time(0..whole, |scan, place, out| {
            let line = parser.truncated(scan.lines[place].of(text));
            if merger.is_by_date_alone() {
                if place < undated || parser.timestamper.starts_with_time(line, &mut scratch) {
                    out.extend_from_slice(line);
                }
            } else if scan.lines[place].starts.is_some() {
                let more = scan.lines[place + 1..].iter().take_while(|line| line.starts.is_none());
                parser.join(&scan.lines[place..=place + more.count()], text, out);
            }
        });
    }

    fn delimited(&mut self, format: &Delimited, before: &mut Context) -> Option<usize> {
        if before.header.is_none() {
            let found = format.find_header(&self.scan)?;
            before.header = Some(found.header).filter(|_| !self.scan.lines.is_empty());
            self.alone = usize::from(found.looks_like_data);
            self.scan.lines.drain(..found.lines - self.alone);
            if found.looks_like_data {
                let what = "the first row names the fields, but it looks like data and is stored \
                            too; if there is no header, set FIELD_NAMES";
                self.tally.note(Kind::Header, what);
            }
            if found.titles > 0 {
                let what = "rows above the header were taken for a title and left out; if that is \
                            wrong, set HEADER_FIELD_LINE_NUMBER";
                self.tally.add(Kind::Title, found.titles as u64, what);
            }
        }
        let Some(mut header) = before.header.clone() else { return Some(0) };
        let (parser, text, all) = (&*self.source.parser, self.scan.text, self.scan.lines.len());
        let mut from = 0;
        while from < all {
            let mut table = Table::new(format, header.clone(), &parser.time_fields);
            let mut new_header = |place: usize| match format.classify(
                self.scan.lines[place].of(text),
                &header,
                &mut self.scratch,
            ) {
                Ok(Row::Header(line)) => Some((place, Arc::from(line))),
                _ => None,
            };
            let next =
                format.header_prefix.as_ref().and_then(|_| (from..all).find_map(&mut new_header));
            let (end, line) = next.unwrap_or((all, header.line.clone()));
            self.advance_time(from..end, |scan, place, out| {
                table.time_text(parser.truncated(scan.lines[place].of(text)), out);
            });
            (from, header.line) = (end + 1, line);
        }
        self.after.header = Some(header);
        Some(all)
    }

    fn container(&mut self, runtime: Runtime) -> usize {
        let Scan { text, lines, end, max_bytes, flush, .. } = &self.scan;
        let (mut partials, mut whole, mut overflows_at_end) = (Partials::default(), 0, false);
        for (place, line) in lines.iter().enumerate() {
            if partials.overflow_at(line.end, *max_bytes) {
                (whole, overflows_at_end) = (place, true);
            }
            if let Some(record) = runtime.read(line, text, |_, _| {}) {
                partials.note(line, &record);
            }
            if partials.is_empty() {
                (whole, overflows_at_end) = (place + 1, false);
            }
        }
        if *flush == Flush::All {
            whole = lines.len();
        } else if partials.overflow_at(*end, *max_bytes) {
            whole = lines.len();
            Break::Size.count(&mut self.tally);
        } else if overflows_at_end {
            Break::Size.count(&mut self.tally);
        }
        whole
    }

    /// Brings the state of timing to the end of `lines`. `time_text` writes the text in which the
    /// event that starts at a line has its time, or nothing.
    ///
    /// Most timestamps stand alone, so the last good one is enough, with a few at growing distances
    /// before it to tell the two passes of a repeated hour apart. Bare times of day and dates such
    /// as 01/02/03 depend on all before them.
    fn advance_time(
        &mut self,
        lines: Range<usize>,
        mut time_text: impl FnMut(&Scan<'_>, usize, &mut Vec<u8>),
    ) {
        let timestamper = &self.source.parser.timestamper;
        if !timestamper.reads_text() {
            return;
        }
        let source = self.source.origin.source.as_bytes();
        let Context { file_time, may_be_old, .. } = self.after;
        let arrival = Arrival { now: self.now, file_time, source, may_be_old };
        let mut text = Vec::new();
        let mut time = |place, state: &mut _| {
            text.clear();
            time_text(&self.scan, place, &mut text);
            (!text.is_empty())
                .then(|| timestamper.time_of(&text, state, &arrival, &mut self.scratch).how)
        };
        let is_good = |how: &How| matches!(how, How::Text(_) | How::TimeOfDay(_));
        let mut with_times = lines.clone().rev().filter_map(|place| {
            Some((place, time(place, &mut { self.after.time }).filter(is_good)?))
        });
        let Some((last, how)) = with_times.next() else { return };
        let stands_alone = !matches!(how, How::TimeOfDay(_) | How::Text(Form::Numeric));
        let mut place = lines.start;
        while place <= last {
            let is_event = time(place, &mut self.after.time).is_some();
            place += 1 + if stands_alone && is_event { (last - place) / 5 } else { 0 };
        }
    }
}
