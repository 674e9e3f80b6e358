//! Users' regular expressions: PCRE2, as in Splunk, with a bound on the work for one text.

mod matches;
mod pcre;
mod replace;
mod sed;
#[cfg(test)]
mod tests;

pub use matches::{Captures, Matches};
use pcre::{Code, MatchState};
pub use replace::Replacement;
pub use sed::Sed;

use crate::value::MAX_VALUE_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegexError {
    #[error("invalid regex: {reason}, at offset {offset}")]
    Invalid { reason: String, offset: usize },
    #[error("invalid sed expression: {0}")]
    InvalidSed(&'static str),
    #[error("the replacement refers to group {0}, which the regex does not have")]
    NoSuchGroup(usize),
    #[error(
        "the regex \"{pattern}\" ran past its match limit on a text of {text_bytes} bytes; \
         it backtracks too much, so anchor it or avoid nested and adjacent repeats such as (a+)+ and .*.*"
    )]
    Runaway { pattern: String, text_bytes: usize },
    #[error("the regex \"{pattern}\" failed on a text of {text_bytes} bytes: {reason}")]
    Failed { pattern: String, text_bytes: usize, reason: String },
    #[error(
        "the result of a replacement is larger than the limit of {MAX_VALUE_BYTES} bytes for one value"
    )]
    TooLarge,
}

/// A compiled pattern, which threads share. `.` and classes take whole characters of UTF-8 text,
/// and single bytes of any other text. `\d`, `\w` and `\s` are ASCII.
#[derive(Debug)]
pub struct Regex {
    pattern: String,
    utf8: Code,
    /// Faster on ASCII text, and lets `.` pass invalid UTF-8. Only an ASCII pattern has it.
    bytes: Option<Code>,
    names: Vec<(String, usize)>,
    /// Whether a search can be cut into several calls: `\G` and verbs see where a call began.
    resumable: bool,
}

/// One worker's memory for matching, good for any number of regexes.
#[derive(Debug, Default)]
pub struct RegexScratch(Option<MatchState>);

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        let utf8 = Code::new(pattern, true)?;
        Ok(Self {
            pattern: pattern.to_owned(),
            bytes: pattern.is_ascii().then(|| Code::new(pattern, false).ok()).flatten(),
            names: utf8.names(),
            resumable: !["\\G", "(*COMMIT", "(*SKIP"].iter().any(|item| pattern.contains(item)),
            utf8,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// The name and number of each named group, from left to right.
    pub fn names(&self) -> &[(String, usize)] {
        &self.names
    }

    #[inline]
    pub fn is_match(&self, text: &[u8], scratch: &mut RegexScratch) -> Result<bool, RegexError> {
        Ok(self.captures(text, scratch)?.is_some())
    }

    /// The first match.
    #[inline]
    pub fn captures<'t, 's>(
        &'s self,
        text: &'t [u8],
        scratch: &'s mut RegexScratch,
    ) -> Result<Option<Captures<'t, 's>>, RegexError> {
        self.matches(text, scratch).into_first()
    }

    /// Every match, from left to right.
    #[inline]
    pub fn matches<'t, 's>(
        &'s self,
        text: &'t [u8],
        scratch: &'s mut RegexScratch,
    ) -> Matches<'t, 's> {
        Matches::new(self, text, scratch)
    }
}
