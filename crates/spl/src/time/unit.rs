//! Units of time, and stepping and snapping by them.

use jiff::Timestamp;
use jiff::civil::{Date, Time};

use super::{MICROS_PER_SECOND, TimeError, TimeZone, from_local, to_local};
use crate::syntax::abridge;

const EPOCH: Date = Date::constant(1970, 1, 1);
const EPOCH_WEEKDAY: i64 = 4;

/// Days and months follow the calendar of a zone, so they vary in length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Period {
    Micros(i64),
    /// `phase` is a day, counted from the epoch, on which a period starts.
    Days {
        count: i64,
        phase: i64,
    },
    Months(i64),
}

impl Period {
    pub(super) const SECOND: Self = Self::Micros(MICROS_PER_SECOND);

    pub(super) fn unit(name: &str) -> Result<Self, TimeError> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "us" => Self::Micros(1),
            "ms" => Self::Micros(1_000),
            "cs" => Self::Micros(10_000),
            "ds" => Self::Micros(100_000),
            "s" | "sec" | "secs" | "second" | "seconds" => Self::SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Micros(60 * MICROS_PER_SECOND),
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Micros(3600 * MICROS_PER_SECOND),
            "d" | "day" | "days" => Self::Days { count: 1, phase: 0 },
            "w" | "week" | "weeks" => Self::week(0),
            "mon" | "month" | "months" => Self::Months(1),
            "q" | "qtr" | "qtrs" | "quarter" | "quarters" => Self::Months(3),
            "y" | "yr" | "yrs" | "year" | "years" => Self::Months(12),
            _ => return Err(TimeError::Unit(abridge(name))),
        })
    }

    /// What may follow `@`: a unit, or `w0` to `w7` for weeks that start on that day.
    pub(super) fn snap_unit(name: &str) -> Result<Self, TimeError> {
        match name.as_bytes() {
            [b'w' | b'W', weekday @ b'0'..=b'7'] => Ok(Self::week(i64::from(weekday - b'0'))),
            _ => Self::unit(name),
        }
    }

    fn week(first_weekday: i64) -> Self {
        Self::Days { count: 7, phase: first_weekday - EPOCH_WEEKDAY }
    }

    pub(super) fn times(self, factor: i64) -> Option<Self> {
        Some(match self {
            Self::Micros(micros) => Self::Micros(micros.checked_mul(factor)?),
            Self::Days { count, phase } => Self::Days { count: count.checked_mul(factor)?, phase },
            Self::Months(months) => Self::Months(months.checked_mul(factor)?),
        })
    }

    /// One period later. Days and months keep the time on the wall clock.
    pub(super) fn add_to(self, time: i64, zone: &TimeZone) -> Option<i64> {
        let step = match self {
            Self::Micros(micros) => return time.checked_add(micros),
            Self::Days { count, .. } => jiff::Span::new().try_days(count),
            Self::Months(months) => jiff::Span::new().try_months(months),
        };
        from_local(to_local(time, zone)?.checked_add(step.ok()?).ok()?, zone)
    }

    /// Like [`Period::start`] of the period that holds the time, but hours start on the zone's clock.
    pub(super) fn snap(self, time: i64, zone: &TimeZone) -> Option<i64> {
        let Self::Micros(micros) = self else { return self.start(time, 0, zone) };
        let offset = zone.to_offset(Timestamp::from_microsecond(time).ok()?).seconds();
        Some(time - (time + i64::from(offset) * MICROS_PER_SECOND).rem_euclid(micros))
    }

    /// The start of the period that lies `ahead` periods after the one that holds the time.
    #[inline]
    pub(super) fn start(self, time: i64, ahead: i64, zone: &TimeZone) -> Option<i64> {
        let align = |value: i64, length: i64| {
            value.div_euclid(length).checked_add(ahead)?.checked_mul(length)
        };
        let date = match self {
            Self::Micros(micros) => return align(time, micros),
            Self::Days { count, phase } => {
                let day = to_local(time, zone)?.date().duration_since(EPOCH).as_hours() / 24;
                let first = align(day - phase, count)?.checked_add(phase)?;
                EPOCH.checked_add(jiff::Span::new().try_days(first).ok()?).ok()?
            }
            Self::Months(months) => {
                let local = to_local(time, zone)?;
                let first =
                    align(i64::from(local.year()) * 12 + i64::from(local.month()) - 1, months)?;
                Date::new(first.div_euclid(12).try_into().ok()?, first.rem_euclid(12) as i8 + 1, 1)
                    .ok()?
            }
        };
        from_local(date.to_datetime(Time::midnight()), zone)
    }
}

/// The leading bytes that belong, and the rest. Only ASCII may belong.
pub(super) fn split_while(text: &str, belongs: impl Fn(&u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().take_while(belongs).count())
}
