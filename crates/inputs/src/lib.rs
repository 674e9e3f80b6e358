//! A module per protocol that brings events in.

mod hec;

pub use hec::{Hec, HecConfig, HecStatus, ListenerConfig, RequestBody, SETTINGS, Trouble};
