//! Chunks: the units of a block that are compressed, checksummed and read on their own.

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
use skidway_event::wire::{Reader, put_size, put_sized};
use skidway_platform::disk::File;
use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use crate::error::{BucketError, Result, ensure};
use crate::limits::{INLINE_BYTES, MAX_CHUNK_BYTES};

pub(crate) const CHECKSUM_BYTES: usize = 4;

/// Appends the checksum of `out[start..]`.
pub(crate) fn put_checksum(out: &mut Vec<u8>, start: usize) {
    let checksum = crc32fast::hash(&out[start..]);
    out.extend(checksum.to_le_bytes());
}

/// Reads `length` bytes and the checksum that follows them.
pub(crate) fn read_checked(file: &dyn File, offset: u64, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length + CHECKSUM_BYTES];
    file.read_at(&mut bytes, offset)?;
    let (data, checksum) = bytes.split_at(length);
    ensure(crc32fast::hash(data).to_le_bytes() == checksum, "a checksum does not match")?;
    bytes.truncate(length);
    Ok(bytes)
}

/// Where a chunk lies in its block. It is compressed if it is stored shorter than it is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChunkRef {
    offset: usize,
    stored: usize,
    length: usize,
}

impl ChunkRef {
    pub fn write(self, out: &mut Vec<u8>) {
        [self.offset, self.stored, self.length].into_iter().for_each(|size| put_size(out, size));
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let offset = reader.size(u32::MAX as usize)?;
        Ok(Self {
            offset,
            stored: reader.size(MAX_CHUNK_BYTES)?,
            length: reader.size(MAX_CHUNK_BYTES)?,
        })
    }
}

/// What a chunk holds, which decides how hard to look for repeats in it.
#[derive(Clone, Copy)]
pub(crate) enum Content {
    Text,
    /// One byte of each of many numbers: short repeats are chance, and cost more than they save.
    Plane,
    Random,
}

/// Builds the bytes of a block.
pub(crate) struct ChunkWriter {
    pub block: Vec<u8>,
    text: CCtx<'static>,
    plane: CCtx<'static>,
    compressed: Vec<u8>,
}

impl Default for ChunkWriter {
    fn default() -> Self {
        let context = |parameters: &[CParameter]| {
            let mut context = CCtx::create();
            // A refused parameter changes only how well it compresses.
            parameters.iter().for_each(|&parameter| _ = context.set_parameter(parameter));
            context
        };
        let level = CParameter::CompressionLevel(1);
        let plane = context(&[level, CParameter::MinMatch(7), CParameter::HashLog(10)]);
        Self { block: Vec::new(), text: context(&[level]), plane, compressed: Vec::new() }
    }
}

impl ChunkWriter {
    /// `data` as it would be stored.
    fn shrink<'a>(&'a mut self, data: &'a [u8], content: Content) -> (&'a [u8], &'a mut Vec<u8>) {
        let context = match content {
            Content::Text => &mut self.text,
            Content::Plane => &mut self.plane,
            Content::Random => return (data, &mut self.block),
        };
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(data.len()));
        // A small gain is not worth decompressing for on every search.
        let pays = context
            .compress2(&mut self.compressed, data)
            .is_ok_and(|size| size < data.len() - data.len() / 32);
        (if pays { &self.compressed } else { data }, &mut self.block)
    }

    pub fn stored_size(&mut self, text: &[u8]) -> usize {
        self.shrink(text, Content::Text).0.len()
    }

    pub fn add(&mut self, data: &[u8], content: Content) -> ChunkRef {
        let (stored, block) = self.shrink(data, content);
        let offset = block.len();
        block.extend_from_slice(stored);
        put_checksum(block, offset);
        ChunkRef { offset, stored: stored.len(), length: data.len() }
    }

    /// Stores `data` and describes it in `out`, for [`Data::read`].
    pub fn put(&mut self, data: &[u8], content: Content, out: &mut Vec<u8>) {
        let is_inline = data.len() <= INLINE_BYTES;
        out.push(u8::from(is_inline));
        if is_inline { put_sized(out, data) } else { self.add(data, content).write(out) }
    }
}

/// Reads the chunks of one block.
pub(crate) struct Chunks {
    pub file: Arc<dyn File>,
    pub offset: u64,
    pub length: usize,
}

thread_local! {
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

impl Chunks {
    pub fn load(&self, chunk: ChunkRef) -> Result<Vec<u8>> {
        ensure(
            chunk.offset + chunk.stored + CHECKSUM_BYTES <= self.length,
            "a chunk lies outside its block",
        )?;
        let stored = read_checked(&*self.file, self.offset + chunk.offset as u64, chunk.stored)
            .map_err(BucketError::inside)?;
        if chunk.stored == chunk.length {
            return Ok(stored);
        }
        let mut data = Vec::with_capacity(chunk.length);
        match DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut data, &stored)) {
            Ok(length) if length == chunk.length => Ok(data),
            _ => Err(BucketError::Damaged("a chunk does not decompress")),
        }
    }
}

/// Bytes that a column's description holds or points to.
pub(crate) enum Data {
    Inline(Bytes),
    Chunk(ChunkRef),
}

impl Data {
    /// `reader` must be reading `description`.
    pub fn read(reader: &mut Reader<'_>, description: &Bytes) -> Result<Self> {
        Ok(match reader.byte()? {
            0 => Self::Chunk(ChunkRef::read(reader)?),
            _ => Self::Inline(description.slice_ref(reader.sized()?)),
        })
    }

    pub fn load(&self, chunks: &Chunks) -> Result<Vec<u8>> {
        match self {
            Self::Inline(bytes) => Ok(bytes.to_vec()),
            Self::Chunk(chunk) => chunks.load(*chunk),
        }
    }
}
