//! Functions of text. Given a multivalue, they apply to each value.

use std::borrow::Cow;

use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use super::Param::{self, Number, Value as Text};
use super::{Function, NUMBER, TEXT, function};
use crate::eval::call::{Call, Halt, Outcome, slice};
use crate::eval::node::Node;
use crate::eval::pattern::{Pattern, PatternKind};
use crate::value::{Value, characters};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("len(text)", &[Text], NUMBER, |call| call.map_text(|_, text| Ok(Value::Number(length(&text) as f64))))
        .help("The number of characters"),
    function("lower(text)", &[Text], TEXT, |call| change_case(call, <[u8]>::make_ascii_lowercase, str::to_lowercase))
        .help("In lower case"),
    function("upper(text)", &[Text], TEXT, |call| change_case(call, <[u8]>::make_ascii_uppercase, str::to_uppercase))
        .help("In upper case"),
    function("substr(text, start, [length])", &[Text, Number, Number], TEXT, substr).optional(1)
        .help("The characters from `start`, counted from 1, or from the end if negative"),
    function("trim(text, [characters])", &[Text, Text], TEXT, |call| trim(call, true, true)).optional(1)
        .help("Without these characters, by default spaces and tabs, at either end"),
    function("ltrim(text, [characters])", &[Text, Text], TEXT, |call| trim(call, true, false)).optional(1)
        .help("`trim` at the start only"),
    function("rtrim(text, [characters])", &[Text, Text], TEXT, |call| trim(call, false, true)).optional(1)
        .help("`trim` at the end only"),
    function("replace(text, regex, replacement)", REPLACE, TEXT, replace).prepared_by(|args| check_groups(args))
        .help("With every match replaced; `\\1` is the first group"),
    function("urldecode(text)", &[Text], TEXT, urldecode)
        .help("With each `%xx` decoded; `+` stays"),
    function("md5(text)", &[Text], TEXT, digest::<Md5>)
        .help("The MD5 hash, in hex"),
    function("sha1(text)", &[Text], TEXT, digest::<Sha1>)
        .help("The SHA-1 hash, in hex"),
    function("sha256(text)", &[Text], TEXT, digest::<Sha256>)
        .help("The SHA-256 hash, in hex"),
    function("sha512(text)", &[Text], TEXT, digest::<Sha512>)
        .help("The SHA-512 hash, in hex"),
];

const REPLACE: &[Param] =
    &[Text, Param::Pattern(PatternKind::Regex), Param::Pattern(PatternKind::Replacement)];

fn length(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { characters(text).count() }
}

/// The bytes in the first so many characters.
pub(super) fn prefix_bytes(text: &[u8], count: usize) -> usize {
    let most = count.min(text.len());
    if text[..most].is_ascii() { most } else { characters(text).take(count).map(<[u8]>::len).sum() }
}

fn change_case<'a>(
    call: &mut Call<'a, '_, '_>,
    ascii: fn(&mut [u8]),
    unicode: fn(&str) -> String,
) -> Outcome<'a> {
    call.map_text(|_, mut text| {
        if text.is_ascii() {
            ascii(text.to_mut());
            return Ok(Value::Text(text));
        }
        let mut changed = Vec::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            changed.extend_from_slice(unicode(chunk.valid()).as_bytes());
            changed.extend_from_slice(chunk.invalid());
        }
        Ok(Value::text(changed))
    })
}

fn substr<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let start = call.integer(1)?;
    let count = call
        .optional(2, Call::integer)?
        .map_or(Ok(usize::MAX), usize::try_from)
        .map_err(|_| Halt::Null)?;
    let distance = usize::try_from(start.unsigned_abs()).unwrap_or(usize::MAX);
    call.map_text(|_, text| {
        let skipped = if start < 0 {
            length(&text).saturating_sub(distance)
        } else {
            distance.saturating_sub(1)
        };
        let from = prefix_bytes(&text, skipped);
        Ok(Value::Text(slice(&text, from..from + prefix_bytes(&text[from..], count))))
    })
}

fn trim<'a>(call: &mut Call<'a, '_, '_>, at_start: bool, at_end: bool) -> Outcome<'a> {
    let unwanted = call.optional(1, Call::text)?.unwrap_or(Cow::Borrowed(b" \t"));
    call.map_text(|_, text| {
        let (mut from, mut to) = (0, text.len());
        while at_start
            && let Some(found) =
                characters(&unwanted).find(|character| text[from..].starts_with(character))
        {
            from += found.len();
        }
        while at_end
            && let Some(found) =
                characters(&unwanted).find(|character| text[from..to].ends_with(character))
        {
            to -= found.len();
        }
        Ok(Value::Text(slice(&text, from..to)))
    })
}

fn check_groups(args: &[Node]) -> Result<(), String> {
    match (args[1].pattern(), args[2].pattern()) {
        (Some(Pattern::Regex(regex)), Some(Pattern::Replacement(replacement))) => {
            replacement.check_groups(regex).map_err(|error| error.to_string())
        }
        _ => Ok(()),
    }
}

fn replace<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let Pattern::Regex(regex) = &*call.pattern(1, PatternKind::Regex)? else {
        return Err(Halt::Null);
    };
    let Pattern::Replacement(replacement) = &*call.pattern(2, PatternKind::Replacement)? else {
        return Err(Halt::Null);
    };
    call.map_text(|call, text| {
        Ok(
            match regex.replace(&text, replacement, 1..=usize::MAX, &mut call.env.scratch.regex)? {
                Cow::Owned(replaced) => Value::text(replaced),
                Cow::Borrowed(_) => Value::Text(text),
            },
        )
    })
}

fn urldecode<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    call.map_text(|_, text| {
        Ok(match Cow::from(percent_encoding::percent_decode(&text)) {
            Cow::Owned(decoded) => Value::text(decoded),
            Cow::Borrowed(_) => Value::Text(text),
        })
    })
}

fn digest<'a, D: Digest>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let hex =
        |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    call.map_text(|_, text| {
        Ok(Value::text(D::digest(&text).iter().flat_map(hex).collect::<Vec<u8>>()))
    })
}
