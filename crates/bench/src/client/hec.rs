//! Sends prepared bodies to an HTTP Event Collector, and checks every reply.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::http::{Connection, Endpoint, PATIENCE, Request};
use crate::events::Bodies;

pub const TOKEN: &str = "6f1c2a9e-3b7d-4c58-9e04-d2a1b5c7e830";

/// How a load is cut into requests.
#[derive(Clone, Copy)]
pub struct Batching {
    pub events_per_request: usize,
    pub connections: usize,
}

pub struct Sender<'a> {
    connection: Connection<'a>,
    headers: String,
    /// How many times the server said it was busy.
    refusals: u64,
}

impl<'a> Sender<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        let headers =
            format!("Authorization: Splunk {TOKEN}\r\nContent-Type: application/json\r\n");
        Self { connection: endpoint.connection(), headers, refusals: 0 }
    }

    /// Sends again while the server is busy, as real clients do.
    pub fn send(&mut self, body: &[u8]) -> Result<()> {
        let path = "/services/collector/event";
        let request = Request { method: "POST", path, headers: &self.headers, body };
        let started = Instant::now();
        let mut reply = self.connection.call(&request)?;
        while matches!(reply.status, 429 | 503) && started.elapsed() < PATIENCE {
            self.refusals += 1;
            thread::sleep(Duration::from_millis(100));
            reply = self.connection.call(&request)?;
        }
        let accepted = reply.status == 200 && reply.body == br#"{"text":"Success","code":0}"#;
        ensure!(accepted, "the collector answered {}", reply.describe());
        Ok(())
    }
}

pub fn is_healthy(endpoint: &Endpoint) -> bool {
    let request =
        Request { method: "GET", path: "/services/collector/health", headers: "", body: b"" };
    endpoint.connection().call(&request).is_ok_and(|reply| reply.status == 200)
}

/// Sends the first `events` of `bodies`, and returns how long that took.
pub fn load(
    endpoint: &Endpoint,
    bodies: &Bodies,
    events: usize,
    batching: Batching,
) -> Result<Duration> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<u64> {
        let mut sender = Sender::new(endpoint);
        loop {
            let first = next.fetch_add(batching.events_per_request, Ordering::Relaxed);
            if first >= events {
                return Ok(sender.refusals);
            }
            let body = bodies.body(first..events.min(first + batching.events_per_request));
            // One failure stops the other connections too.
            sender.send(body).inspect_err(|_| next.store(events, Ordering::Relaxed))?;
        }
    };
    let started = Instant::now();
    let refusals = thread::scope(|scope| {
        let senders: Vec<_> = (0..batching.connections).map(|_| scope.spawn(work)).collect();
        let results = senders.into_iter().map(|sender| sender.join());
        results.map(|result| result.map_err(|_| anyhow!("a sender panicked"))?).sum::<Result<u64>>()
    })?;
    if refusals > 0 {
        eprintln!("  the server was busy {refusals} times; those requests were sent again");
    }
    Ok(started.elapsed())
}
