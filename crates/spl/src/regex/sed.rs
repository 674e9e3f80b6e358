//! The sed expressions of `rex mode=sed`.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::{Regex, RegexError, RegexScratch, Replacement};
use crate::value::characters;

/// One or more of `s/regex/replacement/flags` and `y/from/to/`, separated by spaces or semicolons.
/// The flags are `g` for every match, a number for that match only, and `i` to ignore case.
#[derive(Debug)]
pub struct Sed {
    edits: Vec<Edit>,
}

#[derive(Debug)]
enum Edit {
    Substitute { regex: Regex, replacement: Replacement, which: RangeInclusive<usize> },
    Translate(Vec<(String, String)>),
}

impl Sed {
    pub fn new(expression: &str) -> Result<Self, RegexError> {
        let is_separator = |c: char| c.is_whitespace() || c == ';';
        let mut rest = expression.trim_start();
        let mut edits = Vec::new();
        while edits.is_empty() || !rest.is_empty() {
            let mut start = rest.chars();
            let (Some(command @ ('s' | 'y')), Some(delimiter)) =
                (start.next(), start.next().filter(is_delimiter))
            else {
                return Err(RegexError::InvalidSed("expected s/regex/replacement/ or y/from/to/"));
            };
            let (from, after) = part(start.as_str(), delimiter)?;
            let (to, after) = part(after, delimiter)?;
            let (flags, after) = after.split_at(after.find(is_separator).unwrap_or(after.len()));
            edits.push(match command {
                's' => substitution(from, &unescape(to, delimiter, "\\\\"), flags)?,
                _ => translation(
                    &unescape(from, delimiter, "\\"),
                    &unescape(to, delimiter, "\\"),
                    flags,
                )?,
            });
            rest = after.trim_start_matches(is_separator);
        }
        Ok(Self { edits })
    }

    /// Borrows if nothing changes.
    pub fn apply<'t>(
        &self,
        text: &'t [u8],
        scratch: &mut RegexScratch,
    ) -> Result<Cow<'t, [u8]>, RegexError> {
        let mut text = Cow::Borrowed(text);
        for edit in &self.edits {
            let edited = match edit {
                Edit::Substitute { regex, replacement, which } => {
                    regex.replace(&text, replacement, which.clone(), scratch)?
                }
                Edit::Translate(pairs) => translate(&text, pairs)?,
            };
            if let Cow::Owned(edited) = edited {
                text = Cow::Owned(edited);
            }
        }
        Ok(text)
    }
}

fn is_delimiter(c: &char) -> bool {
    c.is_ascii_punctuation() && *c != '\\'
}

/// The text before the next delimiter that is not escaped, and the text after it.
fn part(text: &str, delimiter: char) -> Result<(&str, &str), RegexError> {
    let mut escaped = false;
    let is_end = |c| {
        let ends = c == delimiter && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    };
    text.split_once(is_end).ok_or(RegexError::InvalidSed("a closing delimiter is missing"))
}

/// Resolves `\n`, `\r`, `\t`, `\&` and an escaped delimiter. `\\` becomes `backslash`.
fn unescape(text: &str, delimiter: char, backslash: &str) -> String {
    let mut plain = String::new();
    let mut rest = text.chars();
    while let Some(next) = rest.next() {
        match (next == '\\').then(|| rest.next()).flatten() {
            None => plain.push(next),
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some('\\') => plain.push_str(backslash),
            Some(escaped) if escaped == delimiter || escaped == '&' => plain.push(escaped),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}

fn substitution(pattern: &str, template: &str, flags: &str) -> Result<Edit, RegexError> {
    let first = match flags.trim_matches(['g', 'i', 'I']) {
        "" => Some(1),
        number => number.parse().ok().filter(|&number| number > 0),
    };
    let first = first
        .ok_or(RegexError::InvalidSed("the flags are g, i and the number of a match, from 1"))?;
    let regex = if flags.contains(['i', 'I']) {
        Regex::new(&format!("(?i){pattern}"))
    } else {
        Regex::new(pattern)
    }?;
    let replacement = Replacement::new(template.as_bytes());
    replacement.check_groups(&regex)?;
    Ok(Edit::Substitute {
        regex,
        replacement,
        which: first..=if flags.contains('g') { usize::MAX } else { first },
    })
}

fn translation(from: &str, to: &str, flags: &str) -> Result<Edit, RegexError> {
    if !flags.is_empty() || from.chars().count() != to.chars().count() {
        return Err(RegexError::InvalidSed(
            "y/from/to/ needs two lists of the same length, and takes no flags",
        ));
    }
    let mut pairs: Vec<(String, String)> =
        from.chars().zip(to.chars()).map(|(from, to)| (from.into(), to.into())).collect();
    pairs.sort();
    Ok(Edit::Translate(pairs))
}

fn translate<'t>(text: &'t [u8], pairs: &[(String, String)]) -> Result<Cow<'t, [u8]>, RegexError> {
    let mut out = Vec::with_capacity(text.len());
    for character in characters(text) {
        let pair = pairs.binary_search_by(|(from, _)| from.as_bytes().cmp(character));
        super::replace::append(
            &mut out,
            pair.map_or(character, |found| pairs[found].1.as_bytes()),
        )?;
    }
    Ok(if out == text { Cow::Borrowed(text) } else { Cow::Owned(out) })
}
