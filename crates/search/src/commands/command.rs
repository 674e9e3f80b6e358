//! What every command does.

use jiff::tz::TimeZone;

use crate::{Batch, Context, Fields, Order, SearchError, TimeRange};

/// What is known of a search when its commands are parsed.
#[derive(Clone)]
pub struct Environment {
    pub now: i64,
    pub zone: TimeZone,
    pub time: TimeRange,
}

/// What the rest of a pipeline asks of the rows that it is given.
pub struct Demand {
    pub fields: Fields,
    /// Anything but `Any` means that the order of the rows matters.
    pub order: Order,
    /// No row after this many is looked at.
    pub limit: Option<usize>,
}

/// Whether the batches that a command gives out all have the same columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Same,
    Varying,
    /// They do if those it was given did.
    AsBefore,
}

/// One command of one search. A streaming command is all partial half.
pub trait Command: Send + Sync {
    /// Turns what later commands ask of this one into what it asks of earlier ones.
    fn plan(&mut self, demand: &mut Demand);

    fn shape(&self) -> Shape {
        Shape::AsBefore
    }

    /// The work that can be done on any batch, on any thread, in any order. It returns the rows
    /// that go on, or none if it folded them into a state of its own. `place` says where the batch
    /// lies in the input; the batch has at least one row.
    fn partial(&self, batch: Batch, place: u64, context: &Context) -> Result<Batch, SearchError>;

    fn final_half<'a>(&'a self, _context: &'a Context) -> Option<Box<dyn FinalHalf + 'a>> {
        None
    }
}

/// The work that needs all the input in one place.
pub trait FinalHalf {
    /// Takes the rows that the partial half let through, in order, and returns those that can go on.
    fn push(&mut self, batch: Batch) -> Result<Batch, SearchError> {
        Ok(batch)
    }

    /// Whether more input would change nothing.
    fn is_satisfied(&self) -> bool {
        false
    }

    /// The rows that had to wait for the end of the input.
    fn finish(self: Box<Self>) -> Result<Batch, SearchError> {
        Ok(Batch::default())
    }
}

/// The final half of a command whose partial half lets no rows through: it only has to finish.
pub fn at_end<'a>(
    finish: impl FnOnce() -> Result<Batch, SearchError> + 'a,
) -> Option<Box<dyn FinalHalf + 'a>> {
    struct AtEnd<F>(F);

    impl<F: FnOnce() -> Result<Batch, SearchError>> FinalHalf for AtEnd<F> {
        fn finish(self: Box<Self>) -> Result<Batch, SearchError> {
            self.0()
        }
    }

    Some(Box::new(AtEnd(finish)))
}
