//! Tokens: the runs of text between Splunk's breakers, compared without case.

use std::ops::Range;

use crate::ByteSet;

/// Bytes that no indexed term holds.
pub const MAJOR_BREAKERS: ByteSet = ByteSet::of(b" \t\r\n[]<>(){}|!;,'\"*&?+");

/// Every breaker but `%`, whose meaning depends on what follows it. Text cut at these bytes has
/// the same tokens, piece by piece, as it has whole.
pub const CUTS: ByteSet = MAJOR_BREAKERS.with(b"/:=@.-$#\\_");

pub const BREAKERS: ByteSet = CUTS.with(b"%");

/// The length of the percent escape that starts `text`, if it is one of the major breakers.
#[inline]
pub fn escape_at_start(text: &[u8]) -> Option<usize> {
    let [b'%', high, low, rest @ ..] = text else { return None };
    match (high, low.to_ascii_uppercase()) {
        (b'2', b'5') => matches!(rest, [b'2', b'0' | b'6', ..]).then_some(5),
        (b'0', b'A')
        | (b'2', b'0' | b'1' | b'6' | b'8' | b'9' | b'B' | b'C')
        | (b'3', b'A' | b'B' | b'D')
        | (b'5', b'B' | b'D')
        | (b'7', b'C') => Some(3),
        _ => None,
    }
}

pub fn ends_with_escape(text: &[u8]) -> bool {
    [3, 5].into_iter().any(|length| {
        text.len()
            .checked_sub(length)
            .is_some_and(|start| escape_at_start(&text[start..]) == Some(length))
    })
}

/// Calls `found` with each token of `text[range]`. `next_breaker` gives the first of [`BREAKERS`]
/// at or after a place, or else the end of the range.
#[inline(always)]
pub fn split(
    text: &[u8],
    range: Range<usize>,
    next_breaker: impl Fn(usize) -> usize,
    mut found: impl FnMut(Range<usize>),
) {
    let mut start = range.start;
    while start < range.end {
        let stop = next_breaker(start);
        if stop > start {
            found(start..stop);
        }
        start = stop + escape_at_start(&text[stop..range.end]).unwrap_or(1);
    }
}

/// The tokens of a short text.
pub fn ranges(text: &[u8]) -> Vec<Range<usize>> {
    let next_breaker = |start| (start..text.len()).find(|&at| BREAKERS.contains(text[at]));
    let mut tokens = Vec::new();
    split(
        text,
        0..text.len(),
        |start| next_breaker(start).unwrap_or(text.len()),
        |token| tokens.push(token),
    );
    tokens
}

/// Replaces `folded` with `text` in lower case. Every byte keeps its place, so the few letters
/// whose lower case has another length stay as they are.
#[inline]
pub fn fold(text: &[u8], folded: &mut Vec<u8>) {
    folded.clear();
    folded.extend(text.iter().map(u8::to_ascii_lowercase));
    if !text.is_ascii() {
        fold_beyond_ascii(text, folded);
    }
}

fn fold_beyond_ascii(text: &[u8], folded: &mut [u8]) {
    const STRIDE: usize = 16;
    let mut start = 0;
    while start < text.len() {
        let ahead = &text[start..text.len().min(start + STRIDE)];
        if ahead.is_ascii() {
            start += ahead.len();
            continue;
        }
        start += ahead.iter().take_while(|byte| byte.is_ascii()).count();
        let length = text[start].leading_ones() as usize;
        let letter = text.get(start..start + length).and_then(|bytes| str::from_utf8(bytes).ok());
        if let Some(letter) = letter.and_then(|letter| letter.chars().next()) {
            let mut lower = letter.to_lowercase();
            if let (Some(lower), None) = (lower.next(), lower.next())
                && lower.len_utf8() == length
            {
                lower.encode_utf8(&mut folded[start..start + length]);
            }
            start += length;
        } else {
            start += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_lie_between_breakers_and_escapes() {
        let cases: [(&str, &[&str]); 4] = [
            ("ip=10.0.0.1:80", &["ip", "10", "0", "0", "1", "80"]),
            ("a%20error%2520b%41c%3d", &["a", "error", "b", "41c"]),
            ("x_y ~z^ é", &["x", "y", "~z^", "é"]),
            ("--", &[]),
        ];
        for (text, expected) in cases {
            let tokens: Vec<&str> =
                ranges(text.as_bytes()).into_iter().map(|range| &text[range]).collect();
            assert_eq!(tokens, expected);
        }
    }

    #[test]
    fn folding_keeps_every_byte_in_place() {
        let mut folded = Vec::new();
        fold(
            &["ERROR in the long line Ошибка İ ".as_bytes(), b"\xff\xc3A\x89"].concat(),
            &mut folded,
        );
        assert_eq!(
            folded,
            ["error in the long line ошибка İ ".as_bytes(), b"\xff\xc3a\x89"].concat()
        );
    }
}
