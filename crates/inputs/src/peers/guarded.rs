//! `acceptFrom` on an HTTP port.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use skidway_platform::net::Listener;

use super::{AccessList, Names};

pub struct Guarded<L> {
    listener: L,
    rules: Arc<(AccessList, Names)>,
}

impl<L> Guarded<L> {
    pub fn new(listener: L, access: AccessList) -> Self {
        Self { listener, rules: Arc::new((access, Names::default())) }
    }
}

impl<L: Listener> Listener for Guarded<L> {
    type Stream = L::Stream;

    fn accept(&mut self) -> impl Future<Output = io::Result<(L::Stream, SocketAddr)>> + Send {
        self.listener.accept()
    }

    fn admits(&self, peer: SocketAddr) -> impl Future<Output = bool> + Send + use<L> {
        let rules = self.rules.clone();
        async move { rules.0.admits(peer.ip(), &rules.1).await }
    }
}
