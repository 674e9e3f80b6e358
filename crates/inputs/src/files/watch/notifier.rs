//! inotify, as a wake-up. Nothing depends on an event's arrival.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::files::inbox::Inbox;

/// Lets the writes of a busy file gather into one read.
const PAUSE: Duration = Duration::from_millis(4);
const STOP_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct Notifier {
    descriptor: OwnedFd,
    watches: Mutex<Watches>,
}

#[derive(Default)]
struct Watches {
    /// The names by which each is reached, and the last scan that met it.
    all: HashMap<i32, (Vec<PathBuf>, u64)>,
    scan: u64,
}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { descriptor, watches: Mutex::default() })
    }

    /// Watches a folder, or the file that a link leads to, until a scan no longer asks for it.
    pub fn watch(&self, path: &Path) -> io::Result<()> {
        let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let Watches { all, scan } = &mut *self.watches.lock();
        let number =
            inotify::add_watch(&self.descriptor, path, changes | names | WatchFlags::MOVE_SELF)?;
        let (paths, met) = all.entry(number).or_default();
        *met = *scan;
        if !paths.iter().any(|known| known == path) {
            paths.retain(|known| known.exists());
            paths.push(path.to_owned());
        }
        Ok(())
    }

    pub fn end_scan(&self) {
        let Watches { all, scan } = &mut *self.watches.lock();
        for (number, _) in all.extract_if(|_, (_, met)| met != scan) {
            // The kernel has already dropped the watch of what was deleted.
            inotify::remove_watch(&self.descriptor, number).ok();
        }
        *scan += 1;
    }

    /// Passes changed names on, and wakes the scanner for what only a scan can sort out.
    pub fn run(&self, inbox: &Inbox, scanner: &Thread) {
        let mut buffer = vec![MaybeUninit::uninit(); 64 << 10];
        let mut events = inotify::Reader::new(&self.descriptor, &mut buffer);
        while !inbox.is_stopping() {
            let ready =
                poll(&mut [PollFd::new(&self.descriptor, PollFlags::IN)], Some(&STOP_CHECK));
            if ready == Ok(0) {
                continue;
            }
            let mut changed = Vec::new();
            while let Ok(event) = events.next() {
                let kinds = event.events();
                if kinds
                    .intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::ISDIR | ReadFlags::MOVE_SELF)
                {
                    scanner.unpark();
                }
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                if let Some((paths, _)) = self.watches.lock().all.get(&event.wd()) {
                    changed.extend(
                        paths.iter().map(|it| name.map_or(it.clone(), |name| it.join(name))),
                    );
                }
                if events.is_buffer_empty() {
                    break;
                }
            }
            inbox.post(|mail| mail.paths.extend(changed));
            std::thread::sleep(PAUSE);
        }
    }
}
