//! The escapes of JSON strings.

use memchr::memchr;

/// Appends what the inside of a JSON string stands for. A lone surrogate becomes U+FFFD; an escape
/// that JSON does not have, and bytes that are not UTF-8, stay as they are.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(backslash) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..backslash]);
        text = &text[backslash..];
        let (letter, length) = read_escape(text).unwrap_or(('\\', 1));
        match u8::try_from(letter) {
            Ok(byte) if byte.is_ascii() => out.push(byte),
            _ => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        text = &text[length..];
    }
    out.extend_from_slice(text);
}

fn read_escape(text: &[u8]) -> Option<(char, usize)> {
    let letter = match *text.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        _ => {
            let units = std::iter::once(read_unit(text)?).chain(read_unit(&text[6..]));
            let letter = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((letter, 6 * letter.len_utf16()));
        }
    };
    Some((letter, 2))
}

fn read_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Appends `text` as a JSON string, quotes included. Bytes beyond ASCII are copied unchecked.
pub fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.push(b'"');
    while let Some(place) =
        text.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\')
    {
        out.extend_from_slice(&text[..place]);
        match text[place] {
            byte @ (b'"' | b'\\') => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            byte => out.extend([
                b'\\',
                b'u',
                b'0',
                b'0',
                HEX[usize::from(byte >> 4)],
                HEX[usize::from(byte & 15)],
            ]),
        }
        text = &text[place + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_read() {
        let cases = [
            (r#"a\"b\\c\/\n\t"#, "a\"b\\c/\n\t"),
            (r"\u00e9\u0041\ud83d\ude00", "éA😀"),
            (r"\ud83dx\ude00\ud83d\u0041", "\u{fffd}x\u{fffd}\u{fffd}A"),
            (r"C:\dir\u12\", r"C:\dir\u12\"),
        ];
        for (text, expected) in cases {
            let mut out = Vec::new();
            unescape(text.as_bytes(), &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }

    #[test]
    fn every_byte_survives_writing() {
        let all: Vec<u8> = (0..=255).collect();
        let (mut written, mut read) = (Vec::new(), Vec::new());
        write_string(&all, &mut written);
        assert!(written.iter().all(|&byte| byte >= b' '));
        unescape(&written[1..written.len() - 1], &mut read);
        assert_eq!(read, all);
    }
}
