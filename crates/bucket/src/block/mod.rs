//! A block: a few megabytes of one index's events, as seven columns.

mod encoder;
mod reader;

pub use encoder::{BlockEncoder, EncodedBlock};
pub use reader::{Block, FieldSource};

/// A block's columns, in the order they are listed.
#[derive(Clone, Copy)]
enum Root {
    Time,
    IndexTime,
    Host,
    Source,
    Sourcetype,
    Raw,
    Fields,
}

pub(crate) const ROOTS: usize = Root::Fields as usize + 1;

/// Maps times onto unsigned numbers in the same order, and back.
const SIGN: u64 = 1 << 63;
