//! What a text says about a time.

use std::ops::Range;

/// The way a time was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    TimeFormat,
    Iso,
    AccessLog,
    Syslog,
    Ctime,
    NamedMonth,
    Numeric,
    Glog,
    Compact,
    Epoch,
    TimeOfDay,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Self::TimeFormat => "TIME_FORMAT",
            Self::Iso => "ISO 8601 date",
            Self::AccessLog => "access log date",
            Self::Syslog => "syslog date",
            Self::Ctime => "ctime date",
            Self::NamedMonth => "date with a month name",
            Self::Numeric => "numeric date",
            Self::Glog => "glog date",
            Self::Compact => "compact date",
            Self::Epoch => "epoch time",
            Self::TimeOfDay => "time of day",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub said: Said,
    pub form: Form,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Said {
    Instant(i64),
    /// With the microseconds into that minute.
    Local(Minute, u32),
}

/// A minute on some wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Minute {
    pub day: Day,
    pub hour: u8,
    pub minute: u8,
    pub zone: Zone,
}

/// Months and days are in range, but the month may be too short for the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Day {
    Full {
        year: u16,
        month: u8,
        day: u8,
    },
    Yearless {
        month: u8,
        day: u8,
    },
    /// Three numbers in an unknown order. Only the last can have four digits.
    Unordered {
        first: u8,
        second: u8,
        third: u16,
        usual: Order,
    },
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    MonthDayYear,
    DayMonthYear,
    YearMonthDay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Unstated,
    /// Minutes ahead of UTC.
    Offset(i16),
    /// An abbreviation, padded with zeros.
    Named(ZoneName),
}

pub(super) type ZoneName = [u8; 6];

impl Day {
    #[inline]
    pub fn full(year: u32, month: u32, day: u32) -> Option<Self> {
        (is_year(year) && is_month_and_day(month, day)).then_some(Self::Full {
            year: year as u16,
            month: month as u8,
            day: day as u8,
        })
    }

    #[inline]
    pub fn yearless(month: u32, day: u32) -> Option<Self> {
        is_month_and_day(month, day)
            .then_some(Self::Yearless { month: month as u8, day: day as u8 })
    }
}

impl Order {
    pub const ALL: [Self; 3] = [Self::MonthDayYear, Self::DayMonthYear, Self::YearMonthDay];

    pub fn arrange(self, first: u32, second: u32, third: u32) -> Option<Day> {
        match self {
            Self::MonthDayYear => Day::full(widen_year(third), first, second),
            Self::DayMonthYear => Day::full(widen_year(third), second, first),
            Self::YearMonthDay => Day::full(widen_year(first), second, third),
        }
    }
}

/// Whether a number is taken for a year without being told so.
#[inline]
pub(super) fn is_year(number: u32) -> bool {
    (1900..2200).contains(&number)
}

/// Two-digit years turn as in POSIX.
pub(super) fn widen_year(year: u32) -> u32 {
    match year {
        0..69 => year + 2000,
        69..100 => year + 1900,
        _ => year,
    }
}

#[inline]
fn is_month_and_day(month: u32, day: u32) -> bool {
    (1..=12).contains(&month) && (1..=31).contains(&day)
}
