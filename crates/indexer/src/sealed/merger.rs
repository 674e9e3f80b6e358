//! The thread that merges small buckets, and sets damaged ones aside.

use std::collections::BTreeSet;
use std::sync::Arc;

use skidway_bucket::{BlockEncoder, OpenBucket};
use skidway_event::EventBatch;

use super::{Draft, SealedBucket, merge_plan};
use crate::StorageError;
use crate::catalogue::{BucketEntry, Change, Loss};
use crate::error::unreadable;
use crate::faults::Source;
use crate::layout::sequence_of;
use crate::library::View;
use crate::shared::Shared;

/// Returns when the indexer stops.
pub fn run_merger(shared: &Shared) -> Option<()> {
    loop {
        let request = shared.signal.wait_for(|| shared.signal.tidying_request())?;
        while shared.persist(Source::Merger, || take_step(shared))? {}
        shared.signal.finish_tidying(request);
    }
}

/// Returns whether there was anything to do.
fn take_step(shared: &Shared) -> Result<bool, StorageError> {
    let view = shared.library.view();
    if let Some((bucket, reason)) = view.sealed.iter().find_map(|it| Some((it, it.damage()?))) {
        set_aside(shared, &bucket.entry, reason)?;
        return Ok(true);
    }
    shared.library.save()?;
    // A merge needs room before it frees any. The next seal asks again.
    let may_merge = shared.refuse_on_fault().is_ok();
    let Some(inputs) = choose_inputs(shared, view).filter(|_| may_merge) else { return Ok(false) };
    let merged = match merge(shared, &inputs) {
        Err(_) if inputs.iter().any(|input| input.damage().is_some()) => return Ok(true),
        outcome => outcome?,
    };
    let removed = inputs.iter().map(|input| input.entry.key.clone()).collect();
    shared.library.apply(Change { added: vec![merged], removed, ..Change::default() }, None);
    shared.persist(Source::Merger, || shared.library.save()).ok_or(StorageError::Stopped)?;
    inputs.iter().for_each(|input| input.retire());
    Ok(true)
}

fn set_aside(shared: &Shared, entry: &BucketEntry, reason: &str) -> Result<(), StorageError> {
    let (removed, lost) = (vec![entry.key.clone()], vec![Loss::of_bucket(entry, reason)]);
    shared.layout.quarantine(&entry.key.file())?;
    shared.library.apply(Change { removed, lost, ..Change::default() }, None);
    Ok(())
}

fn choose_inputs(shared: &Shared, view: View) -> Option<Vec<Arc<SealedBucket>>> {
    // A shard counts until its journal is gone. No bucket may span one that it does not hold.
    let sealing = shared.sealing.lock().clone();
    let unsealed: BTreeSet<u64> =
        view.shards.iter().chain(&sealing).map(|shard| sequence_of(shard.id)).collect();
    let are_neighbours = |older: &Arc<SealedBucket>, newer: &Arc<SealedBucket>| {
        let (older, newer) = (&older.entry.key, &newer.entry.key);
        let next_unsealed = unsealed.range(older.first_shard..).next();
        older.index == newer.index && next_unsealed.is_none_or(|&next| next > newer.last_shard)
    };
    view.sealed.chunk_by(are_neighbours).find_map(|neighbours| {
        let sizes: Vec<u64> = neighbours.iter().map(|bucket| weight(&bucket.entry)).collect();
        merge_plan::choose(&sizes, shared.config.small_bucket_bytes)
            .map(|run| neighbours[run].into())
    })
}

/// About how many bytes a merge would encode. Indexed fields show only in the file's size.
fn weight(BucketEntry { totals, disk_bytes, .. }: &BucketEntry) -> u64 {
    totals.raw_bytes + totals.events * EventBatch::ROW_OVERHEAD as u64 + disk_bytes
}

fn merge(shared: &Shared, inputs: &[Arc<SealedBucket>]) -> Result<BucketEntry, StorageError> {
    let index = &inputs[0].entry.key.index;
    let mut draft = Draft::create(&shared.layout, index.clone())?;
    let (mut encoder, mut rows) = (BlockEncoder::default(), EventBatch::default());
    let mut shards = Vec::new();
    for input in inputs {
        let path = shared.layout.bucket(&input.entry.key);
        let bucket = input.open().map_err(unreadable(&path))?;
        shards.extend_from_slice(bucket.shards());
        for block in 0..bucket.blocks().len() {
            if shared.signal.is_stopped() {
                return Err(StorageError::Stopped);
            }
            let events = bucket.read_events(block, index.as_bytes());
            let events = events.inspect_err(|it| input.report(it)).map_err(unreadable(&path))?;
            if !rows.is_empty() && rows.size() + events.size() > shared.config.block_bytes {
                draft.append(&encoder.encode(&rows))?;
                rows.clear();
            }
            rows.extend_from(&events, 0..events.len());
        }
    }
    draft.append(&encoder.encode(&rows))?;
    draft.publish(&shards)
}
