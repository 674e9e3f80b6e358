//! Token filters: a blocked Bloom filter for each block, which can only rule the block out.
//!
//! A filter is cut into stripes by the top bits of a token's hash. A bucket stores the same stripe
//! of all its blocks together, so a token costs one ranged read of the bucket.

use hashbrown::HashTable;
use skidway_event::{ByteSet, token};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) const STRIPES: usize = 64;

/// A token sets one bit in each of the eight words of one line.
pub(crate) const LINE_BYTES: usize = 32;

const BITS_PER_TOKEN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TokenHash(u64);

impl TokenHash {
    /// `None` for a token that filters leave out. Numbers and hex of up to four digits are in
    /// nearly every block, so they would fill filters and rule nothing out.
    #[inline]
    pub fn of(token: &[u8], scratch: &mut Vec<u8>) -> Option<Self> {
        const HEX: ByteSet = ByteSet::of(b"0123456789abcdefABCDEF");
        if token.len() <= 4 && token.iter().fold(true, |all, &byte| all & HEX.contains(byte)) {
            return None;
        }
        if is_surely_folded(token) {
            return Some(Self(xxh3_64(token)));
        }
        token::fold(token, scratch);
        Some(Self(xxh3_64(scratch)))
    }

    pub(crate) fn stripe(self) -> usize {
        (self.0 >> (64 - STRIPES.ilog2())) as usize
    }

    fn line(self, lines: usize) -> usize {
        ((u64::from((self.0 >> 26) as u32) * lines as u64) >> 32) as usize
    }

    #[inline]
    fn bits(self) -> [u32; 8] {
        const ODD: [u32; 8] = [
            0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f, 0x165667b1, 0xd3a2646d, 0xfd7046c5,
            0xb55a4f09,
        ];
        ODD.map(|odd| 1 << ((self.0 as u32).wrapping_mul(odd) >> 27))
    }

    /// Whether this token's stripe of a block's filter may hold it.
    pub(crate) fn may_be_in(self, stripe: &[u8]) -> bool {
        let lines = stripe.as_chunks::<LINE_BYTES>().0;
        lines.get(self.line(lines.len())).is_some_and(|line| {
            let words = line.as_chunks::<4>().0.iter();
            words.zip(self.bits()).all(|(word, bit)| u32::from_le_bytes(*word) & bit != 0)
        })
    }
}

/// Digits and small ASCII letters all have the bit 0x20 and lack 0x80. Tests a word at a time.
#[inline]
fn is_surely_folded(token: &[u8]) -> bool {
    let is_plain = |word: &[u8; 4]| u32::from_ne_bytes(*word) & 0xa0a0_a0a0 == 0x2020_2020;
    token.last_chunk().is_some_and(is_plain) && token.as_chunks().0.iter().all(is_plain)
}

/// The distinct tokens of a block.
#[derive(Default)]
pub(crate) struct FilterBuilder {
    hashes: HashTable<u64>,
    scratch: Vec<u8>,
}

impl FilterBuilder {
    #[inline]
    pub fn add(&mut self, token: &[u8]) {
        if let Some(TokenHash(hash)) = TokenHash::of(token, &mut self.scratch) {
            self.hashes.entry(hash, |&known| known == hash, |&known| known).or_insert(hash);
        }
    }

    /// The filter, stripe after stripe. The builder is left empty.
    pub fn finish(&mut self) -> Vec<u8> {
        let lines = (self.hashes.len() * BITS_PER_TOKEN).div_ceil(STRIPES * LINE_BYTES * 8);
        let mut filter = vec![[0u32; 8]; STRIPES * lines];
        for hash in self.hashes.drain().map(TokenHash) {
            let line = &mut filter[hash.stripe() * lines + hash.line(lines)];
            line.iter_mut().zip(hash.bits()).for_each(|(word, bit)| *word |= bit);
        }
        filter
            .as_flattened()
            .iter()
            .map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
            .into_flattened()
    }
}

/// One stripe of a whole filter.
pub(crate) fn stripe_of(filter: &[u8], stripe: usize) -> &[u8] {
    let length = filter.len() / STRIPES;
    &filter[stripe * length..][..length]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_holds_its_tokens_and_few_others() {
        let mut builder = FilterBuilder::default();
        (0..50_000).for_each(|number| builder.add(format!("Token{number}").as_bytes()));
        let filter = builder.finish();
        let is_held = |number: &u32| {
            let hash = TokenHash::of(format!("token{number}").as_bytes(), &mut Vec::new()).unwrap();
            hash.may_be_in(stripe_of(&filter, hash.stripe()))
        };
        assert!((0..50_000).all(|number| is_held(&number)));
        let false_hits = (50_000..100_000).filter(is_held).count();
        assert!(false_hits < 400, "{false_hits} false hits in 50,000");
    }
}
