//! The bucket file: blocks, then the stripes of their filters, then a footer that lists them.

mod footer;
mod reader;
mod writer;

pub use footer::BlockSummary;
pub use reader::Bucket;
pub use writer::BucketWriter;
