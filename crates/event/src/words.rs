//! Splits a line into words, quoted strings and the values of `key=value` pairs.

use crate::{ByteSet, Marks, Span};

/// What ends an unquoted word.
pub const SEPARATORS: ByteSet = ByteSet::of(b" \t\r\n,;|\"");

/// What [`split`] needs marked.
pub const STOPS: ByteSet = SEPARATORS.with(b"=");

/// What [`split`] needs marked as well.
pub const QUOTES: ByteSet = ByteSet::of(b"\"");

const MAX_KEY_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes. Empty between two column separators, as in CSV.
    pub span: Span,
    /// The key that this is the value of, or an empty span.
    pub key: Span,
    pub is_quoted: bool,
}

#[inline]
pub fn is_key_byte(byte: u8) -> bool {
    const KEY: ByteSet =
        ByteSet::of(b"_.-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    KEY.contains(byte) || !byte.is_ascii()
}

/// Calls `found` with each word in `span`. At every separator, `stop_after` is asked with that
/// byte; if it agrees, splitting ends and the place after the separator is returned.
#[inline(always)]
pub fn split(
    text: &[u8],
    (stops, quotes): (&Marks, &Marks),
    span: Span,
    mut found: impl FnMut(Word),
    mut stop_after: impl FnMut(u8) -> bool,
) -> Option<usize> {
    let end = span.end as usize;
    let text = &text[..end];
    let mut at = span.start as usize;
    let mut key = Span::default();
    while let Some(&byte) = text.get(at) {
        if byte == b'"' {
            let close = quotes.next(at + 1, end);
            let key = std::mem::take(&mut key);
            if close < end {
                found(Word { span: Span::new(at + 1, close), key, is_quoted: true });
                at = close;
            }
            at += 1;
        } else if SEPARATORS.contains(byte) {
            at += 1;
            if stop_after(byte) {
                return Some(at);
            }
            let separates_columns = |byte| matches!(byte, b',' | b';' | b'|' | b'\t');
            if separates_columns(byte) && text.get(at).is_none_or(|&next| separates_columns(next)) {
                found(Word { span: Span::new(at, at), key, is_quoted: false });
            }
        } else {
            let mut stop = stops.next(at, end);
            if key.is_empty()
                && let Some(value) = value_start(text, at, stop)
            {
                (key, at) = (Span::new(at, stop), value);
                continue;
            }
            while text.get(stop) == Some(&b'=') {
                stop = stops.next(stop + 1, end);
            }
            found(Word {
                span: Span::new(at, stop),
                key: std::mem::take(&mut key),
                is_quoted: false,
            });
            at = stop;
        }
    }
    None
}

/// Where the value starts, if `text[start..stop]` is a key and a value follows it.
#[inline(always)]
fn value_start(text: &[u8], start: usize, stop: usize) -> Option<usize> {
    let value = match text[stop..] {
        [b'=', ..] => stop + 1,
        [b' ', b'=', b' ', ..] => stop + 3,
        _ => return None,
    };
    let (key, &first) = (&text[start..stop], text.get(value)?);
    let is_key = key.first()?.is_ascii_alphabetic()
        && key.len() <= MAX_KEY_BYTES
        && key.iter().all(|&byte| is_key_byte(byte));
    (is_key && (first == b'"' || !STOPS.contains(first))).then_some(value)
}
