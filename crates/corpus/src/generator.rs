//! The stream of events: when each happens, and who causes it.

use fastrand::Rng;

use crate::line::{Line, skewed};
use crate::{Corpus, Meta, formats};

/// 500 events a second: three million span 100 minutes.
pub const MEAN_GAP_MICROS: u64 = 2_000;

/// Three million events name about 200,000 of them.
const USERS: u64 = 215_000;

/// An endless, repeatable stream of one corpus.
#[derive(Clone, Debug)]
pub struct Generator {
    corpus: Corpus,
    rng: Rng,
    clock: i64,
    sequence: u64,
    recent_users: [u64; 32],
}

impl Generator {
    pub(crate) fn new(corpus: Corpus, seed: u64, start: i64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let recent_users = std::array::from_fn(|_| skewed(&mut rng, USERS));
        Self { corpus, rng, clock: start, sequence: 0, recent_users }
    }

    /// Appends the next event's text to `out`.
    pub fn next(&mut self, out: &mut Vec<u8>) -> Meta {
        let time = self.next_time();
        let user = self.next_user();
        self.sequence += 1;
        formats::write(self.corpus, &mut Line::new(out, &mut self.rng, time, user, self.sequence))
    }

    /// Whole milliseconds, as logging libraries send. Events arrive a little out of order, and a
    /// few arrive seconds late.
    fn next_time(&mut self) -> i64 {
        self.clock = self.clock.saturating_add_unsigned(self.rng.u64(..=2 * MEAN_GAP_MICROS));
        let longest_delay = if self.rng.u8(..100) == 0 { 3_000_000 } else { 40_000 };
        (self.clock - self.rng.i64(0..longest_delay)) / 1000 * 1000
    }

    /// A user who has just acted is likely to act again.
    fn next_user(&mut self) -> u64 {
        let slot = self.rng.usize(..self.recent_users.len());
        if self.rng.u8(..100) >= 30 {
            self.recent_users[slot] = skewed(&mut self.rng, USERS);
        }
        self.recent_users[slot]
    }
}
