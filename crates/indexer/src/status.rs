//! What an operator sees.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::IndexerConfig;
use crate::catalogue::Totals;
use crate::library::View;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    /// Why events are being refused, if they are.
    pub refusal: Option<String>,
    /// Acknowledged events that searches no longer find. They do not stop ingestion.
    pub gaps: Vec<String>,
    /// Trouble that loses no events.
    pub warnings: Vec<String>,
}

impl Health {
    pub fn is_accepting(&self) -> bool {
        self.refusal.is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub health: Health,
    /// By name.
    pub indexes: Vec<IndexStatus>,
    pub sets: Vec<SetStatus>,
    /// Whether anything is left to journal, encode, seal or merge without further input.
    pub background_work: bool,
    /// Events that are not in a bucket's file yet.
    pub memory_bytes: u64,
    pub free_bytes: Option<u64>,
    pub marks: u64,
    /// Marks dropped before their time, since the start, to stay within their limit.
    pub marks_evicted: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexStatus {
    pub name: String,
    /// False if it is disabled or no longer configured. Its data is kept, and not searched.
    pub enabled: bool,
    pub metrics: bool,
    pub events: u64,
    /// Sealed ones.
    pub buckets: u64,
    pub hot_buckets: u64,
    pub raw_bytes: u64,
    /// Of its buckets. Journals belong to no one index.
    pub disk_bytes: u64,
    /// Microseconds since the Unix epoch.
    pub earliest: Option<i64>,
    pub latest: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetStatus {
    pub queued_bytes: u64,
    pub queue_limit_bytes: u64,
}

impl IndexStatus {
    fn add(&mut self, totals: Totals, disk_bytes: u64) {
        self.events += totals.events;
        self.raw_bytes += totals.raw_bytes;
        self.disk_bytes += disk_bytes;
        self.earliest = Some(self.earliest.unwrap_or(i64::MAX).min(totals.earliest));
        self.latest = self.latest.max(Some(totals.latest));
    }
}

pub(crate) fn of_indexes(config: &IndexerConfig, view: &View) -> Vec<IndexStatus> {
    let mut indexes = BTreeMap::<Arc<str>, IndexStatus>::new();
    for (name, index) in &config.indexes {
        let status = indexes.entry(name.clone()).or_default();
        (status.enabled, status.metrics) = (true, index.metrics);
    }
    for entry in view.sealed.iter().map(|bucket| &bucket.entry) {
        let status = indexes.entry(entry.key.index.clone()).or_default();
        status.add(entry.totals, entry.disk_bytes);
        status.buckets += 1;
    }
    for shard in &view.shards {
        for hot in &shard.hots().all {
            let status = indexes.entry(hot.index.clone()).or_default();
            status.add(hot.totals(), hot.disk_bytes);
            status.hot_buckets += 1;
        }
    }
    indexes.into_iter().map(|(name, it)| IndexStatus { name: name.to_string(), ..it }).collect()
}
