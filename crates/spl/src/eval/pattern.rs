//! Arguments that are small languages of their own, compiled before use.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::functions::Printf;
use crate::cidr::Cidr;
use crate::regex::{Regex, Replacement};
use crate::syntax::abridge;
use crate::time::{TimeFormat, TimeModifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum PatternKind {
    Regex,
    Like,
    Replacement,
    Cidr,
    TimeFormat,
    TimeModifier,
    Printf,
}

#[derive(Debug)]
pub(super) enum Pattern {
    Regex(Regex),
    Replacement(Replacement),
    Cidr(Cidr),
    TimeFormat(TimeFormat),
    TimeModifier(TimeModifier),
    Printf(Printf),
    /// The strings of a long `in` list.
    Set(HashSet<Vec<u8>>),
}

impl Pattern {
    /// The error is the reason, for the caller to give a place.
    pub(super) fn new(kind: PatternKind, bytes: &[u8]) -> Result<Self, String> {
        fn reason(error: impl ToString) -> String {
            error.to_string()
        }
        let text = str::from_utf8(bytes).map_err(reason)?;
        Ok(match kind {
            PatternKind::Regex => Self::Regex(Regex::new(text).map_err(reason)?),
            PatternKind::Like => Self::Regex(Regex::new(&like_to_regex(text)).map_err(reason)?),
            PatternKind::Replacement => Self::Replacement(Replacement::new(bytes)),
            PatternKind::Cidr => {
                Self::Cidr(Cidr::parse_network_or_address(bytes).ok_or_else(|| {
                    format!("'{}' is not a network, such as 10.0.0.0/8", abridge(text))
                })?)
            }
            PatternKind::TimeFormat => Self::TimeFormat(TimeFormat::new(text).map_err(reason)?),
            PatternKind::TimeModifier => {
                Self::TimeModifier(TimeModifier::parse(text).map_err(reason)?)
            }
            PatternKind::Printf => Self::Printf(Printf::new(text)?),
        })
    }
}

/// Each piece between two `%` is taken at its first place and never given back, so nothing backtracks.
fn like_to_regex(like: &str) -> String {
    let escape = |c: char| match c {
        '_' => ".".to_owned(),
        _ if c.is_ascii_punctuation() => format!("\\{c}"),
        _ => c.to_string(),
    };
    let pieces: Vec<String> =
        like.split('%').map(|piece| piece.chars().map(escape).collect()).collect();
    match pieces.as_slice() {
        [first, only, last] if first.is_empty() && last.is_empty() => format!("(?s){only}"),
        [first, middle @ .., last] => {
            let middle: String = middle.iter().map(|piece| format!("(?>.*?{piece})")).collect();
            let end = if last.is_empty() { String::new() } else { format!(".*{last}\\z") };
            format!("(?s)\\A{first}{middle}{end}")
        }
        _ => format!("(?s)\\A{}\\z", pieces.concat()),
    }
}

/// Patterns that come from fields, which tend to repeat.
#[derive(Debug, Default)]
pub(super) struct PatternCache(HashMap<PatternKind, PatternsByText>);

type PatternsByText = HashMap<Vec<u8>, Option<Arc<Pattern>>>;

impl PatternCache {
    const MAX_PATTERNS: usize = 256;
    const MAX_PATTERN_BYTES: usize = 4096;

    /// `None` if the text is no such pattern.
    pub(super) fn get(&mut self, kind: PatternKind, text: &[u8]) -> Option<Arc<Pattern>> {
        let known = self.0.entry(kind).or_default();
        if let Some(pattern) = known.get(text) {
            return pattern.clone();
        }
        let pattern = Pattern::new(kind, text).ok().map(Arc::new);
        if known.len() == Self::MAX_PATTERNS {
            known.clear();
        }
        if text.len() <= Self::MAX_PATTERN_BYTES {
            known.insert(text.to_vec(), pattern.clone());
        }
        pattern
    }
}
