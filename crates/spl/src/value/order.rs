//! The one order of values: numbers, then IP addresses, then other text by its bytes.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::net::IpAddr;

use super::Value;
use super::number::{EXACT_INTEGERS, parse_number, split_sign};

pub fn parse_ip(text: &[u8]) -> Option<IpAddr> {
    const LONGEST: usize = "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255".len();
    let first = *text.first()?;
    if text.len() > LONGEST || !(first.is_ascii_hexdigit() || first == b':') {
        return None;
    }
    str::from_utf8(text).ok()?.parse().ok()
}

/// A value classified once, for many comparisons. The order is total.
#[derive(Clone, Debug)]
pub enum SortKey<'a> {
    /// The text, if any, tells apart long integers that share one double.
    Number(f64, Cow<'a, [u8]>),
    /// Text that starts with this number. See [`SortKey::by_leading_number`].
    Quantity(f64, Cow<'a, [u8]>),
    Ip(IpAddr),
    Text(Cow<'a, [u8]>),
    Null,
}

impl<'a> SortKey<'a> {
    /// A multivalue sorts by its first value.
    pub fn new(value: Value<'a>) -> Self {
        match value {
            Value::Number(number) => Self::Number(number, Cow::default()),
            Value::Multi(values) => values.into_iter().next().map_or(Self::Null, Self::from_text),
            other => other.into_text().map_or(Self::Null, Self::from_text),
        }
    }

    pub fn from_text(text: impl Into<Cow<'a, [u8]>>) -> Self {
        let text = text.into();
        match parse_number(&text) {
            Some(number) if number.abs() < EXACT_INTEGERS => Self::Number(number, Cow::default()),
            Some(number) => Self::Number(number, text),
            None => parse_ip(&text).map_or(Self::Text(text), Self::Ip),
        }
    }

    /// Places text such as `9ms` or `50-100` among the numbers, as the `sort` command does.
    pub fn by_leading_number(self) -> Self {
        let Self::Text(text) = self else { return self };
        let digits_end = |from: usize| {
            from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count()
        };
        let whole = digits_end(usize::from(text.starts_with(b"-")));
        let end = if text.get(whole) == Some(&b'.') { digits_end(whole + 1) } else { whole };
        match parse_number(&text[..end]) {
            Some(number) => Self::Quantity(number, text),
            None => Self::Text(text),
        }
    }

    pub fn into_owned(self) -> SortKey<'static> {
        match self {
            Self::Number(number, text) => SortKey::Number(number, Cow::Owned(text.into_owned())),
            Self::Quantity(number, text) => SortKey::Quantity(number, text.into_owned().into()),
            Self::Ip(address) => SortKey::Ip(address),
            Self::Text(text) => SortKey::Text(Cow::Owned(text.into_owned())),
            Self::Null => SortKey::Null,
        }
    }

    fn quantity(&self) -> Option<&[u8]> {
        if let Self::Quantity(_, text) = self { Some(text) } else { None }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Number(..) | Self::Quantity(..) => 0,
            Self::Ip(_) => 1,
            Self::Text(_) => 2,
            Self::Null => 3,
        }
    }
}

impl Ord for SortKey<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left, left_text), Self::Number(right, right_text)) => {
                compare_numeric((*left, left_text), (*right, right_text))
            }
            (
                Self::Number(left, _) | Self::Quantity(left, _),
                Self::Number(right, _) | Self::Quantity(right, _),
            ) => {
                let by_number = left.partial_cmp(right).unwrap_or(Ordering::Equal);
                by_number.then_with(|| self.quantity().cmp(&other.quantity()))
            }
            (Self::Ip(left), Self::Ip(right)) => left.cmp(right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for SortKey<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SortKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SortKey<'_> {}

impl Value<'_> {
    /// The order of `min` and `max`. Null comes last.
    pub fn compare(&self, other: &Value<'_>) -> Ordering {
        SortKey::new(self.borrowed()).cmp(&SortKey::new(other.borrowed()))
    }
}

/// [`Value::compare`] for two texts.
pub fn compare_text(left: &[u8], right: &[u8]) -> Ordering {
    SortKey::from_text(left).cmp(&SortKey::from_text(right))
}

/// Compares two numbers, each with the text it was read from (empty if it was computed), so that
/// integer ids too long for a double still differ.
#[inline]
pub fn compare_numeric(left: (f64, &[u8]), right: (f64, &[u8])) -> Ordering {
    let order = left.0.partial_cmp(&right.0).unwrap_or_else(|| left.0.total_cmp(&right.0));
    if order.is_ne() || left.0.abs() < EXACT_INTEGERS {
        return order;
    }
    let (left_digits, right_digits) = (integer_digits(left), integer_digits(right));
    let by_size = (left_digits.len(), left_digits).cmp(&(right_digits.len(), right_digits));
    if left.0 < 0.0 { by_size.reverse() } else { by_size }
}

fn integer_digits((number, text): (f64, &[u8])) -> Cow<'_, [u8]> {
    let (_, digits) = split_sign(text);
    match digits.iter().position(|&digit| digit != b'0') {
        Some(first) if digits.iter().all(u8::is_ascii_digit) => Cow::Borrowed(&digits[first..]),
        _ => Cow::Owned(format!("{:.0}", number.abs()).into_bytes()),
    }
}
