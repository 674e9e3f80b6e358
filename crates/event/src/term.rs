//! A search term or phrase, and whether an event's text holds it.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::Texts;
use crate::token::{self, BREAKERS, MAJOR_BREAKERS, ends_with_escape, escape_at_start};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Ignore,
    Exact,
}

impl Case {
    /// `text` as it is compared: folded into `scratch`, or untouched.
    #[inline]
    pub fn apply<'a>(self, text: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        match self {
            Self::Exact => text,
            Self::Ignore => {
                token::fold(text, scratch);
                scratch
            }
        }
    }
}

/// Text that must start and end on token boundaries, with `*` as a wildcard.
#[derive(Clone, Debug)]
pub struct Term {
    pattern: Vec<u8>,
    case: Case,
    /// The texts between wildcards, none empty.
    literals: Vec<Finder<'static>>,
    starts: Edge,
    ends: Edge,
    /// A wildcard in a phrase matches anything; elsewhere it stops at a major breaker.
    is_phrase: bool,
}

/// What must lie next to an end of the term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Edge {
    Anything,
    Breaker,
    MajorBreaker,
}

impl Term {
    pub fn new(pattern: &[u8], case: Case) -> Self {
        let pattern = case.apply(pattern, &mut Vec::new()).to_vec();
        let literals = pattern.split(|&byte| byte == b'*').filter(|literal| !literal.is_empty());
        let edge = |byte: Option<&u8>| match byte {
            Some(&byte) if !BREAKERS.contains(byte) => Edge::Breaker,
            _ => Edge::Anything,
        };
        Self {
            case,
            literals: literals.map(|literal| Finder::new(literal).into_owned()).collect(),
            starts: edge(pattern.first()),
            ends: if ends_with_escape(&pattern) { Edge::Anything } else { edge(pattern.last()) },
            is_phrase: pattern.iter().any(|&byte| byte != b'*' && MAJOR_BREAKERS.contains(byte)),
            pattern,
        }
    }

    /// `TERM(pattern)`: a single token, or all that lies between two major breakers.
    pub fn whole(pattern: &[u8], case: Case) -> Self {
        let mut term = Self::new(pattern, case);
        if pattern.iter().any(|&byte| byte != b'*' && BREAKERS.contains(byte)) {
            let edge = |byte| if byte == Some(&b'*') { Edge::Anything } else { Edge::MajorBreaker };
            (term.starts, term.ends) = (edge(pattern.first()), edge(pattern.last()));
        }
        term
    }

    /// The pattern, in lower case unless its case matters.
    pub fn pattern(&self) -> &[u8] {
        &self.pattern
    }

    pub fn case(&self) -> Case {
        self.case
    }

    /// Whether a wildcard stands between two of its texts.
    pub fn has_gap(&self) -> bool {
        self.literals.len() > 1
    }

    /// Whether it matters which kind of breaker lies beside the term.
    pub fn needs_major_breakers(&self) -> bool {
        self.starts == Edge::MajorBreaker || self.ends == Edge::MajorBreaker
    }

    /// Tokens that every matching text holds.
    pub fn tokens(&self) -> impl Iterator<Item = &[u8]> {
        let is_wild =
            |place: Option<usize>| place.and_then(|place| self.pattern.get(place)) == Some(&b'*');
        let is_whole = move |token: &Range<usize>| {
            !is_wild(token.start.checked_sub(1)) && !is_wild(Some(token.end))
        };
        token::ranges(&self.pattern).into_iter().filter(is_whole).map(|token| &self.pattern[token])
    }

    pub fn matches(&self, text: &[u8], scratch: &mut Vec<u8>) -> bool {
        self.matches_folded(self.case.apply(text, scratch))
    }

    /// Which of the texts match, or `None` if none does. Faster than asking of each.
    pub fn find_in(&self, texts: &Texts, scratch: &mut Vec<u8>) -> Option<Vec<bool>> {
        let Some(longest) = self.literals.iter().max_by_key(|literal| literal.needle().len())
        else {
            return Some(vec![true; texts.len()]);
        };
        let (all, bounds) = (self.case.apply(texts.bytes(), scratch), texts.bounds());
        let mut hits = None;
        let mut row = 0;
        while let Some(offset) = longest.find(&all[bounds[row]..]) {
            let place = bounds[row] + offset;
            row += bounds[row + 1..].iter().take_while(|&&end| end <= place).count();
            if self.matches_folded(&all[bounds[row]..bounds[row + 1]]) {
                hits.get_or_insert_with(|| vec![false; texts.len()])[row] = true;
            }
            row += 1;
        }
        hits
    }

    fn matches_folded(&self, text: &[u8]) -> bool {
        let Some((first, others)) = self.literals.split_first() else { return true };
        let mut from = 0;
        while let Some(start) =
            find_where(first, text, from..text.len(), |at| self.may_start(text, at))
        {
            let mut end = start + first.needle().len();
            let Some((last, middle)) = others.split_last() else {
                if self.may_end(text, end) {
                    return true;
                }
                from = start + 1;
                continue;
            };
            // Within one stretch the earliest start leaves the most room, so it alone is tried.
            let stretch = text[end..]
                .iter()
                .take_while(|&&byte| self.is_phrase || !MAJOR_BREAKERS.contains(byte));
            let limit = end + stretch.count();
            let middle_fits = middle.iter().all(|literal| {
                let found = literal.find(&text[end..limit]);
                found.inspect(|offset| end += offset + literal.needle().len()).is_some()
            });
            let ends_well = |at| self.may_end(text, at + last.needle().len());
            if middle_fits && find_where(last, text, end..limit, ends_well).is_some() {
                return true;
            }
            from = limit;
        }
        false
    }

    fn may_start(&self, text: &[u8], at: usize) -> bool {
        let (before, Some(&previous)) = (&text[..at], text[..at].last()) else { return true };
        match self.starts {
            Edge::Anything => true,
            _ if ends_with_escape(before) => true,
            Edge::Breaker => {
                BREAKERS.contains(previous) && escape_at_start(&text[at - 1..]).is_none()
            }
            Edge::MajorBreaker => MAJOR_BREAKERS.contains(previous) || before.ends_with(b"--"),
        }
    }

    fn may_end(&self, text: &[u8], at: usize) -> bool {
        let (after, Some(&next)) = (&text[at..], text.get(at)) else { return true };
        match self.ends {
            Edge::Anything => true,
            Edge::Breaker => BREAKERS.contains(next),
            Edge::MajorBreaker => {
                MAJOR_BREAKERS.contains(next)
                    || after.starts_with(b"--")
                    || escape_at_start(after).is_some()
            }
        }
    }
}

/// The first place in `within` where `literal` stands and `accept` agrees.
fn find_where(
    literal: &Finder<'_>,
    text: &[u8],
    mut within: Range<usize>,
    accept: impl Fn(usize) -> bool,
) -> Option<usize> {
    loop {
        let place = within.start + literal.find(&text[within.clone()])?;
        if accept(place) {
            return Some(place);
        }
        within.start = place + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(term: &Term, matching: &[&str], missing: &[&str]) {
        let texts: Texts = matching.iter().chain(missing).collect();
        let expected: Vec<bool> = (0..texts.len()).map(|row| row < matching.len()).collect();
        let scratch = &mut Vec::new();
        let each: Vec<bool> = texts.iter().map(|text| term.matches(text, scratch)).collect();
        let name = term.pattern().escape_ascii();
        assert_eq!(each, expected, "{name}");
        assert_eq!(term.find_in(&texts, scratch), Some(expected), "{name}");
    }

    #[test]
    fn terms_follow_splunks_rules() {
        let cases: [(&str, &[&str], &[&str]); 13] = [
            (
                "error",
                &["ERROR", "error_code", "a.error", "a%20error", "errors error"],
                &["errors", "myerror", ""],
            ),
            ("err*", &["errno", "x_error", "err"], &["stderr"]),
            ("*err*", &["stderr"], &["er r"]),
            ("*err", &["stderr."], &["errno"]),
            (
                "10.0.0.1",
                &["ip=10.0.0.1", "10.0.0.1:80"],
                &["1.0.0.10", "10.0.0.12 1", "110.0.0.1"],
            ),
            ("a phrase", &["is A Phrase."], &["phrase a", "a  phrase", "data phrase"]),
            ("a*z", &["abc.xyz", "a b az", "azz"], &["a z", "aza"]),
            ("a*b*c", &["a1b2c"], &["acb", "ab c"]),
            ("failed * root", &["failed login for root"], &["failed root", "failed for rooted"]),
            ("20", &["a 20", "a%2020"], &["a%20 b"]),
            ("/api/", &["x/api/y"], &["/api"]),
            ("a%20", &["a%20b"], &["ba%20"]),
            ("ошибка", &["Ошибка: x"], &["ошибкам"]),
        ];
        for (pattern, matching, missing) in cases {
            check(&Term::new(pattern.as_bytes(), Case::Ignore), matching, missing);
        }
        check(&Term::new(b"Err*", Case::Exact), &["Error"], &["error"]);
        check(
            &Term::whole(b"10.0.0.1", Case::Ignore),
            &["10.0.0.1 - bob", "[10.0.0.1]"],
            &["ip=10.0.0.1", "10.0.0.1:80"],
        );
        check(&Term::whole(b"error", Case::Ignore), &["a.error"], &["errors"]);
    }

    #[test]
    fn tokens_beside_a_wildcard_are_not_promised() {
        let term = Term::new(b"*a.B%20c.d* e", Case::Ignore);
        assert_eq!(term.tokens().collect::<Vec<_>>(), [b"b", b"c", b"e"]);
    }
}
