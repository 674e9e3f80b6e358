//! Content encodings.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;

use super::{Buffer, SizeLimit};
use crate::hec::reply::{Code, Reply};

/// 32 MiB: four times what zstd's levels up to 19 use.
const ZSTD_WINDOW_LOG: u32 = 25;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    Gzip,
    Deflate,
    Zstd,
}

impl Compression {
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Reply> {
        let mut values = headers.get_all(CONTENT_ENCODING).into_iter();
        let Some(first) = values.next() else { return Ok(None) };
        match (first.as_bytes().to_ascii_lowercase().as_slice(), values.next()) {
            (b"" | b"identity", None) => Ok(None),
            (b"gzip" | b"x-gzip", None) => Ok(Some(Self::Gzip)),
            (b"deflate", None) => Ok(Some(Self::Deflate)),
            (b"zstd", None) => Ok(Some(Self::Zstd)),
            _ => Err(Code::UnknownEncoding.because("use one of gzip, deflate and zstd")),
        }
    }

    /// All that `body` holds, or a refusal: never a part.
    pub fn expand(self, body: &Buffer, limit: SizeLimit) -> Result<Buffer, Reply> {
        let corrupt = |error| Code::InvalidFormat.because(format!("cannot decompress: {error}"));
        let mut input = body.bytes();
        let mut text = Buffer::new(body.reservation().another(), limit.bytes.saturating_add(1));
        text.make_room(input.len().saturating_mul(2))?;
        let mut reader = self.reader(&mut input).map_err(corrupt)?;
        while !text.fill_from(&mut reader).map_err(corrupt)? && text.bytes().len() <= limit.bytes {
            text.make_room(1)?;
        }
        drop(reader);
        if text.bytes().len() > limit.bytes {
            return Err(limit.exceeded_by("the decompressed body"));
        }
        if !input.is_empty() {
            return Err(corrupt(io::Error::other("data follows the end of the stream")));
        }
        Ok(text)
    }

    fn reader<'a>(self, input: &'a mut &[u8]) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(input)),
            Self::Deflate => Box::new(ZlibDecoder::new(input)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }
}
