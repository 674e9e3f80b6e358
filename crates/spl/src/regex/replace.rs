//! Replaces matches.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::{Regex, RegexError, RegexScratch};
use crate::value::MAX_VALUE_BYTES;

/// What takes the place of a match: `\1` to `\9` are groups, `\0` the whole match, `\\` a backslash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// Each is some text, then perhaps a group.
    pieces: Vec<(Vec<u8>, Option<usize>)>,
}

impl Replacement {
    pub fn new(template: &[u8]) -> Self {
        let mut pieces = Vec::new();
        let mut text = Vec::new();
        let mut bytes = template.iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            match bytes.next_if(|next| byte == b'\\' && matches!(next, b'0'..=b'9' | b'\\')) {
                Some(digit @ b'0'..=b'9') => {
                    pieces.push((std::mem::take(&mut text), Some(usize::from(digit - b'0'))))
                }
                _ => text.push(byte),
            }
        }
        pieces.push((text, None));
        Self { pieces }
    }

    /// Fails if it refers to a group that the regex lacks, which would always be empty.
    pub fn check_groups(&self, regex: &Regex) -> Result<(), RegexError> {
        let missing = self
            .pieces
            .iter()
            .filter_map(|(_, group)| *group)
            .find(|&group| group >= regex.utf8.groups());
        missing.map_or(Ok(()), |group| Err(RegexError::NoSuchGroup(group)))
    }
}

impl Regex {
    /// Replaces the matches whose numbers, counted from 1, are in `which`. Borrows if there are none.
    pub fn replace<'t>(
        &self,
        text: &'t [u8],
        replacement: &Replacement,
        which: RangeInclusive<usize>,
        scratch: &mut RegexScratch,
    ) -> Result<Cow<'t, [u8]>, RegexError> {
        let mut matches = self.matches(text, scratch);
        let mut replaced = None;
        let mut copied = 0;
        for number in 1..=*which.end() {
            let Some(captures) = matches.next_match()? else { break };
            let Some(found) = captures.range(0).filter(|_| which.contains(&number)) else {
                continue;
            };
            let out = replaced.get_or_insert_with(|| Vec::with_capacity(text.len()));
            append(out, text.get(copied..found.start).unwrap_or_default())?;
            for (literal, group) in &replacement.pieces {
                append(out, literal)?;
                append(out, group.and_then(|group| captures.get(group)).unwrap_or_default())?;
            }
            copied = found.end;
        }
        let Some(mut out) = replaced else { return Ok(Cow::Borrowed(text)) };
        append(&mut out, &text[copied..])?;
        Ok(Cow::Owned(out))
    }
}

pub(super) fn append(out: &mut Vec<u8>, text: &[u8]) -> Result<(), RegexError> {
    if out.len() + text.len() > MAX_VALUE_BYTES {
        return Err(RegexError::TooLarge);
    }
    out.extend_from_slice(text);
    Ok(())
}
