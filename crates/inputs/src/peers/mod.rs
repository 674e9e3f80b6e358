//! Who is at the other end of a connection or a datagram, and whether they may be.

mod access;
mod guarded;
mod names;

pub(crate) use access::Pattern;
pub use access::{ACCEPT_FROM, AccessList};
pub use guarded::Guarded;
pub(crate) use names::Names;
