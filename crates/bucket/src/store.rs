//! What a search is given to read.

use std::sync::Arc;

use skidway_event::EventBatch;

use crate::{Bucket, BucketError};

pub trait Store: Send + Sync {
    /// Every acknowledged event, once. Its parts stay readable for as long as it is held.
    fn snapshot(&self) -> Snapshot;
}

#[derive(Clone, Default)]
pub struct Snapshot {
    pub indexes: Vec<IndexInfo>,
    /// Each shard's parts come oldest first.
    pub parts: Vec<Part>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug)]
pub struct IndexInfo {
    pub name: Arc<str>,
    pub metrics: bool,
}

/// Events of one index, with times from `earliest` to `latest` inclusive.
#[derive(Clone)]
pub struct Part {
    pub index: Arc<str>,
    pub earliest: i64,
    pub latest: i64,
    pub data: PartData,
}

#[derive(Clone)]
pub enum PartData {
    Memory(Arc<EventBatch>),
    Bucket(Arc<dyn OpenBucket>),
}

/// A bucket that is opened only if a search needs it.
pub trait OpenBucket: Send + Sync {
    /// What to call it in a message.
    fn name(&self) -> String;

    fn open(&self) -> Result<Bucket, BucketError>;

    /// Tells the bucket's owner that part of it could not be read.
    fn report(&self, error: &BucketError);
}

impl OpenBucket for Bucket {
    fn name(&self) -> String {
        "hot bucket".to_owned()
    }

    fn open(&self) -> Result<Bucket, BucketError> {
        Ok(self.clone())
    }

    /// A hot bucket is verified when it is sealed, and built again from its journal if need be.
    fn report(&self, _: &BucketError) {}
}

/// Events that should be there and cannot be read. A search that touches them is incomplete.
#[derive(Clone, Debug)]
pub struct Gap {
    /// `None` if it could be any index.
    pub index: Option<Arc<str>>,
    pub earliest: i64,
    pub latest: i64,
    pub message: String,
}
