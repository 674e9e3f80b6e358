//! Cuts a stream into lines, wherever its chunks happen to end.

const BOM: &[u8] = "\u{feff}".as_bytes();
const LONGEST_CHARACTER: usize = 4;

/// Chunks in, lines out, without their LF or CRLF.
///
/// Blank lines and a leading byte order mark are left out. A line over the limit comes out in
/// pieces, cut between UTF-8 characters, so memory stays near the limit whatever the input.
#[derive(Debug)]
pub struct LineBreaker {
    max_line_bytes: usize,
    /// The start of a line whose end has not arrived.
    unfinished: Vec<u8>,
    past_start: bool,
    /// Whether a piece of the current line has gone out.
    in_long_line: bool,
    split_lines: u64,
}

impl LineBreaker {
    pub fn new(max_line_bytes: usize) -> Self {
        Self {
            max_line_bytes: max_line_bytes.max(LONGEST_CHARACTER),
            unfinished: Vec::new(),
            past_start: false,
            in_long_line: false,
            split_lines: 0,
        }
    }

    /// Gives `emit` each line that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8], mut emit: impl FnMut(&[u8])) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            if self.unfinished.is_empty() {
                self.end_line(without_cr(&chunk[start..end]), &mut emit);
            } else {
                self.hold(&chunk[start..end], &mut emit);
                let mut line = std::mem::take(&mut self.unfinished);
                self.end_line(without_cr(&line), &mut emit);
                line.clear();
                self.unfinished = line;
            }
            start = end + 1;
        }
        self.hold(&chunk[start..], &mut emit);
    }

    /// Ends the stream, giving `emit` a last line that has no line ending.
    pub fn finish(&mut self, mut emit: impl FnMut(&[u8])) {
        let line = std::mem::take(&mut self.unfinished);
        self.end_line(&line, &mut emit);
    }

    /// How many lines were over the limit, and so came out in pieces.
    pub fn split_lines(&self) -> u64 {
        self.split_lines
    }

    fn hold(&mut self, text: &[u8], emit: &mut impl FnMut(&[u8])) {
        // Neither a byte order mark nor the CR of a CRLF counts towards the limit.
        let slack = BOM.len() + 1;
        for part in text.chunks(self.max_line_bytes) {
            self.unfinished.extend_from_slice(part);
            if self.unfinished.len().saturating_sub(slack) > self.max_line_bytes {
                let mut held = std::mem::take(&mut self.unfinished);
                let kept = self.emit_pieces(&held, 1, emit).len();
                held.drain(..held.len() - kept);
                self.unfinished = held;
            }
        }
    }

    fn end_line(&mut self, line: &[u8], emit: &mut impl FnMut(&[u8])) {
        let rest = self.emit_pieces(line, 0, emit);
        if std::mem::take(&mut self.in_long_line) || !rest.trim_ascii_start().is_empty() {
            emit(rest);
        }
    }

    /// Emits full pieces until what is left, which it returns, is at most `slack` over the limit.
    fn emit_pieces<'a>(
        &mut self,
        mut text: &'a [u8],
        slack: usize,
        emit: &mut impl FnMut(&[u8]),
    ) -> &'a [u8] {
        if !std::mem::replace(&mut self.past_start, true) {
            text = text.strip_prefix(BOM).unwrap_or(text);
        }
        while text.len().saturating_sub(slack) > self.max_line_bytes {
            self.split_lines += u64::from(!std::mem::replace(&mut self.in_long_line, true));
            let (piece, rest) = text.split_at(character_start(text, self.max_line_bytes));
            emit(piece);
            text = rest;
        }
        text
    }
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Where the character holding `text[at]` starts; `at` itself if the text there is not UTF-8.
fn character_start(text: &[u8], at: usize) -> usize {
    let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
    (at + 1 - LONGEST_CHARACTER..=at).rev().find(|&i| !is_continuation(text[i])).unwrap_or(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &[u8], limit: usize, chunk_bytes: usize) -> (Vec<Vec<u8>>, u64) {
        let (mut breaker, mut lines) = (LineBreaker::new(limit), Vec::new());
        for chunk in text.chunks(chunk_bytes) {
            breaker.push(chunk, |line| lines.push(line.to_vec()));
            assert!(breaker.unfinished.len() <= limit + 4);
        }
        breaker.finish(|line| lines.push(line.to_vec()));
        (lines, breaker.split_lines())
    }

    #[test]
    fn cuts_the_same_lines_wherever_chunks_end() {
        let cases: &[(&str, &[&str], u64)] = &[
            ("", &[], 0),
            ("a\nb\r\nc", &["a", "b", "c"], 0),
            ("\n\r\n \t\n a \n\n", &[" a "], 0),
            ("a\rb\n", &["a\rb"], 0),
            ("\u{feff}123456\r\n\u{feff}b", &["123456", "\u{feff}b"], 0),
            ("\u{feff}", &[], 0),
            ("1234567\nok", &["123456", "7", "ok"], 1),
            ("123456abcdef\r\n123456  \n", &["123456", "abcdef", "123456", "  "], 2),
            ("12345\u{1f600}\u{1f600}éé", &["12345", "\u{1f600}", "\u{1f600}é", "é"], 1),
        ];
        for &(text, expected, split) in cases {
            let expected: Vec<_> = expected.iter().map(|line| line.as_bytes().to_vec()).collect();
            for chunk_bytes in 1..=text.len() + 1 {
                let found = lines(text.as_bytes(), 6, chunk_bytes);
                assert_eq!(found, (expected.clone(), split), "{text:?} by {chunk_bytes}");
            }
        }
    }

    #[test]
    fn an_endless_line_that_is_not_utf8_is_kept_whole() {
        let text = vec![0x80; 10_000];
        let (pieces, split) = lines(&text, 100, 777);
        assert_eq!((pieces.len(), split), (100, 1));
        assert_eq!(pieces.concat(), text);
    }
}
