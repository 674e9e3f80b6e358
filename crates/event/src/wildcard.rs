//! A pattern for a whole value or name, in which `*` stands for any text.

use memchr::memmem;

use crate::Case;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wildcard {
    /// The texts around the wildcards: one more than there are wildcards.
    literals: Vec<Vec<u8>>,
    case: Case,
}

impl Wildcard {
    pub fn new(pattern: &[u8], case: Case) -> Self {
        let scratch = &mut Vec::new();
        let literals = case.apply(pattern, scratch).split(|&byte| byte == b'*');
        Self { literals: literals.map(<[u8]>::to_vec).collect(), case }
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.matches_folded(self.case.apply(text, &mut Vec::new()))
    }

    /// As [`Self::matches`], for a text that [`Case::apply`] has prepared.
    pub fn matches_folded(&self, text: &[u8]) -> bool {
        let [first, middle @ .., last] = self.literals.as_slice() else {
            return self.literals.iter().all(|only| only == text);
        };
        let inner =
            text.strip_prefix(first.as_slice()).and_then(|rest| rest.strip_suffix(last.as_slice()));
        let skip_past = |rest, literal: &Vec<u8>| {
            memmem::find(rest, literal)
                .and_then(|offset| <[u8]>::get(rest, offset + literal.len()..))
        };
        inner.and_then(|inner| middle.iter().try_fold(inner, skip_past)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_text_must_match() {
        let cases = [
            ("web", "WEB", true),
            ("web", "web1", false),
            ("web*", "web", true),
            ("*", "", true),
            ("a*a", "a", false),
            ("a*b*c", "a c b c", true),
            ("a*b*c", "a c b", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(
                Wildcard::new(pattern.as_bytes(), Case::Ignore).matches(text.as_bytes()),
                expected,
                "{pattern}"
            );
        }
        assert!(!Wildcard::new(b"Web*", Case::Exact).matches(b"web1"));
    }
}
