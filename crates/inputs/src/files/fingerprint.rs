//! Checksums by which the content that was read is known again, under any name.

use std::collections::HashMap;
use std::io;

use skidway_event::Malformed;
use skidway_event::wire::{Reader, put_size, put_varint};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::content::Content;

/// A checksum covers the bytes from the start of its page, so checking one takes one short read.
pub const PAGE: u64 = 64 << 10;
const KEY_BYTES: usize = 256;
/// While content is short, a copy may end at any of this many last lines and still be recognised.
const RECENT_LINES: usize = 64;
const MAX_PINS: usize = 8;

/// The hash of a salt and a first line, by which fingerprints are looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub length: usize,
    pub hash: u64,
}

impl Key {
    pub fn of(head: &[u8], salt: u64) -> Self {
        let line = first_line(head);
        Self { length: line.len(), hash: xxh3_64_with_seed(line, salt) }
    }

    /// Every key that content starting with `head` can have been given while it was shorter.
    pub fn all_of(head: &[u8], salt: u64) -> impl Iterator<Item = Self> {
        (1..=first_line(head).len()).map(move |length| Self::of(&head[..length], salt))
    }

    /// Whether more bytes would leave the key of `head` as it is.
    pub fn is_final_for(head: &[u8]) -> bool {
        head.len() >= KEY_BYTES || head.contains(&b'\n')
    }
}

fn first_line(head: &[u8]) -> &[u8] {
    let head = &head[..head.len().min(KEY_BYTES)];
    memchr::memchr(b'\n', head).map_or(head, |end| &head[..=end])
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub end: u64,
    /// The CRC-32 from the start of the page that holds the byte before `end`.
    pub sum: u32,
    /// A known copy ends here.
    is_pinned: bool,
}

pub fn page_before(end: u64) -> u64 {
    end.saturating_sub(1) / PAGE * PAGE
}

/// Samples in ascending order. The last is at the end of what was absorbed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fingerprint(Vec<Sample>);

impl Fingerprint {
    pub fn len(&self) -> u64 {
        self.0.last().map_or(0, |sample| sample.end)
    }

    pub fn up_to(&self, end: u64) -> &[Sample] {
        &self.0[..self.0.partition_point(|sample| sample.end <= end)]
    }

    /// The samples that show whether a file is still the same: at its start and around its end.
    pub fn outermost(&self) -> impl Iterator<Item = &Sample> {
        let before_last_page = self.up_to(page_before(self.len())).last();
        self.0.first().into_iter().chain(before_last_page).chain(self.0.last())
    }

    /// Takes in the bytes at `start`, which is the present length or the start of a later page.
    pub fn absorb(&mut self, start: u64, bytes: &[u8], head_bytes: u64) {
        let end = start + bytes.len() as u64;
        let is_short = end < 2 * head_bytes;
        let mut ends: Vec<_> = (start / PAGE + 1..=end / PAGE).map(|page| page * PAGE).collect();
        ends.extend((8..PAGE.ilog2()).map(|power| 1 << power).chain([end]));
        if is_short {
            let newlines = memchr::memrchr_iter(b'\n', bytes).take(RECENT_LINES);
            ends.extend(newlines.map(|place| start + place as u64 + 1));
        }
        ends.retain(|&it| start < it && it <= end);
        ends.sort_unstable();
        ends.dedup();

        let (mut from, mut sum) = (start, self.0.last().map_or(0, |sample| sample.sum));
        for to in ends {
            let mut hasher =
                crc32fast::Hasher::new_with_initial(if from % PAGE == 0 { 0 } else { sum });
            hasher.update(&bytes[(from - start) as usize..(to - start) as usize]);
            (from, sum) = (to, hasher.finalize());
            self.0.push(Sample { end: to, sum, is_pinned: false });
        }
        self.thin_out(if is_short { RECENT_LINES } else { 1 }, head_bytes);
    }

    fn thin_out(&mut self, recent: usize, head_bytes: u64) {
        let last_page = page_before(self.len());
        let first_recent = self.0.iter().rev().take(recent).next_back().map_or(0, |it| it.end);
        self.0.retain(|&Sample { end, is_pinned, .. }| {
            let is_kept_page = end % PAGE == 0 && (end <= head_bytes || end == last_page);
            is_pinned || is_kept_page || end >= first_recent || end.is_power_of_two()
        });
    }

    /// Remembers that a copy ends at `end`, inside what was absorbed. Tells whether that is news.
    pub fn pin(&mut self, end: u64, sum: u32) -> bool {
        let sample = Sample { end, sum, is_pinned: true };
        match self.0.binary_search_by_key(&end, |sample| sample.end) {
            Ok(place) if self.0[place].is_pinned => return false,
            Ok(place) => self.0[place] = sample,
            Err(place) => self.0.insert(place, sample),
        }
        let pins = self.0.iter_mut().rev().filter(|it| it.is_pinned && it.end != end);
        pins.skip(MAX_PINS).for_each(|sample| sample.is_pinned = false);
        true
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        put_size(out, self.0.len());
        let mut previous = 0;
        for sample in &self.0 {
            put_varint(out, (sample.end - previous) << 1 | u64::from(sample.is_pinned));
            out.extend(sample.sum.to_le_bytes());
            previous = sample.end;
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut end = 0u64;
        let samples = (0..reader.count()?).map(|_| {
            let (step, sum) = (reader.varint()?, u32::from_le_bytes(reader.array()?));
            end = end.checked_add(step >> 1).ok_or(Malformed("an offset is out of range"))?;
            Ok(Sample { end, sum, is_pinned: step & 1 == 1 })
        });
        samples.collect::<Result<_, _>>().map(Self)
    }
}

/// The checksums of one file, as far as they have been asked for.
#[derive(Default)]
pub struct Sums(HashMap<u64, u32>);

impl Sums {
    pub fn get(&self, end: u64) -> Option<u32> {
        self.0.get(&end).copied()
    }

    /// `bytes` start at `start`, a page's start, and reach to `end` at least.
    pub fn learn(&mut self, end: u64, start: u64, bytes: &[u8]) -> u32 {
        let range = (page_before(end) - start) as usize..(end - start) as usize;
        *self.0.entry(end).or_insert_with(|| crc32fast::hash(&bytes[range]))
    }
}

/// `None` if a plain file ends before `end`.
pub fn sum_at(content: &mut Content, end: u64) -> io::Result<Option<u32>> {
    let length = (end - page_before(end)) as usize;
    let page = content.read(page_before(end), length)?.bytes;
    Ok((page.len() == length).then(|| crc32fast::hash(&page)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_right_and_few_however_the_bytes_arrive() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let size = random.usize(1..1 << (10 + seed / 2));
            let bytes: Vec<_> = (0..size).map(|_| random.u8(..40)).collect();
            let (mut print, mut done) = (Fingerprint::default(), 0);
            while done < size {
                let next = size.min(done + random.usize(1..size / 3 + 2));
                print.absorb(done as u64, &bytes[done..next], PAGE);
                done = next;
            }
            assert!(print.len() == size as u64 && print.0.len() < 80, "seed {seed}");
            for sample in &print.0 {
                assert_eq!(Sums::default().learn(sample.end, 0, &bytes), sample.sum, "seed {seed}");
            }
            let mut saved = Vec::new();
            print.write(&mut saved);
            assert_eq!(Fingerprint::read(&mut Reader::new(&saved)), Ok(print), "seed {seed}");
        }
    }
}
