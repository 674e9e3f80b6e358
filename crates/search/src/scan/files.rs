//! Plain files as a source of events: a line each, in the order of the files, with no node.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, UNIX_EPOCH};

use encoding_rs_io::DecodeReaderBytesBuilder;
use skidway_bucket::{IndexInfo, Part, PartData};
use skidway_event::{Event, EventBatch};
use skidway_pipeline::LineBreaker;

use super::filter::DEFAULT_INDEX;
use super::reader::Reader;
use crate::{Context, EventSource, Scan, ScanRequest, SearchError, Task};

const CHUNK_BYTES: usize = 512 << 10;
const CHUNKS_AHEAD: usize = 32;
const MAX_LINE_BYTES: usize = 64 << 20;

/// How long a wave waits for a quiet pipe before the search may check whether to stop.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("cannot read {}: {source}", .path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} is compressed; unpack it into a pipe and search that with `--file -`", .0.display())]
    Compressed(PathBuf),
}

/// The path `-` is standard input.
#[derive(Clone)]
pub struct Files {
    paths: Vec<PathBuf>,
    host: Arc<str>,
}

impl Files {
    pub fn new(paths: Vec<PathBuf>, host: &str) -> Self {
        Self { paths, host: host.into() }
    }

    /// Returns false once nobody is listening.
    fn read(
        &self,
        path: &Path,
        now: i64,
        reader: &Reader,
        parts: &SyncSender<Result<Part, FileError>>,
    ) -> Result<bool, FileError> {
        let failed = |source| FileError::Read { path: path.to_owned(), source };
        let (input, modified) = open(path).map_err(failed)?;
        let mut input = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
        let time = modified.unwrap_or(now);
        let sourcetype = path.file_stem().unwrap_or_default().as_encoded_bytes();
        let labels = [
            DEFAULT_INDEX.as_bytes(),
            self.host.as_bytes(),
            path.as_os_str().as_encoded_bytes(),
            sourcetype,
        ];
        let (mut lines, mut chunk, mut is_first) =
            (LineBreaker::new(MAX_LINE_BYTES), vec![0; CHUNK_BYTES], true);
        loop {
            let length = match input.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                outcome => outcome.map_err(failed)?,
            };
            if std::mem::take(&mut is_first)
                && matches!(chunk[..length], [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, ..])
            {
                return Err(FileError::Compressed(path.to_owned()));
            }
            let mut batch = EventBatch::with_capacity(length);
            let push =
                |raw: &[u8]| batch.push(Event { time, index_time: now, labels, raw, fields: b"" });
            if length == 0 {
                lines.finish(push)
            } else {
                lines.push(&chunk[..length], push)
            }
            let part = Part {
                index: DEFAULT_INDEX.into(),
                earliest: time,
                latest: time,
                data: PartData::Memory(Arc::new(batch)),
            };
            if length == 0 && lines.split_lines() > 0 {
                reader.context.warn(format!(
                    "lines of {} that are over {} MB were cut into several events",
                    path.display(),
                    MAX_LINE_BYTES >> 20
                ));
            }
            let is_heard = parts.send(Ok(part)).is_ok();
            if length == 0 || !is_heard {
                return Ok(is_heard);
            }
        }
    }
}

/// The input, and when a regular file was last changed.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, Option<i64>)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path)?;
    let modified = file.metadata()?.modified()?.duration_since(UNIX_EPOCH).ok();
    Ok((Box::new(file), modified.and_then(|since| i64::try_from(since.as_micros()).ok())))
}

impl EventSource for Files {
    fn scan(&self, request: &ScanRequest, context: &Context) -> Result<Box<dyn Scan>, SearchError> {
        let index = IndexInfo { name: DEFAULT_INDEX.into(), metrics: false };
        let reader = Reader::new(request, &[index], self.host.clone(), context)?;
        let (sender, parts) = sync_channel(CHUNKS_AHEAD);
        let (files, now, for_thread) = (self.clone(), request.now, reader.clone());
        let read_all = move || {
            let mut outcomes =
                files.paths.iter().map(|path| files.read(path, now, &for_thread, &sender));
            if let Some(Err(error)) = outcomes.find(|outcome| !matches!(outcome, Ok(true))) {
                // The search may have ended meanwhile.
                _ = sender.send(Err(error));
            }
        };
        std::thread::Builder::new()
            .name("read-files".into())
            .spawn(read_all)
            .map_err(|error| SearchError::Source(error.into()))?;
        Ok(Box::new(FileScan { reader, parts }))
    }
}

struct FileScan {
    reader: Arc<Reader>,
    parts: Receiver<Result<Part, FileError>>,
}

impl Scan for FileScan {
    fn next_wave(&mut self) -> Result<Option<Vec<Task>>, SearchError> {
        let first = match self.parts.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            outcome => outcome.ok(),
        };
        let mut tasks = Vec::new();
        for part in first.into_iter().chain(self.parts.try_iter()).take(CHUNKS_AHEAD) {
            let segments =
                self.reader.segments(&part.map_err(|error| SearchError::Source(error.into()))?)?;
            tasks.extend(segments.into_iter().map(|segment| self.reader.task(segment)));
        }
        Ok(Some(tasks))
    }
}
