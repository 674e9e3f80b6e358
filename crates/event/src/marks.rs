//! Classifies bytes 64 at a time, so that splitters jump from one boundary to the next.

use crate::Span;

/// A set of ASCII bytes.
#[derive(Clone, Copy, Debug)]
pub struct ByteSet {
    /// By low nibble, a bit for each high nibble in the set: the shape a byte shuffle needs.
    nibbles: [u8; 16],
    members: [bool; 256],
}

impl ByteSet {
    pub const fn of(bytes: &[u8]) -> Self {
        Self { nibbles: [0; 16], members: [false; 256] }.with(bytes)
    }

    /// The set with these bytes added. Those beyond ASCII are left out.
    pub const fn with(mut self, bytes: &[u8]) -> Self {
        let mut index = 0;
        while index < bytes.len() {
            let byte = bytes[index];
            if byte.is_ascii() {
                self.nibbles[(byte & 15) as usize] |= 1 << (byte >> 4);
                self.members[byte as usize] = true;
            }
            index += 1;
        }
        self
    }

    #[inline]
    pub const fn contains(&self, byte: u8) -> bool {
        self.members[byte as usize]
    }

    fn mark_portably(&self, chunk: &[u8]) -> u64 {
        chunk.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(self.contains(byte)))
    }
}

/// A bit for each byte of a text, set where the byte is in some [`ByteSet`].
#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// Ends with a spare word, so that a window can start at any byte.
    words: Vec<u64>,
}

impl Marks {
    /// Replaces the marks with those of `set` in `text`.
    pub fn mark(&mut self, text: &[u8], set: &ByteSet) {
        let (chunks, tail) = text.as_chunks::<64>();
        self.words.clear();
        if !simd::mark(chunks, set, &mut self.words) {
            self.words.extend(chunks.iter().map(|chunk| set.mark_portably(chunk)));
        }
        self.words.extend([set.mark_portably(tail), 0]);
    }

    /// The marks of the 64 bytes from `start`, the first in the lowest bit.
    #[inline(always)]
    pub fn window(&self, start: usize) -> u64 {
        let pair = &self.words[start / 64..start / 64 + 2];
        ((u128::from(pair[1]) << 64 | u128::from(pair[0])) >> (start % 64)) as u64
    }

    /// The first marked place in `start..end`, or else `end`.
    #[inline(always)]
    pub fn next(&self, mut start: usize, end: usize) -> usize {
        loop {
            let window = self.window(start);
            start += window.trailing_zeros() as usize;
            if window != 0 || start >= end {
                return start.min(end);
            }
        }
    }

    /// How many of the first 64 bytes of `span` are marked.
    #[inline(always)]
    pub fn count(&self, span: Span) -> usize {
        let wanted = 1u64.checked_shl(span.len() as u32).map_or(u64::MAX, |bit| bit - 1);
        (self.window(span.start as usize) & wanted).count_ones() as usize
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod simd {
    use std::arch::x86_64::*;

    use super::ByteSet;

    /// Marks the chunks and returns true, if this processor has the instructions.
    pub fn mark(chunks: &[[u8; 64]], set: &ByteSet, words: &mut Vec<u64>) -> bool {
        let available = is_x86_feature_detected!("avx2");
        if available {
            // SAFETY: the processor has AVX2, which is all that the function requires.
            unsafe { mark_with_avx2(chunks, set, words) };
        }
        available
    }

    #[target_feature(enable = "avx2")]
    fn mark_with_avx2(chunks: &[[u8; 64]], set: &ByteSet, words: &mut Vec<u64>) {
        let twice = |table: [u8; 16]| load(&std::array::from_fn(|index| table[index % 16]));
        let by_low = twice(set.nibbles);
        let by_high = twice([1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0]);
        let nibble = _mm256_set1_epi8(15);
        let first = words.len();
        words.resize(first + chunks.len(), 0);
        for (word, chunk) in words[first..].iter_mut().zip(chunks) {
            for (half, bytes) in chunk.as_chunks::<32>().0.iter().enumerate() {
                let bytes = load(bytes);
                let low = _mm256_shuffle_epi8(by_low, _mm256_and_si256(bytes, nibble));
                let high = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble);
                let shared = _mm256_and_si256(low, _mm256_shuffle_epi8(by_high, high));
                let outside =
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(shared, _mm256_setzero_si256()));
                *word |= u64::from(!outside as u32) << (32 * half);
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(bytes: &[u8; 32]) -> __m256i {
        // SAFETY: the reference covers the 32 bytes read, and this load needs no alignment.
        unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod simd {
    pub fn mark(_: &[[u8; 64]], _: &super::ByteSet, _: &mut Vec<u64>) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_agree_with_testing_each_byte() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let members: Vec<u8> = (0..rng.usize(..40)).map(|_| rng.u8(..128)).collect();
            let text: Vec<u8> = (0..rng.usize(..400)).map(|_| rng.u8(..)).collect();
            let mut marks = Marks::default();
            marks.mark(&text, &ByteSet::of(&members));
            for start in 0..=text.len() {
                let end = rng.usize(start..=text.len());
                let marked = |&place: &usize| members.contains(&text[place]);
                assert_eq!(
                    marks.next(start, end),
                    (start..end).find(marked).unwrap_or(end),
                    "seed {seed}"
                );
                let count = (start..end).take(64).filter(marked).count();
                assert_eq!(marks.count(Span::new(start, end)), count, "seed {seed}");
            }
        }
    }
}
