//! A running `journalctl`. Dropping it kills it.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::process::{ExitStatus, Stdio};

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use super::export::{Collector, Entries, NotExport};
use crate::{InputMeter, SubmitError};

/// What a pipe holds.
const READ_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("journalctl is not on the PATH; install systemd, or disable this input")]
    Missing,
    #[error("cannot run journalctl: {0}")]
    Io(#[from] io::Error),
    #[error("journalctl ended ({status}){said}")]
    Ended { status: ExitStatus, said: String },
    #[error("the journal has no entries, not even the last one that was stored")]
    Empty,
    #[error("the disk refused events, and the journal may have been vacuumed meanwhile")]
    HeldUp,
    #[error(transparent)]
    Output(#[from] NotExport),
    #[error(transparent)]
    Storage(#[from] SubmitError),
}

pub struct Journalctl {
    child: Child,
    output: ChildStdout,
    /// `None` once it is closed.
    messages: Option<ChildStderr>,
    /// Its last message, after a colon.
    said: String,
    collector: Collector,
    meter: InputMeter,
}

impl Journalctl {
    pub fn start(
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        meter: &InputMeter,
    ) -> Result<Self, Trouble> {
        let mut command = Command::new("journalctl");
        command.args(["--output=export", "--all", "--no-pager"]).args(arguments);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, a Ctrl-C that is meant for the node does not reach it.
        let started = command.process_group(0).kill_on_drop(true).spawn();
        let mut child = started.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Trouble::Missing,
            _ => error.into(),
        })?;
        Ok(Self {
            output: child.stdout.take().ok_or_else(|| io::Error::from(ErrorKind::BrokenPipe))?,
            messages: child.stderr.take(),
            child,
            said: String::new(),
            collector: Collector::default(),
            meter: meter.clone(),
        })
    }

    /// The next whole entries, or `None` if it has ended with success.
    pub async fn next(&mut self) -> Result<Option<Entries>, Trouble> {
        let mut is_open = true;
        while is_open || self.messages.is_some() {
            let buffer = self.collector.buffer();
            buffer.reserve(READ_BYTES);
            tokio::select! {
                biased;
                Some(message) = next_message(&mut self.messages) => self.hear(&message?),
                count = self.output.read_buf(buffer), if is_open => {
                    is_open = count? > 0;
                    if let Some(entries) = self.collector.take()? {
                        return Ok(Some(entries));
                    }
                }
                else => break,
            }
        }
        match self.child.wait().await? {
            status if status.success() => Ok(None),
            status => Err(Trouble::Ended { status, said: self.said.clone() }),
        }
    }

    /// A message that it survives may still mean that it sees only part of the journal.
    fn hear(&mut self, message: &[u8]) {
        let message = String::from_utf8_lossy(message);
        let lacks_permission = message.contains("ermission") || message.contains("not seeing");
        let advice = if lacks_permission {
            " (add the node's user to the group systemd-journal)"
        } else {
            ""
        };
        self.said =
            format!(": {}{advice}", message.split_whitespace().collect::<Vec<_>>().join(" "));
        self.meter.error(format_args!("journalctl says{}", self.said));
    }
}

async fn next_message(messages: &mut Option<ChildStderr>) -> Option<io::Result<Vec<u8>>> {
    let mut message = Vec::with_capacity(2048);
    match messages.as_mut()?.read_buf(&mut message).await {
        Ok(0) => {
            *messages = None;
            None
        }
        read => Some(read.map(|_| message)),
    }
}
