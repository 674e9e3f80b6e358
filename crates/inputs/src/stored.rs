//! What an indexer holds, for tests.

use skidway_bucket::{PartData, Store};
use skidway_event::EventBatch;
use skidway_indexer::Indexer;

/// Every event, in the order of the snapshot's parts.
pub fn events_in(indexer: &Indexer) -> EventBatch {
    let mut all = EventBatch::default();
    for part in indexer.snapshot().parts {
        match part.data {
            PartData::Memory(batch) => all.extend_from(&batch, 0..batch.len()),
            PartData::Bucket(bucket) => {
                let bucket = bucket.open().unwrap();
                for block in 0..bucket.blocks().len() {
                    let batch = bucket.read_events(block, part.index.as_bytes()).unwrap();
                    all.extend_from(&batch, 0..batch.len());
                }
            }
        }
    }
    all
}
