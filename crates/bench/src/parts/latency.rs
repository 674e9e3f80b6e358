//! The time from sending an event until a search has returned it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Bench, print_table};
use crate::client::hec::Sender;
use crate::client::http::PATIENCE;
use crate::report::{Figure, Target, median_millis};
use crate::server::{Query, Searcher};

pub(super) fn run(bench: &Bench) -> Result<()> {
    let columns = bench.measure(|server| {
        let (process, _) = server.start("latency")?;
        let (mut sender, mut searcher) = (Sender::new(&server.hec), server.searcher());
        let mut send = |term: &str| {
            let body =
                format!(r#"{{"event":"latency {term}","host":"bench","sourcetype":"probe"}}"#);
            sender.send(body.as_bytes())
        };
        let mut next = |number| probe(&mut send, &mut searcher, number);
        let _warm_up = next(0)?;
        let times = (1..=bench.options.runs).map(next).collect::<Result<_>>()?;
        // An open connection could hold up the stop.
        drop((sender, searcher));
        process.stop()?;
        let figure = Figure::time("From request to searchable, median, ms", median_millis(times));
        Ok(vec![figure.with(Target::Ratio { must: 100.0, aim: 300.0 })])
    })?;
    print_table("One event into an idle server", &columns)
}

/// `send` hands over an event that holds the term.
pub(super) fn probe(
    send: impl FnOnce(&str) -> Result<()>,
    searcher: &mut Searcher,
    number: u32,
) -> Result<Duration> {
    let term = format!("probe{number}x");
    let query = Query { spl: term.clone(), logsql: term.clone() };
    // Uneven pauses keep the probes out of step with a server's timers.
    thread::sleep(Duration::from_millis(u64::from(number) * 137 % 250));
    let started = Instant::now();
    send(&term)?;
    loop {
        let (rows, _) = searcher.search(&query)?;
        let elapsed = started.elapsed();
        ensure!(rows.len() <= 1, "one event was sent, but a search finds {}", rows.len());
        if !rows.is_empty() {
            return Ok(elapsed);
        }
        ensure!(elapsed < PATIENCE, "an event is not searchable after {PATIENCE:?}");
        thread::sleep(elapsed / 100);
    }
}
