//! What a sender says about an event, and its HEC envelope.

/// An event's time and origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meta {
    /// Microseconds since the epoch.
    pub time: i64,
    pub host: &'static str,
    pub source: &'static str,
    pub sourcetype: &'static str,
    /// The text is a JSON object, and is sent as one instead of as a string.
    pub is_json: bool,
}

impl Meta {
    /// Appends the HEC envelope of the event whose text is `text`, which must be UTF-8.
    pub fn append_envelope(&self, text: &[u8], out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        out.extend_from_slice(b"{\"time\":");
        out.extend_from_slice(digits.format(self.time / 1_000_000).as_bytes());
        out.push(b'.');
        let padded_millis = digits.format(1000 + self.time.rem_euclid(1_000_000) / 1000);
        out.extend_from_slice(&padded_millis.as_bytes()[1..]);
        for (key, value) in [
            (",\"host\":", self.host),
            (",\"source\":", self.source),
            (",\"sourcetype\":", self.sourcetype),
        ] {
            out.extend_from_slice(key.as_bytes());
            append_string(value.as_bytes(), out);
        }
        out.extend_from_slice(b",\"event\":");
        if self.is_json {
            out.extend_from_slice(text);
        } else {
            append_string(text, out);
        }
        out.push(b'}');
    }
}

fn append_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|&b| b < b' ' || b == b'"' || b == b'\\') {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            control => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}
