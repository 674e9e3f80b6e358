//! Decimal numbers between a fixed prefix and suffix: `503`, `-0.25`, `user4711`, `007ms`.

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use skidway_event::wire::{Reader, put_sized};
use skidway_event::{Span, Texts};

use super::digits::{self, MAX_DIGITS, with_leading_one};
use super::{
    Column, Encoder, Hits, Integers, Values, any_hits, cached, every_row, put_integers, tag,
};
use crate::Needle;
use crate::chunk::Chunks;
use crate::error::Result;
use crate::needle::outline_of;

/// A fraction is stored with a 1 in front, so this is one of no digits, and no point.
const NO_FRACTION: u64 = 1;

/// A column whose values have all been read as numbers.
pub(super) struct Parsed<'a> {
    prefix: &'a [u8],
    suffix: &'a [u8],
    /// Whether some have leading zeros, which are kept by putting a 1 in front of all.
    is_padded: bool,
    wholes: Vec<u64>,
    whole_lengths: Vec<u8>,
    /// These two are empty until a value needs them.
    fractions: Vec<u64>,
    signs: Vec<u8>,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a [u8], spans: &[Span]) -> Option<Self> {
        let (prefix, suffix) = affixes_of(spans.first()?.of(text))?;
        let (wholes, whole_lengths) =
            (Vec::with_capacity(spans.len()), Vec::with_capacity(spans.len()));
        let (fractions, signs) = Default::default();
        let mut parsed =
            Self { prefix, suffix, is_padded: false, wholes, whole_lengths, fractions, signs };
        let has_affix = !prefix.is_empty() || !suffix.is_empty();
        for span in spans {
            let mut start = span.start as usize + prefix.len();
            let mut length =
                if has_affix { strip(span.of(text), prefix, suffix)?.len() } else { span.len() };
            let whole = match digits::parse(text, start, length) {
                Some(whole) => whole,
                None => {
                    (start, length) =
                        parsed.take_sign_and_fraction(text, start, length, spans.len())?;
                    digits::parse(text, start, length)?
                }
            };
            parsed.is_padded |= (text[start] == b'0') & (length > 1);
            parsed.wholes.push(whole);
            parsed.whole_lengths.push(length as u8);
        }
        if parsed.is_padded {
            for (whole, &length) in parsed.wholes.iter_mut().zip(&parsed.whole_lengths) {
                *whole = with_leading_one(*whole, length.into());
            }
        }
        Some(parsed)
    }

    /// Returns the start and length of the whole part.
    #[inline]
    fn take_sign_and_fraction(
        &mut self,
        text: &[u8],
        mut start: usize,
        length: usize,
        rows: usize,
    ) -> Option<(usize, usize)> {
        let (row, end) = (self.wholes.len(), start + length);
        if text[start..end].first()? == &b'-' {
            self.signs.resize(rows, 0);
            self.signs[row] = 1;
            start += 1;
        }
        let Some(length) = text[start..end].iter().position(|&byte| byte == b'.') else {
            return Some((start, end - start));
        };
        let (first, count) = (start + length + 1, end - start - length - 1);
        let fraction = with_leading_one(digits::parse(text, first, count)?, count);
        self.fractions.resize(rows, NO_FRACTION);
        self.fractions[row] = fraction;
        Some((start, length))
    }

    pub fn fits_one_plane(&self) -> bool {
        let (least, most) = extent(&self.wholes).unwrap_or_default();
        most - least < 256 && self.fractions.is_empty()
    }

    /// Returns whether any value has a token that filters take.
    pub fn put(&self, encoder: &mut Encoder<'_>, out: &mut Vec<u8>) -> bool {
        let (shortest, longest) = extent(&self.whole_lengths).unwrap_or_default();
        let (least, most) = extent(&self.fractions).unwrap_or((NO_FRACTION, NO_FRACTION));
        out.extend([tag::NUMBER, u8::from(self.is_padded), u8::from(!self.signs.is_empty())]);
        out.extend([shortest, longest, least.ilog10() as u8, most.ilog10() as u8]);
        put_sized(out, self.prefix);
        put_sized(out, self.suffix);
        put_integers(&self.wholes, encoder.chunks, out);
        if !self.fractions.is_empty() {
            put_integers(&self.fractions, encoder.chunks, out);
        }
        if !self.signs.is_empty() {
            put_integers(&self.signs, encoder.chunks, out);
        }
        longest > 4 || most.ilog10() > 4 || !self.prefix.is_empty() || !self.suffix.is_empty()
    }
}

fn extent<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    values.iter().copied().min().zip(values.iter().copied().max())
}

/// What stands before and after the first number in a value.
fn affixes_of(value: &[u8]) -> Option<(&[u8], &[u8])> {
    fn after_digits(text: &[u8]) -> &[u8] {
        &text[text.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
    }
    let (prefix, rest) = value.split_at(value.iter().position(u8::is_ascii_digit)?);
    let suffix = match after_digits(rest) {
        [b'.', fraction @ ..] if fraction.first().is_some_and(u8::is_ascii_digit) => {
            after_digits(fraction)
        }
        suffix => suffix,
    };
    // Digits after `%` can make a breaker, which an outline would not show.
    (!value.contains(&b'%')).then_some((if prefix == b"-" { b"" } else { prefix }, suffix))
}

/// Affixes are a few bytes, which a loop compares sooner than a call.
#[inline]
fn strip<'a>(value: &'a [u8], prefix: &[u8], suffix: &[u8]) -> Option<&'a [u8]> {
    let digits = value.get(prefix.len()..value.len().checked_sub(suffix.len())?)?;
    let same =
        |ours: &[u8], theirs: &[u8]| ours.iter().zip(theirs).all(|(ours, theirs)| ours == theirs);
    (same(prefix, value) && same(suffix, &value[value.len() - suffix.len()..])).then_some(digits)
}

pub(super) struct Number {
    rows: usize,
    prefix: Bytes,
    suffix: Bytes,
    is_padded: bool,
    whole_lengths: RangeInclusive<usize>,
    fraction_lengths: RangeInclusive<usize>,
    wholes: Lazy,
    fractions: Option<Lazy>,
    signs: Option<Lazy>,
}

struct Lazy(Integers, OnceCell<Vec<u64>>);

impl Lazy {
    fn all(&self, chunks: &Chunks) -> Result<&[u64]> {
        cached(&self.1, || self.0.decode(chunks)).map(Vec::as_slice)
    }

    /// Empty for a part that no value has.
    fn all_or_none<'a>(part: &'a Option<Self>, chunks: &Chunks) -> Result<&'a [u64]> {
        part.as_ref().map_or(Ok(&[]), |part| part.all(chunks))
    }
}

impl Number {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        let (is_padded, has_signs) = (reader.byte()? != 0, reader.byte()? != 0);
        let whole_lengths = reader.size(MAX_DIGITS)?..=reader.size(MAX_DIGITS)?;
        let fraction_lengths = reader.size(MAX_DIGITS)?..=reader.size(MAX_DIGITS)?;
        let (prefix, suffix) = (
            column.description.slice_ref(reader.sized()?),
            column.description.slice_ref(reader.sized()?),
        );
        let mut part = || {
            Integers::read(reader, &column.description, column.rows)
                .map(|integers| Lazy(integers, OnceCell::new()))
        };
        let wholes = part()?;
        let fractions = (*fraction_lengths.end() > 0).then(&mut part).transpose()?;
        let signs = has_signs.then(part).transpose()?;
        Ok(Self {
            rows: column.rows,
            prefix,
            suffix,
            is_padded,
            whole_lengths,
            fraction_lengths,
            wholes,
            fractions,
            signs,
        })
    }

    fn has_affix(&self) -> bool {
        !self.prefix.is_empty() || !self.suffix.is_empty()
    }

    /// The values of `rows`, if they are just numbers and exact as doubles. With `as_written`, only
    /// if they would also be written the same way again.
    pub fn as_numbers(
        &self,
        rows: &[u32],
        as_written: bool,
        chunks: &Chunks,
    ) -> Result<Option<Vec<f64>>> {
        let is_exact =
            self.whole_lengths.end() + self.fraction_lengths.end() <= f64::DIGITS as usize;
        let is_whole = self.fractions.is_none() && self.signs.is_none();
        if self.has_affix() || self.is_padded || !is_exact || (as_written && !is_whole) {
            return Ok(None);
        }
        let wholes = self.wholes.all(chunks)?;
        if is_whole {
            return Ok(Some(rows.iter().map(|&row| wholes[row as usize] as i64 as f64).collect()));
        }
        let (fractions, signs) =
            (Lazy::all_or_none(&self.fractions, chunks)?, Lazy::all_or_none(&self.signs, chunks)?);
        let number = |&row: &u32| {
            let fraction = *fractions.get(row as usize).unwrap_or(&NO_FRACTION);
            let scale = with_leading_one(
                0,
                fraction.checked_ilog10().map_or(0, |digits| MAX_DIGITS.min(digits as usize)),
            );
            let mantissa =
                wholes[row as usize].wrapping_mul(scale).wrapping_add(fraction).wrapping_sub(scale);
            let size = mantissa as i64 as f64 / scale as i64 as f64;
            if signs.get(row as usize) == Some(&1) { -size } else { size }
        };
        Ok(Some(rows.iter().map(number).collect()))
    }

    pub fn find(&self, needle: &Needle, chunks: &Chunks, scratch: &mut Vec<u8>) -> Result<Hits> {
        if let Some(digits) = needle.digits.as_ref().filter(|_| !self.has_affix()) {
            let whole =
                if self.is_padded { Some(digits.with_leading_one) } else { digits.canonical };
            let in_wholes = whole
                .filter(|_| self.whole_lengths.contains(&digits.length))
                .map(|wanted| (&self.wholes, wanted));
            let in_fractions =
                self.fractions.as_ref().filter(|_| self.fraction_lengths.contains(&digits.length));
            let mut hits = Vec::new();
            for (part, wanted) in
                in_wholes.into_iter().chain(in_fractions.zip(Some(digits.with_leading_one)))
            {
                if part.0.bounds().contains(&wanted) {
                    hits.resize(self.rows, false);
                    hits.iter_mut()
                        .zip(part.all(chunks)?)
                        .for_each(|(hit, &integer)| *hit |= integer == wanted);
                }
            }
            return Ok(any_hits(hits));
        }
        if needle.outline.find_in(&self.outlines(), scratch).is_none() {
            return Ok(None);
        }
        Ok(needle.local.find_in(&self.render(&every_row(self.rows), chunks)?, scratch))
    }

    /// The outline of a value of each shape.
    fn outlines(&self) -> Texts {
        const ZEROS: &[u8] = &[b'0'; MAX_DIGITS];
        let (prefix, suffix) = (outline_of(&self.prefix), outline_of(&self.suffix));
        let mut outlines = Texts::default();
        for sign in [&b""[..], b"-"].into_iter().take(1 + usize::from(self.signs.is_some())) {
            for whole in self.whole_lengths.clone() {
                for fraction in self.fraction_lengths.clone() {
                    let parts = [
                        &prefix,
                        sign,
                        &ZEROS[..whole],
                        &b"."[..fraction.min(1)],
                        &ZEROS[..fraction],
                        &suffix,
                    ];
                    outlines
                        .push_with(|out| parts.iter().for_each(|part| out.extend_from_slice(part)));
                }
            }
        }
        outlines
    }

    pub fn values(&self, rows: &[u32], chunks: &Chunks) -> Result<Values> {
        let (least, most) = self.wholes.0.bounds().into_inner();
        if self.fractions.is_some() || self.signs.is_some() || most - least >= rows.len() as u64 / 2
        {
            return self.render(rows, chunks).map(Values::plain);
        }
        // Few numbers are possible, so each is written once.
        let (wholes, mut texts) = (self.wholes.all(chunks)?, Texts::default());
        (least..=most)
            .for_each(|whole| texts.push_with(|out| self.write(false, whole, NO_FRACTION, out)));
        let code = |&row: &u32| wholes[row as usize].wrapping_sub(least).min(most - least) as u32;
        Ok(Values { texts: Arc::new(texts), codes: rows.iter().map(code).collect() })
    }

    fn render(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let wholes = self.wholes.all(chunks)?;
        let (fractions, signs) =
            (Lazy::all_or_none(&self.fractions, chunks)?, Lazy::all_or_none(&self.signs, chunks)?);
        let width = self.prefix.len()
            + self.whole_lengths.end()
            + self.fraction_lengths.end()
            + self.suffix.len()
            + 2;
        let mut texts = Texts::with_capacity(rows.len(), rows.len() * width + 8);
        for row in rows.iter().map(|&row| row as usize) {
            let (is_negative, fraction) =
                (signs.get(row) == Some(&1), *fractions.get(row).unwrap_or(&NO_FRACTION));
            texts.push_with(|out| self.write(is_negative, wholes[row], fraction, out));
        }
        Ok(texts)
    }

    #[inline(always)]
    fn write(&self, is_negative: bool, whole: u64, fraction: u64, out: &mut Vec<u8>) {
        self.prefix.iter().for_each(|&byte| out.push(byte));
        if is_negative {
            out.push(b'-');
        }
        digits::push(out, whole, usize::from(self.is_padded));
        if fraction > NO_FRACTION {
            out.push(b'.');
            digits::push(out, fraction, 1);
        }
        self.suffix.iter().for_each(|&byte| out.push(byte));
    }
}
