//! A module for each command that runs and exits.

pub mod btool;
pub mod check;
pub mod fsck;
pub mod search;
pub mod status;

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Result, bail};
use skidway_api::Client;

use crate::home::Home;

fn connect(home: &Home) -> Result<Client> {
    match home.with_socket(|path| UnixStream::connect(path)) {
        Ok(stream) => Ok(Client(stream)),
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
        {
            bail!(
                "no node is running in {}; start one with `skidway serve`, or pass its --home",
                home.path().display()
            )
        }
        Err(error) => bail!("cannot reach the node at {}: {error}", home.socket_path().display()),
    }
}

fn succeed_if(is_fine: bool) -> ExitCode {
    if is_fine { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A message may quote an event, which must not drive the terminal.
fn printable(message: &str) -> String {
    message.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}
