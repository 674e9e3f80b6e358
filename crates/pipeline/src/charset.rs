//! From a stream's bytes to UTF-8. Bytes that are not valid text are kept, written like `\xF3`.

use std::borrow::Cow;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

/// The most text that one byte can become: its escape.
const MAX_GROWTH: usize = 4;
const LONGEST_CHARACTER: usize = 4;

/// The encoding that `CHARSET` names, in the web's spelling or iconv's.
pub(crate) fn named(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase();
    let label = match name.as_str() {
        "auto" => "utf-8",
        "latin-1" => "latin1",
        "ucs-2le" | "ucs-2-internal" => "utf-16le",
        "ucs-2be" => "utf-16be",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        other => other,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Whether `bytes` are too few to tell if a byte order mark starts here.
pub(crate) fn may_become_bom(bytes: &[u8]) -> bool {
    matches!(bytes, [] | [0xef | 0xff | 0xfe] | [0xef, 0xbb])
}

/// Text to break into events. UTF-8 is taken as it is, and [`escaped`] an event at a time, since a
/// container's records may cut a character in two. Unless `is_last`, half a character is left out.
pub(crate) fn decode<'a>(
    encoding: &'static Encoding,
    bytes: &'a [u8],
    is_last: bool,
) -> Cow<'a, [u8]> {
    if encoding == UTF_8 {
        return Cow::Borrowed(bytes);
    }
    let mut text = Vec::new();
    Transcoder::new(encoding, bytes).advance(bytes.len(), is_last, &mut text);
    Cow::Owned(text)
}

/// `text` itself if it is UTF-8, or else a copy in `buffer` that is.
#[inline]
pub(crate) fn escaped<'a>(text: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    if text.is_ascii() || Encoding::utf8_valid_up_to(text) == text.len() {
        return text;
    }
    buffer.clear();
    Transcoder::new(UTF_8, text).advance(text.len(), true, buffer);
    buffer
}

/// How many of `bytes` it takes for [`decode`] to give `text_length` bytes.
pub(crate) fn undecoded_length(
    encoding: &'static Encoding,
    bytes: &[u8],
    text_length: usize,
) -> usize {
    if encoding == UTF_8 {
        return text_length;
    }
    let (mut transcoder, mut text) = (Transcoder::new(encoding, bytes), Vec::new());
    while text.len() < text_length && transcoder.position < bytes.len() {
        let cannot_overshoot =
            ((text_length - text.len()) / MAX_GROWTH).saturating_sub(LONGEST_CHARACTER);
        transcoder.advance(cannot_overshoot.max(1), false, &mut text);
    }
    transcoder.position
}

/// The start of the character that holds `text[at]`; `at` itself if the text there is not UTF-8.
pub fn character_start(text: &[u8], at: usize) -> usize {
    let starts_here = |&place: &usize| text.get(place).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(LONGEST_CHARACTER - 1)..=at).rev().find(starts_here).unwrap_or(at)
}

struct Transcoder<'a> {
    decoder: Decoder,
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Transcoder<'a> {
    fn new(encoding: &'static Encoding, bytes: &'a [u8]) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), bytes, position: 0 }
    }

    fn advance(&mut self, count: usize, is_last: bool, text: &mut Vec<u8>) {
        let end = (self.position + count).min(self.bytes.len());
        let mut buffer = [0; 2048];
        loop {
            let rest = &self.bytes[self.position..end];
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(rest, &mut buffer, is_last);
            self.position += read;
            text.extend_from_slice(&buffer[..written]);
            match outcome {
                DecoderResult::InputEmpty => return,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(length, read_after) => {
                    let end = self.position.saturating_sub(read_after.into());
                    escape(&self.bytes[end.saturating_sub(length.into())..end], text);
                }
            }
        }
    }
}

fn escape(bytes: &[u8], text: &mut Vec<u8>) {
    let digit = |value: u8| b"0123456789ABCDEF"[usize::from(value)];
    text.extend(bytes.iter().flat_map(|byte| [b'\\', b'x', digit(byte >> 4), digit(byte & 15)]));
}
