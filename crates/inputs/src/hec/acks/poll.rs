//! The ack endpoint's question and answer.

use std::time::Duration;

use serde::Deserialize;

use super::{Acks, ChannelKey};
use crate::hec::body::{Buffer, SizeLimit};
use crate::hec::reply::{Code, Reply};

/// Half a million ids and more.
pub const POLL_LIMIT: SizeLimit = SizeLimit { bytes: 4 << 20, name: "the limit for ack polls" };

/// An id of two bytes becomes a number of eight, in a list that grows by doubling.
const MEMORY_PER_BYTE: usize = 8;

#[derive(Deserialize)]
struct Poll {
    acks: Vec<u64>,
}

pub fn answer(acks: &Acks, key: ChannelKey, body: &Buffer, now: Duration) -> Result<String, Reply> {
    let mut reservation = body.reservation().another();
    reservation.grow_to(body.bytes().len() * MEMORY_PER_BYTE)?;
    let Poll { acks: mut ids } = serde_json::from_slice(body.bytes())
        .map_err(|_| Code::InvalidFormat.noting(r#"a poll must look like {"acks":[0,1]}"#))?;
    // An id is true once, so a second mention would contradict the first.
    ids.sort_unstable();
    ids.dedup();
    let mut json = String::from(r#"{"acks":{"#);
    for (id, is_stored) in ids.iter().zip(acks.take(key, &ids, now)) {
        let comma = if json.ends_with('{') { "" } else { "," };
        json += &format!(r#"{comma}"{id}":{is_stored}"#);
    }
    Ok(json + "}}")
}
