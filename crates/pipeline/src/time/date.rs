//! Reads a date, backwards from the time of day that follows it.

use super::clock::NO_BREAK_SPACES;
use super::stamp::{Day, Form, Order, is_year, widen_year};

const MONTHS: [&[u8]; 12] = [
    b"january",
    b"february",
    b"march",
    b"april",
    b"may",
    b"june",
    b"july",
    b"august",
    b"september",
    b"october",
    b"november",
    b"december",
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Date {
    pub day: Day,
    pub form: Form,
    pub start: usize,
}

/// The text that is still to be read, from its end.
#[derive(Clone, Copy)]
pub(super) struct Back<'t>(pub &'t [u8]);

impl Back<'_> {
    /// Zero at the start of the text.
    #[inline(always)]
    pub fn last(&self) -> u8 {
        self.0.last().copied().unwrap_or(0)
    }

    /// A no-break space is taken as a space.
    #[inline(always)]
    fn eat(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let (&last, rest) = self.0.split_last()?;
        if wanted(last) {
            self.0 = rest;
            return Some(last);
        }
        (!last.is_ascii() && wanted(b' ')).then(|| self.no_break_space())?
    }

    #[cold]
    fn no_break_space(&mut self) -> Option<u8> {
        self.0 = NO_BREAK_SPACES.iter().find_map(|space| self.0.strip_suffix(space.as_bytes()))?;
        Some(b' ')
    }

    /// The value of the digits at the end, and their count. Nine stands for any more.
    #[inline(always)]
    pub fn number(&mut self) -> (u32, usize) {
        let (mut value, mut count, mut scale) = (0, 0, 1);
        while count < 9
            && let Some(digit) = self.eat(|byte| byte.is_ascii_digit())
        {
            value += u32::from(digit - b'0') * scale;
            (count, scale) = (count + 1, scale * 10);
        }
        (value, count)
    }

    /// A month's name, in full or cut to three letters or more.
    #[inline(always)]
    fn month(&mut self) -> Option<u32> {
        let length = self.0.iter().rev().take(10).take_while(|it| it.is_ascii_alphabetic()).count();
        let (rest, word) = self.0.split_at(self.0.len() - length);
        let month = match &word.first_chunk::<3>()?.map(|letter| letter | 0x20) {
            b"jan" => 1,
            b"feb" => 2,
            b"mar" => 3,
            b"apr" => 4,
            b"may" => 5,
            b"jun" => 6,
            b"jul" => 7,
            b"aug" => 8,
            b"sep" => 9,
            b"oct" => 10,
            b"nov" => 11,
            b"dec" => 12,
            _ => return None,
        };
        if length > 3 && !MONTHS[month - 1].get(..length)?.eq_ignore_ascii_case(word) {
            return None;
        }
        self.0 = rest;
        Some(month as u32)
    }

    /// What stands between the parts of a date. A space may have a comma or a pad with it.
    #[inline(always)]
    fn separator(&mut self) -> Option<u8> {
        let mark = self.eat(|byte| matches!(byte, b'-' | b'/' | b'.' | b' '))?;
        if mark == b' ' {
            self.eat(|byte| matches!(byte, b' ' | b','));
        }
        Some(mark)
    }

    /// Takes what stands between a date and its time of day.
    #[inline(always)]
    pub fn gap(&mut self) {
        let is_gap = |byte| {
            matches!(byte, b' ' | b'\t' | b',' | b';' | b'|' | b'"' | b'@' | b'-' | b'[' | b']')
        };
        if self.eat(|byte| matches!(byte, b'T' | b't' | b':' | b'_')).is_some() {
            return;
        }
        for _ in 0..4 {
            if self.eat(is_gap).is_none() {
                break;
            }
        }
        if !self.last().is_ascii_digit() {
            let words: [&[u8]; 3] = [b" time=", b"\" time=", b" at"];
            let rest = words.iter().rev().find_map(|word| self.0.strip_suffix(*word));
            self.0 = rest.unwrap_or(self.0);
        }
    }

    /// The date that ends here.
    #[inline(always)]
    pub fn date(mut self) -> Option<Date> {
        let (day, form) = match self.number() {
            (_, 0) => self.day_and_month()?,
            (last, digits @ (1 | 2 | 4)) if !self.is_glog(digits) => {
                let mark = self.separator()?;
                match self.number() {
                    (_, 0) => self.around_month(last, digits, mark)?,
                    (middle, 1 | 2) => self.after_number(middle, last, digits, mark)?,
                    _ => return None,
                }
            }
            (last, 4) => (Day::yearless(last / 100, last % 100)?, Form::Glog),
            (last, digits @ (6 | 8)) => (packed(last, digits)?, Form::Compact),
            _ => return None,
        };
        let is_in_name = match self.0 {
            [.., before, b'.'] => before.is_ascii_alphanumeric(),
            [.., last] => last.is_ascii_digit(),
            [] => false,
        };
        (!is_in_name).then_some(Date { day, form, start: self.0.len() })
    }

    /// Whether a severity letter stands before four digits.
    #[inline(always)]
    fn is_glog(&self, digits: usize) -> bool {
        let mut before = *self;
        digits == 4
            && before.eat(|byte| matches!(byte, b'I' | b'W' | b'E' | b'F' | b'D')).is_some()
            && !before.last().is_ascii_alphanumeric()
    }

    /// `2 Jan`
    fn day_and_month(&mut self) -> Option<(Day, Form)> {
        let month = self.month()?;
        self.separator()?;
        Some((Day::yearless(month, self.number().0)?, Form::NamedMonth))
    }

    /// `Jan 2`, `2027 Jan 2`, `02/Jan/2027`, `2 Jan 2027` and `02-JAN-27`.
    #[inline(always)]
    fn around_month(&mut self, last: u32, digits: usize, mark: u8) -> Option<(Day, Form)> {
        let month = self.month()?;
        let mut before = *self;
        let (first, first_digits) =
            if before.eat(|byte| byte == mark).is_some() { before.number() } else { (0, 0) };
        let day = match (first_digits, digits) {
            (1 | 2, 4) => Day::full(last, month, first),
            (1 | 2, 2) if mark != b' ' => Day::full(widen_year(last), month, first),
            (4, 1 | 2) if is_year(first) && !matches!(before.last(), b'-' | b'/' | b'.') => {
                Day::full(first, month, last)
            }
            _ => return Some((Day::yearless(month, last)?, Form::Syslog)),
        };
        *self = before;
        Some((day?, if mark == b'/' { Form::AccessLog } else { Form::NamedMonth }))
    }

    /// `2027-01-02`, `1/2/2027`, `01-02` and `Jan 2, 2027`.
    #[inline(always)]
    fn after_number(
        &mut self,
        middle: u32,
        last: u32,
        digits: usize,
        mark: u8,
    ) -> Option<(Day, Form)> {
        if { *self }.eat(|byte| byte == mark).is_none() {
            // Two numbers alone could be a version or a score, except at the start of a line.
            let is_date = digits == 2 && mark != b' ' && self.0.len() <= 1;
            return Some((Day::yearless(middle, last).filter(|_| is_date)?, Form::Numeric));
        }
        self.separator();
        match self.number() {
            (year, 4) if digits <= 2 => Some((Day::full(year, middle, last)?, Form::Iso)),
            (_, 0) if digits == 4 => {
                Some((Day::full(last, self.month()?, middle)?, Form::NamedMonth))
            }
            (first, 1 | 2) if digits >= 2 && mark != b' ' && (digits == 2 || is_year(last)) => {
                Order::ALL.iter().find_map(|order| order.arrange(first, middle, last))?;
                let usual = if mark == b'.' { Order::DayMonthYear } else { Order::MonthDayYear };
                let (first, second, third) = (first as u8, middle as u8, last as u16);
                Some((Day::Unordered { first, second, third, usual }, Form::Numeric))
            }
            _ => None,
        }
    }
}

/// `YYYYMMDD` or `YYMMDD`.
pub(super) fn packed(number: u32, digits: usize) -> Option<Day> {
    let year = if digits == 6 { widen_year(number / 10_000) } else { number / 10_000 };
    Day::full(year, number / 100 % 100, number % 100)
}

/// The last date in a path that starts with its year, as in `app-2027-01-02.log` or `20270102/a.log`.
pub(super) fn in_name(path: &[u8]) -> Option<Day> {
    let ends_number = |&end: &usize| !path.get(end).is_some_and(u8::is_ascii_digit);
    (8..=path.len()).rev().filter(ends_number).find_map(|end| {
        let mut back = Back(&path[..end]);
        let mut part = || (back.number(), back.eat(|byte| b"-_./".contains(&byte)));
        match (part(), part(), part()) {
            (((number, 8), _), ..) => packed(number, 8),
            (((day, 2), Some(_)), ((month, 2), Some(_)), ((year, 4), _)) => {
                Day::full(year, month, day)
            }
            _ => None,
        }
    })
}
