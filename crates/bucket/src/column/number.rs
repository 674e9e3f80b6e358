//! Decimal digits between a fixed prefix and suffix: `503`, `user4711`, `007ms`.

use std::cell::OnceCell;

use bytes::Bytes;
use skidway_event::wire::{Reader, put_size, put_sized};
use skidway_event::{Span, Texts};

use super::{Column, Encoder, Integers, cached, put_integers, tag};
use crate::chunk::Chunks;
use crate::error::Result;
use crate::needle::outline_of;

/// With a 1 put in front, this many digits still fit 64 bits.
const MAX_DIGITS: usize = 18;

/// A column whose values have all been read as numbers.
pub(super) struct Parsed<'a> {
    prefix: &'a [u8],
    suffix: &'a [u8],
    /// Whether some have leading zeros, which are kept by putting a 1 in front of all.
    is_padded: bool,
    shortest: usize,
    longest: usize,
    integers: Vec<u64>,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a [u8], spans: &[Span]) -> Option<Self> {
        let first = spans.first()?.of(text);
        let (prefix, rest) = first.split_at(first.iter().position(u8::is_ascii_digit)?);
        let suffix = &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        // Digits after `%` can make a breaker, which an outline would not show.
        if first.contains(&b'%') {
            return None;
        }
        let has_affix = first.len() > rest.len() - suffix.len();
        let mut parsed = Self {
            prefix,
            suffix,
            is_padded: false,
            shortest: MAX_DIGITS,
            longest: 0,
            integers: Vec::new(),
        };
        parsed.integers.reserve(spans.len());
        for span in spans {
            let value = span.of(text);
            let digits = if has_affix { strip(value, prefix, suffix)? } else { value };
            parsed.integers.push(parse(text, span.start as usize + prefix.len(), digits.len())?);
            parsed.is_padded |= (digits[0] == b'0') & (digits.len() > 1);
            parsed.shortest = parsed.shortest.min(digits.len());
            parsed.longest = parsed.longest.max(digits.len());
        }
        if parsed.is_padded {
            let powers: [u64; MAX_DIGITS + 1] =
                std::array::from_fn(|digits| 10u64.pow(digits as u32));
            for (integer, span) in parsed.integers.iter_mut().zip(spans) {
                *integer += powers[span.len() - prefix.len() - suffix.len()];
            }
        }
        Some(parsed)
    }

    pub fn fits_one_plane(&self) -> bool {
        let (least, most) = (self.integers.iter().min(), self.integers.iter().max());
        least.zip(most).is_none_or(|(least, most)| most - least < 256)
    }

    /// Whether any value has a token that filters take.
    pub fn has_long_tokens(&self) -> bool {
        self.longest > 4 || !self.prefix.is_empty() || !self.suffix.is_empty()
    }

    pub fn put(&self, encoder: &mut Encoder<'_>, out: &mut Vec<u8>) {
        out.extend([tag::NUMBER, u8::from(self.is_padded)]);
        put_sized(out, self.prefix);
        put_sized(out, self.suffix);
        put_size(out, self.shortest);
        put_size(out, self.longest);
        put_integers(&self.integers, encoder.chunks, out);
    }
}

/// Affixes are a few bytes, which a loop compares sooner than a call.
#[inline]
fn strip<'a>(value: &'a [u8], prefix: &[u8], suffix: &[u8]) -> Option<&'a [u8]> {
    let digits = value.get(prefix.len()..value.len().checked_sub(suffix.len())?)?;
    let same =
        |ours: &[u8], theirs: &[u8]| ours.iter().zip(theirs).all(|(ours, theirs)| ours == theirs);
    (same(prefix, value) && same(suffix, &value[value.len() - suffix.len()..])).then_some(digits)
}

/// Reads `length` digits at `start`; up to eight of them at once, with no branch on their number.
#[inline]
fn parse(text: &[u8], start: usize, length: usize) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    if let (1..=8, Some(word)) = (length, text[start..].first_chunk::<8>()) {
        let digits = (u64::from_le_bytes(*word) ^ (EACH * 0x30)) << (64 - 8 * length);
        let over_nine = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        return (over_nine == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32);
    }
    let digits =
        Some(&text[start..start + length]).filter(|_| (1..=MAX_DIGITS).contains(&length))?;
    digits.iter().try_fold(0, |sum, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'))
    })
}

pub(super) struct Number {
    prefix: Bytes,
    suffix: Bytes,
    is_padded: bool,
    shortest: usize,
    longest: usize,
    integers: Integers,
    decoded: OnceCell<Vec<u64>>,
}

impl Number {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        Ok(Self {
            is_padded: reader.byte()? != 0,
            prefix: column.description.slice_ref(reader.sized()?),
            suffix: column.description.slice_ref(reader.sized()?),
            shortest: reader.size(MAX_DIGITS)?,
            longest: reader.size(MAX_DIGITS)?,
            integers: Integers::read(reader, &column.description, column.rows)?,
            decoded: OnceCell::new(),
        })
    }

    fn all(&self, chunks: &Chunks) -> Result<&[u64]> {
        cached(&self.decoded, || self.integers.decode(chunks)).map(Vec::as_slice)
    }

    /// The values, if each is just a number, written the usual way and exact as a double.
    pub fn as_integers(&self, chunks: &Chunks) -> Result<Option<&[u64]>> {
        let is_bare = !self.is_padded && self.prefix.is_empty() && self.suffix.is_empty();
        (is_bare && self.longest <= f64::DIGITS as usize).then(|| self.all(chunks)).transpose()
    }

    /// The outline of a value of each length.
    pub fn outlines(&self) -> Texts {
        let example = |digits| [&self.prefix, &[b'0'; MAX_DIGITS][..digits], &self.suffix].concat();
        (self.shortest..=self.longest).map(|digits| outline_of(&example(digits))).collect()
    }

    pub fn render(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let integers = self.all(chunks)?;
        let width = self.prefix.len() + self.longest + self.suffix.len();
        let mut texts = Texts::with_capacity(rows.len(), rows.len() * width + 8);
        for &row in rows {
            texts.push_with(|out| {
                out.extend(self.prefix.iter());
                push_digits(out, integers[row as usize], usize::from(self.is_padded));
                out.extend(self.suffix.iter());
            });
        }
        Ok(texts)
    }
}

/// Appends a number less its first `skip` digits; up to eight at once, with no branch on their number.
#[inline]
fn push_digits(out: &mut Vec<u8>, integer: u64, skip: usize) {
    if integer >= 100_000_000 {
        return out.extend_from_slice(&itoa::Buffer::new().format(integer).as_bytes()[skip..]);
    }
    let fours = (integer / 10_000) | ((integer % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (pairs - tens * 10) << 8;
    let unwanted = ((digits.trailing_zeros() as usize / 8) + skip).min(7);
    let length = out.len() + 8 - unwanted;
    out.extend_from_slice(&((digits | 0x3030_3030_3030_3030) >> (8 * unwanted)).to_le_bytes());
    out.truncate(length);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_at_a_time_digits_agree_with_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..20_000).map(|_| rng.u64(..10u64.pow(18)) >> rng.u32(..60));
        for integer in (0..20_000).chain(99_999_990..100_000_010).chain(random) {
            let (written, mut out) = (integer.to_string(), Vec::new());
            push_digits(&mut out, integer, 0);
            assert_eq!(out, written.as_bytes());
            assert_eq!(
                parse(format!("x{written}99999999").as_bytes(), 1, written.len()),
                Some(integer)
            );
        }
        for byte in (0..=255).filter(|byte: &u8| !byte.is_ascii_digit()) {
            assert_eq!(parse(&[b'1', byte, b'2', 0, 0, 0, 0, 0], 0, 3), None, "{byte}");
        }
    }
}
