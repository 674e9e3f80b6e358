//! The memory that all connections may hold for unfinished events.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What a connection may hold whatever the others do, so that ordinary events are never split.
pub const ALLOWANCE_BYTES: usize = 32 << 10;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// One connection's part. It never waits: those who hold memory may be waiting for their senders.
pub struct Share {
    budget: Arc<Budget>,
    bytes: usize,
}

/// Why more is asked for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Larger reads, which get only the first half of the budget.
    Speed,
    /// To keep an event whole.
    Event,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn share(self: &Arc<Self>) -> Share {
        Share { budget: self.clone(), bytes: 0 }
    }
}

impl Share {
    /// Whether a buffer of this size may be had. If not, the share stays as it was.
    pub fn resize(&mut self, buffer_bytes: usize, purpose: Purpose) -> bool {
        let (old, new) = (self.bytes, buffer_bytes.saturating_sub(ALLOWANCE_BYTES));
        let limit = match purpose {
            Purpose::Speed => self.budget.limit / 2,
            Purpose::Event => self.budget.limit,
        };
        let change = |used: usize| Some(used - old + new).filter(|&it| new <= old || it <= limit);
        let is_granted =
            new == old || self.budget.used.try_update(Relaxed, Relaxed, change).is_ok();
        if is_granted {
            self.bytes = new;
        }
        is_granted
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(0, Purpose::Event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s2_shares_stay_within_the_budget() {
        let budget = Budget::new(100);
        let (mut first, mut second) = (budget.share(), budget.share());
        assert!(!first.resize(ALLOWANCE_BYTES + 51, Purpose::Speed));
        assert!(first.resize(ALLOWANCE_BYTES + 100, Purpose::Event));
        assert!(!second.resize(ALLOWANCE_BYTES + 1, Purpose::Event));
        assert!(second.resize(ALLOWANCE_BYTES, Purpose::Speed));
        drop(first);
        assert!(second.resize(ALLOWANCE_BYTES + 50, Purpose::Speed));
    }
}
