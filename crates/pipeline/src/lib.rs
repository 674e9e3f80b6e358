//! Turns streams of bytes into events.
