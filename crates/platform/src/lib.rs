//! Disk, network, clock and TLS behind small traits, so that a test can lose power or step time.

pub mod clock;
pub mod disk;
pub mod http;
pub mod net;
pub mod tls;
pub mod tls_clients;
