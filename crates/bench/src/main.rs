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

use std::process::ExitCode;

use clap::Parser;

use crate::options::Options;

fn main() -> ExitCode {
    match server::process::become_server_if_asked().and_then(|()| parts::run(Options::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
