//! Delimited records, whose quoted fields may hold newlines.

use memchr::{memchr, memchr2, memchr3};

use super::{Scan, is_newline};
use crate::Flush;

#[derive(Clone)]
pub(crate) struct Quoting {
    pub quote: u8,
    /// What may stand between two fields.
    pub delimiters: Vec<u8>,
}

enum Ending {
    At(usize),
    /// More text is needed to tell.
    Unknown,
    /// A quote opened a field by mistake, as the text up to here shows.
    StrayQuote(usize),
}

impl Scan<'_> {
    pub(super) fn by_records(&mut self, quoting: &Quoting) {
        // What one stray quote has had searched is not searched again, or time would not be linear.
        let mut plain_until = 0;
        loop {
            let window = self.window();
            let ending = match self.in_long_line || self.end < plain_until {
                true => None,
                false => Some(quoting.ending(window)),
            };
            let has_no_more = self.flush == Flush::All || window.len() > self.max_bytes;
            let searched = match ending {
                Some(Ending::At(length)) => {
                    self.take_line(self.end + length, false);
                    self.end += 1;
                    continue;
                }
                Some(Ending::Unknown) if !has_no_more => return,
                Some(Ending::Unknown)
                    if window.len() <= self.max_bytes && quoting.closes(window) =>
                {
                    return self.take_rest(0, false);
                }
                Some(Ending::Unknown) => window.len(),
                Some(Ending::StrayQuote(searched)) => searched,
                None => 0,
            };
            plain_until = plain_until.max(self.end + searched);
            if !self.plain_line(searched > 0) {
                return;
            }
        }
    }
}

impl Quoting {
    fn ending(&self, text: &[u8]) -> Ending {
        let mut at = 0;
        while let Some(next) = memchr3(self.quote, b'\n', b'\r', &text[at..]) {
            let start = at + next;
            if text[start] != self.quote {
                return Ending::At(start);
            }
            at = start + 1;
            if start > 0 && !self.opens_after(&text[..start]) {
                continue;
            }
            let Some(end) = self.closing(text, at) else { break };
            at = end + 1;
            let Some(&after) = text.get(at) else { break };
            let ends_field = is_newline(after) || self.delimiters.contains(&after);
            if !ends_field && let Some(newline) = memchr2(b'\n', b'\r', &text[start..end]) {
                let last_line = text[..end].iter().rposition(|&byte| is_newline(byte));
                return Ending::StrayQuote(last_line.unwrap_or(start + newline));
            }
        }
        Ending::Unknown
    }

    /// Whether a last record with no newline after it leaves no quote open.
    fn closes(&self, text: &[u8]) -> bool {
        matches!(self.ending(&[text, b"\n"].concat()), Ending::At(_))
    }

    fn opens_after(&self, before: &[u8]) -> bool {
        let last =
            before.iter().rev().find(|byte| **byte != b' ' || self.delimiters.contains(byte));
        last.is_none_or(|byte| self.delimiters.contains(byte))
    }

    /// The quote that ends the field whose text starts at `at`. A doubled one is text.
    pub fn closing(&self, text: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at += memchr(self.quote, text.get(at..)?)?;
            if text.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            at += 2;
        }
    }
}
