//! Finds a time in a text, with no format to go by.
//!
//! Nearly every time has a colon between two digits, and `memchr` finds those quickly. The clock is
//! read forwards from there and the date backwards, so a line with no time costs one short scan.
//! Forms without a colon count only at the start of the text, or after a key that names a time.

use memchr::memchr2;

use super::clock::{Clock, Cursor};
use super::date::{Back, Date, packed};
use super::stamp::{Day, Form, Minute, Said, Stamp, Zone, is_year};
use super::zone::Zones;

/// How much punctuation may stand before the start of a line, as in `["` or `- `.
const MAX_LEAD: usize = 3;
/// The epoch seconds that pass for a time: September 2001 to 2100.
const EPOCHS: std::ops::Range<u64> = 1_000_000_000..4_102_444_800;
/// In lower case, and without `@`, `_` and `-`.
const TIME_KEYS: [&[u8]; 16] = [
    b"t",
    b"ts",
    b"time",
    b"timestamp",
    b"date",
    b"datetime",
    b"epoch",
    b"eventtime",
    b"logtime",
    b"unixtime",
    b"timems",
    b"timemillis",
    b"timestampms",
    b"timeunixnano",
    b"epochsecond",
    b"realtimetimestamp",
];

/// The first time that has a colon within `reach` bytes, or needs none.
#[inline]
pub(super) fn find(text: &[u8], reach: usize, zones: &Zones) -> Option<Stamp> {
    let lead = lead(text);
    let starts_with_number = text.get(lead).is_some_and(u8::is_ascii_digit);
    let start = Cursor { text, at: lead };
    if starts_with_number && let Some(stamp) = without_colons(start, zones) {
        return Some(stamp);
    }
    let head = text.get(..reach).unwrap_or(text);
    let mut from = 0;
    while let Some(offset) = memchr2(b':', b'=', &head[from..]) {
        let mark = from + offset;
        from = mark + 1;
        let after = Cursor { text, at: from };
        let stamp = match Back(&text[..mark]).last() {
            b'0'..=b'9' if text[mark] == b':' => around_colon(after, lead, zones),
            _ => keyed_epoch(after),
        };
        if stamp.is_some() {
            return stamp;
        }
    }
    starts_with_number.then(|| date_and_later_clock(start, head.len(), zones))?
}

/// A date at the start, with the first time of day before `reach`, or else for its midnight.
fn date_and_later_clock(start: Cursor<'_>, reach: usize, zones: &Zones) -> Option<Stamp> {
    let (date, end) = date_alone(start)?;
    let mut colons = (end..reach).filter(|&at| start.text[at] == b':');
    let timed = colons.find_map(|colon| {
        let (mut back, mut cursor) =
            (Back(&start.text[..colon]), Cursor { at: colon + 1, ..start });
        let (hour, 1 | 2) = back.number() else { return None };
        let clock = Clock::after_hour(hour, &mut cursor)?;
        let is_in_address = back.last() == b':' || back.last() == b'.' || cursor.peek(0) == b':';
        (clock.has_seconds && clock.is_padded && !is_in_address)
            .then(|| local(date, clock, zones.read_optional(&mut cursor), cursor.at))
    });
    timed.or(Some(local(date, Clock::default(), Zone::Unstated, end)))
}

/// Where the text starts, after a little punctuation.
#[inline(always)]
fn lead(text: &[u8]) -> usize {
    let is_lead = |byte: &&u8| matches!(byte, b'[' | b'(' | b'"' | b'\'' | b'#' | b'-' | b' ');
    text.iter().take(MAX_LEAD).take_while(is_lead).count()
}

/// The time whose hour ends at the colon before the cursor.
#[inline(always)]
fn around_colon(mut cursor: Cursor<'_>, lead: usize, zones: &Zones) -> Option<Stamp> {
    let mut back = Back(&cursor.text[..cursor.at - 1]);
    let (hour, 1 | 2) = back.number() else { return audit_epoch(cursor) };
    let clock = Clock::after_hour(hour, &mut cursor)?;
    let clock_start = back.0.len();
    back.gap();
    let mut date = match back.date() {
        Some(date) => date,
        None if clock_start == lead && clock.is_padded && cursor.peek(0) != b':' => {
            Date { day: Day::Missing, form: Form::TimeOfDay, start: lead }
        }
        None => return None,
    };
    let mut zone = zones.read_optional(&mut cursor);
    if let Day::Yearless { month, day } = date.day
        && date.form == Form::Syslog
        && let Some(year) = trailing_year(&mut cursor)
    {
        date = Date { day: Day::full(year, month.into(), day.into())?, form: Form::Ctime, ..date };
        if zone == Zone::Unstated {
            zone = zones.read_optional(&mut cursor);
        }
    }
    if date.day == Day::Missing
        && clock.has_seconds
        && matches!(cursor.peek(0), b' ' | b'\t' | b',' | b';' | b'|')
        && let Some((later, end)) = date_alone(Cursor { at: cursor.at + 1, ..cursor })
    {
        (date, cursor.at) = (Date { start: lead, ..later }, end);
    }
    let has_year = !matches!(date.day, Day::Yearless { .. } | Day::Missing);
    (clock.has_seconds || has_year && clock.is_padded).then(|| local(date, clock, zone, cursor.at))
}

#[inline(always)]
fn trailing_year(cursor: &mut Cursor<'_>) -> Option<u32> {
    let mut ahead = *cursor;
    let year = ahead.eat_space().then(|| ahead.exactly(4))??;
    let is_alone = matches!(ahead.peek(0), 0 | b']' | b')' | b'"' | b',' | b':' | b'|')
        || ahead.peek(0).is_ascii_whitespace()
        || ahead.peek(0) == b'.' && !ahead.peek(1).is_ascii_digit();
    (is_year(year) && is_alone).then(|| {
        *cursor = ahead;
        year
    })
}

#[inline(always)]
fn local(date: Date, clock: Clock, zone: Zone, end: usize) -> Stamp {
    let minute = Minute { day: date.day, hour: clock.hour, minute: clock.minute, zone };
    Stamp { said: Said::Local(minute, clock.micros), form: date.form, span: date.start..end }
}

/// `20270102T130000Z`, `270102 130000`, `2027-01-02-13.00.00` or an epoch.
#[inline(always)]
fn without_colons(start: Cursor<'_>, zones: &Zones) -> Option<Stamp> {
    let mut cursor = start;
    let (number, digits) = cursor.digits(8);
    let day = match digits {
        4 if matches!((cursor.peek(0), cursor.peek(9)), (b'-', b'.' | b'-' | b'0'..=b'9')) => {
            cursor.at += 6;
            Back(cursor.text.get(..cursor.at)?).date()?.day
        }
        8 if matches!({ cursor }.digits(19).1, 2 | 5 | 11) => return epoch(start),
        6 | 8 => match packed(number as u32, digits) {
            Some(day) => day,
            None => return epoch(start),
        },
        _ => return None,
    };
    let is_joined = cursor.peek(0).is_ascii_digit();
    cursor.at += usize::from(matches!(cursor.peek(0), b'T' | b' ' | b'-' | b'_'));
    let Some(clock) = Clock::without_colons(&mut cursor) else {
        return is_joined.then(|| epoch(start))?;
    };
    let zone = zones.read_optional(&mut cursor);
    let date = Date { day, form: Form::Compact, start: start.at };
    (!cursor.peek(0).is_ascii_alphabetic()).then(|| local(date, clock, zone, cursor.at))
}

/// A date in numbers with a year of four digits, and where it ends.
fn date_alone(start: Cursor<'_>) -> Option<(Date, usize)> {
    let rest = start.text.get(start.at..)?.iter().take(11);
    let length = rest.take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'/')).count();
    let date = Back(&start.text[..start.at + length]).date()?;
    let is_date = matches!(
        (date.form, date.day),
        (Form::Iso, _) | (Form::Numeric, Day::Unordered { third: 100.., .. })
    );
    (is_date && date.start == start.at && !start.peek(length).is_ascii_alphanumeric())
        .then_some((date, start.at + length))
}

/// Seconds, perhaps with decimals, or milliseconds, microseconds or nanoseconds.
fn epoch(mut cursor: Cursor<'_>) -> Option<Stamp> {
    let start = cursor.at;
    let seconds = Some(cursor.digits(10).0).filter(|seconds| EPOCHS.contains(seconds))?;
    let mut micros = cursor.decimals();
    let finer_digits = cursor.at - start - 10;
    if cursor.peek(1).is_ascii_digit() && cursor.eat(b'.') {
        let decimals = cursor.decimals();
        micros += decimals / 1000u32.pow(finer_digits.min(9) as u32 / 3);
    }
    let is_number = matches!(finer_digits, 0 | 3 | 6 | 9) && !cursor.peek(0).is_ascii_alphabetic();
    let said = Said::Instant(seconds as i64 * 1_000_000 + i64::from(micros));
    is_number.then_some(Stamp { said, form: Form::Epoch, span: start..cursor.at })
}

/// `"ts": 1798894800` or `time=1798894800`, with the cursor after the colon or the equals sign.
#[inline(always)]
fn keyed_epoch(mut cursor: Cursor<'_>) -> Option<Stamp> {
    let before = &cursor.text[..cursor.at - 1];
    cursor.eat(b' ');
    cursor.eat(b'"');
    if !(cursor.peek(9).is_ascii_digit() && cursor.peek(0).is_ascii_digit()) {
        return None;
    }
    // In `time: 1798894800` the word could be prose.
    let key = match cursor.text[before.len()] {
        b':' => before.trim_ascii_end().strip_suffix(b"\"")?,
        _ => before,
    };
    let is_key_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"@_-".contains(byte);
    let key = &key[key.len() - key.iter().rev().take(32).take_while(is_key_byte).count()..];
    let letters = key.iter().filter(|it| it.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
    let stamp = epoch(cursor)?;
    TIME_KEYS.iter().any(|known| letters.clone().eq(known.iter().copied())).then_some(stamp)
}

/// `audit(1798894800.123:42)`, with the cursor after the colon.
#[inline(always)]
fn audit_epoch(cursor: Cursor<'_>) -> Option<Stamp> {
    let start = cursor.at.checked_sub("1798894800.123:".len())?;
    cursor.text[..start].ends_with(b"audit(").then(|| epoch(Cursor { at: start, ..cursor }))?
}
