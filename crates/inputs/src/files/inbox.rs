//! How other threads wake the tailer.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::tailer::Stored;

#[derive(Default)]
pub struct Mail {
    /// Names that may have appeared, changed or gone.
    pub paths: HashSet<PathBuf>,
    pub stored: Vec<Stored>,
    pub is_stopping: bool,
}

#[derive(Default)]
pub struct Inbox {
    mail: Mutex<Mail>,
    arrived: Condvar,
}

impl Inbox {
    pub fn post(&self, add: impl FnOnce(&mut Mail)) {
        add(&mut self.mail.lock());
        self.arrived.notify_one();
    }

    pub fn stop(&self) {
        self.post(|mail| mail.is_stopping = true);
    }

    pub fn is_stopping(&self) -> bool {
        self.mail.lock().is_stopping
    }

    /// Waits for answers to submissions, even after a stop.
    pub fn take_stored(&self) -> Vec<Stored> {
        let mut mail = self.mail.lock();
        self.arrived.wait_while(&mut mail, |mail| mail.stored.is_empty());
        std::mem::take(&mut mail.stored)
    }

    /// Waits at most this long if there is nothing.
    pub fn take(&self, patience: Duration) -> Mail {
        let mut mail = self.mail.lock();
        if mail.paths.is_empty() && mail.stored.is_empty() && !mail.is_stopping {
            self.arrived.wait_for(&mut mail, patience);
        }
        let is_stopping = mail.is_stopping;
        std::mem::replace(&mut mail, Mail { is_stopping, ..Mail::default() })
    }
}
