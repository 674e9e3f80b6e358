//! Finds matches within a budget.
//!
//! PCRE2's match limit counts steps from one start position, so alone it lets a pattern spend just
//! under the limit at each of millions of positions. A short text therefore gets a limit divided
//! among its positions. A long one, or one that needs more, is searched a window of start positions
//! at a time, with a look at the clock in between.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::pcre::{Attempt, Code, MatchState, Outcome};
use super::{Regex, RegexError, RegexScratch};
use crate::syntax::abridge;

const SHORT_TEXT_BYTES: usize = 4096;
const SHORT_TEXT_STEPS: u32 = 50_000_000;
/// The steps allowed from one start position: so many, and so many more for each byte of text.
const STEPS: usize = 10_000_000;
const STEPS_PER_BYTE: usize = 20;
/// The time allowed for one text. Only slow windows count, so a great many matches are no fault.
const TIME_LIMIT: Duration = Duration::from_secs(2);
const SLOW_WINDOW: Duration = Duration::from_micros(50);
const QUICK_WINDOW_BYTES: usize = 128;

/// The groups of one match.
#[derive(Clone, Copy, Debug)]
pub struct Captures<'t, 's> {
    text: &'t [u8],
    groups: &'s [[usize; 2]],
}

impl<'t> Captures<'t, '_> {
    /// Where a group matched, if it took part. Group 0 is the whole match.
    #[inline]
    pub fn range(&self, group: usize) -> Option<Range<usize>> {
        let &[start, end] = self.groups.get(group)?;
        (start <= end && end <= self.text.len()).then_some(start..end)
    }

    #[inline]
    pub fn get(&self, group: usize) -> Option<&'t [u8]> {
        self.text.get(self.range(group)?)
    }
}

/// The matches of a regex in one text.
#[derive(Debug)]
pub struct Matches<'t, 's> {
    regex: &'s Regex,
    code: &'s Code,
    is_utf8: bool,
    text: &'t [u8],
    scratch: &'s mut RegexScratch,
    position: usize,
    after_empty_match: bool,
    spent: Duration,
}

impl<'t, 's> Matches<'t, 's> {
    #[inline]
    pub(super) fn new(regex: &'s Regex, text: &'t [u8], scratch: &'s mut RegexScratch) -> Self {
        let bytes =
            regex.bytes.as_ref().filter(|_| text.is_ascii() || str::from_utf8(text).is_err());
        let (code, is_utf8) = (bytes.unwrap_or(&regex.utf8), bytes.is_none());
        Self {
            regex,
            code,
            is_utf8,
            text,
            scratch,
            position: 0,
            after_empty_match: false,
            spent: Duration::ZERO,
        }
    }

    #[inline]
    pub fn next_match(&mut self) -> Result<Option<Captures<'t, '_>>, RegexError> {
        self.find()?;
        let captures = last_match(self.text, self.scratch);
        if let Some(found) = captures.and_then(|captures| captures.range(0)) {
            self.after_empty_match = found.is_empty();
            self.position = found.end;
        }
        Ok(captures)
    }

    #[inline]
    pub(super) fn into_first(mut self) -> Result<Option<Captures<'t, 's>>, RegexError> {
        self.find()?;
        Ok(last_match(self.text, self.scratch))
    }

    #[inline]
    fn find(&mut self) -> Result<(), RegexError> {
        let length = self.text.len();
        let mut outcome = Outcome::OverLimit;
        if length <= SHORT_TEXT_BYTES {
            outcome = self.run(self.position, length, SHORT_TEXT_STEPS / (length as u32 + 1));
        }
        if matches!(outcome, Outcome::OverLimit) {
            outcome = self.find_by_windows();
        }
        let pattern = || abridge(&self.regex.pattern);
        match outcome {
            Outcome::Match | Outcome::NoMatch => Ok(()),
            Outcome::OverLimit => {
                Err(RegexError::Runaway { pattern: pattern(), text_bytes: length })
            }
            Outcome::Failed(reason) => {
                Err(RegexError::Failed { pattern: pattern(), text_bytes: length, reason })
            }
        }
    }

    /// Slow windows double. Either each call has a fixed cost, as when `.*` runs to the end of the
    /// text, and few calls are needed; or each position is slow, and the time soon runs out.
    fn find_by_windows(&mut self) -> Outcome {
        let length = self.text.len();
        let step_limit = length
            .saturating_mul(STEPS_PER_BYTE)
            .saturating_add(STEPS)
            .try_into()
            .unwrap_or(u32::MAX);
        let mut start = self.position;
        let mut window = if self.regex.resumable { 8 } else { length + 1 };
        while self.spent < TIME_LIMIT {
            let mut end = start + window;
            while self.is_utf8 && self.text.get(end).is_some_and(|byte| byte & 0xC0 == 0x80) {
                end += 1;
            }
            let began = Instant::now();
            let outcome = self.run(start, end - 1, step_limit);
            let took = began.elapsed();
            window *= 2;
            if took < SLOW_WINDOW {
                window = window.min(QUICK_WINDOW_BYTES);
            } else {
                self.spent += took;
            }
            if end > length || !matches!(outcome, Outcome::NoMatch) {
                return outcome;
            }
            start = end;
        }
        Outcome::OverLimit
    }

    #[inline]
    fn run(&mut self, first_start: usize, last_start: usize, step_limit: u32) -> Outcome {
        let state = &mut self.scratch.0;
        if state.as_ref().is_none_or(|state| state.capacity() < self.code.groups()) {
            *state = MatchState::new(self.code.groups());
        }
        let Some(state) = state else { return Outcome::Failed("out of memory".to_owned()) };
        let skip_empty_at_first_start = self.after_empty_match && first_start == self.position;
        state.run(
            self.code,
            self.text,
            Attempt { first_start, last_start, step_limit, skip_empty_at_first_start },
        )
    }
}

#[inline]
fn last_match<'t, 's>(text: &'t [u8], scratch: &'s RegexScratch) -> Option<Captures<'t, 's>> {
    let groups = scratch.0.as_ref()?.groups();
    (!groups.is_empty()).then_some(Captures { text, groups })
}
