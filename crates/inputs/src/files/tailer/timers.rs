//! What the tailer has put off.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::track::TrackId;
use crate::files::content::FileId;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Due {
    File(FileId),
    Read(TrackId),
    Settle(TrackId),
}

#[derive(Default)]
pub struct Timers {
    in_order: BTreeSet<(Duration, Due)>,
    times: HashMap<Due, Duration>,
}

impl Timers {
    /// An earlier time stands: whoever is woken too soon sets its timer again.
    pub fn set(&mut self, due: Due, at: Duration) {
        let time = self.times.entry(due).or_insert(at);
        self.in_order.remove(&(*time, due));
        *time = at.min(*time);
        self.in_order.insert((*time, due));
    }

    pub fn next(&self) -> Option<Duration> {
        self.in_order.first().map(|(at, _)| *at)
    }

    pub fn pop(&mut self, now: Duration) -> Option<Due> {
        self.next().filter(|at| *at <= now)?;
        let (_, due) = self.in_order.pop_first()?;
        self.times.remove(&due);
        Some(due)
    }

    pub fn has_reads(&self) -> bool {
        self.times.keys().any(|due| !matches!(due, Due::Settle(_)))
    }
}
