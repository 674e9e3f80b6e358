//! The `printf` function.

use super::text::prefix_bytes;
use crate::eval::call::{Call, Halt, Outcome, check_size};
use crate::eval::pattern::{Pattern, PatternKind};
use crate::value::{Value, characters};

/// A double has no digits beyond this.
const MAX_DECIMALS: usize = 1100;

#[derive(Debug)]
pub(in crate::eval) struct Printf(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Conversion(Conversion),
}

#[derive(Debug)]
struct Conversion {
    flags: String,
    width: Option<Size>,
    precision: Option<Size>,
    letter: char,
}

#[derive(Clone, Copy, Debug)]
enum Size {
    Fixed(i64),
    /// `*`
    FromArgument,
}

impl Printf {
    pub(in crate::eval) fn new(mut format: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((text, spec)) = format.split_once('%') {
            pieces.push(Piece::Text(text.to_owned()));
            let (flags, rest) =
                spec.split_at(spec.find(|c| !"-+ 0#'".contains(c)).unwrap_or(spec.len()));
            let (width, rest) = size(rest);
            let (precision, rest) = rest.strip_prefix('.').map_or((None, rest), |rest| {
                let (precision, rest) = size(rest);
                (precision.or(Some(Size::Fixed(0))), rest)
            });
            let mut rest = rest.trim_start_matches('l').chars();
            pieces.push(match rest.next() {
                Some('%') => Piece::Text("%".to_owned()),
                Some(letter) if "szcdiuxXofFeEgG".contains(letter) => {
                    Piece::Conversion(Conversion {
                        flags: flags.to_owned(),
                        width,
                        precision,
                        letter,
                    })
                }
                other => {
                    let letter = other.map(String::from).unwrap_or_default();
                    return Err(format!(
                        "printf() has no conversion '%{letter}'; for a percent sign write %%"
                    ));
                }
            });
            format = rest.as_str();
        }
        pieces.push(Piece::Text(format.to_owned()));
        Ok(Self(pieces))
    }
}

fn size(text: &str) -> (Option<Size>, &str) {
    if let Some(rest) = text.strip_prefix('*') {
        return (Some(Size::FromArgument), rest);
    }
    let (digits, rest) = split_digits(text);
    ((!digits.is_empty()).then(|| Size::Fixed(digits.parse().unwrap_or(i64::MAX))), rest)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

pub(super) fn printf<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let Pattern::Printf(Printf(pieces)) = &*call.pattern(0, PatternKind::Printf)? else {
        return Err(Halt::Null);
    };
    let mut out = Vec::new();
    let mut next = 1;
    for piece in pieces {
        match piece {
            Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
            Piece::Conversion(conversion) => {
                let mut resolve = |size| match size {
                    Size::Fixed(size) => Ok(size),
                    Size::FromArgument => {
                        next += 1;
                        call.integer(next - 1)
                    }
                };
                let width = conversion.width.map(&mut resolve).transpose()?.unwrap_or(0);
                let precision = conversion
                    .precision
                    .map(&mut resolve)
                    .transpose()?
                    .and_then(|size| size.try_into().ok());
                conversion.write(&call.value(next)?, width, precision, &mut out)?;
                next += 1;
            }
        }
    }
    Ok(Value::text(out))
}

impl Conversion {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(
        &self,
        value: &Value,
        width: i64,
        precision: Option<usize>,
        out: &mut Vec<u8>,
    ) -> Result<(), Halt> {
        let (prefix, body) = self.render(value, precision).ok_or(Halt::Null)?;
        let wanted = usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX);
        let padding = wanted.saturating_sub(prefix.len() + characters(&body).count());
        check_size(padding.saturating_add(out.len() + body.len()))?;
        let (before, zeros, after) = match () {
            () if self.has('-') || width < 0 => (0, 0, padding),
            () if self.has('0') && !"szc".contains(self.letter) => (0, padding, 0),
            () => (padding, 0, 0),
        };
        out.resize(out.len() + before, b' ');
        out.extend_from_slice(prefix.as_bytes());
        out.resize(out.len() + zeros, b'0');
        out.extend_from_slice(&body);
        out.resize(out.len() + after, b' ');
        Ok(())
    }

    /// What goes before any zeros of padding, and what after.
    fn render(&self, value: &Value, precision: Option<usize>) -> Option<(&'static str, Vec<u8>)> {
        match (self.letter, value.as_number()) {
            ('c', Some(code)) => Some(("", char::from_u32(code as u32)?.to_string().into_bytes())),
            ('s' | 'z' | 'c', _) => {
                let text = value.as_text()?;
                let count = if self.letter == 'c' { 1 } else { precision.unwrap_or(usize::MAX) };
                Some(("", text[..prefix_bytes(&text, count)].to_vec()))
            }
            (_, number) => {
                let (prefix, digits) =
                    self.number(number?, precision.map(|precision| precision.min(MAX_DECIMALS)));
                let digits = if self.has('\'') && "diufFgG".contains(self.letter) {
                    group_thousands(&digits)
                } else {
                    digits
                };
                Some((
                    prefix,
                    if self.letter.is_uppercase() { digits.to_uppercase() } else { digits }
                        .into_bytes(),
                ))
            }
        }
    }

    fn number(&self, number: f64, precision: Option<usize>) -> (&'static str, String) {
        let sign = |negative| match negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        };
        let base_prefix = |prefix| if self.has('#') { prefix } else { "" };
        let (size, bits) = (number.abs(), number as i128 as u64);
        let (least, decimals) = (precision.unwrap_or(1), precision.unwrap_or(6));
        match self.letter {
            'd' | 'i' => (sign(number <= -1.0), format!("{:0least$.0}", size.trunc())),
            'u' => ("", format!("{bits:0least$}")),
            'o' => (base_prefix("0"), format!("{bits:0least$o}")),
            'x' | 'X' => (
                base_prefix(if self.letter == 'x' { "0x" } else { "0X" }),
                format!("{bits:0least$x}"),
            ),
            'f' | 'F' => (sign(number < 0.0), format!("{size:.decimals$}")),
            'e' | 'E' => {
                let (mantissa, exponent) = scientific(size, decimals);
                (sign(number < 0.0), format!("{mantissa}e{exponent:+03}"))
            }
            _ => (sign(number < 0.0), general(size, decimals.max(1))),
        }
    }
}

fn scientific(size: f64, decimals: usize) -> (String, i64) {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// `%g`: so many significant digits, less trailing zeros.
fn general(size: f64, digits: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
            .to_owned()
    };
    let (mantissa, exponent) = scientific(size, digits - 1);
    match usize::try_from(digits as i64 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trim(&format!("{size:.decimals$}")),
        _ => format!("{}e{exponent:+03}", trim(&mantissa)),
    }
}

/// Puts commas into the digits that start the text.
pub(super) fn group_thousands(number: &str) -> String {
    let (whole, rest) = split_digits(number);
    let mut grouped = String::new();
    for (position, digit) in whole.char_indices() {
        if position > 0 && (whole.len() - position).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped + rest
}
