//! What `earliest=`, `latest=` and `relative_time()` take.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::unit::{Period, split_while};
use super::{TimeError, TimeFormat, TimeZone, from_local, from_seconds};
use crate::syntax::{SyntaxError, TimeBound, TimeTerm, abridge};
use crate::value::parse_number;

/// A fixed time, or steps from now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeModifier(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Instant(i64),
    Local(DateTime),
    Relative(Vec<Step>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Add(Period),
    Snap(Period),
}

/// Reads a time modifier and resolves it at once.
pub fn parse_time(text: &str, now: i64, zone: &TimeZone) -> Result<i64, TimeError> {
    TimeModifier::parse(text)?.resolve(now, zone)
}

impl TimeModifier {
    /// Reads `now`, steps such as `-1d@d+3h`, epoch seconds, ISO 8601 or `%m/%d/%Y:%H:%M:%S`.
    pub fn parse(text: &str) -> Result<Self, TimeError> {
        let text = text.trim();
        if text.starts_with("rt") {
            return Err(TimeError::RealTime(abridge(text)));
        }
        let after_now = text.strip_prefix("now()").or_else(|| text.strip_prefix("now"));
        let kind = if after_now.is_some() || text.starts_with(['+', '-', '@']) {
            steps(after_now.unwrap_or(text))?.map(Kind::Relative)
        } else if let Some(seconds) = parse_number(text.as_bytes()) {
            let time =
                from_seconds(seconds).filter(|&time| Timestamp::from_microsecond(time).is_ok());
            Some(Kind::Instant(time.ok_or(TimeError::OutOfRange)?))
        } else {
            calendar_time(text)
        };
        kind.map(Self).ok_or_else(|| TimeError::Modifier(abridge(text)))
    }

    pub fn resolve(&self, now: i64, zone: &TimeZone) -> Result<i64, TimeError> {
        let time = match &self.0 {
            Kind::Instant(time) => Some(*time),
            Kind::Local(local) => from_local(*local, zone),
            Kind::Relative(steps) => steps.iter().try_fold(now, |time, step| match step {
                Step::Add(period) => period.add_to(time, zone),
                Step::Snap(period) => period.snap(time, zone),
            }),
        };
        time.ok_or(TimeError::OutOfRange)
    }
}

impl TimeTerm {
    /// The time that this bound names. `0` means all time: the epoch for a start, and
    /// `i64::MAX` for an end.
    pub fn resolve(&self, now: i64, zone: &TimeZone) -> Result<i64, SyntaxError> {
        if self.value == "0" && matches!(self.bound, TimeBound::Latest | TimeBound::IndexLatest) {
            return Ok(i64::MAX);
        }
        let resolve = || {
            let format = self.format.as_deref().map(TimeFormat::new).transpose()?;
            let formatted = format
                .and_then(|format| format.parse_whole(self.value.as_bytes())?.resolve(now, zone));
            formatted.map_or_else(|| parse_time(&self.value, now, zone), Ok)
        };
        resolve().map_err(|error| SyntaxError::new(self.span, error.to_string()))
    }
}

/// `None` if the text does not have the shape of steps.
fn steps(mut text: &str) -> Result<Option<Vec<Step>>, TimeError> {
    let mut steps = Vec::new();
    while let Some((sign, rest)) = text.split_at_checked(1) {
        let (step, rest) = split_while(rest, u8::is_ascii_alphanumeric);
        steps.push(match sign {
            _ if step.is_empty() => return Ok(None),
            "@" => Step::Snap(Period::snap_unit(step)?),
            "+" | "-" => Step::Add(offset(step, if sign == "-" { -1 } else { 1 })?),
            _ => return Ok(None),
        });
        text = rest;
    }
    Ok(text.is_empty().then_some(steps))
}

/// A missing amount is 1, and a missing unit is seconds.
fn offset(text: &str, sign: i64) -> Result<Period, TimeError> {
    let (amount, unit) = split_while(text, u8::is_ascii_digit);
    let unit = if unit.is_empty() { Period::SECOND } else { Period::unit(unit)? };
    let amount = if amount.is_empty() { Some(1) } else { amount.parse::<i64>().ok() };
    amount.and_then(|amount| unit.times(sign * amount)).ok_or(TimeError::OutOfRange)
}

fn calendar_time(text: &str) -> Option<Kind> {
    if let Ok(instant) = text.parse::<Timestamp>() {
        return Some(Kind::Instant(instant.as_microsecond()));
    }
    let american =
        |format| DateTime::strptime(format, text).ok().filter(|local| local.year() >= 1000);
    let local = text.parse().ok().or_else(|| {
        ["%m/%d/%Y:%H:%M:%S", "%m/%d/%Y %H:%M:%S", "%m/%d/%Y"].into_iter().find_map(american)
    });
    local.map(Kind::Local)
}
