//! `maxKBps`: gives each piece of work its time to start.

use std::time::Duration;

use parking_lot::Mutex;

pub struct Throttle {
    bytes_per_second: u64,
    /// When the work admitted so far will have been paid for.
    free_at: Mutex<Duration>,
}

/// Unused time counts for this long, so that a late wake-up costs no throughput.
const SLACK: Duration = Duration::from_millis(100);

impl Throttle {
    pub fn new(bytes_per_second: u64) -> Option<Self> {
        (bytes_per_second > 0).then(|| Self { bytes_per_second, free_at: Mutex::default() })
    }

    /// How long `bytes` must wait. `None`, with nothing booked, if that is over `patience`.
    pub fn book(&self, bytes: usize, now: Duration, patience: Duration) -> Option<Duration> {
        let mut free_at = self.free_at.lock();
        let wait = free_at.saturating_sub(now);
        if wait > patience {
            return None;
        }
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        *free_at = now.saturating_sub(SLACK).max(*free_at) + cost;
        Some(wait)
    }
}
