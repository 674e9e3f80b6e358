//! Functions that read JSON.

use std::borrow::Cow;

use skidway_event::json::{self, Kind, Leaf};

use super::Param::Value as Text;
use super::{ANY, BOOL, Function, function};
use crate::eval::call::{Call, Halt, Outcome, Values, check_size};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("spath(json, path)", &[Text, Text], ANY, spath)
        .help("The values at a JSON path, such as `\"a.b\"`, `\"a{}.b\"` or `\"a{0}\"`"),
    function("json_extract(json, path, ...)", &[Text, Text], ANY, extract).repeating(1)
        .help("The value at the path; for several paths, or one with `{}`, a JSON array of the values"),
    function("json_array_to_mv(json)", &[Text], ANY, |call| values_at(call, b"{}"))
        .help("The elements of a JSON array"),
    function("json_valid(text)", &[Text], BOOL, is_valid)
        .help("Whether the text is one JSON value"),
];

fn spath<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let path = call.text(1)?;
    values_at(call, &path)
}

fn values_at<'a>(call: &mut Call<'a, '_, '_>, path: &[u8]) -> Outcome<'a> {
    call.map_text(|_, text| match text {
        Cow::Borrowed(document) => select(document, path),
        Cow::Owned(document) => select(&document, path).map(Value::into_owned),
    })
}

fn select<'t>(document: &'t [u8], path: &[u8]) -> Outcome<'t> {
    let mut found = Values::default();
    let mut within_limits = Ok(());
    json::select(document, path, |leaf| {
        if within_limits.is_ok() {
            within_limits = found.push(leaf.text());
        }
    });
    within_limits?;
    Ok(found.finish())
}

fn is_valid<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    Ok(call.value(0)?.as_text().is_some_and(|text| json::walk(&text, |_, _| ())).into())
}

fn extract<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<'a> {
    let (document, mut out) = (call.text(0)?, Vec::new());
    if call.args.len() == 2 {
        let path = call.text(1)?;
        if !selects_many(&path) {
            return select(&document, &path).map(Value::into_owned);
        }
        let is_found = write_at(&document, &path, &mut out);
        return Ok(if is_found { Value::text(out) } else { Value::Null });
    }
    for position in 1..call.args.len() {
        out.push(if position == 1 { b'[' } else { b',' });
        if !write_at(&document, &call.text(position)?, &mut out) {
            out.extend_from_slice(b"null");
        }
        check_size(out.len()).map_err(Halt::Error)?;
    }
    out.push(b']');
    Ok(Value::text(out))
}

fn selects_many(path: &[u8]) -> bool {
    path.windows(2).any(|pair| pair == b"{}")
}

/// Appends what lies at the path as JSON, and says whether there was anything.
fn write_at(document: &[u8], path: &[u8], out: &mut Vec<u8>) -> bool {
    let (is_array, mut is_found) = (selects_many(path), false);
    json::select(document, path, |Leaf { kind, written, .. }| {
        if is_array {
            out.push(if is_found { b',' } else { b'[' });
        }
        if is_array || !is_found {
            let quote: &[u8] = if kind == Kind::String { b"\"" } else { b"" };
            [quote, written, quote].iter().for_each(|piece| out.extend_from_slice(piece));
        }
        is_found = true;
    });
    out.extend((is_array && is_found).then_some(b']'));
    is_found
}
