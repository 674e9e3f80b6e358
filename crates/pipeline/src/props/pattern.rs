//! The patterns of `[source::...]` and `[host::...]` stanzas.

use skidway_spl::{Regex, RegexError, RegexScratch};

pub(super) enum Pattern {
    Literal { text: String, ignores_case: bool },
    Regex(Regex),
}

impl Pattern {
    /// Sources are paths, in which `*` stays within a segment. Hosts ignore case.
    pub fn new(text: &str, is_host: bool) -> Result<Self, RegexError> {
        let has_wildcard = text.contains('*') || text.contains("...");
        let has_syntax = text.contains(['|', '(', '[', '?', '+', '\\']);
        if !has_wildcard && !has_syntax {
            return Ok(Self::Literal { text: text.to_owned(), ignores_case: is_host });
        }
        let (as_regex, as_text) = (translated(text), quoted(&text.replace(r"\\", r"\")));
        let flags = if is_host { "(?si)" } else { "(?s)" };
        let whole = |body: &str| Regex::new(&format!("{flags}^(?:{body})\\z"));
        // `/logs/app (old)/*` is more likely a path than a regex, so both readings match.
        let literal_end = text.find('*').into_iter().chain(text.find("...")).min();
        let plain_start = match literal_end.map(|end| text[..end].rfind('/').unwrap_or(0)) {
            Some(end) => quoted(&text[..end].replace(r"\\", r"\")) + &translated(&text[end..]),
            None => as_text,
        };
        whole(&format!("{plain_start}|{as_regex}"))
            .or_else(|_| whole(&plain_start))
            .map(Self::Regex)
    }

    /// The `priority` of a stanza that sets none.
    pub fn default_priority(text: &str) -> u32 {
        if text.contains(['*', '|']) || text.contains("...") { 0 } else { 100 }
    }

    pub fn matches(&self, value: &[u8], scratch: &mut RegexScratch) -> Result<bool, RegexError> {
        match self {
            Self::Literal { text, ignores_case: true } => {
                Ok(text.as_bytes().eq_ignore_ascii_case(value))
            }
            Self::Literal { text, .. } => Ok(text.as_bytes() == value),
            Self::Regex(regex) => regex.is_match(value, scratch),
        }
    }
}

fn translated(mut text: &str) -> String {
    let mut regex = String::new();
    while let Some(letter) = text.chars().next() {
        let (meaning, length) = match letter {
            '.' if text.starts_with("...") => (".*", 3),
            '.' => (r"\.", 1),
            '*' => (r"[^/\\]*", 1),
            '\\' => {
                let length = 1 + text[1..].chars().next().map_or(0, char::len_utf8);
                (&text[..length], length)
            }
            _ => (&text[..letter.len_utf8()], letter.len_utf8()),
        };
        regex.push_str(meaning);
        text = &text[length..];
    }
    regex
}

fn quoted(text: &str) -> String {
    let escaped = |letter: char| letter.is_ascii_punctuation().then_some('\\');
    text.chars().flat_map(|letter| escaped(letter).into_iter().chain([letter])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_values() {
        for (pattern, value, expected) in [
            ("/var/log/a.log", "/var/log/a.log", true),
            ("/var/log/a.log", "/var/log/A.log", false),
            ("/var/log/*.log", "/var/log/a.log", true),
            ("/var/log/*.log", "/var/log/a/b.log", false),
            ("/var/log/*.log", "/var/log/axlog", false),
            ("/var/log/*.log", "/var/log/a.log.1", false),
            ("....log", "/a/b/c.log", true),
            (r".../messages(.\d+)?", "/var/log/messages.2", true),
            (r".../messages(.\d+)?", "/var/log/messages-2", false),
            ("....(?<!tar.)(gz|bz2)", "/a.tar.gz", false),
            ("/app (old)/*.(log|out)", "/app (old)/a.out", true),
            ("/var/log/(web|db)/*", "/var/log/db/a", true),
            ("/a/c++/b[1].log", "/a/c++/b[1].log", true),
            ("/a/b(.log", "/a/b(.log", true),
            ("udp:514|tcp:514", "tcp:514", true),
            (r"c:\\logs\\*.txt", r"c:\logs\a.txt", true),
        ] {
            let found = Pattern::new(pattern, false).unwrap();
            let found = found.matches(value.as_bytes(), &mut RegexScratch::default());
            assert_eq!(found, Ok(expected), "{pattern} on {value}");
        }
        for pattern in ["web*", "WEB-1"] {
            let host = Pattern::new(pattern, true).unwrap();
            assert_eq!(host.matches(b"Web-1", &mut RegexScratch::default()), Ok(true));
        }
        assert!(Pattern::new(".../a(", false).is_err());
    }
}
