//! Reads a journal back, and decides what a bad frame means.
//!
//! Sectors of an unsynced group reach the disk in any order, so a good frame after a bad one proves
//! nothing. A bad frame is a torn tail only if no later frame or segment says that it had been
//! synced, and it also looks like an unfinished write. Anything else is damage: it is reported, and
//! reading goes on at the next good frame.

use std::fmt;
use std::path::PathBuf;

use lz4_flex::block::decompress_into;
use skidway_platform::disk::Disk;

use crate::frame::{Header, Kind};
use crate::window::Window;
use crate::{Journal, JournalError, MAX_RECORD_BYTES};

#[derive(Debug, Default)]
pub struct Replayed {
    pub records: u64,
    /// The unsynced tail that was dropped.
    pub torn_bytes: u64,
    /// At most one entry for each segment.
    pub damage: Vec<Damage>,
}

/// Synced bytes that cannot be read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    Frames { path: PathBuf, first_offset: u64, bytes: u64 },
    MissingSegment { path: PathBuf },
}

impl Damage {
    pub fn path(&self) -> &PathBuf {
        let (Self::Frames { path, .. } | Self::MissingSegment { path }) = self;
        path
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frames { first_offset, bytes, .. } => {
                write!(out, "{bytes} bytes are damaged, the first at offset {first_offset}")
            }
            Self::MissingSegment { .. } => out.write_str("the segment is missing"),
        }
    }
}

/// Gives each intact record to `accept`, in order. One that it rejects counts as damage.
///
/// Segments before the first one found are taken to have been removed on purpose.
pub fn replay(
    disk: &dyn Disk,
    journal: &Journal,
    accept: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<Replayed, JournalError> {
    let location = &journal.location;
    let mut reader = Reader { accept, record: Vec::new(), replayed: Replayed::default() };
    for (position, &segment) in journal.segments.iter().enumerate() {
        let next = journal.segments.get(position + 1).copied();
        let end = match next.filter(|&next| next == segment + 1) {
            Some(next) => Window::open(disk, location, next)?.header(0)?.map(|start| start.synced),
            None => None,
        };
        reader.read_segment(Window::open(disk, location, segment)?, end)?;
        if next.is_some_and(|next| next != segment + 1) {
            let path = location.path(segment + 1);
            reader.replayed.damage.push(Damage::MissingSegment { path });
        }
    }
    Ok(reader.replayed)
}

struct Reader<'a> {
    accept: &'a mut dyn FnMut(&[u8]) -> bool,
    record: Vec<u8>,
    replayed: Replayed,
}

impl Reader<'_> {
    /// `end` is the segment's length according to its successor.
    fn read_segment(&mut self, mut window: Window, end: Option<u64>) -> Result<(), JournalError> {
        let mut known_synced = end;
        let end = end.unwrap_or(window.size);
        window.size = window.size.min(end);
        let mut offset = 0;
        while offset < end {
            let header = window.header(offset)?;
            let frame_end = header.map(|header| offset + header.frame_bytes() as u64);
            if let (Some(header), Some(frame_end)) = (header, frame_end)
                && let Some(block) = window.block(offset, &header)?
            {
                if header.kind == Kind::Record && !self.deliver(block, &header) {
                    self.note_damage(&window, offset, frame_end);
                }
                offset = frame_end;
                continue;
            }
            let synced = match known_synced {
                Some(synced) => synced,
                None => *known_synced.insert(furthest_synced(&mut window, offset)?),
            };
            if offset >= synced && window.looks_torn(offset)? {
                self.replayed.torn_bytes += end - offset;
                break;
            }
            let next = match frame_end {
                Some(frame_end) => frame_end.min(end),
                None => window.next_header(offset)?.map_or(end, |(next, _)| next),
            };
            self.note_damage(&window, offset, next);
            offset = next;
        }
        Ok(())
    }

    fn deliver(&mut self, block: &[u8], header: &Header) -> bool {
        let length = (header.record_bytes as usize).min(MAX_RECORD_BYTES);
        self.record.resize(length, 0);
        let delivered = decompress_into(block, &mut self.record).is_ok_and(|got| got == length)
            && (self.accept)(&self.record);
        self.replayed.records += u64::from(delivered);
        delivered
    }

    fn note_damage(&mut self, window: &Window, start: u64, end: u64) {
        match self.replayed.damage.last_mut() {
            Some(Damage::Frames { path, bytes, .. }) if *path == window.path => {
                *bytes += end - start;
            }
            _ => self.replayed.damage.push(Damage::Frames {
                path: window.path.clone(),
                first_offset: start,
                bytes: end - start,
            }),
        }
    }
}

/// The most that any frame from `offset` on says was synced.
fn furthest_synced(window: &mut Window, mut offset: u64) -> Result<u64, JournalError> {
    let mut synced = 0;
    while let Some((start, header)) = window.next_header(offset)? {
        if header.kind != Kind::Start {
            synced = synced.max(header.synced);
        }
        offset = start + header.frame_bytes() as u64;
    }
    Ok(synced)
}
