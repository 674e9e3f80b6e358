//! Turns streams of bytes into events.

mod lines;

pub use lines::LineBreaker;
