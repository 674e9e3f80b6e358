//! `FORMAT`: text with places for a regex's groups.

use skidway_spl::{Captures, MAX_VALUE_BYTES};

use super::RuleError;

#[derive(Debug)]
pub(super) struct Template(Vec<Piece>);

#[derive(Debug, PartialEq, Eq)]
enum Piece {
    Text(Vec<u8>),
    /// Group 0 is the destination's old value.
    Group(usize),
}

impl Template {
    /// A `$` is plain text unless a number follows it.
    pub fn new(format: &[u8]) -> Self {
        let mut parts = format.split(|&byte| byte == b'$');
        let mut pieces = Vec::from_iter(parts.next().map(|text| Piece::Text(text.to_vec())));
        for part in parts {
            let (number, text) =
                part.split_at(part.iter().take_while(|it| it.is_ascii_digit()).count());
            match String::from_utf8_lossy(number).parse() {
                Ok(group) => pieces.extend([Piece::Group(group), Piece::Text(text.to_vec())]),
                Err(_) => pieces.push(Piece::Text([b"$", part].concat())),
            }
        }
        Self(pieces)
    }

    pub fn group(group: usize) -> Self {
        Self(vec![Piece::Group(group)])
    }

    /// Makes plain text of `$n` where the regex has no such group, and tells whether there was any.
    pub fn limit_groups(&mut self, groups: usize) -> bool {
        let mut has_unknown = false;
        for piece in &mut self.0 {
            if let Piece::Group(group) = *piece
                && group > groups
            {
                (*piece, has_unknown) = (Piece::Text(format!("${group}").into_bytes()), true);
            }
        }
        has_unknown
    }

    pub fn expand(
        &self,
        captures: &Captures<'_, '_>,
        write_old_value: impl Fn(&mut Vec<u8>),
        out: &mut Vec<u8>,
    ) -> Result<(), RuleError> {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.extend_from_slice(text),
                Piece::Group(0) => write_old_value(out),
                Piece::Group(group) => {
                    out.extend_from_slice(captures.get(*group).unwrap_or_default())
                }
            }
            if out.len() > MAX_VALUE_BYTES {
                return Err(RuleError::TooLarge);
            }
        }
        Ok(())
    }
}
