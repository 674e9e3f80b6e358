//! Batches of events, and the rules for reading their text.

mod batch;
mod texts;

pub use batch::{Event, EventBatch, Label};
pub use texts::{Interner, Span, Texts};
