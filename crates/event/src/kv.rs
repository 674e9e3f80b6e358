//! The `key=value` pairs in a text.

use memchr::memchr2;

use crate::words::{self, SEPARATORS, Word, is_key_byte};
use crate::{Marks, Span};

/// Finds pairs, with buffers that are reused from one text to the next.
#[derive(Debug, Default)]
pub struct Pairs {
    stops: Marks,
    quotes: Marks,
    name: Vec<u8>,
}

impl Pairs {
    /// Calls `found` with the name and value of each pair that has both. A name can come more than
    /// once, and its first value counts: pairs that stand as words of their own are given before
    /// those inside other text, such as a URL's query.
    pub fn each<'a>(&mut self, text: &'a [u8], mut found: impl FnMut(&[u8], &'a [u8])) {
        if !text.contains(&b'=') {
            return;
        }
        let Self { stops, quotes, name } = self;
        let mut pair = |key: &[u8], value: &'a [u8]| {
            name.clear();
            clean_key(key, name);
            if !name.is_empty() && !value.is_empty() {
                found(name, value);
            }
        };
        stops.mark(text, &words::STOPS);
        quotes.mark(text, &words::QUOTES);
        let keyed = |word: Word| {
            if !word.key.is_empty() {
                pair(word.key.of(text), value(word.span.of(text), word.is_quoted));
            }
        };
        words::split(text, (stops, quotes), Span::new(0, text.len()), keyed, |_| false);
        each_anywhere(text, pair);
    }
}

/// Appends a key's field name: punctuation becomes `_`, and leading digits and `_` go.
pub fn clean_key(key: &[u8], name: &mut Vec<u8>) {
    let cleaned = key.iter().copied().map(clean_byte);
    name.extend(cleaned.skip_while(|&byte| byte == b'_' || byte.is_ascii_digit()));
}

#[inline]
pub fn clean_byte(byte: u8) -> u8 {
    if byte.is_ascii_punctuation() { b'_' } else { byte }
}

/// The field value in the text that follows `key=`, or that lies between its quotes.
#[inline]
pub fn value(text: &[u8], is_quoted: bool) -> &[u8] {
    if is_quoted {
        let start = text.iter().position(|&byte| byte != b' ').unwrap_or(text.len());
        return &text
            [start..text.iter().rposition(|&byte| byte != b' ').map_or(start, |last| last + 1)];
    }
    let (mut depth, mut in_query) = (0usize, false);
    let is_end = |&byte: &u8| {
        match byte {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' if depth == 0 => return true,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            b'?' => in_query = true,
            b'&' => return !in_query,
            _ => return SEPARATORS.contains(byte),
        }
        false
    };
    &text[..text.iter().position(is_end).unwrap_or(text.len())]
}

/// Every pair but those inside another pair's quoted value.
fn each_anywhere<'a>(text: &'a [u8], mut pair: impl FnMut(&[u8], &'a [u8])) {
    // Pairs can nest without end, as in `a=b=c=...`; past this depth the outer ones must do.
    const MAX_NESTING: usize = 2;
    let mut enclosing_ends = [0; MAX_NESTING];
    let (mut at, mut in_quotes) = (0, false);
    while let Some(offset) = memchr2(b'=', b'"', &text[at..]) {
        let place = at + offset;
        at = place + 1;
        if text[place] == b'"' {
            in_quotes = !in_quotes;
            continue;
        }
        let is_spaced = text[..place].ends_with(b" ") && text.get(at) == Some(&b' ');
        let before = &text[..place - usize::from(is_spaced)];
        let key = &before
            [before.len() - before.iter().rev().take_while(|&&byte| is_key_byte(byte)).count()..];
        let start = at + usize::from(is_spaced);
        match text.get(start) {
            _ if key.is_empty() => {}
            None | Some(b'=') => {}
            Some(b'"') if !in_quotes => {
                let Some(length) = memchr::memchr(b'"', &text[start + 1..]) else { continue };
                pair(key, value(&text[start + 1..start + 1 + length], true));
                at = start + length + 2;
            }
            Some(_) => {
                if let Some(end) = enclosing_ends.iter_mut().find(|end| **end <= place) {
                    let value = value(&text[start..], false);
                    *end = start + value.len();
                    pair(key, value);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_values(text: &str) -> String {
        let mut seen: Vec<(Vec<u8>, &[u8])> = Vec::new();
        Pairs::default().each(text.as_bytes(), |name, value| {
            if seen.iter().all(|(known, _)| known != name) {
                seen.push((name.to_vec(), value));
            }
        });
        let show = |(name, value): &(Vec<u8>, &[u8])| {
            format!("{}:{}", name.escape_ascii(), value.escape_ascii())
        };
        seen.iter().map(show).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn pairs_are_found_as_people_write_them() {
        let cases = [
            ("a=1 b=two,c=3;d=4", "a:1|b:two|c:3|d:4"),
            (r#"msg=" say status=bad " status=200"#, "msg:say status=bad|status:200"),
            ("a= b=2 c=\"\" a=3 b=4", "b:2|a:3"),
            ("x.y-z=1 _1k=2 9=3", "x_y_z:1|k:2"),
            (r#""GET /cart?action=view&item=EST-1 HTTP/1.1" 200"#, "action:view|item:EST-1"),
            (r#""GET /?status=x&q=" status=200 "z""#, "status:200"),
            ("url=/a?x=1&y=2", "url:/a?x=1&y=2|x:1|y:2"),
            ("Order(id=7, note=f(x)) [who=\"a b\"]", "note:f(x)|id:7|who:a b"),
            ("retries = 3, a==b", "retries:3"),
            ("token=abc== path=\"C:\\dir\\\" n=1", "token:abc==|path:C:\\\\dir\\\\|n:1"),
            ("no pairs", ""),
        ];
        for (text, expected) in cases {
            assert_eq!(first_values(text), expected, "{text}");
        }
    }
}
