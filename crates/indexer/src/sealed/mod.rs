//! Sealed buckets: how they are made, opened, merged, salvaged and set aside.

mod bucket;
mod draft;
mod merge_plan;
mod merger;
mod salvage;
mod sealer;

pub use bucket::{SealedBucket, Shelf, damage_in, describe, open_bucket};
pub use draft::Draft;
pub use merger::run_merger;
pub use salvage::salvage;
pub use sealer::run_sealer;
