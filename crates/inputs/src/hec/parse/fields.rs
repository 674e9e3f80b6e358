//! Indexed fields, which are kept as the text of a flat JSON object.

use skidway_event::json::write_string;

use super::scanner::{ScanError, Scanner, Value};
use crate::hec::reply::{Code, Reply};

/// An envelope's `fields`, checked to be flat.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields<'a> {
    /// The object as it was sent; empty if it has no members.
    pub text: &'a [u8],
    pub has_metric: bool,
}

impl<'a> Fields<'a> {
    pub fn read(scanner: &mut Scanner<'a>) -> Result<Self, Reply> {
        let start = scanner.position();
        if !scanner.eat(b'{') {
            return match scanner.value()? {
                Value::Other(b"null") => Ok(Self::default()),
                _ => Err(Code::InvalidFields.noting("fields is not an object")),
            };
        }
        if scanner.eat(b'}') {
            return Ok(Self::default());
        }
        let (mut has_name, mut has_value, mut has_both_in_one) = (false, false, false);
        loop {
            let name = scanner.key()?.text;
            has_name |= name == b"metric_name";
            has_value |= name == b"_value";
            has_both_in_one |= name.starts_with(b"metric_name:");
            if !is_flat(scanner.value()?)? {
                return Err(Code::InvalidFields.noting("fields holds a nested object or array"));
            }
            if !scanner.has_more(b'}')? {
                let has_metric = has_both_in_one || (has_name && has_value);
                return Ok(Self { text: scanner.since(start), has_metric });
            }
        }
    }

    /// These fields and those in `extra`, which [`add_extra`] built, as one object.
    #[inline]
    pub fn with(self, extra: &'a mut Vec<u8>) -> &'a [u8] {
        if extra.is_empty() {
            return self.text;
        }
        match self.text.strip_prefix(b"{") {
            Some(members) => {
                extra.push(b',');
                extra.extend_from_slice(members);
            }
            None => extra.push(b'}'),
        }
        extra
    }
}

/// Adds a member to the unclosed object in `extra`. A nested value becomes a string of its text.
pub fn add_extra(extra: &mut Vec<u8>, name: &[u8], value: Value<'_>) -> Result<(), ScanError> {
    extra.push(if extra.is_empty() { b'{' } else { b',' });
    let mut write = |parts: &[&[u8]]| parts.iter().for_each(|part| extra.extend_from_slice(part));
    write(&[b"\"", name, b"\":"]);
    match value {
        Value::String(quoted) => write(&[b"\"", quoted.text, b"\""]),
        Value::Other(text) if is_flat(value)? => write(&[text]),
        Value::Other(text) => write_string(text, extra),
    }
    Ok(())
}

/// Whether this is a scalar or an array of scalars.
fn is_flat(value: Value<'_>) -> Result<bool, ScanError> {
    let items = match value {
        Value::Other([b'{', ..]) => return Ok(false),
        Value::Other([b'[', items @ ..]) => items,
        _ => return Ok(true),
    };
    let mut scanner = Scanner::new(items);
    while !scanner.eat(b']') {
        if matches!(scanner.peek(), Some(b'{' | b'[')) {
            return Ok(false);
        }
        scanner.value()?;
        scanner.eat(b',');
    }
    Ok(true)
}
