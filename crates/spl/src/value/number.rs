//! Numbers to and from text.

use std::io::Write;

/// From here up, a double no longer holds every integer.
pub(crate) const EXACT_INTEGERS: f64 = 9_007_199_254_740_992.0;

/// So many digits, and the power of ten that scales them, are exact in a double.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// Reads a finite decimal number, with an optional sign, fraction and exponent, and nothing else.
#[inline]
pub fn parse_number(text: &[u8]) -> Option<f64> {
    let (negative, digits) = split_sign(text);
    if !matches!(digits.first()?, b'0'..=b'9' | b'.') {
        return None;
    }
    if digits.len() > EXACT_DIGITS {
        return parse_long(text);
    }
    let mut mantissa = 0u64;
    let mut decimals = None;
    for (position, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + u64::from(byte - b'0'),
            b'.' if decimals.is_none() && digits.len() > 1 => {
                decimals = Some(digits.len() - position - 1)
            }
            b'e' | b'E' => return parse_long(text),
            _ => return None,
        }
    }
    let size =
        decimals.map_or(mantissa as f64, |decimals| mantissa as f64 / POWERS_OF_TEN[decimals]);
    Some(if negative { -size } else { size })
}

fn parse_long(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether the text starts with a minus, and what follows its sign.
#[inline]
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Appends the shortest text that reads back as the number, less the noise of binary arithmetic:
/// `0.1 + 0.2` is written `0.3`. Only very large and very small numbers get an exponent.
pub fn write_number(number: f64, out: &mut Vec<u8>) {
    let size = number.abs();
    let integer = number as i64;
    if size < EXACT_INTEGERS && integer as f64 == number {
        return out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    }
    // Writing to a vector cannot fail.
    let _ = if (1e-9..1e21).contains(&size) {
        write!(out, "{}", denoise(number))
    } else {
        write!(out, "{number:e}")
    };
}

/// The nearest number of 12 significant digits, if that is within a few units of the last place.
/// Epoch times lie above the bound, since their last digits are microseconds.
fn denoise(number: f64) -> f64 {
    let size = number.abs();
    if size >= 1e8 {
        return number;
    }
    let scale = 10f64.powi(11 - size.log10().floor() as i32);
    let short = (number * scale).round() / scale;
    if (short - number).abs() <= size * 1e-15 { short } else { number }
}
