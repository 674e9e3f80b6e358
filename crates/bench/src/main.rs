//! Times Skidway beside VictoriaLogs, as real processes on loopback. See `docs/benchmarks.md`.
//!
//! Tables go to standard output and progress to standard error.

mod client;
mod events;
mod options;
mod parts;
mod report;
mod searches;
mod server;

use anyhow::Result;
use clap::Parser;

use crate::options::Options;

fn main() -> Result<()> {
    server::process::become_server_if_asked()?;
    parts::run(Options::parse())
}
