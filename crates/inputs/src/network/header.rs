//! The header of a syslog message: RFC 5424, RFC 3164, and what devices make of the latter.

use crate::fields::Fields;

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv",
    "ftp", "ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4",
    "local5", "local6", "local7",
];
const SEVERITIES: [&str; 8] =
    ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const MONTHS: &[u8; 36] = b"JanFebMarAprMayJunJulAugSepOctNovDec";
const MAX_TAG_BYTES: usize = 48;

/// Every part is empty where the message lacks it.
#[derive(Debug, Default)]
pub struct Header<'a> {
    priority: u8,
    /// The whole message but its `<PRI>`.
    pub text: &'a [u8],
    pub timestamp: &'a [u8],
    pub host: &'a [u8],
    app: &'a [u8],
    process: &'a [u8],
    message_id: &'a [u8],
    /// From the structured data to the message's end.
    structured: &'a [u8],
}

/// A valid `<PRI>`, and what follows it.
pub fn priority(message: &[u8]) -> Option<(u8, &[u8])> {
    let rest = message.strip_prefix(b"<")?;
    let end = rest.iter().take(4).position(|&byte| byte == b'>')?;
    let digits = Some(&rest[..end]).filter(|digits| is_number(digits))?;
    let priority: u8 = str::from_utf8(digits).ok()?.parse().ok()?;
    (usize::from(priority / 8) < FACILITIES.len()).then(|| (priority, &rest[end + 1..]))
}

impl<'a> Header<'a> {
    /// `None` for a message with no valid `<PRI>`.
    pub fn of(message: &'a [u8]) -> Option<Self> {
        let (priority, text) = priority(message)?;
        let bare = Self { priority, text, ..Self::default() };
        Some(match text.strip_prefix(b"1 ").map(word) {
            Some((timestamp, rest)) if timestamp == b"-" || is_iso_time(timestamp) => {
                Self { timestamp: unless_nil(timestamp), ..bare }.with_rfc_5424(rest)
            }
            _ => bare.with_rfc_3164(text.trim_ascii_start()),
        })
    }

    fn with_rfc_5424(mut self, mut rest: &'a [u8]) -> Self {
        for part in [&mut self.host, &mut self.app, &mut self.process, &mut self.message_id] {
            let (found, after) = word(rest);
            (*part, rest) = (unless_nil(found), after);
        }
        Self { structured: rest, ..self }
    }

    fn with_rfc_3164(mut self, mut rest: &'a [u8]) -> Self {
        // Without a time there is no telling a host from the message's first word.
        if let Some(after) = after_timestamp(rest) {
            self.timestamp = rest[..rest.len() - after.len()].trim_ascii_end();
            rest = after;
            let (host, after) = word(rest);
            if is_host(host) && !after.is_empty() {
                (self.host, rest) = (host, after);
            }
        }
        if let Some(tag) = word(rest).0.strip_suffix(b":") {
            let bracket = memchr::memchr(b'[', tag).filter(|_| tag.ends_with(b"]"));
            let (app, process) = match bracket {
                Some(open) => (&tag[..open], &tag[open + 1..tag.len() - 1]),
                None => (tag, &[][..]),
            };
            // Cisco's devices put a sequence number here.
            if app.len() <= MAX_TAG_BYTES && !is_number(app) {
                (self.app, self.process) = (app, process);
            }
        }
        self
    }

    /// The names have a prefix because an indexed `severity` would hide one in the message's text.
    pub fn write_fields(&self, fields: &mut Fields, scratch: &mut Vec<u8>) {
        let parts = [
            ("syslog_facility", FACILITIES[usize::from(self.priority / 8)].as_bytes()),
            ("syslog_severity", SEVERITIES[usize::from(self.priority % 8)].as_bytes()),
            ("syslog_appname", self.app),
            ("syslog_procid", self.process),
            ("syslog_msgid", self.message_id),
        ];
        for (name, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            fields.add(name.as_bytes(), value);
        }
        let mut rest = self.structured;
        while let Some(after) = write_element(rest, fields, scratch) {
            rest = after;
        }
    }
}

/// Adds each parameter of `[id name="value" ...]` as `id.name`, and gives what follows the element.
fn write_element<'a>(
    text: &'a [u8],
    fields: &mut Fields,
    buffer: &mut Vec<u8>,
) -> Option<&'a [u8]> {
    let (id, mut rest) = structured_name(text.strip_prefix(b"[")?)?;
    while let Some(parameter) = rest.strip_prefix(b" ") {
        let (name, after) = structured_name(parameter)?;
        buffer.clear();
        buffer.extend(id.iter().chain(b".").chain(name));
        let name_length = buffer.len();
        rest = after.strip_prefix(b"=\"")?;
        loop {
            match rest {
                [b'"', after @ ..] => break rest = after,
                [b'\\', byte @ (b'"' | b'\\' | b']'), after @ ..] | [byte, after @ ..] => {
                    buffer.push(*byte);
                    rest = after;
                }
                [] => return None,
            }
        }
        let (name, value) = buffer.split_at(name_length);
        fields.add(name, value);
    }
    rest.strip_prefix(b"]")
}

fn structured_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    // The RFC allows 32 bytes. Some bound is needed, since an id is repeated for each parameter.
    let ends = |byte: &u8| !byte.is_ascii_graphic() || b"=]\"".contains(byte);
    text.iter().take(65).position(ends).filter(|&end| end > 0).map(|end| text.split_at(end))
}

/// What follows an ISO time or `Mmm dd hh:mm:ss`, the latter with or without a year and `UTC`.
fn after_timestamp(text: &[u8]) -> Option<&[u8]> {
    let (first, rest) = word(text);
    if is_iso_time(first) {
        return Some(rest);
    }
    let (day, rest) = word(rest);
    let (mut clock, mut rest) = word(rest);
    if is_number(clock) {
        (clock, rest) = word(rest);
    }
    // Other zones' abbreviations could as well be hosts.
    if let (b"UTC" | b"GMT", after) = word(rest) {
        rest = after;
    }
    if let (year @ ([b'1', b'9', _, _] | [b'2', b'0', _, _]), after) = word(rest)
        && is_number(year)
    {
        rest = after;
    }
    let is_clock = matches!(clock, [_, _, b':', _, _, b':', _, _, ..]);
    (is_clock && is_number(day) && MONTHS.chunks(3).any(|month| month == first)).then_some(rest)
}

fn is_iso_time(word: &[u8]) -> bool {
    matches!(word, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
}

fn is_host(word: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:".contains(byte);
    word.last().is_some_and(u8::is_ascii_alphanumeric) && word.len() < 256 && word.iter().all(fits)
}

fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

fn unless_nil(word: &[u8]) -> &[u8] {
    if word == b"-" { &[] } else { word }
}

/// The text before the next space, and the text after that run of spaces.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(memchr::memchr(b' ', text).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Host, time and fields, without their punctuation.
    fn describe(message: &[u8]) -> Option<String> {
        let (header, mut fields) = (Header::of(message)?, Fields::default());
        header.write_fields(&mut fields, &mut Vec::new());
        let mut parts = vec![String::from_utf8_lossy(header.host).into_owned()];
        parts.push(format!("({})", header.timestamp.escape_ascii()));
        assert!(skidway_event::json::walk(fields.json(), |name, leaf| {
            let [name, value] =
                [name, &leaf.text()].map(|it| String::from_utf8_lossy(it).into_owned());
            parts.push(format!("{}={value}", name.trim_start_matches("syslog_")));
        }));
        Some(parts.join(" "))
    }

    const CASES: &[(&str, &str)] = &[
        (
            "<38>Jan  2 10:00:00 web1 sshd[7]: x",
            "web1 (Jan  2 10:00:00) facility=auth severity=info appname=sshd procid=7",
        ),
        (
            "<0>Jan 12 10:00:00 cron: x",
            " (Jan 12 10:00:00) facility=kern severity=emerg appname=cron",
        ),
        (
            "<191>Jan 02 2027 10:00:00 fw-1 : %ASA-6",
            "fw-1 (Jan 02 2027 10:00:00) facility=local7 severity=debug",
        ),
        (
            "<13>Jan  2 10:00:00 fe80::1 a b",
            "fe80::1 (Jan  2 10:00:00) facility=user severity=notice",
        ),
        (
            "<13>1970-01-01T01:00:01+01:00 h a: x",
            "h (1970-01-01T01:00:01+01:00) facility=user severity=notice appname=a",
        ),
        (
            "<13>Jan  2 10:00:00 2027 sw1 shell: x",
            "sw1 (Jan  2 10:00:00 2027) facility=user severity=notice appname=shell",
        ),
        ("<13>Jan  2 10:00:00 UTC h x", "h (Jan  2 10:00:00 UTC) facility=user severity=notice"),
        ("<13>123: *Mar 1 00:00:01: %SYS", " () facility=user severity=notice"),
        ("<13>1 apple fell", " () facility=user severity=notice"),
        ("<13>1 - - - - - -", " () facility=user severity=notice"),
        (
            r#"<165>1 1970-01-01T00:00:01.5Z h app 9 ID1 [a@1 k="v\"\]\n" k="2"][b][c x=""] [d y="1"]"#,
            r#"h (1970-01-01T00:00:01.5Z) facility=local4 severity=notice appname=app procid=9 msgid=ID1 a@1.k=v"]\n a@1.k=2 c.x="#,
        ),
        (r#"<13>1 - h - - - [a k="1" open="x"#, "h () facility=user severity=notice a.k=1"),
    ];

    #[test]
    fn headers_are_read() {
        for (message, expected) in CASES {
            assert_eq!(describe(message.as_bytes()).unwrap(), *expected);
        }
    }

    #[test]
    fn s2_a_bad_priority_is_no_header() {
        for message in ["<192>x", "<999>x", "<0013>x", "<>x", "<+1>x", "<13", "13>x", ""] {
            assert_eq!(describe(message.as_bytes()), None, "{message}");
        }
    }

    #[test]
    fn s2_a_damaged_header_keeps_its_priority() {
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut message = rng.choice(CASES).unwrap().0.as_bytes().to_vec();
            let place = rng.usize(5..message.len());
            message[place] = *rng.choice(b" []:\"\\=-\xFF").unwrap();
            message.truncate(rng.usize(place..=message.len()));
            assert!(describe(&message).is_some_and(|it| it.contains("severity=")), "seed {seed}");
        }
    }
}
