//! Counts what parsing cut, dropped or could not read, and logs it without flooding the log.
//!
//! No message quotes an event, which may hold what a rule was to hide.

use std::collections::HashMap;
use std::fmt::Display;

use parking_lot::Mutex;

use crate::Counts;

const LOG_INTERVAL_MICROS: u64 = 60_000_000;
/// How many sources and kinds are logged in one interval. The rest share one line.
const MAX_LOGGED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Truncated,
    Split,
    BadTime,
    Dropped,
    Title,
    Header,
    Malformed,
}

/// One kind of thing that has happened to a source's events.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(crate) kind: Kind,
    pub count: u64,
    /// What happened the first time.
    pub first: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally(pub Vec<Problem>);

impl Tally {
    #[cold]
    pub fn note(&mut self, kind: Kind, what: impl Display) {
        self.add(kind, 1, what);
    }

    pub fn add(&mut self, kind: Kind, count: u64, what: impl Display) {
        match self.0.iter_mut().find(|problem| problem.kind == kind) {
            Some(problem) => problem.count += count,
            None => self.0.push(Problem { kind, count, first: what.to_string() }),
        }
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for problem in &self.0 {
            *match problem.kind {
                Kind::Truncated => &mut counts.truncated,
                Kind::Split => &mut counts.split,
                Kind::BadTime => &mut counts.bad_times,
                Kind::Dropped | Kind::Title => &mut counts.dropped,
                Kind::Header | Kind::Malformed => &mut counts.malformed,
            } += problem.count;
        }
        counts
    }
}

/// For each source and kind: when it was last logged, and its count since then.
#[derive(Default)]
pub(crate) struct Log(Mutex<HashMap<(String, Kind), (i64, u64)>>);

impl Log {
    pub fn write(&self, source: &str, sourcetype: &str, problem: &Problem, now: i64) {
        let Some(count) = self.due((source.to_owned(), problem.kind), problem.count, now) else {
            return;
        };
        match problem.kind {
            Kind::Dropped => tracing::info!(source, sourcetype, count, "{}", problem.first),
            _ => tracing::warn!(source, sourcetype, count, "{}", problem.first),
        }
    }

    /// The count to log, if it is time.
    fn due(&self, mut key: (String, Kind), count: u64, now: i64) -> Option<u64> {
        let is_recent = |logged_at: i64| logged_at.abs_diff(now) < LOG_INTERVAL_MICROS;
        let mut logged = self.0.lock();
        if logged.len() >= MAX_LOGGED && !logged.contains_key(&key) {
            logged.retain(|_, (logged_at, _)| is_recent(*logged_at));
            if logged.len() >= MAX_LOGGED {
                key.0.clear();
            }
        }
        let (logged_at, unlogged) = logged.entry(key).or_insert((i64::MIN, 0));
        *unlogged += count;
        (!is_recent(*logged_at)).then(|| {
            *logged_at = now;
            std::mem::take(unlogged)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_logged_once_a_minute_and_many_sources_share_a_line() {
        let (log, minute) = (Log::default(), LOG_INTERVAL_MICROS as i64);
        let due = |source: &str, now| log.due((source.to_owned(), Kind::Split), 2, now);
        assert_eq!([due("a", 0), due("a", 1), due("b", 1)], [Some(2), None, Some(2)]);
        assert_eq!(due("a", minute), Some(4));
        let lines = (0..10_000).filter_map(|n| due(&n.to_string(), 3 * minute)).count();
        assert_eq!(lines, MAX_LOGGED + 1);
    }
}
