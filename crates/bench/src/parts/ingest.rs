//! What it costs to take events in until they are searchable, and searches over them.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use skidway_corpus::Corpus;

use super::{Bench, print_table};
use crate::client::hec::{self, Batching};
use crate::events::{Bodies, Source};
use crate::options::Part;
use crate::report::{Figure, Target, megabytes, millis};
use crate::searches::{self, Tally};
use crate::server::Server;
use crate::server::process::Process;

pub(super) const BULK: Batching = Batching { events_per_request: 2500, connections: 4 };
const BATCH: Batching = Batching { events_per_request: 20, connections: 64 };
const SINGLE: Batching = Batching { events_per_request: 1, connections: 64 };

const SMALL_EVENTS: u64 = 1000;

/// Prepared events, and the right answers about them.
struct Input {
    bodies: Bodies,
    tally: Tally,
}

/// The first `events` of an input, sent to an empty server.
struct Load<'a> {
    input: &'a Input,
    events: usize,
    batching: Batching,
    with_searches: bool,
}

struct Outcome {
    start_up: Duration,
    sending: Duration,
    /// From the first request until the process is gone, without the benchmark's searches.
    cpu: Duration,
    peak_memory: u64,
    disk: u64,
    searches: Vec<Figure>,
}

/// Runs whichever of `bulk`, `search`, `batch` and `single` were asked for.
pub(super) fn loads(bench: &Bench, source: &Source) -> Result<()> {
    let with_searches = bench.includes(Part::Search);
    let bulk = bench.includes(Part::Bulk) || with_searches;
    let (batch, single) = (bench.includes(Part::Batch), bench.includes(Part::Single));
    if !(bulk || batch || single) {
        return Ok(());
    }
    let input = Input::prepare(source, bench.options.events)?;
    let events = input.bodies.events();
    let load =
        |events, batching, with_searches| Load { input: &input, events, batching, with_searches };
    if bulk {
        let disk_aim = if source.corpus() == Some(Corpus::Access) { 0.5 } else { 0.7 };
        load(events, BULK, with_searches).print(bench, source, |load, outcome| {
            let text = megabytes(input.bodies.text_bytes);
            let label = format!("Disk after a clean stop, MB (the text is {text:.1})");
            let disk = Figure::size(label, megabytes(outcome.disk));
            let mut figures = load.costs(&outcome, 4.0);
            figures.push(disk.with(Target::Ratio { must: 0.8, aim: disk_aim }));
            figures.extend(outcome.searches);
            figures
        })?;
    }
    if batch {
        load(events, BATCH, false)
            .print(bench, source, |load, outcome| load.costs(&outcome, 3.0))?;
    }
    if single {
        let requests = events.min(bench.options.events as usize / 15);
        load(requests, SINGLE, false).print(bench, source, |_, outcome| {
            let per = |time: Duration| requests as f64 / time.as_secs_f64();
            vec![
                Figure::rate("Requests per CPU second", per(outcome.cpu))
                    .with(Target::Ratio { must: 1.0, aim: 2.0 }),
                Figure::rate("Requests per second", per(outcome.sending)),
                outcome.memory(),
            ]
        })?;
    }
    Ok(())
}

/// Shows the fixed costs, which a large load hides.
pub(super) fn small(bench: &Bench, source: &Source) -> Result<()> {
    let input = Input::prepare(source, SMALL_EVENTS)?;
    let load =
        Load { input: &input, events: input.bodies.events(), batching: BULK, with_searches: true };
    load.print(bench, source, |_, outcome| {
        let costs = [
            Figure::time("First start, ms", millis(outcome.start_up)),
            Figure::time("Until acknowledged, ms", millis(outcome.sending)),
            outcome.memory(),
            Figure::size("Disk after a clean stop, kB", outcome.disk as f64 / 1e3),
        ];
        costs.into_iter().chain(outcome.searches).map(Figure::without_target).collect()
    })
}

impl Input {
    fn prepare(source: &Source, events: u64) -> Result<Self> {
        let events = source.available(events);
        eprintln!("preparing {events} events of {}", source.name());
        let mut tally = Tally::new(source.corpus(), events);
        let mut stream = source.stream(events, Timestamp::now());
        let bodies = Bodies::prepare(&mut stream, events, |meta, text| tally.observe(meta, text))?;
        Ok(Self { bodies, tally })
    }
}

impl Load<'_> {
    fn print(
        &self,
        bench: &Bench,
        source: &Source,
        figures: impl Fn(&Self, Outcome) -> Vec<Figure>,
    ) -> Result<()> {
        let Batching { events_per_request, connections } = self.batching;
        let (name, events) = (source.name(), self.events);
        let title = format!(
            "{name}: {events} events, {events_per_request} a request on {connections} connections"
        );
        let columns =
            bench.measure(|server| Ok(figures(self, self.run(bench, server, &title)?)))?;
        print_table(&title, &columns)
    }

    fn run(&self, bench: &Bench, server: &Server, title: &str) -> Result<Outcome> {
        let search = || searches::time_all(server, &self.input.tally, &bench.options);
        let mut searches = Vec::new();
        let (process, start_up) = server.start(title)?;
        let cpu_at_start = process.cpu()?;
        let sending = hec::load(&server.hec, &self.input.bodies, self.events, self.batching)?;
        process.wait_until_idle()?;
        let (cpu_when_idle, peak_memory) = (process.cpu()?, process.peak_memory()?);
        check_count(server, self.events as u64)?;
        if self.with_searches && bench.options.live {
            searches = search()?;
        }
        let cpu_of_searches = process.cpu()? - cpu_when_idle;
        let cpu = process.stop()? - cpu_at_start - cpu_of_searches;
        let disk = server.disk()?;
        if self.with_searches && !bench.options.live {
            let process = restart(server, self.events as u64)?;
            searches = search()?;
            process.stop()?;
        }
        Ok(Outcome { start_up, sending, cpu, peak_memory, disk, searches })
    }

    fn costs(&self, outcome: &Outcome, aim: f64) -> Vec<Figure> {
        let sent = megabytes(self.input.bodies.body(0..self.events).len() as u64);
        let per_cpu_second =
            Figure::rate("MB of body per CPU second", sent / outcome.cpu.as_secs_f64());
        vec![
            per_cpu_second.with(Target::Ratio { must: 2.0, aim }),
            Figure::rate(
                "MB of body acknowledged per second",
                sent / outcome.sending.as_secs_f64(),
            ),
            outcome.memory(),
        ]
    }
}

impl Outcome {
    fn memory(&self) -> Figure {
        Figure::size("Peak memory, MB", megabytes(self.peak_memory))
            .with(Target::Ratio { must: 0.75, aim: 0.4 })
    }
}

fn restart(server: &Server, events: u64) -> Result<Process> {
    let (process, _) = server.start("searches")?;
    process.wait_until_idle()?;
    check_count(server, events)?;
    Ok(process)
}

pub(super) fn check_count(server: &Server, sent: u64) -> Result<()> {
    let found = server.searcher().count_events()?;
    ensure!(found == sent, "{sent} events were acknowledged, but a search counts {found}");
    Ok(())
}
