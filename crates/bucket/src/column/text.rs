//! Values as they are, compressed together: the form that fits any column.

use std::cell::OnceCell;
use std::sync::Arc;

use skidway_event::wire::Reader;
use skidway_event::{Span, Texts, append_range};

use super::{Column, Encoder, Integers, cached, put_integers, tag};
use crate::chunk::{Chunks, Content, Data};
use crate::error::{BucketError, Result};

impl Encoder<'_> {
    pub(super) fn put_text(&mut self, spans: &[Span], out: &mut Vec<u8>) {
        out.push(tag::TEXT);
        let lengths: Vec<u32> = spans.iter().map(|span| span.len() as u32).collect();
        put_integers(&lengths, self.chunks, out);
        self.chunks.put(&self.joined(spans), Content::Text, out);
    }

    pub(super) fn joined(&self, spans: &[Span]) -> Vec<u8> {
        let mut joined =
            Vec::with_capacity(spans.iter().map(|span| span.len()).sum::<usize>() + 32);
        spans.iter().for_each(|span| append_range(&mut joined, self.text, span.range()));
        joined
    }
}

pub(super) struct Text {
    lengths: Integers,
    joined: Data,
    decoded: OnceCell<Arc<Texts>>,
}

impl Text {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        let lengths = Integers::read(reader, &column.description, column.rows)?;
        Ok(Self {
            lengths,
            joined: Data::read(reader, &column.description)?,
            decoded: OnceCell::new(),
        })
    }

    pub fn all(&self, chunks: &Chunks) -> Result<&Arc<Texts>> {
        cached(&self.decoded, || {
            let lengths = self.lengths.decode_as(chunks, |length| length as usize)?;
            let texts = Texts::from_lengths(self.joined.load(chunks)?, lengths.into_iter());
            texts.map(Arc::new).ok_or(BucketError::Damaged("a column's lengths do not add up"))
        })
    }
}
