//! The `span=` of `bin` and `timechart`.

use super::unit::{Period, split_while};
use super::{MICROS_PER_SECOND, TimeError, TimeZone, from_seconds, to_seconds};
use crate::syntax::{CommandOption, SyntaxError, abridge};

/// The length of a time bin. Spans in hours or less count from the epoch. Days, weeks and months
/// follow the zone's calendar, so `1d` is not always `24h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeSpan {
    period: Period,
    /// How far the edges lie after where they otherwise would.
    shift: i64,
}

impl TimeSpan {
    /// Reads `10s`, `500ms`, `1.5h`, `d`, `1mon` or a bare number of seconds. Weeks start on Sunday
    /// unless a day follows, as in `1w@w1`.
    pub fn parse(text: &str) -> Result<Self, TimeError> {
        let invalid = || TimeError::Span(abridge(text));
        let (length, snap) =
            text.split_once('@').map_or((text, None), |(length, snap)| (length, Some(snap)));
        let (amount, unit) = split_while(length, |byte| byte.is_ascii_digit() || *byte == b'.');
        let unit = if unit.is_empty() && !amount.is_empty() {
            Period::SECOND
        } else {
            Period::unit(unit)?
        };
        let unit = match (unit, snap.map(Period::snap_unit).transpose()?) {
            (Period::Days { count: 7, .. }, Some(week @ Period::Days { count: 7, .. })) => week,
            (unit, snap) if snap.is_none_or(|snap| snap == unit) => unit,
            _ => return Err(invalid()),
        };
        let period = match (unit, amount) {
            (_, "") => Some(unit),
            (Period::Micros(micros), _) if amount.contains('.') => amount
                .parse()
                .ok()
                .and_then(|amount: f64| from_seconds(amount * to_seconds(micros)))
                .map(Period::Micros),
            _ => amount.parse().ok().and_then(|amount| unit.times(amount)),
        };
        period.map(Self::of).filter(|span| span.typical_micros() > 0).ok_or_else(invalid)
    }

    const fn of(period: Period) -> Self {
        Self { period, shift: 0 }
    }

    /// The same span with an edge at this time, unless it follows the calendar.
    pub fn aligned(self, edge: i64) -> Option<Self> {
        Some(Self { shift: edge.checked_rem_euclid(self.fixed_micros()?)?, ..self })
    }

    /// A span of whole seconds, at least one.
    pub const fn seconds(seconds: u32) -> Self {
        Self::of(Period::Micros(at_least_one(seconds) * MICROS_PER_SECOND))
    }

    /// A span of calendar days, at least one.
    pub const fn days(days: u32) -> Self {
        Self::of(Period::Days { count: at_least_one(days), phase: 0 })
    }

    /// A span of calendar months, at least one.
    pub const fn months(months: u32) -> Self {
        Self::of(Period::Months(at_least_one(months)))
    }

    /// The length, if every bin has the same.
    #[inline]
    pub fn fixed_micros(self) -> Option<i64> {
        if let Period::Micros(micros) = self.period { Some(micros) } else { None }
    }

    /// The length, taking a day as 24 hours and a month as 30 days.
    pub fn typical_micros(self) -> i64 {
        const DAY: i64 = 86_400 * MICROS_PER_SECOND;
        match self.period {
            Period::Micros(micros) => micros,
            Period::Days { count, .. } => count.saturating_mul(DAY),
            Period::Months(months) => months.saturating_mul(30 * DAY),
        }
    }

    /// So many spans after the time, wherever that lies in its bin.
    pub(crate) fn after(self, time: i64, count: i64, zone: &TimeZone) -> Option<i64> {
        self.period.times(count)?.add_to(time, zone)
    }

    /// The start of the bin that holds the time. `None` beyond the calendar's years.
    #[inline]
    pub fn floor(self, time: i64, zone: &TimeZone) -> Option<i64> {
        self.start(time, 0, zone)
    }

    /// The start of the bin after the one that holds the time. `None` beyond the calendar's years.
    #[inline]
    pub fn next(self, time: i64, zone: &TimeZone) -> Option<i64> {
        self.start(time, 1, zone)
    }

    #[inline]
    fn start(self, time: i64, ahead: i64, zone: &TimeZone) -> Option<i64> {
        self.period.start(time.checked_sub(self.shift)?, ahead, zone)?.checked_add(self.shift)
    }
}

const fn at_least_one(count: u32) -> i64 {
    if count == 0 { 1 } else { count as i64 }
}

impl CommandOption {
    pub fn time_span(&self) -> Result<TimeSpan, SyntaxError> {
        TimeSpan::parse(&self.value).map_err(|error| SyntaxError::new(self.span, error.to_string()))
    }
}
