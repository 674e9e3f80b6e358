//! JSON objects: a line each, pretty-printed, back to back, or the elements of an array.

use memchr::{memchr3, memchr3_iter};

use super::{Scan, is_newline};
use crate::Flush;

enum Ending {
    Closed(usize),
    /// The object was cut short here, and something else follows.
    Broken(usize),
    Unknown,
}

impl Scan<'_> {
    pub(super) fn by_objects(&mut self) {
        let mut counted_until = 0;
        loop {
            if !self.in_long_line {
                self.skip(|byte| byte.is_ascii_whitespace());
            }
            let goes_on = match self.rest() {
                [] => false,
                _ if self.in_long_line => self.plain_line(false),
                [b'{', ..] => self.object(&mut counted_until),
                [b'[' | b',' | b']', ..] => self.punctuation(),
                _ => self.plain_line(true),
            };
            if !goes_on {
                return;
            }
        }
    }

    fn object(&mut self, counted_until: &mut usize) -> bool {
        let window = self.window();
        if self.end >= *counted_until {
            match fills_line(window) {
                Ok(length) => {
                    self.take_line(self.end + length, false);
                    return true;
                }
                Err(counted) => *counted_until = self.end + counted,
            }
        }
        match ending(window) {
            Ending::Closed(length) => self.take_line(self.end + length, false),
            Ending::Broken(length) => self.take_line(self.end + length, true),
            Ending::Unknown if window.len() > self.max_bytes => self.take_piece(),
            Ending::Unknown if self.flush == Flush::All => {
                self.take_line(self.end + window.trim_ascii_end().len(), true);
            }
            Ending::Unknown => return false,
        }
        true
    }

    /// Passes over what an array has around its objects. `[INFO] text` is no such thing.
    fn punctuation(&mut self) -> bool {
        let window = self.window();
        match window[1..].trim_ascii_start() {
            [] if self.flush == Flush::Nothing && window.len() <= self.max_bytes => return false,
            [] | [b'{' | b'[' | b']', ..] => self.end += 1,
            _ => return self.plain_line(true),
        }
        true
    }
}

/// The usual case, at the speed of memchr: braces, in strings or not, that first balance at the
/// line's end. The error is how far they were counted.
#[inline]
fn fills_line(text: &[u8]) -> Result<usize, usize> {
    let mut depth = 0_usize;
    for at in memchr3_iter(b'{', b'}', b'\n', text) {
        match text[at] {
            b'{' => depth += 1,
            b'}' if depth > 1 => depth -= 1,
            b'}' if text.get(at + 1).is_some_and(|&next| is_newline(next)) => return Ok(at + 1),
            _ => return Err(at),
        }
    }
    Err(text.len())
}

fn ending(text: &[u8]) -> Ending {
    let (mut at, mut depth, mut last) = (0, 0_usize, 0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => match string_end(text, at + 1) {
                Ending::Closed(end) => at = end,
                Ending::Broken(end) => return Ending::Broken(text[..end].trim_ascii_end().len()),
                Ending::Unknown => break,
            },
            b'{' if at > 0 && is_newline(text[at - 1]) && !b"[,:".contains(&text[last]) => {
                return Ending::Broken(last + 1);
            }
            b'{' => depth += 1,
            b'}' if depth <= 1 => return Ending::Closed(at + 1),
            b'}' => depth -= 1,
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            last = at;
        }
        at += 1;
    }
    Ending::Unknown
}

fn string_end(text: &[u8], mut at: usize) -> Ending {
    while let Some(next) = text.get(at..).and_then(|rest| memchr3(b'"', b'\\', b'\n', rest)) {
        at += next;
        match text[at] {
            b'"' => return Ending::Closed(at),
            b'\n' => return Ending::Broken(at),
            _ => at += 1 + usize::from(text.get(at + 1) != Some(&b'\n')),
        }
    }
    Ending::Unknown
}
