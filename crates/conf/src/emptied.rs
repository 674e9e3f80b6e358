//! For the few settings to which an empty value means something else than the default.

use crate::{Setting, Stanza};

impl Stanza<'_> {
    /// Whether the setting is written with nothing after its `=`.
    pub fn is_emptied<T>(&self, setting: &Setting<T>) -> bool {
        self.assignment(setting.name()).is_some_and(|assignment| assignment.value.is_empty())
    }
}
