//! Counts what the collector does, and logs what goes wrong without flooding the log.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

use super::reply::Reply;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Counts run from the start of the process.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HecStatus {
    /// Requests whose events were stored, those events, and the bodies' size once decompressed.
    pub requests: u64,
    pub events: u64,
    pub bytes: u64,
    /// Requests answered from their `Idempotency-Key` and not stored again.
    pub repeats: u64,
    /// Held by requests in flight.
    pub memory_bytes: usize,
    pub channels: usize,
    pub idempotency_keys: usize,
    /// Refusals, and things that were stored but perhaps not as the sender meant.
    pub troubles: Vec<Trouble>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Trouble {
    pub what: &'static str,
    /// The reply's code, for a refusal.
    pub code: Option<u16>,
    pub count: u64,
    /// A recent case.
    pub example: String,
    #[serde(skip)]
    logged_at: Option<Duration>,
}

#[derive(Default)]
pub struct Counters {
    requests: AtomicU64,
    events: AtomicU64,
    bytes: AtomicU64,
    repeats: AtomicU64,
    troubles: Mutex<BTreeMap<(Option<u16>, &'static str), Trouble>>,
}

/// Who sent a request, and when.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub peer: SocketAddr,
    pub token_name: Option<&'a str>,
    pub now: Duration,
}

impl Counters {
    pub fn stored(&self, events: usize, bytes: usize) {
        self.requests.fetch_add(1, Relaxed);
        self.events.fetch_add(events as u64, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn repeated(&self) {
        self.repeats.fetch_add(1, Relaxed);
    }

    pub fn refused(&self, reply: &Reply, sender: Sender<'_>) {
        self.count((Some(reply.code.number()), reply.code.text()), 1, reply.cause(), sender);
    }

    pub fn noticed(&self, what: &'static str, count: u64, sender: Sender<'_>) {
        if count > 0 {
            self.count((None, what), count, None, sender);
        }
    }

    fn count(
        &self,
        (code, what): (Option<u16>, &'static str),
        count: u64,
        cause: Option<&str>,
        Sender { peer, token_name, now }: Sender<'_>,
    ) {
        let mut troubles = self.troubles.lock();
        let trouble = troubles.entry((code, what)).or_default();
        trouble.count += count;
        if trouble.logged_at.is_some_and(|then| now.saturating_sub(then) < LOG_INTERVAL) {
            return;
        }
        let input = token_name.map(|name| format!(" to [http://{name}]")).unwrap_or_default();
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        let (count, example) = (trouble.count, format!("from {peer}{input}{cause}"));
        *trouble = Trouble { what, code, count, example: example.clone(), logged_at: Some(now) };
        drop(troubles);
        tracing::warn!(code, so_far = count, "HEC: {what}, {example}");
    }

    pub fn status(&self) -> HecStatus {
        HecStatus {
            requests: self.requests.load(Relaxed),
            events: self.events.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            repeats: self.repeats.load(Relaxed),
            troubles: self.troubles.lock().values().cloned().collect(),
            ..HecStatus::default()
        }
    }
}
