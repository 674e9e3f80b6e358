//! Integers as byte planes: all the lowest bytes, then all the next, each compressed alone.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use bytes::Bytes;
use skidway_event::wire::{Reader, put_size, put_varint, unzigzag, zigzag};

use super::cached;
use crate::chunk::{ChunkWriter, Chunks, Content, Data};
use crate::error::{Result, ensure};

/// Planes hold each value less the smallest.
const OFFSETS: u8 = 0;
/// Planes hold each value less the one before, zigzagged.
const STEPS: u8 = 1;

/// Neighbouring pairs to look at when choosing between offsets and steps.
const SAMPLE: usize = 256;

pub(crate) fn put_integers<T: Copy + Ord + Into<u64>>(
    values: &[T],
    chunks: &mut ChunkWriter,
    out: &mut Vec<u8>,
) {
    let wide = || values.iter().map(|&value| value.into());
    let step = |from: u64, to: u64| zigzag(to.wrapping_sub(from) as i64);
    let least = values.iter().copied().min().map_or(0, Into::into);
    let (mut offset_bits, mut step_bits) = (0, 0);
    for pair in values.windows(2).step_by(values.len() / SAMPLE + 1) {
        offset_bits += 64 - (pair[1].into() - least).leading_zeros();
        step_bits += 64 - step(pair[0].into(), pair[1].into()).leading_zeros();
    }
    // Steps spread an unordered column's few common values over many, so they must win clearly.
    let (transform, base, residues): (_, _, Vec<u64>) = if step_bits * 4 < offset_bits * 3 {
        let first = wide().next().unwrap_or(0);
        let steps = wide().zip(wide().skip(1)).map(|(from, to)| step(from, to));
        (STEPS, first, std::iter::once(0).chain(steps).collect())
    } else {
        (OFFSETS, least, wide().map(|value| value - least).collect())
    };
    let bits = 64 - residues.iter().fold(0, |all, residue| all | residue).leading_zeros() as usize;
    out.push(transform);
    put_varint(out, base);
    put_size(out, bits);
    for shift in (0..bits).step_by(8) {
        let plane: Vec<u8> = residues.iter().map(|residue| (residue >> shift) as u8).collect();
        chunks.put(&pack(plane, bits - shift), Content::Plane, out);
    }
}

/// Folds a plane of small values in half while they fit half a byte. Entropy coding spends at least
/// a bit, and some time, on each byte.
fn pack(mut plane: Vec<u8>, bits: usize) -> Vec<u8> {
    for width in widths(bits) {
        let half = plane.len().div_ceil(2);
        let (low, high) = plane.split_at_mut(half);
        low.iter_mut().zip(high).for_each(|(low, high)| *low |= *high << width);
        plane.truncate(half);
    }
    plane
}

fn unpack(mut plane: Vec<u8>, bits: usize, rows: usize) -> Result<Vec<u8>> {
    ensure(plane.len() == rows.div_ceil(1 << widths(bits).len()), "a column has the wrong length")?;
    for (folds, width) in widths(bits).iter().enumerate().rev() {
        let half = plane.len();
        plane.resize(rows.div_ceil(1 << folds), 0);
        let (low, high) = plane.split_at_mut(half);
        high.iter_mut().zip(&*low).for_each(|(high, low)| *high = low >> width);
        low.iter_mut().for_each(|low| *low &= (1 << width) - 1);
    }
    Ok(plane)
}

/// The width of the values at each fold.
fn widths(bits: usize) -> &'static [u8] {
    match bits {
        0 | 1 => &[1, 2, 4],
        2 => &[2, 4],
        3 | 4 => &[4],
        _ => &[],
    }
}

pub(crate) struct Integers {
    rows: usize,
    transform: u8,
    base: u64,
    bits: usize,
    planes: Vec<Data>,
}

impl Integers {
    pub fn read(reader: &mut Reader<'_>, description: &Bytes, rows: usize) -> Result<Self> {
        let (transform, base) = (reader.byte()?, reader.varint()?);
        let bits = reader.size(64)?;
        let planes = (0..bits.div_ceil(8))
            .map(|_| Data::read(reader, description))
            .collect::<Result<_>>()?;
        Ok(Self { rows, transform, base, bits, planes })
    }

    /// Every row's value lies in this range.
    pub fn bounds(&self) -> RangeInclusive<u64> {
        let widest = u64::MAX.checked_shr(64 - self.bits as u32).unwrap_or(0);
        if self.transform == OFFSETS {
            self.base..=self.base.saturating_add(widest)
        } else {
            0..=u64::MAX
        }
    }

    pub fn decode(&self, chunks: &Chunks) -> Result<Vec<u64>> {
        self.decode_as(chunks, |value| value)
    }

    pub fn decode_as<T>(&self, chunks: &Chunks, convert: impl Fn(u64) -> T) -> Result<Vec<T>> {
        let load = |(place, plane): (usize, &Data)| {
            unpack(plane.load(chunks)?, self.bits - 8 * place, self.rows)
        };
        let planes = self.planes.iter().enumerate().map(load).collect::<Result<Vec<_>>>()?;
        Ok(match planes.as_slice() {
            [] => (0..self.rows).map(|_| convert(self.base)).collect(),
            [low] => self.restore(low.iter().map(|&low| low.into()), convert),
            [low, high] => self.restore(
                low.iter().zip(high).map(|(&low, &high)| u16::from_le_bytes([low, high]).into()),
                convert,
            ),
            _ => {
                let mut residues = vec![0; self.rows];
                for plane in planes.iter().rev() {
                    residues
                        .iter_mut()
                        .zip(plane)
                        .for_each(|(residue, &byte)| *residue = *residue << 8 | u64::from(byte));
                }
                self.restore(residues.into_iter(), convert)
            }
        })
    }

    #[inline]
    fn restore<T>(
        &self,
        residues: impl Iterator<Item = u64>,
        convert: impl Fn(u64) -> T,
    ) -> Vec<T> {
        let mut value = self.base;
        if self.transform == OFFSETS {
            return residues.map(move |offset| convert(value.wrapping_add(offset))).collect();
        }
        let take_step = move |step| {
            value = value.wrapping_add_signed(unzigzag(step));
            convert(value)
        };
        residues.map(take_step).collect()
    }
}

/// Each row's place in a list whose entries are numbered in order of first use.
pub(super) struct Codes {
    entries: usize,
    /// Whether 0 stands for the next unused entry, and every other code is one higher.
    marks_first_uses: bool,
    integers: Integers,
    decoded: OnceCell<Vec<u32>>,
}

impl Codes {
    pub fn put(codes: &mut [u32], entries: usize, chunks: &mut ChunkWriter, out: &mut Vec<u8>) {
        let repeats = codes.windows(2).filter(|pair| pair[0] == pair[1]).count();
        // With many entries, most first uses would cost a full code. Runs do better as steps.
        let marks_first_uses = entries > 256 && repeats * 2 < codes.len();
        if marks_first_uses {
            let mut unused = 0;
            for code in codes.iter_mut() {
                let is_first_use = *code == unused;
                unused += u32::from(is_first_use);
                *code = if is_first_use { 0 } else { *code + 1 };
            }
        }
        out.push(u8::from(marks_first_uses));
        put_integers(codes, chunks, out);
    }

    pub fn read(
        reader: &mut Reader<'_>,
        description: &Bytes,
        rows: usize,
        entries: usize,
    ) -> Result<Self> {
        let marks_first_uses = reader.byte()? != 0;
        let integers = Integers::read(reader, description, rows)?;
        Ok(Self { entries, marks_first_uses, integers, decoded: OnceCell::new() })
    }

    pub fn all(&self, chunks: &Chunks) -> Result<&[u32]> {
        let decode = || {
            let mut codes = self.integers.decode_as(chunks, |code| code as u32)?;
            if self.marks_first_uses {
                let mut unused = 0;
                for code in &mut codes {
                    let is_first_use = *code == 0;
                    *code =
                        std::hint::select_unpredictable(is_first_use, unused, code.wrapping_sub(1));
                    unused += u32::from(is_first_use);
                }
            }
            let in_range = codes.iter().fold(true, |all, &code| all & (code < self.entries as u32));
            ensure(in_range, "a code is out of range")?;
            Ok(codes)
        };
        cached(&self.decoded, decode).map(Vec::as_slice)
    }
}
