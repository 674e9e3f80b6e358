//! Reads a time as `TIME_FORMAT` says.
//!
//! The format is read without its zone, which `zone` reads instead. So aliases, missing years and
//! repeated hours are settled in one way, however the time was found.

use jiff::Timestamp;
use jiff::tz::{Offset, offset};
use skidway_spl::time::{TimeError, TimeFormat, TimeZone};

use super::DAY;
use super::clock::{Cursor, NO_BREAK_SPACES};
use super::stamp::{Day, Form, Minute, Said, Stamp, Zone};
use super::zone::read_required;

/// 2024-03-05T10:00:00Z, in a leap year.
const SAMPLE_TIME: i64 = 1_709_632_800_000_000;
/// The most text in a time whose zone is not its last part.
const MAX_SPLICED_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct Format {
    /// Up to the zone, or all if there is none.
    head: TimeFormat,
    has_zone: bool,
    /// All but the zone, if something follows that.
    spliced: Option<TimeFormat>,
    gives: Gives,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gives {
    Instant,
    Year,
    Day,
    TimeOfDay,
}

impl Format {
    pub fn new(text: &str) -> Result<Self, TimeError> {
        // Splunk's own stanzas write milliseconds so. Anywhere else `%l` is an hour.
        let in_millis = |text: String, seconds: &str| {
            text.replace(&format!("{seconds}%l"), &format!("{seconds}%3N"))
        };
        let text = ["%S.", "%S,", "%T.", "%s."].into_iter().fold(text.to_owned(), in_millis);
        let (head, tail) = split_at_zone(&text);
        let whole = TimeFormat::new(&format!("{head}{}", tail.as_deref().unwrap_or_default()))?;
        Ok(Self {
            head: TimeFormat::new(&head)?,
            has_zone: tail.is_some(),
            gives: Gives::of(&whole).unwrap_or(Gives::Year),
            spliced: tail.is_some_and(|tail| !tail.is_empty()).then_some(whole),
        })
    }

    /// The first time that starts the text, or a word or number within `reach` bytes.
    pub fn find(&self, text: &[u8], reach: usize, now: i64) -> Option<Stamp> {
        let continues = |at: usize| match (text[at - 1], text[at]) {
            (b'0'..=b'9', next) => next.is_ascii_digit(),
            (before, next) => {
                next == b' ' || before.is_ascii_alphabetic() && next.is_ascii_alphabetic()
            }
        };
        self.read(text, text.len() - text.trim_ascii_start().len(), now).or_else(|| {
            let mut starts = (1..text.len().min(reach)).filter(|&at| !continues(at));
            starts.find_map(|at| self.read(text, at, now))
        })
    }

    /// As [`Self::find`], in a text that has no-break spaces where the format has spaces.
    pub fn find_with_plain_spaces(&self, text: &[u8], reach: usize, now: i64) -> Option<Stamp> {
        let head = &text[..text.len().min(reach.saturating_add(MAX_SPLICED_BYTES))];
        let mut plain = None;
        for space in NO_BREAK_SPACES.iter().take_while(|_| !head.is_ascii()) {
            for at in memchr::memmem::find_iter(head, space) {
                plain.get_or_insert_with(|| head.to_vec())[at..at + space.len()].fill(b' ');
            }
        }
        self.find(&plain?, reach, now)
    }

    #[inline]
    fn read(&self, text: &[u8], start: usize, now: i64) -> Option<Stamp> {
        let mut joined = [0; MAX_SPLICED_BYTES];
        let (mut parsed, length) = self.head.parse_prefix(&text[start..])?;
        let mut cursor = Cursor { text, at: start + length };
        let zone = if self.has_zone { read_required(&mut cursor)? } else { Zone::Unstated };
        if let Some(spliced) = &self.spliced {
            let parts = text[start..start + length].iter().chain(&text[cursor.at..]);
            let filled = joined.iter_mut().zip(parts).map(|(slot, byte)| *slot = *byte).count();
            let (whole, whole_length) = spliced.parse_prefix(&joined[..filled])?;
            (parsed, cursor.at) = (whole, cursor.at + whole_length.saturating_sub(length));
        }
        // Without a year, 29 February exists only if a leap year is assumed.
        let in_utc = parsed
            .resolve(now, &TimeZone::UTC)
            .or_else(|| parsed.resolve(SAMPLE_TIME, &TimeZone::UTC))?;
        let said = self.gives.said(in_utc, zone)?;
        Some(Stamp { said, form: Form::TimeFormat, span: start..cursor.at })
    }
}

impl Gives {
    /// Writes a time in the format, and sees what reading it back depends on.
    fn of(format: &TimeFormat) -> Option<Self> {
        let mut text = Vec::new();
        format.write(SAMPLE_TIME, &TimeZone::UTC, &mut text).ok()?;
        let parsed = format.parse_whole(&text)?;
        let read =
            |days: i64, zone| parsed.resolve(SAMPLE_TIME + days * DAY, &TimeZone::fixed(zone));
        let usual = read(0, Offset::UTC);
        Some(if read(1, Offset::UTC) != usual {
            Self::TimeOfDay
        } else if read(400, Offset::UTC) != usual {
            Self::Day
        } else if read(0, offset(1)) != usual {
            Self::Year
        } else {
            Self::Instant
        })
    }

    /// From the time that the text would mean in UTC.
    #[inline]
    fn said(self, in_utc: i64, zone: Zone) -> Option<Said> {
        if self == Self::Instant {
            return Some(Said::Instant(in_utc));
        }
        let local = Offset::UTC.to_datetime(Timestamp::from_microsecond(in_utc).ok()?);
        let (month, day) = (local.month() as u8, local.day() as u8);
        let day = match self {
            Self::TimeOfDay => Day::Missing,
            Self::Day => Day::Yearless { month, day },
            _ => Day::Full { year: local.year().try_into().ok()?, month, day },
        };
        let minute = Minute { day, hour: local.hour() as u8, minute: local.minute() as u8, zone };
        Some(Said::Local(minute, in_utc.rem_euclid(60_000_000) as u32))
    }
}

/// The format before its first zone code, and after it if it has one.
fn split_at_zone(format: &str) -> (String, Option<String>) {
    let mut at = 0;
    while let Some(offset) = format[at..].find('%') {
        let (head, code) = (&format[..at + offset], &format[at + offset + 1..]);
        if let Some(tail) = code.strip_prefix('+') {
            return (format!("{head}%a %b %e %T "), Some(format!(" %Y{tail}")));
        }
        if let Some(tail) = code.trim_start_matches(':').strip_prefix(['z', 'Z']) {
            // In `%z %Z` the offset decides, and in `%Z%z` both are read as one.
            let tail = tail.strip_prefix("%z").or(tail.strip_prefix("%:z")).unwrap_or(tail);
            let tail = if matches!(tail.trim(), "%Z" | "(%Z)") { "" } else { tail };
            return (head.to_owned(), Some(tail.to_owned()));
        }
        at += offset + 1 + usize::from(code.starts_with('%'));
    }
    (format.to_owned(), None)
}
