//! Ten loads into one server: rate and memory should stay flat, and a restart short.

use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::ingest::{BULK, check_count};
use super::{Bench, print_table};
use crate::client::hec;
use crate::events::{Bodies, Source};
use crate::report::{Figure, megabytes, millis};
use crate::searches::{self, Tally};
use crate::server::Server;
use crate::server::process::Process;

const LOADS: u64 = 10;

pub(super) fn run(bench: &Bench, source: &Source) -> Result<()> {
    let per_load = source.available(bench.options.events);
    let events = per_load * LOADS;
    let title = format!("{}: {events} events in {LOADS} loads", source.name());
    // One time for both products, so that they get the same bytes.
    let now = Timestamp::now();
    let columns = bench.measure(|server| {
        let (process, _) = server.start(&title)?;
        let mut stream = source.stream(events, now);
        let mut tally = Tally::new(source.corpus(), events);
        let (mut figures, mut memories) = (Vec::new(), Vec::new());
        let mut cpu_so_far = process.cpu()?;
        for load in 1..=LOADS {
            // Only one load's bodies are in memory at a time.
            let bodies =
                Bodies::prepare(&mut stream, per_load, |meta, text| tally.observe(meta, text))?;
            process.reset_peak_memory()?;
            hec::load(&server.hec, &bodies, bodies.events(), BULK)?;
            process.wait_until_idle()?;
            let cpu = process.cpu()? - cpu_so_far;
            cpu_so_far += cpu;
            let rate = megabytes(bodies.body(0..bodies.events()).len() as u64) / cpu.as_secs_f64();
            let memory = megabytes(process.peak_memory()?);
            eprintln!("  load {load}: {rate:.0} MB per CPU second, {memory:.0} MB of memory");
            figures.push(Figure::rate(format!("Load {load}: MB of body per CPU second"), rate));
            memories.push(Figure::size(format!("Load {load}: peak memory, MB"), memory));
        }
        figures.extend(memories);
        check_count(server, events)?;
        let searches = searches::time_all(server, &tally, &bench.options)?;
        figures.extend(searches.into_iter().map(Figure::without_target));
        figures.extend(restarts(server, process, events)?);
        Ok(figures)
    })?;
    print_table(&title, &columns)
}

fn restarts(server: &Server, running: Process, events: u64) -> Result<[Figure; 4]> {
    drop(running);
    let (process, after_kill, survivors) = restart(server, "kill -9")?;
    let may_lose = !server.product.syncs_before_acknowledging();
    let intact = survivors == events || (may_lose && survivors < events);
    ensure!(intact, "{events} events were acknowledged, but {survivors} are there after kill -9");
    process.stop()?;
    let disk = Figure::size("Disk after a clean stop, MB", megabytes(server.disk()?));
    let (process, after_stop, found) = restart(server, "a clean stop")?;
    ensure!(found == survivors, "{survivors} events became {found} in a clean stop");
    process.stop()?;
    Ok([
        after_kill,
        Figure::size("Events lost to kill -9", (events - survivors) as f64),
        after_stop,
        disk,
    ])
}

/// Starts the server and counts its events. The time includes the count, lest a server look quick
/// by putting its recovery off.
fn restart(server: &Server, after: &str) -> Result<(Process, Figure, u64)> {
    let (process, start_up) = server.start(&format!("restart after {after}"))?;
    let counting = Instant::now();
    let events = server.searcher().count_events()?;
    let label = format!("Restart after {after}, until all events are counted, ms");
    Ok((process, Figure::time(label, millis(start_up + counting.elapsed())), events))
}
