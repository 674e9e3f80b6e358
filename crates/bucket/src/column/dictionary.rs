//! A column of the distinct values, and each row's place among them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use skidway_event::Span;
use skidway_event::wire::{Reader, put_size, put_sized};

use super::integers::Codes;
use super::{Column, Encoder, Hits, Level, Values, every_row, is_every_row, tag};
use crate::Needle;
use crate::chunk::Chunks;
use crate::error::Result;

/// After this many rows, a column with almost no repeats is given up.
const TRIAL_ROWS: usize = 512;

/// The distinct values of a column, in order of first use.
pub(super) struct Distinct {
    entries: Vec<Span>,
    codes: Vec<u32>,
}

impl Distinct {
    /// `None` if there are more than `most`, or the first rows promise that there will be.
    pub fn new(text: &[u8], spans: &[Span], most: usize) -> Option<Self> {
        let hasher = RandomState::default();
        let key_of = |span: Span| Key::of(text, span, &hasher);
        let mut table = HashTable::<u32>::with_capacity(most.min(TRIAL_ROWS));
        let (mut keys, mut entries) = (Vec::<Key>::new(), Vec::<Span>::new());
        let mut codes = Vec::with_capacity(spans.len());
        for (row, &span) in spans.iter().enumerate() {
            let key = key_of(span);
            let is_same = |&code: &u32| {
                keys[code as usize] == key
                    && (span.len() < Key::EXACT_BELOW
                        || entries[code as usize].of(text) == span.of(text))
            };
            let hash = hasher.hash_one(key.0);
            if let Some(&code) = table.find(hash, is_same) {
                codes.push(code);
                continue;
            }
            if entries.len() == most || (row >= TRIAL_ROWS && entries.len() > row - row / 8) {
                return None;
            }
            let rehash = |&code: &u32| hasher.hash_one(keys[code as usize].0);
            if table.len() == table.capacity() {
                // Growing by steps would rehash a large dictionary several times.
                table.reserve(
                    (table.len() * (spans.len() - row) / row.max(1)).min(most) / 2 + 1,
                    rehash,
                );
            }
            table.insert_unique(hash, entries.len() as u32, rehash);
            codes.push(entries.len() as u32);
            keys.push(key);
            entries.push(span);
        }
        Some(Self { entries, codes })
    }
}

/// A short value itself, or the hash of a longer one: most values compare with no call or loop.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key(u128);

impl Key {
    const EXACT_BELOW: usize = 16;

    #[inline(always)]
    fn of(text: &[u8], span: Span, hasher: &RandomState) -> Self {
        if span.len() >= Self::EXACT_BELOW {
            return Self(u128::from(hasher.hash_one(span.of(text))) | u128::MAX << 64);
        }
        let bytes = text[span.start as usize..].first_chunk().copied();
        let bytes =
            bytes.unwrap_or_else(|| std::array::from_fn(|at| *span.of(text).get(at).unwrap_or(&0)));
        // A 1 after the value marks its length.
        let end = 1 << (8 * span.len());
        Self(u128::from_le_bytes(bytes) & (end - 1) | end)
    }
}

impl Encoder<'_> {
    pub(super) fn put_dictionary(
        &mut self,
        mut distinct: Distinct,
        level: Level,
        out: &mut Vec<u8>,
    ) {
        let mut entries = Vec::new();
        self.put_distinct(&distinct.entries, level, &mut entries);
        out.push(tag::DICTIONARY);
        put_size(out, distinct.entries.len());
        put_sized(out, &entries);
        Codes::put(&mut distinct.codes, distinct.entries.len(), self.chunks, out);
    }

    /// Writes a column that is already entries and codes. Every entry must be used, in order.
    pub fn put_coded(&mut self, entries: Vec<Span>, codes: &[u32], out: &mut Vec<u8>) {
        self.put_dictionary(Distinct { entries, codes: codes.to_vec() }, Level::Leaf, out);
    }
}

pub(super) struct Dictionary {
    entries: Column,
    codes: Codes,
}

impl Dictionary {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        let count = reader.size(column.rows)?;
        let entries = column.child(reader.sized()?, count);
        Ok(Self { entries, codes: Codes::read(reader, &column.description, column.rows, count)? })
    }

    pub fn values(&self, rows: &[u32], chunks: &Chunks) -> Result<Values> {
        let all = self.codes.all(chunks)?;
        let mut codes = if rows.len() == all.len() {
            all.to_vec()
        } else {
            rows.iter().map(|&row| all[row as usize]).collect()
        };
        let mut wanted = every_row(self.entries.rows);
        if rows.len() < wanted.len() {
            wanted.clone_from(&codes);
            wanted.sort_unstable();
            wanted.dedup();
        }
        let entries = self.entries.values(&wanted, chunks)?;
        if !is_every_row(&entries.codes, self.entries.rows) {
            let mut places = vec![0; self.entries.rows];
            wanted
                .iter()
                .zip(entries.codes)
                .for_each(|(&entry, place)| places[entry as usize] = place);
            codes.iter_mut().for_each(|code| *code = places[*code as usize]);
        }
        Ok(Values { texts: entries.texts, codes })
    }

    pub fn find(&self, needle: &Needle, chunks: &Chunks, scratch: &mut Vec<u8>) -> Result<Hits> {
        let Some(hits) = self.entries.find(needle, chunks, scratch)? else { return Ok(None) };
        Ok(Some(self.codes.all(chunks)?.iter().map(|&code| hits[code as usize]).collect()))
    }
}
