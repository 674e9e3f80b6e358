//! A bucket that is being written, by a shard or by a merge.

use std::path::PathBuf;
use std::sync::Arc;

use skidway_bucket::{Bucket, BucketWriter, EncodedBlock};
use skidway_platform::disk::File;

use crate::StorageError;
use crate::catalogue::{BucketEntry, Totals};
use crate::error::{failed_to, unreadable};
use crate::layout::{BucketKey, HOT, Layout, ShardId, random_id, sequence_of};

/// Dropping it removes the file, unless it was published. Views of it stay readable.
pub struct Draft {
    layout: Layout,
    index: Arc<str>,
    id: u128,
    path: PathBuf,
    file: Arc<dyn File>,
    writer: BucketWriter,
    is_published: bool,
}

impl Draft {
    pub fn create(layout: &Layout, index: Arc<str>) -> Result<Self, StorageError> {
        let (folder, id) = (layout.index(&index), random_id()?);
        layout.ensure_folder(&folder)?;
        let path = folder.join(format!("{id:032x}.{HOT}"));
        let file = layout.disk.create(&path).map_err(failed_to("create", &path))?;
        let writer = BucketWriter::new(file.clone());
        Ok(Self { layout: layout.clone(), index, id, path, file, writer, is_published: false })
    }

    /// Can be tried again after a failure.
    pub fn append(&mut self, block: &EncodedBlock) -> Result<(), StorageError> {
        self.writer.append(block).map_err(failed_to("write", &self.path))
    }

    /// The blocks so far, and the file's size.
    pub fn view(&self) -> (Bucket, u64) {
        (self.writer.view(), self.file.size().unwrap_or(0))
    }

    /// Makes it a durable bucket that holds all of its index's events from `shards`.
    ///
    /// It takes the draft even on failure, because a failed sync must not be tried again.
    pub fn publish(mut self, shards: &[ShardId]) -> Result<BucketEntry, StorageError> {
        self.writer.finish(shards).map_err(failed_to("write", &self.path))?;
        self.file.sync().map_err(failed_to("sync", &self.path))?;
        // Its source is about to be deleted, so this is the last chance to mend it.
        let bucket = Bucket::open(self.file.clone()).map_err(unreadable(&self.path))?;
        bucket.verify().map_err(unreadable(&self.path))?;
        let disk_bytes = self.file.size().map_err(failed_to("read", &self.path))?;

        let sequences = shards.iter().copied().map(sequence_of);
        let key = BucketKey {
            index: self.index.clone(),
            first_shard: sequences.clone().min().unwrap_or(0),
            last_shard: sequences.max().unwrap_or(0),
            id: self.id,
        };
        let path = self.layout.bucket(&key);
        self.layout.disk.rename(&self.path, &path).map_err(failed_to("rename", &self.path))?;
        self.path = path;
        self.layout.sync_folder(&self.layout.index(&self.index))?;
        self.is_published = true;
        Ok(BucketEntry { key, totals: Totals::of(&bucket), disk_bytes })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_published {
            self.layout.discard(&self.path);
        }
    }
}
