//! A column of the distinct values, and each row's place among them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use skidway_event::Span;
use skidway_event::wire::{Reader, put_size, put_sized};

use super::integers::Codes;
use super::{Column, Encoder, Hits, Level, Values, every_row, tag};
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
        let mut table = HashTable::<(u32, Span)>::with_capacity(most.min(TRIAL_ROWS));
        let (mut entries, mut codes) = (Vec::new(), Vec::with_capacity(spans.len()));
        for (row, &span) in spans.iter().enumerate() {
            let value = span.of(text);
            let hash = hasher.hash_one(value);
            if let Some(&(code, _)) = table.find(hash, |(_, entry)| entry.of(text) == value) {
                codes.push(code);
                continue;
            }
            if entries.len() == most || (row >= TRIAL_ROWS && entries.len() > row - row / 8) {
                return None;
            }
            let code = entries.len() as u32;
            table.insert_unique(hash, (code, span), |(_, entry)| hasher.hash_one(entry.of(text)));
            entries.push(span);
            codes.push(code);
        }
        Some(Self { entries, codes })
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
        if entries.codes.iter().ne(&wanted) {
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
