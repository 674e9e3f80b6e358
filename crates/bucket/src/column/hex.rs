//! Hex digits in fixed places, two to a byte: hashes, trace ids, UUIDs.

use std::cell::OnceCell;
use std::ops::Range;

use bytes::Bytes;
use skidway_event::wire::{Reader, put_sized};
use skidway_event::{Span, Texts, append_range};

use super::{Column, Encoder, Hits, cached, every_row, tag};
use crate::Needle;
use crate::chunk::{Chunks, Content, Data};
use crate::error::{Result, ensure};
use crate::needle::outline_of;

/// Where a template has digits, and where text that all values share.
struct Layout {
    digits: Vec<Range<usize>>,
    shared: Vec<usize>,
    /// Digits in a value, padded to whole bytes.
    width: usize,
    is_odd: bool,
}

impl Layout {
    fn of(template: &[u8]) -> Self {
        let shared: Vec<usize> =
            (0..template.len()).filter(|&at| !template[at].is_ascii_hexdigit()).collect();
        let starts = std::iter::once(0).chain(shared.iter().map(|at| at + 1));
        let runs = starts
            .zip(shared.iter().copied().chain([template.len()]))
            .map(|(start, end)| start..end);
        let count = template.len() - shared.len();
        let digits = runs.filter(|run| !run.is_empty()).collect();
        Self { digits, shared, width: count.next_multiple_of(2), is_odd: count % 2 == 1 }
    }
}

impl Encoder<'_> {
    /// Writes nothing, and returns false, unless the values are random-looking hex in one layout.
    pub(super) fn try_hex(&mut self, spans: &[Span], out: &mut Vec<u8>) -> bool {
        let template = spans[0].of(self.text);
        if template.contains(&b'%') || spans.iter().any(|span| span.len() != template.len()) {
            return false;
        }
        let layout = Layout::of(template);
        let Some(sample) = self.digits_of(&spans[..spans.len().min(16)], template, &layout) else {
            return false;
        };
        // Dates and addresses are all digits, and do better as numbers.
        let letters = sample.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
        if layout.width < 4 || letters * 6 < sample.len() {
            return false;
        }
        let letter_a = if sample.iter().any(u8::is_ascii_uppercase) { b'A' } else { b'a' };
        let Some(digits) = self.digits_of(spans, template, &layout) else { return false };
        let is_digit = |byte: u8| byte.is_ascii_digit() | (byte.wrapping_sub(letter_a) < 6);
        if !digits.iter().fold(true, |all, &byte| all & is_digit(byte)) {
            return false;
        }
        let pack = |pair: &[u8; 2]| {
            let pair = u16::from_le_bytes(*pair);
            let nibbles = (pair & 0x0f0f) + 9 * (pair >> 6 & 0x0101);
            (nibbles << 4 | nibbles >> 8) as u8
        };
        let packed: Vec<u8> = digits.as_chunks().0.iter().map(pack).collect();
        out.extend([tag::HEX, letter_a]);
        put_sized(out, template);
        let head = &packed[..packed.len().min(4096)];
        let content = if self.chunks.stored_size(head) < head.len() {
            Content::Text
        } else {
            Content::Random
        };
        self.chunks.put(&packed, content, out);
        true
    }

    /// What the values hold where the template has digits, if they agree with it elsewhere.
    fn digits_of(&self, spans: &[Span], template: &[u8], layout: &Layout) -> Option<Vec<u8>> {
        let mut digits = Vec::with_capacity(spans.len() * layout.width + 32);
        for span in spans {
            let (value, start) = (span.of(self.text), span.start as usize);
            if layout.shared.iter().any(|&at| value[at] != template[at]) {
                return None;
            }
            layout.digits.iter().for_each(|run| {
                append_range(&mut digits, self.text, start + run.start..start + run.end)
            });
            if layout.is_odd {
                digits.push(b'0');
            }
        }
        Some(digits)
    }
}

pub(super) struct Hex {
    rows: usize,
    letter_a: u8,
    template: Bytes,
    packed: Data,
    loaded: OnceCell<Vec<u8>>,
}

impl Hex {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        Ok(Self {
            rows: column.rows,
            letter_a: reader.byte()?,
            template: column.description.slice_ref(reader.sized()?),
            packed: Data::read(reader, &column.description)?,
            loaded: OnceCell::new(),
        })
    }

    pub fn find(&self, needle: &Needle, chunks: &Chunks, scratch: &mut Vec<u8>) -> Result<Hits> {
        if !needle.outline.matches(&outline_of(&self.template), scratch) {
            return Ok(None);
        }
        Ok(needle.local.find_in(&self.render(&every_row(self.rows), chunks)?, scratch))
    }

    pub fn render(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let layout = Layout::of(&self.template);
        let stride = layout.width / 2;
        let packed = cached(&self.loaded, || self.packed.load(chunks))?;
        ensure(packed.len() == self.rows * stride, "a column has the wrong length")?;
        let mut chosen = Vec::new();
        if rows.len() < self.rows {
            rows.iter()
                .map(|&row| row as usize * stride)
                .for_each(|at| append_range(&mut chosen, packed, at..at + stride));
        }
        let letter_gap = u16::from(self.letter_a.wrapping_sub(b'9' + 1) & 0x3f);
        let unpack = |&byte: &u8| {
            let nibbles = u16::from(byte >> 4) | u16::from(byte & 15) << 8;
            (nibbles + 0x3030 + ((nibbles + 0x0606) >> 4 & 0x0101) * letter_gap).to_le_bytes()
        };
        let chosen = if rows.len() < self.rows { &chosen } else { packed };
        let digits = chosen.iter().map(unpack).collect::<Vec<_>>().into_flattened();
        let mut texts = Texts::with_capacity(rows.len(), rows.len() * self.template.len() + 32);
        for row in 0..rows.len() {
            texts.push_with(|out| {
                let (mut digit, mut at) = (row * layout.width, 0);
                for run in &layout.digits {
                    out.extend(self.template[at..run.start].iter());
                    append_range(out, &digits, digit..digit + run.len());
                    (digit, at) = (digit + run.len(), run.end);
                }
                out.extend(self.template[at..].iter());
            });
        }
        Ok(texts)
    }
}
