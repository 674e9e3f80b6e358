//! A lean client, which leaves as much of the machine as it can to the server.

pub mod hec;
pub mod http;
pub mod tls;
