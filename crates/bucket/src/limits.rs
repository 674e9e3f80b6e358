//! The sizes that shape a block.

/// A block is cut when its batch reaches this size. Larger blocks compress better; smaller ones
/// cost less to hold in memory and to open for one event.
pub const BLOCK_BYTES: usize = 4 << 20;

/// Readers refuse more rows, or a larger chunk, whatever a file claims.
pub(crate) const MAX_ROWS: usize = 1 << 26;
pub(crate) const MAX_CHUNK_BYTES: usize = 1 << 30;

/// Readers refuse columns that nest deeper. The encoder stops well short of it.
pub(crate) const MAX_NESTING: usize = 16;

/// Data up to this size lies in its column's description, and is compressed with its neighbours.
pub(crate) const INLINE_BYTES: usize = 256;

/// A field's description lies apart from the others' if it is longer than this.
pub(crate) const APART_BYTES: usize = 1024;

/// Fewer values than this are not worth shredding.
pub(crate) const MIN_SHREDDED_ROWS: usize = 48;

/// A value that would pass one of these is kept whole, in a column of text.
pub(crate) const MAX_SKELETONS: usize = 4096;
pub(crate) const MAX_COLUMNS: usize = 2048;
pub(crate) const MAX_SLOTS: usize = 1024;

/// What follows this many words in a line is one slot.
pub(crate) const MAX_WORDS: usize = 160;
