//! Terms and field names, prepared once per search for matching against columns.

use std::cmp::Reverse;

use skidway_event::token::CUTS;
use skidway_event::{ByteSet, Case, Term};

use crate::TokenHash;
use crate::column::digits;

/// A long phrase's further pieces would rule out no more rows than its longest do.
const MAX_PIECES: usize = 6;

/// Bytes that JSON writers do not escape. A block in which one is written as `\u00XX` is flagged,
/// and there a field's value need not show in the event's text.
const PLAIN: ByteSet =
    ByteSet::of(b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:/@= ");

pub(crate) fn escapes_plain_bytes(text: &[u8]) -> bool {
    memchr::memmem::find_iter(text, b"\\u00").any(|place| {
        let digits = text.get(place + 4..place + 6).and_then(|digits| str::from_utf8(digits).ok());
        digits
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .is_some_and(|byte| PLAIN.contains(byte))
    })
}

/// A term, with what lets a column answer for it without being decoded.
#[derive(Clone, Debug)]
pub struct Needle {
    term: Term,
    tokens: Vec<TokenHash>,
    /// What columns are asked. A value cut out of an event does not show which kind of breaker
    /// lies beside it, so this takes any.
    pub(crate) local: Term,
    /// `local` with each hex digit as `0`, to try on the outline of a column of numbers or hex.
    pub(crate) outline: Term,
    /// If the term is nothing else.
    pub(crate) digits: Option<Digits>,
    /// The breakers in it: only at one of these can a match cross from a slot to its skeleton.
    pub(crate) cuts: ByteSet,
    /// The stretches between those breakers and its wildcards, longest first. None, if that is the
    /// term itself.
    pub(crate) pieces: Vec<Needle>,
}

/// Digits, in the forms in which a column of numbers could hold them.
#[derive(Clone, Debug)]
pub(crate) struct Digits {
    pub length: usize,
    /// `None` if they have a leading zero.
    pub canonical: Option<u64>,
    pub with_leading_one: u64,
}

impl Digits {
    fn new(text: &[u8]) -> Option<Self> {
        let (integer, length) = (digits::parse(text, 0, text.len())?, text.len());
        let canonical = (length == 1 || text[0] != b'0').then_some(integer);
        Some(Self {
            length,
            canonical,
            with_leading_one: digits::with_leading_one(integer, length),
        })
    }
}

impl Needle {
    pub fn new(term: Term) -> Self {
        let (pattern, case) = (term.pattern(), term.case());
        let mut pieces = pieces_of(pattern);
        let is_one_piece = pieces.len() == 1 && pieces[0] == pattern;
        pieces.sort_by_key(|piece| Reverse(piece.len()));
        pieces.truncate(MAX_PIECES);
        let cuts: Vec<u8> =
            pattern.iter().copied().filter(|&byte| byte != b'*' && CUTS.contains(byte)).collect();
        Self {
            tokens: tokens_of(&term),
            local: Term::new(pattern, case),
            outline: Term::new(&outline_of(pattern), Case::Ignore),
            digits: Digits::new(pattern),
            cuts: ByteSet::of(&cuts),
            pieces: pieces
                .iter()
                .filter(|_| !is_one_piece)
                .map(|piece| Self::new(Term::new(piece, case)))
                .collect(),
            term,
        }
    }

    pub fn term(&self) -> &Term {
        &self.term
    }

    /// Tokens that the filter of a block with a match must hold.
    pub fn tokens(&self) -> &[TokenHash] {
        &self.tokens
    }

    /// Tokens that a block's filter must hold if a field's value there matches `pattern`, unless
    /// the block [escapes plain bytes](crate::BlockSummary::escapes_plain_bytes).
    pub fn tokens_of_value(pattern: &[u8]) -> Vec<TokenHash> {
        if !pattern.iter().all(|&byte| byte == b'*' || PLAIN.contains(byte)) {
            return Vec::new();
        }
        tokens_of(&Term::new(pattern, Case::Ignore))
    }
}

fn tokens_of(term: &Term) -> Vec<TokenHash> {
    term.tokens().filter_map(|token| TokenHash::of(token, &mut Vec::new())).collect()
}

pub(crate) fn outline_of(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte.is_ascii_hexdigit() { b'0' } else { byte }).collect()
}

/// Each piece keeps the wildcards that touch it.
fn pieces_of(pattern: &[u8]) -> Vec<&[u8]> {
    let is_wild = |place: usize| pattern.get(place) == Some(&b'*');
    let mut start = 0;
    let pieces = pattern.split(|&byte| CUTS.contains(byte)).filter_map(|piece| {
        let (first, end) = (start, start + piece.len());
        start = end + 1;
        let widened =
            first - usize::from(first > 0 && is_wild(first - 1))..end + usize::from(is_wild(end));
        (!piece.is_empty()).then(|| &pattern[widened])
    });
    pieces.collect()
}

/// The name of a field to read from columns.
#[derive(Clone, Debug)]
pub struct FieldName {
    name: Vec<u8>,
    /// Whether it matters how a number was written, as in `1.50`, or only what it is worth.
    pub as_written: bool,
    /// An event with a pair of this name holds one of these. `None` if that is not sure.
    pub(crate) signs_of_pair: Option<Vec<Needle>>,
}

impl FieldName {
    pub fn new(name: &[u8]) -> Self {
        // A cleaned key has no punctuation but `_`, which may stand for other punctuation.
        let is_clean = name.iter().all(|&byte| byte == b'_' || !byte.is_ascii_punctuation());
        let ending = name.rsplit(|&byte| byte == b'_').next().unwrap_or(name);
        let sign =
            |equals: &[u8]| Needle::new(Term::new(&[b"*", ending, equals].concat(), Case::Exact));
        let signs_of_pair = match is_clean {
            true => name.is_ascii().then(|| vec![sign(b"="), sign(b" = ")]),
            false => Some(Vec::new()),
        };
        Self { name: name.to_vec(), as_written: true, signs_of_pair }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.name
    }
}
