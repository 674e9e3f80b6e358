//! Events that travel together and share buffers.

use std::ops::Range;

use crate::{Interner, Texts};

/// The four short texts that say where an event came from and where it belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Index,
    Host,
    Source,
    Sourcetype,
}

impl Label {
    pub const ALL: [Self; 4] = [Self::Index, Self::Host, Self::Source, Self::Sourcetype];

    /// The label's name as a search field.
    pub fn name(self) -> &'static str {
        ["index", "host", "source", "sourcetype"][self as usize]
    }
}

/// One event, borrowed. No text need be UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event<'a> {
    /// When it happened, in microseconds since the Unix epoch.
    pub time: i64,
    /// When it arrived, likewise.
    pub index_time: i64,
    /// In the order of [`Label::ALL`].
    pub labels: [&'a [u8]; 4],
    pub raw: &'a [u8],
    /// Indexed fields: empty, or a JSON object of scalars and arrays of scalars.
    pub fields: &'a [u8],
}

/// Events as columns, in order of arrival.
#[derive(Clone, Debug, Default)]
pub struct EventBatch {
    times: Vec<i64>,
    index_times: Vec<i64>,
    labels: [LabelColumn; 4],
    raws: Texts,
    fields: Texts,
}

#[derive(Clone, Debug, Default)]
struct LabelColumn {
    distinct: Interner,
    codes: Vec<u32>,
}

impl LabelColumn {
    #[inline]
    fn get(&self, row: usize) -> &[u8] {
        self.distinct.texts().get(self.codes[row] as usize)
    }

    #[inline]
    fn push(&mut self, text: &[u8]) {
        let code = match self.codes.last() {
            Some(&last) if self.distinct.texts().get(last as usize) == text => last,
            _ => self.distinct.intern(text),
        };
        self.codes.push(code);
    }

    fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        const UNSEEN: u32 = u32::MAX;
        let theirs = other.distinct.texts();
        // A table of every label would cost more than it saves on a few rows of a large batch.
        if rows.len() <= theirs.len() {
            return rows.for_each(|row| self.push(other.get(row)));
        }
        let mut ours = vec![UNSEEN; theirs.len()];
        self.codes.extend(other.codes[rows].iter().map(|&code| {
            let slot = &mut ours[code as usize];
            if *slot == UNSEEN {
                *slot = self.distinct.intern(theirs.get(code as usize));
            }
            *slot
        }));
    }
}

impl EventBatch {
    /// Bytes that a row costs beside its text: two times, four codes and two bounds.
    pub const ROW_OVERHEAD: usize = 48;

    /// A batch with room for `raw_bytes` of event text.
    pub fn with_capacity(raw_bytes: usize) -> Self {
        Self { raws: Texts::with_capacity(0, raw_bytes), ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Memory in use, in bytes.
    pub fn size(&self) -> usize {
        let labels: usize = self.labels.iter().map(|column| column.distinct.texts().size()).sum();
        self.raws.bytes().len()
            + self.fields.bytes().len()
            + labels
            + self.len() * Self::ROW_OVERHEAD
    }

    #[inline]
    pub fn push(&mut self, event: Event<'_>) {
        self.times.push(event.time);
        self.index_times.push(event.index_time);
        for (column, text) in self.labels.iter_mut().zip(event.labels) {
            column.push(text);
        }
        self.raws.push(event.raw);
        self.fields.push(event.fields);
    }

    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        self.times.extend_from_slice(&other.times[rows.clone()]);
        self.index_times.extend_from_slice(&other.index_times[rows.clone()]);
        for (ours, theirs) in self.labels.iter_mut().zip(&other.labels) {
            ours.extend_from(theirs, rows.clone());
        }
        self.raws.extend_from(&other.raws, rows.clone());
        self.fields.extend_from(&other.fields, rows);
    }

    /// Empties the batch and keeps its buffers.
    pub fn clear(&mut self) {
        self.times.clear();
        self.index_times.clear();
        for column in &mut self.labels {
            column.distinct.clear();
            column.codes.clear();
        }
        self.raws.clear();
        self.fields.clear();
    }

    #[inline]
    pub fn get(&self, row: usize) -> Event<'_> {
        Event {
            time: self.times[row],
            index_time: self.index_times[row],
            labels: self.labels.each_ref().map(|column| column.get(row)),
            raw: self.raws.get(row),
            fields: self.fields.get(row),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event<'_>> + DoubleEndedIterator {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn times(&self) -> &[i64] {
        &self.times
    }

    pub fn index_times(&self) -> &[i64] {
        &self.index_times
    }

    /// A label's distinct values, and each row's place among them.
    pub fn label(&self, label: Label) -> (&Texts, &[u32]) {
        let column = &self.labels[label as usize];
        (column.distinct.texts(), &column.codes)
    }

    pub fn raws(&self) -> &Texts {
        &self.raws
    }

    pub fn fields(&self) -> &Texts {
        &self.fields
    }
}

impl PartialEq for EventBatch {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a> FromIterator<Event<'a>> for EventBatch {
    fn from_iter<I: IntoIterator<Item = Event<'a>>>(events: I) -> Self {
        let mut batch = Self::default();
        events.into_iter().for_each(|event| batch.push(event));
        batch
    }
}
