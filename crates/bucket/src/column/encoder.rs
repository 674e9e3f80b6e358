//! Picks the form of each column.

use std::cell::OnceCell;

use skidway_event::{ByteSet, Marks, Span, json, token, words};

use super::dictionary::Distinct;
use super::number::Parsed;
use super::tag;
use crate::chunk::{ChunkWriter, Content};
use crate::filter::FilterBuilder;
use crate::limits::APART_BYTES;

/// How finely a column may still be cut. The columns of a shredded column are one level on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// Whole events: as JSON or as words, into columns that have field names.
    Events,
    /// At spaces and quotes.
    Words,
    /// At the punctuation of URLs and paths.
    Segments,
    /// At every breaker.
    Runs,
    /// At newlines. Only for the tail of a value, whose lines repeat more than it does.
    Lines,
    Leaf,
}

impl Level {
    pub(super) fn next(self) -> Self {
        match self {
            Self::Events => Self::Words,
            Self::Words => Self::Segments,
            Self::Segments => Self::Runs,
            Self::Runs | Self::Lines | Self::Leaf => Self::Leaf,
        }
    }
}

/// The marks of a text, each made when it is first needed.
pub(crate) struct TextMarks<'a> {
    text: &'a [u8],
    made: [OnceCell<Marks>; 6],
}

impl<'a> TextMarks<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, made: Default::default() }
    }

    fn of(&self, place: usize, set: &ByteSet) -> &Marks {
        self.made[place].get_or_init(|| {
            let mut marks = Marks::default();
            marks.mark(self.text, set);
            marks
        })
    }

    pub(super) fn string_stops(&self) -> &Marks {
        self.of(0, &json::STRING_STOPS)
    }

    pub(super) fn for_words(&self) -> (&Marks, &Marks) {
        (self.of(1, &words::STOPS), self.of(2, &words::QUOTES))
    }

    pub(super) fn breakers(&self) -> &Marks {
        self.of(3, &token::BREAKERS)
    }

    pub(super) fn equals(&self) -> &Marks {
        self.of(5, &const { ByteSet::of(b"=") })
    }

    pub(super) fn digits(&self) -> &Marks {
        self.of(4, &const { ByteSet::of(b"0123456789") })
    }
}

/// Encodes columns whose values are all spans of one text.
pub(crate) struct Encoder<'a> {
    pub(super) text: &'a [u8],
    pub(super) marks: &'a TextMarks<'a>,
    pub(super) chunks: &'a mut ChunkWriter,
    filter: Option<&'a mut FilterBuilder>,
}

impl<'a> Encoder<'a> {
    pub fn new(
        marks: &'a TextMarks<'a>,
        chunks: &'a mut ChunkWriter,
        filter: Option<&'a mut FilterBuilder>,
    ) -> Self {
        Self { text: marks.text, marks, chunks, filter }
    }

    /// Writes whole events. Those of different `families` never share a column.
    pub fn put_events(&mut self, spans: &[Span], families: &[u32], out: &mut Vec<u8>) {
        if self.try_constant(spans, out) {
            return;
        }
        // Fields of a few distinct events are read from each entry, with no need for columns.
        match Distinct::new(self.text, spans, (spans.len() / 32).min(256)) {
            Some(distinct) => self.put_dictionary(distinct, Level::Words, out),
            None => self.put_shredded_or_text(spans, families, Level::Events, out),
        }
    }

    pub(super) fn put_column(&mut self, spans: &[Span], level: Level, out: &mut Vec<u8>) {
        if self.try_constant(spans, out) {
            return;
        }
        let numbers = Parsed::new(self.text, spans);
        let most_entries = match &numbers {
            Some(numbers) if numbers.fits_one_plane() => 0,
            Some(_) => (spans.len() / 8).min(256),
            None => spans.len() - spans.len() / 3,
        };
        match Distinct::new(self.text, spans, most_entries) {
            Some(distinct) => self.put_dictionary(distinct, level, out),
            None => self.put_parsed(spans, numbers, level, out),
        }
    }

    /// Writes values that are known not to repeat.
    pub(super) fn put_distinct(&mut self, spans: &[Span], level: Level, out: &mut Vec<u8>) {
        if !self.try_constant(spans, out) {
            self.put_parsed(spans, Parsed::new(self.text, spans), level, out);
        }
    }

    fn put_parsed(
        &mut self,
        spans: &[Span],
        numbers: Option<Parsed<'_>>,
        level: Level,
        out: &mut Vec<u8>,
    ) {
        if let Some(numbers) = numbers {
            let has_tokens = numbers.put(self, out);
            if has_tokens {
                self.add_tokens(spans);
            }
        } else if self.try_hex(spans, out) {
            self.add_tokens(spans);
        } else {
            self.put_shredded_or_text(spans, &[], level, out);
        }
    }

    /// Moves a long description to a chunk, so that searches of other fields need not read it.
    pub(super) fn set_apart_if_long(&mut self, description: &mut Vec<u8>) {
        if description.len() > APART_BYTES {
            let chunk = self.chunks.add(description, Content::Text);
            *description = vec![tag::APART];
            chunk.write(description);
        }
    }

    fn try_constant(&mut self, spans: &[Span], out: &mut Vec<u8>) -> bool {
        let first = spans.first().copied().unwrap_or_default();
        let is_constant = match first.of(self.text) {
            [] => spans.iter().all(|span| span.is_empty()),
            value => spans.iter().all(|span| span.of(self.text) == value),
        };
        if is_constant {
            out.push(tag::CONSTANT);
            out.extend_from_slice(first.of(self.text));
            self.add_tokens(&[first]);
        }
        is_constant
    }

    fn put_shredded_or_text(
        &mut self,
        spans: &[Span],
        families: &[u32],
        level: Level,
        out: &mut Vec<u8>,
    ) {
        let (block_start, out_start) = (self.chunks.block.len(), out.len());
        if self.try_shredded(spans, families, level, out) {
            // Descriptions are compressed later, to about a third.
            let shredded = self.chunks.block.len() - block_start + (out.len() - out_start) / 3;
            if !self.is_smaller_as_text(spans, shredded, level) {
                return;
            }
            self.chunks.block.truncate(block_start);
            out.truncate(out_start);
        } else {
            self.add_tokens(spans);
        }
        self.put_text(spans, out);
    }

    /// Judged on the first values. Columns also make searches faster, so text must win clearly.
    fn is_smaller_as_text(&mut self, spans: &[Span], shredded: usize, level: Level) -> bool {
        let total: usize = spans.iter().map(|span| span.len()).sum();
        let (enough, mut taken) = ((total / 16).clamp(2 << 10, 32 << 10), 0);
        let fills_sample = |span: &Span| {
            taken += span.len();
            taken >= enough
        };
        let head =
            &spans[..spans.iter().position(fills_sample).map_or(spans.len(), |last| last + 1)];
        let sample = self.joined(head);
        // Lengths cost a few bits a value.
        let as_text =
            self.chunks.stored_size(&sample) * total / sample.len().max(1) + spans.len() / 3;
        let margin = if level == Level::Events { 4 } else { 16 };
        as_text + as_text / margin < shredded
    }

    pub(super) fn add_tokens(&mut self, spans: &[Span]) {
        let Some(filter) = &mut self.filter else { return };
        let (text, breakers) = (self.text, self.marks.breakers());
        for span in spans {
            let next_breaker = |start| breakers.next(start, span.end as usize);
            token::split(text, span.range(), next_breaker, |token| filter.add(&text[token]));
        }
    }
}
