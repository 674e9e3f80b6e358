//! Time formats with Splunk's codes, compiled once for writing and reading.

use super::TimeError;
use super::unit::split_while;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/// The letters in an abbreviated name.
pub(super) const SHORT_NAME: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeFormat {
    pub(super) items: Vec<Item>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Byte(u8),
    Number { part: Part, width: u8, padding: Option<u8> },
    MonthName { short: bool },
    WeekdayName { short: bool },
    Meridiem { lower_case: bool },
    Fraction { digits: u8 },
    Epoch,
    Offset { colons: u8 },
    OffsetMinutes,
    ZoneName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Year,
    ShortYear,
    Century,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
    WeekdayFromSunday,
    WeekdayFromMonday,
    WeekFromSunday,
    WeekFromMonday,
    IsoWeek,
    IsoYear,
    ShortIsoYear,
}

impl TimeFormat {
    pub fn new(format: &str) -> Result<Self, TimeError> {
        let mut items = Vec::new();
        compile(format, &mut items)?;
        Ok(Self { items })
    }
}

fn compile(mut format: &str, items: &mut Vec<Item>) -> Result<(), TimeError> {
    while let Some((text, code)) = format.split_once('%') {
        items.extend(text.bytes().map(Item::Byte));
        let (flags, rest) =
            split_while(code, |byte| byte.is_ascii_digit() || b"-_:E".contains(byte));
        let (letter, rest) = rest.split_at(rest.ceil_char_boundary(1));
        match shorthand(letter).filter(|_| flags.is_empty()) {
            Some(longhand) => compile(longhand, items)?,
            None => items.push(
                item(flags, letter)
                    .ok_or_else(|| TimeError::FormatCode(format!("%{flags:.8}{letter}")))?,
            ),
        }
        format = rest;
    }
    items.extend(format.bytes().map(Item::Byte));
    Ok(())
}

fn shorthand(letter: &str) -> Option<&'static str> {
    Some(match letter {
        "F" => "%Y-%m-%d",
        "T" | "X" => "%H:%M:%S",
        "R" => "%H:%M",
        "r" => "%I:%M:%S %p",
        "D" => "%m/%d/%y",
        "x" => "%m/%d/%Y",
        "v" => "%e-%b-%Y",
        "c" => "%a %b %e %T %Y",
        "+" => "%a %b %e %T %Z %Y",
        "n" => "\n",
        "t" => "\t",
        _ => return None,
    })
}

fn item(flags: &str, letter: &str) -> Option<Item> {
    Some(match (flags, letter) {
        ("", "%") => Item::Byte(b'%'),
        ("", "b" | "h" | "B") => Item::MonthName { short: letter != "B" },
        ("", "a" | "A") => Item::WeekdayName { short: letter == "a" },
        ("", "p" | "P") => Item::Meridiem { lower_case: letter == "P" },
        ("", "N") => Item::Fraction { digits: 9 },
        ("", "f") => Item::Fraction { digits: 6 },
        ("", "Q" | "q") => Item::Fraction { digits: 3 },
        (_, "N" | "Q" | "q" | "f") => {
            Item::Fraction { digits: flags.parse().ok().filter(|digits| (1..=9).contains(digits))? }
        }
        ("", "s") => Item::Epoch,
        ("" | ":" | "::" | ":::", "z") => Item::Offset { colons: flags.len() as u8 },
        ("E", "z") => Item::OffsetMinutes,
        ("", "Z") => Item::ZoneName,
        _ => return number(flags, letter),
    })
}

fn number(flags: &str, letter: &str) -> Option<Item> {
    let (part, width) = match letter {
        "Y" => (Part::Year, 4),
        "y" => (Part::ShortYear, 2),
        "C" => (Part::Century, 2),
        "m" => (Part::Month, 2),
        "d" | "e" => (Part::Day, 2),
        "j" => (Part::DayOfYear, 3),
        "H" | "k" => (Part::Hour, 2),
        "I" | "l" => (Part::Hour12, 2),
        "M" => (Part::Minute, 2),
        "S" => (Part::Second, 2),
        "w" => (Part::WeekdayFromSunday, 1),
        "u" => (Part::WeekdayFromMonday, 1),
        "U" => (Part::WeekFromSunday, 2),
        "W" => (Part::WeekFromMonday, 2),
        "V" => (Part::IsoWeek, 2),
        "G" => (Part::IsoYear, 4),
        "g" => (Part::ShortIsoYear, 2),
        _ => return None,
    };
    let padding = match (flags, letter) {
        ("-" | "1", _) => None,
        ("_", _) | ("", "e" | "k" | "l") => Some(b' '),
        ("" | "0", _) => Some(b'0'),
        _ if flags.parse() == Ok(width) => Some(b'0'),
        _ => return None,
    };
    Some(Item::Number { part, width, padding })
}
