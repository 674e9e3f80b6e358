//! The formats of `INDEXED_EXTRACTIONS` that have fields of their own.

pub(crate) mod container;
pub(crate) mod delimited;
mod header;
pub(crate) mod table;

use skidway_event::json::{select, write_string};

/// Appends the values of a JSON object's `fields`, with spaces between. False if it has none.
#[inline]
pub(crate) fn json_time(object: &[u8], fields: &[String], out: &mut Vec<u8>) -> bool {
    for field in fields {
        select(object, field.as_bytes(), |leaf| {
            out.extend((!out.is_empty()).then_some(b' '));
            out.extend_from_slice(&leaf.text());
        });
    }
    !out.is_empty()
}

/// Adds a member to `object`, a flat JSON object or nothing yet.
pub(crate) fn add_field(object: &mut Vec<u8>, name: &[u8], value: &[u8]) {
    reopen(object);
    write_string(name, object);
    object.push(b':');
    write_string(value, object);
    object.push(b'}');
}

/// Adds the members of `other`, which is of the same kind.
pub(crate) fn add_fields(object: &mut Vec<u8>, other: &[u8]) {
    let members = other.trim_ascii().strip_prefix(b"{").unwrap_or_default();
    if members.trim_ascii_start().starts_with(b"\"") {
        reopen(object);
        object.extend_from_slice(members);
    }
}

fn reopen(object: &mut Vec<u8>) {
    match object.last_mut() {
        Some(brace) => *brace = b',',
        None => object.push(b'{'),
    }
}
