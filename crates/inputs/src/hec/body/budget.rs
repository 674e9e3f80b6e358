//! One allowance of memory for all requests in flight.
//!
//! Only a request that holds nothing ever waits, so waiting cannot deadlock. New requests are kept
//! out of the last quarter, which leaves room for those under way to finish.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::Notify;

use crate::hec::reply::{Code, Reply};

const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    room: Notify,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0), room: Notify::new() })
    }

    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    pub fn has_room(&self) -> bool {
        self.admits_at(self.used())
    }

    /// An empty reservation, once there is room for a new request.
    pub async fn admit(self: &Arc<Self>) -> Result<Reservation, Reply> {
        if !self.has_room() {
            let wait = Box::pin(tokio::time::timeout(LONGEST_WAIT, self.wait_for_room()));
            wait.await.map_err(|_| self.exhausted())?;
        }
        Ok(Reservation { budget: Arc::clone(self), bytes: 0 })
    }

    async fn wait_for_room(&self) {
        loop {
            // Made before the check, so that no release falls between the two.
            let released = self.room.notified();
            if self.has_room() {
                return;
            }
            released.await;
        }
    }

    fn admits_at(&self, used: usize) -> bool {
        used < self.limit / 4 * 3
    }

    fn exhausted(&self) -> Reply {
        Code::Busy.because(format!("requests in flight fill max_memory ({} bytes)", self.limit))
    }
}

/// A share of the budget, given back when dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Reservation {
    /// Another, empty share for the same request.
    pub fn another(&self) -> Self {
        Self { budget: Arc::clone(&self.budget), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Reply> {
        let (budget, more) = (&self.budget, bytes.saturating_sub(self.bytes));
        let add = |used: usize| used.checked_add(more).filter(|&sum| sum <= budget.limit);
        budget.used.fetch_update(SeqCst, SeqCst, add).map_err(|_| budget.exhausted())?;
        self.bytes += more;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 && !self.budget.admits_at(self.budget.used.fetch_sub(self.bytes, SeqCst))
        {
            self.budget.room.notify_waiters();
        }
    }
}
