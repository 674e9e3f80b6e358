//! Without inotify, changes are found by scans alone.

use std::io;
use std::path::Path;
use std::thread::Thread;

use crate::files::inbox::Inbox;

pub enum Notifier {}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub fn end_scan(&self) {}

    pub fn run(&self, _: &Inbox, _: &Thread) {}
}
