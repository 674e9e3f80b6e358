//! What a running node tells about itself.

use std::sync::Arc;

use serde_json::{Value, json};
use skidway_api::NodeState;
use skidway_indexer::Indexer;
use skidway_inputs::{Hec, Sets};
use skidway_platform::clock::Clock;

pub struct State {
    pub home: String,
    pub rest_url: String,
    pub hec_url: Option<String>,
    pub indexer: Arc<Indexer>,
    pub sets: Arc<Sets>,
    pub hec: Option<Arc<Hec>>,
    pub clock: Arc<dyn Clock>,
}

impl NodeState for State {
    fn status(&self) -> Value {
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "pid": std::process::id(),
            "home": self.home,
            "uptime_seconds": self.clock.elapsed().as_secs(),
            "healthy": self.is_healthy(),
            "listeners": { "hec": self.hec_url, "rest": self.rest_url },
            "hec": self.hec.as_ref().map(|hec| hec.status()),
            "inputs": self.sets.inputs(),
            "storage": self.indexer.status(),
        })
    }

    fn is_healthy(&self) -> bool {
        self.indexer.health().is_accepting()
    }
}
