//! Reads a time of day, forwards.

/// What ICU, and so Java and macOS, write in dates and times instead of a space.
pub(super) const NO_BREAK_SPACES: [&str; 3] = ["\u{a0}", "\u{202f}", "\u{2009}"];

/// A place in a text. Past the end, every byte reads as zero.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    pub fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek(0) == byte;
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    pub fn eat_space(&mut self) -> bool {
        if self.peek(0).is_ascii() {
            return self.eat(b' ');
        }
        let rest = &self.text[self.at..];
        let space = NO_BREAK_SPACES.iter().find(|space| rest.starts_with(space.as_bytes()));
        space.inspect(|space| self.at += space.len()).is_some()
    }

    /// Up to `most` digits, which must be 19 or fewer: their value and their count.
    #[inline(always)]
    pub fn digits(&mut self, most: usize) -> (u64, usize) {
        let (mut value, mut count) = (0, 0);
        while count < most && self.peek(count).is_ascii_digit() {
            value = value * 10 + u64::from(self.peek(count) - b'0');
            count += 1;
        }
        self.at += count;
        (value, count)
    }

    #[inline(always)]
    pub fn exactly(&mut self, count: usize) -> Option<u32> {
        let (value, found) = self.digits(count);
        (found == count).then_some(value as u32)
    }

    /// The digits after a decimal point, in microseconds.
    #[inline(always)]
    pub fn decimals(&mut self) -> u32 {
        const SCALE: [u32; 7] = [0, 100_000, 10_000, 1000, 100, 10, 1];
        let (value, count) = self.digits(6);
        while self.peek(0).is_ascii_digit() {
            self.at += 1;
        }
        value as u32 * SCALE[count]
    }

    /// The fraction of a second that is next, if any, in microseconds.
    #[inline(always)]
    pub fn fraction(&mut self) -> u32 {
        let mark = self.peek(0);
        if !(matches!(mark, b'.' | b',' | b':') && self.peek(1).is_ascii_digit()) {
            return 0;
        }
        let mut after = Self { at: self.at + 1, ..*self };
        let mut micros = after.decimals();
        let (count, next) = (after.at - self.at - 1, after.peek(0));
        let is_fraction = match mark {
            b'.' => true,
            // The comma may as well start the next column of a table.
            b',' if matches!(next, b'Z' | b'+' | b'-') => count <= 9,
            b',' => matches!(count, 3 | 6 | 9) && !matches!(next, b',' | b'.' | b'a'..=b'z'),
            _ => {
                // After a colon it counts milliseconds, and may lack its leading zeros.
                micros /= 10u32.pow(3u32.saturating_sub(count as u32));
                matches!(count, 1..=3 | 6) && !matches!(next, b':' | b'.')
            }
        };
        if !is_fraction {
            return 0;
        }
        *self = after;
        micros
    }

    /// Takes an `AM` or `PM`, and tells whether it is afternoon.
    #[inline(always)]
    fn meridiem(&mut self) -> Option<bool> {
        let mut ahead = *self;
        ahead.eat_space();
        let gap = ahead.at - self.at;
        let letter = self.peek(gap) | 0x20;
        let after = self.peek(gap + 2);
        let is_meridiem = self.peek(gap + 1) | 0x20 == b'm'
            && matches!(letter, b'a' | b'p')
            && !(after.is_ascii_alphanumeric() || matches!(after, b'-' | b'_' | b'='));
        is_meridiem.then(|| {
            self.at += gap + 2;
            letter == b'p'
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    pub hour: u8,
    pub minute: u8,
    /// Into the minute.
    pub micros: u32,
    pub has_seconds: bool,
    /// Whether minutes and seconds have two digits each.
    pub is_padded: bool,
}

impl Clock {
    #[inline(always)]
    pub fn new(hour: u32, minute: u32, second: u32, fraction: u32) -> Option<Self> {
        (hour < 24 && minute < 60 && second <= 60).then(|| Self {
            hour: hour as u8,
            minute: minute as u8,
            // A leap second counts as the second before it.
            micros: second.min(59) * 1_000_000 + fraction,
            has_seconds: true,
            is_padded: true,
        })
    }

    /// Reads what follows the hour and its colon.
    #[inline(always)]
    pub fn after_hour(hour: u32, cursor: &mut Cursor<'_>) -> Option<Self> {
        let (minute, minute_digits) = cursor.digits(2);
        let has_seconds = cursor.peek(1).is_ascii_digit() && cursor.eat(b':');
        let (second, second_digits) = if has_seconds { cursor.digits(2) } else { (0, 2) };
        if minute_digits == 0 || cursor.peek(0).is_ascii_digit() {
            return None;
        }
        let fraction = if has_seconds { cursor.fraction() } else { 0 };
        let meridiem = if hour <= 12 { cursor.meridiem() } else { None };
        let hour = meridiem.map_or(hour, |is_afternoon| hour % 12 + 12 * u32::from(is_afternoon));
        let clock = Self::new(hour, minute as u32, second as u32, fraction)?;
        Some(Self { has_seconds, is_padded: minute_digits + second_digits == 4, ..clock })
    }

    /// Reads `HHMMSS`, or the same with dots or dashes between the parts.
    pub fn without_colons(cursor: &mut Cursor<'_>) -> Option<Self> {
        let hour = cursor.exactly(2)?;
        let mark = Some(cursor.peek(0)).filter(|mark| matches!(mark, b'.' | b'-'));
        let mut part = || mark.is_none_or(|mark| cursor.eat(mark)).then(|| cursor.exactly(2))?;
        let (minute, second) = (part()?, part()?);
        let mut ahead = *cursor;
        let fraction = match ahead.digits(7).1 {
            0 => cursor.fraction(),
            3 | 6 if mark.is_none() => cursor.decimals(),
            _ => return None,
        };
        Self::new(hour, minute, second, fraction)
    }
}
