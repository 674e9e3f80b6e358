//! A node's parsing rules.

use std::sync::Arc;

use skidway_conf::{Conf, ConfError};

use crate::{Origin, Source};

/// `props.conf` and `transforms.conf`, compiled.
pub struct Rules;

impl Rules {
    pub fn from_conf(_conf: &Conf) -> Result<Arc<Self>, ConfError> {
        Ok(Arc::new(Self))
    }

    /// The rules for one stream. `sample` is its start, of which [`crate::SAMPLE_BYTES`] count. It
    /// picks the sourcetype where nothing else does; to keep that choice over a restart, save
    /// [`Source::sourcetype`] and give it in the origin.
    pub fn source(&self, origin: &Origin, _sample: &[u8]) -> Arc<Source> {
        Arc::new(Source { origin: origin.clone() })
    }
}
