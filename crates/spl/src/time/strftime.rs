//! Writes a time in a format.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::format::{Item, MONTHS, Part, SHORT_NAME, WEEKDAYS};
use super::{MICROS_PER_SECOND, TimeError, TimeFormat, TimeZone};

impl TimeFormat {
    /// Appends the time as it reads in the zone.
    pub fn write(&self, time: i64, zone: &TimeZone, out: &mut Vec<u8>) -> Result<(), TimeError> {
        let instant = Timestamp::from_microsecond(time).map_err(|_| TimeError::OutOfRange)?;
        let offset = zone.to_offset(instant);
        let local = offset.to_datetime(instant);
        for item in &self.items {
            match *item {
                Item::Byte(byte) => out.push(byte),
                Item::Number { part, width, padding } => {
                    write_padded(part_of(local, part).into(), width, padding, out)
                }
                Item::MonthName { short } => {
                    write_name(MONTHS[local.month() as usize - 1], short, out)
                }
                Item::WeekdayName { short } => {
                    write_name(WEEKDAYS[weekday(local) as usize], short, out)
                }
                Item::Meridiem { lower_case } => {
                    let names = if lower_case { [b"am", b"pm"] } else { [b"AM", b"PM"] };
                    out.extend_from_slice(names[usize::from(local.hour() >= 12)]);
                }
                Item::Fraction { digits } => {
                    let fraction = local.subsec_nanosecond() / 10i32.pow(9 - u32::from(digits));
                    write_padded(fraction.into(), digits, Some(b'0'), out);
                }
                Item::Epoch => write_padded(time.div_euclid(MICROS_PER_SECOND), 0, None, out),
                Item::Offset { colons } => write_offset(offset.seconds().into(), colons, out),
                Item::OffsetMinutes => write_padded((offset.seconds() / 60).into(), 0, None, out),
                Item::ZoneName => {
                    out.extend_from_slice(zone.to_offset_info(instant).abbreviation().as_bytes())
                }
            }
        }
        Ok(())
    }
}

/// Sunday is 0.
fn weekday(local: DateTime) -> i16 {
    local.weekday().to_sunday_zero_offset().into()
}

fn part_of(local: DateTime, part: Part) -> i16 {
    let days_since_monday = || (weekday(local) + 6) % 7;
    match part {
        Part::Year => local.year(),
        Part::ShortYear => local.year().rem_euclid(100),
        Part::Century => local.year().div_euclid(100),
        Part::Month => local.month().into(),
        Part::Day => local.day().into(),
        Part::DayOfYear => local.day_of_year(),
        Part::Hour => local.hour().into(),
        Part::Hour12 => i16::from(local.hour() + 11) % 12 + 1,
        Part::Minute => local.minute().into(),
        Part::Second => local.second().into(),
        Part::WeekdayFromSunday => weekday(local),
        Part::WeekdayFromMonday => days_since_monday() + 1,
        Part::WeekFromSunday => (local.day_of_year() + 6 - weekday(local)) / 7,
        Part::WeekFromMonday => (local.day_of_year() + 6 - days_since_monday()) / 7,
        Part::IsoWeek => local.iso_week_date().week().into(),
        Part::IsoYear => local.iso_week_date().year(),
        Part::ShortIsoYear => local.iso_week_date().year().rem_euclid(100),
    }
}

fn write_padded(number: i64, width: u8, padding: Option<u8>, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    if number < 0 {
        out.push(b'-');
    }
    if let Some(padding) = padding {
        out.resize(out.len() + usize::from(width).saturating_sub(digits.len()), padding);
    }
    out.extend_from_slice(digits.as_bytes());
}

fn write_name(name: &str, short: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(&name.as_bytes()[..if short { SHORT_NAME } else { name.len() }]);
}

/// `-0500`, `-05:00`, `-05:00:00`, or with three colons only as much as is needed.
fn write_offset(seconds: i64, colons: u8, out: &mut Vec<u8>) {
    out.push(if seconds < 0 { b'-' } else { b'+' });
    let size = seconds.abs();
    let count = match colons {
        2 => 3,
        3 if size % 3600 == 0 => 1,
        _ => 2,
    };
    for (position, number) in
        [size / 3600, size / 60 % 60, size % 60].into_iter().take(count).enumerate()
    {
        if position > 0 && colons > 0 {
            out.push(b':');
        }
        write_padded(number, 2, Some(b'0'), out);
    }
}
