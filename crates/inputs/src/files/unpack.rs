//! Reads gzip and zstd files, which may still be growing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::bufread::GzDecoder;

use super::content::{LEAST_ZEROS, Next, Piece, leading_zeros};

/// The most that one call unpacks only to throw it away.
const SKIP_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Format {
    Gzip,
    Zstd,
}

impl Format {
    pub fn of(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Says "not yet" at the file's end, which a decoder takes as a pause and not as damage.
struct Growing {
    file: Arc<File>,
    position: Arc<AtomicU64>,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position.load(Relaxed))?;
        self.position.fetch_add(length as u64, Relaxed);
        if length == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(length) }
    }
}

/// A decoder takes one member, so that a file's proper end can be told from a cut.
enum Stage {
    Between(BufReader<Growing>),
    Gzip(Box<GzDecoder<BufReader<Growing>>>),
    Zstd(zstd::Decoder<'static, BufReader<Growing>>),
    Damaged(String),
}

pub struct Unpacker {
    format: Format,
    stage: Stage,
    position: Arc<AtomicU64>,
    /// The content from `start` on that is unpacked.
    held: Vec<u8>,
    start: u64,
    /// Unknown until the first bytes are seen.
    starts_with_hole: Option<bool>,
}

impl Unpacker {
    pub fn new(format: Format, file: Arc<File>) -> Self {
        let position = Arc::<AtomicU64>::default();
        let reader =
            BufReader::with_capacity(32 << 10, Growing { file, position: position.clone() });
        let stage = Stage::Between(reader);
        Self { format, stage, position, held: Vec::new(), start: 0, starts_with_hole: None }
    }

    pub fn consumed(&self) -> u64 {
        self.position.load(Relaxed)
    }

    pub fn read(&mut self, offset: u64, most: usize) -> io::Result<Piece> {
        self.forget_before(offset);
        if self.start < offset {
            let next = self.fill(SKIP_BYTES)?;
            self.forget_before(offset);
            if self.start < offset {
                return Ok(Piece { bytes: Vec::new(), next });
            }
        }
        let next = self.fill(most)?;
        let next = if self.held.len() > most { Next::More } else { next };
        Ok(Piece { bytes: self.held[..most.min(self.held.len())].to_vec(), next })
    }

    fn forget_before(&mut self, offset: u64) {
        let passed = offset.saturating_sub(self.start).min(self.held.len() as u64);
        self.held.drain(..passed as usize);
        self.start += passed;
    }

    /// The copy of a file with a hole at its start has the same content as that file.
    fn fill(&mut self, wanted: usize) -> io::Result<Next> {
        loop {
            let next = self.unpack(wanted)?;
            if self.starts_with_hole.is_none() && self.held.len() >= LEAST_ZEROS {
                self.starts_with_hole = Some(leading_zeros(&self.held) >= LEAST_ZEROS);
            }
            if self.starts_with_hole != Some(true) {
                return Ok(next);
            }
            self.held.drain(..leading_zeros(&self.held));
            self.starts_with_hole = Some(self.held.is_empty());
            if next != Next::More {
                return Ok(next);
            }
        }
    }

    fn unpack(&mut self, wanted: usize) -> io::Result<Next> {
        while self.held.len() < wanted {
            let missing = (wanted - self.held.len()) as u64;
            let read = match &mut self.stage {
                Stage::Damaged(cause) => return Ok(Next::Damage(cause.clone())),
                Stage::Between(reader) => match skip_padding(reader) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Next::End),
                    skipped => skipped.map(|()| 0),
                },
                Stage::Gzip(decoder) => decoder.take(missing).read_to_end(&mut self.held),
                Stage::Zstd(decoder) => decoder.take(missing).read_to_end(&mut self.held),
            };
            match read {
                Ok(0) => self.next_stage()?,
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Next::Unfinished),
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                Err(error) => self.stage = Stage::Damaged(error.to_string()),
            }
        }
        Ok(Next::More)
    }

    fn next_stage(&mut self) -> io::Result<()> {
        let failed = Stage::Damaged("its decoder could not be set up".into());
        self.stage = match (std::mem::replace(&mut self.stage, failed), self.format) {
            (Stage::Between(reader), Format::Gzip) => Stage::Gzip(GzDecoder::new(reader).into()),
            (Stage::Between(reader), Format::Zstd) => {
                Stage::Zstd(zstd::Decoder::with_buffer(reader)?.single_frame())
            }
            (Stage::Gzip(decoder), _) => Stage::Between(decoder.into_inner()),
            (Stage::Zstd(decoder), _) => Stage::Between(decoder.finish()),
            (damaged, _) => damaged,
        };
        Ok(())
    }
}

fn skip_padding(reader: &mut impl BufRead) -> io::Result<()> {
    loop {
        match leading_zeros(reader.fill_buf()?) {
            0 => return Ok(()),
            zeros => reader.consume(zeros),
        }
    }
}
