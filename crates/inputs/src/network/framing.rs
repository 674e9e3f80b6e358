//! Finds syslog messages in a stream, in both framings of RFC 6587.
//!
//! Each frame is told apart by its own start, and every decision waits for the bytes that settle
//! it. So the frames are the same however the stream is split into reads.

use std::ops::Range;

use skidway_pipeline::Flush;

/// Enough for any length that is believed.
const MAX_LENGTH_DIGITS: usize = 10;

/// How a frame begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// `LENGTH <1`: the message follows a prefix of this many bytes.
    Counted {
        prefix: usize,
        length: u64,
    },
    /// `<1`
    Priority,
    Other,
    /// More bytes will tell.
    Unsettled,
}

pub fn start_of(bytes: &[u8]) -> Start {
    let digits = bytes.iter().take(MAX_LENGTH_DIGITS).take_while(|it| it.is_ascii_digit()).count();
    match bytes.split_at(digits) {
        ([], [b'<', b'0'..=b'9', ..]) => Start::Priority,
        ([], [] | [b'<']) => Start::Unsettled,
        ([] | [b'0', ..], _) => Start::Other,
        (_, [] | [b' '] | [b' ', b'<']) => Start::Unsettled,
        (length, [b' ', b'<', b'0'..=b'9', ..]) => Start::Counted {
            prefix: digits + 1,
            length: length.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')),
        },
        _ => Start::Other,
    }
}

/// The messages at the start of some bytes.
#[derive(Debug, Default)]
pub struct Frames {
    pub messages: Vec<Range<usize>>,
    /// How many of the bytes they and their framing take up.
    pub length: usize,
    /// Lines that were split at the size limit.
    pub split: u64,
    /// Counted frames that were cut short, or whose length was not believed.
    pub malformed: u64,
}

#[derive(Clone, Copy)]
enum State {
    Between,
    /// In a line, of which this many bytes are known to hold no end.
    Line(usize),
    /// In a counted message that lacks this many bytes.
    Counted(usize),
}

pub struct Framer {
    limit: usize,
    state: State,
}

impl Framer {
    /// No message is longer than `limit`, and no more than that is held back.
    pub fn new(limit: usize) -> Self {
        Self { limit, state: State::Between }
    }

    /// The next call's `bytes` must start where these frames end.
    pub fn cut(&mut self, bytes: &[u8], flush: Flush) -> Frames {
        let mut frames = Frames::default();
        while frames.length < bytes.len() {
            let rest = &bytes[frames.length..];
            let goes_on = match self.state {
                State::Between => self.begin(rest, flush, &mut frames),
                State::Line(seen) => self.line(rest, seen, flush, &mut frames),
                State::Counted(length) => self.counted(rest, length, flush, &mut frames),
            };
            if !goes_on {
                break;
            }
        }
        frames
    }

    fn begin(&mut self, rest: &[u8], flush: Flush, frames: &mut Frames) -> bool {
        self.state = match start_of(rest) {
            Start::Unsettled if flush != Flush::All => return false,
            Start::Counted { prefix, length } if length <= self.limit as u64 => {
                frames.length += prefix;
                State::Counted(length as usize)
            }
            // To believe it would swallow the messages that follow.
            Start::Counted { .. } => {
                frames.malformed += 1;
                State::Line(0)
            }
            _ => State::Line(0),
        };
        true
    }

    fn line(&mut self, rest: &[u8], seen: usize, flush: Flush, frames: &mut Frames) -> bool {
        let window = &rest[..rest.len().min(self.limit + 1)];
        // Python's syslog handler, among others, ends a message with NUL.
        let end = memchr::memchr2(b'\n', 0, window.get(seen..).unwrap_or_default());
        let (taken, state) = match end {
            Some(end) => (seen + end + 1, State::Between),
            None if window.len() > self.limit => {
                frames.split += 1;
                let starts_character = |&at: &usize| window[at] & 0xC0 != 0x80;
                let boundary = (1..=self.limit).rev().take(4).find(starts_character);
                (boundary.unwrap_or(self.limit), State::Line(0))
            }
            None if flush == Flush::All => (rest.len(), State::Between),
            None => {
                self.state = State::Line(rest.len());
                return false;
            }
        };
        self.state = state;
        frames.take(&rest[..taken]);
        true
    }

    fn counted(&mut self, rest: &[u8], length: usize, flush: Flush, frames: &mut Frames) -> bool {
        self.state = if rest.len() >= length {
            State::Between
        } else if flush == Flush::All {
            frames.malformed += 1;
            State::Counted(length - rest.len())
        } else {
            return false;
        };
        frames.take(&rest[..length.min(rest.len())]);
        true
    }
}

impl Frames {
    fn take(&mut self, frame: &[u8]) {
        let message = without_ending(frame);
        if !message.is_empty() {
            self.messages.push(self.length..self.length + message.len());
        }
        self.length += frame.len();
    }
}

pub fn without_ending(mut message: &[u8]) -> &[u8] {
    while let [rest @ .., b'\n' | b'\r' | 0] = message {
        message = rest;
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 40;

    /// The messages, and how many were split and malformed.
    fn frame<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Vec<u8>>, u64, u64) {
        let (mut framer, mut held, mut found) = (Framer::new(LIMIT), Vec::new(), (vec![], 0, 0));
        let reads = reads.into_iter().map(|read| (read, Flush::Nothing));
        for (read, flush) in reads.chain([(&b""[..], Flush::All)]) {
            held.extend_from_slice(read);
            let frames = framer.cut(&held, flush);
            found.0.extend(frames.messages.iter().map(|range| held[range.clone()].to_vec()));
            found.1 += frames.split;
            found.2 += frames.malformed;
            held.drain(..frames.length);
            assert!(held.len() <= LIMIT);
        }
        assert!(held.is_empty());
        found
    }

    #[test]
    fn s1_both_framings_and_lines_that_start_with_digits_share_a_stream() {
        let stream =
            b"<13>a\r\n9 <13>b\nc d6 <13>e\n\n404 not found\n12 <html>\n07 <1>x\n<1>f\0last";
        let expected = [
            "<13>a",
            "<13>b\nc d",
            "<13>e",
            "404 not found",
            "12 <html>",
            "07 <1>x",
            "<1>f",
            "last",
        ];
        let expected = (expected.map(Vec::from).to_vec(), 0, 0);
        assert_eq!(frame([&stream[..]]), expected);
        assert_eq!(frame(stream.chunks(1)), expected);
    }

    #[test]
    fn s1_every_split_gives_the_same_frames() {
        let pieces: [&[u8]; 14] = [
            b"<13>",
            b"1",
            b"12",
            b"9999999999",
            b" ",
            b" <1",
            b"<",
            b"\n",
            b"\r\n",
            b"\0",
            b"\xFF",
            "€€€€€".as_bytes(),
            b"some longer text",
            b"5 <1>ab",
        ];
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let stream: Vec<u8> =
                (0..rng.usize(..40)).flat_map(|_| rng.choice(pieces).unwrap()).copied().collect();
            let (whole, mut rest) = (frame([&stream[..]]), &stream[..]);
            assert_eq!(frame(stream.chunks(1)), whole, "seed {seed}");
            let reads = std::iter::from_fn(|| {
                let length = rng.usize(1..30).min(rest.len());
                rest.split_off(..length).filter(|read| !read.is_empty())
            });
            assert_eq!(frame(reads), whole, "seed {seed}");
        }
    }

    #[test]
    fn s2_bad_frames_keep_their_bytes() {
        let long = format!("a{}", "é".repeat(25));
        type Case<'a> = (&'a [u8], &'a [&'a [u8]], u64, u64);
        let cases: [Case<'_>; 5] = [
            (b"9999999999 <13>a\n5 <1>ab", &[b"9999999999 <13>a", b"<1>ab"], 0, 1),
            (b"7 <999>\xFF\xFE<x>\n", &[b"<999>\xFF\xFE", b"<x>"], 0, 0),
            (b"30 <13>closed early", &[b"<13>closed early"], 0, 1),
            (b"30 <", &[b"30 <"], 0, 0),
            (long.as_bytes(), &[&long.as_bytes()[..39], &long.as_bytes()[39..]], 1, 0),
        ];
        for (stream, messages, split, malformed) in cases {
            let messages = messages.iter().map(|message| message.to_vec()).collect();
            assert_eq!(frame([stream]), (messages, split, malformed));
        }
    }

    #[test]
    fn a_counted_frame_that_was_given_up_on_still_ends_where_it_said() {
        let mut framer = Framer::new(LIMIT);
        assert_eq!(framer.cut(b"8 <13>a", Flush::All).messages.pop(), Some(2..7));
        assert_eq!(framer.cut(b"bcd5 <1>ab", Flush::Nothing).messages, [0..3, 5..10]);
    }
}
