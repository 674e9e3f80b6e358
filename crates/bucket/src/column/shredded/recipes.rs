//! Joins literals and values into texts. This loop is most of the cost of reading `_raw`, so all
//! that it needs is laid out beforehand, and it copies at fixed widths, with no branch on a length.

use std::ops::Range;

use skidway_event::{Span, Texts};

use super::{Skeletons, Slot};
use crate::column::{Values, is_every_row};
use crate::error::{BucketError, Result, ensure};
use crate::limits::MAX_CHUNK_BYTES;

const NARROW: usize = 16;
const MEDIUM: usize = 48;
const WIDE: usize = 144;

/// The skeletons in use, with members that have only one value written into the literals.
#[derive(Default)]
struct Recipes {
    /// Every member's texts, then the literals.
    source: Vec<u8>,
    /// Every member's values in turn, and where each member's start.
    values: Vec<Span>,
    starts: Vec<u32>,
    /// For each member, a width that covers nearly all of its values.
    widths: Vec<u32>,
    /// By skeleton.
    heads: Vec<Option<Head>>,
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Head {
    literal: Span,
    steps: Range<usize>,
    literal_bytes: usize,
}

/// A member's next value, then a literal.
struct Step {
    member: u32,
    width: u32,
    literal: Span,
}

/// A text for each of `codes`, which take `members`' values in order.
pub(super) fn join(skeletons: &Skeletons, members: &[Values], codes: &[u32]) -> Result<Texts> {
    let mut recipes = Recipes { heads: vec![None; skeletons.heads.len()], ..Recipes::default() };
    let mut bytes = recipes.add_values(members);
    for &code in codes {
        bytes += match &recipes.heads[code as usize] {
            Some(head) => head.literal_bytes,
            None => recipes.add_skeleton(skeletons, code as usize, members),
        };
    }
    ensure(bytes.max(recipes.source.len()) <= MAX_CHUNK_BYTES, "a column is too large")?;
    recipes.source.extend([0; WIDE]);
    let texts = recipes.follow(codes, bytes);
    texts.ok_or(BucketError::Damaged("a column does not fit its skeletons"))
}

impl Recipes {
    /// Returns the length of all the values that are not written into literals.
    fn add_values(&mut self, members: &[Values]) -> usize {
        self.source
            .reserve(members.iter().map(|member| member.texts.bytes().len()).sum::<usize>() + 4096);
        self.values.reserve(members.iter().map(|member| member.codes.len()).sum());
        let mut total = 0;
        for Values { texts, codes } in members {
            let (base, bounds, start) = (self.source.len(), texts.bounds(), self.values.len());
            if texts.len() > 1 {
                self.source.extend_from_slice(texts.bytes());
                let span = |pair: &[usize]| Span::new(base + pair[0], base + pair[1]);
                if is_every_row(codes, texts.len()) {
                    self.values.extend(bounds.windows(2).map(span));
                } else {
                    self.values
                        .extend(codes.iter().map(|&code| span(&bounds[code as usize..][..2])));
                }
            }
            let values = &self.values[start..];
            let bytes: usize =
                values.iter().map(|span| span.end.wrapping_sub(span.start) as usize).sum();
            let sample = &values[..values.len().min(64)];
            let covers = |&width: &usize| {
                sample
                    .iter()
                    .filter(|span| span.end.wrapping_sub(span.start) as usize > width)
                    .count()
                    * 32
                    <= sample.len()
            };
            self.starts.push(start as u32);
            self.widths.push([NARROW, MEDIUM].into_iter().find(covers).unwrap_or(WIDE) as u32);
            total += bytes;
        }
        total
    }

    /// Returns the length of its literals.
    fn add_skeleton(&mut self, skeletons: &Skeletons, code: usize, members: &[Values]) -> usize {
        let (first, slots) = &skeletons.heads[code];
        let (start, first_step) = (self.source.len(), self.steps.len());
        self.source.extend_from_slice(skeletons.literals.get(*first as usize));
        let mut literal = Span::new(start, self.source.len());
        for &Slot { member, literal: next } in &skeletons.slots[slots.clone()] {
            let (texts, end) = (&members[member as usize].texts, self.source.len());
            match texts.len() {
                0 | 1 => self.source.extend_from_slice(texts.bytes()),
                _ => self.steps.push(Step {
                    member,
                    width: self.widths[member as usize],
                    literal: Span::new(end, end),
                }),
            }
            self.source.extend_from_slice(skeletons.literals.get(next as usize));
            let open =
                self.steps[first_step..].last_mut().map_or(&mut literal, |step| &mut step.literal);
            open.end = self.source.len() as u32;
        }
        let literal_bytes = self.source.len() - start;
        self.heads[code] =
            Some(Head { literal, steps: first_step..self.steps.len(), literal_bytes });
        literal_bytes
    }

    #[inline(never)]
    fn follow(mut self, codes: &[u32], bytes: usize) -> Option<Texts> {
        let (mut out, mut end) = (vec![0; bytes + WIDE], 0);
        let (source, values, next_values) =
            (&self.source[..], &self.values[..], &mut self.starts[..]);
        let (mut lengths, buffer, steps) =
            (vec![0; codes.len()], out.as_mut_slice(), self.steps.as_slice());
        for (&code, length) in codes.iter().zip(&mut lengths) {
            let (head, start) = (self.heads.get(code as usize)?.as_ref()?, end);
            end = copy::<NARROW>(buffer, end, source, head.literal)?;
            for step in steps.get(head.steps.clone())? {
                let next = next_values.get_mut(step.member as usize)?;
                let value = *values.get(*next as usize)?;
                *next += 1;
                end = match step.width as usize {
                    NARROW => copy::<NARROW>(buffer, end, source, value)?,
                    MEDIUM => copy::<MEDIUM>(buffer, end, source, value)?,
                    _ => copy::<WIDE>(buffer, end, source, value)?,
                };
                end = copy::<NARROW>(buffer, end, source, step.literal)?;
            }
            *length = end.wrapping_sub(start) as usize;
        }
        out.truncate(bytes);
        Texts::from_lengths(out, lengths.into_iter())
    }
}

/// Writes a span of `source` at `at`, and returns where it ends. Bytes after that may change.
#[inline(always)]
fn copy<const WIDTH: usize>(out: &mut [u8], at: u32, source: &[u8], span: Span) -> Option<u32> {
    let (length, start) = (span.end.wrapping_sub(span.start), span.start as usize);
    let to = at as usize;
    if length as usize <= WIDTH {
        let (to, from) = (out.get_mut(to..to + WIDTH)?, source.get(start..start + WIDTH)?);
        let reverse = to.as_chunks_mut::<NARROW>().0.iter_mut().zip(from.as_chunks().0).rev();
        // Going backwards keeps the compiler from turning this into a call.
        reverse.for_each(|(to, from)| *to = *from);
    } else {
        copy_long(
            out.get_mut(to..to + length as usize)?,
            source.get(start..start + length as usize)?,
        );
    }
    Some(at.wrapping_add(length))
}

/// Apart, or the compiler would merge both copies into one call.
#[inline(never)]
fn copy_long(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}
