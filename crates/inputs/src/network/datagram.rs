//! Makes events of one sender's datagrams.

use std::net::IpAddr;
use std::ops::Range;

use skidway_event::EventBatch;
use skidway_pipeline::{Context, Counts, Flush};

use super::framing::without_ending;
use super::header::priority;
use super::port::Sender;
use super::syslog::Syslog;

pub struct Datagram {
    pub from: IpAddr,
    /// In microseconds since the Unix epoch.
    pub arrived: i64,
    pub text: Range<usize>,
}

/// `bytes` hold the datagrams' texts.
pub fn parse(
    sender: &Sender,
    datagrams: &[Datagram],
    bytes: &[u8],
    now: i64,
    batch: &mut EventBatch,
    counts: &mut Counts,
) {
    let text = |datagram: &Datagram| &bytes[datagram.text.clone()];
    let is_message = |datagram: &Datagram| priority(text(datagram)).is_some();
    let mut stamp = Stamp { sender, second: None, text: String::new() };
    for run in datagrams.chunk_by(|a, b| is_message(a) == is_message(b)) {
        if !is_message(&run[0]) {
            for datagram in run.iter().filter(|it| !without_ending(text(it)).is_empty()) {
                *counts +=
                    parse_text(sender, stamp.at(datagram.arrived), text(datagram), now, batch);
            }
            continue;
        }
        let mut syslog = Syslog::new(sender, now, batch);
        for datagram in run {
            let stamp = stamp.at(datagram.arrived);
            messages_in(text(datagram)).for_each(|message| syslog.push(message, stamp));
        }
        *counts += syslog.finish();
    }
}

/// A datagram is one message, but some senders pack several into it, a line each.
fn messages_in(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let next =
            memchr::memchr_iter(b'\n', rest).find(|end| priority(&rest[end + 1..]).is_some());
        let message = rest.split_off(..next.unwrap_or(rest.len().checked_sub(1)?) + 1)?;
        Some(without_ending(message))
    })
}

/// A datagram that is not syslog is a short stream of its own.
fn parse_text(
    sender: &Sender,
    stamp: &[u8],
    text: &[u8],
    now: i64,
    batch: &mut EventBatch,
) -> Counts {
    let stream = [stamp, text].concat();
    let chunk = sender.text_source(&stream).cut(&mut Context::default(), &stream, Flush::All, now);
    chunk.map(|chunk| chunk.parse(&stream, now, batch)).unwrap_or_default()
}

/// The time of arrival and the host, as Splunk puts them before a datagram.
struct Stamp<'a> {
    sender: &'a Sender,
    second: Option<i64>,
    text: String,
}

impl Stamp<'_> {
    fn at(&mut self, micros: i64) -> &[u8] {
        let (Sender { input, node, origin, .. }, second) = (self.sender, micros / 1_000_000);
        if input.config.adds_stamp && self.second.replace(second) != Some(second) {
            let time = jiff::Timestamp::from_second(second).unwrap_or_default();
            let time = node.zone.to_datetime(time).strftime("%b %e %H:%M:%S");
            self.text = format!("{time} {} ", origin.host);
        }
        self.text.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::messages_in;

    #[test]
    fn only_a_priority_starts_another_message() {
        let found: Vec<_> = messages_in(b"<13>a\n  b\n<x>\r\n<14>c\n\0").collect();
        assert_eq!(found, [&b"<13>a\n  b\n<x>"[..], b"<14>c"]);
    }
}
