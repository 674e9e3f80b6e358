//! How rules read their settings, whichever stanzas those come from.

use skidway_conf::{ConfError, Setting, Stanza};

/// The `props.conf` settings that are in force for one source.
pub trait Lookup {
    /// As [`Stanza::optional`].
    fn optional<T>(&self, setting: &Setting<T>) -> Result<Option<T>, ConfError>;

    /// As [`Stanza::family`], in any order.
    fn family<T>(&self, setting: &Setting<T>) -> Result<Vec<(String, T)>, ConfError>;
}

impl Lookup for Stanza<'_> {
    fn optional<T>(&self, setting: &Setting<T>) -> Result<Option<T>, ConfError> {
        Stanza::optional(self, setting)
    }

    fn family<T>(&self, setting: &Setting<T>) -> Result<Vec<(String, T)>, ConfError> {
        Stanza::family(self, setting)
    }
}
