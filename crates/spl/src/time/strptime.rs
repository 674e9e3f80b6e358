//! Reads a time in a format.

use jiff::civil::{Date, ISOWeekDate, Time, Weekday};
use jiff::tz::Offset;

use super::format::{Item, MONTHS, Part, SHORT_NAME, WEEKDAYS};
use super::{MICROS_PER_SECOND, TimeFormat, TimeZone, to_local};

/// Offsets in minutes. Where an abbreviation has several meanings, the zone in use decides first.
#[rustfmt::skip]
const ZONE_NAMES: [(&str, i32); 36] = [
    ("Z", 0), ("UT", 0), ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 60), ("BST", 60), ("CET", 60), ("CEST", 120),
    ("EET", 120), ("EEST", 180), ("MSK", 180), ("IST", 330), ("SGT", 480), ("HKT", 480), ("AWST", 480), ("JST", 540),
    ("KST", 540), ("ACST", 570), ("AEST", 600), ("AEDT", 660), ("NZST", 720), ("NZDT", 780), ("HST", -600),
    ("AKST", -540), ("AKDT", -480), ("PST", -480), ("PDT", -420), ("MST", -420), ("MDT", -360), ("CST", -360),
    ("CDT", -300), ("EST", -300), ("EDT", -240), ("AST", -240), ("ADT", -180),
];

/// What a text said about a time, which may leave out the year, the date or the zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParsedTime<'t> {
    year: Option<i16>,
    century: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    day_of_year: Option<i16>,
    /// With the part that says how it is counted.
    week: Option<(Part, i16)>,
    /// Sunday is 0.
    weekday: Option<i16>,
    hour: i8,
    afternoon: Option<bool>,
    minute: i8,
    second: i8,
    micros: i64,
    epoch_seconds: Option<i64>,
    offset_seconds: Option<i32>,
    zone_name: Option<&'t [u8]>,
}

impl TimeFormat {
    /// Reads a time at the start of the text, and tells how many bytes it took. A space in the
    /// format stands for any number of them, and leading zeros are optional.
    pub fn parse_prefix<'t>(&self, text: &'t [u8]) -> Option<(ParsedTime<'t>, usize)> {
        let mut time = ParsedTime::default();
        let mut reader = Reader(text);
        for (position, item) in self.items.iter().enumerate() {
            match *item {
                Item::Byte(byte) if byte.is_ascii_whitespace() => reader.skip_spaces(),
                Item::Byte(byte) => reader.eat(byte).then_some(())?,
                Item::Number { part, width, .. } => {
                    reader.skip_spaces();
                    let least = if part == Part::Year { 4 } else { 1 };
                    time.set(part, reader.number(least, width.into())? as i16)?;
                }
                Item::MonthName { .. } => time.month = Some(reader.name(&MONTHS)? as i8 + 1),
                Item::WeekdayName { .. } => time.weekday = Some(reader.name(&WEEKDAYS)? as i16),
                Item::Meridiem { .. } => time.afternoon = Some(reader.name(&["AM", "PM"])? == 1),
                Item::Fraction { digits } => {
                    let digits_follow =
                        matches!(self.items.get(position + 1), Some(Item::Number { .. }));
                    time.micros =
                        reader.fraction(if digits_follow { digits.into() } else { usize::MAX })?;
                }
                Item::Epoch => {
                    let fraction_follows =
                        matches!(self.items.get(position + 1), Some(Item::Fraction { .. }));
                    time.epoch_seconds =
                        Some(reader.signed(if fraction_follows { 10 } else { 18 })?);
                }
                Item::OffsetMinutes => time.offset_seconds = Some(reader.signed(4)? as i32 * 60),
                Item::Offset { .. } | Item::ZoneName => reader.zone(&mut time)?,
            }
        }
        Some((time, text.len() - reader.0.len()))
    }

    /// Like [`TimeFormat::parse_prefix`], but nothing may follow.
    pub fn parse_whole<'t>(&self, text: &'t [u8]) -> Option<ParsedTime<'t>> {
        self.parse_prefix(text).and_then(|(time, length)| (length == text.len()).then_some(time))
    }
}

impl ParsedTime<'_> {
    /// The time, if there is such a one. A missing year or date is that of `now`, and a missing zone
    /// is the one given.
    pub fn resolve(&self, now: i64, zone: &TimeZone) -> Option<i64> {
        if let Some(seconds) = self.epoch_seconds {
            return seconds.checked_mul(MICROS_PER_SECOND)?.checked_add(self.micros);
        }
        let hour = match self.afternoon {
            Some(afternoon) if self.hour <= 12 => self.hour % 12 + 12 * i8::from(afternoon),
            _ => self.hour,
        };
        // A leap second counts as the second before it.
        let time =
            Time::new(hour, self.minute, self.second - i8::from(self.second == 60), 0).ok()?;
        let local = self.date(now, zone)?.to_datetime(time);
        let at_offset = |seconds| Offset::from_seconds(seconds).ok()?.to_timestamp(local).ok();
        let instant = match (self.offset_seconds, self.zone_name) {
            (Some(seconds), _) => at_offset(seconds),
            (None, None) => zone.to_timestamp(local).ok(),
            (None, Some(name)) => {
                let is_named = |known: &str| known.as_bytes().eq_ignore_ascii_case(name);
                let in_zone = zone
                    .to_timestamp(local)
                    .ok()
                    .filter(|&at| is_named(zone.to_offset_info(at).abbreviation()));
                in_zone.or_else(|| {
                    at_offset(ZONE_NAMES.iter().find(|(known, _)| is_named(known))?.1 * 60)
                })
            }
        };
        Some(instant?.as_microsecond() + self.micros)
    }

    fn date(&self, now: i64, zone: &TimeZone) -> Option<Date> {
        let (year, month) = match self.year {
            Some(year) => (
                self.century.map_or(year, |century| century * 100 + year % 100),
                self.month.unwrap_or(1),
            ),
            None => {
                let today = to_local(now, zone)?.date();
                if (self.month, self.day, self.day_of_year, self.week) == (None, None, None, None) {
                    return Some(today);
                }
                (today.year(), self.month.unwrap_or(today.month()))
            }
        };
        match (self.day, self.day_of_year, self.week) {
            (None, Some(day), _) => {
                Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()
            }
            (None, None, Some((counting, week))) => self.day_in_week(year, counting, week),
            _ => Date::new(year, month, self.day.unwrap_or(1)).ok(),
        }
    }

    fn day_in_week(&self, year: i16, counting: Part, week: i16) -> Option<Date> {
        let first_weekday = i16::from(counting != Part::WeekFromSunday);
        let days_in = self.weekday.map_or(0, |weekday| (weekday - first_weekday).rem_euclid(7));
        let (start, days) = if counting == Part::IsoWeek {
            (ISOWeekDate::new(year, week as i8, Weekday::Monday).ok()?.date(), days_in)
        } else {
            let new_year = Date::new(year, 1, 1).ok().filter(|_| week <= 53)?;
            let to_week_one = (first_weekday
                - i16::from(new_year.weekday().to_sunday_zero_offset()))
            .rem_euclid(7);
            (new_year, to_week_one + (week - 1) * 7 + days_in)
        };
        start.checked_add(jiff::Span::new().try_days(days).ok()?).ok()
    }

    /// Parts of two digits fit an `i8`.
    fn set(&mut self, part: Part, number: i16) -> Option<()> {
        match part {
            Part::Year | Part::IsoYear => self.year = Some(number),
            Part::ShortYear | Part::ShortIsoYear => {
                self.year = Some(number + if number < 69 { 2000 } else { 1900 })
            }
            Part::Century => self.century = Some(number),
            Part::Month => self.month = Some(number as i8),
            Part::Day => self.day = Some(number as i8),
            Part::DayOfYear => self.day_of_year = Some(number),
            Part::Hour12 if number > 12 => return None,
            Part::Hour | Part::Hour12 => self.hour = number as i8,
            Part::Minute => self.minute = number as i8,
            Part::Second => self.second = number as i8,
            Part::WeekdayFromSunday | Part::WeekdayFromMonday => self.weekday = Some(number % 7),
            Part::WeekFromSunday | Part::WeekFromMonday | Part::IsoWeek => {
                self.week = Some((part, number))
            }
        }
        Some(())
    }
}

struct Reader<'t>(&'t [u8]);

impl<'t> Reader<'t> {
    fn take(&mut self, most: usize, belongs: impl Fn(&u8) -> bool) -> &'t [u8] {
        let (taken, rest) =
            self.0.split_at(self.0.iter().take(most).take_while(|byte| belongs(byte)).count());
        self.0 = rest;
        taken
    }

    fn eat(&mut self, expected: u8) -> bool {
        !self.take(1, |&byte| byte == expected).is_empty()
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let digits = self.take(most, u8::is_ascii_digit);
        (digits.len() >= least).then(|| decimal(digits))
    }

    fn sign(&mut self) -> Option<i64> {
        if self.eat(b'-') { Some(-1) } else { self.eat(b'+').then_some(1) }
    }

    fn signed(&mut self, most: usize) -> Option<i64> {
        Some(self.sign().unwrap_or(1) * self.number(1, most)?)
    }

    /// In microseconds.
    fn fraction(&mut self, most: usize) -> Option<i64> {
        let digits = self.take(most, u8::is_ascii_digit);
        let kept = digits.len().min(6);
        (kept > 0).then(|| decimal(&digits[..kept]) * 10i64.pow(6 - kept as u32))
    }

    /// The position of the name that is next, in full or abbreviated, in any case.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let text = self.0;
        let after = |name: &[u8]| {
            text.split_at_checked(name.len())
                .and_then(|(start, rest)| start.eq_ignore_ascii_case(name).then_some(rest))
        };
        names.iter().enumerate().find_map(|(position, name)| {
            let after_short = after(&name.as_bytes()[..name.len().min(SHORT_NAME)])?;
            self.0 = after(name.as_bytes()).unwrap_or(after_short);
            Some(position)
        })
    }

    /// An offset in any of its forms, an abbreviation, or both, as in `GMT+02:00`.
    fn zone(&mut self, time: &mut ParsedTime<'t>) -> Option<()> {
        self.skip_spaces();
        let name = self.take(5, u8::is_ascii_alphabetic);
        let takes_offset = matches!(name, b"" | b"GMT" | b"UTC");
        if !(takes_offset && matches!(self.0, [b'+' | b'-', b'0'..=b'9', ..])) {
            time.zone_name = Some(name);
            return (!name.is_empty()).then_some(());
        }
        let sign = self.sign()?;
        let mut seconds = self.number(1, 2)? * 3600;
        for (scale, needs_colon) in [(60, false), (1, true)] {
            let mut ahead = Reader(self.0);
            let separated = ahead.eat(b':') || !needs_colon;
            let Some(number) = ahead.number(2, 2).filter(|&number| separated && number < 60) else {
                break;
            };
            seconds += number * scale;
            *self = ahead;
        }
        time.offset_seconds = Some((sign * seconds) as i32);
        Some(())
    }
}

fn decimal(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
}
