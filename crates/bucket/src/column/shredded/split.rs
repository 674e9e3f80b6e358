//! Finds the slots of one value.

use skidway_event::token::CUTS;
use skidway_event::words::{self, SEPARATORS, Word};
use skidway_event::{ByteSet, Marks, Span, json};

use crate::column::{Level, TextMarks};
use crate::limits::MAX_WORDS;

const SEGMENT_CUTS: ByteSet = ByteSet::of(b"/?&=[]():\\");

/// What a slot looks like. Slots that look alike go to one column, which then has one form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Look {
    /// Letters, with at most one digit: likely from a small vocabulary.
    Name,
    Digits,
    Mixed,
    Quoted,
    /// A value in JSON, or of an unquoted pair: its name picks its column.
    Value,
    Line,
    /// The rest of a long or multi-line value.
    Tail,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub span: Span,
    /// The key of a pair, or an empty span.
    pub key: Span,
    pub look: Look,
}

impl Cut {
    #[inline(always)]
    fn new(span: Span, look: Look) -> Self {
        Self { span, key: Span::default(), look }
    }
}

impl Level {
    /// The bytes that this level cuts at.
    pub(super) fn cuts(self) -> &'static ByteSet {
        match self {
            Self::Events | Self::Words => &SEPARATORS,
            Self::Segments => &SEGMENT_CUTS,
            Self::Lines => &const { ByteSet::of(b"\n") },
            Self::Runs | Self::Leaf => &CUTS,
        }
    }
}

/// Returns false at an unclosed string.
#[inline]
pub(super) fn split_json(
    text: &[u8],
    marks: &TextMarks<'_>,
    span: Span,
    cuts: &mut Vec<Cut>,
) -> bool {
    cuts.clear();
    json::split(text, marks.string_stops(), span, |value| cuts.push(Cut::new(value, Look::Value)))
}

#[inline]
pub(super) fn split_words(text: &[u8], marks: &TextMarks<'_>, span: Span, cuts: &mut Vec<Cut>) {
    cuts.clear();
    let digits = marks.digits();
    let found = |Word { span, key, is_quoted }| match (is_quoted, key.is_empty()) {
        (true, _) => cuts.push(Cut { span, key, look: Look::Quoted }),
        (false, false) => cuts.push(Cut { span, key, look: Look::Value }),
        (false, true) => push_joined(text, digits, span, b" ", cuts),
    };
    let mut separators = 0;
    let stop_after = |separator| {
        separators += 1;
        separator == b'\n' || separators >= MAX_WORDS
    };
    if let Some(tail) = words::split(text, marks.for_words(), span, found, stop_after) {
        cuts.push(Cut::new(Span::new(tail, span.end as usize), Look::Tail));
    }
}

pub(super) fn split_lines(text: &[u8], span: Span, cuts: &mut Vec<Cut>) {
    cuts.clear();
    let mut start = span.start as usize;
    for end in memchr::memchr_iter(b'\n', span.of(text)).chain([span.len()]) {
        cuts.push(Cut::new(Span::new(start, span.start as usize + end), Look::Line));
        start = span.start as usize + end + 1;
    }
}

/// Cuts at the level's punctuation.
#[inline]
pub(super) fn split_runs(
    text: &[u8],
    marks: &TextMarks<'_>,
    level: Level,
    span: Span,
    cuts: &mut Vec<Cut>,
) {
    cuts.clear();
    let (breakers, digits, cut_at) = (marks.breakers(), marks.digits(), level.cuts());
    let joiners: &[u8] = if level == Level::Segments { b"/\\" } else { b"._-" };
    let (mut start, end) = (span.start as usize, span.end as usize);
    while start < end {
        let mut stop = breakers.next(start, end);
        while stop < end && !cut_at.contains(text[stop]) {
            stop = breakers.next(stop + 1, end);
        }
        if stop > start {
            push_joined(text, digits, Span::new(start, stop), joiners, cuts);
        }
        start = stop + 1;
    }
}

/// Names in a row tend to vary together, as in a sentence or a route, so they share a slot.
#[inline(always)]
fn push_joined(text: &[u8], digits: &Marks, span: Span, joiners: &[u8], cuts: &mut Vec<Cut>) {
    let look = look_of(text, digits, span);
    match cuts.last_mut() {
        Some(last)
            if (look, last.look) == (Look::Name, Look::Name)
                && last.span.end + 1 == span.start
                && joiners.iter().any(|&joiner| joiner == text[last.span.end as usize]) =>
        {
            last.span.end = span.end;
        }
        _ => cuts.push(Cut::new(span, look)),
    }
}

#[inline(always)]
pub(super) fn look_of(text: &[u8], digits: &Marks, span: Span) -> Look {
    let count = digits.count(span);
    match span.of(text).first() {
        Some(first) if count <= 1 && (first.is_ascii_alphabetic() || !first.is_ascii()) => {
            Look::Name
        }
        Some(_) if count == span.len() => Look::Digits,
        _ => Look::Mixed,
    }
}
